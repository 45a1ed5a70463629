//! The JSON that is posted to a webhook, and the chat message within it.

use regex::Captures;
use serde::Serialize;

use crate::model::caveat::Caveat;
use crate::model::changes::PendingGroup;
use crate::model::fixed_regex::FixedRegex;
use crate::model::fleet::UnfinishedHost;
use crate::model::limits::shorten;
use crate::model::objects::{Run, RunRef};
use crate::model::status::WebhookEvent;
use crate::phrasing::fleet::outcome_rows;
use crate::phrasing::message::headline;
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::{UNNAMED_TASK, after_duration, counts, plural, some_of};
use crate::query::filter::{Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::report::failures::{Failure, Failures, failures};
use crate::store::{Reader, Result};

const MAX_FAILURES: usize = 5;
const MAX_PENDING_GROUPS: usize = 5;
const MAX_UNFINISHED_HOSTS: usize = 100;
const MAX_HOSTS_PER_FAILURE: usize = 3;
/// The limit on each text that the message takes from a run, such as a task's name.
const MAX_TEXT_BYTES: usize = 300;

/// Matches a word. It ends at the characters that become entities, which Mattermost would not decode in code.
static WORD: FixedRegex = FixedRegex::new("[^ &<>]+");

#[derive(Serialize)]
pub struct Payload {
    /// It is the same each time the delivery is attempted, so that a receiver can ignore a repeat.
    id: String,
    event: WebhookEvent,
    /// The message that Slack and Mattermost show.
    text: String,
    url: String,
    run: Run,
    failures: Vec<Failure>,
    /// The first 100 of the hosts that it did not take to its end.
    unfinished: Vec<UnfinishedHost>,
    unfinished_count: usize,
    /// What is not known about its unfinished hosts.
    unfinished_caveats: Vec<Caveat>,
    /// For the event `pending`, the first five groups of changes that are newly pending.
    pending: Vec<PendingGroup>,
}

impl Payload {
    /// Describes the run as it is stored at this moment. The link to its page begins with `public_url`.
    pub fn build(reader: &mut Reader, run: RunRef, event: WebhookEvent, public_url: &str) -> Result<Self> {
        let run = reader.run(run)?.run;
        let failures = failures(reader, &run, &Filter::default(), &Paging::first(MAX_FAILURES))?;
        let Page {
            items: mut unfinished,
            caveats,
            ..
        } = reader.unfinished_hosts(run.reference(), &Paging::ALL)?;
        let mut pending = Vec::new();
        if event == WebhookEvent::Pending {
            pending = newly_pending(reader, &run)?;
        }
        let url = format!("{public_url}/runs/{}", run.uuid);

        let mut lines = vec![summary_line(&run, reader.series_label(&run)?.as_deref(), event)];
        lines.extend(cause_lines(&run, &failures));
        lines.extend(unfinished_line(&run, &unfinished));
        if event == WebhookEvent::Pending {
            lines.extend(pending_lines(&pending));
        }
        lines.push(url.clone());

        let unfinished_count = unfinished.len();
        unfinished.truncate(MAX_UNFINISHED_HOSTS);
        pending.truncate(MAX_PENDING_GROUPS);
        Ok(Self {
            id: format!("{}/{event}", run.uuid),
            event,
            text: lines.join("\n"),
            url,
            run,
            failures: failures.page.items,
            unfinished,
            unfinished_count,
            unfinished_caveats: caveats,
            pending,
        })
    }
}

fn newly_pending(reader: &mut Reader, run: &Run) -> Result<Vec<PendingGroup>> {
    let of_series = Filter {
        series_id: run.series_id.iter().map(Pattern::exact).collect(),
        first_predicted_by: Some(run.id),
        ..Filter::default()
    };
    Ok(reader
        .pending_groups(&of_series, &Paging::first(MAX_PENDING_GROUPS + 1))?
        .items)
}

fn cause_lines(run: &Run, failures: &Failures) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(note) = no_host_note(run) {
        lines.push(format!("• {}", escape_for_chat(&note)));
    }
    if let Some(error) = &run.error {
        lines.push(format!("• {}", escape_for_chat(&headline(error))));
    }
    for failure in &failures.page.items {
        lines.push(failure_line(failure));
    }
    if failures.group_count > MAX_FAILURES {
        let unlisted_count = failures.group_count - MAX_FAILURES;
        lines.push(format!("• and {}", plural(unlisted_count, "other failure")));
    }
    lines
}

/// Gives a line such as `Unfinished: failed web-01; interrupted web-02`, unless the failures have named them all.
fn unfinished_line(run: &Run, hosts: &[UnfinishedHost]) -> Option<String> {
    let rows = outcome_rows(hosts, MAX_HOSTS_PER_FAILURE);
    if rows.iter().all(|row| row.outcome.is_failure()) {
        return None;
    }
    let parts: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {}", row.outcome.in_words(), escape_for_chat(&row.names)))
        .collect();
    Some(format!(
        "Unfinished: {}. See `playlog retry {}`.",
        parts.join("; "),
        run.id
    ))
}

/// Gives lines such as `• Write the config (/etc/app.conf) on web-01`.
fn pending_lines(groups: &[PendingGroup]) -> Vec<String> {
    if groups.is_empty() {
        return vec!["• A later run has already settled them.".to_owned()];
    }
    let mut lines = Vec::new();
    for group in groups.iter().take(MAX_PENDING_GROUPS) {
        let task = escape_for_chat(group.change.task.as_deref().unwrap_or(UNNAMED_TASK));
        let subject = group
            .subject_in_words()
            .map(|subject| format!(" ({})", escape_for_chat(&subject)));
        let hosts = escape_for_chat(&some_of(&group.hosts, group.host_count, MAX_HOSTS_PER_FAILURE));
        lines.push(format!("• {task}{} on {hosts}", subject.unwrap_or_default()));
    }
    if groups.len() > MAX_PENDING_GROUPS {
        lines.push("• and more; see `playlog pending`".to_owned());
    }
    lines
}

/// Says which run this is, what happened to it and how its results count up.
fn summary_line(run: &Run, series_label: Option<&str>, event: WebhookEvent) -> String {
    let title = escape_for_chat(series_label.unwrap_or("An ad-hoc command"));
    let happened = match event {
        WebhookEvent::Failed => "failed",
        WebhookEvent::Aborted => "was aborted",
        WebhookEvent::Incomplete => "fell silent before its end",
        WebhookEvent::Recovered => "succeeded again",
        WebhookEvent::Pending => "found new pending changes",
    };
    let after = after_duration(run.duration_ms);
    format!("{title} {happened}{after} (run {}): {}", run.id, counts(run.counts))
}

/// Gives a line such as `• Start nginx on web1 (since run 12): port 80 is in use`.
fn failure_line(failure: &Failure) -> String {
    let task = escape_for_chat(failure.name.label());
    let hosts = escape_for_chat(&failure.affected.summary(MAX_HOSTS_PER_FAILURE));
    let since = match &failure.recurrence.failing_since {
        Some(first_run) => format!(" (since run {})", first_run.id),
        None => String::new(),
    };
    let reason = match &failure.headline {
        Some(headline) => escape_for_chat(headline),
        None => failure.status.to_string(),
    };
    format!("• {task} on {hosts}{since}: {reason}")
}

/// Shortens a run's text to one line, and keeps a chat from reading any of it as markup.
///
/// A zero-width space is put into `@channel` and into `[text](url)`, so that the text can neither notify anyone nor
/// disguise a link.
fn escape_for_chat(text: &str) -> String {
    // A backtick cannot be escaped in Slack, so a character that looks like one takes its place.
    let line = shorten(text, MAX_TEXT_BYTES)
        .replace(char::is_control, " ")
        .replace('`', "\u{2cb}");
    WORD.replace_all(&line, |word: &Captures| as_code_if_markup(&word[0]))
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('@', "@\u{200b}")
        .replace("](", "]\u{200b}(")
}

/// Slack has no escape for `*`, `_` and `~`, and Mattermost cannot be told not to format. Both show code as it is.
fn as_code_if_markup(word: &str) -> String {
    if word.contains(['*', '~', '\\']) || has_loose_underscore(word) {
        format!("`{word}`")
    } else {
        word.to_owned()
    }
}

/// An underscore between letters or digits, as in `web_01`, is not markup.
fn has_loose_underscore(word: &str) -> bool {
    word.match_indices('_').any(|(index, _)| {
        let follows_letter = word[..index].ends_with(|before: char| before.is_ascii_alphanumeric());
        let precedes_letter = word[index + 1..].starts_with(|after: char| after.is_ascii_alphanumeric());
        !follows_letter || !precedes_letter
    })
}

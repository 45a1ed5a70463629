//! The JSON that is posted to a webhook, and the chat message within it.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Serialize;

use crate::model::limits::shorten;
use crate::model::objects::{Run, RunRef};
use crate::model::status::WebhookEvent;
use crate::phrasing::message::headline;
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::{counts, duration, plural};
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::failures::{Failure, Failures, failures};
use crate::store::{Reader, Result};

const MAX_FAILURES: usize = 5;
const MAX_HOSTS_PER_FAILURE: usize = 3;
/// The limit on each text that the message takes from a run, such as a task's name.
const MAX_TEXT_BYTES: usize = 300;

/// Matches a word. It ends at the characters that become entities, which Mattermost would not decode in code.
static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new("[^ &<>]+").expect("the pattern is valid"));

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
}

impl Payload {
    /// Describes the run as it is stored at this moment. The link to its page begins with `public_url`.
    pub fn build(reader: &mut Reader, run: RunRef, event: WebhookEvent, public_url: &str) -> Result<Self> {
        let run = reader.run(run)?.run;
        let failures = failures(reader, &run, &Filter::default(), &Paging::first(MAX_FAILURES))?;
        let series_label = reader.series_label(&run)?;
        let url = format!("{public_url}/runs/{}", run.uuid);

        Ok(Self {
            id: format!("{}/{event}", run.uuid),
            event,
            text: chat_message(&run, series_label.as_deref(), event, &failures, &url),
            url,
            run,
            failures: failures.page.items,
        })
    }
}

fn chat_message(run: &Run, series_label: Option<&str>, event: WebhookEvent, failures: &Failures, url: &str) -> String {
    let mut lines = vec![summary_line(run, series_label, event)];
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
    lines.push(url.to_owned());
    lines.join("\n")
}

/// Says which run this is, what happened to it and how its results count up.
fn summary_line(run: &Run, series_label: Option<&str>, event: WebhookEvent) -> String {
    let title = escape_for_chat(series_label.unwrap_or("An ad-hoc command"));
    let happened = match event {
        WebhookEvent::Failed => "failed",
        WebhookEvent::Aborted => "was aborted",
        WebhookEvent::Incomplete => "fell silent before its end",
        WebhookEvent::Recovered => "succeeded again",
    };
    let after = match run.duration_ms {
        Some(millis) => format!(" after {}", duration(millis)),
        None => String::new(),
    };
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

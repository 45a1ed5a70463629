//! What a webhook is sent.

use serde::Serialize;

use crate::model::limits::shorten;
use crate::model::objects::{Run, RunRef};
use crate::model::status::WebhookEvent;
use crate::phrasing::message::headline;
use crate::phrasing::{counts, duration, plural};
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::failures::{Failure, failures};
use crate::store::{Reader, Result};

const FAILURES: usize = 5;
const TEXT_BYTES: usize = 300;

#[derive(Serialize)]
pub struct Announcement {
    /// The same when it is sent again.
    id: String,
    event: WebhookEvent,
    /// What Slack and Mattermost show.
    text: String,
    url: String,
    run: Run,
    failures: Vec<Failure>,
}

pub fn announce(reader: &mut Reader, run: RunRef, event: WebhookEvent, base_url: &str) -> Result<Announcement> {
    let run = reader.run(run)?.run;
    let found = failures(reader, &run, &Filter::default(), &Paging::first(FAILURES))?;
    let happened = match event {
        WebhookEvent::Failed => "failed",
        WebhookEvent::Aborted => "was aborted",
        WebhookEvent::Incomplete => "fell silent before its end",
        WebhookEvent::Recovered => "succeeded again",
    };
    let took = run
        .duration_ms
        .map(|millis| format!(" after {}", duration(millis)))
        .unwrap_or_default();
    let title = inert(run.series.as_deref().unwrap_or("An ad-hoc command"));
    let mut lines = vec![format!(
        "{title} {happened}{took} (run {}): {}",
        run.id,
        counts(run.counts)
    )];
    lines.extend(
        run.error
            .as_deref()
            .map(|error| format!("• {}", inert(&headline(error)))),
    );
    for Failure {
        name,
        on,
        headline,
        recurrence,
        status,
        ..
    } in &found.page.items
    {
        let since = recurrence
            .failing_since
            .as_ref()
            .map(|first| format!(" (since run {})", first.id));
        let (task, hosts, why) = (inert(name.label()), inert(&on.some(3)), headline.as_deref().map(inert));
        lines.push(format!(
            "• {task} on {hosts}{}: {}",
            since.unwrap_or_default(),
            why.unwrap_or(status.to_string())
        ));
    }
    if found.group_count > FAILURES {
        lines.push(format!(
            "• and {}",
            plural(found.group_count - FAILURES, "other failure")
        ));
    }
    let url = format!("{base_url}/runs/{}", run.uuid);
    lines.push(url.clone());
    let id = format!("{}/{event}", run.uuid);
    Ok(Announcement {
        id,
        event,
        text: lines.join("\n"),
        url,
        run,
        failures: found.page.items,
    })
}

/// A run's text must not mention a channel or dress up a link. A space of no width breaks both.
fn inert(text: &str) -> String {
    let escapes = [
        ("&", "&amp;"),
        ("<", "&lt;"),
        (">", "&gt;"),
        ("@", "@\u{200b}"),
        ("](", "]\u{200b}("),
    ];
    let text = shorten(text, TEXT_BYTES).replace(char::is_control, " ");
    escapes
        .into_iter()
        .fold(text, |text, (markup, escape)| text.replace(markup, escape))
}

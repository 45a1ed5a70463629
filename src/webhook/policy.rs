//! Decides which webhooks are notified of a run that has ended, and with which event.

use super::config::Webhook;
use crate::model::objects::Run;
use crate::model::status::{RunStatus, Source, WebhookEvent};
use crate::query::filter::{Filter, Pattern};
use crate::store::{ENDED_STATUSES, Outbox, Result, RunEndListener};

/// A run gets its status from its recap, but its `run_end` event, which gives its duration, may come a batch later.
/// A delivery waits this long for it.
const RUN_END_WAIT_MS: i64 = 2000;
/// How many of a series' newest runs are searched for the failure that a success recovers from.
const MAX_RUNS_SEARCHED: usize = 20;

/// Adds deliveries for a daemon's webhooks to the outbox, as runs end.
pub struct Policy {
    pub webhooks: Vec<Webhook>,
}

impl RunEndListener for Policy {
    fn run_ended(&self, outbox: &mut Outbox, run: &Run) -> Result<()> {
        if run.source != Source::Callback {
            return Ok(());
        }
        for webhook in self.webhooks.iter().filter(|webhook| webhook.applies_to(run)) {
            let Some(event) = event_for(outbox, webhook, run)? else {
                continue;
            };
            let expects_run_end = run.ended_at.is_none() && event != WebhookEvent::Incomplete;
            let delay_ms = if expects_run_end { RUN_END_WAIT_MS } else { 0 };
            outbox.add(webhook.id(), run.id, event, delay_ms)?;
        }
        Ok(())
    }
}

/// The event that the webhook is sent for this run. There is none for an ordinary success.
fn event_for(outbox: &mut Outbox, webhook: &Webhook, run: &Run) -> Result<Option<WebhookEvent>> {
    let event = match run.status {
        RunStatus::Failed => WebhookEvent::Failed,
        RunStatus::Aborted => WebhookEvent::Aborted,
        RunStatus::Incomplete => WebhookEvent::Incomplete,
        RunStatus::Succeeded if is_recovery(outbox, webhook, run)? => WebhookEvent::Recovered,
        RunStatus::Succeeded | RunStatus::Running => return Ok(None),
    };
    Ok(Some(event))
}

/// Whether a run that succeeded is a recovery. It must be the latest of its series, and either have been reported as
/// incomplete itself, or be the first to resolve the series' last run that did not succeed.
fn is_recovery(outbox: &mut Outbox, webhook: &Webhook, success: &Run) -> Result<bool> {
    let was_reported_incomplete = outbox.has(webhook.id(), success.id, WebhookEvent::Incomplete)?;
    let Some(series) = &success.series_id else {
        return Ok(was_reported_incomplete);
    };

    let newest_first = ended_runs_of_series(outbox, webhook, series)?;
    if newest_first.first().is_some_and(|latest| latest.id != success.id) {
        return Ok(false);
    }
    if was_reported_incomplete {
        return Ok(true);
    }

    let Some(failure_index) = newest_first.iter().position(|run| run.status != RunStatus::Succeeded) else {
        return Ok(false);
    };
    let failure = &newest_first[failure_index];
    // The run at index 0 is `success` itself.
    for earlier_success in &newest_first[1..failure_index] {
        if resolves(outbox, earlier_success, failure)? {
            return Ok(false);
        }
    }
    resolves(outbox, success, failure)
}

/// The newest runs of the series that have ended and that the webhook applies to.
fn ended_runs_of_series(outbox: &mut Outbox, webhook: &Webhook, series: &str) -> Result<Vec<Run>> {
    let mut filter = Filter {
        run_status: ENDED_STATUSES.into(),
        ..Filter::default()
    };
    if let Some(label) = &webhook.label {
        filter.labels.push(Pattern::exact(label));
    }
    outbox.runs_of_series(series, &filter, MAX_RUNS_SEARCHED)
}

/// Whether `success` shows that `failure` is over. One with other tags, or without the hosts that failed, does not.
fn resolves(outbox: &mut Outbox, success: &Run, failure: &Run) -> Result<bool> {
    if !success.metadata.covers_tasks_of(&failure.metadata) {
        return Ok(false);
    }
    if success.metadata.covers_hosts_of(&failure.metadata) {
        return Ok(true);
    }
    // A run on fewer hosts is enough only if the failure lay with particular hosts, and it included them all.
    Ok(failure.status == RunStatus::Failed && outbox.has_failed_hosts_of(success.id, failure.id)?)
}

//! Decides which webhooks are told of a run that has ended, and what they are told.

use super::config::Webhook;
use crate::model::objects::Run;
use crate::model::status::{RunStatus, Source, WebhookEvent};
use crate::query::filter::Filter;
use crate::store::{ENDED, Outbox, Result, RunEndListener};

/// A run's end may follow its recap in the next batch, with its duration.
const WAIT_FOR_END_MS: i64 = 2000;
const RUNS_BACK: usize = 20;

/// The webhooks of a daemon.
pub struct Policy(pub Vec<Webhook>);

impl RunEndListener for Policy {
    fn run_ended(&self, outbox: &mut Outbox, run: &Run) -> Result<()> {
        for webhook in self
            .0
            .iter()
            .filter(|webhook| run.source == Source::Callback && webhook.covers(run))
        {
            let news = match run.status {
                RunStatus::Failed => WebhookEvent::Failed,
                RunStatus::Aborted => WebhookEvent::Aborted,
                RunStatus::Incomplete => WebhookEvent::Incomplete,
                RunStatus::Succeeded if is_recovery(outbox, webhook, run)? => WebhookEvent::Recovered,
                RunStatus::Succeeded | RunStatus::Running => continue,
            };
            let delay_ms = if run.ended_at.is_none() && news != WebhookEvent::Incomplete {
                WAIT_FOR_END_MS
            } else {
                0
            };
            outbox.add(webhook.id(), run.id, news, delay_ms)?;
        }
        Ok(())
    }
}

/// Whether this success is its series' latest word, and the first to mend its last bad run.
fn is_recovery(outbox: &mut Outbox, webhook: &Webhook, run: &Run) -> Result<bool> {
    let was_given_up = outbox.has(webhook.id(), run.id, WebhookEvent::Incomplete)?;
    let Some(series) = &run.series else {
        return Ok(was_given_up);
    };
    let filter = Filter {
        run_status: ENDED.into(),
        labels: webhook.label.iter().cloned().collect(),
        ..Filter::default()
    };
    let runs = outbox.runs_of_series(series, &filter, RUNS_BACK)?;
    let is_latest = runs.first().is_none_or(|latest| latest.id == run.id);
    let Some(bad) = runs
        .iter()
        .position(|run| run.status != RunStatus::Succeeded)
        .filter(|_| is_latest && !was_given_up)
    else {
        return Ok(is_latest && was_given_up);
    };
    for earlier in &runs[1..bad] {
        if mends(outbox, earlier, &runs[bad])? {
            return Ok(false);
        }
    }
    mends(outbox, run, &runs[bad])
}

/// A success with other tags, or on other hosts than those that failed, says nothing of a failure.
fn mends(outbox: &mut Outbox, success: &Run, bad: &Run) -> Result<bool> {
    let has_hosts = success.metadata.covers_hosts_of(&bad.metadata)
        || bad.status == RunStatus::Failed && outbox.has_failed_hosts_of(success.id, bad.id)?;
    Ok(has_hosts && success.metadata.covers_tasks_of(&bad.metadata))
}

//! Decides which webhooks are notified of a run that has ended, and with which event.

use super::config::Webhook;
use crate::model::objects::Run;
use crate::model::status::{RunStatus, Source, WebhookEvent};
use crate::store::{Outbox, Result, RunEndListener};

/// A run gets its status from its recap, but its `run_end` event, which gives its duration, may come a batch later.
/// A delivery waits this long for it.
const RUN_END_WAIT_MS: i64 = 2000;

/// Adds deliveries for a daemon's webhooks to the outbox, as runs end.
pub struct Policy {
    pub webhooks: Vec<Webhook>,
}

impl RunEndListener for Policy {
    fn run_ended(&self, outbox: &mut Outbox, run: &Run) -> Result<()> {
        if !Source::LIVE.contains(&run.source) {
            return Ok(());
        }
        for webhook in self.webhooks.iter().filter(|webhook| webhook.applies_to(run)) {
            let mut events = Vec::from_iter(event_for(outbox, webhook, run)?);
            let may_announce_pending = run.metadata.is_dry_run() && webhook.wants(WebhookEvent::Pending);
            if may_announce_pending && outbox.has_new_pending_change(run)? {
                events.push(WebhookEvent::Pending);
            }
            for event in events.into_iter().filter(|&event| webhook.wants(event)) {
                let expects_run_end = run.ended_at.is_none() && run.status != RunStatus::Incomplete;
                let delay_ms = if expects_run_end { RUN_END_WAIT_MS } else { 0 };
                outbox.add(webhook.id(), run.id, event, delay_ms)?;
            }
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

/// Whether a run that succeeded is a recovery. It must leave no failure of its series open, and either have closed one
/// or have been reported as incomplete itself.
fn is_recovery(outbox: &mut Outbox, webhook: &Webhook, success: &Run) -> Result<bool> {
    let was_reported_incomplete = outbox.has(webhook.id(), success.id, WebhookEvent::Incomplete)?;
    let Some(series_id) = &success.series_id else {
        return Ok(was_reported_incomplete);
    };
    if !was_reported_incomplete && !outbox.has_closed_failure(success.id, webhook.label.as_deref())? {
        return Ok(false);
    }

    // A journal that arrives late may close what a later run has already been announced for.
    let is_old_news = outbox.has_for_later_run(webhook.id(), success, WebhookEvent::Recovered)?;
    Ok(!is_old_news && !outbox.has_open_failures(series_id)?)
}

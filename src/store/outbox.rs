//! The events that webhooks have still to be sent. Which events those are is decided outside the store.
//!
//! An event is added in the transaction that ends its run, so a crash loses none. A daemon leases an event before it
//! sends it, so no other daemon sends it too.

use super::Store;
use super::conditions::{Conditions, has_label};
use super::error::Result;
use super::rows::outbox::OutboxRow;
use crate::db::{Driver, FromRow, row, values};
use crate::model::id::{RunId, WebhookId};
use crate::model::objects::Run;
use crate::model::status::WebhookEvent;

/// An event that this process has leased, and is now to send.
pub struct WebhookDelivery {
    id: i64,
    pub run_id: RunId,
    pub event: WebhookEvent,
    /// This counts the attempt that is about to be made.
    pub attempts: u32,
    pub age_ms: i64,
}

/// Is told of each recorded run that stops running, inside the transaction that stores the run's new status.
pub trait RunEndListener: Send + Sync {
    fn run_ended(&self, outbox: &mut Outbox, run: &Run) -> Result<()>;
}

/// What a [`RunEndListener`] may read and add.
pub struct Outbox<'a> {
    db: &'a mut dyn Driver,
    now: i64,
}

impl Outbox<'_> {
    /// Adds an event that is due after `delay_ms`, unless this webhook already has this event for this run.
    pub fn add(&mut self, webhook: WebhookId, run: RunId, event: WebhookEvent, delay_ms: i64) -> Result<()> {
        let row = OutboxRow {
            run_id: run,
            webhook,
            event,
            created_at: self.now,
            due_at: Some(self.now + delay_ms),
            attempts: 0,
        };
        Ok(self.db.insert_if_new(row)?)
    }

    /// Whether this event was ever added for this webhook and run, sent or not.
    pub fn has(&mut self, webhook: WebhookId, run: RunId, event: WebhookEvent) -> Result<bool> {
        let sql = "SELECT count(*) FROM outbox WHERE run_id = ?1 AND webhook = ?2 AND news = ?3";
        Ok(self.db.fetch_value(sql, &values![run, webhook, event])?)
    }

    pub fn has_open_failures(&mut self, series_id: &str) -> Result<bool> {
        let sql = "SELECT f.run_id FROM undismissed_failures f WHERE f.series_id = ?1 AND f.closed_by IS NULL LIMIT 1";
        let failed_run: Option<RunId> = self.db.fetch_value(sql, &values![series_id])?;
        Ok(failed_run.is_some())
    }

    /// Whether this run predicted a change that is pending, and was not before.
    pub fn has_new_pending_change(&mut self, run: &Run) -> Result<bool> {
        let sql = "SELECT w.run_id FROM runs r CROSS JOIN pending_changes w \
            WHERE r.id = ?1 AND w.run_key = r.run_key AND w.first_run_id = ?1 LIMIT 1";
        let found: Option<RunId> = self.db.fetch_value(sql, &values![run.id])?;
        Ok(found.is_some())
    }

    /// Whether this run closed a failure. With a label, only the failures of runs that have the label count.
    pub fn has_closed_failure(&mut self, run: RunId, label: Option<&str>) -> Result<bool> {
        let mut conditions = Conditions::default();
        conditions.compare("f.closed_by", "=", run);
        if let Some(label) = label {
            let label = conditions.bind(label);
            conditions.add(has_label("f.run_key", &format!("l.label = {label}")));
        }
        let sql = format!(
            "SELECT f.run_id FROM undismissed_failures f WHERE {} LIMIT 1",
            conditions.clause()
        );
        let failed_run: Option<RunId> = self.db.fetch_value(&sql, &conditions.parameters)?;
        Ok(failed_run.is_some())
    }

    /// Whether this event was ever added for this webhook and a later run of the run's series.
    pub fn has_for_later_run(&mut self, webhook: WebhookId, run: &Run, event: WebhookEvent) -> Result<bool> {
        let sql = "SELECT count(*) FROM runs r CROSS JOIN outbox o \
            WHERE r.series_id = ?1 AND (r.ordered_at, r.id) > (?2, ?3) AND o.run_id = r.id AND o.webhook = ?4 AND o.news = ?5";
        let parameters = values![run.series_id.clone(), run.ordered_at, run.id, webhook, event];
        Ok(self.db.fetch_value(sql, &parameters)?)
    }
}

row! {
    struct WaitingEvent {
        id: i64,
        row: OutboxRow,
    }
}

impl Store {
    pub fn waiting_delivery_count(&self) -> Result<i64> {
        let sql = "SELECT count(*) FROM outbox WHERE due_at IS NOT NULL";
        Ok(self.begin_reading()?.fetch_value(sql, &[])?)
    }

    pub(super) fn notify_run_ended(&self, db: &mut dyn Driver, run: &Run, now: i64) -> Result<()> {
        match &self.listener {
            Some(listener) => listener.run_ended(&mut Outbox { db, now }, run),
            None => Ok(()),
        }
    }

    /// Leases a webhook's oldest unsent event for `lease_ms`, if it is due. Later events wait for it, to keep the order.
    pub fn lease_delivery(&self, webhook: WebhookId, lease_ms: i64) -> Result<Option<WebhookDelivery>> {
        let Some(WaitingEvent { id, row }) = self.oldest_waiting_event(webhook)? else {
            return Ok(None);
        };
        let now = self.now()?;
        if row.due_at.is_some_and(|due_at| due_at > now) {
            return Ok(None);
        }

        // If another daemon has leased the event since it was read, its due time has changed and no row is updated.
        let sql = "UPDATE outbox SET due_at = ?1, attempts = attempts + 1 WHERE id = ?2 AND due_at = ?3";
        let parameters = values![now + lease_ms, id, row.due_at];
        let updated_count = self.write(&[], |db| Ok(db.execute(sql, &parameters)?))?;
        if updated_count == 0 {
            return Ok(None);
        }
        Ok(Some(WebhookDelivery {
            id,
            run_id: row.run_id,
            event: row.event,
            attempts: row.attempts + 1,
            age_ms: now - row.created_at,
        }))
    }

    /// Ends a lease. The event is due again after `retry_after_ms`, or never if that is `None`.
    pub fn finish_delivery(&self, delivery: &WebhookDelivery, retry_after_ms: Option<i64>) -> Result<()> {
        self.write(&[], |db| {
            let now = db.now()?;
            let due_at = retry_after_ms.map(|delay| now + delay);
            db.execute(
                "UPDATE outbox SET due_at = ?1 WHERE id = ?2",
                &values![due_at, delivery.id],
            )?;
            Ok(())
        })
    }

    fn oldest_waiting_event(&self, webhook: WebhookId) -> Result<Option<WaitingEvent>> {
        let sql = format!(
            "SELECT {} FROM outbox o WHERE o.webhook = ?1 AND o.due_at IS NOT NULL ORDER BY o.id LIMIT 1",
            WaitingEvent::select_list("o")
        );
        Ok(self.begin_reading()?.fetch_first(&sql, &values![webhook])?)
    }
}

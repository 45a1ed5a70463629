//! What webhooks are still to be told. News is added in the transaction that ends its run, so a crash loses none, and a
//! daemon leases it before sending, so no other sends it too.

use super::series::of_series;
use super::{Reader, Result, Store};
use crate::db::{Driver, values};
use crate::model::id::{RunId, WebhookId};
use crate::model::objects::Run;
use crate::model::status::WebhookEvent;
use crate::query::filter::Filter;

pub struct WebhookDelivery {
    id: i64,
    pub run_id: RunId,
    pub event: WebhookEvent,
    /// Counting this one.
    pub attempts: u32,
    pub age_ms: i64,
}

/// Is told of each recorded run that stops running, inside the transaction that stores the run's new status.
pub trait RunEndListener: Send + Sync {
    fn run_ended(&self, outbox: &mut Outbox, run: &Run) -> Result<()>;
}

/// What a [`RunEndListener`] may read and add.
pub struct Outbox<'a> {
    pub(super) db: &'a mut dyn Driver,
    pub(super) now: i64,
}

impl Outbox<'_> {
    /// Adds a delivery that is due after `delay_ms`, unless this webhook already has this event for this run.
    pub fn add(&mut self, webhook: WebhookId, run: RunId, event: WebhookEvent, delay_ms: i64) -> Result<()> {
        self.db.execute(
            "INSERT INTO outbox (run_id, webhook, news, created_at, due_at, attempts) VALUES (?1, ?2, ?3, ?4, ?5, 0) \
             ON CONFLICT DO NOTHING",
            &values![run, webhook.0, event, self.now, self.now + delay_ms],
        )?;
        Ok(())
    }

    /// Whether this event was ever added for this webhook and run, sent or not.
    pub fn has(&mut self, webhook: WebhookId, run: RunId, event: WebhookEvent) -> Result<bool> {
        let sql = "SELECT count(*) FROM outbox WHERE run_id = ?1 AND webhook = ?2 AND news = ?3";
        Ok(self.db.value(sql, &values![run, webhook.0, event])?)
    }

    /// The newest runs of a series that pass the filter.
    pub fn runs_of_series(&mut self, series: &str, filter: &Filter, limit: usize) -> Result<Vec<Run>> {
        of_series(self.db, series, filter, limit, |_| {})
    }

    /// Whether every host that failed or was unreachable in `failed` took part in `other`.
    pub fn has_failed_hosts_of(&mut self, other: RunId, failed: RunId) -> Result<bool> {
        let hosts =
            |id| format!("SELECT h.name FROM run_hosts h JOIN runs r ON r.run_key = h.run_key WHERE r.id = {id}");
        let sql = format!(
            "SELECT count(*) FROM ({} AND h.status >= 3 EXCEPT {}) untried",
            hosts("?1"),
            hosts("?2")
        );
        Ok(self.db.value::<i64>(&sql, &values![failed, other])? == 0)
    }
}

impl Reader<'_> {
    pub fn waiting_delivery_count(&mut self) -> Result<i64> {
        Ok(self
            .db
            .value("SELECT count(*) FROM outbox WHERE due_at IS NOT NULL", &[])?)
    }
}

impl Store {
    /// Takes a webhook's oldest news for `lease_ms`, if it is due. Later news waits behind it, so that order is kept.
    pub fn lease_delivery(&self, webhook: WebhookId, lease_ms: i64) -> Result<Option<WebhookDelivery>> {
        let sql = "SELECT id, run_id, news, attempts, created_at, due_at FROM outbox \
                   WHERE webhook = ?1 AND due_at IS NOT NULL ORDER BY id LIMIT 1";
        let Some(mut row) = self.reader()?.db.row(sql, &values![webhook.0])? else {
            return Ok(None);
        };
        let (id, run_id, news, attempts): (_, _, _, u32) = (row.take()?, row.take()?, row.take()?, row.take()?);
        let (created_at, due_at, now): (i64, i64, _) = (row.take()?, row.take()?, self.now()?);
        if due_at > now {
            return Ok(None);
        }
        let sql = "UPDATE outbox SET due_at = ?1, attempts = attempts + 1 WHERE id = ?2 AND due_at = ?3";
        let is_ours = self.write(
            &[],
            |db| Ok(db.execute(sql, &values![now + lease_ms, id, due_at])? == 1),
        )?;
        Ok(is_ours.then_some(WebhookDelivery {
            id,
            run_id,
            event: news,
            attempts: attempts + 1,
            age_ms: now - created_at,
        }))
    }

    /// Ends a lease. The news is due again after the pause, or never.
    pub fn finish_delivery(&self, letter: &WebhookDelivery, pause_ms: Option<i64>) -> Result<()> {
        self.write(&[], |db| {
            let now = db.now()?;
            let due = values![pause_ms.map(|pause| now + pause), letter.id];
            Ok(db
                .execute("UPDATE outbox SET due_at = ?1 WHERE id = ?2", &due)
                .map(drop)?)
        })
    }
}

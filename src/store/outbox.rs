//! What webhooks are still to be told. News is added in the transaction that ends its run, so a crash loses none, and a
//! daemon leases it before sending, so no other sends it too.

use super::series::{ENDED, of_series};
use super::{Reader, Result, Store};
use crate::db::{Driver, values};
use crate::model::filter::Filter;
use crate::model::objects::Run;
use crate::model::status::{News, RunStatus, Source};
use crate::model::webhook::Webhook;

/// A run's end may follow its recap in the next batch, with its duration.
const WAIT_FOR_END_MS: i64 = 2000;
const RUNS_BACK: usize = 20;

pub struct Letter {
    id: i64,
    pub run_id: i64,
    pub news: News,
    /// Counting this one.
    pub attempts: u32,
    pub age_ms: i64,
}

/// Call it when a recorded run has stopped running.
pub(super) fn note_ending(db: &mut dyn Driver, webhooks: &[Webhook], run: &Run, now: i64) -> Result<()> {
    for webhook in webhooks.iter().filter(|webhook| run.source == Source::Callback && webhook.covers(run)) {
        let news = match run.status {
            RunStatus::Failed => News::Failed,
            RunStatus::Aborted => News::Aborted,
            RunStatus::Incomplete => News::Incomplete,
            RunStatus::Succeeded if is_recovery(db, webhook, run)? => News::Recovered,
            RunStatus::Succeeded | RunStatus::Running => continue,
        };
        let due_at = now + if run.ended_at.is_none() && news != News::Incomplete { WAIT_FOR_END_MS } else { 0 };
        db.execute(
            "INSERT INTO outbox (run_id, webhook, news, created_at, due_at, attempts) VALUES (?1, ?2, ?3, ?4, ?5, 0) \
             ON CONFLICT DO NOTHING",
            &values![run.id, webhook.id(), news, now, due_at],
        )?;
    }
    Ok(())
}

/// Whether this success is its series' latest word, and the first to mend its last bad run.
fn is_recovery(db: &mut dyn Driver, webhook: &Webhook, run: &Run) -> Result<bool> {
    let sql = "SELECT count(*) FROM outbox WHERE run_id = ?1 AND webhook = ?2 AND news = 'incomplete'";
    let was_given_up = db.value(sql, &values![run.id, webhook.id()])?;
    let Some(series) = &run.series else { return Ok(was_given_up) };
    let filter =
        Filter { run_status: ENDED.into(), labels: webhook.label.iter().cloned().collect(), ..Filter::default() };
    let runs = of_series(db, series, &filter, RUNS_BACK, |_| {})?;
    let is_latest = runs.first().is_none_or(|latest| latest.id == run.id);
    let Some(bad) =
        runs.iter().position(|run| run.status != RunStatus::Succeeded).filter(|_| is_latest && !was_given_up)
    else {
        return Ok(is_latest && was_given_up);
    };
    for earlier in &runs[1..bad] {
        if mends(db, earlier, &runs[bad])? {
            return Ok(false);
        }
    }
    mends(db, run, &runs[bad])
}

/// A success with other tags, or on other hosts than those that failed, says nothing of a failure.
fn mends(db: &mut dyn Driver, success: &Run, bad: &Run) -> Result<bool> {
    let hosts = |id| format!("SELECT h.name FROM run_hosts h JOIN runs r ON r.run_key = h.run_key WHERE r.id = {id}");
    let sql = format!("SELECT count(*) FROM ({} AND h.status >= 3 EXCEPT {}) untried", hosts("?1"), hosts("?2"));
    let has_hosts = success.facts.has_hosts_of(&bad.facts)
        || bad.status == RunStatus::Failed && db.value::<i64>(&sql, &values![bad.id, success.id])? == 0;
    Ok(has_hosts && success.facts.has_tasks_of(&bad.facts))
}

impl Reader<'_> {
    pub fn unsent_news_count(&mut self) -> Result<i64> {
        Ok(self.db.value("SELECT count(*) FROM outbox WHERE due_at IS NOT NULL", &[])?)
    }
}

impl Store {
    /// Takes a webhook's oldest news for `lease_ms`, if it is due. Later news waits behind it, so that order is kept.
    pub fn lease_news(&self, webhook: &Webhook, lease_ms: i64) -> Result<Option<Letter>> {
        let sql = "SELECT id, run_id, news, attempts, created_at, due_at FROM outbox \
                   WHERE webhook = ?1 AND due_at IS NOT NULL ORDER BY id LIMIT 1";
        let Some(mut row) = self.reader()?.db.row(sql, &values![webhook.id()])? else { return Ok(None) };
        let (id, run_id, news, attempts): (_, _, _, u32) = (row.take()?, row.take()?, row.take()?, row.take()?);
        let (created_at, due_at, now): (i64, i64, _) = (row.take()?, row.take()?, self.now()?);
        if due_at > now {
            return Ok(None);
        }
        let sql = "UPDATE outbox SET due_at = ?1, attempts = attempts + 1 WHERE id = ?2 AND due_at = ?3";
        let is_ours = self.write(&[], |db| Ok(db.execute(sql, &values![now + lease_ms, id, due_at])? == 1))?;
        Ok(is_ours.then_some(Letter { id, run_id, news, attempts: attempts + 1, age_ms: now - created_at }))
    }

    /// Ends a lease. The news is due again after the pause, or never.
    pub fn settle_news(&self, letter: &Letter, pause_ms: Option<i64>) -> Result<()> {
        self.write(&[], |db| {
            let now = db.now()?;
            let due = values![pause_ms.map(|pause| now + pause), letter.id];
            Ok(db.execute("UPDATE outbox SET due_at = ?1 WHERE id = ?2", &due).map(drop)?)
        })
    }
}

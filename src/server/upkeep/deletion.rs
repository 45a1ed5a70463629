//! Deletes old runs, and the rows that interrupted work left behind.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::run_blocking;
use crate::model::access::{Who, WhoKind};
use crate::model::retention::Retention;
use crate::store::{ExpiredRuns, Result, Store};

const DELETION_INTERVAL: Duration = Duration::from_secs(60);

/// Deletes the runs that retention lets go, until `stop` is cancelled.
pub async fn keep_deleting_old_runs(store: Arc<Store>, retention: Retention, stop: CancellationToken) {
    let retention = Arc::new(retention);
    while !stop.is_cancelled() {
        match delete_old_runs(&store, &retention, &stop).await {
            Ok(0) => {}
            Ok(runs) => tracing::info!(runs, "deleted by retention"),
            Err(error) => tracing::warn!(%error, "clearing out old rows failed; it is tried again in a minute"),
        }
        stop.run_until_cancelled(sleep(DELETION_INTERVAL)).await;
    }
}

/// Removes what interrupted work left behind, and the expired runs. Returns how many of those it deleted.
async fn delete_old_runs(store: &Arc<Store>, retention: &Arc<Retention>, stop: &CancellationToken) -> Result<usize> {
    run_blocking(store, Store::purge_abandoned_runs).await?;
    if !retention.is_on() {
        return Ok(0);
    }

    let retention = retention.clone();
    let stop = stop.clone();
    run_blocking(store, move |store| delete_expired_runs(store, &retention, &stop)).await
}

fn delete_expired_runs(store: &Store, retention: &Retention, stop: &CancellationToken) -> Result<usize> {
    let who = Who::new(WhoKind::Daemon, "retention");
    let mut expired = ExpiredRuns::find(store, retention)?;
    let mut deleted_count = 0;
    while let Some(runs) = expired.next_runs()? {
        for run in &runs {
            if stop.is_cancelled() {
                return Ok(deleted_count);
            }
            if store.expire(&who, run, retention)? {
                deleted_count += 1;
            }
        }
    }
    Ok(deleted_count)
}

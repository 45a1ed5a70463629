//! Marks the runs whose controllers have fallen silent as incomplete.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::run_blocking;
use crate::store::{Result, Store};

const MAX_CHECK_INTERVAL: Duration = Duration::from_secs(5);
/// Runs are checked at least this often within the time that they may be silent.
const MIN_CHECKS_PER_SILENCE: u32 = 4;
/// A gap between two checks that is longer than this many intervals counts as an outage.
const MAX_GAP_IN_INTERVALS: u32 = 3;

/// Marks the runs that have been silent for `incomplete_after` as incomplete, until `stop` is cancelled.
pub async fn watch_for_silent_runs(store: Arc<Store>, incomplete_after: Duration, stop: CancellationToken) {
    let interval = MAX_CHECK_INTERVAL.min(incomplete_after / MIN_CHECKS_PER_SILENCE);
    let mut timer = SilenceTimer::new(incomplete_after, interval * MAX_GAP_IN_INTERVALS);

    let mut was_failing = false;
    while !stop.is_cancelled() {
        let outcome = mark_silent_runs(&store, &mut timer).await;
        // Only the start and the end of an outage are logged.
        match &outcome {
            Err(error) if !was_failing => tracing::error!(%error, "upkeep failed; it is tried again every few seconds"),
            Ok(()) if was_failing => tracing::info!("the database answers again"),
            _ => {}
        }
        was_failing = outcome.is_err();

        stop.run_until_cancelled(sleep(interval)).await;
    }
}

async fn mark_silent_runs(store: &Arc<Store>, timer: &mut SilenceTimer) -> Result<()> {
    let now = match run_blocking(store, Store::now).await {
        Ok(now) => now,
        Err(error) => {
            timer.reset();
            return Err(error);
        }
    };
    let Some(cutoff) = timer.record_check(now) else {
        return Ok(());
    };

    let runs = run_blocking(store, move |store| store.mark_silent_runs_incomplete(cutoff)).await?;
    if runs > 0 {
        tracing::info!(runs, "marked as incomplete after their controllers fell silent");
    }
    Ok(())
}

/// Counts silence only while the daemon could have heard a run: not before it started, during an outage of the
/// database, or while the machine was suspended. All times are milliseconds on the database's clock.
struct SilenceTimer {
    max_silence_ms: i64,
    /// A longer gap between two checks means that the daemon was not listening.
    max_gap_ms: i64,
    listening: Option<ListeningPeriod>,
}

/// A series of checks with no long gap between them.
#[derive(Clone, Copy)]
struct ListeningPeriod {
    first_check: i64,
    latest_check: i64,
}

impl SilenceTimer {
    fn new(max_silence: Duration, max_gap: Duration) -> Self {
        Self {
            max_silence_ms: max_silence.as_millis() as i64,
            max_gap_ms: max_gap.as_millis() as i64,
            listening: None,
        }
    }

    /// Makes the next check count silence from zero.
    fn reset(&mut self) {
        self.listening = None;
    }

    /// Records a check, and returns the cutoff: a run that was last heard from before it has been silent for too long.
    /// Returns `None` while the daemon has not been listening for long enough to tell.
    fn record_check(&mut self, now: i64) -> Option<i64> {
        let first_check = match self.listening {
            Some(period) if now - period.latest_check <= self.max_gap_ms => period.first_check,
            _ => now,
        };
        self.listening = Some(ListeningPeriod {
            first_check,
            latest_check: now,
        });

        if now - first_check < self.max_silence_ms {
            return None;
        }
        Some(now - self.max_silence_ms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_counted_from_zero_after_an_outage() {
        let mut timer = SilenceTimer::new(Duration::from_millis(20), Duration::from_millis(15));
        let cutoffs = [0, 10, 20, 30, 100, 110, 120].map(|now| timer.record_check(now));
        assert_eq!(cutoffs, [None, None, Some(0), Some(10), None, None, Some(100)]);
    }
}

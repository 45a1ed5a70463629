//! The daemon's background work: noticing dead controllers, retention, and sweeping what interrupted work left behind.

use std::sync::Weak;
use std::time::Duration;

use crate::model::id::RunId;
use crate::model::retention::Retention;
use crate::store::{Result, Store};

const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const CLEARING_PAUSE: Duration = Duration::from_secs(60);

pub fn start(store: Weak<Store>, incomplete_after: Duration, retention: Retention) {
    let to_clear = store.clone();
    std::thread::spawn(move || keep_clearing(&to_clear, &retention));
    let pause = LONGEST_PAUSE.min(incomplete_after / 4);
    let mut watch = Watch {
        patience: incomplete_after.as_millis() as i64,
        longest_gap: (pause * 3).as_millis() as i64,
        seen: None,
    };
    std::thread::spawn(move || {
        let mut was_failing = false;
        while let Some(outcome) = store.upgrade().map(|store| round(&store, &mut watch)) {
            match &outcome {
                Err(error) if !was_failing => {
                    tracing::error!(%error, "upkeep failed; it is tried again every few seconds")
                }
                Ok(()) if was_failing => tracing::info!("the database answers again"),
                _ => {}
            }
            was_failing = outcome.is_err();
            std::thread::sleep(pause);
        }
    });
}

fn round(store: &Store, watch: &mut Watch) -> Result<()> {
    let cutoff = store
        .now()
        .inspect_err(|_| watch.seen = None)
        .map(|now| watch.cutoff(now))?;
    match cutoff
        .map(|cutoff| store.mark_silent_runs_incomplete(cutoff))
        .transpose()?
    {
        None | Some(0) => {}
        Some(runs) => tracing::info!(runs, "marked as incomplete after their controllers fell silent"),
    }
    Ok(())
}

/// On a thread of its own, since a first pruning of years must not look like an outage to the watch.
fn keep_clearing(store: &Weak<Store>, rules: &Retention) {
    while let Some(outcome) = store.upgrade().map(|store| clear_some(&store, rules)) {
        match outcome {
            Ok(0) => std::thread::sleep(CLEARING_PAUSE),
            Ok(runs) => tracing::info!(runs, "deleted by retention"),
            Err(error) => {
                tracing::warn!(%error, "clearing out old rows failed; it is tried again in a minute");
                std::thread::sleep(CLEARING_PAUSE);
            }
        }
    }
}

fn clear_some(store: &Store, rules: &Retention) -> Result<usize> {
    store.purge_abandoned_runs()?;
    let runs = if rules.is_on() {
        store.reader()?.expired(rules, RunId::NONE)?
    } else {
        Vec::new()
    };
    runs.iter().map(|run| store.expire(run, rules).map(usize::from)).sum()
}

/// Silence counts only while the daemon could have heard: not before it started, in an outage or during a suspend.
struct Watch {
    patience: i64,
    longest_gap: i64,
    /// When the unbroken watch began, and its latest look.
    seen: Option<(i64, i64)>,
}

impl Watch {
    /// Runs last heard from before the time given have been silent for too long.
    fn cutoff(&mut self, now: i64) -> Option<i64> {
        let since = self
            .seen
            .filter(|&(_, latest)| now - latest <= self.longest_gap)
            .map_or(now, |(since, _)| since);
        self.seen = Some((since, now));
        (now - since >= self.patience).then_some(now - self.patience)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silence_is_counted_afresh_after_an_outage() {
        let mut watch = Watch {
            patience: 20,
            longest_gap: 15,
            seen: None,
        };
        let cutoffs = [0, 10, 20, 30, 100, 110, 120].map(|now| watch.cutoff(now));
        assert_eq!(cutoffs, [None, None, Some(0), Some(10), None, None, Some(100)]);
    }
}

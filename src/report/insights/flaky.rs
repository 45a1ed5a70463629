//! Tasks that fail and pass in turn, or pass only when retried. One outage, however long, is not flakiness.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::tracks::{TaskTracks, Track, Turn};
use super::{Finding, Insight, Series};
use crate::model::status::Status;
use crate::phrasing::{plural, some_of};
use crate::store::{Reader, Result};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Flaky {
    #[serde(flatten)]
    pub finding: Finding,
    /// Runs in which it failed on some host, ignored and rescued failures included.
    pub failed_run_count: usize,
    /// Runs in which it passed on some host only after a retry.
    pub retried_run_count: usize,
    pub hosts: Vec<String>,
}

impl Insight for Flaky {
    fn find(reader: &mut Reader, series: &Series) -> Result<Vec<Self>> {
        let mut names = series.suspects(2, |task| {
            task.counts.failed + task.counts.ignored + task.counts.rescued > 0
        });
        names.extend(series.suspects(1, |task| task.retried_count > 0));
        Ok(series
            .tracks(reader, &names)?
            .iter()
            .filter_map(|tracks| judge(series, tracks))
            .collect())
    }

    fn weight(&self) -> i64 {
        (self.failed_run_count * 1000 + self.retried_run_count) as i64
    }
}

fn has_failed(turn: Turn) -> bool {
    turn.status.went_wrong()
}

fn needed_retry(turn: Turn) -> bool {
    turn.was_retried && !has_failed(turn)
}

/// The run in which each spell of failures began, and the run that ended it.
fn spells(track: &Track) -> Vec<(usize, Option<usize>)> {
    let tried = track
        .iter()
        .enumerate()
        .filter_map(|(index, turn)| Some((index, (*turn)?)));
    let tried: Vec<_> = tried.filter(|(_, turn)| turn.status != Status::Skipped).collect();
    let stretches: Vec<_> = tried
        .chunk_by(|one, next| has_failed(one.1) == has_failed(next.1))
        .collect();
    // A probe that fails once on each new host, as in "is it installed yet?", works as meant.
    if stretches.len() <= 2 && tried.first().is_some_and(|&(_, turn)| has_failed(turn)) {
        return Vec::new();
    }
    let failing = stretches
        .iter()
        .enumerate()
        .filter(|(_, stretch)| has_failed(stretch[0].1));
    failing
        .map(|(index, stretch)| (stretch[0].0, stretches.get(index + 1).map(|next| next[0].0)))
        .collect()
}

fn judge(series: &Series, tracks: &TaskTracks) -> Option<Flaky> {
    let spells: Vec<_> = tracks.hosts.values().flat_map(spells).collect();
    let first_recovery = spells.iter().filter_map(|&(_, end)| end).min();
    let comes_back = first_recovery.is_some_and(|recovery| spells.iter().any(|&(start, _)| start >= recovery));
    let is_sign = |turn| comes_back && has_failed(turn) || needed_retry(turn);
    let history = series.history(tracks, is_sign);
    let runs: Vec<_> = history
        .iter()
        .rev()
        .filter(|point| point.value > 0)
        .map(|point| point.run_id)
        .collect();
    let runs_with = |sign: fn(Turn) -> bool| {
        series
            .history(tracks, sign)
            .iter()
            .filter(|point| point.value > 0)
            .count()
    };
    let (failed_run_count, retried_run_count) = (runs_with(has_failed), runs_with(needed_retry));
    let of_all = plural(history.len(), "run");
    let signs = [
        comes_back.then(|| format!("failed in {failed_run_count} of {of_all} and passed in between")),
        (retried_run_count > 0).then(|| format!("needed retries in {retried_run_count} of {of_all}")),
    ];
    let signs = signs
        .into_iter()
        .flatten()
        .reduce(|first, second| format!("{first}; {second}"))?;
    let hosts = tracks
        .hosts
        .iter()
        .filter(|(_, track)| track.iter().flatten().any(|&turn| is_sign(turn)));
    let hosts: Vec<_> = hosts.map(|(&host, _)| host.to_owned()).collect();
    let evidence = format!("{signs}, on {}", some_of(&hosts, hosts.len(), 3));
    Some(Flaky {
        finding: series.finding(tracks.task, evidence, runs, history),
        failed_run_count,
        retried_run_count,
        hosts,
    })
}

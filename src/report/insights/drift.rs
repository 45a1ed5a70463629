//! Tasks that report a change on the same host run after run: they are not idempotent, or something undoes them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::tracks::{TaskTracks, Track};
use super::{Finding, Insight, Series};
use crate::model::status::Status;
use crate::phrasing::some_of;
use crate::store::{Reader, Result};

/// Two changes in a row may be two deploys.
const LEAST_STREAK: usize = 3;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Drift {
    #[serde(flatten)]
    pub finding: Finding,
    /// The most changes in a row on one host, up to its latest run.
    pub streak: usize,
    pub hosts: Vec<String>,
}

impl Insight for Drift {
    fn find(reader: &mut Reader, series: &Series) -> Result<Vec<Self>> {
        // A handler only follows the task that notified it.
        let names = series.suspects(LEAST_STREAK, |task| task.counts.changed > 0 && !task.kind.handler);
        Ok(series
            .tracks(reader, &names)?
            .iter()
            .filter_map(|tracks| judge(series, tracks))
            .collect())
    }

    fn weight(&self) -> i64 {
        (self.streak * self.hosts.len()) as i64
    }
}

/// The runs of the changes that a host's track ends in, newest first.
fn streak(track: &Track) -> Vec<usize> {
    let turns = track
        .iter()
        .enumerate()
        .rev()
        .filter_map(|(index, turn)| Some((index, (*turn)?.status)));
    turns
        .take_while(|&(_, status)| status == Status::Changed)
        .map(|(index, _)| index)
        .collect()
}

fn judge(series: &Series, tracks: &TaskTracks) -> Option<Drift> {
    let streaks = tracks
        .hosts
        .iter()
        .map(|(&host, track)| (host.to_owned(), streak(track)));
    let (hosts, streaks): (Vec<_>, Vec<_>) = streaks.filter(|(_, streak)| streak.len() >= LEAST_STREAK).unzip();
    let (shortest, longest) = (
        streaks.iter().map(Vec::len).min()?,
        streaks.iter().max_by_key(|streak| streak.len())?,
    );
    let length = if shortest < longest.len() {
        format!("{shortest} to {}", longest.len())
    } else {
        shortest.to_string()
    };
    let evidence = format!(
        "changed in each of its last {length} runs on {}",
        some_of(&hosts, hosts.len(), 3)
    );
    let runs = longest.iter().map(|&index| series.runs[index].run.id).collect();
    let history = series.history(tracks, |turn| turn.status == Status::Changed);
    Some(Drift {
        finding: series.finding(tracks.task, evidence, runs, history),
        streak: longest.len(),
        hosts,
    })
}

//! Says what became of the runs that an earlier import made of the same file.

use super::some_of;
use crate::model::id::RunId;

const MAX_NAMED_RUNS: usize = 20;

pub fn removed_runs_note(ids: &[RunId]) -> Option<String> {
    let runs = name_runs(ids)?;
    Some(format!(
        "Removed {runs}, which an earlier import had split off by mistake"
    ))
}

pub fn doubtful_runs_note(ids: &[RunId]) -> Option<String> {
    let runs = name_runs(ids)?;
    Some(format!(
        "An older playlog read {runs} from it, probably wrongly; `playlog delete RUN` removes a run"
    ))
}

/// Gives `run 3` or `runs 3, 4`, and nothing for no runs.
fn name_runs(ids: &[RunId]) -> Option<String> {
    let named: Vec<String> = ids.iter().take(MAX_NAMED_RUNS).map(RunId::to_string).collect();
    let list = some_of(&named, ids.len(), MAX_NAMED_RUNS);
    match ids.len() {
        0 => None,
        1 => Some(format!("run {list}")),
        _ => Some(format!("runs {list}")),
    }
}

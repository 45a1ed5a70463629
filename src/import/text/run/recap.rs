//! Adds a text log's recap to its run. When one command runs several playbooks, each recap also counts the playbooks
//! before it, and nothing in the log says so.

use std::collections::BTreeMap;

use crate::import::draft::Draft;
use crate::import::reconcile::SourceGaps;
use crate::model::event::RecapRows;
use crate::model::recap::Recap;

/// The rows of one recap, by host.
pub type RecapTable = BTreeMap<String, Recap>;

/// Adds `recap` to the run. `previous` is the recap of the run before, which `recap` is taken to include only if that
/// makes the results add up. Returns the recap if they do add up, since the next run's may then include it in turn.
pub fn add_recap(
    draft: &mut Draft,
    recap: RecapTable,
    previous: Option<RecapTable>,
    gaps: SourceGaps,
) -> Option<RecapTable> {
    let mut rows = RecapRows {
        hosts: recap,
        carried: RecapTable::new(),
    };
    let mut adds_up = draft.count_recap_differences(&rows, gaps) == 0;

    if !adds_up
        && let Some(previous) = previous
        && previous.keys().all(|host| rows.hosts.contains_key(host))
    {
        rows.carried = previous;
        adds_up = draft.count_recap_differences(&rows, gaps) == 0;
        if !adds_up {
            rows.carried.clear();
        }
    }

    let verified_recap = adds_up.then(|| rows.hosts.clone());
    draft.add_recap(rows, gaps);
    verified_recap
}

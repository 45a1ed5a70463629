//! Decides how a run ends, from the status that ARA gives its playbook.

use crate::import::reconcile::counts_failure;
use crate::model::event::{RecapRows, RunEnd};
use crate::model::status::Ending;
use crate::model::time::Time;

/// How ARA's callback says that a playbook ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Completed,
    Failed,
}

impl Verdict {
    /// Returns `None` for the status of a playbook that has not finished.
    pub fn of_status(status: &str) -> Option<Self> {
        match status {
            "completed" => Some(Self::Completed),
            "failed" => Some(Self::Failed),
            _ => None,
        }
    }

    /// The end of a playbook that ARA calls failed, if none of its failures is known. It must not pass for a success.
    /// The recap is believed before the results, because it leaves out the failures that were rescued.
    pub fn unexplained_failure(
        self,
        recap: Option<&RecapRows>,
        has_failed_result: bool,
        at: Option<Time>,
    ) -> Option<RunEnd> {
        let shows_failure = recap.map_or(has_failed_result, counts_failure);
        if self == Self::Completed || shows_failure {
            return None;
        }
        Some(RunEnd {
            ending: Ending::Aborted,
            at,
            error: Some("ARA's callback said that the playbook failed, but none of its failures arrived".to_owned()),
        })
    }
}

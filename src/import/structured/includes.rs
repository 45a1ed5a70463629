//! Ansible reports an include as one result, and its recap counts the included files instead.

use crate::import::reconcile::Uncertainty;
use crate::model::event::TaskResult;
use crate::model::recap::leaves_out_included_roles;
use crate::model::status::Status;

/// Why the `ok` of this module may not be in the recap. It is `None` unless the module is an include.
pub fn include_uncertainty(module: &str) -> Option<Uncertainty> {
    match module {
        "include_tasks" | "include" => Some(Uncertainty::TaskInclude),
        "include_role" => Some(Uncertainty::MaybeUncounted),
        _ => None,
    }
}

/// Whether the recap is sure to leave this result out. An import can wait for the recap and take the result back then.
/// A recording stores each result at once, so for it Ansible's version decides.
pub fn is_uncounted(module: &str, status: Status, ansible_version: Option<&str>) -> bool {
    let may_be_uncounted = include_uncertainty(module) == Some(Uncertainty::MaybeUncounted);
    may_be_uncounted && status == Status::Ok && ansible_version.is_some_and(leaves_out_included_roles)
}

/// The results that the recap counts for this one. Each item of a looped include that was not skipped is one.
pub fn counted_results(result: TaskResult, module: &str) -> Vec<TaskResult> {
    if include_uncertainty(module).is_none() || !result.status.has_succeeded() || result.items.is_empty() {
        return vec![result];
    }

    let included = result.items.into_iter().filter(|item| item.status != Status::Skipped);
    included
        .map(|item| TaskResult {
            changed: Some(false),
            started_at: result.started_at,
            at: result.at,
            items: vec![item],
            ..TaskResult::new(result.task, result.host.clone(), Status::Ok)
        })
        .collect()
}

//! Groups the failed results of one run, so that hosts which failed in the same way are reported once.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;

use super::cause::Cause;
use super::objects::{Failure, Recurrence};
use crate::model::limits::{MAX_MESSAGE_BYTES, shorten};
use crate::model::objects::{Detail, ResultSummary, Run};
use crate::model::status::Status;
use crate::phrasing::message::headline;
use crate::query::filter::Filter;
use crate::report::{AffectedHosts, TaskName};
use crate::store::{Reader, Result};

/// A [`Failure`], with what is needed to recognize it in another run.
pub struct FailureGroup {
    pub failure: Failure,
    /// Every host of the group. The list in `failure` may be cut short.
    pub hosts: HashSet<String>,
    pub result_numbers: Vec<u32>,
    signatures: HashSet<Signature>,
}

/// What identifies a failure from run to run. The task's line is left out, because an edit above the task moves it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Signature {
    play: Option<String>,
    task: Option<String>,
    status: Status,
    cause: String,
}

/// What identifies a failure within one run, where the file and line tell apart two tasks of the same name.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    signature: Signature,
    path: Option<String>,
    line: Option<u32>,
}

#[derive(Default)]
struct Grouper {
    groups: Vec<FailureGroup>,
    index_by_key: HashMap<GroupKey, usize>,
}

/// Groups the results that pass the filter. The groups are in the order of their first results.
pub fn group_failures(reader: &mut Reader, run: &Run, filter: &Filter) -> Result<Vec<FailureGroup>> {
    let mut counts = run.counts.by_status();
    let has_wanted_status = counts.any(|(status, count)| count != 0 && filter.status.contains(&status));
    if !has_wanted_status {
        return Ok(Vec::new());
    }

    let mut grouper = Grouper::default();
    reader.each_result(run.reference(), filter, |result, load_detail| {
        grouper.add(&result, load_detail)
    })?;
    Ok(grouper.groups)
}

impl Grouper {
    /// Adds a result to the group that failed in the same way, or starts a group with it.
    /// The detail is costly to load, and is needed only for a loop and for the first result of a group.
    fn add(&mut self, result: &ResultSummary, mut load_detail: impl FnMut() -> Result<Detail>) -> Result<()> {
        let is_loop = result.item_count > 0;
        let loop_detail = if is_loop { Some(load_detail()?) } else { None };
        let item = loop_detail.as_ref().and_then(failed_item_label);
        let keys = group_keys(result, item.as_deref());

        let known_index = keys.iter().find_map(|key| self.index_by_key.get(key).copied());
        let index = match known_index {
            Some(index) => index,
            None => {
                let detail = match loop_detail {
                    Some(detail) => detail,
                    None => load_detail()?,
                };
                self.groups.push(FailureGroup::new(result, item, &detail));
                self.groups.len() - 1
            }
        };

        let group = &mut self.groups[index];
        group.add_host(result);
        for key in keys {
            group.signatures.insert(key.signature.clone());
            self.index_by_key.entry(key).or_insert(index);
        }
        Ok(())
    }
}

impl FailureGroup {
    /// A group that is described by its first result, and has no hosts yet.
    fn new(result: &ResultSummary, item: Option<String>, detail: &Detail) -> Self {
        let failure = Failure {
            status: result.status,
            name: TaskName::from(result),
            affected: AffectedHosts::default(),
            item,
            failed_item_count: detail.items.iter().filter(|item| item.status.went_wrong()).count(),
            message: result.message.clone(),
            headline: result.message.as_deref().map(headline),
            exit_code: exit_code(detail),
            recurrence: Recurrence::default(),
        };
        Self {
            failure,
            hosts: HashSet::new(),
            result_numbers: Vec::new(),
            signatures: HashSet::new(),
        }
    }

    fn add_host(&mut self, result: &ResultSummary) {
        self.result_numbers.push(result.number);
        let is_new = self.hosts.insert(result.host.clone());
        if is_new {
            self.failure.affected.add(&result.host, result.number);
        }
    }

    /// Whether a group of another run is the same task failing in the same way, on whichever hosts.
    pub fn is_same_failure_as(&self, other: &Self) -> bool {
        !self.signatures.is_disjoint(&other.signatures)
    }
}

fn failed_item_label(detail: &Detail) -> Option<String> {
    let label = detail.failed_item()?.label.as_deref()?;
    Some(shorten(label, MAX_MESSAGE_BYTES))
}

/// The `rc` of the first loop item that failed, or else of the result itself.
fn exit_code(detail: &Detail) -> Option<i64> {
    #[derive(Deserialize)]
    struct CommandPayload {
        rc: i64,
    }

    let payload = match detail.failed_item() {
        Some(item) => item.payload.as_ref()?,
        None => detail.payload.as_ref()?,
    };
    let command: CommandPayload = serde_json::from_str(payload.get()).ok()?;
    Some(command.rc)
}

/// A key for each form of the result's cause. Two results belong together if they have a key in common.
fn group_keys(result: &ResultSummary, item: Option<&str>) -> [GroupKey; 2] {
    let mut host_names = vec![result.host.as_str()];
    if let Some(delegates) = &result.delegated_to {
        host_names.extend(delegates.split(", "));
    }

    let message = result.message.as_deref().unwrap_or_default();
    let item = item.unwrap_or_default();
    let cause = Cause::of(&format!("{message}\n{item}"), &host_names);
    [
        GroupKey::new(result, cause.with_host_names),
        GroupKey::new(result, cause.without_host_names),
    ]
}

impl GroupKey {
    fn new(result: &ResultSummary, cause: String) -> Self {
        let signature = Signature {
            play: result.play.clone(),
            task: result.task.clone(),
            status: result.status,
            cause,
        };
        Self {
            signature,
            path: result.path.clone(),
            line: result.line,
        }
    }
}

//! Why a run failed: its failures, grouped where hosts failed the same way.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::cause::causes;
use super::recurrence;
pub use super::recurrence::{EarlierRun, Recurrence};
use super::{AffectedHosts, TaskName};
use crate::model::limits::{MESSAGE_BYTES, shorten};
use crate::model::objects::{Detail, ResultSummary, Run};
use crate::model::status::Status;
use crate::phrasing::message::headline;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::{Reader, Result};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failures {
    #[serde(flatten)]
    pub page: Page<Failure>,
    /// The groups on all pages.
    pub group_count: usize,
    /// Failures that the playbook provided for. They are grouped only when `status` asks for them.
    pub ignored: i64,
    pub rescued: i64,
    /// What aborted the run.
    pub error: Option<String>,
}

/// One task that failed in one way, on one host or many.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub status: Status,
    #[serde(flatten)]
    pub name: TaskName,
    #[serde(flatten)]
    pub on: AffectedHosts,
    /// The label of the first loop item that failed.
    pub item: Option<String>,
    /// How many items failed on the first host.
    pub failed_item_count: usize,
    /// As the first host had it.
    pub message: Option<String>,
    /// The line of the message that says most.
    pub headline: Option<String>,
    pub exit_code: Option<i64>,
    #[serde(flatten)]
    pub recurrence: Recurrence,
}

/// What a failure is known by from run to run. A task's line is left out, since edits above it move it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    play: Option<String>,
    task: Option<String>,
    status: Status,
    cause: String,
}

pub(super) struct Group {
    pub failure: Failure,
    pub signatures: HashSet<Signature>,
    pub hosts: HashSet<String>,
}

pub fn failures(reader: &mut Reader, run: &Run, filter: &Filter, paging: &Paging) -> Result<Failures> {
    let mut filter = filter.clone();
    if filter.status.is_empty() {
        filter.status = vec![Status::Failed, Status::Unreachable];
    }
    let groups = groups(reader, run, &filter)?;
    let group_count = groups.len();
    let mut page = paging.part_of(groups)?;
    recurrence::trace(reader, run, &mut page.items)?;
    let (ignored, rescued) = (run.counts.ignored, run.counts.rescued);
    Ok(Failures {
        page: page.map(|group| group.failure),
        group_count,
        ignored,
        rescued,
        error: run.error.clone(),
    })
}

/// In the order of their first results.
pub(super) fn groups(reader: &mut Reader, run: &Run, filter: &Filter) -> Result<Vec<Group>> {
    let (mut groups, mut known) = (Vec::<Group>::new(), HashMap::new());
    if run
        .counts
        .by_status()
        .all(|(status, count)| count == 0 || !filter.status.contains(&status))
    {
        return Ok(groups);
    }
    reader.each_result(run.reference(), filter, |result, open| {
        let looped = (result.item_count > 0).then(&mut *open).transpose()?;
        let item = looped
            .as_ref()
            .and_then(|detail| detail.failed_item()?.label.as_deref());
        let item = item.map(|label| shorten(label, MESSAGE_BYTES));
        let keys = signatures(&result, item.as_deref()).map(|signature| (signature, result.path.clone(), result.line));
        let index = keys
            .iter()
            .find_map(|key| known.get(key).copied())
            .unwrap_or(groups.len());
        if index == groups.len() {
            let failure = Failure::new(&result, item, &looped.map_or_else(open, Ok)?);
            groups.push(Group {
                failure,
                signatures: HashSet::new(),
                hosts: HashSet::new(),
            });
        }
        let group = &mut groups[index];
        for key in keys {
            group.signatures.insert(key.0.clone());
            known.entry(key).or_insert(index);
        }
        if group.hosts.insert(result.host.clone()) {
            group.failure.on.add(&result.host, result.number);
        }
        Ok(())
    })?;
    Ok(groups)
}

fn signatures(result: &ResultSummary, item: Option<&str>) -> [Signature; 2] {
    let delegates = result.delegated_to.iter().flat_map(|delegates| delegates.split(", "));
    let own_names: Vec<_> = [&*result.host].into_iter().chain(delegates).collect();
    let text = format!(
        "{}\n{}",
        result.message.as_deref().unwrap_or_default(),
        item.unwrap_or_default()
    );
    let (play, task, status) = (&result.play, &result.task, result.status);
    causes(&text, &own_names).map(|cause| Signature {
        play: play.clone(),
        task: task.clone(),
        status,
        cause,
    })
}

impl Failure {
    fn new(result: &ResultSummary, item: Option<String>, detail: &Detail) -> Self {
        #[derive(Deserialize)]
        struct Exit {
            rc: i64,
        }
        let payload = detail.failed_item().map_or(&detail.payload, |item| &item.payload);
        let exit = payload
            .as_ref()
            .and_then(|payload| serde_json::from_str::<Exit>(payload.get()).ok());
        Self {
            status: result.status,
            name: result.into(),
            on: AffectedHosts::default(),
            item,
            failed_item_count: detail.items.iter().filter(|item| item.status.went_wrong()).count(),
            message: result.message.clone(),
            headline: result.message.as_deref().map(headline),
            exit_code: exit.map(|exit| exit.rc),
            recurrence: Recurrence::default(),
        }
    }
}

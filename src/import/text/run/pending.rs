//! One host's result in one task, while later lines of the log may still add to it.

use serde::Deserialize;
use serde_json::{Value, json};

use super::task::OpenTask;
use crate::import::draft::Draft;
use crate::import::payload::{Payload, remove_environment, to_json};
use crate::import::reconcile::Uncertainty;
use crate::import::result_size::{
    JSON_OVERHEAD_BYTES, drop_all_repeated_lines, drop_repeated_lines_of, json_bytes, text_bytes,
};
use crate::import::text::entry::{Include, ResultLine};
use crate::model::event::{Item, Retry, TaskResult};
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::{MAX_DETAIL_BYTES, MIB};
use crate::model::status::Status;
use crate::model::time::Time;

pub const MAX_RETRIES_PER_RESULT: usize = 10_000;
/// When a result is over its size, it still keeps up to this many failed items in a row, each of up to this size.
const MAX_EXTRA_FAILED_ITEMS: usize = 20;
const MAX_EXTRA_ITEM_BYTES: usize = MIB;
/// No more delegates are added to a list that is longer than this.
const MAX_DELEGATE_LIST_BYTES: usize = 4096;

/// Matches the payload with which a loop closes after it has gone through its items.
static LOOP_SUMMARY: FixedRegex = FixedRegex::new(r#""results":|One or more items failed|All items completed"#);

/// From the mildest to the worst. A loop gets the worst status among its lines.
const STATUSES_BY_SEVERITY: [Status; 6] = [
    Status::Skipped,
    Status::Ok,
    Status::Changed,
    Status::Failed,
    Status::Unreachable,
    Status::Ignored,
];

/// What one result line says happened, once its payload has been taken into account.
#[derive(Clone, Copy)]
pub struct LineStatus {
    pub status: Status,
    changed: Option<bool>,
    /// Ansible 2.9 prints no `...ignoring` for an unreachable host, but gives the payload a `skip_reason`.
    is_ignored_unreachable: bool,
}

/// The fields of a failure's payload that the line itself does not show.
#[derive(Default, Deserialize)]
struct FailureFields {
    changed: Option<bool>,
    unreachable: Option<bool>,
    skip_reason: Option<String>,
}

impl LineStatus {
    pub fn of(line: &ResultLine) -> Self {
        if !line.status.went_wrong() {
            return Self {
                status: line.status,
                changed: Some(line.status == Status::Changed),
                is_ignored_unreachable: false,
            };
        }

        let fields: FailureFields = serde_json::from_str(line.payload.text()).unwrap_or_default();
        let status = if fields.unreachable == Some(true) {
            Status::Unreachable
        } else {
            line.status
        };
        let skip_reason = fields.skip_reason.unwrap_or_default();
        Self {
            status,
            changed: fields.changed,
            is_ignored_unreachable: status == Status::Unreachable && skip_reason.ends_with("is unreachable"),
        }
    }
}

pub struct PendingResult {
    pub result: TaskResult,
    /// The task's name, if the result began with an item of a loop.
    pub loop_name: Option<String>,
    /// The task whose banner its latest line was under.
    pub last_task: u32,
    /// Only items have been seen, so more may come.
    pub is_open_loop: bool,
    /// A line said that the whole result was skipped, and not just an item.
    is_explicitly_skipped: bool,
    /// No line gave its status, so the recap may yet show that it does not exist.
    is_inferred: bool,
    /// This includes the items that were too large to keep.
    item_count: u32,
    line_count: u32,
    /// It has been over its size, so its items keep no `stdout_lines`.
    has_been_full: bool,
    /// The estimated size of its payloads, labels and diffs.
    pub bytes: usize,
}

impl PendingResult {
    /// The result begins with the mildest status, which its lines then raise.
    pub fn new(host: &str, task: &OpenTask) -> Self {
        let mut result = TaskResult::new(task.number, host.to_owned(), Status::Skipped);
        result.started_at = task.started_at;
        Self {
            result,
            loop_name: None,
            last_task: task.number,
            is_open_loop: false,
            is_explicitly_skipped: false,
            is_inferred: false,
            item_count: 0,
            line_count: 0,
            has_been_full: false,
            bytes: 0,
        }
    }

    pub fn add_retries(&mut self, retries: Vec<Retry>) {
        let free_slots = MAX_RETRIES_PER_RESULT.saturating_sub(self.result.retries.len());
        self.result.retries.extend(retries.into_iter().take(free_slots));
    }

    /// Adds a line that was printed under the banner of `task`, with the diff that was printed before it.
    pub fn add_line(&mut self, line: ResultLine, line_status: LineStatus, diff: Option<String>, task: &OpenTask) {
        self.last_task = task.number;
        self.line_count += 1;
        self.is_open_loop = line.label.is_some() || line.may_be_item();
        self.result.cut |= line.payload.is_cut;
        self.merge_status(line_status);
        // An error in a loop's condition replaces the whole result, and Ansible forgets what the items changed.
        let is_whole_failure = line.label.is_none() && line_status.status == Status::Failed && !line.may_be_item();
        if is_whole_failure && !LOOP_SUMMARY.is_match(line.payload.text()) {
            self.result.changed = line_status.changed;
        }
        if let Some(delegate) = &line.delegated_to {
            self.add_delegate(delegate);
        }

        let bytes = line.payload.text().len() + text_bytes(&diff) + text_bytes(&line.label) + JSON_OVERHEAD_BYTES;
        if line.label.is_none() {
            // The closing line of a loop adds nothing to what its items have said.
            if line.may_be_item() && line.payload.json.is_none() && self.line_count > 1 {
                return;
            }
            self.is_explicitly_skipped = line_status.status == Status::Skipped;
            self.set_payload(line.payload, line_status.status, task);
            self.result.diff = diff;
            self.bytes += bytes;
            return;
        }
        let item = Item {
            label: line.label,
            status: line_status.status,
            changed: line_status.changed,
            delegated_to: line.delegated_to,
            payload: line.payload.json,
            diff,
        };
        self.add_item(item, bytes);
    }

    fn merge_status(&mut self, line_status: LineStatus) {
        let result = &mut self.result;
        result.changed = result.changed.max(line_status.changed);
        result.unreachable |= line_status.status == Status::Unreachable;
        result.status = if line_status.is_ignored_unreachable {
            Status::Ignored
        } else {
            worse_status(result.status, line_status.status)
        };
    }

    /// The items of one loop may have different delegates, which are listed with commas.
    fn add_delegate(&mut self, delegate: &str) {
        // A loop's closing line shows the template, and not a host.
        if delegate.contains("{{") {
            return;
        }
        let Some(list) = &mut self.result.delegated_to else {
            self.result.delegated_to = Some(delegate.to_owned());
            return;
        };
        if list.len() <= MAX_DELEGATE_LIST_BYTES && !list.split(", ").any(|listed| listed == delegate) {
            list.push_str(", ");
            list.push_str(delegate);
        }
    }

    fn set_payload(&mut self, payload: Payload, status: Status, task: &OpenTask) {
        let has_gathered_facts = status == Status::Ok
            && matches!(task.name.as_deref(), Some("Gathering Facts" | "setup"))
            && payload.text().contains("\"ansible_facts\":");
        self.result.facts = has_gathered_facts;
        self.result.payload = if has_gathered_facts {
            without_environment(payload).json
        } else {
            payload.json
        };
    }

    fn add_item(&mut self, mut item: Item, mut bytes: usize) {
        self.item_count += 1;
        if !self.has_been_full && self.bytes + bytes > MAX_DETAIL_BYTES {
            self.has_been_full = true;
            self.result.cut = true;
            self.bytes = self.bytes.saturating_sub(drop_all_repeated_lines(&mut self.result));
        }
        if self.has_been_full {
            bytes -= drop_repeated_lines_of(&mut item.payload);
        }

        let fits = self.bytes + bytes <= MAX_DETAIL_BYTES;
        if !fits && item.status.went_wrong() {
            bytes -= cut_extra_item(&mut item);
        }
        if fits || self.keeps_extra_item(&item, bytes) {
            self.result.items.push(item);
            self.bytes += bytes;
        } else {
            self.result.cut = true;
        }
    }

    /// Whether to keep an item although the result is over its size. Failed items are what users look for.
    fn keeps_extra_item(&self, item: &Item, bytes: usize) -> bool {
        if !item.status.went_wrong() || bytes >= MAX_EXTRA_ITEM_BYTES {
            return false;
        }
        let latest_first = self.result.items.iter().rev();
        let failed_in_a_row = latest_first.take_while(|item| item.status.went_wrong()).count();
        failed_in_a_row < MAX_EXTRA_FAILED_ITEMS
    }

    pub fn has_item_labelled(&self, label: &str) -> bool {
        let mut items = self.result.items.iter();
        items.any(|item| item.label.as_deref() == Some(label))
    }

    /// Makes this the successful result of an include.
    pub fn set_included(&mut self, include: &Include, at: Option<Time>) {
        self.result.status = Status::Ok;
        self.result.changed = Some(false);
        self.result.at = at;
        self.result.payload = Some(to_json(&json!({"include": include.path})));

        if include.label.is_some() {
            self.item_count += 1;
            self.result.items.push(Item {
                label: include.label.clone(),
                status: Status::Ok,
                changed: Some(false),
                delegated_to: None,
                payload: None,
                diff: None,
            });
        }
    }

    /// The `unixy` callback prints a bare `ok` for an include, or for each item of one, before the `included:` line.
    pub fn announces(&self, include: &Include) -> bool {
        let is_bare_ok = self.result.status == Status::Ok && self.result.payload.is_none() && self.item_count == 0;
        self.is_open_loop && is_bare_ok && (self.line_count == 1 || include.label.is_some())
    }

    /// Whether this is a success of anything other than an include.
    pub fn is_ordinary_success(&self) -> bool {
        let payload = self.result.payload.as_ref();
        let is_include = payload.is_some_and(|json| json.get().contains("\"include"));
        self.result.status.has_succeeded() && !is_include
    }

    /// Records that the host succeeded after these failed attempts, although no line says so.
    pub fn infer_success(&mut self, retries: Vec<Retry>) {
        self.is_inferred = self.item_count == 0;
        self.result.status = worse_status(self.result.status, Status::Ok);
        self.result.retries.extend(retries);
    }

    pub fn write_to(mut self, draft: &mut Draft) {
        let has_dropped_items = self.item_count as usize != self.result.items.len();
        if has_dropped_items {
            self.result.item_count = Some(self.item_count);
        }

        let uncertainty = if self.result.status == Status::Skipped && !self.is_explicitly_skipped {
            Some(Uncertainty::OnlySkippedItems)
        } else if self.is_inferred {
            Some(Uncertainty::MaybeUncounted)
        } else {
            None
        };
        draft.add_result(self.result, uncertainty);
    }
}

/// Makes a failed item small enough to be kept in a result that is over its size. Returns the bytes that this saved.
fn cut_extra_item(item: &mut Item) -> usize {
    let max_bytes = MAX_EXTRA_ITEM_BYTES / 2;
    let bytes_before = json_bytes(&item.payload);
    if bytes_before > max_bytes
        && let Some(Ok(value)) = item.payload.as_ref().map(|json| serde_json::from_str(json.get()))
    {
        item.payload = Payload::cut_to(value, max_bytes).json;
    }
    bytes_before - json_bytes(&item.payload)
}

fn worse_status(one: Status, other: Status) -> Status {
    let severity = |status| STATUSES_BY_SEVERITY.iter().position(|&listed| listed == status);
    if severity(one) > severity(other) { one } else { other }
}

fn without_environment(payload: Payload) -> Payload {
    let Ok(mut value) = serde_json::from_str::<Value>(payload.text()) else {
        return payload;
    };
    remove_environment(&mut value);
    Payload::from_value(&value)
}

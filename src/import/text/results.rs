//! Turns lines about hosts into results. A loop has no closing line, so a result stays open until its host moves on.

use std::collections::{BTreeMap, VecDeque};

use foldhash::{HashMap, HashSet, HashSetExt};
use serde::Deserialize;

use super::entry::Report;
use crate::import::draft::{Doubt, Draft};
use crate::import::payload::{Payload, to_json};
use crate::model::event::{Item, Retry, TaskResult};
use crate::model::fingerprint::line_digest;
use crate::model::limits::{DETAIL_BYTES, MIB};
use crate::model::status::Status;
use crate::model::time::Time;

/// Past these, the oldest waiting results are written even if their loops might go on.
const WAITING_RESULTS: usize = 20_000;
const WAITING_BYTES: usize = 48 * MIB;
const RETRIES_PER_RESULT: usize = 10_000;
/// Items that are listed even when a result is over its size, if they failed.
const SPARE_FAILED_ITEMS: usize = 20;

/// The banner that lines now fall under.
#[derive(Clone, Copy)]
pub struct Under<'a> {
    pub task: u32,
    pub name: Option<&'a str>,
    pub started_at: Option<Time>,
}

struct Waiting {
    result: TaskResult,
    /// The name of its banner, for a loop.
    name: Option<String>,
    /// The banner that its latest line was under.
    last_task: u32,
    /// Only items have been seen, so more may come.
    is_open_loop: bool,
    says_skipped: bool,
    /// No line told its outcome, so the recap may yet deny it.
    is_inferred: bool,
    item_count: u32,
    bytes: usize,
}

#[derive(Default)]
pub struct Results {
    waiting: VecDeque<Waiting>,
    waiting_bytes: usize,
    /// How many have left the queue, which makes a position in it lasting.
    written: usize,
    latest: HashMap<String, usize>,
    /// Failures under this banner that `...ignoring` may still refer to.
    failures: Vec<usize>,
    retries: BTreeMap<String, Vec<Retry>>,
    diff: Option<String>,
    order: Order,
    pub has_shown_ok: bool,
}

/// Evidence on whether the play's hosts move in step. Nothing in a log names the strategy.
#[derive(Default)]
struct Order {
    /// For each banner name, the task that first had it and the labels that its items had.
    banners: HashMap<String, (u32, HashSet<u64>)>,
    last_task_of: HashMap<String, u32>,
    /// The last two banners that had lines under them.
    reported_tasks: (u32, u32),
    is_free: bool,
}

#[derive(Default, Deserialize)]
struct Flags {
    changed: Option<bool>,
    unreachable: Option<bool>,
    skip_reason: Option<String>,
}

impl Results {
    fn at(&mut self, position: usize) -> Option<&mut Waiting> {
        self.waiting.get_mut(position.checked_sub(self.written)?)
    }

    pub fn add_diff(&mut self, diff: String) {
        self.diff = Some(
            self.diff
                .take()
                .filter(|earlier| earlier.len() < DETAIL_BYTES)
                .unwrap_or_default()
                + &diff,
        );
    }

    pub fn add_retry(&mut self, report: Report, at: Option<Time>) {
        let retries = self.retries.entry(report.host).or_default();
        if retries.len() < RETRIES_PER_RESULT {
            let payload = report
                .payload
                .json
                .filter(|json| json.get().len() * retries.len() < DETAIL_BYTES);
            retries.push(Retry {
                attempt: Some(retries.len() as u32 + 1),
                at,
                payload,
            });
        }
    }

    pub fn add(&mut self, report: Report, under: Under, at: Option<Time>) {
        let Report {
            host,
            delegated_to,
            mut status,
            label,
            payload,
            ..
        } = report;
        let flags: Flags = if status.went_wrong() {
            serde_json::from_str(payload.text()).unwrap_or_default()
        } else {
            Flags::default()
        };
        if flags.unreachable == Some(true) {
            status = Status::Unreachable;
        }
        self.has_shown_ok |= status == Status::Ok;
        let changed = if status.went_wrong() {
            flags.changed
        } else {
            Some(status == Status::Changed)
        };
        let position = self.place_for(&host, label.as_deref(), under);
        let (diff, retries) = (self.diff.take(), self.retries.remove(&host).unwrap_or_default());
        let bytes =
            payload.text().len() + diff.as_ref().map_or(0, String::len) + label.as_ref().map_or(0, String::len) + 100;
        if status.went_wrong()
            || self
                .at(position)
                .is_some_and(|waiting| waiting.result.status.went_wrong())
        {
            self.failures
                .extend((self.failures.last() != Some(&position)).then_some(position));
        }
        let Some(waiting) = self.at(position) else { return };
        let result = &mut waiting.result;
        result
            .retries
            .extend(retries.into_iter().take(RETRIES_PER_RESULT - result.retries.len()));
        (result.at, result.cut) = (at, result.cut || payload.is_cut);
        result.changed = result.changed.max(changed);
        result.unreachable |= status == Status::Unreachable;
        result.status = worse(result.status, status);
        // 2.9 prints no "...ignoring" for an unreachable host, but leaves this in its payload.
        if status == Status::Unreachable
            && flags
                .skip_reason
                .is_some_and(|reason| reason.ends_with("is unreachable"))
        {
            result.status = Status::Ignored;
        }
        add_delegate(result, delegated_to.as_deref());
        (waiting.is_open_loop, waiting.last_task) = (label.is_some(), under.task);
        if label.is_none() {
            waiting.says_skipped = status == Status::Skipped;
            result.facts = status == Status::Ok
                && matches!(under.name, Some("Gathering Facts" | "setup"))
                && payload.text().contains("\"ansible_facts\":");
            result.payload = if result.facts {
                without_environment(payload)
            } else {
                payload
            }
            .json;
            result.diff = diff;
        } else {
            waiting.item_count += 1;
            let failed_items = || {
                result
                    .items
                    .iter()
                    .rev()
                    .take_while(|item| item.status.went_wrong())
                    .count()
            };
            if waiting.bytes + bytes > DETAIL_BYTES
                && !(status.went_wrong() && bytes < MIB && failed_items() < SPARE_FAILED_ITEMS)
            {
                return result.cut = true;
            }
            result.items.push(Item {
                label,
                status,
                changed,
                delegated_to,
                payload: payload.json,
                diff,
            });
        }
        waiting.bytes += bytes;
        self.waiting_bytes += bytes;
    }

    pub fn has_heard(&self, host: &str, task: u32) -> bool {
        self.order.last_task_of.get(host) == Some(&task)
    }

    /// Where `ok` lines are hidden, a host that retried and then said nothing has succeeded.
    pub fn has_hidden_successes(&self) -> bool {
        !self.has_shown_ok && !self.order.is_free && self.retries.keys().any(|host| !host.is_empty())
    }

    pub fn add_hidden_successes(&mut self, under: Under) {
        for (host, retries) in self
            .retries
            .extract_if(.., |host, _| !host.is_empty())
            .collect::<Vec<_>>()
        {
            let position = self.place_for(&host, None, under);
            let Some(waiting) = self.at(position) else { continue };
            waiting.is_inferred = waiting.item_count == 0;
            waiting.result.status = worse(waiting.result.status, Status::Ok);
            waiting.result.retries.extend(retries);
        }
    }

    /// Replaces the payload of a host's last result with a fuller one.
    pub fn retell(&mut self, report: Report) {
        if let Some(waiting) = self
            .latest
            .get(&report.host)
            .copied()
            .and_then(|position| self.at(position))
        {
            waiting.result.payload = report.payload.json;
        }
    }

    /// The open loop that this line continues, or else a new result.
    fn place_for(&mut self, host: &str, label: Option<&str>, under: Under) -> usize {
        let is_label_known = self.order.note(host, label, under);
        let (is_free, (other_task_reported, _)) = (self.order.is_free, self.order.reported_tasks);
        if let Some(&position) = self.latest.get(host)
            && let Some(open) = self.at(position).filter(|waiting| waiting.is_open_loop)
        {
            // Under the free strategy a loop's banner is printed again whenever another task has spoken.
            let was_interrupted = open.name.as_deref() == under.name
                && open.last_task < other_task_reported
                && other_task_reported < under.task;
            let is_repeat = || {
                label.is_some_and(|label| {
                    !is_hidden(label)
                        && open
                            .result
                            .items
                            .iter()
                            .any(|item| item.label.as_deref() == Some(label))
                })
            };
            let goes_on = was_interrupted && (is_free || is_label_known) && !is_repeat();
            if open.last_task == under.task || goes_on {
                return position;
            }
            open.is_open_loop = false;
        }
        self.begin(host, under, label.is_some())
    }

    fn begin(&mut self, host: &str, under: Under, is_loop: bool) -> usize {
        let result = TaskResult {
            started_at: under.started_at,
            ..TaskResult::new(under.task, host.to_owned(), Status::Skipped)
        };
        let name = under.name.filter(|_| is_loop).map(str::to_owned);
        let position = self.written + self.waiting.len();
        self.waiting.push_back(Waiting {
            result,
            name,
            last_task: under.task,
            is_open_loop: false,
            says_skipped: false,
            is_inferred: false,
            item_count: 0,
            bytes: 0,
        });
        match self.latest.get_mut(host) {
            Some(latest) => *latest = position,
            None => drop(self.latest.insert(host.to_owned(), position)),
        }
        position
    }

    /// The recap counts an include once per host and file. Items that the host skipped are part of the first.
    pub fn add_include(&mut self, host: &str, path: &str, label: Option<&str>, under: Under, at: Option<Time>) {
        let mut skipped_items = None;
        if let Some(&position) = self.latest.get(host)
            && let Some(open) = self.at(position).filter(|waiting| waiting.is_open_loop)
        {
            open.is_open_loop = false;
            skipped_items = (open.last_task == under.task && open.result.status == Status::Skipped).then_some(position);
        }
        self.order.note(host, None, under);
        let position = skipped_items.unwrap_or_else(|| self.begin(host, under, false));
        let Some(waiting) = self.at(position) else { return };
        let result = &mut waiting.result;
        (result.status, result.changed, result.at) = (Status::Ok, Some(false), at);
        result.payload = Some(to_json(&serde_json::json!({"include": path})));
        if let Some(label) = label.map(str::to_owned) {
            waiting.item_count += 1;
            result.items.push(Item {
                label: Some(label),
                status: Status::Ok,
                changed: Some(false),
                delegated_to: None,
                payload: None,
                diff: None,
            });
        }
    }

    /// Whether `included:` lines here must be those of another task, whose banner was not printed.
    pub fn is_no_include(&self, task: u32, hosts: &[String]) -> bool {
        let is_work = |Waiting { result, .. }: &Waiting| {
            let is_include = result
                .payload
                .as_ref()
                .is_some_and(|json| json.get().contains("\"include"));
            matches!(result.status, Status::Ok | Status::Changed)
                && !is_include
                && (self.order.is_free || hosts.contains(&result.host))
        };
        self.waiting
            .iter()
            .rev()
            .take(100)
            .any(|waiting| waiting.last_task == task && is_work(waiting))
    }

    /// `...ignoring` names no host. It follows each failed host's last line, not always at once.
    pub fn ignore_last_failure(&mut self) {
        while let Some(position) = self.failures.pop() {
            if let Some(waiting) = self
                .at(position)
                .filter(|waiting| waiting.result.status != Status::Ignored)
            {
                return waiting.result.status = Status::Ignored;
            }
        }
    }

    /// Ends the lines of a banner.
    pub fn end_task(&mut self, task: u32) {
        self.failures.clear();
        self.diff = None;
        // Retries that name no host are known to be someone's only if there was one host.
        let mut own = self
            .waiting
            .iter_mut()
            .rev()
            .take_while(|waiting| waiting.result.task == task);
        if let (Some(retries), Some(only), None) = (self.retries.remove(""), own.next(), own.next()) {
            only.result.retries = retries;
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.waiting.len() > WAITING_RESULTS || self.waiting_bytes > WAITING_BYTES
    }

    /// Writes, in order, the results that can no longer change. Their tasks must have been written.
    pub fn write_settled(&mut self, draft: &mut Draft, is_task_over: bool) {
        while self.is_crowded()
            || self
                .waiting
                .front()
                .is_some_and(|first| is_task_over && !first.is_open_loop)
        {
            self.write_first(draft);
        }
    }

    pub fn end_play(&mut self, draft: &mut Draft) {
        while !self.waiting.is_empty() {
            self.write_first(draft);
        }
        *self = Self {
            has_shown_ok: self.has_shown_ok,
            ..Self::default()
        };
    }

    fn write_first(&mut self, draft: &mut Draft) {
        let Some(Waiting {
            mut result,
            says_skipped,
            is_inferred,
            item_count,
            bytes,
            ..
        }) = self.waiting.pop_front()
        else {
            return;
        };
        self.written += 1;
        self.waiting_bytes -= bytes;
        result.item_count = Some(item_count).filter(|&count| count as usize != result.items.len());
        let doubt = (result.status == Status::Skipped && !says_skipped).then_some(Doubt::SkippedItems);
        draft.result(result, doubt.or(is_inferred.then_some(Doubt::Uncounted)));
    }
}

impl Order {
    /// Notes a line, and says whether an earlier banner of this name had an item with its label.
    fn note(&mut self, host: &str, label: Option<&str>, under: Under) -> bool {
        const REMEMBERED: usize = 10_000;
        let previous = match self.last_task_of.get_mut(host) {
            Some(last) => std::mem::replace(last, under.task),
            None => self.last_task_of.insert(host.to_owned(), under.task).unwrap_or(0),
        };
        if self.reported_tasks.1 != under.task {
            self.reported_tasks = (self.reported_tasks.1, under.task);
        }
        let (other, _) = self.reported_tasks;
        let Some(name) = under.name else { return false };
        if !self.banners.contains_key(name) {
            if self.banners.len() == REMEMBERED {
                self.banners.clear();
            }
            self.banners.insert(name.to_owned(), (under.task, HashSet::new()));
        }
        let Some((first_task, labels)) = self.banners.get_mut(name) else {
            return false;
        };
        // A host arrives at a task that others have left behind, with nothing printed for it since before that task.
        self.is_free |= previous < *first_task && *first_task < other && other < under.task;
        let Some(label) = label.filter(|label| !is_hidden(label)).map(line_digest) else {
            return false;
        };
        let is_known = labels.contains(&label);
        if labels.len() < 1000 {
            labels.insert(label);
        }
        is_known
    }
}

/// What `no_log` leaves of a label.
fn is_hidden(label: &str) -> bool {
    label == "None" || label.starts_with("(censored")
}

/// A loop is as bad as its worst item.
fn worse(one: Status, other: Status) -> Status {
    let order = [
        Status::Skipped,
        Status::Ok,
        Status::Changed,
        Status::Failed,
        Status::Unreachable,
        Status::Ignored,
    ];
    [one, other]
        .into_iter()
        .max_by_key(|status| order.iter().position(|known| known == status))
        .unwrap_or(one)
}

fn add_delegate(result: &mut TaskResult, delegate: Option<&str>) {
    // A loop's closing line shows the template rather than a host.
    let Some(delegate) = delegate.filter(|delegate| !delegate.contains("{{")) else {
        return;
    };
    match &mut result.delegated_to {
        Some(known) if known.len() > 4096 || known.split(", ").any(|name| name == delegate) => {}
        Some(known) => known.extend([", ", delegate]),
        none => *none = Some(delegate.to_owned()),
    }
}

fn without_environment(payload: Payload) -> Payload {
    let Ok(mut value) = serde_json::from_str::<serde_json::Value>(payload.text()) else {
        return payload;
    };
    value
        .get_mut("ansible_facts")
        .and_then(|facts| facts.as_object_mut()?.shift_remove("ansible_env"));
    Payload::from_value(&value)
}

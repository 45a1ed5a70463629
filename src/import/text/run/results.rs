//! Assigns the lines about hosts to results. A loop has no closing line, so a result stays open until its host moves on.

use std::collections::BTreeMap;

use super::pending::{LineStatus, MAX_RETRIES_PER_RESULT, PendingResult};
use super::queue::{Position, ResultQueue};
use super::strategy::{StrategyEvidence, is_censored_label};
use super::task::OpenTask;
use crate::import::draft::Draft;
use crate::import::text::entry::{Include, ResultLine};
use crate::model::event::Retry;
use crate::model::limits::MAX_DETAIL_BYTES;
use crate::model::status::Status;
use crate::model::time::Time;

/// The failed attempts that name no host are kept under this name.
const UNNAMED_HOST: &str = "";
/// Only this many of the latest results are examined to see whether the current task is an include.
const MAX_EXAMINED_RESULTS: usize = 100;
/// This is more than any result has room for.
const MAX_DIFF_BYTES: usize = 2 * MAX_DETAIL_BYTES;

/// The results of the current play. A task's event must be in the draft before any of its results is written.
#[derive(Default)]
pub struct ResultCollector {
    queue: ResultQueue,
    /// The failures under the current banner, which a later `...ignoring` may refer to.
    failures: Vec<Position>,
    /// The failed attempts of the results that have not been printed yet.
    retries_by_host: BTreeMap<String, Vec<Retry>>,
    /// The diff of the next result.
    diff: Option<String>,
    strategy: StrategyEvidence,
    /// An `ok` line has been seen in this run, so they are not hidden.
    pub has_seen_ok: bool,
}

impl ResultCollector {
    /// Keeps a diff for the next result. A task that changes several files prints several diffs.
    pub fn add_diff(&mut self, diff: String) {
        match &mut self.diff {
            Some(earlier) if earlier.len() < MAX_DIFF_BYTES => earlier.push_str(&diff),
            // The result is over its size already, so it will say that it was cut.
            Some(_) => {}
            None => self.diff = Some(diff),
        }
    }

    /// Keeps a failed attempt for its host's next result.
    pub fn add_retry(&mut self, line: ResultLine, at: Option<Time>) {
        let retries = self.retries_by_host.entry(line.host).or_default();
        if retries.len() >= MAX_RETRIES_PER_RESULT {
            return;
        }
        // Attempts have payloads of about one size, so this estimates what the earlier ones hold.
        let estimated_bytes = line.payload.text().len() * retries.len();
        let payload = if estimated_bytes < MAX_DETAIL_BYTES {
            line.payload.json
        } else {
            None
        };
        retries.push(Retry {
            attempt: Some(retries.len() as u32 + 1),
            label: None,
            at,
            payload,
        });
    }

    /// Adds a result, or an item of a loop, that was printed under the banner of `task`.
    pub fn add_line(&mut self, line: ResultLine, task: &OpenTask, at: Option<Time>) {
        let line_status = LineStatus::of(&line);
        self.has_seen_ok |= line_status.status == Status::Ok;

        let position = self.find_or_start_result(&line.host, line.label.as_deref(), task);
        let Some(pending) = self.queue.get_mut(position) else {
            return;
        };
        if let Some(mut retries) = self.retries_by_host.remove(&line.host) {
            for retry in &mut retries {
                retry.set_label(line.label.as_deref());
            }
            pending.add_retries(retries);
        }
        let bytes_before = pending.bytes;
        pending.add_line(line, line_status, self.diff.take(), task);
        pending.result.at = at;

        if pending.result.status.went_wrong() && self.failures.last() != Some(&position) {
            self.failures.push(position);
        }
        let bytes_after = pending.bytes;
        self.queue.count_resize(bytes_before, bytes_after);
    }

    /// Returns the host's open loop if a line with this label continues it, and otherwise starts a new result.
    fn find_or_start_result(&mut self, host: &str, label: Option<&str>, task: &OpenTask) -> Position {
        self.strategy.note_result(host, task);
        let is_label_known = match label {
            Some(label) => self.strategy.note_label(label, task),
            None => false,
        };
        // Two tasks of one name that also have the same labels are probably one task.
        let may_be_free = self.strategy.is_free() || is_label_known;

        if let Some((position, latest)) = self.queue.latest_of(host)
            && latest.is_open_loop
        {
            let is_under_same_banner = latest.last_task == task.number;
            if is_under_same_banner || (may_be_free && resumes_loop(latest, label, task, &self.strategy)) {
                return position;
            }
            latest.is_open_loop = false;
        }

        let mut pending = PendingResult::new(host, task);
        if label.is_some() {
            pending.loop_name = task.name.clone();
        }
        self.queue.push(pending)
    }

    /// Adds one host's result of an include. The recap counts one for each host and file.
    pub fn add_include(&mut self, host: &str, include: &Include, task: &OpenTask, at: Option<Time>) {
        self.strategy.note_result(host, task);

        // The items that the host skipped are printed before the includes, and become part of the first one.
        let mut skipped_items = None;
        if let Some((position, latest)) = self.queue.latest_of(host)
            && latest.is_open_loop
        {
            let is_of_include = latest.result.status == Status::Skipped || latest.announces(include);
            latest.is_open_loop = false;
            if latest.last_task == task.number && is_of_include {
                skipped_items = Some(position);
            }
        }

        let position = match skipped_items {
            Some(position) => position,
            None => self.queue.push(PendingResult::new(host, task)),
        };
        if let Some(pending) = self.queue.get_mut(position) {
            pending.set_included(include, at);
        }
    }

    /// Whether `task` has already succeeded at something else than an include. An `included:` line for these hosts must
    /// then belong to another task, whose banner was not printed.
    pub fn rules_out_include(&mut self, task: u32, include: &Include) -> bool {
        let is_free = self.strategy.is_free();
        for pending in self.queue.latest_first().take(MAX_EXAMINED_RESULTS) {
            if pending.last_task != task || !pending.is_ordinary_success() || pending.announces(include) {
                continue;
            }
            if is_free || include.hosts.contains(&pending.result.host) {
                return true;
            }
        }
        false
    }

    pub fn has_result_in_task(&self, host: &str, task: u32) -> bool {
        self.strategy.is_last_task_of(host, task)
    }

    /// Where `ok` lines are hidden, a host that retried and then printed nothing before the next banner has succeeded.
    /// Under the free strategy it might still be retrying.
    pub fn has_hidden_successes(&self) -> bool {
        !self.has_seen_ok && !self.strategy.is_free() && self.retries_by_host.keys().any(|host| host != UNNAMED_HOST)
    }

    /// Gives a successful result to each host that has failed attempts and no result.
    pub fn add_hidden_successes(&mut self, task: &OpenTask) {
        let named_hosts = self.retries_by_host.extract_if(.., |host, _| host != UNNAMED_HOST);
        let named_hosts: Vec<_> = named_hosts.collect();
        for (host, retries) in named_hosts {
            let position = self.find_or_start_result(&host, None, task);
            if let Some(pending) = self.queue.get_mut(position) {
                pending.infer_success(retries);
            }
        }
    }

    /// Replaces the payload of a host's latest result with the fuller one of `line`.
    pub fn replace_payload(&mut self, line: ResultLine) {
        if let Some((_, latest)) = self.queue.latest_of(&line.host) {
            latest.result.payload = line.payload.json;
        }
    }

    /// Applies `...ignoring`, which names no host. One follows each ignored failure, but not always at once, so it is
    /// given to the latest failure that has not had one.
    pub fn ignore_last_failure(&mut self) {
        while let Some(position) = self.failures.pop() {
            if let Some(pending) = self.queue.get_mut(position)
                && pending.result.status != Status::Ignored
            {
                pending.result.status = Status::Ignored;
                return;
            }
        }
    }

    pub fn is_over_limit(&self) -> bool {
        self.queue.is_over_limit()
    }

    pub fn write_excess(&mut self, draft: &mut Draft) {
        self.queue.write_excess(draft);
    }

    /// Ends the lines under one banner, and writes the results that can no longer change.
    pub fn end_task(&mut self, task: u32, draft: &mut Draft) {
        self.failures.clear();
        self.diff = None;
        self.assign_unnamed_retries(task);
        self.queue.write_closed(draft);
    }

    /// The failed attempts that name no host can be assigned only if the task has exactly one result.
    fn assign_unnamed_retries(&mut self, task: u32) {
        let Some(retries) = self.retries_by_host.remove(UNNAMED_HOST) else {
            return;
        };
        let mut task_results = self
            .queue
            .latest_first()
            .take_while(|pending| pending.result.task == task);
        if let Some(only) = task_results.next()
            && task_results.next().is_none()
        {
            only.result.retries = retries;
        }
    }

    /// Writes every result, and forgets everything that holds for only one play.
    pub fn end_play(&mut self, draft: &mut Draft) {
        self.queue.write_all(draft);
        *self = Self {
            has_seen_ok: self.has_seen_ok,
            ..Self::default()
        };
    }
}

/// Whether a line under a later banner goes on with `open_loop`. The free strategy prints a loop's banner again after
/// another task has printed, and the loop then goes on with an item that it has not had.
fn resumes_loop(open_loop: &PendingResult, label: Option<&str>, task: &OpenTask, strategy: &StrategyEvidence) -> bool {
    if open_loop.loop_name != task.name || !strategy.has_results_between(open_loop.last_task, task.number) {
        return false;
    }
    let repeats_item = label.is_some_and(|label| !is_censored_label(label) && open_loop.has_item_labelled(label));
    !repeats_item
}

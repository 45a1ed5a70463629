//! Holds a play's results in the order in which they began, until they can no longer change.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::pending::PendingResult;
use crate::import::draft::Draft;
use crate::model::limits::MIB;

/// Past either of these limits, the oldest results are written even if their loops might go on.
const MAX_QUEUED_RESULTS: usize = 20_000;
const MAX_QUEUED_BYTES: usize = 48 * MIB;

/// A result's place among all that have entered the queue. It stays the same when earlier results leave.
#[derive(Clone, Copy, PartialEq)]
pub struct Position(usize);

#[derive(Default)]
pub struct ResultQueue {
    results: VecDeque<PendingResult>,
    /// The sum of the results' `bytes`.
    bytes: usize,
    /// How many results have left the queue.
    written_count: usize,
    latest_by_host: HashMap<String, Position>,
}

impl ResultQueue {
    pub fn push(&mut self, pending: PendingResult) -> Position {
        let position = Position(self.written_count + self.results.len());
        // Looking the host up first saves cloning its name for every result.
        if let Some(latest) = self.latest_by_host.get_mut(&pending.result.host) {
            *latest = position;
        } else {
            self.latest_by_host.insert(pending.result.host.clone(), position);
        }
        self.results.push_back(pending);
        position
    }

    /// Returns `None` if the result has been written.
    pub fn get_mut(&mut self, position: Position) -> Option<&mut PendingResult> {
        let index = position.0.checked_sub(self.written_count)?;
        self.results.get_mut(index)
    }

    /// The host's latest result, unless it has been written.
    pub fn latest_of(&mut self, host: &str) -> Option<(Position, &mut PendingResult)> {
        let position = *self.latest_by_host.get(host)?;
        Some((position, self.get_mut(position)?))
    }

    pub fn latest_first(&mut self) -> impl Iterator<Item = &mut PendingResult> {
        self.results.iter_mut().rev()
    }

    /// Must be called when the `bytes` of a queued result have changed.
    pub fn count_resize(&mut self, bytes_before: usize, bytes_after: usize) {
        self.bytes = self.bytes + bytes_after - bytes_before;
    }

    pub fn is_over_limit(&self) -> bool {
        self.results.len() > MAX_QUEUED_RESULTS || self.bytes > MAX_QUEUED_BYTES
    }

    /// Writes the oldest results until the queue is within its limits.
    pub fn write_excess(&mut self, draft: &mut Draft) {
        while self.is_over_limit() {
            self.write_oldest(draft);
        }
    }

    /// Writes the results up to the first loop that may still go on.
    pub fn write_closed(&mut self, draft: &mut Draft) {
        self.write_excess(draft);
        while self.results.front().is_some_and(|oldest| !oldest.is_open_loop) {
            self.write_oldest(draft);
        }
    }

    pub fn write_all(&mut self, draft: &mut Draft) {
        while !self.results.is_empty() {
            self.write_oldest(draft);
        }
    }

    fn write_oldest(&mut self, draft: &mut Draft) {
        if let Some(oldest) = self.results.pop_front() {
            self.written_count += 1;
            self.bytes -= oldest.bytes;
            oldest.write_to(draft);
        }
    }
}

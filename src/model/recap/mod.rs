//! The arithmetic of Ansible's PLAY RECAP: what a host's results should add up to, and how the two differ.
//!
//! Here each result has exactly one status, but a recap may count it more than once. For example, a changed result
//! adds to both `changed` and `ok`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::status::{RecapCheck, Status, Vocabulary};

/// Results by status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub ok: i64,
    pub changed: i64,
    pub skipped: i64,
    pub failed: i64,
    pub unreachable: i64,
    pub ignored: i64,
    pub rescued: i64,
}

impl Counts {
    pub fn get(&self, status: Status) -> i64 {
        match status {
            Status::Ok => self.ok,
            Status::Changed => self.changed,
            Status::Skipped => self.skipped,
            Status::Failed => self.failed,
            Status::Unreachable => self.unreachable,
            Status::Ignored => self.ignored,
            Status::Rescued => self.rescued,
        }
    }

    pub fn get_mut(&mut self, status: Status) -> &mut i64 {
        match status {
            Status::Ok => &mut self.ok,
            Status::Changed => &mut self.changed,
            Status::Skipped => &mut self.skipped,
            Status::Failed => &mut self.failed,
            Status::Unreachable => &mut self.unreachable,
            Status::Ignored => &mut self.ignored,
            Status::Rescued => &mut self.rescued,
        }
    }

    pub fn by_status(self) -> impl Iterator<Item = (Status, i64)> {
        Status::ALL.iter().map(move |&status| (status, self.get(status)))
    }

    /// Whether any result failed or was unreachable, and was neither ignored nor rescued.
    pub fn has_failure(self) -> bool {
        self.failed + self.unreachable > 0
    }

    pub fn total(self) -> i64 {
        Status::ALL.iter().map(|&status| self.get(status)).sum()
    }
}

/// One host's row as Ansible gave it. A counter that was not printed is null.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Recap {
    pub ok: Option<u32>,
    pub changed: Option<u32>,
    pub unreachable: Option<u32>,
    pub failed: Option<u32>,
    pub skipped: Option<u32>,
    pub rescued: Option<u32>,
    pub ignored: Option<u32>,
}

impl Recap {
    pub fn get(&self, status: Status) -> Option<u32> {
        match status {
            Status::Ok => self.ok,
            Status::Changed => self.changed,
            Status::Skipped => self.skipped,
            Status::Failed => self.failed,
            Status::Unreachable => self.unreachable,
            Status::Ignored => self.ignored,
            Status::Rescued => self.rescued,
        }
    }

    pub fn get_mut(&mut self, status: Status) -> &mut Option<u32> {
        match status {
            Status::Ok => &mut self.ok,
            Status::Changed => &mut self.changed,
            Status::Skipped => &mut self.skipped,
            Status::Failed => &mut self.failed,
            Status::Unreachable => &mut self.unreachable,
            Status::Ignored => &mut self.ignored,
            Status::Rescued => &mut self.rescued,
        }
    }
}

/// What the recap needs to know about one result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CountedResult {
    pub status: Status,
    pub changed: bool,
    pub unreachable: bool,
}

/// The counts of one host's results in a run, in enough detail to work out its recap row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub counts: Counts,
    /// How many of the ignored results were failures that also changed the host.
    pub ignored_changed: i64,
    /// How many of the ignored results found the host unreachable.
    pub ignored_unreachable: i64,
}

impl Tally {
    /// Counts a result if `delta` is 1, or takes one back if it is -1.
    pub fn add(&mut self, result: CountedResult, delta: i64) {
        *self.counts.get_mut(result.status) += delta;

        if result.status == Status::Ignored {
            if result.unreachable {
                self.ignored_unreachable += delta;
            } else if result.changed {
                self.ignored_changed += delta;
            }
        }
    }

    /// The recap row that today's Ansible would print for these results.
    pub fn as_recap(&self) -> Counts {
        self.expected_recap(IgnoredUnreachable::CountsAsOk)
    }

    /// The recap row that Ansible would print for these results.
    fn expected_recap(&self, rule: IgnoredUnreachable) -> Counts {
        let mut expected = self.counts;
        expected.ok += self.counts.changed + self.counts.ignored;
        expected.changed += self.ignored_changed;

        if rule == IgnoredUnreachable::CountsAsSkipped {
            expected.ok -= self.ignored_unreachable;
            expected.ignored -= self.ignored_unreachable;
            expected.unreachable += self.ignored_unreachable;
            expected.skipped += self.ignored_unreachable;
        }
        expected
    }
}

/// How a recap counts an unreachable host under `ignore_unreachable`. It differs by version.
#[derive(Clone, Copy, PartialEq)]
enum IgnoredUnreachable {
    /// It adds to `ok` and `ignored`.
    CountsAsOk,
    /// It adds to `skipped` and `unreachable`.
    CountsAsSkipped,
}

impl IgnoredUnreachable {
    /// The rule of an Ansible version such as `2.16.3`. It changed somewhere between 2.9 and 2.14, so it is not known
    /// for the versions in between.
    fn of_version(version: &str) -> Option<Self> {
        let release = major_and_minor(version)?;
        if release <= (2, 9) {
            Some(Self::CountsAsSkipped)
        } else if release >= (2, 14) {
            Some(Self::CountsAsOk)
        } else {
            None
        }
    }
}

/// Whether the recap of this Ansible version is known to leave out a successful `include_role`.
pub fn leaves_out_included_roles(version: &str) -> bool {
    major_and_minor(version).is_some_and(|release| release < (2, 18))
}

fn major_and_minor(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split('.');
    let major = numbers.next()?.parse().ok()?;
    let minor = numbers.next()?.parse().ok()?;
    Some((major, minor))
}

/// A recap counter that the stored results do not add up to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub host: String,
    pub counter: Status,
    /// What this run added to the counter, by Ansible's count.
    pub recap: i64,
    /// What the stored results add up to.
    pub counted: i64,
}

/// A [`Difference`] without its host.
struct Mismatch {
    counter: Status,
    recap: i64,
    counted: i64,
}

/// The tally of a host's results, together with its recap row.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostTotals {
    pub tally: Tally,
    pub recap: Option<Recap>,
    /// The row left by earlier playbooks of the same command, which `recap` includes.
    pub carried: Option<Recap>,
}

impl HostTotals {
    /// What this run added to a recap counter, or `None` if the row lacks that counter. A host with no row added 0.
    pub fn added(&self, counter: Status) -> Option<i64> {
        let Some(recap) = self.recap else {
            return Some(0);
        };
        let total = recap.get(counter)?;
        let carried = self.carried.and_then(|row| row.get(counter)).unwrap_or(0);
        Some(i64::from(total) - i64::from(carried))
    }

    /// The counters on which the results and the recap row disagree. `version` is Ansible's.
    pub fn differences(&self, host: &str, version: Option<&str>) -> Vec<Difference> {
        self.mismatches(self.counting_rule(version))
            .map(|mismatch| Difference {
                host: host.to_owned(),
                counter: mismatch.counter,
                recap: mismatch.recap,
                counted: mismatch.counted,
            })
            .collect()
    }

    /// The host's worst status. A failure that was ignored or rescued counts as ok. `version` is Ansible's.
    pub fn status(&self, version: Option<&str>) -> Status {
        // The recap row is trusted over the results, since a log may hide results.
        let counters = match self.recap {
            Some(_) => self.counters_from_recap(version),
            None => self.tally.as_recap(),
        };

        if counters.unreachable > 0 {
            Status::Unreachable
        } else if counters.failed > 0 {
            Status::Failed
        } else if counters.changed > 0 {
            Status::Changed
        } else if counters.ok + counters.rescued + self.tally.counts.ignored > 0 {
            Status::Ok
        } else {
            Status::Skipped
        }
    }

    /// What this run added to each recap counter, except that `unreachable` leaves out the results that were ignored.
    fn counters_from_recap(&self, version: Option<&str>) -> Counts {
        let mut counters = Counts::default();
        for &counter in Status::ALL {
            // A CI system may have masked a counter, and then the results are all that is known.
            *counters.get_mut(counter) = self.added(counter).unwrap_or(self.tally.counts.get(counter));
        }
        if self.counting_rule(version) == IgnoredUnreachable::CountsAsSkipped {
            counters.unreachable -= self.tally.ignored_unreachable;
        }
        counters
    }

    /// The rule of this Ansible version, or if that is not known, the rule that fits the recap row better.
    fn counting_rule(&self, version: Option<&str>) -> IgnoredUnreachable {
        if let Some(rule) = version.and_then(IgnoredUnreachable::of_version) {
            return rule;
        }

        let mismatches_as_ok = self.mismatches(IgnoredUnreachable::CountsAsOk).count();
        let mismatches_as_skipped = self.mismatches(IgnoredUnreachable::CountsAsSkipped).count();
        if mismatches_as_skipped < mismatches_as_ok {
            IgnoredUnreachable::CountsAsSkipped
        } else {
            IgnoredUnreachable::CountsAsOk
        }
    }

    fn mismatches(&self, rule: IgnoredUnreachable) -> impl Iterator<Item = Mismatch> {
        let expected = self.tally.expected_recap(rule);
        expected
            .by_status()
            .filter_map(|(counter, counted)| self.mismatch(counter, counted))
    }

    /// Compares one recap counter with what the results add up to. A counter that was not printed cannot mismatch.
    fn mismatch(&self, counter: Status, counted: i64) -> Option<Mismatch> {
        let recap = self.added(counter)?;
        // Ansible prints skipped meta tasks without counting them.
        let is_surplus_of_skips = counter == Status::Skipped && counted > recap;
        // Early 2.x versions, whose rows have no `ignored`, do not count an ignored failure as a change.
        let is_old_row = self.recap.is_some_and(|row| row.ignored.is_none());
        let lacks_ignored_changes =
            counter == Status::Changed && is_old_row && counted - self.tally.ignored_changed == recap;
        if counted == recap || is_surplus_of_skips || lacks_ignored_changes {
            return None;
        }
        Some(Mismatch {
            counter,
            recap,
            counted,
        })
    }
}

/// Sums up the differences of a run that has a recap.
pub fn verdict(differences: &[Difference]) -> RecapCheck {
    if differences.is_empty() {
        return RecapCheck::Matches;
    }
    let only_lacks_results = differences
        .iter()
        .all(|difference| difference.counted < difference.recap);
    if only_lacks_results {
        RecapCheck::Partial
    } else {
        RecapCheck::Differs
    }
}

#[cfg(test)]
mod tests;

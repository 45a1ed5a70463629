//! Ansible's PLAY RECAP arithmetic: what results should add up to, and the verdict when they do not.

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
    pub fn of(&mut self, status: Status) -> &mut i64 {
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

    pub fn by_status(mut self) -> impl Iterator<Item = (Status, i64)> {
        Status::ALL.iter().map(move |&status| (status, *self.of(status)))
    }

    pub fn total(self) -> i64 {
        self.by_status().map(|(_, count)| count).sum()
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
    pub fn counter(&mut self, name: Status) -> &mut Option<u32> {
        match name {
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

/// One host's results in a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub counts: Counts,
    pub ignored_changed: i64,
    pub ignored_unreachable: i64,
}

impl Tally {
    /// `step` is 1 for a new result and -1 to take one back.
    pub fn add(&mut self, result: CountedResult, step: i64) {
        *self.counts.of(result.status) += step;
        match result.status {
            Status::Ignored if result.unreachable => self.ignored_unreachable += step,
            Status::Ignored if result.changed => self.ignored_changed += step,
            _ => {}
        }
    }

    fn counters(&self, rules: Rules) -> Counts {
        let mut counters = self.counts;
        counters.ok += self.counts.changed + self.counts.ignored;
        counters.changed += self.ignored_changed;
        if rules == Rules::IgnoredUnreachableIsSkipped {
            counters.ok -= self.ignored_unreachable;
            counters.ignored -= self.ignored_unreachable;
            counters.unreachable += self.ignored_unreachable;
            counters.skipped += self.ignored_unreachable;
        }
        counters
    }
}

/// The point on which Ansible versions count differently.
#[derive(Clone, Copy, PartialEq)]
enum Rules {
    IgnoredUnreachableIsOk,
    IgnoredUnreachableIsSkipped,
}

impl Rules {
    /// The rule changed between 2.9 and 2.14. For a version in between, or none, either may hold.
    fn possible(version: Option<&str>) -> &'static [Self] {
        let mut numbers = version
            .unwrap_or_default()
            .split('.')
            .map(|part| part.parse::<u32>().ok());
        match numbers.next().flatten().zip(numbers.next().flatten()) {
            Some(release) if release <= (2, 9) => &[Self::IgnoredUnreachableIsSkipped],
            Some(release) if release >= (2, 14) => &[Self::IgnoredUnreachableIsOk],
            _ => &[Self::IgnoredUnreachableIsOk, Self::IgnoredUnreachableIsSkipped],
        }
    }
}

/// A recap counter that the stored results do not add up to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Difference {
    pub host: String,
    pub counter: Status,
    /// What this run added to the counter, by Ansible's count.
    pub recap: i64,
    /// The same by our count.
    pub counted: i64,
}

/// A host's results beside its recap row.
#[derive(Clone, Copy, Debug, Default)]
pub struct HostTotals {
    pub tally: Tally,
    pub recap: Option<Recap>,
    /// The row left by earlier playbooks of the same command, which `recap` includes.
    pub carried: Option<Recap>,
}

impl HostTotals {
    /// What this run added to a counter. A host with no row added nothing.
    pub fn added(&self, counter: Status) -> Option<i64> {
        let Some(mut recap) = self.recap else { return Some(0) };
        let carried = self.carried.unwrap_or_default().counter(counter).unwrap_or(0);
        recap
            .counter(counter)
            .map(|total| i64::from(total) - i64::from(carried))
    }

    fn mismatches(&self, rules: Rules) -> impl Iterator<Item = (Status, i64, i64)> {
        self.tally.counters(rules).by_status().filter_map(|(counter, counted)| {
            let recap = self.added(counter)?;
            // Ansible prints skipped meta tasks without counting them.
            let agrees = counted == recap || (counter == Status::Skipped && counted > recap);
            (!agrees).then_some((counter, recap, counted))
        })
    }

    fn rules(&self, version: Option<&str>) -> Rules {
        let possible = Rules::possible(version).iter().copied();
        possible
            .min_by_key(|&rules| self.mismatches(rules).count())
            .expect("some rule is always possible")
    }

    pub fn differences(&self, host: &str, version: Option<&str>) -> Vec<Difference> {
        let mismatches = self.mismatches(self.rules(version));
        mismatches
            .map(|(counter, recap, counted)| Difference {
                host: host.to_owned(),
                counter,
                recap,
                counted,
            })
            .collect()
    }

    /// The host's worst untolerated status: by its recap row where it has one, since a log may hide results.
    pub fn status(&self, version: Option<&str>) -> Status {
        let mut counters = self.tally.counters(Rules::IgnoredUnreachableIsOk);
        if self.recap.is_some() {
            for &counter in Status::ALL {
                *counters.of(counter) = self.added(counter).unwrap_or(0);
            }
            if self.rules(version) == Rules::IgnoredUnreachableIsSkipped {
                counters.unreachable -= self.tally.ignored_unreachable;
            }
        }
        counters.ok += counters.rescued + self.tally.counts.ignored;
        let worst_first = [Status::Unreachable, Status::Failed, Status::Changed, Status::Ok];
        worst_first
            .into_iter()
            .find(|&status| *counters.of(status) > 0)
            .unwrap_or(Status::Skipped)
    }
}

pub fn verdict(differences: &[Difference]) -> RecapCheck {
    if differences.is_empty() {
        RecapCheck::Matches
    } else if differences
        .iter()
        .all(|difference| difference.counted < difference.recap)
    {
        RecapCheck::Partial
    } else {
        RecapCheck::Differs
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn account(results: &[(Status, bool, bool)], recap: serde_json::Value) -> HostTotals {
        let mut tally = Tally::default();
        for &(status, changed, unreachable) in results {
            tally.add(
                CountedResult {
                    status,
                    changed,
                    unreachable,
                },
                1,
            );
        }
        HostTotals {
            tally,
            recap: serde_json::from_value(recap).unwrap(),
            carried: None,
        }
    }

    fn check(account: &HostTotals, version: Option<&str>) -> RecapCheck {
        verdict(&account.differences("web", version))
    }

    #[test]
    fn an_ignored_failure_counts_as_ok_and_a_rescued_one_does_not() {
        let results = [(Status::Ignored, true, false), (Status::Rescued, true, false)];
        let host = account(
            &results,
            serde_json::json!({"ok": 1, "changed": 1, "failed": 0, "ignored": 1, "rescued": 1}),
        );
        assert_eq!(check(&host, None), RecapCheck::Matches);
        assert_eq!(host.status(None), Status::Changed);
    }

    #[test]
    fn an_ignored_unreachable_host_is_counted_as_its_version_does() {
        let old = account(
            &[(Status::Ignored, false, true)],
            serde_json::json!({"ok": 0, "unreachable": 1, "skipped": 1}),
        );
        assert_eq!(check(&old, Some("2.9.27")), RecapCheck::Matches);
        assert_eq!(check(&old, None), RecapCheck::Matches);
        assert_eq!(check(&old, Some("2.19.0")), RecapCheck::Differs);
        assert_eq!(old.status(Some("2.9.27")), Status::Ok);
    }

    #[test]
    fn hidden_results_are_partial_and_surplus_ones_differ_unless_skipped() {
        let results = [(Status::Ok, false, false), (Status::Skipped, false, false)];
        let against = |recap| check(&account(&results, recap), None);
        assert_eq!(against(serde_json::json!({"ok": 1, "skipped": 0})), RecapCheck::Matches);
        assert_eq!(against(serde_json::json!({"ok": 3, "skipped": 1})), RecapCheck::Partial);
        assert_eq!(against(serde_json::json!({"ok": 0, "skipped": 2})), RecapCheck::Differs);
        assert_eq!(against(serde_json::Value::Null), RecapCheck::Differs);
    }

    #[test]
    fn a_later_playbook_is_judged_by_what_it_adds() {
        let mut host = account(&[(Status::Ok, false, false)], serde_json::json!({"ok": 5, "failed": 1}));
        host.carried = Some(Recap {
            ok: Some(4),
            failed: Some(1),
            ..Recap::default()
        });
        assert_eq!(check(&host, None), RecapCheck::Matches);
        assert_eq!(host.status(None), Status::Ok);
    }
}

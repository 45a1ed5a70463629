//! Corrects one host's results by its recap row. Most sources print a rescued failure exactly like a real one, for
//! example, and only the recap's counters show the difference.

use crate::model::event::RecapRows;
use crate::model::recap::{CountedResult, HostTotals, Recap, Tally};
use crate::model::status::Status;

/// What a source does not show, and what its recap may therefore still reveal.
#[derive(Clone, Copy, Default)]
pub struct SourceGaps {
    /// An ignored failure looks like any other failure.
    pub hides_ignoring: bool,
    /// Plain `ok` results are not printed.
    pub hides_ok: bool,
}

/// Why a result may yet turn out to be something else.
#[derive(Clone, Copy, PartialEq)]
pub enum Uncertainty {
    /// The failure may have been rescued or ignored.
    Failure,
    /// A loop showed only skipped items and did not say that it was skipped, so it may have had hidden `ok` items.
    OnlySkippedItems,
    /// The recap may not count this `ok`. It does not count a successful `include_role` before Ansible 2.18.
    MaybeUncounted,
    /// An include is reported as `ok` before its file is found to be missing, so a failure may replace it.
    TaskInclude,
}

#[derive(Clone, Copy)]
pub enum Correction {
    SetStatus(Status),
    /// It was not a result at all.
    Withdraw,
}

pub struct ResultCorrection {
    pub result_number: u32,
    pub correction: Correction,
}

/// What reconciling needs to know about one result.
#[derive(Clone, Copy)]
pub struct ResultSummary {
    pub number: u32,
    pub play: u32,
    pub task: u32,
    pub counted: CountedResult,
}

struct UncertainResult {
    summary: ResultSummary,
    uncertainty: Uncertainty,
    /// The host had a later result in the same play.
    host_continued: bool,
}

/// The results of one host in one run.
#[derive(Default)]
pub struct HostResults {
    tally: Tally,
    uncertain: Vec<UncertainResult>,
}

pub struct Reconciliation {
    /// The host's totals with the corrections applied.
    pub totals: HostTotals,
    pub corrections: Vec<ResultCorrection>,
}

impl HostResults {
    /// Counts a result. If it replaces the premature `ok` of an include, returns the number of that earlier result.
    pub fn add(&mut self, result: ResultSummary, uncertainty: Option<Uncertainty>) -> Option<u32> {
        let replaced_include = self.settle_include(result);
        self.tally.add(result.counted, 1);

        if let Some(last) = self.uncertain.last_mut()
            && last.summary.play == result.play
        {
            last.host_continued = true;
        }

        let uncertainty = if result.counted.status.is_failure() {
            Some(Uncertainty::Failure)
        } else {
            uncertainty
        };
        if let Some(uncertainty) = uncertainty {
            self.uncertain.push(UncertainResult {
                summary: result,
                uncertainty,
                host_continued: false,
            });
        }
        replaced_include
    }

    /// The host's next result settles whether an include worked. If `next` is a failure of the same task, this takes
    /// back the include's `ok` and returns its number.
    fn settle_include(&mut self, next: ResultSummary) -> Option<u32> {
        let include = self
            .uncertain
            .pop_if(|last| last.uncertainty == Uncertainty::TaskInclude)?;
        let has_failed = include.summary.task == next.task && next.counted.status.went_wrong();
        if !has_failed {
            return None;
        }
        self.tally.add(include.summary.counted, -1);
        Some(include.summary.number)
    }

    /// Finds the corrections that the host's recap `row` calls for. `carried` is the part of that row which earlier
    /// playbooks of the same command account for.
    pub fn reconcile(&self, row: Recap, carried: Option<Recap>, gaps: SourceGaps) -> Reconciliation {
        let mut totals = HostTotals {
            tally: self.tally,
            recap: Some(row),
            carried,
        };
        let mut corrections = Vec::new();

        for result in self.likeliest_first() {
            let Some(correction) = find_correction(result, &totals, gaps) else {
                continue;
            };
            let counted = result.summary.counted;
            totals.tally.add(counted, -1);
            if let Correction::SetStatus(status) = correction {
                totals.tally.add(CountedResult { status, ..counted }, 1);
            }
            corrections.push(ResultCorrection {
                result_number: result.summary.number,
                correction,
            });
        }
        Reconciliation { totals, corrections }
    }

    /// Orders the uncertain results for correction: failures first, and unreachable ones first among those. A failure
    /// ends a host's play unless it is tolerated, so the earliest failures after which the host continued come next.
    fn likeliest_first(&self) -> Vec<&UncertainResult> {
        let mut ordered: Vec<_> = self.uncertain.iter().collect();
        ordered.sort_by_key(|result| {
            let is_failure = result.uncertainty == Uncertainty::Failure;
            std::cmp::Reverse((is_failure, result.summary.counted.unreachable, result.host_continued))
        });
        ordered
    }

    /// The corrections that turn each failure into a tolerated one. A `rescue` never catches an unreachable host, so
    /// such a result must have been ignored.
    pub fn tolerate_all_failures(&self) -> Vec<ResultCorrection> {
        let mut corrections = Vec::new();
        for result in &self.uncertain {
            if result.uncertainty != Uncertainty::Failure {
                continue;
            }
            let status = if result.summary.counted.unreachable {
                Status::Ignored
            } else {
                Status::Rescued
            };
            corrections.push(ResultCorrection {
                result_number: result.summary.number,
                correction: Correction::SetStatus(status),
            });
        }
        corrections
    }
}

/// The correction, if any, that the recap row in `totals` shows an uncertain result to need.
fn find_correction(result: &UncertainResult, totals: &HostTotals, gaps: SourceGaps) -> Option<Correction> {
    let counted = result.summary.counted;
    match result.uncertainty {
        Uncertainty::MaybeUncounted => {
            let is_in_recap = shortfall(totals, Status::Ok).is_some_and(|missing| missing >= 0);
            if is_in_recap { None } else { Some(Correction::Withdraw) }
        }
        Uncertainty::OnlySkippedItems if has_too_many(totals, counted.status) => {
            let had_hidden_ok = gaps.hides_ok && has_too_few(totals, Status::Ok);
            had_hidden_ok.then_some(Correction::SetStatus(Status::Ok))
        }
        Uncertainty::Failure if has_too_many(totals, counted.status) => {
            tolerated_status(counted, totals, gaps).map(Correction::SetStatus)
        }
        _ => None,
    }
}

/// Decides whether a failure that the recap does not count was ignored or rescued. Returns `None` if that is unclear.
fn tolerated_status(failure: CountedResult, totals: &HostTotals, gaps: SourceGaps) -> Option<Status> {
    let may_be_ignored = match shortfall(totals, Status::Ignored) {
        Some(missing) => missing > 0,
        // An older recap has no `ignored` counter, but it counts an ignored failure as `ok`.
        None => (gaps.hides_ignoring || failure.unreachable) && has_too_few(totals, Status::Ok),
    };
    if failure.unreachable {
        return may_be_ignored.then_some(Status::Ignored);
    }

    let may_be_rescued = match shortfall(totals, Status::Rescued) {
        Some(missing) => missing > 0,
        None => !may_be_ignored,
    };
    if may_be_rescued && may_be_ignored && gaps.hides_ignoring {
        // It would be a guess which failure was the rescued one and which the ignored one.
        None
    } else if may_be_rescued {
        Some(Status::Rescued)
    } else if may_be_ignored {
        Some(Status::Ignored)
    } else {
        None
    }
}

/// How many more results the recap has under `counter` than were found. Returns `None` if it lacks that counter.
fn shortfall(totals: &HostTotals, counter: Status) -> Option<i64> {
    let found = totals.tally.as_recap();
    let in_recap = totals.added(counter)?;
    Some(in_recap - found.get(counter))
}

fn has_too_few(totals: &HostTotals, counter: Status) -> bool {
    shortfall(totals, counter).is_some_and(|missing| missing > 0)
}

fn has_too_many(totals: &HostTotals, counter: Status) -> bool {
    shortfall(totals, counter).is_some_and(|missing| missing < 0)
}

/// Whether a recap counts a failed or unreachable host.
pub fn counts_failure(recap: &RecapRows) -> bool {
    let mut rows = recap.hosts.values();
    rows.any(|row| row.failed > Some(0) || row.unreachable > Some(0))
}

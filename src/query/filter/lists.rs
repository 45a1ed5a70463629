//! The table of which parameters each list takes.

use super::groups::*;
use super::parameter::Parameter;

/// A type that stands for one list. Routes and commands are generic over it, and take their parameters from it.
pub trait List: Send + Sync + 'static {
    const GROUPS: &[Group];

    fn parameters() -> impl Iterator<Item = &'static Parameter> {
        Self::GROUPS.iter().copied().flatten()
    }

    fn parameter(name: &str) -> Option<&'static Parameter> {
        Self::parameters().find(|parameter| parameter.name == name)
    }
}

/// All runs.
pub struct Runs;

impl List for Runs {
    const GROUPS: &[Group] = &[SEARCH, STATUS_OF_RUN, TITLE, HOST, PERIOD, RUN, EXACT];
}

/// The results of all runs.
pub struct Results;

impl List for Results {
    const GROUPS: &[Group] = &[
        SEARCH,
        RESULT_STATUS,
        HOST,
        DELEGATE,
        TASK,
        PERIOD,
        RUN_STATUS,
        RUN,
        EXACT,
        ORDER,
    ];
}

/// The results of all runs, with a summary of those that a search finds.
pub struct Searched;

impl List for Searched {
    const GROUPS: &[Group] = &[
        SEARCH,
        RESULT_STATUS,
        HOST,
        DELEGATE,
        TASK,
        PERIOD,
        RUN_STATUS,
        RUN,
        EXACT,
        ORDER,
        COUNTED,
    ];
}

/// The tasks of all runs.
pub struct Tasks;

impl List for Tasks {
    const GROUPS: &[Group] = &[TASK_STATUS, TASK, PERIOD, RUN_STATUS, RUN, EXACT];
}

/// The tasks of all runs, with the durations of their series' latest runs.
pub struct TaskHistory;

impl List for TaskHistory {
    const GROUPS: &[Group] = &[RUNS_PER_SERIES, TASK_STATUS, TASK, PERIOD, RUN_STATUS, RUN, EXACT];
}

/// The runs that one host took part in.
pub struct RunsOfHost;

impl List for RunsOfHost {
    const GROUPS: &[Group] = &[HOST_STATUS, PERIOD, RUN_STATUS, RUN, EXACT];
}

/// The results that changed one host.
pub struct ChangesOfHost;

impl List for ChangesOfHost {
    const GROUPS: &[Group] = &[SEARCH, TASK, PERIOD, RUN_STATUS, RUN, EXACT];
}

/// The runs from which a summary of one host's history is made.
pub struct HistoryOfHost;

impl List for HistoryOfHost {
    const GROUPS: &[Group] = &[PERIOD, RUN_STATUS, RUN, EXACT];
}

/// Tasks that drift, are flaky or are slow.
pub struct Insights;

impl List for Insights {
    const GROUPS: &[Group] = &[RUNS_PER_SERIES, HOST, TASK, PERIOD, RUN, EXACT];
}

/// One run's failures, in groups.
pub struct FailuresOfRun;

impl List for FailuresOfRun {
    const GROUPS: &[Group] = &[FAILURE_STATUS, HOST, TASK, EXACT];
}

/// What is still failing.
pub struct OpenFailures;

impl List for OpenFailures {
    const GROUPS: &[Group] = &[HOST, OPEN_FAILURE, PERIOD, RUN, EXACT];
}

/// All hosts, each as its latest run saw it.
pub struct Hosts;

impl List for Hosts {
    const GROUPS: &[Group] = &[
        FAILING,
        HOST_STATUS,
        HOST,
        GROUP,
        FACT,
        NOT_SEEN,
        PERIOD,
        RUN_STATUS,
        RUN,
        EXACT,
    ];
}

/// What was changed, and where.
pub struct Changes;

impl List for Changes {
    const GROUPS: &[Group] = &[
        SUBJECT,
        SUBJECT_KIND,
        CHANGED_HOST,
        SEARCH,
        RESULT_STATUS,
        DELEGATE,
        TASK,
        PERIOD,
        RUN_STATUS,
        RUN,
        EXACT,
        ORDER,
    ];
}

/// The changes to a subject on a host, both of which are named apart from the filters.
pub struct Blame;

impl List for Blame {
    const GROUPS: &[Group] = &[SUBJECT_KIND, TASK, PERIOD, RUN, EXACT];
}

/// What dry runs have predicted, and no run has applied.
pub struct PendingChanges;

impl List for PendingChanges {
    const GROUPS: &[Group] = &[SUBJECT, SUBJECT_KIND, CHANGED_HOST, TASK, SERIES, EXACT];
}

/// The hosts that are counted by the value of a fact.
pub struct FactCounts;

impl List for FactCounts {
    const GROUPS: &[Group] = &[HOST, GROUP, FACT, PLACE, EXACT];
}

/// How one host's facts have changed.
pub struct FactHistory;

impl List for FactHistory {
    const GROUPS: &[Group] = &[FACT_KEY, PERIOD, PLACE, EXACT];
}

/// The series that have runs.
pub struct AllSeries;

impl List for AllSeries {
    const GROUPS: &[Group] = &[SERIES, EXACT];
}

/// Which version each host of a series has.
pub struct Rollout;

impl List for Rollout {
    const GROUPS: &[Group] = &[HOST, GROUP, SERIES, EXACT];
}

/// The hosts that have not completed a series lately.
pub struct Overdue;

impl List for Overdue {
    const GROUPS: &[Group] = &[WITHIN, HOST, GROUP, SERIES, EXACT];
}

/// Who did what.
pub struct AuditTrail;

impl List for AuditTrail {
    const GROUPS: &[Group] = &[AUDIT_ENTRY, PERIOD, EXACT];
}

pub struct Tokens;

impl List for Tokens {
    const GROUPS: &[Group] = &[&[TEAM], EXACT];
}

pub struct ResultsOfRun;

impl List for ResultsOfRun {
    const GROUPS: &[Group] = &[
        SEARCH,
        RESULT_STATUS,
        HOST,
        DELEGATE,
        TASK,
        TASK_NUMBER,
        TASK_CHECK_MODE,
        PERIOD,
        EXACT,
    ];
}

pub struct TasksOfRun;

impl List for TasksOfRun {
    const GROUPS: &[Group] = &[TASK_STATUS, TASK, TASK_CHECK_MODE, PERIOD, EXACT];
}

/// One run's table of tasks against hosts.
pub struct Grid;

impl List for Grid {
    const GROUPS: &[Group] = &[TASK_STATUS, HOST, TASK, EXACT];
}

pub struct HostsOfRun;

impl List for HostsOfRun {
    const GROUPS: &[Group] = &[HOST_STATUS, HOST, EXACT];
}

/// The next run to follow, for a client that waits for one.
pub struct NextRun;

impl List for NextRun {
    const GROUPS: &[Group] = &[RUN, EXACT];
}

/// A list that can only be paged.
pub struct Unfiltered;

impl List for Unfiltered {
    const GROUPS: &[Group] = &[];
}

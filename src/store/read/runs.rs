//! Single runs, lists of runs, and counts of them.

use super::Reader;
use super::candidates::Candidate;
use super::walk::stop_when_full;
use super::window::{RunPosition, Window};
use crate::db::FromRow;
use crate::db::values;
use crate::model::id::RunId;
use crate::model::objects::{Run, RunDetail, RunRef};
use crate::model::status::Source;
use crate::model::time::Time;
use crate::phrasing::no_host::host_warnings;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::query::search::error_snippet;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::{RunKey, is_running};
use crate::store::rows::run::RunRow;

/// A run that ran no task has few notices, and those about its hosts come first.
const MAX_NOTICES_SEARCHED: usize = 100;

impl Reader<'_> {
    pub fn run(&mut self, run: RunRef) -> Result<RunDetail> {
        let stored = self.find_run(run)?;
        let arguments = self.arguments(stored.key)?;
        let mut run = stored.row.into_run();
        self.add_no_host_warning(&mut run)?;
        Ok(RunDetail { run, arguments })
    }

    /// Looks through the notices of a run that ran on no host for the reason. Any other run costs no query.
    pub fn add_no_host_warning(&mut self, run: &mut Run) -> Result<()> {
        if run.ran_on_no_host && run.notice_count > 0 {
            let notices = self
                .notices(run.reference(), &Paging::first(MAX_NOTICES_SEARCHED))?
                .items;
            run.no_host_warning = host_warnings(notices.iter().map(|notice| notice.notice.text.as_str()));
        }
        Ok(())
    }

    pub(super) fn arguments(&mut self, key: RunKey) -> Result<Option<serde_json::Value>> {
        let sql = "SELECT arguments FROM runs WHERE run_key = ?1";
        let arguments: Option<serde_json::Value> = self.db.fetch_value(sql, &values![key])?;
        Ok(arguments.filter(|arguments| !arguments.is_null()))
    }

    /// The runs that started in the filter's period and pass it, newest first.
    pub fn runs(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<Run>> {
        let mut runs = if filter.searches.is_empty() {
            self.filter_runs(filter, paging)?
        } else {
            self.search_runs(filter, paging)?
        };
        for run in &mut runs {
            self.add_no_host_warning(run)?;
        }
        Ok(paging.page(runs, RunPosition::of))
    }

    fn filter_runs(&mut self, filter: &Filter, paging: &Paging) -> Result<Vec<Run>> {
        let mut conditions = Conditions::default();
        conditions.filter_period("r.ordered_at", filter);
        let rows: Vec<RunRow> = self.runs_in_order(conditions, filter, paging.after()?, paging.rows_to_fetch())?;
        Ok(rows.into_iter().map(RunRow::into_run).collect())
    }

    fn search_runs(&mut self, filter: &Filter, paging: &Paging) -> Result<Vec<Run>> {
        // The period is about when the run started, so a result at any time in the run counts.
        let result_filter = Filter {
            since: None,
            until: None,
            ..filter.clone()
        };
        let mut runs = Vec::new();
        self.walk(filter, paging.after()?, |reader, candidate| {
            let run = reader.find_run(RunRef::Id(candidate.run.id))?.row.into_run();
            let started_in_period = filter.since.is_none_or(|since| run.ordered_at >= since);
            if started_in_period && reader.run_matches_search(&run, candidate, &result_filter)? {
                runs.push(run);
            }
            Ok(stop_when_full(&runs, paging))
        })?;
        Ok(runs)
    }

    /// Whether the error that aborted the run, or one of its results, matches the filter's search.
    fn run_matches_search(&mut self, run: &Run, candidate: &Candidate, filter: &Filter) -> Result<bool> {
        if error_snippet(&filter.searches, run).is_some() {
            return Ok(true);
        }
        let first_match = self.matching_results(candidate, filter, Window::first(1))?;
        Ok(!first_match.is_empty())
    }

    /// The id that the latest run to arrive was given, or [`RunId::NONE`].
    pub fn highest_id(&mut self) -> Result<RunId> {
        let mut conditions = Conditions::default();
        conditions.filter_runs(&Filter::default(), &self.visibility);
        let sql = format!("SELECT max(r.id) FROM runs r WHERE {}", conditions.clause());
        let id: Option<RunId> = self.db.fetch_value(&sql, &conditions.parameters)?;
        Ok(id.unwrap_or(RunId::NONE))
    }

    /// The first recorded run after this id that is in progress or started from `since` on. A journal that arrives late
    /// is neither.
    pub fn next_recorded(&mut self, after: RunId, since: Time, filter: &Filter) -> Result<Option<RunId>> {
        let mut conditions = Conditions::default();
        conditions.filter_runs(filter, &self.visibility);
        conditions.compare("r.id", ">", after);
        conditions.equals_any("r.source", &Source::LIVE);
        let since = conditions.bind(since);
        conditions.any_of(vec![is_running("r.status"), format!("r.ordered_at >= {since}")]);
        let sql = format!("SELECT min(r.id) FROM runs r WHERE {}", conditions.clause());
        Ok(self.db.fetch_value(&sql, &conditions.parameters)?)
    }

    pub fn running_count(&mut self) -> Result<i64> {
        let mut conditions = Conditions::default();
        require_running(&mut conditions);
        self.count_runs(conditions)
    }

    /// The runs in progress that pass the filter, beginning with the one that arrived last.
    pub fn running_runs(&mut self, filter: &Filter, limit: usize) -> Result<Vec<Run>> {
        let mut conditions = Conditions::default();
        require_running(&mut conditions);
        conditions.filter_runs(filter, &self.visibility);
        let sql = format!(
            "SELECT {} FROM runs r WHERE {} ORDER BY r.run_key DESC LIMIT {limit}",
            RunRow::select_list("r"),
            conditions.clause()
        );
        let rows: Vec<RunRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        Ok(rows.into_iter().map(RunRow::into_run).collect())
    }

    /// Counts the visible runs `r` that meet the conditions.
    pub(super) fn count_runs(&mut self, mut conditions: Conditions) -> Result<i64> {
        conditions.filter_runs(&Filter::default(), &self.visibility);
        let sql = format!("SELECT count(*) FROM runs r WHERE {}", conditions.clause());
        Ok(self.db.fetch_value(&sql, &conditions.parameters)?)
    }
}

/// The subquery makes the small index of running runs lead.
fn require_running(conditions: &mut Conditions) {
    conditions.add(format!(
        "r.run_key IN (SELECT run_key FROM runs WHERE {})",
        is_running("status")
    ));
}

//! The list of changes: what was changed on which machine, by which run.

use std::collections::HashMap;

use super::Reader;
use super::candidates::Candidate;
use super::filters::index_hint_for_changes;
use super::result_rows::StoredResult;
use super::walk::NumberedPart;
use super::window::Window;
use crate::db::{Driver, FromRow, row, values};
use crate::model::changes::SubjectChange;
use crate::model::limits::shorten;
use crate::model::objects::{ResultSummary, Run, RunRef};
use crate::model::status::{Source, Status};
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::details::DetailCache;
use crate::store::error::Result;
use crate::store::rows::changes::ChangeRow;
use crate::store::rows::run::StoredRun;

pub const MAX_LISTED_DIFF_BYTES: usize = 16 * 1024;
/// If the changes that were first fetched do not fill the window, further ones are fetched this many at a time.
const CHANGES_PER_STEP: usize = 1000;

struct NumberedChange {
    number: u32,
    change: SubjectChange,
}

impl NumberedPart for NumberedChange {
    fn number(&self) -> u32 {
        self.number
    }
}

/// What a change has from its loop item, or else from its result.
#[derive(Default)]
pub(super) struct ChangeDetail {
    pub item: Option<String>,
    pub item_status: Option<Status>,
    pub diff: Option<String>,
}

impl ChangeDetail {
    pub fn read(
        db: &mut dyn Driver,
        details: &mut DetailCache,
        change: &ChangeRow,
        detail_number: Option<u32>,
    ) -> Result<Self> {
        let is_in_detail = change.item.is_some() || change.diff_digest.is_some();
        if !is_in_detail {
            return Ok(Self::default());
        }

        let detail = details.borrow_detail(db, detail_number)?;
        let item = change.item.and_then(|number| detail.items.get(number as usize - 1));
        let diff = match item {
            Some(item) => item.diff.as_ref(),
            None => detail.diff.as_ref(),
        };
        Ok(Self {
            item: item.and_then(|item| item.label.clone()),
            item_status: item.map(|item| item.status),
            diff: diff.map(|diff| shorten(diff, MAX_LISTED_DIFF_BYTES)),
        })
    }
}

row! {
    struct ChangedMachine {
        result_no: u32,
        host: String,
    }
}

impl Reader<'_> {
    /// Changes across runs, newest first. Those in check mode count only if the filter asks for them.
    pub fn subject_changes(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<SubjectChange>> {
        let mut of_changes = filter.clone().of_changes().with_check_mode_of_tasks();
        if of_changes.task_check_mode.is_empty() {
            of_changes.task_check_mode.push(false);
        }
        let page = self.page_across_runs(&of_changes, paging, |reader, candidate, window| {
            reader.subject_changes_in(candidate, &of_changes, window)
        })?;

        let mut page = page.map(|numbered| numbered.change);
        if paging.cursor.is_none() {
            page.caveats = self.gaps_in_changes(filter)?;
        }
        Ok(page)
    }

    /// One run's changes in their order, those in check mode too.
    pub fn changes_of_run(&mut self, run: RunRef, paging: &Paging) -> Result<Page<SubjectChange>> {
        let candidate = Candidate::from(self.find_scope(run)?);
        let changes = self.subject_changes_in(&candidate, &Filter::default(), Window::of_page(paging)?)?;
        Ok(paging
            .page(changes, NumberedPart::number)
            .map(|numbered| numbered.change))
    }

    /// The run's results that made or predicted a change, by their numbers, each with the machines that it changed.
    pub fn changed_results(&mut self, run: RunRef) -> Result<HashMap<u32, Vec<String>>> {
        let key = self.find_run(run)?.key;
        let sql = "SELECT DISTINCT result_no, host FROM changes WHERE run_key = ?1";
        let mut machines: HashMap<u32, Vec<String>> = HashMap::new();
        for row in self.db.fetch_all::<ChangedMachine>(sql, &values![key])? {
            machines.entry(row.result_no).or_default().push(row.host);
        }
        Ok(machines)
    }

    fn subject_changes_in(
        &mut self,
        candidate: &Candidate,
        filter: &Filter,
        window: Window,
    ) -> Result<Vec<NumberedChange>> {
        let run = StoredRun::by_key(&mut *self.db, candidate.run.key)?.row.into_run();
        let mut details = DetailCache::new(candidate.run.key);
        let mut found = Vec::new();
        let mut step = window;
        loop {
            let rows = self.change_rows(candidate, filter, step)?;
            let is_last_step = rows.len() < step.limit;
            let results = self.results_of_changes(candidate, filter, &rows)?;

            for row in rows {
                step.after = Some(row.number);
                let Ok(index) = results.binary_search_by_key(&row.result, NumberedPart::number) else {
                    continue;
                };
                let result = &results[index];
                let detail = ChangeDetail::read(&mut *self.db, &mut details, &row, result.detail_number)?;
                found.push(NumberedChange {
                    number: row.number,
                    change: describe(&run, &result.summary, detail, row),
                });
                if found.len() == window.limit {
                    return Ok(found);
                }
            }
            if is_last_step {
                return Ok(found);
            }
            step.limit = CHANGES_PER_STEP;
        }
    }

    fn change_rows(&mut self, candidate: &Candidate, filter: &Filter, window: Window) -> Result<Vec<ChangeRow>> {
        let mut conditions = Conditions::default();
        conditions.filter_changes(filter);
        let index_hint = index_hint_for_changes(filter, self.db.dialect());
        let sql = format!(
            "SELECT {} FROM changes c {index_hint} {}",
            ChangeRow::select_list("c"),
            window.clauses("c", candidate.run, &mut conditions)
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// Those of the changes' results that pass the filter, in order.
    fn results_of_changes(
        &mut self,
        candidate: &Candidate,
        filter: &Filter,
        rows: &[ChangeRow],
    ) -> Result<Vec<StoredResult>> {
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let of_results = Filter {
            result_numbers: rows.iter().map(|row| row.result).collect(),
            changed_hosts: None,
            ..filter.clone()
        };
        self.matching_results(candidate, &of_results, Window::ALL)
    }
}

fn describe(run: &Run, result: &ResultSummary, detail: ChangeDetail, row: ChangeRow) -> SubjectChange {
    let metadata = &run.metadata;
    SubjectChange {
        run_id: run.id,
        run_uuid: run.uuid,
        number: result.number,
        at: result.happened_at(),
        time_source: run.time_source,
        host: row.host,
        inventory_host: result.host.clone(),
        kind: row.kind,
        subject: row.subject,
        item: detail.item,
        play: result.play.clone(),
        task: result.task.clone(),
        action: result.action.clone(),
        status: detail.item_status.unwrap_or(result.status),
        check_mode: result.check_mode.or((run.source == Source::Callback).then_some(false)),
        diff: detail.diff,
        actor: metadata.actor.clone(),
        submitted_by: run.submitted_by.clone(),
        git_commit: metadata.git_commit.clone(),
        git_dirty: metadata.git_dirty,
        change_url: metadata.change_url.clone(),
        ci_url: metadata.ci_url.clone(),
        environment: metadata.environment.clone(),
        team: run.team.clone(),
        series: run.series.clone(),
        series_id: run.series_id.clone(),
    }
}

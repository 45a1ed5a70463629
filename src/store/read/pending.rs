//! Pending changes: one by one, in groups of hosts, and their number in each series.

use std::collections::BTreeMap;

use super::Reader;
use super::changes::ChangeDetail;
use super::series::ENDED_STATUSES;
use crate::db::{FromRow, row};
use crate::model::access::Team;
use crate::model::caveat::Caveat;
use crate::model::changes::{PendingChange, PendingGroup};
use crate::model::fleet::MAX_LISTED_HOSTS;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::series::CHECK_MODE_SUFFIX;
use crate::model::status::RunStatus;
use crate::model::time::Time;
use crate::phrasing::some_runs;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::conditions::Conditions;
use crate::store::details::DetailCache;
use crate::store::error::Result;
use crate::store::joins::{RESULT_OF_CHANGE, TASK_OF_RESULT};
use crate::store::rows::changes::ChangeRow;
use crate::store::rows::columns::RunKey;
use crate::store::rows::run::RunRow;

/// The caveats look at the dry runs of this many series.
const MAX_SERIES: usize = 200;

/// Joins an open prediction `w` with its run `r`, its change `c`, its result `x`, its task `t` and that one's kind `k`.
fn prediction_joins() -> String {
    format!(
        "CROSS JOIN runs r \
         LEFT JOIN changes c ON c.run_key = w.run_key + 0 AND c.number = w.number \
         LEFT JOIN results x ON {RESULT_OF_CHANGE} \
         LEFT JOIN tasks t ON {TASK_OF_RESULT} \
         LEFT JOIN task_kinds k ON k.id = t.kind_id"
    )
}

row! {
    struct JoinedPrediction {
        change: ChangeRow,
        run_key: RunKey,
        group_id: i64,
        inventory_host: String,
        prediction_id: i64,
        detail_no: Option<u32>,
        play_name: Option<String>,
        task_name: Option<String>,
        series: String,
        series_id: String,
        series_label: String,
        environment: Option<String>,
        team: Option<Team>,
        first_run_id: RunId,
        first_run_started_at: Time,
        run_id: RunId,
        started_at: Time,
    }
}

row! {
    struct GroupRow {
        group_id: i64,
    }
}

row! {
    struct GroupMember {
        host: String,
        subject: Option<String>,
        run_key: RunKey,
        number: u32,
        run_id: RunId,
        first_run_id: RunId,
    }
}

/// A series of dry runs that has pending changes.
pub struct PendingSeries {
    /// One of the runs that predicted them.
    pub run: Run,
    pub count: i64,
}

row! {
    struct PendingSeriesRow {
        run: RunRow,
        pending_count: i64,
    }
}

impl Reader<'_> {
    /// Each host's pending changes. Those of one group follow each other.
    pub fn pending_changes(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<PendingChange>> {
        let mut conditions = self.pending_conditions(filter);
        if let Some((group, host, id)) = paging.after::<(i64, String, i64)>()? {
            let position = [conditions.bind(group), conditions.bind(host), conditions.bind(id)].join(", ");
            conditions.add(format!(
                "(w.group_id, w.inventory_host, w.prediction_id) > ({position})"
            ));
        }
        let rows = self.joined_predictions(conditions, paging.rows_to_fetch())?;
        let page = paging.page(rows, |row| {
            (row.group_id, row.inventory_host.clone(), row.prediction_id)
        });

        let mut details = None;
        let page = page.try_map(|row| self.describe_pending(row, &mut details))?;
        Ok(page.with_caveats(self.gaps_in_pending(filter, paging)?))
    }

    /// The groups, by series and then in the order of their tasks.
    pub fn pending_groups(&mut self, filter: &Filter, paging: &Paging) -> Result<Page<PendingGroup>> {
        let conditions = self.pending_conditions(filter);
        // The view looks up each row's first run, which only this filter needs.
        let table = if filter.first_predicted_by.is_some() {
            "pending_changes"
        } else {
            "predictions"
        };
        let joins = prediction_joins();
        let sql = format!(
            "SELECT w.group_id FROM {table} w {joins} WHERE {} GROUP BY w.group_id \
             ORDER BY min(r.series), min(w.series_id), min(x.task_no), min(w.number), w.group_id",
            conditions.clause()
        );
        let groups: Vec<GroupRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let mut details = None;
        let page = paging.part_of(groups)?;
        let page = page.try_map(|group| self.pending_group(group.group_id, filter, &mut details))?;
        Ok(page.with_caveats(self.gaps_in_pending(filter, paging)?))
    }

    fn pending_group(&mut self, id: i64, filter: &Filter, details: &mut Option<DetailCache>) -> Result<PendingGroup> {
        let mut conditions = self.pending_conditions(filter);
        conditions.compare("w.group_id", "=", id);
        let joins = prediction_joins();
        let sql = format!(
            "SELECT c.host, c.subject, w.run_key, w.number, w.run_id, w.first_run_id FROM pending_changes w {joins} WHERE {} \
             ORDER BY (SELECT ordered_at FROM runs WHERE id = w.first_run_id), c.host",
            conditions.clause()
        );
        let members: Vec<GroupMember> = self.db.fetch_all(&sql, &conditions.parameters)?;

        conditions.compare("w.run_key", "=", members[0].run_key);
        conditions.compare("w.number", "=", members[0].number);
        let oldest = self.joined_predictions(conditions, 1)?.remove(0);

        let has_one_subject = members.iter().all(|member| member.subject == oldest.change.subject);
        // Several hosts may delegate one change to one machine.
        let mut hosts: BTreeMap<String, bool> = BTreeMap::new();
        for member in members {
            *hosts.entry(member.host).or_insert(true) &= member.first_run_id == member.run_id;
        }
        Ok(PendingGroup {
            change: self.describe_pending(oldest, details)?,
            has_one_subject,
            host_count: hosts.len(),
            new_host_count: hosts.values().filter(|&&is_new| is_new).count(),
            hosts: hosts.into_keys().take(MAX_LISTED_HOSTS).collect(),
        })
    }

    /// How many changes each series has pending, counting each host's.
    pub fn pending_series(&mut self, filter: &Filter, limit: usize) -> Result<Vec<PendingSeries>> {
        let mut conditions = Conditions::default();
        conditions.filter_runs(filter, &self.visibility);
        let sql = format!(
            "SELECT {}, s.pending_count FROM (SELECT max(run_key) AS run_key, count(*) AS pending_count \
                 FROM predictions WHERE closed_by IS NULL GROUP BY series_id) s \
             JOIN runs r ON r.run_key = s.run_key WHERE {} ORDER BY r.ordered_at DESC LIMIT {limit}",
            RunRow::select_list("r"),
            conditions.clause()
        );
        let rows: Vec<PendingSeriesRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let all_series = rows.into_iter().map(|row| PendingSeries {
            run: row.run.into_run(),
            count: row.pending_count,
        });
        Ok(all_series.collect())
    }

    fn pending_conditions(&self, filter: &Filter) -> Conditions {
        let mut conditions = Conditions::default();
        conditions.add("w.closed_by IS NULL AND r.run_key = w.run_key");
        conditions.filter_runs(&of_dry_series(filter), &self.visibility);
        conditions.filter_changes(&filter.clone().of_changes());
        conditions.filter_kinds(filter);
        if let Some(run_id) = filter.first_predicted_by {
            conditions.compare("w.first_run_id", "=", run_id);
        }
        conditions
    }

    fn joined_predictions(&mut self, mut conditions: Conditions, limit: usize) -> Result<Vec<JoinedPrediction>> {
        let series_label = conditions.series_label(&self.visibility);
        let joins = prediction_joins();
        let sql = format!(
            "SELECT {}, w.run_key, w.group_id, w.inventory_host, w.prediction_id, x.detail_no, \
                 (SELECT p.name FROM plays p WHERE p.run_key = w.run_key AND p.number = t.play_no) AS play_name, \
                 k.name AS task_name, r.series, w.series_id, {series_label} AS series_label, r.environment, r.team, \
                 w.first_run_id, (SELECT started_at FROM runs WHERE id = w.first_run_id) AS first_run_started_at, \
                 w.run_id, r.started_at \
             FROM pending_changes w {joins} WHERE {} ORDER BY w.group_id, w.inventory_host, w.prediction_id LIMIT {limit}",
            ChangeRow::select_list("c"),
            conditions.clause()
        );
        Ok(self.db.fetch_all(&sql, &conditions.parameters)?)
    }

    /// `details` is the cache of the run that was read last.
    fn describe_pending(&mut self, row: JoinedPrediction, details: &mut Option<DetailCache>) -> Result<PendingChange> {
        let cache = DetailCache::of_run(details, row.run_key);
        let detail = ChangeDetail::read(&mut *self.db, cache, &row.change, row.detail_no)?;
        Ok(PendingChange {
            host: row.change.host,
            kind: row.change.kind,
            subject: row.change.subject,
            item: detail.item,
            play: row.play_name,
            task: row.task_name,
            number: row.change.result,
            diff: detail.diff,
            group_id: format!("{:016x}", row.group_id),
            series: row.series,
            series_id: row.series_id,
            series_label: row.series_label,
            environment: row.environment,
            team: row.team,
            is_new: row.first_run_id == row.run_id,
            first_run_id: row.first_run_id,
            first_run_started_at: row.first_run_started_at,
            last_run_id: row.run_id,
            last_run_started_at: row.started_at,
        })
    }

    /// An empty list is good news only if each series' latest dry run looked at everything.
    fn gaps_in_pending(&mut self, filter: &Filter, paging: &Paging) -> Result<Vec<Caveat>> {
        if paging.cursor.is_some() {
            return Ok(Vec::new());
        }
        let of_dry_runs = Filter {
            run_status: ENDED_STATUSES.into(),
            ..of_dry_series(filter)
        };
        let series_ids = self.recent_series(&of_dry_runs, MAX_SERIES + 1)?;
        if series_ids.is_empty() {
            let text = "No dry run matches, so nothing is known of what is pending. Make one with --check --diff.";
            return Ok(vec![Caveat::new("no_dry_run", text)]);
        }

        let mut partial = Vec::new();
        for series_id in series_ids.iter().take(MAX_SERIES) {
            for run in self.runs_of_series(series_id, &of_dry_runs, 1)? {
                if !self.has_checked_everything(&run)? {
                    partial.push(run.id);
                }
            }
        }
        let mut caveats = Vec::new();
        if !partial.is_empty() {
            let text = format!(
                "The latest dry run of a series is not known to have checked every host and task, so more may be pending: {}.",
                some_runs(&partial)
            );
            caveats.push(Caveat::new("partial_dry_run", text));
        }
        if series_ids.len() > MAX_SERIES {
            let text = format!(
                "Only for the {MAX_SERIES} series that ran last is it known whether their dry runs were whole."
            );
            caveats.push(Caveat::new("too_many", text));
        }
        Ok(caveats)
    }

    fn has_checked_everything(&mut self, run: &Run) -> Result<bool> {
        let is_narrowed = run.metadata.is_narrowed() || run.metadata.host_limit.is_some();
        // A task whose failure was ignored or rescued has predicted nothing.
        let has_failures = run.status != RunStatus::Succeeded || run.counts.ignored + run.counts.rescued > 0;
        if is_narrowed || has_failures || run.ran_on_no_host {
            return Ok(false);
        }
        Ok(self.find_run(run.reference())?.row.are_options_known())
    }
}

/// Whoever names the series `deploy` here means its dry runs.
fn of_dry_series(filter: &Filter) -> Filter {
    let mut of_dry_runs = filter.clone();
    of_dry_runs.check_mode = vec![true];
    for pattern in &mut of_dry_runs.series {
        if !pattern.text.ends_with(CHECK_MODE_SUFFIX) && !pattern.text.ends_with('*') {
            pattern.text.push_str(CHECK_MODE_SUFFIX);
        }
    }
    of_dry_runs
}

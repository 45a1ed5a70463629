//! Leads a list of runs by an index that has few of them, so that a rare match does not take reading every run.

use super::Reader;
use super::candidates::full_text_query;
use crate::db::values;
use crate::model::access::Visibility;
use crate::model::status::RunStatus;
use crate::query::filter::{Filter, Pattern};
use crate::query::search::Search;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::{KindId, RunKey, has_not_succeeded};
use crate::store::rows::search_index::TextId;

/// With more matches than this, going through the runs in order soon fills a page.
const MAX_RARE_MATCHES: usize = 2000;
/// If more than one run in this many has a label, going through the runs in order soon fills a page too.
const MIN_RUNS_PER_RARE_MATCH: usize = 4;

/// The condition of the partial index `runs_with_bad_results`.
const HAS_BAD_RESULT: &str = "r.n_failed + r.n_unreachable + r.n_ignored + r.n_rescued > 0";

impl Reader<'_> {
    /// Adds a condition that follows from the filter, and that an index of runs can answer.
    pub(super) fn add_lead(&mut self, conditions: &mut Conditions, filter: &Filter) -> Result<()> {
        for label in filter.labels.iter().filter(|label| !label.has_wildcard()) {
            if self.is_rare_label(&label.text)? {
                let label = conditions.bind(label.text.as_str());
                conditions.add(format!(
                    "r.run_key IN (SELECT run_key FROM run_labels WHERE label = {label})"
                ));
                return Ok(());
            }
        }

        let mut indexed_columns = vec![("r.ci_url", &filter.ci_url), ("r.controller", &filter.controller)];
        // Many teams' runs may share a value of these, so a team's list is led by the team.
        if matches!(self.visibility, Visibility::Everything) {
            indexed_columns.push(("r.actor", &filter.actor));
            indexed_columns.push(("r.user_name", &filter.user));
            indexed_columns.push(("r.environment", &filter.environment));
        }
        let named_column = indexed_columns
            .into_iter()
            .find_map(|(column, patterns)| Some((column, Pattern::only_name(patterns)?)));
        let has_series = !filter.series.is_empty() || !filter.series_id.is_empty();

        if !filter.run_status.is_empty() && !filter.run_status.contains(&RunStatus::Succeeded) {
            conditions.add(has_not_succeeded("r.status"));
        } else if !filter.status.is_empty() && filter.status.iter().all(|status| status.went_wrong()) {
            conditions.add(HAS_BAD_RESULT);
        } else if !has_series && let Some((column, name)) = named_column {
            conditions.compare(&format!("({column} || '')"), "=", name);
        }
        Ok(())
    }

    fn is_rare_label(&mut self, label: &str) -> Result<bool> {
        let sql = format!(
            "SELECT count(*) < {MAX_RARE_MATCHES} AND count(*) * {MIN_RUNS_PER_RARE_MATCH} < coalesce((SELECT max(run_key) FROM runs), 0) \
             FROM (SELECT 1 FROM run_labels WHERE label = ?1 LIMIT {MAX_RARE_MATCHES}) labelled"
        );
        Ok(self.db.fetch_value(&sql, &values![label])?)
    }

    /// The runs that have a text which may match a search, or else a task of these kinds, if there are few such runs.
    pub(super) fn few_matching_runs(
        &mut self,
        searches: &[Search],
        kinds: Option<&[KindId]>,
    ) -> Result<Option<Vec<RunKey>>> {
        let dialect = self.db.dialect();
        if !searches.is_empty() && searches.iter().all(Search::has_words) {
            let queries: Vec<_> = searches
                .iter()
                .map(|search| full_text_query(&search.index_query(), dialect))
                .collect();
            let mut matching = Conditions::default();
            matching.bind(dialect.search.any_of(&queries));
            matching.add(dialect.search.matches);
            if let Some(keys) = self.few_runs(TextId::RUN_KEY_SQL, "search_index", &matching)? {
                return Ok(Some(keys));
            }
        }

        let Some(kinds) = kinds else {
            return Ok(None);
        };
        let mut of_kinds = Conditions::default();
        of_kinds.is_among("kind_id", kinds.iter().map(|kind| kind.0), dialect);
        self.few_runs("run_key", "tasks", &of_kinds)
    }

    fn few_runs(&mut self, run_key: &str, table: &str, conditions: &Conditions) -> Result<Option<Vec<RunKey>>> {
        let sql = format!(
            "SELECT {run_key} FROM {table} WHERE {} LIMIT {MAX_RARE_MATCHES}",
            conditions.clause()
        );
        let keys = self.db.fetch_column(&sql, &conditions.parameters)?;
        Ok((keys.len() < MAX_RARE_MATCHES).then_some(keys))
    }
}

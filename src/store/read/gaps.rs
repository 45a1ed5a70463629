//! What a list of changes cannot show: deleted runs, runs that broke off, and changes with no known subject.

use super::Reader;
use super::filters::IS_DRY_RUN;
use super::walk::overlapping_period;
use crate::db::FromRow;
use crate::model::caveat::Caveat;
use crate::model::id::RunId;
use crate::model::status::RunStatus;
use crate::model::subjects::usual_spelling;
use crate::phrasing::{plural, some_runs};
use crate::query::filter::{Filter, Pattern};
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::changes::{DeletedRunRow, environment_digest};

/// Counting stops here, so that a caveat costs little in a large history.
const MAX_COUNTED: usize = 1000;
/// A path has no more folders above it than this that are looked at.
const MAX_FOLDERS: usize = 32;

impl Reader<'_> {
    pub(super) fn gaps_in_changes(&mut self, filter: &Filter) -> Result<Vec<Caveat>> {
        let mut caveats = self.deletions_in_period(filter)?;
        caveats.extend(self.incomplete_runs(filter)?);
        caveats.extend(self.runs_of_unknown_mode(filter)?);
        if !filter.subject.is_empty() {
            caveats.extend(self.changes_without_subject(filter)?);
            caveats.extend(self.changes_to_folders_above(filter)?);
        }
        Ok(caveats)
    }

    /// A host that has been silent for longer than runs are kept is in no answer about hosts.
    pub fn hosts_lost_to_retention(&mut self, filter: &Filter) -> Result<Option<Caveat>> {
        let deletions = self.deletions_in_period(&filter.place())?;
        let has_expired_runs = deletions.iter().any(|caveat| caveat.reason == "retention");
        let text = "Retention has deleted runs. A host that is in none of the remaining ones is no longer known.";
        Ok(has_expired_runs.then(|| Caveat::new("retention", text)))
    }

    /// Of a deleted run only the team, the environment and the time are known, so no other filter applies.
    pub(super) fn deletions_in_period(&mut self, filter: &Filter) -> Result<Vec<Caveat>> {
        let mut conditions = Conditions::default();
        conditions.require_visible("d.team", &self.visibility);
        conditions.matches_any("d.team", &filter.team);
        if let Some(since) = filter.since {
            conditions.compare("d.last_at", ">=", since);
        }
        if let Some(until) = filter.until {
            conditions.compare("coalesce(d.first_at, 0)", "<", until);
        }
        if !filter.environment.iter().any(Pattern::has_wildcard) {
            let digests = filter.environment.iter().map(|name| environment_digest(&name.text));
            let alternatives = digests.map(|digest| format!("d.environment_digest = {}", conditions.bind(digest)));
            let alternatives = alternatives.collect();
            conditions.any_of(alternatives);
        }
        let sql = format!(
            "SELECT {} FROM deleted_runs d WHERE {} ORDER BY d.last_at DESC LIMIT {MAX_COUNTED}",
            DeletedRunRow::select_list("d"),
            conditions.clause()
        );
        let rows: Vec<DeletedRunRow> = self.db.fetch_all(&sql, &conditions.parameters)?;
        let is_cut = rows.len() == MAX_COUNTED;
        let (dated, undated): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.first_at.is_some());
        let (expired, requested): (Vec<_>, Vec<_>) = dated.into_iter().partition(|row| row.is_by_retention);

        let mut caveats = Vec::new();
        for (reason, who, rows) in [("retention", "Retention", expired), ("deleted", "An admin", requested)] {
            if let Some(latest) = rows.first() {
                let runs = counted(rows.len(), is_cut, "run");
                let text = format!("{who} has deleted {runs} of this period, up to {}.", latest.last_at);
                caveats.push(Caveat::new(reason, text));
            }
        }
        if !undated.is_empty() {
            let runs = counted(undated.len(), is_cut, "run");
            let text = format!(
                "Retention or an admin deleted {runs} under release 0.1.0, which may have been of this period."
            );
            caveats.push(Caveat::new("deleted_undated", text));
        }
        Ok(caveats)
    }

    fn incomplete_runs(&mut self, filter: &Filter) -> Result<Option<Caveat>> {
        let is_incomplete = format!("r.status = '{}' AND {IS_DRY_RUN} = 0", RunStatus::Incomplete);
        let ids = self.runs_in_partial_index(&is_incomplete, filter)?;
        if ids.is_empty() {
            return Ok(None);
        }
        let runs = counted(ids.len(), ids.len() == MAX_COUNTED, "incomplete run");
        let text = format!(
            "{runs} may have made more changes than were recorded: {}.",
            some_runs(&ids)
        );
        Ok(Some(Caveat::new("incomplete", text)))
    }

    fn runs_of_unknown_mode(&mut self, filter: &Filter) -> Result<Option<Caveat>> {
        let is_unknown = "r.check_mode IS NULL AND r.source <> 'callback' AND r.n_changed > 0";
        let ids = self.runs_in_partial_index(is_unknown, filter)?;
        if ids.is_empty() {
            return Ok(None);
        }
        let text = format!(
            "These count as real, but their source does not show whether --check was given: {}.",
            some_runs(&ids)
        );
        Ok(Some(Caveat::new("mode_unknown", text)))
    }

    /// The condition has no parameter, because one would keep its index from being used.
    fn runs_in_partial_index(&mut self, condition: &str, filter: &Filter) -> Result<Vec<RunId>> {
        let mut conditions = overlapping_period(filter);
        conditions.add(condition);
        conditions.filter_runs_by_hosts(filter, &self.visibility);
        let sql = format!(
            "SELECT r.id FROM runs r WHERE {} ORDER BY r.ordered_at DESC LIMIT {MAX_COUNTED}",
            conditions.clause()
        );
        Ok(self.db.fetch_column(&sql, &conditions.parameters)?)
    }

    fn changes_without_subject(&mut self, filter: &Filter) -> Result<Option<Caveat>> {
        let mut conditions = Conditions::default();
        conditions.add("c.subject IS NULL");
        let runs = self.runs_of_changes(conditions, filter)?;
        if runs.is_empty() {
            return Ok(None);
        }
        let changes = counted(runs.len(), runs.len() == MAX_COUNTED, "change");
        let text = format!(
            "{changes} with no known subject, as of a command or in a log without -v, may have touched it too."
        );
        Ok(Some(Caveat::new("no_subject", text)))
    }

    /// Unpacking an archive, checking out a repository or removing a folder names only the folder.
    fn changes_to_folders_above(&mut self, filter: &Filter) -> Result<Option<Caveat>> {
        let [path] = filter.subject.as_slice() else {
            return Ok(None);
        };
        let path = usual_spelling(&path.text);
        let ends = path
            .rmatch_indices(['/', '\\'])
            .map(|(end, _)| end)
            .filter(|&end| end > 0);
        let folders: Vec<_> = ends.take(MAX_FOLDERS).map(|end| Pattern::exact(&path[..end])).collect();
        if folders.is_empty() {
            return Ok(None);
        }

        let mut conditions = Conditions::default();
        conditions.matches_any("c.subject", &folders);
        let mut runs = self.runs_of_changes(conditions, filter)?;
        runs.sort_unstable_by(|first, second| second.cmp(first));
        runs.dedup();
        if runs.is_empty() {
            return Ok(None);
        }
        let text = format!(
            "A folder above it was changed, which may have touched it too: {}.",
            some_runs(&runs)
        );
        Ok(Some(Caveat::new("folder", text)))
    }

    /// The run of each real change `c` that meets the conditions and is on one of the filter's hosts.
    fn runs_of_changes(&mut self, mut conditions: Conditions, filter: &Filter) -> Result<Vec<RunId>> {
        conditions.matches_any("c.host", &filter.host);
        conditions.filter_runs(filter, &self.visibility);
        conditions.filter_overlap(filter);
        let sql = format!(
            "SELECT r.id FROM changes c JOIN runs r ON r.run_key = c.run_key \
             WHERE {IS_DRY_RUN} = 0 AND {} LIMIT {MAX_COUNTED}",
            conditions.clause()
        );
        Ok(self.db.fetch_column(&sql, &conditions.parameters)?)
    }
}

fn counted(count: usize, is_cut: bool, noun: &str) -> String {
    let more = if is_cut { " or more" } else { "" };
    format!("{}{more}", plural(count, noun))
}

//! What each field of a [`Filter`] means in SQL.

use super::candidates::Candidate;
use super::window::RunScope;
use crate::db::Dialect;
use crate::model::access::Visibility;
use crate::model::status::Status;
use crate::model::subjects::usual_spelling;
use crate::model::time::Time;
use crate::query::filter::{Filter, Pattern};
use crate::store::conditions::{Conditions, escape_for_like, has_label, to_like_pattern};
use crate::store::rows::columns::count_column;

/// The partial index `long_runs_by_end` has the runs that lasted longer than this.
const LONG_RUN_MS: i64 = 3_600_000;

/// Whether the run `r` is known to be a dry run.
pub const IS_DRY_RUN: &str = "coalesce(r.check_mode, 0)";

impl Conditions {
    /// Adds the filters that apply to the row of the run `r`, and leaves out the runs that are hidden or may not be seen.
    pub fn filter_runs(&mut self, filter: &Filter, visibility: &Visibility) {
        self.add("r.id IS NOT NULL");
        // A series lies within one team. The expression keeps the index of teams from being preferred to the series'.
        let names_series = !filter.series_id.is_empty() && !filter.series_id.iter().any(Pattern::has_wildcard);
        let team = if names_series { "(r.team || '')" } else { "r.team" };
        self.require_visible(team, visibility);
        self.matches_any(team, &filter.team);
        self.equals_any("r.status", &filter.run_status);
        self.equals_any("r.source", &filter.source);
        self.equals_any("r.recap_check", &filter.recap_check);
        self.equals_any(IS_DRY_RUN, &filter.check_mode);
        self.any_of(
            filter
                .task_check_mode
                .iter()
                .copied()
                .map(may_have_task_in_mode)
                .collect(),
        );
        self.matches_any("r.series", &filter.series);
        self.matches_any("r.series_id", &filter.series_id);
        self.matches_any("r.environment", &filter.environment);
        self.matches_any("r.actor", &filter.actor);
        self.matches_any("r.ci_url", &filter.ci_url);
        self.starts_with_any("r.git_commit", &filter.commit);
        self.matches_any("r.user_name", &filter.user);
        self.matches_any("r.controller", &filter.controller);
        self.ends_with_any("r.playbook", "/", &filter.playbook);

        let mut titles = Vec::new();
        for pattern in &filter.title {
            for column in ["r.name", "r.playbook", "r.origin"] {
                titles.push(self.ending_with(column, "/", pattern));
            }
        }
        self.any_of(titles);

        let inventories = filter
            .inventory
            .iter()
            .map(|pattern| self.has_inventory(pattern))
            .collect();
        self.any_of(inventories);

        for pattern in &filter.labels {
            let is_wanted = self.matching("l.label", pattern);
            self.add(has_label("r.run_key", &is_wanted));
        }
    }

    /// As [`Self::filter_runs`], and also adds that the run started in the filter's period and had one of its hosts.
    pub fn filter_runs_by_hosts_and_period(&mut self, filter: &Filter, visibility: &Visibility) {
        self.filter_period("r.ordered_at", filter);
        self.filter_runs_by_hosts(filter, visibility);
    }

    /// As [`Self::filter_runs`], and also adds that the run had one of the filter's hosts.
    pub fn filter_runs_by_hosts(&mut self, filter: &Filter, visibility: &Visibility) {
        self.filter_runs(filter, visibility);
        if let Some(is_matching) = self.subclause(|inner| inner.matches_any("h.name", &filter.host)) {
            self.has_host(&is_matching);
        }
    }

    /// Adds that the run `r` has a host `h` that meets the condition.
    pub fn has_host(&mut self, is_matching: &str) {
        self.add(format!(
            "EXISTS (SELECT 1 FROM run_hosts h \
             WHERE h.run_key = r.run_key AND h.started_at = r.ordered_at AND {is_matching})"
        ));
    }

    /// Makes the expression for the text of the series of the run `r`, followed by what tells it apart if another visible
    /// series has the same text.
    pub fn series_label(&mut self, visibility: &Visibility) -> String {
        let has_same_text = self.subclause(|inner| {
            inner.add("s.series = r.series AND s.id IS NOT NULL");
            inner.require_visible("s.team", visibility);
        });
        let namesakes = format!("FROM runs s WHERE {}", has_same_text.unwrap_or_default());
        format!(
            "CASE WHEN r.series_qualifier IS NOT NULL \
                 AND (SELECT min(s.series_id) {namesakes}) <> (SELECT max(s.series_id) {namesakes}) \
             THEN r.series || ' [' || r.series_qualifier || ']' ELSE r.series END"
        )
    }

    /// Adds the filters that apply to the candidate's task `t` and its kind `k`.
    pub(super) fn filter_tasks(&mut self, filter: &Filter, candidate: &Candidate, dialect: &Dialect) {
        self.equals_any("t.number", &filter.task_numbers);
        if !filter.task_check_mode.is_empty() {
            self.equals_any(&task_check_mode(candidate.run), &filter.task_check_mode);
        }
        match &candidate.tasks {
            Some(numbers) => self.is_among("t.number", numbers, dialect),
            None => self.filter_kinds(filter),
        }
    }

    /// Adds the filters that apply to the task kind `k`.
    pub fn filter_kinds(&mut self, filter: &Filter) {
        self.ends_with_any("k.name", " : ", &filter.task);
        self.ends_with_any("k.role", ".", &filter.role);

        let mut actions = Vec::new();
        for action in &filter.action {
            actions.push(self.ending_with("k.action", ".", action));
            // A playbook may have said "copy" where the user asks for ansible.builtin.copy.
            if !action.is_exact
                && let Some(short_name) = action.text.strip_prefix("ansible.builtin.")
            {
                actions.push(self.like("k.action", to_like_pattern(short_name)));
            }
        }
        self.any_of(actions);
    }

    /// Adds the filters that apply to the change `c`.
    pub fn filter_changes(&mut self, filter: &Filter) {
        self.matches_any("c.host", filter.changed_hosts.as_deref().unwrap_or_default());
        self.equals_any("c.kind", &filter.subject_kind);
        let in_usual_spelling = |subject: &Pattern| Pattern {
            text: usual_spelling(&subject.text),
            is_exact: subject.is_exact,
        };
        let subjects: Vec<_> = filter.subject.iter().map(in_usual_spelling).collect();
        self.matches_any("c.subject", &subjects);
    }

    /// Adds that one of the delegates of the result `x`, which are joined by commas, matches a pattern.
    pub fn filter_delegates(&mut self, patterns: &[Pattern]) {
        let mut alternatives = Vec::new();
        for pattern in patterns {
            let name = match pattern.has_wildcard() {
                true => to_like_pattern(&pattern.text),
                false => escape_for_like(&pattern.text),
            };
            alternatives.push(self.like("', ' || x.delegated_to || ', '", format!("%, {name}, %")));
        }
        self.any_of(alternatives);
    }

    /// Adds that the run `r` was going on at some time in the filter's period.
    pub fn filter_overlap(&mut self, filter: &Filter) {
        if let Some(since) = filter.since {
            self.compare("r.last_at", ">=", since);
            self.limit_start_of_runs_lasting_until(since);
        }
        if let Some(until) = filter.until {
            self.compare("r.ordered_at", "<", until);
        }
    }

    /// No index has the ends of all runs. Without this bound, a list that is not full would read back to the oldest run.
    /// A run that lasted until `time` began at most an hour earlier, or is one of the few long runs, which have an index.
    fn limit_start_of_runs_lasting_until(&mut self, time: Time) {
        let end = self.bind(time);
        let start_of_short_run = self.bind(time.millis() - LONG_RUN_MS);
        // The sums keep the index of starts from being used, which would read all the earlier runs.
        self.add(format!(
            "r.ordered_at >= (SELECT coalesce(min(ordered_at + 0), {start_of_short_run}) FROM runs \
             WHERE last_at - ordered_at > {LONG_RUN_MS} AND last_at >= {end} AND ordered_at + 0 < {start_of_short_run})"
        ));
    }

    /// Adds that the expression `time` lies in the filter's period.
    pub fn filter_period(&mut self, time: &str, filter: &Filter) {
        if let Some(since) = filter.since {
            self.compare(time, ">=", since);
        }
        if let Some(until) = filter.until {
            self.compare(time, "<", until);
        }
    }

    /// Adds that the run, task or host with this alias has a result with one of the statuses, by its counters.
    pub fn has_result_with_status(&mut self, alias: &str, statuses: &[Status]) {
        let alternatives = statuses
            .iter()
            .map(|&status| format!("{alias}.{} > 0", count_column(status)));
        self.any_of(alternatives.collect());
    }

    fn starts_with_any(&mut self, column: &str, patterns: &[Pattern]) {
        let alternatives = patterns
            .iter()
            .map(|pattern| self.like(column, format!("{}%", to_like_pattern(&pattern.text))))
            .collect();
        self.any_of(alternatives);
    }

    pub fn ends_with_any(&mut self, column: &str, separator: &str, patterns: &[Pattern]) {
        let alternatives = patterns
            .iter()
            .map(|pattern| self.ending_with(column, separator, pattern))
            .collect();
        self.any_of(alternatives);
    }

    /// Makes the condition that a pattern matches the whole column, or all that follows one of its separators. With `/`,
    /// `site.yml` matches `/srv/site.yml` but not `/srv/website.yml`.
    fn ending_with(&mut self, column: &str, separator: &str, pattern: &Pattern) -> String {
        if pattern.is_exact {
            return self.matching(column, pattern);
        }
        let with_leading_separator = format!("'{separator}' || {column}");
        self.like(
            &with_leading_separator,
            format!("%{separator}{}", to_like_pattern(&pattern.text)),
        )
    }

    /// Makes the condition that one of the run's inventory sources, which are joined by commas, ends with the pattern.
    fn has_inventory(&mut self, pattern: &Pattern) -> String {
        if pattern.is_exact {
            return self.matching("r.inventory", pattern);
        }
        // Each source is put between a slash and a comma, so that `prod,test` is searched as `/prod,/test,`.
        let sources = "'/' || replace(r.inventory, ',', ',/') || ','";
        let pattern = pattern.text.trim_end_matches([',', '/']).replace(',', ",/");
        self.like(sources, format!("%/{},%", to_like_pattern(&pattern)))
    }
}

/// Makes the expression for whether the run's task `t` is in check mode. A task's own mode wins over its run's.
pub fn task_check_mode(run: RunScope) -> String {
    format!("coalesce(t.check_mode, {})", i64::from(run.check_mode == Some(true)))
}

/// Makes the condition that the run `r` is in this check mode, or has a task that sets it for itself.
fn may_have_task_in_mode(check_mode: bool) -> String {
    let mode = i64::from(check_mode);
    format!(
        "{IS_DRY_RUN} = {mode} OR EXISTS (SELECT 1 FROM tasks t WHERE t.run_key = r.run_key AND t.check_mode = {mode})"
    )
}

/// Makes the hint for the index of changes by host, if the filter names one changed host.
pub fn index_hint_for_changes(filter: &Filter, dialect: &Dialect) -> String {
    if filter.one_changed_host().is_none() {
        return String::new();
    }
    (dialect.index_hint)("changes_by_host")
}

pub fn has_period(filter: &Filter) -> bool {
    filter.since.is_some() || filter.until.is_some()
}

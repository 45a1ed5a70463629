//! What each field of a [`Filter`] means in SQL.

use super::conditions::{Conditions, to_like_pattern};
use crate::db::Dialect;
use crate::model::status::Status;
use crate::query::filter::{Filter, Pattern};
use crate::store::rows::columns::count_column;

/// Whether the run `r` is known to be a dry run.
pub const IS_DRY_RUN: &str = "coalesce(r.check_mode, 0)";

impl Conditions {
    /// Adds the filters that apply to the row of the run `r`, and leaves hidden runs out.
    pub fn filter_runs(&mut self, filter: &Filter) {
        self.add("r.id IS NOT NULL");
        self.equals_any("r.status", &filter.run_status);
        self.equals_any("r.source", &filter.source);
        self.equals_any("r.recap_check", &filter.recap_check);
        self.equals_any(IS_DRY_RUN, &filter.check_mode);
        self.matches_any("r.series", &filter.series);
        self.matches_any("r.series_id", &filter.series_id);
        self.matches_any("r.environment", &filter.environment);
        self.matches_any("r.actor", &filter.actor);
        self.matches_any("r.ci_url", &filter.ci_url);
        self.starts_with_any("r.git_commit", &filter.commit);
        self.matches_any("r.user_name", &filter.user);
        self.matches_any("r.controller", &filter.controller);
        self.ends_with_any("r.playbook", "/", &filter.playbook);

        let inventories = filter
            .inventory
            .iter()
            .map(|pattern| self.has_inventory(pattern))
            .collect();
        self.any_of(inventories);

        for pattern in &filter.labels {
            let is_wanted = self.matching("l.label", pattern);
            self.add(format!(
                "EXISTS (SELECT 1 FROM run_labels l WHERE l.run_key = r.run_key AND {is_wanted})"
            ));
        }
    }

    /// Adds the filters that apply to the task `t` and its kind `k`. If the tasks whose kinds pass the filter have
    /// already been looked up, `matching_tasks` has their numbers.
    pub fn filter_tasks(&mut self, filter: &Filter, matching_tasks: Option<&[u32]>, dialect: &Dialect) {
        self.equals_any("t.number", &filter.task_numbers);
        match matching_tasks {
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

    fn ends_with_any(&mut self, column: &str, separator: &str, patterns: &[Pattern]) {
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

pub fn has_period(filter: &Filter) -> bool {
    filter.since.is_some() || filter.until.is_some()
}

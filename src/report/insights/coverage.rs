//! Keeps track of how much one kind of insight could judge, so that finding nothing is not taken for good news.

use std::collections::BTreeSet;

use super::selection::Selection;
use super::series::Series;
use crate::model::status::Topic;
use crate::phrasing::{plural, some_of};

/// It takes three runs to show a streak of changes, a failure that comes back, or a usual duration.
pub const MIN_RUNS_TO_JUDGE: usize = 3;

const MAX_NAMES_IN_SENTENCE: usize = 3;

pub struct Coverage {
    topic: Topic,
    judged_series_count: usize,
    /// The labels of the series that have too few runs.
    unjudged_series: Vec<String>,
    /// These hosts have too few runs in a series that has enough on other hosts.
    pub(super) hosts_with_few_runs: BTreeSet<String>,
    pub(super) absent_hosts: BTreeSet<String>,
    /// How many runs show no time for any task.
    pub(super) untimed_run_count: usize,
    /// Whether a task in check mode predicted a change in a real run.
    pub(super) has_predicted_changes: bool,
}

impl Coverage {
    pub(super) fn new(topic: Topic) -> Self {
        Self {
            topic,
            judged_series_count: 0,
            unjudged_series: Vec::new(),
            hosts_with_few_runs: BTreeSet::new(),
            absent_hosts: BTreeSet::new(),
            untimed_run_count: 0,
            has_predicted_changes: false,
        }
    }

    /// Notes a series, in which the task or host that was seen most often was seen in `run_count` runs.
    pub(super) fn add_series(&mut self, series: &Series, run_count: usize) {
        if run_count >= MIN_RUNS_TO_JUDGE {
            self.judged_series_count += 1;
        } else {
            self.unjudged_series.push(series.label.clone());
        }
    }

    pub(super) fn has_enough_runs(&self) -> bool {
        self.judged_series_count > 0
    }

    pub(super) fn why_nothing_was_found(&self, selection: &Selection) -> String {
        if selection.looked_at.run_count == 0 {
            return "Nothing to judge: there is no matching run that counts.".to_owned();
        }
        if selection.series.is_empty() {
            return "Nothing to judge: no task in these runs matches. A name must match whole, unless it has a wildcard."
                .to_owned();
        }
        if !self.has_enough_runs() {
            return format!("Too few runs to judge: it takes {}.", self.what_it_takes());
        }

        let good_news = self.topic.empty_message();
        if self.unjudged_series.is_empty() {
            return good_news.to_owned();
        }
        format!(
            "Only {} of {} series could be judged. {good_news}",
            self.judged_series_count,
            selection.series.len()
        )
    }

    pub(super) fn not_judged(&self) -> Vec<String> {
        let mut sentences = Vec::new();
        if !self.unjudged_series.is_empty() {
            sentences.push(format!("Series with too few runs: {}.", listed(&self.unjudged_series)));
        }
        if !self.hosts_with_few_runs.is_empty() {
            sentences.push(format!(
                "Hosts reached in fewer than {MIN_RUNS_TO_JUDGE} runs of their series: {}.",
                listed(&self.hosts_with_few_runs)
            ));
        }
        if !self.absent_hosts.is_empty() {
            sentences.push(format!(
                "Hosts left out because their series has stopped reaching them: {}.",
                listed(&self.absent_hosts)
            ));
        }
        if self.untimed_run_count > 0 {
            sentences.push(format!(
                "No task's time is known in {}.",
                plural(self.untimed_run_count, "run")
            ));
        }
        if self.has_predicted_changes {
            sentences.push("Changes that a task in check mode only predicted are left out.".to_owned());
        }
        sentences
    }

    fn what_it_takes(&self) -> String {
        let condition = match self.topic {
            Topic::Drift => "run a task on a host that is still in it",
            Topic::Flaky => "run a task on the same host",
            Topic::Slow => "show a task's time",
        };
        format!("{MIN_RUNS_TO_JUDGE} runs of one series that {condition}")
    }
}

fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names: Vec<String> = names.into_iter().cloned().collect();
    some_of(&names, names.len(), MAX_NAMES_IN_SENTENCE)
}

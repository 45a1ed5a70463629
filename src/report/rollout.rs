//! Which version each host of a series has, and which hosts have not completed the series lately.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::model::caveat::Caveat;
use crate::model::fleet::{MAX_LISTED_HOSTS, OverdueHost, RolloutGroup, SeriesName};
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::time::Time;
use crate::phrasing::some_of;
use crate::query::filter::{Filter, Pattern};
use crate::query::page::{Page, Paging};
use crate::store::{Reader, Result, SeriesHost, Unjudged};

const MAX_SERIES: usize = 50;
const MAX_NAMED_RUNS: usize = 5;

/// The series that a filter chooses, and what could not be known of them.
#[derive(Default)]
struct Survey {
    /// The latest run of each.
    runs: Vec<Run>,
    caveats: Vec<Caveat>,
    unjudged: Unjudged,
    /// The runs that count as completed although they may have been narrowed.
    unproven_runs: BTreeSet<RunId>,
}

impl Survey {
    fn begin(reader: &mut Reader, filter: &Filter) -> Result<Self> {
        let real_runs = Filter {
            check_mode: vec![false],
            host: Vec::new(),
            ..filter.clone()
        };
        let mut survey = Self::default();
        let series_ids = reader.recent_series(&real_runs, MAX_SERIES + 1)?;
        for series_id in series_ids.iter().take(MAX_SERIES) {
            survey.runs.extend(reader.runs_of_series(series_id, &real_runs, 1)?);
        }
        if series_ids.is_empty() {
            survey
                .caveats
                .push(Caveat::new("no_series", "No series of real runs matches."));
        } else if series_ids.len() > MAX_SERIES {
            let text = format!("Only the {MAX_SERIES} series that ran last were looked at.");
            survey.caveats.push(Caveat::new("too_many", text));
        }
        Ok(survey)
    }

    /// Keeps the hosts that pass the filter.
    fn choose(
        &mut self,
        reader: &mut Reader,
        mut hosts: BTreeMap<String, SeriesHost>,
        filter: &Filter,
    ) -> Result<Vec<NamedHost>> {
        let names = hosts
            .keys()
            .filter(|name| Pattern::allow(&filter.host, name))
            .cloned()
            .collect();
        let mut chosen = Vec::new();
        for name in reader.choose_hosts(names, filter, &mut self.unjudged)? {
            let state = hosts.remove(&name).unwrap_or_default();
            let unproven = state
                .completion
                .as_ref()
                .filter(|completion| !completion.run.are_options_known);
            self.unproven_runs.extend(unproven.map(|completion| completion.run.id));
            chosen.push(NamedHost { name, state });
        }
        Ok(chosen)
    }

    fn into_caveats(mut self) -> Vec<Caveat> {
        if !self.unproven_runs.is_empty() {
            let names: Vec<_> = self.unproven_runs.iter().rev().map(|id| format!("run {id}")).collect();
            let text = format!(
                "These count as completed, but their source does not show whether --tags or --check was given: {}.",
                some_of(&names, names.len(), MAX_NAMED_RUNS)
            );
            self.caveats.push(Caveat::new("options_unknown", text));
        }
        self.caveats.extend(self.unjudged.into_caveats());
        self.caveats
    }
}

struct NamedHost {
    name: String,
    state: SeriesHost,
}

fn name_of_series(reader: &mut Reader, run: &Run) -> Result<SeriesName> {
    Ok(SeriesName {
        series: run.series.clone().unwrap_or_default(),
        series_id: run.series_id.clone().unwrap_or_default(),
        series_label: reader.series_label(run)?.unwrap_or_default(),
        environment: run.metadata.environment.clone(),
        team: run.team.clone(),
    })
}

/// The series that ran last comes first, and in each the version that was completed last.
pub fn rollout(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<Page<RolloutGroup>> {
    let mut survey = Survey::begin(reader, filter)?;
    let mut groups = Vec::new();
    for run in std::mem::take(&mut survey.runs) {
        let series = name_of_series(reader, &run)?;
        let hosts = reader.hosts_of_series(&run)?;
        groups.extend(group_by_version(&series, survey.choose(reader, hosts, filter)?));
    }
    Ok(paging.part_of(groups)?.with_caveats(survey.into_caveats()))
}

struct Version {
    group: RolloutGroup,
    last_ordered_at: Option<Time>,
}

fn group_by_version(series: &SeriesName, hosts: Vec<NamedHost>) -> Vec<RolloutGroup> {
    let mut versions: HashMap<String, Version> = HashMap::new();
    for NamedHost { name, state } in hosts {
        let run = state.completion.as_ref().map(|completion| completion.run.as_ref());
        let variables = state
            .completion
            .as_ref()
            .and_then(|completion| completion.variables.as_deref());
        let identity = (run.map(|run| (&run.git_commit, run.git_dirty)), variables);
        let key = serde_json::to_string(&identity).expect("it is plain data");
        let version = versions.entry(key).or_insert_with(|| Version {
            group: RolloutGroup {
                series: series.clone(),
                git_commit: run.and_then(|run| run.git_commit.clone()),
                git_dirty: run.and_then(|run| run.git_dirty),
                variables: variables.cloned(),
                last_run_id: None,
                last_run_started_at: None,
                host_count: 0,
                hosts: Vec::new(),
                unsettled_host_count: 0,
                unsettled_hosts: Vec::new(),
            },
            last_ordered_at: None,
        });

        let group = &mut version.group;
        if let Some(run) = run
            && (Some(run.ordered_at), Some(run.id)) > (version.last_ordered_at, group.last_run_id)
        {
            version.last_ordered_at = Some(run.ordered_at);
            group.last_run_id = Some(run.id);
            group.last_run_started_at = Some(run.started_at);
        }
        if state.is_unsettled {
            add_host(
                &mut group.unsettled_hosts,
                &mut group.unsettled_host_count,
                name.clone(),
            );
        }
        add_host(&mut group.hosts, &mut group.host_count, name);
    }

    let mut versions: Vec<_> = versions.into_values().collect();
    versions.sort_by_cached_key(|version| {
        let latest_first = Reverse((version.last_ordered_at, version.group.last_run_id));
        (latest_first, version.group.hosts.first().cloned())
    });
    versions.into_iter().map(|version| version.group).collect()
}

fn add_host(names: &mut Vec<String>, count: &mut usize, name: String) {
    *count += 1;
    if names.len() < MAX_LISTED_HOSTS {
        names.push(name);
    }
}

/// The hosts of each series and of its inventory that have not completed it since the filter's time, by name.
pub fn overdue(reader: &mut Reader, filter: &Filter, paging: &Paging) -> Result<Page<OverdueHost>> {
    let mut survey = Survey::begin(reader, filter)?;
    let mut overdue = Vec::new();
    for run in std::mem::take(&mut survey.runs) {
        let series = name_of_series(reader, &run)?;
        let mut hosts = reader.hosts_of_series(&run)?;
        for name in reader.hosts_of_inventory(&run)? {
            hosts.entry(name).or_default();
        }

        for NamedHost { name, state } in survey.choose(reader, hosts, filter)? {
            let completed = state.completion.map(|completion| completion.run);
            let is_in_time = completed
                .as_ref()
                .is_some_and(|run| Some(run.ordered_at) >= filter.completed_since);
            if !is_in_time {
                overdue.push(OverdueHost {
                    name,
                    series: series.clone(),
                    completed_run_id: completed.as_ref().map(|run| run.id),
                    completed_run_started_at: completed.map(|run| run.started_at),
                    unfinished_run_id: state.unfinished_run,
                    outcome: state.outcome,
                });
            }
        }
    }
    Ok(paging.part_of(overdue)?.with_caveats(survey.into_caveats()))
}

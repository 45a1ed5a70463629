//! Groups a series' hosts by the version that each last completed.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::{NamedHost, Survey, name_of_series};
use crate::model::fleet::{MAX_LISTED_HOSTS, RolloutGroup, SeriesName};
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::{Page, Paging};
use crate::store::{Reader, Result};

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

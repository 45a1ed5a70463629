//! `playlog rollout`: shows which version each host of a series has.

use anyhow::Result;
use clap::Args;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::print_entries;
use crate::cli::terminal::style::bold;
use crate::cli::terminal::text::{indent_lines, one_line};
use crate::cli::terminal::time::time_and_age;
use crate::model::fleet::RolloutGroup;
use crate::phrasing::fleet::{commit_with_state, short_commit, variables};
use crate::phrasing::{plural, some_of};
use crate::query::filter;

const MAX_NAMED_HOSTS: usize = 10;

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog rollout\n  playlog rollout --playbook site.yml --environment production")]
pub struct Rollout {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<filter::Rollout>,
    #[command(flatten)]
    target: Target,
}

impl Rollout {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let query = &self.filters.query;
        let mut groups: Vec<RolloutGroup> = Vec::new();
        let fetched = self
            .listing
            .fetch(&client, "/rollout", query, |group| groups.push(group))?;

        let all_series = groups.chunk_by(|group, next| group.series.series_id == next.series.series_id);
        print_entries(&all_series.map(describe_series).collect::<Vec<_>>())?;
        fetched.conclude(&client, "hosts of a series", query)
    }
}

fn describe_series(groups: &[RolloutGroup]) -> String {
    let heading = bold(one_line(&groups[0].series.series_label));
    let versions: Vec<_> = groups.iter().map(describe_version).collect();
    format!("{heading}\n{}", indent_lines(&versions.join("\n")))
}

fn describe_version(group: &RolloutGroup) -> String {
    let heading = one_line(&format!("{}: {}", plural(group.host_count, "host"), version_of(group)));
    let mut lines = vec![one_line(&some_of(&group.hosts, group.host_count, MAX_NAMED_HOSTS))];
    if group.unsettled_host_count > 0 {
        let names = some_of(&group.unsettled_hosts, group.unsettled_host_count, MAX_NAMED_HOSTS);
        lines.push(one_line(&format!(
            "changed since by a run that they did not complete: {names}"
        )));
    }
    format!("{heading}\n{}", indent_lines(&lines.join("\n")))
}

fn version_of(group: &RolloutGroup) -> String {
    let (Some(run_id), Some(started_at)) = (group.last_run_id, group.last_run_started_at) else {
        return "never completed".to_owned();
    };
    let commit = group.git_commit.as_deref().map_or("no known commit", short_commit);
    let mut text = commit_with_state(commit, group.git_dirty);
    if let Some(recorded) = group.variables.as_ref().filter(|recorded| !recorded.is_empty()) {
        text += &format!(", {}", variables(recorded));
    }
    format!("{text} (run {run_id}, {})", time_and_age(started_at))
}

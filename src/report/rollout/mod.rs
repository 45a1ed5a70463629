//! Where the hosts of some series stand: which version each has, and which have not completed the series lately.

mod overdue;
mod versions;

use std::collections::{BTreeMap, BTreeSet};

use crate::model::caveat::Caveat;
use crate::model::fleet::SeriesName;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::phrasing::some_runs;
use crate::query::filter::{Filter, Pattern};
use crate::store::{Reader, Result, SeriesHost, Unjudged};
pub use overdue::overdue;
pub use versions::rollout;

const MAX_SERIES: usize = 50;

/// The series that a filter chooses, and what could not be known of them.
#[derive(Default)]
struct Survey {
    /// The latest run of each.
    runs: Vec<Run>,
    caveats: Vec<Caveat>,
    unjudged: Unjudged,
    chosen_host_count: usize,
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
        survey.caveats.extend(reader.hosts_lost_to_retention(filter)?);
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
        self.chosen_host_count += chosen.len();
        Ok(chosen)
    }

    fn into_caveats(mut self) -> Vec<Caveat> {
        if self.chosen_host_count == 0 && self.caveats.is_empty() {
            let text = "No known host matches. A host becomes known when a play selects it.";
            self.caveats.push(Caveat::new("no_hosts", text));
        }
        if !self.unproven_runs.is_empty() {
            let ids: Vec<_> = self.unproven_runs.into_iter().rev().collect();
            let text = format!(
                "These count as completed, but their source does not show whether --tags or --check was given: {}.",
                some_runs(&ids)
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

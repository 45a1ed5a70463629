//! Keeps the table of predictions true to the stored runs.
//!
//! Each change that a dry run predicted is a row, which names the first later run, dry or real, that settles it. That
//! depends only on the two runs. A dry run that predicts the change again settles the earlier row, so that only a few
//! rows are open however long a change has waited.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::EndedRun;
use super::evidence::Evidence;
use super::predicted::{Predicted, hosts_of_changes, predictions_of};
use super::run_hosts::{HostsByName, all_hosts};
use crate::db::{Driver, Error, FromRow, Result, row, values};
use crate::model::status::RunStatus;
use crate::store::conditions::{Conditions, was_open_before};
use crate::store::joins::PLAY_OF_TASK;
use crate::store::rows::columns::{RunKey, is_running};
use crate::store::rows::failure::Closure;
use crate::store::rows::run::StoredRun;
use crate::store::selected::SelectedHosts;

const LATER_RUNS_PER_QUERY: usize = 16;
/// With more hosts than this, hardly any later run could be passed over for having none of them.
const MAX_HOSTS_TO_SEEK: usize = 50;

/// The numbers of some predictions, by the key of the run that made them.
type Places = BTreeMap<RunKey, Vec<u32>>;

row! {
    struct Place {
        run_key: RunKey,
        number: u32,
        inventory_host: String,
    }
}

pub(super) fn update(db: &mut dyn Driver, removed: &[EndedRun], added: &[EndedRun]) -> Result<()> {
    for run in removed.iter().filter(|run| run.stored.row.metadata.is_dry_run()) {
        db.execute("DELETE FROM predictions WHERE run_key = ?1", &values![run.stored.key])?;
    }
    for run in removed {
        for (key, numbers) in closed_by(db, run)? {
            let mut earlier = Predictions::load(db, key, &numbers)?;
            earlier.close_by_runs_after(db, None)?;
            earlier.save(db)?;
        }
    }

    for run in added {
        if run.stored.row.metadata.is_dry_run() {
            let mut own = Predictions {
                all: predictions_of(db, run, None)?.into_values().collect(),
                run: run.clone(),
            };
            own.close_by_runs_after(db, None)?;
            own.save(db)?;
        }
        close_earlier(db, run)?;
    }
    Ok(())
}

pub(super) fn would_reopen_without(db: &mut dyn Driver, run: &EndedRun) -> Result<bool> {
    for (key, numbers) in closed_by(db, run)? {
        let mut earlier = Predictions::load(db, key, &numbers)?;
        earlier.close_by_runs_after(db, Some(run))?;
        if earlier.has_open() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn closed_by(db: &mut dyn Driver, run: &EndedRun) -> Result<Places> {
    let mut conditions = Conditions::default();
    conditions.compare("w.series_id", "=", run.dry_series_id.as_str());
    conditions.compare("w.closed_at", "=", run.ordered_at);
    conditions.compare("w.closed_by", "=", run.id);
    Ok(by_run(places_where(db, &conditions)?))
}

fn close_earlier(db: &mut dyn Driver, run: &EndedRun) -> Result<()> {
    let mut conditions = Conditions::default();
    conditions.compare("w.series_id", "=", run.dry_series_id.as_str());
    let at = conditions.bind(run.ordered_at);
    let id = conditions.bind(run.id);
    conditions.add(was_open_before("w", &at, &id));
    let mut places = places_where(db, &conditions)?;
    if !places.is_empty() && !had_all_hosts(&run.stored) {
        let hosts = all_hosts(db, run.stored.key)?;
        places.retain(|place| hosts.contains_key(&place.inventory_host));
    }
    if places.is_empty() {
        return Ok(());
    }

    let mut later = LaterRun::read(db, run.clone())?;
    for (key, numbers) in by_run(places) {
        let mut earlier = Predictions::load(db, key, &numbers)?;
        later.close(db, &mut earlier)?;
        earlier
            .all
            .retain(|predicted| predicted.row.closure.closed_by.is_some());
        earlier.save(db)?;
    }
    Ok(())
}

fn places_where(db: &mut dyn Driver, conditions: &Conditions) -> Result<Vec<Place>> {
    let sql = format!(
        "SELECT {} FROM predictions w WHERE {}",
        Place::select_list("w"),
        conditions.clause()
    );
    db.fetch_all(&sql, &conditions.parameters)
}

fn by_run(places: Vec<Place>) -> Places {
    let mut numbers = Places::new();
    for place in places {
        numbers.entry(place.run_key).or_default().push(place.number);
    }
    numbers
}

/// Whether a host that the run lacks has left its series.
fn had_all_hosts(run: &StoredRun) -> bool {
    let row = &run.row;
    row.status == RunStatus::Succeeded && row.metadata.host_limit.is_none() && row.parts.tasks > 0
}

/// Some of one dry run's predictions.
struct Predictions {
    run: EndedRun,
    all: Vec<Predicted>,
}

impl Predictions {
    /// Works out those with these numbers again, as open ones.
    fn load(db: &mut dyn Driver, key: RunKey, numbers: &[u32]) -> Result<Self> {
        let stored = StoredRun::by_key(db, key)?;
        let run = EndedRun::of(&stored).ok_or_else(|| Error::damaged("a prediction of no run"))?;
        let hosts = hosts_of_changes(db, key, numbers)?;
        let mut by_number = predictions_of(db, &run, Some(&hosts))?;
        let all = numbers.iter().filter_map(|number| by_number.remove(number)).collect();
        Ok(Self { run, all })
    }

    fn has_open(&self) -> bool {
        self.all
            .iter()
            .any(|predicted| predicted.row.closure.closed_by.is_none())
    }

    fn open_hosts(&self) -> BTreeSet<&str> {
        let rows = self.all.iter().map(|predicted| &predicted.row);
        let open = rows.filter(|row| row.closure.closed_by.is_none());
        open.map(|row| row.inventory_host.as_str()).collect()
    }

    /// Goes through the runs after `start`, or after the predictions' own, until none is left open.
    fn close_by_runs_after(&mut self, db: &mut dyn Driver, start: Option<&EndedRun>) -> Result<()> {
        let mut last = start.unwrap_or(&self.run).clone();
        while self.has_open() {
            let runs = runs_after(db, &last, &self.open_hosts())?;
            let Some(last_read) = runs.last() else {
                return Ok(());
            };
            last = last_read.clone();
            for run in runs {
                if self.has_open() {
                    LaterRun::read(db, run)?.close(db, self)?;
                }
            }
        }
        Ok(())
    }

    fn save(self, db: &mut dyn Driver) -> Result<()> {
        db.upsert(
            &["run_key", "number"],
            self.all.into_iter().map(|predicted| predicted.row),
        )
    }
}

/// The next few runs of this one's playbook and environment that have ended, dry or real. It passes over those that can
/// show nothing about any of the hosts.
fn runs_after(db: &mut dyn Driver, run: &EndedRun, hosts: &BTreeSet<&str>) -> Result<Vec<EndedRun>> {
    let row = &run.stored.row;
    let mut runs = Vec::new();
    for is_dry_run in [true, false] {
        let mut conditions = Conditions::default();
        let series_id = row.metadata.series_id_in_mode(row.team.as_ref(), is_dry_run);
        conditions.compare("r.series_id", "=", series_id);
        let at = conditions.bind(run.ordered_at);
        let id = conditions.bind(run.id);
        conditions.add(format!("(r.ordered_at, r.id) > ({at}, {id}) AND r.id IS NOT NULL"));
        conditions.add(format!("NOT {}", is_running("r.status")));
        if hosts.len() <= MAX_HOSTS_TO_SEEK {
            let names: Vec<_> = hosts.iter().map(|&host| conditions.bind(host)).collect();
            conditions.add(format!(
                "(r.has_host_limit = 0 OR EXISTS (SELECT 1 FROM run_hosts h \
                 WHERE h.name IN ({}) AND h.started_at = r.ordered_at AND h.run_key = r.run_key))",
                names.join(", ")
            ));
        }
        let sql = format!(
            "SELECT {} FROM runs r WHERE {} ORDER BY r.ordered_at, r.id LIMIT {LATER_RUNS_PER_QUERY}",
            StoredRun::select_list("r"),
            conditions.clause()
        );
        let stored: Vec<StoredRun> = db.fetch_all(&sql, &conditions.parameters)?;
        runs.extend(stored.iter().filter_map(EndedRun::of));
    }
    runs.sort_by_key(|later| (later.ordered_at, later.id));
    runs.truncate(LATER_RUNS_PER_QUERY);
    Ok(runs)
}

/// A run that may settle earlier predictions.
struct LaterRun {
    run: EndedRun,
    evidence: Evidence,
    hosts: HostsByName,
    own_prediction_ids: HashSet<i64>,
    /// The hosts that its plays selected, with those that they never started on.
    selected: SelectedHosts,
    /// The names of the plays that ran on any host. With a broken inventory, a play has none.
    plays_with_hosts: HashSet<String>,
}

impl LaterRun {
    fn read(db: &mut dyn Driver, run: EndedRun) -> Result<Self> {
        let hosts = all_hosts(db, run.stored.key)?;
        let own = predictions_of(db, &run, None)?.into_values();
        let sql = format!(
            "SELECT DISTINCT coalesce(p.name, '') FROM tasks t JOIN plays p ON {PLAY_OF_TASK} \
             WHERE t.run_key = ?1 AND t.first_result IS NOT NULL"
        );
        let plays: Vec<String> = db.fetch_column(&sql, &values![run.stored.key])?;
        Ok(Self {
            selected: SelectedHosts::load(db, run.stored.key)?,
            plays_with_hosts: plays.into_iter().collect(),
            evidence: Evidence::new(run.stored.clone()),
            hosts,
            own_prediction_ids: own.map(|predicted| predicted.row.prediction_id).collect(),
            run,
        })
    }

    fn close(&mut self, db: &mut dyn Driver, earlier: &mut Predictions) -> Result<()> {
        let lacks_only_retired_hosts = self.has_same_hosts_as(db, &earlier.run)?;
        for Predicted { row, task } in &mut earlier.all {
            if row.closure.closed_by.is_some() {
                continue;
            }
            row.is_repeated = self.own_prediction_ids.contains(&row.prediction_id);
            let is_settled = match self.hosts.get(&row.inventory_host) {
                Some(&host) => row.is_repeated || self.evidence.settles(db, host, task)?,
                None => {
                    let has_play_run = self.plays_with_hosts.contains(task.play.as_deref().unwrap_or_default());
                    let is_selected = self.selected.by_name.contains_key(&row.inventory_host);
                    lacks_only_retired_hosts && has_play_run && !is_selected
                }
            };
            if is_settled {
                row.closure = Closure::by(self.run.id, self.run.ordered_at);
            }
        }
        Ok(())
    }

    /// Whether this run had every host that the earlier one's playbook and inventory still have.
    fn has_same_hosts_as(&self, db: &mut dyn Driver, earlier: &EndedRun) -> Result<bool> {
        let before = &earlier.stored.row.metadata;
        let after = &self.run.stored.row.metadata;
        let is_whole_run_of_the_same = had_all_hosts(&self.run.stored)
            && self.evidence.is_known_to_be_full()
            && before.playbook_file_name() == after.playbook_file_name()
            && before.inventory_id(None) == after.inventory_id(None);
        if !is_whole_run_of_the_same {
            return Ok(false);
        }
        // A play with `hosts: "{{ target }}"` narrows its run without a limit.
        Ok(host_patterns_of(db, earlier)?.is_subset(&host_patterns_of(db, &self.run)?))
    }
}

fn host_patterns_of(db: &mut dyn Driver, run: &EndedRun) -> Result<HashSet<String>> {
    let sql = "SELECT DISTINCT host_pattern FROM plays WHERE run_key = ?1 AND host_pattern IS NOT NULL";
    let patterns: Vec<String> = db.fetch_column(sql, &values![run.stored.key])?;
    Ok(patterns.into_iter().collect())
}

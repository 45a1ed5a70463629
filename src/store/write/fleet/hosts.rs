//! Keeps `unfinished_hosts` and `latest_runs` true to the stored runs.

use std::collections::HashSet;

use crate::db::{Driver, Result, row, values};
use crate::model::id::RunId;
use crate::model::time::Time;
use crate::store::conditions::{Conditions, NAMES_PER_QUERY};
use crate::store::outcomes::{HostEnd, Outcomes};
use crate::store::rows::columns::{RunKey, is_running};
use crate::store::rows::hosts::{LatestRunRow, UnfinishedHostRow};
use crate::store::rows::parts::{HostRow, insert_parts};
use crate::store::rows::run::StoredRun;

/// What a host has a latest run in.
#[derive(Clone)]
enum Scope {
    /// The host completed the run.
    Series(String),
    /// The run selected the host.
    Inventory(String),
}

/// The hosts whose latest run in a scope has been removed.
struct Gap {
    scope: Scope,
    hosts: Vec<String>,
    removed_at: Time,
    removed_id: RunId,
}

row! {
    struct HostName {
        host: String,
    }
}

row! {
    struct RunOfHost {
        host: String,
        run_key: RunKey,
        id: RunId,
        ordered_at: Time,
    }
}

pub(super) fn update(db: &mut dyn Driver, removed: &[StoredRun], added: &[StoredRun]) -> Result<()> {
    let mut gaps = Vec::new();
    for run in removed {
        db.execute("DELETE FROM unfinished_hosts WHERE run_key = ?1", &values![run.key])?;
        for scope in Scope::all_of(run) {
            let sql = "DELETE FROM latest_runs WHERE scope_id = ?1 AND run_key = ?2 RETURNING host";
            gaps.push(Gap {
                hosts: db.fetch_column(sql, &values![scope.id(), run.key])?,
                scope,
                removed_at: run.row.ordered_at(),
                removed_id: run.row.visible_id(),
            });
        }
    }
    for run in added {
        add_run(db, run)?;
    }
    // A run that was only changed has taken its places again, and leaves nothing to look for.
    for gap in gaps {
        gap.fill(db)?;
    }
    Ok(())
}

fn add_run(db: &mut dyn Driver, run: &StoredRun) -> Result<()> {
    let Outcomes { hosts, idle_hosts, .. } = Outcomes::of(db, run)?;
    let series_id = run.row.series_id();
    let mut changed_hosts = HashSet::new();
    let is_narrowed = run.row.metadata.is_narrowed() && !run.row.metadata.is_dry_run();
    if is_narrowed || hosts.iter().any(|host| host.end != HostEnd::Completed) {
        let sql = "SELECT DISTINCT host FROM changes WHERE run_key = ?1";
        changed_hosts.extend(db.fetch_column::<String>(sql, &values![run.key])?);
    }
    let mut unfinished = Vec::new();
    for host in &hosts {
        let outcome = match host.end {
            // Such a host has a part of this run's version.
            HostEnd::Completed if is_narrowed && changed_hosts.contains(&host.name) => None,
            HostEnd::Completed => continue,
            HostEnd::Unfinished(outcome) => Some(outcome),
            HostEnd::InDoubt => None,
        };
        unfinished.push(UnfinishedHostRow {
            host: host.name.clone(),
            run_ordered_at: run.row.ordered_at(),
            series_id: series_id.clone(),
            outcome,
            has_changed: changed_hosts.contains(&host.name),
        });
    }
    // With no series, these rows only keep the hosts known in their inventory.
    unfinished.extend(idle_hosts.iter().map(|name| UnfinishedHostRow {
        host: name.clone(),
        run_ordered_at: run.row.ordered_at(),
        series_id: None,
        outcome: None,
        has_changed: false,
    }));
    insert_parts(db, run.key, unfinished)?;

    for scope in Scope::all_of(run) {
        let is_inventory = matches!(scope, Scope::Inventory(_));
        let in_scope = hosts
            .iter()
            .filter(|host| is_inventory || host.end == HostEnd::Completed);
        let mut names: Vec<_> = in_scope.map(|host| host.name.clone()).collect();
        if is_inventory {
            names.extend_from_slice(&idle_hosts);
        }
        let id = run.row.visible_id();
        let ordered_at = run.row.ordered_at();
        let outdated = scope.hosts_behind(db, names, ordered_at, id)?;
        let run_key = run.key;
        scope.save(
            db,
            outdated.into_iter().map(|host| RunOfHost {
                host,
                run_key,
                id,
                ordered_at,
            }),
        )?;
    }
    Ok(())
}

impl Scope {
    fn all_of(run: &StoredRun) -> Vec<Self> {
        let series_id = run.row.series_id().filter(|_| run.row.can_be_completed());
        let mut scopes = Vec::new();
        scopes.extend(series_id.map(Self::Series));
        scopes.extend(run.row.inventory_id().map(Self::Inventory));
        scopes
    }

    fn id(&self) -> &str {
        match self {
            Self::Series(id) | Self::Inventory(id) => id,
        }
    }

    /// Keeps those of the hosts that have no latest run yet, or one before this place in history.
    fn hosts_behind(&self, db: &mut dyn Driver, mut hosts: Vec<String>, at: Time, id: RunId) -> Result<Vec<String>> {
        let sql = "SELECT host FROM latest_runs WHERE scope_id = ?1 AND (ordered_at, run_id) >= (?2, ?3) AND host IN";
        let rows: Vec<HostName> = db.fetch_all_in(sql, &values![self.id(), at, id], hosts.iter().cloned())?;
        let up_to_date: HashSet<_> = rows.into_iter().map(|row| row.host).collect();
        hosts.retain(|host| !up_to_date.contains(host));
        Ok(hosts)
    }

    fn save(&self, db: &mut dyn Driver, runs: impl IntoIterator<Item = RunOfHost>) -> Result<()> {
        let rows = runs.into_iter().map(|run| LatestRunRow {
            scope_id: self.id().to_owned(),
            host: run.host,
            is_inventory: matches!(self, Self::Inventory(_)),
            run_key: run.run_key,
            run_id: run.id,
            ordered_at: run.ordered_at,
        });
        db.upsert(&["scope_id", "host"], rows)
    }
}

/// A table `h` with a row for each run of a host.
struct HostTable {
    name: &'static str,
    host_column: &'static str,
    time_column: &'static str,
}

const RUN_HOSTS: HostTable = HostTable {
    name: "run_hosts",
    host_column: "h.name",
    time_column: "h.started_at",
};
const UNFINISHED_HOSTS: HostTable = HostTable {
    name: "unfinished_hosts",
    host_column: "h.host",
    time_column: "h.ordered_at",
};

impl Gap {
    fn fill(mut self, db: &mut dyn Driver) -> Result<()> {
        let hosts = std::mem::take(&mut self.hosts);
        let hosts = self.scope.hosts_behind(db, hosts, self.removed_at, self.removed_id)?;
        for names in hosts.chunks(NAMES_PER_QUERY) {
            let mut found = match &self.scope {
                Scope::Series(_) => {
                    let is_completed = format!(
                        "r.series_id = ?1 AND r.can_be_completed = 1 AND NOT {} AND {} AND NOT EXISTS \
                         (SELECT 1 FROM unfinished_hosts u WHERE u.run_key = h.run_key AND u.host = h.name)",
                        is_running("r.status"),
                        HostRow::TOOK_PART
                    );
                    self.latest_in(db, &RUN_HOSTS, &is_completed, names)?
                }
                Scope::Inventory(_) => {
                    let is_selected = format!("r.inventory_id = ?1 AND NOT {}", is_running("r.status"));
                    let took_part = format!("{is_selected} AND {}", HostRow::TOOK_PART);
                    let mut found = self.latest_in(db, &RUN_HOSTS, &took_part, names)?;
                    found.extend(self.latest_in(db, &UNFINISHED_HOSTS, &is_selected, names)?);
                    found
                }
            };
            found.sort_by(|a, b| (&a.host, b.ordered_at, b.id).cmp(&(&b.host, a.ordered_at, a.id)));
            found.dedup_by(|older, latest| older.host == latest.host);
            self.scope.save(db, found)?;
        }
        Ok(())
    }

    /// Each host's latest run up to the removed one that meets `condition`, in which `?1` is the scope's id.
    fn latest_in(
        &self,
        db: &mut dyn Driver,
        table: &HostTable,
        condition: &str,
        hosts: &[String],
    ) -> Result<Vec<RunOfHost>> {
        let HostTable {
            name,
            host_column,
            time_column,
        } = table;
        let mut conditions = Conditions::default();
        conditions.bind(self.scope.id());
        let removed_at = conditions.bind(self.removed_at);
        let names = conditions.names_table(hosts);
        let sql = format!(
            "{names} SELECT names.name AS host, latest.run_key, latest.id, latest.ordered_at \
             FROM names CROSS JOIN runs latest WHERE latest.run_key = ( \
                 SELECT h.run_key FROM {name} h CROSS JOIN runs r \
                 WHERE {host_column} = names.name AND {time_column} <= {removed_at} \
                 AND r.run_key = h.run_key AND r.id IS NOT NULL AND {condition} \
                 ORDER BY {time_column} DESC, r.id DESC LIMIT 1)"
        );
        db.fetch_all(&sql, &conditions.parameters)
    }
}

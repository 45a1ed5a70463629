//! Judges which of a run's hosts got to its end. This is the only code that does.
//!
//! The callback names the hosts that were interrupted or not started. For any other source, and for a controller that was
//! killed, the results show only a part of that, and the other hosts are left in doubt.

use std::collections::HashSet;

use super::conditions::is_selected_by;
use super::rows::parts::HostRow;
use super::rows::run::StoredRun;
use super::selected::SelectedHosts;
use crate::db::{Driver, FromRow, Result, row, values};
use crate::model::status::{HostOutcome, RunStatus, Status};

#[derive(Clone, Copy, PartialEq)]
pub enum HostEnd {
    Completed,
    Unfinished(HostOutcome),
    /// It has not failed, and nothing shows whether it had all of its tasks.
    InDoubt,
}

pub struct JudgedHost {
    pub name: String,
    /// A host that has no result and no recap row has no number in the run.
    pub number: Option<u32>,
    pub end: HostEnd,
}

pub struct Outcomes {
    pub hosts: Vec<JudgedHost>,
    /// The hosts that a play selected, and had no task for.
    pub idle_hosts: Vec<String>,
    /// Whether the source has said which hosts were not started.
    pub is_final: bool,
    pub unknown_plays: Vec<String>,
}

row! {
    struct HostState {
        number: u32,
        name: String,
        status: Status,
        ignored_unreachable: i64,
    }
}

/// What is true of a host that has not failed, unless the source says otherwise of it.
enum Others {
    All(HostEnd),
    /// The run stopped while the hosts with these numbers were in a play.
    Stopped(HashSet<u32>),
}

impl Outcomes {
    pub fn of(db: &mut dyn Driver, run: &StoredRun) -> Result<Self> {
        let mut selected = SelectedHosts::default();
        if run.row.parts.selections > 0 {
            selected = SelectedHosts::load(db, run.key)?;
        }
        let others = judge_others(db, run, &selected)?;

        let sql = format!(
            "SELECT {} FROM run_hosts h WHERE h.run_key = ?1 AND {} ORDER BY h.number",
            HostState::select_list("h"),
            HostRow::TOOK_PART
        );
        let rows: Vec<HostState> = db.fetch_all(&sql, &values![run.key])?;
        let mut hosts = Vec::new();
        for row in rows {
            let reported = selected.by_name.remove(&row.name).and_then(|host| host.outcome);
            let end = match (row.status, reported) {
                (Status::Failed, _) => HostEnd::Unfinished(HostOutcome::Failed),
                (Status::Unreachable, _) => HostEnd::Unfinished(HostOutcome::Unreachable),
                (_, Some(outcome)) => HostEnd::Unfinished(outcome),
                // With `ignore_unreachable`, it gets to the end without having had its tasks.
                (_, None) if row.ignored_unreachable > 0 => HostEnd::InDoubt,
                (_, None) => others.end_of(row.number),
            };
            hosts.push(JudgedHost {
                name: row.name,
                number: Some(row.number),
                end,
            });
        }

        // A selected host with no result may simply have had no task, unless its run broke off without a last word.
        let has_broken_off = matches!(others, Others::Stopped(_));
        let mut idle_hosts = Vec::new();
        for (name, host) in selected.by_name {
            match host.outcome.or(has_broken_off.then_some(HostOutcome::NotStarted)) {
                Some(outcome) => hosts.push(JudgedHost {
                    name,
                    number: None,
                    end: HostEnd::Unfinished(outcome),
                }),
                None => idle_hosts.push(name),
            }
        }
        Ok(Self {
            hosts,
            idle_hosts,
            is_final: selected.is_final,
            unknown_plays: selected.unknown_plays,
        })
    }
}

impl Others {
    fn end_of(&self, host_number: u32) -> HostEnd {
        match self {
            Self::All(end) => *end,
            Self::Stopped(in_play) if in_play.contains(&host_number) => HostEnd::Unfinished(HostOutcome::Interrupted),
            Self::Stopped(_) => HostEnd::InDoubt,
        }
    }
}

fn judge_others(db: &mut dyn Driver, run: &StoredRun, selected: &SelectedHosts) -> Result<Others> {
    let have_completed = match run.row.status {
        RunStatus::Running => false,
        _ if selected.is_final => selected.unknown_plays.is_empty(),
        RunStatus::Succeeded => true,
        RunStatus::Failed => went_on_after_failures(db, run)?,
        // It reached its recap, and a part of its log was not understood.
        RunStatus::Incomplete if run.row.has_recap() => false,
        RunStatus::Aborted | RunStatus::Incomplete => return Ok(Others::Stopped(hosts_in_last_play(db, run)?)),
    };
    Ok(Others::All(if have_completed {
        HostEnd::Completed
    } else {
        HostEnd::InDoubt
    }))
}

/// Other hosts' failures may have stopped the playbook, as under `serial` or `any_errors_fatal`. They did not if a task
/// ran after the last one of any failed host, which counts its `always` tasks too.
fn went_on_after_failures(db: &mut dyn Driver, run: &StoredRun) -> Result<bool> {
    let failed_hosts = "SELECT h.number FROM run_hosts h WHERE h.run_key = ?1 AND h.status IN (?2, ?3)";
    let sql = format!(
        "SELECT (SELECT max(number) FROM tasks WHERE run_key = ?1 AND first_result IS NOT NULL) > max(x.task_no) \
         FROM results x WHERE x.run_key = ?1 AND {}",
        is_selected_by("x.host_no", failed_hosts)
    );
    let went_on: Option<bool> = db.fetch_value(&sql, &values![run.key, Status::Failed, Status::Unreachable])?;
    Ok(went_on == Some(true))
}

fn hosts_in_last_play(db: &mut dyn Driver, run: &StoredRun) -> Result<HashSet<u32>> {
    let sql = "SELECT DISTINCT x.host_no FROM results x WHERE x.run_key = ?1 \
        AND x.number >= (SELECT min(t.first_result) FROM tasks t WHERE t.run_key = ?1 AND t.play_no = ?2)";
    let numbers: Vec<u32> = db.fetch_column(sql, &values![run.key, run.row.parts.plays])?;
    Ok(numbers.into_iter().collect())
}

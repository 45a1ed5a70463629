//! Finds the changes that one dry run predicted.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};

use super::EndedRun;
use super::found::{NameRow, describe_task};
use super::results::{SelectedTasks, TaskSelector};
use crate::db::{Driver, Error, FromRow, Result, row};
use crate::model::series::id_of;
use crate::model::subjects::subject_on_any_host;
use crate::store::conditions::Conditions;
use crate::store::joins::{HOST_OF_RESULT, PLAY_OF_TASK, RESULT_OF_CHANGE, TASK_OF_RESULT};
use crate::store::rows::changes::{ChangeRow, PredictionRow};
use crate::store::rows::columns::RunKey;
use crate::store::rows::failure::{Closure, FailedTask};

pub struct Predicted {
    pub row: PredictionRow,
    /// All by which its task is recognised in another run.
    pub task: FailedTask,
}

row! {
    struct JoinedChange {
        change: ChangeRow,
        task: NameRow,
        host_no: u32,
        inventory_host: String,
    }
}

/// The run's predictions by the numbers of their changes, all of them open. A real run has none.
///
/// `hosts` may give the numbers of the only hosts that are wanted.
pub(super) fn predictions_of(
    db: &mut dyn Driver,
    run: &EndedRun,
    hosts: Option<&[u32]>,
) -> Result<BTreeMap<u32, Predicted>> {
    let mut found = BTreeMap::new();
    let metadata = &run.stored.row.metadata;
    if !metadata.is_dry_run() {
        return Ok(found);
    }

    let mut namesakes_by_name: HashMap<NameRow, SelectedTasks> = HashMap::new();
    let mut count_by_id: HashMap<String, usize> = HashMap::new();
    for joined in changes_in_check_mode(db, run, hosts)? {
        let namesakes = match namesakes_by_name.entry(joined.task.clone()) {
            Entry::Occupied(cached) => cached.into_mut(),
            Entry::Vacant(entry) => {
                let NameRow { play, name } = joined.task.clone();
                entry.insert(SelectedTasks::load(
                    db,
                    run.stored.key,
                    &TaskSelector::Name { play, name },
                    hosts,
                )?)
            }
        };
        let results = namesakes.results_of(joined.host_no);
        let index = results.binary_search_by_key(&joined.change.result, |result| result.number);
        let index = index.map_err(|_| Error::damaged("a change of no result"))?;
        let task = describe_task(metadata, &joined.task, &results[index], &results[..index]);

        let task_id = id_of(&[
            &run.series_id,
            task.play.as_deref().unwrap_or_default(),
            task.name.as_deref().unwrap_or_default(),
            &task.count_by_name.to_string(),
        ]);
        let subject = joined.change.subject.as_deref();
        let on_host = id_of(&[
            &task_id,
            subject.unwrap_or_default(),
            &joined.inventory_host,
            &joined.change.host,
        ]);
        // The items of a loop may have one subject, or none.
        let count = count_by_id.entry(on_host.clone()).or_default();
        *count += 1;
        let count = count.to_string();
        let shared_subject = subject_on_any_host(subject, &joined.inventory_host);
        let diff = joined.change.diff_digest.unwrap_or_default().to_string();

        let row = PredictionRow {
            run_key: run.stored.key,
            number: joined.change.number,
            prediction_id: number_of(&[&on_host, &count]),
            group_id: number_of(&[&task_id, &shared_subject, &count, &diff]),
            series_id: run.series_id.clone(),
            run_id: run.id,
            ordered_at: run.ordered_at,
            inventory_host: joined.inventory_host,
            closure: Closure::OPEN,
            is_repeated: false,
        };
        found.insert(row.number, Predicted { row, task });
    }
    Ok(found)
}

/// The numbers of the hosts for which some of a run's changes were made.
pub(super) fn hosts_of_changes(db: &mut dyn Driver, key: RunKey, numbers: &[u32]) -> Result<Vec<u32>> {
    let mut conditions = Conditions::default();
    conditions.compare("c.run_key", "=", key);
    conditions.is_among("c.number", numbers, db.dialect());
    let sql = format!(
        "SELECT DISTINCT x.host_no FROM changes c CROSS JOIN results x \
         WHERE {RESULT_OF_CHANGE} AND {}",
        conditions.clause()
    );
    db.fetch_column(&sql, &conditions.parameters)
}

/// A task with `check_mode: false` makes its changes even in a dry run.
fn changes_in_check_mode(db: &mut dyn Driver, run: &EndedRun, hosts: Option<&[u32]>) -> Result<Vec<JoinedChange>> {
    let mut conditions = Conditions::default();
    conditions.compare("c.run_key", "=", run.stored.key);
    if let Some(hosts) = hosts {
        conditions.is_listed("x.host_no", hosts, db.dialect());
    }
    let sql = format!(
        "SELECT {}, p.name AS play, k.name, x.host_no, h.name AS inventory_host FROM changes c \
         LEFT JOIN results x ON {RESULT_OF_CHANGE} \
         LEFT JOIN run_hosts h ON {HOST_OF_RESULT} \
         LEFT JOIN tasks t ON {TASK_OF_RESULT} \
         LEFT JOIN task_kinds k ON k.id = t.kind_id \
         LEFT JOIN plays p ON {PLAY_OF_TASK} \
         WHERE {} AND coalesce(t.check_mode, 1) = 1 ORDER BY c.number",
        ChangeRow::select_list("c"),
        conditions.clause()
    );
    db.fetch_all(&sql, &conditions.parameters)
}

/// A digest that takes half the room of an id's text.
fn number_of(parts: &[&str]) -> i64 {
    u64::from_str_radix(&id_of(parts), 16).expect("an id is 16 hex digits") as i64
}

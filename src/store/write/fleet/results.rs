//! Reads each host's results of the tasks that have one name, or one place in the source.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use crate::db::{Driver, Result, row, values};
use crate::model::status::Status;
use crate::store::conditions::Conditions;
use crate::store::joins::PLAY_OF_TASK;
use crate::store::rows::columns::RunKey;

/// Joins a run's tasks `t` with their plays `p`. A condition must join their kinds `k`.
pub fn tasks_with_names() -> String {
    format!("tasks t CROSS JOIN task_kinds k JOIN plays p ON {PLAY_OF_TASK}")
}

/// Selects tasks in the plays that have one name.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum TaskSelector {
    Name {
        play: Option<String>,
        name: Option<String>,
    },
    /// These may be in any file, since a path differs from one checkout to the next.
    Line {
        play: Option<String>,
        line: u32,
    },
}

#[derive(Default)]
pub struct SelectedTasks {
    /// The number of the last of them, if there is any.
    pub last_number: Option<u32>,
    /// Each host's results of them, in order.
    results_by_host: HashMap<u32, Vec<TaskResult>>,
}

pub struct TaskResult {
    pub number: u32,
    pub status: Status,
    pub is_unreachable: bool,
    pub task: Rc<SelectedTask>,
}

row! {
    pub struct SelectedTask {
        number: u32,
        first_result: Option<u32>,
        last_result: Option<u32>,
        pub action: Option<String>,
        pub path: Option<String>,
        pub line: Option<u32>,
        pub tags: Option<Vec<String>>,
        pub handler: bool,
        pub check_mode: Option<bool>,
    }
}

row! {
    struct ShortResult {
        host_no: u32,
        number: u32,
        status: Status,
        unreachable: bool,
    }
}

impl SelectedTasks {
    /// `hosts` may give the numbers of the only hosts that are wanted.
    pub fn load(db: &mut dyn Driver, key: RunKey, selector: &TaskSelector, hosts: Option<&[u32]>) -> Result<Self> {
        let mut conditions = Conditions::default();
        conditions.compare("t.run_key", "=", key);
        conditions.add("k.id = t.kind_id");
        let play = match selector {
            TaskSelector::Name { play, name } => {
                conditions.compare("coalesce(k.name, '')", "=", name.as_deref().unwrap_or_default());
                play
            }
            TaskSelector::Line { play, line } => {
                conditions.compare("k.line", "=", *line);
                play
            }
        };
        conditions.compare("coalesce(p.name, '')", "=", play.as_deref().unwrap_or_default());
        let tasks = tasks_with_names();
        let sql = format!(
            "SELECT t.number, t.first_result, t.last_result, k.action, k.path, k.line, k.tags, k.handler, t.check_mode \
             FROM {tasks} WHERE {} ORDER BY t.number",
            conditions.clause()
        );

        let hosts: Option<HashSet<u32>> = hosts.map(|hosts| hosts.iter().copied().collect());
        let mut tasks = Self::default();
        for task in db.fetch_all::<SelectedTask>(&sql, &conditions.parameters)? {
            tasks.last_number = Some(task.number);
            tasks.add_results(db, key, Rc::new(task), hosts.as_ref())?;
        }
        for results in tasks.results_by_host.values_mut() {
            results.sort_by_key(|result| result.number);
        }
        Ok(tasks)
    }

    /// This is no join, because PostgreSQL has no statistics on a run that has just arrived, and plans one badly.
    fn add_results(
        &mut self,
        db: &mut dyn Driver,
        key: RunKey,
        task: Rc<SelectedTask>,
        hosts: Option<&HashSet<u32>>,
    ) -> Result<()> {
        let sql = "SELECT host_no, number, status, unreachable FROM results \
            WHERE run_key = ?1 AND number BETWEEN ?2 AND ?3 AND task_no = ?4";
        let parameters = values![key, task.first_result, task.last_result, task.number];
        db.for_each(sql, &parameters, |row: ShortResult| {
            if hosts.is_none_or(|hosts| hosts.contains(&row.host_no)) {
                self.results_by_host.entry(row.host_no).or_default().push(TaskResult {
                    number: row.number,
                    status: row.status,
                    is_unreachable: row.unreachable,
                    task: Rc::clone(&task),
                });
            }
        })
    }

    pub fn results_of(&self, host_number: u32) -> &[TaskResult] {
        self.results_by_host.get(&host_number).map_or(&[], Vec::as_slice)
    }
}

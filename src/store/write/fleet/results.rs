//! Reads each host's results of the tasks that have one name, or one place in the source.

use std::collections::HashMap;

use crate::db::{Driver, Result, row};
use crate::model::status::Status;
use crate::store::conditions::Conditions;
use crate::store::rows::columns::RunKey;

/// Joins a run's tasks `t` with their plays `p`. A condition must join their kinds `k`.
pub const TASKS_WITH_NAMES: &str =
    "tasks t CROSS JOIN task_kinds k JOIN plays p ON p.run_key = t.run_key AND p.number = t.play_no";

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

row! {
    pub struct TaskResult {
        pub host as "host_no": u32,
        pub number: u32,
        pub status: Status,
        pub is_unreachable as "unreachable": bool,
        pub action: Option<String>,
        pub path: Option<String>,
        pub line: Option<u32>,
        pub tags: Option<Vec<String>>,
        pub handler: bool,
        pub check_mode: Option<bool>,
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
        let is_selected = conditions.clause();

        let sql = format!("SELECT max(t.number) FROM {TASKS_WITH_NAMES} WHERE {is_selected}");
        let mut tasks = Self {
            last_number: db.fetch_value(&sql, &conditions.parameters)?,
            ..Self::default()
        };

        if let Some(hosts) = hosts {
            conditions.is_among("x.host_no", hosts, db.dialect());
        }
        let is_selected = conditions.clause();
        let sql = format!(
            "SELECT x.host_no, x.number, x.status, x.unreachable, k.action, k.path, k.line, k.tags, k.handler, t.check_mode \
             FROM {TASKS_WITH_NAMES} CROSS JOIN results x \
             WHERE {is_selected} AND x.run_key = t.run_key AND x.number BETWEEN t.first_result AND t.last_result \
             AND x.task_no = t.number ORDER BY x.number"
        );
        for result in db.fetch_all::<TaskResult>(&sql, &conditions.parameters)? {
            tasks.results_by_host.entry(result.host).or_default().push(result);
        }
        Ok(tasks)
    }

    pub fn results_of(&self, host_number: u32) -> &[TaskResult] {
        self.results_by_host.get(&host_number).map_or(&[], Vec::as_slice)
    }
}

//! Reports that are computed from the store's queries: failures, comparisons, insights, the grid, exports and progress.
//!
//! As in `model::objects`, the structs are the API's JSON, so a field may be added but never renamed or removed.

mod alignment;
pub mod check;
pub mod comparison;
pub mod export;
pub mod failures;
pub mod grid;
pub mod insights;
pub mod progress;
pub mod retry;
pub mod rollout;
pub mod search;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::fleet::MAX_LISTED_HOSTS;
use crate::model::objects::ResultSummary;
use crate::phrasing::{UNNAMED_TASK, some_of};
use crate::store::TaskOutline;

/// The task that a row of a report is about.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TaskName {
    pub play: Option<String>,
    /// The name as Ansible's banner prints it, with the role's prefix.
    pub task: Option<String>,
    pub role: Option<String>,
    pub action: Option<String>,
    pub path: Option<String>,
    pub line: Option<u32>,
}

impl TaskName {
    pub fn label(&self) -> &str {
        self.task.as_deref().unwrap_or(UNNAMED_TASK)
    }
}

impl From<&TaskOutline> for TaskName {
    fn from(task: &TaskOutline) -> Self {
        Self {
            play: task.play.as_deref().map(str::to_owned),
            task: task.kind.name.clone(),
            role: task.kind.role.clone(),
            action: task.kind.action.clone(),
            path: task.kind.path.clone(),
            line: task.kind.line,
        }
    }
}

impl From<&ResultSummary> for TaskName {
    fn from(result: &ResultSummary) -> Self {
        Self {
            play: result.play.clone(),
            task: result.task.clone(),
            role: result.role.clone(),
            action: result.action.clone(),
            path: result.path.clone(),
            line: result.line,
        }
    }
}

/// The hosts that a row of a report is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[schema(as = OnHosts)]
pub struct AffectedHosts {
    pub host_count: usize,
    /// The names of the first 1,000 hosts.
    pub hosts: Vec<String>,
    /// For each name in `hosts`, the number of that host's result.
    pub results: Vec<u32>,
}

impl AffectedHosts {
    fn add(&mut self, host: &str, result_number: u32) {
        self.host_count += 1;
        if self.hosts.len() < MAX_LISTED_HOSTS {
            self.hosts.push(host.to_owned());
            self.results.push(result_number);
        }
    }

    /// Names up to `max_names` hosts, and says how many more there are.
    pub fn summary(&self, max_names: usize) -> String {
        some_of(&self.hosts, self.host_count, max_names)
    }
}

//! Answers that are computed from the store's queries. Like `model::objects`, their structs are the API's JSON.

mod alignment;
mod cause;
pub mod comparison;
pub mod export;
pub mod failures;
pub mod grid;
pub mod insights;
pub mod progress;
mod recurrence;
pub mod setup;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::objects::ResultSummary;
use crate::phrasing::some_of;
use crate::store::TaskOutline;

const NAMED_HOSTS: usize = 1000;

/// Which task a row of a report is about.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct TaskName {
    pub play: Option<String>,
    /// As Ansible's banner prints it, role prefix included.
    pub task: Option<String>,
    pub role: Option<String>,
    pub action: Option<String>,
    pub path: Option<String>,
    pub line: Option<u32>,
}

impl TaskName {
    pub fn label(&self) -> &str {
        self.task.as_deref().unwrap_or("(no name)")
    }
}

impl From<&TaskOutline> for TaskName {
    fn from(task: &TaskOutline) -> Self {
        let (play, kind) = (task.play.as_deref().map(str::to_owned), (*task.kind).clone());
        Self {
            play,
            task: kind.name,
            role: kind.role,
            action: kind.action,
            path: kind.path,
            line: kind.line,
        }
    }
}

impl From<&ResultSummary> for TaskName {
    fn from(result: &ResultSummary) -> Self {
        let ResultSummary {
            play,
            task,
            role,
            action,
            path,
            line,
            ..
        } = result.clone();
        Self {
            play,
            task,
            role,
            action,
            path,
            line,
        }
    }
}

/// The hosts that a row of a report is about.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct OnHosts {
    pub host_count: usize,
    /// The first 1,000.
    pub hosts: Vec<String>,
    /// The number of each of those hosts' result.
    pub results: Vec<u32>,
}

impl OnHosts {
    fn add(&mut self, host: &str, result: u32) {
        self.host_count += 1;
        if self.hosts.len() < NAMED_HOSTS {
            self.hosts.push(host.to_owned());
            self.results.push(result);
        }
    }

    pub fn some(&self, most: usize) -> String {
        some_of(&self.hosts, self.host_count, most)
    }
}

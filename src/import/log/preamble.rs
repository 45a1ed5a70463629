//! Collects what is printed ahead of a run, such as the command line, Ansible's version and early warnings.

use uuid::Uuid;

use crate::import::draft::Draft;
use crate::import::messages::{Level, is_task_failure, new_notice};
use crate::import::text::command::Command;
use crate::model::event::Notice;
use crate::model::fixed_regex::FixedRegex;
use crate::model::run_metadata::RunMetadata;
use crate::model::time::Time;

const MAX_NOTICES: usize = 200;

/// Matches an error that is not about a playbook: `- community.general was NOT installed successfully`.
static ERROR_OF_OTHER_TOOL: FixedRegex =
    FixedRegex::new(r"(?i)galaxy|requirements|--ignore-errors|^- |was NOT installed|^User interrupted");

/// Matches an error that keeps a playbook from starting: `the playbook: site.yml could not be found`.
static ERROR_OF_PLAYBOOK: FixedRegex = FixedRegex::new(
    r"(?mx)
      ^Origin:\  | The\ error\ appears\ to | playbook | inventory | YAML | [Vv]ault | the\ role\ ' | module/action
    | for\ a\ (?:Play|Task) | hosts\ to\ target | does\ not\ match\ any\ hosts",
);

#[derive(Default)]
pub struct Preamble {
    pub metadata: RunMetadata,
    pub command: Option<Command>,
    /// The uuid under which playlog's callback recorded the run.
    pub uuid: Option<Uuid>,
    pub notices: Vec<Notice>,
    /// The latest of the notices that announce a failed result.
    pub task_error: Option<String>,
}

impl Preamble {
    pub fn add_notice(&mut self, level: Level, text: &str, at: Option<Time>) {
        if is_task_failure(level, text) {
            self.task_error = Some(text.to_owned());
        }
        if level != Level::Info && self.notices.len() < MAX_NOTICES {
            self.notices.push(new_notice(level, text.to_owned(), at));
        }
    }

    pub fn names_playbook(&self) -> bool {
        self.command
            .as_ref()
            .is_some_and(|command| !command.playbooks.is_empty())
    }

    pub fn ad_hoc_module(&self) -> Option<String> {
        self.command.as_ref()?.module.clone()
    }

    /// Whether an error that comes outside any play is that of a run which failed to start. Other programs print such
    /// lines too, and so do those of Ansible's tools that run no tasks. `process_id` is set for a line of `log_path`.
    pub fn is_error_of_run(&self, error: &str, process_id: Option<&str>) -> bool {
        if let Some(command) = &self.command {
            return command.runs_tasks;
        }
        if ERROR_OF_OTHER_TOOL.is_match(error) {
            return false;
        }
        let is_from_ansible = process_id.is_some() || self.metadata.ansible_version.is_some();
        is_from_ansible || ERROR_OF_PLAYBOOK.is_match(error)
    }

    /// Moves everything to a run that has just begun. Only a command that has more playbooks to run stays here.
    pub fn move_to(&mut self, draft: &mut Draft) {
        let preamble = std::mem::take(self);
        draft.start.metadata = preamble.metadata;
        draft.start.uuid = preamble.uuid;
        for notice in preamble.notices {
            draft.add_notice(notice);
        }

        let Some(mut command) = preamble.command else { return };
        if command.runs_tasks {
            let mut from_command = command.metadata.clone();
            from_command.playbook = command.playbooks.pop_front();
            // A `DRY RUN` banner proves check mode even if the command line does not show it.
            from_command.check_mode = from_command.check_mode.max(draft.start.metadata.check_mode);
            draft.start.metadata.merge(from_command);
        }
        if !command.playbooks.is_empty() {
            self.command = Some(command);
        }
    }
}

//! Writes the lines of a retry for a shell, with notes on what they cannot repeat of the run.

use serde_json::Value;

use super::{RetryCommand, limit, options};
use crate::model::objects::RunDetail;
use crate::model::run_metadata::{RunMetadata, is_ara_placeholder, relative_to};
use crate::model::status::RunStatus;
use crate::model::variables::Variables;
use crate::redact::{ANSIBLE_MASK, MASK};

/// A longer list of hosts goes into a file. Linux takes 128 KiB in one argument, and nobody wants to paste that.
const MAX_LIMIT_BYTES: usize = 8 * 1024;

pub struct Builder<'a> {
    detail: &'a RunDetail,
    metadata: &'a RunMetadata,
    retry: &'a mut RetryCommand,
    /// A CI job's checkout is gone, so paths are given from this folder of it.
    base: Option<&'a str>,
    lines: Vec<String>,
    words: Vec<String>,
}

impl<'a> Builder<'a> {
    pub fn new(detail: &'a RunDetail, retry: &'a mut RetryCommand) -> Self {
        let metadata = &detail.run.metadata;
        let base = metadata.repository.as_deref().filter(|_| metadata.ci_url.is_some());
        Self {
            detail,
            metadata,
            retry,
            base,
            lines: Vec::new(),
            words: Vec::new(),
        }
    }

    pub fn build(mut self, playbook: &str, hosts: &[String]) {
        self.note_commit();
        self.change_folder();
        self.keep_series();
        self.words.push("ansible-playbook".to_owned());
        self.add_inventory();
        self.add_options();
        self.add_extra_vars();
        self.add_limit(hosts);
        let playbook = self.path(playbook);
        let prefix = if playbook.starts_with('-') { "./" } else { "" };
        self.words.push(quoted(&format!("{prefix}{playbook}")));
        self.note_circumstances();

        self.lines.push(self.words.join(" "));
        self.retry.command = Some(self.lines.join(" &&\n"));
    }

    fn arguments(&self) -> &'a Value {
        self.detail.arguments.as_ref().unwrap_or(&Value::Null)
    }

    fn note(&mut self, text: impl Into<String>) {
        self.retry.notes.push(text.into());
    }

    fn note_commit(&mut self) {
        let Some(commit) = &self.metadata.git_commit else {
            self.note("The run's commit is not known, so the playbook may have changed since.");
            return;
        };
        let mut text = format!("The run was at commit {commit}");
        if let Some(repository) = self.metadata.repository_name() {
            text += &format!(" of {repository}");
        }
        if self.metadata.git_dirty == Some(true) {
            text += ", with uncommitted changes";
        }
        self.note(text + ".");
    }

    /// Ansible reads the `ansible.cfg` of the folder that it is run in.
    fn change_folder(&mut self) {
        let folder = self.metadata.working_directory.as_deref();
        let Some(repository) = self.base else {
            if let Some(folder) = folder {
                self.lines.push(format!("cd {}", quoted(folder)));
            }
            return;
        };
        self.note("Run this at the top of a checkout of that commit.");
        if let Some(inner) = folder.and_then(|folder| relative_to(repository, folder)) {
            self.lines.push(format!("cd {}", quoted(&format!("./{inner}"))));
        }
    }

    /// A path as it is reached from the folder in which the command runs.
    fn path(&self, path: &str) -> String {
        let folder = self.metadata.working_directory.as_deref();
        let below_folder = folder.and_then(|folder| relative_to(folder, path));
        let Some(repository) = self.base else {
            return below_folder.unwrap_or(path).to_owned();
        };
        let Some(in_repository) = relative_to(repository, path) else {
            return path.to_owned();
        };
        let Some(folder_in_repository) = folder.and_then(|folder| relative_to(repository, folder)) else {
            return in_repository.to_owned();
        };
        match below_folder {
            Some(below) => below.to_owned(),
            None => "../".repeat(folder_in_repository.split('/').count()) + in_repository,
        }
    }

    /// The retry must be of the same series, or it would close none of the run's failures.
    fn keep_series(&mut self) {
        let metadata = self.metadata;
        for (variable, value) in [
            ("PLAYLOG_NAME", &metadata.name),
            ("PLAYLOG_ENVIRONMENT", &metadata.environment),
        ] {
            self.words
                .extend(value.as_ref().map(|value| format!("{variable}={}", quoted(value))));
        }
        let mut recorded_names: Vec<_> = metadata.variables.iter().flat_map(Variables::keys).cloned().collect();
        recorded_names.extend(metadata.varying_variables.iter().flatten().cloned());
        recorded_names.sort();
        recorded_names.dedup();
        if !recorded_names.is_empty() {
            self.words
                .push(format!("PLAYLOG_RECORD_VARS={}", quoted(&recorded_names.join(","))));
        }
    }

    fn add_inventory(&mut self) {
        // The metadata joins the sources with commas, which a list of hosts has too.
        let mut sources = options::texts(&self.arguments()["inventory"]);
        if sources.is_empty() {
            sources.extend(
                self.metadata
                    .inventory
                    .iter()
                    .flat_map(|all| all.split(','))
                    .map(str::to_owned),
            );
        }
        for source in sources {
            self.add_option("--inventory", &self.path(&source));
        }
    }

    fn add_options(&mut self) {
        for option in options::repeated_options(self.metadata, self.arguments()) {
            match option.value {
                None => self.words.push(option.flag.to_owned()),
                Some(value) if value.contains(MASK) => {
                    self.note(format!("Give {} again. Its value is masked.", option.flag))
                }
                Some(value) => self.add_option(option.flag, &self.path(&value)),
            }
        }
    }

    fn add_option(&mut self, flag: &str, value: &str) {
        if is_ara_placeholder(value) {
            return self.note(format!("Give {flag} again if the run had it. ARA did not save it."));
        }
        self.words
            .push(flag.to_owned() + if value.starts_with('-') { "=" } else { " " } + &quoted(value));
    }

    fn add_extra_vars(&mut self) {
        let arguments = self.arguments();
        for file in options::texts(&arguments["extra_var_files"]) {
            self.add_option("--extra-vars", &format!("@{}", self.path(&file)));
        }

        let mut known = Variables::new();
        for name in options::texts(&arguments["extra_var_names"]) {
            let recorded = self
                .metadata
                .variables
                .as_ref()
                .and_then(|variables| variables.get(&name));
            match recorded.filter(|value| is_whole(value)) {
                Some(value) => {
                    known.insert(name, value.clone());
                }
                None => self.retry.extra_vars.push(name),
            }
        }
        if !known.is_empty() {
            self.add_option(
                "--extra-vars",
                &serde_json::to_string(&known).expect("it is plain data"),
            );
        }

        let has_names = arguments.get("extra_var_names").is_some();
        if !self.retry.extra_vars.is_empty() {
            self.note(format!(
                "Give these extra vars again with -e: {}.",
                self.retry.extra_vars.join(", ")
            ));
        } else if !has_names && arguments.get("extra_vars").is_some() {
            self.note("Give the run's extra vars again with -e. Their names were not recorded.");
        } else if self.detail.arguments.is_none() {
            self.note("The run's source does not show all of its options. Give any others again, such as extra vars.");
        }
    }

    fn add_limit(&mut self, hosts: &[String]) {
        let limit = limit::limit_of(hosts);
        if limit.len() <= MAX_LIMIT_BYTES {
            return self.add_option("--limit", &limit);
        }
        let run = &self.detail.run;
        let file = format!("retry-{}.txt", run.id);
        self.lines.push(format!("playlog retry {} --hosts > {file}", run.uuid));
        self.add_option("--limit", &format!("@{file}"));
    }

    fn note_circumstances(&mut self) {
        if self.detail.run.status == RunStatus::Running {
            self.note("Wait for the run to end first.");
        }
        if let Some(template) = &self.metadata.job_template {
            self.note(format!(
                "AWX ran it, so launching the template {template} with this limit does the same."
            ));
        }
        if options::texts(&self.arguments()["args"]).len() > 1 {
            self.note("Its command had other playbooks too. Those after this one may never have started, and are not run here.");
        }
    }
}

/// Whether a recorded value can be given again: nothing of it was masked or cut, and Ansible would not render it anew.
fn is_whole(value: &Value) -> bool {
    let text = value.to_string();
    ![MASK, ANSIBLE_MASK, "…", "{{", "{%", "{#"]
        .iter()
        .any(|mark| text.contains(mark))
}

/// No argument can hold NUL.
fn quoted(word: &str) -> String {
    let word = word.replace('\0', "");
    shlex::try_quote(&word).expect("it has no NUL").into_owned()
}

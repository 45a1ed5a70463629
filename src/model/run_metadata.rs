//! What is known about a run as a whole.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::limits::{MAX_LABELS_PER_RUN, MAX_NAME_BYTES, cut_name};
use super::unread::UnreadResults;
use super::unrecorded::UnrecordedFiles;
use super::variables::Variables;

/// An ad-hoc command has no file, so ARA's callback makes up a path of this and the module with its arguments.
pub const AD_HOC_PATH_START: &str = "Ad-Hoc";

/// Whatever the source does not reveal is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
// Generated clients know this schema as `RunFacts`, so the OpenAPI document keeps that name.
#[schema(as = RunFacts)]
pub struct RunMetadata {
    pub name: Option<String>,
    #[serde(default)]
    #[schema(required)]
    pub labels: Vec<String>,
    /// Null for an ad-hoc command.
    pub playbook: Option<String>,
    /// The inventory sources, joined by commas.
    pub inventory: Option<String>,
    pub host_limit: Option<String>,
    pub tags: Option<Vec<String>>,
    pub skip_tags: Option<Vec<String>>,
    pub check_mode: Option<bool>,
    pub controller: Option<String>,
    pub user: Option<String>,
    pub ansible_version: Option<String>,
    pub python_version: Option<String>,
    pub callback_version: Option<String>,
    /// The top folder of the git work tree that holds the playbook.
    pub repository: Option<String>,
    /// The URL of the work tree's first remote, without credentials.
    pub git_remote: Option<String>,
    pub git_commit: Option<String>,
    pub git_branch: Option<String>,
    pub git_dirty: Option<bool>,
    pub ci_url: Option<String>,
    /// The address of the merge request or pull request that it ran for.
    pub change_url: Option<String>,
    /// The machine and path that an imported run was read from.
    pub origin: Option<String>,
    /// Which copy of the fleet it ran on, such as `production`.
    pub environment: Option<String>,
    /// The person who caused it, as its sender claims.
    pub actor: Option<String>,
    /// The task that `--start-at-task` named.
    pub start_at_task: Option<String>,
    /// Whether it ran with `--step`. Null if its command line is not known.
    pub step: Option<bool>,
    /// The name and the id of the AWX job template that launched it, and the address of that AWX.
    pub job_template: Option<String>,
    pub job_template_id: Option<String>,
    pub awx_url: Option<String>,
    /// The folder in which its command was run.
    pub working_directory: Option<String>,
    /// The values of the variables that `record_vars` names, where all of its hosts had the same.
    #[schema(value_type = Option<Object>)]
    pub variables: Option<Variables>,
    /// The names of those that differed from host to host.
    pub varying_variables: Option<Vec<String>>,
    /// The files that it used and that are not among its recorded ones. Null if it recorded no vars files or templates.
    pub unrecorded_files: Option<UnrecordedFiles>,
    /// Null if everything in its source that looks like a result was understood.
    pub unread_results: Option<UnreadResults>,
}

impl RunMetadata {
    /// Overwrites each field for which `newer` has a value, and adds its labels.
    pub fn merge(&mut self, newer: Self) {
        // Naming every field makes the compiler point here when one is added.
        let Self {
            labels,
            name,
            playbook,
            inventory,
            host_limit,
            tags,
            skip_tags,
            check_mode,
            controller,
            user,
            ansible_version,
            python_version,
            callback_version,
            repository,
            git_remote,
            git_commit,
            git_branch,
            git_dirty,
            ci_url,
            change_url,
            origin,
            environment,
            actor,
            start_at_task,
            step,
            job_template,
            job_template_id,
            awx_url,
            working_directory,
            variables,
            varying_variables,
            unrecorded_files,
            unread_results,
        } = newer;

        self.add_labels(labels);
        overwrite_if_some(&mut self.name, name);
        overwrite_if_some(&mut self.playbook, playbook);
        overwrite_if_some(&mut self.inventory, inventory);
        overwrite_if_some(&mut self.host_limit, host_limit);
        overwrite_if_some(&mut self.tags, tags);
        overwrite_if_some(&mut self.skip_tags, skip_tags);
        overwrite_if_some(&mut self.check_mode, check_mode);
        overwrite_if_some(&mut self.controller, controller);
        overwrite_if_some(&mut self.user, user);
        overwrite_if_some(&mut self.ansible_version, ansible_version);
        overwrite_if_some(&mut self.python_version, python_version);
        overwrite_if_some(&mut self.callback_version, callback_version);
        overwrite_if_some(&mut self.repository, repository);
        overwrite_if_some(&mut self.git_remote, git_remote);
        overwrite_if_some(&mut self.git_commit, git_commit);
        overwrite_if_some(&mut self.git_branch, git_branch);
        overwrite_if_some(&mut self.git_dirty, git_dirty);
        overwrite_if_some(&mut self.ci_url, ci_url);
        overwrite_if_some(&mut self.change_url, change_url);
        overwrite_if_some(&mut self.origin, origin);
        overwrite_if_some(&mut self.environment, environment);
        overwrite_if_some(&mut self.actor, actor);
        overwrite_if_some(&mut self.start_at_task, start_at_task);
        overwrite_if_some(&mut self.step, step);
        overwrite_if_some(&mut self.job_template, job_template);
        overwrite_if_some(&mut self.job_template_id, job_template_id);
        overwrite_if_some(&mut self.awx_url, awx_url);
        overwrite_if_some(&mut self.working_directory, working_directory);
        overwrite_if_some(&mut self.variables, variables);
        overwrite_if_some(&mut self.varying_variables, varying_variables);
        overwrite_if_some(
            &mut self.unrecorded_files,
            unrecorded_files.map(UnrecordedFiles::within_limits),
        );
        overwrite_if_some(
            &mut self.unread_results,
            unread_results.map(UnreadResults::within_limits),
        );
    }

    /// Whether a part of the run's source that was not understood may tell of a failure.
    pub fn may_hide_failure(&self) -> bool {
        let unread = self.unread_results.as_ref();
        unread.is_some_and(|unread| unread.may_hide_failure)
    }

    /// Takes what narrowed the run from the options of its command line, where the callback and ARA keep it.
    pub fn fill_from_arguments(&mut self, arguments: &serde_json::Value) {
        let start_at_task = arguments["start_at_task"].as_str().filter(|name| !name.is_empty());
        overwrite_if_some(&mut self.start_at_task, start_at_task.map(str::to_owned));
        overwrite_if_some(&mut self.step, arguments["step"].as_bool());
    }

    pub fn is_dry_run(&self) -> bool {
        self.check_mode == Some(true)
    }

    /// Keeps the name and labels of the run that this one replaces. This run's own labels come after those.
    pub fn inherit_naming(&mut self, previous: Self) {
        overwrite_if_some(&mut self.name, previous.name);

        let own_labels = std::mem::replace(&mut self.labels, previous.labels);
        self.add_labels(own_labels);
    }

    /// Adds the labels that are new. Long ones are shortened and surplus ones are dropped, because refusing them would
    /// lose the recording of the whole run.
    pub fn add_labels(&mut self, labels: Vec<String>) {
        for label in labels {
            if self.labels.len() >= MAX_LABELS_PER_RUN {
                return;
            }
            let label = stored_label(&label);
            if !label.is_empty() && !self.labels.contains(&label) {
                self.labels.push(label);
            }
        }
    }

    pub fn remove_labels(&mut self, labels: &[String]) {
        for label in labels {
            let label = stored_label(label);
            self.labels.retain(|own| *own != label);
        }
    }

    /// The run's name, or else the file name of its playbook or of the log that it was imported from.
    pub fn title(&self) -> Option<&str> {
        if let Some(name) = &self.name {
            return Some(name);
        }
        let path = self.playbook.as_deref().or(self.origin.as_deref())?;
        path.rsplit('/').next()
    }

    pub fn playbook_file_name(&self) -> Option<&str> {
        self.playbook.as_deref()?.rsplit('/').next()
    }

    /// `path` relative to the repository, or else to the playbook's folder, so that it is the same in every checkout.
    pub fn short_path<'a>(&self, path: &'a str) -> &'a str {
        if let Some(repository) = &self.repository
            && let Some(relative) = relative_to(repository, path)
        {
            return relative;
        }
        if let Some(playbook) = &self.playbook
            && let Some((playbook_folder, _)) = playbook.rsplit_once('/')
            && let Some(relative) = relative_to(playbook_folder, path)
        {
            return relative;
        }
        path
    }

    /// Whether tags, `--start-at-task` or `--step` are known to have left tasks out of this run.
    pub fn is_narrowed(&self) -> bool {
        // Ansible reports the tag `all` when no `--tags` was given.
        let tags = self.tags.as_deref().unwrap_or_default();
        let selects_all_tags = tags.is_empty() || tags.iter().any(|tag| tag == "all");
        let skips_tags = self.skip_tags.iter().flatten().any(|tag| tag != "never");
        !selects_all_tags || skips_tags || self.skips_by_position()
    }

    /// Whether `--start-at-task` or `--step` may have left out any task, whatever its tags.
    pub fn skips_by_position(&self) -> bool {
        self.start_at_task.is_some() || self.step == Some(true)
    }

    /// Whether this run's options select every task that the other run's select.
    pub fn covers_tasks_of(&self, other: &Self) -> bool {
        let has_same_options =
            self.tags == other.tags && self.skip_tags == other.skip_tags && self.start_at_task == other.start_at_task;
        !self.is_narrowed() || (has_same_options && self.step != Some(true))
    }

    /// Whether this run's `--limit` is sure to select every host that the other run's selects.
    pub fn covers_hosts_of(&self, other: &Self) -> bool {
        self.host_limit.is_none() || self.host_limit == other.host_limit
    }
}

fn stored_label(typed: &str) -> String {
    let mut label = typed.trim().to_owned();
    cut_name(&mut label, MAX_NAME_BYTES);
    label
}

fn overwrite_if_some<T>(field: &mut Option<T>, newer: Option<T>) {
    if newer.is_some() {
        *field = newer;
    }
}

/// The part of `path` below `folder`, or `None` if it lies elsewhere.
pub fn relative_to<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// Whether the text is a sentence that ARA's callback sends in place of an argument or a file that it leaves out.
pub fn is_ara_placeholder(text: &str) -> bool {
    text.starts_with("Not saved by ARA") || text.starts_with("ARA was not able to read")
}

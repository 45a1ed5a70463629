//! What is known about a run as a whole, and the series that follows from it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::limits::{MAX_LABELS_PER_RUN, MAX_NAME_BYTES, shorten, shorten_distinctly};

/// The name of a series of runs in check mode ends with this.
pub const CHECK_MODE_SUFFIX: &str = " (check)";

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
    /// The machine and path that an imported run was read from.
    pub origin: Option<String>,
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
            origin,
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
        overwrite_if_some(&mut self.origin, origin);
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
            let label = shorten(label.trim(), MAX_NAME_BYTES);
            if !label.is_empty() && !self.labels.contains(&label) {
                self.labels.push(label);
            }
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

    /// Whether this run's `--tags` and `--skip-tags` select every task that the other run's select.
    pub fn covers_tasks_of(&self, other: &Self) -> bool {
        let is_unrestricted = has_no_tag_but_all(self.tags.as_deref()) && has_no_tag_but_all(self.skip_tags.as_deref());
        let has_same_tags = self.tags == other.tags && self.skip_tags == other.skip_tags;
        is_unrestricted || has_same_tags
    }

    /// Whether this run's `--limit` is sure to select every host that the other run's selects.
    pub fn covers_hosts_of(&self, other: &Self) -> bool {
        self.host_limit.is_none() || self.host_limit == other.host_limit
    }

    /// The name of this run's series, which is the set of runs worth comparing with it. Runs in check mode form a
    /// series of their own. A run with neither a name nor a playbook has no series.
    pub fn series(&self) -> Option<String> {
        let full_name = match &self.name {
            Some(name) => name.clone(),
            None => self.playbook_and_inventory()?,
        };

        let mut series = shorten_distinctly(&full_name, MAX_NAME_BYTES);
        if self.check_mode == Some(true) {
            series.push_str(CHECK_MODE_SUFFIX);
        }
        Some(series)
    }

    /// Gives a text such as `plays/site.yml @ prod,staging`, or only the playbook if the inventory is not known.
    fn playbook_and_inventory(&self) -> Option<String> {
        let playbook = self.path_in_repository(self.playbook.as_deref()?);
        let Some(inventory) = &self.inventory else {
            return Some(playbook.to_owned());
        };

        let sources: Vec<_> = inventory
            .split(',')
            .map(|source| self.path_in_repository(source))
            .collect();
        Some(format!("{playbook} @ {}", sources.join(",")))
    }

    /// Removes the repository's folder from `path`, since each machine may check the repository out somewhere else.
    fn path_in_repository<'a>(&self, path: &'a str) -> &'a str {
        match &self.repository {
            Some(repository) => relative_to(repository, path).unwrap_or(path),
            None => path,
        }
    }
}

fn overwrite_if_some<T>(field: &mut Option<T>, newer: Option<T>) {
    if newer.is_some() {
        *field = newer;
    }
}

/// The part of `path` below `folder`, or `None` if it lies elsewhere.
fn relative_to<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

/// Ansible reports the tag `all` when no `--tags` was given.
fn has_no_tag_but_all(tags: Option<&[String]>) -> bool {
    tags.unwrap_or_default().iter().all(|tag| tag == "all")
}

#[derive(Debug, thiserror::Error)]
pub enum NamingError {
    #[error("a run takes at most {MAX_LABELS_PER_RUN} labels")]
    TooManyLabels,
    #[error("a name must have 1 to {MAX_NAME_BYTES} bytes")]
    NameLength,
    #[error("a label must have 1 to {MAX_NAME_BYTES} bytes")]
    LabelLength,
}

/// Checks a name and labels that a user gave. Unlike those in events they can be refused, as the user sees the error.
pub fn validate_naming(name: Option<&str>, labels: &[String]) -> Result<(), NamingError> {
    if labels.len() > MAX_LABELS_PER_RUN {
        return Err(NamingError::TooManyLabels);
    }
    if name.is_some_and(is_blank_or_too_long) {
        return Err(NamingError::NameLength);
    }
    if labels.iter().any(|label| is_blank_or_too_long(label)) {
        return Err(NamingError::LabelLength);
    }
    Ok(())
}

fn is_blank_or_too_long(text: &str) -> bool {
    text.trim().is_empty() || text.len() > MAX_NAME_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checkout(root: &str) -> RunMetadata {
        RunMetadata {
            playbook: Some(format!("{root}/plays/site.yml")),
            inventory: Some(format!("{root}/prod,/etc/extra")),
            repository: Some(root.to_owned()),
            ..RunMetadata::default()
        }
    }

    #[test]
    fn checkouts_of_one_repository_share_a_series() {
        assert_eq!(
            checkout("/builds/17").series().unwrap(),
            "plays/site.yml @ prod,/etc/extra"
        );
        assert_eq!(checkout("/builds/17").series(), checkout("/srv/deploy").series());
    }

    #[test]
    fn a_name_is_the_series_and_check_mode_adds_a_suffix() {
        let named = RunMetadata {
            name: Some("nightly".into()),
            check_mode: Some(true),
            ..checkout("/srv")
        };
        assert_eq!(named.series().unwrap(), "nightly (check)");
        assert_eq!(RunMetadata::default().series(), None);
    }
}

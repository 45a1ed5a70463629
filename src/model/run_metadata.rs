//! What is known about a run as a whole, and the series that follows from it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::limits::{LABELS_PER_RUN, NAME_BYTES, shorten, shorten_distinctly};

/// Ends the name of a series of dry runs.
pub const DRY_SERIES: &str = " (check)";

/// Whatever the source does not reveal is null.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
// The OpenAPI document was released with the other name.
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
    /// Takes every fact that `newer` has. Labels are added.
    pub fn merge(&mut self, newer: Self) {
        macro_rules! take {
            ($($field:ident),+) => {{
                let Self { labels, $($field),+ } = newer;
                $(self.$field = $field.or(self.$field.take());)+
                self.add_labels(labels);
            }};
        }
        take!(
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
            origin
        );
    }

    /// A rebuilt run keeps the name and labels that it had.
    pub fn inherit_naming(&mut self, previous: Self) {
        self.name = previous.name.or(self.name.take());
        let own = std::mem::replace(&mut self.labels, previous.labels);
        self.add_labels(own);
    }

    /// Excess is cut rather than refused: a label must not cost a run its recording.
    pub fn add_labels(&mut self, labels: Vec<String>) {
        for label in labels {
            let label = shorten(label.trim(), NAME_BYTES);
            if !label.is_empty() && self.labels.len() < LABELS_PER_RUN && !self.labels.contains(&label) {
                self.labels.push(label);
            }
        }
    }

    /// What a person would call it.
    pub fn title(&self) -> Option<&str> {
        let file_name = |path| str::rsplit(path, '/').next();
        self.name
            .as_deref()
            .or(self.playbook.as_deref().or(self.origin.as_deref()).and_then(file_name))
    }

    /// Checkouts lie in different folders, so a file goes by its path from the repository or the playbook.
    pub fn short_path<'a>(&self, path: &'a str) -> &'a str {
        let beside_playbook = self
            .playbook
            .as_deref()
            .and_then(|playbook| Some(playbook.rsplit_once('/')?.0));
        let mut roots = [self.repository.as_deref(), beside_playbook].into_iter().flatten();
        roots
            .find_map(|root| path.strip_prefix(root)?.strip_prefix('/'))
            .unwrap_or(path)
    }

    /// Whether this run's tags left out no task that the other's let in.
    pub fn covers_tasks_of(&self, other: &Self) -> bool {
        let is_whole = self
            .tags
            .iter()
            .chain(&self.skip_tags)
            .flatten()
            .all(|tag| tag == "all");
        is_whole || (&self.tags, &self.skip_tags) == (&other.tags, &other.skip_tags)
    }

    pub fn covers_hosts_of(&self, other: &Self) -> bool {
        self.host_limit.is_none() || self.host_limit == other.host_limit
    }

    /// The runs worth comparing with this one.
    pub fn series(&self) -> Option<String> {
        let mut series = match (&self.name, &self.playbook, &self.inventory) {
            (Some(name), ..) => name.clone(),
            (None, Some(playbook), Some(inventory)) => {
                let sources: Vec<_> = inventory.split(',').map(|source| self.in_repository(source)).collect();
                format!("{} @ {}", self.in_repository(playbook), sources.join(","))
            }
            (None, Some(playbook), None) => self.in_repository(playbook).to_owned(),
            (None, None, _) => return None,
        };
        series = shorten_distinctly(&series, NAME_BYTES);
        if self.check_mode == Some(true) {
            series.push_str(DRY_SERIES);
        }
        Some(series)
    }

    /// Checkouts lie in different folders on different machines, and are the same playbook.
    fn in_repository<'a>(&self, path: &'a str) -> &'a str {
        let inside = self
            .repository
            .as_deref()
            .and_then(|root| path.strip_prefix(root)?.strip_prefix('/'));
        inside.unwrap_or(path)
    }
}

/// Checks a name or labels that a user gave, who can be told what is wrong.
pub fn check_naming(name: Option<&str>, labels: &[String]) -> Result<(), String> {
    if labels.len() > LABELS_PER_RUN {
        return Err(format!("a run takes at most {LABELS_PER_RUN} labels"));
    }
    let mut texts = name
        .map(|name| ("name", name))
        .into_iter()
        .chain(labels.iter().map(|label| ("label", &**label)));
    match texts.find(|(_, text)| text.trim().is_empty() || text.len() > NAME_BYTES) {
        Some((what, _)) => Err(format!("a {what} must have 1 to {NAME_BYTES} bytes")),
        None => Ok(()),
    }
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
    fn a_name_wins_and_check_mode_stands_apart() {
        let named = RunMetadata {
            name: Some("nightly".into()),
            check_mode: Some(true),
            ..checkout("/srv")
        };
        assert_eq!(named.series().unwrap(), "nightly (check)");
        assert_eq!(RunMetadata::default().series(), None);
    }
}

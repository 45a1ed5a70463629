//! Which series a run belongs to. A series is the set of runs that are worth comparing.
//!
//! Runs are in one series if they are alike in their team, what ran, where it ran, and whether it was a dry run. A
//! series also has a text for people to read, which two series may share.

use std::borrow::Cow;

use regex::Captures;

use super::access::Team;
use super::fixed_regex::FixedRegex;
use super::id::digest_of_parts;
use super::limits::{MAX_NAME_BYTES, shorten, shorten_distinctly};
use super::run_metadata::{RunMetadata, relative_to};

/// The text of a series of runs in check mode ends with this.
pub const CHECK_MODE_SUFFIX: &str = " (check)";

/// This many hex digits of a digest make an id.
const ID_LENGTH: usize = 16;

/// Captures the host and the path of `https://ops@host:8443/a/b.git`, `ssh://git@host/a/b` and `git@host:a/b.git`.
static REMOTE: FixedRegex = FixedRegex::new(
    r"(?x) ^ (?: [a-z+]+:// (?:[^/]*@)? (?<url_host>[^/]*?) (?::\d+)? / | (?:[^/]*@)? (?<host>[^/:]+) : /? )
        (?<path>.*)",
);

/// Matches the start of a path in a folder for temporary files, or a folder that Packer or Molecule makes for a run.
static TEMPORARY_PATH: FixedRegex = FixedRegex::new(
    r"(?x) ^ (?:/private)? (?: /tmp | /var/tmp | /var/folders | /dev/shm | /run ) /
        | /\.ansible/tmp/ | /_?temp/ | @tmp/ | /packer-provisioner-ansible | /molecule\.",
);

/// Matches a part of a path that may be random: a uuid, Python's `tmpab_c12de`, Molecule's `molecule.Ab-3.`, or a word.
static PATH_WORD: FixedRegex = FixedRegex::new(
    r"(?x) (?<random> [0-9a-f]{8} (?:-[0-9a-f]{4}){3} -[0-9a-f]{12} | \btmp[a-z0-9_]{8}\b | \btmp\.\w{10}\b
        | \bmolecule\.[\w-]{4}\. ) | [A-Za-z0-9]{6,}",
);

/// Matches a word that a person chose, such as `staging`, `Prod01`, `useast1a` or `myInventory`.
static CHOSEN_WORD: FixedRegex = FixedRegex::new(r"^(?:[A-Za-z][a-z]*(?:[A-Z][a-z]{2,})*|[A-Z]+)(?:\d{1,4}[a-z]*)?$");

/// What ran.
enum Subject<'a> {
    Name(&'a str),
    JobTemplate { server: &'a str, template: &'a str },
    Playbook { repository: Option<String>, path: &'a str },
}

/// Where it ran.
enum Place<'a> {
    Environment(&'a str),
    Inventory(String),
    Unknown,
}

impl RunMetadata {
    /// The text of this run's series. A run with neither a name nor a playbook has no series.
    pub fn series(&self) -> Option<String> {
        let full_name = match &self.name {
            Some(name) => name.clone(),
            None => self.playbook_and_inventory()?,
        };

        let mut series = shorten_distinctly(&full_name, MAX_NAME_BYTES);
        if self.is_dry_run() {
            series.push_str(CHECK_MODE_SUFFIX);
        }
        Some(series)
    }

    /// The identity of this run's series. It is a digest, so it is the same in every database.
    pub fn series_id(&self, team: Option<&Team>) -> Option<String> {
        self.series_id_in_mode(team, self.is_dry_run())
    }

    /// The series that this run would belong to as a dry run, or as a real one.
    pub fn series_id_in_mode(&self, team: Option<&Team>, is_dry_run: bool) -> Option<String> {
        let mut parts: Vec<&str> = Vec::new();
        if let Some(team) = team {
            parts.extend(["team", team.as_str()]);
        }
        let subject = self.subject()?;
        match &subject {
            Subject::Name(name) => parts.extend(["name", name]),
            Subject::JobTemplate { server, template } => parts.extend(["job template", server, template]),
            Subject::Playbook { repository, path } => {
                parts.extend(["playbook", repository.as_deref().unwrap_or_default(), path]);
            }
        }
        let place = self.place();
        match &place {
            Place::Environment(environment) => parts.extend(["environment", environment]),
            Place::Inventory(inventory) => parts.extend(["inventory", inventory]),
            Place::Unknown => {}
        }
        if is_dry_run {
            parts.push("dry run");
        }
        Some(id_of(&parts))
    }

    /// The identity of this run's inventory, which is the same for every playbook and checkout that uses it.
    pub fn inventory_id(&self, team: Option<&Team>) -> String {
        id_of(&[
            "inventory",
            team.map_or("", Team::as_str),
            &self.repository_name().unwrap_or_default(),
            self.environment.as_deref().unwrap_or_default(),
            &self.lasting_inventory().unwrap_or_default(),
        ])
    }

    /// What the series' identity has and its text lacks, such as `git.example.org/ops/site, production`.
    pub fn series_qualifier(&self, team: Option<&Team>) -> Option<String> {
        let subject = self.subject()?;
        let mut parts = Vec::new();
        parts.extend(team.map(|team| format!("team {team}")));
        match &subject {
            Subject::Name(_) => {}
            Subject::JobTemplate { template, .. } => match &self.job_template {
                Some(name) if name != template => parts.push(format!("{name} #{template}")),
                _ => parts.push((*template).to_owned()),
            },
            Subject::Playbook { repository, .. } => parts.extend(repository.clone()),
        }
        match self.place() {
            Place::Environment(environment) => parts.push(environment.to_owned()),
            Place::Inventory(inventory) if matches!(subject, Subject::Name(_)) => parts.push(inventory),
            Place::Inventory(_) | Place::Unknown => {}
        }
        if parts.is_empty() {
            return None;
        }
        Some(shorten(&parts.join(", "), MAX_NAME_BYTES))
    }

    /// The git remote without scheme, user, port and `.git`, so that ssh and https clones agree. A repository that has
    /// no remote is known by its folder.
    pub fn repository_name(&self) -> Option<String> {
        let remote = self.git_remote.as_ref().or(self.repository.as_ref())?;
        let name = match REMOTE.captures(remote) {
            Some(parts) => {
                let host = parts.name("url_host").or(parts.name("host"));
                let host = host.map_or("", |host| host.as_str());
                format!("{}/{}", host.to_lowercase(), &parts["path"])
            }
            None => remote.clone(),
        };
        let without_slash = name.trim_end_matches('/');
        let without_suffix = without_slash.strip_suffix(".git").unwrap_or(without_slash);
        Some(without_suffix.trim_end_matches('/').to_owned())
    }

    fn subject(&self) -> Option<Subject<'_>> {
        if let Some(name) = &self.name {
            return Some(Subject::Name(name));
        }
        let playbook = self.playbook.as_deref()?;
        // A template keeps its id when it is renamed.
        if let Some(template) = self.job_template_id.as_ref().or(self.job_template.as_ref()) {
            return Some(Subject::JobTemplate {
                server: self.awx_url.as_deref().unwrap_or_default(),
                template,
            });
        }
        Some(Subject::Playbook {
            repository: self.repository_name(),
            path: self.path_in_repository(playbook),
        })
    }

    fn place(&self) -> Place<'_> {
        if let Some(environment) = &self.environment {
            return Place::Environment(environment);
        }
        self.lasting_inventory().map_or(Place::Unknown, Place::Inventory)
    }

    fn lasting_inventory(&self) -> Option<String> {
        let sources = self.inventory.as_ref()?.split(',');
        let names: Vec<_> = sources.map(|source| self.lasting_name_of(source)).collect();
        Some(names.join(","))
    }

    /// An inventory source's name, without what changes from one checkout or one run to the next.
    fn lasting_name_of<'a>(&self, source: &'a str) -> Cow<'a, str> {
        let source = source.trim_end_matches('/');
        let is_beside_playbook = self.short_path(source) != source;
        if is_beside_playbook || !TEMPORARY_PATH.is_match(source) {
            return Cow::Borrowed(self.path_in_repository(source));
        }
        PATH_WORD.replace_all(source, |found: &Captures| {
            let is_random = found.name("random").is_some() || !CHOSEN_WORD.is_match(&found[0]);
            if is_random { "*".to_owned() } else { found[0].to_owned() }
        })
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

pub fn id_of(parts: &[&str]) -> String {
    digest_of_parts(parts).to_hex()[..ID_LENGTH].to_owned()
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

    #[test]
    fn every_way_of_cloning_a_repository_gives_one_name() {
        let name_of = |remote: &str| {
            let metadata = RunMetadata {
                git_remote: Some(remote.to_owned()),
                ..checkout("/srv")
            };
            metadata.repository_name().unwrap()
        };
        for remote in [
            "https://git.example.org/ops/site.git",
            "https://ci@Git.Example.org:8443/ops/site/",
            "ssh://git@git.example.org:2222/ops/site.git",
            "git@git.example.org:ops/site.git",
            "git.example.org:/ops/site",
        ] {
            assert_eq!(name_of(remote), "git.example.org/ops/site", "{remote}");
        }
        assert_eq!(name_of("file:///srv/site.git"), name_of("/srv/site/.git"));
    }

    #[test]
    fn only_a_generated_inventory_does_not_split_a_series() {
        let id_with = |inventory: &str| {
            let metadata = RunMetadata {
                inventory: Some(inventory.to_owned()),
                ..checkout("/tmp/site")
            };
            metadata.series_id(None)
        };
        for (first, second) in [
            (
                "/data/packer-provisioner-ansible3094858311",
                "/data/packer-provisioner-ansible120054",
            ),
            ("/tmp/tmpk_abcdef/hosts", "/tmp/tmp9x1y2z3w/hosts"),
            ("/tmp/tmp.abcdefghij", "/tmp/tmp.Zk81PqLm0a"),
            ("/tmp/inventory.aB3dEf", "/tmp/inventory.9kQ2zz"),
            (
                "/root/.ansible/tmp/molecule.a-3F.default/inventory",
                "/root/.ansible/tmp/molecule.Zq_1.default/inventory",
            ),
        ] {
            assert_eq!(id_with(first), id_with(second), "{first}");
        }
        for (first, second) in [
            ("/etc/ansible/production", "/etc/ansible/staging"),
            ("/etc/ansible/aws-123456789012.yml", "/etc/ansible/aws-210987654321.yml"),
            ("/tmp/inventories/useast1a", "/tmp/inventories/useast1b"),
            ("/tmp/site/123456789012.yml", "/tmp/site/210987654321.yml"),
        ] {
            assert_ne!(id_with(first), id_with(second), "{first}");
        }
    }
}

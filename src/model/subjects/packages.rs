//! Finds the packages that a package manager says it has installed or removed, dependencies included.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::model::fixed_regex::FixedRegex;
use crate::model::members::Members;

/// Captures the package in dpkg's `Setting up nginx:amd64 (1.22.1-9) ...`, and in `Inst nginx (…)` of a dry run.
static APT_LINE: FixedRegex = FixedRegex::new(
    r"(?m)^(?:Setting up|Removing|Purging configuration files for|Inst|Remv|Purg) ([a-z0-9][a-z0-9+.-]+)(?::[a-z0-9]+)? [(\[]",
);
/// Captures `flask-3.0.0 jinja2-3.1.2` in pip's last line.
static PIP_LINE: FixedRegex = FixedRegex::new(r"(?m)^ *Successfully (?:un)?installed (.+)");
/// Captures the package in dnf's `Installed: nginx-1:1.20.1-14.el9.x86_64`, which may lack the version.
static DNF_ENTRY: FixedRegex =
    FixedRegex::new(r"^(?:Installed|Removed|Upgraded|Downgraded): (\S+?)(?:-[0-9][^-]*-[^-]+\.[a-z][a-z0-9_]*)?$");

#[derive(Deserialize)]
struct WindowsUpdate {
    title: String,
    installed: bool,
}

pub fn reported_in(payload: &Members) -> Vec<String> {
    let mut names = Vec::new();
    // A command's output may be long, and it may quote such lines without having run a package manager.
    let is_pip = payload.contains_key("virtualenv");
    if is_pip || !payload.contains_key("rc") {
        let output: String = field(payload, "stdout").unwrap_or_default();
        names.extend(APT_LINE.captures_iter(&output).map(|line| line[1].to_owned()));
        for line in PIP_LINE.captures_iter(&output) {
            let with_versions = line[1].split_whitespace();
            names.extend(with_versions.filter_map(|word| Some(word.rsplit_once('-')?.0.to_owned())));
        }
    }

    for entry in field::<Vec<String>>(payload, "results").unwrap_or_default() {
        names.extend(DNF_ENTRY.captures(&entry).map(|found| found[1].to_owned()));
    }
    names.extend(changed_by_yum(payload));

    let updates: BTreeMap<String, WindowsUpdate> = field(payload, "updates").unwrap_or_default();
    names.extend(
        updates
            .into_values()
            .filter(|update| update.installed)
            .map(|update| update.title),
    );
    names
}

/// yum lists a package that it updated as its name and its new version, and any other as it was asked for.
fn changed_by_yum(payload: &Members) -> Vec<String> {
    let changes: Value = field(payload, "changes").unwrap_or_default();
    let mut asked_for = Vec::new();
    for list in ["installed", "removed", "updated"] {
        for entry in changes[list].as_array().into_iter().flatten() {
            asked_for.extend(entry.as_str().or(entry[0].as_str()).map(str::to_owned));
        }
    }
    without_versions(&asked_for)
}

fn field<T: DeserializeOwned>(payload: &Members, name: &str) -> Option<T> {
    serde_json::from_str(payload.get(name)?.get()).ok()
}

/// Turns what a task asked for, such as `nginx=1.22*,curl` or `flask>=3,<4`, into names. `*` names no package.
pub fn without_versions(asked_for: &[String]) -> Vec<String> {
    let entries = asked_for.iter().flat_map(|text| text.split(','));
    let names = entries.filter_map(|entry| entry.split(['=', '<', '>', '~', '!']).next());
    names
        .map(str::trim)
        .filter(|name| *name != "*")
        .map(str::to_owned)
        .collect()
}

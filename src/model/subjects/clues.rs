//! Reads from a payload and a diff whatever may name the subject of a change.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::modules::{Rule, SUBJECT_FIELDS, rule_for};
use super::packages;
use crate::model::members::{Members, members_of};
use crate::model::status::SubjectKind;

/// A result that has all of a row's fields is taken for one of that module, if its source names none.
const SIGNATURES: [(&[&str], &str); 12] = [
    (&["dest", "checksum"], "copy"),
    (&["dest", "mode"], "copy"),
    (&["path", "state"], "file"),
    (&["backup", "msg"], "lineinfile"),
    (&["name", "uid"], "user"),
    (&["name", "remove"], "user"),
    (&["name", "create_home"], "user"),
    (&["name", "gid"], "group"),
    (&["name", "status"], "service"),
    (&["name", "enabled"], "service"),
    (&["name", "start_mode"], "win_service"),
    (&["cache_updated"], "apt"),
];

/// Captures the path in the header `--- before: /etc/hosts (content)`, or in the JSON that `file` shows as its diff.
static PATH_IN_DIFF: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"\A\s*---\ before
        (?: :\ (?<header>.+) | \n\+\+\+\ after\n@@.*\n\ \{\n (?:.*\n){0,12}? \ +"path":\ (?<json>".*") )"#;
    Regex::new(&format!("(?x){pattern}")).expect("the pattern is fixed")
});

#[derive(Default)]
pub struct Clues {
    /// What the module returned, and what it was given, under the fields that may name a subject.
    returned: Fields,
    given: Fields,
    /// The packages that a package manager said it had installed or removed.
    packages: Vec<String>,
    path_in_diff: Option<String>,
    apparent_module: Option<&'static str>,
}

type Fields = HashMap<&'static str, Vec<String>>;

#[derive(Deserialize)]
struct DiffHeader {
    before_header: Option<String>,
}

impl Clues {
    pub fn read(payload: Option<&Members>, diff: Option<&str>) -> Self {
        let mut clues = Self {
            path_in_diff: diff.and_then(path_in_diff),
            ..Self::default()
        };
        let Some(members) = payload else {
            return clues;
        };

        clues.returned = subject_fields(members);
        clues.given = arguments_of(members).as_ref().map(subject_fields).unwrap_or_default();
        clues.packages = packages::reported_in(members);
        if clues.path_in_diff.is_none() {
            clues.path_in_diff = members.get("diff").and_then(|diff| path_in_returned_diff(diff));
        }
        let has_fields = |fields: &[&str]| fields.iter().all(|&field| members.contains_key(field));
        let signature = SIGNATURES.iter().find(|(fields, _)| has_fields(fields));
        clues.apparent_module = signature.map(|&(_, module)| module);
        clues
    }

    pub fn apparent_rule(&self) -> Option<&'static Rule> {
        if !self.packages.is_empty() {
            return rule_for("package");
        }
        let by_diff = self.path_in_diff.as_ref().map(|_| "file");
        rule_for(self.apparent_module.or(by_diff)?)
    }

    /// What the module reports is preferred to what it was given, which may be a folder or a list of which little was
    /// changed.
    pub fn names_for(&self, rule: &Rule) -> Vec<String> {
        let returned = first_of(&self.returned, rule.fields);
        let given = first_of(&self.given, rule.fields);
        match rule.kind {
            SubjectKind::Package if !self.packages.is_empty() => self.packages.clone(),
            SubjectKind::Package => packages::without_versions(given.or(returned).unwrap_or_default()),
            SubjectKind::File if returned.is_none() && self.path_in_diff.is_some() => {
                self.path_in_diff.iter().cloned().collect()
            }
            _ => returned.or(given).unwrap_or_default().to_vec(),
        }
    }
}

/// The callback adds the arguments where Ansible leaves them out. An action such as `copy` does not nest its own.
fn arguments_of<'a>(payload: &Members<'a>) -> Option<Members<'a>> {
    if let Some(arguments) = payload.get("playlog_arguments") {
        return members_of(arguments);
    }
    let invocation = members_of(payload.get("invocation")?)?;
    match invocation.get("module_args") {
        Some(arguments) => members_of(arguments),
        None => Some(invocation),
    }
}

fn subject_fields(members: &Members) -> Fields {
    let mut fields = Fields::new();
    for &field in SUBJECT_FIELDS.iter() {
        let texts = members.get(field).map(|json| texts_in(json)).unwrap_or_default();
        if !texts.is_empty() {
            fields.insert(field, texts);
        }
    }
    fields
}

/// A string, or the strings of a list.
fn texts_in(json: &RawValue) -> Vec<String> {
    match serde_json::from_str(json.get()) {
        Ok(Value::String(text)) if !text.is_empty() => vec![text],
        Ok(Value::Array(elements)) => elements.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
        _ => Vec::new(),
    }
}

fn first_of<'a>(fields: &'a Fields, names: &[&str]) -> Option<&'a [String]> {
    names.iter().find_map(|&name| fields.get(name)).map(Vec::as_slice)
}

fn path_in_diff(diff: &str) -> Option<String> {
    let found = PATH_IN_DIFF.captures(diff)?;
    match found.name("header") {
        Some(header) => path_in_header(header.as_str()),
        None => serde_json::from_str(&found["json"]).ok(),
    }
}

/// A module returns one diff or a list of them, and some do so even when none was asked for.
fn path_in_returned_diff(json: &RawValue) -> Option<String> {
    let diffs = match serde_json::from_str::<Vec<DiffHeader>>(json.get()) {
        Ok(diffs) => diffs,
        Err(_) => vec![serde_json::from_str(json.get()).ok()?],
    };
    diffs
        .iter()
        .find_map(|diff| path_in_header(diff.before_header.as_ref()?))
}

fn path_in_header(header: &str) -> Option<String> {
    let path = header
        .trim_end()
        .trim_end_matches(" (content)")
        .trim_end_matches(" (file attributes)");
    let is_absolute = path.starts_with('/') || path.get(1..3) == Some(r":\");
    (is_absolute && path != "/dev/null").then(|| path.to_owned())
}

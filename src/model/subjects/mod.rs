//! Works out what a result changed.
//!
//! That takes two steps, because a batch of results is prepared before their tasks are looked up. [`changed_parts`]
//! reads the clues in a result, and [`ChangedPart::subjects`] weighs them once the module is known.

mod clues;
mod modules;
mod packages;
#[cfg(test)]
mod tests;

use xxhash_rust::xxh3::Xxh3;

use super::event::Item;
use super::limits::{MAX_NAME_BYTES, cut_name};
use super::members::{Members, members_of};
use super::objects::Detail;
use super::status::{Status, SubjectKind};
use crate::model::fixed_regex::FixedRegex;
use clues::Clues;
pub use modules::Module;

/// A subject is indexed together with its host, and PostgreSQL indexes about 2,700 bytes at most.
const MAX_SUBJECT_BYTES: usize = 1024;
/// An upgrade of a whole system has a few thousand packages.
const MAX_SUBJECTS_PER_PART: usize = 5000;

/// Matches `c//` in `/etc//app`, which a folder with a slash at its end gives. It leaves `https://` and `//server` alone.
static DOUBLED_SLASH: FixedRegex = FixedRegex::new("([^:/])//+");

/// A result without a loop, or one item of a loop, that reported a change.
pub struct ChangedPart {
    /// The item's number in its loop, from 1.
    pub item_number: Option<u32>,
    /// The machine on which it was done.
    pub host: String,
    pub diff_digest: Option<i64>,
    clues: Clues,
}

pub struct Subjects {
    pub kind: SubjectKind,
    /// This is empty if the result does not show what it changed.
    pub names: Vec<String>,
}

/// What [`changed_parts`] needs of a result, besides its detail.
pub struct ResultHead<'a> {
    pub host: &'a str,
    pub delegated_to: Option<&'a str>,
    pub status: Status,
    pub changed: Option<bool>,
}

impl ResultHead<'_> {
    /// The machine on which a task without a loop ran.
    pub fn machine(&self) -> &str {
        self.delegated_to.unwrap_or(self.host)
    }
}

/// `members` are those of the detail's payload.
pub fn changed_parts(result: &ResultHead, detail: &Detail, members: Option<&Members>) -> Vec<ChangedPart> {
    let is_changed = result.status == Status::Changed || result.changed == Some(true);
    if !is_changed && !detail.items.iter().any(is_changed_item) {
        return Vec::new();
    }

    // A loop that lists the delegate of one item has that of each, so an item without one was not delegated.
    let items_name_delegates = detail.items.iter().any(|item| item.delegated_to.is_some());
    let hosts_of_result: Vec<&str> = match result.delegated_to {
        Some(delegates) if !items_name_delegates => delegates.split(", ").collect(),
        _ => vec![result.host],
    };

    let mut parts = Vec::new();
    for (item, number) in detail.items.iter().zip(1..).filter(|(item, _)| is_changed_item(item)) {
        let host = item.delegated_to.as_deref().unwrap_or(hosts_of_result[0]);
        let of_item = item.payload.as_deref().and_then(members_of);
        let part = ChangedPart::new(host, Some(number), of_item.as_ref(), item.diff.as_deref());
        parts.push(part);
    }

    // A source may show that a loop changed something, and not which of its items did.
    if parts.is_empty() {
        for host in hosts_of_result {
            parts.push(ChangedPart::new(host, None, members, detail.diff.as_deref()));
        }
    }
    parts
}

fn is_changed_item(item: &Item) -> bool {
    item.status == Status::Changed || item.changed == Some(true)
}

impl ChangedPart {
    fn new(host: &str, item_number: Option<u32>, payload: Option<&Members>, diff: Option<&str>) -> Self {
        let mut host = host.to_owned();
        cut_name(&mut host, MAX_NAME_BYTES);
        Self {
            item_number,
            host,
            diff_digest: diff.map(digest_of_diff),
            clues: Clues::read(payload, diff),
        }
    }

    pub fn subjects(&self, module: Module) -> Subjects {
        let rule = match module {
            Module::Listed(rule) => Some(rule),
            Module::Unlisted => None,
            Module::Unknown => self.clues.apparent_rule(),
        };
        let Some(rule) = rule else {
            return Subjects {
                kind: SubjectKind::Other,
                names: Vec::new(),
            };
        };

        let mut names = Vec::new();
        for name in self.clues.names_for(rule).iter().take(MAX_SUBJECTS_PER_PART) {
            let mut name = usual_spelling(name);
            cut_name(&mut name, MAX_SUBJECT_BYTES);
            names.push(name);
        }
        names.retain(|name| !name.is_empty());
        names.sort();
        names.dedup();
        Subjects { kind: rule.kind, names }
    }
}

/// Ansible takes `nginx.service` for `nginx` and `/srv/app/` for `/srv/app`, so each has one spelling as a subject.
pub fn usual_spelling(subject: &str) -> String {
    let is_path = subject.contains(['/', '\\']);
    if !is_path {
        return subject.strip_suffix(".service").unwrap_or(subject).to_owned();
    }
    let trimmed = match subject.trim_end_matches(['/', '\\']) {
        "" => subject,
        trimmed => trimmed,
    };
    DOUBLED_SLASH.replace_all(trimmed, "$1/").into_owned()
}

/// It is the same for the subjects that a playbook names after each host, such as `/etc/ssl/web-01.pem`.
pub fn subject_on_any_host(subject: Option<&str>, inventory_host: &str) -> String {
    subject.unwrap_or_default().replace(inventory_host, "\0")
}

/// It is the same for two diffs that differ only in their headers, which name temporary files.
pub fn digest_of_diff(diff: &str) -> i64 {
    let mut hasher = Xxh3::new();
    for line in diff.trim_end().lines() {
        if !line.starts_with("--- before") && !line.starts_with("+++ after") {
            hasher.update(line.as_bytes());
            hasher.update(b"\n");
        }
    }
    hasher.digest() as i64
}

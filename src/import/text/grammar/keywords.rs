//! Parses the lines that are recognised by their first words.

use super::banners::parse_title;
use super::kind::LineKind;
use super::results::parse_retry;
use crate::import::messages::parse_recorded_uuid;
use crate::import::text::entry::{Entry, Framing, Include, PreambleLine};
use crate::import::text::lines::LineEnd;
use crate::model::fixed_regex::FixedRegex;

/// Matches `ansible-playbook [core 2.16.1]`, and the older form `ansible-playbook 2.9.27`.
static VERSION_LINE: FixedRegex =
    FixedRegex::new(r"^ansible(?:-playbook)? (?:\[core (?<core>[0-9][\w.]*)\]|(?<old>[12]\.[0-9][\w.]*)(?: |$))");

pub fn parse_by_first_words(line: &str, end: LineEnd) -> Option<LineKind<'_>> {
    if let Some(rest) = line.strip_prefix("FAILED - RETRYING: ") {
        return Some(parse_retry(rest));
    }

    let text = line.trim_end();
    if text.starts_with("--- before") || text.starts_with("diff skipped: ") {
        return Some(LineKind::DiffStart);
    }
    if text.starts_with("___") && text.bytes().all(|byte| byte == b'_') {
        return Some(LineKind::BalloonStart);
    }
    // This is the text of a cowsay balloon whose top edge is missing.
    if let Some(title) = text.strip_prefix("< ").and_then(|inside| inside.strip_suffix(" >")) {
        let banner = parse_title(title.trim(), Framing::Framed)?;
        return Some(LineKind::Banner { banner, glued_line: "" });
    }
    parse_one_line_entry(text, end).map(LineKind::Entry)
}

fn parse_one_line_entry(text: &str, end: LineEnd) -> Option<Entry> {
    if text == "...ignoring" {
        return Some(Entry::Ignoring);
    }
    if text == "skipping: no hosts matched" {
        return Some(Entry::NoHostMatched);
    }
    if let Some(rest) = text.strip_prefix("included: ") {
        return parse_include(rest, end).map(Entry::Include);
    }
    if let Some(path) = text.strip_prefix("task path: ")
        && end == LineEnd::Complete
    {
        return Some(Entry::TaskPath(path.to_owned()));
    }
    parse_preamble_line(text, end).map(Entry::Preamble)
}

/// Parses `tasks.yml for web1, web2`, which in a loop ends with ` => (item=LABEL)`.
fn parse_include(text: &str, end: LineEnd) -> Option<Include> {
    let (text, label) = match text.split_once(" => (item=") {
        Some((text, label)) => (text, Some(label.strip_suffix(')').unwrap_or(label))),
        None => (text, None),
    };
    let (path, host_list) = text.rsplit_once(" for ")?;

    let mut hosts: Vec<_> = host_list.split(", ").map(str::to_owned).collect();
    let may_end_in_half_a_name = end == LineEnd::MaybeCut && label.is_none();
    if may_end_in_half_a_name {
        hosts.pop();
    }
    Some(Include {
        path: path.to_owned(),
        hosts,
        label: label.map(str::to_owned),
    })
}

fn parse_preamble_line(text: &str, end: LineEnd) -> Option<PreambleLine> {
    let names_config_file = text.starts_with("Using ") && text.ends_with(" as config file");
    if names_config_file || text == "No config file found; using defaults" {
        return Some(PreambleLine::ConfigFile);
    }
    if let Some(uuid) = parse_recorded_uuid(text) {
        return Some(PreambleLine::RecordedUuid(uuid));
    }
    if text.starts_with("ansible") && end == LineEnd::Complete {
        let found = VERSION_LINE.captures(text)?;
        let version = found.name("core").or(found.name("old"))?;
        return Some(PreambleLine::AnsibleVersion(version.as_str().to_owned()));
    }
    None
}

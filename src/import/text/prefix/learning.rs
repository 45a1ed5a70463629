//! Finds the prefix that stands before Ansible's output in a line.

use std::net::Ipv6Addr;

use super::log_path::LogPathPrefix;
use super::tokens::Prefix;
use crate::import::text::entry::Entry;
use crate::import::text::grammar::{LineKind, classify, head_of, resemblance};
use crate::import::text::lines::LineEnd;
use crate::model::fixed_regex::FixedRegex;

/// Most lines of Ansible's begin with one of these.
const COMMON_ENTRY_STARTS: [&str; 6] = ["ok: [", "skipping: [", "changed: [", "TASK [", "fatal: [", "failed: ["];

/// Matches a word or sign that is typical of Ansible's output. A line without any is not searched for a prefix, which
/// spares most lines of other programs the costly search.
static SIGN_OF_ANSIBLE: FixedRegex = FixedRegex::new(
    r#"(?x)
      PLAY | TASK | HANDLER | NOTIFIED | GATHERING | DRY\ RUN | STATS | RUN\ START | \ on\ hosts:\  | Play\ recap | ___
    | \[(?:WARNING|DEPRECATION|ERROR\]) | ERROR! | FAILED | UNREACHABLE | SUCCESS | CHANGED | SKIPPED | \|\ s[uk]
    | (?:ok|changed|skipping|fatal|failed):\ [\[0-9] | ok= | \ p=\S+\ u= | ansible(?:-[a-z]+)?\  | config\ file
    | playlog:\  | [{\[]\s*$ | \{\s*" "#,
);

/// Whether the start of JSON counts as Ansible's output. It may be the json callback's, but many programs print JSON.
#[derive(Clone, Copy, PartialEq)]
pub enum Json {
    Counts,
    DoesNotCount,
}

/// Whether `text` is Ansible's own line at a glance, so that no prefix needs to be looked for.
pub fn starts_like_common_entry(text: &str) -> bool {
    COMMON_ENTRY_STARTS.iter().any(|start| text.starts_with(start))
}

/// Returns the shortest prefix that goes on from `known` and has Ansible's output behind it. Returns `None` if there is
/// none, or if that output begins right after `known`.
pub fn find_prefix<'a>(known: &Prefix<'a>, end: LineEnd, json: Json) -> Option<Prefix<'a>> {
    let rest = known.rest();
    if starts_like_common_entry(rest) || !SIGN_OF_ANSIBLE.is_match(head_of(rest)) {
        return None;
    }
    let kind = classify_head(rest, end);
    let is_command = kind.is_command();
    // A prefix such as `<deploy>` begins like Ansible's debugging output.
    let is_noise = matches!(kind, LineKind::Noise) && !rest.trim_end().ends_with("***");
    let is_other_output = is_noise || matches!(kind, LineKind::JsonStart);
    if is_other_output || (kind.starts_entry() && !is_command && !has_prefix_in_host(&kind)) {
        return None;
    }

    // Neither a key nor a damaged result is a prefix, although JSON follows them.
    let is_json_key = rest.starts_with('"');
    let counts_json = json == Json::Counts && !is_json_key && resemblance(rest).is_none();
    let mut prefix = known.clone();
    while prefix.grow() {
        // A shell's prompt may look like any prefix, but seldom has a logger's time or level.
        if is_command && prefix.logger_token_count == known.logger_token_count {
            continue;
        }
        if is_before_ansible_output(&prefix, end, counts_json) && !is_inside_quotes(prefix.text()) {
            return Some(prefix);
        }
    }
    None
}

fn is_before_ansible_output(prefix: &Prefix, end: LineEnd, counts_json: bool) -> bool {
    let rest = prefix.rest();
    let is_regular = prefix.is_regular();
    // This spares most tokens the work of classifying. It is the start of a title that can have a row of stars.
    let may_be_banner = rest.starts_with(['P', 'T', 'R']);
    if !is_regular && !may_be_banner {
        return false;
    }
    if is_regular && LogPathPrefix::parse(rest).is_some() {
        return true;
    }

    match classify_head(rest, end) {
        kind if kind.is_framed_banner() => true,
        LineKind::JsonStart => is_regular && counts_json,
        // The date of this line may be any text, so the line does not show where it begins.
        LineKind::Entry(Entry::ProfileTime { .. }) => false,
        kind => is_regular && kind.starts_entry() && !has_prefix_in_host(&kind),
    }
}

fn classify_head(text: &str, end: LineEnd) -> LineKind<'_> {
    let head = head_of(text);
    let end = if head.len() < text.len() {
        LineEnd::MaybeCut
    } else {
        end
    };
    classify(head, end)
}

/// A recap row and an ad-hoc result begin with their host, which any prefix seems to be a part of. A real name seldom
/// has a space or a comma, or a colon unless it is an IPv6 address.
fn has_prefix_in_host(kind: &LineKind) -> bool {
    let host = match kind {
        LineKind::ResultStart { result, .. }
        | LineKind::RawOutputStart { result, .. }
        | LineKind::Entry(Entry::Result(result))
            if result.is_ad_hoc =>
        {
            &result.host
        }
        _ => kind.recap_row_host().unwrap_or_default(),
    };
    host.contains([' ', '\t', ',']) || (host.contains(':') && host.parse::<Ipv6Addr>().is_err())
}

/// Behind an open quote or a backslash, Ansible's output is escaped text, which taking off a prefix would not restore.
fn is_inside_quotes(prefix: &str) -> bool {
    prefix.matches('"').count() % 2 == 1 || prefix.contains(r"\n")
}

//! Parses the lines that report on one host: the results of tasks and of ad-hoc commands, and failed attempts.

use serde_json::Map;

use super::kind::LineKind;
use crate::import::draft::is_valid_host_name;
use crate::import::text::entry::{Entry, HostPosition, ResultLine};
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MAX_NAME_BYTES;
use crate::model::status::Status;

/// Matches what follows `host | ` in an ad-hoc result: `SUCCESS =>`, `UNREACHABLE!:` or `CHANGED | rc=0 >>`.
static AD_HOC_STATUS: FixedRegex = FixedRegex::new(
    r"(?x)
    ^(?<word> SUCCESS | success | CHANGED | FAILED | UNREACHABLE | SKIPPED | skipped )
    (?<separator> !: | !?\ => | \ >> | \ \|\ rc=(?<exit_code>-?[0-9]+)\ (?:>>|\|) | \ *$ )",
);

/// Parses a line such as `ok: [web1]` or `fatal: [web1 -> db1]: FAILED! => {…}`.
pub fn parse_task_result(line: &str) -> Option<LineKind<'_>> {
    let longest_start = "skipping:".len();
    let colon = line.bytes().take(longest_start).position(|byte| byte == b':')?;
    let (word, after_word) = line.split_at(colon);

    let (position, from_bracket) = split_position(after_word.strip_prefix(": ")?)?;
    let (hosts, after_host) = split_at_closing_bracket(from_bracket.strip_prefix('[')?)?;
    let (status, after_host) = task_status(word, after_host)?;
    let mut result = result_for(hosts, status)?;
    result.position = position;
    Some(LineKind::ResultStart { result, after_host })
}

/// Splits off the `2/5 ` that the `counter_enabled` callback prints before a host or a task's name. Returns `None` if
/// the text begins with neither that nor a bracket.
pub fn split_position(text: &str) -> Option<(Option<HostPosition>, &str)> {
    if text.starts_with('[') {
        return Some((None, text));
    }
    let (fraction, rest) = text.split_once(' ')?;
    let (number, total) = fraction.split_once('/')?;
    let position = HostPosition {
        number: number.parse().ok()?,
        total: total.parse().ok()?,
    };
    Some((Some(position), rest))
}

/// Splits around the `]` that ends the host. A name may hold brackets too, so the right one is the first that a space,
/// a colon or the end of the line follows.
fn split_at_closing_bracket(text: &str) -> Option<(&str, &str)> {
    for (position, _) in text.match_indices(']') {
        let after = &text[position + 1..];
        if matches!(after.as_bytes().first(), None | Some(b' ' | b':')) {
            return Some((&text[..position], after));
        }
    }
    None
}

/// Returns the status that a result line gives, and `after_host` without any words that are part of that status.
fn task_status<'a>(first_word: &str, after_host: &'a str) -> Option<(Status, &'a str)> {
    let status = match first_word {
        "ok" => Status::Ok,
        "changed" => Status::Changed,
        "skipping" => Status::Skipped,
        "failed" => Status::Failed,
        "fatal" => return fatal_status(after_host),
        _ => return None,
    };
    Some((status, after_host))
}

fn fatal_status(after_host: &str) -> Option<(Status, &str)> {
    if let Some(rest) = after_host.strip_prefix(": FAILED!") {
        return Some((Status::Failed, rest));
    }
    if let Some(rest) = after_host.strip_prefix(": UNREACHABLE!") {
        return Some((Status::Unreachable, rest));
    }
    // Ansible 1.x prints an unreachable host as `fatal: [web1] => …`.
    if after_host.starts_with(" => ") {
        return Some((Status::Unreachable, after_host));
    }
    None
}

/// Makes a result for `hosts`, which is `web1` or `web1 -> delegate`. Returns `None` if the host's name is not valid.
fn result_for(hosts: &str, status: Status) -> Option<ResultLine> {
    let (host, delegate) = split_delegate(hosts);
    if !is_valid_host_name(host) {
        return None;
    }
    let mut result = ResultLine::new(host.to_owned(), status);
    result.delegated_to = delegate.map(str::to_owned);
    Some(result)
}

fn split_delegate(hosts: &str) -> (&str, Option<&str>) {
    // Few lines have a delegate, and looking for a space is cheaper than setting up the search for the arrow.
    if hosts.contains(' ')
        && let Some((host, delegate)) = hosts.split_once(" -> ")
    {
        // From Ansible 2.12 the delegate's address follows its name: `db1(10.0.0.5)`.
        let name = delegate.split_once('(').map_or(delegate, |(name, _address)| name);
        // Up to 2.10 Ansible prints the delegate's `ansible_host`, which may be Python's None.
        return (host, Some(name).filter(|&name| name != "None"));
    }
    (hosts, None)
}

/// Parses the text of a failed attempt, such as `[web1]: wait (3 retries left).Result was: {…}`.
pub fn parse_retry(text: &str) -> LineKind<'_> {
    let host = retrying_host(text).unwrap_or_default();
    let mut result = ResultLine::new(host.to_owned(), Status::Failed);
    result.is_retry = true;

    let payload = text.split_once("Result was:").map_or("", |(_, payload)| payload);
    LineKind::ResultStart {
        result,
        after_host: payload,
    }
}

/// Older versions of Ansible and the `unixy` callback do not name the host.
fn retrying_host(text: &str) -> Option<&str> {
    let (hosts, _) = text.strip_prefix('[')?.split_once("]: ")?;
    let (host, _delegate) = split_delegate(hosts);
    is_valid_host_name(host).then_some(host)
}

/// Parses a line such as `web1 | SUCCESS => {` or `web1 | CHANGED | rc=0 >>`.
pub fn parse_ad_hoc_result(line: &str) -> Option<LineKind<'_>> {
    let host_length = line.bytes().take(MAX_NAME_BYTES).position(|byte| byte == b' ')?;
    let (host, after_host) = line.split_at(host_length);
    let status_text = after_host.strip_prefix(" | ")?;

    let found = AD_HOC_STATUS.captures(status_text)?;
    let separator = &found["separator"];
    let rest = &status_text[found.get_match().end()..];
    let mut result = ResultLine::new(host.to_owned(), ad_hoc_status(&found["word"], separator)?);
    result.is_ad_hoc = true;

    let exit_code = found.name("exit_code").and_then(|code| code.as_str().parse().ok());
    let Some(exit_code) = exit_code else {
        return Some(LineKind::ResultStart {
            result,
            after_host: rest,
        });
    };
    if separator.ends_with(">>") {
        return Some(LineKind::RawOutputStart { result, exit_code });
    }
    add_oneline_output(&mut result, exit_code, rest);
    Some(LineKind::Entry(Entry::Result(result)))
}

fn ad_hoc_status(word: &str, separator: &str) -> Option<Status> {
    let status = match word {
        "SUCCESS" | "success" => Status::Ok,
        "CHANGED" => Status::Changed,
        "SKIPPED" | "skipped" => Status::Skipped,
        "UNREACHABLE" => Status::Unreachable,
        // Ansible 1.x prints a failed connection with `=>`, and a failed module with `>>`.
        "FAILED" if separator == " =>" => Status::Unreachable,
        "FAILED" => Status::Failed,
        _ => return None,
    };
    // Only a skipped host is printed with nothing after its status.
    if separator.trim().is_empty() && status != Status::Skipped {
        return None;
    }
    Some(status)
}

/// Reads the `oneline` callback's `(stdout) … (stderr) …`, in which line breaks are escaped.
fn add_oneline_output(result: &mut ResultLine, exit_code: i64, text: &str) {
    let escaped = text.trim_start().strip_prefix("(stdout)").unwrap_or(text);
    let output = escaped.replace(r"\n", "\n").replace(r"\r", "\r");
    let (stdout, stderr) = output.split_once(" (stderr) ").unwrap_or((&output, ""));

    let mut fields = Map::new();
    fields.insert("rc".to_owned(), exit_code.into());
    fields.insert("stdout".to_owned(), stdout.trim_start().into());
    fields.insert("stderr".to_owned(), stderr.into());
    result.payload.add_fields(fields);
    result.will_be_repeated = result.status == Status::Failed;
}

//! A wrapper is a program that puts a prefix, such as a timestamp, before each line of Ansible's output. This file
//! lists the known wrappers and takes their prefixes off. To add one, add a row with a sample to [`WRAPPERS`].

use std::sync::LazyLock;

use jiff::tz::Offset;
use regex::{Regex, RegexSet};

use super::times::{LogTime, TimeParser};

/// No prefix is longer than this, and searching further would cost time on every long line.
const MAX_PREFIX_BYTES: usize = 400;
/// Most lines begin with one of these and have no prefix. Some of the patterns would read them to their ends.
const COMMON_LINE_STARTS: [&str; 4] = ["ok: [", "skipping: [", "changed: [", "TASK ["];

/// `ISO` in a wrapper's pattern stands for this. It matches `2024-05-01T09:00:00.123Z`.
const TIME_WITH_ZONE: &str = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)";
/// `LOCAL` in a wrapper's pattern stands for this. It matches `2024-05-01 09:00:00,123`.
const TIME_WITHOUT_ZONE: &str = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?";

pub struct Wrapper {
    name: &'static str,
    /// An example of the prefix, which a test checks against the pattern.
    pub sample: &'static str,
    /// The pattern may capture `time`, `user`, and `key`, which tells apart the streams that share a file. If the group
    /// `utc` takes part in the match, the time is in UTC.
    pattern: &'static str,
    /// This is Ansible's own `log_path`. Only the first line of a record has the prefix, which is unmistakable.
    pub is_log_path: bool,
    /// Once the wrapper in the row above has been seen, lines with this prefix only repeat its output.
    pub repeats_row_above: bool,
    pub escape: Option<Escape>,
}

/// A sequence that a wrapper writes in place of some text.
#[derive(Clone, Copy)]
pub struct Escape {
    written: &'static str,
    original: &'static str,
}

impl Escape {
    pub fn undo(self, text: &str) -> String {
        text.replace(self.written, self.original)
    }
}

impl Wrapper {
    const fn new(name: &'static str, sample: &'static str, pattern: &'static str) -> Self {
        Self {
            name,
            sample,
            pattern,
            is_log_path: false,
            repeats_row_above: false,
            escape: None,
        }
    }

    const fn log_path(name: &'static str, sample: &'static str, pattern: &'static str) -> Self {
        let mut wrapper = Self::new(name, sample, pattern);
        wrapper.is_log_path = true;
        wrapper
    }

    const fn repeating_row_above(mut self) -> Self {
        self.repeats_row_above = true;
        self
    }

    const fn escaping(mut self, original: &'static str, written: &'static str) -> Self {
        self.escape = Some(Escape { written, original });
        self
    }

    /// The pattern as a regular expression that is anchored at the start of the line.
    fn regex_source(&self) -> String {
        let with_times = self
            .pattern
            .replace("ISO", TIME_WITH_ZONE)
            .replace("LOCAL", TIME_WITHOUT_ZONE);
        // ASCII classes make the expressions several times smaller and quicker. Use `\w` only inside brackets.
        let ascii_only = with_times.replace(r"\d", "[0-9]").replace(r"\w", "A-Za-z0-9_");
        format!("^{ascii_only}")
    }

    fn compile(&self) -> Regex {
        match Regex::new(&self.regex_source()) {
            Ok(regex) => regex,
            Err(error) => panic!("the pattern for {} ({:?}) is invalid: {error}", self.name, self.sample),
        }
    }
}

/// The first row that matches a line wins.
pub const WRAPPERS: &[Wrapper] = &[
    // Ansible 2.18 added the level. The names of other loggers may hold spaces and bars.
    Wrapper::log_path(
        "log_path from Ansible 2.9.3",
        "2025-05-01 09:00:00,123 p=411 u=ops n=ansible INFO| ",
        r"(?<time>LOCAL) p=(?<key>\d+) u=(?<user>\S*) n=[^|]*\|(?: |$)",
    ),
    Wrapper::log_path(
        "log_path up to Ansible 2.8",
        "2017-03-01 09:00:00,123 p=411 u=ops |  ",
        r"(?<time>LOCAL) p=(?<key>\d+) u=(?<user>\S*) \| {0,2}",
    ),
    Wrapper::log_path(
        "log_path in Ansible 2.9.0 to 2.9.2, which swap the process and the user",
        "2019-12-01 09:00:00,123 p=ops u=411 | ",
        r"(?<time>LOCAL) p=(?<user>\S+) u=(?<key>\d+) \|(?: |$)",
    ),
    Wrapper::new(
        "GitLab CI with timestamps",
        "2024-05-01T09:00:00.123456Z 01O ",
        r"(?<time>ISO) [0-9a-f]{2}[OE](?:[ +]|$)",
    ),
    Wrapper::new(
        "GitHub Actions, Azure Pipelines, rsyslog, and docker, kubectl and Packer with timestamps",
        "2024-05-01T09:00:00.1234567Z ",
        r"(?<time>ISO):?(?: |$)",
    ),
    Wrapper::new(
        "gh run view --log",
        "deploy\tRun the playbook\t2024-05-01T09:00:00.1234567Z ",
        "(?<key>[^\t]+\t[^\t]+)\t\u{feff}?(?<time>ISO)(?: |$)",
    ),
    Wrapper::new(
        "Jenkins' timestamper in a pipeline",
        "[2024-05-01T09:00:00.123Z] ",
        r"\[(?<time>ISO|LOCAL)\](?: |$)",
    ),
    Wrapper::new(
        "Jenkins' timestamper as copied from its page",
        "09:00:00  ",
        r"\d\d:\d\d:\d\d(?:\.\d+)?(?: {1,2}|$)",
    ),
    Wrapper::new(
        "Zuul's console, which is in UTC",
        "2018-05-01 09:00:00.123456 | ",
        r"(?<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6})(?<utc>) \|(?: |$)",
    ),
    Wrapper::new(
        "syslog, journald, and ts from moreutils",
        "May  1 09:00:00 ",
        r"(?<time>LOCAL|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d(?:\.\d+)?)(?: |$)",
    ),
    Wrapper::new(
        "journald with full times",
        "Wed 2024-05-01 09:00:00 UTC ",
        r"[A-Z][a-z]{2} (?<time>LOCAL) (?:(?<utc>UTC)|[A-Z]{3,5}|[+-]\d+) ",
    ),
    Wrapper::new(
        "cloud-init on a console",
        "[   61.200000] cloud-init[900]: ",
        r"\[ *\d+\.\d+\] (?<key>[\w.-]+\[\d+\]):(?: |$)",
    ),
    Wrapper::new(
        "Packer with -machine-readable",
        "1500000000,,ui,message,",
        r"(?<time>\d{10}),[^,]*,ui,(?:message|say|error),",
    )
    .escaping(",", "%!(PACKER_COMMA)"),
    Wrapper::new(
        "Packer and Vagrant",
        "    amazon-ebs.base: ",
        r"(?:==> |    )(?<key>[\w.-][\w. -]*):(?: |$)",
    ),
    Wrapper::new(
        "Terraform's provisioners",
        "null_resource.app (local-exec): ",
        r"(?<key>[\w][^(]*) \((?:local-exec|remote-exec|ansible)\):(?: |$)",
    ),
    Wrapper::new(
        "Molecule's frame, and the box in which Terraform repeats a failed provisioner's output",
        "  │ ",
        r" *│(?: |$)",
    )
    .repeating_row_above(),
    Wrapper::new("Docker BuildKit", "#8 12.34 ", r"#(?<key>\d+) \d+\.\d+(?: |$)"),
    Wrapper::new(
        "the end of a failed step's output, which BuildKit repeats",
        "12.34 ",
        r"\d+\.\d+(?: |$)",
    )
    .repeating_row_above(),
    Wrapper::new(
        "docker compose, and a command's output in Zuul",
        "deploy_1  | ",
        r"(?<key>[\w.-]+) +\|(?: |$)",
    ),
    Wrapper::new(
        "the host and program that follow syslog's time",
        "web1 ansible-pull[411]: ",
        r"(?<key>[\w.-]+ [\w./@()-]+(?:\[\d+\])?):(?: |$)",
    ),
    Wrapper::new(
        "a parallel branch in Jenkins, and kubectl logs --prefix",
        "[deploy] ",
        r"\[(?<key>[^\]]+)\](?: |$)",
    ),
    Wrapper::new("a quotation in Markdown or mail", "> ", r">(?: |$)"),
];

/// Finds in one pass which rows match, but captures nothing.
static ANY_PREFIX: LazyLock<RegexSet> = LazyLock::new(|| {
    RegexSet::new(WRAPPERS.iter().map(Wrapper::regex_source)).expect("the wrappers' patterns are valid")
});
static PREFIX_BY_ROW: LazyLock<Vec<Regex>> = LazyLock::new(|| WRAPPERS.iter().map(Wrapper::compile).collect());

/// The parts of one wrapper's prefix, and the text after it.
pub struct Prefix<'a> {
    /// An index into [`WRAPPERS`].
    pub row: usize,
    /// This tells apart the streams of one wrapper, and is empty if it has only one. In `log_path` it is the process id.
    pub key: &'a str,
    pub user: Option<&'a str>,
    time_text: Option<&'a str>,
    is_utc: bool,
    pub rest: &'a str,
}

impl Prefix<'_> {
    pub fn wrapper(&self) -> &'static Wrapper {
        &WRAPPERS[self.row]
    }

    pub fn time(&self, parser: &TimeParser) -> Option<LogTime> {
        let default_offset = self.is_utc.then_some(Offset::UTC);
        parser.parse(self.time_text?, default_offset)
    }
}

/// Splits off the prefix that `text` begins with, if it looks like that of any wrapper.
pub fn split_prefix(text: &str) -> Option<Prefix<'_>> {
    if text.is_empty() || COMMON_LINE_STARTS.iter().any(|start| text.starts_with(start)) {
        return None;
    }
    let head = &text[..text.floor_char_boundary(MAX_PREFIX_BYTES)];
    // Asking whether any row matches is quicker than asking which ones do.
    if !ANY_PREFIX.is_match(head) {
        return None;
    }

    let row = ANY_PREFIX.matches(head).iter().next()?;
    let found = PREFIX_BY_ROW[row].captures(head)?;
    let group = |name| found.name(name).map(|group| group.as_str());
    Some(Prefix {
        row,
        key: group("key").unwrap_or_default(),
        user: group("user"),
        time_text: group("time"),
        is_utc: group("utc").is_some(),
        rest: &text[found.get_match().end()..],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sample_is_taken_off_by_its_own_row_and_its_time_is_read() {
        let parser = TimeParser::new(jiff::tz::TimeZone::UTC, None);
        for (row, wrapper) in WRAPPERS.iter().enumerate() {
            let line = format!("{}ok: [web1]", wrapper.sample);
            let prefix = split_prefix(&line).unwrap_or_else(|| panic!("nothing matches {line:?}"));
            assert_eq!(prefix.row, row, "{line}");
            assert_eq!(prefix.rest, "ok: [web1]", "{line}");

            let has_time = wrapper.pattern.contains("<time>");
            assert_eq!(prefix.time(&parser).is_some(), has_time, "{line}");
        }
    }
}

//! The second layer: what other programs put before each line. To add one, add a row with a sample.
//!
//! A pattern may capture `key`, which tells apart the streams that share a file, `time` and `user`.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use super::clock::{Clock, Stamp};

pub struct Wrapper {
    #[cfg_attr(not(test), expect(dead_code, reason = "it documents the row, and a test checks it"))]
    pub sample: &'static str,
    pattern: &'static str,
    /// Only the first line of a record has the prefix, and the prefix is unmistakable.
    pub has_records: bool,
    /// Where the wrapper in the row above has been seen, these lines only say again what it said.
    pub repeats_row_above: bool,
    pub escapes: &'static [(&'static str, &'static str)],
}

const fn wrapper(sample: &'static str, pattern: &'static str) -> Wrapper {
    Wrapper {
        sample,
        pattern,
        has_records: false,
        repeats_row_above: false,
        escapes: &[],
    }
}

const fn log_path(sample: &'static str, pattern: &'static str) -> Wrapper {
    Wrapper {
        has_records: true,
        ..wrapper(sample, pattern)
    }
}

/// In a pattern, `ISO` is a time with a zone and `LOCAL` a date and time without. The first row that matches wins.
pub const WRAPPERS: &[Wrapper] = &[
    // log_path from 2.9.3 on; a level joins it in 2.18. Other loggers' names hold spaces and bars.
    log_path(
        "2025-05-01 09:00:00,123 p=411 u=ops n=ansible INFO| ",
        r"(?<time>LOCAL) p=(?<key>\d+) u=(?<user>\S*) n=[^|]*\|(?: |$)",
    ),
    // log_path up to 2.8.
    log_path(
        "2017-03-01 09:00:00,123 p=411 u=ops |  ",
        r"(?<time>LOCAL) p=(?<key>\d+) u=(?<user>\S*) \| {0,2}",
    ),
    // log_path in 2.9.0 to 2.9.2.
    log_path(
        "2019-12-01 09:00:00,123 p=ops u=411 | ",
        r"(?<time>LOCAL) p=(?<user>\S+) u=(?<key>\d+) \|(?: |$)",
    ),
    // GitLab CI with timestamps.
    wrapper(
        "2024-05-01T09:00:00.123456Z 01O ",
        r"(?<time>ISO) [0-9a-f]{2}[OE](?:[ +]|$)",
    ),
    // GitHub Actions, Azure Pipelines, rsyslog, and docker, kubectl and Packer with timestamps.
    wrapper("2024-05-01T09:00:00.1234567Z ", r"(?<time>ISO):?(?: |$)"),
    // gh run view --log.
    wrapper(
        "deploy\tRun the playbook\t2024-05-01T09:00:00.1234567Z ",
        "(?<key>[^\t]+\t[^\t]+)\t\u{feff}?(?<time>ISO)(?: |$)",
    ),
    // Jenkins' timestamper, in a pipeline and as copied from its page.
    wrapper("[2024-05-01T09:00:00.123Z] ", r"\[(?<time>ISO|LOCAL)\](?: |$)"),
    wrapper("09:00:00  ", r"\d\d:\d\d:\d\d(?:\.\d+)?(?: {1,2}|$)"),
    // Zuul's console, which is in UTC.
    wrapper(
        "2018-05-01 09:00:00.123456 | ",
        r"(?<time>\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6})(?<utc>) \|(?: |$)",
    ),
    // syslog, journald, and ts from moreutils.
    wrapper(
        "May  1 09:00:00 ",
        r"(?<time>LOCAL|[A-Z][a-z]{2} +\d+ \d\d:\d\d:\d\d(?:\.\d+)?)(?: |$)",
    ),
    wrapper(
        "Wed 2024-05-01 09:00:00 UTC ",
        r"[A-Z][a-z]{2} (?<time>LOCAL) (?:(?<utc>UTC)|[A-Z]{3,5}|[+-]\d+) ",
    ),
    // cloud-init on a console.
    wrapper(
        "[   61.200000] cloud-init[900]: ",
        r"\[ *\d+\.\d+\] (?<key>[\w.-]+\[\d+\]):(?: |$)",
    ),
    // Packer with -machine-readable.
    Wrapper {
        escapes: &[("%!(PACKER_COMMA)", ",")],
        ..wrapper(
            "1500000000,,ui,message,",
            r"(?<time>\d{10}),[^,]*,ui,(?:message|say|error),",
        )
    },
    // Packer and Vagrant.
    wrapper("    amazon-ebs.base: ", r"(?:==> |    )(?<key>[\w.-][\w. -]*):(?: |$)"),
    // Terraform's provisioners, and the box in which it shows a failed one's output again. Molecule has the same frame.
    wrapper(
        "null_resource.app (local-exec): ",
        r"(?<key>[\w][^(]*) \((?:local-exec|remote-exec|ansible)\):(?: |$)",
    ),
    Wrapper {
        repeats_row_above: true,
        ..wrapper("  │ ", r" *│(?: |$)")
    },
    // Docker BuildKit, and the end of a failed step's output that it shows again.
    wrapper("#8 12.34 ", r"#(?<key>\d+) \d+\.\d+(?: |$)"),
    Wrapper {
        repeats_row_above: true,
        ..wrapper("12.34 ", r"\d+\.\d+(?: |$)")
    },
    // docker compose, and a command's output in Zuul.
    wrapper("deploy_1  | ", r"(?<key>[\w.-]+) +\|(?: |$)"),
    // The host and program after syslog's time.
    wrapper(
        "web1 ansible-pull[411]: ",
        r"(?<key>[\w.-]+ [\w./@()-]+(?:\[\d+\])?):(?: |$)",
    ),
    // A parallel branch in Jenkins, and kubectl logs --prefix.
    wrapper("[deploy] ", r"\[(?<key>[^\]]+)\](?: |$)"),
    // A quotation in Markdown or mail.
    wrapper("> ", r">(?: |$)"),
];

static PATTERNS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let iso = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)";
    let local = r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?";
    let spelled = |wrapper: &Wrapper| wrapper.pattern.replace("ISO", iso).replace("LOCAL", local);
    // ASCII classes make the patterns several times smaller and quicker.
    WRAPPERS
        .iter()
        .map(|wrapper| {
            format!(
                "^{}",
                spelled(wrapper).replace(r"\d", "[0-9]").replace(r"\w", "A-Za-z0-9_")
            )
        })
        .collect()
});
static ANY: LazyLock<RegexSet> = LazyLock::new(|| RegexSet::new(PATTERNS.iter()).unwrap());
static EACH: LazyLock<Vec<Regex>> =
    LazyLock::new(|| PATTERNS.iter().map(|pattern| Regex::new(pattern).unwrap()).collect());

pub struct Prefix<'a> {
    /// An index into [`WRAPPERS`].
    pub wrapper: usize,
    pub key: &'a str,
    pub user: Option<&'a str>,
    time: Option<&'a str>,
    is_utc: bool,
    pub rest: &'a str,
}

impl Prefix<'_> {
    pub fn stamp(&self, clock: &Clock) -> Option<Stamp> {
        clock.read(self.time?, self.is_utc)
    }
}

pub fn peel(text: &str) -> Option<Prefix<'_>> {
    // The commonest lines of all, which some of the patterns would read to their ends.
    if ["ok: [", "skipping: [", "changed: [", "TASK ["]
        .iter()
        .any(|start| text.starts_with(start))
        || text.is_empty()
    {
        return None;
    }
    // No prefix is this long, and looking further would cost time on every long line.
    let head = &text[..text.floor_char_boundary(400)];
    if !ANY.is_match(head) {
        return None;
    }
    let wrapper = ANY.matches(head).iter().next()?;
    let found = EACH[wrapper].captures(head)?;
    let part = |name| found.name(name).map(|part| part.as_str());
    let (key, rest) = (part("key").unwrap_or_default(), &text[found.get_match().end()..]);
    Some(Prefix {
        wrapper,
        key,
        user: part("user"),
        time: part("time"),
        is_utc: part("utc").is_some(),
        rest,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sample_is_taken_off_by_its_own_row_and_its_time_is_read() {
        let clock = Clock::new(jiff::tz::TimeZone::UTC, None);
        for (index, wrapper) in WRAPPERS.iter().enumerate() {
            let line = format!("{}ok: [web1]", wrapper.sample);
            let prefix = peel(&line).unwrap_or_else(|| panic!("nothing matches {line:?}"));
            assert_eq!((prefix.wrapper, prefix.rest), (index, "ok: [web1]"), "{line}");
            assert_eq!(
                prefix.stamp(&clock).is_some(),
                wrapper.pattern.contains("<time>"),
                "{line}"
            );
        }
    }
}

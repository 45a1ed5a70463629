//! Reduces a failure's message to its cause, by blanking what differs from host to host and from run to run.

use std::sync::LazyLock;

use regex::Regex;

use crate::phrasing::message::without_conditions;
use crate::phrasing::single_spaced;

/// Matches `9:30:00` and `09:30:00.123`.
const TIME_OF_DAY: &str = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?";
/// Matches `Z`, `+02:00` and ` -0500`.
const TIME_ZONE: &str = r"(?:Z| ?[+-]\d\d:?\d\d)";
/// Matches `2024-05-01` and `2024/05/01`.
const NUMERIC_DATE: &str = r"\d{4}[-/]\d\d[-/]\d\d";
/// Matches `May  1` and `Wed, 01 May 2024`.
const DATE_WITH_MONTH_NAME: &str = r"\b(?:[a-z]{3},? )?(?:[a-z]{3} +\d\d?|\d\d? [a-z]{3} \d{4})";
/// Matches `1714555800` and `1714555800.25`.
const UNIX_TIME: &str = r"\b1\d{9}(?:\.\d+)?\b";
/// Matches `1.2s`, `300 ms` and `5 minutes`.
const DURATION: &str = r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?|milliseconds?|min|minutes?)\b";

/// Matches `3f2b8c1e-0a4d-4e6f-9b7a-5c1d2e3f4a5b`.
const UUID: &str = r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b";
/// Matches `0x7f3a2c01d5e0`.
const MEMORY_ADDRESS: &str = r"\b0x[0-9a-f]{6,}\b";
/// Matches `pid=4211` and `process 4211`.
const PROCESS_ID: &str = r"\b(?:pid|process)[ =:]+\d+";
/// Matches the `x[4211]` of `nginx[4211]`.
const SYSLOG_PROCESS_ID: &str = r"[a-z]\[\d{3,}\]";

/// Matches `192.0.2.1`.
const IPV4_ADDRESS: &str = r"\b\d{1,3}(?:\.\d{1,3}){3}\b";
/// Matches `2001:db8::1`.
const SHORT_IPV6_ADDRESS: &str = r"\b(?:[0-9a-f]{1,4}:)+(?::[0-9a-f]{1,4})+\b";
/// Matches `2001:db8:0:0:0:0:0:1`.
const FULL_IPV6_ADDRESS: &str = r"\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b";
/// Matches `connect to host w2.internal` and `Connection closed by w2.internal`.
const SSH_HOST: &str = r"(?:connect to host|resolve hostname|connection (?:to|closed by)) [\w.-]+";
/// Matches `deploy@w2.internal: Permission denied`.
const SSH_LOGIN_DENIED: &str = r"[\w.-]+@[\w.-]+: permission denied";

/// Matches `/root/.ansible/tmp/ansible-tmp-1715.1-3-4`.
const ANSIBLE_TEMP_FOLDER: &str = r"[\w/.~-]*/ansible-(?:tmp|local)-[\w.-]+(?:/tmp\w+)?";
/// Matches `/ansible_apt_payload_0z9y8x7w`.
const ANSIBLE_PAYLOAD_FOLDER: &str = r"/ansible_[\w.]+_payload_\w+";
/// Matches `/.ansible_tmpk3j2h1g0nginx`.
const ANSIBLE_TEMP_FILE: &str = r"/\.ansible_tmp\w+";
/// Matches `/tmp/tmpab_cdefg`, `/tmp/ansible.x1y2z3` and `/tmp/pip-build-env`.
const TOOL_TEMP_PATH: &str = r"/tmp/(?:tmp\.?\w{6,}|ansible[._][\w.]{6,}|pip-[\w-]+)";
/// Matches `/tmp/build-a81f3k`. The ending must hold a digit, because a name that someone chose, such as
/// `/tmp/app.tar`, is part of the cause.
const RANDOM_TEMP_PATH: &str = r"/tmp/[\w.-]*[-._](?:[a-z_]*\d\w{4,}|\w{4,}\d[a-z_]*)\b";

/// Matches any of the above, in upper or lower case. Where two begin at the same place, the first in the list wins.
/// A plain number is not matched, because "status 404" and "status 500" are different causes.
static VARYING_TEXT: LazyLock<Regex> = LazyLock::new(|| {
    let numeric_timestamp = format!("{NUMERIC_DATE}(?:[T ]{TIME_OF_DAY}{TIME_ZONE}?)?");
    let timestamp_with_month_name = format!("{DATE_WITH_MONTH_NAME} {TIME_OF_DAY}");
    let patterns = [
        numeric_timestamp.as_str(),
        timestamp_with_month_name.as_str(),
        UUID,
        IPV4_ADDRESS,
        SHORT_IPV6_ADDRESS,
        FULL_IPV6_ADDRESS,
        TIME_OF_DAY,
        DURATION,
        UNIX_TIME,
        MEMORY_ADDRESS,
        PROCESS_ID,
        SYSLOG_PROCESS_ID,
        ANSIBLE_TEMP_FOLDER,
        ANSIBLE_PAYLOAD_FOLDER,
        ANSIBLE_TEMP_FILE,
        TOOL_TEMP_PATH,
        RANDOM_TEMP_PATH,
        SSH_HOST,
        SSH_LOGIN_DENIED,
    ];
    Regex::new(&format!("(?i-u){}", patterns.join("|"))).expect("the patterns are valid")
});

/// What stands in for blanked text. It is a control character, so that it is unlike anything in a message.
pub const BLANK: &str = "\u{1}";

/// What a stored message has in place of its middle, if it was too long.
const CUT_MARKER: &str = " … ";
/// Of a message with that marker, only this much of its start and of its end is compared.
const MAX_HEAD_BYTES: usize = 50;
const MAX_TAIL_BYTES: usize = 200;

/// A message without its times, addresses and temporary paths. Two failures are alike if they have a form in common.
pub struct Cause {
    /// In this form, "cannot reach web1" is the same on web1 and on web2.
    pub with_host_names: String,
    /// In this form, "web1 is full" on web1 is the same as "web2 is full" on web2.
    pub without_host_names: String,
}

impl Cause {
    /// `host_names` are the names of the host that failed and of its delegates.
    pub fn of(message: &str, host_names: &[&str]) -> Self {
        let message = without_conditions(message);
        Self {
            with_host_names: normalize(&message),
            without_host_names: normalize(&blank_host_names(&message, host_names)),
        }
    }
}

fn normalize(message: &str) -> String {
    let blanked = VARYING_TEXT.replace_all(message, BLANK);
    let text = single_spaced(&blanked);

    // Where a long message was cut depends on the length of the text that varies, so only its two ends are kept.
    let Some((head, tail)) = text.split_once(CUT_MARKER) else {
        return text;
    };
    let head_end = head.floor_char_boundary(MAX_HEAD_BYTES);
    let tail_start = tail.ceil_char_boundary(tail.len().saturating_sub(MAX_TAIL_BYTES));
    format!("{}{}", &head[..head_end], &tail[tail_start..])
}

/// Blanks each host's full name, and then its short name.
fn blank_host_names(message: &str, host_names: &[&str]) -> String {
    let mut text = message.to_owned();
    for name in host_names {
        text = blank_word(&text, name);
    }
    for name in host_names {
        if let Some(short_name) = short_host_name(name) {
            text = blank_word(&text, short_name);
        }
    }
    text
}

/// The `web1` of `web1.example.org`. An IP address has no short name.
fn short_host_name(name: &str) -> Option<&str> {
    let (first_label, _domain) = name.split_once('.')?;
    first_label.contains(char::is_alphabetic).then_some(first_label)
}

/// Blanks `word` wherever no letter or digit touches it, so that `web1` is not found in `web10`.
fn blank_word(text: &str, word: &str) -> String {
    if word.is_empty() {
        return text.to_owned();
    }

    let mut blanked = String::new();
    let mut copied_up_to = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        let is_inside_longer_word =
            text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if !is_inside_longer_word {
            blanked.push_str(&text[copied_up_to..start]);
            blanked.push_str(BLANK);
            copied_up_to = end;
        }
    }
    blanked.push_str(&text[copied_up_to..]);
    blanked
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_alike(message_on_web1: &str, message_on_web2: &str) -> bool {
        let first = Cause::of(message_on_web1, &["web1.example.org"]);
        let second = Cause::of(message_on_web2, &["web2.example.org"]);
        let second_forms = [second.with_host_names, second.without_host_names];
        second_forms.contains(&first.with_host_names) || second_forms.contains(&first.without_host_names)
    }

    #[test]
    fn each_kind_of_varying_text_is_blanked_whole() {
        for example in [
            "09:30:00.123",
            "2024/05/01 09:30:00 -0500",
            "Wed, 01 May 2024 9:30:00",
            "1714555800.25",
            "5 minutes",
            "3f2b8c1e-0a4d-4e6f-9b7a-5c1d2e3f4a5b",
            "0x7f3a2c01d5e0",
            "pid=4211",
            "x[4211]",
            "192.0.2.1",
            "2001:db8::1",
            "2001:db8:0:0:0:0:0:1",
            "Connection closed by w2.internal",
            "deploy@w2.internal: Permission denied",
            "/root/.ansible/tmp/ansible-tmp-1715.1-3-4",
            "/ansible_apt_payload_0z9y8x7w",
            "/.ansible_tmpk3j2h1g0nginx",
            "/tmp/ansible.x1y2z3",
            "/tmp/pip-build-env",
            "/tmp/build-a81f3k",
        ] {
            assert_eq!(normalize(example), BLANK, "{example}");
        }
    }

    #[test]
    fn hosts_times_and_temporary_paths_are_ignored() {
        for (first, second) in [
            ("web1.example.org is full", "web2.example.org is full"),
            ("no /etc/ssl/node-web1.pem", "no /etc/ssl/node-web2.pem"),
            ("cannot reach web1", "cannot reach web1"),
            ("failed_when was true: out.rc > 1\nfull", "failed_when was true\nfull"),
            (
                "ssh: connect to host 192.0.2.1 port 22: refused",
                "ssh: connect to host w2.internal port 22: refused",
            ),
            ("no route to 2001:db8::1", "no route to 2001:db8:0:1::2f"),
            (
                "at 2024-05-01T09:30:00.123Z after 1.2s",
                "at 2024-05-02 10:00:07+02:00 after 300 ms",
            ),
            (
                "May  1 09:30:00 web1 nginx[4211]: bad",
                "Jun 12 10:00:01 web2 nginx[977]: bad",
            ),
            (
                "/home/a/.ansible/tmp/ansible-tmp-1714.5-12-99/source: bad",
                "/root/.ansible/tmp/ansible-tmp-1715.1-3-4/source: bad",
            ),
            (
                "in /tmp/tmpab_cdefg/x and /tmp/build-a81f3k",
                "in /tmp/tmpzyxwvuts/x and /tmp/build-77qzp0",
            ),
            (
                "in /tmp/ansible_apt_payload_abcdefgh/x.zip",
                "in /tmp/ansible_apt_payload_0z9y8x7w/x.zip",
            ),
        ] {
            assert!(are_alike(first, second), "{first}");
        }
    }

    #[test]
    fn different_causes_stay_apart() {
        for (first, second) in [
            ("status 404", "status 500"),
            ("no package nginx", "no package apache"),
            ("web10 is full", "web20 is full"),
            ("no /tmp/app.tar", "no /tmp/keys.tar"),
            ("needs 1.2.3", "needs 1.2.4"),
            (
                "connect to host a port 22: Connection refused",
                "connect to host b port 22: No route to host",
            ),
        ] {
            assert!(!are_alike(first, second), "{first}");
        }
    }
}

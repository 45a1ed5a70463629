//! What is left of a failure's message without what differs from host to host and from run to run.

use std::sync::LazyLock;

use regex::Regex;

/// Plain numbers stay: "status 404" and "status 500" are two causes.
static PASSING: LazyLock<Regex> = LazyLock::new(|| {
    const CLOCK: &str = r"\d\d?:\d\d:\d\d(?:[.,]\d+)?";
    let patterns = [
        &format!(r"\d{{4}}[-/]\d\d[-/]\d\d(?:[T ]{CLOCK}(?:Z| ?[+-]\d\d:?\d\d)?)?"),
        &format!(r"\b(?:[a-z]{{3}},? )?(?:[a-z]{{3}} +\d\d?|\d\d? [a-z]{{3}} \d{{4}}) {CLOCK}"),
        r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
        r"\b\d{1,3}(?:\.\d{1,3}){3}\b",
        r"\b(?:[0-9a-f]{1,4}:)+(?::[0-9a-f]{1,4})+\b|\b(?:[0-9a-f]{1,4}:){7}[0-9a-f]{1,4}\b",
        CLOCK,
        r"\b\d+(?:\.\d+)? ?(?:ms|s|secs?|seconds?|milliseconds?|min|minutes?)\b",
        r"\b1\d{9}(?:\.\d+)?\b|\b0x[0-9a-f]{6,}\b|\b(?:pid|process)[ =:]+\d+|[a-z]\[\d{3,}\]",
        r"[\w/.~-]*/ansible-(?:tmp|local)-[\w.-]+(?:/tmp\w+)?|/ansible_[\w.]+_payload_\w+|/\.ansible_tmp\w+",
        // A name that someone chose, such as /tmp/app.tar, is part of the cause.
        r"/tmp/(?:tmp\.?\w{6,}|ansible[._][\w.]{6,}|pip-[\w-]+|[\w.-]*[-._](?:[a-z_]*\d\w{4,}|\w{4,}\d[a-z_]*)\b)",
        r"(?:connect to host|resolve hostname|connection (?:to|closed by)) [\w.-]+|[\w.-]+@[\w.-]+: permission denied",
    ];
    Regex::new(&format!("(?i-u){}", patterns.join("|"))).expect("the patterns are fixed")
});

/// Of a long message, this much of each end counts. Where its middle was cut out depends on what differs.
const END_BYTES: usize = 200;
const BLANK: &str = "\u{1}";

/// The cause as it reads, and with the host's own names blanked. Two failures are alike if they share either, so that
/// "cannot reach web1" is one cause on web1 and web2, as is "web1 is full" with "web2 is full".
pub fn causes(message: &str, own_names: &[&str]) -> [String; 2] {
    let short_names = own_names.iter().filter_map(|name| Some(name.split_once('.')?.0));
    let short_names = short_names.filter(|name| name.contains(char::is_alphabetic));
    let anonymous = own_names
        .iter()
        .copied()
        .chain(short_names)
        .fold(message.to_owned(), without_name);
    [message, &anonymous].map(|text| {
        let text = PASSING
            .replace_all(text, BLANK)
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        match text.split_once(" … ") {
            Some((head, tail)) => {
                let tail = &tail[tail.ceil_char_boundary(tail.len().saturating_sub(END_BYTES))..];
                format!("{}{tail}", &head[..head.floor_char_boundary(END_BYTES / 4)])
            }
            None => text,
        }
    })
}

fn without_name(text: String, name: &str) -> String {
    let (mut blanked, mut done) = (String::new(), 0);
    for (start, _) in text.match_indices(name).filter(|_| !name.is_empty()) {
        let end = start + name.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            blanked.extend([&text[done..start], BLANK]);
            done = end;
        }
    }
    blanked + &text[done..]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn are_alike(on_first: &str, on_second: &str) -> bool {
        let second = causes(on_second, &["web2.example.org"]);
        causes(on_first, &["web1.example.org"])
            .iter()
            .any(|cause| second.contains(cause))
    }

    #[test]
    fn hosts_times_and_temporary_paths_are_ignored() {
        for (first, second) in [
            ("web1.example.org is full", "web2.example.org is full"),
            ("no /etc/ssl/node-web1.pem", "no /etc/ssl/node-web2.pem"),
            ("cannot reach web1", "cannot reach web1"),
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

//! Reads Zuul's `job-output.txt`, which has a grammar of its own: `TASK [build]`, and then lines such as `node | ok`.
//!
//! A host's results and its command's output stand behind the same `node | `. Only the end of a task shows which of
//! those lines were results, so `host_lines` collects them until then.

mod host_lines;

use std::collections::BTreeMap;

use self::host_lines::HostLines;
use super::entry::{Banner, BannerKind, Entry, EntryLines, LocatedEntry, UnreadText};
use super::line::Line;
use super::lines::LineEnd;
use crate::import::draft::{MAX_NOTICE_BYTES, is_valid_host_name};
use crate::import::messages::Level;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::MIB;
use crate::model::recap::Recap;
use crate::model::status::{Status, Vocabulary};

/// Past either of these limits, the lines that have been collected under one banner are read as if the task had ended.
const MAX_HOSTS_PER_TASK: usize = 1000;
const MAX_BYTES_PER_TASK: usize = 64 * MIB;

/// Matches `PRE-RUN START: [trusted : example.org/base/pre.yaml@main]`.
static RUN_START: FixedRegex = FixedRegex::new(r"^(?:[A-Z]+-)?RUN START: \[[a-z]+ : (?<playbook>.+?)(?:@[^@]*)?\]$");
/// Matches `RUN END RESULT_TIMED_OUT: [untrusted : …]`.
static RUN_END: FixedRegex = FixedRegex::new(r"^(?:[A-Z]+-)?RUN END (?<result>[A-Z_]+): \[");
/// Matches `PLAY [all]`, `TASK [build]`, `LOOP [copy]` or `PLAY RECAP`.
static BANNER: FixedRegex = FixedRegex::new(r"^(?:(?<word>PLAY|TASK|LOOP) \[(?<name>.*)\]|PLAY RECAP)$");
/// Matches the start of a line about a host: `node | ` or `node -> localhost | `.
static HOST: FixedRegex = FixedRegex::new(r"^(?<host>[^\s|]+)(?: -> (?<delegate>[^\s|]+))? \|(?: |$)");
/// Matches what follows the host in a recap row: `ok: 3 changed: 1 unreachable: 0 failed: 0`.
static COUNTERS: FixedRegex =
    FixedRegex::new(r"^ok: [0-9]+ changed: [0-9]+ unreachable: [0-9]+ failed: [0-9]+(?: [a-z]+: [0-9]+)*$");
/// Matches a result that only Zuul prints: `node | ok` or `node | skipping: Conditional result was False`.
static PLAIN_RESULT: FixedRegex =
    FixedRegex::new(r"^[^\s|]+(?: -> \S+)? \| (?:ok|changed|ERROR|ok: Runtime: .*|skipping: Conditional .*)$");

/// The playbook that a line announces, if it is Zuul's announcement of one.
pub fn parse_run_start(text: &str) -> Option<&str> {
    Some(RUN_START.captures(text)?.name("playbook")?.as_str())
}

/// Whether a line under a banner without stars shows that the log is an excerpt of Zuul's.
pub fn is_plain_result(text: &str) -> bool {
    PLAIN_RESULT.is_match(text.trim())
}

/// Whether a line may be the output of a task's command.
pub fn is_command_output(text: &str) -> bool {
    let text = text.trim();
    HOST.find(text)
        .is_some_and(|host| !COUNTERS.is_match(&text[host.end()..]))
}

#[derive(Default)]
pub struct ZuulReader {
    /// The lines under the current banner, by host.
    hosts: BTreeMap<String, HostLines>,
    collected_bytes: usize,
    is_loop: bool,
    is_in_recap: bool,
    /// The error that Zuul quotes when Ansible could not read the playbook.
    parse_error: Option<String>,
    /// Zuul has said that the playbook has ended.
    pub has_ended: bool,
}

impl ZuulReader {
    pub fn push(&mut self, line: &Line, entries: &mut Vec<LocatedEntry>) {
        let text = line.text.trim();
        let entry = if let Some(found) = RUN_END.captures(text) {
            self.end_playbook(&found["result"], line, entries)
        } else if let Some(error) = &mut self.parse_error {
            if error.len() < MAX_NOTICE_BYTES {
                error.push_str(line.text.trim_end());
                error.push('\n');
            }
            return;
        } else if text.is_empty() {
            return;
        } else if line.end == LineEnd::MaybeCut && !self.is_in_recap {
            Entry::Noise
        } else {
            self.read_line(text, line, entries)
        };
        entries.push(LocatedEntry::of_line(entry, line));
    }

    /// Gives out the results of the current task.
    pub fn finish_task(&mut self, entries: &mut Vec<LocatedEntry>) {
        self.collected_bytes = 0;
        let mut results = Vec::new();
        for (host, lines) in std::mem::take(&mut self.hosts) {
            results.push(lines.into_entries(&host));
        }
        results.sort_by_key(|entries| entries.last().map(|last| last.lines.first_number));
        entries.extend(results.into_iter().flatten());
    }

    /// Returns the entry that stands for the line itself. A result is given out later, and has no line of its own.
    fn read_line(&mut self, text: &str, line: &Line, entries: &mut Vec<LocatedEntry>) -> Entry {
        if let Some(banner) = self.read_banner(text, entries) {
            return Entry::Banner(banner);
        }
        if text == "ANSIBLE PARSE ERROR" {
            self.parse_error = Some(String::new());
            return Entry::Noise;
        }
        if text == "skipping: no hosts matched" {
            return Entry::NoHostMatched;
        }
        let Some(found) = HOST.captures(text).filter(|found| is_valid_host_name(&found["host"])) else {
            // Zuul prints the message of a `debug` task without its host.
            let unread = UnreadText::new(text);
            let is_message = !self.is_in_recap && !unread.looks_like_report();
            return if is_message {
                Entry::Noise
            } else {
                Entry::Unread(unread)
            };
        };

        let after_host = &text[found.get_match().end()..];
        if let Some(counters) = parse_counters(after_host).filter(|_| self.is_in_recap) {
            let host = found["host"].to_owned();
            return Entry::RecapRow { host, counters };
        }
        if self.is_in_recap {
            return Entry::unread(text);
        }
        if self.hosts.len() >= MAX_HOSTS_PER_TASK || self.collected_bytes >= MAX_BYTES_PER_TASK {
            self.finish_task(entries);
        }
        let lines = self.hosts.entry(found["host"].to_owned()).or_default();
        let delegate = found.name("delegate").map(|delegate| delegate.as_str());
        self.collected_bytes += lines.push(after_host, delegate, self.is_loop, line);
        Entry::Noise
    }

    fn read_banner(&mut self, text: &str, entries: &mut Vec<LocatedEntry>) -> Option<Banner> {
        let banner = if let Some(playbook) = parse_run_start(text) {
            Banner::framed(BannerKind::Playbook, Some(playbook))
        } else {
            let found = BANNER.captures(text)?;
            let kind = match found.name("word").map(|word| word.as_str()) {
                Some("PLAY") => BannerKind::Play,
                Some(_) => BannerKind::Task,
                None => BannerKind::Recap,
            };
            Banner::framed(kind, found.name("name").map(|name| name.as_str()))
        };
        self.finish_task(entries);
        self.is_loop = text.starts_with("LOOP");
        self.is_in_recap = banner.kind == BannerKind::Recap;
        Some(banner)
    }

    /// A playbook that ends before its recap gets the reason as its error.
    fn end_playbook(&mut self, result: &str, line: &Line, entries: &mut Vec<LocatedEntry>) -> Entry {
        self.finish_task(entries);
        self.has_ended = true;
        let text = match self.parse_error.take() {
            Some(error) => error.trim().trim_start_matches("ERROR! ").to_owned(),
            None if self.is_in_recap || result == "RESULT_NORMAL" => return Entry::OutsideAnsible,
            None => format!("Zuul ended the playbook with {result}"),
        };
        entries.push(LocatedEntry {
            entry: Entry::Notice {
                level: Level::Error,
                text,
            },
            lines: EntryLines::starting_at(line),
        });
        Entry::OutsideAnsible
    }
}

fn parse_counters(text: &str) -> Option<Recap> {
    if !COUNTERS.is_match(text) {
        return None;
    }
    let words: Vec<_> = text.split(' ').collect();
    let mut counters = Recap::default();
    for pair in words.chunks(2) {
        let status = Status::parse(pair[0].trim_end_matches(':')).ok()?;
        *counters.get_mut(status) = pair[1].parse().ok();
    }
    Some(counters)
}

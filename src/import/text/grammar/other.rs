//! Classifies the lines that are not results, banners or notices: Ansible's debugging output, and other programs' lines.

use super::kind::LineKind;
use super::unixy::parse_heading;
use super::{classify, head_of};
use crate::import::json_scanner::starts_list;
use crate::import::text::command::Command;
use crate::import::text::entry::{Entry, MAX_UNREAD_BYTES, PreambleLine, UnsupportedForm};
use crate::import::text::lines::LineEnd;
use crate::import::text::zuul::parse_run_start;
use crate::model::fixed_regex::FixedRegex;
use crate::model::limits::shorten;

/// Matches Ansible's lines that are of no interest, such as `<web1> ESTABLISH SSH CONNECTION` or `META: ran handlers`.
static NOISE: FixedRegex = FixedRegex::new(
    r"(?x)^(?:
        <[^>]+>\  | META:\  | ASYNC\  | skipping:\ no\ hosts | to\ retry,\ use: | FATAL:\  | NO\ MORE\ HOSTS
      | [=*-]{3,}$ | Using\ module\ file | Pipelining\ is | redirecting\ \( | Loading\ (?:collection|callback)
      | Skipping\ callback | Notification\ for\ handler | NOTIFIED\ HANDLER | statically\ i | Read\ vars_file
      | \[started\ TASK | [0-9]+\ plays\ in | An\ exception\ occurred | Pausing\ for | \(ctrl\+C
      | [0-9]+\ [0-9]{10}\.[0-9]+:\  | (?:TASKS|ROLES|PLAYBOOK)\ RECAP | Playbook\ run\ took | CHECK\ \[
      | Warning:\ Permanently\ added
    )",
);

/// A form of Ansible's output that playlog cannot read.
struct KnownForm {
    name: &'static str,
    /// Matches a line that is typical of the form.
    sign: FixedRegex,
}

static UNSUPPORTED_FORMS: [KnownForm; 4] = [
    KnownForm {
        name: "the dense callback's output",
        // PLAY 1: WEB
        sign: FixedRegex::new(r"^PLAY [0-9]+: "),
    },
    KnownForm {
        name: "the selective callback's output",
        // * web1       - FAILED!!! -- no space left
        sign: FixedRegex::new(r"^(?:# STATS \*{3,}$|\* \S+ +- (?:FAILED!!!|UNREACHABLE!|changed=(?:True|False)))"),
    },
    KnownForm {
        name: "a file of the log_plays callback",
        // Mar 04 2025 07:41:02 - site.yml - Install nginx - apt - OK - {"changed": false}
        sign: FixedRegex::new(
            r"^[A-Z][a-z]{2} [0-9]{2} [0-9]{4} [0-9:]{8} - (?:.* - )?(?:OK|FAILED|SKIPPED|UNREACHABLE) - ",
        ),
    },
    KnownForm {
        name: "the output of TripleO's callback",
        // 2025-03-04 07:41:00.100200 | 52540000-0000-0000-0000-000000000010 |       TASK | Install nginx
        sign: FixedRegex::new(r"^(?:[0-9 :.-]{26} \| )?[0-9a-f-]{36} \| +(?:TASK|OK|CHANGED|FATAL|SKIPPED|TIMING) \| "),
    },
];

/// Matches a question whose answer is typed on the same line, so that whatever is printed next is glued to it.
static PROMPT: FixedRegex = FixedRegex::new(
    r"(?x)^(?:
        (?: Are\ you\ sure\ you\ want\ to\ continue\ connecting\ \([^)]*\)\?
          | Please\ type\ 'yes'[^:]*:
          | Enter\ passphrase\ for\ [^:]*:
          | \S+@\S+\ [Pp]assword:
          | (?:SSH|BECOME|SUDO|Vault)\ password[^:]*:
        )
        \s*
    )+",
);

/// Matches a line that a shell, a CI system or the author of a Markdown text put around Ansible's output.
static FOREIGN_LINE: FixedRegex = FixedRegex::new(
    r"(?x)^(?:
        ``` | ~~~$                                                  # a Markdown fence
      | \[Pipeline\]\  | \#\#\[ | section_(?:start|end):            # [Pipeline] sh
      | \$\                                                         # $ make
      | \S{0,80}[\w.-]+@[\w.-]+[:\ ].{0,200}[$\#](?:\ |$)           # ops@ctl:~$ make
    )",
);

/// Matches the banner of another callback: `INSTALLER STATUS ***`.
static OTHER_BANNER: FixedRegex = FixedRegex::new(r"^(?<title>[A-Z][A-Z :]+?) +\*{3,}$");

pub fn classify_remaining(line: &str, end: LineEnd) -> LineKind<'_> {
    let head = head_of(line).trim_end();
    let is_word_in_braces = head
        .strip_prefix('{')
        .is_some_and(|inside| inside.starts_with(char::is_alphanumeric));
    if (head.starts_with('{') && !is_word_in_braces) || starts_list(head) {
        return LineKind::JsonStart;
    }
    if NOISE.is_match(head) {
        return LineKind::Noise;
    }
    // Looking for the word first spares most lines a costly regular expression.
    if head.contains("ansible")
        && let Some(command) = Command::parse(head)
    {
        return LineKind::Entry(Entry::Preamble(PreambleLine::Command(Box::new(command))));
    }
    if let Some(banner) = parse_heading(head) {
        return LineKind::UnixyHeading(banner);
    }
    if parse_run_start(head).is_some() {
        return LineKind::ZuulStart;
    }
    if let Some(form) = UNSUPPORTED_FORMS.iter().find(|form| form.sign.is_match(head)) {
        return LineKind::Entry(Entry::Unsupported(UnsupportedForm {
            name: form.name,
            text: shorten(head, MAX_UNREAD_BYTES),
        }));
    }
    if let Some(prompt) = PROMPT.find(head)
        && prompt.end() < head.len()
        // One match takes every prompt in a row, which also limits the depth of the recursion.
        && !PROMPT.is_match(&line[prompt.end()..])
        && classify(&line[prompt.end()..], end).starts_entry()
    {
        return LineKind::BehindPrompt(&line[prompt.end()..]);
    }
    if FOREIGN_LINE.is_match(head) {
        return LineKind::OutsideAnsible;
    }
    match OTHER_BANNER.captures(head).and_then(|found| found.name("title")) {
        Some(title) => LineKind::OtherBanner(title.as_str()),
        None => LineKind::Unknown,
    }
}

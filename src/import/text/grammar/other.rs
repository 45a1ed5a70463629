//! Classifies the lines that are not results, banners or notices: Ansible's debugging output, and other programs' lines.

use super::kind::LineKind;
use crate::import::json_scanner::starts_list;
use crate::import::pattern::Pattern;
use crate::import::text::command::Command;
use crate::import::text::entry::{Entry, PreambleLine};

/// Only this much of a line is examined.
const MAX_EXAMINED_BYTES: usize = 4096;

/// Matches Ansible's lines that are of no interest, such as `<web1> ESTABLISH SSH CONNECTION` or `META: ran handlers`.
static NOISE: Pattern = Pattern::new(
    r"(?x)^(?:
        <[^>]+>\  | META:\  | ASYNC\  | skipping:\ no\ hosts | to\ retry,\ use: | FATAL:\  | NO\ MORE\ HOSTS
      | [=*-]{3,}$ | Using\ module\ file | Pipelining\ is | redirecting\ \( | Loading\ (?:collection|callback)
      | Skipping\ callback | Notification\ for\ handler | NOTIFIED\ HANDLER | statically\ i | Read\ vars_file
      | \[started\ TASK | [0-9]+\ plays\ in | An\ exception\ occurred | Pausing\ for | \(ctrl\+C
      | [0-9]+\ [0-9]{10}\.[0-9]+:\  | (?:TASKS|ROLES|PLAYBOOK)\ RECAP | Playbook\ run\ took | CHECK\ \[
    )",
);

/// Matches a line that is typical of a form which playlog cannot read. The group that matches says which form.
static UNSUPPORTED_FORM: Pattern = Pattern::new(
    r"(?x)^(?:
        (?<zuul> (?:[A-Z]+-)?RUN\ START:\ \[ )                      # PRE-RUN START: [trusted : base/pre.yaml]
      | (?<unixy> -\ Play\ recap\ - | Executing\ playbook\ \S+$ )   # Executing playbook site.yml
      | (?<dense> PLAY\ [0-9]+:\  )                                 # PLAY 1: WEB
    )",
);

/// Matches a line that a shell, a CI system or the author of a Markdown text put around Ansible's output.
static FOREIGN_LINE: Pattern = Pattern::new(
    r"(?x)^(?:
        ``` | ~~~$                                                  # a Markdown fence
      | \[Pipeline\]\  | \#\#\[ | section_(?:start|end):            # [Pipeline] sh
      | \$\                                                         # $ make
      | \S{0,80}[\w.-]+@[\w.-]+[:\ ].{0,200}[$\#](?:\ |$)           # ops@ctl:~$ make
    )",
);

/// Matches a banner with any text before it: `12:00 worker-3 | TASK [install nginx] ***`.
static PREFIXED_BANNER: Pattern = Pattern::new(r"^[^\\]{1,200} (?:(?:PLAY|TASK) \[.*\]|PLAY RECAP) \*{3,}$");

/// Matches the banner of another callback: `INSTALLER STATUS ***`.
static OTHER_BANNER: Pattern = Pattern::new(r"^(?<title>[A-Z][A-Z :]+?) +\*{3,}$");

pub fn classify_remaining(line: &str) -> LineKind<'_> {
    let head = line[..line.floor_char_boundary(MAX_EXAMINED_BYTES)].trim_end();
    if head.starts_with('{') || starts_list(head) {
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
    if let Some(form) = unsupported_form(head) {
        return LineKind::Entry(Entry::Unsupported(form));
    }
    if FOREIGN_LINE.is_match(head) {
        return LineKind::OutsideAnsible;
    }
    if PREFIXED_BANNER.is_match(head) {
        return LineKind::BannerBehindUnknownPrefix;
    }
    match OTHER_BANNER.captures(head).and_then(|found| found.name("title")) {
        Some(title) => LineKind::OtherBanner(title.as_str()),
        None => LineKind::Unknown,
    }
}

/// The name, for the user, of the unreadable form that this line belongs to.
fn unsupported_form(line: &str) -> Option<&'static str> {
    let found = UNSUPPORTED_FORM.captures(line)?;
    if found.name("zuul").is_some() {
        Some("Zuul's own grammar")
    } else if found.name("unixy").is_some() {
        Some("the unixy callback's output")
    } else {
        Some("the dense callback's output")
    }
}

//! Classifies the lines of the `unixy` callback, which are only told from prose once that callback is known to be in use.

use super::kind::LineKind;
use super::results::parse_retry;
use crate::import::draft::is_valid_host_name;
use crate::import::text::entry::{Banner, BannerKind, Entry, Framing, ResultLine};
use crate::import::text::line::Grammar;
use crate::model::fixed_regex::FixedRegex;
use crate::model::status::Status;

/// Matches `Executing playbook site.yml`.
static PLAYBOOK: FixedRegex = FixedRegex::new(r"^Executing playbook (?<name>.+\.ya?ml|\S+)(?<check> in check mode)?$");
/// Matches `- Deploy on hosts: web,db -`.
static PLAY: FixedRegex = FixedRegex::new(r"^- (?<name>.+?)(?<check> \(in check mode\))? on hosts: .+ -$");
/// Matches `Install nginx...` and `Reload nginx (via handler)...`.
static TASK: FixedRegex =
    FixedRegex::new(r"^(?<name>.+?)(?: \((?<handler>via handler)? ?(?<check>(?:in )?check mode)?\))?\.\.\.$");
/// Matches `web1 -> db1 done`, before ` | msg: …` or `: {…`.
static RESULT: FixedRegex = FixedRegex::new(
    r"^(?<host>\S+)(?: -> (?<delegate>\S+))? (?<word>ok|done|skipped|failed|unreachable)(?<rest>$|:| \| [a-z]+: )",
);

/// Parses the lines that only this callback prints: the banners of a play and of the recap.
pub fn parse_heading(text: &str) -> Option<Banner> {
    if text == "- Play recap -" {
        return Some(Banner::framed(BannerKind::Recap, None));
    }
    parse_named_heading(&PLAY, BannerKind::Play, text)
}

pub fn parse_unixy_playbook(text: &str) -> Option<Banner> {
    parse_named_heading(&PLAYBOOK, BannerKind::Playbook, text)
}

fn parse_named_heading(pattern: &FixedRegex, kind: BannerKind, text: &str) -> Option<Banner> {
    let found = pattern.captures(text)?;
    let mut banner = Banner::framed(kind, Some(&found["name"]));
    banner.check_mode = found.name("check").is_some();
    Some(banner)
}

/// Returns `None` for a line that this callback prints as the default one does.
pub fn classify_unixy(line: &str) -> Option<LineKind<'_>> {
    let text = line.trim();
    if line.starts_with("  ")
        && let Some(kind) = parse_indented(text)
    {
        return Some(kind);
    }
    if let Some(playbook) = parse_unixy_playbook(line) {
        return Some(LineKind::UnixyHeading(playbook));
    }
    let found = TASK.captures(text)?;
    let is_handler = found.name("handler").is_some();
    let banner = Banner {
        check_mode: found.name("check").is_some(),
        // Many programs end a line with dots, so only what follows confirms the banner.
        framing: Framing::Bare,
        ..Banner::framed(
            if is_handler {
                BannerKind::Handler
            } else {
                BannerKind::Task
            },
            Some(&found["name"]),
        )
    };
    Some(LineKind::Banner { banner, glued_line: "" })
}

fn parse_indented(text: &str) -> Option<LineKind<'_>> {
    match text {
        "No hosts found!" => return Some(LineKind::Entry(Entry::NoHostMatched)),
        "Ran out of hosts!" => return Some(LineKind::Noise),
        _ => {}
    }
    if text.starts_with("Retrying... (") {
        return Some(parse_retry(text));
    }

    let found = RESULT
        .captures(text)
        .filter(|found| is_valid_host_name(&found["host"]))?;
    let status = match &found["word"] {
        "ok" => Status::Ok,
        "done" => Status::Changed,
        "skipped" => Status::Skipped,
        "failed" => Status::Failed,
        _ => Status::Unreachable,
    };
    let mut result = ResultLine::new(found["host"].to_owned(), status);
    result.delegated_to = found.name("delegate").map(|delegate| delegate.as_str().to_owned());
    result.grammar = Grammar::Unixy;
    let after_host = &text[found.name("rest")?.start()..];
    Some(LineKind::UnixyResultStart { result, after_host })
}

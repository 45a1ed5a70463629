//! Parses banners, which are the headings of plays, tasks and the recap: `TASK [install nginx] *****`.

use super::kind::LineKind;
use super::results::{parse_task_result, split_position};
use super::statistics::{classify_recap_row, parse_profile_time};
use crate::import::text::entry::{Banner, BannerKind, Framing};
use crate::import::text::lines::LineEnd;
use crate::model::fixed_regex::FixedRegex;

/// Every title begins with one of these letters, so most other lines can be ruled out at once.
const TITLE_INITIALS: [char; 7] = ['T', 'P', 'R', 'N', 'G', 'D', 'C'];
/// The starts of the titles that go on with a name. `TASK:` and `NOTIFIED:` are from Ansible 1.x.
const NAMED_TITLES: [(&str, BannerKind); 7] = [
    ("TASK ", BannerKind::Task),
    ("PLAY ", BannerKind::Play),
    ("RUNNING HANDLER ", BannerKind::Handler),
    ("TASK: ", BannerKind::Task),
    ("NOTIFIED: ", BannerKind::Handler),
    ("CLEANUP TASK ", BannerKind::Task),
    ("PLAYBOOK: ", BannerKind::Playbook),
];
/// The starts of the titles whose name may hold a line break.
const MULTI_LINE_TITLES: [&str; 3] = ["TASK [", "PLAY [", "RUNNING HANDLER ["];

/// Ansible ends a banner with at least this many stars.
const MIN_STARS: usize = 3;
/// Only this many rows of stars in a line are examined for a glued line, which bounds the work.
const MAX_STAR_ROWS: usize = 8;

/// Matches the ` ***` in `TASK [a] ***ok: [web1]`.
static STAR_ROW: FixedRegex = FixedRegex::new(r" \*{3,}");

/// Matches a banner of the `timestamp` callback, which ends in a time of any format: `TASK [a] ****** 07:41:09`.
static TIMED_BANNER: FixedRegex =
    FixedRegex::new(r"^(?<title>.*[\]A-Z]|PLAYBOOK: .*) \*{3,} (?<time>[^*\[\]=]{0,40}[0-9][^*\[\]=]{0,40})$");

pub fn parse_banner_line(line: &str, end: LineEnd) -> Option<LineKind<'_>> {
    if !line.starts_with(TITLE_INITIALS) {
        return None;
    }
    if let Some((title, glued_line)) = split_glued_line(line) {
        let banner = parse_title(title, Framing::Framed)?;
        return Some(LineKind::Banner { banner, glued_line });
    }

    let text = line.trim_end();
    let title = text.trim_end_matches('*');
    let star_count = text.len() - title.len();
    if star_count == 0
        && let Some(found) = TIMED_BANNER.captures(text)
    {
        let mut banner = parse_title(&found["title"], Framing::Framed)?;
        banner.printed_time = (end == LineEnd::Complete).then(|| found["time"].to_owned());
        return Some(LineKind::Banner { banner, glued_line: "" });
    }
    // A name may hold brackets and stars, so a line that may have been cut counts only with a full row of stars.
    if end == LineEnd::MaybeCut && star_count < MIN_STARS {
        return None;
    }

    let framing = if star_count > 0 { Framing::Framed } else { Framing::Bare };
    if let Some(banner) = parse_title(title.trim_end(), framing) {
        return Some(LineKind::Banner { banner, glued_line: "" });
    }
    let may_go_on = star_count == 0 && MULTI_LINE_TITLES.iter().any(|start| line.starts_with(start));
    may_go_on.then_some(LineKind::BannerStart)
}

/// Splits `TASK [a] ***ok: [web1]` into the title and the line that is glued to its stars.
fn split_glued_line(line: &str) -> Option<(&str, &str)> {
    let without_final_stars = line.trim_end().trim_end_matches('*');
    for stars in STAR_ROW.find_iter(without_final_stars).take(MAX_STAR_ROWS) {
        let after_stars = &line[stars.end()..];
        let is_inside_name = after_stars.starts_with([' ', ']']);
        if !is_inside_name && can_follow_banner(after_stars) {
            return Some((&line[..stars.start()], after_stars));
        }
    }
    None
}

fn can_follow_banner(line: &str) -> bool {
    parse_task_result(line).is_some() || classify_recap_row(line).is_some() || parse_profile_time(line).is_some()
}

/// Parses a banner's text without its stars or balloon, such as `TASK [install nginx]`.
pub fn parse_title(title: &str, framing: Framing) -> Option<Banner> {
    let without_check_mode = title.strip_suffix(" [CHECK MODE]");
    let title = without_check_mode.unwrap_or(title);

    let is_framed = framing == Framing::Framed;
    let (kind, name) = match title {
        "PLAY RECAP" => (BannerKind::Recap, None),
        "GATHERING FACTS" if is_framed => (BannerKind::Task, Some("Gathering Facts")),
        "PLAY" if is_framed => (BannerKind::Play, None),
        "DRY RUN" if is_framed => (BannerKind::DryRun, None),
        _ => {
            let (kind, name) = parse_named_title(title, framing)?;
            (kind, Some(name))
        }
    };
    Some(Banner {
        check_mode: without_check_mode.is_some(),
        framing,
        ..Banner::framed(kind, name)
    })
}

fn parse_named_title(title: &str, framing: Framing) -> Option<(BannerKind, &str)> {
    let (start, kind) = NAMED_TITLES.into_iter().find(|(start, _)| title.starts_with(start))?;
    let mut rest = &title[start.len()..];
    if let Some((_, from_bracket)) = split_position(rest).filter(|(_, rest)| rest.starts_with('[')) {
        rest = from_bracket;
    }
    if let Some(name) = rest.strip_prefix('[').and_then(|inside| inside.strip_suffix(']')) {
        return Some((kind, name));
    }

    // A playbook's name has no brackets, and cowsay drops them from some other titles.
    let is_bare_name = kind == BannerKind::Playbook || !rest.starts_with('[');
    if framing == Framing::Framed && is_bare_name {
        return Some((kind, rest));
    }
    None
}

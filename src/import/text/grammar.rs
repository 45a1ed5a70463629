//! The third layer: what one line of Ansible's output is, judged by that line alone.

use uuid::Uuid;

use super::command;
use super::entry::{Banner, Cue, Entry, Heading, Report};
use crate::model::limits::NAME_BYTES;
use crate::model::recap::Recap;
use crate::model::status::{Status, Vocabulary};

macro_rules! pattern {
    ($text:literal) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).unwrap());
        &*PATTERN
    }};
}
pub(super) use pattern;

pub enum Shape<'a> {
    Blank,
    /// Says all that it has to say in this line.
    Entry(Entry),
    /// Copying from a terminal can glue the next line to a banner's stars.
    Banner(Banner, &'a str),
    /// A banner whose name goes on in the next line.
    BannerStart,
    /// A result, and the text after its host.
    Report(Report, &'a str),
    /// An ad-hoc result whose raw output follows.
    RawReport(Report, i64),
    /// A level and a first line.
    Notice(&'static str, &'a str),
    DiffStart,
    CowTop,
    /// The banner of some other callback.
    Title(&'a str),
    JsonStart,
    /// Ansible's, and of no interest.
    Chatter,
    /// A prompt, a fence or a CI marker: Ansible's output has paused.
    Foreign,
    /// A banner behind a prefix that no wrapper accounts for.
    Prefixed,
    Other,
}

impl Shape<'_> {
    /// Whether this line would end a free text that Ansible printed before it.
    pub fn is_ansible(&self) -> bool {
        !matches!(
            self,
            Self::Blank
                | Self::Title(_)
                | Self::JsonStart
                | Self::Chatter
                | Self::Foreign
                | Self::Prefixed
                | Self::Other
        )
    }

    pub fn is_play(&self) -> bool {
        matches!(
            self,
            Self::Banner(
                Banner {
                    heading: Heading::Play,
                    ..
                },
                _
            )
        )
    }
}

/// `is_whole` is false for a line that may have been cut anywhere.
pub fn shape(line: &str, is_whole: bool) -> Shape<'_> {
    let line = line.trim_start();
    // Azure Pipelines marks what came on stderr.
    if let Some(marked) = line.strip_prefix("##[error]").or(line.strip_prefix("##[warning]")) {
        return Some(marked)
            .filter(|marked| !marked.contains("##["))
            .map(|marked| shape(marked, is_whole))
            .filter(Shape::is_ansible)
            .unwrap_or(Shape::Foreign);
    }
    if line.is_empty() {
        return Shape::Blank;
    }
    report(line)
        .or_else(|| starred_banner(line, is_whole))
        .or_else(|| by_first_words(line, is_whole))
        .or_else(|| recap_row(line))
        .or_else(|| ad_hoc(line))
        .or_else(|| profile(line))
        .unwrap_or_else(|| rest(line))
}

fn host_and_delegate(text: &str) -> Option<(String, Option<String>)> {
    // Few lines have a delegate, and setting up the search costs more than looking for a space.
    let (host, delegate) = text
        .contains(' ')
        .then(|| text.split_once(" -> "))
        .flatten()
        .map_or((text, None), |(host, delegate)| (host, Some(delegate)));
    // From 2.12 a delegate's address follows its name in brackets.
    let delegate = delegate.map(|name| name.split_once('(').map_or(name, |(name, _)| name).to_owned());
    (1..=NAME_BYTES)
        .contains(&host.len())
        .then(|| (host.to_owned(), delegate))
}

fn report(line: &str) -> Option<Shape<'_>> {
    let word_end = line.bytes().take(9).position(|byte| byte == b':')?;
    let (word, rest) = (&line[..word_end], line[word_end..].strip_prefix(": [")?);
    let end = rest
        .match_indices(']')
        .map(|(at, _)| at)
        .find(|&at| matches!(rest.as_bytes().get(at + 1), None | Some(b' ' | b':')))?;
    let (host, delegated_to) = host_and_delegate(&rest[..end])?;
    let rest = &rest[end + 1..];
    let (status, rest) = match (
        word,
        rest.strip_prefix(": FAILED!"),
        rest.strip_prefix(": UNREACHABLE!"),
    ) {
        ("ok", ..) => (Status::Ok, rest),
        ("changed", ..) => (Status::Changed, rest),
        ("skipping", ..) => (Status::Skipped, rest),
        ("failed", ..) => (Status::Failed, rest),
        ("fatal", Some(rest), _) => (Status::Failed, rest),
        ("fatal", _, Some(rest)) => (Status::Unreachable, rest),
        // 1.x.
        ("fatal", ..) if rest.starts_with(" => ") => (Status::Unreachable, rest),
        _ => return None,
    };
    Some(Shape::Report(
        Report {
            delegated_to,
            ..Report::new(host, status)
        },
        rest,
    ))
}

fn ad_hoc(line: &str) -> Option<Shape<'_>> {
    let bar = line
        .bytes()
        .take(NAME_BYTES)
        .position(|byte| byte == b' ')
        .filter(|&at| line[at..].starts_with(" | "))?;
    let rest = &line[bar + 3..];
    let found = pattern!(
        r"^(SUCCESS|success|CHANGED|FAILED|UNREACHABLE|SKIPPED|skipped)(!:|!? =>| >>| \| rc=(-?[0-9]+) (?:>>|\|)| *$)"
    )
    .captures(rest)?;
    let status = match &found[1] {
        "SUCCESS" | "success" => Status::Ok,
        // 1.x tells a module's failure with ">>" and a connection's with "=>".
        "FAILED" if &found[2] == " =>" => Status::Unreachable,
        word => Status::from_word(word).ok()?,
    };
    if found[2].trim().is_empty() && status != Status::Skipped {
        return None;
    }
    let mut report = Report {
        is_ad_hoc: true,
        ..Report::new(line[..bar].to_owned(), status)
    };
    let rest = &rest[found.get_match().end()..];
    let Some(code) = found.get(3).and_then(|code| code.as_str().parse().ok()) else {
        return Some(Shape::Report(report, rest));
    };
    if found[2].ends_with('>') {
        return Some(Shape::RawReport(report, code));
    }
    let output = rest
        .trim_start()
        .strip_prefix("(stdout)")
        .unwrap_or(rest)
        .replace(r"\n", "\n")
        .replace(r"\r", "\r");
    let (stdout, stderr) = output.split_once(" (stderr) ").unwrap_or((&output, ""));
    let fields = [
        ("rc", code.into()),
        ("stdout", stdout.trim_start().into()),
        ("stderr", stderr.into()),
    ];
    report.payload = report.payload.with(fields.map(|(key, value)| (key.to_owned(), value)));
    report.is_told_twice = status == Status::Failed;
    Some(Shape::Entry(Entry::Report(report)))
}

fn starred_banner(line: &str, is_whole: bool) -> Option<Shape<'_>> {
    if !line.starts_with(['T', 'P', 'R', 'N', 'G', 'D', 'C']) {
        return None;
    }
    let text = line.trim_end();
    let title = text.trim_end_matches('*');
    for stars in pattern!(r" \*{3,}").find_iter(title).take(8) {
        let (title, glued) = (&line[..stars.start()], &line[stars.end()..]);
        if !glued.starts_with([' ', ']'])
            && (report(glued).is_some() || recap_row(glued).is_some() || profile(glued).is_some())
        {
            return Some(Shape::Banner(banner(title, true)?, glued));
        }
    }
    let stars = text.len() - title.len();
    // A name may hold brackets and stars, so a line that was cut needs the full run of stars to count.
    if !is_whole && stars < 3 {
        return None;
    }
    let is_open = || {
        ["TASK [", "PLAY [", "RUNNING HANDLER ["]
            .iter()
            .any(|start| line.starts_with(start))
            && stars == 0
    };
    banner(title.trim_end(), stars > 0)
        .map(|banner| Shape::Banner(banner, ""))
        .or_else(|| is_open().then_some(Shape::BannerStart))
}

/// `is_framed` says that stars or a cow's balloon vouch for the title.
pub fn banner(title: &str, is_framed: bool) -> Option<Banner> {
    let (title, check_mode) = title
        .strip_suffix(" [CHECK MODE]")
        .map_or((title, false), |title| (title, true));
    let named = |heading, name: Option<&str>| {
        Some(Banner {
            heading,
            name: name.map(|name| name.trim().to_owned()),
            check_mode,
            is_framed,
        })
    };
    match title {
        "PLAY RECAP" => return named(Heading::Recap, None),
        "GATHERING FACTS" if is_framed => return named(Heading::Task, Some("Gathering Facts")),
        "PLAY" if is_framed => return named(Heading::Play, None),
        "DRY RUN" if is_framed => return named(Heading::DryRun, None),
        _ => {}
    }
    let starts = [
        ("TASK ", Heading::Task),
        ("PLAY ", Heading::Play),
        ("RUNNING HANDLER ", Heading::Handler),
        ("TASK: ", Heading::Task),
        ("NOTIFIED: ", Heading::Handler),
        ("CLEANUP TASK ", Heading::Task),
        ("PLAYBOOK: ", Heading::Playbook),
    ];
    let (heading, rest) = starts
        .into_iter()
        .find_map(|(start, heading)| Some((heading, title.strip_prefix(start)?)))?;
    match rest.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(name) => named(heading, Some(name)),
        // Cowsay drops the brackets from some titles.
        None if is_framed && (heading == Heading::Playbook || !rest.starts_with('[')) => named(heading, Some(rest)),
        None => None,
    }
}

/// The level and text of a line that begins a notice.
pub fn notice_head(line: &str) -> Option<(&'static str, &str)> {
    let line = line.trim_start_matches("^C").trim_start();
    let heads = [
        ("[WARNING]:", "warning"),
        ("[DEPRECATION WARNING]:", "deprecation"),
        ("[ERROR]:", "error"),
        ("ERROR! ", "error"),
    ];
    heads
        .into_iter()
        .find_map(|(head, level)| Some((level, line.strip_prefix(head)?.trim_start())))
}

/// The run that the callback said it was recording.
pub fn announced_uuid(line: &str) -> Option<Uuid> {
    line.trim()
        .strip_prefix("playlog: recording ")?
        .rsplit('/')
        .next()?
        .parse()
        .ok()
}

fn by_first_words(line: &str, is_whole: bool) -> Option<Shape<'_>> {
    if let Some((level, text)) = notice_head(line) {
        return Some(Shape::Notice(level, text));
    }
    let text = line.trim_end();
    let entry = if text == "...ignoring" {
        Entry::Ignoring
    } else if let Some(rest) = text.strip_prefix("included: ") {
        included(rest, is_whole)?
    } else if let Some(rest) = line.strip_prefix("FAILED - RETRYING: ") {
        let host = rest
            .strip_prefix('[')
            .and_then(|rest| host_and_delegate(rest.split_once("]: ")?.0));
        let report = Report {
            is_retry: true,
            ..Report::new(host.unwrap_or_default().0, Status::Failed)
        };
        return Some(Shape::Report(
            report,
            rest.split_once("Result was:").map_or("", |(_, payload)| payload),
        ));
    } else if let Some(path) = text.strip_prefix("task path: ").filter(|_| is_whole) {
        Entry::TaskPath(path.to_owned())
    } else if text.starts_with("--- before") || text.starts_with("diff skipped: ") {
        return Some(Shape::DiffStart);
    } else if text.starts_with("___") && text.bytes().all(|byte| byte == b'_') {
        return Some(Shape::CowTop);
    } else if let Some(title) = text.strip_prefix("< ").and_then(|text| text.strip_suffix(" >")) {
        return banner(title.trim(), true).map(|banner| Shape::Banner(banner, ""));
    } else if (text.starts_with("Using ") && text.ends_with(" as config file"))
        || text == "No config file found; using defaults"
    {
        Entry::Cue(Cue::Config)
    } else if let Some(uuid) = announced_uuid(text) {
        Entry::Cue(Cue::Recorded(uuid))
    } else if text.starts_with("ansible") && is_whole {
        let found =
            pattern!(r"^ansible(?:-playbook)? (?:\[core ([0-9][\w.]*)\]|([12]\.[0-9][\w.]*)(?: |$))").captures(text)?;
        Entry::Cue(Cue::Version(found.get(1).or(found.get(2))?.as_str().to_owned()))
    } else {
        return None;
    };
    Some(Shape::Entry(entry))
}

fn included(text: &str, is_whole: bool) -> Option<Entry> {
    let (text, label) = text
        .split_once(" => (item=")
        .map_or((text, None), |(text, label)| (text, Some(label)));
    let (path, hosts) = text.rsplit_once(" for ")?;
    let mut hosts: Vec<_> = hosts.split(", ").map(str::to_owned).collect();
    if !is_whole && label.is_none() {
        hosts.pop();
    }
    let label = label.map(|label| label.strip_suffix(')').unwrap_or(label).to_owned());
    Some(Entry::Included {
        path: path.to_owned(),
        hosts,
        label,
    })
}

fn recap_row(line: &str) -> Option<Shape<'_>> {
    let counters_at = memchr::memmem::find(&line.as_bytes()[..line.len().min(NAME_BYTES + 60)], b"ok=")?;
    let host = line[..counters_at].trim_end().strip_suffix(':')?.trim_end();
    let mut recap = Recap::default();
    for word in line[counters_at..].split_whitespace() {
        let Some((name, count)) = word.split_once('=').filter(|(_, count)| !count.is_empty()) else {
            break;
        };
        // A CI that masks a short secret leaves stars for a number.
        *recap.counter(Status::from_word(name).ok()?) = count.parse().ok();
    }
    let is_complete = line.contains("changed=")
        && line.contains("unreachable=")
        && (recap.failed.is_some() || line.contains("failed=*"));
    let is_host = !host.is_empty() && !host.contains(['"', '\'']) && !host.contains("  ");
    (is_complete && is_host).then(|| Shape::Entry(Entry::RecapRow(host.to_owned(), recap)))
}

fn profile(line: &str) -> Option<Shape<'_>> {
    if line.len() > 400 || !line.contains(')') {
        return None;
    }
    let found =
        pattern!(r"^([^(]*[0-9]:[0-9]{2}[^(]*)\([0-9]+:[0-9:.]+\)\s+([0-9]+):([0-9]{2}):([0-9]{2})\.([0-9]{3})[\s*]*$")
            .captures(line)?;
    let number = |group: usize| found[group].parse::<u32>().ok().map(i64::from);
    let elapsed_ms = ((number(2)? * 60 + number(3)?) * 60 + number(4)?) * 1000 + number(5)?;
    Some(Shape::Entry(Entry::Profile {
        date: found[1].to_owned(),
        elapsed_ms,
    }))
}

fn rest(line: &str) -> Shape<'_> {
    let head = line[..line.floor_char_boundary(4096)].trim_end();
    if head.starts_with('{') {
        return Shape::JsonStart;
    }
    let chatter = pattern!(
        r"(?x)^(?: <[^>]+>\ | META:\ | ASYNC\ | skipping:\ no\ hosts | to\ retry,\ use: | FATAL:\ | NO\ MORE\ HOSTS | [=*-]{3,}$
        | Using\ module\ file | Pipelining\ is | redirecting\ \( | Loading\ (?:collection|callback) | Skipping\ callback
        | Notification\ for\ handler | NOTIFIED\ HANDLER | statically\ i | Read\ vars_file | \[started\ TASK | [0-9]+\ plays\ in
        | An\ exception\ occurred | Pausing\ for | \(ctrl\+C | [0-9]+\ [0-9]{10}\.[0-9]+:\ | (?:TASKS|ROLES|PLAYBOOK)\ RECAP
        | Playbook\ run\ took | CHECK\ \[ )"
    );
    if chatter.is_match(head) {
        return Shape::Chatter;
    }
    if let Some(command) = head.contains("ansible").then(|| command::parse(head)).flatten() {
        return Shape::Entry(Entry::Cue(Cue::Command(Box::new(command))));
    }
    let unsupported = pattern!(
        r"^(?:(?<Zuul>(?:[A-Z]+-)?RUN START: \[)|(?<unixy>- Play recap -|Executing playbook \S+$)|(?<dense>PLAY [0-9]+: ))"
    );
    if let Some(found) = unsupported.captures(head) {
        let forms = [
            ("Zuul", "Zuul's own grammar"),
            ("unixy", "the unixy callback's output"),
            ("dense", "the dense callback's output"),
        ];
        let (_, form) = forms
            .into_iter()
            .find(|(group, _)| found.name(group).is_some())
            .unwrap_or_default();
        return Shape::Entry(Entry::Unsupported(form));
    }
    if pattern!(
        r"^(?:```|~~~$|\[Pipeline\] |##\[|section_(?:start|end):|\$ |\S{0,80}[\w.-]+@[\w.-]+[: ].{0,200}[$#](?: |$))"
    )
    .is_match(head)
    {
        return Shape::Foreign;
    }
    if pattern!(r"^[^\\]{1,200} (?:(?:PLAY|TASK) \[.*\]|PLAY RECAP) \*{3,}$").is_match(head) {
        return Shape::Prefixed;
    }
    pattern!(r"^([A-Z][A-Z :]+?) +\*{3,}$")
        .captures(head)
        .and_then(|found| found.get(1))
        .map_or(Shape::Other, |title| Shape::Title(title.as_str()))
}

//! Writes a summary of a run as Markdown, for a merge request or a job's summary.

mod text;

use std::collections::{BTreeSet, HashMap};
use std::io::Write;

use self::text::{Section, block, code, link};
use crate::model::changes::SubjectChange;
use crate::model::objects::Run;
use crate::model::subjects::{digest_of_diff, subject_on_any_host};
use crate::phrasing::fleet::{AND_THE_LIKE, outcome_rows, short_commit, variables};
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::unread::unread_note;
use crate::phrasing::{UNNAMED_TASK, after_duration, counts, message, plural, some_of};
use crate::query::filter::Filter;
use crate::query::page::{MAX_LIMIT, Paging};
use crate::report::failures::failures;
use crate::store::{Reader, Result};

/// GitHub takes 65,536 characters in a comment. This leaves room for the lines that say what was left out.
const MAX_BYTES: usize = 60_000;
const MAX_FAILURE_BYTES: usize = 25_000;
const MAX_UNFINISHED_BYTES: usize = 5000;
const MAX_FAILURES: usize = 100;
const MAX_NAMED_HOSTS: usize = 8;
/// More groups of changes than this could not fit. Further ones are only counted.
const MAX_KEPT_GROUPS: usize = 1000;

pub fn write_markdown(reader: &mut Reader, run: &Run, mut out: impl Write) -> Result<()> {
    let mut document = head(run, reader.series_label(run)?.as_deref());
    document += &failure_section(reader, run)?;
    document += &unfinished_section(reader, run)?;
    document += &change_section(reader, run, MAX_BYTES.saturating_sub(document.len()))?;
    Ok(out.write_all(document.as_bytes())?)
}

fn head(run: &Run, series_label: Option<&str>) -> String {
    let metadata = &run.metadata;
    let kind = if metadata.is_dry_run() { "Dry run" } else { "Run" };
    let title = series_label
        .or(metadata.title())
        .map(|title| format!(" of {}", code(title)));

    let mut lines = vec![
        format!("## {kind} {}{}: {}\n", run.id, title.unwrap_or_default(), run.status),
        format!(
            "- {} on {}{}",
            counts(run.counts),
            plural(run.host_count, "host"),
            after_duration(run.duration_ms)
        ),
    ];

    let mut context = Vec::new();
    context.extend(
        metadata
            .environment
            .as_deref()
            .map(|name| format!("environment {}", code(name))),
    );
    context.extend(metadata.actor.as_deref().map(|name| format!("by {}", code(name))));
    context.extend(
        metadata
            .git_commit
            .as_deref()
            .map(|commit| format!("commit {}", code(short_commit(commit)))),
    );
    context.extend(
        metadata
            .host_limit
            .as_deref()
            .map(|limit| format!("limit {}", code(limit))),
    );
    context.extend(metadata.ci_url.as_deref().map(|address| link("job", address)));
    context.push(format!("uuid {}", code(&run.uuid.to_string())));
    lines.push(format!("- {}", context.join(", ")));

    if let Some(recorded) = metadata.variables.as_ref().filter(|recorded| !recorded.is_empty()) {
        lines.push(format!("- variables {}", code(&variables(recorded))));
    }
    if metadata.is_narrowed() {
        lines.push("- Tags, `--start-at-task` or `--step` left tasks out.".to_owned());
    }
    if run.recap_check.is_mismatch() {
        lines.push("- The results do not add up to Ansible's recap, so some may be missing.".to_owned());
    }
    lines.extend(no_host_note(run).map(|note| format!("- {}", code(&note))));
    lines.extend(
        metadata
            .unread_results
            .as_ref()
            .map(|unread| format!("- {}", code(&unread_note(unread)))),
    );
    lines.extend(
        run.error
            .as_deref()
            .map(|error| format!("- Error\n{}", block("", error))),
    );
    lines.join("\n") + "\n"
}

fn failure_section(reader: &mut Reader, run: &Run) -> Result<String> {
    let failures = failures(reader, run, &Filter::default(), &Paging::first(MAX_FAILURES))?;
    let mut section = Section::new("Failures", MAX_FAILURE_BYTES);
    for failure in &failures.page.items {
        let hosts = code(&failure.affected.summary(MAX_NAMED_HOSTS));
        let mut item = format!("{}: {} on {hosts}\n", code(failure.name.label()), failure.status);
        if let Some(text) = &failure.message {
            item += &block("", &message::excerpt(text));
        }
        section.add(&item);
    }
    Ok(section.finish(failures.group_count))
}

fn unfinished_section(reader: &mut Reader, run: &Run) -> Result<String> {
    let unfinished = reader.unfinished_hosts(run.reference(), &Paging::ALL)?;
    let mut items = Vec::new();
    for row in outcome_rows(&unfinished.items, MAX_NAMED_HOSTS) {
        items.push(format!(
            "{} {}: {}",
            row.host_count,
            row.outcome.in_words(),
            code(&row.names)
        ));
    }
    items.extend(unfinished.caveats.iter().map(|caveat| code(&caveat.explanation)));

    let mut section = Section::new("Unfinished hosts", MAX_UNFINISHED_BYTES);
    for item in &items {
        section.add(item);
    }
    Ok(section.finish(items.len()))
}

/// The changes that are alike in all but their host.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey {
    play: Option<String>,
    task: Option<String>,
    subject: String,
    check_mode: Option<bool>,
    diff_digest: Option<i64>,
}

struct ChangeGroup {
    first: SubjectChange,
    hosts: BTreeSet<String>,
    has_one_subject: bool,
}

fn change_section(reader: &mut Reader, run: &Run, max_bytes: usize) -> Result<String> {
    let mut indices: HashMap<GroupKey, usize> = HashMap::new();
    let mut groups: Vec<ChangeGroup> = Vec::new();
    let mut paging = Paging::first(MAX_LIMIT);
    loop {
        let page = reader.changes_of_run(run.reference(), &paging)?;
        for change in page.items {
            let key = GroupKey {
                play: change.play.clone(),
                task: change.task.clone(),
                subject: subject_on_any_host(change.subject.as_deref(), &change.inventory_host),
                check_mode: change.check_mode,
                diff_digest: change.diff.as_deref().map(digest_of_diff),
            };
            let next_index = indices.len();
            let index = *indices.entry(key).or_insert(next_index);
            if let Some(group) = groups.get_mut(index) {
                group.has_one_subject &= change.subject == group.first.subject;
                group.hosts.insert(change.host);
            } else if index < MAX_KEPT_GROUPS {
                let hosts = BTreeSet::from([change.host.clone()]);
                groups.push(ChangeGroup {
                    first: change,
                    hosts,
                    has_one_subject: true,
                });
            }
        }
        if page.next.is_none() {
            break;
        }
        paging.cursor = page.next;
    }

    let is_dry_run = run.metadata.is_dry_run();
    let mut section = Section::new(if is_dry_run { "Would change" } else { "Changes" }, max_bytes);
    for group in groups {
        section.add(&describe_group(group, is_dry_run));
    }
    Ok(section.finish(indices.len()))
}

fn describe_group(group: ChangeGroup, is_dry_run: bool) -> String {
    let change = group.first;
    let mut item = code(change.task.as_deref().unwrap_or(UNNAMED_TASK));
    if let Some(subject) = &change.subject {
        item += &format!(": {} {}", change.kind, code(subject));
    }
    if !group.has_one_subject {
        item += AND_THE_LIKE;
    }
    let hosts = Vec::from_iter(group.hosts);
    item += &format!(" on {}", code(&some_of(&hosts, hosts.len(), MAX_NAMED_HOSTS)));
    if change.check_mode.is_some_and(|is_dry| is_dry != is_dry_run) {
        item += if is_dry_run {
            " (done for real)"
        } else {
            " (only predicted)"
        };
    }
    if let Some(diff) = &change.diff {
        item += &format!("\n{}", block("diff", diff));
    }
    item
}

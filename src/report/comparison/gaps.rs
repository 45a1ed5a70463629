//! Names what a comparison could not look at, from what each run says of itself. `files.rs` adds what it finds.

use super::objects::NotCompared;
use crate::model::objects::{Run, RunDetail};
use crate::model::status::{RecapCheck, Source};
use crate::model::unrecorded::UnrecordedFile;
use crate::phrasing::plural;

/// The gaps that concern a whole run or a whole kind of thing.
pub fn general_gaps(before: &RunDetail, after: &RunDetail, not_reached_count: usize) -> Vec<NotCompared> {
    let mut gaps = Vec::new();
    if not_reached_count > 0 {
        let subject = format!("{} of run {}", plural(not_reached_count, "result"), before.run.id);
        let explanation = format!("run {} failed or stopped first", after.run.id);
        gaps.push(NotCompared::new(subject, "not_reached", explanation));
    }

    for detail in [before, after] {
        let id = detail.run.id;
        if detail.run.recap_check == RecapCheck::Partial {
            let explanation = format!("the log of run {id} shows fewer than its recap counts");
            gaps.push(NotCompared::new("Some results", "partial_log", explanation));
        }
        gaps.extend(missing_files(&detail.run));
        if detail.arguments.is_none() {
            let explanation = format!("run {id} does not show its command line");
            gaps.push(NotCompared::new("Options and extra vars", "no_arguments", explanation));
        }
    }

    if before.run.metadata.git_dirty == Some(true) || after.run.metadata.git_dirty == Some(true) {
        let explanation = "the commit does not show them, and only those to recorded files are seen";
        gaps.push(NotCompared::new("Uncommitted changes", "git_dirty", explanation));
    }

    let was_given = |name: &str| {
        let mut arguments = before.arguments.iter().chain(&after.arguments);
        arguments.any(|arguments| !arguments[name].is_null())
    };
    if was_given("extra_vars") {
        let explanation = "they are not recorded, unless they are in a file of the project";
        gaps.push(NotCompared::new("Extra vars", "withheld", explanation));
    }
    if was_given("module_args") {
        gaps.push(NotCompared::new(
            "The module's arguments",
            "withheld",
            "they are not recorded",
        ));
    }
    gaps
}

/// Says which kinds of file the run lacks altogether, if any.
fn missing_files(run: &Run) -> Option<NotCompared> {
    if run.metadata.unrecorded_files.is_some() {
        return None;
    }

    let id = run.id;
    let explanation = if run.source != Source::Callback {
        format!("run {id} was imported, and not recorded by the callback")
    } else if run.file_count == 0 {
        format!("run {id} recorded no file, as when record_files is off")
    } else if run.ended_at.is_none() {
        format!("they are recorded at a run's end, and that of run {id} was not seen")
    } else {
        format!("the callback of run {id} did not record them; it may be older than this daemon")
    };
    if run.file_count == 0 {
        Some(NotCompared::new(
            "Playbooks, vars files and templates",
            "no_files",
            explanation,
        ))
    } else {
        Some(NotCompared::new(
            "Vars files and templates",
            "no_vars_files",
            explanation,
        ))
    }
}

/// The files that either run used and did not record. A file that both left out for the same reason comes once.
pub fn unrecorded_files(before: &Run, after: &Run) -> Vec<NotCompared> {
    let mut gaps = Vec::new();
    for run in [after, before] {
        let Some(unrecorded) = &run.metadata.unrecorded_files else {
            continue;
        };
        for file in &unrecorded.items {
            let gap = NotCompared::new(run.metadata.short_path(&file.path), &file.reason, explain(file));
            if !gaps.contains(&gap) {
                gaps.push(gap);
            }
        }
        if unrecorded.omitted > 0 {
            let explanation = format!("run {} did not record them, and names only the first", run.id);
            gaps.push(NotCompared::new(
                plural(unrecorded.omitted, "more file"),
                "unnamed",
                explanation,
            ));
        }
    }
    gaps
}

fn explain(file: &UnrecordedFile) -> &'static str {
    match file.reason.as_str() {
        "vaulted" => "it is vaulted",
        "no_log" => "what it holds or reads under no_log is not recorded",
        "too_large" => "it is too large to record",
        "too_many" => "the run had reached its limit on recorded files",
        "unreadable" => "the callback could not read it",
        "computed_name" => "it uses a file by a computed name, and that file may not be recorded",
        "outside_project" => "extra vars from outside the project are not recorded",
        "inventory" => "an inventory is not recorded",
        "lookup" => "it reads a file through a lookup, and that file is not recorded",
        "copied" => "files that tasks copy or run are not recorded",
        "other_host" => "it belongs to hosts outside the run, but may have been read through hostvars",
        _ => "it was not recorded",
    }
}

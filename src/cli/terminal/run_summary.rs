//! Describes a run for the commands that share that text: its title, its tasks, how it ended, and why.

use std::io;

use anyhow::Result;

use super::style::{bold, coloured_status};
use super::text::{indented, one_line, source_suffix};
use super::time::time_and_age;
use super::{print, print_field, print_optional_field};
use crate::client::Client;
use crate::model::fleet::UnfinishedHost;
use crate::model::objects::Run;
use crate::model::status::RunStatus;
use crate::phrasing::fleet::outcome_rows;
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::unread::unread_note;
use crate::phrasing::{after_duration, counts, message, plural, some_of};
use crate::report::TaskName;
use crate::report::failures::{Failure, Failures};

const MAX_FAILURES: usize = 10;
const MAX_HOSTS_PER_FAILURE: usize = 10;

/// Returns `Run 42 (site.yml)`, or `Run 42` for a run that has no name or playbook.
pub fn run_title(run: &Run) -> String {
    match run.metadata.title() {
        Some(title) => format!("Run {} ({})", run.id, one_line(title)),
        None => format!("Run {}", run.id),
    }
}

/// Returns a task's name, followed by its file and line if they are known.
pub fn task_with_source(run: &Run, task: &TaskName) -> String {
    let short_path = task.path.as_deref().map(|path| run.metadata.short_path(path));
    let source = source_suffix(short_path, task.line);
    one_line(&format!("{}{source}", task.label()))
}

/// Prints the run's status, the error that aborted it, its first failures and its unfinished hosts.
pub fn print_outcome(client: &Client, run: &Run) -> Result<()> {
    print_status_line(run)?;
    if let Some(note) = no_host_note(run) {
        print(one_line(&note))?;
    }
    if let Some(unread) = &run.metadata.unread_results {
        print(one_line(&unread_note(unread)))?;
    }
    if let Some(error) = &run.error {
        print(format_args!("\n{}\n{}", bold("Error"), indented(error)))?;
    }

    let query = vec![("limit", MAX_FAILURES.to_string())];
    let failures: Failures = client.get_json(&format!("/runs/{}/failures", run.id), &query)?;
    for failure in &failures.page.items {
        print_failure(run, failure)?;
    }
    print_unlisted_failures(run, &failures)?;
    print_unfinished_hosts(client, run)
}

fn print_unfinished_hosts(client: &Client, run: &Run) -> Result<()> {
    if run.status == RunStatus::Running {
        return Ok(());
    }
    let hosts = client.get_whole_list::<UnfinishedHost>(&format!("/runs/{}/unfinished", run.id))?;
    if hosts.items.is_empty() && hosts.caveats.is_empty() {
        return Ok(());
    }

    print(format_args!("\n{}", bold("Unfinished hosts")))?;
    for row in outcome_rows(&hosts.items, MAX_HOSTS_PER_FAILURE) {
        print(format_args!(
            "  {:<14} {}",
            row.outcome.in_words(),
            one_line(&row.names)
        ))?;
    }
    for caveat in &hosts.caveats {
        print(format_args!("  {}", one_line(&caveat.explanation)))?;
    }
    if !hosts.items.is_empty() && run.metadata.playbook.is_some() {
        print(format_args!("  {:<14} playlog retry {}", "to run again", run.id))?;
    }
    Ok(())
}

fn print_status_line(run: &Run) -> io::Result<()> {
    let title = bold(run_title(run));
    let status = coloured_status(run.status);
    let after = after_duration(run.duration_ms);
    print(format_args!("{title}: {status}{after}, with {}", counts(run.counts)))
}

fn print_failure(run: &Run, failure: &Failure) -> io::Result<()> {
    let status = coloured_status(failure.status);
    let host_count = plural(failure.affected.host_count, "host");
    let task = bold(task_with_source(run, &failure.name));
    print(format_args!("\n{status} on {host_count}: {task}"))?;

    if let Some(message) = &failure.message {
        print(indented(&message::excerpt(message)))?;
    }
    if let Some(first_item) = &failure.item {
        let known_items = std::slice::from_ref(first_item);
        print_field(
            "item",
            some_of(known_items, failure.failed_item_count, known_items.len()),
        )?;
    }
    print_optional_field("exit code", failure.exit_code)?;
    print_field("hosts", failure.affected.summary(MAX_HOSTS_PER_FAILURE))?;
    print_optional_field("since", failing_since(failure))?;
    if let Some(result_number) = failure.affected.results.first() {
        print_field("in full", format_args!("playlog show {} {result_number}", run.id))?;
    }
    Ok(())
}

/// Says for how long the task has been failing. Returns `None` if that is not known.
fn failing_since(failure: &Failure) -> Option<String> {
    let recurrence = &failure.recurrence;
    let is_new = recurrence.is_new == Some(true);
    let Some(first_run) = &recurrence.failing_since else {
        return is_new.then(|| "new in this run".to_owned());
    };
    let started = time_and_age(first_run.started_at);
    let streak = plural(recurrence.failed_run_count, "run");
    let change = if is_new { ", now with another error" } else { "" };
    Some(format!("run {} ({started}), {streak} in a row{change}", first_run.id))
}

/// Prints the commands that list the failures beyond the first page, and those that were ignored or rescued.
fn print_unlisted_failures(run: &Run, failures: &Failures) -> io::Result<()> {
    let id = run.id;
    if failures.group_count > MAX_FAILURES {
        let others = plural(failures.group_count - MAX_FAILURES, "other failure");
        print(format_args!(
            "\nFor {others}: playlog results {id} --status failed,unreachable --all"
        ))?;
    }

    let Failures { ignored, rescued, .. } = failures;
    if ignored + rescued > 0 {
        print(format_args!(
            "\nApart: {ignored} ignored and {rescued} rescued; see playlog results {id} --status ignored,rescued"
        ))?;
    }
    Ok(())
}

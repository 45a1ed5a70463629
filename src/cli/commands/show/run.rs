//! Prints a run for `playlog show`: its outcome, its metadata, and a row for each host.

use std::io;

use anyhow::Result;

use crate::cli::terminal::run_summary::print_outcome;
use crate::cli::terminal::table::{Column, Table, cell, optional_cell, status_cell};
use crate::cli::terminal::text::one_line;
use crate::cli::terminal::time::local_time;
use crate::cli::terminal::{print, print_field, print_optional_field};
use crate::client::Client;
use crate::model::objects::{Run, RunHost};
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{RecapCheck, TimeSource};
use crate::phrasing::{age, counts, fleet, plural};
use crate::query::page::Page;

const MAX_HOSTS: usize = 50;

pub fn print_run(client: &Client, run: &Run) -> Result<()> {
    print_outcome(client, run)?;
    print("")?;
    print_metadata(run)?;
    if run.host_count > 0 {
        print_hosts(client, run)?;
    }
    print_recap_differences(run)?;
    Ok(())
}

fn print_metadata(run: &Run) -> io::Result<()> {
    let metadata = &run.metadata;
    print_field("started", describe_start(run))?;
    if run.clock_ahead_ms.is_some() {
        let received = local_time(run.received_at);
        print_field(
            "clock",
            format_args!("wrong: playlog heard of the run at {received}, and orders it by that"),
        )?;
    }
    print_optional_field("environment", metadata.environment.as_ref())?;
    print_optional_field("playbook", metadata.playbook.as_ref())?;
    print_optional_field("inventory", metadata.inventory.as_ref())?;
    print_optional_field("limit", metadata.host_limit.as_ref())?;
    print_optional_field("start at", metadata.start_at_task.as_ref())?;
    if metadata.is_dry_run() {
        print_field("mode", "check")?;
    }
    print_optional_field("by", describe_user_and_controller(metadata))?;
    if metadata.actor != metadata.user {
        print_optional_field("actor", metadata.actor.as_ref())?;
    }
    print_optional_field("sent by", run.submitted_by.as_ref())?;
    print_optional_field("team", run.team.as_ref())?;
    print_optional_field("ansible", metadata.ansible_version.as_ref())?;
    print_optional_field("commit", describe_commit(metadata))?;
    print_optional_field("branch", metadata.git_branch.as_ref())?;
    print_optional_field("job", metadata.ci_url.as_ref())?;
    print_optional_field("change", metadata.change_url.as_ref())?;
    let recorded = metadata.variables.as_ref().filter(|recorded| !recorded.is_empty());
    print_optional_field("variables", recorded.map(fleet::variables))?;
    let varying = metadata.varying_variables.as_ref().filter(|names| !names.is_empty());
    print_optional_field("by host", varying.map(|names| names.join(", ")))?;

    let labels = metadata.labels.join(", ");
    if !labels.is_empty() {
        print_field("labels", labels)?;
    }
    print_field("source", describe_source(run))?;
    print_field("uuid", run.uuid)?;
    print_field("size", describe_size(run))?;
    print_field("recap", run.recap_check)
}

fn describe_start(run: &Run) -> String {
    let source_note = match run.time_source {
        TimeSource::Run => "",
        TimeSource::File => " (the file's time)",
        TimeSource::User => " (as given on import)",
        TimeSource::Import => " (the time of import)",
    };
    format!("{}, {}{source_note}", local_time(run.started_at), age(run.started_at))
}

fn describe_user_and_controller(metadata: &RunMetadata) -> Option<String> {
    match (&metadata.user, &metadata.controller) {
        (Some(user), Some(controller)) => Some(format!("{user} on {controller}")),
        (Some(user), None) => Some(user.clone()),
        (None, controller) => controller.clone(),
    }
}

fn describe_commit(metadata: &RunMetadata) -> Option<String> {
    let commit = metadata.git_commit.as_deref()?;
    Some(fleet::commit_with_state(commit, metadata.git_dirty))
}

fn describe_source(run: &Run) -> String {
    match &run.metadata.origin {
        Some(origin) => format!("{} {origin}", run.source),
        None => run.source.to_string(),
    }
}

fn describe_size(run: &Run) -> String {
    let plays = plural(run.play_count, "play");
    let tasks = plural(run.task_count, "task");
    let hosts = plural(run.host_count, "host");
    format!("{plays}, {tasks}, {hosts}")
}

/// Prints the first hosts, with Ansible's own recap if the run has one, and otherwise with counts of their results.
fn print_hosts(client: &Client, run: &Run) -> Result<()> {
    let query = vec![("limit", MAX_HOSTS.to_string())];
    let page: Page<RunHost> = client.get_json(&format!("/runs/{}/hosts", run.id), &query)?;

    let table = if run.recap_check == RecapCheck::Absent {
        result_counts_table(&page.items)
    } else {
        recap_table(&page.items)
    };
    print("")?;
    table.print()?;

    if page.next.is_some() {
        print(format_args!(
            "All {} hosts: playlog hosts {} --all",
            run.host_count, run.id
        ))?;
    }
    Ok(())
}

fn recap_table(hosts: &[RunHost]) -> Table {
    let mut table = Table::new(&[
        Column::truncatable("HOST"),
        Column::whole("STATUS"),
        Column::whole("OK"),
        Column::whole("CHANGED"),
        Column::whole("UNREACHABLE"),
        Column::whole("FAILED"),
        Column::whole("SKIPPED"),
        Column::whole("RESCUED"),
        Column::whole("IGNORED"),
    ]);
    for host in hosts {
        let recap = host.recap.unwrap_or_default();
        table.add_row(vec![
            cell(&host.name),
            status_cell(host.status),
            optional_cell(recap.ok),
            optional_cell(recap.changed),
            optional_cell(recap.unreachable),
            optional_cell(recap.failed),
            optional_cell(recap.skipped),
            optional_cell(recap.rescued),
            optional_cell(recap.ignored),
        ]);
    }
    table
}

fn result_counts_table(hosts: &[RunHost]) -> Table {
    let mut table = Table::new(&[
        Column::truncatable("HOST"),
        Column::whole("STATUS"),
        Column::whole("RESULTS"),
    ]);
    for host in hosts {
        table.add_row(vec![
            cell(&host.name),
            status_cell(host.status),
            cell(counts(host.counts)),
        ]);
    }
    table
}

fn print_recap_differences(run: &Run) -> io::Result<()> {
    for difference in &run.recap_differences {
        let host = one_line(&difference.host);
        print(format_args!(
            "{host}: the recap has {}={}, and the results add up to {}",
            difference.counter, difference.recap, difference.counted
        ))?;
    }
    Ok(())
}

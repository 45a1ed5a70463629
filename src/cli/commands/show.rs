//! `playlog show`: a run with its failures first, or one result in full.

use anyhow::Result;
use clap::Args;

use crate::cli::output::{self, Rows, bold, cell, indented, maybe, one_line, painted, print, verdict};
use crate::cli::target::Target;
use crate::client::{Client, Query};
use crate::model::event::Json;
use crate::model::objects::{Detail, ResultSummary, Run, RunHost, RunRef};
use crate::model::status::{RecapCheck, Status, TimeSource};
use crate::phrasing::message;
use crate::phrasing::{age, counts, duration, plural, some_of};
use crate::query::page::Page;
use crate::report::failures::{Failure, Failures};

const FAILURES: usize = 10;
const NAMED_HOSTS: usize = 10;
const HOSTS: usize = 50;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog show last       Why the latest run failed\n  playlog show 42 7       Result 7 of run 42, with its payload"
)]
pub struct Show {
    /// An id, a uuid or "last"
    run: RunRef,
    /// Show this result of the run instead, with its payload
    #[arg(value_name = "RESULT")]
    number: Option<u32>,
    /// Print the API's object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let client = self.target.reader()?;
        let part = self
            .number
            .map(|number| format!("/results/{number}"))
            .unwrap_or_default();
        let object: Json = client.get(&format!("/runs/{}{part}", self.run), &Query::new())?;
        match self.number {
            _ if self.json => Ok(output::print_json(object.get())?),
            Some(_) => show_result(
                &serde_json::from_str(object.get())?,
                &serde_json::from_str(object.get())?,
            ),
            None => show_run(&client, &serde_json::from_str(object.get())?),
        }
    }
}

pub fn title(run: &Run) -> String {
    format!(
        "Run {}{}",
        run.id,
        run.metadata
            .title()
            .map(|title| format!(" ({})", one_line(title)))
            .unwrap_or_default()
    )
}

/// How the run ended, and why.
pub fn outcome(client: &Client, run: &Run) -> Result<()> {
    let took = run
        .duration_ms
        .map(|millis| format!(" after {}", duration(millis)))
        .unwrap_or_default();
    print(format_args!(
        "{}: {}{took}, with {}",
        bold(title(run)),
        painted(run.status),
        counts(run.counts)
    ))?;
    if let Some(error) = &run.error {
        print(format_args!("\n{}\n{}", bold("Error"), indented(error, usize::MAX)))?;
    }
    let found: Failures = client.get(
        &format!("/runs/{}/failures", run.id),
        &vec![("limit", FAILURES.to_string())],
    )?;
    found
        .page
        .items
        .iter()
        .try_for_each(|failure| show_failure(run, failure))?;
    if found.group_count > FAILURES {
        let more = plural(found.group_count - FAILURES, "other failure");
        print(format_args!(
            "\nFor {more}: playlog results {} --status failed,unreachable --all",
            run.id
        ))?;
    }
    if found.ignored + found.rescued > 0 {
        let Failures { ignored, rescued, .. } = found;
        print(format_args!(
            "\nApart: {ignored} ignored and {rescued} rescued; see playlog results {} --status ignored,rescued",
            run.id
        ))?;
    }
    Ok(())
}

fn show_failure(run: &Run, failure: &Failure) -> Result<()> {
    let since = match (&failure.recurrence.failing_since, failure.recurrence.is_new) {
        (Some(first), _) => {
            let runs = plural(failure.recurrence.failed_run_count, "run");
            Some(format!(
                "run {} ({}), {runs} in a row",
                first.id,
                output::when(first.started_at)
            ))
        }
        (None, is_new) => is_new.map(|_| "new in this run".into()),
    };
    let (status, hosts) = (painted(failure.status), plural(failure.on.host_count, "host"));
    print(format_args!(
        "\n{status} on {hosts}: {}",
        bold(output::task_at(run, &failure.name))
    ))?;
    failure
        .message
        .iter()
        .try_for_each(|message| print(indented(&message::useful_part(message), usize::MAX)))?;
    print_fields([
        (
            "item",
            failure
                .item
                .clone()
                .map(|item| some_of(&[item], failure.failed_item_count, 1)),
        ),
        ("exit code", failure.exit_code.map(|code| code.to_string())),
        ("hosts", Some(failure.on.some(NAMED_HOSTS))),
        ("since", since),
        (
            "in full",
            failure
                .on
                .results
                .first()
                .map(|number| format!("playlog show {} {number}", run.id)),
        ),
    ])
}

fn show_run(client: &Client, run: &Run) -> Result<()> {
    outcome(client, run)?;
    print("")?;
    show_facts(run)?;
    if run.host_count > 0 {
        show_hosts(client, run)?;
    }
    for difference in &run.recap_differences {
        let (host, counter) = (one_line(&difference.host), difference.counter);
        print(format_args!(
            "{host}: the recap has {counter}={}, and the results add up to {}",
            difference.recap, difference.counted
        ))?;
    }
    Ok(())
}

fn show_facts(run: &Run) -> Result<()> {
    let metadata = &run.metadata;
    let dated_by = match run.time_source {
        TimeSource::Run => "",
        TimeSource::File => " (the file's time)",
        TimeSource::User => " (as given on import)",
        TimeSource::Import => " (the time of import)",
    };
    let dirty = if metadata.git_dirty == Some(true) {
        " with uncommitted changes"
    } else {
        ""
    };
    let sizes = [
        (run.play_count, "play"),
        (run.task_count, "task"),
        (run.host_count, "host"),
    ]
    .map(|(count, noun)| plural(count, noun));
    print_fields([
        (
            "started",
            Some(format!(
                "{}, {}{dated_by}",
                output::local_time(run.started_at),
                age(run.started_at)
            )),
        ),
        ("playbook", metadata.playbook.clone()),
        ("inventory", metadata.inventory.clone()),
        ("limit", metadata.host_limit.clone()),
        ("mode", (metadata.check_mode == Some(true)).then(|| "check".into())),
        (
            "by",
            [metadata.user.clone(), metadata.controller.clone()]
                .into_iter()
                .flatten()
                .reduce(|user, host| format!("{user} on {host}")),
        ),
        ("ansible", metadata.ansible_version.clone()),
        (
            "commit",
            metadata.git_commit.as_ref().map(|commit| format!("{commit}{dirty}")),
        ),
        ("job", metadata.ci_url.clone()),
        (
            "labels",
            Some(metadata.labels.join(", ")).filter(|labels| !labels.is_empty()),
        ),
        (
            "source",
            Some(
                metadata
                    .origin
                    .as_ref()
                    .map_or(run.source.to_string(), |origin| format!("{} {origin}", run.source)),
            ),
        ),
        ("uuid", Some(run.uuid.to_string())),
        ("size", Some(sizes.join(", "))),
        ("recap", Some(run.recap_check.to_string())),
    ])
}

fn print_fields(fields: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Result<()> {
    let mut known = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
    Ok(known.try_for_each(|(name, value)| print(format_args!("  {name:<10} {}", one_line(&value))))?)
}

/// Ansible's own recap where there is one, and otherwise the results counted.
fn show_hosts(client: &Client, run: &Run) -> Result<()> {
    let page: Page<RunHost> = client.get(&format!("/runs/{}/hosts", run.id), &vec![("limit", HOSTS.to_string())])?;
    let counters = [
        Status::Ok,
        Status::Changed,
        Status::Unreachable,
        Status::Failed,
        Status::Skipped,
        Status::Rescued,
        Status::Ignored,
    ];
    let has_recap = run.recap_check != RecapCheck::Absent;
    let headings = [
        "HOST",
        "STATUS",
        "OK",
        "CHANGED",
        "UNREACHABLE",
        "FAILED",
        "SKIPPED",
        "RESCUED",
        "IGNORED",
    ];
    let mut rows = Rows::new(
        if has_recap {
            &headings
        } else {
            &["HOST", "STATUS", "RESULTS"]
        },
        &["HOST"],
    );
    for host in page.items {
        let numbers = match has_recap {
            true => counters
                .map(|counter| maybe(*host.recap.unwrap_or_default().counter(counter)))
                .into(),
            false => vec![cell(counts(host.counts))],
        };
        rows.add([cell(host.name), verdict(host.status)].into_iter().chain(numbers));
    }
    print("")?;
    rows.print()?;
    if page.next.is_some() {
        print(format_args!(
            "All {} hosts: playlog hosts {} --all",
            run.host_count, run.id
        ))?;
    }
    Ok(())
}

fn headline(result: &ResultSummary) -> String {
    let place = result
        .path
        .as_ref()
        .zip(result.line)
        .map(|(path, line)| format!(" ({path}:{line})"))
        .unwrap_or_default();
    let task = result.task.as_deref().unwrap_or("(no name)");
    one_line(&format!(
        "#{} {} on {}: {task}{place}",
        result.number, result.status, result.host
    ))
}

fn show_result(result: &ResultSummary, detail: &Detail) -> Result<()> {
    print(headline(result))?;
    print_fields([
        ("play", result.play.clone()),
        ("action", result.action.clone()),
        ("delegate", result.delegated_to.clone()),
        ("started", result.started_at.map(output::local_time)),
        ("took", result.duration_ms.map(duration)),
        (
            "retries",
            (result.retry_count > 0).then(|| result.retry_count.to_string()),
        ),
        ("cut", detail.cut.then(|| "some of it was too large to keep".into())),
    ])?;
    let items: Vec<_> = detail
        .items
        .iter()
        .map(|item| {
            let why = message::of_item(item)
                .filter(|_| item.status.went_wrong())
                .map(|why| format!(": {}", message::headline(&why)));
            one_line(&format!(
                "{:<8} {}{}",
                item.status,
                item.label.as_deref().unwrap_or("-"),
                why.unwrap_or_default()
            ))
        })
        .collect();
    let payload = detail.payload.as_ref().map(|json| {
        serde_json::from_str::<serde_json::Value>(json.get()).map_or(json.to_string(), |value| format!("{value:#}"))
    });
    let items = Some(items.join("\n")).filter(|items| !items.is_empty());
    for (heading, text) in [
        ("Message", &result.message),
        ("Items", &items),
        ("Diff", &detail.diff),
        ("Payload", &payload),
    ] {
        text.iter()
            .try_for_each(|text| print(format_args!("\n{heading}\n{}", indented(text, usize::MAX))))?;
    }
    Ok(())
}

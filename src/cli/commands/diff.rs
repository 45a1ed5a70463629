//! `playlog diff`: shows what changed between two runs, failures first.

use std::io;

use anyhow::Result;
use clap::Args;

use crate::cli::target::Target;
use crate::cli::terminal::run_summary::task_with_source;
use crate::cli::terminal::style::{bold, coloured_diff, coloured_status};
use crate::cli::terminal::text::{escape_controls, one_line};
use crate::cli::terminal::time::time_and_age;
use crate::cli::terminal::{print, print_json, print_message};
use crate::client::Query;
use crate::model::event::Json;
use crate::model::objects::{Run, RunRef};
use crate::phrasing::message::headline;
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::{duration, plural, setting, some_of};
use crate::report::TaskName;
use crate::report::comparison::{Comparison, FileChange, NotCompared, SettingChange, Slowdown, StatusChange};

/// The help text of `--all` gives this number too.
const MAX_ROWS_PER_SECTION: usize = 15;
const MAX_HOSTS_PER_TASK: usize = 5;
const MAX_HOSTS_ADDED_OR_GONE: usize = 50;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog diff last       What changed since it last worked\n  \
                        playlog diff 42 37      What differs in run 42 from run 37"
)]
pub struct Diff {
    /// An id, a uuid or "last"
    run: RunRef,
    /// The run to compare it against [default: the last of its series that succeeded before it]
    baseline: Option<RunRef>,
    /// List more than the first 15 rows of each part
    #[arg(long)]
    all: bool,
    /// Print the API's object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Diff {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let mut query = Query::new();
        if let Some(baseline) = self.baseline {
            query.push(("against", baseline.to_string()));
        }

        let object: Json = client.get_json(&format!("/runs/{}/diff", self.run), &query)?;
        if self.json {
            print_json(object.get())?;
            return Ok(());
        }

        let comparison: Comparison = serde_json::from_str(object.get())?;
        self.print_comparison(&comparison)?;

        let Comparison { run, against, .. } = &comparison;
        if against.ordered_at > run.ordered_at {
            print_message(format_args!(
                "This looks back in time; for the other way: playlog diff {} {}",
                against.id, run.id
            ));
        }
        Ok(())
    }

    fn print_comparison(&self, comparison: &Comparison) -> io::Result<()> {
        let run = describe_run(&comparison.run);
        let baseline = describe_run(&comparison.against);
        print(format_args!("Run {run} against run {baseline}"))?;
        for run in [&comparison.run, &comparison.against] {
            if let Some(note) = no_host_note(run) {
                print(format_args!("Run {}: {}", run.id, one_line(&note)))?;
            }
        }

        let max_rows = if self.all { usize::MAX } else { MAX_ROWS_PER_SECTION };
        for section in nonempty_sections(comparison) {
            section.print(max_rows)?;
        }

        let prefix = if comparison.has_differences() {
            ""
        } else if comparison.not_compared.is_empty() {
            "No differences: "
        } else {
            "No differences in what was compared: "
        };
        print(format_args!("\n{prefix}{}.", unlisted_counts(comparison)))
    }
}

/// One kind of difference, with a row for each case of it.
struct Section {
    heading: &'static str,
    rows: Vec<String>,
}

impl Section {
    fn new(heading: &'static str, rows: Vec<String>) -> Self {
        Self { heading, rows }
    }

    fn print(&self, max_rows: usize) -> io::Result<()> {
        print(format_args!("\n{}", bold(self.heading)))?;
        for row in self.rows.iter().take(max_rows) {
            // A row may span several lines, and each of them is indented.
            print(format_args!("  {}", row.replace('\n', "\n  ")))?;
        }
        if self.rows.len() > max_rows {
            print(format_args!("  and {} more; see --all", self.rows.len() - max_rows))?;
        }
        Ok(())
    }
}

fn nonempty_sections(comparison: &Comparison) -> Vec<Section> {
    let Comparison { run, against, .. } = comparison;
    let mut sections = vec![
        Section::new("Error", error_rows(run)),
        Section::new("Newly failed", status_change_rows(run, &comparison.newly_failed)),
        Section::new("Still failing", status_change_rows(run, &comparison.still_failing)),
        Section::new("Recovered", status_change_rows(run, &comparison.recovered)),
        Section::new("Other status", status_change_rows(run, &comparison.changed)),
        Section::new("Tasks added", task_rows(run, &comparison.tasks_added)),
        Section::new("Tasks gone", task_rows(against, &comparison.tasks_gone)),
        Section::new("Hosts added", host_rows(&comparison.hosts_added)),
        Section::new("Hosts gone", host_rows(&comparison.hosts_gone)),
        Section::new("Much slower", comparison.slower.iter().map(slowdown_row).collect()),
        Section::new("Settings", comparison.settings.iter().map(setting_row).collect()),
        Section::new("Files", comparison.files.iter().map(file_row).collect()),
        Section::new("Not compared", comparison.not_compared.iter().map(gap_row).collect()),
    ];
    sections.retain(|section| !section.rows.is_empty());
    sections
}

/// Returns a text such as `42 (failed, 09:30, 2h ago)`.
fn describe_run(run: &Run) -> String {
    format!(
        "{} ({}, {})",
        run.id,
        coloured_status(run.status),
        time_and_age(run.started_at)
    )
}

/// Counts what no section lists, as in `40 results the same, 3 not reached`.
fn unlisted_counts(comparison: &Comparison) -> String {
    let mut counts = format!("{} the same", plural(comparison.same, "result"));
    if comparison.not_reached > 0 {
        counts += &format!(", {} not reached", comparison.not_reached);
    }
    if comparison.omitted > 0 {
        counts += &format!(", {} in rows left out", comparison.omitted);
    }
    counts
}

fn error_rows(run: &Run) -> Vec<String> {
    match &run.error {
        Some(error) => vec![escape_controls(error)],
        None => Vec::new(),
    }
}

fn status_change_rows(run: &Run, changes: &[StatusChange]) -> Vec<String> {
    changes.iter().map(|change| status_change_row(run, change)).collect()
}

/// Returns a row such as `Restart nginx: ok → failed on web-01`, with a failure's message on a second line.
fn status_change_row(run: &Run, change: &StatusChange) -> String {
    let task = task_with_source(run, &change.name);
    let before = match change.before {
        Some(status) => coloured_status(status),
        None => "absent".to_owned(),
    };
    let after = coloured_status(change.after);
    let hosts = one_line(&change.affected.summary(MAX_HOSTS_PER_TASK));
    let row = format!("{task}: {before} → {after} on {hosts}");

    let Some(message) = &change.message else {
        return row;
    };
    let mut reason = headline(message);
    // The message is that of the first host, and the others may have failed differently.
    if change.affected.host_count > 1 {
        reason = format!("{}: {reason}", change.affected.hosts[0]);
    }
    format!("{row}\n    {}", one_line(&reason))
}

fn task_rows(run: &Run, tasks: &[TaskName]) -> Vec<String> {
    tasks.iter().map(|task| task_with_source(run, task)).collect()
}

/// Returns one row that names the hosts, or no row if there are none.
fn host_rows(hosts: &[String]) -> Vec<String> {
    if hosts.is_empty() {
        return Vec::new();
    }
    let names = some_of(hosts, hosts.len(), MAX_HOSTS_ADDED_OR_GONE);
    vec![one_line(&names)]
}

fn slowdown_row(slowdown: &Slowdown) -> String {
    let task = one_line(slowdown.name.label());
    format!(
        "{task}: {} → {}",
        duration(slowdown.before_ms),
        duration(slowdown.after_ms)
    )
}

fn setting_row(change: &SettingChange) -> String {
    let before = setting(&change.before);
    let after = setting(&change.after);
    one_line(&format!("{}: {before} → {after}", change.name))
}

fn gap_row(gap: &NotCompared) -> String {
    one_line(&format!("{}: {}", gap.subject, gap.explanation))
}

fn file_row(file: &FileChange) -> String {
    match &file.diff {
        Some(diff) => coloured_diff(diff),
        None => one_line(&format!("{}: {}", file.path, file.change)),
    }
}

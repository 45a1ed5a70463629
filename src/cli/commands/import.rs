//! `playlog import`. A bad file is named and the rest go on; the exit status remembers it.

use std::io::{self, BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, bail};
use axum::http::Method;
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::tz::TimeZone;

use crate::cli::Usage;
use crate::cli::inputs::{self, Input};
use crate::cli::output::{self, one_line, say};
use crate::cli::target::Target;
use crate::client::{Client, Query};
use crate::ingest::ImportedRun;
use crate::model::id::RunId;
use crate::model::run_metadata::check_naming;
use crate::model::status::{Outcome, RecapCheck};
use crate::model::time::{Edge, Time, zone_named};
use crate::phrasing::plural;
use crate::server::{ImportLine, NO_ANSIBLE_OUTPUT, Problem};

#[derive(Args)]
pub struct Import {
    /// Files, folders to read recursively, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// A name for the runs, which makes them one series
    #[arg(long)]
    name: Option<String>,
    /// A label for the runs; may be repeated
    #[arg(long = "label", value_name = "LABEL")]
    labels: Vec<String>,
    /// The zone of local times in the logs, such as Europe/Paris or +02:00 [default: this machine's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// When runs with no times of their own started [default: their file's time]
    #[arg(long, value_name = "TIME")]
    started_at: Option<String>,
    /// Say what would be imported, and store nothing
    #[arg(long)]
    dry_run: bool,
    /// Bring back runs that were deleted
    #[arg(long)]
    force: bool,
    /// List the lines inside runs that were not understood, and the files passed over
    #[arg(long, short)]
    verbose: bool,
    /// Print each run's object with its outcome, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(Default)]
struct Totals {
    created: u64,
    updated: u64,
    unchanged: u64,
    deleted: u64,
    doubtful: u64,
    unread_lines: u64,
    passed_over: u64,
    failed: u64,
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let query = self.query().map_err(Usage)?;
        let mut inputs = inputs::list(&self.paths);
        let client = self.target.connect(!self.dry_run)?;
        let style = ProgressStyle::with_template("{bar:30} {bytes}/{total_bytes} {wide_msg}")?;
        let progress = ProgressBar::new(inputs.iter().map(|input| input.size).sum()).with_style(style);
        let mut totals = Totals::default();
        for input in &mut inputs {
            let (name, end) = (input.name(), progress.position() + input.size);
            progress.set_message(one_line(&name));
            let Err(error) = self.import(&client, input, query.clone(), &progress, &mut totals) else {
                progress.set_position(end);
                continue;
            };
            let problem = error.downcast_ref::<Problem>();
            if input.is_found && problem.is_some_and(|problem| problem.code.as_deref() == Some(NO_ANSIBLE_OUTPUT)) {
                totals.passed_over += 1;
                self.verbose
                    .then(|| progress.suspend(|| say(format_args!("{name}: no Ansible output"))));
            } else if problem.map_or(!error.is::<io::Error>(), |problem| {
                matches!(problem.status, 401 | 403 | 503)
            }) {
                // The daemon or the database is at fault, and would be for every file.
                progress.finish_and_clear();
                return Err(error.context(format!("stopped at {name}")));
            } else {
                totals.failed += 1;
                progress.suspend(|| say(format_args!("playlog: {name}: {error:#}")));
            }
            progress.set_position(end);
        }
        progress.finish_and_clear();
        self.conclude(&totals, &client)
    }

    fn query(&self) -> Result<Query, String> {
        check_naming(self.name.as_deref(), &self.labels)?;
        let zone = self
            .timezone
            .as_deref()
            .map_or(Ok(TimeZone::system()), zone_named)
            .map_err(|reason| format!("--timezone: {reason}"))?;
        let started_at = self
            .started_at
            .as_ref()
            .map(|time| Time::typed(time, Edge::Start, &zone));
        let started_at = started_at
            .transpose()
            .map_err(|reason| format!("--started-at: {reason}"))?;
        let mut zone_name = String::new();
        if jiff::fmt::temporal::DateTimePrinter::new()
            .print_time_zone(&zone, &mut zone_name)
            .is_err()
            || zone.is_unknown()
        {
            zone_name = jiff::ZonedDateTime::now().strftime("%:z").to_string();
        }
        let mut query = vec![
            ("timezone", zone_name),
            ("dry_run", self.dry_run.to_string()),
            ("force", self.force.to_string()),
        ];
        query.extend(started_at.map(|time| ("started_at", time.to_string())));
        query.extend(self.name.clone().map(|name| ("name", name)));
        query.extend(self.labels.iter().map(|label| ("label", label.clone())));
        Ok(query)
    }

    fn import(
        &self,
        client: &Client,
        input: &mut Input,
        mut query: Query,
        progress: &ProgressBar,
        totals: &mut Totals,
    ) -> Result<()> {
        let opened = input.open()?;
        query.extend(opened.origin.map(|origin| ("origin", origin)));
        query.extend(opened.modified_at.map(|time| ("modified_at", time.to_string())));
        // A log that is being written is read as far as it had come, or the import might never end.
        let size = opened.content.metadata()?.len();
        let reply = client.send(
            Method::POST,
            "/imports",
            &query,
            Some(Box::new(progress.wrap_read(opened.content.take(size)))),
        )?;
        let name = input.name();
        for line in BufReader::new(reply).lines() {
            match serde_json::from_str(&line?)? {
                // The import goes on even if nobody is reading about it.
                ImportLine::Run(imported) => drop(progress.suspend(|| self.report(&imported, &name, totals))),
                ImportLine::Problem(problem) => return Err(problem.into()),
                ImportLine::Summary(summary) => {
                    totals.deleted += summary.deleted;
                    let warn = |form| say(format_args!("{name}: part of it is {form}, which playlog cannot read"));
                    progress.suspend(|| summary.unsupported.iter().for_each(warn));
                    return Ok(());
                }
            }
        }
        Err(anyhow!("the reply of {} was cut short", client.name))
    }

    fn report(&self, imported: &ImportedRun, name: &str, totals: &mut Totals) -> Result<()> {
        let ImportedRun {
            run,
            outcome,
            same_text_as,
            unread,
        } = imported;
        *match outcome {
            Outcome::Created => &mut totals.created,
            Outcome::Updated => &mut totals.updated,
            Outcome::Unchanged => &mut totals.unchanged,
        } += 1;
        totals.doubtful += u64::from(matches!(run.recap_check, RecapCheck::Partial | RecapCheck::Differs));
        totals.unread_lines += unread.count;
        let id = if run.id == RunId::NONE {
            "-".into()
        } else {
            run.id.to_string()
        };
        let printed = if self.json {
            output::print_json(&serde_json::to_string(imported)?)
        } else {
            let (started, results) = (output::start_of(run), plural(run.counts.total(), "result"));
            let (status, check, name) = (run.status, run.recap_check, one_line(name));
            output::print(format_args!(
                "{outcome:<9}  run {id:<4}  {started:<17}  {status:<10}  recap {check:<7}  {results:>13}  {name}"
            ))
        };
        if let Some(twin) = same_text_as {
            say(format_args!(
                "warning: run {id} has the same text as run {twin}, and no times to tell them apart. If {name} is a copy: playlog delete {id}"
            ));
        }
        if self.verbose {
            unread
                .lines
                .iter()
                .for_each(|line| say(format_args!("{name}:{}: not understood: {}", line.line, line.text)));
            let unlisted = unread.count - unread.lines.len() as u64;
            (unlisted > 0).then(|| {
                say(format_args!(
                    "{name}: and {} in this run",
                    plural(unlisted, "more line")
                ))
            });
        }
        Ok(printed?)
    }

    fn conclude(&self, totals: &Totals, client: &Client) -> Result<ExitCode> {
        let Totals {
            created,
            updated,
            unchanged,
            deleted,
            doubtful,
            unread_lines,
            passed_over,
            failed,
        } = *totals;
        let runs = created + updated + unchanged;
        if runs + deleted + failed == 0 {
            bail!("no Ansible output was found in {}", plural(passed_over, "file"));
        }
        if runs > 0 {
            let place = if self.dry_run {
                format!("Dry run: nothing was stored in {}.", client.name)
            } else {
                format!("They are in {}.", client.name)
            };
            say(format_args!(
                "{}: {created} created, {updated} updated, {unchanged} unchanged. {place}",
                plural(runs, "run")
            ));
        }
        let remarks = [
            (
                doubtful,
                "run",
                "with results that do not add up to the recap; `playlog show RUN` says where",
            ),
            (
                if self.verbose { 0 } else { unread_lines },
                "line",
                "inside runs not understood; --verbose lists them",
            ),
            (deleted, "deleted run", "passed over; use --force to undo a deletion"),
            (passed_over, "file", "with no Ansible output passed over"),
            (
                if runs + passed_over > 0 || failed > 1 {
                    failed
                } else {
                    0
                },
                "file",
                "failed",
            ),
        ];
        for (count, noun, remark) in remarks.into_iter().filter(|&(count, ..)| count > 0) {
            say(format_args!("{} {remark}.", plural(count, noun)));
        }
        Ok(if failed > 0 {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

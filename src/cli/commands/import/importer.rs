//! Uploads the inputs one by one, and prints a line for each run that the reply reports.
//!
//! A file that fails is named and counted, and the import goes on with the next.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Result, bail};
use axum::http::StatusCode;
use indicatif::ProgressBar;

use super::Import;
use super::inputs::Input;
use super::totals::Totals;
use crate::cli::terminal::text::one_line;
use crate::cli::terminal::time::run_start;
use crate::cli::terminal::{print, print_json, print_message, progress};
use crate::client::{Client, ClientError, Query};
use crate::import::Unread;
use crate::ingest::{ImportSummary, ImportedRun};
use crate::model::id::RunId;
use crate::phrasing::no_host::no_host_note;
use crate::phrasing::plural;
use crate::phrasing::reimport::{doubtful_runs_note, removed_runs_note};
use crate::phrasing::unread::unread_note;
use crate::server::{ImportLine, Problem, ProblemCode};

/// The refusals that are about the token or the database, and not about the file that was sent.
const STATUSES_FOR_EVERY_FILE: [StatusCode; 3] = [
    StatusCode::UNAUTHORIZED,
    StatusCode::FORBIDDEN,
    StatusCode::SERVICE_UNAVAILABLE,
];

pub enum Preview {
    Run(Box<ImportedRun>),
    Deleted,
}

pub struct Importer<'a> {
    flags: &'a Import,
    client: &'a Client,
    /// The parameters that are the same for every file.
    query: Query,
    bar: ProgressBar,
    totals: Totals,
}

impl<'a> Importer<'a> {
    pub fn new(flags: &'a Import, client: &'a Client, query: Query, total_bytes: u64) -> Self {
        Self {
            flags,
            client,
            query,
            bar: progress::bytes_bar(total_bytes),
            totals: Totals::default(),
        }
    }

    /// Imports each input. It stops early only for an error that every other input would meet too.
    pub fn import_files(&mut self, inputs: Vec<Input>) -> Result<()> {
        for mut input in inputs {
            let position_after_input = self.bar.position() + input.size;
            self.bar.set_message(one_line(&input.name()));

            if let Err(error) = self.import_one(&mut input) {
                self.handle_failure(&input, error)?;
            }
            self.bar.set_position(position_after_input);
        }
        Ok(())
    }

    /// Imports a file that has the events of one run.
    pub fn import_events(&mut self, events: File, name: &str) -> Result<()> {
        let reply = self.client.post("/imports", &self.query, events)?;
        self.read_reply(reply, name)
    }

    /// Asks what importing the events of one run would do.
    pub fn preview(&self, events: File) -> Result<Preview> {
        let mut query = self.query.clone();
        query.retain(|(name, _)| *name != "dry_run");
        query.push(("dry_run", true.to_string()));

        let mut first_line = String::new();
        BufReader::new(self.client.post("/imports", &query, events)?).read_line(&mut first_line)?;
        match serde_json::from_str(&first_line)? {
            ImportLine::Run(imported) => Ok(Preview::Run(imported)),
            ImportLine::Summary(_) => Ok(Preview::Deleted),
            ImportLine::Problem(problem) => bail!(ClientError::Refused(problem)),
        }
    }

    /// Counts and prints a run that is left as the preview found it.
    pub fn report_preview(&mut self, preview: Preview, name: &str) {
        match preview {
            Preview::Run(imported) => self.add_run(&imported, name),
            Preview::Deleted => self.totals.deleted_runs += 1,
        }
    }

    pub fn report_failure(&mut self, name: &str, error: &anyhow::Error) {
        self.totals.failed_files += 1;
        self.print_above_bar(&format!("playlog: {name}: {error:#}"));
    }

    pub fn finish(self) -> Totals {
        self.bar.finish_and_clear();
        self.totals
    }

    /// Counts and reports an input that failed, or returns the error if the import has to stop.
    fn handle_failure(&mut self, input: &Input, error: anyhow::Error) -> Result<()> {
        let name = input.name();

        if input.may_lack_output && is_no_ansible_output(&error) {
            self.totals.skipped_files += 1;
            if self.flags.verbose {
                self.print_above_bar(&format!("{name}: no Ansible output"));
            }
            return Ok(());
        }
        if would_fail_every_file(&error) {
            return Err(error.context(format!("stopped at {name}")));
        }

        self.report_failure(&name, &error);
        Ok(())
    }

    fn import_one(&mut self, input: &mut Input) -> Result<()> {
        let reply = self.upload(input)?;
        self.read_reply(reply, &input.name())
    }

    fn add_run(&mut self, imported: &ImportedRun, name: &str) {
        self.totals.add_run(imported);
        self.bar.suspend(|| self.report_run(imported, name));
    }

    /// A reply has a line for each run, and then a summary or a problem.
    fn read_reply(&mut self, reply: impl Read, name: &str) -> Result<()> {
        for line in BufReader::new(reply).lines() {
            match serde_json::from_str(&line?)? {
                ImportLine::Run(imported) => self.add_run(&imported, name),
                ImportLine::Summary(summary) => {
                    self.finish_input(&summary, name);
                    return Ok(());
                }
                ImportLine::Problem(problem) => bail!(ClientError::Refused(problem)),
            }
        }
        bail!("the reply of {} was cut short", self.client.name)
    }

    /// Sends an input to the import route, and returns the reply's body.
    fn upload(&self, input: &mut Input) -> Result<Box<dyn Read>> {
        let opened = input.open()?;
        let mut query = self.query.clone();
        if let Some(origin) = opened.origin {
            query.push(("origin", origin));
        }
        if let Some(time) = opened.modified_at {
            query.push(("modified_at", time.to_string()));
        }
        if let Some(file_id) = opened.file_id {
            query.push(("file_id", file_id));
        }

        // A log that is still being written is read only up to its present size, or the import might never end.
        let size = opened.content.metadata()?.len();
        let body = self.bar.wrap_read(opened.content.take(size));
        let Some(preceding) = opened.preceding else {
            return Ok(self.client.post("/imports", &query, body)?);
        };
        query.push(("preceding_lines", preceding.count.to_string()));
        Ok(self.client.post("/imports", &query, preceding.content.chain(body))?)
    }

    fn finish_input(&mut self, summary: &ImportSummary, input_name: &str) {
        self.totals.deleted_runs += summary.deleted;
        for form in &summary.unsupported {
            let form = one_line(form);
            self.print_above_bar(&format!("{input_name}: playlog cannot read a part of it: {form}"));
        }
        let notes = [
            removed_runs_note(&summary.removed),
            doubtful_runs_note(&summary.doubtful),
        ];
        for note in notes.into_iter().flatten() {
            self.print_above_bar(&format!("{input_name}: {note}."));
        }
        if summary.file_is_newer {
            self.print_above_bar(&format!(
                "warning: {input_name} is newer than when it was imported, but has the same text, so no run was added. \
                 If Ansible ran again, import it as a new run: playlog import --as-new {input_name}"
            ));
        }
    }

    /// Prints a run's line on standard output, and any warnings about it on standard error.
    fn report_run(&self, imported: &ImportedRun, input_name: &str) {
        // The import goes on even if standard output has been closed.
        let _ = self.print_run(imported, input_name);

        if let Some(other_id) = imported.same_text_as {
            let id = id_or_dash(imported.run.id);
            print_message(format_args!(
                "warning: run {id} has the same text as run {other_id}, and no times to tell them apart. \
                 If {input_name} is a copy: playlog delete {id}"
            ));
        }
        if let Some(unread) = &imported.run.metadata.unread_results {
            let id = id_or_dash(imported.run.id);
            let note = one_line(&unread_note(unread));
            print_message(format_args!("warning: run {id} in {input_name}: {note}"));
        }
        if self.flags.verbose {
            print_unread_lines(&imported.unread, input_name);
        }
    }

    fn print_run(&self, imported: &ImportedRun, input_name: &str) -> io::Result<()> {
        if self.flags.json {
            return print_json(&serde_json::to_string(imported)?);
        }

        let ImportedRun { run, outcome, .. } = imported;
        let id = id_or_dash(run.id);
        let started = run_start(run);
        let results = plural(run.counts.total(), "result");
        let input_name = one_line(input_name);
        print(format_args!(
            "{outcome:<9}  run {id:<4}  {started:<17}  {:<10}  recap {:<7}  {results:>13}  {input_name}",
            run.status, run.recap_check
        ))?;
        if let Some(note) = no_host_note(run) {
            print(format_args!("  {}", one_line(&note)))?;
        }
        Ok(())
    }

    fn print_above_bar(&self, message: &str) {
        self.bar.suspend(|| print_message(message));
    }
}

/// In a dry run, a run that is not stored has no id.
fn id_or_dash(id: RunId) -> String {
    if id == RunId::NONE {
        "-".to_owned()
    } else {
        id.to_string()
    }
}

fn print_unread_lines(unread: &Unread, input_name: &str) {
    for line in &unread.lines {
        print_message(format_args!(
            "{input_name}:{}: not understood: {}",
            line.line, line.text
        ));
    }

    let unlisted = unread.count - unread.lines.len() as u64;
    if unlisted > 0 {
        print_message(format_args!(
            "{input_name}: and {} in this run",
            plural(unlisted, "more line")
        ));
    }
}

/// Returns the problem with which the daemon refused an input, if that is what the error is.
fn refusal_in(error: &anyhow::Error) -> Option<&Problem> {
    error.downcast_ref::<ClientError>()?.problem()
}

fn is_no_ansible_output(error: &anyhow::Error) -> bool {
    match refusal_in(error) {
        Some(problem) => problem.has_code(ProblemCode::NoAnsibleOutput),
        None => false,
    }
}

/// Checks whether the daemon or the database is at fault. An I/O error and most refusals are about one file.
fn would_fail_every_file(error: &anyhow::Error) -> bool {
    match refusal_in(error) {
        Some(problem) => STATUSES_FOR_EVERY_FILE.iter().any(|status| *status == problem.status),
        None => !error.is::<io::Error>(),
    }
}

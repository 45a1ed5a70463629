//! Counts what an import did, and prints the summary at its end.

use anyhow::{Result, bail};

use super::Import;
use crate::cli::terminal::print_message;
use crate::ingest::ImportedRun;
use crate::model::status::Outcome;
use crate::phrasing::plural;

#[derive(Default)]
pub struct Totals {
    created_runs: u64,
    updated_runs: u64,
    unchanged_runs: u64,
    /// Runs whose results do not add up to Ansible's recap.
    mismatched_runs: u64,
    /// Lines inside runs that the parser did not understand.
    unread_lines: u64,
    /// Runs that were skipped because the user had deleted them.
    pub deleted_runs: u64,
    /// Files that were found in a folder and hold no Ansible output.
    pub skipped_files: u64,
    pub failed_files: u64,
}

impl Totals {
    pub fn add_run(&mut self, imported: &ImportedRun) {
        match imported.outcome {
            Outcome::Created => self.created_runs += 1,
            Outcome::Updated => self.updated_runs += 1,
            Outcome::Unchanged => self.unchanged_runs += 1,
        }
        if imported.run.recap_check.is_mismatch() {
            self.mismatched_runs += 1;
        }
        self.unread_lines += imported.unread.count;
    }

    /// Prints the summary on standard error, or returns an error if the inputs held nothing to import.
    pub fn print_summary(&self, flags: &Import, destination: &str) -> Result<()> {
        if self.run_count() == 0 && self.deleted_runs == 0 && self.failed_files == 0 {
            bail!("no Ansible output was found in {}", plural(self.skipped_files, "file"));
        }
        if self.run_count() > 0 {
            self.print_run_counts(flags, destination);
        }
        self.print_remarks(flags);
        Ok(())
    }

    fn run_count(&self) -> u64 {
        self.created_runs + self.updated_runs + self.unchanged_runs
    }

    fn print_run_counts(&self, flags: &Import, destination: &str) {
        let where_stored = if flags.dry_run {
            format!("Dry run: nothing was stored in {destination}.")
        } else {
            format!("They are in {destination}.")
        };
        print_message(format_args!(
            "{}: {} created, {} updated, {} unchanged. {where_stored}",
            plural(self.run_count(), "run"),
            self.created_runs,
            self.updated_runs,
            self.unchanged_runs
        ));
    }

    fn print_remarks(&self, flags: &Import) {
        print_count(
            self.mismatched_runs,
            "run",
            "with results that do not add up to the recap; `playlog show RUN` says where",
        );
        if !flags.verbose {
            print_count(
                self.unread_lines,
                "line",
                "inside runs not understood; --verbose lists them",
            );
        }
        print_count(
            self.deleted_runs,
            "deleted run",
            "passed over; use --force to undo a deletion",
        );
        print_count(self.skipped_files, "file", "with no Ansible output passed over");

        // If one failure is all that happened, its own message has said enough.
        let is_lone_failure = self.failed_files == 1 && self.run_count() == 0 && self.skipped_files == 0;
        if !is_lone_failure {
            let input = if flags.ara.is_some() { "playbook" } else { "file" };
            print_count(self.failed_files, input, "failed");
        }
    }
}

/// Prints a sentence such as "2 files failed.", or nothing if the count is zero.
fn print_count(count: u64, noun: &str, remark: &str) {
    if count > 0 {
        print_message(format_args!("{} {remark}.", plural(count, noun)));
    }
}

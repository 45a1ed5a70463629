//! Runs an import for the API or the upload page, and judges how it ended.

use std::io::{self, Read};

use axum::http::StatusCode;

use super::access::Access;
use super::problem::{Problem, ProblemCode};
use crate::ingest::{Backfill, ImportSummary, ImportedRun};
use crate::model::limits::MIB;
use crate::phrasing::reimport::doubtful_runs_note;
use crate::redact::Redactor;

/// How much of a body is still read after its import has failed.
pub const MAX_DISCARDED_BYTES: u64 = 1024 * MIB as u64;

/// How an import went. One that ends in a problem keeps the runs that it had stored by then.
pub struct ImportOutcome {
    /// How many runs were reported.
    pub run_count: u64,
    pub ending: Result<ImportSummary, Problem>,
}

/// Imports the runs in `input`, and gives each to `report`. It blocks until the input has been read.
pub fn import_runs(
    backfill: Backfill,
    access: &Access,
    redactor: &Redactor,
    mut input: impl Read + Send,
    mut report: impl FnMut(ImportedRun) -> io::Result<()>,
) -> ImportOutcome {
    let mut run_count = 0;
    let imported = access.import(backfill, redactor, &mut input, |run| {
        run_count += 1;
        report(run)
    });

    // Most clients read no reply until they have sent everything, so what a failed import left unread is discarded.
    let _ = io::copy(&mut input.take(MAX_DISCARDED_BYTES), &mut io::sink());

    let ending = match imported {
        Ok(summary) if run_count == 0 && summary.deleted == 0 => {
            let mut problem = no_runs_found(&summary.unsupported);
            if let Some(note) = doubtful_runs_note(&summary.doubtful) {
                problem.detail += &format!(". {note}");
            }
            Err(problem)
        }
        Ok(summary) => Ok(summary),
        Err(error) => Err(error.into()),
    };
    ImportOutcome { run_count, ending }
}

/// Says why an input gave no run. `unsupported_forms` are the forms of output that were seen and cannot be read.
fn no_runs_found(unsupported_forms: &[String]) -> Problem {
    if unsupported_forms.is_empty() {
        let detail = "no Ansible output was found in it: no play, task, recap or ad-hoc result";
        return Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail).with_code(ProblemCode::NoAnsibleOutput);
    }
    let forms = unsupported_forms.join("; ");
    let detail = format!("playlog cannot read what it holds: {forms}. Import the default callback's plain output");
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail).with_code(ProblemCode::UnsupportedForm)
}

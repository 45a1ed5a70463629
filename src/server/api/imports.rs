//! The route that imports a file. The body is parsed as it arrives, and the reply is written to a temporary file, so
//! neither fills memory.

use std::io::{self, Read, Write};

use axum::body::Body;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::ToSchema;

use super::openapi::ImportOptions;
use crate::ingest::{Backfill, ImportSummary, ImportedRun};
use crate::redact::Redactor;
use crate::server::access::Access;
use crate::server::app::AppState;
use crate::server::body::{chunks, discard};
use crate::server::extract::query_of;
use crate::server::import_options::read_options;
use crate::server::importing::import_runs;
use crate::server::problem::Problem;
use crate::server::reply::{FileReply, NDJSON};

// This type only documents the JSON reply, which `import_as_json` writes piece by piece.
#[derive(Serialize, ToSchema)]
struct ImportReply {
    #[serde(flatten)]
    summary: ImportSummary,
    /// Always null: the list is whole.
    next: Option<String>,
    items: Vec<ImportedRun>,
}

/// A line of the reply to a request with `Accept: application/x-ndjson`. There is one for each run, and then a summary
/// or a problem.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportLine {
    Run(Box<ImportedRun>),
    Summary(ImportSummary),
    Problem(Problem),
}

/// Reads the runs in a log, journal, export or ARA database, and stores those that are new or have grown.
#[utoipa::path(
    post,
    path = "/imports",
    params(ImportOptions),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = ImportReply)),
)]
pub async fn import(app: AppState, access: Access, parts: Parts, body: Body) -> Result<Response, Problem> {
    let backfill = match read_options(query_of(&parts), &access) {
        Ok(backfill) => backfill,
        Err(problem) => {
            discard(chunks(body)).await;
            return Err(problem);
        }
    };
    let wants_lines = parts
        .headers
        .get(header::ACCEPT)
        .is_some_and(|accepted| accepted == NDJSON);
    let input = SyncIoBridge::new(StreamReader::new(chunks(body)));

    let redactor = app.redactor.clone();
    let run_import = move || {
        if wants_lines {
            import_as_lines(backfill, &access, &redactor, input)
        } else {
            import_as_json(backfill, &access, &redactor, input)
        }
    };
    app.import_limit.run_blocking(run_import).await?
}

/// Runs the import, and replies with [`ImportLine`]s. A problem is the reply's status only if it came before any run.
fn import_as_lines(
    backfill: Backfill,
    access: &Access,
    redactor: &Redactor,
    input: impl Read + Send,
) -> Result<Response, Problem> {
    let mut reply = FileReply::new().map_err(Problem::internal)?;
    let out = reply.writer();

    let outcome = import_runs(backfill, access, redactor, input, |run| {
        write_line(out, &ImportLine::Run(Box::new(run)))
    });
    let last_line = match outcome.ending {
        Ok(summary) => ImportLine::Summary(summary),
        Err(problem) if outcome.run_count == 0 => return Err(problem),
        Err(problem) => ImportLine::Problem(problem),
    };

    write_line(out, &last_line).map_err(Problem::internal)?;
    reply.into_response(NDJSON).map_err(Problem::internal)
}

fn write_line(out: &mut impl Write, line: &ImportLine) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    writeln!(out)
}

/// Runs the import, and replies with one [`ImportReply`]. A problem replaces the whole reply.
fn import_as_json(
    backfill: Backfill,
    access: &Access,
    redactor: &Redactor,
    input: impl Read + Send,
) -> Result<Response, Problem> {
    let mut reply = FileReply::new().map_err(Problem::internal)?;
    let mut json = ImportReplyWriter::start(reply.writer()).map_err(Problem::internal)?;

    let outcome = import_runs(backfill, access, redactor, input, |run| json.add_run(&run));
    let summary = match outcome.ending {
        Ok(summary) => summary,
        Err(mut problem) => {
            if outcome.run_count > 0 {
                problem.detail += &format!("; the {} runs before that were taken", outcome.run_count);
            }
            return Err(problem);
        }
    };

    json.finish(&summary).map_err(Problem::internal)?;
    reply.into_response("application/json").map_err(Problem::internal)
}

/// Writes the JSON of an [`ImportReply`] one run at a time.
struct ImportReplyWriter<W> {
    out: W,
    has_runs: bool,
}

impl<W: Write> ImportReplyWriter<W> {
    fn start(mut out: W) -> io::Result<Self> {
        out.write_all(br#"{"items":["#)?;
        Ok(Self { out, has_runs: false })
    }

    fn add_run(&mut self, run: &ImportedRun) -> io::Result<()> {
        if self.has_runs {
            self.out.write_all(b",")?;
        }
        self.has_runs = true;
        Ok(serde_json::to_writer(&mut self.out, run)?)
    }

    fn finish(mut self, summary: &ImportSummary) -> io::Result<()> {
        // The summary's fields go on in the reply's own object.
        let object = serde_json::to_string(summary)?;
        let fields_and_end = object.trim_start_matches('{');
        write!(self.out, r#"],"next":null,{fields_and_end}"#)
    }
}

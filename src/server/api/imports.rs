//! Backfill over HTTP. The body is parsed as it arrives, and the reply waits in a file, so neither fills memory.

use std::io::{self, Read, Write};

use axum::body::Body;
use axum::http::{header, request::Parts};
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::{ArrayBuilder, Type};
use utoipa::{IntoParams, ToSchema};

use crate::ingest::{Backfill, ImportSummary, ImportedRun};
use crate::server::body::{Spooled, chunks};
use crate::server::extract::{documented, of_type, query_of};
use crate::server::importing::{self, PARAMETERS, read_options};
use crate::server::{App, Problem, Shared, in_turn};

pub const NDJSON: &str = "application/x-ndjson";

struct Options;

impl IntoParams for Options {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let document = |(name, help)| match name {
            "label" => documented(name, help, ArrayBuilder::new().items(of_type(Type::String))),
            "dry_run" | "force" => documented(name, help, of_type(Type::Boolean)),
            _ => documented(name, help, of_type(Type::String)),
        };
        PARAMETERS.map(document).into()
    }
}

#[derive(Serialize, ToSchema)]
struct ImportReply {
    #[serde(flatten)]
    summary: ImportSummary,
    /// Always null: the list is whole.
    next: Option<String>,
    items: Vec<ImportedRun>,
}

/// With `Accept: application/x-ndjson` the reply is a line for each run, and then one of the others.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImportLine {
    Run(Box<ImportedRun>),
    Summary(ImportSummary),
    Problem(Problem),
}

/// Reads the runs in a log, journal, export or ARA database, and stores those that are new or have grown.
#[utoipa::path(
    post, path = "/imports", params(Options), request_body(content = String, content_type = "application/octet-stream"),
    responses((status = OK, body = ImportReply)),
)]
pub async fn import(app: Shared, parts: Parts, body: Body) -> Result<Response, Problem> {
    let backfill = read_options(query_of(&parts))?;
    let in_lines = parts
        .headers
        .get(header::ACCEPT)
        .is_some_and(|accepted| accepted == NDJSON);
    let (shared, input) = (app.0.clone(), SyncIoBridge::new(StreamReader::new(chunks(body))));
    in_turn(&app.import_turns, move || {
        answer(backfill, &shared, input, in_lines).map_err(Problem::internal)?
    })
    .await?
}

fn answer(
    backfill: Backfill,
    app: &App,
    input: impl Read + Send,
    in_lines: bool,
) -> io::Result<Result<Response, Problem>> {
    let mut reply = Spooled::new()?;
    let out = &mut reply.0;
    if !in_lines {
        out.write_all(b"{\"items\":[")?;
    }
    let (count, ending) = importing::run(backfill, app, input, |count, run| {
        if in_lines {
            return write_line(out, &ImportLine::Run(Box::new(run)));
        }
        out.write_all(if count > 1 { b"," } else { b"" })?;
        Ok(serde_json::to_writer(&mut *out, &run)?)
    });
    match ending {
        Err(problem) if count == 0 => return Ok(Err(problem)),
        Err(problem) if in_lines => write_line(out, &ImportLine::Problem(problem))?,
        Err(mut problem) => {
            problem.detail += &format!("; the {count} runs before that were taken");
            return Ok(Err(problem));
        }
        Ok(summary) if in_lines => write_line(out, &ImportLine::Summary(summary))?,
        Ok(ImportSummary { deleted, unsupported }) => {
            write!(
                out,
                "],\"next\":null,\"deleted\":{deleted},\"unsupported\":{}}}",
                serde_json::json!(unsupported)
            )?;
        }
    }
    reply
        .into_response(if in_lines { NDJSON } else { "application/json" })
        .map(Ok)
}

fn write_line(out: &mut impl Write, line: &ImportLine) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    writeln!(out)
}

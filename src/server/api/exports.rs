//! The route that gives a whole run as a file to download.

use std::io::Write;

use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use crate::model::objects::{Run, RunRef};
use crate::model::status::{Format, Vocabulary};
use crate::report::export;
use crate::server::access::Access;
use crate::server::extract::{RunPath, optional_parameter};
use crate::server::pages;
use crate::server::problem::Problem;
use crate::server::reply::{CSV, FileReply, NDJSON};
use crate::store::Reader;

/// The run as events, which import into an equal run, or its results for another program.
#[utoipa::path(
    get,
    path = "/runs/{run}/export",
    params(RunPath, ("format" = Option<Format>, Query, description = "By default `events`")),
    responses((
        status = OK,
        content(
            (String = "application/x-ndjson"),
            (String = "application/xml"),
            (String = "text/csv"),
            (String = "text/html"),
            (String = "text/markdown"),
        ),
    )),
)]
pub async fn export_run(access: Access, RunPath(run): RunPath, parts: Parts) -> Result<Response, Problem> {
    let format = optional_parameter(&parts, "format", Format::parse)?.unwrap_or(Format::Events);
    access
        .with_reader(move |reader| build_download(reader, run, format))
        .await
}

fn build_download(reader: &mut Reader, run: RunRef, format: Format) -> Result<Response, Problem> {
    let mut reply = FileReply::new().map_err(Problem::internal)?;
    let run = reader.run(run)?.run;
    write_export(reader, &run, format, reply.writer())?;

    let content = reply.into_response(content_type(format)).map_err(Problem::internal)?;
    let disposition = format!(
        "attachment; filename=\"playlog-run-{}.{}\"",
        run.id,
        file_extension(format)
    );
    Ok(([(header::CONTENT_DISPOSITION, disposition)], content).into_response())
}

fn write_export(reader: &mut Reader, run: &Run, format: Format, out: &mut impl Write) -> Result<(), Problem> {
    match format {
        Format::Events => reader.replay(run.reference(), out)?,
        Format::Junit => export::write_junit(reader, run, out)?,
        Format::Csv => export::write_csv(reader, run, out)?,
        Format::Markdown => export::write_markdown(reader, run, out)?,
        Format::Html => pages::export::html(reader, run.reference(), out)?,
    }
    Ok(())
}

fn content_type(format: Format) -> &'static str {
    match format {
        Format::Events => NDJSON,
        Format::Junit => "application/xml",
        Format::Csv => CSV,
        Format::Markdown => "text/markdown; charset=utf-8",
        Format::Html => "text/html; charset=utf-8",
    }
}

fn file_extension(format: Format) -> &'static str {
    match format {
        Format::Events => "jsonl",
        Format::Junit => "xml",
        Format::Csv => "csv",
        Format::Html => "html",
        Format::Markdown => "md",
    }
}

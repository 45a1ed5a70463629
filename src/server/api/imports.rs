//! Backfill over HTTP. The body is parsed as it arrives, and the reply waits in a file, so neither fills memory.

use std::io::{self, Read, Write};

use axum::body::Body;
use axum::http::{StatusCode, header, request::Parts};
use axum::response::Response;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::openapi::path::{Parameter, ParameterIn};
use utoipa::openapi::schema::{ArrayBuilder, Type};
use utoipa::{IntoParams, ToSchema};

use crate::import::Setting;
use crate::ingest::{Backfill, BackfillError, ImportSummary, ImportedRun};
use crate::model::limits::FILTER_VALUE_BYTES;
use crate::model::run_facts::check_naming;
use crate::model::time::{Edge, Time, zone_named};
use crate::server::body::{Spooled, chunks};
use crate::server::extract::{documented, each_parameter, of_type, query_of};
use crate::server::{App, Problem, Shared, in_turn};
use crate::store::Admission;

pub const NDJSON: &str = "application/x-ndjson";
pub const NO_ANSIBLE_OUTPUT: &str = "no_ansible_output";

const PARAMETERS: [(&str, &str); 8] = [
    ("origin", "The machine and absolute path that the log comes from. It tells apart undated runs with the same text"),
    ("modified_at", "The file's time, which dates runs that have no times of their own"),
    ("started_at", "Dates such runs instead"),
    ("timezone", "The zone of the log's local times, such as Europe/Paris or +02:00. By default the daemon's"),
    ("name", "A name for each run"),
    ("label", "A label for each run"),
    ("dry_run", "Store nothing"),
    ("force", "Bring back runs that were deleted. It needs the admin scope"),
];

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
    let in_lines = parts.headers.get(header::ACCEPT).is_some_and(|accepted| accepted == NDJSON);
    let (shared, mut input) = (app.0.clone(), SyncIoBridge::new(StreamReader::new(chunks(body))));
    in_turn(&app.import_turns, move || {
        let reply = answer(backfill, &shared, &mut input, in_lines).map_err(Problem::internal)?;
        // Most clients read no reply until they have sent everything.
        let _ = io::copy(&mut input.take(1 << 30), &mut io::sink());
        reply
    })
    .await?
}

fn answer(
    backfill: Backfill,
    app: &App,
    input: impl Read + Send,
    in_lines: bool,
) -> io::Result<Result<Response, Problem>> {
    let (mut reply, mut count) = (Spooled::new()?, 0);
    let out = &mut reply.0;
    if !in_lines {
        out.write_all(b"{\"items\":[")?;
    }
    let ending = backfill.run(&app.store, &app.redactor, input, |run| {
        count += 1;
        if in_lines {
            return write_line(out, &ImportLine::Run(Box::new(run)));
        }
        out.write_all(if count > 1 { b"," } else { b"" })?;
        Ok(serde_json::to_writer(&mut *out, &run)?)
    });
    match ending.map_err(to_problem).and_then(|summary| require_runs(summary, count)) {
        Err(problem) if count == 0 => return Ok(Err(problem)),
        Err(problem) if in_lines => write_line(out, &ImportLine::Problem(problem))?,
        Err(mut problem) => {
            problem.detail += &format!("; the {count} runs before that were taken");
            return Ok(Err(problem));
        }
        Ok(summary) if in_lines => write_line(out, &ImportLine::Summary(summary))?,
        Ok(ImportSummary { deleted, unsupported }) => {
            write!(out, "],\"next\":null,\"deleted\":{deleted},\"unsupported\":{}}}", serde_json::json!(unsupported))?;
        }
    }
    reply.into_response(if in_lines { NDJSON } else { "application/json" }).map(Ok)
}

fn write_line(out: &mut impl Write, line: &ImportLine) -> io::Result<()> {
    serde_json::to_writer(&mut *out, line)?;
    writeln!(out)
}

pub fn to_problem(error: BackfillError) -> Problem {
    match error {
        BackfillError::Read(ref cause) => Problem::unreadable(cause, &error),
        BackfillError::Invalid(reason) => Problem::bad_request(reason),
        BackfillError::Sink(error) => error.into(),
    }
}

pub fn require_runs(summary: ImportSummary, count: u64) -> Result<ImportSummary, Problem> {
    let (code, detail) = match &summary.unsupported[..] {
        _ if count + summary.deleted > 0 => return Ok(summary),
        [] => {
            (NO_ANSIBLE_OUTPUT, "no Ansible output was found in it: no play, task, recap or ad-hoc result".to_owned())
        }
        forms => {
            let forms = forms.join(" and ");
            (
                "unsupported_form",
                format!("it holds {forms}, which playlog cannot read; import the default callback's plain output"),
            )
        }
    };
    Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail).coded(code))
}

pub fn read_options(query: &str) -> Result<Backfill, Problem> {
    let mut setting = Setting { origin: None, modified_at: None, started_at: None, zone: TimeZone::system() };
    let (mut admission, mut is_dry_run) = (Admission::default(), false);
    let known = PARAMETERS.map(|(name, _)| name);
    // The zone comes first, since the times are read in it.
    each_parameter(query, &known, |name, value| {
        if name == "timezone" { zone_named(value).map(|zone| setting.zone = zone) } else { Ok(()) }
    })?;
    each_parameter(query, &known, |name, value| {
        let flag = || value.parse().map_err(|_| format!("{value:?} is not true or false"));
        match name {
            _ if value.is_empty() || value.len() > FILTER_VALUE_BYTES => {
                return Err(format!("must have 1 to {FILTER_VALUE_BYTES} bytes"));
            }
            "origin" => setting.origin = Some(value.to_owned()),
            "modified_at" => setting.modified_at = Some(Time::typed(value, Edge::Start, &setting.zone)?),
            "started_at" => setting.started_at = Some(Time::typed(value, Edge::Start, &setting.zone)?),
            "name" => admission.name = Some(value.trim().to_owned()),
            "label" => admission.labels.push(value.to_owned()),
            "dry_run" => is_dry_run = flag()?,
            "force" => admission.force = flag()?,
            _ => {}
        }
        check_naming(admission.name.as_deref(), &admission.labels)
    })?;
    Ok(Backfill { setting, admission, is_dry_run })
}

//! The page that imports a log from a browser. Like `POST /imports`, it reads the log as it arrives.

use std::collections::BTreeMap;
use std::io::{self, Read};

use axum::body::Body;
use axum::extract::{FromRequest, Multipart, Request};
use axum::response::{IntoResponse, Redirect};
use futures_util::TryStreamExt;
use serde::Serialize;
use tokio::runtime::Handle;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::query::Fault;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::ingest::{Backfill, ImportSummary, ImportedRun};
use crate::model::limits::MAX_FILTER_VALUE_BYTES;
use crate::model::sighting::UPLOAD_ORIGIN_PREFIX;
use crate::redact::Redactor;
use crate::server::Problem;
use crate::server::access::Access;
use crate::server::app::AppState;
use crate::server::body::chunks;
use crate::server::import_options::read_options;
use crate::server::importing::{self, MAX_DISCARDED_BYTES};

/// The form's text fields, which come before the file. Each is an option of `POST /imports`.
const OPTION_FIELDS: [&str; 4] = ["name", "team", "timezone", "modified_at"];
const MAX_LISTED_RUNS: usize = 100;

/// The form, and above it the outcome of the import that it last submitted.
#[derive(Default, Serialize)]
struct UploadPage {
    /// The first of the runs that the file holds.
    runs: Vec<ImportedRun>,
    run_count: u64,
    /// Present if the import succeeded.
    summary: Option<ImportSummary>,
    /// Present if the import failed, which it may do after it has stored some runs.
    problem: Option<Problem>,
    /// The form's text fields as they were sent, if the import failed.
    typed: BTreeMap<String, String>,
    /// The options that were refused.
    #[serde(skip)]
    faults: Vec<Fault>,
}

impl TemplateContext for UploadPage {
    const TEMPLATE: &str = "upload.html";
}

impl UploadPage {
    /// Returns the imported run if there is just one and nothing else to report, so that it can be opened directly.
    fn only_run(&self) -> Option<&ImportedRun> {
        let [run] = self.runs.as_slice() else {
            return None;
        };
        let summary = self.summary.as_ref()?;
        let has_remarks = summary.deleted > 0 || !summary.removed.is_empty() || !summary.unsupported.is_empty();
        if run.same_text_as.is_some() || has_remarks {
            return None;
        }
        Some(run)
    }
}

pub async fn form(request: PageRequest) -> PageResult {
    request.respond(&UploadPage::default())
}

pub async fn submit(app: AppState, access: Access, mut request: PageRequest, http_request: Request) -> PageResult {
    let with_timeouts = http_request.map(|body| Body::from_stream(chunks(body)));
    let form = Multipart::from_request(with_timeouts, &())
        .await
        .map_err(Problem::bad_request)?;

    let redactor = app.redactor.clone();
    let import = move || import_form(&access, &redactor, form);
    let mut page = app.import_limit.run_blocking(import).await??;

    if let Some(imported) = page.only_run() {
        let address = format!("./runs/{}?upload={}", imported.run.uuid, imported.outcome);
        return Ok(Redirect::to(&address).into_response());
    }
    request.query.faults = std::mem::take(&mut page.faults);
    request.respond(&page)
}

/// Reads the form's options up to its first file, and imports that file. It blocks, so it must run on one of the
/// runtime's blocking threads.
fn import_form(access: &Access, redactor: &Redactor, mut form: Multipart) -> Result<UploadPage, Problem> {
    let runtime = Handle::current();
    let mut options = Vec::new();

    while let Some(field) = runtime.block_on(form.next_field()).map_err(Problem::bad_request)? {
        let field_name = field.name().unwrap_or_default().to_owned();
        let file_name = field.file_name().map(str::to_owned);
        let content = SyncIoBridge::new(StreamReader::new(field.map_err(io::Error::other)));

        if let Some(file_name) = file_name {
            let mut page = match parse_options(access, &options, &file_name) {
                Ok(backfill) => import_file(access, redactor, backfill, content),
                Err(problem) => refuse_options(&options, problem, content)?,
            };
            if page.summary.is_none() {
                page.typed = options.into_iter().collect();
            }
            return Ok(page);
        }

        let value = read_option_value(content).map_err(Problem::bad_request)?;
        let is_expected = OPTION_FIELDS.contains(&field_name.as_str()) && options.len() < OPTION_FIELDS.len();
        if !is_expected {
            break;
        }
        if !value.trim().is_empty() {
            options.push((field_name, value.trim().to_owned()));
        }
    }

    let field_names = OPTION_FIELDS.join(", ");
    Err(Problem::bad_request(format!(
        "the form takes {field_names}, and then a file"
    )))
}

/// Reads at most one byte more than an option may have, which is enough for it to be refused as too long.
fn read_option_value(content: impl Read) -> io::Result<String> {
    io::read_to_string(content.take(MAX_FILTER_VALUE_BYTES as u64 + 1))
}

/// Passes the names and values of the options to the API's parser as a query string, so that both accept the same.
fn parse_options(access: &Access, options: &[(String, String)], file_name: &str) -> Result<Backfill, Problem> {
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(options)
        .append_pair("origin", &format!("{UPLOAD_ORIGIN_PREFIX}{file_name}"))
        .finish();
    read_options(&query, access)
}

/// Puts the reason beside the field that it begins with. Any other problem is not the form's.
fn refuse_options(options: &[(String, String)], problem: Problem, file: impl Read) -> Result<UploadPage, Problem> {
    // A browser shows no response while it is still sending.
    io::copy(&mut file.take(MAX_DISCARDED_BYTES), &mut io::sink()).map_err(Problem::bad_request)?;
    for (name, value) in options {
        if let Some(reason) = problem.detail.strip_prefix(&format!("{name}: ")) {
            let fault = Fault {
                name: name.clone(),
                value: value.clone(),
                reason: reason.to_owned(),
            };
            return Ok(UploadPage {
                faults: vec![fault],
                ..UploadPage::default()
            });
        }
    }
    Err(problem)
}

fn import_file(access: &Access, redactor: &Redactor, backfill: Backfill, content: impl Read + Send) -> UploadPage {
    let mut page = UploadPage::default();
    let outcome = importing::import_runs(backfill, access, redactor, content, |run| {
        if page.runs.len() < MAX_LISTED_RUNS {
            page.runs.push(run);
        }
        Ok(())
    });

    page.run_count = outcome.run_count;
    match outcome.ending {
        Ok(summary) => page.summary = Some(summary),
        Err(problem) => page.problem = Some(problem),
    }
    page
}

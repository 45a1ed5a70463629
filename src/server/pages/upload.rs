//! Imports a log that a browser sends. It is read as it arrives, as by `POST /imports`.

use std::io::{self, Read};

use axum::body::Body;
use axum::extract::{FromRequest, Multipart, Request};
use axum::response::{IntoResponse, Redirect};
use futures_util::TryStreamExt;
use serde_json::json;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{Shown, Visit};
use crate::model::limits::FILTER_VALUE_BYTES;
use crate::server::body::chunks;
use crate::server::importing::{self, read_options};
use crate::server::{Problem, Shared, in_turn};

/// The form's other fields, which come before the file.
const OPTIONS: [&str; 3] = ["name", "timezone", "modified_at"];
const LISTED_RUNS: usize = 100;

pub async fn form(visit: Visit) -> Shown {
    visit.plain("upload.html", json!({}))
}

pub async fn take(app: Shared, visit: Visit, request: Request) -> Shown {
    let request = request.map(|body| Body::from_stream(chunks(body)));
    let form = Multipart::from_request(request, &())
        .await
        .map_err(Problem::bad_request)?;
    let (shared, runtime) = (app.0.clone(), tokio::runtime::Handle::current());
    let import = move || {
        let (mut form, mut options) = (form, Vec::new());
        while let Some(field) = runtime.block_on(form.next_field()).map_err(Problem::bad_request)? {
            let (name, file) = (
                field.name().unwrap_or_default().to_owned(),
                field.file_name().map(str::to_owned),
            );
            let bytes = field.map_err(io::Error::other);
            let input = SyncIoBridge::new(StreamReader::new(bytes));
            if let Some(file) = file {
                options.push(("origin".to_owned(), format!("upload:/{file}")));
                let backfill = read_options(
                    &form_urlencoded::Serializer::new(String::new())
                        .extend_pairs(options)
                        .finish(),
                )?;
                let mut runs = Vec::new();
                let (count, ending) = importing::run(backfill, &shared, input, |_, run| {
                    runs.extend((runs.len() < LISTED_RUNS).then_some(run));
                    Ok(())
                });
                return Ok((ending, runs, count));
            }
            let value = io::read_to_string(input.take(FILTER_VALUE_BYTES as u64 + 1)).map_err(Problem::bad_request)?;
            if !OPTIONS.contains(&&*name) || options.len() == OPTIONS.len() {
                break;
            }
            options.extend((!value.trim().is_empty()).then_some((name, value)));
        }
        Err(Problem::bad_request(format!(
            "the form takes {}, and then a file",
            OPTIONS.join(", ")
        )))
    };
    let (ending, runs, count) = in_turn(&app.import_turns, import).await??;
    if let (Ok(_), [only]) = (&ending, &runs[..])
        && only.same_text_as.is_none()
    {
        return Ok(Redirect::to(&format!("./runs/{}", only.run.uuid)).into_response());
    }
    let (summary, problem) = (ending.as_ref().ok(), ending.as_ref().err());
    visit.plain(
        "upload.html",
        json!({"runs": runs, "count": count, "summary": summary, "problem": problem}),
    )
}

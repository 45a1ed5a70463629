//! The page of one result, and that of the source file which it links to.

use axum::http::request::Parts;
use serde_json::{Value, json};

use super::{Room, Shown, Visit};
use crate::model::objects::{ResultSummary, Run};
use crate::query::filter::{Filter, count_up_to};
use crate::query::page::Paging;
use crate::server::extract::{NumberedEvent, RunPath, Segments, only_parameter};
use crate::server::{Problem, Shared};
use crate::store::{Reader, Result};

const LINES_BEFORE: usize = 3;
const LINES: usize = 16;

fn position(parts: &Parts, name: &str) -> std::result::Result<Option<usize>, Problem> {
    only_parameter(parts, name, |text| count_up_to(u32::MAX as usize, text))
}

pub async fn result(
    app: Shared,
    visit: Visit,
    RunPath(run): RunPath,
    Segments(part): Segments<NumberedEvent>,
    parts: Parts,
) -> Shown {
    let first_item = position(&parts, "item")?.unwrap_or(1);
    visit
        .show(&app, "result.html", move |reader, room| {
            let run = reader.run(run)?;
            let mut result = reader.result(run.run.reference(), part.number)?;
            let (items, retries) = (&mut result.detail.items, &mut result.detail.retries);
            items.sort_by_key(|item| !item.status.went_wrong());
            let (item_count, next_item) = (
                items.len(),
                Some(first_item + room.of(100)).filter(|&next| next <= items.len()),
            );
            *items = items.drain(..).skip(first_item - 1).take(room.of(100)).collect();
            retries.drain(..retries.len().saturating_sub(room.of(50)));
            Ok(json!({
                "source": source(reader, &run.run, &result.summary)?,
                "history": history(reader, &run.run, &result.summary, room)?,
                "run": run, "result": result, "item_count": item_count, "next_item": next_item, "most": room.of(200),
            }))
        })
        .await
}

fn source(reader: &mut Reader, run: &Run, result: &ResultSummary) -> Result<Value> {
    let files = reader.files(run.reference(), &Paging::ALL)?.items;
    match files
        .iter()
        .find(|file| Some(&file.path) == result.path.as_ref())
        .zip(result.line)
    {
        Some((file, line)) => excerpt(
            reader,
            run,
            file.number,
            (line as usize).saturating_sub(LINES_BEFORE + 1),
            LINES,
        ),
        None => Ok(Value::Null),
    }
}

fn excerpt(reader: &mut Reader, run: &Run, number: u32, skipped: usize, most: usize) -> Result<Value> {
    let file = reader.file(run.reference(), number)?;
    let lines = file.content.as_deref().unwrap_or_default().lines();
    let shown: Vec<_> = lines.clone().skip(skipped).take(most).collect();
    Ok(json!({"number": number, "path": file.path, "first": skipped + 1, "lines": shown, "line_count": lines.count()}))
}

/// This task on this host, newest first.
fn history(reader: &mut Reader, run: &Run, result: &ResultSummary, room: Room) -> Result<Vec<ResultSummary>> {
    let Some(task) = result.task.clone() else {
        return Ok(Vec::new());
    };
    let series = run.series.iter().cloned().collect();
    let filter = Filter {
        host: vec![result.host.clone()],
        task: vec![task],
        series,
        ..Filter::default()
    };
    let mut found = reader.results(&filter, &room.first(12))?.items;
    // The filters are patterns, and may match more.
    found.retain(|other| other.task == result.task && other.host == result.host);
    Ok(found)
}

pub async fn file(
    app: Shared,
    visit: Visit,
    RunPath(run): RunPath,
    Segments(part): Segments<NumberedEvent>,
    parts: Parts,
) -> Shown {
    let line = position(&parts, "line")?;
    visit
        .show(&app, "file.html", move |reader, room| {
            let (run, most) = (reader.run(run)?, room.of(2000));
            let source = excerpt(
                reader,
                &run.run,
                part.number,
                (line.unwrap_or(1) - 1) / most * most,
                most,
            )?;
            Ok(json!({"run": run, "source": source, "line": line}))
        })
        .await
}

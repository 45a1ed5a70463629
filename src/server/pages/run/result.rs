//! The page of one result, with its task's source and its history on that host.

use serde::Serialize;

use super::source::SourceExcerpt;
use crate::model::event::{Item, Retry};
use crate::model::objects::{ResultDetail, ResultSummary, Run};
use crate::query::filter::{Filter, Pattern, parse_position};
use crate::query::page::Paging;
use crate::server::extract::{NumberPath, RunPath, Segments};
use crate::server::pages::budget::SizeBudget;
use crate::server::pages::request::PageResult;
use crate::server::pages::store_request::StoreRequest;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_ITEMS: usize = 100;
const MAX_RETRIES: usize = 50;
const MAX_PAYLOAD_FIELDS: usize = 200;
const MAX_HISTORY_RESULTS: usize = 12;
const MAX_SOURCE_LINES: usize = 16;
const SOURCE_LINES_BEFORE_TASK: usize = 3;

#[derive(Serialize)]
struct ResultView {
    /// It holds only this page's loop items, and only its last retries.
    result: ResultDetail,
    /// The number of loop items on all pages.
    item_count: usize,
    /// The position of the first item on the next page, if there is one.
    next_item: Option<usize>,
    max_fields: usize,
    source: Option<SourceExcerpt>,
    history: Vec<ResultSummary>,
}

impl TemplateContext for ResultView {
    const TEMPLATE: &str = "run/result.html";
}

pub async fn page(
    mut request: StoreRequest,
    RunPath(run): RunPath,
    Segments(result): Segments<NumberPath>,
) -> PageResult {
    let first_item = request.page.query.read("item", parse_position).unwrap_or(1) as usize;
    request
        .respond_for(run, move |reader, run, budget| {
            load(reader, run, result.number, first_item, budget)
        })
        .await
}

fn load(
    reader: &mut Reader,
    run: &Run,
    result_number: u32,
    first_item: usize,
    budget: SizeBudget,
) -> store::Result<ResultView> {
    let mut result = reader.result(run.reference(), result_number)?;

    let item_count = result.detail.items.len();
    let max_items = budget.scale(MAX_ITEMS);
    let has_more_items = first_item + max_items <= item_count;
    result.detail.items = page_of_items(result.detail.items, first_item, max_items);
    keep_last_retries(&mut result.detail.retries, budget.scale(MAX_RETRIES));

    Ok(ResultView {
        source: task_source(reader, run, &result.summary)?,
        history: history_on_host(reader, run, &result.summary, budget)?,
        result,
        item_count,
        next_item: has_more_items.then_some(first_item + max_items),
        max_fields: budget.scale(MAX_PAYLOAD_FIELDS),
    })
}

/// Moves the items that went wrong to the front, and returns those from position `first_item`, counted from 1.
fn page_of_items(mut items: Vec<Item>, first_item: usize, max_items: usize) -> Vec<Item> {
    items.sort_by_key(|item| !item.status.went_wrong());
    items.into_iter().skip(first_item - 1).take(max_items).collect()
}

fn keep_last_retries(retries: &mut Vec<Retry>, max_retries: usize) {
    let excess = retries.len().saturating_sub(max_retries);
    retries.drain(..excess);
}

/// Returns the lines around the result's task, if its line is known and the run recorded its file.
fn task_source(reader: &mut Reader, run: &Run, result: &ResultSummary) -> store::Result<Option<SourceExcerpt>> {
    let (Some(path), Some(task_line)) = (&result.path, result.line) else {
        return Ok(None);
    };
    let files = reader.files(run.reference(), &Paging::ALL)?.items;
    let Some(file) = files.iter().find(|file| file.path == *path) else {
        return Ok(None);
    };

    let first_line = (task_line as usize).saturating_sub(SOURCE_LINES_BEFORE_TASK).max(1);
    let excerpt = SourceExcerpt::load(reader, run, file.number, first_line, MAX_SOURCE_LINES)?;
    Ok(Some(excerpt))
}

/// Returns the latest results of the same task on the same host, newest first. If the run has a series, only that
/// series is searched.
fn history_on_host(
    reader: &mut Reader,
    run: &Run,
    result: &ResultSummary,
    budget: SizeBudget,
) -> store::Result<Vec<ResultSummary>> {
    let Some(task_name) = &result.task else {
        return Ok(Vec::new());
    };
    let mut filter = Filter {
        host: vec![Pattern::exact(&result.host)],
        task: vec![Pattern::exact(task_name)],
        ..Filter::default()
    };
    if let Some(series_id) = &run.series_id {
        filter.series_id.push(Pattern::exact(series_id));
    }

    let mut history = reader.results(&filter, &budget.first_page(MAX_HISTORY_RESULTS))?.items;
    // The filter treats names as patterns, so it may also match other tasks and hosts.
    history.retain(|other| other.task == result.task && other.host == result.host);
    Ok(history)
}

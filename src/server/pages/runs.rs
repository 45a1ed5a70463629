//! The list of runs, which is the site's first page.

use serde::Serialize;

use super::attention::Attention;
use super::budget::SizeBudget;
use super::components::day_chart::DayChart;
use super::components::run_list::{RunRow, run_rows};
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::limits::MAX_FILTER_VALUE_BYTES;
use crate::query::filter::{Filter, Pattern, Runs};
use crate::query::page::{Page, Paging};
use crate::server::extract::{Listing, SEARCH_PARAMETER};
use crate::store::{self, Reader};

const MAX_RUNS: usize = 50;
const MAX_RUNS_BY_TITLE: usize = 10;

#[derive(Serialize)]
struct RunsPage {
    /// The newest run is first.
    rows: Vec<RunRow>,
    next_cursor: Option<String>,
    /// The runs that are called what was searched for.
    rows_by_title: Vec<RunRow>,
    /// Only the first page with no filter has it.
    attention: Option<Attention>,
    day_chart: Option<DayChart>,
}

impl TemplateContext for RunsPage {
    const TEMPLATE: &str = "runs.html";
}

pub async fn page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<Runs>().await?;
    let is_unfiltered = request.page.query.known().is_empty();
    let search = request.page.query.read_text(SEARCH_PARAMETER);
    request
        .respond(move |reader, budget| {
            let mut page = load(reader, &listing, search.as_deref(), budget)?;
            if is_unfiltered {
                page.attention = Some(Attention::load(reader, &listing.filter)?);
            }
            Ok(page)
        })
        .await
}

fn load(
    reader: &mut Reader,
    listing: &Listing<Runs>,
    search: Option<&str>,
    budget: SizeBudget,
) -> store::Result<RunsPage> {
    let filter = &listing.filter;
    let Page { items: runs, next, .. } = reader.runs(filter, &budget.page_at(&listing.paging, MAX_RUNS))?;

    let mut rows_by_title = Vec::new();
    let mut day_chart = None;
    if listing.paging.cursor.is_none() {
        match (search, runs.first()) {
            (Some(text), _) => {
                rows_by_title = find_by_title(reader, filter, text, &budget.first_page(MAX_RUNS_BY_TITLE))?
            }
            (None, Some(newest)) => day_chart = Some(DayChart::load(reader, filter, newest.ordered_at)?),
            (None, None) => {}
        }
    }
    Ok(RunsPage {
        rows: run_rows(reader, runs)?,
        next_cursor: next,
        rows_by_title,
        attention: None,
        day_chart,
    })
}

/// A search reads only what runs printed, but people also type a run's name or its file's into the field.
fn find_by_title(reader: &mut Reader, filter: &Filter, text: &str, paging: &Paging) -> store::Result<Vec<RunRow>> {
    if text.is_empty() || text.len() > MAX_FILTER_VALUE_BYTES || text.contains('\n') || !filter.title.is_empty() {
        return Ok(Vec::new());
    }
    let beginning = Pattern {
        text: format!("{text}*"),
        is_exact: false,
    };
    let by_title = Filter {
        searches: Vec::new(),
        title: vec![beginning],
        ..filter.clone()
    };
    let runs = reader.runs(&by_title, paging)?.items;
    run_rows(reader, runs)
}

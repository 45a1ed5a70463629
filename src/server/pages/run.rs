//! The pages of one run.

use axum::http::request::Parts;
use serde_json::{Value, json};

use super::{Room, Shown, Visit};
use crate::model::objects::{Run, RunHost, RunRef};
use crate::model::status::{RunStatus, Status, Vocabulary};
use crate::query::filter::{FailuresOfRun, Filter, Grid, HostsOfRun, ResultsOfRun, Unfiltered};
use crate::query::page::Paging;
use crate::report::comparison::{CompareError, compare};
use crate::report::failures::failures;
use crate::report::grid::{self, rows_within, telling_tasks};
use crate::server::Shared;
use crate::server::extract::{Listing, RunPath, only_parameter};
use crate::store::{Error, Reader, Result};

const GRID_COLUMNS: usize = 30;
const CONSOLE_LINES: usize = 500;

async fn show(
    (app, visit, run): (Shared, Visit, RunRef),
    template: &'static str,
    content: impl Fn(&mut Reader, &Run, Room) -> Result<Value> + Send + 'static,
) -> Shown {
    visit
        .show(&app, template, move |reader, room| {
            let detail = reader.run(run)?;
            let mut content = content(reader, &detail.run, room)?;
            content["run"] = json!(detail);
            Ok(content)
        })
        .await
}

pub async fn overview(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<FailuresOfRun>) -> Shown {
    show((app, visit, run), "run.html", move |reader, run, room| {
        let mut content = charts(reader, run, room)?;
        content["failures"] = json!(failures(reader, run, &list.filter, &room.page(&list.paging, 10))?);
        content["hosts"] = json!(worst_hosts(reader, run, room.of(16))?);
        content["tasks"] = json!(reader.tasks_of_run(run.reference(), &Filter::default(), &room.first(100))?);
        let last = Paging::past((run.task_count as u32).saturating_sub(1), 1);
        content["last_task"] = json!(
            reader
                .tasks_of_run(run.reference(), &Filter::default(), &last)?
                .items
                .pop()
        );
        content["has_baseline"] = json!(!reader.runs_before(run, &[RunStatus::Succeeded], 1)?.is_empty());
        Ok(content)
    })
    .await
}

pub fn charts(reader: &mut Reader, run: &Run, room: Room) -> Result<Value> {
    let telling = telling_tasks(reader, run, rows_within(run, room.of(24)))?;
    Ok(json!({
        "grid": grid::grid(reader, run, telling, &[], room.of(GRID_COLUMNS))?,
        "plays": reader.plays(run.reference(), &room.first(200))?.items,
        "slowest": reader.slowest_tasks(run.reference(), room.of(12))?,
    }))
}

pub fn worst_hosts(reader: &mut Reader, run: &Run, most: usize) -> Result<Vec<RunHost>> {
    let mut hosts = Vec::new();
    for is_failure in [true, false] {
        let status = Status::ALL
            .iter()
            .copied()
            .filter(|status| status.is_failure() == is_failure)
            .collect();
        let (filter, paging) = (
            Filter {
                status,
                ..Filter::default()
            },
            Paging::first(most - hosts.len()),
        );
        hosts.extend(reader.hosts_of_run(run.reference(), &filter, &paging)?.items);
    }
    hosts.sort_by(|one, other| (!one.status.is_failure(), &one.name).cmp(&(!other.status.is_failure(), &other.name)));
    Ok(hosts)
}

pub async fn tasks(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Shown {
    show((app, visit, run), "run_tasks.html", move |reader, run, room| {
        Ok(json!({"tasks": reader.tasks_of_run(run.reference(), &list.filter, &room.page(&list.paging, 400))?}))
    })
    .await
}

pub async fn results(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<ResultsOfRun>) -> Shown {
    let Listing { mut filter, paging, .. } = list;
    let hides_skips = filter.status.is_empty() && filter.task_numbers.is_empty();
    filter.status.extend(
        Status::ALL
            .iter()
            .filter(|&&status| hides_skips && status != Status::Skipped),
    );
    show((app, visit, run), "run_results.html", move |reader, run, room| {
        Ok(json!({"page": reader.results_of_run(run.reference(), &filter, &room.page(&paging, 300))?, "hides_skips": hides_skips}))
    })
    .await
}

pub async fn hosts(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<HostsOfRun>) -> Shown {
    show((app, visit, run), "run_hosts.html", move |reader, run, room| {
        Ok(json!({"page": reader.hosts_of_run(run.reference(), &list.filter, &room.page(&list.paging, 300))?}))
    })
    .await
}

pub async fn grid(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<Grid>) -> Shown {
    let Listing { mut filter, paging, .. } = list;
    if filter.status.is_empty() {
        filter
            .status
            .extend(Status::ALL.iter().filter(|&&status| status != Status::Skipped));
    }
    show((app, visit, run), "run_grid.html", move |reader, run, room| {
        let page = reader.tasks_of_run(run.reference(), &filter, &room.page(&paging, rows_within(run, 100)))?;
        Ok(json!({"grid": grid::grid(reader, run, page.items, &filter.host, GRID_COLUMNS)?, "next": page.next}))
    })
    .await
}

/// While a run goes on, it opens at its end.
pub async fn console(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Shown {
    show((app, visit, run), "run_console.html", move |reader, run, room| {
        let past = |number: i64| {
            Paging::past(
                (number - room.of(CONSOLE_LINES) as i64).max(0) as u32,
                room.of(CONSOLE_LINES),
            )
        };
        let (end, is_live) = (
            past(run.counts.total()),
            run.status == RunStatus::Running && list.paging.cursor.is_none(),
        );
        let paging = if is_live {
            end.clone()
        } else {
            room.page(&list.paging, CONSOLE_LINES)
        };
        let page = reader.results_of_run(run.reference(), &list.filter, &paging)?;
        let earlier = page
            .items
            .first()
            .filter(|first| first.number > 1)
            .and_then(|first| past(i64::from(first.number) - 1).cursor);
        let hosts = if page.next.is_none() {
            worst_hosts(reader, run, room.of(200))?
        } else {
            Vec::new()
        };
        Ok(json!({"page": page, "earlier": earlier, "end": end.cursor, "hosts": hosts}))
    })
    .await
}

/// The three lists turn their pages together.
pub async fn details(app: Shared, visit: Visit, RunPath(run): RunPath, list: Listing<Unfiltered>) -> Shown {
    show((app, visit, run), "run_details.html", move |reader, run, room| {
        attachments(reader, run, &room.page(&list.paging, 300))
    })
    .await
}

pub fn attachments(reader: &mut Reader, run: &Run, paging: &Paging) -> Result<Value> {
    let run = run.reference();
    Ok(
        json!({"notices": reader.notices(run, paging)?, "records": reader.records(run, paging)?, "files": reader.files(run, paging)?}),
    )
}

pub async fn comparison(app: Shared, visit: Visit, RunPath(run): RunPath, parts: Parts) -> Shown {
    let against = only_parameter(&parts, "against", str::parse)?;
    show(
        (app, visit, run),
        "run_diff.html",
        move |reader, run, room| match compare(reader, run.reference(), against) {
            Ok(comparison) => Ok(json!({"diff": comparison, "most": room.of(100)})),
            Err(error @ (CompareError::NoBaseline(_) | CompareError::Store(Error::NoSuchRun(_)))) => {
                Ok(json!({"reason": error.to_string()}))
            }
            Err(CompareError::Store(error)) => Err(error),
        },
    )
    .await
}

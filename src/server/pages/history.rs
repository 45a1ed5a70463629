//! The pages across runs: the list, search, a task's history and insights.

use serde_json::{Value, json};

use super::{Shown, Visit};
use crate::model::objects::Run;
use crate::model::status::{RunStatus, Status, Topic};
use crate::query::filter::{Filter, Insights, Results, Runs, Tasks};
use crate::query::page::Paging;
use crate::report::insights::{self, Drift, Flaky, Slow};
use crate::server::Shared;
use crate::server::extract::Listing;
use crate::store::{Reader, Result};

pub async fn runs(app: Shared, visit: Visit, Listing { filter, paging, .. }: Listing<Runs>) -> Shown {
    visit
        .show(&app, "runs.html", move |reader, room| {
            let page = reader.runs(&filter, &room.page(&paging, 50))?;
            let failures = page
                .items
                .iter()
                .map(|run| first_failure(reader, run))
                .collect::<Result<Vec<_>>>()?;
            Ok(json!({"page": page, "failures": failures}))
        })
        .await
}

fn first_failure(reader: &mut Reader, run: &Run) -> Result<Value> {
    if run.counts.failed + run.counts.unreachable == 0 {
        return Ok(Value::Null);
    }
    let failed = Filter {
        status: vec![Status::Failed, Status::Unreachable],
        ..Filter::default()
    };
    Ok(json!(
        reader
            .results_of_run(run.reference(), &failed, &Paging::first(1))?
            .items
            .pop()
    ))
}

pub async fn search(app: Shared, visit: Visit, Listing { filter, paging, .. }: Listing<Results>) -> Shown {
    visit
        .show(&app, "search.html", move |reader, room| {
            let page = reader.results(&filter, &room.page(&paging, 100))?;
            // An error that aborts a run belongs to no result.
            let may_be_aborted = !filter.searches.is_empty() && filter.status.is_empty() && paging.cursor.is_none();
            let of_aborted = Filter {
                run_status: vec![RunStatus::Aborted],
                ..filter.clone()
            };
            let aborted = if may_be_aborted {
                reader.runs(&of_aborted, &room.first(10))?.items
            } else {
                Vec::new()
            };
            let with_snippet = |run: Run| {
                let error = [("error", run.error.clone()?)];
                filter
                    .searches
                    .iter()
                    .find_map(|search| search.snippet(&error))
                    .map(|(_, snippet)| (run, snippet))
            };
            Ok(json!({"page": page, "aborted": aborted.into_iter().filter_map(with_snippet).collect::<Vec<_>>()}))
        })
        .await
}

pub async fn tasks(app: Shared, visit: Visit, Listing { filter, paging, .. }: Listing<Tasks>) -> Shown {
    visit
        .show(&app, "task_history.html", move |reader, room| {
            Ok(json!({"page": reader.tasks(&filter, &room.page(&paging, 60))?}))
        })
        .await
}

pub async fn insights(app: Shared, visit: Visit, Listing { filter, .. }: Listing<Insights>) -> Shown {
    visit
        .show(&app, "insights.html", move |reader, room| {
            let (series, paging) = (insights::recent(reader, &filter)?, room.first(15));
            let part = |topic: Topic, page| json!({"topic": topic, "heading": topic.heading(), "absence": topic.absence(), "page": page});
            Ok(json!({"parts": [
                part(Topic::Drift, json!(insights::among::<Drift>(reader, &series, &paging)?)),
                part(Topic::Flaky, json!(insights::among::<Flaky>(reader, &series, &paging)?)),
                part(Topic::Slow, json!(insights::among::<Slow>(reader, &series, &paging)?)),
            ]}))
        })
        .await
}

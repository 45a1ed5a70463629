//! The page that lists drifting, flaky and slow tasks.

use serde::Serialize;

use super::components::column_chart::ChartColumn;
use super::request::PageResult;
use super::store_request::StoreRequest;
use super::templating::TemplateContext;
use crate::model::id::RunId;
use crate::model::status::Topic;
use crate::phrasing;
use crate::query::filter::{Filter, Insights};
use crate::query::page::Paging;
use crate::report::insights::{self, Drift, Finding, Flaky, Insight, LookedAt, Selection, Slow};
use crate::store::{self, Reader};

const MAX_FINDINGS_PER_TOPIC: usize = 15;
const MAX_CHART_COLUMNS: usize = 30;

#[derive(Serialize)]
struct InsightsPage {
    looked_at: LookedAt,
    sections: Vec<Section>,
}

impl TemplateContext for InsightsPage {
    const TEMPLATE: &str = "insights.html";
}

#[derive(Serialize)]
struct Section {
    topic: Topic,
    heading: &'static str,
    /// What the section says when it has no rows.
    message: Option<String>,
    not_judged: Vec<String>,
    rows: Vec<FindingRow>,
    has_more: bool,
}

#[derive(Serialize)]
struct FindingRow {
    finding: Finding,
    /// The task's latest runs, oldest first.
    chart: Vec<ChartColumn>,
}

pub async fn page(mut request: StoreRequest) -> PageResult {
    let listing = request.listing::<Insights>().await?;
    request
        .respond(move |reader, budget| load(reader, &listing.filter, &budget.first_page(MAX_FINDINGS_PER_TOPIC)))
        .await
}

fn load(reader: &mut Reader, filter: &Filter, paging: &Paging) -> store::Result<InsightsPage> {
    let selection = Selection::read(reader, filter)?;
    let sections = vec![
        Section::load(reader, &selection, paging, |drift: Drift| drift.finding)?,
        Section::load(reader, &selection, paging, |flaky: Flaky| flaky.finding)?,
        Section::load(reader, &selection, paging, |slow: Slow| slow.finding)?,
    ];
    Ok(InsightsPage {
        looked_at: selection.looked_at,
        sections,
    })
}

impl Section {
    fn load<I: Insight>(
        reader: &mut Reader,
        selection: &Selection,
        paging: &Paging,
        finding_of: fn(I) -> Finding,
    ) -> store::Result<Self> {
        let page = insights::find_in_selection::<I>(reader, selection, paging)?;
        let mut rows = Vec::new();
        for finding in page.items.into_iter().map(finding_of) {
            let chart = history_chart(I::TOPIC, &finding);
            rows.push(FindingRow { finding, chart });
        }

        Ok(Self {
            topic: I::TOPIC,
            heading: I::TOPIC.heading(),
            message: page.message,
            not_judged: page.not_judged,
            rows,
            has_more: page.next.is_some(),
        })
    }
}

/// Charts the latest runs of a finding's history, oldest first.
fn history_chart(topic: Topic, finding: &Finding) -> Vec<ChartColumn> {
    let first_shown = finding.history.len().saturating_sub(MAX_CHART_COLUMNS);
    finding.history[first_shown..]
        .iter()
        .map(|point| history_column(topic, point.run_id, point.value))
        .collect()
}

/// `value` is a number of hosts, or for a slow task its milliseconds.
fn history_column(topic: Topic, run_id: RunId, value: i64) -> ChartColumn {
    let amount = match topic {
        Topic::Drift | Topic::Flaky => phrasing::plural(value, "host"),
        Topic::Slow => phrasing::duration(value),
    };

    // Each topic borrows the colour of a status, and a run that shows nothing is grey.
    let topic_colour = match topic {
        Topic::Drift => "changed",
        Topic::Flaky => "rescued",
        Topic::Slow => "running",
    };
    let colour = if value == 0 { "skipped" } else { topic_colour };

    ChartColumn {
        value: value as f64,
        status: colour.to_owned(),
        tooltip: format!("Run {run_id}: {amount}"),
        run_id,
        task_number: None,
    }
}

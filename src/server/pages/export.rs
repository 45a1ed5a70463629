//! A run as one HTML file that needs nothing else. It is written a result at a time, and says what it leaves out.

use std::io::{self, Write};

use serde::Serialize;

use super::budget::SizeBudget;
use super::components::attachments::Attachments;
use super::components::grid_table::GridTable;
use super::components::recap::hosts_failed_first;
use super::components::timeline::Timeline;
use super::components::{all_statuses_except, status_filter};
use super::templating::{self, CommonContext, ExportContext, RequestContext, TemplateContext};
use crate::model::objects::{Detail, ResultDetail, ResultSummary, Run, RunDetail, RunHost, RunRef};
use crate::model::status::{Status, Vocabulary};
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::failures::{Failures, failures};
use crate::store::{self, Reader};

/// A run with more results is written without its ok and skipped ones.
const MAX_RESULTS_OF_WHOLE_RUN: i64 = 2000;
/// Of the results that did not go wrong, only this many keep their payload. Later ones keep their message and diff.
const MAX_PAYLOADS: usize = 2000;
const MAX_TEXT_BYTES: usize = 16 * 1024;
/// This limits each list: groups of failures, hosts, notices, records, files, a loop's items and a payload's fields.
const MAX_ROWS: usize = 1000;
/// These close the elements that `export/head.html` leaves open.
const CLOSING_TAGS: &str = "</section></main></body></html>\n";

/// Everything in the file that comes before the results.
#[derive(Serialize)]
struct Head<'a> {
    run: &'a RunDetail,
    failures: Failures,
    hosts: Vec<RunHost>,
    grid: GridTable,
    timeline: Timeline,
    attachments: Attachments,
    /// Whether one of the lists above has more than `max_rows` rows.
    omits_rows: bool,
    max_rows: usize,
    max_payloads: usize,
}

impl TemplateContext for Head<'_> {
    const TEMPLATE: &'static str = "export/head.html";
}

#[derive(Serialize)]
struct ResultEntry {
    result: ResultDetail,
    /// Whether the result before it belongs to another task, so that this one needs a heading.
    starts_task: bool,
    /// The path of the task's file, from the run's repository or playbook.
    short_path: Option<String>,
    max_fields: usize,
}

impl TemplateContext for ResultEntry {
    const TEMPLATE: &str = "export/result.html";
}

pub fn html(reader: &mut Reader, run: RunRef, output: impl Write) -> store::Result<()> {
    let detail = reader.run(run)?;
    let statuses = included_statuses(&detail.run);
    let mut writer = HtmlWriter::new(output, &statuses);

    writer.write(&load_head(reader, &detail)?)?;
    write_results(reader, &detail.run, &statuses, &mut writer)?;
    writer.output.write_all(CLOSING_TAGS.as_bytes())?;
    Ok(())
}

fn included_statuses(run: &Run) -> Vec<Status> {
    if run.counts.total() <= MAX_RESULTS_OF_WHOLE_RUN {
        return Status::ALL.to_vec();
    }
    all_statuses_except(&[Status::Ok, Status::Skipped])
}

fn load_head<'a>(reader: &mut Reader, detail: &'a RunDetail) -> store::Result<Head<'a>> {
    let run = &detail.run;
    let first_rows = Paging::first(MAX_ROWS);
    let failures = failures(reader, run, &Filter::default(), &first_rows)?;
    let attachments = Attachments::load(reader, run, &first_rows)?;

    let omits_failures = failures.page.next.is_some();
    let omits_hosts = run.host_count > MAX_ROWS as i64;
    let omits_attachments = attachments.next_cursor().is_some();

    Ok(Head {
        run: detail,
        failures,
        hosts: hosts_failed_first(reader, run, MAX_ROWS)?,
        grid: GridTable::load_summary(reader, run, SizeBudget::FULL)?,
        timeline: Timeline::load(reader, run, SizeBudget::FULL)?,
        attachments,
        omits_rows: omits_failures || omits_hosts || omits_attachments,
        max_rows: MAX_ROWS,
        max_payloads: MAX_PAYLOADS,
    })
}

fn write_results(
    reader: &mut Reader,
    run: &Run,
    statuses: &[Status],
    writer: &mut HtmlWriter<impl Write>,
) -> store::Result<()> {
    let mut payloads_left = MAX_PAYLOADS;
    let mut previous_task = None;

    reader.each_result(run.reference(), &status_filter(statuses), |summary, load_detail| {
        let detail = limit_detail(summary.status, load_detail()?, &mut payloads_left);
        let starts_task = previous_task != Some(summary.task_number);
        previous_task = Some(summary.task_number);

        writer.write(&ResultEntry {
            short_path: short_path(run, &summary),
            result: ResultDetail { summary, detail },
            starts_task,
            max_fields: MAX_ROWS,
        })?;
        Ok(())
    })
}

/// Cuts a result's detail to what the file keeps. A result that did not go wrong uses up one of `payloads_left`, and
/// keeps only its diff once there are none.
fn limit_detail(status: Status, mut detail: Detail, payloads_left: &mut usize) -> Detail {
    // A loop's diff is joined from its items before any of them is dropped.
    detail.diff = detail.whole_diff();

    if !status.went_wrong() {
        if *payloads_left == 0 {
            return Detail {
                diff: detail.diff,
                ..Detail::default()
            };
        }
        *payloads_left -= 1;
    }

    // The items that went wrong move to the front, so that they are the last to be dropped.
    detail.items.sort_by_key(|item| !item.status.went_wrong());
    detail.items.truncate(MAX_ROWS);
    detail
}

fn short_path(run: &Run, result: &ResultSummary) -> Option<String> {
    let path = result.path.as_deref()?;
    Some(run.metadata.short_path(path).to_owned())
}

/// Renders the parts of one file, and writes each as it is made.
struct HtmlWriter<W> {
    output: W,
    common: CommonContext,
}

impl<W: Write> HtmlWriter<W> {
    fn new(output: W, included_statuses: &[Status]) -> Self {
        let common = CommonContext {
            request: RequestContext::default(),
            export: Some(ExportContext {
                included_statuses: included_statuses.to_vec(),
            }),
            max_text_bytes: MAX_TEXT_BYTES,
        };
        Self { output, common }
    }

    fn write(&mut self, context: &impl TemplateContext) -> io::Result<()> {
        let html = templating::render(context, &self.common).map_err(io::Error::other)?;
        self.output.write_all(html.as_bytes())
    }
}

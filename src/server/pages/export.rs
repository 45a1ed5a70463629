//! A run as one HTML file that needs nothing else. It is written a result at a time, and says what it leaves out.

use std::collections::HashSet;
use std::io::{self, Write};

use serde::Serialize;

use super::budget::SizeBudget;
use super::components::all_statuses_except;
use super::components::attachments::Attachments;
use super::components::grid_table::GridTable;
use super::components::recap::hosts_failed_first;
use super::components::timeline::Timeline;
use super::components::unfinished::Unfinished;
use super::templating::{self, CommonContext, ExportContext, RequestContext, TemplateContext};
use crate::model::limits::MIB;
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
/// Results that went wrong keep their whole output, up to this much for the first of each kind of failure together, and
/// as much again for all the others.
const MAX_WHOLE_OUTPUT_BYTES: usize = 16 * MIB;
/// This limits each list: groups of failures, hosts, notices, records, files, a loop's items and a payload's fields.
const MAX_ROWS: usize = 1000;

/// Everything in the file that comes before the results.
#[derive(Serialize)]
struct Head<'a> {
    run: &'a RunDetail,
    failures: Failures,
    hosts: Vec<RunHost>,
    grid: GridTable,
    timeline: Timeline,
    unfinished: Option<Unfinished>,
    /// Whether one of the file's lists has more than `max_rows` rows.
    omits_rows: bool,
    max_rows: usize,
    max_payloads: usize,
    max_whole_output_mib: usize,
}

impl TemplateContext for Head<'_> {
    const TEMPLATE: &'static str = "export/head.html";
}

/// Everything in the file that comes after the results.
#[derive(Serialize)]
struct Tail<'a> {
    run: &'a RunDetail,
    attachments: Attachments,
}

impl TemplateContext for Tail<'_> {
    const TEMPLATE: &'static str = "export/tail.html";
}

/// How much output of results that went wrong may yet be written whole.
struct OutputBudget {
    /// The number of the first result of each kind of failure. The many hosts of one kind must not crowd out another.
    firsts: HashSet<u32>,
    bytes_for_firsts: usize,
    bytes_for_others: usize,
}

impl OutputBudget {
    fn new(failures: &Failures) -> Self {
        let groups = failures.page.items.iter();
        Self {
            firsts: groups
                .filter_map(|failure| failure.affected.results.first().copied())
                .collect(),
            bytes_for_firsts: MAX_WHOLE_OUTPUT_BYTES,
            bytes_for_others: MAX_WHOLE_OUTPUT_BYTES,
        }
    }

    /// The length past which this result's texts lose their middle.
    fn max_text_bytes(&mut self, summary: &ResultSummary, detail: &Detail) -> usize {
        if !summary.status.went_wrong() {
            return MAX_TEXT_BYTES;
        }
        let of_items = detail.items.iter().map(|item| &item.payload);
        let of_retries = detail.retries.iter().map(|retry| &retry.payload);
        let payloads = of_items.chain(of_retries).chain([&detail.payload]).flatten();
        let sizes = payloads.map(|payload| payload.get().len());
        let long_bytes: usize = sizes.filter(|&bytes| bytes > MAX_TEXT_BYTES).sum();

        let bytes_left = if self.firsts.contains(&summary.number) {
            &mut self.bytes_for_firsts
        } else {
            &mut self.bytes_for_others
        };
        if long_bytes > *bytes_left {
            return MAX_TEXT_BYTES;
        }
        *bytes_left -= long_bytes;
        MAX_WHOLE_OUTPUT_BYTES
    }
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

    let attachments = Attachments::load(reader, &detail.run, &Paging::first(MAX_ROWS))?;
    let head = load_head(reader, &detail, &attachments)?;
    writer.write(&head, MAX_TEXT_BYTES)?;
    write_results(
        reader,
        &detail.run,
        &statuses,
        OutputBudget::new(&head.failures),
        &mut writer,
    )?;
    writer.write(
        &Tail {
            run: &detail,
            attachments,
        },
        MAX_TEXT_BYTES,
    )?;
    Ok(())
}

fn included_statuses(run: &Run) -> Vec<Status> {
    if run.counts.total() <= MAX_RESULTS_OF_WHOLE_RUN {
        return Status::ALL.to_vec();
    }
    all_statuses_except(&[Status::Ok, Status::Skipped])
}

fn load_head<'a>(reader: &mut Reader, detail: &'a RunDetail, attachments: &Attachments) -> store::Result<Head<'a>> {
    let run = &detail.run;
    let failures = failures(reader, run, &Filter::default(), &Paging::first(MAX_ROWS))?;

    let omits_failures = failures.page.next.is_some();
    let omits_hosts = run.host_count > MAX_ROWS as i64;
    let omits_attachments = attachments.next_cursor().is_some();

    Ok(Head {
        run: detail,
        failures,
        hosts: hosts_failed_first(reader, run, MAX_ROWS)?,
        grid: GridTable::load_summary(reader, run, SizeBudget::FULL)?,
        timeline: Timeline::load(reader, run, SizeBudget::FULL)?,
        unfinished: Unfinished::load(reader, run, MAX_ROWS)?,
        omits_rows: omits_failures || omits_hosts || omits_attachments,
        max_rows: MAX_ROWS,
        max_payloads: MAX_PAYLOADS,
        max_whole_output_mib: 2 * MAX_WHOLE_OUTPUT_BYTES / MIB,
    })
}

fn write_results(
    reader: &mut Reader,
    run: &Run,
    statuses: &[Status],
    mut output_budget: OutputBudget,
    writer: &mut HtmlWriter<impl Write>,
) -> store::Result<()> {
    let mut payloads_left = MAX_PAYLOADS;
    let mut previous_task = None;

    reader.each_result(
        run.reference(),
        &Filter::of_statuses(statuses),
        |summary, load_detail| {
            let detail = limit_detail(summary.status, load_detail()?, &mut payloads_left);
            let starts_task = previous_task != Some(summary.task_number);
            previous_task = Some(summary.task_number);

            let max_text_bytes = output_budget.max_text_bytes(&summary, &detail);
            let entry = ResultEntry {
                short_path: short_path(run, &summary),
                result: ResultDetail { summary, detail },
                starts_task,
                max_fields: MAX_ROWS,
            };
            writer.write(&entry, max_text_bytes)?;
            Ok(())
        },
    )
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

    fn write(&mut self, context: &impl TemplateContext, max_text_bytes: usize) -> io::Result<()> {
        self.common.max_text_bytes = max_text_bytes;
        let html = templating::render(context, &self.common).map_err(io::Error::other)?;
        self.output.write_all(html.as_bytes())
    }
}

//! A run as one HTML file that needs nothing else. It is written a result at a time, and says what it left out.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::run::{attachments, charts, worst_hosts};
use super::{Room, templates};
use crate::model::objects::{Detail, ResultDetail, RunRef};
use crate::model::status::{Status, Vocabulary};
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::report::failures::failures;
use crate::store::{Reader, Result};

/// A larger run is written without its ok and skipped results.
const WHOLE_RUN_RESULTS: i64 = 2000;
/// Later results that did not fail keep their message and diff only.
const PAYLOADS: usize = 2000;
const TEXT_BYTES: usize = 16 * 1024;
/// Of groups of failures, hosts, notices and records, and of one result's items.
const ROWS: usize = 1000;

pub fn html(reader: &mut Reader, run: RunRef, mut out: impl Write) -> Result<()> {
    let detail = reader.run(run)?;
    let (run, is_whole) = (&detail.run, detail.run.counts.total() <= WHOLE_RUN_RESULTS);
    let is_kept = |status: &Status| is_whole || !matches!(status, Status::Ok | Status::Skipped);
    let kept = Filter {
        status: Status::ALL.iter().copied().filter(is_kept).collect(),
        ..Filter::default()
    };
    let mut write = |template, content: &Value| {
        out.write_all(
            templates::render(template, content, TEXT_BYTES)
                .map_err(io::Error::other)?
                .as_bytes(),
        )
    };

    let mut head = charts(reader, run, Room::WHOLE)?;
    head["run"] = json!(detail);
    head["failures"] = json!(failures(reader, run, &Filter::default(), &Paging::first(ROWS))?);
    head["hosts"] = json!(worst_hosts(reader, run, ROWS)?);
    head["attached"] = attachments(reader, run, &Paging::first(ROWS))?;
    head["export"] = json!({"kept": kept.status, "payloads": PAYLOADS, "text_bytes": TEXT_BYTES, "rows": ROWS});
    write("export_head.html", &head)?;

    let (mut count, mut last_task) = (0, None);
    reader.each_result(run.reference(), &kept, |summary, open| {
        count += usize::from(!summary.status.went_wrong());
        let mut detail = open()?;
        detail.diff = detail.whole_diff();
        detail.items.sort_by_key(|item| !item.status.went_wrong());
        detail.items.truncate(ROWS);
        if count > PAYLOADS && !summary.status.went_wrong() {
            detail = Detail {
                diff: detail.diff,
                ..Detail::default()
            };
        }
        let is_new_task = last_task.replace(summary.task_number) != Some(summary.task_number);
        let path = summary
            .path
            .as_deref()
            .map(|path| run.metadata.short_path(path).to_owned());
        let result = ResultDetail { summary, detail };
        Ok(write(
            "export_result.html",
            &json!({"result": result, "is_new_task": is_new_task, "path": path, "most": ROWS}),
        )?)
    })?;
    Ok(out.write_all(b"</section></main></body></html>\n")?)
}

//! Prints one result in full for `playlog show`, with its loop items, diff and payload.

use std::io;

use serde_json::Value;

use crate::cli::terminal::text::{indented, one_line, source_suffix};
use crate::cli::terminal::time::local_time;
use crate::cli::terminal::{print, print_field, print_optional_field};
use crate::model::event::{Item, Json};
use crate::model::objects::{Detail, ResultSummary};
use crate::phrasing::{UNNAMED_TASK, duration, message};

pub fn print_result(result: &ResultSummary, detail: &Detail) -> io::Result<()> {
    print(heading(result))?;
    print_fields(result, detail)?;

    if let Some(message) = &result.message {
        print_section("Message", message)?;
    }
    if !detail.items.is_empty() {
        let lines: Vec<String> = detail.items.iter().map(item_line).collect();
        print_section("Items", &lines.join("\n"))?;
    }
    if let Some(diff) = &detail.diff {
        print_section("Diff", diff)?;
    }
    if let Some(payload) = &detail.payload {
        print_section("Payload", &pretty_json(payload))?;
    }
    Ok(())
}

/// Returns a line such as `#7 failed on web-01: Restart nginx (site.yml:12)`.
fn heading(result: &ResultSummary) -> String {
    let task = result.task.as_deref().unwrap_or(UNNAMED_TASK);
    let source = source_suffix(result.path.as_deref(), result.line);
    one_line(&format!(
        "#{} {} on {}: {task}{source}",
        result.number, result.status, result.host
    ))
}

fn print_fields(result: &ResultSummary, detail: &Detail) -> io::Result<()> {
    print_optional_field("play", result.play.as_ref())?;
    print_optional_field("action", result.action.as_ref())?;
    print_optional_field("delegate", result.delegated_to.as_ref())?;
    print_optional_field("started", result.started_at.map(local_time))?;
    print_optional_field("took", result.duration_ms.map(duration))?;
    if result.retry_count > 0 {
        print_field("retries", result.retry_count)?;
    }
    if detail.cut {
        print_field("cut", "some of it was too large to keep")?;
    }
    Ok(())
}

/// Returns a loop item's status and label, followed by the reason if it went wrong.
fn item_line(item: &Item) -> String {
    let label = item.label.as_deref().unwrap_or("-");
    let mut line = format!("{:<8} {label}", item.status);
    if item.status.went_wrong()
        && let Some(reason) = message::of_item(item)
    {
        line += &format!(": {}", message::headline(&reason));
    }
    one_line(&line)
}

/// Spreads JSON over indented lines. JSON that serde cannot load, such as very deeply nested data, is left as it is.
fn pretty_json(json: &Json) -> String {
    match serde_json::from_str::<Value>(json.get()) {
        Ok(value) => format!("{value:#}"),
        Err(_) => json.get().to_owned(),
    }
}

fn print_section(heading: &str, text: &str) -> io::Result<()> {
    print(format_args!("\n{heading}\n{}", indented(text)))
}

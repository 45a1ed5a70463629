//! A run's results for other programs, written as they are read.

use std::collections::HashMap;
use std::io::{self, Write};

use xxhash_rust::xxh3::xxh3_64;

use crate::model::limits::shorten;
use crate::model::objects::{Detail, ResultSummary, Run};
use crate::model::status::Status;
use crate::phrasing::message::headline;
use crate::query::fields::output;
use crate::query::filter::Filter;
use crate::store::{Reader, Result};

/// Of each text in a failure's payload.
const OUTPUT_BYTES: usize = 32 * 1024;

/// A test case for each result. An unreachable host is an error, as is a run that did not get to its end.
pub fn write_junit(reader: &mut Reader, run: &Run, mut out: impl Write) -> Result<()> {
    let (counts, is_cut_short) = (run.counts, i64::from(!run.status.has_finished()));
    let name = xml(run.metadata.title().unwrap_or("ansible"));
    let totals = format!(
        r#"name="{name}" tests="{}" failures="{}" errors="{}" skipped="{}"{}"#,
        counts.total() + is_cut_short,
        counts.failed,
        counts.unreachable + is_cut_short,
        counts.skipped,
        time(run.duration_ms),
    );
    let started = run.started_at.timestamp().strftime("%Y-%m-%dT%H:%M:%S");
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>")?;
    writeln!(out, r#"<testsuite {totals} timestamp="{started}">"#)?;
    let mut namesakes = HashMap::new();
    reader.each_result(run.reference(), &Filter::default(), |result, open| {
        let play = xml(result.play.as_deref().unwrap_or("ansible"));
        let name = xml(&format!(
            "[{}] {}",
            result.host,
            result.task.as_deref().unwrap_or("(no name)")
        ));
        // CI servers merge cases of one name, and would hide a failure behind a pass.
        let count = namesakes
            .entry(xxh3_64(format!("{play}\n{name}").as_bytes()))
            .or_insert(0u32);
        *count += 1;
        let repeat = if *count > 1 {
            format!(" ({count})")
        } else {
            String::new()
        };
        let file = result
            .path
            .as_ref()
            .map(|path| format!(r#" file="{}""#, xml(run.metadata.short_path(path))));
        let line = result.line.map(|line| format!(r#" line="{line}""#));
        let (file, line, time) = (
            file.unwrap_or_default(),
            line.unwrap_or_default(),
            time(result.duration_ms),
        );
        let verdict = verdict(
            &result,
            &if result.status.is_failure() {
                open()?
            } else {
                Detail::default()
            },
        );
        Ok(writeln!(
            out,
            r#"<testcase classname="{play}" name="{name}{repeat}"{file}{line}{time}>{verdict}</testcase>"#
        )?)
    })?;
    if is_cut_short > 0 {
        let (status, error) = (run.status, xml(run.error.as_deref().unwrap_or("no ending was seen")));
        let verdict = format!(r#"<error type="{status}" message="{error}"/>"#);
        writeln!(
            out,
            r#"<testcase classname="{name}" name="The run reaches its end">{verdict}</testcase>"#
        )?;
    }
    Ok(writeln!(out, "</testsuite>\n</testsuites>")?)
}

fn verdict(result: &ResultSummary, detail: &Detail) -> String {
    let (status, message) = (result.status, result.message.as_deref().unwrap_or_default());
    let element = match status {
        Status::Ok => return String::new(),
        Status::Skipped => return format!(r#"<skipped message="{}"/>"#, xml(message)),
        Status::Failed => "failure",
        Status::Unreachable => "error",
        _ => {
            return format!(
                "<system-out>{}</system-out>",
                xml(format!("{status}: {message}").trim_end_matches(": "))
            );
        }
    };
    let mut text = message.to_owned();
    for (name, more) in output(detail)
        .into_iter()
        .filter(|(name, more)| *name != "item" && !message.contains(more))
    {
        if text.len() < OUTPUT_BYTES * 2 {
            text += &format!("\n\n{name}:\n{}", shorten(&more, OUTPUT_BYTES));
        }
    }
    let item = detail
        .failed_item()
        .and_then(|item| item.label.as_ref())
        .map(|label| format!("item: {label}\n"));
    let (headline, text) = (
        xml(&headline(message)),
        xml(&(item.unwrap_or_default() + &text)).replace("&#10;", "\n"),
    );
    format!(r#"<{element} type="{status}" message="{headline}">{text}</{element}>"#)
}

fn time(millis: Option<i64>) -> String {
    millis
        .map(|millis| format!(r#" time="{:.3}""#, millis as f64 / 1000.0))
        .unwrap_or_default()
}

/// XML cannot hold most control characters even as references, and spreadsheets choke on them.
fn printable(text: &str) -> String {
    let is_unprintable = |letter: char| {
        letter.is_control() && !matches!(letter, '\n' | '\t') || matches!(letter, '\u{fffe}' | '\u{ffff}')
    };
    text.replace("\r\n", "\n").replace(is_unprintable, "\u{fffd}")
}

fn xml(text: &str) -> String {
    let references = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\n', "&#10;"),
    ];
    references
        .into_iter()
        .fold(printable(text), |text, (letter, reference)| {
            text.replace(letter, reference)
        })
}

pub fn write_csv(reader: &mut Reader, run: &Run, out: impl Write) -> Result<()> {
    const COLUMNS: &str = "run_id,number,play,task,role,action,path,line,host,delegated_to,status,changed,message,\
                           item_count,retry_count,started_at,duration_ms";
    let mut table = csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer(out);
    table.write_record(COLUMNS.split(',')).map_err(io::Error::from)?;
    reader.each_result(run.reference(), &Filter::default(), |result, _| {
        let fields = serde_json::to_value(result).map_err(io::Error::from)?;
        let cells = COLUMNS.split(',').map(|column| match &fields[column] {
            serde_json::Value::Null => String::new(),
            serde_json::Value::String(text) => inert(text),
            other => other.to_string(),
        });
        Ok(table.write_record(cells).map_err(io::Error::from)?)
    })?;
    Ok(table.flush()?)
}

/// A spreadsheet runs a cell that begins as a formula does, unless an apostrophe comes first.
fn inert(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\n'])
        || text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{}", if is_formula { "'" } else { "" }, printable(text))
}

#[deprecated(note = "use write_junit")]
pub fn junit(reader: &mut Reader, run: &Run, out: impl Write) -> Result<()> {
    write_junit(reader, run, out)
}

#[deprecated(note = "use write_csv")]
pub fn csv(reader: &mut Reader, run: &Run, out: impl Write) -> Result<()> {
    write_csv(reader, run, out)
}

//! Writes a run's results, or a list of changes, as CSV.

use std::io::{self, Write};

use csv::{QuoteStyle, Writer, WriterBuilder};
use serde::Serialize;
use serde_json::Value;

use super::replace_unprintable;
use crate::model::changes::SubjectChange;
use crate::model::objects::Run;
use crate::query::filter::Filter;
use crate::store::{Reader, Result};

/// Each column is a field of a result's JSON.
const RESULT_COLUMNS: [&str; 17] = [
    "run_id",
    "number",
    "play",
    "task",
    "role",
    "action",
    "path",
    "line",
    "host",
    "delegated_to",
    "status",
    "changed",
    "message",
    "item_count",
    "retry_count",
    "started_at",
    "duration_ms",
];

/// Each column is a field of a change's JSON.
const CHANGE_COLUMNS: [&str; 25] = [
    "at",
    "host",
    "kind",
    "subject",
    "actor",
    "git_commit",
    "change_url",
    "environment",
    "run_id",
    "number",
    "task",
    "item",
    "status",
    "diff",
    "play",
    "action",
    "inventory_host",
    "check_mode",
    "submitted_by",
    "git_dirty",
    "ci_url",
    "team",
    "series",
    "run_uuid",
    "time_source",
];

/// The characters with which a spreadsheet's formula can begin, and their full-width forms.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn write_csv(reader: &mut Reader, run: &Run, out: impl Write) -> Result<()> {
    let mut table = table_writer(out);
    table.write_record(RESULT_COLUMNS).map_err(io::Error::from)?;

    reader.each_result(run.reference(), &Filter::default(), |result, _load_detail| {
        write_row(&mut table, &RESULT_COLUMNS, &result)?;
        Ok(())
    })?;

    table.flush()?;
    Ok(())
}

/// Makes a part of the table of changes. The first part has the heading.
pub fn changes_as_csv(changes: &[SubjectChange], is_first_part: bool) -> io::Result<Vec<u8>> {
    let mut table = table_writer(Vec::new());
    if is_first_part {
        table.write_record(CHANGE_COLUMNS)?;
    }
    for change in changes {
        write_row(&mut table, &CHANGE_COLUMNS, change)?;
    }
    table.into_inner().map_err(|error| error.into_error())
}

fn table_writer<W: Write>(out: W) -> Writer<W> {
    WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(out)
}

fn write_row(table: &mut Writer<impl Write>, columns: &[&str], object: &impl Serialize) -> io::Result<()> {
    let fields = serde_json::to_value(object)?;
    let cells = columns.iter().map(|&column| cell_text(&fields[column]));
    table.write_record(cells)?;
    Ok(())
}

fn cell_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A leading apostrophe keeps a spreadsheet from running the cell.
        Value::String(text) if looks_like_formula(text) => format!("'{}", replace_unprintable(text)),
        Value::String(text) => replace_unprintable(text),
        other => other.to_string(),
    }
}

fn looks_like_formula(text: &str) -> bool {
    text.starts_with(['\t', '\n']) || text.trim_start().starts_with(FORMULA_STARTS)
}

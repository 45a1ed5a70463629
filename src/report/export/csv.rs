//! Writes a run as CSV, with a row for each result.

use std::io::{self, Write};

use csv::{QuoteStyle, Writer, WriterBuilder};
use serde_json::Value;

use super::replace_unprintable;
use crate::model::objects::{ResultSummary, Run};
use crate::query::filter::Filter;
use crate::store::{Reader, Result};

/// Each column is a field of a result's JSON.
const COLUMNS: [&str; 17] = [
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

/// The characters with which a spreadsheet's formula can begin, and their full-width forms.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn write_csv(reader: &mut Reader, run: &Run, out: impl Write) -> Result<()> {
    let mut table = WriterBuilder::new()
        .quote_style(QuoteStyle::NonNumeric)
        .from_writer(out);
    table.write_record(COLUMNS).map_err(io::Error::from)?;

    reader.each_result(run.reference(), &Filter::default(), |result, _load_detail| {
        write_row(&mut table, &result)?;
        Ok(())
    })?;

    table.flush()?;
    Ok(())
}

fn write_row(table: &mut Writer<impl Write>, result: &ResultSummary) -> io::Result<()> {
    let fields = serde_json::to_value(result)?;
    let cells = COLUMNS.map(|column| cell_text(&fields[column]));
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

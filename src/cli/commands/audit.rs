//! `playlog audit`: lists who did what.

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use crate::cli::filters::Filters;
use crate::cli::listing::Listing;
use crate::cli::target::Target;
use crate::cli::terminal::print_message;
use crate::cli::terminal::table::{Cell, Column, cell};
use crate::cli::terminal::time::local_time;
use crate::model::access::{Act, AuditEntry};
use crate::query::filter::AuditTrail;

const COLUMNS: &[Column] = &[
    Column::whole("WHEN"),
    Column::whole("WHO"),
    Column::whole("ACTION"),
    Column::truncatable("TARGET"),
    Column::whole("TEAM"),
    Column::truncatable("VALUES"),
];

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog audit --action delete --since 7d\n  playlog audit --target 'run 42' --json"
)]
pub struct Audit {
    #[command(flatten)]
    listing: Listing,
    #[command(flatten)]
    filters: Filters<AuditTrail>,
    #[command(flatten)]
    target: Target,
}

impl Audit {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect()?;
        let query = &self.filters.query;
        let fetched = self.listing.print_table(&client, "/audit", query, COLUMNS, cells_of)?;

        if fetched.count == 0 {
            let matching = if query.is_empty() { "" } else { "matching " };
            print_message(format_args!(
                "No {matching}entries in the audit trail of {}.",
                client.name
            ));
        }
        fetched.note_what_is_missing();
        Ok(())
    }
}

fn cells_of(entry: AuditEntry) -> Vec<Cell> {
    let team = entry.act.team.as_ref();
    vec![
        cell(local_time(entry.at)),
        cell(format!("{} ({})", entry.who, entry.who_kind)),
        cell(entry.act.action),
        cell(&entry.act.target),
        cell(team.map_or("-", |team| team.as_str())),
        cell(describe_values(&entry.act)),
    ]
}

/// Gives a text such as `name: "old" -> "new"`. A value that only one side has is shown alone, unless it is empty.
fn describe_values(act: &Act) -> String {
    let fields_of = |values: &Option<Value>| values.as_ref().and_then(Value::as_object).cloned().unwrap_or_default();
    let before = fields_of(&act.before);
    let mut after = fields_of(&act.after);
    let is_empty = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);

    let mut parts = Vec::new();
    for (name, old) in before {
        match after.shift_remove(&name) {
            Some(new) => parts.push(format!("{name}: {old} -> {new}")),
            None if is_empty(&old) => {}
            None => parts.push(format!("{name}: {old}")),
        }
    }
    for (name, new) in after.into_iter().filter(|(_, new)| !is_empty(new)) {
        parts.push(format!("{name}: {new}"));
    }
    parts.join(", ")
}

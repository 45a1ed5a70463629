//! The rows of tasks and hosts, whose counters are kept in step with their results.

use super::columns::{AsJson, count_columns, count_values, take_counts, take_json};
use crate::db::{Result, Row, Value, values};
use crate::model::recap::{Counts, HostTotals, Tally};
use crate::model::time::Time;

#[derive(Default)]
pub struct TaskRow {
    pub number: u32,
    pub play: u32,
    pub kind_id: i64,
    pub check_mode: Option<bool>,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub first_result: Option<u32>,
    pub last_result: Option<u32>,
    pub retried: u32,
    pub counts: Counts,
}

impl TaskRow {
    pub fn columns() -> String {
        let counts = count_columns("", "");
        format!(
            "number, play_no, kind_id, check_mode, started_at, ended_at, first_result, last_result, n_retried, {counts}"
        )
    }

    pub fn take(row: &mut Row) -> Result<Self> {
        Ok(Self {
            number: row.take()?,
            play: row.take()?,
            kind_id: row.take()?,
            check_mode: row.take()?,
            started_at: row.take()?,
            ended_at: row.take()?,
            first_result: row.take()?,
            last_result: row.take()?,
            retried: row.take()?,
            counts: take_counts(row)?,
        })
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        let Self {
            number,
            play,
            kind_id,
            check_mode,
            started_at,
            ended_at,
            first_result,
            last_result,
            retried,
            counts,
        } = *self;
        let own = values![
            number,
            play,
            kind_id,
            check_mode,
            started_at,
            ended_at,
            first_result,
            last_result,
            retried
        ];
        own.into_iter().chain(count_values(counts))
    }
}

pub struct HostRow {
    pub number: u32,
    pub name: String,
    pub has_facts: bool,
    pub account: HostTotals,
}

impl HostRow {
    /// `prefix` is a table's alias and a dot, or nothing.
    pub fn columns(prefix: &str) -> String {
        let own = [
            "number",
            "name",
            "has_facts",
            "ignored_changed",
            "ignored_unreachable",
            "recap",
            "carried",
        ];
        format!(
            "{}, {}",
            own.map(|name| format!("{prefix}{name}")).join(", "),
            count_columns(prefix, "")
        )
    }

    pub fn take(row: &mut Row) -> Result<Self> {
        let (number, name, has_facts) = (row.take()?, row.take()?, row.take()?);
        let (ignored_changed, ignored_unreachable) = (row.take()?, row.take()?);
        let (recap, carried) = (take_json(row)?, take_json(row)?);
        let tally = Tally {
            counts: take_counts(row)?,
            ignored_changed,
            ignored_unreachable,
        };
        Ok(Self {
            number,
            name,
            has_facts,
            account: HostTotals { tally, recap, carried },
        })
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        let HostTotals { tally, recap, carried } = self.account;
        let own = values![
            self.number,
            &*self.name,
            self.has_facts,
            tally.ignored_changed,
            tally.ignored_unreachable,
            recap.map(AsJson),
            carried.map(AsJson),
        ];
        own.into_iter().chain(count_values(tally.counts))
    }
}

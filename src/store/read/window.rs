//! Positions in lists: which run a query is about, which of its numbered parts it fetches, and where a page ended.

use serde::{Deserialize, Serialize};

use crate::db::row;
use crate::model::id::RunId;
use crate::model::objects::Run;
use crate::model::time::Time;
use crate::query::filter::Filter;
use crate::query::page::Paging;
use crate::store::conditions::Conditions;
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::run::StoredRun;

row! {
    /// What a query about a run's parts needs to know of the run.
    #[derive(Clone, Copy)]
    pub struct RunScope {
        pub key as "run_key": RunKey,
        pub id: RunId,
        pub started_at: Time,
        pub ordered_at: Time,
        pub check_mode: Option<bool>,
    }
}

impl From<&StoredRun> for RunScope {
    fn from(run: &StoredRun) -> Self {
        Self {
            key: run.key,
            id: run.row.visible_id(),
            started_at: run.row.started_at,
            ordered_at: run.row.ordered_at(),
            check_mode: run.row.metadata.check_mode,
        }
    }
}

impl RunScope {
    pub fn position(self) -> RunPosition {
        RunPosition::new(self.ordered_at, self.id)
    }
}

/// A run's place in the order of history. In a cursor it is an array of its two fields.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(from = "(i64, RunId)", into = "(i64, RunId)")]
pub struct RunPosition {
    pub ordered_at_ms: i64,
    pub id: RunId,
}

impl RunPosition {
    pub fn new(ordered_at: Time, id: RunId) -> Self {
        Self {
            ordered_at_ms: ordered_at.millis(),
            id,
        }
    }

    pub fn of(run: &Run) -> Self {
        Self::new(run.ordered_at, run.id)
    }

    /// Adds that the run `r` is older than this position. `time_column` is its `ordered_at`, or a copy of that.
    pub fn require_older(self, conditions: &mut Conditions, time_column: &str) {
        self.require_beyond(conditions, time_column, Direction::Backwards);
    }

    /// Adds that the run `r` comes after this position, for someone who goes through history in this direction.
    pub fn require_beyond(self, conditions: &mut Conditions, time_column: &str, direction: Direction) {
        let ordered_at = conditions.bind(self.ordered_at_ms);
        let id = conditions.bind(self.id);
        let beyond = direction.operator();
        conditions.add(format!("({time_column}, r.id) {beyond} ({ordered_at}, {id})"));
    }

    /// The position that someone who goes in this direction passes just before this one.
    pub fn just_before(self, direction: Direction) -> Self {
        let id = match direction {
            Direction::Forwards => self.id.0.saturating_sub(1),
            Direction::Backwards => self.id.0.saturating_add(1),
        };
        Self { id: RunId(id), ..self }
    }
}

impl From<(i64, RunId)> for RunPosition {
    fn from((ordered_at_ms, id): (i64, RunId)) -> Self {
        Self { ordered_at_ms, id }
    }
}

impl From<RunPosition> for (i64, RunId) {
    fn from(position: RunPosition) -> Self {
        (position.ordered_at_ms, position.id)
    }
}

#[derive(Clone, Copy)]
pub enum Direction {
    Forwards,
    Backwards,
}

impl Direction {
    /// The direction in which a list across runs goes through history.
    pub fn of(filter: &Filter) -> Self {
        if filter.is_oldest_first {
            Self::Forwards
        } else {
            Self::Backwards
        }
    }

    /// The comparison that is true of what comes later in this direction.
    pub fn operator(self) -> &'static str {
        match self {
            Self::Forwards => ">",
            Self::Backwards => "<",
        }
    }

    pub fn sql(self) -> &'static str {
        match self {
            Self::Forwards => "ASC",
            Self::Backwards => "DESC",
        }
    }
}

/// Which of a run's numbered parts to fetch.
#[derive(Clone, Copy)]
pub struct Window {
    /// The parts to fetch are those that come after this number, in the window's direction.
    pub after: Option<u32>,
    pub direction: Direction,
    pub limit: usize,
}

impl Window {
    pub const ALL: Self = Self::first(u32::MAX as usize);

    pub const fn first(limit: usize) -> Self {
        Self {
            after: None,
            direction: Direction::Forwards,
            limit,
        }
    }

    /// The parts that come after this number.
    pub fn after(number: u32, limit: usize) -> Self {
        Self {
            after: Some(number),
            ..Self::first(limit)
        }
    }

    /// The window of a page of one run's parts.
    pub fn of_page(paging: &Paging) -> Result<Self> {
        Ok(Self {
            after: paging.after()?,
            ..Self::first(paging.rows_to_fetch())
        })
    }

    /// Restricts `conditions` to this window of the run's rows in the table `alias`. Gives the query's WHERE, ORDER BY
    /// and LIMIT clauses.
    pub fn clauses(self, alias: &str, run: RunScope, conditions: &mut Conditions) -> String {
        conditions.compare(&format!("{alias}.run_key"), "=", run.key);
        if let Some(number) = self.after {
            conditions.compare(&format!("{alias}.number"), self.direction.operator(), number);
        }
        let limit = conditions.bind(self.limit as i64);
        format!(
            "WHERE {} ORDER BY {alias}.number {} LIMIT {limit}",
            conditions.clause(),
            self.direction.sql()
        )
    }
}

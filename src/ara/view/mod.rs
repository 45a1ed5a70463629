//! What each of ARA's objects is in playlog's tables. The aliases are those of the store's own queries.
//!
//! A text that ARA always has, and that a run's source does not reveal, is empty. ARA's command fails on a null.

mod field;
mod hosts;
mod playbooks;
mod tasks;

pub use field::{Comparison, Field, Kind};
pub use playbooks::STATUSES;
pub use tasks::{PLAY_STATUSES, RESULT_STATUSES};

use super::collection::Collection;
use super::error::Result;
use super::id::Key;
use crate::db::Row;
use crate::model::id::RunId;
use crate::model::status::Status;
use crate::model::status::Vocabulary;
use crate::store::count_column;
use crate::store::{Conditions, Reader, Select};

/// When the run `r` was last added to.
const RUN_UPDATED: &str = "CASE WHEN r.status = 'running' THEN r.heard_at ELSE r.last_at END";

/// What is known in advance of the objects that a query is for.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    pub run: Option<RunId>,
    pub number: Option<u32>,
    pub host_name: Option<&'a str>,
}

impl From<Key> for Scope<'_> {
    fn from(key: Key) -> Self {
        Self {
            run: Some(key.run),
            number: Some(key.number),
            host_name: None,
        }
    }
}

/// The objects of one collection that meet some conditions.
pub struct View {
    /// These follow `FROM runs r`.
    pub joins: String,
    /// The SQL for an object's number in its run.
    pub number: &'static str,
    pub fields: Vec<Field>,
    pub conditions: Conditions,
}

impl View {
    pub fn new(reader: &Reader, collection: Collection, scope: Scope) -> Self {
        let mut view = match collection {
            Collection::Playbooks => playbooks::playbooks(reader.dialect()),
            Collection::Labels => playbooks::labels(reader),
            Collection::Files => playbooks::files(),
            Collection::Records => playbooks::records(),
            Collection::Plays => tasks::plays(),
            Collection::Tasks => tasks::tasks(),
            Collection::Results => tasks::results(),
            Collection::Hosts => hosts::hosts(reader.dialect(), scope),
            Collection::LatestHosts => hosts::latest_hosts(reader, scope),
        };
        if let Some(run) = scope.run {
            view.conditions.compare("r.id", "=", run);
        }
        if let Some(number) = scope.number.filter(|_| collection != Collection::Playbooks) {
            view.conditions.compare(view.number, "=", number);
        }
        view
    }

    fn of(joins: impl Into<String>, number: &'static str, fields: Vec<Field>) -> Self {
        Self {
            joins: joins.into(),
            number,
            fields,
            conditions: Conditions::default(),
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    pub fn select(&self, reader: &mut Reader, columns: &str, ending: &str) -> Result<Vec<Row>> {
        let select = Select {
            columns,
            joins: &self.joins,
            conditions: self.conditions.clone(),
            ending,
        };
        Ok(reader.select(select)?)
    }
}

fn playbook_field() -> Field {
    Field::new("playbook", Kind::Number, "r.id").filtered(Comparison::Equal)
}

/// The fields of an object that has no times of its own.
fn times_of_run() -> [Field; 2] {
    [
        Field::new("created", Kind::Time, "r.started_at"),
        Field::new("updated", Kind::Time, RUN_UPDATED),
    ]
}

/// The fields of an object that starts and ends. `ended` is null while it goes on, or if its source has no times.
fn own_times(started: &str, ended: &str) -> [Field; 5] {
    [
        Field::new("started", Kind::Time, started),
        Field::new("ended", Kind::Time, ended),
        Field::new("duration", Kind::Duration, format!("({ended}) - ({started})")),
        Field::new("created", Kind::Time, started),
        Field::new("updated", Kind::Time, format!("coalesce({ended}, {RUN_UPDATED})")),
    ]
}

/// The number of results of the run, task or host with this alias.
fn result_count(alias: &str) -> String {
    let column_of = |&status: &Status| format!("{alias}.{}", count_column(status));
    let columns: Vec<_> = Status::ALL.iter().map(column_of).collect();
    columns.join(" + ")
}

//! Reads ARA's objects from its SQLite file. Later versions of ARA added columns, so those that a file lacks are read as
//! null.

use std::path::Path;

use serde_json::Value;

use super::objects::{File, Host, HostResult, Label, Play, Playbook, Record, Task};
use super::source::{AraSource, ResultsRead};
use super::values::{Compressed, stored_time};
use crate::db::{Driver, FromRow, open_foreign, row, values};
use crate::import::error::AraError;
use crate::import::python_json::parse_value;

type Result<T> = std::result::Result<T, AraError>;

/// A playbook's results are read in pages of this many, since each may be large.
const RESULTS_PER_PAGE: usize = 200;

row! {
    struct PlaybookRow {
        started: String,
        ended: Option<String>,
        status: String,
        arguments: Compressed,
        name: Option<String>,
        path: String,
        ansible_version: Option<String>,
        client_version: Option<String>,
        python_version: Option<String>,
        controller: Option<String>,
        user: Option<String>,
    }
}

row! {
    struct PlayRow {
        name: Option<String>,
        uuid: Option<String>,
        started: Option<String>,
    }
}

row! {
    struct TaskRow {
        id: i64,
        uuid: Option<String>,
        started: Option<String>,
        name: Option<String>,
        action: Option<String>,
        lineno: Option<u32>,
        handler: bool,
        tags: Compressed,
        /// This and `deprecations` are lists in JSON.
        warnings: Option<String>,
        deprecations: Option<String>,
    }
}

row! {
    struct TaskWithPath {
        path: Option<String>,
        task: TaskRow,
    }
}

row! {
    struct ResultRow {
        id: i64,
        task_id: i64,
        host_id: i64,
        status: String,
        ignore_errors: bool,
        changed: Option<bool>,
        started: Option<String>,
        ended: Option<String>,
        /// The ids of the delegates, joined by commas.
        delegated_to: Option<String>,
        content: Compressed,
    }
}

row! {
    struct RecordRow {
        key: String,
        value_type as "type": Option<String>,
        value: Compressed,
    }
}

row! {
    struct FileRow {
        path: String,
        contents: Compressed,
    }
}

row! {
    struct HostRow {
        id: i64,
        name: String,
        ok: Option<u32>,
        changed: Option<u32>,
        unreachable: Option<u32>,
        failed: Option<u32>,
        skipped: Option<u32>,
    }
}

row! {
    struct HostWithFacts {
        name: String,
        facts: Compressed,
    }
}

pub struct StoredPlaybook {
    pub playbook: Playbook,
    /// This is kept as it was written, since it identifies the run.
    pub started: String,
}

pub struct AraDatabase {
    driver: Box<dyn Driver>,
}

impl AraDatabase {
    pub fn open(path: &Path) -> Result<Self> {
        let driver = open_foreign(path)?;
        Ok(Self { driver })
    }

    /// Returns no ids if the database is not ARA's.
    pub fn playbook_ids(&mut self) -> Result<Vec<i64>> {
        if !self.has_table("django_migrations")? || !self.has_table("playbooks")? {
            return Ok(Vec::new());
        }
        Ok(self.driver.fetch_column("SELECT id FROM playbooks ORDER BY id", &[])?)
    }

    /// `id` must be one of [`Self::playbook_ids`].
    pub fn playbook(&mut self, id: i64) -> Result<StoredPlaybook> {
        let columns = self.select_list::<PlaybookRow>("playbooks")?;
        let sql = format!("SELECT {columns} FROM playbooks WHERE id = ?1");
        let row: PlaybookRow = self.driver.fetch_all(&sql, &values![id])?.swap_remove(0);

        let sql = "SELECT l.name FROM labels l JOIN playbooks_labels p ON p.label_id = l.id \
                   WHERE p.playbook_id = ?1 ORDER BY l.id";
        let labels: Vec<String> = self.driver.fetch_column(sql, &values![id])?;

        let playbook = Playbook {
            id,
            started: stored_time(Some(&row.started)),
            ended: stored_time(row.ended.as_deref()),
            status: row.status,
            arguments: row.arguments.to_json()?,
            name: row.name,
            labels: labels.into_iter().map(Label::Name).collect(),
            path: row.path,
            ansible_version: row.ansible_version,
            client_version: row.client_version,
            python_version: row.python_version,
            controller: row.controller,
            user: row.user,
            ..Playbook::default()
        };
        let started = row.started;
        Ok(StoredPlaybook { playbook, started })
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ?1";
        Ok(self.driver.fetch_value(sql, &values![name])?)
    }

    /// Lists the columns of `R` for a SELECT, with NULL in place of each one that `table` lacks.
    fn select_list<R: FromRow>(&mut self, table: &str) -> Result<String> {
        let sql = "SELECT name FROM pragma_table_info(?1)";
        let present: Vec<String> = self.driver.fetch_column(sql, &values![table])?;

        let mut columns = Vec::new();
        for name in R::column_names() {
            if present.iter().any(|column| column == name) {
                columns.push(format!("{table}.{name}"));
            } else {
                columns.push(format!("NULL AS {name}"));
            }
        }
        Ok(columns.join(", "))
    }

    /// Runs a query whose one parameter is the playbook's id, and makes an object of each row.
    fn objects<R: FromRow, T>(&mut self, sql: &str, playbook: i64, convert: fn(R) -> Result<T>) -> Result<Vec<T>> {
        let rows = self.driver.fetch_all(sql, &values![playbook])?;
        rows.into_iter().map(convert).collect()
    }
}

impl AraSource for AraDatabase {
    type Error = AraError;

    fn plays(&mut self, playbook: i64) -> Result<Vec<Play>> {
        let columns = self.select_list::<PlayRow>("plays")?;
        let sql = format!("SELECT {columns} FROM plays WHERE playbook_id = ?1 ORDER BY id");
        self.objects(&sql, playbook, |row: PlayRow| {
            Ok(Play {
                name: row.name,
                uuid: row.uuid.and_then(|text| text.parse().ok()),
                started: stored_time(row.started.as_deref()),
            })
        })
    }

    fn tasks(&mut self, playbook: i64) -> Result<Vec<Task>> {
        let columns = self.select_list::<TaskRow>("tasks")?;
        let sql = format!(
            "SELECT f.path, {columns} FROM tasks LEFT JOIN files f ON f.id = file_id \
             WHERE tasks.playbook_id = ?1 ORDER BY tasks.id"
        );
        self.objects(&sql, playbook, |TaskWithPath { path, task }| {
            Ok(Task {
                id: task.id,
                uuid: task.uuid.and_then(|text| text.parse().ok()),
                path,
                name: task.name,
                action: task.action,
                lineno: task.lineno,
                handler: task.handler,
                tags: task.tags.to_json()?,
                started: stored_time(task.started.as_deref()),
                warnings: parse_value(&task.warnings.unwrap_or_default()),
                deprecations: parse_value(&task.deprecations.unwrap_or_default()),
                ..Task::default()
            })
        })
    }

    fn hosts(&mut self, playbook: i64) -> Result<Vec<Host>> {
        let columns = HostRow::select_list("hosts");
        let sql = format!("SELECT {columns} FROM hosts WHERE playbook_id = ?1 ORDER BY id");
        self.objects(&sql, playbook, |row: HostRow| {
            Ok(Host {
                id: row.id,
                name: row.name,
                ok: row.ok,
                changed: row.changed,
                unreachable: row.unreachable,
                failed: row.failed,
                skipped: row.skipped,
                facts: Value::Null,
            })
        })
    }

    fn host(&mut self, id: i64) -> Result<Host> {
        let sql = "SELECT name, facts FROM hosts WHERE id = ?1";
        let row: Option<HostWithFacts> = self.driver.fetch_first(sql, &values![id])?;
        let row = row.ok_or(AraError::MissingHost(id))?;
        Ok(Host {
            name: row.name,
            facts: row.facts.to_json()?,
            ..Host::default()
        })
    }

    fn results(&mut self, playbook: i64, read: ResultsRead) -> Result<Vec<HostResult>> {
        let delegates = if self.has_table("results_delegated_to")? {
            "(SELECT group_concat(l.host_id) FROM results_delegated_to l WHERE l.result_id = results.id)"
        } else {
            "NULL"
        };
        let sql = format!(
            "SELECT id, task_id, host_id, status, ignore_errors, changed, started, ended, content, \
                    {delegates} AS delegated_to \
             FROM results WHERE playbook_id = ?1 AND id > {} ORDER BY id LIMIT {RESULTS_PER_PAGE}",
            read.last_id
        );
        self.objects(&sql, playbook, |row: ResultRow| {
            let delegates = row.delegated_to.unwrap_or_default();
            Ok(HostResult {
                id: row.id,
                task: row.task_id,
                host: row.host_id,
                delegated_to: delegates.split(',').filter_map(|id| id.parse().ok()).collect(),
                status: row.status,
                ignore_errors: row.ignore_errors,
                changed: row.changed.into(),
                started: stored_time(row.started.as_deref()),
                ended: stored_time(row.ended.as_deref()),
                content: row.content.to_json()?,
            })
        })
    }

    fn records(&mut self, playbook: i64) -> Result<Vec<Record>> {
        let columns = self.select_list::<RecordRow>("records")?;
        let sql = format!("SELECT {columns} FROM records WHERE playbook_id = ?1 ORDER BY id");
        self.objects(&sql, playbook, |row: RecordRow| {
            Ok(Record {
                key: row.key,
                value_type: row.value_type,
                value: row.value.to_json()?,
            })
        })
    }

    fn files(&mut self, playbook: i64) -> Result<Vec<File>> {
        let sql = "SELECT f.path, c.contents FROM files f JOIN file_contents c ON c.id = f.content_id \
                   WHERE f.playbook_id = ?1 ORDER BY f.id";
        self.objects(sql, playbook, |row: FileRow| {
            Ok(File {
                path: row.path,
                content: row.contents.to_text()?,
            })
        })
    }

    fn lends_hosts(&mut self, playbook: i64, _: &[Host]) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM hosts h JOIN results r ON h.id = r.host_id \
                                  WHERE h.playbook_id = ?1 AND r.playbook_id <> ?1)";
        Ok(self.driver.fetch_value(sql, &values![playbook])?)
    }
}

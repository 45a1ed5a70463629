//! The queries of ARA's tables, and their rows. Later versions of ARA added columns, so those that a file lacks are
//! read as null.

use std::path::Path;

use super::values::{Compressed, StoredTime};
use crate::db::{Driver, FromRow, Result, open_foreign, row, values};

/// A playbook's results are read in pages of this many, since each may be large.
const RESULTS_PER_PAGE: usize = 200;

row! {
    pub struct PlaybookRow {
        pub id: i64,
        /// This is kept as it was written, since it identifies the run.
        pub started: String,
        pub ended: StoredTime,
        pub status: String,
        pub arguments: Compressed,
        pub name: Option<String>,
        pub path: String,
        pub ansible_version: Option<String>,
        pub python_version: Option<String>,
        pub controller: Option<String>,
        pub user: Option<String>,
    }
}

row! {
    pub struct PlayRow {
        pub name: Option<String>,
        pub started: StoredTime,
    }
}

row! {
    pub struct TaskRow {
        pub id: i64,
        pub started: StoredTime,
        pub name: Option<String>,
        pub action: Option<String>,
        pub line as "lineno": Option<u32>,
        pub handler: bool,
        pub tags: Compressed,
        /// This and `deprecations` are lists in JSON.
        pub warnings: Option<String>,
        pub deprecations: Option<String>,
    }
}

row! {
    pub struct TaskWithPath {
        pub path: Option<String>,
        pub task: TaskRow,
    }
}

row! {
    pub struct ResultRow {
        pub id: i64,
        pub task_id: i64,
        pub host: String,
        pub status: String,
        pub ignore_errors: bool,
        pub changed: Option<bool>,
        pub started: StoredTime,
        pub ended: StoredTime,
        pub delegated_to: Option<String>,
        pub content: Compressed,
        pub host_facts: Compressed,
    }
}

row! {
    pub struct RecordRow {
        pub key: String,
        pub value: Compressed,
    }
}

row! {
    pub struct FileRow {
        pub path: String,
        pub contents: Compressed,
    }
}

row! {
    pub struct HostRow {
        pub name: String,
        pub ok: Option<u32>,
        pub changed: Option<u32>,
        pub unreachable: Option<u32>,
        pub failed: Option<u32>,
        pub skipped: Option<u32>,
    }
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
        self.driver.fetch_column("SELECT id FROM playbooks ORDER BY id", &[])
    }

    /// `id` must be one of [`Self::playbook_ids`].
    pub fn playbook(&mut self, id: i64) -> Result<PlaybookRow> {
        let columns = self.select_list::<PlaybookRow>("playbooks")?;
        let sql = format!("SELECT {columns} FROM playbooks WHERE id = ?1");
        let mut rows = self.driver.fetch_all(&sql, &values![id])?;
        Ok(rows.swap_remove(0))
    }

    pub fn labels(&mut self, playbook_id: i64) -> Result<Vec<String>> {
        let sql = "SELECT l.name FROM labels l JOIN playbooks_labels p ON p.label_id = l.id \
                   WHERE p.playbook_id = ?1 ORDER BY p.id";
        self.driver.fetch_column(sql, &values![playbook_id])
    }

    pub fn plays(&mut self, playbook_id: i64) -> Result<Vec<PlayRow>> {
        let sql = "SELECT name, started FROM plays WHERE playbook_id = ?1 ORDER BY id";
        self.driver.fetch_all(sql, &values![playbook_id])
    }

    pub fn tasks(&mut self, playbook_id: i64) -> Result<Vec<TaskWithPath>> {
        let columns = self.select_list::<TaskRow>("tasks")?;
        let sql = format!(
            "SELECT f.path, {columns} FROM tasks LEFT JOIN files f ON f.id = file_id \
             WHERE tasks.playbook_id = ?1 ORDER BY tasks.id"
        );
        self.driver.fetch_all(&sql, &values![playbook_id])
    }

    /// The next page of the playbook's results after the one with the id `after_id`. It is empty at the end.
    pub fn results_after(&mut self, playbook_id: i64, after_id: i64) -> Result<Vec<ResultRow>> {
        let delegates = if self.has_table("results_delegated_to")? {
            "(SELECT group_concat(d.name, ', ') FROM results_delegated_to l JOIN hosts d ON d.id = l.host_id \
              WHERE l.result_id = r.id)"
        } else {
            "NULL"
        };
        let sql = format!(
            "SELECT r.id, r.task_id, h.name AS host, r.status, r.ignore_errors, r.changed, r.started, r.ended, \
                    {delegates} AS delegated_to, r.content, h.facts AS host_facts \
             FROM results r JOIN hosts h ON h.id = r.host_id \
             WHERE r.playbook_id = ?1 AND r.id > ?2 ORDER BY r.id LIMIT {RESULTS_PER_PAGE}"
        );
        self.driver.fetch_all(&sql, &values![playbook_id, after_id])
    }

    pub fn records(&mut self, playbook_id: i64) -> Result<Vec<RecordRow>> {
        let sql = "SELECT key, value FROM records WHERE playbook_id = ?1 ORDER BY id";
        self.driver.fetch_all(sql, &values![playbook_id])
    }

    pub fn files(&mut self, playbook_id: i64) -> Result<Vec<FileRow>> {
        let sql = "SELECT f.path, c.contents FROM files f JOIN file_contents c ON c.id = f.content_id \
                   WHERE f.playbook_id = ?1 ORDER BY f.id";
        self.driver.fetch_all(sql, &values![playbook_id])
    }

    /// Whether any host row has results of both this playbook and another, as when one command ran several playbooks.
    pub fn shares_hosts(&mut self, playbook_id: i64) -> Result<bool> {
        let sql = "SELECT EXISTS (SELECT 1 FROM results r JOIN hosts h ON h.id = r.host_id \
                                  WHERE r.playbook_id = ?1 AND h.playbook_id <> ?1) \
                       OR EXISTS (SELECT 1 FROM hosts h JOIN results r ON h.id = r.host_id \
                                  WHERE h.playbook_id = ?1 AND r.playbook_id <> ?1)";
        self.driver.fetch_value(sql, &values![playbook_id])
    }

    /// The playbook's hosts that have any counter above zero.
    pub fn counted_hosts(&mut self, playbook_id: i64) -> Result<Vec<HostRow>> {
        let sql = "SELECT name, ok, changed, unreachable, failed, skipped FROM hosts \
                   WHERE playbook_id = ?1 AND ok + changed + unreachable + failed + skipped > 0";
        self.driver.fetch_all(sql, &values![playbook_id])
    }

    fn has_table(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ?1";
        self.driver.fetch_value(sql, &values![name])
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
}

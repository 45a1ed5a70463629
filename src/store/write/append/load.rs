//! Reads the stored tasks, hosts and results that a batch will change, and no others.

use std::collections::BTreeSet;

use super::{Host, PendingAppend, RecordName, ResultCount, Task};
use crate::db::{Driver, FromRow, row, values};
use crate::model::event::{Event, Record};
use crate::store::error::Result;
use crate::store::rows::columns::RunKey;
use crate::store::rows::parts::{HostRow, RecordRow, ResultRow, TaskRow};
use crate::store::write::batch::{BatchEvent, PreparedEvent};

/// The hosts of a larger run are looked up by name, which also reads those of any run that began at the same time.
const MAX_SCANNED_HOSTS: u32 = 200;

/// What some events refer to. It may include parts that those same events add.
#[derive(Default)]
struct References<'a> {
    tasks: BTreeSet<u32>,
    host_names: BTreeSet<&'a str>,
    amended_results: BTreeSet<u32>,
    updated_records: Vec<&'a Record>,
    has_recap: bool,
}

impl<'a> References<'a> {
    fn of(events: &'a [BatchEvent]) -> Self {
        let mut references = Self::default();
        for event in events {
            references.add(&event.content);
        }
        references
    }

    fn add(&mut self, event: &'a PreparedEvent) {
        match event {
            PreparedEvent::Result(result) => {
                self.tasks.insert(result.task);
                self.host_names.insert(&result.host);
            }
            PreparedEvent::Other(event) => match event.as_ref() {
                Event::TaskEnd(end) => {
                    self.tasks.insert(end.task);
                }
                Event::Amend(amend) => {
                    self.amended_results.insert(amend.result);
                }
                Event::RecordUpdate(record) => self.updated_records.push(record),
                Event::Recap(_) => self.has_recap = true,
                _ => {}
            },
            PreparedEvent::TaskStart { .. } | PreparedEvent::File { .. } | PreparedEvent::Selection(_) => {}
        }
    }
}

row! {
    struct NamedTask {
        row: TaskRow,
        name: Option<String>,
        action: Option<String>,
    }
}

impl<'a> PendingAppend<'a> {
    pub(super) fn load_affected_rows(
        &mut self,
        db: &mut dyn Driver,
        key: RunKey,
        events: &'a [BatchEvent],
    ) -> Result<()> {
        let mut references = References::of(events);

        self.load_amended_results(db, key, &references.amended_results)?;
        for result in self.changes.amended_results.values() {
            references.tasks.insert(result.task);
        }
        self.load_tasks(db, key, &references.tasks)?;
        for record in references.updated_records {
            if let Some(number) = RecordRow::number_of(db, key, record)? {
                self.changes.record_numbers.insert(RecordName::of(record), number);
            }
        }

        let needs_all_hosts = self.run.has_recap() || references.has_recap;
        self.load_hosts(db, key, (!needs_all_hosts).then_some(references.host_names))
    }

    /// Loads the named hosts and those of the amended results. With no names it loads all, as a recap's check needs.
    fn load_hosts(&mut self, db: &mut dyn Driver, key: RunKey, names: Option<BTreeSet<&str>>) -> Result<()> {
        let select = format!("SELECT {} FROM run_hosts h", HostRow::select_list("h"));
        let mut hosts: Vec<HostRow>;
        if let Some(names) = names {
            // The sum keeps the primary key from being used, which would read all of the run's hosts.
            let run_key = if self.run.parts.hosts > MAX_SCANNED_HOSTS {
                "h.run_key + 0"
            } else {
                "h.run_key"
            };
            let sql = format!("{select} WHERE {run_key} = ?1 AND h.started_at = ?2 AND h.name IN");
            hosts = db.fetch_all_in(&sql, &values![key, self.run.ordered_at()], names)?;

            let numbers = self.changes.amended_results.values().map(|result| result.host);
            let sql = format!("{select} WHERE h.run_key = ?1 AND h.number IN");
            hosts.extend(db.fetch_all_in(&sql, &values![key], numbers)?);
        } else {
            hosts = db.fetch_all(&format!("{select} WHERE h.run_key = ?1"), &values![key])?;
        }
        for row in hosts {
            self.add_stored_host(row);
        }
        Ok(())
    }

    fn load_amended_results(&mut self, db: &mut dyn Driver, key: RunKey, numbers: &BTreeSet<u32>) -> Result<()> {
        let stored_numbers = numbers.range(..=self.stored_result_count).copied();
        let sql = format!(
            "SELECT {} FROM results x WHERE x.run_key = ?1 AND x.number IN",
            ResultRow::select_list("x")
        );
        for row in db.fetch_all_in::<ResultRow>(&sql, &values![key], stored_numbers)? {
            let count = ResultCount {
                task: row.task,
                host: row.host,
                counted: row.counted(),
            };
            self.changes.amended_results.insert(row.number, count);
        }
        Ok(())
    }

    fn load_tasks(&mut self, db: &mut dyn Driver, key: RunKey, numbers: &BTreeSet<u32>) -> Result<()> {
        let stored_numbers = numbers.range(..=self.run.parts.tasks).copied();
        let sql = format!(
            "SELECT {}, (SELECT k.name FROM task_kinds k WHERE k.id = t.kind_id) AS name, \
                 (SELECT k.action FROM task_kinds k WHERE k.id = t.kind_id) AS action \
             FROM tasks t WHERE t.run_key = ?1 AND t.number IN",
            TaskRow::select_list("t")
        );
        for NamedTask { row, name, action } in db.fetch_all_in(&sql, &values![key], stored_numbers)? {
            let task = Task::new(row, name.as_deref(), action.as_deref());
            self.changes.tasks.insert(task.row.number, task);
        }
        Ok(())
    }

    fn add_stored_host(&mut self, row: HostRow) {
        self.changes.host_numbers.insert(row.name.clone(), row.number);
        let host = Host {
            number: row.number,
            totals: row.totals(),
            name: row.name,
        };
        self.changes.hosts.insert(host.number, host);
    }
}

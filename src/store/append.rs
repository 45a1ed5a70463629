//! The one write path. A batch is first applied in memory, which finds any fault before a row is written.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashMapExt};

use super::batch::{Batch, Change, ResultRow, Step};
use super::blocks::{self, MOST_LOOSE};
use super::columns::AsJson;
use super::rollups::{HostRow, TaskRow};
use super::run_row::RunRow;
use super::search::{self, RUN_ERROR, SHARING_SPAN};
use super::shared::Wanted;
use super::{Error, Result};
use crate::db::{Driver, Value, values};
use crate::model::event::{Amend, Event, RecapRows, RunStart};
use crate::model::limits::DIFFERENCES_PER_RUN;
use crate::model::recap::{CountedResult, HostTotals, verdict};
use crate::model::status::{Ending, RunStatus, Source, Status, TimeSource};
use crate::model::time::Time;
use crate::query::words::terms;

const RESULT_COLUMNS: &str = "number, task_no, host_no, status, changed, unreachable, facts, item_count, retry_count, \
    start_ms, end_ms, message_no, text_back, detail_no, has_diff, delegated_to";

/// Each new row begins with this, in place of the key that a new run gets only when it is saved.
const KEY: Value = Value::Null;

/// Where a result is counted, and as what.
#[derive(Clone, Copy)]
struct Entry {
    task: u32,
    host: u32,
    counted: CountedResult,
}

/// A run with a batch applied, not yet written.
pub struct Appended<'a> {
    pub run: RunRow,
    batch: &'a Batch,
    arguments: Option<&'a serde_json::Value>,
    are_labels_changed: bool,
    shared: Wanted<'a>,
    tasks: BTreeMap<u32, TaskRow>,
    /// The search terms of each task's name.
    task_terms: HashMap<u32, String>,
    /// Rows for the search index.
    texts: Vec<(u32, String)>,
    hosts: BTreeMap<u32, HostRow>,
    host_numbers: HashMap<String, u32>,
    stored_results: u32,
    new_results: Vec<(Entry, &'a ResultRow)>,
    amended: BTreeMap<u32, Entry>,
    plays: Vec<Value>,
    notices: Vec<Value>,
    records: Vec<Value>,
    files: Vec<Value>,
}

impl<'a> Appended<'a> {
    /// Reads what the batch touches and applies the events that are new. Writes nothing.
    pub fn new(db: &mut dyn Driver, run: RunRow, batch: &'a Batch) -> Result<Self> {
        let steps = &batch.steps[batch.steps.partition_point(|step| step.seq <= run.acked_seq)..];
        if steps.first().is_some_and(|step| step.seq != run.acked_seq + 1) {
            return Err(Error::Gap { acked: run.acked_seq });
        }
        let mut this = Self {
            stored_results: run.counts.total() as u32,
            run,
            batch,
            arguments: None,
            are_labels_changed: false,
            shared: Wanted::default(),
            tasks: BTreeMap::new(),
            task_terms: HashMap::new(),
            texts: Vec::new(),
            hosts: BTreeMap::new(),
            host_numbers: HashMap::new(),
            new_results: Vec::new(),
            amended: BTreeMap::new(),
            plays: Vec::new(),
            notices: Vec::new(),
            records: Vec::new(),
            files: Vec::new(),
        };
        if this.run.is_saved() {
            this.load(db, steps)?;
        }
        for step in steps {
            if this.run.ending.is_none() {
                this.apply(step).map_err(|reason| Error::BadEvent {
                    line: step.line,
                    reason,
                })?;
            }
            this.run.acked_seq = step.seq;
        }
        this.judge();
        Ok(this)
    }

    fn load(&mut self, db: &mut dyn Driver, steps: &[Step]) -> Result<()> {
        let (mut tasks, mut hosts, mut amended) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
        let mut needs_all_hosts = self.run.has_recap();
        for step in steps {
            match &step.change {
                Change::Result(result) => drop((tasks.insert(result.task), hosts.insert(&*result.host))),
                Change::Other(event) => match &**event {
                    Event::TaskEnd(end) => drop(tasks.insert(end.task)),
                    Event::Amend(amend) => drop(amended.insert(amend.result)),
                    Event::Recap(_) => needs_all_hosts = true,
                    _ => {}
                },
                Change::Task(..) | Change::File(..) => {}
            }
        }
        let key = values![self.run.key];
        let amended: Vec<_> = amended
            .range(..=self.stored_results)
            .map(|&number| number.into())
            .collect();
        let sql = "SELECT number, task_no, host_no, status, changed, unreachable FROM results WHERE run_key = ?1 AND number IN";
        for mut row in db.query_in(sql, &key, &amended)? {
            let (number, task, host, status) = (row.take()?, row.take()?, row.take()?, row.take()?);
            let counted = CountedResult {
                status,
                changed: row.take::<Option<bool>>()? == Some(true),
                unreachable: row.take()?,
            };
            self.amended.insert(number, Entry { task, host, counted });
            tasks.insert(task);
            needs_all_hosts = true;
        }
        let tasks: Vec<_> = tasks
            .range(..=self.run.parts.tasks)
            .map(|&number| number.into())
            .collect();
        let sql = format!(
            "SELECT {}, (SELECT k.name FROM task_kinds k WHERE k.id = kind_id) FROM tasks \
             WHERE run_key = ?1 AND number IN",
            TaskRow::columns()
        );
        for mut row in db.query_in(&sql, &key, &tasks)? {
            let task = TaskRow::take(&mut row)?;
            self.task_terms
                .insert(task.number, terms(row.take::<Option<String>>()?.as_deref()));
            self.tasks.insert(task.number, task);
        }
        let sql = format!("SELECT {} FROM run_hosts WHERE run_key = ?1", HostRow::columns(""));
        let rows = if needs_all_hosts {
            db.query(&sql, &key)?
        } else {
            let names: Vec<_> = hosts.into_iter().map(Value::from).collect();
            db.query_in(
                &format!("{sql} AND started_at = ?2 AND name IN"),
                &values![self.run.key, self.run.started_at],
                &names,
            )?
        };
        for mut row in rows {
            let host = HostRow::take(&mut row)?;
            self.host_numbers.insert(host.name.clone(), host.number);
            self.hosts.insert(host.number, host);
        }
        Ok(())
    }

    fn apply(&mut self, step: &'a Step) -> std::result::Result<(), String> {
        match &step.change {
            Change::Task(task, kind_id) => {
                if !(1..=self.run.parts.plays).contains(&task.play) {
                    return Err(format!("there is no play {} yet", task.play));
                }
                let number = next(&mut self.run.parts.tasks);
                let (play, check_mode, started_at) = (task.play, task.check_mode, self.saw(task.at));
                let row = TaskRow {
                    number,
                    play,
                    kind_id: *kind_id,
                    check_mode,
                    started_at,
                    ..TaskRow::default()
                };
                self.tasks.insert(number, row);
                self.task_terms.insert(number, terms(task.kind.name.as_deref()));
                self.shared.kinds.insert(*kind_id, &task.kind);
            }
            Change::Result(result) => self.add_result(result)?,
            Change::File(path, file) => {
                self.files
                    .extend(values![KEY, next(&mut self.run.parts.files), &**path, &file.digest[..]]);
                self.shared.files.insert(&file.digest, file);
            }
            Change::Other(event) => self.apply_event(event, step.seq)?,
        }
        Ok(())
    }

    fn apply_event(&mut self, event: &'a Event, seq: u32) -> std::result::Result<(), String> {
        match event {
            Event::RunStart(start) if seq == 1 => self.start(start),
            Event::RunStart(_) => return Err("run_start may only be a run's first event".into()),
            Event::RunUpdate(metadata) => {
                self.are_labels_changed |= !metadata.labels.is_empty();
                self.run.metadata.merge((**metadata).clone());
            }
            Event::PlayStart(play) => {
                let (number, at) = (next(&mut self.run.parts.plays), self.saw(play.at));
                self.plays.extend(values![
                    KEY,
                    number,
                    play.name.as_deref(),
                    play.host_pattern.as_deref(),
                    play.batch,
                    at
                ]);
            }
            Event::TaskEnd(end) => self.task(end.task)?.ended_at = self.saw(Some(end.at)),
            Event::Amend(amend) => self.amend(amend)?,
            Event::Notice(notice) => {
                let number = next(&mut self.run.parts.notices);
                self.notices
                    .extend(values![KEY, number, &*notice.level, notice.at, &*notice.text]);
            }
            Event::Record(record) => {
                let (number, value) = (
                    next(&mut self.run.parts.records),
                    record.value.as_ref().map(|json| json.get()),
                );
                self.records
                    .extend(values![KEY, number, &*record.key, record.host.as_deref(), value]);
            }
            Event::Recap(rows) => self.take_recap(rows),
            Event::RunEnd(end) => {
                self.run.ended_at = self.saw(end.at);
                self.run.ending = Some(end.ending);
                self.run.error.clone_from(&end.error);
                self.texts.push((RUN_ERROR, terms(end.error.as_deref())));
            }
            // A batch holds the first three as changes of their own.
            Event::TaskStart(_) | Event::Result(_) | Event::File(_) | Event::Unknown => {}
        }
        Ok(())
    }

    fn start(&mut self, start: &'a RunStart) {
        self.run.source = start.source.unwrap_or(Source::Callback);
        if let Some(at) = start.at {
            (self.run.started_at, self.run.last_at) = (at, at);
            self.run.time_source = start.time_source.unwrap_or(TimeSource::Run);
        }
        self.run.metadata.merge(start.metadata.clone());
        self.arguments = start.arguments.as_ref();
        self.are_labels_changed = !start.metadata.labels.is_empty();
    }

    fn saw(&mut self, time: Option<Time>) -> Option<Time> {
        self.run.last_at = self.run.last_at.max(time?);
        time
    }

    fn task(&mut self, number: u32) -> std::result::Result<&mut TaskRow, String> {
        self.tasks
            .get_mut(&number)
            .ok_or_else(|| format!("there is no task {number} yet"))
    }

    fn host(&mut self, name: &str) -> &mut HostRow {
        let number = self.host_numbers.get(name).copied().unwrap_or_else(|| {
            let number = next(&mut self.run.parts.hosts);
            self.host_numbers.insert(name.to_owned(), number);
            number
        });
        let new = || HostRow {
            number,
            name: name.to_owned(),
            has_facts: false,
            account: HostTotals::default(),
        };
        self.hosts.entry(number).or_insert_with(new)
    }

    fn add_result(&mut self, result: &'a ResultRow) -> std::result::Result<(), String> {
        let number = self.stored_results + self.new_results.len() as u32 + 1;
        self.saw(result.started_at.max(result.ended_at));
        let task = self.task(result.task)?;
        task.first_result.get_or_insert(number);
        task.last_result = Some(number);
        task.retried += u32::from(result.retry_count > 0);
        task.ended_at = task.ended_at.max(result.ended_at);
        let host = self.host(&result.host);
        host.has_facts |= result.facts;
        let entry = Entry {
            task: result.task,
            host: host.number,
            counted: result.counted,
        };
        self.count(entry, 1);
        self.new_results.push((entry, result));
        Ok(())
    }

    fn count(&mut self, Entry { task, host, counted }: Entry, step: i64) {
        *self.run.counts.of(counted.status) += step;
        self.tasks
            .entry(task)
            .and_modify(|task| *task.counts.of(counted.status) += step);
        self.hosts
            .entry(host)
            .and_modify(|host| host.account.tally.add(counted, step));
    }

    fn amend(&mut self, amend: &Amend) -> std::result::Result<(), String> {
        let entry = match amend.result.checked_sub(self.stored_results + 1) {
            Some(index) => self.new_results.get_mut(index as usize).map(|(entry, _)| entry),
            None => self.amended.get_mut(&amend.result),
        };
        let entry = entry.ok_or_else(|| format!("there is no result {} yet", amend.result))?;
        let before = *entry;
        entry.counted.status = amend.status;
        let after = *entry;
        self.count(before, -1);
        self.count(after, 1);
        Ok(())
    }

    fn take_recap(&mut self, rows: &RecapRows) {
        for (name, &recap) in &rows.hosts {
            let account = &mut self.host(name).account;
            (account.recap, account.carried) = (Some(recap), rows.carried.get(name).copied());
        }
        // Provisional: `judge` follows.
        self.run.recap_check = verdict(&[]);
    }

    /// Settles the run's status and recap check. With a recap, every host is loaded.
    fn judge(&mut self) {
        let (run, hosts) = (&mut self.run, self.hosts.values());
        let version = run.metadata.ansible_version.as_deref();
        let has_failed = if run.has_recap() {
            let mut differences: Vec<_> = hosts
                .clone()
                .flat_map(|host| host.account.differences(&host.name, version))
                .collect();
            run.recap_check = verdict(&differences);
            differences.truncate(DIFFERENCES_PER_RUN);
            run.recap_differences = differences;
            hosts.map(|host| host.account.status(version)).any(Status::went_wrong)
        } else {
            run.counts.failed + run.counts.unreachable > 0
        };
        run.status = match run.ending {
            None if !run.has_recap() => run.status,
            Some(Ending::Aborted) if !run.has_recap() => RunStatus::Aborted,
            _ if has_failed => RunStatus::Failed,
            _ => RunStatus::Succeeded,
        };
    }

    pub fn write(mut self, db: &mut dyn Driver) -> Result<RunRow> {
        let (results, messages, blocks) = self.result_rows();
        let Self { mut run, .. } = self;
        let merges = run.ending.is_some() || run.loose_blocks >= MOST_LOOSE;
        let loose_blocks = if merges {
            std::mem::take(&mut run.loose_blocks)
        } else {
            0
        };
        run.save(db)?;
        if let Some(arguments) = self.arguments {
            db.execute(
                "UPDATE runs SET arguments = ?1 WHERE run_key = ?2",
                &values![AsJson(arguments), run.key],
            )?;
        }
        if self.are_labels_changed {
            run.save_labels(db)?;
        }
        for (table, columns, rows) in [
            ("plays", "number, name, host_pattern, batch, started_at", self.plays),
            ("results", RESULT_COLUMNS, results),
            ("messages", "number, text", messages),
            ("blocks", "number, data", blocks),
            ("notices", "number, level, at, text", self.notices),
            ("records", "number, name, host, value", self.records),
            ("run_files", "number, path, digest", self.files),
        ] {
            db.insert_all(table, &format!("run_key, {columns}"), &keyed(run.key, columns, rows))?;
        }
        if loose_blocks > 1 {
            blocks::merge_last(db, run.key, loose_blocks)?;
        }
        for (number, entry) in self.amended {
            let sql = "UPDATE results SET status = ?1 WHERE run_key = ?2 AND number = ?3";
            db.execute(sql, &values![entry.counted.status, run.key, number])?;
        }
        let version = run.metadata.ansible_version.as_deref();
        let hosts = self.hosts.values().flat_map(|host| {
            [KEY]
                .into_iter()
                .chain(host.values())
                .chain(values![run.started_at, host.account.status(version)])
        });
        for (table, columns, rows) in [
            (
                "tasks",
                TaskRow::columns(),
                self.tasks
                    .values()
                    .flat_map(|task| [KEY].into_iter().chain(task.values()))
                    .collect(),
            ),
            (
                "run_hosts",
                format!("{}, started_at, status", HostRow::columns("")),
                hosts.collect(),
            ),
        ] {
            db.upsert_all(table, &format!("run_key, {columns}"), &keyed(run.key, &columns, rows))?;
        }
        search::add(db, run.key, self.texts)?;
        self.shared.save(db)?;
        Ok(run)
    }

    /// Rows of results, messages and blocks. A partly repeated batch leaves out what only its old events use.
    fn result_rows(&mut self) -> (Vec<Value>, Vec<Value>, Vec<Value>) {
        let mut results = Vec::with_capacity(self.new_results.len() * (1 + RESULT_COLUMNS.split(',').count()));
        let (mut messages, mut blocks) = (Vec::new(), Vec::new());
        let mut message_numbers = vec![None; self.batch.messages.len()];
        let mut block_numbers = vec![None; self.batch.blocks.len()];
        let (mut text_numbers, start) = (HashMap::new(), self.run.started_at);
        let since_start = |time: Time| time.millis() - start.millis();
        for (number, (entry, result)) in (self.stored_results + 1..).zip(&self.new_results) {
            let text = text_numbers.entry((entry.task, result.text)).or_insert(number);
            if *text == number || number - *text >= SHARING_SPAN {
                *text = number;
                self.texts.push((
                    number,
                    self.task_terms[&entry.task].clone() + &self.batch.texts[result.text],
                ));
            }
            let message = result.message.map(|index| {
                *message_numbers[index].get_or_insert_with(|| {
                    messages.extend(values![
                        KEY,
                        next(&mut self.run.parts.messages),
                        &*self.batch.messages[index]
                    ]);
                    self.run.parts.messages
                })
            });
            let detail = result.detail.map(|(index, line)| {
                line + *block_numbers[index].get_or_insert_with(|| {
                    let (block, first) = (&self.batch.blocks[index], self.run.parts.details + 1);
                    blocks.extend(values![KEY, first, &block.data[..]]);
                    self.run.parts.details += block.line_count;
                    self.run.loose_blocks += 1;
                    first
                })
            });
            results.extend(values![
                KEY,
                number,
                entry.task,
                entry.host,
                entry.counted.status,
                result.changed,
                entry.counted.unreachable,
                result.facts,
                result.item_count,
                result.retry_count,
                result.started_at.map(since_start),
                result.ended_at.map(since_start),
                message,
                number - *text,
                detail,
                result.has_diff,
                result.delegated_to.as_deref(),
            ]);
        }
        (results, messages, blocks)
    }
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count
}

fn keyed(key: i64, columns: &str, mut rows: Vec<Value>) -> Vec<Value> {
    rows.iter_mut()
        .step_by(1 + columns.split(',').count())
        .for_each(|place| *place = key.into());
    rows
}

//! An ARA 1.x SQLite database. Its columns came with its versions, so those that a file lacks are read as null.

use std::collections::{BTreeMap, HashMap};
use std::io::{self, Read};
use std::path::Path;

use flate2::read::ZlibDecoder;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::draft::{Blindness, FoundRun};
use super::hooks::{HookRun, object, task_kind, text, utc};
use super::payload::{JsonScanner, Payload};
use super::{Error, InputMetadata, Sink};
use crate::db::{self, Chore, Driver, Row, open_foreign, values};
use crate::model::event::{Event, File, Notice, PlayStart, RecapRows, Record, TaskKind, TaskResult};
use crate::model::limits::{DETAIL_BYTES, MIB};
use crate::model::recap::Recap;
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{Ending, Source, Status};
use crate::model::time::Time;

/// One compressed value, unpacked.
const VALUE_BYTES: u64 = 64 * MIB as u64;
const RESULTS_PER_STEP: usize = 200;
/// ARA has an option to keep these, but they often hold secrets.
const WITHHELD_ARGUMENTS: [&str; 2] = ["extra_vars", "module_args"];

pub fn is_sqlite(head: &[u8]) -> bool {
    head.starts_with(b"SQLite format 3\0")
}

/// A consistent copy of a database that may be in use, whose latest rows may be in its WAL.
pub fn snapshot(path: &Path) -> io::Result<NamedTempFile> {
    let copy = NamedTempFile::new()?;

    open_foreign(path)
        .and_then(|mut db| db.do_chore(Chore::BackUp(copy.path())))
        .map_err(io::Error::other)?;
    Ok(copy)
}

pub fn read<E>(mut input: impl Read, setting: &InputMetadata, sink: Sink<E>) -> Result<(), Error<E>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("ara.sqlite");
    io::copy(&mut input, &mut std::fs::File::create(&path)?)?;
    let unreadable = |error| Error::Invalid(format!("cannot read it as an ARA 1.x database: {error}"));
    let mut ara = Ara(open_foreign(&path).map_err(unreadable)?);
    if !ara.has_table("django_migrations").map_err(unreadable)? || !ara.has_table("playbooks").map_err(unreadable)? {
        return Ok(());
    }
    for id in ara
        .0
        .column("SELECT id FROM playbooks ORDER BY id", &[])
        .map_err(unreadable)?
    {
        sink(ara.run(id, setting).map_err(unreadable)??).map_err(Error::Sink)?;
    }
    Ok(())
}

struct Ara(Box<dyn Driver>);

type Timeline = Vec<(Option<Time>, Start)>;

enum Start {
    Play(PlayStart),
    Task(i64),
}

impl Ara {
    fn has_table(&mut self, name: &str) -> db::Result<bool> {
        self.0.value(
            "SELECT count(*) FROM sqlite_schema WHERE type = 'table' AND name = ?1",
            &values![name],
        )
    }

    /// The named columns, with NULL for those that the table lacks.
    fn columns(&mut self, table: &str, wanted: &str) -> db::Result<String> {
        let present: Vec<String> = self
            .0
            .column("SELECT name FROM pragma_table_info(?1)", &values![table])?;
        let column = |name: &str| {
            if present.iter().any(|has| has == name) {
                format!("{table}.{name}")
            } else {
                "NULL".into()
            }
        };
        Ok(wanted.split_whitespace().map(column).collect::<Vec<_>>().join(", "))
    }

    fn run(&mut self, id: i64, setting: &InputMetadata) -> db::Result<io::Result<FoundRun>> {
        let columns = "started ended status arguments name path ansible_version python_version controller user";
        let sql = format!(
            "SELECT {} FROM playbooks WHERE id = ?1",
            self.columns("playbooks", columns)?
        );
        let mut row = self.0.query(&sql, &values![id])?.swap_remove(0);
        let (started, ended_at, status): (String, _, String) = (row.take()?, take_time(&mut row)?, row.take()?);
        let mut arguments = take_json(&mut row)?;
        let list = |key: &str| serde_json::from_value::<Vec<String>>(arguments[key].clone()).ok();
        let (name, path): (_, String) = (row.take()?, row.take()?);
        let mut metadata = RunMetadata {
            name,
            playbook: Some(path.clone())
                .filter(|path| !path.ends_with("__adhoc_playbook__") && !path.starts_with("Ad-Hoc")),
            ansible_version: row.take()?,
            python_version: row.take()?,
            controller: row.take()?,
            user: row.take()?,
            inventory: list("inventory").map(|sources| sources.join(",")),
            host_limit: text(&arguments, "/subset"),
            tags: list("tags"),
            skip_tags: list("skip_tags"),
            check_mode: arguments["check"].as_bool(),
            ..RunMetadata::default()
        };
        let labels = "SELECT l.name FROM labels l JOIN playbooks_labels p ON p.label_id = l.id WHERE p.playbook_id = ?1 ORDER BY p.id";
        metadata.add_labels(self.0.column(labels, &values![id])?);
        for key in WITHHELD_ARGUMENTS {
            arguments
                .get_mut(key)
                .into_iter()
                .for_each(|value| *value = "(withheld)".into());
        }
        let mut run = HookRun::new(Source::Ara);
        let start = &mut run.draft.start;
        (start.at, start.metadata, start.arguments) = (utc(&started), metadata, Some(arguments));
        self.results(id, &mut run)?;
        self.attachments(id, &mut run)?;
        if matches!(&*status, "completed" | "failed") {
            match self.recap(id)? {
                Some(rows) => run.draft.recap(rows, Blindness::default()),
                None if status == "completed" => run.draft.forgive_failures(),
                None => {}
            }
            run.draft.end(Ending::Finished, ended_at, None);
            run.draft.fingerprint.tail = 1;
        }
        Ok(run.draft.finish(setting, id as u64, &path, Some(&started)))
    }

    /// ARA files every `serial` batch under the first, so plays, tasks and results are put back in order by time.
    fn results(&mut self, id: i64, run: &mut HookRun) -> db::Result<()> {
        let (starts, kinds) = self.starts(id, run)?;
        let mut starts = starts.into_iter().peekable();
        let begin = |run: &mut HookRun, (at, start)| match start {
            Start::Play(play) => run.play(play),
            Start::Task(task) => run.task(&task.to_string(), kinds[&task].clone(), at),
        };
        let delegates = match self.has_table("results_delegated_to")? {
            true => {
                "(SELECT group_concat(d.name, ', ') FROM results_delegated_to l JOIN hosts d ON d.id = l.host_id WHERE l.result_id = r.id)"
            }
            false => "NULL",
        };
        let sql = format!(
            "SELECT r.id, r.task_id, h.name, r.status, r.ignore_errors, r.changed, r.started, r.ended, {delegates}, r.content, h.facts \
             FROM results r JOIN hosts h ON h.id = r.host_id WHERE r.playbook_id = ?1 AND r.id > ?2 ORDER BY r.id LIMIT {RESULTS_PER_STEP}"
        );
        let mut after = 0_i64;
        loop {
            let rows = self.0.query(&sql, &values![id, after])?;
            if rows.is_empty() {
                starts.for_each(|start| begin(run, start));
                return Ok(());
            }
            for mut row in rows {
                after = row.take()?;
                let task: i64 = row.take()?;
                let outline = take_outline(&mut row)?;
                while let Some(start) = starts.next_if(|(at, _)| *at <= outline.at.max(outline.started_at)) {
                    begin(run, start);
                }
                let kind = kinds.get(&task).cloned().unwrap_or_default();
                let mut payload = object(take_json(&mut row)?);
                // With result content switched off, ARA still keeps a host's facts.
                if kind
                    .action
                    .as_deref()
                    .is_some_and(|action| action.ends_with("setup") || action.ends_with("gather_facts"))
                {
                    let facts = object(take_json(&mut row)?);
                    if !facts.is_empty() && !outline.status.went_wrong() && outline.status != Status::Skipped {
                        payload.entry("ansible_facts").or_insert(facts.into());
                    }
                }
                run.task(&task.to_string(), kind, outline.started_at);
                run.result(&task.to_string(), outline, payload);
            }
        }
    }

    fn starts(&mut self, id: i64, run: &mut HookRun) -> db::Result<(Timeline, HashMap<i64, TaskKind>)> {
        let (mut starts, mut kinds) = (Vec::new(), HashMap::new());
        for mut row in self.0.query(
            "SELECT name, started FROM plays WHERE playbook_id = ?1 ORDER BY id",
            &values![id],
        )? {
            let (name, at) = (row.take()?, take_time(&mut row)?);
            starts.push((
                at,
                Start::Play(PlayStart {
                    name,
                    at,
                    ..PlayStart::default()
                }),
            ));
        }
        let columns = self.columns(
            "tasks",
            "id started name action lineno handler tags warnings deprecations",
        )?;
        let sql = format!(
            "SELECT f.path, {columns} FROM tasks LEFT JOIN files f ON f.id = file_id WHERE tasks.playbook_id = ?1 ORDER BY tasks.id"
        );
        for mut row in self.0.query(&sql, &values![id])? {
            let (path, task, at) = (row.take()?, row.take()?, take_time(&mut row)?);
            let named = task_kind(row.take()?, None);
            let (action, line, handler) = (row.take()?, row.take()?, row.take()?);
            let tags = serde_json::from_value(take_json(&mut row)?).ok();
            kinds.insert(
                task,
                TaskKind {
                    action,
                    path,
                    line,
                    handler,
                    tags,
                    ..named
                },
            );
            starts.push((at, Start::Task(task)));
            for level in ["warning", "deprecation"] {
                let listed = row
                    .take::<Option<String>>()?
                    .and_then(|json| serde_json::from_str::<Vec<Value>>(&json).ok());
                let texts = listed
                    .into_iter()
                    .flatten()
                    .filter_map(|notice| text(&notice, "").or_else(|| text(&notice, "/msg")));
                texts.for_each(|text| {
                    run.draft.notice(Notice {
                        level: level.into(),
                        text,
                        at,
                    })
                });
            }
        }
        starts.sort_by_key(|(at, _)| *at);
        Ok((starts, kinds))
    }

    fn attachments(&mut self, id: i64, run: &mut HookRun) -> db::Result<()> {
        for mut row in self.0.query(
            "SELECT key, value FROM records WHERE playbook_id = ?1 ORDER BY id",
            &values![id],
        )? {
            let (key, value) = (row.take()?, Payload::from_value(&take_json(&mut row)?).json);
            run.draft.event(Event::Record(Record { key, host: None, value }));
        }
        let files = "SELECT f.path, c.contents FROM files f JOIN file_contents c ON c.id = f.content_id WHERE f.playbook_id = ?1 ORDER BY f.id";
        for mut row in self.0.query(files, &values![id])? {
            let (path, content) = (row.take()?, take_text(&mut row)?);
            if content.len() <= DETAIL_BYTES / 4 && !content.starts_with("Not saved by ARA") {
                run.draft.event(Event::File(File { path, content }));
            }
        }
        Ok(())
    }

    /// `None` where ARA's counters are not this playbook's recap: playbooks of one command share their host rows.
    fn recap(&mut self, id: i64) -> db::Result<Option<RecapRows>> {
        let is_shared = "SELECT EXISTS (SELECT 1 FROM results r JOIN hosts h ON h.id = r.host_id WHERE r.playbook_id = ?1 AND h.playbook_id <> ?1) \
                         OR EXISTS (SELECT 1 FROM hosts h JOIN results r ON h.id = r.host_id WHERE h.playbook_id = ?1 AND r.playbook_id <> ?1)";
        if self.0.value(is_shared, &values![id])? {
            return Ok(None);
        }
        let sql = "SELECT name, ok, changed, unreachable, failed, skipped FROM hosts \
                   WHERE playbook_id = ?1 AND ok + changed + unreachable + failed + skipped > 0";
        let mut hosts = BTreeMap::new();
        for mut row in self.0.query(sql, &values![id])? {
            let (name, ok, changed, unreachable) = (row.take()?, row.take()?, row.take()?, row.take()?);
            hosts.insert(
                name,
                Recap {
                    ok,
                    changed,
                    unreachable,
                    failed: row.take()?,
                    skipped: row.take()?,
                    ..Recap::default()
                },
            );
        }
        Ok((!hosts.is_empty()).then(|| RecapRows {
            hosts,
            ..RecapRows::default()
        }))
    }
}

fn take_outline(row: &mut Row) -> db::Result<TaskResult> {
    let (host, word, is_ignored): (_, String, _) = (row.take()?, row.take()?, row.take()?);
    let status = match &*word {
        "failed" | "unreachable" if is_ignored => Status::Ignored,
        "ignored" => Status::Ignored,
        "failed" => Status::Failed,
        "unreachable" => Status::Unreachable,
        "skipped" => Status::Skipped,
        "changed" => Status::Changed,
        _ => Status::Ok,
    };
    Ok(TaskResult {
        unreachable: word == "unreachable",
        changed: row.take()?,
        started_at: take_time(row)?,
        at: take_time(row)?,
        delegated_to: row.take()?,
        ..TaskResult::new(0, host, status)
    })
}

fn take_time(row: &mut Row) -> db::Result<Option<Time>> {
    Ok(row.take::<Option<String>>()?.and_then(|text| utc(&text)))
}

fn take_text(row: &mut Row) -> db::Result<String> {
    let (packed, mut bytes) = (row.take::<Option<Vec<u8>>>()?.unwrap_or_default(), Vec::new());
    if !packed.is_empty() {
        let read = ZlibDecoder::new(&packed[..]).take(VALUE_BYTES).read_to_end(&mut bytes);
        read.map_err(|error| db::Error::Failed(format!("a compressed value is damaged: {error}")))?;
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn take_json(row: &mut Row) -> db::Result<Value> {
    let (text, mut compact) = (take_text(row)?, Vec::new());
    if !text.starts_with('{') {
        return Ok(serde_json::from_str(&text).unwrap_or_default());
    }
    JsonScanner::default().scan(&text, &mut compact);
    let parsed = serde_json::from_slice(&compact);
    Ok(parsed
        .or_else(|_| serde_json::from_str(Payload::from_json(compact).text()))
        .unwrap_or_default())
}

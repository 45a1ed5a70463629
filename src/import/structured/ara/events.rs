//! What each of ARA's objects is as an event. An import and a recording through ARA's API both use this.

use serde_json::Value;

use super::objects::{self, Host, HostResult, Playbook, Task, label_names};
use crate::import::draft::{MAX_NOTICE_BYTES, finish_result};
use crate::import::messages::{AD_HOC_PLAYBOOK, Level, new_notice};
use crate::import::payload::Payload;
use crate::import::structured::fields::{into_object, text_at};
use crate::import::structured::includes::counted_results;
use crate::import::structured::result::{ResultDict, fill_result};
use crate::import::structured::run::TASK_NOT_SET;
use crate::import::task_kind::kind_from_name;
use crate::model::event::{FORMAT, File, Notice, PlayStart, Record, RunStart, TaskKind, TaskResult};
use crate::model::limits::{MAX_DETAIL_BYTES, shorten};
use crate::model::recap::Recap;
use crate::model::run_metadata::{AD_HOC_PATH_START, RunMetadata, is_ara_placeholder};
use crate::model::status::{Source, Status};
use crate::model::time::Time;

const MAX_FILE_BYTES: usize = MAX_DETAIL_BYTES / 4;
/// ARA has an option to keep these arguments, but they often hold secrets.
const WITHHELD_ARGUMENTS: [&str; 2] = ["extra_vars", "module_args"];

pub fn run_start(playbook: &Playbook) -> RunStart {
    let mut arguments = playbook.arguments.clone();
    for name in WITHHELD_ARGUMENTS {
        if let Some(value) = arguments.get_mut(name)
            && !value.as_str().is_some_and(is_ara_placeholder)
        {
            *value = Value::from("(withheld)");
        }
    }
    RunStart {
        format: Some(FORMAT),
        source: Some(Source::Ara),
        at: playbook.started.time(),
        metadata: run_metadata(playbook),
        arguments: Payload::from_value(&arguments).fields().map(Value::Object),
        ..RunStart::default()
    }
}

fn run_metadata(playbook: &Playbook) -> RunMetadata {
    let arguments = &playbook.arguments;
    let list_argument = |name: &str| serde_json::from_value::<Vec<String>>(arguments[name].clone()).ok();
    let is_ad_hoc = playbook.path.ends_with(AD_HOC_PLAYBOOK) || playbook.path.starts_with(AD_HOC_PATH_START);
    let mut metadata = RunMetadata {
        name: playbook.given_name(),
        playbook: if is_ad_hoc { None } else { Some(playbook.path.clone()) },
        ansible_version: playbook.ansible_version.clone(),
        python_version: playbook.python_version.clone(),
        callback_version: playbook.client_version.clone(),
        controller: playbook.controller.clone(),
        user: playbook.user.clone(),
        inventory: list_argument("inventory").map(|sources| sources.join(",")),
        host_limit: text_at(arguments, "/subset"),
        tags: list_argument("tags"),
        skip_tags: list_argument("skip_tags"),
        check_mode: arguments["check"].as_bool(),
        ..RunMetadata::default()
    };
    metadata.add_labels(label_names(&playbook.labels));
    metadata
}

pub fn play_start(play: objects::Play) -> PlayStart {
    PlayStart {
        name: play.name,
        uuid: play.uuid,
        at: play.started.time(),
        ..PlayStart::default()
    }
}

pub fn task_kind(task: &Task) -> TaskKind {
    TaskKind {
        action: task.action.clone(),
        path: task.path.clone(),
        line: task.lineno,
        handler: task.handler,
        tags: task.tags.as_array().map(|tags| tags.iter().map(tag_text).collect()),
        ..kind_from_name(task.name.clone())
    }
}

/// YAML reads a tag such as `2024` as a number.
fn tag_text(tag: &Value) -> String {
    tag.as_str().map_or_else(|| tag.to_string(), str::to_owned)
}

/// The warnings and deprecations of the task that has this number.
pub fn notices(task: &Task, number: Option<u32>, at: Option<Time>) -> Vec<Notice> {
    let mut notices = Vec::new();
    for (level, list) in [
        (Level::Warning, &task.warnings),
        (Level::Deprecation, &task.deprecations),
    ] {
        for entry in list.as_array().into_iter().flatten() {
            if let Some(text) = text_at(entry, "").or_else(|| text_at(entry, "/msg")) {
                let notice = new_notice(level, shorten(&text, MAX_NOTICE_BYTES), at);
                notices.push(Notice { task: number, ..notice });
            }
        }
    }
    notices
}

/// A result, and the dictionary from which the rest of it is still to be filled in.
pub struct UnfilledResult {
    pub result: TaskResult,
    pub dict: ResultDict,
}

impl UnfilledResult {
    pub fn new(sent: HostResult, host: String, mut delegates: Vec<String>) -> Self {
        // A loop names its delegate once for each item.
        delegates.sort();
        delegates.dedup();

        let result = TaskResult {
            unreachable: sent.status == "unreachable",
            changed: sent.changed.as_bool(),
            started_at: sent.started.time(),
            at: sent.ended.time(),
            delegated_to: (!delegates.is_empty()).then(|| delegates.join(", ")),
            ..TaskResult::new(TASK_NOT_SET, host, result_status(&sent))
        };
        let mut dict = match sent.content {
            Value::Null => ResultDict::new(),
            Value::Object(dict) => dict,
            other => ResultDict::from_iter([("content".to_owned(), other)]),
        };
        if let Some(facts) = dict.get_mut("ansible_facts") {
            remove_placeholders(facts);
        }
        Self { result, dict }
    }

    /// Puts facts that ARA has kept with the host into the result that gathered them.
    pub fn add_facts(&mut self, mut facts: Value) {
        remove_placeholders(&mut facts);
        let facts = into_object(facts);
        if !facts.is_empty() {
            self.dict.insert("ansible_facts".to_owned(), Value::Object(facts));
        }
    }

    /// The results that the recap counts for this one, ready to be events of a task with this module.
    pub fn into_results(mut self, module: &str) -> Vec<TaskResult> {
        fill_result(&mut self.result, self.dict, module);
        let mut results = counted_results(self.result, module);
        results.iter_mut().for_each(finish_result);
        results
    }
}

fn remove_placeholders(facts: &mut Value) {
    if let Value::Object(facts) = facts {
        facts.retain(|_, value| !value.as_str().is_some_and(is_ara_placeholder));
    }
}

fn result_status(result: &HostResult) -> Status {
    match result.status.as_str() {
        "failed" | "unreachable" if result.ignore_errors => Status::Ignored,
        "ignored" => Status::Ignored,
        "failed" => Status::Failed,
        "unreachable" => Status::Unreachable,
        "skipped" => Status::Skipped,
        "changed" => Status::Changed,
        _ => Status::Ok,
    }
}

/// A host's row of the recap. A host that was only a delegate has none, and nor has any before the end.
pub fn recap_row(host: &Host) -> Option<Recap> {
    let counters = [host.ok, host.changed, host.unreachable, host.failed, host.skipped];
    let is_counted = counters.into_iter().flatten().any(|count| count > 0);
    is_counted.then_some(Recap {
        ok: host.ok.or(Some(0)),
        changed: host.changed.or(Some(0)),
        unreachable: host.unreachable.or(Some(0)),
        failed: host.failed.or(Some(0)),
        skipped: host.skipped.or(Some(0)),
        // ARA does not keep these two.
        rescued: None,
        ignored: None,
    })
}

pub fn record(record: objects::Record) -> Record {
    Record {
        key: record.key,
        host: None,
        value: Payload::from_value(&record.value).json,
        value_type: record.value_type,
    }
}

/// Returns `None` if the content is too large, or is not the file's.
pub fn file(file: objects::File) -> Option<File> {
    let objects::File { path, content } = file;
    let is_kept = content.len() <= MAX_FILE_BYTES && !is_ara_placeholder(&content);
    is_kept.then_some(File { path, content })
}

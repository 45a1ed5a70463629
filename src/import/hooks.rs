//! What the structured sources share: each holds Ansible's own result dictionaries, as a callback received them.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::draft::{Doubt, Draft};
use super::payload::Payload;
use crate::model::event::{Event, Item, Json, PlayStart, TaskEnd, TaskKind, TaskResult, TaskStart};
use crate::model::fingerprint::line_digest;
use crate::model::recap::Recap;
use crate::model::status::{Source, Status};
use crate::model::time::Time;

/// A run whose tasks are known by Ansible's ids, which come again in each batch, handler flush and free host.
pub struct HookRun {
    pub draft: Draft,
    play: Option<u32>,
    tasks: HashMap<String, OpenTask>,
}

struct OpenTask {
    number: u32,
    kind: TaskKind,
    hosts: HashSet<String>,
}

impl HookRun {
    pub fn new(source: Source) -> Self {
        Self {
            draft: Draft::new(source),
            play: None,
            tasks: HashMap::new(),
        }
    }

    pub fn has_plays(&self) -> bool {
        self.play.is_some()
    }

    pub fn play(&mut self, play: PlayStart) {
        self.mark(&format!("play {}", play.name.as_deref().unwrap_or_default()));
        self.play = Some(self.draft.play(play));
        self.tasks.clear();
    }

    /// Starts the task unless this play has already met it.
    pub fn task(&mut self, id: &str, kind: TaskKind, at: Option<Time>) {
        if !self.tasks.contains_key(id) {
            self.start_task(id, kind, at);
        }
    }

    fn start_task(&mut self, id: &str, kind: TaskKind, at: Option<Time>) {
        self.mark(&format!("task {}", kind.name.as_deref().unwrap_or_default()));
        let play = *self.play.get_or_insert_with(|| self.draft.play(PlayStart::default()));
        let number = self.draft.task(TaskStart {
            play,
            at,
            check_mode: None,
            kind: kind.clone(),
        });
        self.tasks.insert(
            id.to_owned(),
            OpenTask {
                number,
                kind,
                hosts: HashSet::new(),
            },
        );
    }

    pub fn end_task(&mut self, id: &str, at: Time) {
        if let Some(task) = self.tasks.get(id) {
            self.draft.event(Event::TaskEnd(TaskEnd { task: task.number, at }));
        }
    }

    fn mark(&mut self, what: &str) {
        self.draft.fingerprint.add_line(line_digest(what));
    }

    /// `outline` has the host, status and times. The task must have been started.
    pub fn result(&mut self, id: &str, mut outline: TaskResult, mut payload: Map<String, Value>) {
        let Some(task) = self.tasks.get(id) else { return };
        let action = task
            .kind
            .action
            .as_deref()
            .or(payload.get("action").and_then(Value::as_str))
            .unwrap_or_default();
        let action = action.rsplit('.').next().unwrap_or_default().to_owned();
        let doubt = match &*action {
            "include_tasks" | "include" => Some(Doubt::TaskInclude),
            "include_role" => Some(Doubt::Uncounted),
            _ => None,
        };
        if task.hosts.contains(&outline.host) && doubt.is_none() {
            self.start_task(id, task.kind.clone(), outline.started_at);
        }
        self.mark(&format!("{} {}", outline.host, outline.status));
        let Some(task) = self.tasks.get_mut(id) else { return };
        task.hosts.insert(outline.host.clone());
        outline.task = task.number;
        let turns = payload
            .get_mut("results")
            .and_then(Value::as_array_mut)
            .filter(|turns| turns.iter().any(is_turn));
        let turns = turns.map(std::mem::take).unwrap_or_default();
        if !turns.is_empty() {
            payload.shift_remove("results");
        }
        outline.items = turns
            .into_iter()
            .map(|turn| item(turn, outline.status, &mut outline.cut))
            .collect();
        outline.facts = matches!(&*action, "setup" | "gather_facts") && payload.contains_key("ansible_facts");
        outline.changed = payload.get("changed").and_then(Value::as_bool).or(outline.changed);
        outline.delegated_to = outline.delegated_to.or_else(|| delegate(&payload));
        if outline.status == Status::Ok && outline.changed == Some(true) {
            outline.status = Status::Changed;
        }
        if !payload.is_empty() {
            outline.payload = cleaned(payload, &mut outline.cut);
        }
        if doubt.is_none() || !matches!(outline.status, Status::Ok | Status::Changed) || outline.items.is_empty() {
            let doubt = doubt.filter(|_| outline.status == Status::Ok);
            return self.draft.result(outline, doubt);
        }
        // The recap counts a looped include once for each file.
        for item in outline.items.into_iter().filter(|item| item.status != Status::Skipped) {
            let each = TaskResult::new(outline.task, outline.host.clone(), Status::Ok);
            let (started_at, at) = (outline.started_at, outline.at);
            self.draft.result(
                TaskResult {
                    changed: Some(false),
                    started_at,
                    at,
                    items: vec![item],
                    ..each
                },
                doubt,
            );
        }
    }
}

/// Some modules return a list named `results` of their own.
fn is_turn(value: &Value) -> bool {
    [
        "ansible_loop_var",
        "_ansible_item_result",
        "_ansible_item_label",
        "item",
        "censored",
    ]
    .iter()
    .any(|key| value.get(key).is_some())
}

pub fn status_of(payload: &Map<String, Value>) -> Status {
    let flags = [
        ("unreachable", Status::Unreachable),
        ("failed", Status::Failed),
        ("skipped", Status::Skipped),
        ("changed", Status::Changed),
    ];
    flags
        .into_iter()
        .find(|(key, _)| payload.get(*key) == Some(&Value::Bool(true)))
        .map_or(Status::Ok, |(_, status)| status)
}

fn item(turn: Value, loop_status: Status, is_cut: &mut bool) -> Item {
    let payload = object(turn);
    let variable = payload
        .get("ansible_loop_var")
        .and_then(Value::as_str)
        .unwrap_or("item");
    let label = payload.get("_ansible_item_label").or(payload.get(variable));
    // From 2.21 a loop's items have lost their flags by the time that a callback sees them.
    let status = match status_of(&payload) {
        Status::Ok if loop_status == Status::Skipped || payload.contains_key("skip_reason") => Status::Skipped,
        Status::Ok | Status::Changed if loop_status.went_wrong() && payload.contains_key("exception") => Status::Failed,
        flagged => flagged,
    };
    Item {
        label: label.map(|label| label.as_str().map_or_else(|| label.to_string(), str::to_owned)),
        status,
        changed: payload.get("changed").and_then(Value::as_bool),
        delegated_to: delegate(&payload),
        diff: None,
        payload: cleaned(payload, is_cut),
    }
}

fn delegate(payload: &Map<String, Value>) -> Option<String> {
    let variables = payload.get("_ansible_delegated_vars")?;
    text(variables, "/ansible_delegated_host").or_else(|| text(variables, "/ansible_host"))
}

fn cleaned(mut payload: Map<String, Value>, is_cut: &mut bool) -> Option<Json> {
    payload.retain(|key, _| !key.starts_with("_ansible_"));
    if let Some(Value::Object(facts)) = payload.get_mut("ansible_facts") {
        facts.shift_remove("ansible_env");
    }
    let payload = Payload::from_value(&payload.into());
    *is_cut |= payload.is_cut;
    payload.json
}

/// `path` is Ansible's `file:line`.
pub fn task_kind(name: Option<String>, path: Option<&str>) -> TaskKind {
    let role = name
        .as_deref()
        .and_then(|name| name.split_once(" : ").or(name.split_once(" | ")));
    let role = role.map(|(role, _)| role.to_owned()).filter(|role| !role.contains(' '));
    let place = path
        .and_then(|path| path.rsplit_once(':'))
        .and_then(|(file, line)| Some((file.to_owned(), line.parse().ok()?)));
    let (path, line) = place.unzip();
    TaskKind {
        name,
        role,
        path,
        line,
        ..TaskKind::default()
    }
}

/// `counter` gives a counter by the name that Ansible's statistics use for it.
pub fn recap_row(counter: impl Fn(&str) -> Option<u64>) -> Recap {
    let count = |name| counter(name).and_then(|count| count.try_into().ok());
    Recap {
        ok: count("ok"),
        changed: count("changed"),
        unreachable: count("unreachable").or(count("dark")),
        failed: count("failures"),
        skipped: count("skipped"),
        rescued: count("rescued"),
        ignored: count("ignored"),
    }
}

pub fn object(value: Value) -> Map<String, Value> {
    if let Value::Object(fields) = value {
        fields
    } else {
        Map::new()
    }
}

pub fn take(value: &mut Value, pointer: &str) -> Value {
    value.pointer_mut(pointer).map(Value::take).unwrap_or_default()
}

pub fn text(value: &Value, pointer: &str) -> Option<String> {
    value
        .pointer(pointer)?
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

/// These sources write UTC, with or without saying so.
pub fn utc(text: &str) -> Option<Time> {
    text.parse::<jiff::Timestamp>()
        .ok()
        .map(Time::from)
        .or_else(|| Time::local(text.parse().ok()?, &jiff::tz::TimeZone::UTC))
}

pub fn time(value: &Value, pointer: &str) -> Option<Time> {
    utc(value.pointer(pointer)?.as_str()?)
}

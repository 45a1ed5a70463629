//! Tells which source some JSON is from by its shape, and splits it into the parts that readers take.

use crate::import::json_file::{Damage, JsonFile, Node};

/// A list of documents, such as Zuul's, is read. Lists inside such a list are read to this depth, as `jq -s` makes them.
const MAX_LIST_DEPTH: usize = 2;
const KNOWN_ARTIFACT_VERSIONS: [&str; 2] = ["1.", "2."];

pub enum JsonPart<'a> {
    /// The `json` callback's document, or one playbook of Zuul's `job-output.json`.
    Playbook(Node<'a>),
    /// One line of the `jsonl` callback.
    CallbackEvent(Node<'a>),
    NavigatorArtifact(Node<'a>),
    /// An event of ansible-runner or AWX.
    JobEvent {
        node: Node<'a>,
        is_from_page: bool,
    },
    /// One of ansible-runner's reports of how a job stands.
    JobStatus(Node<'a>),
    /// This follows the events of a page from AWX's API.
    PageEnd(Page),
    /// JSON that is Ansible's by its keys, but cannot be read.
    Unreadable(Unreadable),
}

pub struct Page {
    pub line: u64,
    /// How many events all the pages have together.
    pub count: Option<u64>,
    /// Whether another page follows, if this one says.
    pub has_next: Option<bool>,
}

pub enum Unreadable {
    /// The parts before the damage have been given already.
    Damaged(Damage),
    UnknownShape {
        line: u64,
        reason: &'static str,
    },
}

/// Gives each part of `file` to `visit`. Returns false if it has none, because it is from none of the sources.
pub fn visit_parts(file: &JsonFile, visit: &mut dyn FnMut(JsonPart)) -> bool {
    let mut has_parts = false;
    let mut visit = |part: JsonPart| {
        has_parts = true;
        visit(part);
    };
    for document in file.documents() {
        visit_value(document.node, 0, &mut visit);
        if let Some(damage) = document.damage {
            visit(JsonPart::Unreadable(Unreadable::Damaged(damage)));
        }
    }
    if let Some(damage) = file.take_failure() {
        visit(JsonPart::Unreadable(Unreadable::Damaged(damage)));
    }
    has_parts
}

fn visit_value(node: Node, list_depth: usize, visit: &mut dyn FnMut(JsonPart)) {
    if node.is_list() && list_depth < MAX_LIST_DEPTH {
        for element in node.elements() {
            visit_value(element, list_depth + 1, visit);
        }
        return;
    }

    let [plays, stats, results, hook, event, counter, runner_ident] = node.fields([
        "plays",
        "stats",
        "results",
        "_event",
        "event",
        "counter",
        "runner_ident",
    ]);
    if hook.is_none() && is_about_playbook(node, plays, stats) {
        match document_with_plays(node, plays) {
            Ok(part) => visit(part),
            // Damage is reported by itself, and may be why the shape is not known.
            Err(_) if !node.is_whole => {}
            Err(reason) => visit(JsonPart::Unreadable(Unreadable::UnknownShape {
                line: node.line,
                reason,
            })),
        }
    } else if let Some(events) = results.filter(|results| holds_job_events(*results)) {
        visit_page(node, events, visit);
    } else if !node.is_whole {
        // Half an event is of no use.
    } else if hook.is_some() {
        visit(JsonPart::CallbackEvent(node));
    } else if event.is_some() && counter.is_some() {
        let is_from_page = false;
        visit(JsonPart::JobEvent { node, is_from_page });
    } else if runner_ident.is_some() {
        visit(JsonPart::JobStatus(node));
    }
}

/// Other programs have the keys `plays` and `stats` too, so it takes a second sign.
fn is_about_playbook(document: Node, plays: Option<Node>, stats: Option<Node>) -> bool {
    let first_play = plays.and_then(|plays| plays.elements().next());
    if first_play.is_some_and(|play| has_any_field(play, ["play", "tasks", "__play_name"])) {
        return true;
    }
    let has_other_key = || has_any_field(document, ["custom_stats", "trusted", "status_color"]);
    match (plays, stats) {
        (None, None) => false,
        (Some(_), Some(_)) => true,
        _ => has_other_key(),
    }
}

fn has_any_field<const N: usize>(object: Node, names: [&str; N]) -> bool {
    object.fields(names).iter().any(Option::is_some)
}

/// Returns the reason if the document is of no known shape.
fn document_with_plays<'a>(document: Node<'a>, plays: Option<Node<'a>>) -> Result<JsonPart<'a>, &'static str> {
    let unknown = "its plays are not those of the json callback, Zuul or ansible-navigator";
    let plays = plays.filter(Node::is_list).ok_or(unknown)?;

    let [stats, stdout, version] = document.fields(["stats", "stdout", "version"]);
    let is_artifact = match plays.elements().next() {
        Some(first_play) => match first_play.fields(["play", "play_uuid", "__play_name"]) {
            [Some(play), ..] if play.is_object() => false,
            [_, Some(_), _] | [_, _, Some(_)] => true,
            _ => return Err(unknown),
        },
        None if stats.is_some() => false,
        None if stdout.is_some() => true,
        None => return Err(unknown),
    };
    if !is_artifact {
        return Ok(JsonPart::Playbook(document));
    }

    if let Some(version) = version.and_then(Node::text)
        && !KNOWN_ARTIFACT_VERSIONS.iter().any(|known| version.starts_with(known))
    {
        return Err("it is an ansible-navigator artifact whose version is neither 1 nor 2");
    }
    Ok(JsonPart::NavigatorArtifact(document))
}

fn holds_job_events(results: Node) -> bool {
    let Some(first) = results.elements().next() else {
        return false;
    };
    first.fields(["counter", "event"]).iter().all(Option::is_some)
}

fn visit_page(page: Node, events: Node, visit: &mut dyn FnMut(JsonPart)) {
    for node in events.elements().filter(|node| node.is_whole) {
        let is_from_page = true;
        visit(JsonPart::JobEvent { node, is_from_page });
    }

    let [count, next] = page.fields(["count", "next"]);
    visit(JsonPart::PageEnd(Page {
        line: page.last_line,
        count: count.and_then(|count| count.value().as_u64()),
        has_next: next.map(|next| next.value().is_string()),
    }));
}

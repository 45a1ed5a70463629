//! The templates, and the words and links that they are given to write with. Everything that they print is escaped.

use std::sync::LazyLock;

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{Environment, Error, ErrorKind, Output, State, Value, context};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;

use crate::model::run_metadata::RunMetadata;
use crate::model::status::{RunStatus, Vocabulary};
use crate::model::time::Time;
use crate::phrasing;
use crate::phrasing::message::{headline, useful_part};
use crate::query::search::Search;

pub const STYLE: &str = include_str!("assets/style.css");
pub const SCRIPT: &str = include_str!("assets/script.js");

macro_rules! embedded {
    ($($name:literal)+) => { [$((concat!($name, ".html"), include_str!(concat!("templates/", $name, ".html")))),+] };
}

static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| {
    let mut templates = Environment::new();
    templates.set_syntax(
        minijinja::syntax::SyntaxConfig::builder()
            .trim_blocks(true)
            .lstrip_blocks(true)
            .build()
            .expect("the syntax is the usual one"),
    );
    let sources = embedded!(
        "layout" "parts" "forms" "run_layout" "run_parts" "result_parts" "problem" "sign_in" "upload" "upload_form"
        "runs" "search" "task_history" "insights" "hosts" "host" "facts" "result" "file"
        "run" "run_tasks" "run_results" "run_hosts" "run_grid" "run_console" "run_details" "run_diff"
        "export_head" "export_result"
    );
    for (name, source) in sources {
        templates
            .add_template(name, source)
            .unwrap_or_else(|error| panic!("{error:#}"));
    }
    templates.set_formatter(print);
    add_words(&mut templates);
    templates.add_function("url", url);
    templates.add_function("here", here);
    templates.add_function("asked", asked);
    templates.add_global("version", env!("CARGO_PKG_VERSION"));
    templates.add_global("style", Value::from_safe_string(STYLE.to_owned()));
    templates.add_global(
        "assets_digest",
        &blake3::hash([STYLE, SCRIPT].concat().as_bytes()).to_hex()[..8],
    );
    templates.add_global("statuses", Value::from(Serde(&phrasing::BY_WEIGHT[..])));
    templates.add_global("run_statuses", Value::from(Serde(RunStatus::ALL)));
    templates
});

/// A text longer than `text_bytes` loses its middle.
pub fn render(template: &str, content: &serde_json::Value, text_bytes: usize) -> Result<String, Error> {
    TEMPLATES
        .get_template(template)?
        .render(context!(text_bytes, ..Value::from(Serde(content))))
}

fn add_words(templates: &mut Environment) {
    const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    templates.add_filter("segment", |text: &str| {
        utf8_percent_encode(text, IN_SEGMENT).to_string()
    });
    templates.add_filter("fit", fit);
    templates.add_filter("headline", |message: Option<&str>| message.map(headline));
    templates.add_filter("useful_part", |message: Option<&str>| message.map(useful_part));
    templates.add_filter("duration", |millis: Option<i64>| millis.map(phrasing::duration));
    templates.add_filter("plural", |count: i64, noun: &str| phrasing::plural(count, noun));
    templates.add_filter("counts", |counts: Value| read(&counts).map(phrasing::counts));
    templates.add_filter("age", |time: Value| read(&time).map(phrasing::age));
    templates.add_filter("millis", |time: Value| read(&time).map(Time::millis));
    templates.add_filter("setting", |value: Value| {
        read(&value).map(|value| phrasing::setting(&value))
    });
    templates.add_filter("pretty", |value: Value| {
        read::<serde_json::Value>(&value).map(|json| format!("{json:#}"))
    });
    templates.add_filter("title_of", |run: Value| naming(&run).title().map(str::to_owned));
    templates.add_filter("within", |path: &str, run: Value| {
        naming(&run).short_path(path).to_owned()
    });
    templates.add_filter("marked", |state: &State, text: &str| {
        Value::from(Serde(Search::new(&asked(state, "q")).marked(text)))
    });
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| Error::new(ErrorKind::InvalidOperation, error.to_string()))
}

fn naming(run: &Value) -> RunMetadata {
    let [name, playbook, origin, repository] =
        ["name", "playbook", "origin", "repository"].map(|fact| Some(run.get_attr(fact).ok()?.as_str()?.to_owned()));
    RunMetadata {
        name,
        playbook,
        origin,
        repository,
        ..RunMetadata::default()
    }
}

/// Null prints as nothing, and a text without its terminal colours.
fn print(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    match value.as_str() {
        _ if value.kind() == ValueKind::None => Ok(()),
        Some(text) if !value.is_safe() => minijinja::escape_formatter(out, state, &fit(state, text).into()),
        _ => minijinja::escape_formatter(out, state, value),
    }
}

fn fit(state: &State, text: &str) -> String {
    let text = anstream::adapter::strip_str(text).to_string();
    let limit = if text.len() > 200 {
        state.lookup("text_bytes").and_then(|limit| limit.as_usize())
    } else {
        None
    };
    match limit.filter(|&limit| text.len() > limit) {
        Some(limit) => {
            let (head, tail) = (
                text.floor_char_boundary(limit / 4),
                text.ceil_char_boundary(text.len() - limit * 3 / 4),
            );
            format!(
                "{}\n[… {} bytes left out; the JSON has them …]\n{}",
                &text[..head],
                tail - head,
                &text[tail..]
            )
        }
        None => text,
    }
}

fn of_visit(state: &State, name: &str) -> Value {
    state
        .lookup("visit")
        .and_then(|visit| visit.get_attr(name).ok())
        .unwrap_or_default()
}

fn query(state: &State) -> Vec<(String, String)> {
    read(&of_visit(state, "query")).unwrap_or_default()
}

/// The value that this page's address has for a parameter.
fn asked(state: &State, name: &str) -> String {
    query(state)
        .into_iter()
        .find(|(given, _)| given == name)
        .map(|(_, value)| value)
        .unwrap_or_default()
}

/// A link to `path` from the root, with the parameters that are not null.
fn url(state: &State, path: &str, parameters: Kwargs) -> Result<Value, Error> {
    link(state, path, Vec::new(), &parameters)
}

/// A link with this page's parameters, other than its cursor and those given. By default it leads to this page.
fn here(state: &State, path: Option<&str>, parameters: Kwargs) -> Result<Value, Error> {
    let kept = query(state)
        .into_iter()
        .filter(|(name, _)| name != "cursor" && !parameters.has(name))
        .collect();
    link(
        state,
        path.unwrap_or(&of_visit(state, "path").to_string()),
        kept,
        &parameters,
    )
}

fn link(state: &State, path: &str, mut pairs: Vec<(String, String)>, parameters: &Kwargs) -> Result<Value, Error> {
    for name in parameters.args() {
        let value = Some(parameters.get::<Value>(name)?).filter(Value::is_true);
        pairs.extend(value.map(|value| (name.to_owned(), value.to_string())));
    }
    let query = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    let address = format!(
        "{}{path}{}{query}",
        of_visit(state, "root"),
        if query.is_empty() { "" } else { "?" }
    );
    // Left to the formatter, each slash would take six bytes.
    Ok(Value::from_safe_string(
        address.replace('&', "&amp;").replace('"', "%22").replace('<', "%3C"),
    ))
}

//! The MiniJinja environment, which renders a context struct with its embedded template.
//!
//! Everything that a template prints is escaped. Templates are strict: reading a field that the context lacks is an
//! error, so a context gives `None` for whatever is absent. `tests/test_page_rendering.py` renders every branch.

mod common;
mod diff;
mod filters;
mod links;
mod text;

use std::sync::LazyLock;

use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value, context};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::common::{CallerContext, CommonContext, ExportContext, RequestContext};
use crate::model::status::{RunStatus, Vocabulary};
use crate::phrasing;

pub const STYLE_SHEET: &str = include_str!("../assets/style.css");
pub const SCRIPT: &str = concat!(
    include_str!("../assets/page.js"),
    include_str!("../assets/merge.js"),
    include_str!("../assets/live.js"),
);
const ASSETS_DIGEST_LENGTH: usize = 8;

/// Pairs each file name in `templates/` with the file's content.
macro_rules! embed_templates {
    ($($name:literal,)+) => {
        &[$(($name, include_str!(concat!("../templates/", $name)))),+]
    };
}

const TEMPLATE_SOURCES: &[(&str, &str)] = embed_templates![
    "account.html",
    "attention.html",
    "audit.html",
    "changes.html",
    "export/head.html",
    "export/result.html",
    "export/tail.html",
    "fact_values.html",
    "failures.html",
    "host.html",
    "host_facts.html",
    "hosts.html",
    "insights.html",
    "layout.html",
    "macros/changes.html",
    "macros/charts.html",
    "macros/fact_history.html",
    "macros/failures.html",
    "macros/forms.html",
    "macros/links.html",
    "macros/navigation.html",
    "macros/open_failures.html",
    "macros/result.html",
    "macros/run.html",
    "macros/run_list.html",
    "macros/status.html",
    "macros/tables.html",
    "macros/unfinished.html",
    "macros/values.html",
    "pending.html",
    "problem.html",
    "run/comparison.html",
    "run/console.html",
    "run/details.html",
    "run/file.html",
    "run/grid.html",
    "run/hosts.html",
    "run/layout.html",
    "run/overview.html",
    "run/result.html",
    "run/results.html",
    "run/tasks.html",
    "runs.html",
    "search.html",
    "series.html",
    "series_list.html",
    "sign_in.html",
    "task_history.html",
    "tokens.html",
    "upload.html",
    "upload_form.html",
    "welcome.html",
];

static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(build_environment);

/// A struct whose fields are the variables of one template.
pub trait TemplateContext: Serialize {
    /// The template's path in `templates/`.
    const TEMPLATE: &'static str;
}

#[derive(Debug, thiserror::Error)]
pub enum RenderError {
    #[error(transparent)]
    Context(#[from] serde_json::Error),
    #[error(transparent)]
    Template(#[from] minijinja::Error),
}

pub fn render<C: TemplateContext>(context: &C, common: &CommonContext) -> Result<String, RenderError> {
    // Payloads are stored as raw JSON text, which only serde_json's own serializer expands into values.
    let json = serde_json::to_value(context)?;
    let own_variables = Value::from(Serde(&json));
    let common_variables = Value::from(Serde(common));

    let template = ENVIRONMENT.get_template(C::TEMPLATE)?;
    Ok(template.render(context!(..common_variables, ..own_variables))?)
}

fn build_environment() -> Environment<'static> {
    let syntax = SyntaxConfig::builder()
        .trim_blocks(true)
        .lstrip_blocks(true)
        .build()
        .expect("the default delimiters are valid");

    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_formatter(text::print_value);
    filters::add_to(&mut environment);
    links::add_to(&mut environment);
    add_globals(&mut environment);

    for &(name, source) in TEMPLATE_SOURCES {
        if let Err(error) = environment.add_template_owned(name, without_indentation(source)) {
            panic!("{error:#}");
        }
    }
    environment
}

fn add_globals(environment: &mut Environment) {
    let assets_digest = blake3::hash([STYLE_SHEET, SCRIPT].concat().as_bytes()).to_hex();
    let inline_style_sheet = Value::from_safe_string(without_indentation(STYLE_SHEET));

    environment.add_global("version", env!("CARGO_PKG_VERSION"));
    environment.add_global("assets_digest", &assets_digest[..ASSETS_DIGEST_LENGTH]);
    environment.add_global("style_sheet", inline_style_sheet);
    environment.add_global(
        "statuses",
        Value::from(Serde(phrasing::STATUS_DISPLAY_ORDER.as_slice())),
    );
    environment.add_global("run_statuses", Value::from(Serde(RunStatus::ALL)));
}

/// Indentation only serves the reader of the source. Left in, it would use up much of a page's size budget.
fn without_indentation(source: &str) -> String {
    let lines: Vec<&str> = source.split('\n').map(str::trim_start).collect();
    lines.join("\n")
}

/// Fails on a field that the context lacks. Strict mode does not check the arguments of filters and functions that
/// take a `Value` or an `Option`.
fn require_defined(value: &Value) -> Result<(), minijinja::Error> {
    if value.is_undefined() {
        return Err(ErrorKind::UndefinedError.into());
    }
    Ok(())
}

/// Converts a template's value back to the Rust type that it came from.
fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, minijinja::Error> {
    require_defined(value)?;
    T::deserialize(value).map_err(|error| {
        minijinja::Error::new(ErrorKind::InvalidOperation, "an argument has the wrong type").with_source(error)
    })
}

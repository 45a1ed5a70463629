//! Says why a task failed, from the fields of its payload.

use super::fields::Fields;
use super::keywords::keyword_lines;
use super::lines::{is_boilerplate, reports_error, says_nothing};
use super::variable::printed_value;
use crate::model::members::members_of;

/// From 2.19, Ansible puts the error in one of these if it could not evaluate the keyword's condition.
const CONDITION_RESULTS: [&str; 3] = ["failed_when_result", "changed_when_result", "break_when_result"];

/// `retry_count` is the number of failed attempts that were seen before the result.
pub(super) fn describe_failure(fields: &Fields, retry_count: usize) -> Option<String> {
    if fields.has("censored") {
        return fields.first_text(&["msg", "censored"]);
    }

    let mut lines = keyword_lines(fields, retry_count);
    // The module itself may have succeeded, and then only its output shows what the keyword objected to.
    let is_decided_by_keyword = !lines.is_empty();
    lines.extend(explanation(fields, is_decided_by_keyword));
    if lines.is_empty() {
        return fields.text("msg");
    }
    Some(lines.join("\n"))
}

/// Gives the module's own message, followed by whichever of its output explains the failure.
fn explanation(fields: &Fields, is_decided_by_keyword: bool) -> Option<String> {
    let module_message = module_message(fields);

    let error_output = ["stderr", "module_stderr", "failures"]
        .into_iter()
        .filter_map(|name| fields.text(name))
        .find(|text| !is_ssh_closing_notice(text))
        .or_else(|| failed_fact_modules(fields));

    // Ordinary output is mostly noise, so it is used only when the module's message explains nothing.
    let other_output = if module_message.as_deref().is_none_or(is_boilerplate) {
        fields
            .first_text(&["assertion", "stdout", "module_stdout"])
            .or_else(|| traceback(fields))
            .or_else(|| is_decided_by_keyword.then(|| printed_value(fields)).flatten())
    } else {
        None
    };

    join_if_new(module_message, choose_output(error_output, other_output))
}

/// What the module said, with any cause that Ansible kept apart from that.
fn module_message(fields: &Fields) -> Option<String> {
    let informative_text = |name| fields.text(name).filter(|text| !says_nothing(text));
    // `include_vars` and a few others explain themselves in `message`.
    let own_message = ["msg", "reason", "message"].into_iter().find_map(informative_text);

    let mut message = match (own_message, informative_text("playlog_error")) {
        // The error mostly repeats the message, with a colon and the cause in place of its full stop.
        (Some(own), Some(error)) if error.contains(own.trim_end_matches('.')) => Some(error),
        (own, error) => join_if_new(own, error),
    };
    for name in CONDITION_RESULTS {
        if let Some(error) = fields.get::<String>(name).and(fields.text(name))
            && !message.as_ref().is_some_and(|message| message.contains(&error))
        {
            let keyword = name.trim_end_matches("_result");
            message = join_if_new(Some(format!("{keyword} could not be evaluated: {error}")), message);
        }
    }
    message
}

/// When gathering facts fails, the message only names the modules, and each has a result of its own.
fn failed_fact_modules(fields: &Fields) -> Option<String> {
    let results = members_of(fields.raw("failed_modules")?)?;
    let first_members = members_of(results.values().next()?)?;
    let first_result = Fields(&first_members);
    explanation(&first_result, false)
}

/// From 2.19, `exception` holds only a remark in brackets unless tracebacks are turned on.
fn traceback(fields: &Fields) -> Option<String> {
    fields.text("exception").filter(|text| text.starts_with("Traceback"))
}

/// Puts the second text on a new line after the first, unless the first already holds it.
fn join_if_new(first: Option<String>, second: Option<String>) -> Option<String> {
    match (first, second) {
        (Some(first), Some(second)) if !first.contains(&second) => Some(format!("{first}\n{second}")),
        (first, second) => first.or(second),
    }
}

/// Prefers the error output. Many programs only warn there and report their error on stdout, and then both are kept.
fn choose_output(error_output: Option<String>, other_output: Option<String>) -> Option<String> {
    if let Some(error) = &error_output
        && let Some(other) = &other_output
        && !error.lines().any(reports_error)
        && other.lines().any(reports_error)
    {
        return Some(format!("{error}\n{other}"));
    }
    error_output.or(other_output)
}

/// Whether a text is only a line like `Shared connection to web1 closed.` When ssh uses a terminal, that is all that
/// stderr holds, and the real error is in stdout.
fn is_ssh_closing_notice(text: &str) -> bool {
    !text.contains('\n') && text.ends_with(" closed.")
}

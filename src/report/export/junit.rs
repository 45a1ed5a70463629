//! Writes a run as JUnit XML, with a test case for each result.
//!
//! A failed result is a failure. An unreachable host is an error, and so is a run that did not reach its end.
//! A run on no host has one skipped case, which says why.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io::{self, Write};

use quick_xml::Writer;
use quick_xml::events::attributes::Attribute;
use quick_xml::events::{BytesDecl, BytesStart, BytesText, Event};
use xxhash_rust::xxh3::xxh3_64;

use super::replace_unprintable;
use crate::model::limits::shorten;
use crate::model::objects::{Detail, ResultSummary, Run};
use crate::model::status::Status;
use crate::phrasing::UNNAMED_TASK;
use crate::phrasing::message::headline;
use crate::phrasing::no_host::no_host_note;
use crate::query::fields;
use crate::query::filter::Filter;
use crate::store::{Reader, Result};

/// The limit on each output of a failure, such as its `stderr`.
const MAX_OUTPUT_BYTES: usize = 32 * 1024;
/// A failure's text takes no further output once it is this long.
const MAX_FAILURE_TEXT_BYTES: usize = 2 * MAX_OUTPUT_BYTES;

/// The name of a suite or class whose run or play has none.
const DEFAULT_NAME: &str = "ansible";

pub fn write_junit(reader: &mut Reader, run: &Run, out: impl Write) -> Result<()> {
    let started_at = run.started_at.timestamp().strftime("%Y-%m-%dT%H:%M:%S").to_string();
    let suites = BytesStart::new("testsuites").with_attributes(suite_attributes(run));
    let mut suite = BytesStart::new("testsuite").with_attributes(suite_attributes(run));
    suite.push_attribute(attribute("timestamp", &started_at));

    let mut xml = Writer::new(out);
    write_line(&mut xml, Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
    write_line(&mut xml, Event::Start(suites.borrow()))?;
    write_line(&mut xml, Event::Start(suite.borrow()))?;

    write_result_cases(&mut xml, reader, run)?;
    if !run.status.has_finished() {
        write_unfinished_run_case(&mut xml, run)?;
    }
    if let Some(note) = no_host_note(run) {
        write_no_host_case(&mut xml, run, &note)?;
    }

    write_line(&mut xml, Event::End(suite.to_end()))?;
    write_line(&mut xml, Event::End(suites.to_end()))?;
    Ok(())
}

fn suite_name(run: &Run) -> &str {
    run.metadata.title().unwrap_or(DEFAULT_NAME)
}

fn suite_attributes(run: &Run) -> Vec<Attribute<'static>> {
    let mut tests = run.counts.total();
    let mut errors = run.counts.unreachable;
    if !run.status.has_finished() {
        // These count the case that `write_unfinished_run_case` adds.
        tests += 1;
        errors += 1;
    }
    let mut skipped = run.counts.skipped;
    if run.ran_on_no_host {
        // These count the case that `write_no_host_case` adds.
        tests += 1;
        skipped += 1;
    }

    let mut attributes = vec![
        attribute("name", suite_name(run)),
        attribute("tests", &tests.to_string()),
        attribute("failures", &run.counts.failed.to_string()),
        attribute("errors", &errors.to_string()),
        attribute("skipped", &skipped.to_string()),
    ];
    if let Some(duration_ms) = run.duration_ms {
        attributes.push(time_attribute(duration_ms));
    }
    attributes
}

fn write_result_cases(xml: &mut Writer<impl Write>, reader: &mut Reader, run: &Run) -> Result<()> {
    let mut names = CaseNames::default();
    reader.each_result(run.reference(), &Filter::default(), |result, load_detail| {
        let case = case_tag(run, &result, &mut names);
        xml.write_event(Event::Start(case.borrow()))?;
        match result.status {
            Status::Ok => {}
            Status::Skipped => write_skipped(xml, &result)?,
            Status::Failed => write_failure(xml, "failure", &result, &load_detail()?)?,
            Status::Unreachable => write_failure(xml, "error", &result, &load_detail()?)?,
            Status::Changed | Status::Ignored | Status::Rescued => write_status_as_output(xml, &result)?,
        }
        write_line(xml, Event::End(case.to_end()))?;
        Ok(())
    })
}

/// The opening tag of a result's test case. Its class is the play, and its name is the host and the task.
fn case_tag(run: &Run, result: &ResultSummary, names: &mut CaseNames) -> BytesStart<'static> {
    let class = result.play.as_deref().unwrap_or(DEFAULT_NAME);
    let task = result.task.as_deref().unwrap_or(UNNAMED_TASK);
    let name = names.make_unique(class, format!("[{}] {task}", result.host));

    let mut tag = BytesStart::new("testcase");
    tag.push_attribute(attribute("classname", class));
    tag.push_attribute(attribute("name", &name));
    if let Some(path) = &result.path {
        tag.push_attribute(attribute("file", run.metadata.short_path(path)));
    }
    if let Some(line) = result.line {
        tag.push_attribute(attribute("line", &line.to_string()));
    }
    if let Some(duration_ms) = result.duration_ms {
        tag.push_attribute(time_attribute(duration_ms));
    }
    tag
}

/// Keeps the cases' names apart. CI servers merge cases that have the same name, and could hide a failure that way.
#[derive(Default)]
struct CaseNames {
    /// How often each class and name has been used. Only a hash of them is kept, to save memory in a large run.
    counts: HashMap<u64, u32>,
}

impl CaseNames {
    /// Returns `name` the first time, and then `name (2)`, `name (3)` and so on.
    fn make_unique(&mut self, class: &str, name: String) -> String {
        let key = format!("{}\0{}", replace_unprintable(class), replace_unprintable(&name));
        let count = self.counts.entry(xxh3_64(key.as_bytes())).or_default();
        *count += 1;
        if *count == 1 { name } else { format!("{name} ({count})") }
    }
}

fn write_skipped(xml: &mut Writer<impl Write>, result: &ResultSummary) -> io::Result<()> {
    let message = result.message.as_deref().unwrap_or_default();
    xml.create_element("skipped")
        .with_attribute(attribute("message", message))
        .write_empty()?;
    Ok(())
}

/// JUnit has no word for changed, ignored or rescued. Such a case passes, with its status and message as its output.
fn write_status_as_output(xml: &mut Writer<impl Write>, result: &ResultSummary) -> io::Result<()> {
    let text = match result.message.as_deref() {
        None | Some("") => result.status.to_string(),
        Some(message) => format!("{}: {message}", result.status),
    };
    xml.create_element("system-out")
        .write_text_content(text_content(&text))?;
    Ok(())
}

fn write_failure(
    xml: &mut Writer<impl Write>,
    element: &str,
    result: &ResultSummary,
    detail: &Detail,
) -> io::Result<()> {
    let message = result.message.as_deref().unwrap_or_default();
    xml.create_element(element)
        .with_attribute(attribute("type", &result.status.to_string()))
        .with_attribute(attribute("message", &headline(message)))
        .write_text_content(text_content(&failure_text(message, detail)))?;
    Ok(())
}

/// The loop item that failed, the message, and each output of the module that the message does not already hold.
fn failure_text(message: &str, detail: &Detail) -> String {
    let mut text = message.to_owned();
    for field in fields::of_detail(detail) {
        if text.len() >= MAX_FAILURE_TEXT_BYTES {
            break;
        }
        if field.name != "item" && !message.contains(&field.text) {
            let output = shorten(&field.text, MAX_OUTPUT_BYTES);
            text.push_str(&format!("\n\n{}:\n{output}", field.name));
        }
    }

    match detail.failed_item().and_then(|item| item.label.as_deref()) {
        Some(label) => format!("item: {label}\n{text}"),
        None => text,
    }
}

fn write_no_host_case(xml: &mut Writer<impl Write>, run: &Run, note: &str) -> io::Result<()> {
    let skipped = BytesStart::new("skipped").with_attributes([attribute("message", note)]);
    write_run_case(xml, run, "The run reaches a host", skipped)
}

/// Without this case, a run that was cut short before anything failed would look like a pass.
fn write_unfinished_run_case(xml: &mut Writer<impl Write>, run: &Run) -> io::Result<()> {
    let error = BytesStart::new("error").with_attributes([
        attribute("type", &run.status.to_string()),
        attribute("message", run.error.as_deref().unwrap_or("no ending was seen")),
    ]);
    write_run_case(xml, run, "The run reaches its end", error)
}

/// Writes a case that is about the whole run.
fn write_run_case(xml: &mut Writer<impl Write>, run: &Run, name: &str, outcome: BytesStart) -> io::Result<()> {
    let case =
        BytesStart::new("testcase").with_attributes([attribute("classname", suite_name(run)), attribute("name", name)]);
    xml.write_event(Event::Start(case.borrow()))?;
    xml.write_event(Event::Empty(outcome))?;
    write_line(xml, Event::End(case.to_end()))
}

fn write_line(xml: &mut Writer<impl Write>, event: Event) -> io::Result<()> {
    xml.write_event(event)?;
    writeln!(xml.get_mut())
}

/// An attribute that is safe to write, whatever its value holds. A tab in the value becomes a space.
fn attribute(name: &'static str, value: &str) -> Attribute<'static> {
    let value = replace_unprintable(value).replace('\t', " ");
    Attribute::from((name, Cow::Owned(value)))
}

fn time_attribute(duration_ms: i64) -> Attribute<'static> {
    let seconds = duration_ms as f64 / 1000.0;
    attribute("time", &format!("{seconds:.3}"))
}

fn text_content(text: &str) -> BytesText<'static> {
    BytesText::new(&replace_unprintable(text)).into_owned()
}

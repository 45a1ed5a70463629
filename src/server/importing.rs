//! What the API and the upload page share of an import: its options, and how its ending is judged.

use std::io::{self, Read};

use axum::http::StatusCode;
use jiff::tz::TimeZone;

use super::extract::each_parameter;
use super::{App, Problem};
use crate::import::Setting;
use crate::ingest::{Backfill, BackfillError, ImportSummary, ImportedRun};
use crate::model::limits::FILTER_VALUE_BYTES;
use crate::model::run_metadata::check_naming;
use crate::model::time::{Edge, Time, zone_named};
use crate::store::ImportContext;

pub const NO_ANSIBLE_OUTPUT: &str = "no_ansible_output";
/// Of a body that could not be imported. Most clients read no reply until they have sent everything.
const DISCARDED_BYTES: u64 = 1 << 30;

pub const PARAMETERS: [(&str, &str); 8] = [
    (
        "origin",
        "The machine and absolute path that the log comes from. It tells apart undated runs with the same text",
    ),
    (
        "modified_at",
        "The file's time, which dates runs that have no times of their own",
    ),
    ("started_at", "Dates such runs instead"),
    (
        "timezone",
        "The zone of the log's local times, such as Europe/Paris or +02:00. By default the daemon's",
    ),
    ("name", "A name for each run"),
    ("label", "A label for each run"),
    ("dry_run", "Store nothing"),
    ("force", "Bring back runs that were deleted. It needs the admin scope"),
];

/// Gives the number of runs reported, and the ending.
pub fn run(
    backfill: Backfill,
    app: &App,
    mut input: impl Read + Send,
    mut report: impl FnMut(u64, ImportedRun) -> io::Result<()>,
) -> (u64, Result<ImportSummary, Problem>) {
    let mut count = 0;
    let ending = backfill.run(&app.store, &app.redactor, &mut input, |run| {
        count += 1;
        report(count, run)
    });
    let _ = io::copy(&mut input.take(DISCARDED_BYTES), &mut io::sink());
    (
        count,
        ending
            .map_err(to_problem)
            .and_then(|summary| require_runs(summary, count)),
    )
}

fn to_problem(error: BackfillError) -> Problem {
    match error {
        BackfillError::Read(ref cause) => Problem::unreadable(cause, &error),
        BackfillError::Invalid(reason) => Problem::bad_request(reason),
        BackfillError::Sink(error) => error.into(),
    }
}

fn require_runs(summary: ImportSummary, count: u64) -> Result<ImportSummary, Problem> {
    let (code, detail) = match &summary.unsupported[..] {
        _ if count + summary.deleted > 0 => return Ok(summary),
        [] => (
            NO_ANSIBLE_OUTPUT,
            "no Ansible output was found in it: no play, task, recap or ad-hoc result".to_owned(),
        ),
        forms => {
            let forms = forms.join(" and ");
            (
                "unsupported_form",
                format!("it holds {forms}, which playlog cannot read; import the default callback's plain output"),
            )
        }
    };
    Err(Problem::new(StatusCode::UNPROCESSABLE_ENTITY, detail).coded(code))
}

pub fn read_options(query: &str) -> Result<Backfill, Problem> {
    let mut setting = Setting {
        origin: None,
        modified_at: None,
        started_at: None,
        zone: TimeZone::system(),
    };
    let (mut admission, mut is_dry_run) = (ImportContext::default(), false);
    let known = PARAMETERS.map(|(name, _)| name);
    // The zone comes first, since the times are read in it.
    each_parameter(query, &known, |name, value| {
        if name == "timezone" {
            zone_named(value).map(|zone| setting.zone = zone)
        } else {
            Ok(())
        }
    })?;
    each_parameter(query, &known, |name, value| {
        let flag = || value.parse().map_err(|_| format!("{value:?} is not true or false"));
        match name {
            _ if value.is_empty() || value.len() > FILTER_VALUE_BYTES => {
                return Err(format!("must have 1 to {FILTER_VALUE_BYTES} bytes"));
            }
            "origin" => setting.origin = Some(value.to_owned()),
            "modified_at" => setting.modified_at = Some(Time::typed(value, Edge::Start, &setting.zone)?),
            "started_at" => setting.started_at = Some(Time::typed(value, Edge::Start, &setting.zone)?),
            "name" => admission.name = Some(value.trim().to_owned()),
            "label" => admission.labels.push(value.to_owned()),
            "dry_run" => is_dry_run = flag()?,
            "force" => admission.force = flag()?,
            _ => {}
        }
        check_naming(admission.name.as_deref(), &admission.labels)
    })?;
    Ok(Backfill {
        setting,
        admission,
        is_dry_run,
    })
}

//! The options of an import, which the API and the upload page read in the same way.

use jiff::tz::TimeZone;

use super::access::Access;
use super::extract::{QueryParameter, query_parameters};
use super::problem::Problem;
use crate::import::InputMetadata;
use crate::ingest::Backfill;
use crate::model::limits::MAX_FILTER_VALUE_BYTES;
use crate::model::naming::validate_naming;
use crate::model::time::Time;
use crate::model::time_input::{Edge, parse_time, parse_zone};
use crate::query::filter::parse_boolean;
use crate::store::ImportContext;

/// A query parameter that an import takes.
pub struct ImportOption {
    pub name: &'static str,
    pub kind: OptionKind,
    pub help: &'static str,
}

pub enum OptionKind {
    Text,
    RepeatedText,
    Boolean,
}

pub const OPTIONS: [ImportOption; 13] = [
    ImportOption {
        name: "origin",
        kind: OptionKind::Text,
        help: "The machine and absolute path that the log comes from. It tells apart undated runs with the same text",
    },
    ImportOption {
        name: "modified_at",
        kind: OptionKind::Text,
        help: "The file's time, which dates runs that have no times of their own",
    },
    ImportOption {
        name: "started_at",
        kind: OptionKind::Text,
        help: "Dates such runs instead",
    },
    ImportOption {
        name: "timezone",
        kind: OptionKind::Text,
        help: "The zone of the log's local times, such as Europe/Paris or +02:00. It corrects runs that were read in another",
    },
    ImportOption {
        name: "default_timezone",
        kind: OptionKind::Text,
        help: "The zone to assume without `timezone`, which corrects nothing. By default the daemon's",
    },
    ImportOption {
        name: "file_id",
        kind: OptionKind::Text,
        help: "Any text that stays with the file when it is renamed, and that no other file has",
    },
    ImportOption {
        name: "preceding_lines",
        kind: OptionKind::Text,
        help: "How many of the body's first lines are from before a log_path was rotated, to begin runs that go on in it",
    },
    ImportOption {
        name: "as_new",
        kind: OptionKind::Boolean,
        help: "Take known undated text for a new run, if the file has been written since",
    },
    ImportOption {
        name: "name",
        kind: OptionKind::Text,
        help: "A name for each run",
    },
    ImportOption {
        name: "label",
        kind: OptionKind::RepeatedText,
        help: "A label for each run",
    },
    ImportOption {
        name: "team",
        kind: OptionKind::Text,
        help: "The team for the runs, if the sender has several or is an admin of all. By default the token's",
    },
    ImportOption {
        name: "dry_run",
        kind: OptionKind::Boolean,
        help: "Store nothing",
    },
    ImportOption {
        name: "force",
        kind: OptionKind::Boolean,
        help: "Bring back runs that were deleted. It needs the admin scope",
    },
];

/// Reads an import's options from a query string, and checks that the caller may use them.
pub fn read_options(query: &str, access: &Access) -> Result<Backfill, Problem> {
    // The zone is read first, because the times among the other options are in that zone.
    let mut zone = None;
    let mut default_zone = None;
    let mut team = None;
    let known_names = OPTIONS.map(|option| option.name);
    for parameter in query_parameters(query) {
        parameter.require_known(&known_names)?;
        if parameter.name == "timezone" {
            zone = Some(parameter.parse_with(parse_zone)?);
        } else if parameter.name == "default_timezone" {
            default_zone = Some(parameter.parse_with(parse_zone)?);
        } else if parameter.name == "team" {
            team = Some(parameter.parse_with(str::parse)?);
        }
    }
    let submitter = access.submitter(team)?;
    let mut context = ImportContext::new(submitter.clone());
    context.corrects_times = zone.is_some();

    let mut backfill = Backfill {
        input_metadata: InputMetadata {
            origin: None,
            modified_at: None,
            started_at: None,
            zone: zone.or(default_zone).unwrap_or_else(TimeZone::system),
            preceding_lines: 0,
        },
        file_id: None,
        context,
        is_dry_run: false,
    };
    for parameter in query_parameters(query) {
        apply_option(&mut backfill, &parameter)?;
    }
    // A forced import brings deleted runs back, which undoes what an admin did.
    if backfill.context.force {
        access.require_admin_of(submitter.team.as_ref())?;
    }
    Ok(backfill)
}

fn apply_option(backfill: &mut Backfill, parameter: &QueryParameter) -> Result<(), Problem> {
    let value = parameter.value.as_ref();
    if value.is_empty() || value.len() > MAX_FILTER_VALUE_BYTES {
        return Err(parameter.invalid(format!("must have 1 to {MAX_FILTER_VALUE_BYTES} bytes")));
    }

    let metadata = &mut backfill.input_metadata;
    let context = &mut backfill.context;
    match parameter.name.as_ref() {
        "origin" => metadata.origin = Some(value.to_owned()),
        "modified_at" => metadata.modified_at = Some(read_time(parameter, &metadata.zone)?),
        "started_at" => metadata.started_at = Some(read_time(parameter, &metadata.zone)?),
        "name" => context.name = Some(value.trim().to_owned()),
        "label" => context.labels.push(value.to_owned()),
        "dry_run" => backfill.is_dry_run = parameter.parse_with(parse_boolean)?,
        "force" => context.force = parameter.parse_with(parse_boolean)?,
        "as_new" => context.as_new = parameter.parse_with(parse_boolean)?,
        "file_id" => backfill.file_id = Some(value.to_owned()),
        "preceding_lines" => metadata.preceding_lines = parameter.parse_with(str::parse)?,
        // That leaves the zones and the team, which the caller has read already.
        _ => {}
    }

    // Checking after each option lets the refusal name the one that is at fault.
    validate_naming(context.name.as_deref(), &context.labels).map_err(|reason| parameter.invalid(reason))
}

fn read_time(parameter: &QueryParameter, zone: &TimeZone) -> Result<Time, Problem> {
    parameter.parse_with(|value| parse_time(value, Edge::Start, zone))
}

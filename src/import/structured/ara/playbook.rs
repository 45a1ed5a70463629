//! Builds the run of one ARA playbook: its metadata, its records and files, and its recap.

use serde_json::Value;

use super::tables::{AraDatabase, PlaybookRow};
use super::timeline::add_plays_and_results;
use crate::import::draft::Draft;
use crate::import::error::AraError;
use crate::import::messages::AD_HOC_PLAYBOOK;
use crate::import::reconcile::SourceGaps;
use crate::import::structured::fields::{parse_utc, text_at};
use crate::import::structured::run::StructuredRun;
use crate::model::event::{Event, File, RecapRows};
use crate::model::limits::MAX_DETAIL_BYTES;
use crate::model::recap::Recap;
use crate::model::run_metadata::RunMetadata;
use crate::model::status::{Ending, Source};

const MAX_FILE_BYTES: usize = MAX_DETAIL_BYTES / 4;
/// ARA has an option to keep these arguments, but they often hold secrets.
const WITHHELD_ARGUMENTS: [&str; 2] = ["extra_vars", "module_args"];

pub fn read_playbook(database: &mut AraDatabase, playbook: &PlaybookRow) -> Result<Draft, AraError> {
    let mut arguments = playbook.arguments.to_json()?;
    withhold_secret_arguments(&mut arguments);
    let mut metadata = run_metadata(playbook, &arguments);
    metadata.add_labels(database.labels(playbook.id)?);

    let mut run = StructuredRun::new(Source::Ara);
    run.draft.start.at = parse_utc(&playbook.started);
    run.draft.start.metadata = metadata;
    run.draft.start.arguments = Some(arguments);

    add_plays_and_results(&mut run, database, playbook.id)?;
    add_attachments(&mut run, database, playbook.id)?;
    if matches!(playbook.status.as_str(), "completed" | "failed") {
        add_ending(&mut run, database, playbook)?;
    }
    Ok(run.draft)
}

fn withhold_secret_arguments(arguments: &mut Value) {
    for name in WITHHELD_ARGUMENTS {
        if let Some(value) = arguments.get_mut(name) {
            *value = Value::from("(withheld)");
        }
    }
}

/// `arguments` are the options of the command line, as Ansible parsed them.
fn run_metadata(playbook: &PlaybookRow, arguments: &Value) -> RunMetadata {
    let list_argument = |name: &str| serde_json::from_value::<Vec<String>>(arguments[name].clone()).ok();
    let is_ad_hoc = playbook.path.ends_with(AD_HOC_PLAYBOOK) || playbook.path.starts_with("Ad-Hoc");
    RunMetadata {
        name: playbook.name.clone(),
        playbook: if is_ad_hoc { None } else { Some(playbook.path.clone()) },
        ansible_version: playbook.ansible_version.clone(),
        python_version: playbook.python_version.clone(),
        controller: playbook.controller.clone(),
        user: playbook.user.clone(),
        inventory: list_argument("inventory").map(|sources| sources.join(",")),
        host_limit: text_at(arguments, "/subset"),
        tags: list_argument("tags"),
        skip_tags: list_argument("skip_tags"),
        check_mode: arguments["check"].as_bool(),
        ..RunMetadata::default()
    }
}

/// Adds the playbook's records and source files.
fn add_attachments(run: &mut StructuredRun, database: &mut AraDatabase, playbook_id: i64) -> Result<(), AraError> {
    for record in database.records(playbook_id)? {
        run.add_record(record.key, None, &record.value.to_json()?);
    }
    for file in database.files(playbook_id)? {
        let content = file.contents.to_text()?;
        let is_placeholder = content.starts_with("Not saved by ARA");
        if content.len() <= MAX_FILE_BYTES && !is_placeholder {
            let path = file.path;
            run.draft.add_event(Event::File(File { path, content }));
        }
    }
    Ok(())
}

fn add_ending(run: &mut StructuredRun, database: &mut AraDatabase, playbook: &PlaybookRow) -> Result<(), AraError> {
    if let Some(rows) = read_recap(database, playbook.id)? {
        run.draft.add_recap(rows, SourceGaps::default());
    } else if playbook.status == "completed" {
        run.draft.tolerate_all_failures();
    }
    run.draft.add_end(Ending::Finished, playbook.ended.0, None);
    run.add_end_to_fingerprint();
    Ok(())
}

/// Returns `None` if the hosts have no counters, or if those also count other playbooks of the same command.
fn read_recap(database: &mut AraDatabase, playbook_id: i64) -> Result<Option<RecapRows>, AraError> {
    if database.shares_hosts(playbook_id)? {
        return Ok(None);
    }
    let hosts = database.counted_hosts(playbook_id)?;
    if hosts.is_empty() {
        return Ok(None);
    }

    let mut rows = RecapRows::default();
    for host in hosts {
        let counters = Recap {
            ok: host.ok,
            changed: host.changed,
            unreachable: host.unreachable,
            failed: host.failed,
            skipped: host.skipped,
            // ARA does not keep these two.
            rescued: None,
            ignored: None,
        };
        rows.hosts.insert(host.name, counters);
    }
    Ok(Some(rows))
}

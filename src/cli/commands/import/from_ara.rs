//! `playlog import --ara`: reads a server's playbooks one at a time, and uploads each as events.
//!
//! Each is first looked for in the history, so an import that was interrupted goes on where it stopped.

use std::fs::File;
use std::io::{BufWriter, Seek};

use anyhow::{Context, Result, bail};
use jiff::tz::TimeZone;
use uuid::Uuid;

use super::importer::{Importer, Preview};
use crate::client::{AraServer, Credentials};
use crate::controller::environment::{path_variable, variable};
use crate::event_io::EventWriter;
use crate::import::InputMetadata;
use crate::import::ara::PlaybookRun;
use crate::import::ara::objects::Playbook;
use crate::model::status::{Outcome, RunStatus};

/// Connects with the settings that ARA's own clients take.
pub fn connect(url: &str) -> Result<AraServer> {
    let login = match (variable("ARA_API_USERNAME"), variable("ARA_API_PASSWORD")) {
        (Some(user), Some(password)) => Some(format!("{user}:{password}")),
        (None, None) => None,
        _ => bail!("set both ARA_API_USERNAME and ARA_API_PASSWORD, or neither"),
    };
    let credentials = Credentials {
        login,
        ca_file: path_variable("ARA_API_CA"),
        client_cert: path_variable("ARA_API_CERT"),
        client_key: path_variable("ARA_API_KEY"),
        ..Credentials::default()
    };
    let server = AraServer::new(url, credentials)?;
    if server.is_playlog() {
        bail!(
            "{} is a playlog daemon; give the address of the ARA server that it replaces",
            server.name()
        );
    }
    Ok(server)
}

pub fn import_all(server: &mut AraServer, importer: &mut Importer) -> Result<()> {
    let mut page = server.playbooks_after(0, 0).context("cannot list ARA's playbooks")?;
    if page.playbooks.is_empty() {
        bail!("{} has no playbooks", server.name());
    }
    while let Some(last) = page.playbooks.last() {
        for playbook in &page.playbooks {
            import_playbook(server, importer, playbook)?;
        }
        page = server.playbooks_after(last.id, page.read_count)?;
    }
    Ok(())
}

fn import_playbook(server: &mut AraServer, importer: &mut Importer, playbook: &Playbook) -> Result<()> {
    let name = format!("{}/playbooks/{}.html", server.name(), playbook.id);
    let stopped = || format!("stopped at {name}; run the same command again to go on from there");

    let start_alone = write_events(server, playbook, PlaybookRun::new(playbook))?;
    let preview = importer.preview(start_alone).with_context(stopped)?;
    if is_up_to_date(&preview, playbook) {
        importer.report_preview(preview, &name);
        return Ok(());
    }

    let mut run = PlaybookRun::new(playbook);
    match run
        .add_parts(server)
        .and_then(|()| server.require_playbook(playbook.id))
    {
        Ok(()) => {
            let events = write_events(server, playbook, run)?;
            importer.import_events(events, &name).with_context(stopped)
        }
        Err(error) if error.is_about_one_object() => {
            importer.report_failure(&name, &error.into());
            Ok(())
        }
        Err(error) => Err(error).with_context(stopped),
    }
}

/// Whether the playbook's run was deleted, or is stored with all that ARA has of it.
fn is_up_to_date(preview: &Preview, playbook: &Playbook) -> bool {
    let Preview::Run(imported) = preview else {
        return true;
    };
    let has_all_results = imported.run.counts.total() == playbook.items.results;
    let is_whole = imported.run.status != RunStatus::Incomplete || (!playbook.has_finished() && has_all_results);
    imported.outcome == Outcome::Unchanged && is_whole
}

fn write_events(server: &AraServer, playbook: &Playbook, run: PlaybookRun) -> Result<File> {
    let input = InputMetadata {
        origin: Some(server.name().to_owned()),
        modified_at: None,
        started_at: None,
        zone: TimeZone::UTC,
        preceding_lines: 0,
    };
    let mut run = run.finish(&input, &playbook.started.as_stored())?;
    // Events in a file need a uuid. A stored run is found by its fingerprint, and keeps its own.
    if let Some(start) = &mut run.start {
        start.uuid = Some(Uuid::new_v4());
    }

    let mut writer = EventWriter::new(BufWriter::new(tempfile::tempfile()?));
    loop {
        let part = run.next_part()?;
        if part.is_empty() {
            break;
        }
        for numbered in &part {
            writer.write(&numbered.event)?;
        }
    }
    let mut file = writer.into_inner().into_inner()?;
    file.rewind()?;
    Ok(file)
}

//! The command that runs a playbook again on exactly the hosts that a run left unfinished.

mod command;
mod limit;
mod options;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use self::command::Builder;
use crate::model::caveat::Caveat;
use crate::model::fleet::UnfinishedHost;
use crate::model::objects::{RunDetail, RunRef};
use crate::model::status::Source;
use crate::query::filter::Pattern;
use crate::query::page::{Page, Paging};
use crate::store::{Reader, Result};
pub use limit::limit_pattern;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct RetryCommand {
    pub host_count: usize,
    /// Lines for a POSIX shell. Null if no host is known to be unfinished, or the run does not show its playbook.
    pub command: Option<String>,
    /// The commit to run it at.
    pub git_commit: Option<String>,
    /// The names of the extra vars that the command lacks, since their values were not recorded.
    pub extra_vars: Vec<String>,
    /// What to do or to know before running it, as sentences.
    pub notes: Vec<String>,
    /// What is not known about the run's unfinished hosts.
    pub caveats: Vec<Caveat>,
}

pub fn retry(reader: &mut Reader, run: RunRef) -> Result<RetryCommand> {
    let detail = reader.run(run)?;
    let unfinished = reader.unfinished_hosts(detail.run.reference(), &Paging::ALL)?;
    retry_of_hosts(reader, &detail, &unfinished)
}

/// `unfinished` must hold all of the run's unfinished hosts.
pub fn retry_of_hosts(
    reader: &mut Reader,
    detail: &RunDetail,
    unfinished: &Page<UnfinishedHost>,
) -> Result<RetryCommand> {
    let metadata = &detail.run.metadata;
    let mut retry = RetryCommand {
        host_count: unfinished.items.len(),
        command: None,
        git_commit: metadata.git_commit.clone(),
        extra_vars: Vec::new(),
        notes: Vec::new(),
        caveats: unfinished.caveats.clone(),
    };
    if unfinished.items.is_empty() {
        return Ok(retry);
    }
    let Some(playbook) = &metadata.playbook else {
        retry.notes.push(format!(
            "The run does not show a playbook. `playlog retry {} --hosts` prints its hosts, for --limit @FILE.",
            detail.run.id
        ));
        return Ok(retry);
    };

    let mut names: Vec<_> = unfinished.items.iter().map(|host| host.name.clone()).collect();
    names.sort();
    let localhost = [Pattern::exact("localhost")];
    let has_local_play = !reader.hosts_matching(detail.run.reference(), &localhost)?.is_empty();
    if has_local_play && !names.iter().any(|name| name == "localhost") {
        let note = "The limit skips the plays on localhost. Add localhost to it if the other plays need what those do.";
        retry.notes.push(note.to_owned());
    }
    if let Some(controller) = &metadata.controller
        && detail.run.source == Source::Ara
        && names.contains(controller)
    {
        retry.notes.push(format!(
            "If ARA recorded localhost as {controller}, put localhost in the limit instead."
        ));
    }
    Builder::new(detail, &mut retry).build(playbook, &names);
    Ok(retry)
}

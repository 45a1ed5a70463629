//! The hosts that a run left unfinished, and the command that retries them.

use serde::Serialize;

use crate::model::fleet::UnfinishedHost;
use crate::model::objects::Run;
use crate::model::status::{HostOutcome, RunStatus};
use crate::phrasing::fleet::outcome_rows;
use crate::query::page::Paging;
use crate::report::retry::{RetryCommand, retry_of_hosts};
use crate::store::{self, Reader};

#[derive(Serialize)]
pub struct Unfinished {
    groups: Vec<OutcomeGroup>,
    retry: RetryCommand,
}

#[derive(Serialize)]
struct OutcomeGroup {
    outcome: HostOutcome,
    words: &'static str,
    host_count: usize,
    /// The first of them by name.
    hosts: Vec<UnfinishedHost>,
}

impl Unfinished {
    /// Returns `None` while the run goes on, and if every host is known to have got to its end.
    pub fn load(reader: &mut Reader, run: &Run, max_hosts_per_outcome: usize) -> store::Result<Option<Self>> {
        if run.status == RunStatus::Running {
            return Ok(None);
        }
        let unfinished = reader.unfinished_hosts(run.reference(), &Paging::ALL)?;
        let has_doubt = !unfinished.caveats.is_empty() && run.host_count > 0;
        if unfinished.items.is_empty() && !has_doubt {
            return Ok(None);
        }

        let detail = reader.run(run.reference())?;
        let retry = retry_of_hosts(reader, &detail, &unfinished)?;

        let mut groups = Vec::new();
        for row in outcome_rows(&unfinished.items, max_hosts_per_outcome) {
            groups.push(OutcomeGroup {
                outcome: row.outcome,
                words: row.outcome.in_words(),
                host_count: row.host_count,
                hosts: row.first_hosts.to_vec(),
            });
        }
        Ok(Some(Self { groups, retry }))
    }
}

//! The hosts that a run left unfinished, and the command that retries them.

use serde::Serialize;

use crate::model::fleet::UnfinishedHost;
use crate::model::objects::Run;
use crate::model::status::{HostOutcome, RunStatus};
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

        let mut groups: Vec<OutcomeGroup> = Vec::new();
        for host in unfinished.items {
            if groups.last().is_none_or(|group| group.outcome != host.outcome) {
                groups.push(OutcomeGroup {
                    outcome: host.outcome,
                    words: host.outcome.in_words(),
                    host_count: 0,
                    hosts: Vec::new(),
                });
            }
            let group = groups.last_mut().expect("one was pushed above");
            group.host_count += 1;
            if group.hosts.len() < max_hosts_per_outcome {
                group.hosts.push(host);
            }
        }
        Ok(Some(Self { groups, retry }))
    }
}

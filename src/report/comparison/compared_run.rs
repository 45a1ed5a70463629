//! One of the two runs of a comparison, with all of its results in memory.

use foldhash::{HashMap, HashSet};

use crate::model::objects::Run;
use crate::report::alignment::{AlignedResult, AlignedRun, Aligner, ResultKey};
use crate::store::{Reader, Result, ResultOutline};

pub struct ComparedRun {
    pub aligned: AlignedRun,
    /// The results in run order.
    pub results: Vec<AlignedResult>,
    indices_by_key: HashMap<ResultKey, u32>,
}

impl ComparedRun {
    pub fn read(reader: &mut Reader, aligner: &mut Aligner, run: Run) -> Result<Self> {
        let aligned = aligner.read(reader, run)?;
        let results = aligned.results(reader, |_| true)?;
        let indices_by_key = results.iter().map(|result| result.key).zip(0..).collect();
        Ok(Self {
            aligned,
            results,
            indices_by_key,
        })
    }

    /// This run's result for the same step and host as a result of the other run.
    pub fn counterpart_of(&self, result: &AlignedResult) -> Option<&ResultOutline> {
        let index = *self.indices_by_key.get(&result.key)?;
        Some(&self.results[index as usize].outline)
    }

    pub fn has_all_hosts_of(&self, other: &Self) -> bool {
        let own_hosts: HashSet<_> = self.aligned.host_ids.iter().collect();
        other.aligned.host_ids.iter().all(|host| own_hosts.contains(host))
    }

    /// Whether all hosts stopped at once, as they do after Ctrl-C, `any_errors_fatal` or a failed `serial` batch.
    pub fn has_halted(&self) -> bool {
        if !self.aligned.run.status.has_finished() {
            return true;
        }

        // A run that reached its recap is taken to have halted if its last task failed on some host.
        let Some(last_result) = self.results.last() else {
            return false;
        };
        self.aligned.task_of(last_result).counts.has_failure()
    }
}

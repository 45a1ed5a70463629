//! Finds the runs that a CI system's download of logs holds twice.
//!
//! GitHub Actions has a job's whole log in `1_JOB.txt`, and each of its steps again in `JOB/2_STEP.txt`. Either may be
//! missing, and the two copies of a line may have different times. So both are read, and their runs are compared.

use crate::import::found_run::FoundRun;
use crate::model::fingerprint::Fingerprint;
use crate::model::fixed_regex::FixedRegex;

/// Any further run of one job is left to the store, which knows a second copy by its times.
const MAX_RUNS_PER_JOB: usize = 1000;

/// Matches `1_JOB.txt` and `JOB/2_STEP.txt`.
static NUMBERED_LOG: FixedRegex = FixedRegex::new(r"^(?<folder>.*/)?(?<number>-?[0-9]+)_(?<name>[^/]*)\.txt$");

/// The log of a job, or of one of its steps. A job's own log sorts before those of its steps.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct JobLog {
    job: String,
    step: Option<i64>,
}

pub fn job_log_of(path: &str) -> Option<JobLog> {
    let found = NUMBERED_LOG.captures(path)?;
    match found.name("folder") {
        Some(folder) => Some(JobLog {
            job: folder.as_str().trim_end_matches('/').to_owned(),
            step: Some(found["number"].parse().ok()?),
        }),
        None => Some(JobLog {
            job: found["name"].to_owned(),
            step: None,
        }),
    }
}

/// The runs in the latest job's log that none of its steps has repeated yet.
#[derive(Default)]
pub struct JobRuns {
    job: String,
    runs: Vec<Fingerprint>,
}

impl JobRuns {
    /// Remembers a run from a job's log. For a run from a step's log, returns whether the job's had all of it.
    pub fn is_repeat(&mut self, log: &JobLog, run: &FoundRun) -> bool {
        let Some(fingerprint) = run.start.as_ref().and_then(|start| start.fingerprint.as_ref()) else {
            return false;
        };
        if self.job != log.job {
            self.job.clone_from(&log.job);
            self.runs.clear();
        }
        if log.step.is_none() {
            if self.runs.len() < MAX_RUNS_PER_JOB {
                self.runs.push(fingerprint.clone());
            }
            return false;
        }

        let has_all_of_it = |seen: &Fingerprint| seen.lines >= fingerprint.lines && seen.agrees_with(fingerprint);
        let Some(index) = self.runs.iter().position(has_all_of_it) else {
            return false;
        };
        self.runs.remove(index);
        true
    }
}

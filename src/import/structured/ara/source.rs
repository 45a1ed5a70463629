//! Where an import gets the parts of ARA's playbooks from: its SQLite file, or a server's API.

use super::objects::{File, Host, HostResult, Play, Record, Task};

/// How far the results of a playbook have been read.
#[derive(Clone, Copy, Default)]
pub struct ResultsRead {
    pub count: usize,
    pub last_id: i64,
}

/// Every list is of one playbook, in the order of ARA's ids.
pub trait AraSource {
    type Error;

    fn plays(&mut self, playbook: i64) -> Result<Vec<Play>, Self::Error>;

    fn tasks(&mut self, playbook: i64) -> Result<Vec<Task>, Self::Error>;

    /// The hosts with their counters, and without their facts.
    fn hosts(&mut self, playbook: i64) -> Result<Vec<Host>, Self::Error>;

    /// A host of any playbook, with its facts.
    fn host(&mut self, id: i64) -> Result<Host, Self::Error>;

    /// The next few results, with their content and the status that ARA stores. There are none at the end.
    fn results(&mut self, playbook: i64, read: ResultsRead) -> Result<Vec<HostResult>, Self::Error>;

    fn records(&mut self, playbook: i64) -> Result<Vec<Record>, Self::Error>;

    fn files(&mut self, playbook: i64) -> Result<Vec<File>, Self::Error>;

    /// Whether one of the playbook's hosts has results of another playbook, as when one command ran several.
    fn lends_hosts(&mut self, playbook: i64, hosts: &[Host]) -> Result<bool, Self::Error>;
}

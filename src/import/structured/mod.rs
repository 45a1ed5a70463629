//! The sources that hold Ansible's own result dictionaries, as a callback received them: the `json` and `jsonl`
//! callbacks, ansible-runner and ARA. `run` and `result` build the events for all of them.

pub mod ara;
pub mod artifact;
mod fields;
pub mod json_callback;
mod result;
mod run;
pub mod runner;

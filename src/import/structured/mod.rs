//! The sources that hold Ansible's own result dictionaries, as a callback received them: the `json` and `jsonl`
//! callbacks, Zuul, ansible-runner, AWX, ansible-navigator and ARA.
//!
//! `json_part` tells which of them some JSON is from. `run` and `result` build the events for all of them.

pub mod ara;
pub mod artifact;
mod dropped_results;
mod fields;
pub mod includes;
pub mod job_events;
pub mod json_callback;
pub mod json_part;
pub mod navigator;
mod printed;
mod result;
mod run;
mod runner;
mod runner_task;

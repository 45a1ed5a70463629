//! The conditions that join the parts of a run: its results `x`, tasks `t`, plays `p`, hosts `h`, messages `m` and changes `c`.
//!
//! `+ 0` hides the run's key from PostgreSQL's planner. The planner has no statistics on a run that has just arrived, and
//! would otherwise read all of the run's parts again for each row.

pub const TASK_OF_RESULT: &str = "t.run_key = x.run_key + 0 AND t.number = x.task_no";
pub const HOST_OF_RESULT: &str = "h.run_key = x.run_key + 0 AND h.number = x.host_no";
pub const MESSAGE_OF_RESULT: &str = "m.run_key = x.run_key + 0 AND m.number = x.message_no";
pub const PLAY_OF_TASK: &str = "p.run_key = t.run_key + 0 AND p.number = t.play_no";
pub const RESULT_OF_CHANGE: &str = "x.run_key = c.run_key + 0 AND x.number = c.result_no";

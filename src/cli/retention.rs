//! The flags for the retention rules, which `serve` and `prune` share.

use std::num::NonZeroU32;

use clap::Args;

use crate::model::retention::{Age, Retention};

#[derive(Args, Clone)]
#[command(next_help_heading = "Retention")]
pub struct RetentionFlags {
    /// Delete runs older than this, such as 90d or 6mo
    #[arg(long, env = "PLAYLOG_MAX_AGE", value_name = "AGE")]
    max_age: Option<Age>,
    /// Delete all but this many of each series' latest runs
    #[arg(long, env = "PLAYLOG_RUNS_PER_SERIES", value_name = "COUNT")]
    runs_per_series: Option<NonZeroU32>,
    /// Keep runs that did not succeed for this long all the same
    #[arg(long, env = "PLAYLOG_FAILED_MAX_AGE", value_name = "AGE")]
    failed_max_age: Option<Age>,
    /// Keep runs with this label for good [default: keep]
    #[arg(long, env = "PLAYLOG_KEEP_LABEL", value_name = "LABEL")]
    keep_label: Option<String>,
}

impl RetentionFlags {
    /// Takes each rule from its flag, or else from the configuration.
    pub fn or(self, configured: Retention) -> Retention {
        let from_flags = Retention {
            max_age: self.max_age,
            runs_per_series: self.runs_per_series,
            failed_max_age: self.failed_max_age,
            keep_label: self.keep_label,
        };
        from_flags.or(configured)
    }
}

//! `playlog prune`, and the retention flags that it shares with `serve`.

use std::num::NonZeroU32;

use anyhow::Result;
use clap::Args;

use crate::cli::Usage;
use crate::cli::output::{self, one_line, say};
use crate::cli::target::DatabaseFlag;
use crate::model::id::RunId;
use crate::model::retention::{Age, Retention};
use crate::phrasing::plural;

#[derive(Args)]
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
    pub fn or(self, configured: Retention) -> Retention {
        let Self {
            max_age,
            runs_per_series,
            failed_max_age,
            keep_label,
        } = self;
        Retention {
            max_age,
            runs_per_series,
            failed_max_age,
            keep_label,
        }
        .or(configured)
    }
}

#[derive(Args)]
pub struct Prune {
    /// List what would go, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Print each run's object, one a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    database: DatabaseFlag,
    #[command(flatten)]
    rules: RetentionFlags,
}

impl Prune {
    pub fn run(self) -> Result<()> {
        let rules = self.rules.or(self.database.config()?.retention);
        if !rules.is_on() {
            return Err(
                Usage("no rule is set, so every run is kept; give --max-age or --runs-per-series".into()).into(),
            );
        }
        let store = self.database.open(false)?;
        let (mut count, mut after) = (0, RunId::NONE);
        loop {
            let runs = store.reader()?.expired(&rules, after)?;
            let Some(last) = runs.last() else { break };
            after = last.id;
            for run in &runs {
                if !self.dry_run && !store.expire(run, &rules)? {
                    continue;
                }
                count += 1;
                let title = one_line(run.metadata.title().unwrap_or("-"));
                match self.json {
                    true => output::print_json(&serde_json::to_string(run)?)?,
                    false => output::print(format_args!(
                        "run {:<5} {:<17}  {:<10}  {title}",
                        run.id,
                        output::start_of(run),
                        run.status
                    ))?,
                }
            }
        }
        say(format_args!(
            "{} {} from {}.",
            if self.dry_run { "Would delete" } else { "Deleted" },
            plural(count, "run"),
            store.location()
        ));
        Ok(())
    }
}

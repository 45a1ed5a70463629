//! `playlog prune`: deletes the runs that the retention rules no longer keep.

use anyhow::{Result, bail};
use clap::Args;

use crate::cli::retention::RetentionFlags;
use crate::cli::target::{DatabaseFlag, open_existing};
use crate::cli::terminal::text::one_line;
use crate::cli::terminal::time::run_start;
use crate::cli::terminal::{print, print_json, print_message};
use crate::cli::usage::UsageError;
use crate::client::operator;
use crate::model::objects::Run;
use crate::model::retention::Retention;
use crate::phrasing::plural;
use crate::store::ExpiredRuns;
use crate::store::Store;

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
        let config = self.database.config()?;
        let rules = self.rules.clone().or(config.retention);
        if !rules.is_on() {
            bail!(UsageError::NoRetentionRule);
        }

        let store = open_existing(self.database.location()?)?;
        let count = self.prune_runs(&store, &rules)?;

        let verb = if self.dry_run { "Would delete" } else { "Deleted" };
        print_message(format_args!(
            "{verb} {} from {}.",
            plural(count, "run"),
            store.location()
        ));
        if !self.dry_run {
            // This finishes any deletion that was cut short, and reports the fault if its space still cannot be freed.
            store.purge_abandoned_runs()?;
            store.release_space()?;
        }
        Ok(())
    }

    /// Deletes and prints the expired runs, a batch at a time, and returns their number. A dry run only prints them.
    fn prune_runs(&self, store: &Store, rules: &Retention) -> Result<u64> {
        let who = operator();
        let mut count = 0;
        let mut expired = ExpiredRuns::find(store, rules)?;
        while let Some(batch) = expired.next_runs()? {
            for run in &batch {
                // `expire` declines if the run has gained the keep label meanwhile, or if another process is pruning.
                let is_pruned = self.dry_run || store.expire(&who, run, rules)?;
                if is_pruned {
                    count += 1;
                    self.print_run(run)?;
                }
            }
        }
        Ok(count)
    }

    fn print_run(&self, run: &Run) -> Result<()> {
        if self.json {
            print_json(&serde_json::to_string(run)?)?;
            return Ok(());
        }
        let started = run_start(run);
        let title = one_line(run.metadata.title().unwrap_or("-"));
        print(format_args!(
            "run {:<5} {started:<17}  {:<10}  {title}",
            run.id, run.status
        ))?;
        Ok(())
    }
}

//! `playlog check`: judges a run for a CI job, and says so by its exit status.

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::target::Target;
use crate::cli::terminal::style::bold;
use crate::cli::terminal::text::{indent_lines, one_line};
use crate::cli::terminal::{print, print_json};
use crate::client::Query;
use crate::model::event::Json;
use crate::model::objects::RunRef;
use crate::model::status::{FailOn, Vocabulary};
use crate::report::check::{self, ChangedTask};

const MAX_NAMED_HOSTS: usize = 10;

#[derive(Args)]
#[command(
    after_help = "The exit status is 0 if the run passes, and 1 if not. One that is running or incomplete never passes.\n\n\
    Examples:\n  playlog check \"$(tail -n 1 run.txt)\" --fail-on failed,no-hosts\n  playlog check 43 --plan 42"
)]
pub struct Check {
    /// An id, a uuid or "last"
    run: RunRef,
    /// What fails the check, joined by commas: failed, changed, no-hosts
    #[arg(long, value_name = "WORDS", default_value = "failed", value_delimiter = ',', value_parser = FailOn::parse)]
    fail_on: Vec<FailOn>,
    /// Fail too if the run made a change that this dry run did not foresee
    #[arg(long, value_name = "RUN")]
    plan: Option<RunRef>,
    /// Print the API's object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let client = self.target.connect_to_read()?;
        let mut query: Query = self.fail_on.iter().map(|word| ("fail_on", word.to_string())).collect();
        query.extend(self.plan.map(|plan| ("plan", plan.to_string())));
        let object: Json = client.get_json(&format!("/runs/{}/check", self.run), &query)?;
        let check: check::Check = serde_json::from_str(object.get())?;

        let printed = if self.json {
            print_json(object.get())
        } else {
            print_check(&check)
        };
        // A closed pipe ends other commands with success, and must not make a failed check pass.
        if !check.passed {
            return Ok(ExitCode::FAILURE);
        }
        printed?;
        Ok(ExitCode::SUCCESS)
    }
}

fn print_check(check: &check::Check) -> io::Result<()> {
    let verdict = if check.passed { "passes" } else { "does not pass" };
    print(bold(format_args!("Run {} {verdict}.", check.run_id)))?;
    for sentence in check.reasons.iter().chain(&check.remarks) {
        print(one_line(sentence))?;
    }
    print_tasks("Not foreseen", &check.unforeseen)?;
    print_tasks("Changed, and skipped by check mode in the plan", &check.skipped_in_plan)
}

fn print_tasks(heading: &str, tasks: &[ChangedTask]) -> io::Result<()> {
    if tasks.is_empty() {
        return Ok(());
    }
    print(format_args!("\n{}", bold(heading)))?;
    for task in tasks {
        let line = format!("{} on {}", task.name.label(), task.affected.summary(MAX_NAMED_HOSTS));
        print(indent_lines(&one_line(&line)))?;
    }
    Ok(())
}

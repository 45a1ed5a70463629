//! `playlog move`: gives runs to a team, such as those from before there were teams.

use anyhow::{Context, Result, bail};
use clap::Args;
use serde_json::json;

use crate::cli::filters::Filters;
use crate::cli::target::Target;
use crate::cli::terminal::text::one_line;
use crate::cli::terminal::{print, print_message};
use crate::cli::usage::UsageError;
use crate::client::Client;
use crate::model::access::Team;
use crate::model::objects::{Run, RunRef};
use crate::phrasing::plural;
use crate::query::filter::Runs;

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog move 41 42 --to web\n  playlog move --playbook 'web/*' --to web --dry-run"
)]
pub struct Move {
    /// Ids, uuids or "last". Without any, the runs that the filters select
    #[arg(value_name = "RUN")]
    runs: Vec<RunRef>,
    /// The team that gets the runs
    #[arg(long, value_name = "TEAM", required_unless_present = "to_no_team")]
    to: Option<Team>,
    /// Take the runs out of their team
    #[arg(long, conflicts_with = "to")]
    to_no_team: bool,
    /// Move every run
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// List what would move, and move nothing. It does not check that you may
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    filters: Filters<Runs>,
    #[command(flatten)]
    target: Target,
}

impl Move {
    pub fn run(self) -> Result<()> {
        let has_filters = !self.filters.query.is_empty();
        if self.runs.is_empty() != (has_filters || self.all) {
            bail!(UsageError::rejected(
                "say which runs to move, in one way: by their ids, by filters, or with --all"
            ));
        }

        let client = self.target.connect()?;
        let count = if self.runs.is_empty() {
            self.move_selected(&client)?
        } else {
            self.move_named(&client)?
        };

        let verb = if self.dry_run { "Would move" } else { "Moved" };
        let destination = match &self.to {
            Some(team) => format!("the team {team}"),
            None => "no team".to_owned(),
        };
        print_message(format_args!("{verb} {} to {destination}.", plural(count, "run")));
        Ok(())
    }

    fn move_named(&self, client: &Client) -> Result<usize> {
        // All are looked up first, so that a mistyped one moves nothing.
        let mut runs = Vec::new();
        for &run in &self.runs {
            runs.push(client.get_run(run)?);
        }
        self.move_each(client, &runs)
    }

    fn move_selected(&self, client: &Client) -> Result<usize> {
        let mut count = 0;
        for page in client.pages::<Run>("/runs", &self.filters.query) {
            count += self.move_each(client, &page?.items)?;
        }
        Ok(count)
    }

    /// Moves and prints those of the runs that are not yet in the team, and returns their number.
    fn move_each(&self, client: &Client, runs: &[Run]) -> Result<usize> {
        let mut count = 0;
        for run in runs.iter().filter(|run| run.team != self.to) {
            if !self.dry_run {
                client
                    .patch(&format!("/runs/{}", run.id), &json!({"team": self.to}))
                    .with_context(|| format!("the move stopped at run {}", run.id))?;
            }
            let old_team = run.team.as_ref().map_or("no team", Team::as_str);
            let title = one_line(run.metadata.title().unwrap_or("-"));
            print(format_args!("run {:<5} from {old_team}  {title}", run.id))?;
            count += 1;
        }
        Ok(count)
    }
}

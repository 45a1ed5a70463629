//! `playlog show`: shows a run with its failures first, or one result in full.

mod result;
mod run;

use anyhow::Result;
use clap::Args;

use crate::cli::target::Target;
use crate::cli::terminal::print_json;
use crate::client::Query;
use crate::model::event::Json;
use crate::model::objects::{Detail, ResultSummary, Run, RunRef};

#[derive(Args)]
#[command(after_help = "Examples:\n  playlog show last       Why the latest run failed\n  \
                  playlog show 42 7       Result 7 of run 42, with its payload")]
pub struct Show {
    /// An id, a uuid or "last"
    run: RunRef,
    /// Show this result of the run instead, with its payload
    #[arg(value_name = "RESULT")]
    number: Option<u32>,
    /// Print the API's object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let path = match self.number {
            Some(number) => format!("/runs/{}/results/{number}", self.run),
            None => format!("/runs/{}", self.run),
        };
        let object: Json = client.get_json(&path, &Query::new())?;

        if self.json {
            print_json(object.get())?;
        } else if self.number.is_some() {
            // The object is read once for each half, because serde cannot read raw JSON into a flattened struct.
            let summary: ResultSummary = serde_json::from_str(object.get())?;
            let detail: Detail = serde_json::from_str(object.get())?;
            result::print_result(&summary, &detail)?;
        } else {
            let run: Run = serde_json::from_str(object.get())?;
            run::print_run(&client, &run)?;
        }
        Ok(())
    }
}

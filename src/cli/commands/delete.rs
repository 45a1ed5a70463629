//! `playlog delete`: removes a run, and leaves its tombstone.

use anyhow::Result;
use axum::http::Method;
use clap::Args;

use crate::cli::output;
use crate::cli::target::Target;
use crate::client::Query;
use crate::model::objects::{Run, RunRef};

#[derive(Args)]
pub struct Delete {
    /// An id, a uuid or "last"
    run: RunRef,
    #[command(flatten)]
    target: Target,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        let client = self.target.reader()?;
        let run: Run = client.get(&format!("/runs/{}", self.run), &Query::new())?;
        client.send(Method::DELETE, &format!("/runs/{}", run.id), &Query::new(), None)?;
        output::say(format_args!(
            "Deleted run {} of {} from {}.",
            run.id,
            output::start_of(&run),
            client.name
        ));
        Ok(())
    }
}

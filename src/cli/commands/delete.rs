//! `playlog delete`: removes a run. The store keeps a tombstone, so that an import does not bring it back.

use anyhow::Result;
use clap::Args;

use crate::cli::target::Target;
use crate::cli::terminal::print_message;
use crate::cli::terminal::time::run_start;
use crate::model::objects::RunRef;

#[derive(Args)]
pub struct Delete {
    /// An id, a uuid or "last"
    run: RunRef,
    #[command(flatten)]
    target: Target,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect()?;
        let run = client.get_run(self.run)?;

        // The run is deleted by its id, because "last" could name another run by now.
        client.delete(&format!("/runs/{}", run.id))?;

        let started = run_start(&run);
        print_message(format_args!(
            "Deleted run {} of {started} from {}.",
            run.id, client.name
        ));
        Ok(())
    }
}

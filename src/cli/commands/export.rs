//! `playlog export`: writes one run to standard output, in a format for another program.

use std::io;

use anyhow::Result;
use clap::Args;
use clap::builder::PossibleValuesParser;

use crate::cli::target::Target;
use crate::model::objects::RunRef;
use crate::model::status::{Format, Vocabulary};

#[derive(Args)]
#[command(
    after_help = "Examples:\n  playlog export 42 --format junit > report.xml\n  playlog export 42 --format markdown > summary.md\n  \
                  playlog export 42 --format html > run.html"
)]
pub struct Export {
    /// An id, a uuid or "last"
    run: RunRef,
    /// "events" is the form that `playlog import` reads back whole
    #[arg(long, default_value = "events", value_parser = PossibleValuesParser::new(Format::WORDS))]
    format: String,
    #[command(flatten)]
    target: Target,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let path = format!("/runs/{}/export", self.run);
        let query = vec![("format", self.format)];

        let mut export = client.get_body(&path, &query)?;
        io::copy(&mut export, &mut io::stdout().lock())?;
        Ok(())
    }
}

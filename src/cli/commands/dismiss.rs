//! `playlog dismiss`: takes open failures off the list of what is still failing.

use anyhow::{Result, ensure};
use clap::Args;

use crate::cli::target::Target;
use crate::cli::terminal::open_failures::subject_of;
use crate::cli::terminal::print_message;
use crate::client::{Client, Query};
use crate::model::failures::OpenFailure;
use crate::query::page::MAX_LIMIT;
use crate::query::path::path_segment;
use crate::report::failures::OpenFailureList;

#[derive(Args)]
#[command(after_help = "A failure opens again if its host fails again.\n\n\
    Examples:\n  playlog dismiss 3f9a1c07d2b64e58\n  playlog dismiss --host web-07")]
pub struct Dismiss {
    /// The ids that `playlog failing` shows
    #[arg(value_name = "ID", required_unless_present = "host")]
    ids: Vec<String>,
    /// Dismiss every open failure of the host with exactly this name
    #[arg(long, value_name = "NAME", conflicts_with = "ids")]
    host: Option<String>,
    #[command(flatten)]
    target: Target,
}

impl Dismiss {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect()?;
        for id in &self.ids {
            dismiss(&client, id)?;
            print_message(format_args!("Dismissed {id}."));
        }

        if let Some(host) = &self.host {
            let mut failures = open_failures_of(&client, host)?;
            ensure!(
                !failures.is_empty(),
                "no failure is open on {host:?}; see `playlog failing`"
            );
            while !failures.is_empty() {
                for failure in &failures {
                    dismiss(&client, &failure.id)?;
                    print_message(format_args!("Dismissed {}.", subject_of(failure)));
                }
                failures = open_failures_of(&client, host)?;
            }
        }
        Ok(())
    }
}

fn open_failures_of(client: &Client, host: &str) -> Result<Vec<OpenFailure>> {
    let query: Query = vec![
        ("host", host.to_owned()),
        ("exact", "true".to_owned()),
        ("limit", MAX_LIMIT.to_string()),
    ];
    let list: OpenFailureList = client.get_json("/failures", &query)?;
    Ok(list.page.items)
}

fn dismiss(client: &Client, id: &str) -> Result<()> {
    client.delete(&format!("/failures/{}", path_segment(id)))?;
    Ok(())
}

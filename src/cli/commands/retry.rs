//! `playlog retry`: prints the command that runs a playbook again on the hosts that a run left unfinished.

use anyhow::{Result, bail};
use clap::Args;

use crate::cli::target::Target;
use crate::cli::terminal::text::{escape_controls, one_line};
use crate::cli::terminal::{print, print_caveats, print_json, print_message};
use crate::client::{Client, Query};
use crate::model::event::Json;
use crate::model::fleet::UnfinishedHost;
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::phrasing::plural;
use crate::report::retry::{RetryCommand, limit_pattern};

#[derive(Args)]
#[command(after_help = "It runs nothing.\n\nExamples:\n  playlog retry last\n  \
    playlog retry 42 --hosts > retry.txt && ansible-playbook site.yml --limit @retry.txt")]
pub struct Retry {
    /// An id, a uuid or "last"
    run: RunRef,
    /// Print only the hosts' names, one a line, as --limit @FILE reads them; fail if there are none
    #[arg(long)]
    hosts: bool,
    /// Print the API's object
    #[arg(long, conflicts_with = "hosts")]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Retry {
    pub fn run(self) -> Result<()> {
        let client = self.target.connect_to_read()?;
        let run = client.get_run(self.run)?;
        if self.hosts {
            return print_hosts(&client, run.id);
        }

        let object: Json = client.get_json(&format!("/runs/{}/retry", run.id), &Query::new())?;
        if self.json {
            return Ok(print_json(object.get())?);
        }
        print_command(run.id, &serde_json::from_str(object.get())?)
    }
}

fn print_hosts(client: &Client, id: RunId) -> Result<()> {
    let hosts = client.get_whole_list::<UnfinishedHost>(&format!("/runs/{id}/unfinished"))?;
    let mut names: Vec<_> = hosts.items.into_iter().map(|host| host.name).collect();
    names.sort();
    for name in &names {
        print(limit_pattern(name))?;
    }
    print_caveats(&hosts.caveats);
    if names.is_empty() {
        note_no_host(id, hosts.caveats.is_empty());
        bail!("do not give this empty list to --limit, which Ansible would take for all hosts");
    }
    Ok(())
}

/// The notes are comments, so that all of the output can be given to a shell.
fn print_command(id: RunId, retry: &RetryCommand) -> Result<()> {
    let Some(command) = &retry.command else {
        if retry.host_count == 0 {
            note_no_host(id, retry.caveats.is_empty());
        }
        retry.notes.iter().for_each(print_message);
        print_caveats(&retry.caveats);
        return Ok(());
    };

    print(format_args!(
        "# Run {id} left {} unfinished.",
        plural(retry.host_count, "host")
    ))?;
    let caveats = retry.caveats.iter().map(|caveat| &caveat.explanation);
    for note in caveats.chain(&retry.notes) {
        print(format_args!("# {}", one_line(note)))?;
    }
    Ok(print(escape_controls(command))?)
}

fn note_no_host(id: RunId, is_certain: bool) {
    if is_certain {
        print_message(format_args!("Run {id} left no host unfinished."));
    } else {
        print_message(format_args!("No host of run {id} is known to be unfinished."));
    }
}

//! `playlog flush`: sends the waiting journals, each only to the daemon that it was written for.

use std::collections::HashSet;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use crate::cli::output::say;
use crate::client::{Client, Credentials, Unreachable, base_url};
use crate::controller::callback_options::{CallbackOptions, DEFAULT_URL};
use crate::controller::spool::{self, Journal, Sent};
use crate::phrasing::plural;

#[derive(Args)]
pub struct Flush {
    /// Where the journals wait [env: PLAYLOG_SPOOL_DIR] [default: as the callback has it]
    #[arg(long, value_name = "FOLDER")]
    spool_dir: Option<PathBuf>,
    /// Send only the journals that were written for this daemon
    #[arg(long)]
    url: Option<String>,
}

impl Flush {
    pub fn run(self) -> Result<ExitCode> {
        let options = CallbackOptions::load()?;
        let folder = self.spool_dir.map_or_else(|| options.spool(), Ok)?;
        let only = self.url.as_deref().map(base_url);
        let configured = only.clone().or_else(|| options.text("url").as_deref().map(base_url));
        let journals: Vec<_> = spool::files(&folder, "jsonl")?
            .into_iter()
            .map(|path| (path.clone(), Journal::open(path)))
            .collect();
        let urls: HashSet<_> = journals
            .iter()
            .filter_map(|(_, journal)| Some(base_url(&journal.as_ref().ok()?.url)))
            .collect();
        // One daemon's token must not be shown to another.
        let token_url = configured
            .or_else(|| urls.iter().next().filter(|_| urls.len() == 1).cloned())
            .unwrap_or(DEFAULT_URL.into());
        let (mut sent, mut failed, mut for_others, mut away) = (0, 0, 0, HashSet::new());
        for (path, journal) in journals {
            let url = journal.as_ref().ok().map(|journal| base_url(&journal.url));
            if only.is_some() && url.is_some() && url != only {
                for_others += 1;
                continue;
            }
            if url.as_ref().is_some_and(|url| away.contains(url)) {
                failed += 1;
                continue;
            }
            let credentials = options.credentials();
            let credentials = Credentials {
                token: credentials.token.filter(|_| url.as_ref() == Some(&token_url)),
                ..credentials
            };
            match journal.and_then(|journal| journal.send(&Client::remote(&journal.url, credentials)?.impatient())) {
                Ok(Sent::Whole | Sent::SoFar) => sent += 1,
                Ok(Sent::SetAside(problem, aside)) => {
                    failed += 1;
                    say(format_args!(
                        "playlog: refused for good ({problem}), and set aside as {}",
                        aside.display()
                    ));
                }
                Err(error) => {
                    failed += 1;
                    away.extend(url.filter(|_| error.is::<Unreachable>()));
                    say(format_args!("playlog: {}: {error:#}", path.display()));
                }
            }
        }
        let remarks = [(failed, "not sent"), (for_others, "left for other daemons")]
            .map(|(count, what)| (count > 0).then(|| format!("; {count} {what}")));
        say(format_args!(
            "Sent {} from {}{}.",
            plural(sent, "journal"),
            folder.display(),
            remarks.into_iter().flatten().collect::<String>()
        ));
        Ok(if failed > 0 {
            ExitCode::FAILURE
        } else {
            ExitCode::SUCCESS
        })
    }
}

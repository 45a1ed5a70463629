//! `playlog flush`: sends the waiting journals, each only to the daemon that it was written for.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;
use tokio_util::sync::CancellationToken;

use crate::cli::terminal::print_message;
use crate::client::{Client, base_url};
use crate::controller::callback_options::{CallbackOptions, DEFAULT_URL};
use crate::controller::spool::{self, Journal, Sent, SpoolError};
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

/// A file in the spool, and what reading its first line gave.
struct SpoolFile {
    path: PathBuf,
    journal: Result<Journal, SpoolError>,
}

impl Flush {
    pub fn run(self) -> Result<ExitCode> {
        let options = CallbackOptions::load()?;
        let folder = match self.spool_dir {
            Some(folder) => folder,
            None => options.spool_dir()?,
        };
        let files = open_journals(&folder)?;

        let only_url = self.url.as_deref().map(base_url);
        let mut flusher = Flusher {
            token_url: url_for_token(only_url.as_deref(), &options, &files),
            only_url,
            options,
            unreachable_urls: HashSet::new(),
            totals: Totals::default(),
        };
        for file in files {
            match file.journal {
                Ok(journal) => flusher.flush(&journal),
                Err(error) => flusher.report_failure(&file.path, error),
            }
        }

        print_message(flusher.totals.summary(&folder));
        if flusher.totals.not_sent > 0 {
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn open_journals(folder: &Path) -> Result<Vec<SpoolFile>> {
    let mut files = Vec::new();
    for path in spool::waiting_journals(folder)? {
        if let Some(journal) = Journal::open_for_sending(&path).transpose() {
            files.push(SpoolFile { path, journal });
        }
    }
    Ok(files)
}

/// Decides which daemon the callback's token belongs to, so that it is not shown to another.
///
/// That is the daemon that `--url` or the callback's options name. Failing those, it is the one that all the journals
/// were written for, and failing that, the default one.
fn url_for_token(url_flag: Option<&str>, options: &CallbackOptions, files: &[SpoolFile]) -> String {
    if let Some(url) = url_flag {
        return url.to_owned();
    }
    if let Some(url) = options.url() {
        return base_url(&url);
    }

    let journals = files.iter().filter_map(|file| file.journal.as_ref().ok());
    let mut urls = journals.map(|journal| base_url(&journal.url));
    if let Some(first_url) = urls.next()
        && urls.all(|url| url == first_url)
    {
        return first_url;
    }
    DEFAULT_URL.to_owned()
}

/// Sends journals one after another, and counts what becomes of them.
struct Flusher {
    options: CallbackOptions,
    /// If this is set, journals for other daemons are left alone.
    only_url: Option<String>,
    /// The only daemon that is shown the token.
    token_url: String,
    /// The daemons that could not be reached. They are not tried again for each further journal.
    unreachable_urls: HashSet<String>,
    totals: Totals,
}

impl Flusher {
    fn flush(&mut self, journal: &Journal) {
        let url = base_url(&journal.url);
        if self.only_url.as_ref().is_some_and(|only_url| *only_url != url) {
            self.totals.for_other_daemons += 1;
            return;
        }
        if self.unreachable_urls.contains(&url) {
            self.totals.not_sent += 1;
            return;
        }

        match self.send(journal) {
            Ok(Sent::Whole | Sent::SoFar) => self.totals.sent += 1,
            Ok(Sent::ByAnother) => {}
            Ok(Sent::SetAside { problem, path }) => {
                self.totals.not_sent += 1;
                print_message(format_args!(
                    "playlog: refused for good ({problem}), and set aside as {}",
                    path.display()
                ));
            }
            Err(error) => {
                if error.is_daemon_unreachable() {
                    self.unreachable_urls.insert(url);
                }
                self.report_failure(&journal.path, error);
            }
        }
    }

    fn send(&self, journal: &Journal) -> Result<Sent, SpoolError> {
        let mut credentials = self.options.credentials();
        if base_url(&journal.url) != self.token_url {
            credentials.token = None;
        }
        if journal.is_of_other_team_than(credentials.token.as_deref()) {
            return Err(SpoolError::OtherTeam);
        }
        let client = Client::for_daemon(&journal.url, credentials)?.with_request_timeout();

        let never_cancelled = CancellationToken::new();
        spool::send_journal(journal, &client, &never_cancelled)
    }

    fn report_failure(&mut self, path: &Path, error: SpoolError) {
        self.totals.not_sent += 1;
        let error_with_causes = anyhow::Error::from(error);
        print_message(format_args!("playlog: {}: {error_with_causes:#}", path.display()));
    }
}

#[derive(Default)]
struct Totals {
    sent: usize,
    not_sent: usize,
    for_other_daemons: usize,
}

impl Totals {
    /// Gives a sentence such as `Sent 2 journals from /var/spool; 1 not sent.`
    fn summary(&self, folder: &Path) -> String {
        let mut summary = format!("Sent {} from {}", plural(self.sent, "journal"), folder.display());
        if self.not_sent > 0 {
            summary += &format!("; {} not sent", self.not_sent);
        }
        if self.for_other_daemons > 0 {
            summary += &format!("; {} left for other daemons", self.for_other_daemons);
        }
        summary + "."
    }
}

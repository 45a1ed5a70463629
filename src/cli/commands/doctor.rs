//! `playlog doctor`: checks each step that a run takes from Ansible to the daemon, and says where it would stop.
//!
//! Each check returns a sentence about what is right, or an error that says what is wrong and what to do.

use std::cmp::Ordering;
use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use axum::http::StatusCode;
use clap::Args;
use uuid::Uuid;

use crate::cli::terminal::print;
use crate::cli::terminal::text::escape_controls;
use crate::client::{Client, ClientError, Query};
use crate::controller::callback_options::{CallbackOptions, DEFAULT_URL};
use crate::controller::spool::{self, Journal, OwnerState};
use crate::controller::{ansible, callback, probe};
use crate::phrasing::plural;

#[derive(Args)]
pub struct Doctor {
    /// The daemon to check [default: the callback's]
    #[arg(long)]
    url: Option<String>,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let options = CallbackOptions::load()?;
        let url = self.url.or_else(|| options.url()).unwrap_or(DEFAULT_URL.to_owned());

        // Ansible has to find the callback under the name that enables it.
        let enabled = find_enabled_callback();
        let callback_name = match &enabled {
            Ok(enabled) => enabled.name,
            Err(_) => callback::NAME,
        };
        let checks = [
            check_callback_is_installed(callback_name),
            enabled.map(|enabled| format!("the callback is enabled {}", enabled.place)),
            check_daemon_takes_events(&url, &options),
            check_spool_is_clear(&options),
        ];

        for check in &checks {
            print_check(check)?;
        }
        if checks.iter().any(Result::is_err) {
            return Ok(ExitCode::FAILURE);
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_check(check: &Result<String>) -> io::Result<()> {
    let line = match check {
        Ok(finding) => format!("ok       {finding}"),
        Err(error) => format!("PROBLEM  {error:#}"),
    };
    print(escape_controls(&line))
}

struct EnabledCallback {
    name: &'static str,
    /// A phrase for where it is enabled, such as "in /srv/ansible.cfg".
    place: String,
}

/// Checks that Ansible's settings enable the callback under exactly one of its names.
fn find_enabled_callback() -> Result<EnabledCallback> {
    let setting = ansible::enabled_callbacks()?;
    let place = match &setting.origin {
        Some(origin) => format!("in {origin}"),
        None => "under [defaults] in the ansible.cfg that applies here".to_owned(),
    };

    let enabled_names: Vec<&str> = callback::ALL_NAMES
        .into_iter()
        .filter(|name| setting.contains(name))
        .collect();
    match enabled_names.as_slice() {
        [] => bail!("the callback is not enabled: add playlog to {} {place}", setting.key),
        [name] => Ok(EnabledCallback { name, place }),
        _ => bail!("the callback is enabled by both its names, and would record each run twice: remove one {place}"),
    }
}

/// Checks that Ansible finds the callback, and that it is either this binary's own or a later version.
fn check_callback_is_installed(name: &str) -> Result<String> {
    let remedy = how_to_install(name);
    let Some(file) = ansible::find_callback(name)? else {
        bail!("Ansible does not find the callback: {remedy}");
    };
    let path = file.display();

    let source = fs::read_to_string(&file)?;
    if source == callback::SOURCE {
        return Ok(format!("Ansible finds the callback in {path}"));
    }

    let installed = callback::version_of(&source);
    let own = callback::version_of(callback::SOURCE);
    match version_numbers(installed).cmp(&version_numbers(own)) {
        Ordering::Less => {
            bail!("the callback in {path} is version {installed}, older than this playlog's {own}: {remedy}")
        }
        Ordering::Equal => bail!("the callback in {path} is not this playlog's: {remedy}"),
        Ordering::Greater => Ok(format!(
            "Ansible finds the callback in {path}, of the later version {installed}"
        )),
    }
}

fn how_to_install(callback_name: &str) -> &'static str {
    if callback_name == callback::NAME_IN_COLLECTION {
        return "install this playlog's collection with `ansible-galaxy collection install --force`";
    }
    "run `playlog setup`, and if callback_plugins or ANSIBLE_CALLBACK_PLUGINS is set, add the folder that it names"
}

/// Turns "0.10.2" into `[0, 10, 2]`, stopping at the first part that is not a number.
fn version_numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

/// Checks both senders, the callback and `playlog flush`, because one may accept a certificate that the other refuses.
fn check_daemon_takes_events(url: &str, options: &CallbackOptions) -> Result<String> {
    let as_callback = probe::send_as_callback(url, &options.credentials());
    match (send_as_command(url, options), as_callback) {
        (Ok(finding), Ok(())) => Ok(finding),
        (Ok(finding), Err(error)) => bail!(
            "{finding} from playlog's commands, but {:#}",
            anyhow::Error::from(error)
        ),
        (Err(error), Ok(())) => Err(error.context("the callback can send events, but playlog's commands cannot")),
        (Err(error), Err(_)) => Err(error),
    }
}

/// Posts an empty batch for a run that does not exist. It takes the same route as real events, and stores nothing.
fn send_as_command(url: &str, options: &CallbackOptions) -> Result<String> {
    let client = Client::for_daemon(url, options.credentials())?.with_request_timeout();
    let path = format!("/runs/{}/events", Uuid::new_v4());

    match client.post(&path, &Query::new(), io::empty()) {
        Ok(_) => Ok(format!("the daemon at {} takes events", client.name)),
        Err(error) if is_token_refused(&error) => bail!(
            "{} refuses the callback's token ({error}): make one with `playlog token create NAME --scope write` \
             (and --team, if you have teams), \
             and set it as PLAYLOG_TOKEN",
            client.name
        ),
        Err(error) => Err(error.into()),
    }
}

fn is_token_refused(error: &ClientError) -> bool {
    match error.problem() {
        Some(problem) => problem.status == StatusCode::UNAUTHORIZED || problem.status == StatusCode::FORBIDDEN,
        None => false,
    }
}

/// Checks that the callback can write in the spool, and that no journal there is waiting or has been refused.
fn check_spool_is_clear(options: &CallbackOptions) -> Result<String> {
    let spool_dir = options.spool_dir()?;
    let folder = spool_dir.display();
    check_writable(&spool_dir)
        .with_context(|| format!("the callback cannot write in {folder}; set spool_dir to a folder that it can"))?;

    let journals = spool::waiting_journals(&spool_dir)?;
    let waiting_count = journals.iter().filter(|path| !is_being_recorded(path)).count();
    ensure!(
        waiting_count == 0,
        "{} waiting in {folder}: run `playlog flush`; or, if the url was wrong, \
         `playlog import` the folder and empty it",
        plural(waiting_count, "journal")
    );

    let refused_count = spool::refused_journals(&spool_dir)?.len();
    ensure!(
        refused_count == 0,
        "{} refused and set aside in {folder}: `playlog import` each .refused file to see why, then remove it",
        plural(refused_count, "journal")
    );
    Ok(format!("no journal is waiting in {folder}"))
}

/// Makes a temporary file in the folder or, since the callback creates a missing one, in its nearest existing parent.
fn check_writable(folder: &Path) -> io::Result<()> {
    let nearest_existing = folder.ancestors().find(|path| path.exists());
    tempfile::tempfile_in(nearest_existing.unwrap_or(Path::new(".")))?;
    Ok(())
}

/// Checks whether the Ansible process that writes this journal is known to be still running.
fn is_being_recorded(journal_path: &Path) -> bool {
    match Journal::open(journal_path.to_owned()) {
        Ok(journal) => journal.owner_state() == OwnerState::Alive,
        Err(_) => false,
    }
}

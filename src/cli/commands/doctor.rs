//! `playlog doctor`: follows a run's way from Ansible to the daemon, and says where it would stop.

use std::cmp::Ordering;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use axum::http::Method;
use clap::Args;
use serde_json::Value;
use uuid::Uuid;

use crate::cli::output::{harmless, print};
use crate::client::{Client, Query};
use crate::controller::ansible;
use crate::controller::callback::{CALLBACK, NAMES};
use crate::controller::callback_options::{CallbackOptions, DEFAULT_URL};
use crate::controller::spool::{self, Journal};
use crate::phrasing::plural;
use crate::server::Problem;

#[derive(Args)]
pub struct Doctor {
    /// The daemon to check [default: the callback's]
    #[arg(long)]
    url: Option<String>,
}

impl Doctor {
    pub fn run(self) -> Result<ExitCode> {
        let options = CallbackOptions::load()?;
        let url = self.url.or_else(|| options.text("url")).unwrap_or(DEFAULT_URL.into());
        let enabled = callback_is_enabled();
        let found = callback_is_found(enabled.as_ref().map_or(NAMES[0], |(name, _)| name));
        let findings = [
            found,
            enabled.map(|(_, finding)| finding),
            daemon_takes_events(&url, &options),
            spool_is_clear(&options),
        ];
        for finding in &findings {
            print(harmless(&finding.as_ref().map_or_else(
                |error| format!("PROBLEM  {error:#}"),
                |fine| format!("ok       {fine}"),
            )))?;
        }
        Ok(if findings.iter().all(Result::is_ok) {
            ExitCode::SUCCESS
        } else {
            ExitCode::FAILURE
        })
    }
}

fn callback_is_found(name: &str) -> Result<String> {
    let remedy = match name == NAMES[0] {
        true => {
            "run `playlog setup`, and if callback_plugins or ANSIBLE_CALLBACK_PLUGINS is set, add the folder that it names"
        }
        false => "install this playlog's collection with `ansible-galaxy collection install --force`",
    };
    let described: Value =
        serde_json::from_str(&ansible::ask("ansible-doc", &["-t", "callback", "--json", name])?).unwrap_or_default();
    let path = described[name]["doc"]["filename"].as_str();
    let path = path.with_context(|| format!("Ansible does not find the callback: {remedy}"))?;
    let source = std::fs::read_to_string(path)?;
    let (found, own) = (version_of(&source), version_of(CALLBACK));
    match numbers(found).cmp(&numbers(own)) {
        _ if source == CALLBACK => Ok(format!("Ansible finds the callback in {path}")),
        Ordering::Less => bail!("the callback in {path} is version {found}, older than this playlog's {own}: {remedy}"),
        Ordering::Equal => bail!("the callback in {path} is not this playlog's: {remedy}"),
        Ordering::Greater => Ok(format!(
            "Ansible finds the callback in {path}, of the later version {found}"
        )),
    }
}

fn version_of(source: &str) -> &str {
    source
        .lines()
        .find_map(|line| line.strip_prefix("VERSION = "))
        .unwrap_or("0")
        .trim_matches('"')
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

/// The name that it is enabled by, and where.
fn callback_is_enabled() -> Result<(&'static str, String)> {
    let settings = ansible::ask("ansible-config", &["dump"])?;
    let line = settings
        .lines()
        .find(|line| line.starts_with("CALLBACKS_ENABLED(") || line.starts_with("DEFAULT_CALLBACK_WHITELIST("));
    let (setting, names) = line
        .and_then(|line| line.split_once(") = "))
        .context("ansible-config does not list the enabled callbacks")?;
    let (name, source) = setting.split_once('(').unwrap_or_default();
    let key = if name == "CALLBACKS_ENABLED" {
        "callbacks_enabled"
    } else {
        "callback_whitelist"
    };
    let place = if source == "default" {
        "under [defaults] in the ansible.cfg that applies here".into()
    } else {
        format!("in {source}")
    };
    match NAMES
        .into_iter()
        .filter(|name| names.contains(&format!("'{name}'")))
        .collect::<Vec<_>>()[..]
    {
        [] => bail!("the callback is not enabled: add playlog to {key} {place}"),
        [name] => Ok((name, format!("the callback is enabled {place}"))),
        _ => bail!("the callback is enabled by both its names, and would record each run twice: remove one {place}"),
    }
}

/// A heartbeat for a run that does not exist takes the same way as events do, and stores nothing.
fn daemon_takes_events(url: &str, options: &CallbackOptions) -> Result<String> {
    let client = Client::remote(url, options.credentials())?.impatient();
    match client.send(
        Method::POST,
        &format!("/runs/{}/events", Uuid::new_v4()),
        &Query::new(),
        Some(Box::new(std::io::empty())),
    ) {
        Ok(_) => Ok(format!("the daemon at {} takes events", client.name)),
        Err(error)
            if error
                .downcast_ref::<Problem>()
                .is_some_and(|problem| matches!(problem.status, 401 | 403)) =>
        {
            bail!(
                "{} refuses the callback's token ({error}): make one with `playlog token create NAME --scope write`, and set it as PLAYLOG_TOKEN",
                client.name
            )
        }
        Err(error) => Err(error),
    }
}

fn spool_is_clear(options: &CallbackOptions) -> Result<String> {
    let folder = options.spool()?;
    let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(".".as_ref());
    tempfile::tempfile_in(nearest).with_context(|| {
        format!(
            "the callback cannot write in {}; set spool_dir to a folder that it can",
            folder.display()
        )
    })?;
    let is_in_progress = |path: &std::path::PathBuf| {
        Journal::open(path.clone()).is_ok_and(|journal| journal.is_owner_alive() == Some(true))
    };
    let waiting = spool::files(&folder, "jsonl")?
        .into_iter()
        .filter(|path| !is_in_progress(path))
        .count();
    ensure!(
        waiting == 0,
        "{} waiting in {}: run `playlog flush`; or, if the url was wrong, `playlog import` the folder and empty it",
        plural(waiting, "journal"),
        folder.display()
    );
    let refused = spool::files(&folder, "refused")?.len();
    ensure!(
        refused == 0,
        "{} refused and set aside in {}: `playlog import` each .refused file to see why, then remove it",
        plural(refused, "journal"),
        folder.display()
    );
    Ok(format!("no journal is waiting in {}", folder.display()))
}

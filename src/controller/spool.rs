//! The journals that callbacks left waiting. This sends them by the same rules as the callback does.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::{Method, Uri};
use serde::Deserialize;
use uuid::Uuid;

use super::callback_options::CallbackOptions;
use crate::client::{Client, Query};
use crate::model::limits::{EVENT_BYTES, MIB};
use crate::redact::Redactor;
use crate::server::Problem;
use crate::store::Store;

/// Under what proxies pass by default.
const BATCH_BYTES: usize = MIB / 2;

#[derive(Deserialize)]
pub struct Journal {
    #[serde(skip)]
    pub path: PathBuf,
    uuid: Uuid,
    /// The daemon that it was written for.
    pub url: String,
    owner: Owner,
}

#[derive(Deserialize)]
struct Owner {
    machine: String,
    /// Containers can share a host name and a spool, but not their process ids.
    namespace: Option<PathBuf>,
    pid: u32,
    /// The process's start in clock ticks, where the system tells.
    started: Option<String>,
}

pub enum Sent {
    Whole,
    /// Its run may still be going on, so it stays.
    SoFar,
    SetAside(Problem, PathBuf),
}

pub fn files(spool: &Path, extension: &str) -> Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(spool) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", spool.display()))?,
    };
    let mut paths: Vec<_> = entries
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| path.extension() == Some(extension.as_ref()))
        .collect();
    paths.sort_by_cached_key(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
    Ok(paths)
}

impl Journal {
    pub fn open(path: PathBuf) -> Result<Self> {
        let mut first_line = Vec::new();
        BufReader::new(File::open(&path)?.take(EVENT_BYTES as u64)).read_until(b'\n', &mut first_line)?;
        Ok(Self {
            path,
            ..serde_json::from_slice(&first_line).context("it does not begin as a journal does")?
        })
    }

    /// `None` where that cannot be told: on another machine, or without `/proc`.
    pub fn is_owner_alive(&self) -> Option<bool> {
        let is_here = gethostname::gethostname() == *self.owner.machine
            && fs::read_link("/proc/self/ns/pid").ok() == self.owner.namespace;
        let started = self.owner.started.as_deref().filter(|_| is_here)?;
        let status = fs::read_to_string(format!("/proc/{}/stat", self.owner.pid)).unwrap_or_default();
        let fields: Vec<_> = status
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace()
            .collect();
        Some(fields.first() != Some(&"Z") && fields.get(19) == Some(&started))
    }

    pub fn send(&self, client: &Client) -> Result<Sent> {
        // Asked first: an owner that dies later may still have written more.
        let is_orphan = self.is_owner_alive() == Some(false);
        let mut lines = BufReader::new(File::open(&self.path)?);
        let (mut seq, mut acked, mut has_end) = (0, 0, false);
        loop {
            let (mut batch, mut line) = (Vec::new(), Vec::new());
            while batch.len() < BATCH_BYTES && lines.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
                seq += 1;
                has_end = memchr::memmem::find(&line[..line.len().min(50)], b"\"run_end\"").is_some();
                batch.extend(line.drain(..).filter(|_| seq > acked));
            }
            let is_last = batch.len() < BATCH_BYTES;
            if !batch.is_empty() {
                acked = match self.post(client, batch).map_err(anyhow::Error::downcast::<Problem>) {
                    Ok(acked) => acked,
                    Err(Ok(problem)) if problem.is_final() => {
                        let aside = self.path.with_extension("refused");
                        fs::rename(&self.path, &aside)?;
                        return Ok(Sent::SetAside(problem, aside));
                    }
                    Err(other) => return Err(other.map_or_else(|error| error, Into::into)),
                };
                ensure!(acked >= seq, "{} acknowledged less than it was sent", client.name);
            }
            if is_last && !has_end && !is_orphan {
                return Ok(Sent::SoFar);
            } else if is_last {
                // It is gone already if its owner or another sender was quicker.
                fs::remove_file(&self.path).or_else(|error| if self.path.exists() { Err(error) } else { Ok(()) })?;
                return Ok(Sent::Whole);
            }
        }
    }

    fn post(&self, client: &Client, batch: Vec<u8>) -> Result<u64> {
        let reply = client.send(
            Method::POST,
            &format!("/runs/{}/events", self.uuid),
            &Query::new(),
            Some(Box::new(Cursor::new(batch))),
        )?;
        let reply: serde_json::Value = serde_json::from_reader(reply.take(MIB as u64))?;
        reply["acked"]
            .as_u64()
            .with_context(|| format!("{} did not answer as playlog does", client.name))
    }
}

/// This user's runs that were recorded for this daemon while it was not running.
pub fn take_waiting(store: Arc<Store>, redactor: Arc<Redactor>, address: SocketAddr) -> Result<()> {
    let paths = files(&CallbackOptions::load()?.spool()?, "jsonl")?;
    let journals: Vec<_> = paths
        .into_iter()
        .flat_map(Journal::open)
        .filter(|journal| is_meant_for(&journal.url, address))
        .collect();
    if journals.is_empty() {
        return Ok(());
    }
    let client = Client::local(store, redactor)?;
    for journal in journals {
        let path = journal.path.display();
        match journal.send(&client) {
            Ok(Sent::Whole | Sent::SoFar) => tracing::info!(%path, "took a waiting journal"),
            Ok(Sent::SetAside(problem, _)) => tracing::warn!(%path, %problem, "set a waiting journal aside"),
            Err(error) => tracing::warn!(%path, "a journal goes on waiting: {error:#}"),
        }
    }
    Ok(())
}

fn is_meant_for(url: &str, address: SocketAddr) -> bool {
    let Ok(url) = url.parse::<Uri>() else { return false };
    let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_here = match host.parse::<IpAddr>() {
        Ok(named) => named == address.ip() || (named.is_loopback() && address.ip().is_unspecified()),
        Err(_) if host == "localhost" => address.ip().is_loopback() || address.ip().is_unspecified(),
        Err(_) => gethostname::gethostname() == host && address.ip().is_unspecified(),
    };
    is_here
        && url
            .port_u16()
            .unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 })
            == address.port()
}

//! A daemon's first job: taking in the runs that its user recorded for it while it was not running.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;

use axum::http::Uri;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::sending::{Sent, send_journal};
use crate::client::Client;

const HTTP_PORT: u16 = 80;
const HTTPS_PORT: u16 = 443;

/// Sends `client` each of these journals that was written for the daemon that listens on `address`, until `stop` is
/// cancelled. What becomes of each journal is logged.
pub fn send_journals_for_address(paths: &[PathBuf], address: SocketAddr, client: &Client, stop: &CancellationToken) {
    for path in paths {
        if stop.is_cancelled() {
            break;
        }
        match Journal::open_for_sending(path) {
            Ok(Some(journal)) if url_points_to(&journal.url, address) => send_and_log(&journal, client, stop),
            Ok(_) => {}
            Err(error) => tracing::warn!(path = %path.display(), "a waiting journal was not taken: {error}"),
        }
    }
}

fn send_and_log(journal: &Journal, client: &Client, stop: &CancellationToken) {
    let path = journal.path.display();
    match send_journal(journal, client, stop) {
        Ok(Sent::Whole | Sent::SoFar) => tracing::info!(%path, "took a waiting journal"),
        Ok(Sent::ByAnother) => {}
        Ok(Sent::SetAside { problem, .. }) => tracing::warn!(%path, %problem, "set a waiting journal aside"),
        Err(error) => tracing::warn!(%path, "a journal goes on waiting: {:#}", anyhow::Error::from(error)),
    }
}

/// Whether a request to `url` from this machine would reach a daemon that listens on `address`.
fn url_points_to(url: &str, address: SocketAddr) -> bool {
    let Ok(url) = url.parse::<Uri>() else {
        return false;
    };
    let default_port = match url.scheme_str() {
        Some("https") => HTTPS_PORT,
        _ => HTTP_PORT,
    };
    let port = url.port_u16().unwrap_or(default_port);
    port == address.port() && host_points_to(url.host().unwrap_or_default(), address.ip())
}

/// Whether `host` names the address that the daemon listens on. No name is looked up.
fn host_points_to(host: &str, listening_on: IpAddr) -> bool {
    let listens_everywhere = listening_on.is_unspecified();

    // An IPv6 address is written in brackets.
    let host = host.trim_matches(['[', ']']);
    if let Ok(address) = host.parse::<IpAddr>() {
        return address == listening_on || (address.is_loopback() && listens_everywhere);
    }
    if host == "localhost" {
        return listening_on.is_loopback() || listens_everywhere;
    }
    listens_everywhere && gethostname::gethostname() == host
}

//! The daemon's start-up job, which takes in the journals that this user's callbacks left waiting for it.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use crate::client::Client;
use crate::controller::callback_options::CallbackOptions;
use crate::controller::spool;
use crate::store::Store;

pub struct SpoolJob {
    store: Arc<Store>,
    /// Where the daemon listens.
    address: SocketAddr,
    /// These are listed before the daemon says that it is ready. A later journal belongs to its callback, or to `flush`.
    journals: Vec<PathBuf>,
}

impl SpoolJob {
    pub fn new(store: Arc<Store>, address: SocketAddr) -> Self {
        Self {
            store,
            address,
            journals: waiting_journals(),
        }
    }

    /// Sends the journals to the daemon's own `router`.
    pub fn run(self, router: Router, stop: &CancellationToken) {
        if self.journals.is_empty() {
            return;
        }
        // A run's team comes from the token that sends it, and a journal holds no token.
        let tokens = self.store.tokens();
        if !tokens.is_ok_and(|tokens| tokens.iter().all(|token| token.settings.grant.team.is_none())) {
            tracing::info!("waiting journals may be a team's, so they are left for their next run or `playlog flush`");
            return;
        }

        let client = Client::for_router(self.store.location().to_string(), router, Handle::current());
        spool::send_journals_for_address(&self.journals, self.address, &client, stop);
    }
}

/// Lists the journals in this user's spool. A failure is only logged, since the daemon serves all the same.
fn waiting_journals() -> Vec<PathBuf> {
    let list = || -> Result<Vec<PathBuf>> {
        let folder = CallbackOptions::load()?.spool_dir()?;
        Ok(spool::waiting_journals(&folder)?)
    };
    list().unwrap_or_else(|error| {
        tracing::warn!("waiting journals were not taken: {error:#}");
        Vec::new()
    })
}

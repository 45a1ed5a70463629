//! Sends the store's news to the webhooks, each on a thread of its own, so that a dead one holds up no other.

use std::sync::{Arc, Weak};
use std::time::Duration;

use ureq::Agent;
use ureq::tls::{RootCerts, TlsConfig};

use super::config::Webhook;
use super::payload::announce;
use crate::model::objects::RunRef;
use crate::store::{Error, Result, Store, WebhookDelivery};

const PAUSE: Duration = Duration::from_millis(500);
const PATIENCE: Duration = Duration::from_secs(10);
/// If a daemon dies while sending, another goes on after this long.
const LEASE_MS: i64 = 30_000;
const LONGEST_BACKOFF_MS: i64 = 10 * 60_000;
const GIVE_UP_MS: i64 = 24 * 3_600_000;

struct Sender {
    webhook: Webhook,
    /// Stands for the URL in the log, since that is a secret.
    number: usize,
    public_url: String,
    agent: Agent,
}

pub fn start(store: &Arc<Store>, webhooks: Vec<Webhook>, public_url: &str) {
    for (webhook, number) in webhooks.into_iter().zip(1..) {
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        let tls = tls.unversioned_rustls_crypto_provider(crate::tls::provider()).build();
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .tls_config(tls);
        let config = config.user_agent(concat!("playlog/", env!("CARGO_PKG_VERSION")));
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        let (sender, store) = (
            Sender {
                webhook,
                number,
                public_url: public_url.to_owned(),
                agent,
            },
            Arc::downgrade(store),
        );
        std::thread::spawn(move || sender.work(&store));
    }
}

impl Sender {
    fn work(&self, store: &Weak<Store>) {
        while let Some(outcome) = store.upgrade().map(|store| self.send_next(&store)) {
            // Upkeep reports a database that is away.
            if !outcome
                .inspect_err(|error| tracing::debug!(%error, "cannot read the news"))
                .unwrap_or(false)
            {
                std::thread::sleep(PAUSE);
            }
        }
    }

    /// Whether there was anything to send.
    fn send_next(&self, store: &Store) -> Result<bool> {
        let Some(letter) = store.lease_delivery(self.webhook.id(), LEASE_MS)? else {
            return Ok(false);
        };
        let announcement = announce(
            &mut store.reader()?,
            RunRef::Id(letter.run_id),
            letter.event,
            &self.public_url,
        );
        let pause = match announcement {
            Ok(announcement) => self.post(&letter, &announcement),
            Err(Error::NoSuchRun(_) | Error::Deleted(_)) => None,
            Err(error) => return Err(error),
        };
        store.finish_delivery(&letter, pause).map(|()| true)
    }

    /// The pause before the next attempt, if there is to be one.
    fn post(&self, letter: &WebhookDelivery, body: &impl serde::Serialize) -> Option<i64> {
        let (webhook, run) = (self.number, letter.run_id.0);
        let (reason, is_final) = match self
            .agent
            .post(&self.webhook.url)
            .send_json(body)
            .map(|reply| reply.status())
        {
            Ok(status) if status.is_success() => {
                tracing::info!(webhook, run, news = %letter.event, "sent");
                return None;
            }
            Ok(status) => (
                format!("it answered {status}"),
                matches!(status.as_u16(), 400 | 413 | 422),
            ),
            Err(error) => (error.to_string().replace(&self.webhook.url, "its URL"), false),
        };
        if is_final || letter.age_ms > GIVE_UP_MS {
            tracing::error!(webhook, run, "gave up telling a webhook: {reason}");
            return None;
        }
        let pause = LONGEST_BACKOFF_MS.min(500 << letter.attempts.min(20));
        tracing::warn!(webhook, run, "a webhook is tried again in {} s: {reason}", pause / 1000);
        Some(pause)
    }
}

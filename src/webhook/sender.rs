//! Posts the outbox's deliveries to a webhook, and retries those that fail. Each webhook has its own sender, so that a
//! dead one holds up no other.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use ureq::Agent;
use ureq::http::StatusCode;
use ureq::http::header::RETRY_AFTER;

use super::config::Webhook;
use super::payload::Payload;
use crate::model::objects::RunRef;
use crate::model::time::{MILLIS_PER_DAY, Time};
use crate::store::{self, Store, WebhookDelivery};

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
/// If a daemon dies while it is sending, another takes the delivery over after this long.
const LEASE_MS: i64 = 30_000;

/// The delay before a retry is this, doubled for each attempt so far.
const BASE_RETRY_DELAY_MS: i64 = 500;
const MAX_RETRY_DELAY_MS: i64 = 10 * 60 * 1000;
/// A webhook that asks for a longer delay is tried again after this one.
const MAX_REQUESTED_DELAY_MS: i64 = 60 * 60 * 1000;
/// A delivery that is older than this is not retried.
const MAX_DELIVERY_AGE_MS: i64 = MILLIS_PER_DAY;

pub struct Sender {
    webhook: Webhook,
    /// The webhook's place in the configuration, from 1. The log shows it in place of the URL, which is a secret.
    number: usize,
    public_url: String,
    agent: Agent,
}

/// A delivery that no other daemon will send for now.
struct LeasedDelivery {
    delivery: WebhookDelivery,
    /// It is `None` if the run has since been deleted, or moved to another team.
    payload: Option<Payload>,
}

#[derive(Debug, thiserror::Error)]
enum PostError {
    #[error("it answered {status}")]
    Refused {
        status: StatusCode,
        /// How long the webhook has asked to be left alone.
        retry_after_ms: Option<i64>,
    },
    #[error(transparent)]
    Transport(#[from] ureq::Error),
}

impl PostError {
    /// Whether the webhook refused the payload itself, and so would refuse it again.
    fn is_permanent(&self) -> bool {
        let Self::Refused { status, .. } = *self else {
            return false;
        };
        matches!(
            status,
            StatusCode::BAD_REQUEST | StatusCode::PAYLOAD_TOO_LARGE | StatusCode::UNPROCESSABLE_ENTITY
        )
    }

    fn requested_delay_ms(&self) -> i64 {
        match *self {
            Self::Refused {
                retry_after_ms: Some(delay_ms),
                ..
            } => delay_ms.min(MAX_REQUESTED_DELAY_MS),
            _ => 0,
        }
    }
}

impl Sender {
    pub fn new(webhook: Webhook, number: usize, public_url: String) -> Self {
        Self {
            webhook,
            number,
            public_url,
            agent: crate::tls::outgoing_agent(None, REQUEST_TIMEOUT),
        }
    }

    /// Sends deliveries as they fall due, until `stop` is cancelled. It finishes one that it has begun.
    pub async fn run(self, store: Arc<Store>, stop: CancellationToken) {
        let sender = Arc::new(self);
        while !stop.is_cancelled() {
            match sender.send_next(&store).await {
                Ok(true) => continue,
                Ok(false) => {}
                // The daemon's upkeep already logs an error when the database is down.
                Err(error) => tracing::debug!(%error, "cannot read the news"),
            }
            stop.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await;
        }
    }

    /// Makes one attempt at the next delivery that is due. Returns whether there was one.
    async fn send_next(self: &Arc<Self>, store: &Arc<Store>) -> store::Result<bool> {
        let sender = self.clone();
        let lease_store = store.clone();
        let Some(leased) = run_with_store(move || sender.lease_next(&lease_store)).await? else {
            return Ok(false);
        };
        let delivery = leased.delivery;

        let mut retry_delay_ms = None;
        if let Some(payload) = leased.payload {
            // This thread is not given the store, so a webhook that hangs cannot keep the daemon from closing it.
            let sender = self.clone();
            match run_blocking(move || sender.post(&payload)).await {
                Ok(()) => {
                    tracing::info!(webhook = self.number, run = delivery.run_id.0, news = %delivery.event, "sent")
                }
                Err(error) => retry_delay_ms = self.plan_retry(&delivery, &error),
            }
        }

        let finish_store = store.clone();
        run_with_store(move || finish_store.finish_delivery(&delivery, retry_delay_ms)).await?;
        Ok(true)
    }

    fn lease_next(&self, store: &Store) -> store::Result<Option<LeasedDelivery>> {
        let Some(delivery) = store.lease_delivery(self.webhook.id(), LEASE_MS)? else {
            return Ok(None);
        };

        let mut reader = store.reader(self.webhook.visibility())?;
        let run = RunRef::Id(delivery.run_id);
        let payload = match Payload::build(&mut reader, run, delivery.event, &self.public_url) {
            Ok(payload) => Some(payload),
            Err(store::Error::NoSuchRun(_) | store::Error::Deleted(_)) => None,
            // Later news waits behind this delivery, so it must not be tried for ever.
            Err(error) if delivery.age_ms > MAX_DELIVERY_AGE_MS => {
                let run = delivery.run_id.0;
                tracing::error!(webhook = self.number, run, %error, "gave up telling a webhook of a run that cannot be read");
                None
            }
            Err(error) => return Err(error),
        };
        Ok(Some(LeasedDelivery { delivery, payload }))
    }

    fn post(&self, payload: &Payload) -> Result<(), PostError> {
        let response = self.agent.post(&self.webhook.url).send_json(payload)?;
        let status = response.status();
        if status.is_success() {
            return Ok(());
        }
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok());
        let retry_after_ms = retry_after.and_then(parse_retry_after);
        Err(PostError::Refused { status, retry_after_ms })
    }

    /// Logs a failed attempt. Returns the milliseconds until the next one, or `None` if the delivery is given up.
    fn plan_retry(&self, delivery: &WebhookDelivery, error: &PostError) -> Option<i64> {
        let webhook = self.number;
        let run = delivery.run_id.0;
        // An error may quote the URL, which is a secret.
        let reason = error.to_string().replace(&self.webhook.url, "its URL");

        if error.is_permanent() || delivery.age_ms > MAX_DELIVERY_AGE_MS {
            tracing::error!(webhook, run, "gave up telling a webhook: {reason}");
            return None;
        }

        let backoff = 2_i64.saturating_pow(delivery.attempts);
        let own_delay_ms = BASE_RETRY_DELAY_MS.saturating_mul(backoff).min(MAX_RETRY_DELAY_MS);
        let delay_ms = own_delay_ms.max(error.requested_delay_ms());
        tracing::warn!(
            webhook,
            run,
            "a webhook is tried again in {} s: {reason}",
            delay_ms / 1000
        );
        Some(delay_ms)
    }
}

/// Reads `Retry-After`, which is a number of seconds or a date, as the milliseconds from now.
fn parse_retry_after(text: &str) -> Option<i64> {
    if let Ok(seconds) = text.parse::<u32>() {
        return Some(i64::from(seconds) * 1000);
    }
    let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?;
    Some(Time::from(date).millis() - Time::now().millis())
}

/// Runs `work` with the database, once no other sender does. However many webhooks there are, they need one connection.
async fn run_with_store<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    static TURN: Mutex<()> = Mutex::const_new(());
    let _turn = TURN.lock().await;
    run_blocking(work).await
}

/// Runs `work` on a thread that may block. A panic there ends the sender that called this.
async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let task = tokio::task::spawn_blocking(work);
    task.await.expect("a sender's work does not panic")
}

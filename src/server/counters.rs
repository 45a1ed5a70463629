//! What the daemon counts as it runs, for `/metrics`.

use axum::http::StatusCode;
use prometheus_client::metrics::counter::Counter;

#[derive(Default)]
pub struct Counters {
    /// The batches and heartbeats that were acknowledged.
    pub batches: Counter,
    pub responses_2xx: Counter,
    pub responses_3xx: Counter,
    pub responses_4xx: Counter,
    pub responses_5xx: Counter,
}

impl Counters {
    pub fn count_response(&self, status: StatusCode) {
        let counter = match status.as_u16() {
            200..300 => &self.responses_2xx,
            300..400 => &self.responses_3xx,
            400..500 => &self.responses_4xx,
            500..600 => &self.responses_5xx,
            _ => return,
        };
        counter.inc();
    }
}

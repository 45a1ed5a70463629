//! The row of `outbox`.

use crate::db::{Table, stored_row};
use crate::model::id::{RunId, WebhookId};
use crate::model::status::WebhookEvent;

stored_row! {
    /// One event that one webhook is to be sent. Its times are by the database's clock.
    pub struct OutboxRow {
        pub run_id: RunId,
        pub webhook: WebhookId,
        pub event as "news": WebhookEvent,
        pub created_at: i64,
        /// This is null once the event has been sent or given up.
        pub due_at: Option<i64>,
        pub attempts: u32,
    }
}

impl Table for OutboxRow {
    const NAME: &str = "outbox";
}

//! Tells other systems when a recorded run fails or recovers.
//!
//! When a run ends, [`Policy`] adds a delivery to the store's outbox for each [`Webhook`] that should hear of it. That
//! webhook's [`Sender`] later takes the delivery, builds its payload and posts it.

mod config;
mod payload;
mod policy;
mod sender;

pub use config::Webhook;
pub use policy::Policy;
pub use sender::Sender;

//! Tells other systems when a recorded run fails or recovers.

mod config;
mod payload;
mod policy;
mod sender;

pub use config::Webhook;
pub use policy::Policy;
pub use sender::start;

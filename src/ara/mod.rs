//! ARA 1.8's HTTP API, as an adapter over the history. It keeps nothing in memory between requests.
//!
//! To read, a `view` says in SQL what each of ARA's fields is, `query` turns a request's filters into conditions on
//! those, `list` finds a page, and `forms` makes each object. To write, `recording` turns a request into events.

mod collection;
mod error;
mod forms;
mod id;
mod labels;
mod list;
mod lookup;
mod query;
mod reading;
mod recording;
mod view;

pub use collection::Collection;
pub use error::Error;
pub use reading::{Audience, ListRequest, read_object, write_list};
pub use recording::Writer;

/// The release of ARA whose API this is.
pub const VERSION: &str = "1.8.0";

/// An object as ARA's API has it.
pub type Form = serde_json::Map<String, serde_json::Value>;

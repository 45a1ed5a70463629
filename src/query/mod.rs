//! The parts of a request for a list: filters, a search and a page. The store turns these into SQL.

pub mod fields;
pub mod filter;
pub mod page;
pub mod path;
pub mod search;
pub mod words;

//! What a list can be asked for: filters, a search and a page. The store turns these into SQL.

pub mod fields;
pub mod filter;
pub mod page;
pub mod search;
pub mod words;

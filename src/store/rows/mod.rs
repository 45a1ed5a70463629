//! Each table's row, declared once. Queries, inserts and updates take their columns from these declarations.
//!
//! To add a column, add it in a migration and add a field to its row. `db/migrations` says what each table is for.

pub mod access;
pub mod changes;
pub mod columns;
pub mod facts;
pub mod failure;
pub mod hosts;
pub mod identity;
pub mod outbox;
pub mod parts;
pub mod run;
pub mod search_index;
pub mod shared;
#[cfg(test)]
mod tests;

//! SQLite and PostgreSQL behind one thin trait, [`Driver`].
//!
//! A [`Database`] migrates the tables at its first use, and then hands out transactions. Callers write portable SQL with
//! `?N` parameters, in which LIKE ignores the case of ASCII letters. They read and write structs that [`row!`] and
//! [`stored_row!`] declare.

mod database;
mod dialect;
mod driver;
mod error;
mod fetch;
mod insert;
mod location;
mod migrate;
mod postgres;
mod row;
mod sqlite;
mod value;

pub use database::{CONNECTIONS, Database, POSTGRES_WRITERS, Transaction};
pub use dialect::Dialect;
pub use driver::{Access, Driver, Lock, Maintenance};
pub use error::{Error, Result};
pub use insert::Table;
pub use location::Location;
pub use migrate::{DataStep, Migration, MigrationProgress, MigrationReport, Migrator, WhenInUse};
pub use row::{FromRow, ReadField, Row, ToRow, WriteField};
pub(crate) use row::{column_name, row, stored_row};
pub use sqlite::open_foreign;
pub(crate) use value::values;
pub use value::{FromValue, Value};

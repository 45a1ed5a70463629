//! Holds the declared rows to the tables that the migrations make.

use std::collections::{BTreeMap, BTreeSet};

use super::access::{AuditRow, SessionRow, TokenRow};
use super::changes::{ChangeRow, DeletedRunRow, PredictionRow};
use super::facts::{FactSetRow, GatheringRow};
use super::failure::{DismissalRow, FailureRow};
use super::hosts::{LatestRunRow, SelectionRow, UnfinishedHostRow};
use super::identity::IdentityRow;
use super::outbox::OutboxRow;
use super::parts::*;
use super::run::RunWithFilterColumns;
use super::search_index::SearchRow;
use super::shared::{FileRow, KindRow};
use crate::db::{Table, values};
use crate::store::{Location, Store};

type ColumnsByTable = BTreeMap<String, BTreeSet<String>>;

/// `other_columns` are those that the row leaves out on purpose.
fn declare<T: Table>(tables: &mut ColumnsByTable, other_columns: &[&'static str]) {
    let mut columns = T::column_names();
    columns.extend(other_columns);
    // Every SQLite table has a rowid without listing it.
    columns.retain(|&column| column != "rowid");
    tables.insert(T::NAME.to_owned(), columns.into_iter().map(str::to_owned).collect());
}

fn declared_tables() -> ColumnsByTable {
    let mut tables = ColumnsByTable::new();
    declare::<IdentityRow>(&mut tables, &["id"]);
    declare::<RunWithFilterColumns>(&mut tables, &["run_key", "arguments"]);
    declare::<WithRunKey<LabelRow>>(&mut tables, &[]);
    declare::<WithRunKey<PlayRow>>(&mut tables, &[]);
    declare::<WithRunKey<TaskRow>>(&mut tables, &[]);
    declare::<WithRunKey<HostRow>>(&mut tables, &[]);
    declare::<WithRunKey<ResultRow>>(&mut tables, &[]);
    declare::<WithRunKey<MessageRow>>(&mut tables, &[]);
    declare::<WithRunKey<BlockRow>>(&mut tables, &[]);
    declare::<WithRunKey<NoticeRow>>(&mut tables, &[]);
    declare::<WithRunKey<RecordRow>>(&mut tables, &[]);
    declare::<WithRunKey<MentionRow>>(&mut tables, &[]);
    declare::<WithRunKey<RunFileRow>>(&mut tables, &[]);
    declare::<WithRunKey<ChangeRow>>(&mut tables, &[]);
    declare::<WithRunKey<GatheringRow>>(&mut tables, &[]);
    declare::<WithRunKey<SelectionRow>>(&mut tables, &[]);
    declare::<WithRunKey<UnfinishedHostRow>>(&mut tables, &[]);
    declare::<PredictionRow>(&mut tables, &[]);
    declare::<LatestRunRow>(&mut tables, &[]);
    declare::<DeletedRunRow>(&mut tables, &[]);
    declare::<FactSetRow>(&mut tables, &[]);
    declare::<KindRow>(&mut tables, &[]);
    declare::<FileRow>(&mut tables, &[]);
    declare::<SearchRow>(&mut tables, &[]);
    declare::<TokenRow>(&mut tables, &[]);
    declare::<SessionRow>(&mut tables, &[]);
    declare::<AuditRow>(&mut tables, &["id"]);
    declare::<OutboxRow>(&mut tables, &["id"]);
    declare::<FailureRow>(&mut tables, &["is_latest"]);
    declare::<DismissalRow>(&mut tables, &[]);
    tables
}

fn migrated_tables() -> ColumnsByTable {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::new(Location::Sqlite(folder.path().join("test.db")));
    let mut db = store.begin_reading().unwrap();
    let list_tables = "SELECT name FROM pragma_table_list WHERE type IN ('table', 'virtual') \
                       AND name NOT LIKE 'sqlite%' AND name <> 'playlog_schema'";
    let mut tables = ColumnsByTable::new();
    for table in db.fetch_column::<String>(list_tables, &[]).unwrap() {
        let columns = db.fetch_column("SELECT name FROM pragma_table_info(?1)", &values![table.as_str()]);
        tables.insert(table, columns.unwrap().into_iter().collect());
    }
    tables
}

#[test]
fn every_table_and_column_is_declared_and_nothing_else_is() {
    assert_eq!(declared_tables(), migrated_tables());
}

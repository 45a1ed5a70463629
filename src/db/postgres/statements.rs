//! Runs portable SQL on one connection, and remembers what the server has said about each statement.
//!
//! A pooler may give each transaction another of the server's sessions, and lend that session to others in between. So
//! behind one, no statement stays prepared: only its types are kept, and its text is sent each time.

use std::collections::HashMap;
use std::sync::Arc;

use postgres::types::{ToSql, Type};
use postgres::{Client, CopyInWriter, Error, RowIter, Statement};

use crate::db::row::ColumnNames;
use crate::db::value::Value;

const MAX_CACHED_STATEMENTS: usize = 256;

pub struct Statements {
    is_pooled: bool,
    by_portable_sql: HashMap<String, Arc<KnownStatement>>,
}

pub struct KnownStatement {
    sql: String,
    /// This is `None` behind a pooler.
    prepared: Option<Statement>,
    parameter_types: Vec<Type>,
    pub column_types: Vec<Type>,
    pub column_names: ColumnNames,
}

impl Statements {
    pub fn new(is_pooled: bool) -> Self {
        Self {
            is_pooled,
            by_portable_sql: HashMap::new(),
        }
    }

    /// Call this inside a transaction, so that a statement is closed in the session that prepared it.
    pub fn get(&mut self, client: &mut Client, portable_sql: &str) -> Result<Arc<KnownStatement>, Error> {
        if let Some(statement) = self.by_portable_sql.get(portable_sql) {
            return Ok(statement.clone());
        }
        if self.by_portable_sql.len() == MAX_CACHED_STATEMENTS {
            self.by_portable_sql.clear();
        }
        // Users' text is only ever in parameters, so these replacements cannot touch it.
        let sql = portable_sql.replace('?', "$").replace(" LIKE ", " ILIKE ");
        let prepared = client.prepare(&sql)?;
        let columns = prepared.columns();
        let statement = Arc::new(KnownStatement {
            sql,
            parameter_types: prepared.params().to_vec(),
            column_types: columns.iter().map(|column| column.type_().clone()).collect(),
            column_names: ColumnNames::new(columns.iter().map(postgres::Column::name)),
            prepared: (!self.is_pooled).then_some(prepared),
        });
        self.by_portable_sql.insert(portable_sql.to_owned(), statement.clone());
        Ok(statement)
    }
}

type Parameter<'a> = &'a (dyn ToSql + Sync);

impl KnownStatement {
    pub fn execute(&self, client: &mut Client, values: &[Value]) -> Result<u64, Error> {
        match &self.prepared {
            Some(prepared) => client.execute(prepared, &parameters(values)),
            None => client.execute_typed(&self.sql, &self.typed_parameters(values)),
        }
    }

    pub fn query<'a>(&self, client: &'a mut Client, values: &[Value]) -> Result<RowIter<'a>, Error> {
        match &self.prepared {
            Some(prepared) => client.query_raw(prepared, values),
            None => client.query_typed_raw(&self.sql, self.typed_parameters(values)),
        }
    }

    pub fn copy_in<'a>(&self, client: &'a mut Client) -> Result<CopyInWriter<'a>, Error> {
        match &self.prepared {
            Some(prepared) => client.copy_in(prepared),
            None => client.copy_in(&self.sql),
        }
    }

    fn typed_parameters<'a>(&self, values: &'a [Value]) -> Vec<(Parameter<'a>, Type)> {
        let types = self.parameter_types.iter().cloned();
        parameters(values).into_iter().zip(types).collect()
    }
}

fn parameters(values: &[Value]) -> Vec<Parameter<'_>> {
    values.iter().map(|value| value as Parameter).collect()
}

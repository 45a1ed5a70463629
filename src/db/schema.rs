//! Creates and upgrades the tables. A migration is written once, with `{words}` for what the databases spell apart.

use super::{Access, Driver, Error, Lock, Result, values};

/// A database's version is the number of these that it has had.
const MIGRATIONS: &[&str] = &[include_str!("migrations/001_history.sql")];
const VERSION: i64 = MIGRATIONS.len() as i64;

pub struct Dialect {
    pub words: &'static [(&'static str, &'static str)],
    pub has_version_table: &'static str,
    /// A query for the reason, if there is one, not to create our tables here.
    pub obstacle: &'static str,
    /// A query for the numbers in `{}`, which is text that separates them by commas.
    pub numbers: &'static str,
    /// What makes a query use this partial index. SQLite has no statistics to choose it by.
    pub index_hint: fn(&str) -> String,
    pub search: SearchDialect,
}

pub struct SearchDialect {
    /// Whether a row of `search_index` meets the query in `?1`.
    pub has_terms: &'static str,
    pub quote: char,
    pub prefix_mark: &'static str,
    pub and: &'static str,
}

impl SearchDialect {
    /// Terms hold no ASCII punctuation, so quoting them is enough. The flag marks a prefix.
    pub fn query(&self, terms: &[(&str, bool)]) -> String {
        let Self {
            quote,
            prefix_mark,
            and,
            ..
        } = self;
        let quoted = |&(term, is_prefix)| format!("{quote}{term}{quote}{}", if is_prefix { prefix_mark } else { "" });
        terms.iter().map(quoted).collect::<Vec<_>>().join(and)
    }
}

pub fn migrate(db: &mut dyn Driver) -> Result<()> {
    // Looking first leaves a newer or foreign database untouched, and lets a read-only user read.
    db.begin(Access::Read)?;
    let found = version(db)?;
    db.script("ROLLBACK")?;
    if found == VERSION {
        return Ok(());
    }
    db.begin(Access::Write)?;
    db.lock(&[Lock::Schema])?;
    let applied = version(db)? as usize;
    for migration in &MIGRATIONS[applied..] {
        let words = db.dialect().words.iter();
        db.script(&words.fold(migration.to_string(), |sql, (word, spelling)| {
            sql.replace(word, spelling)
        }))?;
    }
    db.execute("UPDATE playlog_schema SET version = ?1", &values![VERSION])?;
    db.script("COMMIT")
}

fn version(db: &mut dyn Driver) -> Result<i64> {
    if db.value(db.dialect().has_version_table, &[])? {
        return check(db);
    }
    match db.value::<Option<String>>(db.dialect().obstacle, &[])? {
        Some(reason) => Err(Error::Failed(reason)),
        None => Ok(0),
    }
}

pub fn check(db: &mut dyn Driver) -> Result<i64> {
    match db.value("SELECT version FROM playlog_schema", &[])? {
        found if found > VERSION => Err(Error::Failed(format!(
            "the database was written by a newer playlog (schema {found}; this one knows up to {VERSION}) and is left \
             untouched; upgrade playlog to use it"
        ))),
        found => Ok(found),
    }
}

//! Queries. Each file adds the methods of [`Reader`] for one kind of thing.
//!
//! Every query uses the same aliases: `r` for runs, `p` for plays, `t` for tasks, `k` for task kinds, `h` for a run's
//! hosts, `x` for results and `c` for changes. A list of one run's parts is one query over a `window`. A list across runs `walk`s the
//! runs from the newest, skips those that cannot match, and makes that same query for each of the others.
//!
//! A query keeps to the reader's visibility in one of two ways. Either it begins with `find_run`, or its conditions come
//! from `filter_runs` or `require_visible`.

mod attachments;
mod candidates;
pub mod census;
mod changes;
mod earlier_failures;
mod fact_counts;
mod fact_history;
mod facts;
pub mod failures;
mod filters;
mod gaps;
mod groups;
pub mod host_choice;
mod host_list;
mod host_names;
mod hosts;
mod identities;
mod lead;
pub mod outline;
pub mod pending;
mod places;
mod replay;
mod result_rows;
mod results;
pub mod retention;
mod runs;
mod search;
pub mod select;
pub mod series;
pub mod series_hosts;
mod tasks;
mod unfinished;
mod walk;
mod window;

use std::rc::Rc;

use foldhash::HashMap;

use super::error::Result;
use super::rows::columns::KindId;
use super::rows::run::StoredRun;
use crate::db::Transaction;
use crate::model::access::Visibility;
use crate::model::event::TaskKind;
use crate::model::objects::RunRef;
use groups::SelectionCache;
use window::RunScope;

/// One unchanging view of the history. It holds a connection until it is dropped.
pub struct Reader<'a> {
    pub(super) db: Transaction<'a>,
    pub(super) visibility: Visibility,
    /// A report reads the same tasks in many runs, so their kinds are cached.
    kind_cache: HashMap<KindId, Rc<TaskKind>>,
    selection_cache: SelectionCache,
}

impl<'a> Reader<'a> {
    pub(super) fn new(db: Transaction<'a>, visibility: Visibility) -> Self {
        Self {
            db,
            visibility,
            kind_cache: HashMap::default(),
            selection_cache: SelectionCache::default(),
        }
    }

    fn find_run(&mut self, run: RunRef) -> Result<StoredRun> {
        StoredRun::find(&mut *self.db, run, &self.visibility)
    }

    fn find_scope(&mut self, run: RunRef) -> Result<RunScope> {
        Ok(RunScope::from(&self.find_run(run)?))
    }
}

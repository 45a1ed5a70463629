//! The store, as the daemon holds it. Outside this folder, nothing of a run can be reached through it.

use std::sync::Arc;

use crate::server::concurrency::ConcurrencyLimit;
use crate::server::problem::Problem;
use crate::store::Store;

pub const MAX_CONCURRENT_QUERIES: usize = 8;

pub struct History {
    pub(super) store: Arc<Store>,
    query_limit: ConcurrencyLimit,
    /// The health check has a limit of its own, so that it does not wait behind slow queries.
    health_limit: ConcurrencyLimit,
}

impl History {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            store,
            query_limit: ConcurrencyLimit::new(MAX_CONCURRENT_QUERIES),
            health_limit: ConcurrencyLimit::new(1),
        }
    }

    pub async fn check_health(&self) -> Result<(), Problem> {
        let store = self.store.clone();
        Ok(self.health_limit.run_blocking(move || store.check_health()).await??)
    }

    /// Runs `work` on a thread that may block. It counts against the limit on queries.
    pub(super) async fn with_store<T, E>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, E> + Send + 'static,
    ) -> Result<T, Problem>
    where
        T: Send + 'static,
        E: Into<Problem>,
    {
        let store = self.store.clone();
        self.query_limit
            .run_blocking(move || work(&store).map_err(Into::into))
            .await?
    }
}

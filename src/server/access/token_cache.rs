//! Keeps the database's tokens in memory for a moment, so that most requests are checked without a query.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::history::History;
use crate::model::access::Token;
use crate::server::problem::Problem;
use crate::store;

/// A token's use is written down at most this often, so that a request costs no write.
const USE_INTERVAL: Duration = Duration::from_secs(60);

/// Every token that was ever made, including the revoked ones.
pub type Tokens = Arc<Vec<Token>>;

/// What to answer if the database cannot be read.
#[derive(Clone, Copy, PartialEq)]
pub enum OnFailure {
    Fail,
    /// Gives the tokens of the last read that succeeded, if there was one.
    UseStaleTokens,
}

pub struct TokenCache {
    history: Arc<History>,
    /// When each token's use was last written down, by its digest.
    noted_at: std::sync::Mutex<HashMap<Vec<u8>, Instant>>,
    /// It stays locked during a read, so that concurrent requests share one query.
    state: Mutex<CacheState>,
}

#[derive(Default)]
struct CacheState {
    /// When the latest read ended, whether or not it succeeded.
    read_at: Option<Instant>,
    /// What the last successful read gave.
    tokens: Option<Tokens>,
    /// Why the latest read failed, if it did.
    failure: Option<store::Error>,
}

impl TokenCache {
    pub fn new(history: Arc<History>) -> Self {
        Self {
            history,
            noted_at: std::sync::Mutex::default(),
            state: Mutex::default(),
        }
    }

    /// Returns the tokens, and reads them again first if the latest read is older than `max_age`.
    pub async fn tokens(&self, max_age: Duration, on_failure: OnFailure) -> Result<Tokens, Problem> {
        let mut state = self.state.lock().await;
        let is_fresh = state.read_at.is_some_and(|read_at| read_at.elapsed() < max_age);
        if !is_fresh {
            self.refresh(&mut state).await?;
        }

        let may_use_stale = on_failure == OnFailure::UseStaleTokens && state.tokens.is_some();
        if let Some(failure) = &state.failure
            && !may_use_stale
        {
            return Err(failure.clone().into());
        }
        Ok(state.tokens.clone().unwrap_or_default())
    }

    /// Writes down that the token was used, without making its request wait for that or fail by it.
    pub fn note_use(&self, token: &Token) {
        let mut noted_at = self.noted_at.lock().unwrap_or_else(PoisonError::into_inner);
        if noted_at
            .get(&token.digest)
            .is_some_and(|time| time.elapsed() < USE_INTERVAL)
        {
            return;
        }
        noted_at.insert(token.digest.clone(), Instant::now());

        let history = self.history.clone();
        let digest = token.digest.clone();
        tokio::spawn(async move { history.with_store(move |store| store.note_token_use(&digest)).await });
    }

    async fn refresh(&self, state: &mut CacheState) -> Result<(), Problem> {
        let store = self.history.store.clone();
        let query = tokio::task::spawn_blocking(move || store.tokens());
        match query.await.map_err(Problem::internal)? {
            Ok(tokens) => {
                state.tokens = Some(Arc::new(tokens));
                state.failure = None;
            }
            Err(error) => state.failure = Some(error),
        }
        state.read_at = Some(Instant::now());
        Ok(())
    }
}

//! Cursor paging. A cursor is the sort key of the last item given, so pages hold still while history grows.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

pub const DEFAULT_LIMIT: usize = 100;
pub const MAX_LIMIT: usize = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
}

#[derive(Clone, Debug)]
pub struct Paging {
    pub limit: usize,
    pub cursor: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("cursor: not from this list; pass the \"next\" of the previous page unchanged")]
pub struct BadCursor;

impl Default for Paging {
    fn default() -> Self {
        Self::first(DEFAULT_LIMIT)
    }
}

impl Paging {
    /// For a report that needs a whole list at once.
    pub const ALL: Self = Self::first(u32::MAX as usize);

    pub const fn first(limit: usize) -> Self {
        Self { limit, cursor: None }
    }

    /// For a run's numbered parts.
    pub fn past(number: u32, limit: usize) -> Self {
        Self {
            limit,
            cursor: Some(cursor(number)),
        }
    }

    pub fn after<K: DeserializeOwned>(&self) -> Result<Option<K>, BadCursor> {
        let decode = |cursor: &String| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(cursor).ok()?).ok();
        self.cursor
            .as_ref()
            .map(|cursor| decode(cursor).ok_or(BadCursor))
            .transpose()
    }

    /// One more than the page holds, to learn whether another follows.
    pub fn rows_to_fetch(&self) -> usize {
        self.limit + 1
    }

    pub fn page<T, K: Serialize>(&self, mut items: Vec<T>, key: impl Fn(&T) -> K) -> Page<T> {
        let has_more = items.len() > self.limit;
        items.truncate(self.limit);
        let last_key = items.last().filter(|_| has_more).map(key);
        Page {
            next: last_key.map(cursor),
            items,
        }
    }

    /// A page of a list that was computed whole.
    pub fn part_of<T>(&self, all: Vec<T>) -> Result<Page<T>, BadCursor> {
        let rest = all
            .into_iter()
            .zip(1usize..)
            .skip(self.after()?.unwrap_or(0))
            .take(self.rows_to_fetch());
        Ok(self.page(rest.collect(), |(_, count)| *count).map(|(item, _)| item))
    }
}

fn cursor(key: impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(&key).expect("keys are plain data"))
}

impl<T> Page<T> {
    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page {
            items: self.items.into_iter().map(convert).collect(),
            next: self.next,
        }
    }
}

//! Cursor paging. A cursor encodes the sort key of the last item returned, so new runs do not shift later pages.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::ToSchema;

use crate::model::caveat::Caveat;

pub const DEFAULT_LIMIT: usize = 100;
pub const MAX_LIMIT: usize = 1000;

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass it as `cursor` for the next page. Null on the last.
    pub next: Option<String>,
    /// What this list could not know. It is left out if there is nothing to say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub caveats: Vec<Caveat>,
}

/// Which page of a list is wanted.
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
    /// One page that holds the whole list, for a report that needs it all at once.
    pub const ALL: Self = Self::first(u32::MAX as usize);

    pub const fn first(limit: usize) -> Self {
        Self { limit, cursor: None }
    }

    /// The page that begins after `number`, in a list of a run's numbered parts such as its tasks or results.
    pub fn past(number: u32, limit: usize) -> Self {
        Self {
            limit,
            cursor: Some(encode_cursor(number)),
        }
    }

    /// The sort key after which this page begins, or `None` for the first page.
    pub fn after<K: DeserializeOwned>(&self) -> Result<Option<K>, BadCursor> {
        let Some(cursor) = &self.cursor else {
            return Ok(None);
        };
        let key = decode_cursor(cursor).ok_or(BadCursor)?;
        Ok(Some(key))
    }

    /// One row more than the page holds, which shows whether another page follows.
    pub fn rows_to_fetch(&self) -> usize {
        self.limit + 1
    }

    /// Makes the page from up to [`Paging::rows_to_fetch`] items.
    pub fn page<T, K: Serialize>(&self, mut items: Vec<T>, sort_key: impl Fn(&T) -> K) -> Page<T> {
        let mut next = None;
        if items.len() > self.limit {
            items.truncate(self.limit);
            next = items.last().map(|last| encode_cursor(sort_key(last)));
        }
        Page::new(items, next)
    }

    /// For a list that is computed whole, the cursor is the number of items already returned.
    pub fn offset(&self) -> Result<usize, BadCursor> {
        Ok(self.after()?.unwrap_or(0))
    }

    /// Cuts this page out of a list that was computed whole.
    pub fn part_of<T>(&self, all: Vec<T>) -> Result<Page<T>, BadCursor> {
        let start = self.offset()?;
        let items = all.into_iter().skip(start).take(self.rows_to_fetch()).collect();
        Ok(self.page(items, |_last| start + self.limit))
    }
}

fn encode_cursor(key: impl Serialize) -> String {
    let json = serde_json::to_vec(&key).expect("keys are plain data");
    URL_SAFE_NO_PAD.encode(json)
}

fn decode_cursor<K: DeserializeOwned>(cursor: &str) -> Option<K> {
    let json = URL_SAFE_NO_PAD.decode(cursor).ok()?;
    serde_json::from_slice(&json).ok()
}

impl<T> Page<T> {
    pub fn new(items: Vec<T>, next: Option<String>) -> Self {
        Self {
            items,
            next,
            caveats: Vec::new(),
        }
    }

    pub fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        Page {
            items: self.items.into_iter().map(convert).collect(),
            next: self.next,
            caveats: self.caveats,
        }
    }

    pub fn try_map<U, E>(self, convert: impl FnMut(T) -> Result<U, E>) -> Result<Page<U>, E> {
        Ok(Page {
            items: self.items.into_iter().map(convert).collect::<Result<_, E>>()?,
            next: self.next,
            caveats: self.caveats,
        })
    }

    pub fn with_caveats(mut self, caveats: impl IntoIterator<Item = Caveat>) -> Self {
        self.caveats.extend(caveats);
        self
    }
}

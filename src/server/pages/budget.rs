//! The size budget, which keeps a page small however large its run is.

use crate::query::page::Paging;

/// A page that is larger than this is rendered again with half the budget.
pub const MAX_PAGE_BYTES: usize = 290_000;
/// The longest text that a page with a full budget shows whole.
const MAX_TEXT_BYTES: usize = 48 * 1024;
/// After this many halvings a page is sent whatever its size.
const MAX_HALVINGS: u32 = 8;

/// The share of its usual rows and text that a page may show: all, a half, a quarter and so on.
#[derive(Clone, Copy)]
pub struct SizeBudget {
    halvings: u32,
}

impl SizeBudget {
    pub const FULL: Self = Self { halvings: 0 };

    /// Returns half of this budget, or `None` if it is already the smallest.
    pub fn halved(self) -> Option<Self> {
        if self.halvings == MAX_HALVINGS {
            return None;
        }
        Some(Self {
            halvings: self.halvings + 1,
        })
    }

    /// Scales down a limit that applies to a full budget. The result is at least 1.
    pub fn scale(self, full_limit: usize) -> usize {
        let scaled = full_limit / 2_usize.pow(self.halvings);
        scaled.max(1)
    }

    pub fn max_text_bytes(self) -> usize {
        self.scale(MAX_TEXT_BYTES)
    }

    /// Selects the start of a list, with `full_limit` scaled down.
    pub fn first_page(self, full_limit: usize) -> Paging {
        Paging::first(self.scale(full_limit))
    }

    /// Selects the part of a list at the request's cursor, with `full_limit` scaled down. The request's own limit is
    /// ignored.
    pub fn page_at(self, requested: &Paging, full_limit: usize) -> Paging {
        Paging {
            cursor: requested.cursor.clone(),
            limit: self.scale(full_limit),
        }
    }
}

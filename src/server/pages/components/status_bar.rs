//! The horizontal bar that shows each status's share of a run's results.

use serde::Serialize;

use crate::model::recap::Counts;
use crate::model::status::Status;
use crate::phrasing;

/// Even the smallest count gets a segment that can be seen.
const MIN_SEGMENT_PERCENT: i64 = 4;

/// Widths are percentages of the results. Widening the small ones can take their sum past 100.
#[derive(Serialize)]
pub struct StatusBar {
    segments: Vec<Segment>,
    width: i64,
}

#[derive(Serialize)]
struct Segment {
    status: Status,
    x: i64,
    width: i64,
}

impl StatusBar {
    pub fn new(counts: Counts) -> Self {
        let mut segments = Vec::new();
        let mut x = 0;
        for status in phrasing::STATUS_DISPLAY_ORDER {
            let count = counts.get(status);
            if count == 0 {
                continue;
            }
            let percent = count * 100 / counts.total();
            let width = percent.max(MIN_SEGMENT_PERCENT);
            segments.push(Segment { status, x, width });
            x += width;
        }

        // An SVG whose view box has no width is not drawn.
        Self {
            segments,
            width: x.max(1),
        }
    }
}

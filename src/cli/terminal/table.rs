//! Tables without borders, in which every row takes one line.

use std::fmt::Display;
use std::io;

use clap::builder::styling::Ansi256Color;
pub use comfy_table::Cell;
use comfy_table::{Attribute, Color, ColumnConstraint, ContentArrangement, Row, presets};

use super::text::one_line;
use super::{print, style};

const LEFT_PADDING: u16 = 0;
const RIGHT_PADDING: u16 = 2;

pub struct Column {
    heading: &'static str,
    is_truncatable: bool,
}

impl Column {
    /// Makes a column that is always shown in full.
    pub const fn whole(heading: &'static str) -> Self {
        Self {
            heading,
            is_truncatable: false,
        }
    }

    /// Makes a column whose cells are cut short when the table is wider than the terminal.
    pub const fn truncatable(heading: &'static str) -> Self {
        Self {
            heading,
            is_truncatable: true,
        }
    }

    fn heading_cell(&self) -> Cell {
        let cell = Cell::new(self.heading);
        if style::is_enabled() {
            cell.add_attribute(Attribute::Bold)
        } else {
            cell
        }
    }
}

pub struct Table {
    inner: comfy_table::Table,
}

impl Table {
    pub fn new(columns: &[Column]) -> Self {
        let mut inner = comfy_table::Table::new();
        inner.load_style(presets::NOTHING);
        inner.set_content_arrangement(ContentArrangement::Dynamic);
        inner.set_truncation_indicator("…");
        inner.set_header(columns.iter().map(Column::heading_cell));

        for (layout, column) in inner.column_iter_mut().zip(columns) {
            layout.set_padding((LEFT_PADDING, RIGHT_PADDING));
            // No cell holds this delimiter, so text is cut at any character. Cutting at a space would drop a long path.
            layout.set_delimiter('\0');
            if !column.is_truncatable {
                layout.set_constraint(ColumnConstraint::ContentWidth);
            }
        }
        Self { inner }
    }

    pub fn add_row(&mut self, cells: Vec<Cell>) {
        let mut row = Row::from(cells);
        row.max_height(1);
        self.inner.add_row(row);
    }

    pub fn print(&self) -> io::Result<()> {
        print(self.inner.trim_fmt())
    }
}

/// Makes a cell that holds the value, escaped and on one line.
pub fn cell(value: impl Display) -> Cell {
    Cell::new(one_line(&value.to_string()))
}

/// Makes a cell that holds the value, or a dash if there is none.
pub fn optional_cell(value: Option<impl Display>) -> Cell {
    match value {
        Some(value) => cell(value),
        None => Cell::new("-"),
    }
}

/// Makes a cell that holds a status in its colour.
pub fn status_cell(status: impl Display) -> Cell {
    let status = status.to_string();
    let cell = Cell::new(&status);
    if style::is_enabled()
        && let Some(colour) = style::status_colour(&status)
    {
        let palette_index = Ansi256Color::from(colour).index();
        return cell.fg(Color::AnsiValue(palette_index));
    }
    cell
}

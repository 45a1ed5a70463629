//! Excerpts of a run's source files, and the view that pages through one file.

use serde::Serialize;

use crate::model::objects::Run;
use crate::query::filter::parse_position;
use crate::server::extract::{NumberPath, RunPath, Segments};
use crate::server::pages::request::PageResult;
use crate::server::pages::store_request::StoreRequest;
use crate::server::pages::templating::TemplateContext;
use crate::store::{self, Reader};

const MAX_LINES_PER_PAGE: usize = 2000;

/// Consecutive lines of a source file. Lines are numbered from 1.
#[derive(Serialize)]
pub struct SourceExcerpt {
    file_number: u32,
    path: String,
    first_line: usize,
    lines: Vec<String>,
    /// The number of lines in the whole file.
    line_count: usize,
}

impl SourceExcerpt {
    pub fn load(
        reader: &mut Reader,
        run: &Run,
        file_number: u32,
        first_line: usize,
        max_lines: usize,
    ) -> store::Result<Self> {
        let file = reader.file(run.reference(), file_number)?;
        let content = file.content.unwrap_or_default();
        let lines = content
            .lines()
            .skip(first_line - 1)
            .take(max_lines)
            .map(str::to_owned)
            .collect();

        Ok(Self {
            file_number,
            path: file.path,
            first_line,
            lines,
            line_count: content.lines().count(),
        })
    }
}

#[derive(Serialize)]
struct FileView {
    source: SourceExcerpt,
    highlighted_line: Option<usize>,
}

impl TemplateContext for FileView {
    const TEMPLATE: &str = "run/file.html";
}

/// Shows the part of the file that holds the line in the `line` parameter, or else its first part.
pub async fn page(
    mut request: StoreRequest,
    RunPath(run): RunPath,
    Segments(file): Segments<NumberPath>,
) -> PageResult {
    let highlighted_line = request
        .page
        .query
        .read("line", parse_position)
        .map(|line| line as usize);
    request
        .respond_for(run, move |reader, run, budget| {
            let page_size = budget.scale(MAX_LINES_PER_PAGE);
            let first_line = first_line_of_page(highlighted_line.unwrap_or(1), page_size);
            Ok(FileView {
                source: SourceExcerpt::load(reader, run, file.number, first_line, page_size)?,
                highlighted_line,
            })
        })
        .await
}

/// Returns the first line of the page that holds `line`, when a file is split into pages of `page_size` lines.
fn first_line_of_page(line: usize, page_size: usize) -> usize {
    let earlier_pages = (line - 1) / page_size;
    earlier_pages * page_size + 1
}

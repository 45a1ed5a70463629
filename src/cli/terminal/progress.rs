//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

/// Makes a bar that counts runs. It is erased when it is dropped.
pub fn runs_bar(run_count: i64) -> ProgressBar {
    bar(run_count as u64, "{wide_bar} {pos}/{len} runs, {eta} left")
}

/// Makes a bar that counts bytes, with a message beside it. It is erased when it is dropped.
pub fn bytes_bar(byte_count: u64) -> ProgressBar {
    bar(byte_count, "{bar:30} {bytes}/{total_bytes} {wide_msg}")
}

fn bar(length: u64, template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is fixed");
    ProgressBar::new(length)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

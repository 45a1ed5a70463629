//! Progress bars. They are drawn on standard error, and only if that is a terminal.

use std::sync::Mutex;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::print_message;
use crate::store::MigrationProgress;

/// Makes a bar that counts runs. It is erased when it is dropped.
pub fn runs_bar(run_count: i64) -> ProgressBar {
    bar(run_count as u64, "{wide_bar} {pos}/{len} runs, {eta} left")
}

/// Makes a bar that counts bytes, with a message beside it. It is erased when it is dropped.
pub fn bytes_bar(byte_count: u64) -> ProgressBar {
    bar(byte_count, "{bar:30} {bytes}/{total_bytes} {wide_msg}")
}

/// Makes a function that names each data step of a migration as it begins, and shows a bar until it is finished.
pub fn migration_reporter() -> impl Fn(MigrationProgress) + Send + Sync {
    let current_bar = Mutex::new(None);
    move |progress| {
        let mut current_bar = current_bar.lock().expect("drawing a bar does not panic");
        let step_bar = current_bar.get_or_insert_with(|| {
            print_message(format_args!("Migrating the database: {}", progress.description));
            bar(progress.last_position as u64, "{wide_bar} {percent}%, {eta} left")
        });
        step_bar.set_position(progress.position as u64);
        if progress.is_finished {
            *current_bar = None;
        }
    }
}

fn bar(length: u64, template: &'static str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is fixed");
    ProgressBar::new(length)
        .with_style(style)
        .with_finish(ProgressFinish::AndClear)
}

//! `playlog completions` and `man-pages`, both generated from the declarations of the flags.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

pub fn print_completions(mut command: Command, shell: Shell) -> Result<()> {
    // The generator panics if a write fails, as it would on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "playlog", &mut script);
    io::stdout().write_all(&script)?;
    Ok(())
}

pub fn write_man_pages(command: Command, folder: &Path) -> Result<()> {
    let cannot_write = || format!("cannot write in {}", folder.display());
    fs::create_dir_all(folder).with_context(cannot_write)?;
    clap_mangen::generate_to(command, folder).with_context(cannot_write)
}

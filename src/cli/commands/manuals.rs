//! `playlog completions` and `man-pages`, both made from the flags' own declarations.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use clap::Command;
use clap_complete::Shell;

pub fn print_completions(mut command: Command, shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "playlog", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

pub fn write_pages(command: Command, folder: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(command, folder));
    written.with_context(|| format!("cannot write in {}", folder.display()))
}

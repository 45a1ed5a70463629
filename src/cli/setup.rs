//! `playlog setup`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::Usage;
use super::output::{print, say};

pub const CALLBACK: &str = include_str!("../../callback_plugin/playlog.py");

#[derive(Args)]
pub struct Setup {
    /// Install it in this folder instead of ~/.ansible/plugins/callback
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The daemon's address, if it is not http://127.0.0.1:8642
    #[arg(long)]
    url: Option<String>,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let home_folder = dirs::home_dir().map(|home| home.join(".ansible"));
        let ansible_home =
            std::env::var_os("ANSIBLE_HOME").filter(|home| !home.is_empty()).map(PathBuf::from).or(home_folder);
        let folder = self.dir.clone().or(ansible_home.map(|home| home.join("plugins/callback")));
        let folder = std::path::absolute(folder.ok_or_else(|| Usage("there is no home folder; give --dir".into()))?)?;
        let path = folder.join("playlog.py");
        install(&folder, &path).with_context(|| format!("cannot write {}", path.display()))?;
        say(format_args!("Installed the callback as {}. Enable it in ansible.cfg:\n", path.display()));
        print("[defaults]\ncallbacks_enabled = playlog")?;
        if self.dir.is_some() {
            print(format_args!("callback_plugins = {}", folder.display()))?;
        }
        self.url.iter().try_for_each(|url| print(format_args!("\n[callback_playlog]\nurl = {url}")))?;
        say(
            "\nOn Ansible 2.9 and 2.10 the setting is named callback_whitelist. If you set callback_plugins, add the folder\n\
             above to it. To record ad-hoc commands too, add bin_ansible_callbacks = true.",
        );
        Ok(())
    }
}

/// By renaming, so that a playbook starting now never loads half a file.
fn install(folder: &Path, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder)?;
    file.write_all(CALLBACK.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

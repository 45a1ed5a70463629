//! `playlog setup`.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::Usage;
use super::ansible_cfg::{self, AnsibleCfg};
use super::output::{print, say};
use super::target::variable;

pub const CALLBACK: &str = include_str!("../../callback_plugin/playlog.py");
/// As `setup` installs it, and as the collection has it.
pub const NAMES: [&str; 2] = ["playlog", "playlog.playlog.playlog"];
const USUAL_FOLDERS: &str = "~/.ansible/plugins/callback:/usr/share/ansible/plugins/callback";

#[derive(Args)]
pub struct Setup {
    /// Install it in this folder instead of ~/.ansible/plugins/callback
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The daemon's address, if it is not http://127.0.0.1:8642
    #[arg(long)]
    url: Option<String>,
    /// Add the lines to this ansible.cfg, keeping all else [default: the one in effect here, or else a new one]
    #[arg(long, value_name = "FILE")]
    write: Option<Option<PathBuf>>,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let home_folder = dirs::home_dir().map(|home| home.join(".ansible"));
        let ansible_home = variable("ANSIBLE_HOME").map(PathBuf::from).or(home_folder);
        let folder = self.dir.clone().or(ansible_home.map(|home| home.join("plugins/callback")));
        let folder = std::path::absolute(folder.ok_or_else(|| Usage("there is no home folder; give --dir".into()))?)?;
        let (path, folder_name) = (folder.join("playlog.py"), folder.display().to_string());
        if [&folder_name]
            .into_iter()
            .chain(&self.url)
            .any(|value| value.contains(char::is_control) || value.contains(" ;"))
        {
            return Err(Usage(
                "a value in ansible.cfg cannot hold a line break or \" ;\"; change --dir or --url".into(),
            )
            .into());
        }
        install(&folder, &path).with_context(|| format!("cannot write {}", path.display()))?;
        say(format_args!("Installed the callback as {}.", path.display()));
        match &self.write {
            None => self.print_lines(&folder_name)?,
            Some(file) => {
                let file = file.clone().or_else(ansible_cfg::in_effect).unwrap_or("ansible.cfg".into());
                self.enable(&file, &folder_name).with_context(|| format!("{} is left as it was", file.display()))?;
                say(format_args!("It is enabled in {}. `playlog doctor` checks the rest.", file.display()));
            }
        }
        say(
            "\nOn Ansible 2.9 and 2.10 callbacks_enabled is named callback_whitelist. To record ad-hoc commands too, add\n\
             bin_ansible_callbacks = true.",
        );
        Ok(())
    }

    fn print_lines(&self, folder: &str) -> Result<()> {
        say("Enable it in ansible.cfg, or let --write do that. If you set callback_plugins, add the folder to it.\n");
        print("[defaults]\ncallbacks_enabled = playlog")?;
        if self.dir.is_some() {
            print(format_args!("callback_plugins = {folder}"))?;
        }
        Ok(self.url.iter().try_for_each(|url| print(format_args!("\n[callback_playlog]\nurl = {url}")))?)
    }

    fn enable(&self, file: &Path, folder: &str) -> std::io::Result<()> {
        let mut cfg = AnsibleCfg::read(file)?;
        let [enabled, whitelist, folders] = ["callbacks_enabled", "callback_whitelist", "callback_plugins"]
            .map(|key| cfg.get("defaults", key).map(str::to_owned));
        let with_playlog = |names: &str| {
            if NAMES.iter().any(|name| has(names, ",", name)) { names.into() } else { joined(names, ", ", NAMES[0]) }
        };
        // Setting it replaces Ansible's own list, so that list is carried over.
        let folders = folders.or(self.dir.is_some().then(|| USUAL_FOLDERS.into()));
        let expanded = |folders: &str| folders.replace('~', &dirs::home_dir().unwrap_or_default().to_string_lossy());
        if let Some(folders) = folders.filter(|folders| !has(&expanded(folders), ":", folder)) {
            cfg.set("defaults", "callback_plugins", &joined(&folders, ":", folder));
        }
        if let Some(names) = &whitelist {
            cfg.set("defaults", "callback_whitelist", &with_playlog(names));
        }
        // Where Ansible knows both names the new one wins, so it starts from the old one's callbacks.
        cfg.set("defaults", "callbacks_enabled", &with_playlog(&enabled.or(whitelist).unwrap_or_default()));
        self.url.iter().for_each(|url| cfg.set("callback_playlog", "url", url));
        cfg.write(file)
    }
}

fn has(list: &str, separator: &str, wanted: &str) -> bool {
    let is_it = |entry: &str| entry.trim().trim_matches(['"', '\'']).trim_end_matches('/') == wanted;
    list.lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']))
        .flat_map(|line| line.split(separator))
        .any(is_it)
}

fn joined(list: &str, separator: &str, last: &str) -> String {
    let list = list.trim_end_matches(separator.trim());
    if list.is_empty() { last.into() } else { format!("{list}{separator}{last}") }
}

/// By renaming, so that a playbook starting now never loads half a file.
fn install(folder: &Path, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o644)).tempfile_in(folder)?;
    file.write_all(CALLBACK.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

//! `playlog setup`: installs the callback, and edits `ansible.cfg` only when asked to.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::Usage;
use super::ansible_cfg::{self, AnsibleCfg};
use super::callback::{CALLBACK, NAMES};
use super::environment::{resolved, variable};
use super::output::{print, say};

const SYSTEM_FOLDER: &str = "/usr/share/ansible/plugins/callback";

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
        let file = self.write.clone().map(|file| file.unwrap_or_else(ansible_cfg::to_edit));
        // Everyone who reads that file must find the callback.
        let for_all = file.as_ref().is_some_and(|file| file == ansible_cfg::SYSTEM_FILE).then(|| SYSTEM_FOLDER.into());
        let folder = self.dir.clone().or(for_all).or(ansible_home.map(|home| home.join("plugins/callback")));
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
        install(&folder, &path).with_context(|| format!("cannot write {}; use sudo, or --dir", path.display()))?;
        say(format_args!("Installed the callback as {}.", path.display()));
        match file {
            None => self.print_lines(&folder_name)?,
            Some(file) => {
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
            if entries(names, ',').any(|name| NAMES.contains(&name)) {
                names.into()
            } else {
                joined(names, ", ", NAMES[0])
            }
        };
        // Setting it replaces Ansible's own list, so that list is carried over.
        let folders = folders.or(self.dir.is_some().then(|| format!("~/.ansible/plugins/callback:{SYSTEM_FOLDER}")));
        let beside = std::path::absolute(file)?.with_file_name("");
        if let Some(folders) =
            folders.filter(|list| entries(list, ':').all(|entry| resolved(entry, &beside) != Path::new(folder)))
        {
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

fn entries(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let lines = list.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    lines.flat_map(move |line| line.split(separator)).map(|entry| entry.trim().trim_matches(['"', '\'']))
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

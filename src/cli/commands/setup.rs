//! `playlog setup`: installs the callback, and edits `ansible.cfg` only when asked to.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::cli::Usage;
use crate::cli::output::{print, say};
use crate::controller::ansible;
use crate::controller::ansible_cfg::{self, AnsibleCfg};
use crate::controller::callback::{CALLBACK, NAMES};
use crate::controller::environment::{resolved, variable};

const OLD_KEY: &str = "callback_whitelist";
const NEW_KEY: &str = "callbacks_enabled";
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
        let for_all = file
            .as_ref()
            .is_some_and(|file| file == ansible_cfg::SYSTEM_FILE)
            .then(|| SYSTEM_FOLDER.into());
        let folder = self
            .dir
            .clone()
            .or(for_all)
            .or(ansible_home.map(|home| home.join("plugins/callback")));
        let folder = std::path::absolute(folder.ok_or_else(|| Usage("there is no home folder; give --dir".into()))?)?;
        let is_unfit = |value: &str| value.contains(char::is_control) || value.contains(" ;");
        if is_unfit(&portable(&folder)) || self.url.as_deref().is_some_and(is_unfit) {
            bail!(Usage(
                "a value in ansible.cfg cannot hold a line break or \" ;\"; change --dir or --url".into()
            ));
        }
        let path = folder.join("playlog.py");
        install(&folder, &path).with_context(|| format!("cannot write {}; use sudo, or --dir", path.display()))?;
        say(format_args!("Installed the callback as {}.", path.display()));
        let version = ansible::minor_version();
        match file.map(std::path::absolute).transpose()? {
            None => {
                say(
                    "Enable it in ansible.cfg, or let --write do that. If you set callback_plugins, add the folder to it.\n",
                );
                self.print_lines(&folder, version)?;
            }
            Some(file) => {
                if let Err(error) = self.enable(&file, &folder, version) {
                    self.print_lines(&folder, version)?;
                    bail!(
                        "{} is left as it was, so add the lines above yourself: {error}",
                        file.display()
                    );
                }
                let is_local = file.ends_with("ansible.cfg") && file != Path::new(ansible_cfg::SYSTEM_FILE);
                let reach = if is_local {
                    ", for Ansible run in that folder"
                } else {
                    ""
                };
                say(format_args!(
                    "It is enabled in {}{reach}. `playlog doctor` checks the rest.",
                    file.display()
                ));
            }
        }
        self.say_what_is_left(&folder, version);
        Ok(())
    }

    fn print_lines(&self, folder: &Path, version: Option<u32>) -> Result<()> {
        print(format_args!("[defaults]\n{} = playlog", enabling_key(version, false)))?;
        if self.dir.is_some() {
            print(format_args!("callback_plugins = {}", portable(folder)))?;
        }
        Ok(self
            .url
            .iter()
            .try_for_each(|url| print(format_args!("\n[callback_playlog]\nurl = {url}")))?)
    }

    fn enable(&self, file: &Path, folder: &Path, version: Option<u32>) -> std::io::Result<()> {
        let mut cfg = AnsibleCfg::read(file)?;
        let get = |key| cfg.get("defaults", key).map(str::to_owned);
        let key = enabling_key(version, get(OLD_KEY).is_some() && get(NEW_KEY).is_none());
        let names = get(key).unwrap_or_default();
        // Setting it replaces Ansible's own list, so that list is carried over.
        let usual = self
            .dir
            .is_some()
            .then(|| format!("~/.ansible/plugins/callback:{SYSTEM_FOLDER}"));
        let is_other = |entry| resolved(entry, &file.with_file_name("")) != folder;
        if let Some(folders) = &get("callback_plugins").or(usual)
            && entries(folders, ':').all(is_other)
        {
            cfg.set("defaults", "callback_plugins", &joined(folders, ":", &portable(folder)));
        }
        if !entries(&names, ',').any(|name| NAMES.contains(&name)) {
            cfg.set("defaults", key, &joined(&names, ", ", NAMES[0]));
        }
        self.url.iter().for_each(|url| cfg.set("callback_playlog", "url", url));
        cfg.write(file)
    }

    fn say_what_is_left(&self, folder: &Path, version: Option<u32>) {
        say("\nTo record ad-hoc commands too, add bin_ansible_callbacks = true.");
        if version.is_none() {
            say(format_args!("On Ansible 2.9 and 2.10 {NEW_KEY} is named {OLD_KEY}."));
        }
        for (name, wanted) in [
            ("ANSIBLE_CALLBACK_PLUGINS", &*portable(folder)),
            ("ANSIBLE_CALLBACKS_ENABLED", NAMES[0]),
        ] {
            if variable(name).is_some() {
                say(format_args!(
                    "{name} is set and overrides ansible.cfg, so it must list {wanted}."
                ));
            }
        }
        if let Some(url) = &self.url {
            say(format_args!(
                "For playlog's commands to use that daemon too, set PLAYLOG_URL to {url}"
            ));
        }
    }
}

/// 2.11 to 2.14 read the old name only where the new one is absent.
fn enabling_key(version: Option<u32>, has_only_old: bool) -> &'static str {
    match version {
        Some(..=10) => OLD_KEY,
        Some(..=14) if has_only_old => OLD_KEY,
        _ => NEW_KEY,
    }
}

/// Colleagues share an `ansible.cfg`, and each has another home folder.
fn portable(folder: &Path) -> String {
    let in_home = dirs::home_dir().and_then(|home| Some(Path::new("~").join(folder.strip_prefix(home).ok()?)));
    in_home.as_deref().unwrap_or(folder).display().to_string()
}

fn entries(list: &str, separator: char) -> impl Iterator<Item = &str> {
    let lines = list.lines().filter(|line| !line.trim_start().starts_with(['#', ';']));
    lines
        .flat_map(move |line| line.split(separator))
        .map(|entry| entry.trim().trim_matches(['"', '\'']))
}

fn joined(list: &str, separator: &str, last: &str) -> String {
    let list = list.trim_end_matches(separator.trim());
    if list.is_empty() {
        last.into()
    } else {
        format!("{list}{separator}{last}")
    }
}

/// By renaming, so that a playbook starting now never loads half a file.
fn install(folder: &Path, path: &Path) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(fs::Permissions::from_mode(0o644))
        .tempfile_in(folder)?;
    file.write_all(CALLBACK.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

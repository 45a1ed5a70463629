//! Installs the callback in a plugin folder, and works out the settings in `ansible.cfg` that enable it.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::ansible::{CALLBACK_WHITELIST, CALLBACKS_ENABLED};
use super::ansible_cfg::{AnsibleCfg, CfgError};
use super::ansible_path::resolve_setting;
use super::environment::{abbreviate_home, variable};
use super::{callback, callback_options};

/// The folder in which Ansible finds callbacks for every user of the machine.
pub const SYSTEM_FOLDER: &str = "/usr/share/ansible/plugins/callback";

/// The section of `ansible.cfg` that holds Ansible's own settings.
const DEFAULTS: &str = "defaults";
/// The key that lists the folders in which Ansible searches for callbacks.
const CALLBACK_PLUGINS: &str = "callback_plugins";
/// The owner may write the installed callback, and everyone may read it.
const CALLBACK_FILE_MODE: u32 = 0o644;

/// Returns the folder in which Ansible finds this user's callbacks, or `None` if the user has no home folder.
pub fn user_folder() -> Option<PathBuf> {
    let ansible_home = match variable("ANSIBLE_HOME") {
        Some(folder) => resolve_setting(&folder, Path::new("")),
        None => dirs::home_dir()?.join(".ansible"),
    };
    Some(ansible_home.join("plugins/callback"))
}

/// Writes the callback to `path` by renaming, so that a playbook that is starting never loads half a file.
pub fn write_callback(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;

    let permissions = fs::Permissions::from_mode(CALLBACK_FILE_MODE);
    let mut file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    file.write_all(callback::SOURCE.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

/// What `ansible.cfg` has to say about an installed callback.
pub struct Installation {
    /// The absolute path of the folder that holds the callback.
    pub folder: PathBuf,
    /// Whether the user chose the folder, in which case Ansible does not search it by default.
    pub is_custom_folder: bool,
    /// The daemon's address, if it is not the default.
    pub url: Option<String>,
    /// The minor version of the installed Ansible, if it is known.
    pub ansible_version: Option<u32>,
}

impl Installation {
    /// Returns the folder with `~` for the home folder, so that colleagues can share the `ansible.cfg`.
    pub fn portable_folder(&self) -> String {
        abbreviate_home(&self.folder)
    }

    /// Returns the lines that enable the callback, for the user to add to `ansible.cfg`.
    pub fn cfg_lines(&self) -> String {
        let key = self.enabling_key(&AnsibleCfg::default());
        let mut lines = format!("[{DEFAULTS}]\n{key} = {}", callback::NAME);
        if self.is_custom_folder {
            lines += &format!("\n{CALLBACK_PLUGINS} = {}", self.portable_folder());
        }
        if let Some(url) = &self.url {
            lines += &format!("\n\n[{}]\nurl = {url}", callback_options::SECTION);
        }
        lines
    }

    /// Enables the callback in this `ansible.cfg`, and keeps everything else in the file.
    pub fn enable_in(&self, cfg_path: &Path) -> Result<(), CfgError> {
        let mut cfg = AnsibleCfg::read(cfg_path)?;
        let cfg_folder = cfg_path.with_file_name("");

        self.add_plugin_folder(&mut cfg, &cfg_folder);
        self.add_callback_name(&mut cfg);
        if let Some(url) = &self.url {
            cfg.set(callback_options::SECTION, "url", url);
        }
        cfg.write(cfg_path)
    }

    /// Adds the folder to `callback_plugins`, unless Ansible already searches it.
    fn add_plugin_folder(&self, cfg: &mut AnsibleCfg, cfg_folder: &Path) {
        let folders = match cfg.get(DEFAULTS, CALLBACK_PLUGINS) {
            Some(folders) => folders.to_owned(),
            // Setting the key replaces Ansible's default folders, so they are written out too.
            None if self.is_custom_folder => format!("~/.ansible/plugins/callback:{SYSTEM_FOLDER}"),
            None => return,
        };

        let is_listed = list_items(&folders, ':').any(|item| resolve_setting(item, cfg_folder) == self.folder);
        if !is_listed {
            let extended = append_item(&folders, ":", &self.portable_folder());
            cfg.set(DEFAULTS, CALLBACK_PLUGINS, &extended);
        }
    }

    /// Adds the callback to the enabled ones, unless it is there under either of its names.
    fn add_callback_name(&self, cfg: &mut AnsibleCfg) {
        let key = self.enabling_key(cfg);
        let names = cfg.get(DEFAULTS, key).unwrap_or_default();

        let is_listed = list_items(names, ',').any(|name| callback::ALL_NAMES.contains(&name));
        if !is_listed {
            let extended = append_item(names, ", ", callback::NAME);
            cfg.set(DEFAULTS, key, &extended);
        }
    }

    /// Chooses the key from which the installed Ansible reads the enabled callbacks in this file.
    fn enabling_key(&self, cfg: &AnsibleCfg) -> &'static str {
        let has_old_key = cfg.get(DEFAULTS, CALLBACK_WHITELIST).is_some();
        let has_new_key = cfg.get(DEFAULTS, CALLBACKS_ENABLED).is_some();
        match self.ansible_version {
            Some(..=10) => CALLBACK_WHITELIST,
            // Ansible 2.11 to 2.14 read the old key only where the new one is absent.
            Some(11..=14) if has_old_key && !has_new_key => CALLBACK_WHITELIST,
            _ => CALLBACKS_ENABLED,
        }
    }
}

/// Splits a list from `ansible.cfg` into unquoted items. The list may span lines, with comment lines between them.
fn list_items(list: &str, separator: char) -> impl Iterator<Item = &str> {
    list.lines()
        .filter(|line| !line.trim_start().starts_with(['#', ';']))
        .flat_map(move |line| line.split(separator))
        .map(|item| item.trim().trim_matches(['"', '\'']))
}

/// Adds an item to a list that may be empty or may already end with the separator.
fn append_item(list: &str, separator: &str, item: &str) -> String {
    let list = list.trim_end_matches(separator.trim());
    if list.is_empty() {
        return item.to_owned();
    }
    format!("{list}{separator}{item}")
}

//! Works out where the callback is installed, and the settings in `ansible.cfg` that enable it.

use std::path::{Path, PathBuf};

use super::ansible::{CALLBACK_WHITELIST, CALLBACKS_ENABLED};
use super::ansible_cfg::{AnsibleCfg, CfgError};
use super::ansible_path::resolve_setting;
use super::environment::{abbreviate_home, variable};
use super::{actions, callback, callback_options};

/// The folder in which Ansible finds callbacks for every user of the machine.
pub const SYSTEM_FOLDER: &str = "/usr/share/ansible/plugins/callback";

/// The section of `ansible.cfg` that holds Ansible's own settings.
const DEFAULTS: &str = "defaults";

/// A folder of plugins. `kind` is `callback` or `action`, as in the key `callback_plugins`.
struct PluginFolder {
    kind: &'static str,
    path: PathBuf,
}

impl PluginFolder {
    fn key(&self) -> String {
        format!("{}_plugins", self.kind)
    }

    /// Setting the key replaces these.
    fn default_folders(&self) -> String {
        let kind = self.kind;
        format!("~/.ansible/plugins/{kind}:/usr/share/ansible/plugins/{kind}")
    }
}

/// Returns the folder in which Ansible finds this user's callbacks, or `None` if the user has no home folder.
pub fn user_folder() -> Option<PathBuf> {
    let ansible_home = match variable("ANSIBLE_HOME") {
        Some(folder) => resolve_setting(&folder, Path::new("")),
        None => dirs::home_dir()?.join(".ansible"),
    };
    Some(ansible_home.join("plugins/callback"))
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
            for folder in self.plugin_folders() {
                lines += &format!("\n{} = {}", folder.key(), abbreviate_home(&folder.path));
            }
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

        for folder in self.plugin_folders() {
            self.add_plugin_folder(&folder, &mut cfg, &cfg_folder);
        }
        self.add_callback_name(&mut cfg);
        if let Some(url) = &self.url {
            cfg.set(callback_options::SECTION, "url", url);
        }
        cfg.write(cfg_path)
    }

    fn plugin_folders(&self) -> Vec<PluginFolder> {
        let callbacks = PluginFolder {
            kind: "callback",
            path: self.folder.clone(),
        };
        let actions = actions::folder_beside(&self.folder).map(|path| PluginFolder { kind: "action", path });
        [callbacks].into_iter().chain(actions).collect()
    }

    /// Adds the folder to its key, unless Ansible already searches it.
    fn add_plugin_folder(&self, folder: &PluginFolder, cfg: &mut AnsibleCfg, cfg_folder: &Path) {
        let key = folder.key();
        let folders = match cfg.get(DEFAULTS, &key) {
            Some(folders) => folders.to_owned(),
            None if self.is_custom_folder => folder.default_folders(),
            None => return,
        };

        let is_listed = list_items(&folders, ':').any(|item| resolve_setting(item, cfg_folder) == folder.path);
        if !is_listed {
            let extended = append_item(&folders, ":", &abbreviate_home(&folder.path));
            cfg.set(DEFAULTS, &key, &extended);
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

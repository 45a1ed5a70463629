//! The callback's options, for the commands that act on its behalf.
//!
//! As in Ansible, the option `NAME` comes from the variable `PLAYLOG_NAME`, or else from `ansible.cfg`.

use std::path::{Path, PathBuf};

use super::ansible_cfg::{self, AnsibleCfg, CfgError};
use super::environment::{path_variable, resolve_path, variable};
use crate::client::Credentials;

pub const DEFAULT_URL: &str = "http://127.0.0.1:8642";
/// The section of `ansible.cfg` that holds the callback's options.
pub const SECTION: &str = "callback_playlog";

#[derive(Debug, thiserror::Error)]
pub enum OptionsError {
    #[error("{}", path.display())]
    UnreadableCfg { path: PathBuf, source: CfgError },
    #[error("there is no home folder; set PLAYLOG_SPOOL_DIR")]
    NoHomeFolder,
}

#[derive(Default)]
pub struct CallbackOptions {
    /// The `ansible.cfg` that is in effect. It is empty if there is none.
    cfg: AnsibleCfg,
    /// The folder that holds that file.
    cfg_folder: PathBuf,
}

impl CallbackOptions {
    /// Reads the `ansible.cfg` that Ansible would use in the current folder.
    pub fn load() -> Result<Self, OptionsError> {
        let Some(path) = ansible_cfg::path_in_effect() else {
            return Ok(Self::default());
        };
        let cfg_folder = path.parent().map(Path::to_owned).unwrap_or_default();
        let cfg = AnsibleCfg::read(&path).map_err(|source| OptionsError::UnreadableCfg { path, source })?;
        Ok(Self { cfg, cfg_folder })
    }

    /// Returns the daemon's address, if the user has set one.
    pub fn url(&self) -> Option<String> {
        self.text_option("url")
    }

    /// Returns the folder in which journals wait for their daemon.
    pub fn spool_dir(&self) -> Result<PathBuf, OptionsError> {
        if let Some(folder) = self.path_option("spool_dir") {
            return Ok(folder);
        }
        if let Some(state_folder) = path_variable("XDG_STATE_HOME") {
            return Ok(state_folder.join("playlog/spool"));
        }
        let home = dirs::home_dir().ok_or(OptionsError::NoHomeFolder)?;
        Ok(home.join(".local/state/playlog/spool"))
    }

    pub fn credentials(&self) -> Credentials {
        Credentials {
            token: self.text_option("token"),
            ca_file: self.path_option("ca_file"),
            client_cert: self.path_option("client_cert"),
            client_key: self.path_option("client_key"),
        }
    }

    fn text_option(&self, name: &str) -> Option<String> {
        let variable_name = format!("PLAYLOG_{}", name.to_uppercase());
        variable(&variable_name).or_else(|| self.value_in_cfg(name).map(str::to_owned))
    }

    /// A relative path in `ansible.cfg` starts at that file's folder. One in a variable starts at the current folder.
    fn path_option(&self, name: &str) -> Option<PathBuf> {
        let path = self.text_option(name)?;
        let is_from_cfg = self.value_in_cfg(name) == Some(path.as_str());
        let base_folder = if is_from_cfg { &self.cfg_folder } else { Path::new("") };
        Some(resolve_path(path, base_folder))
    }

    /// Returns an option's value without its quotes. An empty value counts as unset.
    fn value_in_cfg(&self, name: &str) -> Option<&str> {
        let as_written = self.cfg.get(SECTION, name)?;
        let value = as_written.trim().trim_matches(['"', '\'']);
        if value.is_empty() { None } else { Some(value) }
    }
}

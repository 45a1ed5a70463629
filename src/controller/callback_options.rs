//! The callback's options, for the commands that act on its behalf.
//!
//! As in Ansible, the option `NAME` comes from the variable `PLAYLOG_NAME`, or else from `ansible.cfg`. An empty variable
//! counts as unset, except that an empty `PLAYLOG_TOKEN` withholds the file's token.

use std::env;
use std::path::{Path, PathBuf};

use super::ansible_cfg::{self, AnsibleCfg, CfgError};
use super::ansible_path::resolve_setting;
use super::environment::{path_variable, variable};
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
    pub cfg_path: PathBuf,
}

impl CallbackOptions {
    /// The options that the variables alone give.
    pub fn without_cfg() -> Self {
        Self::default()
    }

    /// Reads the `ansible.cfg` that Ansible would use in the current folder.
    pub fn load() -> Result<Self, OptionsError> {
        let Some(path) = ansible_cfg::path_in_effect() else {
            return Ok(Self::without_cfg());
        };
        match AnsibleCfg::read(&path) {
            Ok(cfg) => Ok(Self { cfg, cfg_path: path }),
            Err(source) => Err(OptionsError::UnreadableCfg { path, source }),
        }
    }

    /// Returns the daemon's address, if the user has set one.
    pub fn url(&self) -> Option<String> {
        variable("PLAYLOG_URL").or_else(|| self.text_in_cfg("url"))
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
        let token = env::var("PLAYLOG_TOKEN").ok().or_else(|| self.text_in_cfg("token"));
        Credentials {
            login: None,
            token: token.filter(|token| !token.is_empty()),
            ca_file: self.path_option("ca_file"),
            client_cert: self.path_option("client_cert"),
            client_key: self.path_option("client_key"),
        }
    }

    /// A relative path in `ansible.cfg` starts at that file's folder. One in a variable starts at the current folder.
    fn path_option(&self, name: &str) -> Option<PathBuf> {
        if let Some(text) = variable(&format!("PLAYLOG_{}", name.to_uppercase())) {
            return Some(resolve_setting(&text, Path::new("")));
        }
        // Ansible does not take the quotes off a path.
        let text = self.cfg.get(SECTION, name)?.trim();
        Some(resolve_setting(text, &self.cfg_path.with_file_name("")))
    }

    /// Returns an option's value without its quotes. An empty value counts as unset.
    fn text_in_cfg(&self, name: &str) -> Option<String> {
        let as_written = self.cfg.get(SECTION, name)?;
        let value = as_written.trim().trim_matches(['"', '\'']);
        if value.is_empty() { None } else { Some(value.to_owned()) }
    }
}

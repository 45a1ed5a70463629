//! The callback's options, found where Ansible finds them, for the commands that act on its behalf.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::ansible_cfg::{self, AnsibleCfg};
use super::environment::{resolved, variable};
use crate::client::Credentials;

pub const DEFAULT_URL: &str = "http://127.0.0.1:8642";

pub struct CallbackOptions {
    file: Option<(PathBuf, AnsibleCfg)>,
}

impl CallbackOptions {
    pub fn load() -> Result<Self> {
        let read = |path: PathBuf| {
            AnsibleCfg::read(&path)
                .with_context(|| path.display().to_string())
                .map(|cfg| (path, cfg))
        };
        Ok(Self {
            file: ansible_cfg::in_effect().map(read).transpose()?,
        })
    }

    fn in_file(&self, name: &str) -> Option<String> {
        let value = self
            .file
            .as_ref()?
            .1
            .get("callback_playlog", name)?
            .trim()
            .trim_matches(['"', '\'']);
        (!value.is_empty()).then(|| value.to_owned())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        variable(&format!("PLAYLOG_{}", name.to_uppercase())).or_else(|| self.in_file(name))
    }

    /// A relative path in `ansible.cfg` starts from that file's folder.
    fn path(&self, name: &str) -> Option<PathBuf> {
        let text = self.text(name)?;
        let folder = self
            .file
            .as_ref()
            .and_then(|(file, _)| file.parent())
            .filter(|_| self.in_file(name).as_ref() == Some(&text));
        Some(resolved(&text, folder.unwrap_or("".as_ref())))
    }

    pub fn spool(&self) -> Result<PathBuf> {
        let state = variable("XDG_STATE_HOME")
            .map(PathBuf::from)
            .or_else(|| dirs::home_dir().map(|home| home.join(".local/state")));
        self.path("spool_dir")
            .or(state.map(|state| state.join("playlog/spool")))
            .context("there is no home folder; set PLAYLOG_SPOOL_DIR")
    }

    pub fn credentials(&self) -> Credentials {
        Credentials {
            token: self.text("token"),
            ca_file: self.path("ca_file"),
            client_cert: self.path("client_cert"),
            client_key: self.path("client_key"),
        }
    }
}

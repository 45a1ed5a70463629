//! The callback's options, found where Ansible finds them, for the commands that act on its behalf.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};

use super::client::Credentials;
use super::target::variable;

pub const DEFAULT_URL: &str = "http://127.0.0.1:8642";

pub struct CallbackOptions {
    file: Option<PathBuf>,
    section: HashMap<String, Option<String>>,
}

impl CallbackOptions {
    pub fn load() -> Result<Self> {
        let named = variable("ANSIBLE_CONFIG")
            .map(PathBuf::from)
            .map(|path| if path.is_dir() { path.join("ansible.cfg") } else { path });
        let places = [
            named,
            Some("ansible.cfg".into()),
            dirs::home_dir().map(|home| home.join(".ansible.cfg")),
            Some("/etc/ansible/ansible.cfg".into()),
        ];
        let file = places.into_iter().flatten().find(|path| path.is_file());
        let mut ini = configparser::ini::Ini::new();
        ini.set_multiline(true);
        ini.set_inline_comment_symbols(Some(&[';']));
        let mut sections = file
            .as_ref()
            .map(|path| ini.load(path).map_err(|reason| anyhow!("{}: {reason}", path.display())))
            .transpose()?;
        let section = sections.as_mut().and_then(|sections| sections.remove("callback_playlog")).unwrap_or_default();
        Ok(Self { file, section })
    }

    fn in_file(&self, name: &str) -> Option<String> {
        self.section
            .get(name)?
            .as_deref()
            .map(|value| value.trim_matches(['"', '\'']).to_owned())
            .filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        variable(&format!("PLAYLOG_{}", name.to_uppercase())).or_else(|| self.in_file(name))
    }

    /// A relative path in `ansible.cfg` starts from that file's folder.
    fn path(&self, name: &str) -> Option<PathBuf> {
        let text = self.text(name)?;
        let folder =
            self.file.as_deref().and_then(|file| file.parent()).filter(|_| self.in_file(name).as_ref() == Some(&text));
        Some(match text.strip_prefix("~/").zip(dirs::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => folder.map_or(PathBuf::from(&text), |folder| folder.join(&text)),
        })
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

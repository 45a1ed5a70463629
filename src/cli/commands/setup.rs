//! `playlog setup`: installs the callback, and prints the lines that enable it or, with `--write`, adds them itself.

use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::Args;

use crate::cli::terminal::{print, print_message};
use crate::cli::usage::UsageError;
use crate::controller::ansible::{self, CALLBACK_WHITELIST, CALLBACKS_ENABLED};
use crate::controller::environment::{abbreviate_home, variable};
use crate::controller::installation::{self, Installation};
use crate::controller::{actions, ansible_cfg, callback, plugin_file};

#[derive(Args)]
pub struct Setup {
    /// Install it in this folder instead of ~/.ansible/plugins/callback
    #[arg(long, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    /// The daemon's address, if it is not http://127.0.0.1:8642
    #[arg(long)]
    url: Option<String>,
    /// Add the lines to this ansible.cfg, keeping all else [default: the one in effect here, or else a new one]
    // clap requires this type for a flag whose value is optional. A bare `--write` gives `Some(None)`.
    #[arg(long, value_name = "FILE")]
    write: Option<Option<PathBuf>>,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let cfg_path = self.cfg_to_edit();
        let folder = path::absolute(self.plugin_folder(cfg_path.as_deref())?)?;
        check_cfg_value(&abbreviate_home(&folder))?;
        if let Some(url) = &self.url {
            check_cfg_value(url)?;
        }

        install_callback(&folder)?;
        install_actions(&folder);
        let installation = Installation {
            folder,
            is_custom_folder: self.dir.is_some(),
            url: self.url,
            ansible_version: ansible::minor_version(),
        };
        match cfg_path {
            Some(cfg_path) => enable_callback(&installation, &path::absolute(cfg_path)?)?,
            None => print_how_to_enable(&installation)?,
        }
        print_remaining_steps(&installation);
        Ok(())
    }

    /// Returns the `ansible.cfg` to edit, or `None` without `--write`.
    fn cfg_to_edit(&self) -> Option<PathBuf> {
        let named_file = self.write.clone()?;
        Some(named_file.unwrap_or_else(ansible_cfg::path_to_edit))
    }

    /// Chooses the folder to install the callback in.
    fn plugin_folder(&self, cfg_to_edit: Option<&Path>) -> Result<PathBuf, UsageError> {
        if let Some(folder) = &self.dir {
            return Ok(folder.clone());
        }
        // Every user of the machine reads the system's file, so all of them must be able to find the callback.
        if cfg_to_edit == Some(Path::new(ansible_cfg::SYSTEM_FILE)) {
            return Ok(PathBuf::from(installation::SYSTEM_FOLDER));
        }
        installation::user_folder().ok_or(UsageError::NoHomeForCallback)
    }
}

/// Refuses a value that would end early in `ansible.cfg`, at a line break or at the start of a comment.
fn check_cfg_value(value: &str) -> Result<(), UsageError> {
    if value.contains(char::is_control) || value.contains(" ;") {
        return Err(UsageError::UnwritableCfgValue);
    }
    Ok(())
}

fn install_callback(folder: &Path) -> Result<()> {
    let path = folder.join("playlog.py");
    plugin_file::write(&path, callback::SOURCE)
        .with_context(|| format!("cannot write {}; use sudo, or --dir", path.display()))?;
    print_message(format_args!("Installed the callback as {}.", path.display()));
    Ok(())
}

/// Most playbooks do not use them, so a failure is no reason to stop.
fn install_actions(callback_folder: &Path) {
    let Some(folder) = actions::folder_beside(callback_folder) else {
        return print_message(
            "The ara_record and ara_label actions are installed only beside a folder named callback or callback_plugins.",
        );
    };
    match actions::install(&folder) {
        Ok(foreign_files) => {
            for path in foreign_files {
                print_message(format_args!(
                    "warning: {} is not playlog's, and is left as it is",
                    path.display()
                ));
            }
        }
        Err(error) => print_message(format_args!(
            "warning: cannot install the ara_record and ara_label actions in {}: {error}",
            folder.display()
        )),
    }
}

fn print_how_to_enable(installation: &Installation) -> Result<()> {
    print_message(
        "Enable it in ansible.cfg, or let --write do that. If you set callback_plugins, add the folder to it.\n",
    );
    print(installation.cfg_lines())?;
    Ok(())
}

/// Edits `ansible.cfg`. If that fails, it prints the lines for the user to add.
fn enable_callback(installation: &Installation, cfg_path: &Path) -> Result<()> {
    let file = cfg_path.display();
    if let Err(error) = installation.enable_in(cfg_path) {
        print(installation.cfg_lines())?;
        bail!("{file} is left as it was, so add the lines above yourself: {error}");
    }

    let is_project_file = cfg_path.ends_with(ansible_cfg::FILE_NAME) && cfg_path != Path::new(ansible_cfg::SYSTEM_FILE);
    let scope = if is_project_file {
        ", for Ansible run in that folder"
    } else {
        ""
    };
    print_message(format_args!(
        "It is enabled in {file}{scope}. `playlog doctor` checks the rest."
    ));
    Ok(())
}

fn print_remaining_steps(installation: &Installation) {
    print_message("\nTo record ad-hoc commands too, add bin_ansible_callbacks = true.");
    if installation.ansible_version.is_none() {
        print_message(format_args!(
            "On Ansible 2.9 and 2.10 {CALLBACKS_ENABLED} is named {CALLBACK_WHITELIST}."
        ));
    }
    warn_if_variable_is_set("ANSIBLE_CALLBACK_PLUGINS", &installation.portable_folder());
    if let Some(folder) = actions::folder_beside(&installation.folder) {
        warn_if_variable_is_set("ANSIBLE_ACTION_PLUGINS", &abbreviate_home(&folder));
    }
    warn_if_variable_is_set("ANSIBLE_CALLBACKS_ENABLED", callback::NAME);
    if let Some(url) = &installation.url {
        print_message(format_args!(
            "Commands such as `playlog runs` ask that daemon too, as long as the default database has no runs. \
             For every command to use it, set PLAYLOG_URL to {url}"
        ));
    }
}

fn warn_if_variable_is_set(name: &str, required_item: &str) {
    if variable(name).is_some() {
        print_message(format_args!(
            "{name} is set and overrides ansible.cfg, so it must list {required_item}."
        ));
    }
}

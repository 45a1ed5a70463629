//! The machine that runs Ansible: its `ansible.cfg`, the installed callback and the spool of waiting journals.

pub mod actions;
pub mod ansible;
pub mod ansible_cfg;
mod ansible_path;
pub mod callback;
pub mod callback_options;
pub mod environment;
mod ini;
pub mod installation;
pub mod plugin_file;
pub mod probe;
pub mod spool;

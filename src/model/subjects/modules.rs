//! The table of what each module changes. A new module is one row.

use std::sync::LazyLock;

use crate::model::status::SubjectKind::{self, File, Group, Other, Package, Service, User};

/// In other collections, a name such as `user` is that of an account in some application.
const COLLECTIONS: [&str; 4] = ["ansible.", "community.general.", "community.windows.", "chocolatey."];

const DEST: &[&str] = &["dest"];
const PATH: &[&str] = &["path", "dest", "destfile", "name"];
const NAME: &[&str] = &["name"];
const PACKAGE: &[&str] = &["name", "pkg", "package"];
const SERVICE: &[&str] = &["name", "service", "unit"];

const RULES: &[Rule] = &[
    rule("assemble", File, DEST),
    rule("blockinfile", File, PATH),
    rule("copy", File, DEST),
    rule("file", File, PATH),
    rule("get_url", File, DEST),
    rule("git", File, DEST),
    rule("known_hosts", File, &["path"]),
    rule("lineinfile", File, PATH),
    rule("replace", File, PATH),
    rule("subversion", File, DEST),
    rule("tempfile", File, &["path"]),
    rule("template", File, DEST),
    rule("unarchive", File, DEST),
    rule("acl", File, PATH),
    rule("patch", File, DEST),
    rule("synchronize", File, DEST),
    rule("archive", File, DEST),
    rule("htpasswd", File, PATH),
    rule("ini_file", File, PATH),
    rule("xml", File, PATH),
    rule("win_acl", File, PATH),
    rule("win_acl_inheritance", File, PATH),
    rule("win_copy", File, DEST),
    rule("win_file", File, PATH),
    rule("win_get_url", File, DEST),
    rule("win_lineinfile", File, PATH),
    rule("win_owner", File, PATH),
    rule("win_tempfile", File, &["path"]),
    rule("win_template", File, DEST),
    rule("win_unzip", File, DEST),
    rule("apt", Package, PACKAGE),
    rule("dnf", Package, PACKAGE),
    rule("dnf5", Package, PACKAGE),
    rule("dpkg_selections", Package, PACKAGE),
    rule("package", Package, PACKAGE),
    rule("pip", Package, PACKAGE),
    rule("yum", Package, PACKAGE),
    rule("apk", Package, PACKAGE),
    rule("gem", Package, PACKAGE),
    rule("homebrew", Package, PACKAGE),
    rule("npm", Package, PACKAGE),
    rule("pacman", Package, PACKAGE),
    rule("snap", Package, PACKAGE),
    rule("zypper", Package, PACKAGE),
    rule("win_chocolatey", Package, PACKAGE),
    rule("win_feature", Package, PACKAGE),
    rule("win_optional_feature", Package, PACKAGE),
    rule("win_package", Package, &["product_id", "path"]),
    rule("win_updates", Package, &[]),
    rule("service", Service, SERVICE),
    rule("systemd", Service, SERVICE),
    rule("systemd_service", Service, SERVICE),
    rule("sysvinit", Service, SERVICE),
    rule("supervisorctl", Service, SERVICE),
    rule("win_service", Service, SERVICE),
    rule("user", User, &["name", "user"]),
    rule("authorized_key", User, &["user"]),
    rule("win_user", User, NAME),
    rule("group", Group, NAME),
    rule("win_group", Group, NAME),
    rule("win_group_membership", Group, NAME),
    rule("apt_repository", Other, &["repo"]),
    rule("cron", Other, NAME),
    rule("deb822_repository", Other, NAME),
    rule("debconf", Other, PACKAGE),
    rule("hostname", Other, NAME),
    rule("yum_repository", Other, NAME),
    rule("firewalld", Other, &["service", "port"]),
    rule("mount", Other, &["path", "name"]),
    rule("seboolean", Other, NAME),
    rule("sysctl", Other, NAME),
    rule("win_environment", Other, NAME),
    rule("win_hostname", Other, NAME),
    rule("win_regedit", Other, &["path"]),
    rule("win_share", Other, NAME),
];

/// Each field that some rule reads. The callback must record the arguments that have these names.
pub static SUBJECT_FIELDS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let mut fields: Vec<_> = RULES.iter().flat_map(|rule| rule.fields).copied().collect();
    fields.sort_unstable();
    fields.dedup();
    fields
});

pub struct Rule {
    module: &'static str,
    pub kind: SubjectKind,
    /// The fields of its result or its arguments that may name the subject, the best first.
    pub fields: &'static [&'static str],
}

const fn rule(module: &'static str, kind: SubjectKind, fields: &'static [&'static str]) -> Rule {
    Rule { module, kind, fields }
}

pub fn rule_for(short_name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.module == short_name)
}

/// What is known of a task's module.
#[derive(Clone, Copy)]
pub enum Module {
    Listed(&'static Rule),
    /// Its changes have no subject, as with `command`.
    Unlisted,
    /// The source does not name it, as most logs do not.
    Unknown,
}

impl Module {
    pub fn of_task(action: Option<&str>, task_name: Option<&str>) -> Self {
        if let Some(action) = action {
            return rule_for_action(action).map_or(Self::Unlisted, Self::Listed);
        }
        // Ansible prints the module in place of the name of a task that has none.
        let without_role = task_name.and_then(|name| name.rsplit(" : ").next());
        without_role
            .and_then(rule_for_action)
            .map_or(Self::Unknown, Self::Listed)
    }
}

fn rule_for_action(action: &str) -> Option<&'static Rule> {
    let Some((_, short_name)) = action.rsplit_once('.') else {
        return rule_for(action);
    };
    let is_in_known_collection = COLLECTIONS.iter().any(|collection| action.starts_with(collection));
    rule_for(short_name).filter(|_| is_in_known_collection)
}

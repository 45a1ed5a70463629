//! Finds the differences in how two runs were started: their arguments, versions, git commit and recorded variables.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::objects::SettingChange;
use crate::model::objects::RunDetail;
use crate::model::run_metadata::RunMetadata;
use crate::phrasing::fleet::VARYING;

/// These arguments are not compared, because a field of the run's metadata says the same.
const ARGUMENTS_IN_METADATA: [&str; 6] = ["args", "inventory", "subset", "tags", "skip_tags", "check"];
/// Its paths differ from one checkout to the next, and the files themselves are compared.
const EXTRA_VAR_FILES: &str = "extra_var_files";

/// Values by the name under which a [`SettingChange`] shows them.
type Settings = BTreeMap<String, Value>;

/// The metadata, the variables and the arguments that differ, each in order of name.
pub fn changed_settings(before: &RunDetail, after: &RunDetail) -> Vec<SettingChange> {
    let mut changes = differences(
        metadata_settings(&before.run.metadata),
        metadata_settings(&after.run.metadata),
    );
    changes.extend(changed_variables(&before.run.metadata, &after.run.metadata));
    changes.extend(differences(argument_settings(before), argument_settings(after)));

    // A run that was read from a log has no arguments, and for it null means unknown rather than unset.
    let null_may_mean_unknown = before.arguments.is_none() || after.arguments.is_none();
    if null_may_mean_unknown {
        changes.retain(|change| !change.before.is_null() && !change.after.is_null());
    }
    changes
}

/// The settings that both runs have, with different values.
fn differences(before: Settings, mut after: Settings) -> Vec<SettingChange> {
    let mut changes = Vec::new();
    for (name, old_value) in before {
        if let Some(new_value) = after.remove(&name)
            && new_value != old_value
        {
            changes.push(SettingChange {
                name,
                before: old_value,
                after: new_value,
            });
        }
    }
    changes
}

fn metadata_settings(metadata: &RunMetadata) -> Settings {
    let playbook = metadata.playbook.as_deref().map(|paths| short_paths(metadata, paths));
    let inventory = metadata.inventory.as_deref().map(|paths| short_paths(metadata, paths));
    let settings = [
        ("playbook", json!(playbook)),
        ("inventory", json!(inventory)),
        ("host_limit", json!(metadata.host_limit)),
        ("tags", json!(metadata.tags)),
        ("skip_tags", json!(metadata.skip_tags)),
        ("check_mode", json!(metadata.check_mode)),
        ("user", json!(metadata.user)),
        ("controller", json!(metadata.controller)),
        ("ansible_version", json!(metadata.ansible_version)),
        ("python_version", json!(metadata.python_version)),
        ("git_commit", json!(metadata.git_commit)),
        ("git_branch", json!(metadata.git_branch)),
        ("git_dirty", json!(metadata.git_dirty)),
    ];
    settings
        .into_iter()
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// Makes each path of a comma-separated list relative, so that two checkouts of one repository compare as equal.
fn short_paths(metadata: &RunMetadata, paths: &str) -> String {
    let paths: Vec<&str> = paths.split(',').map(|path| metadata.short_path(path)).collect();
    paths.join(",")
}

/// A variable that only one of the runs had is null in the other, if that one recorded any.
fn changed_variables(before: &RunMetadata, after: &RunMetadata) -> Vec<SettingChange> {
    let (Some(mut before), Some(mut after)) = (variable_settings(before), variable_settings(after)) else {
        return Vec::new();
    };
    for name in before.keys() {
        after.entry(name.clone()).or_default();
    }
    for name in after.keys() {
        before.entry(name.clone()).or_default();
    }
    differences(before, after)
}

fn variable_settings(metadata: &RunMetadata) -> Option<Settings> {
    let mut variables = metadata.variables.clone()?;
    for name in metadata.varying_variables.iter().flatten() {
        variables.entry(name.clone()).or_insert_with(|| VARYING.into());
    }
    Some(
        variables
            .into_iter()
            .map(|(name, value)| (format!("variables.{name}"), value))
            .collect(),
    )
}

fn argument_settings(run: &RunDetail) -> Settings {
    let Some(Value::Object(arguments)) = &run.arguments else {
        return Settings::new();
    };
    arguments
        .iter()
        .filter(|(name, _)| !ARGUMENTS_IN_METADATA.contains(&name.as_str()) && *name != EXTRA_VAR_FILES)
        .map(|(name, value)| (format!("arguments.{name}"), value.clone()))
        .collect()
}

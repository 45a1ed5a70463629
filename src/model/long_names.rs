//! Cuts the names in an event to their limits. Refusing one would lose the recording of a whole run.
//!
//! This comes after masking. A secret that was cut in two would not be recognised, and the digest would tell of it.

use std::collections::BTreeMap;

use super::event::{Event, Record, Selection, TaskKind};
use super::limits::{MAX_NAME_BYTES, MAX_TITLE_BYTES, cut_name};
use super::recap::Recap;
use super::run_metadata::RunMetadata;
use super::status::MentionKind;
use super::variables::{MAX_VARIABLES, cut_variables};

impl Event {
    pub fn cut_long_names(&mut self) {
        match self {
            Self::RunStart(start) => cut_metadata(&mut start.metadata),
            Self::RunUpdate(metadata) => cut_metadata(metadata),
            Self::PlayStart(play) => cut_titles(&mut play.name),
            Self::TaskStart(task) => cut_task(&mut task.kind),
            Self::Result(result) => {
                cut_hosts([&mut result.host]);
                cut_hosts(&mut result.delegated_to);
                cut_hosts(result.items.iter_mut().flat_map(|item| &mut item.delegated_to));
            }
            Self::Notice(notice) => cut_titles([&mut notice.level]),
            Self::File(file) => cut_titles([&mut file.path]),
            Self::Mention(mention) => match mention.kind {
                MentionKind::Host => cut_hosts([&mut mention.name]),
                MentionKind::File => cut_titles([&mut mention.name]),
            },
            Self::Record(record) | Self::RecordUpdate(record) => record.cut_long_names(),
            Self::Selection(selection) => cut_selection(selection),
            Self::Recap(rows) => {
                cut_recap(&mut rows.hosts);
                cut_recap(&mut rows.carried);
            }
            // A label is cut when it is compared with the run's.
            Self::LabelRemoval(_) => {}
            Self::TaskEnd(_) | Self::Amend(_) | Self::RunEnd(_) | Self::Unknown => {}
        }
    }
}

impl Record {
    pub fn cut_long_names(&mut self) {
        cut_titles([&mut self.key]);
        cut_titles(&mut self.value_type);
        cut_hosts(&mut self.host);
    }
}

/// `inventory` and `host_limit` stay whole, since each may list a whole fleet.
fn cut_metadata(metadata: &mut RunMetadata) {
    let names = [
        &mut metadata.name,
        &mut metadata.playbook,
        &mut metadata.controller,
        &mut metadata.user,
        &mut metadata.ansible_version,
        &mut metadata.python_version,
        &mut metadata.callback_version,
        &mut metadata.repository,
        &mut metadata.git_remote,
        &mut metadata.git_commit,
        &mut metadata.git_branch,
        &mut metadata.ci_url,
        &mut metadata.origin,
        &mut metadata.environment,
        &mut metadata.actor,
        &mut metadata.start_at_task,
        &mut metadata.job_template,
        &mut metadata.job_template_id,
        &mut metadata.change_url,
        &mut metadata.awx_url,
        &mut metadata.working_directory,
    ];
    cut_titles(names.into_iter().flatten());
    cut_titles(metadata.tags.iter_mut().flatten());
    cut_titles(metadata.skip_tags.iter_mut().flatten());
    metadata.variables.iter_mut().for_each(cut_variables);
    if let Some(names) = &mut metadata.varying_variables {
        names.truncate(MAX_VARIABLES);
        cut_titles(names);
    }
}

fn cut_selection(selection: &mut Selection) {
    cut_titles(&mut selection.unknown_plays);
    for hosts in &mut selection.host_sets {
        cut_hosts(&mut hosts.names);
        cut_titles(hosts.groups.iter_mut().flatten());
        hosts.variables.iter_mut().for_each(cut_variables);
    }
}

fn cut_task(task: &mut TaskKind) {
    let names = [&mut task.name, &mut task.action, &mut task.role, &mut task.path];
    cut_titles(names.into_iter().flatten());
    cut_titles(task.tags.iter_mut().flatten());
}

fn cut_recap(rows: &mut BTreeMap<String, Recap>) {
    for (mut host, row) in std::mem::take(rows) {
        cut_name(&mut host, MAX_NAME_BYTES);
        rows.insert(host, row);
    }
}

fn cut_titles<'a>(titles: impl IntoIterator<Item = &'a mut String>) {
    for title in titles {
        cut_name(title, MAX_TITLE_BYTES);
    }
}

fn cut_hosts<'a>(hosts: impl IntoIterator<Item = &'a mut String>) {
    for host in hosts {
        cut_name(host, MAX_NAME_BYTES);
    }
}

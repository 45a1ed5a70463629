//! Starts a run, and changes its name, labels and status.

use super::body::Body;
use super::run::{Recording, batch_of};
use super::{Writer, ending};
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::forms::list_form;
use crate::ara::id::Key;
use crate::ara::view::STATUSES;
use crate::import::ara::objects::{Playbook, label_names};
use crate::import::ara::{Verdict, events};
use crate::model::event::{Event, File, LabelRemoval, RunEnd};
use crate::model::naming::validate_naming;
use crate::model::objects::RunRef;
use crate::model::run_metadata::{AD_HOC_PATH_START, RunMetadata};
use crate::model::status::{Ending, RunStatus};
use crate::model::time::Time;
use crate::store::{Edit, RunEdit};

pub fn create(writer: &Writer, body: Body) -> Result<Form> {
    body.require(&["ansible_version", "path"])?;
    let status = body.status(STATUSES)?;
    let playbook: Playbook = body.read()?;

    let mut start = events::run_start(&playbook);
    start.at.get_or_insert_with(Time::now);
    let mut events = vec![Event::RunStart(Box::new(start))];
    // The callback sends this file too, but perhaps only after it has needed the path back.
    if let Some(command) = playbook.path.strip_prefix(AD_HOC_PATH_START) {
        events.push(Event::File(File {
            path: playbook.path.clone(),
            content: command.trim_start_matches([':', ' ']).to_owned(),
        }));
    }
    let batch = batch_of(writer.redactor, 0, events);
    let id = writer.store.start_run(writer.submitter.clone(), batch)?;

    writer.with_run(id, |run| {
        set_status(run, status, playbook.ended.time())?;
        run.form(Collection::Playbooks, 0)
    })
}

pub fn change(writer: &Writer, key: Key, body: Body) -> Result<Form> {
    let status = body.status(STATUSES)?;
    let playbook: Playbook = body.read()?;
    let naming = Naming {
        name: playbook.given_name(),
        labels: body.has("labels").then(|| label_names(&playbook.labels)),
    };

    let recorded = writer.with_run(key.run, |run| {
        let stored = run.form(Collection::Playbooks, 0)?;
        if run.is_open()? {
            body.allow_changes(&stored, &["name", "labels", "status", "ended"])?;
            run.append(naming.events(&run.row().metadata))?;
            set_status(run, status, playbook.ended.time())?;
            return run.form(Collection::Playbooks, 0).map(Some);
        }

        if status != Some("expired") {
            body.allow_changes(&stored, &["name", "labels"])?;
        } else if run.row().status == RunStatus::Running {
            writer.authority()?;
            run.mark_incomplete()?;
        }
        Ok(None)
    })?;
    if let Some(form) = recorded {
        return Ok(form);
    }

    // ARA's callback says `expired` again if a signal comes after the end, which changes nothing.
    if status == Some("expired") && writer.authority.is_none() && naming.is_empty() {
        return Ok(Form::from_iter([("id".to_owned(), key.id().into())]));
    }
    let authority = writer.authority()?;
    if !naming.is_empty() {
        writer
            .store
            .edit_run(authority, RunRef::Id(key.run), naming.into_edit()?)?;
    }
    list_form(
        &mut writer.store.reader(authority.visibility.clone())?,
        Collection::Playbooks,
        key,
    )
}

fn set_status(run: &mut Recording, status: Option<&str>, ended: Option<Time>) -> Result<()> {
    if let Some(verdict) = status.and_then(Verdict::of_status) {
        return ending::finish(run, verdict, ended);
    }
    match (status, ended) {
        // The callback sends this when Ansible is interrupted.
        (Some("expired"), Some(_)) => run.append(vec![Event::RunEnd(RunEnd {
            ending: Ending::Aborted,
            at: ended,
            error: None,
        })]),
        (Some("expired"), None) => run.mark_incomplete(),
        _ => Ok(()),
    }
}

/// What a request asks a run to be called. `None` leaves a part as it is.
struct Naming {
    name: Option<String>,
    labels: Option<Vec<String>>,
}

impl Naming {
    fn is_empty(&self) -> bool {
        self.name.is_none() && self.labels.is_none()
    }

    fn events(&self, stored: &RunMetadata) -> Vec<Event> {
        let mut events = Vec::new();
        if self.labels.is_some() {
            let labels = stored.labels.clone();
            events.push(Event::LabelRemoval(LabelRemoval { labels }));
        }
        if !self.is_empty() {
            events.push(Event::RunUpdate(Box::new(RunMetadata {
                name: self.name.clone(),
                labels: self.labels.clone().unwrap_or_default(),
                ..RunMetadata::default()
            })));
        }
        events
    }

    fn into_edit(self) -> Result<RunEdit> {
        validate_naming(self.name.as_deref(), &[]).map_err(|reason| Error::invalid("name", reason))?;
        let labels = self.labels.as_deref().unwrap_or_default();
        validate_naming(None, labels).map_err(|reason| Error::invalid("labels", reason))?;
        Ok(RunEdit {
            name: self.name.map_or(Edit::Keep, Edit::Set),
            labels: self.labels,
            ..RunEdit::default()
        })
    }
}

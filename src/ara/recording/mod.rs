//! Turns the requests that write into events. Each takes its run's lock, reads what it needs of the run, and adds to it,
//! so requests may come at once and to any daemon.

mod body;
mod counters;
mod ending;
mod files;
mod hosts;
mod playbooks;
mod records;
mod results;
mod run;
mod tasks;

use self::body::Body;
use self::run::Recording;
use super::Form;
use super::collection::Collection;
use super::error::{Error, Result};
use super::id::Key;
use crate::model::access::{Authority, Submitter, Visibility};
use crate::model::id::RunId;
use crate::model::objects::RunRef;
use crate::redact::Redactor;
use crate::store::Store;

/// Someone who has the write scope.
pub struct Writer<'a> {
    pub store: &'a Store,
    pub redactor: &'a Redactor,
    pub submitter: Submitter,
    /// The runs for which it has that scope.
    pub visibility: Visibility,
    /// An admin has this.
    pub authority: Option<Authority>,
}

impl Writer<'_> {
    /// Answers a POST.
    pub fn create(&self, collection: Collection, body: &[u8]) -> Result<Form> {
        let create_part = match collection {
            Collection::Playbooks => return playbooks::create(self, Body::parse(body)?),
            Collection::Records => return records::create(self, Body::parse(body)?),
            Collection::Plays => tasks::create_play,
            Collection::Tasks => tasks::create_task,
            Collection::Hosts => hosts::create,
            Collection::Results => results::create,
            Collection::Files => files::create,
            Collection::Labels | Collection::LatestHosts => return Err(read_only(collection)),
        };
        let body = Body::parse(body)?;
        let created = self.with_run(body.playbook()?, |run| {
            run.require_open()?;
            create_part(run, body)
        });
        created.map_err(|error| error.in_field("playbook"))
    }

    /// Answers a PATCH or a PUT.
    pub fn change(&self, collection: Collection, id: &str, body: &[u8]) -> Result<Form> {
        let change = match collection {
            Collection::Playbooks => playbooks::change,
            Collection::Plays => tasks::change_play,
            Collection::Tasks => tasks::change_task,
            Collection::Hosts => counters::change,
            Collection::Records => records::change,
            Collection::Labels | Collection::LatestHosts => return Err(read_only(collection)),
            Collection::Results | Collection::Files => {
                return Err(Error::Unsupported(format!(
                    "playlog keeps {collection} as they were recorded"
                )));
            }
        };
        change(self, Key::parse(collection, id)?, Body::parse(body)?)
    }

    pub fn delete(&self, collection: Collection, id: &str) -> Result<()> {
        if collection != Collection::Playbooks {
            let reason = format!("playlog keeps a run whole, so it deletes no {collection}; delete the playbook");
            return Err(Error::Unsupported(reason));
        }
        let run = Key::parse(collection, id)?.run;
        Ok(self.store.delete(self.authority()?, RunRef::Id(run))?)
    }

    /// Only the run's sender and its admins may do anything to it.
    fn with_run<T>(&self, id: RunId, work: impl FnOnce(&mut Recording) -> Result<T>) -> Result<T> {
        self.store.with_locked_run(&self.visibility, id, |locked| {
            let mut run = Recording::new(locked, self.redactor, &self.submitter);
            let row = run.row();
            let is_admin = self
                .authority
                .as_ref()
                .is_some_and(|admin| admin.visibility.includes(row.team.as_ref()));
            if !is_admin && !run.is_sender() {
                let reason = format!("playbook {id} was sent by someone else, so changing it takes the admin scope");
                return Err(Error::Forbidden(reason));
            }
            work(&mut run)
        })
    }

    fn authority(&self) -> Result<&Authority> {
        let refusal = "changing a playbook that is not being recorded through this API takes the admin scope";
        self.authority
            .as_ref()
            .ok_or_else(|| Error::Forbidden(refusal.to_owned()))
    }
}

fn read_only(collection: Collection) -> Error {
    Error::Unsupported(format!("{collection} follow from the playbooks, and cannot be written"))
}

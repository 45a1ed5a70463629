//! Answers the requests that read, for those who may.

use std::io::Write;

use super::Form;
use super::collection::Collection;
use super::error::{Error, Result};
use super::forms::detail_form;
use super::id::Key;
use super::list::{Page, label_forms};
use super::lookup::{first_key, keys};
use super::query::{Parameters, filtered_view};
use super::view::{Scope, View};
use crate::model::status::Source;
use crate::store::Reader;

pub enum Audience {
    /// It has the read scope.
    Reader,
    /// It may only write, and has this name. ARA's actions read back the run that they are part of, so it may make
    /// their requests, about the runs that it is still recording.
    Sender(String),
}

impl Audience {
    fn restrict(&self, view: &mut View) {
        if let Self::Sender(name) = self {
            view.conditions.compare("r.submitted_by", "=", name.clone());
            view.conditions.compare("r.source", "=", Source::Ara);
            view.conditions.add("r.ending IS NULL");
        }
    }
}

fn lacks_read_scope() -> Error {
    Error::Forbidden("this token lacks the read scope".to_owned())
}

pub struct ListRequest {
    pub collection: Collection,
    pub url: String,
    pub query: String,
}

pub fn write_list(reader: &mut Reader, audience: &Audience, request: &ListRequest, out: &mut impl Write) -> Result<()> {
    let parameters = Parameters::parse(&request.query)?;
    let has = |name| parameters.get(name).is_some();
    let is_request_of_action = match request.collection {
        Collection::Plays => has("uuid"),
        Collection::Records => has("playbook"),
        _ => false,
    };
    // This comes before any filter, since an error about one could tell of what is stored.
    if matches!(audience, Audience::Sender(_)) && !is_request_of_action {
        return Err(lacks_read_scope());
    }
    let mut view = filtered_view(reader, request.collection, &parameters)?;
    audience.restrict(&mut view);

    let page = Page {
        collection: request.collection,
        view,
        parameters: &parameters,
        url: &request.url,
    };
    page.write(reader, out)
}

pub fn read_object(reader: &mut Reader, audience: &Audience, collection: Collection, id: &str) -> Result<Form> {
    if matches!(audience, Audience::Sender(_)) && !is_own_object(reader, audience, collection, id)? {
        return Err(lacks_read_scope());
    }
    let key = match collection {
        Collection::Labels => {
            let view = View::new(reader, collection, Scope::default());
            let mut labels = label_forms(reader, &view, "")?.into_iter();
            return labels
                .find(|label| label["id"].as_u64() == id.parse().ok())
                .ok_or(Error::NotFound);
        }
        Collection::LatestHosts => {
            let scope = Scope {
                host_name: Some(id),
                ..Scope::default()
            };
            first_key(reader, collection, scope)?.ok_or(Error::NotFound)?
        }
        _ => Key::parse(collection, id)?,
    };
    detail_form(reader, collection, key)
}

fn is_own_object(reader: &mut Reader, audience: &Audience, collection: Collection, id: &str) -> Result<bool> {
    let (Collection::Playbooks | Collection::Records, Ok(key)) = (collection, Key::parse(collection, id)) else {
        return Ok(false);
    };
    let mut view = View::new(reader, collection, key.into());
    audience.restrict(&mut view);
    Ok(!keys(reader, &view, "")?.is_empty())
}

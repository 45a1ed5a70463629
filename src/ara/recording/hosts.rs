//! Names hosts.
//!
//! When one command runs several playbooks, the callback goes on using the first one's ids for its hosts. A later run
//! then mentions such a host anew.

use serde_json::Value;
use uuid::Uuid;

use super::body::Body;
use super::run::Recording;
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::id::Key;
use crate::ara::lookup::Parts;
use crate::db::{FromRow, row};
use crate::import::ara::events::recap_row;
use crate::import::ara::objects::Host;
use crate::model::event::{Event, Mention};
use crate::model::id::RunId;
use crate::model::limits::{MAX_NAME_BYTES, cut_name};
use crate::model::status::MentionKind;
use crate::store::MentionRow;

row! {
    pub struct MentionOfRun {
        pub run_id: RunId,
        run_uuid: Uuid,
        pub has_run_ended: bool,
        pub row: MentionRow,
    }
}

impl MentionOfRun {
    pub fn latest(run: &mut Recording, mentions: Parts) -> Result<Option<Self>> {
        let columns = format!(
            "r.id AS run_id, r.uuid AS run_uuid, r.ending IS NOT NULL AS has_run_ended, {}",
            MentionRow::select_list("a")
        );
        let hosts = mentions.with("a.kind", MentionKind::Host);
        Ok(hosts.all(run.reader(), &columns, "ORDER BY r.id DESC LIMIT 1")?.pop())
    }
}

pub fn create(run: &mut Recording, body: Body) -> Result<Form> {
    body.require(&["name"])?;
    let mut host: Host = body.read()?;
    cut_name(&mut host.name, MAX_NAME_BYTES);
    if let Some(known) = named(run, &host.name)? {
        return run.form(Collection::Hosts, known.number);
    }
    if has_facts(&host) {
        return Err(facts_without_result());
    }

    let number = run.next_mention_number()?;
    let mention = Mention {
        recap: recap_row(&host),
        ..Mention::new(number, MentionKind::Host, host.name)
    };
    run.append(vec![Event::Mention(mention)])?;
    run.form(Collection::Hosts, number)
}

pub fn named(run: &mut Recording, name: &str) -> Result<Option<Mention>> {
    let found = MentionOfRun::latest(run, run.parts("mentions").with("a.name", name))?;
    Ok(found.map(|found| found.row.into()))
}

/// The name of the host that has this id. If it is an earlier playbook's, this run mentions it too.
pub fn name_in(run: &mut Recording, id: i64) -> Result<String> {
    let first = MentionOfRun::latest(run, run.part_of_same_sender("mentions", Key::of_part(id)))?;
    let first = first.ok_or(Error::NotFound)?;
    let mention = Mention::from(first.row);
    if first.run_id == run.id() || named(run, &mention.name)?.is_some() {
        return Ok(mention.name);
    }

    let counted_since = later_mentions(first.run_uuid, &mention.name).meeting("a.recap IS NOT NULL");
    let carried = match MentionOfRun::latest(run, counted_since)? {
        Some(later) => Mention::from(later.row).recap,
        None => mention.recap,
    };
    let own = Mention {
        first_run: Some(first.run_uuid),
        carried,
        ..Mention::new(run.next_mention_number()?, MentionKind::Host, mention.name.clone())
    };
    run.append(vec![Event::Mention(own)])?;
    Ok(mention.name)
}

pub fn later_mentions(first_run: Uuid, name: &str) -> Parts {
    Parts::of_any_run("mentions")
        .with("a.first_run", first_run)
        .with("a.name", name)
}

pub fn has_facts(host: &Host) -> bool {
    matches!(&host.facts, Value::Object(facts) if !facts.is_empty())
}

/// The callback sends facts after the result that has them too, so there is nothing more to store.
pub fn facts_without_result() -> Error {
    Error::invalid(
        "facts",
        "playlog takes a host's facts from the result of its setup task",
    )
}

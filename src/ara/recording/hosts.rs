//! Names hosts, and keeps their counters until the run ends.
//!
//! When one command runs several playbooks, the callback goes on using the first one's ids for its hosts. A later run
//! then mentions such a host anew, and gets the counters that are sent for it.

use serde_json::Value;
use uuid::Uuid;

use super::Writer;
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
use crate::model::recap::Recap;
use crate::model::status::MentionKind;
use crate::store::MentionRow;

const COUNTERS: [&str; 5] = ["ok", "changed", "failed", "skipped", "unreachable"];

row! {
    struct MentionOfRun {
        run_id: RunId,
        run_uuid: Uuid,
        row: MentionRow,
    }
}

impl MentionOfRun {
    fn latest(run: &mut Recording, mentions: Parts) -> Result<Option<Self>> {
        let columns = format!("r.id AS run_id, r.uuid AS run_uuid, {}", MentionRow::select_list("a"));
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

fn named(run: &mut Recording, name: &str) -> Result<Option<Mention>> {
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

fn later_mentions(first_run: Uuid, name: &str) -> Parts {
    Parts::of_any_run("mentions")
        .with("a.first_run", first_run)
        .with("a.name", name)
}

enum Changed {
    Done(Form),
    /// The host's run has ended, and this later one has taken the host over.
    BelongsTo(Key),
}

pub fn change(writer: &Writer, key: Key, body: Body) -> Result<Form> {
    let mut changed = writer.with_run(key.run, |run| change_in(run, key.number, &body))?;
    if let Changed::BelongsTo(later) = changed {
        changed = writer.with_run(later.run, |run| change_in(run, later.number, &body))?;
    }
    match changed {
        Changed::Done(form) => Ok(body.echo(&["facts"], form)),
        Changed::BelongsTo(_) => Err(Error::NotFound),
    }
}

fn change_in(run: &mut Recording, number: u32, body: &Body) -> Result<Changed> {
    let form = run.form(Collection::Hosts, number)?;
    let name = form["name"].as_str().unwrap_or_default();
    body.allow_changes(&form, &COUNTERS)?;
    let sent: Host = body.read()?;

    let mention = named(run, name)?;
    if !run.is_open()? {
        let mut latest = mention;
        if let Some(later) = MentionOfRun::latest(run, later_mentions(run.row().uuid, name))? {
            let is_going_on = run_goes_on(run, later.run_id)?;
            let mention = Mention::from(later.row);
            if is_going_on {
                return Ok(Changed::BelongsTo(Key {
                    run: later.run_id,
                    number: mention.number,
                }));
            }
            latest = Some(mention);
        }
        // Each playbook's end repeats the counters of the hosts that only earlier playbooks had.
        if has_facts(&sent) || latest.is_none_or(|latest| latest.recap != recap_row(&sent)) {
            run.require_open()?;
        }
        return Ok(Changed::Done(Form::from_iter([("id".to_owned(), form["id"].clone())])));
    }

    let mut mention = mention.ok_or(Error::NotFound)?;
    if has_facts(&sent) && !has_results(run, name)? {
        return Err(facts_without_result());
    }
    if COUNTERS.iter().any(|counter| body.has(counter)) {
        mention.recap = recap_row(&with_earlier_counters(sent, mention.recap.unwrap_or_default()));
        run.append(vec![Event::Mention(mention)])?;
    }
    run.form(Collection::Hosts, number).map(Changed::Done)
}

fn run_goes_on(run: &mut Recording, other: RunId) -> Result<bool> {
    let of_run = Parts::of("mentions", other).meeting("r.ending IS NULL");
    Ok(of_run.value::<RunId>(run.reader(), "r.id")?.is_some())
}

fn with_earlier_counters(sent: Host, earlier: Recap) -> Host {
    Host {
        ok: sent.ok.or(earlier.ok),
        changed: sent.changed.or(earlier.changed),
        unreachable: sent.unreachable.or(earlier.unreachable),
        failed: sent.failed.or(earlier.failed),
        skipped: sent.skipped.or(earlier.skipped),
        ..sent
    }
}

fn has_facts(host: &Host) -> bool {
    matches!(&host.facts, Value::Object(facts) if !facts.is_empty())
}

fn has_results(run: &mut Recording, name: &str) -> Result<bool> {
    let host = run
        .parts("run_hosts")
        .with("a.name", name)
        .meeting("a.started_at = r.ordered_at");
    Ok(host.value::<u32>(run.reader(), "a.number")?.is_some())
}

/// The callback sends facts after the result that has them too, so there is nothing more to store.
fn facts_without_result() -> Error {
    Error::invalid(
        "facts",
        "playlog takes a host's facts from the result of its setup task",
    )
}

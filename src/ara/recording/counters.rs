//! Keeps the counters that are sent for each host until its run ends.
//!
//! The callback sends them under the id that the command's first playbook gave the host, so they may be a later run's.

use super::Writer;
use super::body::Body;
use super::hosts::{MentionOfRun, facts_without_result, has_facts, later_mentions, named};
use super::run::Recording;
use crate::ara::Form;
use crate::ara::collection::Collection;
use crate::ara::error::{Error, Result};
use crate::ara::id::Key;
use crate::import::ara::events::recap_row;
use crate::import::ara::objects::Host;
use crate::model::event::{Event, Mention};
use crate::model::recap::Recap;

const COUNTERS: [&str; 5] = ["ok", "changed", "failed", "skipped", "unreachable"];

pub fn change(writer: &Writer, key: Key, body: Body) -> Result<Form> {
    let sent: Host = body.read()?;
    let Some(host) = writer.with_run(key.run, |run| host_in_progress(run, key.number, &sent))? else {
        return Ok(Form::from_iter([("id".to_owned(), key.id().into())]));
    };
    let form = writer.with_run(host.run, |run| save(run, host.number, &body, sent))?;
    Ok(body.echo(&["facts"], form))
}

/// The host in the run that is now being recorded. It is `None` if only playbooks that have ended had the host, and the
/// request repeats its counters, as the end of each later playbook does.
fn host_in_progress(run: &mut Recording, number: u32, sent: &Host) -> Result<Option<Key>> {
    if run.is_open()? {
        return Ok(Some(run.key(number)));
    }
    let name = name_of(&run.form(Collection::Hosts, number)?);
    let mut latest = named(run, &name)?;
    if let Some(later) = MentionOfRun::latest(run, later_mentions(run.row().uuid, &name))? {
        let mention = Mention::from(later.row);
        if !later.has_run_ended {
            return Ok(Some(Key {
                run: later.run_id,
                number: mention.number,
            }));
        }
        latest = Some(mention);
    }

    let is_repeated = !has_facts(sent) && latest.is_some_and(|latest| latest.recap == recap_row(sent));
    if !is_repeated {
        run.require_open()?;
    }
    Ok(None)
}

fn save(run: &mut Recording, number: u32, body: &Body, sent: Host) -> Result<Form> {
    run.require_open()?;
    let form = run.form(Collection::Hosts, number)?;
    body.allow_changes(&form, &COUNTERS)?;
    let name = name_of(&form);
    if has_facts(&sent) && !has_results(run, &name)? {
        return Err(facts_without_result());
    }
    if !COUNTERS.iter().any(|counter| body.has(counter)) {
        return Ok(form);
    }

    let mut mention = named(run, &name)?.ok_or(Error::NotFound)?;
    mention.recap = recap_row(&with_earlier_counters(sent, mention.recap.unwrap_or_default()));
    run.append(vec![Event::Mention(mention)])?;
    run.form(Collection::Hosts, number)
}

fn name_of(host: &Form) -> String {
    host["name"].as_str().unwrap_or_default().to_owned()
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

fn has_results(run: &mut Recording, name: &str) -> Result<bool> {
    let host = run
        .parts("run_hosts")
        .with("a.name", name)
        .meeting("a.started_at = r.ordered_at");
    Ok(host.value::<u32>(run.reader(), "a.number")?.is_some())
}

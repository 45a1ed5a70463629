//! The texts in a result's detail that a search looks at: what its module said and printed, and its items' labels.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::search::Field;
use crate::model::event::Json;
use crate::model::objects::Detail;
use crate::phrasing::plain;

const SPOKEN: [&str; 8] = [
    "msg",
    "stderr",
    "stdout",
    "module_stderr",
    "module_stdout",
    "reason",
    "failures",
    "exception",
];
const BOOKKEEPING: [&str; 10] = [
    "changed",
    "failed",
    "invocation",
    "warnings",
    "deprecations",
    "stat",
    "ping",
    "diff",
    "attempts",
    "item",
];

pub fn output(detail: &Detail) -> Vec<Field> {
    let mut fields = Vec::new();
    let of_items = detail.items.iter().map(|item| &item.payload);
    let of_retries = detail.retries.iter().map(|retry| &retry.payload);
    [&detail.payload]
        .into_iter()
        .chain(of_items)
        .chain(of_retries)
        .flatten()
        .for_each(|json| add(&mut fields, json));
    fields.extend(
        detail
            .items
            .iter()
            .filter_map(|item| Some(("item", item.label.clone()?))),
    );
    fields
}

fn add(fields: &mut Vec<Field>, payload: &Json) {
    let Ok(mut members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(payload.get()) else {
        return;
    };
    let mut take = |name, json: &RawValue| {
        let text = serde_json::from_str(json.get()).map(plain).unwrap_or_default();
        fields.extend((!text.is_empty()).then_some((name, text)));
    };
    SPOKEN
        .into_iter()
        .for_each(|name| members.remove(name).into_iter().for_each(|json| take(name, json)));
    // `debug: var=…` prints one value under the variable's own name.
    let loop_variable = members.get("ansible_loop_var").map(|name| name.get().trim_matches('"'));
    let is_own = |name: &str| {
        !BOOKKEEPING.contains(&name)
            && !["_ansible", "ansible_facts", "ansible_stats", "ansible_loop"]
                .iter()
                .any(|kept| name.starts_with(kept))
            && Some(name) != loop_variable
    };
    let mut own = members.iter().filter(|(name, _)| is_own(name));
    if let (Some((_, json)), None) = (own.next(), own.next()) {
        take("var", json);
    }
}

//! The pages of hosts.

use serde_json::{Value, json};

use super::{Shown, Visit};
use crate::model::status::Status;
use crate::phrasing::facts::outline;
use crate::query::filter::{Filter, Hosts, StoryOfHost};
use crate::server::Shared;
use crate::server::extract::{Listing, NoParameters, Segments};
use crate::store::{Reader, Result};

pub async fn hosts(app: Shared, visit: Visit, Listing { filter, paging, .. }: Listing<Hosts>) -> Shown {
    visit
        .show(&app, "hosts.html", move |reader, room| {
            Ok(json!({"page": reader.hosts(&filter, &room.page(&paging, 100))?}))
        })
        .await
}

pub async fn host(
    app: Shared,
    visit: Visit,
    Segments(name): Segments<String>,
    Listing { filter, paging, .. }: Listing<StoryOfHost>,
) -> Shown {
    visit
        .show(&app, "host.html", move |reader, room| {
            let failed = Filter {
                host: vec![name.clone()],
                status: vec![Status::Failed, Status::Unreachable],
                ..filter.clone()
            };
            Ok(json!({
                "host": described(reader, &name)?,
                "runs": reader.runs_of_host(&name, &filter, &room.page(&paging, 20))?,
                "failures": reader.results(&failed, &room.first(10))?,
                "changes": reader.changes(&name, &filter, &room.first(20))?,
            }))
        })
        .await
}

pub async fn facts(app: Shared, visit: Visit, Segments(name): Segments<String>, _: NoParameters) -> Shown {
    visit
        .show(&app, "facts.html", move |reader, room| {
            Ok(json!({"host": described(reader, &name)?, "most": room.of(1000)}))
        })
        .await
}

fn described(reader: &mut Reader, name: &str) -> Result<Value> {
    let mut host = json!(reader.host(name)?);
    host["outline"] = json!(outline(
        &serde_json::from_value(host["facts"].clone()).unwrap_or_default()
    ));
    Ok(host)
}

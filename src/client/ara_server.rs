//! Reads an ARA server's objects through its API, for `playlog import --ara`.

use std::io::Read;
use std::thread;
use std::time::Duration;

use axum::http::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::credentials::Credentials;
use super::error::ClientError;
use super::remote::RemoteTransport;
use super::request::ApiRequest;
use crate::import::ara::objects::{File, Host, HostResult, Play, Playbook, Record, Task};
use crate::import::ara::{AraSource, ResultsRead};
use crate::import::parse_body;
use crate::model::limits::MIB;

const OBJECTS_PER_PAGE: usize = 100;
/// A list leaves out each object's content, which takes a request of its own. This many are made at once.
const CONCURRENT_REQUESTS: usize = 4;
const MAX_REPLY_BYTES: u64 = 128 * MIB as u64;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(120);
/// A request that the server fails at is made again after each of these.
const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];

type Result<T> = std::result::Result<T, AraServerError>;

/// In each variant, `name` is the server as messages show it.
#[derive(Debug, thiserror::Error)]
pub enum AraServerError {
    #[error("--ara takes the address in ARA_API_SERVER, such as http://127.0.0.1:8000")]
    BadUrl,
    #[error("cannot reach {name}: {cause}")]
    Unreachable { name: String, cause: String },
    #[error("{name} answered {status}; set ARA_API_USERNAME and ARA_API_PASSWORD to a login that may read it")]
    Unauthorized { name: String, status: StatusCode },
    #[error("{name} answered {status} for {target}")]
    Refused {
        name: String,
        status: StatusCode,
        target: String,
    },
    #[error("{name} did not answer {target} as ARA 1.x does: {cause}")]
    Malformed {
        name: String,
        target: String,
        cause: String,
    },
    #[error(transparent)]
    Client(ClientError),
}

impl AraServerError {
    /// Whether the server's other playbooks may still be readable.
    pub fn is_about_one_object(&self) -> bool {
        matches!(self, Self::Refused { .. } | Self::Malformed { .. })
    }

    fn may_pass(&self) -> bool {
        match self {
            Self::Refused { status, .. } => status.is_server_error(),
            other => matches!(other, Self::Unreachable { .. }),
        }
    }
}

#[derive(Deserialize)]
struct List<T> {
    results: Vec<T>,
}

#[derive(Deserialize)]
struct Listed {
    id: i64,
}

#[derive(Deserialize)]
struct ListedResult {
    playbook: i64,
}

#[derive(Deserialize)]
struct ResultContent {
    content: Value,
}

pub struct AraServer {
    transport: RemoteTransport,
}

impl AraServer {
    pub fn new(url: &str, credentials: Credentials) -> Result<Self> {
        let url = url.trim().trim_end_matches('/');
        // In `http://api`, that word is the host.
        let url = url
            .strip_suffix("/api")
            .filter(|base| !base.ends_with('/'))
            .unwrap_or(url);
        let mut transport = RemoteTransport::new(url, credentials).map_err(|error| match error {
            ClientError::BadUrl => AraServerError::BadUrl,
            other => AraServerError::Client(other),
        })?;
        transport.timeout = Some(REQUEST_TIMEOUT);
        Ok(Self { transport })
    }

    /// The server's address, without any password.
    pub fn name(&self) -> &str {
        &self.transport.display_url
    }

    /// Whether the server is a playlog daemon, which also serves ARA's API.
    pub fn is_playlog(&self) -> bool {
        let reply = self.get_text("/api/").ok();
        let versions = reply.and_then(|text| serde_json::from_str::<Value>(&text).ok());
        versions.is_some_and(|versions| versions.get("playlog").is_some())
    }

    /// The playbooks after the one with this id, oldest first. `read_count` is how many came before them.
    pub fn playbooks_after(&self, last_id: i64, read_count: usize) -> Result<PlaybookPage> {
        // Pruning moves the later playbooks forwards, so the page is looked for where it still has the last one read.
        let mut offset = read_count.saturating_sub(1);
        loop {
            let mut playbooks: Vec<Playbook> = self.page("playbooks?", offset)?;
            let may_have_gap = offset > 0 && playbooks.first().is_none_or(|first| first.id > last_id);
            if may_have_gap {
                offset = offset.saturating_sub(OBJECTS_PER_PAGE / 2);
                continue;
            }
            let read_count = offset + playbooks.len();
            playbooks.retain(|playbook| playbook.id > last_id);
            return Ok(PlaybookPage { playbooks, read_count });
        }
    }

    /// The lists of a playbook that has been pruned are empty, and only this request then fails.
    pub fn require_playbook(&self, id: i64) -> Result<()> {
        self.get::<Listed>(&format!("playbooks/{id}")).map(drop)
    }

    /// `list` ends in `?` or `&`. The server's own link to the next page is not used, since a proxy often spoils it.
    fn page<T: DeserializeOwned>(&self, list: &str, offset: usize) -> Result<Vec<T>> {
        let page: List<T> = self.get(&format!("{list}order=id&limit={OBJECTS_PER_PAGE}&offset={offset}"))?;
        Ok(page.results)
    }

    fn whole_list<T: DeserializeOwned>(&self, collection: &str, playbook: i64) -> Result<Vec<T>> {
        let mut objects = Vec::new();
        loop {
            let page = self.page(&format!("{collection}?playbook={playbook}&"), objects.len())?;
            let is_last_page = page.len() < OBJECTS_PER_PAGE;
            objects.extend(page);
            if is_last_page {
                return Ok(objects);
            }
        }
    }

    fn details<T: DeserializeOwned + Send>(&self, collection: &str, playbook: i64) -> Result<Vec<T>> {
        let listed: Vec<Listed> = self.whole_list(collection, playbook)?;
        self.get_all(listed.iter().map(|object| format!("{collection}/{}", object.id)))
    }

    /// Gives the replies in the order of their targets.
    fn get_all<T: DeserializeOwned + Send>(&self, targets: impl Iterator<Item = String>) -> Result<Vec<T>> {
        let targets: Vec<String> = targets.collect();
        let share = targets.len().div_ceil(CONCURRENT_REQUESTS).max(1);
        let get_each =
            |targets: &[String]| -> Result<Vec<T>> { targets.iter().map(|target| self.get(target)).collect() };
        thread::scope(|scope| {
            let threads: Vec<_> = targets
                .chunks(share)
                .map(|part| scope.spawn(move || get_each(part)))
                .collect();
            let mut replies = Vec::new();
            for thread in threads {
                replies.extend(thread.join().expect("a request does not panic")?);
            }
            Ok(replies)
        })
    }

    fn get<T: DeserializeOwned>(&self, target: &str) -> Result<T> {
        let target = format!("/api/v1/{target}");
        let mut outcome = self.get_text(&target);
        for pause in RETRY_PAUSES {
            if outcome.as_ref().is_err_and(AraServerError::may_pass) {
                thread::sleep(pause);
                outcome = self.get_text(&target);
            }
        }
        let parsed = parse_body(&outcome?).and_then(|fields| serde_json::from_value(Value::Object(fields)));
        parsed.map_err(|cause| AraServerError::Malformed {
            name: self.name().to_owned(),
            target,
            cause: cause.to_string(),
        })
    }

    fn get_text(&self, target: &str) -> Result<String> {
        let name = self.name().to_owned();
        let unreachable = |cause: String| AraServerError::Unreachable {
            name: name.clone(),
            cause,
        };
        let target = target.to_owned();
        let request = ApiRequest {
            method: Method::GET,
            target: target.clone(),
            upload: None,
        };
        let reply = self.transport.send(request).map_err(|error| match error {
            ClientError::Unreachable { cause, .. } => unreachable(cause.to_string()),
            ClientError::Untrusted { cause, .. } => unreachable(format!("{cause}; set ARA_API_CA to its authority")),
            other => AraServerError::Client(other),
        })?;

        match reply.status {
            StatusCode::OK => {
                let text = std::io::read_to_string(reply.body.take(MAX_REPLY_BYTES));
                text.map_err(|cause| unreachable(cause.to_string()))
            }
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                Err(AraServerError::Unauthorized { name, status })
            }
            status => Err(AraServerError::Refused { name, status, target }),
        }
    }
}

pub struct PlaybookPage {
    pub playbooks: Vec<Playbook>,
    /// How many of the server's playbooks have now been read.
    pub read_count: usize,
}

impl AraSource for AraServer {
    type Error = AraServerError;

    fn plays(&mut self, playbook: i64) -> Result<Vec<Play>> {
        self.whole_list("plays", playbook)
    }

    fn tasks(&mut self, playbook: i64) -> Result<Vec<Task>> {
        self.whole_list("tasks", playbook)
    }

    fn hosts(&mut self, playbook: i64) -> Result<Vec<Host>> {
        self.whole_list("hosts", playbook)
    }

    fn host(&mut self, id: i64) -> Result<Host> {
        self.get(&format!("hosts/{id}"))
    }

    fn results(&mut self, playbook: i64, read: ResultsRead) -> Result<Vec<HostResult>> {
        let mut results: Vec<HostResult> = self.page(&format!("results?playbook={playbook}&"), read.count)?;
        let details: Vec<ResultContent> =
            self.get_all(results.iter().map(|result| format!("results/{}", result.id)))?;
        for (result, detail) in results.iter_mut().zip(details) {
            result.content = detail.content;
            // The API derives this status from the stored `ok`, which is what a run's fingerprint has.
            if result.status == "changed" {
                result.status = "ok".to_owned();
            }
        }
        Ok(results)
    }

    fn records(&mut self, playbook: i64) -> Result<Vec<Record>> {
        self.details("records", playbook)
    }

    fn files(&mut self, playbook: i64) -> Result<Vec<File>> {
        self.details("files", playbook)
    }

    fn lends_hosts(&mut self, playbook: i64, hosts: &[Host]) -> Result<bool> {
        let latest_result_of = |host: &Host| format!("results?host={}&order=-id&limit=1", host.id);
        let lists: Vec<List<ListedResult>> = self.get_all(hosts.iter().map(latest_result_of))?;
        let mut latest_results = lists.iter().flat_map(|list| &list.results);
        Ok(latest_results.any(|result| result.playbook != playbook))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_of_the_api_is_taken_off_an_address_and_a_host_of_that_name_is_not() {
        for (given, expected) in [
            ("http://ara.invalid/api/", "http://ara.invalid"),
            ("http://api", "http://api"),
            ("http://api/api", "http://api"),
        ] {
            assert_eq!(AraServer::new(given, Credentials::default()).unwrap().name(), expected);
        }
    }
}

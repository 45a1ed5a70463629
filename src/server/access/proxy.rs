//! Recognises a person by the headers of a proxy that has signed them in.

use std::net::IpAddr;

use axum::http::StatusCode;
use axum::http::request::Parts;
use ipnet::IpNet;
use serde::Deserialize;

use crate::model::access::Person;
use crate::server::problem::Problem;

/// The address from which a request's connection came. No header can change it.
#[derive(Clone, Copy)]
pub struct PeerAddress(pub IpAddr);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProxySettings {
    /// The headers count only on connections from these.
    addresses: Vec<Network>,
    user_header: String,
    groups_header: String,
    #[serde(default = "comma")]
    groups_separator: char,
}

fn comma() -> char {
    ','
}

/// One address, or a range such as `10.0.0.0/24`.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
struct Network(IpNet);

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let single = text.parse::<IpAddr>().map(IpNet::from).ok();
        match single.or_else(|| text.parse().ok()) {
            Some(network) => Ok(Self(network)),
            None => Err(format!("{text:?} is not an address such as 10.0.0.5 or 10.0.0.0/24")),
        }
    }
}

impl ProxySettings {
    pub(super) fn is_trusted(&self, request: &Parts) -> bool {
        let Some(PeerAddress(peer)) = request.extensions.get() else {
            return false;
        };
        // A daemon that listens on IPv6 sees an IPv4 client as `::ffff:10.0.0.5`.
        let peer = peer.to_canonical();
        self.addresses.iter().any(|Network(network)| network.contains(&peer))
    }

    pub(super) fn names_someone(&self, request: &Parts) -> bool {
        let user = request.headers.get(&self.user_header);
        user.is_some_and(|user| !user.is_empty())
    }

    /// The person whom the proxy names. Returns `None` if it names nobody, or if the request is not from the proxy.
    pub(super) fn person(&self, request: &Parts) -> Result<Option<Person>, Problem> {
        if !self.is_trusted(request) || !self.names_someone(request) {
            return Ok(None);
        }
        let name = only_value(request, &self.user_header)?;
        let groups = only_value(request, &self.groups_header)?;
        let person = Person::new(name, groups.split(self.groups_separator));
        let refused = |reason| Problem::new(StatusCode::FORBIDDEN, format!("{}: {reason}", self.user_header));
        person.map(Some).map_err(refused)
    }
}

/// A header that comes twice shows a proxy that adds its own to the client's, and then neither can be believed.
fn only_value<'a>(request: &'a Parts, header: &str) -> Result<&'a str, Problem> {
    let mut values = request.headers.get_all(header).iter();
    let bytes = values.next().map_or(&b""[..], |value| value.as_bytes());
    if values.next().is_some() {
        let detail = format!("{header} was sent twice; the proxy must replace it, and not add to it");
        return Err(Problem::new(StatusCode::FORBIDDEN, detail));
    }
    str::from_utf8(bytes).map_err(|_| Problem::new(StatusCode::FORBIDDEN, format!("{header} is not UTF-8")))
}

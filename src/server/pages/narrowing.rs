//! Narrows every page to one team or one environment. The choice is kept in a cookie until the browser closes.

use std::collections::BTreeSet;

use axum::http::HeaderMap;
use axum_extra::extract::cookie::{Cookie, SameSite};
use serde::Serialize;

use super::query::{PageQuery, QueryParameter};
use crate::query::filter::List;
use crate::server::session_cookie;
use crate::store::{self, Reader};

const COOKIE: &str = "playlog_narrowing";

#[derive(Clone, Default, Serialize)]
pub struct Narrowing {
    pub team: Option<String>,
    pub environment: Option<String>,
}

/// What the reader could narrow to.
#[derive(Clone, Default, Serialize)]
pub struct Choices {
    teams: BTreeSet<String>,
    environments: BTreeSet<String>,
}

impl Narrowing {
    pub fn from_cookie(headers: &HeaderMap) -> Self {
        let value = session_cookie::read_named(headers, COOKIE).unwrap_or_default();
        Self::from_query(&mut PageQuery::parse(value))
    }

    pub fn from_query(query: &mut PageQuery) -> Self {
        Self {
            team: query.read_text("team").filter(|name| !name.is_empty()),
            environment: query.read_text("environment").filter(|name| !name.is_empty()),
        }
    }

    /// The value of the `Set-Cookie` header that keeps it.
    pub fn to_cookie(&self) -> String {
        let mut value = form_urlencoded::Serializer::new(String::new());
        for parameter in self.parameters() {
            value.append_pair(&parameter.name, &parameter.value);
        }
        let cookie = Cookie::build((COOKIE, value.finish()));
        cookie.http_only(true).same_site(SameSite::Lax).to_string()
    }

    fn parameters(&self) -> Vec<QueryParameter> {
        let mut parameters = Vec::new();
        parameters.extend(self.team.as_ref().map(|name| QueryParameter::new("team", name)));
        parameters.extend(
            self.environment
                .as_ref()
                .map(|name| QueryParameter::new("environment", name)),
        );
        parameters
    }

    /// Adds its filters to a query of list `L`. An address that names a place or a series of its own keeps that.
    pub fn apply_to<L: List>(&self, query: &mut PageQuery) {
        for parameter in self.parameters() {
            let is_taken = L::parameter(&parameter.name).is_some();
            if is_taken && !query.has(&parameter.name) && !query.has("series_id") {
                query.implied.push(parameter);
            }
        }
    }
}

impl Choices {
    pub fn load(reader: &mut Reader) -> store::Result<Self> {
        let mut choices = Self::default();
        for place in reader.places()? {
            choices.teams.extend(place.team.map(|team| team.to_string()));
            choices.environments.extend(place.environment);
        }
        Ok(choices)
    }
}

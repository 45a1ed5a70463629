//! Reads paths and query strings. An unknown parameter or a bad value is a 400 that names it.

use std::borrow::Cow;
use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

use super::access::Access;
use super::app::App;
use super::problem::Problem;
use crate::model::objects::RunRef;
use crate::query::filter::{Filter, List, parse_count};
use crate::query::page::{MAX_LIMIT, Paging};
use crate::report::search::Reading;

pub const SEARCH_PARAMETER: &str = "q";
pub const LIMIT_PARAMETER: &str = "limit";
pub const CURSOR_PARAMETER: &str = "cursor";

/// One `name=value` of a query string, decoded.
pub struct QueryParameter<'a> {
    pub name: Cow<'a, str>,
    pub value: Cow<'a, str>,
}

impl QueryParameter<'_> {
    /// Refuses the parameter unless its name is among those that the route takes.
    pub fn require_known(&self, known_names: &[&str]) -> Result<(), Problem> {
        let name = self.name.as_ref();
        if known_names.contains(&name) {
            return Ok(());
        }
        let choices = if known_names.is_empty() {
            "none".to_owned()
        } else {
            known_names.join(", ")
        };
        let detail = format!("unknown parameter {name:?}; this route takes {choices}");
        Err(Problem::bad_request(detail))
    }

    /// Gives the value to `parse`, and turns its error into a 400 that names the parameter.
    pub fn parse_with<T, E: Display>(&self, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T, Problem> {
        parse(&self.value).map_err(|reason| self.invalid(reason))
    }

    /// Makes the 400 which says that this parameter's value is wrong.
    pub fn invalid(&self, reason: impl Display) -> Problem {
        Problem::bad_request(format!("{}: {reason}", self.name))
    }

    /// Adds the value to `filter`, if the parameter is one of the filters of list `L`.
    pub fn apply_to_filter<L: List>(&self, filter: &mut Filter) -> Result<(), Problem> {
        match L::parameter(&self.name) {
            Some(definition) => self.parse_with(|value| definition.add_to(filter, value)),
            None => Ok(()),
        }
    }
}

/// The request's query string, which is empty if it has none.
pub fn query_of(parts: &Parts) -> &str {
    parts.uri.query().unwrap_or_default()
}

pub fn query_parameters(query: &str) -> impl Iterator<Item = QueryParameter<'_>> {
    form_urlencoded::parse(query.as_bytes()).map(|(name, value)| QueryParameter { name, value })
}

/// The names that a route takes: those of the filters of list `L`, and then `other_names`.
pub fn filter_names_and<L: List>(other_names: &[&'static str]) -> Vec<&'static str> {
    let mut names: Vec<_> = L::parameters().map(|definition| definition.name).collect();
    names.extend_from_slice(other_names);
    names
}

/// Reads the query of a route that takes one parameter, which may be left out. If it is repeated, the last counts.
pub fn optional_parameter<T, E: Display>(
    parts: &Parts,
    name: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Problem> {
    let mut parsed = None;
    for parameter in query_parameters(query_of(parts)) {
        parameter.require_known(&[name])?;
        parsed = Some(parameter.parse_with(&parse)?);
    }
    Ok(parsed)
}

/// Takes one parameter out of the request, so that the others can be read as a list's. If it is repeated, the last counts.
pub fn take_parameter<T, E: Display>(
    parts: &mut Parts,
    name: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Problem> {
    let mut parsed = None;
    let mut others = form_urlencoded::Serializer::new(String::new());
    for parameter in query_parameters(query_of(parts)) {
        if parameter.name == name {
            parsed = Some(parameter.parse_with(&parse)?);
        } else {
            others.append_pair(&parameter.name, &parameter.value);
        }
    }
    let target = format!("{}?{}", parts.uri.path(), others.finish());
    parts.uri = target.parse().map_err(Problem::bad_request)?;
    Ok(parsed)
}

/// Refuses a request that has any query parameter.
pub struct NoParameters;

impl<S: Sync> FromRequestParts<S> for NoParameters {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        for parameter in query_parameters(query_of(parts)) {
            parameter.require_known(&[])?;
        }
        Ok(Self)
    }
}

/// The filter and the page that a request for a list names. `L` says which filters the list takes.
pub struct Listing<L> {
    pub filter: Filter,
    pub paging: Paging,
    /// What the user should know about how the filter's searches were read.
    pub search_notes: Vec<String>,
    list: PhantomData<L>,
}

impl<L: List> FromRequestParts<Arc<App>> for Listing<L> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let access = Access::from_request_parts(parts, app).await?;
        Self::read(app, &access, query_parameters(query_of(parts)).collect()).await
    }
}

impl<L: List> Listing<L> {
    pub fn parameter_names() -> Vec<&'static str> {
        filter_names_and::<L>(&[LIMIT_PARAMETER, CURSOR_PARAMETER])
    }

    pub async fn read(app: &App, access: &Access, parameters: Vec<QueryParameter<'_>>) -> Result<Self, Problem> {
        let known_names = Self::parameter_names();
        let mut filter = Filter::default();
        let mut paging = Paging::default();
        let mut search_texts = Vec::new();

        for parameter in parameters {
            parameter.require_known(&known_names)?;
            if parameter.name == SEARCH_PARAMETER {
                search_texts.push(parameter.value.to_string());
            }
            match parameter.name.as_ref() {
                LIMIT_PARAMETER => paging.limit = parameter.parse_with(|value| parse_count(value, MAX_LIMIT))?,
                CURSOR_PARAMETER => paging.cursor = Some(parameter.value.into_owned()),
                _ => parameter.apply_to_filter::<L>(&mut filter)?,
            }
        }

        // The filter has checked the texts, but took each for typed words. It cannot mask them, or read a paste.
        let reading = read_searches(app, access, search_texts).await?;
        filter.searches = reading.searches;

        Ok(Self {
            filter,
            paging,
            search_notes: reading.notes,
            list: PhantomData,
        })
    }
}

/// The database is asked only about a pasted error, whose text may name a host.
async fn read_searches(app: &App, access: &Access, texts: Vec<String>) -> Result<Reading, Problem> {
    let reading = Reading::of(&texts, &app.redactor);
    if reading.possible_host_names.is_empty() {
        return Ok(reading);
    }
    let host_names = access
        .with_reader(move |reader| reader.host_names_among(&reading.possible_host_names))
        .await?;
    Ok(Reading::with_host_names(&texts, &app.redactor, &host_names))
}

/// A route's path parameters. Unlike axum's [`Path`], it refuses a bad one with a [`Problem`].
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match Path::from_request_parts(parts, state).await {
            Ok(Path(segments)) => Ok(Self(segments)),
            Err(rejection) => Err(Problem::bad_request(rejection.body_text())),
        }
    }
}

/// The `{run}` in a route's path.
pub struct RunPath(pub RunRef);

impl<S: Send + Sync> FromRequestParts<S> for RunPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct RunSegment {
            run: String,
        }

        let Segments(RunSegment { run }) = Segments::from_request_parts(parts, state).await?;
        let run = run.parse::<RunRef>().map_err(Problem::bad_request)?;
        Ok(Self(run))
    }
}

/// The `{number}` in the path of one of a run's results or files.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct NumberPath {
    pub number: u32,
}

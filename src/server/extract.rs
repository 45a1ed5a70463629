//! Reads paths and query strings. An unknown parameter or a bad value is a 400 that names it.

use std::marker::PhantomData;

use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use utoipa::IntoParams;
use utoipa::openapi::path::{Parameter as Documented, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, Type};
use utoipa::openapi::{RefOr, Required, Schema};

use super::Problem;
use crate::model::objects::RunRef;
use crate::query::filter::{Filter, Kind, List, count_up_to};
use crate::query::page::{DEFAULT_LIMIT, MAX_LIMIT, Paging};

pub fn query_of(parts: &Parts) -> &str {
    parts.uri.query().unwrap_or_default()
}

/// Gives each parameter to `take`, which may refuse its value. `known` are the names that the route has.
pub fn each_parameter(
    query: &str,
    known: &[&str],
    mut take: impl FnMut(&str, &str) -> Result<(), String>,
) -> Result<(), Problem> {
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        if !known.contains(&&*name) {
            let choices = if known.is_empty() {
                "none".into()
            } else {
                known.join(", ")
            };
            return Err(Problem::bad_request(format!(
                "unknown parameter {name:?}; this route takes {choices}"
            )));
        }
        take(&name, &value).map_err(|reason| Problem::bad_request(format!("{name}: {reason}")))?;
    }
    Ok(())
}

/// For a route with one parameter, which may be left out.
pub fn only_parameter<T>(
    parts: &Parts,
    name: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, Problem> {
    let mut parsed = None;
    each_parameter(query_of(parts), &[name], |_, value| {
        parse(value).map(|value| parsed = Some(value))
    })?;
    Ok(parsed)
}

pub fn documented(name: &str, description: &str, schema: impl Into<RefOr<Schema>>) -> Documented {
    let builder = ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False);
    builder.description(Some(description)).schema(Some(schema)).build()
}

pub fn of_type(kind: Type) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(kind)
}

pub struct NoParameters;

impl<S: Sync> FromRequestParts<S> for NoParameters {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        each_parameter(query_of(parts), &[], |_, _| Ok(())).map(|()| Self)
    }
}

/// The filter and the page that a list is asked for.
pub struct Listing<L> {
    pub filter: Filter,
    pub paging: Paging,
    list: PhantomData<L>,
}

impl<L: List, S: Sync> FromRequestParts<S> for Listing<L> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let (mut filter, mut paging) = (Filter::default(), Paging::default());
        let known: Vec<_> = L::parameters()
            .map(|parameter| parameter.name)
            .chain(["limit", "cursor"])
            .collect();
        each_parameter(query_of(parts), &known, |name, value| {
            match L::parameters().find(|parameter| parameter.name == name) {
                Some(parameter) => parameter.apply(&mut filter, value)?,
                None if name == "cursor" => paging.cursor = Some(value.to_owned()),
                None => paging.limit = count_up_to(MAX_LIMIT, value)?,
            }
            Ok(())
        })?;
        Ok(Self {
            filter,
            paging,
            list: PhantomData,
        })
    }
}

/// Documents a list's filters.
pub struct FilterOf<L>(PhantomData<L>);

impl<L: List> IntoParams for FilterOf<L> {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Documented> {
        let filters = L::parameters().map(|parameter| {
            let text = of_type(Type::String).min_length(Some(1));
            let schema: RefOr<Schema> = match parameter.kind {
                Kind::Pattern(_) | Kind::Search => ArrayBuilder::new().items(text).into(),
                Kind::Choice(words, _) => ArrayBuilder::new()
                    .items(text.enum_values(Some(words.iter().copied())))
                    .into(),
                Kind::Time(..) => text.into(),
                Kind::Number(_) => ArrayBuilder::new()
                    .items(of_type(Type::Integer).minimum(Some(1)))
                    .into(),
                Kind::Count(most, _) => of_type(Type::Integer).minimum(Some(1)).maximum(Some(most)).into(),
            };
            documented(parameter.name, parameter.help, schema)
        });
        filters.collect()
    }
}

impl<L: List> IntoParams for Listing<L> {
    fn into_params(place: impl Fn() -> Option<ParameterIn>) -> Vec<Documented> {
        let limit = of_type(Type::Integer)
            .minimum(Some(1))
            .maximum(Some(MAX_LIMIT))
            .default(Some(DEFAULT_LIMIT.into()));
        let cursor = documented("cursor", "The `next` of the previous page", of_type(Type::String));
        [
            FilterOf::<L>::into_params(place),
            vec![documented("limit", "Items on a page", limit), cursor],
        ]
        .concat()
    }
}

/// A route's path parameters.
pub struct Segments<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Segments<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = Path::from_request_parts(parts, state).await;
        path.map(|Path(segments)| Self(segments))
            .map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

/// The `{run}` in a route's path.
pub struct RunPath(pub RunRef);

impl<S: Send + Sync> FromRequestParts<S> for RunPath {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        #[derive(serde::Deserialize)]
        struct Named {
            run: String,
        }
        let Segments(Named { run }) = Segments::from_request_parts(parts, state).await?;
        run.parse().map(Self).map_err(Problem::bad_request)
    }
}

impl IntoParams for RunPath {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Documented> {
        let pattern = "^([0-9]{1,18}|last|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$";
        let run = documented(
            "run",
            "A run's id, its uuid, or `last`",
            of_type(Type::String).pattern(Some(pattern)),
        );
        vec![
            ParameterBuilder::from(run)
                .parameter_in(ParameterIn::Path)
                .required(Required::True)
                .build(),
        ]
    }
}

/// The `{number}` of one of a run's parts.
#[derive(serde::Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct NumberedEvent {
    pub number: u32,
}

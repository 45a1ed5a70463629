//! The parts of the OpenAPI document that utoipa cannot derive: the parameters that our own extractors read, and what
//! all routes have in common.

use std::marker::PhantomData;

use axum::http::StatusCode;
use utoipa::IntoParams;
use utoipa::openapi::path::{Operation, Parameter, ParameterBuilder, ParameterIn};
use utoipa::openapi::schema::{ArrayBuilder, ObjectBuilder, Type};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme};
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, Required, ResponseBuilder, Schema};

use crate::query::filter::{Kind, List};
use crate::query::page::{DEFAULT_LIMIT, MAX_LIMIT};
use crate::server::extract::{CURSOR_PARAMETER, LIMIT_PARAMETER, Listing, RunPath};
use crate::server::import_options::{self, OptionKind};
use crate::server::problem::PROBLEM_JSON;

/// Matches a run's id, `last` or a uuid, such as `42` or `67e55044-10b1-426f-9247-bb680e5fe0c8`.
const RUN_PATTERN: &str = "^([0-9]{1,18}|last|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$";

const TOKEN_SCHEME: &str = "token";

/// Says of every operation that any response which it does not list is a problem document.
pub fn add_problem_responses(document: &mut OpenApi) {
    let content = Content::new(Some(Ref::from_schema_name("Problem")));
    let response = ResponseBuilder::new()
        .description("What went wrong")
        .content(PROBLEM_JSON, content)
        .build();

    for operation in operations_of(document) {
        let responses = &mut operation.responses.responses;
        responses.insert("default".to_owned(), response.clone().into());
    }
}

/// OpenAPI requires a description of each response. One that has none gets the name of its status, such as `OK`.
pub fn describe_responses(document: &mut OpenApi) {
    for operation in operations_of(document) {
        for (status, response) in &mut operation.responses.responses {
            let name = status
                .parse::<StatusCode>()
                .ok()
                .and_then(|status| status.canonical_reason());
            if let RefOr::T(response) = response
                && response.description.is_empty()
            {
                name.unwrap_or_default().clone_into(&mut response.description);
            }
        }
    }
}

fn operations_of(document: &mut OpenApi) -> impl Iterator<Item = &mut Operation> {
    let paths = document.paths.paths.values_mut();
    paths
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete])
        .flatten()
}

/// Says that a request may have a bearer token. Whether it needs one depends on the daemon.
pub fn add_token_security(document: &mut OpenApi) {
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    let components = document.components.get_or_insert_default();
    components.add_security_scheme(TOKEN_SCHEME, bearer);

    let without_token = SecurityRequirement::default();
    let oauth_scopes: [&str; 0] = [];
    let with_token = SecurityRequirement::new(TOKEN_SCHEME, oauth_scopes);
    document.security = Some(vec![without_token, with_token]);
}

/// Documents the filters of list `L`.
pub struct FiltersOf<L>(PhantomData<L>);

impl<L: List> IntoParams for FiltersOf<L> {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        L::parameters()
            .map(|filter| query_parameter(filter.name, filter.help, filter_schema(&filter.kind)))
            .collect()
    }
}

/// The schema of a filter's value. That of a filter which may be repeated is an array.
fn filter_schema(kind: &Kind) -> RefOr<Schema> {
    let text = schema_of(Type::String).min_length(Some(1));
    match *kind {
        Kind::Pattern(_) | Kind::Search | Kind::Fact => array_of(text).into(),
        Kind::Choice(words, _) => array_of(text.enum_values(Some(words.iter().copied()))).into(),
        Kind::Switch(_) => schema_of(Type::Boolean).into(),
        Kind::Time(..) => text.into(),
        Kind::Number(_) => array_of(positive_integer()).into(),
        Kind::Count(max, _) => positive_integer().maximum(Some(max)).into(),
    }
}

impl<L: List> IntoParams for Listing<L> {
    fn into_params(parameter_in: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let mut parameters = FiltersOf::<L>::into_params(parameter_in);

        let limit = positive_integer()
            .maximum(Some(MAX_LIMIT))
            .default(Some(DEFAULT_LIMIT.into()));
        parameters.push(query_parameter(LIMIT_PARAMETER, "Items on a page", limit));

        let cursor = schema_of(Type::String);
        parameters.push(query_parameter(
            CURSOR_PARAMETER,
            "The `next` of the previous page",
            cursor,
        ));
        parameters
    }
}

impl IntoParams for RunPath {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        let run = ParameterBuilder::new()
            .name("run")
            .parameter_in(ParameterIn::Path)
            .required(Required::True)
            .description(Some("A run's id, its uuid, or `last`"))
            .schema(Some(schema_of(Type::String).pattern(Some(RUN_PATTERN))))
            .build();
        vec![run]
    }
}

/// Documents the options of an import.
pub struct ImportOptions;

impl IntoParams for ImportOptions {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<Parameter> {
        import_options::OPTIONS
            .iter()
            .map(|option| query_parameter(option.name, option.help, option_schema(&option.kind)))
            .collect()
    }
}

fn option_schema(kind: &OptionKind) -> RefOr<Schema> {
    match kind {
        OptionKind::Text => schema_of(Type::String).into(),
        OptionKind::RepeatedText => array_of(schema_of(Type::String)).into(),
        OptionKind::Boolean => schema_of(Type::Boolean).into(),
    }
}

/// Describes a query parameter that may be left out.
fn query_parameter(name: &str, description: &str, schema: impl Into<RefOr<Schema>>) -> Parameter {
    ParameterBuilder::new()
        .name(name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False)
        .description(Some(description))
        .schema(Some(schema))
        .build()
}

fn schema_of(json_type: Type) -> ObjectBuilder {
    ObjectBuilder::new().schema_type(json_type)
}

fn positive_integer() -> ObjectBuilder {
    schema_of(Type::Integer).minimum(Some(1))
}

fn array_of(item: ObjectBuilder) -> ArrayBuilder {
    ArrayBuilder::new().items(item)
}

//! The functions with which templates build links and read the request's query string.

use minijinja::value::{Kwargs, Rest, Serde};
use minijinja::{Environment, Error, State, Value};

use super::{from_value, require_defined};
use crate::model::limits::{MAX_FILTER_VALUE_BYTES, MAX_TITLE_BYTES};
use crate::query::filter::contains_wildcard;
use crate::server::pages::query::QueryParameter;

/// Templates give these filters the name of one thing, and never a pattern.
const NAME_FILTERS: [&str; 9] = [
    "host",
    "task",
    "role",
    "label",
    "series",
    "environment",
    "subject",
    "group",
    "fact",
];

pub fn add_to(environment: &mut Environment) {
    environment.add_function("url", url);
    environment.add_function("url_with_filters", url_with_filters);
    environment.add_function("url_adding", url_adding);
    environment.add_function("url_without", url_without);
    environment.add_function("own_address", own_address);
    environment.add_function("parameter", parameter);
    environment.add_function("filters_without_field", filters_without_field);
}

/// Links to `path`, which starts at the site's root. The keyword arguments become the query string.
fn url(state: &State, path: &str, arguments: Kwargs) -> Result<Value, Error> {
    let query = query_from_arguments(&arguments)?;
    relative_url(state, path, &query)
}

/// Like [`url`], but keeps this page's query parameters, other than its cursor and those that an argument replaces.
/// Without a `path` it links to this page.
fn url_with_filters(state: &State, path: Option<&str>, arguments: Kwargs) -> Result<Value, Error> {
    let mut query = request_query(state)?;
    query.retain(|parameter| parameter.name != "cursor" && !arguments.has(&parameter.name));
    query.extend(query_from_arguments(&arguments)?);

    let Some(path) = path else {
        return url_of_own_page(state, &query);
    };
    if path.starts_with("api/") {
        query.extend(from_value::<Vec<_>>(&request_field(state, "implied_query")?)?);
    }
    relative_url(state, path, &query)
}

/// Links to this page with more filters. It keeps the values that they have already.
fn url_adding(state: &State, arguments: Kwargs) -> Result<Value, Error> {
    let mut query = request_query(state)?;
    let added = query_from_arguments(&arguments)?;
    query.retain(|parameter| parameter.name != "cursor" && !added.contains(parameter));
    query.extend(added);
    url_of_own_page(state, &query)
}

/// Links to this page without one value of a filter.
fn url_without(state: &State, name: &str, value: &str) -> Result<Value, Error> {
    let removed = QueryParameter::new(name, value);
    let mut query = request_query(state)?;
    query.retain(|parameter| parameter.name != "cursor" && *parameter != removed);
    url_of_own_page(state, &query)
}

/// This page's address from the site's root, for a form that leads back to it. It leaves out the named parameters.
fn own_address(state: &State, left_out: Rest<String>) -> Result<String, Error> {
    let mut query = request_query(state)?;
    query.retain(|parameter| !left_out.contains(&parameter.name));
    Ok(with_query(request_field(state, "path")?.to_string(), &query))
}

fn url_of_own_page(state: &State, query: &[QueryParameter]) -> Result<Value, Error> {
    relative_url(state, &request_field(state, "path")?.to_string(), query)
}

/// Returns the first value of a parameter in this page's query string, or an empty string if it has none.
pub fn parameter(state: &State, name: &str) -> Result<String, Error> {
    for parameter in request_query(state)? {
        if parameter.name == name {
            return Ok(parameter.value);
        }
    }
    Ok(String::new())
}

/// Returns the filters in this page's query string that a form with these fields cannot show. A field shows only the
/// first value of its parameter.
fn filters_without_field(state: &State, mut unused_fields: Vec<String>) -> Result<Value, Error> {
    let mut without_field = Vec::new();
    for parameter in request_query(state)? {
        if unused_fields.contains(&parameter.name) {
            unused_fields.retain(|field| *field != parameter.name);
        } else if parameter.name != "cursor" {
            without_field.push(parameter);
        }
    }
    Ok(Value::from(Serde(without_field)))
}

/// An argument that is none or empty is left out, so a template can pass an optional value as it is. If a name
/// has a `*` or `?` in it, or spaces around it, the link asks for exact names.
fn query_from_arguments(arguments: &Kwargs) -> Result<Vec<QueryParameter>, Error> {
    let mut query = Vec::new();
    for name in arguments.args() {
        let value: Value = arguments.get(name)?;
        require_defined(&value)?;
        if value.is_true() {
            query.push(QueryParameter {
                name: name.to_owned(),
                value: value.to_string(),
            });
        }
    }

    let needs_exact = |QueryParameter { name, value }: &QueryParameter| {
        NAME_FILTERS.contains(&name.as_str()) && (contains_wildcard(value) || value.trim() != value)
    };
    if query.iter().any(needs_exact) && !arguments.has("exact") {
        query.push(QueryParameter {
            name: "exact".to_owned(),
            value: "true".to_owned(),
        });
    }
    shorten_long_names(&mut query);
    Ok(query)
}

/// Release 0.1.0 stored names of any length. One that is too long for a filter is asked for by its beginning.
fn shorten_long_names(query: &mut Vec<QueryParameter>) {
    let mut has_pattern = false;
    for QueryParameter { name, value } in query.iter_mut() {
        if NAME_FILTERS.contains(&name.as_str()) && value.len() > MAX_FILTER_VALUE_BYTES {
            value.truncate(value.floor_char_boundary(MAX_TITLE_BYTES));
            value.push('*');
            has_pattern = true;
        }
    }
    if has_pattern {
        query.retain(|parameter| parameter.name != "exact");
    }
}

/// Returns a URL that is relative to this page, and already escaped for an attribute in double quotes.
fn relative_url(state: &State, path: &str, query: &[QueryParameter]) -> Result<Value, Error> {
    let root = request_field(state, "root")?;
    let url = with_query(format!("{root}{path}"), query);

    // MiniJinja's own escaping would also turn each slash into a six-byte entity.
    let escaped = url.replace('&', "&amp;").replace('"', "%22").replace('<', "%3C");
    Ok(Value::from_safe_string(escaped))
}

fn with_query(path: String, query: &[QueryParameter]) -> String {
    if query.is_empty() {
        return path;
    }
    let pairs = query.iter().map(|parameter| (&parameter.name, &parameter.value));
    let query_string = form_urlencoded::Serializer::new(String::new())
        .extend_pairs(pairs)
        .finish();
    format!("{path}?{query_string}")
}

fn request_query(state: &State) -> Result<Vec<QueryParameter>, Error> {
    from_value(&request_field(state, "query")?)
}

/// Reads a field of the [`super::RequestContext`] that is being rendered.
fn request_field(state: &State, name: &str) -> Result<Value, Error> {
    let request = state.lookup("request").unwrap_or_default();
    let field = request.get_attr(name)?;
    require_defined(&field)?;
    Ok(field)
}

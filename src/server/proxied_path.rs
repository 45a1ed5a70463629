//! Undoes what a proxy has done to the path of a request, before the request is routed.

use axum::http::{Request, Uri};

/// A host's name follows these. It is the only part of any route that may hold a slash.
const HOST_ROUTES: [HostRoutes; 2] = [
    HostRoutes {
        start: "/hosts/",
        endings: &["/facts"],
    },
    HostRoutes {
        start: "/api/v1/hosts/",
        endings: &["/runs", "/changes", "/facts/history"],
    },
];

struct HostRoutes {
    start: &'static str,
    /// What may follow the name.
    endings: &'static [&'static str],
}

pub fn restore<B>(mut request: Request<B>, base_path: &str) -> Request<B> {
    let uri = request.uri();
    let path = without_base_path(uri.path(), base_path);
    let mut target = with_host_name_encoded(path).unwrap_or_else(|| path.to_owned());
    if target == uri.path() {
        return request;
    }

    if let Some(query) = uri.query() {
        target = format!("{target}?{query}");
    }
    if let Ok(restored) = target.parse::<Uri>() {
        *request.uri_mut() = restored;
    }
    request
}

/// Turns `/playlog/runs` into `/runs`, if the base path is `/playlog`. A path outside the base path stays as it is.
fn without_base_path<'a>(path: &'a str, base_path: &str) -> &'a str {
    path.strip_prefix(base_path)
        .filter(|rest| rest.starts_with('/'))
        .unwrap_or(path)
}

/// A proxy that strips a sub-path also decodes the rest, which turns `/hosts/ns%2Fpod-1` into `/hosts/ns/pod-1`.
fn with_host_name_encoded(path: &str) -> Option<String> {
    let routes = HOST_ROUTES.iter().find(|routes| path.starts_with(routes.start))?;
    let rest = &path[routes.start.len()..];
    // A slash at the end was typed there, and is no part of a name.
    if rest.ends_with('/') {
        return None;
    }
    let ending = routes
        .endings
        .iter()
        .find(|ending| rest.ends_with(*ending))
        .unwrap_or(&"");
    let name = &rest[..rest.len() - ending.len()];
    Some(format!("{}{}{ending}", routes.start, name.replace('/', "%2F")))
}

//! The routes of ARA's API, which hand each request to the adapter in `crate::ara`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, RawQuery};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{delete, get, patch, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::access::{Access, Permission, needing};
use super::app::{App, AppState};
use super::body::read_all_reserving;
use super::extract::Segments;
use super::problem::Problem;
use super::reply::FileReply;
use super::site::Site;
use crate::ara::{self, Collection, Form, ListRequest, Writer};
use crate::model::limits::MAX_BATCH_BYTES;
use crate::model::status::Vocabulary;

/// ARA's callback repeats no request, so a full queue must not refuse one of the usual size.
const UNCOUNTED_BODY_BYTES: usize = 256 * 1024;

type Routes = Router<Arc<App>>;
type Reply<T> = Result<T, Refusal>;

pub(super) fn routes() -> Routes {
    needing(Permission::Anyone, open_routes())
        .merge(needing(Permission::Read, discovery_routes()))
        .merge(needing(Permission::ReadOrWrite, reading_routes()))
        .merge(needing(Permission::Write, writing_routes()))
        .merge(needing(Permission::Admin, admin_routes()))
        .route_layer(map_response(close_connection))
}

/// Ansible forks its workers with the client's open connection, on which ARA's actions would read each other's replies.
async fn close_connection(response: Response) -> impl IntoResponse {
    ([(header::CONNECTION, "close")], response)
}

fn open_routes() -> Routes {
    Router::new()
        .route("/ara", get(first_page_from_server))
        .route("/ara/", get(first_page))
        .route("/ara/playbooks/{page}", get(run_page))
        .route("/ara/healthcheck/", get(health))
}

fn discovery_routes() -> Routes {
    Router::new()
        .route("/ara/api/", get(versions))
        .route("/ara/api/v1/", get(collections))
}

fn reading_routes() -> Routes {
    Router::new()
        .route("/ara/api/v1/{collection}", get(list))
        .route("/ara/api/v1/{collection}/{id}", get(show))
}

fn writing_routes() -> Routes {
    Router::new()
        .route("/ara/api/v1/{collection}", post(create))
        .route("/ara/api/v1/{collection}/{id}", patch(change).put(change))
}

fn admin_routes() -> Routes {
    Router::new().route("/ara/api/v1/{collection}/{id}", delete(remove))
}

/// Someone may open the address in `ARA_API_SERVER`, with or without a slash.
async fn first_page_from_server() -> Redirect {
    Redirect::temporary("./")
}

async fn first_page() -> Redirect {
    Redirect::temporary("../")
}

/// ARA's command and users' scripts link to a playbook's report by this path.
async fn run_page(Segments(page): Segments<String>) -> Reply<Redirect> {
    let id: u64 = page
        .trim_end_matches(".html")
        .parse()
        .map_err(|_| ara::Error::NotFound)?;
    Ok(Redirect::temporary(&format!("../../runs/{id}")))
}

async fn health(app: AppState) -> Reply<Json<Value>> {
    app.history.check_health().await?;
    Ok(Json(json!({"status": "ok"})))
}

async fn versions(ApiUrl(url): ApiUrl) -> Json<Value> {
    Json(json!({"kind": "ara", "version": ara::VERSION, "api": [url], "playlog": env!("CARGO_PKG_VERSION")}))
}

async fn collections(ApiUrl(url): ApiUrl) -> Json<Form> {
    let entry = |name: &&str| (name.to_string(), format!("{url}{name}").into());
    Json(Collection::WORDS.iter().map(entry).collect())
}

async fn list(access: Access, url: ApiUrl, Segments(name): Segments<String>, query: RawQuery) -> Reply<Response> {
    let request = ListRequest {
        collection: collection_named(&name)?,
        url: format!("{}{name}", url.0),
        query: query.0.unwrap_or_default(),
    };
    let audience = access.ara_audience();
    let mut reply = FileReply::new().map_err(Problem::internal)?;
    let reply = access
        .with_reader(move |reader| {
            let written = ara::write_list(reader, &audience, &request, reply.writer());
            Ok::<_, Problem>(written.map(|()| reply))
        })
        .await??;
    Ok(reply.into_response("application/json").map_err(Problem::internal)?)
}

async fn show(access: Access, Segments((name, id)): Segments<(String, String)>) -> Reply<Json<Form>> {
    let collection = collection_named(&name)?;
    let audience = access.ara_audience();
    let form = access
        .with_reader(move |reader| Ok::<_, Problem>(ara::read_object(reader, &audience, collection, &id)))
        .await??;
    Ok(Json(form))
}

async fn create(app: AppState, access: Access, Segments(name): Segments<String>, body: Body) -> Reply<Response> {
    let collection = collection_named(&name)?;
    let form = write(&app, &access, body, move |writer, body| writer.create(collection, body)).await?;
    Ok((StatusCode::CREATED, Json(form)).into_response())
}

async fn change(
    app: AppState,
    access: Access,
    Segments((name, id)): Segments<(String, String)>,
    body: Body,
) -> Reply<Json<Form>> {
    let collection = collection_named(&name)?;
    let form = write(&app, &access, body, move |writer, body| {
        writer.change(collection, &id, body)
    })
    .await?;
    Ok(Json(form))
}

async fn remove(app: AppState, access: Access, Segments((name, id)): Segments<(String, String)>) -> Reply<StatusCode> {
    let collection = collection_named(&name)?;
    write(&app, &access, Body::empty(), move |writer, _| {
        writer.delete(collection, &id)
    })
    .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// A large body counts against the queue's size until it is stored, as a callback's batch does.
async fn write<T: Send + 'static>(
    app: &App,
    access: &Access,
    body: Body,
    work: impl FnOnce(&Writer, &[u8]) -> Result<T, ara::Error> + Send + 'static,
) -> Reply<T> {
    let mut permit = app.queue.empty_permit();
    let reserve = |bytes: usize| Ok(permit.try_grow_to(bytes.saturating_sub(UNCOUNTED_BODY_BYTES))?);
    let body = read_all_reserving(body, MAX_BATCH_BYTES, reserve).await?;
    let outcome = access
        .as_ara_writer(app.redactor.clone(), move |writer| work(writer, &body))
        .await?;
    // ARA's clients show only the status of a refusal, so the operator must be able to find its reason.
    if let Err(error) = &outcome {
        tracing::warn!(%error, "a request to ARA's API was refused");
    }
    Ok(outcome?)
}

fn collection_named(name: &str) -> Result<Collection, ara::Error> {
    Collection::parse(name).map_err(|_| ara::Error::NotFound)
}

/// The address of `/ara/api/v1/`.
struct ApiUrl(String);

impl<S: Sync> FromRequestParts<S> for ApiUrl {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        let site_url = |headers: &HeaderMap| parts.extensions.get::<Site>()?.url(headers);
        Ok(Self(format!(
            "{}/ara/api/v1/",
            site_url(&parts.headers).unwrap_or_default()
        )))
    }
}

/// ARA answers a bad field with that field's messages. Any other refusal has a `detail`, as a problem does.
enum Refusal {
    Field { field: String, reason: String },
    Other(Problem),
}

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self::Other(problem)
    }
}

impl From<ara::Error> for Refusal {
    fn from(error: ara::Error) -> Self {
        let status = match error {
            ara::Error::Invalid { field, reason } => return Self::Field { field, reason },
            ara::Error::Store(error) => return Self::Other(error.into()),
            ara::Error::NotFound => StatusCode::NOT_FOUND,
            ara::Error::Forbidden(_) => StatusCode::FORBIDDEN,
            ara::Error::Unsupported(_) => StatusCode::METHOD_NOT_ALLOWED,
        };
        Self::Other(Problem::new(status, error))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Field { field, reason } => (StatusCode::BAD_REQUEST, Json(json!({field: [reason]}))).into_response(),
            Self::Other(problem) => problem.into_response(),
        }
    }
}

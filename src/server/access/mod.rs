//! The one place that decides who may do what.
//!
//! Each route declares a [`Permission`], and [`check`] holds its requests to that. The [`Gate`] says who is calling. A
//! handler then gets an [`Access`], which is its only way to the store and keeps to what the caller may see. A route
//! that declares nothing gets none.

mod caller;
mod cross_site;
mod granted;
mod guard;
mod history;
mod own_tokens;
mod provider;
mod proxy;
mod sessions;
mod settings;
mod token_cache;
mod token_header;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};

pub use caller::{Caller, Credential};
pub use granted::Access;
pub use guard::{AnonymousAccess, Guard};
pub use history::{History, MAX_CONCURRENT_QUERIES};
pub use own_tokens::OwnTokens;
pub use provider::{PendingSignIn, Provider};
pub use proxy::PeerAddress;
pub use sessions::StartedSession;
pub use settings::SignInSettings;

use super::body;
use super::problem::Problem;
use crate::model::access::Principal;
use crate::model::status::Scope;
use token_cache::OnFailure;

/// What a route asks of its caller.
#[derive(Clone, Copy, PartialEq)]
pub enum Permission {
    Anyone,
    /// The caller must be known, and may have no scope at all.
    Known,
    Read,
    /// As `Read`, but while the database is down the tokens are taken to be as they last were.
    Monitor,
    Write,
    /// The handler must ask whether the caller may read, and show little to one who may not.
    ReadOrWrite,
    Admin,
}

impl Permission {
    fn scope(self, principal: &Principal) -> Option<Scope> {
        match self {
            Self::Anyone | Self::Known => None,
            Self::ReadOrWrite if may_only_write(principal) => Some(Scope::Write),
            Self::Read | Self::Monitor | Self::ReadOrWrite => Some(Scope::Read),
            Self::Write => Some(Scope::Write),
            Self::Admin => Some(Scope::Admin),
        }
    }
}

fn may_only_write(principal: &Principal) -> bool {
    principal.visibility(Scope::Read).is_none() && principal.visibility(Scope::Write).is_some()
}

/// Marks the requests for a page. Any other that changes something needs a token, and not only a session's cookie.
#[derive(Clone)]
pub struct PageRoute;

/// The way by which a router's requests come in.
#[derive(Clone)]
pub enum Gate {
    /// They come from the network.
    Guarded(Arc<Guard>),
    /// They come from this very process, which can open the database anyway.
    Internal(Arc<History>, Principal),
}

impl Gate {
    fn history(&self) -> &Arc<History> {
        match self {
            Self::Guarded(guard) => &guard.history,
            Self::Internal(history, _) => history,
        }
    }

    /// Returns `None` if the route does not care who is calling.
    async fn identify(&self, request: &Parts, permission: Permission) -> Result<Option<Caller>, Problem> {
        let guard = match self {
            Self::Guarded(guard) => guard,
            Self::Internal(_, principal) => return Ok(Some(Caller::new(principal.clone(), Credential::None))),
        };
        cross_site::refuse_changes(request)?;
        match permission {
            Permission::Anyone => guard.admit_unknown(request).await.map(|()| None),
            Permission::Monitor => guard.identify(request, OnFailure::UseStaleTokens).await.map(Some),
            _ => guard.identify(request, OnFailure::Fail).await.map(Some),
        }
    }
}

/// Makes each of the routes ask for this permission.
pub fn needing<S: Clone + Send + Sync + 'static>(permission: Permission, routes: Router<S>) -> Router<S> {
    routes.route_layer(from_fn_with_state(permission, check))
}

/// The middleware that passes a request on only if its caller has the route's permission.
pub async fn check(
    State(permission): State<Permission>,
    Extension(gate): Extension<Gate>,
    request: Request,
    next: Next,
) -> Response {
    let (mut parts, request_body) = request.into_parts();
    let verdict = admit(&gate, permission, &mut parts).await;
    let caller = parts.extensions.get::<Caller>().cloned();

    let takes_basic = token_header::takes_basic(&parts);

    let mut response = match verdict {
        Ok(()) => next.run(Request::from_parts(parts, request_body)).await,
        Err(problem) => {
            body::discard(body::chunks(request_body)).await;
            problem.into_response()
        }
    };

    let headers = response.headers_mut();
    if takes_basic && let Some(challenge) = headers.get_mut(header::WWW_AUTHENTICATE) {
        *challenge = HeaderValue::from_static("Basic realm=\"playlog\"");
    }
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    if let Some(caller) = caller {
        // Otherwise Back would show the page again after signing out.
        if caller.is_browser() {
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
        }
        // An error page says who is signed in too.
        response.extensions_mut().insert(caller);
    }
    response
}

/// Adds the request's [`Caller`] and [`Access`] to it, as far as the permission needs them.
async fn admit(gate: &Gate, permission: Permission, request: &mut Parts) -> Result<(), Problem> {
    let Some(caller) = gate.identify(request, permission).await? else {
        return Ok(());
    };
    request.extensions.insert(caller.clone());
    if let Some(scope) = permission.scope(&caller.principal) {
        let access = Access::new(gate.history().clone(), caller, scope)?;
        request.extensions.insert(access);
    }
    Ok(())
}

/// The value of a header, if the request has it. A value that is not ASCII is read as empty.
fn header_text<'a>(request: &'a Parts, name: &str) -> Option<&'a str> {
    let value = request.headers.get(name)?;
    Some(value.to_str().unwrap_or_default())
}

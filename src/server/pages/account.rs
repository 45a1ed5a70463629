//! The page on which someone who has signed in sees their rights, and makes and revokes their own tokens.

use std::sync::Arc;

use axum::Extension;
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect};
use serde::Serialize;

use super::form::Form;
use super::request::{PageRequest, PageResult};
use super::templating::TemplateContext;
use crate::model::access::{Grant, NewToken, Token};
use crate::model::naming::validate_naming;
use crate::model::retention::Age;
use crate::model::status::{Scope, Vocabulary};
use crate::model::time::Time;
use crate::server::Problem;
use crate::server::access::{Caller, Guard, OwnTokens};

const MAX_TOKENS_PER_PERSON: usize = 50;

#[derive(Serialize)]
struct AccountPage {
    grants: Vec<Grant>,
    groups: Vec<String>,
    /// Only a person has tokens of their own.
    tokens: Option<Vec<Token>>,
    scope_choices: Vec<Scope>,
    /// The latest time at which a new token may expire.
    latest_expiry: Time,
    outcome: Outcome,
}

/// What came of the form, if it has just been sent.
#[derive(Default, Serialize)]
struct Outcome {
    typed: TypedFields,
    /// This is the only time that it is shown.
    new_token: Option<String>,
    error: Option<String>,
}

#[derive(Default, Serialize)]
struct TypedFields {
    name: String,
    /// Empty for all teams.
    team: String,
    scope: String,
    /// Empty for as long as is allowed.
    expires: String,
}

impl TemplateContext for AccountPage {
    const TEMPLATE: &str = "account.html";
}

pub async fn page(guard: Extension<Arc<Guard>>, caller: Extension<Caller>, request: PageRequest) -> PageResult {
    respond(&guard, &caller, &request, Outcome::default()).await
}

pub async fn create_token(
    guard: Extension<Arc<Guard>>,
    caller: Extension<Caller>,
    request: PageRequest,
    body: Body,
) -> PageResult {
    let form = Form::read(body).await?;
    let typed = TypedFields {
        name: form.field("name").to_owned(),
        team: form.field("team").to_owned(),
        scope: form.field("scope").to_owned(),
        expires: form.field("expires").to_owned(),
    };

    let mut outcome = Outcome::default();
    let mut status = StatusCode::OK;
    match create(&guard, &caller, &typed).await {
        Ok(token) => outcome.new_token = Some(token),
        Err(problem) => {
            status = problem.status_code();
            outcome.error = Some(problem.detail);
            outcome.typed = typed;
        }
    }
    Ok((status, respond(&guard, &caller, &request, outcome).await?).into_response())
}

pub async fn revoke_token(guard: Extension<Arc<Guard>>, caller: Extension<Caller>, body: Body) -> PageResult {
    let form = Form::read(body).await?;
    let name = form.field("name").to_owned();
    own_tokens(&guard, &caller)?.revoke(name).await?;
    Ok(Redirect::to("./account").into_response())
}

async fn create(guard: &Guard, caller: &Caller, typed: &TypedFields) -> Result<String, Problem> {
    let own_tokens = own_tokens(guard, caller)?;
    if own_tokens.list().await?.len() >= MAX_TOKENS_PER_PERSON {
        let detail = format!("you have {MAX_TOKENS_PER_PERSON} tokens already; revoke one first");
        return Err(Problem::bad_request(detail));
    }
    validate_naming(Some(&typed.name), &[]).map_err(Problem::bad_request)?;
    let team = match typed.team.as_str() {
        "" => None,
        name => Some(name.parse().map_err(Problem::bad_request)?),
    };
    let scopes = typed.scope.split(',').map(Scope::parse).collect::<Result<_, _>>();

    let settings = NewToken {
        name: typed.name.clone(),
        grant: Grant {
            team,
            scopes: scopes.map_err(Problem::bad_request)?,
        },
        expires_at: Some(expiry(&typed.expires, guard.settings.token_lifetime)?),
        owner: None,
    };
    own_tokens.create(settings).await
}

fn expiry(typed: &str, max_lifetime: Age) -> Result<Time, Problem> {
    let now = Time::now();
    let latest = max_lifetime.after(now);
    if typed.is_empty() {
        return Ok(latest);
    }
    let chosen = typed.parse::<Age>().map_err(Problem::bad_request)?.after(now);
    if chosen > latest {
        return Err(Problem::bad_request(format!("a token must expire by {latest}")));
    }
    Ok(chosen)
}

fn own_tokens(guard: &Guard, caller: &Caller) -> Result<OwnTokens, Problem> {
    let refusal = || {
        Problem::new(
            StatusCode::FORBIDDEN,
            "only a person who has signed in has tokens of their own",
        )
    };
    OwnTokens::of(guard, caller).ok_or_else(refusal)
}

async fn respond(guard: &Guard, caller: &Caller, request: &PageRequest, outcome: Outcome) -> PageResult {
    let tokens = match OwnTokens::of(guard, caller) {
        Some(own_tokens) => Some(own_tokens.list().await?),
        None => None,
    };
    let mut scope_choices = vec![Scope::Read, Scope::Write, Scope::Admin];
    scope_choices.retain(|&scope| caller.principal.visibility(scope).is_some());
    request.respond(&AccountPage {
        scope_choices,
        grants: caller.principal.grants.clone(),
        groups: caller.groups.clone(),
        tokens,
        latest_expiry: guard.settings.token_lifetime.after(Time::now()),
        outcome,
    })
}

//! Signs a person in at an OpenID Connect provider, by the authorization code flow with PKCE.
//!
//! The provider is asked only while someone signs in, so nothing else depends on it. Between the two steps the browser
//! keeps a [`PendingSignIn`], and so any daemon of a cluster can finish what another began.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim, CoreIdToken, CoreJwsSigningAlgorithm,
    CoreProviderMetadata,
};
use openidconnect::url::ParseError;
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet,
    EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, Scope, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use ureq::Agent;

use crate::model::access::Person;
use crate::model::limits::MIB;
use crate::server::concurrency::ConcurrencyLimit;
use crate::server::problem::Problem;
use crate::tls;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REPLY_BYTES: u64 = MIB as u64;
const MAX_CONCURRENT_SIGN_INS: usize = 8;
/// Without `name_claim`, a person is named by the first of these that the provider gives.
const NAME_CLAIMS: [&str; 3] = ["preferred_username", "email", "sub"];

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;
type Claims = Map<String, Value>;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub issuer: IssuerUrl,
    client_id: ClientId,
    /// A public client has none.
    pub client_secret: Option<String>,
    /// These are asked for beside `openid`.
    #[serde(default = "default_scopes")]
    scopes: Vec<String>,
    name_claim: Option<String>,
    #[serde(default = "default_groups_claim")]
    groups_claim: String,
    pub ca_file: Option<PathBuf>,
}

fn default_scopes() -> Vec<String> {
    vec!["profile".to_owned(), "email".to_owned()]
}

fn default_groups_claim() -> String {
    "groups".to_owned()
}

/// What ties the provider's answer to the browser that set out for it.
#[derive(Serialize, Deserialize)]
pub struct PendingSignIn {
    pub state: String,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    /// The page to go to afterwards.
    pub next: String,
}

pub struct Departure {
    pub url: String,
    pub pending: PendingSignIn,
}

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("sign_in.oidc.ca_file: {0}")]
    Authority(tls::Error),
    #[error("public_url: {0}")]
    RedirectUrl(ParseError),
}

#[derive(Debug, thiserror::Error)]
enum ProviderError {
    #[error("the identity provider cannot be used just now ({0}). Tokens still work")]
    Unusable(String),
    #[error("the identity provider's answer was refused: {0}")]
    Refused(String),
}

impl From<ProviderError> for Problem {
    fn from(error: ProviderError) -> Self {
        tracing::warn!("a sign-in failed: {error}");
        match error {
            ProviderError::Unusable(_) => Self::new(StatusCode::BAD_GATEWAY, error),
            ProviderError::Refused(_) => Self::new(StatusCode::FORBIDDEN, error),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims {
    #[serde(flatten)]
    all: Claims,
}

impl AdditionalClaims for OtherClaims {}

#[derive(Clone)]
pub struct Provider {
    settings: ProviderSettings,
    pub redirect_url: RedirectUrl,
    agent: Agent,
    limit: Arc<ConcurrencyLimit>,
}

impl Provider {
    /// The provider must know `redirect_url` as this client's.
    pub fn new(settings: ProviderSettings, redirect_url: String) -> Result<Self, SetupError> {
        let authorities = settings
            .ca_file
            .as_deref()
            .map(tls::read_certificates)
            .transpose()
            .map_err(SetupError::Authority)?;
        Ok(Self {
            settings,
            redirect_url: RedirectUrl::new(redirect_url).map_err(SetupError::RedirectUrl)?,
            agent: tls::outgoing_agent(authorities.as_ref(), REQUEST_TIMEOUT),
            limit: Arc::new(ConcurrencyLimit::new(MAX_CONCURRENT_SIGN_INS)),
        })
    }

    pub async fn begin(&self, next: String) -> Result<Departure, Problem> {
        let provider = self.clone();
        let client = self.limit.run_blocking(move || provider.discover()).await??.client;

        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let flow = CoreAuthenticationFlow::AuthorizationCode;
        let other_scopes = self.settings.scopes.iter().filter(|scope| *scope != "openid");
        let (url, state, nonce) = client
            .authorize_url(flow, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(other_scopes.cloned().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        let pending = PendingSignIn {
            state: state.into_secret(),
            nonce,
            verifier,
            next,
        };
        let url = url.into();
        Ok(Departure { url, pending })
    }

    /// Exchanges the code with which the browser has come back. The caller has checked its state.
    pub async fn finish(&self, pending: PendingSignIn, code: String) -> Result<Person, Problem> {
        let provider = self.clone();
        let identify = move || provider.person_from(&provider.fetch_claims(pending, code)?);
        Ok(self.limit.run_blocking(identify).await??)
    }

    /// The provider's keys are read each time, so they may change without notice.
    fn discover(&self) -> Result<Discovered, ProviderError> {
        let metadata = CoreProviderMetadata::discover(&self.settings.issuer, &|request| self.send(request));
        let metadata = metadata.map_err(|error| ProviderError::Unusable(with_causes(&error)))?;

        let mut algorithms = metadata.id_token_signing_alg_values_supported().clone();
        algorithms.retain(|algorithm| *algorithm != CoreJwsSigningAlgorithm::None);
        let auth_type = match metadata.token_endpoint_auth_methods_supported() {
            Some(methods) if !methods.contains(&CoreClientAuthMethod::ClientSecretBasic) => AuthType::RequestBody,
            _ => AuthType::BasicAuth,
        };
        let secret = self.settings.client_secret.clone().map(ClientSecret::new);
        let client = CoreClient::from_provider_metadata(metadata, self.settings.client_id.clone(), secret)
            .set_auth_type(auth_type)
            .set_redirect_uri(self.redirect_url.clone());
        Ok(Discovered { client, algorithms })
    }

    fn fetch_claims(&self, pending: PendingSignIn, code: String) -> Result<Claims, ProviderError> {
        let Discovered { client, algorithms } = self.discover()?;
        let http = |request| self.send(request);
        let tokens = client
            .exchange_code(AuthorizationCode::new(code))
            .map_err(refused)?
            .set_pkce_verifier(pending.verifier)
            .request(&http)
            .map_err(refused)?;
        let Some(id_token) = tokens.id_token() else {
            return Err(ProviderError::Refused("it has no ID token".to_owned()));
        };

        // This checks the signature, the issuer, the audience, the expiry and the nonce.
        let verifier = client.id_token_verifier().set_allowed_algs(algorithms);
        let verified = id_token.claims(&verifier, &pending.nonce).map_err(refused)?;
        let mut claims = all_claims_of(id_token)?;

        // Some providers give the groups or the name only when they are asked for the user's details.
        let name_claim = self.settings.name_claim.as_deref();
        let name_claims = name_claim.as_ref().map_or(&NAME_CLAIMS[..2], std::slice::from_ref);
        let has_name = name_claims.iter().any(|name| claim(&claims, name).is_some());
        let has_groups = claim(&claims, &self.settings.groups_claim).is_some();
        if !(has_name && has_groups)
            && let Ok(request) = client.user_info(tokens.access_token().clone(), Some(verified.subject().clone()))
        {
            let details: UserInfoClaims<OtherClaims, CoreGenderClaim> = request.request(&http).map_err(refused)?;
            let details: Claims = serde_json::to_value(details)
                .and_then(serde_json::from_value)
                .map_err(refused)?;
            for (name, value) in details {
                claims.entry(name).or_insert(value);
            }
        }
        Ok(claims)
    }

    fn person_from(&self, claims: &Claims) -> Result<Person, ProviderError> {
        let name_claim = self.settings.name_claim.as_deref();
        let name_claims = name_claim.as_ref().map_or(&NAME_CLAIMS[..], std::slice::from_ref);
        let Some(name) = name_claims.iter().find_map(|name| claim(claims, name)?.as_str()) else {
            let reason = format!("it has no claim {} to name the person by", name_claims.join(" or "));
            return Err(ProviderError::Refused(reason));
        };

        let groups = match claim(claims, &self.settings.groups_claim) {
            Some(Value::Array(groups)) => groups.as_slice(),
            Some(single) => std::slice::from_ref(single),
            None => &[],
        };
        Person::new(name, groups.iter().filter_map(Value::as_str)).map_err(refused)
    }

    fn send(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let (parts, mut body) = self.agent.run(request)?.into_parts();
        let bytes = body.with_config().limit(MAX_REPLY_BYTES).read_to_vec()?;
        Ok(HttpResponse::from_parts(parts, bytes))
    }
}

struct Discovered {
    client: Client,
    /// Those with which an ID token may be signed.
    algorithms: Vec<CoreJwsSigningAlgorithm>,
}

/// The library's type drops the claims that the standard does not name, and the groups are among those.
fn all_claims_of(verified: &CoreIdToken) -> Result<Claims, ProviderError> {
    let text = verified.to_string();
    let payload = text.split('.').nth(1).unwrap_or_default();
    let json = URL_SAFE_NO_PAD.decode(payload).map_err(refused)?;
    serde_json::from_slice(&json).map_err(refused)
}

/// Finds a claim by its whole name, which may be a URL, or else by a path such as `realm_access.roles`.
fn claim<'a>(claims: &'a Claims, name: &str) -> Option<&'a Value> {
    if let Some(value) = claims.get(name) {
        return Some(value);
    }
    let (first, rest) = name.split_once('.')?;
    claim(claims.get(first)?.as_object()?, rest)
}

fn refused(error: impl Error) -> ProviderError {
    ProviderError::Refused(with_causes(&error))
}

fn with_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

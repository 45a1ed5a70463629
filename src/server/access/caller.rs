//! Who made a request, and how that is known.

use axum::http::StatusCode;

use crate::model::access::{Principal, TokenDigest, WhoKind};
use crate::model::status::Scope;
use crate::server::problem::Problem;

#[derive(Clone, PartialEq)]
pub enum Credential {
    /// The daemon asks for none.
    None,
    Token,
    Session(TokenDigest),
    /// A trusted proxy has named the person.
    Proxy,
}

#[derive(Clone)]
pub struct Caller {
    pub principal: Principal,
    pub credential: Credential,
    /// A person's groups. Whoever is refused is shown them, to tell the operator.
    pub groups: Vec<String>,
}

impl Caller {
    pub(super) fn new(principal: Principal, credential: Credential) -> Self {
        Self {
            principal,
            credential,
            groups: Vec::new(),
        }
    }

    pub fn is_person(&self) -> bool {
        self.principal.who.kind == WhoKind::Person
    }

    pub fn is_browser(&self) -> bool {
        matches!(self.credential, Credential::Session(_) | Credential::Proxy)
    }

    /// Makes the refusal for something that needs this scope.
    pub(super) fn lacks(&self, scope: Scope) -> Problem {
        let name = &self.principal.who.name;
        let detail = if !self.is_person() {
            format!("the token {name:?} lacks the {scope} scope")
        } else if !self.principal.grants.is_empty() {
            format!("{name} lacks the {scope} scope")
        } else if self.groups.is_empty() {
            format!("{name} has signed in, but is in no group, and so may see nothing. Ask whoever runs this daemon")
        } else {
            format!(
                "{name} has signed in, but none of their groups ({}) has been given access. Ask whoever runs this daemon",
                self.groups.join(", ")
            )
        };
        Problem::new(StatusCode::FORBIDDEN, detail)
    }
}

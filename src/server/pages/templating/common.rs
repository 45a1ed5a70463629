//! The variables that every template has beside its own.

use serde::Serialize;

use crate::model::access::Team;
use crate::model::status::Status;
use crate::server::pages::narrowing::{Choices, Narrowing};
use crate::server::pages::query::{Fault, QueryParameter};

#[derive(Serialize)]
pub struct CommonContext {
    /// An export has no request, and uses the default.
    pub request: RequestContext,
    /// Present when a run is being exported as one file.
    pub export: Option<ExportContext>,
    /// A longer text is printed without its middle.
    pub max_text_bytes: usize,
}

#[derive(Default, Serialize)]
pub struct RequestContext {
    /// The relative URL of the site's root, ending in a slash.
    pub root: String,
    /// The page's path from the root, with no leading slash.
    pub path: String,
    /// The parameters that the page takes.
    pub query: Vec<QueryParameter>,
    /// Filters that apply although the address does not show them.
    pub implied_query: Vec<QueryParameter>,
    pub ignored_names: Vec<String>,
    pub faults: Vec<Fault>,
    pub narrowing: Narrowing,
    pub choices: Choices,
    /// The pages that anyone may see have none.
    pub caller: Option<CallerContext>,
    /// A form that is posted must have this in its address.
    pub form_key: Option<String>,
    pub daemon_url: Option<String>,
}

#[derive(Clone, Serialize)]
pub struct CallerContext {
    pub name: String,
    pub is_signed_in: bool,
    pub is_person: bool,
    /// Someone whom a proxy has signed in can sign out only there.
    pub can_sign_out: bool,
    /// A list need not name the team of each row to such a caller.
    pub sees_one_team: bool,
    /// Whether they are an admin of any team.
    pub is_admin: bool,
    pub is_admin_of_all: bool,
    pub can_upload: bool,
    /// The teams to choose from for an upload.
    pub upload_teams: Vec<Team>,
}

#[derive(Serialize)]
pub struct ExportContext {
    /// The file holds the results that have these statuses, so only those can be linked to.
    pub included_statuses: Vec<Status>,
}

//! A webhook as it is configured: an address that is notified when recorded runs fail or recover.

use serde::Deserialize;
use ureq::http::Uri;

use crate::model::access::{Team, Visibility};
use crate::model::id::WebhookId;
use crate::model::objects::Run;
use crate::model::status::WebhookEvent;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// For Slack and Mattermost the URL is a secret, so it is neither stored nor logged.
    pub url: String,
    /// If this is set, the webhook is notified only of runs with this label.
    pub label: Option<String>,
    /// If this is set, the webhook is notified only of this team's runs.
    pub team: Option<Team>,
    /// If this is set, the webhook gets just these events. Otherwise it gets all but `pending`.
    pub events: Option<Vec<WebhookEvent>>,
}

impl Webhook {
    /// The id under which its deliveries are stored. It is a hash, so every daemon with this webhook gets the same.
    pub fn id(&self) -> WebhookId {
        let label = self.label.as_deref().unwrap_or_default();
        let mut settings = format!("{}\n{label}", self.url);
        if let Some(team) = &self.team {
            settings += &format!("\n{team}");
        }
        let digest = blake3::hash(settings.as_bytes());
        let first_bytes = digest.as_bytes().first_chunk().expect("a digest has 32 bytes");
        WebhookId(i64::from_le_bytes(*first_bytes))
    }

    pub fn has_valid_url(&self) -> bool {
        let Ok(url) = self.url.parse::<Uri>() else {
            return false;
        };
        matches!(url.scheme_str(), Some("http" | "https"))
    }

    pub fn visibility(&self) -> Visibility {
        Visibility::of(self.team.as_ref())
    }

    pub fn wants(&self, event: WebhookEvent) -> bool {
        match &self.events {
            Some(events) => events.contains(&event),
            None => event != WebhookEvent::Pending,
        }
    }

    pub fn applies_to(&self, run: &Run) -> bool {
        if !self.visibility().includes(run.team.as_ref()) {
            return false;
        }
        match &self.label {
            Some(label) => run.metadata.labels.contains(label),
            None => true,
        }
    }
}

//! An address that is told when recorded runs go wrong or right again.

use serde::Deserialize;

use crate::model::id::WebhookId;
use crate::model::objects::Run;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    /// A secret, for Slack and Mattermost: it is neither stored nor logged.
    pub url: String,
    /// Only runs with this label count.
    pub label: Option<String>,
}

impl Webhook {
    /// The same in every daemon that has this webhook.
    pub fn id(&self) -> WebhookId {
        let digest = blake3::hash(format!("{}\n{}", self.url, self.label.as_deref().unwrap_or_default()).as_bytes());
        WebhookId(i64::from_le_bytes(
            *digest.as_bytes().first_chunk().expect("a digest has 32 bytes"),
        ))
    }

    pub fn covers(&self, run: &Run) -> bool {
        self.label
            .as_ref()
            .is_none_or(|label| run.metadata.labels.contains(label))
    }
}

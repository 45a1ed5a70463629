//! The fields of a small form, or of a query string.

use std::collections::HashMap;

use axum::body::Body;

use crate::model::limits::MIB;
use crate::server::Problem;
use crate::server::body::read_all;

const MAX_FORM_BYTES: usize = MIB;

pub struct Form(HashMap<String, String>);

impl Form {
    pub async fn read(body: Body) -> Result<Self, Problem> {
        Ok(Self::parse(&read_all(body, MAX_FORM_BYTES).await?))
    }

    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    /// A field without the spaces around it. One that was not sent is empty.
    pub fn field(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }
}

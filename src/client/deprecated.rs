//! The client's old interface, until the commands have moved to the new one.
#![allow(deprecated, dead_code)]

use std::io::Read;
use std::sync::Arc;

use anyhow::Result;
use axum::http::Method;

use super::{Client, ClientError, Credentials, Query};
use crate::redact::Redactor;
use crate::store::Store;

#[deprecated(note = "use ClientError::is_unreachable")]
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct Unreachable(ClientError);

#[deprecated(note = "use ClientError::is_bad_setting")]
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct BadSetting(ClientError);

fn untyped(error: ClientError) -> anyhow::Error {
    match error {
        ClientError::Refused(problem) => problem.into(),
        error if error.is_unreachable() => Unreachable(error).into(),
        error if error.is_bad_setting() => BadSetting(error).into(),
        error => error.into(),
    }
}

impl Client {
    #[deprecated(note = "use for_store")]
    pub fn local(store: Arc<Store>, redactor: Arc<Redactor>) -> Result<Self> {
        Self::for_store(store, redactor).map_err(untyped)
    }

    #[deprecated(note = "use for_missing_database")]
    pub fn empty(name: String, redactor: Arc<Redactor>) -> Result<Self> {
        Self::for_missing_database(name, redactor).map_err(untyped)
    }

    #[deprecated(note = "use for_daemon")]
    pub fn remote(url: &str, credentials: Credentials) -> Result<Self> {
        Self::for_daemon(url, credentials).map_err(untyped)
    }

    #[deprecated(note = "use is_database_missing")]
    pub fn is_empty(&self) -> bool {
        self.is_database_missing()
    }

    #[deprecated(note = "use with_request_timeout")]
    pub fn impatient(self) -> Self {
        self.with_request_timeout()
    }

    #[deprecated(note = "use get_json")]
    pub fn get<T: serde::de::DeserializeOwned>(&self, path: &str, query: &Query) -> Result<T> {
        self.get_json(path, query).map_err(untyped)
    }

    #[deprecated(note = "use get_body, post or delete")]
    pub fn send(
        &self,
        method: Method,
        path: &str,
        query: &Query,
        upload: Option<Box<dyn Read + Send>>,
    ) -> Result<Box<dyn Read>> {
        self.request(method, path, query, upload).map_err(untyped)
    }
}

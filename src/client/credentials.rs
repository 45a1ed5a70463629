//! What a client shows to a daemon, and the authority by which it checks the daemon's certificate.

use std::path::PathBuf;
use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use rustls::ClientConfig;
use rustls::client::danger::ServerCertVerifier;

use super::verifier::TrustedFileVerifier;
use crate::tls::{Error, provider, read_certificates, read_private_key};

#[derive(Default)]
pub struct Credentials {
    pub token: Option<String>,
    /// A user name, a colon and a password, for a server that is not playlog.
    pub login: Option<String>,
    /// Without it, the system's certificate authorities are trusted.
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    /// Without it, the key is read from the file of `client_cert`.
    pub client_key: Option<PathBuf>,
}

impl Credentials {
    pub(super) fn authorization(&self) -> Option<String> {
        match &self.login {
            Some(login) => Some(format!("Basic {}", STANDARD.encode(login))),
            None => Some(format!("Bearer {}", self.token.as_ref()?.trim())),
        }
    }

    pub(super) fn tls_config(&self) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(Error::Setup)?
            .dangerous()
            .with_custom_certificate_verifier(self.verifier()?);

        let Some(cert_path) = &self.client_cert else {
            return Ok(builder.with_no_client_auth());
        };
        let chain = read_certificates(cert_path)?;
        let key = read_private_key(self.client_key.as_ref().unwrap_or(cert_path))?;
        builder
            .with_client_auth_cert(chain, key)
            .map_err(|cause| Error::UnusableCertificate {
                path: cert_path.clone(),
                cause,
            })
    }

    fn verifier(&self) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let Some(path) = &self.ca_file else {
            let system = rustls_platform_verifier::Verifier::new(provider()).map_err(Error::Setup)?;
            return Ok(Arc::new(system));
        };
        let verifier = TrustedFileVerifier::new(read_certificates(path)?).map_err(Error::UnusableAuthority)?;
        Ok(Arc::new(verifier))
    }
}

//! What a client shows to a daemon, and the authority by which it checks the daemon's certificate.

use std::path::{Path, PathBuf};

use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use super::error::ClientError;

pub struct Credentials {
    pub token: Option<String>,
    /// Without it, the system's certificate authorities are trusted.
    pub ca_file: Option<PathBuf>,
    pub client_cert: Option<PathBuf>,
    /// Without it, the key is read from the file of `client_cert`.
    pub client_key: Option<PathBuf>,
}

impl Credentials {
    pub(super) fn tls_config(&self) -> Result<TlsConfig, ClientError> {
        let roots = match &self.ca_file {
            Some(path) => RootCerts::from(read_certificates(path)?),
            None => RootCerts::PlatformVerifier,
        };
        let config = TlsConfig::builder()
            .root_certs(roots)
            .client_cert(self.client_certificate()?)
            .unversioned_rustls_crypto_provider(crate::tls::provider())
            .build();
        Ok(config)
    }

    fn client_certificate(&self) -> Result<Option<ClientCert>, ClientError> {
        let Some(cert_path) = &self.client_cert else {
            return Ok(None);
        };
        let key_path = self.client_key.as_ref().unwrap_or(cert_path);
        let key = read_private_key(key_path).map_err(|source| ClientError::BadPrivateKey {
            path: key_path.clone(),
            source,
        })?;
        let chain = read_certificates(cert_path)?;
        Ok(Some(ClientCert::new_with_certs(&chain, key)))
    }
}

fn read_certificates(path: &Path) -> Result<Vec<Certificate<'static>>, ClientError> {
    let certificates = crate::tls::read_certificates(path).map_err(ClientError::BadCertificates)?;
    Ok(certificates
        .iter()
        .map(|der| Certificate::from_der(der).to_owned())
        .collect())
}

fn read_private_key(path: &Path) -> Result<PrivateKey<'static>, ureq::Error> {
    let pem = std::fs::read(path)?;
    PrivateKey::from_pem(&pem)
}

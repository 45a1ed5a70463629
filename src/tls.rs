//! What every TLS connection shares: one cryptography provider, and PEM files.

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

pub type Certificates = Vec<CertificateDer<'static>>;

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds in seconds where aws-lc takes minutes"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

pub fn certificates(path: impl AsRef<Path>) -> Result<Certificates, String> {
    let name = path.as_ref().display();
    match CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Certificates, _>>) {
        Ok(found) if found.is_empty() => Err(format!("{name} holds no PEM certificate")),
        found => found.map_err(|error| format!("cannot read certificates from {name}: {error}")),
    }
}

pub fn private_key(path: impl AsRef<Path>) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_file(&path)
        .map_err(|error| format!("cannot read a private key from {}: {error}", path.as_ref().display()))
}

/// With `client_authority`, every client must show a certificate that it issued.
pub fn server(certificate: &Path, key: &Path, client_authority: Option<&Path>) -> Result<ServerConfig, String> {
    let mut clients = WebPkiClientVerifier::no_client_auth();
    if let Some(authority) = client_authority {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(authority)?);
        clients = WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
            .build()
            .map_err(|error| error.to_string())?;
    }
    let (chain, key) = (certificates(certificate)?, private_key(key)?);
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let config = builder.and_then(|builder| builder.with_client_cert_verifier(clients).with_single_cert(chain, key));
    config.map_err(|error| format!("cannot use {}: {error}", certificate.display()))
}

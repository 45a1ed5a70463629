//! What every TLS connection shares: one cryptography provider, and the reading and checking of certificates.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::ClientCertVerifier;
use rustls::server::{VerifierBuilderError, WebPkiClientVerifier};
use rustls::{CertificateError, RootCertStore, ServerConfig};
use ureq::Agent;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use x509_cert::TbsCertificate;

pub type Certificates = Vec<CertificateDer<'static>>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} holds no PEM certificate", path.display())]
    NoCertificate { path: PathBuf },
    #[error("cannot read certificates from {}: {cause}", path.display())]
    UnreadableCertificates { path: PathBuf, cause: pem::Error },
    #[error("cannot read a private key from {}: {cause}", path.display())]
    UnreadableKey { path: PathBuf, cause: pem::Error },
    #[error("{0}")]
    UnusableAuthority(VerifierBuilderError),
    #[error("cannot set up TLS: {0}")]
    Setup(rustls::Error),
    #[error("cannot use {}: {cause}", path.display())]
    UnusableCertificate { path: PathBuf, cause: rustls::Error },
}

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds in seconds where aws-lc takes minutes"
)]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Reads all the certificates of a PEM file, which must have at least one.
pub fn read_certificates(path: &Path) -> Result<Certificates, Error> {
    let unreadable = |cause| Error::UnreadableCertificates {
        path: path.to_owned(),
        cause,
    };
    let mut certificates = Vec::new();
    for certificate in CertificateDer::pem_file_iter(path).map_err(unreadable)? {
        certificates.push(certificate.map_err(unreadable)?);
    }
    if certificates.is_empty() {
        return Err(Error::NoCertificate { path: path.to_owned() });
    }
    Ok(certificates)
}

pub fn read_private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    PrivateKeyDer::from_pem_file(path).map_err(|cause| Error::UnreadableKey {
        path: path.to_owned(),
        cause,
    })
}

/// Checks that a certificate is valid at this time, for the certificates that rustls does not check itself.
pub fn check_dates(certificate: &TbsCertificate, time: UnixTime) -> Result<(), CertificateError> {
    let not_before = UnixTime::since_unix_epoch(certificate.validity.not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(certificate.validity.not_after.to_unix_duration());
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before });
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after });
    }
    Ok(())
}

/// Makes an agent for the daemon's own requests to other services. It trusts these authorities, or else the system's.
pub fn outgoing_agent(authorities: Option<&Certificates>, timeout: Duration) -> Agent {
    let roots = match authorities {
        Some(authorities) => RootCerts::from(authorities.iter().map(|der| Certificate::from_der(der).to_owned())),
        None => RootCerts::PlatformVerifier,
    };
    let tls = TlsConfig::builder()
        .root_certs(roots)
        .unversioned_rustls_crypto_provider(provider())
        .build();
    let config = Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .tls_config(tls)
        .user_agent(concat!("playlog/", env!("CARGO_PKG_VERSION")))
        .timeout_global(Some(timeout))
        .build();
    config.into()
}

/// Makes the daemon's TLS settings. With `client_authority`, every client must show a certificate that it issued.
pub fn server_config(certificate: &Path, key: &Path, client_authority: Option<&Path>) -> Result<ServerConfig, Error> {
    let client_verifier = match client_authority {
        Some(authority) => verifier_trusting(authority)?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let chain = read_certificates(certificate)?;
    let key = read_private_key(key)?;

    let unusable = |cause| Error::UnusableCertificate {
        path: certificate.to_owned(),
        cause,
    };
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(unusable)?
        .with_client_cert_verifier(client_verifier)
        .with_single_cert(chain, key)
        .map_err(unusable)
}

fn verifier_trusting(authority: &Path) -> Result<Arc<dyn ClientCertVerifier>, Error> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(read_certificates(authority)?);
    WebPkiClientVerifier::builder_with_provider(roots.into(), provider())
        .build()
        .map_err(Error::UnusableAuthority)
}

//! Checks a daemon's certificate against the file that the user trusts, which may hold that certificate itself.
//!
//! `openssl req -x509` marks a self-signed certificate as an authority, and often names its host only in the subject.
//! curl and the callback accept such a one, and rustls's own verifier does not.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{VerifierBuilderError, WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::der::Decode;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::{Certificate, TbsCertificate};

use crate::tls::{Certificates, check_dates, provider};

#[derive(Debug)]
pub struct TrustedFileVerifier {
    trusted: Certificates,
    /// This checks every certificate that is not itself in the file.
    by_authority: Arc<WebPkiServerVerifier>,
}

impl TrustedFileVerifier {
    pub fn new(trusted: Certificates) -> Result<Self, VerifierBuilderError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let by_authority = WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?;
        Ok(Self { trusted, by_authority })
    }
}

impl ServerCertVerifier for TrustedFileVerifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if !self.trusted.contains(server) {
            return self
                .by_authority
                .verify_server_cert(server, intermediates, name, ocsp_response, now);
        }

        let certificate = Certificate::from_der(server).map_err(|_| CertificateError::BadEncoding)?;
        check_dates(&certificate.tbs_certificate, now)?;
        if !is_named_only_in_subject(&certificate.tbs_certificate, name) {
            verify_server_name(&ParsedCertificate::try_from(server)?, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.by_authority.verify_tls12_signature(message, server, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.by_authority.verify_tls13_signature(message, server, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.by_authority.supported_verify_schemes()
    }
}

/// Whether the certificate has no alternative names, and has this one as its common name.
fn is_named_only_in_subject(certificate: &TbsCertificate, name: &ServerName) -> bool {
    if !matches!(certificate.get::<SubjectAltName>(), Ok(None)) {
        return false;
    }
    let name = name.to_str();
    let attributes = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    attributes
        .filter(|attribute| attribute.oid == COMMON_NAME)
        .any(|attribute| attribute.value.value().eq_ignore_ascii_case(name.as_bytes()))
}

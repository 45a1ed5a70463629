//! Checks as much of the server's certificate as `sslmode` asks for.
//!
//! rustls does the checking wherever it can. PostgreSQL's manual makes certificates that it refuses: those of version 1,
//! those that are their own root, and those that have the host only as their common name. `certificate` checks these.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::{Certificate, Issuers};
use crate::tls::{Certificates, provider};

#[derive(Debug)]
pub struct Verifier {
    /// This is `None` in the modes that encrypt without checking who answers.
    trusted: Option<Certificates>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(trusted: Option<Certificates>, checks_name: bool) -> Self {
        Self {
            trusted,
            checks_name,
            algorithms: provider().signature_verification_algorithms,
        }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trusted) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let issuers = Issuers {
            trusted,
            intermediates,
            algorithms: self.algorithms.all,
        };

        let is_own_root = trusted.contains(server);
        if is_own_root {
            Certificate::parse(server)?.check_dates(now)?;
        } else if let Some(certificate) = Certificate::of_version_1(server) {
            certificate.check_chain(&issuers, now)?;
        } else {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            let parsed = ParsedCertificate::try_from(server)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }

        if self.checks_name && !has_alternative_name(server, name) {
            let certificate = Certificate::parse(server)?;
            if !certificate.has_name_in_older_form(name) {
                return Err(CertificateError::NotValidForName.into());
            }
            // rustls has held only the alternative names to an authority's name constraints.
            if !is_own_root {
                certificate.check_chain(&issuers, now)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = Certificate::of_version_1(server) else {
            return verify_tls12_signature(message, server, signature, &self.algorithms);
        };
        for (scheme, algorithms) in self.algorithms.mapping {
            let verifies = |algorithm: &_| certificate.has_signed(*algorithm, message, signature.signature());
            if *scheme == signature.scheme && algorithms.iter().any(verifies) {
                return Ok(HandshakeSignatureValid::assertion());
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(certificate) = Certificate::of_version_1(server) else {
            return verify_tls13_signature(message, server, signature, &self.algorithms);
        };
        verify_tls13_signature_with_raw_key(message, &certificate.public_key()?, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn has_alternative_name(server: &CertificateDer, name: &ServerName) -> bool {
    ParsedCertificate::try_from(server).is_ok_and(|parsed| verify_server_name(&parsed, name).is_ok())
}

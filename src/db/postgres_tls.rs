//! libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, on rustls.

use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls::{Certificates, certificates, private_key, provider};

pub struct TlsSettings {
    mode: Option<String>,
    root: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl TlsSettings {
    pub fn from_environment() -> Self {
        let [mode, root, certificate, key] =
            ["PGSSLMODE", "PGSSLROOTCERT", "PGSSLCERT", "PGSSLKEY"].map(|name| std::env::var(name).ok());
        let usual_root = dirs::home_dir()
            .map(|home| home.join(".postgresql/root.crt"))
            .filter(|path| path.exists());
        Self {
            mode,
            root: root.or(usual_root.map(|path| path.display().to_string())),
            certificate,
            key,
        }
    }

    /// Takes a URL parameter if it is one of ours.
    pub fn set(&mut self, name: &str, value: &str) -> bool {
        let setting = match name {
            "sslmode" => &mut self.mode,
            "sslrootcert" => &mut self.root,
            "sslcert" => &mut self.certificate,
            "sslkey" => &mut self.key,
            _ => return false,
        };
        *setting = Some(value.to_owned());
        true
    }

    pub fn connector(&self) -> Result<(SslMode, MakeRustlsConnect), String> {
        let root_file = self.root.as_deref().filter(|&root| root != "system");
        let trusts_system = self.root.is_some() && root_file.is_none();
        let mode_name = self
            .mode
            .as_deref()
            .unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
        let (mode, trusted) = match (mode_name, root_file) {
            ("disable", _) => (SslMode::Disable, None),
            ("allow" | "prefer", _) => (SslMode::Prefer, None),
            ("require", None) if !trusts_system => (SslMode::Require, None),
            ("require" | "verify-ca" | "verify-full", Some(file)) => (SslMode::Require, Some(certificates(file)?)),
            ("verify-full", None) => (SslMode::Require, Some(rustls_native_certs::load_native_certs().certs)),
            // Anyone can get a certificate for some name from a public authority.
            ("require" | "verify-ca", None) => {
                return Err(format!(
                    "sslmode={mode_name} needs sslrootcert=FILE here; or use sslmode=verify-full"
                ));
            }
            _ => return Err("sslmode must be disable, allow, prefer, require, verify-ca or verify-full".into()),
        };
        let provider = provider();
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier {
            trusted,
            checks_name: mode_name == "verify-full",
            algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(|error| error.to_string())?.dangerous();
        let builder = builder.with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let config = builder.with_client_auth_cert(certificates(certificate)?, private_key(key)?);
                config.map_err(|error| format!("sslcert and sslkey: {error}"))?
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err("sslcert and sslkey go together; give both".into()),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok((mode, MakeRustlsConnect::new(config)))
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` in the modes that encrypt without checking who answers.
    trusted: Option<Certificates>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        server: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(server)?;
        // PostgreSQL's manual has a server's self-signed certificate serve as its own root, which webpki refuses.
        if !trusted.contains(server) {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(trusted.iter().cloned());
            verify_server_cert_signed_by_trust_anchor(&parsed, &roots, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, server, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        server: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, server, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

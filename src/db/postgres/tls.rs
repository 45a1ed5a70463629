//! Gives `sslmode`, `sslrootcert`, `sslcert` and `sslkey` the meaning that they have in libpq.

use std::env;
use std::path::Path;
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls::{self, Certificates, provider, read_certificates, read_private_key};

/// The value of `sslrootcert` that stands for the authorities which the operating system trusts.
const SYSTEM_ROOTS: &str = "system";

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")]
    UnknownMode,
    #[error("sslmode={mode} needs sslrootcert=FILE here; or use sslmode=verify-full")]
    NeedsRootFile { mode: String },
    #[error("sslcert and sslkey go together; give both")]
    IncompleteClientCertificate,
    #[error("sslcert and sslkey: {0}")]
    UnusableClientCertificate(rustls::Error),
    #[error("{0}")]
    Protocol(rustls::Error),
    #[error(transparent)]
    File(#[from] tls::Error),
}

pub struct TlsSettings {
    mode: Option<String>,
    root: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

/// What the driver needs in order to connect as the settings say.
pub struct TlsConnector {
    pub mode: SslMode,
    pub connect: MakeRustlsConnect,
}

impl TlsSettings {
    pub fn from_environment() -> Self {
        Self {
            mode: env::var("PGSSLMODE").ok(),
            root: env::var("PGSSLROOTCERT").ok().or_else(default_root_file),
            certificate: env::var("PGSSLCERT").ok(),
            key: env::var("PGSSLKEY").ok(),
        }
    }

    /// The setting that a URL parameter sets, if the parameter is about TLS.
    pub fn setting_named(&mut self, name: &str) -> Option<&mut Option<String>> {
        match name {
            "sslmode" => Some(&mut self.mode),
            "sslrootcert" => Some(&mut self.root),
            "sslcert" => Some(&mut self.certificate),
            "sslkey" => Some(&mut self.key),
            _ => None,
        }
    }

    pub fn connector(&self) -> Result<TlsConnector, TlsError> {
        let mode = match self.mode_name() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err(TlsError::UnknownMode),
        };
        let verifier = Verifier {
            trusted: self.trusted_certificates()?,
            checks_name: self.mode_name() == "verify-full",
            algorithms: provider().signature_verification_algorithms,
        };
        let connect = MakeRustlsConnect::new(self.client_config(verifier)?);
        Ok(TlsConnector { mode, connect })
    }

    fn mode_name(&self) -> &str {
        match (self.mode.as_deref(), self.root.as_deref()) {
            (Some(mode), _) => mode,
            (None, Some(SYSTEM_ROOTS)) => "verify-full",
            (None, _) => "prefer",
        }
    }

    /// The certificates by which the server's is checked, or `None` in a mode that does not check it.
    fn trusted_certificates(&self) -> Result<Option<Certificates>, TlsError> {
        match (self.mode_name(), self.root.as_deref()) {
            ("disable" | "allow" | "prefer", _) | ("require", None) => Ok(None),
            ("verify-full", None | Some(SYSTEM_ROOTS)) => Ok(Some(rustls_native_certs::load_native_certs().certs)),
            // These modes do not check the name, and a public authority gives anyone a certificate for some name.
            (mode, None | Some(SYSTEM_ROOTS)) => Err(TlsError::NeedsRootFile { mode: mode.to_owned() }),
            (_, Some(file)) => Ok(Some(read_certificates(Path::new(file))?)),
        }
    }

    fn client_config(&self, verifier: Verifier) -> Result<ClientConfig, TlsError> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(TlsError::Protocol)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (Some(certificate), Some(key)) => {
                let chain = read_certificates(Path::new(certificate))?;
                let key = read_private_key(Path::new(key))?;
                builder
                    .with_client_auth_cert(chain, key)
                    .map_err(TlsError::UnusableClientCertificate)?
            }
            (None, None) => builder.with_no_client_auth(),
            _ => return Err(TlsError::IncompleteClientCertificate),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }
}

fn default_root_file() -> Option<String> {
    let path = dirs::home_dir()?.join(".postgresql/root.crt");
    path.exists().then(|| path.display().to_string())
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    /// This is `None` in the modes that encrypt without checking who answers.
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

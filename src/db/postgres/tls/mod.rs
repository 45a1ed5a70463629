//! Gives `sslmode` and the other TLS settings the meaning that they have in libpq.

mod certificate;
mod verifier;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, InconsistentKeys, SupportedProtocolVersion};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::settings::{SettingError, Settings};
use crate::tls::{self, Certificates, provider, read_certificates, read_private_key};
use certificate::Certificate;
use verifier::Verifier;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
/// The value of `sslrootcert` that stands for the authorities which the operating system trusts.
const SYSTEM_ROOTS: &str = "system";

#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("sslmode={mode} needs sslrootcert=FILE here; or use sslmode=verify-full")]
    NeedsRootFile { mode: String },
    #[error("playlog cannot check the revocation list {}; to go without it, add sslcrl= to the URL", .0.display())]
    RevocationList(PathBuf),
    #[error("sslcert and sslkey go together; give both")]
    IncompleteClientCertificate,
    #[error("sslcert and sslkey: {0}")]
    UnusableClientCertificate(rustls::Error),
    #[error("{0}")]
    Protocol(rustls::Error),
    #[error(transparent)]
    File(#[from] tls::Error),
    #[error(transparent)]
    Setting(#[from] SettingError),
}

/// What the driver needs in order to connect as the settings say.
pub struct TlsConnector {
    pub mode: SslMode,
    pub connect: MakeRustlsConnect,
}

impl TlsConnector {
    pub fn new(settings: &Settings) -> Result<Self, TlsError> {
        let root = file_setting(settings, "sslrootcert", "root.crt");
        let mode_name = mode_name(settings, root.as_deref())?;
        let trusted = trusted_certificates(mode_name, root.as_deref())?;
        if trusted.is_some() {
            refuse_revocation_lists(settings)?;
        }
        let verifier = Verifier::new(trusted, mode_name == "verify-full");

        let builder = ClientConfig::builder_with_provider(provider())
            .with_protocol_versions(&protocol_versions(settings)?)
            .map_err(TlsError::Protocol)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match client_certificate(settings)? {
            Some(own) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(own))),
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        config.enable_sni = settings.choice("sslsni", &["0", "1"])? != Some("0");

        let mode = match mode_name {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        };
        Ok(Self {
            mode,
            connect: MakeRustlsConnect::new(config),
        })
    }
}

fn mode_name(settings: &Settings, root: Option<&str>) -> Result<&'static str, SettingError> {
    if let Some(mode) = settings.choice("sslmode", &MODES)? {
        return Ok(mode);
    }
    if root == Some(SYSTEM_ROOTS) {
        return Ok("verify-full");
    }
    match settings.choice("requiressl", &["0", "1"])? {
        Some("1") => Ok("require"),
        _ => Ok("prefer"),
    }
}

/// The certificates by which the server's is checked, or `None` in a mode that does not check it.
fn trusted_certificates(mode: &str, root: Option<&str>) -> Result<Option<Certificates>, TlsError> {
    match (mode, root) {
        ("disable" | "allow" | "prefer", _) | ("require", None) => Ok(None),
        ("verify-full", None | Some(SYSTEM_ROOTS)) => Ok(Some(rustls_native_certs::load_native_certs().certs)),
        // These modes do not check the name, and a public authority gives anyone a certificate for some name.
        (mode, None | Some(SYSTEM_ROOTS)) => Err(TlsError::NeedsRootFile { mode: mode.to_owned() }),
        (_, Some(file)) => Ok(Some(read_certificates(Path::new(file))?)),
    }
}

/// Ignoring a list would let in a server that libpq keeps out.
fn refuse_revocation_lists(settings: &Settings) -> Result<(), TlsError> {
    settings.refuse("sslcrl")?;
    settings.refuse("sslcrldir")?;
    match default_file("root.crl") {
        Some(path) if !settings.has("sslcrl") => Err(TlsError::RevocationList(path.into())),
        _ => Ok(()),
    }
}

fn protocol_versions(settings: &Settings) -> Result<Vec<&'static SupportedProtocolVersion>, SettingError> {
    let oldest = settings.choice("ssl_min_protocol_version", &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"])?;
    let newest = settings.choice("ssl_max_protocol_version", &["TLSv1.2", "TLSv1.3"])?;
    match (oldest, newest) {
        (Some("TLSv1.3"), Some("TLSv1.2")) => Err(settings.bad_value("ssl_max_protocol_version", "above the minimum")),
        (Some("TLSv1.3"), _) => Ok(vec![&TLS13]),
        (_, Some("TLSv1.2")) => Ok(vec![&TLS12]),
        _ => Ok(vec![&TLS13, &TLS12]),
    }
}

fn client_certificate(settings: &Settings) -> Result<Option<CertifiedKey>, TlsError> {
    if settings.choice("sslcertmode", &["disable", "allow"])? == Some("disable") {
        return Ok(None);
    }
    let is_asked_for = settings.text("sslcert").is_some() || settings.text("sslkey").is_some();
    let certificate = file_setting(settings, "sslcert", "postgresql.crt");
    let key = file_setting(settings, "sslkey", "postgresql.key");
    let outcome = match (certificate, key) {
        (Some(certificate), Some(key)) => read_client_certificate(Path::new(&certificate), Path::new(&key)),
        (None, None) => return Ok(None),
        _ => Err(TlsError::IncompleteClientCertificate),
    };
    match outcome {
        // The default files may be meant for another server, and this one may want no certificate.
        Err(error) if !is_asked_for => {
            tracing::warn!(%error, "the client certificate in ~/.postgresql is not used");
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn read_client_certificate(certificate: &Path, key: &Path) -> Result<CertifiedKey, TlsError> {
    let chain = read_certificates(certificate)?;
    let key = provider().key_provider.load_private_key(read_private_key(key)?);
    let own = CertifiedKey::new(chain, key.map_err(TlsError::UnusableClientCertificate)?);

    // rustls would make this check too, but it cannot read a certificate of version 1.
    let certified_key = Certificate::parse(&own.cert[0]).and_then(|parsed| parsed.public_key());
    if let (Ok(certified_key), Some(actual_key)) = (certified_key, own.key.public_key())
        && certified_key != actual_key
    {
        return Err(TlsError::UnusableClientCertificate(
            InconsistentKeys::KeyMismatch.into(),
        ));
    }
    Ok(own)
}

fn file_setting(settings: &Settings, name: &str, default_name: &str) -> Option<String> {
    settings.text(name).or_else(|| default_file(default_name))
}

/// The path of a file in `~/.postgresql`, if it exists.
fn default_file(name: &str) -> Option<String> {
    let path = dirs::home_dir()?.join(".postgresql").join(name);
    path.exists().then(|| path.display().to_string())
}

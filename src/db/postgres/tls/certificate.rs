//! Checks the certificates that libpq accepts and rustls does not. Whatever is not understood here is refused.

use rustls::pki_types::{
    CertificateDer, ServerName, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::{CertificateError, Error};
use x509_cert::Version;
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::oid::db::rfc5280::ID_KP_SERVER_AUTH;
use x509_cert::der::{self, Decode, Encode, EncodeValue};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, NameConstraints, SubjectAltName};
use x509_cert::spki::AlgorithmIdentifierOwned;

use crate::tls;

const MAX_INTERMEDIATES: u8 = 6;
const NAME_CONSTRAINTS_ADVICE: &str = "the authority has name constraints, so the server's certificate needs its \
                                       host name as a subjectAltName; issue it again with one";

pub struct Certificate(x509_cert::Certificate);

/// The certificates from which a chain can be made.
pub struct Issuers<'a> {
    pub trusted: &'a [CertificateDer<'a>],
    /// These came from the server, and prove nothing by themselves.
    pub intermediates: &'a [CertificateDer<'a>],
    pub algorithms: &'a [&'a dyn SignatureVerificationAlgorithm],
}

impl Certificate {
    pub fn parse(encoded: &CertificateDer) -> Result<Self, Error> {
        x509_cert::Certificate::from_der(encoded)
            .map(Self)
            .map_err(bad_encoding)
    }

    /// `openssl x509 -req` makes version 1, which has no extensions.
    pub fn of_version_1(encoded: &CertificateDer) -> Option<Self> {
        Self::parse(encoded).ok().filter(Self::is_version_1)
    }

    pub fn public_key(&self) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
        let encoded = self.0.tbs_certificate.subject_public_key_info.to_der();
        Ok(encoded.map_err(bad_encoding)?.into())
    }

    /// Whether this certificate's key made the signature.
    pub fn has_signed(&self, algorithm: &dyn SignatureVerificationAlgorithm, message: &[u8], signature: &[u8]) -> bool {
        let key = &self.0.tbs_certificate.subject_public_key_info;
        let Some(key_bytes) = key.subject_public_key.as_bytes() else {
            return false;
        };
        identifies(&key.algorithm, &algorithm.public_key_alg_id())
            && algorithm.verify_signature(key_bytes, message, signature).is_ok()
    }

    pub fn check_dates(&self, now: UnixTime) -> Result<(), Error> {
        Ok(tls::check_dates(&self.0.tbs_certificate, now)?)
    }

    /// Follows the signatures from a server's certificate up to a trusted one.
    pub fn check_chain(&self, issuers: &Issuers, now: UnixTime) -> Result<(), Error> {
        self.check_dates(now)?;
        let trusted = parse_all(issuers.trusted);
        let mut intermediates = parse_all(issuers.intermediates);
        // Version 1 cannot say whether it is an authority, so it is taken for one only if the user trusts it.
        intermediates.retain(|certificate| !certificate.is_version_1());

        let mut current = self;
        let mut refusal = CertificateError::UnknownIssuer.into();
        for intermediates_below in 0..=MAX_INTERMEDIATES {
            let mut is_issuer = |candidate: &&Self| {
                if !candidate.has_issued(current, issuers.algorithms) {
                    return false;
                }
                let outcome = candidate.check_authority(intermediates_below, now);
                outcome.map_err(|error| refusal = error).is_ok()
            };
            if trusted.iter().any(|root| is_issuer(&root)) {
                return Ok(());
            }
            match intermediates.iter().find(is_issuer) {
                Some(issuer) => current = issuer,
                None => break,
            }
        }
        Err(refusal)
    }

    /// Whether the host is named in a way that only libpq accepts. The common name counts only if there is no
    /// alternative name of the host's kind, and an address may be written as a DNS name.
    pub fn has_name_in_older_form(&self, host: &ServerName) -> bool {
        let Ok(extension) = self.extension::<SubjectAltName>() else {
            return false;
        };
        let alternatives = extension.map(|names| names.0).unwrap_or_default();
        let host_text = host.to_str();

        if let ServerName::DnsName(_) = host {
            let has_dns_name = alternatives.iter().any(|name| matches!(name, GeneralName::DnsName(_)));
            return !has_dns_name && self.common_name().is_some_and(|name| covers(name, &host_text));
        }
        let is_host = |name: &GeneralName| matches!(name, GeneralName::DnsName(text) if text.as_str() == host_text);
        let has_address = alternatives
            .iter()
            .any(|name| matches!(name, GeneralName::IpAddress(_)));
        alternatives.iter().any(is_host) || (!has_address && self.common_name() == Some(&host_text))
    }

    fn is_version_1(&self) -> bool {
        self.0.tbs_certificate.version == Version::V1 && self.extensions().is_empty()
    }

    fn has_issued(&self, other: &Self, algorithms: &[&dyn SignatureVerificationAlgorithm]) -> bool {
        let signed = &other.0.tbs_certificate;
        if signed.issuer != self.0.tbs_certificate.subject || signed.signature != other.0.signature_algorithm {
            return false;
        }
        let (Ok(message), Some(signature)) = (signed.to_der(), other.0.signature.as_bytes()) else {
            return false;
        };
        algorithms
            .iter()
            .filter(|algorithm| identifies(&signed.signature, &algorithm.signature_alg_id()))
            .any(|algorithm| self.has_signed(*algorithm, &message, signature))
    }

    /// Checks that this certificate may stand above a server's, with so many others between them.
    fn check_authority(&self, intermediates_below: u8, now: UnixTime) -> Result<(), Error> {
        self.check_dates(now)?;
        let understood = [BasicConstraints::OID, KeyUsage::OID, ExtendedKeyUsage::OID];
        for extension in self.extensions() {
            if extension.extn_id == NameConstraints::OID {
                return Err(Error::General(NAME_CONSTRAINTS_ADVICE.to_owned()));
            }
            if extension.critical && !understood.contains(&extension.extn_id) {
                return Err(CertificateError::UnhandledCriticalExtension.into());
            }
        }

        let is_authority = match self.extension::<BasicConstraints>()? {
            Some(limits) => {
                limits.ca
                    && limits
                        .path_len_constraint
                        .is_none_or(|most| intermediates_below <= most)
            }
            None => self.is_version_1() && self.0.tbs_certificate.issuer == self.0.tbs_certificate.subject,
        };
        let may_sign = self.extension::<KeyUsage>()?.is_none_or(|usage| usage.key_cert_sign());
        let purposes = self.extension::<ExtendedKeyUsage>()?;
        let is_for_servers = purposes.is_none_or(|purposes| purposes.0.contains(&ID_KP_SERVER_AUTH));
        if !(is_authority && may_sign && is_for_servers) {
            return Err(CertificateError::InvalidPurpose.into());
        }
        Ok(())
    }

    fn extensions(&self) -> &[Extension] {
        self.0.tbs_certificate.extensions.as_deref().unwrap_or_default()
    }

    /// This fails if the extension is malformed or repeated.
    fn extension<'a, T: Decode<'a> + AssociatedOid>(&'a self) -> Result<Option<T>, Error> {
        let found = self.0.tbs_certificate.get::<T>().map_err(bad_encoding)?;
        Ok(found.map(|(_is_critical, extension)| extension))
    }

    /// libpq looks only at the first.
    fn common_name(&self) -> Option<&str> {
        let parts = &self.0.tbs_certificate.subject.0;
        let mut attributes = parts.iter().flat_map(|part| part.0.iter());
        let attribute = attributes.find(|attribute| attribute.oid == COMMON_NAME)?;
        str::from_utf8(attribute.value.value()).ok()
    }
}

fn parse_all(encoded: &[CertificateDer]) -> Vec<Certificate> {
    encoded.iter().flat_map(Certificate::parse).collect()
}

fn bad_encoding(_: der::Error) -> Error {
    CertificateError::BadEncoding.into()
}

/// rustls gives an algorithm's identifier encoded, and without its outer sequence.
fn identifies(identifier: &AlgorithmIdentifierOwned, encoded: &[u8]) -> bool {
    let mut own = Vec::new();
    identifier.encode_value(&mut own).is_ok() && own == encoded
}

/// A name that begins with `*.` stands for any one label in that place.
fn covers(name: &str, host: &str) -> bool {
    match (name.strip_prefix("*."), host.split_once('.')) {
        (Some(domain), Some((_, host_domain))) => domain.eq_ignore_ascii_case(host_domain),
        _ => name.eq_ignore_ascii_case(host),
    }
}

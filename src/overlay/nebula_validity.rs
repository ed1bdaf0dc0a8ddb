//! Widens the time for which Nebula's certificates are valid, so that they cover any clock jump.
//!
//! `nebula-cert` makes certificates that are valid from the present, and has no flag to change
//! that. A host whose clock is set back would refuse every handshake, and from Nebula 1.8 would
//! also drop its tunnels: a partition that no schedule asked for. So the tool's certificates, of
//! version 1, get other dates here and are signed again.

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::pkey::{Id, PKey, Private};
use openssl::sign::Signer;
use prost::Message;
use sha2::{Digest, Sha256};

/// How long before and after the present a certificate is valid. A clock jumps by a year at most.
const MARGIN_SECONDS: i64 = 3 * 366 * 24 * 3600;
/// Nebula stores an Ed25519 key as its seed followed by its public half.
const SEED_BYTES: usize = 32;

#[derive(Message)]
struct Certificate {
    #[prost(message, required, tag = "1")]
    details: Details,
    #[prost(bytes = "vec", tag = "2")]
    signature: Vec<u8>,
}

/// The fields of Nebula's `RawNebulaCertificateDetails` that keelhaul's certificates use.
#[derive(Message)]
struct Details {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(uint32, repeated, tag = "2")]
    addresses: Vec<u32>,
    #[prost(int64, tag = "5")]
    not_before: i64,
    #[prost(int64, tag = "6")]
    not_after: i64,
    #[prost(bytes = "vec", tag = "7")]
    public_key: Vec<u8>,
    #[prost(bool, tag = "8")]
    is_authority: bool,
    /// The SHA-256 of the authority's certificate. Empty in that certificate itself.
    #[prost(bytes = "vec", tag = "9")]
    issuer: Vec<u8>,
}

/// A run's certificate authority, with its validity widened.
pub(super) struct Authority {
    key: PKey<Private>,
    now: i64,
    certificate: Vec<u8>,
}

impl Authority {
    /// Takes the texts of `ca.crt` and `ca.key`.
    pub fn widened(certificate: &str, key: &str) -> Result<Authority> {
        let key = from_pem(key)?;
        let seed = key.get(..SEED_BYTES).context("the authority's key is too short")?;
        let mut authority = Authority {
            key: PKey::private_key_from_raw_bytes(seed, Id::ED25519)?,
            now: jiff::Timestamp::now().as_second(),
            certificate: Vec::new(),
        };
        authority.certificate = authority.sign_again(certificate, Vec::new())?;
        Ok(authority)
    }

    pub fn certificate(&self) -> String {
        to_pem(&self.certificate)
    }

    /// Gives a host's certificate the same validity as the authority's.
    pub fn widen(&self, certificate: &str) -> Result<String> {
        let issuer = Sha256::digest(&self.certificate).to_vec();
        Ok(to_pem(&self.sign_again(certificate, issuer)?))
    }

    fn sign_again(&self, pem: &str, issuer: Vec<u8>) -> Result<Vec<u8>> {
        let original = Certificate::decode(&from_pem(pem)?[..])
            .context("nebula-cert made a certificate that is not of version 1")?;
        let details = Details {
            not_before: self.now - MARGIN_SECONDS,
            not_after: self.now + MARGIN_SECONDS,
            issuer,
            ..original.details
        };
        let signature =
            Signer::new_without_digest(&self.key)?.sign_oneshot_to_vec(&details.encode_to_vec())?;
        Ok(Certificate { details, signature }.encode_to_vec())
    }
}

fn from_pem(pem: &str) -> Result<Vec<u8>> {
    let body: String = pem.lines().filter(|line| !line.starts_with("-----")).collect();
    BASE64_STANDARD.decode(body).context("nebula-cert wrote a file that is not PEM")
}

fn to_pem(certificate: &[u8]) -> String {
    let body = BASE64_STANDARD.encode(certificate);
    format!("-----BEGIN NEBULA CERTIFICATE-----\n{body}\n-----END NEBULA CERTIFICATE-----\n")
}

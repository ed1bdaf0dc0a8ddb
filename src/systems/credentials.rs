//! What a client shows to a cluster that checks: a token, and TLS.

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Certificate, Identity};

#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub token: Option<String>,
    pub(super) headers: HeaderMap,
    pub(super) tls: Option<Tls>,
}

#[derive(Clone)]
pub(crate) struct Tls {
    /// Without them, the system's.
    pub(super) authorities: Option<Vec<Certificate>>,
    pub(super) identity: Option<Identity>,
    pub(super) server_name: Option<String>,
}

impl Credentials {
    pub fn new(
        header: &'static str,
        token: Option<String>,
        tls: Option<Tls>,
    ) -> Result<Credentials> {
        let mut headers = HeaderMap::new();
        if let Some(token) = &token {
            let mut value = HeaderValue::from_str(token)
                .ok()
                .filter(|_| !token.is_empty())
                .context("a token is one line of plain text")?;
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        Ok(Credentials { token, headers, tls })
    }
}

impl Tls {
    /// All in PEM.
    pub fn new(
        ca: Option<&str>,
        cert: Option<&str>,
        key: Option<&str>,
        server_name: Option<String>,
    ) -> Result<Tls> {
        let authorities = ca
            .map(|pem| Certificate::from_pem_bundle(pem.as_bytes()))
            .transpose()
            .context("`ca` is not PEM")?;
        ensure!(
            authorities.as_ref().is_none_or(|found| !found.is_empty()),
            "`ca` holds no certificate in PEM"
        );
        let identity = match (cert, key) {
            (None, None) => None,
            (Some(cert), Some(key)) => {
                // `consul tls` writes keys in a form that reqwest does not take.
                let key = openssl::pkey::PKey::private_key_from_pem_passphrase(key.as_bytes(), b"")
                    .ok()
                    .context("`key` is not an unencrypted key in PEM")?;
                Some(
                    Identity::from_pkcs8_pem(cert.as_bytes(), &key.private_key_to_pem_pkcs8()?)
                        .context("`cert` is not a certificate in PEM")?,
                )
            }
            _ => bail!("a client certificate needs both `cert` and `key`"),
        };
        Ok(Tls { authorities, identity, server_name })
    }
}

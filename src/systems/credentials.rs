//! What a client presents to a cluster that checks who it is: a token, and TLS.

use std::net::SocketAddr;

use anyhow::{Context, Result, bail, ensure};
use openssl::pkey::PKey;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Certificate, ClientBuilder, Identity};

#[derive(Clone, Default)]
pub(crate) struct Credentials {
    pub token: Option<String>,
    /// The header that carries the token.
    pub(super) headers: HeaderMap,
    pub(super) tls: Option<Tls>,
}

#[derive(Clone)]
pub(crate) struct Tls {
    /// The authorities to trust. Without them, those of this machine are trusted.
    authorities: Option<Vec<Certificate>>,
    identity: Option<Identity>,
    /// The name in the servers' certificates, if those do not hold the servers' addresses.
    server_name: Option<String>,
}

impl Credentials {
    pub fn new(token_header: &str, token: Option<String>, tls: Option<Tls>) -> Result<Credentials> {
        let mut headers = HeaderMap::new();
        if let Some(token) = &token {
            let value = HeaderValue::from_str(token).ok().filter(|value| !value.is_empty());
            let mut value = value.context("a token is one line of plain text")?;
            value.set_sensitive(true);
            headers.insert(HeaderName::try_from(token_header)?, value);
        }
        Ok(Credentials { token, headers, tls })
    }
}

impl Tls {
    /// `ca`, `cert` and `key` are in PEM.
    pub fn new(
        ca: Option<&str>,
        cert: Option<&str>,
        key: Option<&str>,
        server_name: Option<String>,
    ) -> Result<Tls> {
        let authorities = ca.map(read_authorities).transpose()?;
        let identity = match (cert, key) {
            (Some(cert), Some(key)) => Some(read_identity(cert, key)?),
            (None, None) => None,
            (Some(_), None) | (None, Some(_)) => {
                bail!("a client certificate needs both `cert` and `key`")
            }
        };
        Ok(Tls { authorities, identity, server_name })
    }

    /// Sets up a client for the server at `address`.
    pub(super) fn configure(
        &self,
        mut client: ClientBuilder,
        address: SocketAddr,
    ) -> ClientBuilder {
        if let Some(authorities) = &self.authorities {
            client = client.tls_certs_only(authorities.clone());
        }
        if let Some(identity) = &self.identity {
            client = client.identity(identity.clone());
        }
        if let Some(name) = &self.server_name {
            client = client.resolve(name, address);
        }
        client
    }

    /// The URL by which such a client reaches the server at `address`.
    pub(super) fn url(&self, address: SocketAddr) -> String {
        match &self.server_name {
            Some(name) => format!("https://{name}:{}", address.port()),
            None => format!("https://{address}"),
        }
    }
}

fn read_authorities(pem: &str) -> Result<Vec<Certificate>> {
    let authorities = Certificate::from_pem_bundle(pem.as_bytes()).context("`ca` is not PEM")?;
    ensure!(!authorities.is_empty(), "`ca` holds no certificate in PEM");
    Ok(authorities)
}

fn read_identity(cert: &str, key: &str) -> Result<Identity> {
    // reqwest takes a key only as PKCS #8, and many tools write other forms.
    let key = PKey::private_key_from_pem_passphrase(key.as_bytes(), b"").ok();
    let key = key.context("`key` is not an unencrypted key in PEM")?.private_key_to_pem_pkcs8()?;
    Identity::from_pkcs8_pem(cert.as_bytes(), &key).context("`cert` is not a certificate in PEM")
}

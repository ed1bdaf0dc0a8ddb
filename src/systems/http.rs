//! HTTP for clients and probes: one request a call, and errors told apart by what they prove.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;

use super::Credentials;
use crate::history::client_errors::CANNOT_CONNECT;
use crate::workload::{OpError, Reply, written_number};

/// Shorter than any request's timeout, since only a failure to connect proves that nothing was sent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// Where connecting includes an SSH or TLS handshake.
const SLOW_CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const ERROR_CHARS: usize = 200;

/// One node's HTTP API.
#[derive(Clone)]
pub(crate) struct Api {
    http: reqwest::Client,
    /// Parsed once: parsing its host takes longer than the rest of a request's making.
    base: Url,
    /// The URL of the proxy that leads there, if it takes one.
    pub(super) tunnel: Option<String>,
    slow: bool,
    pub(super) timeout: Duration,
}

pub(super) struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub body: String,
}

impl Api {
    /// `tunnel` is the URL of a proxy that leads to `address`.
    pub fn new(
        address: SocketAddr,
        tunnel: Option<&str>,
        credentials: &Credentials,
        timeout: Duration,
    ) -> anyhow::Result<Api> {
        let slow = tunnel.is_some() || credentials.tls.is_some();
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .http1_only()
            .default_headers(credentials.headers.clone())
            .connect_timeout(if slow { SLOW_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT });
        if let Some(url) = tunnel {
            http = http.proxy(reqwest::Proxy::all(url)?);
        }
        let tunnel = tunnel.map(String::from);
        let Some(tls) = credentials.tls.clone() else {
            // Loading the system's certificates takes longer than starting etcd.
            return Ok(Api {
                http: http.tls_certs_only([]).build()?,
                base: format!("http://{address}").parse()?,
                tunnel,
                slow,
                timeout,
            });
        };
        if let Some(authorities) = tls.authorities {
            http = http.tls_certs_only(authorities);
        }
        if let Some(identity) = tls.identity {
            http = http.identity(identity);
        }
        let mut base = format!("https://{address}");
        if let Some(name) = tls.server_name {
            (http, base) =
                (http.resolve(&name, address), format!("https://{name}:{}", address.port()));
        }
        Ok(Api { http: http.build()?, base: base.parse()?, tunnel, slow, timeout })
    }

    /// Whether connecting takes a handshake, so that giving up on a connection is costly.
    pub fn is_slow_to_connect(&self) -> bool {
        self.slow
    }

    /// The same API and connections, with another timeout.
    pub fn with_timeout(&self, timeout: Duration) -> Api {
        Api { timeout, ..self.clone() }
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let (mut url, (path, query)) =
            (self.base.clone(), path.split_once('?').unwrap_or((path, "")));
        url.set_path(path);
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        self.http.request(method, url).timeout(self.timeout)
    }
}

pub(super) async fn send(request: RequestBuilder) -> Reply<Response> {
    read(request.send().await.map_err(trouble)?).await
}

pub(super) async fn read(mut response: reqwest::Response) -> Reply<Response> {
    let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
    let body = String::from_utf8_lossy(&response.bytes().await.map_err(trouble)?).into_owned();
    Ok(Response { status, headers, body })
}

pub(super) fn trouble(error: reqwest::Error) -> OpError {
    let cause = std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    match () {
        () if error.is_connect() => OpError::Refused(format!("{CANNOT_CONNECT}{cause}")),
        () if error.is_timeout() => OpError::Unknown("timeout".to_owned()),
        () => OpError::Unknown(cause),
    }
}

/// The replies which prove that a write was not applied. Any other leaves it in doubt.
pub(super) struct Refusals {
    pub statuses: &'static [u16],
    pub texts: &'static [&'static [&'static str]],
}

impl Response {
    /// What a reply that the caller has no meaning for proves.
    pub fn trouble(&self, refusals: &Refusals) -> OpError {
        let listed = refusals.texts.iter().copied().flatten().any(|text| self.body.contains(text));
        let refused = refusals.statuses.contains(&self.status) || (self.status >= 400 && listed);
        if refused { OpError::Refused(self.summary()) } else { self.unreadable() }
    }

    pub fn accepted(self) -> Reply<Response> {
        if (200..300).contains(&self.status) { Ok(self) } else { Err(self.unreadable()) }
    }

    pub fn unreadable(&self) -> OpError {
        OpError::Unknown(self.summary())
    }

    pub fn summary(&self) -> String {
        let parsed = serde_json::from_str::<serde_json::Value>(&self.body).unwrap_or_default();
        let text = parsed["message"].as_str().unwrap_or(&self.body);
        format!("{} {}", self.status, text.trim().chars().take(ERROR_CHARS).collect::<String>())
    }

    pub fn json<T: DeserializeOwned>(&self) -> Reply<T> {
        serde_json::from_str(&self.body).map_err(|_| self.unreadable())
    }

    /// A value that keelhaul wrote.
    pub fn number(&self, text: &str) -> Reply<u64> {
        written_number(text).ok_or_else(|| OpError::garbage(text, self.summary()))
    }

    pub fn base64_number(&self, text: &str) -> Reply<u64> {
        self.number(&from_base64(text).ok_or_else(|| self.unreadable())?)
    }
}

pub(super) fn from_base64(text: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&BASE64_STANDARD.decode(text).ok()?).into_owned())
}

pub(super) fn base64(text: impl ToString) -> String {
    BASE64_STANDARD.encode(text.to_string())
}

#[cfg(test)]
pub(super) fn reply(status: u16, body: &str) -> Response {
    Response { status, headers: HeaderMap::new(), body: body.to_owned() }
}

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    async fn ask(address: SocketAddr, timeout: Duration) -> Option<OpError> {
        send(
            Api::new(address, None, &Credentials::default(), timeout)
                .unwrap()
                .request(Method::PUT, "/"),
        )
        .await
        .err()
    }

    #[tokio::test]
    async fn only_a_failure_to_connect_is_a_refusal() {
        let mute = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = mute.local_addr().unwrap();
        assert_eq!(
            ask(address, Duration::from_millis(200)).await,
            Some(OpError::Unknown("timeout".into()))
        );
        // The listener keeps the port from others, and holds it on one loopback address only.
        let closed = SocketAddr::from(([127, 0, 0, 2], address.port()));
        assert!(matches!(ask(closed, Duration::from_secs(10)).await, Some(OpError::Refused(_))));
    }
}

//! HTTP for clients and probes. A call is one request, and an error says what it proves.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Url};
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use crate::history::client_errors::{CANNOT_CONNECT, TIMEOUT};
use crate::workload::{OpError, Reply, written_number};

/// This is shorter than any request's timeout, because only a failure to connect proves that
/// nothing was sent.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);
/// The timeout where connecting includes an SSH or TLS handshake.
const SLOW_CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const ERROR_CHARS: usize = 200;

/// The way to one node's API.
#[derive(Clone)]
pub(crate) struct Api {
    http: reqwest::Client,
    /// The URL is parsed once, since parsing its host takes longer than making a whole request.
    base: Url,
    is_slow_to_connect: bool,
    pub(super) address: SocketAddr,
    /// The URL of the proxy that leads to the address, if one is needed.
    pub(super) tunnel: Option<String>,
    /// The token that `http` sends. A client program has to send it by itself.
    pub(super) token: Option<String>,
    pub(super) timeout: Duration,
}

pub(crate) struct Response {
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
        let is_slow_to_connect = tunnel.is_some() || credentials.tls.is_some();
        let mut builder = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .http1_only()
            .default_headers(credentials.headers.clone())
            .connect_timeout(connect_timeout(is_slow_to_connect));
        if let Some(url) = tunnel {
            builder = builder.proxy(reqwest::Proxy::all(url)?);
        }
        builder = match &credentials.tls {
            Some(tls) => tls.configure(builder, address),
            // Loading this machine's certificates takes longer than starting a server.
            None => builder.tls_certs_only([]),
        };
        let base = match &credentials.tls {
            Some(tls) => tls.url(address),
            None => format!("http://{address}"),
        };
        Ok(Api {
            http: builder.build()?,
            base: base.parse()?,
            is_slow_to_connect,
            address,
            tunnel: tunnel.map(String::from),
            token: credentials.token.clone(),
            timeout,
        })
    }

    /// Whether connecting takes a handshake, so that giving up on a connection is costly.
    pub fn is_slow_to_connect(&self) -> bool {
        self.is_slow_to_connect
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        connect_timeout(self.is_slow_to_connect)
    }

    /// The same API and connections, with another timeout.
    pub fn with_timeout(&self, timeout: Duration) -> Api {
        Api { timeout, ..self.clone() }
    }

    /// Whether a request gets neither a connection nor a reply in time.
    pub async fn is_unreachable(&self) -> bool {
        let sent = self.request(Method::GET, "/").timeout(SLOW_CONNECT_TIMEOUT).send().await;
        sent.is_err_and(|error| error.is_connect() || error.is_timeout())
    }

    /// `path` may end in a query.
    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let mut url = self.base.clone();
        url.set_path(path);
        url.set_query(Some(query).filter(|query| !query.is_empty()));
        self.http.request(method, url).timeout(self.timeout)
    }

    pub(super) async fn get(&self, path: &str) -> Reply<Response> {
        send(self.request(Method::GET, path)).await
    }

    pub(super) async fn put(&self, path: &str, body: impl ToString) -> Reply<Response> {
        send(self.request(Method::PUT, path).body(body.to_string())).await
    }

    pub(super) async fn delete(&self, path: &str) -> Reply<Response> {
        send(self.request(Method::DELETE, path)).await
    }
}

fn connect_timeout(is_slow_to_connect: bool) -> Duration {
    if is_slow_to_connect { SLOW_CONNECT_TIMEOUT } else { CONNECT_TIMEOUT }
}

pub(super) async fn send(request: RequestBuilder) -> Reply<Response> {
    read_response(request.send().await.map_err(transport_error)?).await
}

pub(super) async fn read_response(mut response: reqwest::Response) -> Reply<Response> {
    let status = response.status().as_u16();
    let headers = std::mem::take(response.headers_mut());
    let bytes = response.bytes().await.map_err(transport_error)?;
    Ok(Response { status, headers, body: String::from_utf8_lossy(&bytes).into_owned() })
}

/// What a request that got no reply proves.
pub(super) fn transport_error(error: reqwest::Error) -> OpError {
    let mut root_cause: &dyn Error = &error;
    while let Some(source) = root_cause.source() {
        root_cause = source;
    }
    if error.is_connect() {
        OpError::Refused(format!("{CANNOT_CONNECT}{root_cause}"))
    } else if error.is_timeout() {
        OpError::Unknown(TIMEOUT.to_owned())
    } else {
        OpError::Unknown(root_cause.to_string())
    }
}

/// The replies which prove that a write was not applied. Any other reply leaves it in doubt.
pub(crate) struct Refusals {
    pub statuses: &'static [u16],
    /// Lists of texts, each of which proves it in a reply with any error status.
    pub texts: &'static [&'static [&'static str]],
}

impl Response {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    pub fn require_success(self) -> Reply<Response> {
        if self.is_success() { Ok(self) } else { Err(self.unreadable()) }
    }

    /// The error for a reply that is no success. It is certain only if it is among the `refusals`.
    pub fn error(&self, refusals: &Refusals) -> OpError {
        let mut texts = refusals.texts.iter().copied().flatten();
        let has_text = self.status >= 400 && texts.any(|text| self.body.contains(text));
        if has_text || refusals.statuses.contains(&self.status) {
            OpError::Refused(self.summary())
        } else {
            self.unreadable()
        }
    }

    /// The error for a reply that proves nothing.
    pub fn unreadable(&self) -> OpError {
        OpError::Unknown(self.summary())
    }

    /// The status, and the start of the error message or else of the body.
    pub fn summary(&self) -> String {
        let parsed: serde_json::Value = serde_json::from_str(&self.body).unwrap_or_default();
        let text = parsed["message"].as_str().unwrap_or(&self.body);
        let start: String = text.trim().chars().take(ERROR_CHARS).collect();
        format!("{} {start}", self.status)
    }

    pub fn json<T: DeserializeOwned>(&self) -> Reply<T> {
        serde_json::from_str(&self.body).map_err(|_| self.unreadable())
    }

    /// Reads a stored value that was found in this reply. Clients write only numbers.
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

    async fn error_of_put(address: SocketAddr, timeout: Duration) -> Option<OpError> {
        let api = Api::new(address, None, &Credentials::default(), timeout).unwrap();
        api.put("/", "").await.err()
    }

    #[tokio::test]
    async fn only_a_failure_to_connect_is_a_refusal() {
        let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = never_answers.local_addr().unwrap();
        let error = error_of_put(address, Duration::from_millis(200)).await;
        assert_eq!(error, Some(OpError::Unknown("timeout".into())));

        // The listener keeps its port from other programs, and takes only one loopback address.
        let closed = SocketAddr::from(([127, 0, 0, 2], address.port()));
        let error = error_of_put(closed, Duration::from_secs(10)).await;
        assert!(matches!(error, Some(OpError::Refused(_))));
    }
}

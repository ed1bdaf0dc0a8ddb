//! One connection to a NATS server, which sends requests and reads JetStream's replies.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, Ordering};

use async_nats::connection::State;
use async_nats::{Auth, AuthError, Client, ConnectOptions, HeaderMap, Message, RequestErrorKind};
use serde_json::Value;

use crate::systems::drivers::wire::{Login, WireError};

pub(super) struct NatsLink(Client);

impl NatsLink {
    pub async fn open(address: SocketAddr, login: &Login) -> Result<NatsLink, WireError> {
        let mut credentials = Auth::new();
        credentials.username.clone_from(&login.user);
        credentials.password.clone_from(&login.password);
        // The crate always tries to connect again, and would then send what it had queued. It has
        // no switch for that, so only the first connection is given a login.
        let has_logged_in = AtomicBool::new(false);
        let log_in_once = move |_nonce| {
            std::future::ready(match has_logged_in.swap(true, Ordering::Relaxed) {
                false => Ok(credentials.clone()),
                true => Err(AuthError::new("keelhaul never connects again")),
            })
        };
        let options = ConnectOptions::with_auth_callback(log_in_once)
            .max_reconnects(1)
            .ignore_discovered_servers()
            // The workload's own timeout is the only one.
            .request_timeout(None);
        let connected = options.connect(format!("nats://{address}")).await;
        connected.map(NatsLink).map_err(|error| WireError::Connection(error.to_string()))
    }

    pub fn is_closed(&self) -> bool {
        self.0.connection_state() != State::Connected
    }

    pub fn server_name(&self) -> String {
        self.0.server_info().server_name
    }

    pub async fn request(
        &self,
        subject: String,
        headers: HeaderMap,
        body: String,
    ) -> Result<Message, WireError> {
        let reply = self.0.request_with_headers(subject, headers, body.into()).await;
        reply.map_err(|error| match error.kind() {
            RequestErrorKind::NoResponders => WireError::Server("503 no responders".to_owned()),
            RequestErrorKind::TimedOut
            | RequestErrorKind::InvalidSubject
            | RequestErrorKind::MaxPayloadExceeded
            | RequestErrorKind::Other => WireError::Connection(error.to_string()),
        })
    }

    /// A request that JetStream answers with JSON. Its errors begin with their code, such as 10071.
    pub async fn call(
        &self,
        subject: String,
        headers: HeaderMap,
        body: String,
    ) -> Result<Value, WireError> {
        let message = self.request(subject, headers, body).await?;
        let reply: Value = serde_json::from_slice(&message.payload)
            .map_err(|error| WireError::Connection(format!("the reply is no JSON: {error}")))?;
        let Some(error) = reply.get("error") else { return Ok(reply) };
        let description = error["description"].as_str().unwrap_or_default();
        Err(WireError::Server(format!("{} {description}", error["err_code"])))
    }
}

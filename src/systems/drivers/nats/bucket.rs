//! The operations on a key-value bucket, which is a stream with a subject for each key.
//!
//! The crate's own key-value client is not used. It chooses the kind of read by itself, and some
//! of its calls send several requests.

use std::net::SocketAddr;

use async_nats::header::{NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, NATS_SEQUENCE};
use async_nats::{HeaderMap, StatusCode};
use async_trait::async_trait;
use serde_json::{Value, json};

use super::link::NatsLink;
use crate::systems::drivers::wire::{Connection, Login, Statements, WireError, register_value};
use crate::systems::http::from_base64;
use crate::workload::{CasOutcome, Listing, Op, OpError, OpResult, Reply, Versioned, unsupported};

/// The read mode in which the stream's leader answers.
pub(super) const LEADER_READS: &str = "leader";
/// The read mode in which any replica answers.
pub(super) const DIRECT_READS: &str = "direct";

/// How JetStream's error for a subject with no message begins.
const NO_MESSAGE: &str = "10037 ";

pub(super) struct Bucket {
    link: NatsLink,
    name: String,
}

/// The latest message on a key's subject.
struct Entry {
    text: String,
    revision: u64,
}

#[async_trait]
impl Connection for Bucket {
    async fn open(address: SocketAddr, login: &Login) -> Result<Bucket, WireError> {
        let name = login.database.clone().unwrap_or_default();
        Ok(Bucket { link: NatsLink::open(address, login).await?, name })
    }

    fn is_closed(&mut self) -> bool {
        self.link.is_closed()
    }

    /// `text` is a subject, and after a space the request's body. The reply gains the field
    /// `server`, since it may come from another server than the one that was asked.
    async fn query(&mut self, text: &str) -> Result<String, WireError> {
        let text = text.trim();
        let (subject, body) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let mut reply = self.link.call(subject.into(), HeaderMap::new(), body.into()).await?;
        if let Some(fields) = reply.as_object_mut() {
            fields.insert("server".to_owned(), self.link.server_name().into());
        }
        Ok(reply.to_string())
    }

    async fn perform(&mut self, op: Op<'_>, statements: &Statements) -> Reply<OpResult> {
        let subject = |key: &str| format!("$KV.{}.{}", self.name, statements.stored_name(key));
        let meaning = |error: WireError| statements.meaning_of(&error);
        match op {
            Op::Read { key } => {
                let entry = match statements.mode == DIRECT_READS {
                    true => self.get_directly(&subject(key)).await,
                    false => self.get_from_leader(&subject(key)).await,
                };
                let entry = entry.map_err(meaning)?;
                let version = entry.as_ref().map_or(0, |entry| entry.revision);
                let value = register_value(entry.map(|entry| entry.text))?;
                Ok(Versioned { value, version }.into())
            }
            Op::Write { key, value } => {
                self.put(subject(key), value, None).await.map(OpResult::from).map_err(meaning)
            }
            Op::Cas { key, expected, value } => {
                match self.put(subject(key), value, Some(expected.version)).await {
                    Ok(()) => Ok(CasOutcome::Applied.into()),
                    Err(error) if statements.is_mismatch(&error) => Ok(CasOutcome::Mismatch.into()),
                    Err(error) => Err(meaning(error)),
                }
            }
            Op::List { prefix, .. } => self.list(prefix, statements).await.map(OpResult::from),
            Op::Delete { .. }
            | Op::Txn { .. }
            | Op::Append { .. }
            | Op::Transfer { .. }
            | Op::Balances { .. }
            | Op::Lease(_) => unsupported(),
        }
    }
}

impl Bucket {
    /// Calls JetStream's API about the bucket's stream.
    async fn call(&self, action: &str, body: Value) -> Result<Value, WireError> {
        let subject = format!("$JS.API.{action}.KV_{}", self.name);
        self.link.call(subject, HeaderMap::new(), body.to_string()).await
    }

    async fn put(
        &self,
        subject: String,
        value: u64,
        revision: Option<u64>,
    ) -> Result<(), WireError> {
        let mut headers = HeaderMap::new();
        if let Some(revision) = revision {
            headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, revision.to_string());
        }
        let reply = self.link.call(subject, headers, value.to_string()).await?;
        reply["seq"].as_u64().map(drop).ok_or_else(|| unreadable(&reply))
    }

    async fn get_from_leader(&self, subject: &str) -> Result<Option<Entry>, WireError> {
        let reply = match self.call("STREAM.MSG.GET", json!({"last_by_subj": subject})).await {
            Err(WireError::Server(error)) if error.starts_with(NO_MESSAGE) => return Ok(None),
            other => other?,
        };
        let message = &reply["message"];
        let text = from_base64(message["data"].as_str().unwrap_or_default());
        let found = text.zip(message["seq"].as_u64()).ok_or_else(|| unreadable(&reply))?;
        Ok(Some(Entry { text: found.0, revision: found.1 }))
    }

    async fn get_directly(&self, subject: &str) -> Result<Option<Entry>, WireError> {
        let subject = format!("$JS.API.DIRECT.GET.KV_{}.{subject}", self.name);
        let message = self.link.request(subject, HeaderMap::new(), String::new()).await?;
        if message.status == Some(StatusCode::NOT_FOUND) {
            return Ok(None);
        }
        if let Some(status) = message.status {
            let description = message.description.unwrap_or_default();
            return Err(WireError::Server(format!("{status} {description}")));
        }
        let header = message.headers.as_ref().and_then(|headers| headers.get(NATS_SEQUENCE));
        let revision = header.and_then(|header| header.as_str().parse().ok());
        let revision = revision.ok_or_else(|| unreadable("a message with no sequence number"))?;
        Ok(Some(Entry { text: String::from_utf8_lossy(&message.payload).into_owned(), revision }))
    }

    async fn list(&self, prefix: &str, statements: &Statements) -> Reply<Listing> {
        let filter = json!({"subjects_filter": format!("$KV.{}.>", self.name)});
        let reply = self.call("STREAM.INFO", filter).await;
        let reply = reply.map_err(|error| statements.meaning_of(&error))?;
        // While the stream has no leader, any replica answers with what it has.
        if reply["cluster"].is_object() && !reply["cluster"]["leader"].is_string() {
            return Err(OpError::Refused("the stream has no leader".to_owned()));
        }
        let subjects = reply["state"]["subjects"].as_object();
        let count = subjects.map_or(0, |subjects| subjects.len() as u64);
        if reply["total"].as_u64() > Some(count) {
            let why = format!("the bucket has more than the {count} keys that one reply lists");
            return Err(OpError::Refused(why));
        }
        Ok(statements.listing(prefix, subjects.into_iter().flat_map(|subjects| subjects.keys())))
    }
}

fn unreadable(reply: impl std::fmt::Display) -> WireError {
    WireError::Connection(format!("cannot read the reply: {reply}"))
}

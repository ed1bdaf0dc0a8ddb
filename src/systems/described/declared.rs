//! A client that is declared as HTTP requests.

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use minijinja::Value;
use toml::Spanned;

use super::Described;
use super::exchange::{Answer, text};
use super::file::{self, Exchange};
use super::templates::{Use, Variables, variables};
use crate::systems::Node;
use crate::workload::{
    CasOutcome, Client, Listing, Op, OpError, OpResult, Reply, Versioned, unsupported,
    written_number,
};

pub(super) struct Declared {
    system: &'static Described,
    operations: &'static file::Client,
    node: Node,
    prefix: String,
    variables: Variables,
    latest: Mutex<Option<String>>,
}

impl Declared {
    pub fn new(system: &'static Described, node: &Node, prefix: String) -> Declared {
        let variables = variables(&system.file, &node.cluster, node.place, Use::Request);
        Declared {
            system,
            operations: system.file.client.get_ref(),
            node: node.clone(),
            prefix,
            variables,
            latest: Mutex::default(),
        }
    }

    async fn ask(
        &self,
        declared: &'static Option<Spanned<Exchange>>,
        key: &str,
        more: &[(&'static str, Value)],
    ) -> Reply<Answer> {
        let Some(declared) = declared else { return unsupported() };
        let (mut variables, key) =
            (self.variables.clone(), Value::from(format!("{}{key}", self.prefix)));
        variables.extend(more.iter().cloned().chain([("prefix", key.clone()), ("key", key)]));
        let answer = self.system.exchange(&self.node, declared.get_ref(), &variables).await?;
        let told = format!(
            "{}: {} gave {}",
            self.system.place(declared),
            answer.asked.trim(),
            answer.response.summary()
        );
        *self.latest.lock().unwrap_or_else(PoisonError::into_inner) = Some(told);
        Ok(answer)
    }
}

#[async_trait]
impl Client for Declared {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Txn(_) | Op::Lease(_) => unsupported(),
        }
    }

    fn lists_own_copy(&self) -> bool {
        let Some(list) = self.operations.list.as_ref().map(Spanned::get_ref) else { return false };
        list.request.iter().chain(&list.body).any(|text| self.system.templates.uses(text, "own"))
    }

    fn last_exchange(&self) -> Option<String> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Declared {
    async fn read(&self, key: &str) -> Reply<Versioned> {
        let answer = self.ask(&self.operations.read, key, &[]).await?;
        let version =
            answer.declared.version.as_ref().map(|pointer| answer.number(pointer)).transpose();
        if answer.is(&answer.declared.absent) {
            return Ok(Versioned { value: None, version: version.ok().flatten().unwrap_or(0) });
        }
        answer.ok()?;
        let pointer = answer.declared.value.as_ref();
        let held = match pointer {
            Some(pointer) => text(answer.value(pointer, "value")?),
            None => answer.response.body.clone(),
        };
        let hint = || match pointer {
            Some(pointer) => answer.finds_no(pointer, "number").to_string(),
            None => "the reply is not a number; give `value`, a pointer to it".to_owned(),
        };
        let held = answer.decoded(held).ok_or_else(|| OpError::Unknown(hint()))?;
        let value = written_number(held.trim()).ok_or_else(|| OpError::garbage(&held, hint()))?;
        Ok(Versioned { value: Some(value), version: version?.unwrap_or(0) })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        self.ask(&self.operations.write, key, &[("value", value.into())]).await?.ok()
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let more = [
            ("value", value.into()),
            ("old", expected.value.into()),
            ("version", expected.version.into()),
        ];
        let answer = self.ask(&self.operations.cas, key, &more).await?;
        if answer.is(&answer.declared.mismatch) {
            Ok(CasOutcome::Mismatch)
        } else {
            answer.ok().map(|()| CasOutcome::Applied)
        }
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        self.ask(&self.operations.delete, key, &[]).await?.ok()
    }

    async fn list(&self, prefix: &str, own: bool) -> Reply<Listing> {
        let answer = self.ask(&self.operations.list, prefix, &[("own", own.into())]).await?;
        let index =
            answer.declared.index.as_ref().map(|pointer| answer.number(pointer)).transpose();
        let Some(keys) =
            answer.declared.keys.as_ref().filter(|_| !answer.is(&answer.declared.absent))
        else {
            return Ok(Listing { index: index.ok().flatten().unwrap_or(0), ..Listing::default() });
        };
        answer.ok()?;
        let within = answer.declared.key.as_ref();
        let name = |item: &serde_json::Value| {
            let name = item
                .pointer(within.map_or("", |pointer| pointer.get_ref()))
                .and_then(|name| answer.decoded(name.as_str()?.to_owned()));
            name.ok_or_else(|| answer.finds_no(within.unwrap_or(keys), "names"))
        };
        let items =
            answer.value(keys, "list")?.as_array().ok_or_else(|| answer.finds_no(keys, "list"))?;
        Ok(super::listing(
            items.iter().map(name).collect::<Reply<_>>()?,
            &format!("{}{prefix}", self.prefix),
            index?.unwrap_or(0),
        ))
    }
}

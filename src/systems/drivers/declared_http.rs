//! The driver `http`, whose requests are declared in the system's file.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use minijinja::Value;
use parking_lot::Mutex;
use toml::Spanned;

use super::driver::{ClientSetup, Driver, DriverStores};
use super::key_space::{KeySpace, delete_all};
use crate::systems::cluster::ServerNode;
use crate::systems::config::plain_text;
use crate::systems::exchange::{self, Answer};
use crate::systems::file::{ClientSection, Exchange, FileError, SystemFile, require};
use crate::systems::parsed_file::ParsedFile;
use crate::systems::templates::{Destination, Variables, node_variables};
use crate::workload::{
    CasOutcome, Client, Listing, Op, OpError, OpResult, Reply, Versioned, unsupported,
    written_number,
};

pub(super) struct HttpDriver;

#[async_trait]
impl Driver for HttpDriver {
    fn name(&self) -> &'static str {
        "http"
    }

    fn stores(&self, file: &SystemFile) -> Result<DriverStores, FileError> {
        let client = file.client.get_ref();
        if let Some(program) = &client.program {
            return Err(FileError::invalid(program, "a `program` needs driver = \"program\""));
        }
        let mut abilities = Vec::new();
        for operation in client.operations() {
            let name = operation.name;
            let Some(declared) = operation.exchange else {
                let why = format!(
                    "a client needs a `program`, or else [client.{name}]; or name a `driver`"
                );
                require(operation.ability.is_some(), &file.client, &why)?;
                continue;
            };
            Exchange::validate(declared, operation.keys)?;
            if let Some(needed) = operation.keys.first() {
                let is_given = declared.get_ref().given_keys().contains(needed);
                require(is_given, declared, &format!("[client.{name}] needs `{needed}`"))?;
            }
            abilities.extend(operation.ability);
        }
        Ok(DriverStores::FromFile(abilities))
    }

    fn client(&self, setup: &ClientSetup) -> Arc<dyn Client> {
        Arc::new(DeclaredClient::new(setup, KeySpace::of_run(setup.prefix)))
    }

    async fn purge(&self, setup: &ClientSetup<'_>) -> Reply<()> {
        delete_all(&DeclaredClient::new(setup, KeySpace::beginning_with(setup.prefix))).await
    }
}

struct DeclaredClient {
    file: &'static ParsedFile,
    operations: &'static ClientSection,
    node: ServerNode,
    keys: KeySpace,
    /// The variables that are the same for every request.
    variables: Variables,
    last_exchange: Mutex<Option<String>>,
}

#[async_trait]
impl Client for DeclaredClient {
    async fn invoke(&self, op: Op<'_>) -> Reply<OpResult> {
        match op {
            Op::Read { key } => self.read(key).await.map(OpResult::from),
            Op::Write { key, value } => self.write(key, value).await.map(OpResult::from),
            Op::Cas { key, expected, value } => {
                self.cas(key, expected, value).await.map(OpResult::from)
            }
            Op::Delete { key } => self.delete(key).await.map(OpResult::from),
            Op::List { prefix, own_copy } => self.list(prefix, own_copy).await.map(OpResult::from),
            Op::Txn { .. }
            | Op::Append { .. }
            | Op::Transfer { .. }
            | Op::Balances { .. }
            | Op::Lease(_) => unsupported(),
        }
    }

    fn lists_own_copy(&self) -> bool {
        let Some(list) = self.operations.list.as_ref().map(Spanned::get_ref) else { return false };
        let mut templates = list.request.iter().chain(&list.body);
        templates.any(|template| self.file.templates.request_uses(template, "own"))
    }

    fn last_exchange(&self) -> Option<String> {
        self.last_exchange.lock().clone()
    }
}

impl DeclaredClient {
    fn new(setup: &ClientSetup, keys: KeySpace) -> DeclaredClient {
        let ClientSetup { file, node, .. } = *setup;
        let mut variables =
            node_variables(&file.keys, &node.cluster, node.id, Destination::Request);
        variables.insert("store", setup.store.into());
        variables.insert("mode", setup.mode.into());
        DeclaredClient {
            file,
            operations: file.keys.client.get_ref(),
            node: node.clone(),
            keys,
            variables,
            last_exchange: Mutex::default(),
        }
    }

    fn stored_name(&self, key: &str) -> Value {
        self.keys.stored_name(key).into()
    }

    async fn send(
        &self,
        declared: &'static Option<Spanned<Exchange>>,
        arguments: &[(&'static str, Value)],
    ) -> Reply<Answer<'static>> {
        let Some(declared) = declared else { return unsupported() };
        let mut variables = self.variables.clone();
        variables.extend(arguments.iter().cloned());
        let answer =
            exchange::perform(self.file, &self.node, declared.get_ref(), &variables).await?;
        *self.last_exchange.lock() = Some(format!(
            "{}: {} gave {}",
            self.file.place(declared),
            answer.request.trim(),
            answer.response.summary()
        ));
        Ok(answer)
    }

    async fn read(&self, key: &str) -> Reply<Versioned> {
        let answer = self.send(&self.operations.read, &[("key", self.stored_name(key))]).await?;
        let declared = answer.declared;
        let version = declared.version.as_ref().map_or(Ok(0), |pointer| answer.number(pointer));
        if answer.is_among(&declared.absent) {
            return Ok(Versioned { value: None, version: version.unwrap_or(0) });
        }
        answer.require_ok()?;
        let encoded = match &declared.value {
            Some(pointer) => plain_text(answer.value(pointer, "value")?),
            None => answer.response.body.clone(),
        };
        let hint = || match &declared.value {
            Some(pointer) => answer.finds_no(pointer, "number").to_string(),
            None => "the reply is not a number; give `value`, a pointer to it".to_owned(),
        };
        let text = answer.decode(encoded).ok_or_else(|| OpError::Unknown(hint()))?;
        let value = written_number(text.trim()).ok_or_else(|| OpError::garbage(&text, hint()))?;
        Ok(Versioned { value: Some(value), version: version? })
    }

    async fn write(&self, key: &str, value: u64) -> Reply<()> {
        let arguments = [("key", self.stored_name(key)), ("value", value.into())];
        self.send(&self.operations.write, &arguments).await?.require_ok()
    }

    async fn cas(&self, key: &str, expected: Versioned, value: u64) -> Reply<CasOutcome> {
        let arguments = [
            ("key", self.stored_name(key)),
            ("value", value.into()),
            ("old", expected.value.into()),
            ("version", expected.version.into()),
        ];
        let answer = self.send(&self.operations.cas, &arguments).await?;
        if answer.is_among(&answer.declared.mismatch) {
            return Ok(CasOutcome::Mismatch);
        }
        answer.require_ok()?;
        Ok(CasOutcome::Applied)
    }

    async fn delete(&self, key: &str) -> Reply<()> {
        self.send(&self.operations.delete, &[("key", self.stored_name(key))]).await?.require_ok()
    }

    async fn list(&self, prefix: &str, own_copy: bool) -> Reply<Listing> {
        let arguments = [("prefix", self.stored_name(prefix)), ("own", own_copy.into())];
        let answer = self.send(&self.operations.list, &arguments).await?;
        let declared = answer.declared;
        let index = declared.index.as_ref().map_or(Ok(0), |pointer| answer.number(pointer));
        if answer.is_among(&declared.absent) {
            return Ok(Listing { index: index.unwrap_or(0), entries: BTreeMap::new() });
        }
        answer.require_ok()?;

        let Some(list_pointer) = &declared.keys else { return unsupported() };
        let items = answer.value(list_pointer, "list")?.as_array();
        let items = items.ok_or_else(|| answer.finds_no(list_pointer, "list"))?;
        let name_pointer = declared.key.as_ref();
        let mut entries = BTreeMap::new();
        for item in items {
            let name = item.pointer(name_pointer.map_or("", |pointer| pointer.get_ref()));
            let Some(name) = name.and_then(|name| answer.decode(name.as_str()?.to_owned())) else {
                return Err(answer.finds_no(name_pointer.unwrap_or(list_pointer), "names"));
            };
            entries.extend(self.keys.key_under(prefix, &name).map(|key| (key, 0)));
        }
        Ok(Listing { index: index?, entries })
    }
}

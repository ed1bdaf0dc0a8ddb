//! A system that is defined by a TOML file, and then tested through the same seams as any other.

mod commands;
mod declared;
mod exchange;
mod file;
mod program;
mod template_errors;
mod templates;
mod validate;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use toml::Spanned;

use super::{
    Cluster, Config, Launch, Membership, Node, ReadMode, Role, Store, System, SystemSpec, Version,
    View,
};
use crate::config_error::Problem;
use crate::logs::LogFormat;
use crate::nemesis::Request;
use crate::workload::{Client, Listing, Reply};
use exchange::Answer;
use file::{File, Text};
use templates::{Templates, Use, Variables};
pub(crate) use validate::{Flaw, is_name};

pub(crate) struct Described {
    /// What to call its file.
    pub label: String,
    pub source: String,
    pub about: SystemSpec,
    file: File,
    templates: Templates,
}

/// A file is read once and needed to the end, so it is leaked, and is then like a built-in system.
fn keep(text: &str) -> &'static str {
    text.to_owned().leak()
}

fn place(label: &str, source: &str, at: usize) -> String {
    format!("{label}, line {}", 1 + source[..at].matches('\n').count())
}

fn listing(keys: Vec<String>, prefix: &str, index: u64) -> Listing {
    let entries = keys.iter().filter_map(|key| Some((key.split_once(prefix)?.1.to_owned(), 0)));
    Listing { index, entries: entries.collect() }
}

impl Described {
    pub fn parse(label: &str, source: &str) -> Result<&'static Described, Flaw> {
        let invalid = |error: toml::de::Error| {
            Flaw(error.span().unwrap_or_default(), Problem::Invalid(error.message().to_owned()))
        };
        let file: File = toml::from_str(source).map_err(invalid)?;
        validate::file(&file)?;
        let logs =
            LogFormat::parse(label, source).map_err(|(span, problem)| Flaw(span, problem))?;
        let about = about(&file, logs);
        let templates = Templates::compile(&file, source)?;
        Ok(Box::leak(Box::new(Described {
            label: label.to_owned(),
            source: source.to_owned(),
            about,
            file,
            templates,
        })))
    }

    pub fn system(&'static self) -> &'static dyn System {
        Box::leak(Box::new(self))
    }

    /// `config` is the scenario's.
    pub fn validate_templates(&self, config: &Config) -> Result<(), Flaw> {
        self.templates.validate(&self.file, &self.source, config)
    }

    /// Each upload's name, its path, and where that is written.
    pub fn uploads(&self) -> impl Iterator<Item = (&str, &str, Range<usize>)> {
        self.file
            .upload
            .iter()
            .map(|(name, path)| (name.as_str(), path.get_ref().as_str(), path.span()))
    }

    /// The words of a client that is a program, and where they are written.
    pub fn program(&self) -> Option<(&[String], Range<usize>)> {
        self.file
            .client
            .get_ref()
            .program
            .as_ref()
            .map(|words| (&words.get_ref()[..], words.span()))
    }

    /// The other files that such a client needs, and where each is written.
    pub fn client_files(&self) -> impl Iterator<Item = (&str, Range<usize>)> {
        self.file.client.get_ref().files.iter().map(|name| (name.get_ref().as_str(), name.span()))
    }

    fn place<T>(&self, at: &Spanned<T>) -> String {
        place(&self.label, &self.source, at.span().start)
    }

    fn render(&self, text: &Text, to: Use, variables: &Variables) -> Result<String> {
        self.templates
            .render(text, to, variables)
            .map_err(|error| anyhow!("{}: {}", self.place(text), error.kind()))
    }
}

fn about(file: &File, logs: LogFormat) -> SystemSpec {
    let (name, client) = (keep(file.name.get_ref()), file.client.get_ref());
    let declared =
        client.operations().into_iter().filter_map(|(_, declared, ability)| declared.and(ability));
    let abilities: Vec<_> = declared
        .chain(client.abilities.iter().flat_map(|listed| listed.get_ref().clone()))
        .collect();
    let reads = vec![ReadMode { name: "default", caveat: client.stale_reads.as_deref().map(keep) }];
    let store = Store {
        name: "kv",
        since: Version(0, 0, 0),
        abilities: abilities.leak(),
        reads: reads.leak(),
        fork_bug: None,
    };
    let mut peer_ports: Vec<_> =
        file.peer_ports.iter().map(|(name, port)| (keep(name), port.get())).collect();
    if peer_ports.is_empty() {
        peer_ports.push(("api", file.api_port.get()));
    }
    SystemSpec {
        name,
        title: file.title.as_deref().map_or(name, keep),
        api_port: file.api_port.get(),
        peer_ports: peer_ports.leak(),
        stores: vec![store].leak(),
        logs: Some(Box::leak(Box::new(logs))),
        has_leader: file.role.is_some(),
        leader_only: client.leader_only,
        client_is_program: client.program.is_some(),
        on: file.on.as_ref().map(|on| keep(on.get_ref())),
        write_ahead_log: Vec::from_iter(file.write_ahead_log.as_deref().map(keep)).leak(),
        membership: if file.membership.is_some() {
            Membership::WipedOrKept
        } else {
            Membership::Fixed
        },
        patience: file
            .ready_within
            .unwrap_or(SystemSpec::USUAL.patience)
            .min(Duration::from_secs(3600)),
        ..SystemSpec::USUAL
    }
}

fn view(answer: &Answer, mut view: View) -> Reply<View> {
    let declared = answer.declared;
    if let Some(leads) = &declared.leads {
        let leads = answer
            .value(leads, "boolean")?
            .as_bool()
            .ok_or_else(|| answer.finds_no(leads, "boolean"))?;
        view.leader = Some(if leads { view.id.clone() } else { View::WHOEVER.to_owned() });
    }
    if let Some((id, leader)) = declared.id.as_ref().zip(declared.leader.as_ref()) {
        view.id = exchange::text(answer.value(id, "id")?);
        // With no leader, many systems leave the field out.
        let named = answer.value(leader, "leader").map(exchange::text);
        view.doubt = named.as_ref().err().map(ToString::to_string);
        view.leader = named.ok().filter(|leader| !leader.is_empty());
    }
    view.role = match &view.leader {
        Some(leader) if *leader == view.id => Role::Leader,
        Some(_) => Role::Follower,
        None => Role::Candidate,
    };
    if let Some(pointer) = &declared.term {
        let term = answer.number(pointer);
        let term = if view.role == Role::Leader { Some(term?) } else { term.ok() };
        view.term = term.and_then(|term| u32::try_from(term).ok()?.try_into().ok());
    }
    Ok(view)
}

#[async_trait]
impl System for &'static Described {
    fn about(&self) -> &'static SystemSpec {
        &self.about
    }

    fn launch(&self, cluster: &Cluster, node: usize) -> Result<Launch> {
        self.launching(cluster, node)
    }

    async fn initialise(&self, nodes: &[Node]) -> Result<Option<String>> {
        self.initialising(nodes).await
    }

    fn client(&self, node: &Node, prefix: &str, _: &Store, _: &ReadMode) -> Arc<dyn Client> {
        // Letters, digits and hyphens fit in any path, query, JSON or SQL.
        let prefix = prefix.replace('/', "-") + "-";
        match self.program() {
            Some(_) => Arc::new(program::Program::new(self, node, prefix)),
            None => Arc::new(declared::Declared::new(self, node, prefix)),
        }
    }

    async fn probe(&self, node: &Node) -> Reply<View> {
        let variables = templates::variables(&self.file, &node.cluster, node.place, Use::Request);
        let ask = async |declared: &'static Spanned<file::Exchange>| {
            let answer = self.exchange(node, declared.get_ref(), &variables).await?;
            let placed = |trouble| {
                crate::workload::OpError::Unknown(format!(
                    "{}: {} gave {trouble}",
                    self.place(declared),
                    answer.asked.trim()
                ))
            };
            answer.ok().map_err(placed).map(|()| answer)
        };
        if let Some(ready) = &self.file.ready {
            ask(ready).await?;
        }
        let ready = View {
            role: Role::Follower,
            id: node.placement().name.clone(),
            leader: None,
            term: None,
            voters: None,
            doubt: None,
        };
        match &self.file.role {
            Some(role) => view(&ask(role).await?, ready),
            None => Ok(ready),
        }
    }

    async fn ask(&self, via: &Node, request: Request, member: &Node) -> Reply<bool> {
        self.asking(via, request, member).await
    }

    fn election_timeout(&self, _: &Config) -> Duration {
        self.file.election_timeout.unwrap_or(Duration::from_secs(1)).min(Duration::from_secs(3600))
    }
}

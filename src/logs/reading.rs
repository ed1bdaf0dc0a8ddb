//! What a rule read from one line, before its names are resolved to nodes.

use std::net::SocketAddr;

use super::keys::Weight;
use crate::leadership::{Detail, Fact, Term};
use crate::version::Version;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Reading {
    pub fact: Option<Fact>,
    pub weight: Weight,
    /// The node heard from no leader for too long, and will call an election.
    pub is_timeout: bool,
    pub term: Option<Term>,
    pub detail: Detail,
    /// The node that wrote the line.
    pub own: NodeNames,
    /// The address at which that node, as it starts, expects its peers to reach it.
    pub advertised: Option<SocketAddr>,
    pub peer: NodeNames,
    /// Other nodes whose names the line ties together.
    pub members: Vec<NodeNames>,
    pub version: Option<Version>,
    /// The process or unit that a host's line is about.
    pub program: Option<String>,
}

/// The names by which a line knows a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct NodeNames {
    pub name: Option<String>,
    /// Its Raft address, with the port.
    pub address: Option<String>,
    pub id: Option<String>,
}

#[derive(Clone, Copy)]
pub(super) enum NameKind {
    Name,
    Address,
    Id,
}

impl NameKind {
    pub const ALL: [NameKind; 3] = [NameKind::Name, NameKind::Address, NameKind::Id];
}

impl NodeNames {
    pub fn get(&self, kind: NameKind) -> Option<&str> {
        match kind {
            NameKind::Name => self.name.as_deref(),
            NameKind::Address => self.address.as_deref(),
            NameKind::Id => self.id.as_deref(),
        }
    }

    /// Sets a name, unless one of that kind is known already.
    pub fn fill(&mut self, kind: NameKind, value: &str) {
        let slot = match kind {
            NameKind::Name => &mut self.name,
            NameKind::Address => &mut self.address,
            NameKind::Id => &mut self.id,
        };
        slot.get_or_insert_with(|| value.to_owned());
    }

    /// The names that are known.
    pub fn iter(&self) -> impl Iterator<Item = (NameKind, &str)> {
        NameKind::ALL.into_iter().filter_map(|kind| Some((kind, self.get(kind)?)))
    }

    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Whether both have a name of this kind, and the two differ.
    pub fn differs_from(&self, other: &NodeNames, kind: NameKind) -> bool {
        self.get(kind).zip(other.get(kind)).is_some_and(|(ours, theirs)| ours != theirs)
    }
}

impl Reading {
    /// How many things were read, to choose between ways of joining a wrapped line.
    pub fn completeness(&self) -> usize {
        let parts = [self.fact.is_some(), self.term.is_some(), self.version.is_some()];
        let nodes = self.members.iter().chain([&self.own, &self.peer]);
        parts.into_iter().filter(|&is_read| is_read).count()
            + nodes.flat_map(NodeNames::iter).count()
    }
}

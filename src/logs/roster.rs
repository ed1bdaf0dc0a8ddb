//! Working out which names, addresses and ids in a cluster's logs are the same node.

use rustc_hash::FxHashMap;

use super::reading::{NameKind, NodeNames};
use crate::ids::{NodeId, PerNode};
use crate::leadership::ObservedNode;

/// Each entry is a node as far as is known. Entries are merged when a line ties their names.
#[derive(Default)]
pub(super) struct Roster {
    entries: PerNode<RosterEntry>,
    /// One map for each [`NameKind`].
    by_name: [FxHashMap<String, NodeId>; 3],
}

#[derive(Default)]
struct RosterEntry {
    names: NodeNames,
    /// What to call the node if no line names it: its host, or its file.
    label: Option<String>,
    merged_into: Option<NodeId>,
}

impl Roster {
    /// None once there are more nodes than any cluster has.
    pub fn add(&mut self, label: Option<&str>) -> Option<NodeId> {
        let entry = NodeId::new(self.entries.len())?;
        self.entries.push(RosterEntry { label: label.map(String::from), ..Default::default() });
        Some(entry)
    }

    /// Adds a node that is known to be none of the others.
    pub fn add_distinct(&mut self, names: &NodeNames) -> Option<NodeId> {
        let entry = self.add(None)?;
        self.entries[entry].names = names.clone();
        for (kind, name) in names.iter() {
            self.by_name[kind as usize].entry(name.to_owned()).or_insert(entry);
        }
        Some(entry)
    }

    pub fn entries(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.entries.len()).filter_map(NodeId::new)
    }

    /// The entry that `entry` has been merged into, or else itself.
    pub fn root(&self, mut entry: NodeId) -> NodeId {
        while let Some(next) = self.entries[entry].merged_into {
            entry = next;
        }
        entry
    }

    fn names(&self, entry: NodeId) -> &NodeNames {
        &self.entries[self.root(entry)].names
    }

    fn entry_named(&self, kind: NameKind, name: &str) -> Option<NodeId> {
        self.by_name[kind as usize].get(name).copied()
    }

    pub fn is_named(&self, entry: NodeId) -> bool {
        self.names(entry).name.is_some()
    }

    /// Whether no line gives the node's name, address or id.
    pub fn is_anonymous(&self, entry: NodeId) -> bool {
        self.names(entry).is_empty()
    }

    /// The node whose name is the label of `entry`.
    pub fn namesake_of_label(&self, entry: NodeId) -> Option<NodeId> {
        self.entry_named(NameKind::Name, self.entries[self.root(entry)].label.as_deref()?)
    }

    /// The node that a line calls by `names`. It is added if it is new.
    pub fn resolve(&mut self, names: &NodeNames) -> Option<NodeId> {
        if names.is_empty() {
            return None;
        }
        // The address is tried first, since two nodes are least likely to share that.
        let known =
            [NameKind::Address, NameKind::Id, NameKind::Name].into_iter().find_map(|kind| {
                let entry = self.entry_named(kind, names.get(kind)?)?;
                Some(entry).filter(|_| !self.names(entry).differs_from(names, NameKind::Address))
            });
        let entry = known.or_else(|| self.add(None))?;
        Some(self.learn(entry, names))
    }

    /// Whether `names` must be those of another node than `entry`.
    pub fn contradicts(&self, entry: NodeId, names: &NodeNames) -> bool {
        let known = self.names(entry);
        let has_other_address = |other| known.differs_from(self.names(other), NameKind::Address);
        names.iter().any(|(kind, name)| {
            known.differs_from(names, kind)
                || self.entry_named(kind, name).is_some_and(has_other_address)
        })
    }

    /// Gives `entry` these names, merges it with the entries that had them, and returns the result.
    pub fn learn(&mut self, entry: NodeId, names: &NodeNames) -> NodeId {
        let mut entry = self.root(entry);
        for (kind, name) in names.iter() {
            if let Some(other) = self.entry_named(kind, name) {
                entry = self.merge(entry, self.root(other));
            } else {
                self.by_name[kind as usize].insert(name.to_owned(), entry);
            }
            self.entries[entry].names.fill(kind, name);
        }
        entry
    }

    /// Two addresses are two nodes, whatever else they share, so then `a` is returned as it is.
    fn merge(&mut self, a: NodeId, b: NodeId) -> NodeId {
        if a == b || self.names(a).differs_from(self.names(b), NameKind::Address) {
            return a;
        }
        let older = a.min(b);
        let pointer = RosterEntry { merged_into: Some(older), ..RosterEntry::default() };
        let newer = std::mem::replace(&mut self.entries[a.max(b)], pointer);
        let merged = &mut self.entries[older];
        for (kind, name) in newer.names.iter() {
            merged.names.fill(kind, name);
        }
        merged.label = merged.label.take().or(newer.label);
        older
    }

    pub fn describe(&self, entry: NodeId) -> ObservedNode {
        let RosterEntry { names, label, .. } = &self.entries[self.root(entry)];
        let host = names.address.as_deref().map(without_port);
        let name = names.name.as_deref().or(label.as_deref()).or(host).or(names.id.as_deref());
        ObservedNode { name: name.unwrap_or("unnamed").to_owned(), address: host.map(String::from) }
    }

    /// Describes `entries`, calling those that share a name by their addresses or ids instead.
    pub fn describe_apart(&self, entries: &PerNode<NodeId>) -> PerNode<ObservedNode> {
        let mut nodes: PerNode<ObservedNode> =
            entries.iter().map(|&entry| self.describe(entry)).collect();
        let mut uses = FxHashMap::<String, usize>::default();
        for node in &nodes {
            *uses.entry(node.name.clone()).or_default() += 1;
        }
        for (node, &entry) in nodes.iter_mut().zip(entries) {
            if uses[&node.name] > 1 {
                let names = self.names(entry);
                let numbered = || format!("{} #{}", node.name, entry.index() + 1);
                node.name = names.address.clone().or(names.id.clone()).unwrap_or_else(numbered);
            }
        }
        nodes
    }
}

fn without_port(address: &str) -> &str {
    address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
}

//! Working out which names, addresses and ids in a cluster's logs are the same node.

use std::collections::HashMap;

use super::Alias;
use crate::leadership::{NodeId, ObservedNode};

/// Name, address and id, in the order of [`Alias`].
type Names = [Option<String>; 3];

const ADDRESS: usize = 1;

#[derive(Default)]
pub(super) struct Roster {
    entries: Vec<Entry>,
    by_name: [HashMap<String, NodeId>; 3],
}

#[derive(Default)]
struct Entry {
    names: Names,
    /// What to call it if no line names it: its host, or its file.
    label: Option<String>,
    merged_into: Option<NodeId>,
}

fn parts<'a>(alias: &Alias<'a>) -> [Option<&'a str>; 3] {
    [alias.name, alias.address, alias.id]
}

impl Roster {
    /// None once there are more nodes than any cluster has.
    pub fn add(&mut self, label: Option<&str>) -> Option<NodeId> {
        let id = NodeId::new(self.entries.len())?;
        self.entries.push(Entry { label: label.map(String::from), ..Entry::default() });
        Some(id)
    }

    pub fn root(&self, mut node: NodeId) -> NodeId {
        while let Some(next) = self.entries[node.index()].merged_into {
            node = next;
        }
        node
    }

    fn names(&self, node: NodeId) -> &Names {
        &self.entries[self.root(node).index()].names
    }

    pub fn is_named(&self, node: NodeId) -> bool {
        self.names(node)[0].is_some()
    }

    /// The node that a line speaks of.
    pub fn resolve(&mut self, alias: &Alias) -> Option<NodeId> {
        // The address is tried first, as the hardest to share.
        let known = [ADDRESS, 2, 0].into_iter().find_map(|part| {
            let node = *self.by_name[part].get(parts(alias)[part]?)?;
            self.names(node)[ADDRESS]
                .as_deref()
                .zip(alias.address)
                .is_none_or(|(known, given)| known == given)
                .then_some(node)
        });
        let node = match known {
            Some(node) => node,
            None if alias.known() > 0 => self.add(None)?,
            None => return None,
        };
        Some(self.learn(node, alias))
    }

    /// Whether `alias` must be another node than `node`.
    pub fn contradicts(&self, node: NodeId, alias: &Alias) -> bool {
        let differ = |a: Option<&str>, b: Option<&str>| a.zip(b).is_some_and(|(a, b)| a != b);
        let names = self.names(node);
        parts(alias).into_iter().enumerate().any(|(part, given)| {
            let other = given
                .and_then(|given| self.by_name[part].get(given))
                .map(|&other| self.names(other));
            differ(names[part].as_deref(), given)
                || other.is_some_and(|other| {
                    differ(names[ADDRESS].as_deref(), other[ADDRESS].as_deref())
                })
        })
    }

    /// Gives `node` the names of `alias`, and merges it with the nodes that had them.
    pub fn learn(&mut self, node: NodeId, alias: &Alias) -> NodeId {
        let mut node = self.root(node);
        for (part, given) in parts(alias).into_iter().enumerate() {
            let Some(given) = given else { continue };
            match self.by_name[part].get(given) {
                Some(&other) => node = self.merge(node, self.root(other)),
                None => drop(self.by_name[part].insert(given.to_owned(), node)),
            }
            self.entries[node.index()].names[part].get_or_insert_with(|| given.to_owned());
        }
        node
    }

    /// Two addresses are two nodes, whatever else they share.
    fn merge(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let addresses = self.names(a)[ADDRESS].as_ref().zip(self.names(b)[ADDRESS].as_ref());
        if a == b || addresses.is_some_and(|(a, b)| a != b) {
            return a;
        }
        let (kept, gone) = (a.min(b), a.max(b));
        let merged = Entry { merged_into: Some(kept), ..Entry::default() };
        let gone = std::mem::replace(&mut self.entries[gone.index()], merged);
        let entry = &mut self.entries[kept.index()];
        for (name, other) in entry
            .names
            .iter_mut()
            .chain([&mut entry.label])
            .zip(gone.names.into_iter().chain([gone.label]))
        {
            *name = name.take().or(other);
        }
        kept
    }

    pub fn node(&self, node: NodeId) -> ObservedNode {
        let Entry { names: [name, address, id], label, .. } =
            &self.entries[self.root(node).index()];
        let host = address.as_deref().map(|address| {
            address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']'])
        });
        let name = name.as_deref().or(label.as_deref()).or(host).or(id.as_deref());
        ObservedNode { name: name.unwrap_or("unnamed").to_owned(), address: host.map(String::from) }
    }

    /// What tells a node from another of the same name.
    pub fn distinction(&self, node: NodeId) -> Option<&str> {
        let [_, address, id] = self.names(node);
        address.as_deref().or(id.as_deref())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }
}

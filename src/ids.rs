//! Typed places of a run's systems and nodes, and lists that only they can index.

use std::num::NonZeroU16;

use typed_index_collections::TiVec;

/// A system's place among those of a scenario.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SystemId(usize);

/// A node's place in its cluster. In a run that is also the place of its host.
///
/// It is never zero inside, so that an optional one takes two bytes: logs can give millions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(NonZeroU16);

/// A list with an entry for each system.
pub(crate) type PerSystem<T> = TiVec<SystemId, T>;
/// A list with an entry for each node.
pub(crate) type PerNode<T> = TiVec<NodeId, T>;

impl SystemId {
    /// The system that a scenario names first.
    pub const FIRST: SystemId = SystemId(0);
}

impl NodeId {
    pub const FIRST: NodeId = NodeId(NonZeroU16::MIN);

    /// None past the 65,535 nodes that a cluster can have.
    pub fn new(index: usize) -> Option<NodeId> {
        NonZeroU16::new(u16::try_from(index + 1).ok()?).map(NodeId)
    }

    pub fn index(self) -> usize {
        usize::from(self.0.get()) - 1
    }
}

impl From<usize> for NodeId {
    /// For lists whose length has been checked. [`NodeId::new`] is for input.
    fn from(index: usize) -> NodeId {
        NodeId::new(index).expect("the number of nodes is limited where they are read")
    }
}

impl From<NodeId> for usize {
    fn from(node: NodeId) -> usize {
        node.index()
    }
}

impl From<usize> for SystemId {
    fn from(index: usize) -> SystemId {
        SystemId(index)
    }
}

impl From<SystemId> for usize {
    fn from(system: SystemId) -> usize {
        system.0
    }
}

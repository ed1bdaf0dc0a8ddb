//! What can be wrong with a history of transactions, and which levels each thing rules out.

use super::accesses::Access;
use super::graph::{Basis, Dependency, EdgeKind};
use crate::checker::isolation_level::IsolationLevel;
use crate::checker::report::ViolationKind;
use crate::history::Value;

pub(super) enum Anomaly {
    Flaw(Flaw),
    Cycle(Cycle),
}

impl Anomaly {
    pub fn kind(&self) -> ViolationKind {
        match self {
            Anomaly::Flaw(flaw) => flaw.kind(),
            Anomaly::Cycle(cycle) => cycle.kind(),
        }
    }

    /// The weakest level that forbids the anomaly. So does every level that implies that one.
    pub fn weakest_level_broken(&self) -> IsolationLevel {
        match self {
            Anomaly::Flaw(flaw) => flaw.weakest_level_broken(),
            Anomaly::Cycle(cycle) => cycle.weakest_level_broken(),
        }
    }

    pub fn rules_out(&self, level: IsolationLevel) -> bool {
        level.implies(self.weakest_level_broken())
    }
}

/// An anomaly that the accesses of one key show by themselves.
#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    UnwrittenValue {
        read: Access,
        value: Value,
    },
    AbortedRead {
        read: Access,
        write: Access,
    },
    /// The transaction of `write` went on to `next_write` on the same key.
    IntermediateRead {
        read: Access,
        write: Access,
        next_write: Access,
    },
    DuplicateElement {
        read: Access,
        write: Access,
    },
    /// Neither list is a prefix of the other. They first differ at `position`.
    IncompatibleReads {
        read: Access,
        other: Access,
        position: usize,
    },
    /// The list has the element of `write`, and before it not that of the same transaction's
    /// `previous_write`.
    AppendsOutOfOrder {
        read: Access,
        write: Access,
        previous_write: Access,
    },
    FutureRead {
        read: Access,
        write: Access,
    },
    OwnWriteUnseen {
        read: Access,
        write: Access,
    },
    /// Another transaction's write showed between two reads of one transaction.
    NonRepeatableRead {
        first: Access,
        second: Access,
    },
    LostUpdate {
        first: Update,
        second: Update,
    },
}

/// A read of a key, and the same transaction's later write of it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Update {
    pub read: Access,
    pub write: Access,
}

impl Flaw {
    fn kind(self) -> ViolationKind {
        match self {
            Flaw::UnwrittenValue { .. } => ViolationKind::UnwrittenValue,
            Flaw::AbortedRead { .. } => ViolationKind::G1a,
            Flaw::IntermediateRead { .. } => ViolationKind::G1b,
            Flaw::DuplicateElement { .. } => ViolationKind::DuplicateElements,
            Flaw::IncompatibleReads { .. } | Flaw::AppendsOutOfOrder { .. } => {
                ViolationKind::IncompatibleOrder
            }
            Flaw::FutureRead { .. } => ViolationKind::FutureRead,
            Flaw::OwnWriteUnseen { .. } | Flaw::NonRepeatableRead { .. } => ViolationKind::Internal,
            Flaw::LostUpdate { .. } => ViolationKind::LostUpdate,
        }
    }

    fn weakest_level_broken(self) -> IsolationLevel {
        match self {
            Flaw::UnwrittenValue { .. }
            | Flaw::AbortedRead { .. }
            | Flaw::IntermediateRead { .. }
            | Flaw::DuplicateElement { .. }
            | Flaw::IncompatibleReads { .. }
            | Flaw::AppendsOutOfOrder { .. }
            | Flaw::FutureRead { .. }
            | Flaw::OwnWriteUnseen { .. } => IsolationLevel::ReadCommitted,
            Flaw::NonRepeatableRead { .. } | Flaw::LostUpdate { .. } => {
                IsolationLevel::SnapshotIsolation
            }
        }
    }
}

/// Dependencies of which each starts where the one before it ends, and the first where the last
/// ends.
#[derive(Clone, Debug)]
pub(super) struct Cycle(pub Vec<Dependency>);

/// Adya's classes of cycle, the gravest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CycleClass {
    G0,
    G1c,
    GSingle,
    GNonadjacent,
    G2Item,
}

impl Cycle {
    pub fn transactions(&self) -> impl Iterator<Item = u32> {
        self.0.iter().map(|dependency| dependency.from.transaction)
    }

    pub fn class(&self) -> CycleClass {
        let kinds = || self.0.iter().map(|dependency| dependency.kind);
        let mut neighbours = kinds().zip(kinds().cycle().skip(1));
        match kinds().filter(|&kind| kind == EdgeKind::ReadWrite).count() {
            0 if kinds().any(|kind| kind == EdgeKind::WriteRead) => CycleClass::G1c,
            0 => CycleClass::G0,
            1 => CycleClass::GSingle,
            _ if neighbours.any(|pair| pair == (EdgeKind::ReadWrite, EdgeKind::ReadWrite)) => {
                CycleClass::G2Item
            }
            _ => CycleClass::GNonadjacent,
        }
    }

    /// The most that any edge of the cycle asks of a level.
    pub fn basis(&self) -> Basis {
        self.0.iter().map(|dependency| dependency.basis).max().unwrap_or(Basis::Data)
    }

    pub fn kind(&self) -> ViolationKind {
        use ViolationKind::*;
        let [by_data, by_session, by_real_time] = match self.class() {
            CycleClass::G0 => [G0, G0Process, G0Realtime],
            CycleClass::G1c => [G1c, G1cProcess, G1cRealtime],
            CycleClass::GSingle => [GSingle, GSingleProcess, GSingleRealtime],
            CycleClass::GNonadjacent => [GNonadjacent, GNonadjacentProcess, GNonadjacentRealtime],
            CycleClass::G2Item => [G2Item, G2ItemProcess, G2ItemRealtime],
        };
        match self.basis() {
            Basis::Data => by_data,
            Basis::Session => by_session,
            Basis::RealTime => by_real_time,
        }
    }

    fn weakest_level_broken(&self) -> IsolationLevel {
        // Only snapshot isolation is known to have a cycle under every order that could be assumed.
        if self.0.iter().any(|dependency| dependency.kind == EdgeKind::AssumedWriteWrite) {
            return IsolationLevel::SnapshotIsolation;
        }
        match (self.basis(), self.class()) {
            (Basis::Data, CycleClass::G0 | CycleClass::G1c) => IsolationLevel::ReadCommitted,
            (Basis::Data, CycleClass::GSingle | CycleClass::GNonadjacent) => {
                IsolationLevel::SnapshotIsolation
            }
            (Basis::Data, CycleClass::G2Item) => IsolationLevel::Serializable,
            (Basis::Session, _) => IsolationLevel::StrongSessionSerializable,
            (Basis::RealTime, _) => IsolationLevel::StrictSerializable,
        }
    }
}

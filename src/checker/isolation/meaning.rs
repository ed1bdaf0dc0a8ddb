//! What each anomaly means for an application, in one line.

use super::anomaly::{Cycle, CycleClass, Flaw};
use super::graph::Basis;

pub(super) fn of_flaw(flaw: Flaw) -> &'static str {
    match flaw {
        Flaw::UnwrittenValue { .. } => "An application can read data that nobody stored.",
        Flaw::AbortedRead { .. } => {
            "An application can act on a write that it was told had been rolled back."
        }
        Flaw::IntermediateRead { .. } => "An application can see another transaction half done.",
        Flaw::DuplicateElement { .. } => "A write can be applied twice.",
        Flaw::IncompatibleReads { .. } => {
            "Clients can see different pasts, so data that was read can vanish or change."
        }
        Flaw::AppendsOutOfOrder { .. } => "A transaction can be applied in part, or out of order.",
        Flaw::FutureRead { .. } => "A transaction can see a write that it has not made yet.",
        Flaw::OwnWriteUnseen { .. } => "A transaction cannot rely on reading back what it wrote.",
        Flaw::NonRepeatableRead { .. } => "Data can change under a transaction while it runs.",
        Flaw::LostUpdate { .. } => {
            "Two clients can update a value from the same start, so that one update is lost."
        }
    }
}

pub(super) fn of_cycle(cycle: &Cycle) -> &'static str {
    match (cycle.basis(), cycle.class()) {
        (Basis::Data, CycleClass::G0) => {
            "Writes of two transactions can interleave, leaving a state that neither meant."
        }
        (Basis::Data, CycleClass::G1c) => {
            "Transactions can see each other's writes before either has committed."
        }
        (Basis::Data, CycleClass::GSingle) => {
            "A transaction can act on a mix of old and new data, a state that never existed."
        }
        (Basis::Data, CycleClass::GNonadjacent) => {
            "Clients can disagree on the order in which writes happened."
        }
        (Basis::Data, CycleClass::G2Item) => {
            "Transactions can each check a rule, miss each other's writes, and together break it."
        }
        (Basis::Session, CycleClass::G0 | CycleClass::G1c) => {
            "A client's transactions can take effect in another order than it ran them."
        }
        (Basis::Session, _) => "A client can miss data that it has already written or seen.",
        (Basis::RealTime, CycleClass::G0 | CycleClass::G1c) => {
            "A transaction can take effect before one that had ended before it began."
        }
        (Basis::RealTime, _) => {
            "A transaction can miss a write that was acknowledged or seen before it began."
        }
    }
}

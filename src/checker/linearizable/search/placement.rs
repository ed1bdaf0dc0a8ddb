//! The two pruning rules by which an operation is placed without being fired. The engine applies
//! them while it searches, and the witness applies them again to spell out the order.

use crate::checker::linearizable::machine::Machine;
use crate::checker::linearizable::op::{Op, OpKind, StateId};

/// **Free.** An operation that is legal in `state` and leaves it unchanged is placed at once,
/// without a branch, because no other operation can tell that it is there.
///
/// The operation leaves `must` but stays in `may`: a write of the current value may be needed
/// later, to bring that value back.
pub(super) fn is_free(op: &Op, state: StateId, machine: &mut dyn Machine) -> bool {
    op.step(state, machine) == Some(state)
}

/// **Cover.** Firing a blind write places every open write and append just before it, because
/// those are legal in any state and the blind write erases their effect unseen.
///
/// A covered operation leaves `must` but stays in `may`, since a later read may need its value.
pub(super) fn covers(fired: &Op, op: &Op) -> bool {
    fired.kind == OpKind::Write && matches!(op.kind, OpKind::Write | OpKind::Append)
}

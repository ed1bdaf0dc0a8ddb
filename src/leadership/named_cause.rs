//! The cause that a diagnosis names, which may be that none fits.

use super::cause::{Cause, FlapContext, Scope};
use super::causes::CAUSES;
use super::loss_context::LossContext;
use crate::ids::NodeId;

/// A cause's index in [`CAUSES`], in one byte since a flap may have a million losses. The index
/// past the end stands for no cause, so that causes sort in the order in which they are preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NamedCause(u8);

impl NamedCause {
    pub const NONE: NamedCause = NamedCause(u8::MAX);

    fn all() -> impl Iterator<Item = (NamedCause, &'static dyn Cause)> {
        (0..).map(NamedCause).zip(CAUSES.iter().copied())
    }

    /// The likeliest cause of a loss, and the node that it suspects.
    pub fn of_loss(loss: &LossContext) -> Option<(NamedCause, NodeId)> {
        let fitting = Self::all().filter_map(|(named, cause)| Some((named, cause.examine(loss)?)));
        let (named, suspicion) = fitting.min_by_key(|(_, suspicion)| suspicion.confidence)?;
        Some((named, suspicion.suspect))
    }

    /// The cause that only a flap as a whole shows, if there is one.
    pub fn of_flap(flap: &FlapContext) -> Option<NamedCause> {
        Self::all().find(|(_, cause)| cause.explains_flap(flap)).map(|(named, _)| named)
    }

    pub fn get(self) -> Option<&'static dyn Cause> {
        CAUSES.get(usize::from(self.0)).copied()
    }

    /// The `pattern` of the JSON.
    pub fn pattern(self) -> &'static str {
        self.get().map_or("none", Cause::name)
    }

    pub fn summary(self, suspect: Option<&str>, scope: Scope) -> String {
        match self.get() {
            Some(cause) => cause.summary(suspect.unwrap_or("a node"), scope),
            None => "No known pattern fits the evidence.".to_owned(),
        }
    }

    pub fn remedy(self, suspect: Option<&str>) -> String {
        match self.get() {
            Some(cause) => cause.remedy(suspect.unwrap_or("the suspect")),
            None => "Read each node's log around the loss, and look at the hosts' CPU, disk and \
                     network at that time."
                .to_owned(),
        }
    }
}

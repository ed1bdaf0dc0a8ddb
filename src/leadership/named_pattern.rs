//! The pattern that a diagnosis names, which may be that none fits.

use super::loss_context::LossContext;
use super::pattern::{FlapContext, Pattern, Scope};
use super::patterns::PATTERNS;
use crate::ids::NodeId;

/// A pattern's index in [`PATTERNS`], in one byte since a flap may have a million losses. The index
/// past the end stands for no pattern, so that patterns sort in the order in which they are preferred.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct NamedPattern(u8);

impl NamedPattern {
    pub const NONE: NamedPattern = NamedPattern(u8::MAX);

    fn all() -> impl Iterator<Item = (NamedPattern, &'static dyn Pattern)> {
        (0..).map(NamedPattern).zip(PATTERNS.iter().copied())
    }

    /// The likeliest pattern of a loss, and the node that it suspects.
    pub fn of_loss(loss: &LossContext) -> Option<(NamedPattern, NodeId)> {
        let fitting =
            Self::all().filter_map(|(named, pattern)| Some((named, pattern.examine(loss)?)));
        let (named, found) = fitting.min_by_key(|(_, found)| found.fit)?;
        Some((named, found.suspect))
    }

    /// The pattern that only a flap as a whole shows, if there is one.
    pub fn of_flap(flap: &FlapContext) -> Option<NamedPattern> {
        Self::all().find(|(_, pattern)| pattern.explains_flap(flap)).map(|(named, _)| named)
    }

    pub fn get(self) -> Option<&'static dyn Pattern> {
        PATTERNS.get(usize::from(self.0)).copied()
    }

    /// The `pattern` of the JSON.
    pub fn name(self) -> &'static str {
        self.get().map_or("none", Pattern::name)
    }

    pub fn summary(self, suspect: Option<&str>, scope: Scope) -> String {
        match self.get() {
            Some(pattern) => pattern.summary(suspect.unwrap_or("a node"), scope),
            None => "No known pattern fits the evidence.".to_owned(),
        }
    }

    pub fn remedy(self, suspect: Option<&str>) -> String {
        match self.get() {
            Some(pattern) => pattern.remedy(suspect.unwrap_or("the suspect")),
            None => "Read each node's log around the loss, and look at the hosts' CPU, disk and \
                     network at that time."
                .to_owned(),
        }
    }
}

//! A line that fits a rule, while it waits to be put in order and given to its server.

use std::rc::Rc;

use super::reading::Reading;
use super::sources::SourceId;
use crate::ids::NodeId;
use crate::time::Nanos;

#[derive(Clone)]
pub(super) struct MatchedLine {
    pub reading: Rc<Reading>,
    /// The index of its system's format.
    pub format: usize,
    /// Nothing has shown yet which of the systems that share a table wrote it.
    pub is_format_guessed: bool,
    pub source: SourceId,
    pub file: u16,
    pub number: u32,
    /// The line itself, while there is room to quote it.
    pub text: Option<Box<str>>,
    /// Whether the line gives a fact and its time. Any other line only gives names or a version.
    pub is_event: bool,
    /// In nanoseconds since 1970. A line that is no event gets the time of its neighbour.
    pub time: Nanos,
    pub has_whole_seconds: bool,
    /// The number of its stretch: consecutive lines of one source, in which time runs forwards.
    pub stretch: u32,
    /// The roster's entries for the server that wrote it, and for the peer that it names.
    pub author: Option<NodeId>,
    pub peer: Option<NodeId>,
}

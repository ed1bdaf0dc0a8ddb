//! What a search has to report when it stops.

#[derive(Debug)]
pub(in crate::checker::linearizable) enum SearchProgress {
    /// A linearization.
    Valid(Vec<u32>),
    /// No configuration got past the return with this time.
    Invalid(u32),
    /// The search's patience ran out at the return with this time. It can be resumed.
    Stalled(u32),
}

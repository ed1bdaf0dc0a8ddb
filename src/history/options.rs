//! What the caller may choose about reading a history.

/// How to read a history.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// Keep only the events whose `system` field equals this. Without a filter, equal keys of
    /// different systems are different keys.
    pub system: Option<String>,
    /// Order events by their `time` field instead of their place in the file.
    pub order_by_time: bool,
    /// Whether values are Jepsen's `[key value]` tuples. `None` tells from the content.
    pub independent: Option<bool>,
}

//! The errors that keelhaul itself writes into a history. They are part of the bundle's format:
//! the analysis tells a client's trouble from a server's by them.

/// The whole `error` of a CAS that the server refused because it saw another value.
pub(crate) const MISMATCH: &str = "mismatch";

/// The whole `error` of a transaction that was rolled back because a key it read had changed.
pub(crate) const CONFLICT: &str = "conflict";

/// The whole `error` of a transfer that would have overdrawn an account.
pub(crate) const INSUFFICIENT_FUNDS: &str = "insufficient funds";

/// Begins the error when no connection to the server could be made.
pub(crate) const CANNOT_CONNECT: &str = "cannot connect: ";

/// Begins the error when a client program could not be started, or did not get through `init`.
pub(crate) const CANNOT_START_CLIENT: &str = "cannot start the client: ";

/// Begins the error when a client program ended, hung or printed something other than a reply,
/// and was started again.
pub(crate) const CLIENT_RESTARTED: &str = "the client ";

/// The whole error when a client program hung. It may have been waiting for a server that hung.
pub(crate) const CLIENT_HUNG: &str = "the client gave no reply in time";

/// The whole error when a server took a request, and did not answer within `workload.timeout`.
pub(crate) const TIMEOUT: &str = "timeout";

//! The outcome of one check of a host.

pub(crate) struct Check {
    pub subject: &'static str,
    pub status: Status,
    /// What was found and, for a failure, the remedy.
    pub text: String,
}

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Status {
    Ok,
    Warning,
    /// The scenario or the flags must change.
    Refused,
    /// The host must change.
    Failed,
}

impl Check {
    pub(super) fn ok(subject: &'static str, text: impl Into<String>) -> Check {
        Check { subject, status: Status::Ok, text: text.into() }
    }

    pub(super) fn warning(subject: &'static str, text: impl Into<String>) -> Check {
        Check { subject, status: Status::Warning, text: text.into() }
    }

    pub(super) fn refused(subject: &'static str, text: impl Into<String>) -> Check {
        Check { subject, status: Status::Refused, text: text.into() }
    }

    pub(super) fn failed(subject: &'static str, text: impl Into<String>) -> Check {
        Check { subject, status: Status::Failed, text: text.into() }
    }
}

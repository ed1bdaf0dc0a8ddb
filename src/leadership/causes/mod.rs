//! The causes that keelhaul knows. A new one is a file here, and a line in the list below.

use super::cause::Cause;

/// Declares each cause's module, and lists the cause in `CAUSES`.
macro_rules! register {
    ($($module:ident :: $cause:ident,)*) => {
        $(mod $module;)*
        pub(super) static CAUSES: &[&dyn Cause] = &[$(&$module::$cause),*];
    };
}

// Where two causes fit equally well, the earlier one is named.
register! {
    early_campaign::EarlyCampaign,
    blinking_link::BlinkingLink,
    non_voter_loop::NonVoterLoop,
    no_quorum::NoQuorum,
    inflated_term::InflatedTerm,
}

#[allow(dead_code)]
pub(crate) fn cause_names() -> impl Iterator<Item = &'static str> {
    CAUSES.iter().map(|cause| cause.name())
}

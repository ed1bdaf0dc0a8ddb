//! The patterns that keelhaul knows. A new one is a file here, and a line in the list below.

use super::pattern::Pattern;

/// Declares each pattern's module, and lists the pattern in `PATTERNS`.
macro_rules! register {
    ($($module:ident :: $pattern:ident,)*) => {
        $(mod $module;)*
        pub(super) static PATTERNS: &[&dyn Pattern] = &[$(&$module::$pattern),*];
    };
}

// Where two patterns fit equally well, the earlier one is named.
register! {
    early_campaign::EarlyCampaign,
    blinking_link::BlinkingLink,
    non_voter_loop::NonVoterLoop,
    no_quorum::NoQuorum,
    inflated_term::InflatedTerm,
}

pub(super) fn pattern_names() -> impl Iterator<Item = &'static str> {
    PATTERNS.iter().map(|pattern| pattern.name())
}

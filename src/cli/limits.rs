//! The flags that limit a check, which several commands share.

use std::time::Duration;

use bytesize::ByteSize;

use crate::checker;

/// What the check of one history may cost.
#[derive(clap::Args)]
pub(super) struct CheckLimits {
    /// Give up on the keys that are undecided after this long
    #[arg(long, value_name = "DURATION", default_value = "60s")]
    #[arg(value_parser = humantime::parse_duration)]
    time_limit: Duration,
    /// Give up on a key whose search needs more than this
    #[arg(long, value_name = "SIZE", default_value = "2GiB")]
    memory_limit: ByteSize,
}

impl CheckLimits {
    pub fn options(&self) -> checker::Options {
        checker::Options {
            time_limit: Some(self.time_limit),
            memory_limit: Some(self.memory_limit.as_u64()),
            ..checker::Options::default()
        }
    }

    /// The flags that give a child process the same limits.
    pub fn flags(&self) -> [String; 2] {
        [
            format!("--time-limit={}", humantime::format_duration(self.time_limit)),
            format!("--memory-limit={}", self.memory_limit.as_u64()),
        ]
    }
}

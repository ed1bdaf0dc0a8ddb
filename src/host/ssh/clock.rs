//! Measuring a host's clock against the controller's.

use std::io::{BufRead, BufReader, Write};
use std::time::Instant;

use anyhow::{Context, Result};
use ssh2::{Channel, Session};

use super::root_shell::finish_command;
use crate::host::transport::{ClockReading, SCRIPT_DEADLINE};
use crate::time::Nanos;

/// Prints the host's time for each line that it reads.
pub(super) const COMMAND: &str = "sh -c 'while read -r _; do date +%s%N; done'";
const SAMPLES: usize = 12;

/// Asks [`COMMAND`] for the time several times, and trusts the quickest answer.
pub(super) fn measure(session: &Session, channel: &mut Channel) -> Result<ClockReading> {
    let now = || jiff::Timestamp::now().as_nanosecond() as Nanos;
    let mut best = ClockReading { offset: 0, round_trip: Nanos::MAX };
    let mut answers = BufReader::new(channel.stream(0));
    for _ in 0..SAMPLES {
        let mut answer = String::new();
        let asked_at = now();
        channel.write_all(b"\n")?;
        answers.read_line(&mut answer)?;
        let round_trip = now() - asked_at;
        let host_time: Nanos = answer.trim().parse().with_context(|| {
            format!("`date +%s%N` printed {answer:?}; the host needs GNU coreutils")
        })?;
        if round_trip < best.round_trip {
            best = ClockReading { offset: host_time - asked_at - round_trip / 2, round_trip };
        }
    }
    finish_command(session, channel, Instant::now() + SCRIPT_DEADLINE)?;
    Ok(best)
}

//! Measuring a host's clock against the controller's.

use std::io::{BufRead, BufReader, Write};
use std::time::Instant;

use anyhow::{Context, Result};

use super::shell::drain;
use super::{DEADLINE, Remote};
use crate::time::Nanos;

const SAMPLES: usize = 12;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockReading {
    /// How far the host's clock is ahead, give or take half the round trip.
    pub offset: Nanos,
    pub round_trip: Nanos,
}

impl Remote {
    /// Asks the time several times over one channel, and trusts the quickest answer.
    pub async fn read_clock(&self) -> Result<ClockReading> {
        let command = "sh -c 'while read -r _; do date +%s%N; done'".to_owned();
        self.with_channel(command, DEADLINE, |session, channel| {
            let now = || jiff::Timestamp::now().as_nanosecond() as Nanos;
            let mut best = ClockReading { offset: 0, round_trip: Nanos::MAX };
            let mut answers = BufReader::new(channel.stream(0));
            for _ in 0..SAMPLES {
                let (asked, mut answer) = (now(), String::new());
                channel.write_all(b"\n")?;
                answers.read_line(&mut answer)?;
                let round_trip = now() - asked;
                let time: Nanos = answer.trim().parse().with_context(|| {
                    format!("`date +%s%N` printed {answer:?}; the host needs GNU coreutils")
                })?;
                if round_trip < best.round_trip {
                    best = ClockReading { offset: time - asked - round_trip / 2, round_trip };
                }
            }
            drain(session, channel, Instant::now() + DEADLINE)?;
            Ok(best)
        })
        .await
    }
}

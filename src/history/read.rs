//! Reads a history from one input, or from several.

use std::io::Read;
use std::time::Instant;

use super::error::ReadError;
use super::format;
use super::options::ReadOptions;
use super::paired::History;
use super::pairing::Pairing;
use super::source::Source;

impl History {
    /// Reads a history in any supported format, gzipped or not. `input` needs no buffering.
    pub fn read(mut input: impl Read, options: &ReadOptions) -> Result<History, ReadError> {
        let started = Instant::now();
        let mut pairing = Pairing::new(options);
        read_into(&mut input, &mut pairing)?;
        pairing.finish(options, started)
    }

    /// Joins files that each hold some of the clients, in the order of their events' times.
    ///
    /// Each input comes with a name for messages. The times must all come from one clock.
    pub fn merge<R: Read>(
        inputs: impl IntoIterator<Item = (String, R)>,
        options: &ReadOptions,
    ) -> Result<History, ReadError> {
        let started = Instant::now();
        let options = ReadOptions { order_by_time: true, ..options.clone() };
        let mut pairing = Pairing::new(&options);
        for (name, mut input) in inputs {
            pairing.begin_file(&name);
            read_into(&mut input, &mut pairing).map_err(|error| error.in_file(name))?;
        }
        pairing.finish(&options, started)
    }
}

fn read_into(input: &mut dyn Read, pairing: &mut Pairing) -> Result<(), ReadError> {
    let mut source = Source::open(input)?;
    format::read(&mut source, pairing)
}

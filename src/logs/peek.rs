//! Looking at the first bytes of a stream without using them up.

use std::io::{self, Cursor, Read};

pub(super) struct Peeked<R> {
    head: Cursor<Vec<u8>>,
    /// An error within the head waits until the bytes before it have been read.
    error: Option<io::Error>,
    rest: R,
}

impl<R: Read> Peeked<R> {
    pub fn new(mut input: R, length: u64) -> Peeked<R> {
        let mut head = Vec::new();
        let error = input.by_ref().take(length).read_to_end(&mut head).err();
        Peeked { head: Cursor::new(head), error, rest: input }
    }

    pub fn head(&self) -> &[u8] {
        self.head.get_ref()
    }
}

impl<R: Read> Read for Peeked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.head.read(buffer)? {
            0 => self.error.take().map_or_else(|| self.rest.read(buffer), Err),
            length => Ok(length),
        }
    }
}

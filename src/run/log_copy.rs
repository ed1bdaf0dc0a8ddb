//! The bundle's copy of a process's log, with the secrets taken out.

use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use anyhow::{Context, Result};

use super::context::Run;
use crate::host::ProcessPoll;

pub(super) struct LogCopy {
    file: File,
    /// How many bytes of the original have been fetched.
    pub offset: u64,
    /// An unfinished line is held back, so that a secret in it is seen whole.
    unfinished_line: Vec<u8>,
}

impl LogCopy {
    pub fn create(path: &Path) -> Result<LogCopy> {
        let make_folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let file = make_folder
            .and_then(|()| File::create(path))
            .with_context(|| format!("cannot make {}", path.display()))?;
        Ok(LogCopy { file, offset: 0, unfinished_line: Vec::new() })
    }

    /// Adds what a poll from `offset` brought, and returns the lines that were written.
    pub fn append(&mut self, run: &Run, poll: &ProcessPoll) -> String {
        self.offset += poll.log.len() as u64;
        let pending = &mut self.unfinished_line;
        pending.extend(&poll.log);
        let finished_bytes = match poll.exit {
            Some(_) => pending.len(),
            None => memchr::memrchr(b'\n', pending).map_or(0, |newline| newline + 1),
        };
        let finished: Vec<u8> = pending.drain(..finished_bytes).collect();
        let lines = run.scrubber.scrub(&String::from_utf8_lossy(&finished));
        run.recorder.attempt(|| self.file.write_all(lines.as_bytes()));
        lines
    }

    pub fn replace_content(&mut self, text: &str) -> std::io::Result<()> {
        self.file.set_len(0)?;
        self.file.rewind()?;
        self.file.write_all(text.as_bytes())
    }
}

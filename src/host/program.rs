//! A program on the controller that is to be put on hosts.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

const CHUNK_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
    pub(super) size_bytes: u64,
}

impl Program {
    /// Reads the whole file, to take its checksum.
    pub fn read(name: &str, path: &Path) -> Result<Program> {
        let mut digest = Sha256::new();
        let mut size_bytes = 0;
        for_each_chunk(path, |chunk| {
            digest.update(chunk);
            size_bytes += chunk.len() as u64;
            Ok(())
        })?;
        let sha256 = hex::encode(digest.finalize());
        Ok(Program { name: name.to_owned(), path: path.to_owned(), sha256, size_bytes })
    }
}

pub(super) fn for_each_chunk(path: &Path, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut file = File::open(path).with_context(unreadable)?;
    let mut buffer = vec![0; CHUNK_BYTES];
    loop {
        match file.read(&mut buffer).with_context(unreadable)? {
            0 => return Ok(()),
            count => take(&buffer[..count])?,
        }
    }
}

//! Reads a file of settings that the user named, which may turn out to be huge or endless.

use std::fs::File;
use std::io::{Error, Read, Result};
use std::path::Path;

const MAX_MEBIBYTES: u64 = 4;

pub(crate) fn read(path: &Path) -> Result<String> {
    String::from_utf8(read_bytes(path)?)
        .map_err(|_| Error::other("it is not UTF-8 text. Save it as UTF-8"))
}

/// Also reads a pipe, whose size is not known beforehand.
pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let limit = MAX_MEBIBYTES << 20;
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(Error::other(format!(
            "it is larger than {MAX_MEBIBYTES} MiB, the limit for a file of settings. Check the \
             path"
        )));
    }
    Ok(bytes)
}

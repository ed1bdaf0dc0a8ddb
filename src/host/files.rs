//! Putting programs and small files on a host.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use sha2::{Digest, Sha256};

use super::shell::drain;
use super::{DEADLINE, Remote, quote};

const UPLOAD_DEADLINE: Duration = Duration::from_secs(30 * 60);
const CHUNK_BYTES: usize = 1 << 20;

/// A program on the controller, with its checksum.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    pub name: String,
    pub path: PathBuf,
    pub sha256: String,
    bytes: u64,
}

impl Program {
    pub fn read(name: &str, path: &Path) -> Result<Program> {
        let (mut digest, mut bytes) = (Sha256::new(), 0);
        each_chunk(path, |chunk| {
            digest.update(chunk);
            bytes += chunk.len() as u64;
            Ok(())
        })?;
        let sha256 = hex::encode(digest.finalize());
        Ok(Program { name: name.to_owned(), path: path.to_owned(), sha256, bytes })
    }
}

fn each_chunk(path: &Path, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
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

/// A line of shell that writes a file which only root can read.
pub(crate) fn write_script(path: &str, content: &str) -> String {
    format!("(umask 077 && printf %s {} >{})\n", quote(content), quote(path))
}

impl Remote {
    /// Where [`Remote::upload`] puts a program. Each build has its own folder.
    pub fn path_of(&self, program: &Program) -> String {
        format!("{}/bin/{}/{}", self.host.dir, &program.sha256[..16], program.name)
    }

    fn upload_lock(&self, program: &Program) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.pool.uploads.lock().unwrap_or_else(PoisonError::into_inner);
        locks.entry(self.path_of(program)).or_default().clone()
    }

    /// Sends a program unless the host has it, and says whether it did.
    pub async fn upload(&self, program: &Program) -> Result<bool> {
        // A scenario may name one program twice, for instance as its own upgrade. The second
        // upload waits for the first, and then finds the program in place.
        let lock = self.upload_lock(program);
        let _uploading = lock.lock().await;
        let target = quote(&self.path_of(program));
        let intact = format!("[ \"$(sha256sum <{target})\" = '{}  -' ]", program.sha256);
        let look = format!("mkdir -p \"$(dirname {target})\"\n[ -x {target} ] && {intact}");
        if self.execute(&look, DEADLINE).await?.status == 0 {
            return Ok(false);
        }
        let partial = format!("{target}.partial");
        let command = format!("sh -c {}", quote(&format!("cat >{partial}")));
        let source = program.path.clone();
        let said = self
            .with_channel(command, DEADLINE, move |session, channel| {
                let end = Instant::now() + UPLOAD_DEADLINE;
                each_chunk(&source, |chunk| {
                    anyhow::ensure!(Instant::now() < end, "its deadline passed");
                    Ok(channel.write_all(chunk)?)
                })?;
                drain(session, channel, end)
            })
            .await
            .with_context(|| {
                format!("cannot upload {} to {target}; is that disk full?", program.name)
            })?;
        // SSH guards the content, so only the length can be wrong.
        let finish = format!(
            "[ $(wc -c <{partial}) = {} ] || {{ rm -f {partial}; exit 1; }}\nchmod 755 {partial}\nmv -f {partial} {target}",
            program.bytes
        );
        if self.execute(&finish, DEADLINE).await?.status != 0 {
            let said = String::from_utf8_lossy(&said);
            bail!(
                "{}: {target} arrived cut short; is that disk full? {}",
                self.name(),
                said.trim()
            );
        }
        Ok(true)
    }
}

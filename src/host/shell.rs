//! Running scripts through a root shell that a connection keeps open. A session and a `sudo` for
//! each would cost more than most scripts, and fill the host's logs.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use memchr::memmem;
use ssh2::{Channel, ExtendedData, Session};

use super::connect::Connection;
use super::{DEADLINE, Output, set_timeout};

const OUTPUT_LIMIT_BYTES: usize = 16 << 20;

fn marker() -> String {
    format!("keelhaul-{:016x}", fastrand::u64(..))
}

/// Standard error is merged in, since unread it would block the output.
pub(super) fn start(channel: &mut Channel, command: &str) -> Result<()> {
    channel.handle_extended_data(ExtendedData::Merge)?;
    Ok(channel.exec(command)?)
}

/// Makes sure that the connection has a shell which answers, before anything is asked of it.
pub(super) fn wake(connection: &mut Connection, sudo: &str) -> Result<()> {
    let (marker, mut patience) =
        (marker(), Duration::from_millis(connection.session.timeout().into()));
    let shell = match &mut connection.shell {
        Some(shell) => shell,
        none => {
            let mut channel =
                connection.session.channel_session().context("sshd refused to open a session")?;
            start(&mut channel, &format!("{sudo}sh -s -- \"$SSH_CONNECTION\""))?;
            patience = DEADLINE;
            none.insert(channel)
        }
    };
    // If sudo has already given up, what it said is worth more than this write's error.
    // One stream, so that the shell's "Killed" cannot arrive after the marker that ends a reply.
    let _ = shell
        .write_all(format!("exec 2>&1; export KEELHAUL_SSH=\"$1\"; echo {marker}\n").as_bytes());
    let said = read_until(
        &connection.session,
        shell,
        Some(&format!("{marker}\n")),
        Instant::now() + patience,
    )?;
    match String::from_utf8_lossy(&said).trim() {
        said if said.ends_with(&marker) => Ok(()),
        said if said.contains("sudo") => {
            bail!("{said}. Log in as root, or give this user sudo without a password")
        }
        said => bail!("its shell ended at once. {said}"),
    }
}

pub(super) fn run(connection: &mut Connection, script: &str, deadline: Duration) -> Result<Output> {
    // Only the status line proves that the script ended. It goes by standard input, which keeps
    // secrets out of process lists, and the shell reads to the closing bracket before it runs
    // anything, so half a script never runs.
    let (marker, seconds) = (marker(), deadline.as_secs() + 1);
    let input = format!(
        "timeout -s KILL {seconds} sh -s <<'{marker}'\n(\nset -e\nexport LC_ALL=C PATH=\"$PATH:/usr/sbin:/sbin\"\n{script}\n) </dev/null 2>&1\n\
         printf '\\n{marker} status %d' $?\n{marker}\necho ' {marker} end'\n"
    );
    let (end, last) = (Instant::now() + deadline, format!(" {marker} end\n"));
    let shell = connection.shell.as_mut().context("the connection has no shell")?;
    set_timeout(&connection.session, deadline);
    shell.write_all(input.as_bytes())?;
    let mut bytes = read_until(&connection.session, shell, Some(&last), end)?;

    let label = format!("\n{marker} status ");
    let status = |at: usize| {
        std::str::from_utf8(bytes[at + label.len()..].strip_suffix(last.as_bytes())?)
            .ok()?
            .parse()
            .ok()
    };
    let found = memmem::rfind(&bytes, label.as_bytes()).and_then(|at| Some((at, status(at)?)));
    let (at, status) = found.ok_or_else(|| {
        anyhow!(
            "it ended without a status. {}",
            String::from_utf8_lossy(&bytes).replace(&last, "").trim()
        )
    })?;
    bytes.truncate(at);
    Ok(Output { status, bytes })
}

/// Ends a command's input and reads all of its output.
pub(super) fn drain(session: &Session, channel: &mut Channel, end: Instant) -> Result<Vec<u8>> {
    channel.send_eof()?;
    read_until(session, channel, None, end)
}

/// Reads until the output ends, or ends with `last`.
fn read_until(
    session: &Session,
    channel: &mut Channel,
    last: Option<&str>,
    end: Instant,
) -> Result<Vec<u8>> {
    let (mut output, mut buffer) = (Vec::new(), vec![0; 64 << 10]);
    while last.is_none_or(|last| !output.ends_with(last.as_bytes())) {
        set_timeout(
            session,
            end.checked_duration_since(Instant::now()).context("its deadline passed")?,
        );
        match channel.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) => output.extend_from_slice(&buffer[..count]),
            Err(error) if error.kind() == ErrorKind::TimedOut => bail!("its deadline passed"),
            Err(error) => return Err(error.into()),
        }
        if output.len() > OUTPUT_LIMIT_BYTES {
            bail!("it printed more than {} MB", OUTPUT_LIMIT_BYTES >> 20);
        }
    }
    Ok(output)
}

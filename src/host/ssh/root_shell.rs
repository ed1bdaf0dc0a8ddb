//! Running scripts through a root shell that a connection keeps open. A new session and a `sudo`
//! for each script would cost more than most scripts do, and would fill the host's logs.

use std::io::{ErrorKind, Read, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use memchr::memmem;
use ssh2::{Channel, ExtendedData, Session};

use super::connection::{Connection, set_timeout};
use crate::host::transport::{Output, SCRIPT_DEADLINE, SudoRefused};

const OUTPUT_LIMIT_BYTES: usize = 16 << 20;

/// A word that no script prints by chance, to mark where its output ends.
fn new_marker() -> String {
    format!("keelhaul-{:016x}", fastrand::u64(..))
}

/// Standard error is merged into the output, because it would block the command if left unread.
pub(super) fn start_command(channel: &mut Channel, command: &str) -> Result<()> {
    channel.handle_extended_data(ExtendedData::Merge)?;
    Ok(channel.exec(command)?)
}

/// Ends a command's input and reads all of its output.
pub(super) fn finish_command(
    session: &Session,
    channel: &mut Channel,
    end: Instant,
) -> Result<Vec<u8>> {
    channel.send_eof()?;
    read_until(session, channel, None, end)
}

/// Makes sure that the connection has a root shell which answers, before a script is sent to it.
pub(super) fn make_ready(connection: &mut Connection, sudo: &str) -> Result<()> {
    let session = &connection.session;
    let mut timeout = Duration::from_millis(session.timeout().into());
    let shell = match &mut connection.shell {
        Some(shell) => shell,
        vacant @ None => {
            let mut channel =
                session.channel_session().context("sshd refused to open a session")?;
            start_command(&mut channel, &format!("{sudo}sh -s -- \"$SSH_CONNECTION\""))?;
            timeout = SCRIPT_DEADLINE;
            vacant.insert(channel)
        }
    };
    let marker = new_marker();
    // With one stream, the shell's "Killed" cannot arrive after the marker that ends a reply.
    let greeting = format!("exec 2>&1; export KEELHAUL_SSH=\"$1\"; echo {marker}\n");
    // The write fails if sudo has already given up. What sudo printed is then the better error.
    let _ = shell.write_all(greeting.as_bytes());
    let end = Instant::now() + timeout;
    let reply = read_until(session, shell, Some(&format!("{marker}\n")), end)?;
    let reply = String::from_utf8_lossy(&reply).trim().to_owned();
    if reply.ends_with(&marker) {
        return Ok(());
    }
    // sudo names itself in its complaints, and so does a shell that cannot find it.
    if reply.contains("sudo") {
        return Err(SudoRefused(reply).into());
    }
    bail!("its shell ended at once. {reply}")
}

/// The script goes by standard input, which keeps secrets out of process lists. The shell reads
/// to the closing bracket before it runs anything, so half a script never runs.
pub(super) fn run(connection: &mut Connection, script: &str, deadline: Duration) -> Result<Output> {
    let marker = new_marker();
    let seconds = deadline.as_secs() + 1;
    let input = format!(
        "timeout -s KILL {seconds} sh -s <<'{marker}'\n\
         (\n\
         set -e\n\
         export LC_ALL=C PATH=\"$PATH:/usr/sbin:/sbin\"\n\
         {script}\n\
         ) </dev/null 2>&1\n\
         printf '\\n{marker} status %d' $?\n\
         {marker}\n\
         echo ' {marker} end'\n"
    );
    let end = Instant::now() + deadline;
    let shell = connection.shell.as_mut().context("the connection has no shell")?;
    set_timeout(&connection.session, deadline);
    shell.write_all(input.as_bytes())?;
    let last_line = format!(" {marker} end\n");
    let mut bytes = read_until(&connection.session, shell, Some(&last_line), end)?;

    // Only the status line proves that the script ended, and was not killed.
    let Some((output_length, status)) = find_status(&bytes, &marker, &last_line) else {
        let printed = String::from_utf8_lossy(&bytes).replace(&last_line, "");
        bail!("it ended without a status. {}", printed.trim());
    };
    bytes.truncate(output_length);
    Ok(Output { status, bytes })
}

/// Where the status line begins in a reply, and the status that it gives.
fn find_status(reply: &[u8], marker: &str, last_line: &str) -> Option<(usize, i32)> {
    let label = format!("\n{marker} status ");
    let start = memmem::rfind(reply, label.as_bytes())?;
    let digits = reply[start + label.len()..].strip_suffix(last_line.as_bytes())?;
    let status = std::str::from_utf8(digits).ok()?.parse().ok()?;
    Some((start, status))
}

/// Reads until the output ends with `terminator`, or the channel closes.
fn read_until(
    session: &Session,
    channel: &mut Channel,
    terminator: Option<&str>,
    end: Instant,
) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    let mut buffer = vec![0; 64 << 10];
    while terminator.is_none_or(|terminator| !output.ends_with(terminator.as_bytes())) {
        let left = end.checked_duration_since(Instant::now()).context("its deadline passed")?;
        set_timeout(session, left);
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

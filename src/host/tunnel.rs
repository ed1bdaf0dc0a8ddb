//! Reaching a port on a host through SSH.
//!
//! The local end speaks SOCKS5 instead of forwarding blindly. A client then learns that the far
//! port refused before it has sent anything, so that write is a `fail` and not an `info`; and the
//! password keeps this machine's other users out.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::PoisonError;
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::poll::{PollFd, PollFlags, poll};
use ssh2::{BlockDirections, Channel};

use super::Remote;
use super::connect::Connection;

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_FAILED: ssh2::ErrorCode = ssh2::ErrorCode::Session(-21);
const BUFFER_BYTES: usize = 32 << 10;

impl Remote {
    /// Returns the URL of a proxy whose every connection goes to `target`, as the host sees it.
    /// It serves until the process ends.
    pub fn tunnel(&self, target: SocketAddr) -> Result<String> {
        let (listener, mut secret) = (TcpListener::bind("127.0.0.1:0")?, [0; 16]);
        openssl::rand::rand_bytes(&mut secret)?;
        let (remote, password) = (self.clone(), hex::encode(secret));
        let url = format!("socks5h://keelhaul:{password}@{}", listener.local_addr()?);
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (remote, password) = (remote.clone(), password.clone());
                std::thread::spawn(move || {
                    remote
                        .serve(client, &password, target)
                        .inspect_err(|error| tracing::trace!("tunnel: {error:#}"))
                });
            }
        });
        Ok(url)
    }

    /// Whether sshd forwards at all. A refusal by the port itself shows that it does.
    pub async fn forwards_to(&self, target: SocketAddr) -> Result<bool> {
        let remote = self.clone();
        let try_it = move || {
            let (connection, opened) =
                remote.open(|connection| dial(&connection.session, target))?;
            let forwards = opened.err().is_none_or(|why| !why.contains("prohibited"));
            remote.put_back(connection);
            Ok(forwards)
        };
        tokio::task::spawn_blocking(try_it).await?
    }

    fn serve(&self, mut client: TcpStream, password: &str, target: SocketAddr) -> Result<()> {
        client.set_nodelay(true)?;
        client.set_read_timeout(Some(GREETING_TIMEOUT))?;
        greet(&mut client, password)?;
        let opened = {
            // One at a time, and only for a client that still waits: otherwise each timeout on a
            // slow host would start another SSH handshake, and make it slower.
            let _turn = self.pool.tunnelling.lock().unwrap_or_else(PoisonError::into_inner);
            ensure!(
                poll(&mut [PollFd::new(client.as_fd(), PollFlags::POLLIN)], 0_u16)? == 0,
                "the client gave up"
            );
            self.open(|connection| dial(&connection.session, target))
        };
        let reply = if matches!(opened, Ok((_, Ok(_)))) { 0 } else { 5 };
        let replied = client.write_all(&[5, reply, 0, 1, 0, 0, 0, 0, 0, 0]);
        let (connection, opened) = opened?;
        if let Ok(mut channel) = opened {
            connection.session.set_blocking(false);
            let pumped = replied.and_then(|()| pump(&mut client, &mut channel, &connection));
            drop(client);
            connection.session.set_blocking(true);
            // Closing waits for the host, which may be the reason that the client gave up.
            if pumped.is_err() || channel.close().is_err() {
                drop(connection);
                return Ok(pumped?);
            }
        }
        self.put_back(connection);
        Ok(())
    }
}

/// The outer error is the connection's, and the inner one the host's refusal.
fn dial(session: &ssh2::Session, target: SocketAddr) -> Result<Result<Channel, String>> {
    match session.channel_direct_tcpip(&target.ip().to_string(), target.port(), None) {
        Err(error) if error.code() == CONNECT_FAILED => Ok(Err(error.message().to_owned())),
        opened => Ok(Ok(opened?)),
    }
}

/// SOCKS5 with a password (RFC 1928 and 1929), up to the end of the request.
fn greet(client: &mut TcpStream, password: &str) -> Result<()> {
    let mut replies = client.try_clone()?;
    let mut take = |count: usize| {
        let mut bytes = vec![0; count];
        client.read_exact(&mut bytes).map(|()| bytes)
    };
    let methods = take(2)?[1];
    take(methods.into())?;
    replies.write_all(&[5, 2])?;
    let user = take(2)?[1];
    let length = take(usize::from(user) + 1)?[usize::from(user)];
    ensure!(take(length.into())? == password.as_bytes(), "a client gave the wrong password");
    replies.write_all(&[1, 0])?;
    let address = match take(4)?[3] {
        1 => 4,
        4 => 16,
        _ => take(1)?[0].into(),
    };
    Ok(take(address + 2).map(drop)?)
}

/// Copies both ways until either end closes. The session must not block.
fn pump(
    client: &mut TcpStream,
    channel: &mut Channel,
    connection: &Connection,
) -> std::io::Result<()> {
    let (mut buffer, mut unsent) = (vec![0; BUFFER_BYTES], Vec::new());
    let unless_blocked = |outcome: std::io::Result<usize>| match outcome {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        outcome => outcome.map(Some),
    };
    loop {
        if !unsent.is_empty() {
            unsent.drain(..unless_blocked(channel.write(&unsent))?.unwrap_or(0));
        }
        // Read last, since a write may take incoming data off the socket.
        while let Some(count) = unless_blocked(channel.read(&mut buffer))? {
            if count == 0 {
                return Ok(());
            }
            client.write_all(&buffer[..count])?;
        }
        let blocked_out = matches!(
            connection.session.block_directions(),
            BlockDirections::Outbound | BlockDirections::Both
        );
        let from_host =
            if blocked_out { PollFlags::POLLIN | PollFlags::POLLOUT } else { PollFlags::POLLIN };
        let from_client = if unsent.is_empty() { PollFlags::POLLIN } else { PollFlags::empty() };
        let mut waits = [
            PollFd::new(client.as_fd(), from_client),
            PollFd::new(connection.socket.as_fd(), from_host),
        ];
        match poll(&mut waits, if unsent.is_empty() { 1000_u16 } else { 5 }) {
            Ok(_) if waits[0].any() == Some(true) => match client.read(&mut buffer) {
                Ok(0) | Err(_) => return Ok(()),
                Ok(count) => unsent.extend_from_slice(&buffer[..count]),
            },
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

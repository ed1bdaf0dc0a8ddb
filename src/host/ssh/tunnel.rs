//! Reaching a port on a host through SSH.
//!
//! The local end speaks SOCKS5 instead of forwarding blindly. A client then learns that the far
//! port refused before it has sent anything, so that its write is a `fail` and not an `info`. The
//! proxy's password keeps this machine's other users out.

use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use nix::poll::{PollFd, PollFlags, poll};
use ssh2::{BlockDirections, Channel, Session};

use super::connection::Connection;
use super::pool::ConnectionPool;

const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// LIBSSH2_ERROR_CHANNEL_FAILURE: the connection is sound, and sshd declined to open the channel.
const CHANNEL_REFUSED: ssh2::ErrorCode = ssh2::ErrorCode::Session(-21);
const BUFFER_BYTES: usize = 32 << 10;

// The numbers of SOCKS5 (RFC 1928), and of its login by password (RFC 1929).
const SOCKS_VERSION: u8 = 5;
const LOGIN_VERSION: u8 = 1;
const BY_PASSWORD: u8 = 2;
const SUCCEEDED: u8 = 0;
const CONNECTION_REFUSED: u8 = 5;
const IPV4: u8 = 1;
const IPV6: u8 = 4;

/// Returns the URL of a proxy on loopback whose every connection goes to `target`.
pub(super) fn start_proxy(pool: Arc<ConnectionPool>, target: SocketAddr) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let mut secret = [0; 16];
    openssl::rand::rand_bytes(&mut secret)?;
    let password = hex::encode(secret);
    let url = format!("socks5h://keelhaul:{password}@{}", listener.local_addr()?);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let pool = pool.clone();
            let password = password.clone();
            std::thread::spawn(move || {
                if let Err(error) = serve(&pool, client, &password, target) {
                    tracing::trace!("tunnel: {error:#}");
                }
            });
        }
    });
    Ok(url)
}

/// Whether sshd forwards at all. A refusal by the port itself shows that it does.
pub(super) fn is_permitted(pool: &ConnectionPool, target: SocketAddr) -> Result<bool> {
    let (connection, opened) = pool.take(|connection| open_channel(&connection.session, target))?;
    // libssh2 gives SSH's reason, "administratively prohibited", only within its message.
    let is_permitted = opened.err().is_none_or(|refusal| !refusal.contains("prohibited"));
    pool.put_back(connection);
    Ok(is_permitted)
}

fn serve(
    pool: &ConnectionPool,
    mut client: TcpStream,
    password: &str,
    target: SocketAddr,
) -> Result<()> {
    client.set_nodelay(true)?;
    client.set_read_timeout(Some(GREETING_TIMEOUT))?;
    read_request(&mut client, password)?;
    let opened = {
        // Tunnels open one at a time, and only for a client that still waits. Otherwise each
        // timeout on a slow host would start another SSH handshake, and make the host slower.
        let _turn = pool.opening_tunnel.lock();
        let has_hung_up = poll(&mut [PollFd::new(client.as_fd(), PollFlags::POLLIN)], 0_u16)? != 0;
        ensure!(!has_hung_up, "the client gave up");
        pool.take(|connection| open_channel(&connection.session, target))
    };
    let code = if matches!(opened, Ok((_, Ok(_)))) { SUCCEEDED } else { CONNECTION_REFUSED };
    // The reply ends with an address and a port, which clients ignore.
    let replied = client.write_all(&[SOCKS_VERSION, code, 0, IPV4, 0, 0, 0, 0, 0, 0]);
    let (connection, opened) = opened?;
    if let Ok(mut channel) = opened {
        connection.session.set_blocking(false);
        let relayed = replied.and_then(|()| relay(&mut client, &mut channel, &connection));
        drop(client);
        connection.session.set_blocking(true);
        // Closing the channel waits for the host, whose silence may be why the client gave up.
        if relayed.is_err() || channel.close().is_err() {
            drop(connection);
            return Ok(relayed?);
        }
    }
    pool.put_back(connection);
    Ok(())
}

/// The outer error is a failure of the connection, and the inner one is the host's refusal.
fn open_channel(session: &Session, target: SocketAddr) -> Result<Result<Channel, String>> {
    match session.channel_direct_tcpip(&target.ip().to_string(), target.port(), None) {
        Ok(channel) => Ok(Ok(channel)),
        Err(error) if error.code() == CHANNEL_REFUSED => Ok(Err(error.message().to_owned())),
        Err(error) => Err(error.into()),
    }
}

/// Takes a client through SOCKS5 to the end of its request, whose destination is ignored.
fn read_request(client: &mut TcpStream, password: &str) -> Result<()> {
    let [_version] = read_array(client)?;
    let _methods = read_counted(client)?;
    client.write_all(&[SOCKS_VERSION, BY_PASSWORD])?;

    let [_version] = read_array(client)?;
    let _user = read_counted(client)?;
    ensure!(read_counted(client)? == password.as_bytes(), "a client gave the wrong password");
    client.write_all(&[LOGIN_VERSION, SUCCEEDED])?;

    let [_version, _command, _reserved, address_type] = read_array(client)?;
    let _destination = match address_type {
        IPV4 => read_array::<4>(client)?.to_vec(),
        IPV6 => read_array::<16>(client)?.to_vec(),
        _domain_name => read_counted(client)?,
    };
    let _port = read_array::<2>(client)?;
    Ok(())
}

fn read_array<const LENGTH: usize>(client: &mut TcpStream) -> std::io::Result<[u8; LENGTH]> {
    let mut bytes = [0; LENGTH];
    client.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Reads a field whose first byte is its length.
fn read_counted(client: &mut TcpStream) -> std::io::Result<Vec<u8>> {
    let [length] = read_array(client)?;
    let mut bytes = vec![0; length.into()];
    client.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// Copies both ways until either end closes. The session must be in non-blocking mode.
fn relay(
    client: &mut TcpStream,
    channel: &mut Channel,
    connection: &Connection,
) -> std::io::Result<()> {
    let mut buffer = vec![0; BUFFER_BYTES];
    let mut unsent = Vec::new();
    loop {
        if !unsent.is_empty() {
            let sent = unless_blocked(channel.write(&unsent))?.unwrap_or(0);
            unsent.drain(..sent);
        }
        // Reading comes last, since a write may take incoming data off the socket.
        while let Some(count) = unless_blocked(channel.read(&mut buffer))? {
            if count == 0 {
                return Ok(());
            }
            client.write_all(&buffer[..count])?;
        }
        let mut host_events = PollFlags::POLLIN;
        if let BlockDirections::Outbound | BlockDirections::Both =
            connection.session.block_directions()
        {
            host_events |= PollFlags::POLLOUT;
        }
        let client_events = if unsent.is_empty() { PollFlags::POLLIN } else { PollFlags::empty() };
        let timeout_millis: u16 = if unsent.is_empty() { 1000 } else { 5 };
        let mut sockets = [
            PollFd::new(client.as_fd(), client_events),
            PollFd::new(connection.socket.as_fd(), host_events),
        ];
        match poll(&mut sockets, timeout_millis) {
            Ok(_) if sockets[0].any() == Some(true) => match client.read(&mut buffer) {
                Ok(0) | Err(_) => return Ok(()),
                Ok(count) => unsent.extend_from_slice(&buffer[..count]),
            },
            Ok(_) | Err(nix::Error::EINTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// The count of bytes that a read or a write moved, or nothing if it would have had to wait.
fn unless_blocked(outcome: std::io::Result<usize>) -> std::io::Result<Option<usize>> {
    match outcome {
        Ok(count) => Ok(Some(count)),
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        Err(error) => Err(error),
    }
}

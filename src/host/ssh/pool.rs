//! The connections to one host that are kept open between commands.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;

use super::authenticate::log_in;
use super::connection::{Connection, Unreachable, set_timeout};
use super::login::Login;

/// How long a host that was reached before may refuse connections, as while sshd restarts.
const RECONNECT_TIMEOUT: Duration = Duration::from_secs(6);
/// An idle connection that does not answer within this time is taken for dead.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct ConnectionPool {
    login: Login,
    idle: Mutex<Vec<Connection>>,
    /// The index of the credential with which the last login succeeded.
    working_credential: AtomicUsize,
    was_reached: AtomicBool,
    /// Held while a tunnel is being opened.
    pub opening_tunnel: Mutex<()>,
}

impl ConnectionPool {
    pub fn new(login: Login) -> ConnectionPool {
        ConnectionPool {
            login,
            idle: Mutex::default(),
            working_credential: AtomicUsize::new(0),
            was_reached: AtomicBool::new(false),
            opening_tunnel: Mutex::default(),
        }
    }

    /// Returns a connection on which `prepare` has succeeded, and what that gave. `prepare` must
    /// change nothing on the host: if an idle connection proves dead, it runs again on a new one.
    pub fn take<T>(
        &self,
        prepare: impl Fn(&mut Connection) -> Result<T>,
    ) -> Result<(Connection, T)> {
        let reused = self.idle.lock().pop();
        if let Some(mut connection) = reused {
            set_timeout(&connection.session, ANSWER_TIMEOUT);
            match prepare(&mut connection) {
                Ok(prepared) => return Ok((connection, prepared)),
                Err(error) => tracing::debug!(host = self.login.hostname, %error, "reconnecting"),
            }
            // Whatever broke this connection has probably broken the other idle ones.
            self.idle.lock().clear();
        }
        let mut connection = self.connect()?;
        let prepared = prepare(&mut connection)?;
        Ok((connection, prepared))
    }

    pub fn put_back(&self, connection: Connection) {
        self.idle.lock().push(connection);
    }

    fn connect(&self) -> Result<Connection> {
        let end = Instant::now() + RECONNECT_TIMEOUT;
        loop {
            // A busy jump host turns some first connections away too.
            let may_retry = self.was_reached.load(Ordering::Relaxed) || self.login.proxy.is_some();
            match log_in(&self.login, &self.working_credential) {
                Ok(connection) => {
                    self.was_reached.store(true, Ordering::Relaxed);
                    return Ok(connection);
                }
                Err(error) if may_retry && error.is::<Unreachable>() && Instant::now() < end => {
                    std::thread::sleep(Duration::from_millis(fastrand::u64(200..600)));
                }
                Err(error) => return Err(error),
            }
        }
    }
}

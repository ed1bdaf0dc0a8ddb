//! A host together with its transport: running scripts there, and putting programs there.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;

use super::description::Host;
use super::program::Program;
use super::script::quote;
use super::ssh::SshTransport;
use super::transport::{ClockReading, Output, SCRIPT_DEADLINE, Transport};

/// How many digits of a program's checksum name its folder on a host.
pub(super) const BUILD_FOLDER_DIGITS: usize = 16;

/// Every error of its methods begins with the host's name.
#[derive(Clone)]
pub(crate) struct Remote {
    pub host: Arc<Host>,
    transport: Arc<dyn Transport>,
    /// A lock for each path on the host, held while a program is uploaded to that path.
    upload_locks: Arc<Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>>,
}

impl Remote {
    /// Connects only when it is first used.
    pub fn over_ssh(host: Host) -> Remote {
        let transport = Arc::new(SshTransport::new(host.login.clone()));
        Remote::new(host, transport)
    }

    pub(super) fn new(host: Host, transport: Arc<dyn Transport>) -> Remote {
        Remote { host: Arc::new(host), transport, upload_locks: Arc::default() }
    }

    pub fn name(&self) -> &str {
        &self.host.name
    }

    /// Runs a script as root and returns what it printed, or fails with that.
    pub async fn run(&self, script: &str) -> Result<String> {
        let output = self.execute(script, SCRIPT_DEADLINE).await?;
        let printed = output.text();
        if output.status != 0 {
            bail!("{}: a command exited with status {}: {printed}", self.name(), output.status);
        }
        Ok(printed)
    }

    /// See [`Transport::execute`].
    pub async fn execute(&self, script: &str, deadline: Duration) -> Result<Output> {
        self.name_error(self.transport.execute(script, deadline).await)
    }

    /// See [`Transport::route_to`].
    pub fn route_to(&self, target: SocketAddr) -> Result<String> {
        self.name_error(self.transport.route_to(target))
    }

    /// See [`Transport::permits_route_to`].
    pub async fn permits_route_to(&self, target: SocketAddr) -> Result<bool> {
        self.name_error(self.transport.permits_route_to(target).await)
    }

    /// See [`Transport::read_clock`].
    pub async fn read_clock(&self) -> Result<ClockReading> {
        self.name_error(self.transport.read_clock().await)
    }

    fn name_error<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.with_context(|| self.name().to_owned())
    }

    /// Where [`Remote::upload`] puts a program. Each build has its own folder.
    pub fn path_of(&self, program: &Program) -> String {
        let build = &program.sha256[..BUILD_FOLDER_DIGITS];
        format!("{}/bin/{build}/{}", self.host.dir, program.name)
    }

    /// Sends a program unless the host has it already, and returns whether it was sent.
    pub async fn upload(&self, program: &Program) -> Result<bool> {
        let path = self.path_of(program);
        // A scenario may name one program twice, for instance as its own upgrade. The second
        // upload waits for the first, and then finds the program in place.
        let lock = self.upload_locks.lock().entry(path.clone()).or_default().clone();
        let _uploading = lock.lock().await;

        let target = quote(&path);
        let is_in_place = format!(
            r#"mkdir -p "$(dirname {target})"
            [ -x {target} ] && [ "$(sha256sum <{target})" = '{}  -' ]"#,
            program.sha256
        );
        if self.execute(&is_in_place, SCRIPT_DEADLINE).await?.status == 0 {
            return Ok(false);
        }

        let partial = format!("{path}.partial");
        let sent = self.name_error(self.transport.upload(&program.path, &partial).await);
        let printed = sent.with_context(|| {
            format!("cannot upload {} to {target}; is that disk full?", program.name)
        })?;
        // The transport guards the content, so only the length can be wrong.
        let put_in_place = format!(
            "[ $(wc -c <{partial}) = {size} ] || {{ rm -f {partial}; exit 1; }}
            chmod 755 {partial}
            mv -f {partial} {target}",
            partial = quote(&partial),
            size = program.size_bytes
        );
        if self.execute(&put_in_place, SCRIPT_DEADLINE).await?.status != 0 {
            bail!("{}: {target} arrived cut short; is that disk full? {printed}", self.name());
        }
        Ok(true)
    }
}

//! One connection in Redis's protocol, which sends commands that are given as text.

use std::net::SocketAddr;

use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, Pipeline, RedisConnectionInfo, RedisError, Value};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

use crate::systems::drivers::wire::{Login, WireError};

/// Unlike the crate's connection manager, this kind of connection never connects again.
pub(super) struct RedisLink {
    connection: MultiplexedConnection,
    /// The task that owns the socket.
    socket_task: AbortHandle,
}

/// By itself the task would keep the socket open until the server had answered.
impl Drop for RedisLink {
    fn drop(&mut self) {
        self.socket_task.abort();
    }
}

/// Why a transaction has no results.
pub(super) enum TransactionError {
    /// The server refused to queue a command, and so carried out none.
    Discarded(WireError),
    /// EXEC failed.
    Exec(WireError),
    /// A command failed while it was carried out. The others have taken effect.
    Partial(WireError),
}

impl RedisLink {
    pub async fn open(address: SocketAddr, login: &Login) -> Result<RedisLink, WireError> {
        let mut settings = RedisConnectionInfo::default().set_skip_set_lib_name();
        if let Some(user) = &login.user {
            settings = settings.set_username(user);
        }
        if let Some(password) = &login.password {
            settings = settings.set_password(password);
        }
        if let Some(database) = &login.database {
            let why = || WireError::Connection(format!("the database `{database}` is no number"));
            settings = settings.set_db(database.parse().map_err(|_| why())?);
        }
        let broken = |error: std::io::Error| WireError::Connection(error.to_string());
        let socket = TcpStream::connect(address).await.map_err(broken)?;
        socket.set_nodelay(true).map_err(broken)?;
        // The workload's own timeout is the only one.
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let opened = MultiplexedConnection::new_with_config(&settings, socket, config).await;
        let (connection, socket_task) = opened.map_err(wire_error)?;
        Ok(RedisLink { connection, socket_task: tokio::spawn(socket_task).abort_handle() })
    }

    pub fn is_closed(&self) -> bool {
        self.socket_task.is_finished()
    }

    pub async fn send(&mut self, text: &str) -> Result<Value, WireError> {
        let reply = self.connection.send_packed_command(&command(text)?).await;
        without_error(reply.map_err(wire_error)?)
    }

    /// Sends the commands between MULTI and EXEC in one message, and gives the result of each.
    pub async fn transaction(&mut self, texts: &[String]) -> Result<Vec<Value>, TransactionError> {
        let mut pipeline = Pipeline::new();
        pipeline.cmd("MULTI");
        for text in texts {
            pipeline.add_command(command(text).map_err(TransactionError::Discarded)?);
        }
        pipeline.cmd("EXEC");
        let sent = self.connection.send_packed_commands(&pipeline, 0, pipeline.len()).await;
        let mut replies = sent.map_err(|error| TransactionError::Exec(wire_error(error)))?;
        let exec = replies.pop().unwrap_or_default();
        let refusal = replies.into_iter().find_map(|reply| without_error(reply).err());
        match (exec, refusal) {
            (Value::ServerError(error), Some(refusal)) if error.code() == "EXECABORT" => {
                Err(TransactionError::Discarded(refusal))
            }
            // Had MULTI itself been refused, each command would have run alone.
            (_, Some(refusal)) => Err(TransactionError::Partial(refusal)),
            (exec, None) => {
                let results = items(without_error(exec).map_err(TransactionError::Exec)?);
                let results = results.map_err(TransactionError::Partial)?.into_iter();
                results
                    .map(|reply| without_error(reply).map_err(TransactionError::Partial))
                    .collect()
            }
        }
    }
}

/// The text of a reply that is one value. None stands for nil.
pub(super) fn text(reply: Value) -> Result<Option<String>, WireError> {
    let bytes: Option<Vec<u8>> = match reply {
        Value::Int(number) => return Ok(Some(number.to_string())),
        Value::SimpleString(status) => return Ok(Some(status)),
        Value::Okay => return Ok(Some("OK".to_owned())),
        other => redis::from_redis_value(other).map_err(unreadable)?,
    };
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// The texts in a reply that is a list.
pub(super) fn texts(reply: Value) -> Result<Vec<String>, WireError> {
    items(reply)?.into_iter().map(|item| text(item).map(Option::unwrap_or_default)).collect()
}

fn items(reply: Value) -> Result<Vec<Value>, WireError> {
    reply.into_sequence().map_err(|other| unreadable(format!("{other:?} is no list")))
}

fn unreadable(why: impl std::fmt::Display) -> WireError {
    WireError::Connection(format!("the reply has another form than the file expects: {why}"))
}

fn command(text: &str) -> Result<Cmd, WireError> {
    let Some(words) = shlex::split(text).filter(|words| !words.is_empty()) else {
        let why = "a command is empty, or has a quotation mark that is not closed";
        return Err(WireError::Connection(why.to_owned()));
    };
    let mut command = Cmd::new();
    command.arg(words);
    Ok(command)
}

/// A server's error begins with its code, such as READONLY.
fn without_error(reply: Value) -> Result<Value, WireError> {
    let Value::ServerError(error) = &reply else { return Ok(reply) };
    Err(WireError::Server(format!("{} {}", error.code(), error.details().unwrap_or_default())))
}

fn wire_error(error: RedisError) -> WireError {
    WireError::Connection(error.to_string())
}

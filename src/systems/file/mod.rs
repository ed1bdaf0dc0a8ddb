//! A system's file as it is written, and the checks that need nothing but the file.
//! docs/your-own-system.md gives the meaning of each key.

mod client;
mod error;
mod exchange;
mod one_or_many;
mod redis;
mod schema;
mod sql;
mod validate;

pub(super) use client::ClientSection;
pub(super) use error::require;
pub(crate) use error::{FileError, Text};
pub(super) use exchange::{Encoding, Exchange, Replies, ReplyShape, request_line};
pub(super) use redis::RedisSection;
pub(crate) use schema::TimeoutSetting;
pub(super) use schema::{StoreSection, SystemFile};
pub(super) use sql::SqlSection;
pub(super) use validate::validate;
pub(crate) use validate::{is_system_name, is_user_name};

//! Why an operation has no result, and how a stored value is told from garbage.

use serde_json::Value;

/// The history keeps this much of a value that no client wrote.
const GARBAGE_CHARS: usize = 200;

pub(crate) type Reply<T> = Result<T, OpError>;

/// Why an operation has no result.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum OpError {
    /// The reply proves that nothing was applied.
    #[error("{0}")]
    Refused(String),
    /// The operation may have been applied, or may be applied later.
    #[error("{0}")]
    Unknown(String),
    /// The operation was carried out, and saw a value that is not a number. No client can have
    /// written such a value.
    #[error("{}", .0.message)]
    Garbage(Box<Garbage>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Garbage {
    /// The value that the store held, or its beginning.
    pub value: String,
    /// In a transaction, the key that held the value.
    pub key: Option<String>,
    /// What the self-test reports. There, the likelier cause is a client that misreads the reply.
    pub message: String,
}

impl OpError {
    pub fn garbage(value: &str, message: String) -> OpError {
        OpError::Garbage(Box::new(Garbage { value: shortened(value), key: None, message }))
    }

    /// Names the key of a transaction at which garbage was found.
    pub fn at_key(mut self, key: &str) -> OpError {
        if let OpError::Garbage(garbage) = &mut self {
            garbage.key = Some(key.to_owned());
        }
        self
    }
}

/// A client's answer to an operation that its store does not have.
pub(crate) fn unsupported<T>() -> Reply<T> {
    Err(OpError::Refused("this store has no such operation".to_owned()))
}

/// The number that a store holds as `text`, if that is exactly how a client would have written it.
pub(crate) fn written_number(text: &str) -> Option<u64> {
    let is_plain = text == "0" || text.starts_with(|first: char| ('1'..='9').contains(&first));
    text.parse().ok().filter(|_| is_plain)
}

/// The number that a store holds as `text`, or else the text itself, for the history.
pub(crate) fn stored_value(text: &str) -> Value {
    match written_number(text) {
        Some(number) => number.into(),
        None => shortened(text).into(),
    }
}

fn shortened(text: &str) -> String {
    text.chars().take(GARBAGE_CHARS).collect()
}

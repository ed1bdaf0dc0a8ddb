//! The kinds of object that a history may be linearizable for, and the functions that each has.

use crate::checker::shape::HistoryShape;
use crate::history::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub(in crate::checker) enum ObjectModel {
    Register,
    Kv,
    Mutex,
    MultiRegister,
}

impl ObjectModel {
    /// The model whose own word `function` is.
    pub fn of(function: Function) -> Option<ObjectModel> {
        use Function::*;
        match function {
            Read | Write | Cas | Delete => Some(ObjectModel::Register),
            Get | Put | Append => Some(ObjectModel::Kv),
            Acquire | Release => Some(ObjectModel::Mutex),
            Txn => Some(ObjectModel::MultiRegister),
            Other => None,
        }
    }

    /// A register and a kv store understand each other's words, except that a register cannot
    /// be appended to.
    pub fn has(self, function: Function) -> bool {
        let owner = ObjectModel::of(function);
        let is_register_or_kv = matches!(owner, Some(ObjectModel::Register | ObjectModel::Kv));
        match self {
            ObjectModel::Register => is_register_or_kv && function != Function::Append,
            ObjectModel::Kv => is_register_or_kv,
            ObjectModel::Mutex | ObjectModel::MultiRegister => owner == Some(self),
        }
    }

    /// The first operation decides, so that a stray one later on is refused with its own line.
    /// A register's history with any of kv's words in it is a kv store's.
    pub fn recognises(self, shape: &HistoryShape) -> bool {
        let suggested = shape.first_function.and_then(ObjectModel::of);
        let has_kv_word = ["get", "put", "append"].iter().any(|f| shape.has(f));
        if suggested == Some(ObjectModel::Register) && has_kv_word {
            self == ObjectModel::Kv
        } else {
            suggested == Some(self)
        }
    }
}

//! The list of checks, and how one is chosen for a history.

use std::str::FromStr;

use super::check::Check;
use super::error::Error;
use super::isolation::{Datatype, Isolation};
use super::linearizable::{Linearizability, ObjectModel};
use super::model_kind::ModelKind;
use super::shape::HistoryShape;
use super::{bank, counter, describe, lease, lock, set, watch};
use crate::history::History;

/// Makes both a list and an exhaustive `match` from one table, so that no model can be left out
/// of either.
macro_rules! register_checks {
    ($($model:ident => $check:expr,)*) => {
        /// Every model, in the order in which their checks are asked to recognise a history.
        const MODELS: &[ModelKind] = &[$(ModelKind::$model),*];

        impl ModelKind {
            /// The check that judges histories of this model.
            pub(crate) fn check(self) -> &'static dyn Check {
                match self {
                    $(ModelKind::$model => &$check,)*
                }
            }
        }
    };
}

// The first check to recognise a history gets it, so a check stands above those whose operations
// it shares: a lock's history also has a lease's grants, and a lease's has a register's reads.
register_checks! {
    Lock => lock::LockCheck,
    Lease => lease::LeaseCheck,
    Watch => watch::WatchCheck,
    Set => set::SetCheck,
    Counter => counter::CounterCheck,
    Bank => bank::BankCheck,
    ListAppend => Isolation(Datatype::List),
    RwRegister => Isolation(Datatype::Register),
    MultiRegister => Linearizability(ObjectModel::MultiRegister),
    Mutex => Linearizability(ObjectModel::Mutex),
    Kv => Linearizability(ObjectModel::Kv),
    Register => Linearizability(ObjectModel::Register),
}

/// The name of each model's check, with the kinds of violation that the check may report.
#[cfg(feature = "controller")]
pub(crate) fn violation_kinds()
-> impl Iterator<Item = (&'static str, &'static [super::report::ViolationKind])> {
    MODELS.iter().rev().map(|model| (model.check().name(), model.check().kinds()))
}

/// Chooses the model for a history from its operations.
pub(super) fn recognise(history: &History) -> Result<ModelKind, Error> {
    let Some(first) = history.operations.first() else {
        // Every model finds nothing to check in an empty history. The report names the simplest.
        return Ok(ModelKind::Register);
    };
    let shape = HistoryShape::of(history);
    let recognised = MODELS.iter().find(|model| model.check().recognises(&shape));
    let model = *recognised.ok_or_else(|| Error::unknown_function(history, first))?;
    let is_of_registers = [ModelKind::Register, ModelKind::Kv].contains(&model);
    if is_of_registers && shape.reads_collections_of_writes() {
        return Err(Error::no_registers_history(history));
    }
    Ok(model)
}

impl FromStr for ModelKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<ModelKind, Error> {
        // Knossos calls the register by this name.
        if name == "cas-register" {
            return Ok(ModelKind::Register);
        }
        // Jepsen has two checkers of sets, and the model `set` does the work of both.
        if name == "set-full" {
            return Ok(ModelKind::Set);
        }
        let named = MODELS.iter().find(|model| model.to_string() == name);
        named.copied().ok_or_else(|| Error::new(format!("the models are {}", model_names())))
    }
}

/// `register, kv, … and lock`, in the order in which [`ModelKind`] documents them.
fn model_names() -> String {
    let mut models = MODELS.to_vec();
    models.sort_by_key(|&model| model as usize);
    let names: Vec<String> = models.iter().map(ModelKind::to_string).collect();
    describe::list(&names, names.len())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use strum::IntoEnumIterator;

    use super::*;
    use crate::checker::report::ViolationKind;
    use crate::history::ReadOptions;

    /// The model chosen for a history that calls each of `functions` once.
    fn model_of(functions: &[&str]) -> Result<ModelKind, Error> {
        let call = |(process, f)| {
            json!({"process": process, "type": "invoke", "f": f, "value": 1}).to_string() + "\n"
        };
        let text: String = functions.iter().enumerate().map(call).collect();
        recognise(&History::read(text.as_bytes(), &ReadOptions::default()).unwrap())
    }

    #[test]
    fn each_model_is_recognised_by_its_operations() {
        let cases: [(&[&str], ModelKind); 9] = [
            (&["read", "write"], ModelKind::Register),
            (&["get", "put"], ModelKind::Kv),
            (&["read", "append"], ModelKind::Kv),
            (&["acquire", "release"], ModelKind::Mutex),
            (&["txn"], ModelKind::MultiRegister),
            (&["list", "insert"], ModelKind::Set),
            (&["write", "list", "watch"], ModelKind::Watch),
            (&["read", "grant", "claim"], ModelKind::Lease),
            (&["read", "grant", "claim", "commit"], ModelKind::Lock),
        ];
        for (functions, model) in cases {
            assert_eq!(model_of(functions).unwrap(), model, "{functions:?}");
        }
    }

    #[test]
    fn a_history_that_no_check_recognises_is_refused() {
        let error = model_of(&["enqueue", "read"]).unwrap_err().to_string();
        assert!(error.starts_with(r#"line 1: no model has the f "enqueue""#), "{error}");
    }

    #[test]
    fn a_model_has_one_name_in_flags_text_and_json() {
        for model in MODELS {
            assert_eq!(model.to_string().parse::<ModelKind>().unwrap(), *model);
            assert_eq!(json!(model), json!(model.to_string()));
        }
        assert_eq!(
            "queue".parse::<ModelKind>().unwrap_err().to_string(),
            "the models are register, kv, mutex, multi-register, set, watch, lease, lock, \
             list-append, rw-register, counter and bank"
        );
    }

    #[test]
    fn every_kind_of_violation_belongs_to_a_check_and_has_one_name() {
        for kind in ViolationKind::iter() {
            assert!(MODELS.iter().any(|model| model.check().kinds().contains(&kind)), "{kind}");
            assert_eq!(json!(kind), json!(kind.to_string()));
        }
    }
}

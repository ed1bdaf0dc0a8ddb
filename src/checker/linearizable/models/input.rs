//! What every model is given.

use super::object_model::ObjectModel;
use crate::checker::options::Options;
use crate::history::{History, Operation};

#[derive(Clone, Copy)]
pub(in crate::checker::linearizable) struct Input<'a> {
    pub history: &'a History,
    pub options: &'a Options,
    pub model: ObjectModel,
}

impl<'a> Input<'a> {
    pub fn operation(&self, position: u32) -> &'a Operation {
        &self.history.operations[position as usize]
    }
}

//! A step's own seed, which decides the order in which it tries the nodes.

use fastrand::Rng;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::ids::NodeId;

/// It is written as hexadecimal text, since it has 64 bits and a TOML number has only 63.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct StepSeed(u64);

impl StepSeed {
    /// Takes the next seed from the generator that the run's seed started.
    ///
    /// A run's seed must keep giving the orders that it was released with, which came from
    /// shuffling the nodes with that one generator, once a step. So a step's seed is the
    /// generator's state before its shuffle.
    pub(super) fn next(rng: &mut Rng, node_count: usize) -> StepSeed {
        let seed = StepSeed(rng.get_seed());
        shuffled_nodes(rng, node_count);
        seed
    }

    pub fn node_order(self, node_count: usize) -> Vec<NodeId> {
        shuffled_nodes(&mut Rng::with_seed(self.0), node_count)
    }
}

fn shuffled_nodes(rng: &mut Rng, node_count: usize) -> Vec<NodeId> {
    let mut nodes: Vec<NodeId> = (0..node_count).map(NodeId::from).collect();
    rng.shuffle(&mut nodes);
    nodes
}

impl Serialize for StepSeed {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:#x}", self.0))
    }
}

impl<'de> Deserialize<'de> for StepSeed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<StepSeed, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        let from_number = value.as_integer().and_then(|number| u64::try_from(number).ok());
        let digits = value.as_str().and_then(|text| text.strip_prefix("0x"));
        let from_text = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let why = "a seed is a whole number, or up to 16 hexadecimal digits such as \"0x1f\"";
        from_number.or(from_text).map(StepSeed).ok_or_else(|| de::Error::custom(why))
    }
}

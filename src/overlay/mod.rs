//! The network between nodes, which faults act on.

pub(crate) mod delay;
mod device;
pub(crate) mod existing;
mod member;
pub(crate) mod nebula;
mod nebula_validity;
pub(crate) mod relay;
mod settings;
pub(crate) mod wireguard;

pub(crate) use member::{Member, Switch};
pub(crate) use settings::{Kind, Settings};

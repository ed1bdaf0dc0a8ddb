//! The kinds of fault, one in each file.

mod clock;
mod command;
pub(super) mod common;
mod corrupt;
mod delay;
mod disk_full;
mod kill;
mod lag;
mod loss;
mod overlay_down;
mod partition;
mod pause;
mod power_loss;
mod remove;
mod restart;
mod slow_disk;
mod starve;
mod transfer;
mod upgrade;

use super::fault_kind::FaultKind;

/// Every kind of fault. A mix shuffles its default faults from this order, so moving one of those
/// would change the plan that a seed draws.
pub(crate) static FAULTS: &[FaultKind] = &[
    FaultKind::of::<partition::Partition>(),
    FaultKind::of::<overlay_down::OverlayDown>(),
    FaultKind::of::<loss::Loss>(),
    FaultKind::of::<delay::Delay>(),
    FaultKind::of::<lag::Lag>(),
    FaultKind::of::<kill::Kill>(),
    FaultKind::of::<restart::Restart>(),
    FaultKind::of::<pause::Pause>(),
    FaultKind::of::<upgrade::Upgrade>(),
    FaultKind::of::<remove::Remove>(),
    FaultKind::of::<transfer::Transfer>(),
    FaultKind::of::<clock::Clock>(),
    FaultKind::of::<disk_full::DiskFull>(),
    FaultKind::of::<corrupt::Corrupt>(),
    FaultKind::of::<slow_disk::SlowDisk>(),
    FaultKind::of::<starve::Starve>(),
    FaultKind::of::<power_loss::PowerLoss>(),
    FaultKind::of::<command::Command>(),
];

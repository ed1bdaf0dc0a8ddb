//! How a cause is recreated and how a remedy is tested, as plain data. `campaign::reproduce` turns
//! that data into a scenario.

use crate::time::Nanos;

/// How a run can recreate a cause.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reproduction {
    /// By one fault, injected again and again at the size and the rhythm that the logs show.
    ByFault(FaultRecipe),
    /// No fault can. The text says why, and can follow "because".
    Impossible(&'static str),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct FaultRecipe {
    /// The fault's name in a schedule.
    pub fault: &'static str,
    /// The fault's key that takes the measured size, such as `duration`.
    pub size_key: &'static str,
    /// The shortest fault that is sure to cost a loss, in election timeouts.
    pub least_timeouts: i64,
    pub victim: Victim,
}

/// Which nodes a fault is aimed at.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Victim {
    /// Each leader in turn, for a fault that seldom costs the lead when it strikes a follower.
    EachLeader,
    /// Each leader in turn, or else one follower, whichever the logs show.
    AsInTheLogs,
    /// Every node of the system that the flapping one runs on.
    TheBaseSystem,
}

/// The change to a reproduction that stands for a remedy.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum RemedyTest {
    /// The servers get an election timeout that outlasts the fault.
    LongerTimeout,
    /// This key of `system.config` is set to true.
    Switch(String),
    /// The fault shrinks to this size, as a slow disk's does when the disk is replaced.
    FaultSize(Nanos),
    /// The fault is left out, for a remedy that removes the cause altogether.
    NoFault,
}

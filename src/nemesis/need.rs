//! What a fault needs before it can be injected. Preflight and deployment walk these lists.

use crate::host::DataDisk;

/// One thing that the run must check or set up, if its schedule has a fault that needs it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    /// A program on every host, and the Debian package that has it.
    Tool {
        program: &'static str,
        package: &'static str,
    },
    Kernel(KernelFeature),
    /// No host may share the controller's clock, as a container does.
    OwnClock,
    /// The servers of the fault's system keep their data on a disk of this kind, or a later one.
    DataDisk(DataDisk),
    /// The connections between nodes must pass through a relay from their start.
    Relay,
    /// The servers that run at the time must be new enough to hand the lead over when told to.
    LeaderTransfer,
    /// The program that `system.upgrade` names. The servers run it from this fault on.
    UpgradedProgram,
}

/// Something that every host's kernel must have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct KernelFeature {
    pub name: &'static str,
    /// A shell command that succeeds if the kernel has the feature, and changes nothing.
    pub test: &'static str,
    /// The program that `test` uses. On a host that lacks it, the test says nothing of the kernel.
    pub tool: &'static str,
    pub remedy: &'static str,
}

/// The kernel's network emulator, which the delays between an overlay's sites need too.
pub(crate) const NETEM: KernelFeature = KernelFeature {
    name: "netem",
    // The queue is made in a network namespace that ends with the command.
    test: "unshare --net sh -c 'tc qdisc add dev lo root handle 1: prio && \
           tc qdisc add dev lo parent 1:1 netem delay 1ms'",
    tool: "tc",
    remedy: "modprobe sch_netem, or leave delays out. `loss` needs no netem",
};

//! What the faults on a server's data disk ask of each host.

use crate::nemesis::need::{KernelFeature, Need};

pub(crate) const MOUNT: Need = Need::Tool { program: "mount", package: "mount" };
pub(crate) const MKFS: Need = Need::Tool { program: "mkfs.ext4", package: "e2fsprogs" };
pub(crate) const PERL: Need = Need::Tool { program: "perl", package: "perl-base" };

pub(crate) const LOOP_DEVICES: Need = Need::Kernel(KernelFeature {
    name: "loop devices that keelhaul may use",
    // Root of a user namespace has only some of the ids, and may not mount ext4.
    test: "{ grep -qE '^ *0 +0 +4294967295$' /proc/self/uid_map && [ -w /dev/loop-control ] && \
           [ -b \"$(losetup --find)\" ]; }",
    tool: "losetup",
    remedy: "start a lab as root, and a container with --privileged -v /dev:/dev. On a machine: \
             modprobe loop",
});

//! A disk of its own for a server's data, so that a fault never harms the host's disk.

use anyhow::Result;

use super::folder::Workspace;
use crate::host::script::write_script;

/// The kinds of data disk. Each takes every fault that those before it take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DataDisk {
    /// A tmpfs, which can be filled.
    Memory,
    /// ext4 in an image file, which can also lose its power.
    Image,
    /// An image that disk_server.pl serves, which can also be slowed.
    ServedImage,
}

impl DataDisk {
    /// The most that the disk takes of the host's own disk.
    pub fn megabytes_on_host(self) -> u64 {
        match self {
            DataDisk::Memory => 0,
            DataDisk::Image | DataDisk::ServedImage => 1024,
        }
    }
}

impl Workspace {
    /// Mounts an empty disk as the data folder of a system's server. Tear-down unmounts it.
    pub async fn mount_data_disk(&self, system: &str, disk: DataDisk) -> Result<()> {
        let apply = match disk {
            DataDisk::Memory => format!("mount_memory_disk {system}"),
            DataDisk::Image => format!("make_image {system}\nmount_image {system}"),
            DataDisk::ServedImage => {
                let path = self.folder(&format!("{system}.disk/disk_server.pl"));
                let write_server = write_script(&path, include_str!("disk_server.pl"));
                format!("make_image {system}\n{write_server}mount_image {system}")
            }
        };
        let undo = format!("unmount_disk {system}");
        self.change(&self.next_change("disk"), &apply, &undo, None).await
    }

    /// Writes out all that is on a system's data disk, so that a loss of power keeps it.
    pub async fn sync_data_disk(&self, system: &str) -> Result<()> {
        self.run(&format!("sync --file-system \"$run/{system}/data\"")).await.map(drop)
    }
}

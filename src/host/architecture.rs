//! Which kind of machine a host is, and whether a program was built for it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};

/// An ELF header names its machine in its 19th and 20th bytes.
const HEADER_BYTES: usize = 20;
const ELF_LITTLE_ENDIAN: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Architecture {
    /// As `uname -m` prints it.
    uname: &'static str,
    /// As Go names it, and so the makers' releases.
    pub go: &'static str,
    elf_machine: u16,
}

const ARCHITECTURES: [Architecture; 7] = [
    Architecture { uname: "x86_64", go: "amd64", elf_machine: 62 },
    Architecture { uname: "aarch64", go: "arm64", elf_machine: 183 },
    Architecture { uname: "armv7l", go: "arm", elf_machine: 40 },
    Architecture { uname: "i686", go: "386", elf_machine: 3 },
    Architecture { uname: "ppc64le", go: "ppc64le", elf_machine: 21 },
    Architecture { uname: "s390x", go: "s390x", elf_machine: 22 },
    Architecture { uname: "riscv64", go: "riscv64", elf_machine: 243 },
];

impl Architecture {
    pub fn from_uname(machine: &str) -> Result<Architecture> {
        ARCHITECTURES.into_iter().find(|known| known.uname == machine).with_context(|| {
            let known = ARCHITECTURES.map(|known| known.uname).join(", ");
            format!("the architecture {machine} is not one of {known}")
        })
    }

    /// Fails unless the file is a script or a Linux program for this architecture. With
    /// `may_be_data`, a file that is no program at all passes too.
    pub fn check(self, file: &Path, may_be_data: bool) -> Result<()> {
        let mut header = Vec::new();
        File::open(file)
            .and_then(|file| file.take(HEADER_BYTES as u64).read_to_end(&mut header))
            .with_context(|| format!("cannot read {}", file.display()))?;
        let built_for = match header[..] {
            [b'#', b'!', ..] => return Ok(()),
            // The eighth byte is the operating system: 0 for System V, and 3 for Linux.
            [0x7f, b'E', b'L', b'F', _, byte_order, _, 0 | 3, .., first, second]
                if header.len() == HEADER_BYTES =>
            {
                let machine = if byte_order == ELF_LITTLE_ENDIAN {
                    u16::from_le_bytes([first, second])
                } else {
                    u16::from_be_bytes([first, second])
                };
                if machine == self.elf_machine {
                    return Ok(());
                }
                let known = ARCHITECTURES.iter().find(|known| known.elf_machine == machine);
                known.map_or("another architecture", |known| known.uname)
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => "macOS",
            [b'M', b'Z', ..] => "Windows",
            _ if may_be_data => return Ok(()),
            _ => "something other than Linux",
        };
        bail!(
            "{} is built for {built_for}, and the host is Linux on {}. \
             Give a `binary` for that, or a `version` to download",
            file.display(),
            self.uname
        )
    }
}

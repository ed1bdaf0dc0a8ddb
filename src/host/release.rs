//! Makers' releases: which machine a program is for, and downloading one with its checksum verified.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Where one build of a program is published.
pub(crate) struct Release {
    /// The URL under which each version has a folder. A mirror has `MIRROR/NAME` in its place.
    pub site: String,
    pub folder: String,
    pub archive: String,
    /// The file beside it that lists SHA-256 sums.
    pub sums: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Architecture {
    uname: &'static str,
    /// As Go, and so the releases, name it.
    pub go: &'static str,
    elf: u16,
}

const ARCHITECTURES: [Architecture; 7] = [
    Architecture { uname: "x86_64", go: "amd64", elf: 62 },
    Architecture { uname: "aarch64", go: "arm64", elf: 183 },
    Architecture { uname: "armv7l", go: "arm", elf: 40 },
    Architecture { uname: "i686", go: "386", elf: 3 },
    Architecture { uname: "ppc64le", go: "ppc64le", elf: 21 },
    Architecture { uname: "s390x", go: "s390x", elf: 22 },
    Architecture { uname: "riscv64", go: "riscv64", elf: 243 },
];

impl Architecture {
    pub fn from_uname(machine: &str) -> Result<Architecture> {
        let known = ARCHITECTURES.into_iter().find(|known| known.uname == machine);
        known.with_context(|| {
            format!(
                "the architecture {machine} is not one of {}",
                ARCHITECTURES.map(|known| known.uname).join(", ")
            )
        })
    }

    /// Fails unless the file is a script, a Linux program for this architecture, or with `or_data`, no program at all.
    pub fn check(self, file: &Path, or_data: bool) -> Result<()> {
        let mut head = Vec::new();
        File::open(file)
            .and_then(|file| file.take(20).read_to_end(&mut head))
            .with_context(|| format!("cannot read {}", file.display()))?;
        let built_for = match head[..] {
            [b'#', b'!', ..] => return Ok(()),
            [0x7f, b'E', b'L', b'F', _, order, _, 0 | 3, .., a, b] if head.len() == 20 => {
                let machine = if order == 1 {
                    u16::from_le_bytes([a, b])
                } else {
                    u16::from_be_bytes([a, b])
                };
                if machine == self.elf {
                    return Ok(());
                }
                ARCHITECTURES
                    .iter()
                    .find(|known| known.elf == machine)
                    .map_or("another architecture", |known| known.uname)
            }
            [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => "macOS",
            [b'M', b'Z', ..] => "Windows",
            _ if or_data => return Ok(()),
            _ => "something other than Linux",
        };
        bail!(
            "{} is built for {built_for}, and the host is Linux on {}. Give a `binary` for that, or a `version` to download",
            file.display(),
            self.uname
        )
    }
}

impl Release {
    /// Puts the archive's file `name` at `target`. `progress` gets the bytes so far and in all.
    pub async fn download(
        &self,
        name: &str,
        mirror: Option<&str>,
        target: &Path,
        progress: &(dyn Fn(u64, Option<u64>) + Sync),
    ) -> Result<()> {
        let site = mirror.map_or_else(
            || self.site.clone(),
            |mirror| format!("{}/{name}", mirror.trim_end_matches('/')),
        );
        let http = reqwest::Client::builder()
            .connect_timeout(STALL_TIMEOUT)
            .read_timeout(STALL_TIMEOUT)
            .build()?;
        // reqwest keeps a mirror's password out of its errors.
        let get = async |file: &str| {
            http.get(format!("{site}/{}/{file}", self.folder)).send().await?.error_for_status()
        };

        let sums = get(&self.sums).await?.text().await?;
        let listed = |line: &str| {
            let (sum, file) = line.split_once(' ')?;
            (file.trim().trim_start_matches(['*', '.', '/']) == self.archive)
                .then(|| sum.to_ascii_lowercase())
        };
        let expected = sums.lines().find_map(listed).with_context(|| {
            format!("{} does not list {}, so there is no such build", self.sums, self.archive)
        })?;

        let folder = target.parent().context("the cache has no folder")?;
        let unwritable = || {
            format!("cannot write to {}; set KEELHAUL_CACHE to another folder", folder.display())
        };
        let mut archive = std::fs::create_dir_all(folder)
            .and_then(|()| tempfile::tempfile_in(folder))
            .with_context(unwritable)?;
        let (mut response, mut digest, mut received) =
            (get(&self.archive).await?, Sha256::new(), 0);
        let length = response.content_length();
        while let Some(chunk) = response.chunk().await? {
            archive.write_all(&chunk).with_context(unwritable)?;
            digest.update(&chunk);
            received += chunk.len() as u64;
            progress(received, length);
        }
        let found = hex::encode(digest.finalize());
        ensure!(
            found == expected,
            "the checksum of {} is {found}, and {} says {expected}. It was not kept",
            self.archive,
            self.sums
        );

        let mut program = tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?;
        archive.rewind()?;
        self.extract(archive, name, program.as_file_mut())
            .with_context(|| format!("cannot take {name} from {}", self.archive))?;
        program.as_file().set_permissions(std::fs::Permissions::from_mode(0o755))?;
        program.persist(target).map(drop).with_context(unwritable)
    }

    fn extract(&self, archive: File, name: &str, program: &mut File) -> Result<u64> {
        if self.archive.ends_with(".zip") {
            return Ok(std::io::copy(&mut zip::ZipArchive::new(archive)?.by_name(name)?, program)?);
        }
        for entry in tar::Archive::new(flate2::read::GzDecoder::new(archive)).entries()? {
            let mut entry = entry?;
            if entry.header().entry_type().is_file()
                && entry.path()?.file_name().is_some_and(|file| file == name)
            {
                return Ok(std::io::copy(&mut entry, program)?);
            }
        }
        bail!("it has no such file")
    }
}

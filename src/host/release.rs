//! Downloading a program from its makers' releases, with its checksum verified.

use std::fs::File;
use std::io::{Seek, Write};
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
    /// The file beside the archive that lists SHA-256 sums.
    pub sums: String,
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
        let site = match mirror {
            Some(mirror) => format!("{}/{name}", mirror.trim_end_matches('/')),
            None => self.site.clone(),
        };
        let http = reqwest::Client::builder()
            .connect_timeout(STALL_TIMEOUT)
            .read_timeout(STALL_TIMEOUT)
            .build()?;
        // reqwest keeps a mirror's password out of its errors.
        let get = async |file: &str| {
            http.get(format!("{site}/{}/{file}", self.folder)).send().await?.error_for_status()
        };
        let expected = self.listed_checksum(&get(&self.sums).await?.text().await?)?;

        let folder = target.parent().context("the cache has no folder")?;
        let unwritable = || {
            format!("cannot write to {}; set KEELHAUL_CACHE to another folder", folder.display())
        };
        std::fs::create_dir_all(folder).with_context(unwritable)?;
        let mut archive = tempfile::tempfile_in(folder).with_context(unwritable)?;
        let mut response = get(&self.archive).await?;
        let length = response.content_length();
        let mut digest = Sha256::new();
        let mut received = 0;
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

    /// The archive's checksum in `sums`, which is the output of `sha256sum`.
    fn listed_checksum(&self, sums: &str) -> Result<String> {
        let mut entries = sums.lines().filter_map(|line| line.split_once(' '));
        let is_archive =
            |file: &str| file.trim().trim_start_matches(['*', '.', '/']) == self.archive;
        let (checksum, _) = entries.find(|(_, file)| is_archive(file)).with_context(|| {
            format!("{} does not list {}, so there is no such build", self.sums, self.archive)
        })?;
        Ok(checksum.to_ascii_lowercase())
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

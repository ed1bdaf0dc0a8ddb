//! A bundle as one file: a gzipped tar with the bundle's files at its top.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::folder::Bundle;
use super::names::{MANIFEST, SUMMARY};

const ENDING: &str = ".tar.gz";

/// The folder that an archive stands for, if `path` has the name of an archive.
pub(crate) fn folder_of(path: &Path) -> Option<PathBuf> {
    [ENDING, ".tgz"].iter().find_map(|ending| Some(path.to_str()?.strip_suffix(ending)?.into()))
}

fn open(archive: &Path) -> Result<tar::Archive<GzDecoder<File>>> {
    Ok(tar::Archive::new(GzDecoder::new(File::open(archive)?)))
}

/// Reads an archive to its end, since only gzip's checksum there shows that nothing is missing.
pub(crate) fn verify(archive: &Path) -> Result<()> {
    let mut tar = open(archive).with_context(|| unreadable(archive))?;
    let files = tar.entries().and_then(|mut files| files.try_for_each(|file| file.map(drop)));
    files
        .and_then(|()| std::io::copy(&mut tar.into_inner(), &mut std::io::sink()))
        .context("it is cut off or damaged")
        .with_context(|| unreadable(archive))?;
    Ok(())
}

fn unreadable(archive: &Path) -> String {
    format!("cannot read {} as a bundle's archive; fetch or make it again", archive.display())
}

/// Hands one of an archive's files to `take`.
pub(crate) fn with_file<T>(
    archive: &Path,
    name: &str,
    take: impl FnOnce(&mut dyn Read) -> Result<T>,
) -> Result<T> {
    let find = || {
        for entry in open(archive)?.entries()? {
            let mut entry = entry?;
            if Path::new(".").join(entry.path()?) == Path::new(".").join(name) {
                return take(&mut entry);
            }
        }
        anyhow::bail!(
            "it has no {name} at its top. Make one archive of each bundle, with --archive"
        )
    };
    find().with_context(|| unreadable(archive))
}

impl Bundle {
    /// Writes the bundle's archive beside its folder, and returns the path.
    pub fn archive(&self) -> Result<PathBuf> {
        let mut path = self.folder.canonicalize()?.into_os_string();
        path.push(ENDING);
        let path = PathBuf::from(path);
        ensure!(
            !path.exists() || with_file(&path, MANIFEST, |_| Ok(())).is_ok(),
            "{} exists and is not a bundle's archive, so it is left alone. Move it",
            path.display()
        );
        let write = || {
            let partial = tempfile::Builder::new()
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
                .tempfile_in(path.parent().unwrap_or(&path))?;
            let mut tar = tar::Builder::new(GzEncoder::new(partial, flate2::Compression::fast()));
            tar.follow_symlinks(false);
            let mut entries = std::fs::read_dir(&self.folder)?.collect::<Result<Vec<_>, _>>()?;
            // The summary comes first, so that an index need not read the rest.
            entries.sort_by_key(|entry| {
                (entry.file_name() != SUMMARY, entry.file_name() != MANIFEST, entry.file_name())
            });
            for entry in entries {
                match entry.file_type()?.is_dir() {
                    true => tar.append_dir_all(entry.file_name(), entry.path())?,
                    false => tar.append_path_with_name(entry.path(), entry.file_name())?,
                }
            }
            anyhow::Ok(tar.into_inner()?.finish()?.persist(&path)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Unpacks an archive as `folder`, unless that is the same bundle already.
    pub fn unpack(archive: &Path, folder: &Path) -> Result<Bundle> {
        let bundle = Bundle { folder: folder.to_owned() };
        let unpack = || {
            ensure!(!folder.exists(), "{} is in the way; move it", folder.display());
            let partial = tempfile::tempdir_in(folder.parent().unwrap_or(folder).join("."))?;
            let top = partial.path().join("bundle");
            std::fs::create_dir(&top)?;
            for entry in open(archive)?.entries()? {
                // Only plain files are taken, since through a link a report could be written
                // anywhere.
                let mut entry = entry?;
                if entry.header().entry_type().is_file() {
                    entry.unpack_in(&top)?;
                }
            }
            Ok(std::fs::rename(top, folder)?)
        };
        let manifest = with_file(archive, MANIFEST, |file| Ok(std::io::read_to_string(file)?))?;
        verify(archive)?;
        if std::fs::read_to_string(bundle.path(MANIFEST)).ok() != Some(manifest) {
            unpack().with_context(|| unreadable(archive))?;
        }
        Ok(bundle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cut_of_an_archive_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let bundle = Bundle::create(&folder.path().join("bundle")).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        bundle.write(MANIFEST, "{}").unwrap();
        bundle.write("noise", Vec::from_iter((0..2000).map(|_| random.u8(..)))).unwrap();
        let archive = bundle.archive().unwrap();
        verify(&archive).unwrap();

        let whole = std::fs::read(&archive).unwrap();
        for length in 0..whole.len() {
            std::fs::write(&archive, &whole[..length]).unwrap();
            assert!(verify(&archive).is_err(), "cut at {length} of {}", whole.len());
        }
        let mut changed = whole;
        changed[1000] ^= 1;
        std::fs::write(&archive, changed).unwrap();
        assert!(verify(&archive).is_err());
    }
}

//! A bundle as one file: a gzipped tar with the bundle's files at its top.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::{Bundle, MANIFEST, SUMMARY};

const ENDING: &str = ".tar.gz";

/// The folder that an archive stands for, if that is what `path` is named as.
pub(crate) fn folder_of(path: &Path) -> Option<PathBuf> {
    [ENDING, ".tgz"].iter().find_map(|ending| Some(path.to_str()?.strip_suffix(ending)?.into()))
}

fn open(archive: &Path) -> Result<tar::Archive<GzDecoder<File>>> {
    Ok(tar::Archive::new(GzDecoder::new(File::open(archive)?)))
}

/// Finds 511 of 512 cuts without reading through: gzip ends with the length of what it holds, and
/// a tar is whole blocks.
pub(crate) fn check_end(archive: &Path) -> Result<()> {
    let check = || {
        let (mut file, mut length) = (File::open(archive)?, [0; 4]);
        file.seek(SeekFrom::End(-4))?;
        file.read_exact(&mut length)?;
        ensure!(u32::from_le_bytes(length) % 512 == 0, "it is cut off");
        Ok(())
    };
    check().with_context(|| unreadable(archive))
}

fn unreadable(archive: &Path) -> String {
    format!("cannot read {} as a bundle's archive; fetch or make it again", archive.display())
}

/// Hands one of its files to `take`.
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
    /// Writes its archive beside it, and returns the path.
    pub fn archive(&self) -> Result<PathBuf> {
        let mut path = self.folder.canonicalize()?.into_os_string();
        path.push(ENDING);
        let path = PathBuf::from(path);
        let write = || {
            let partial = tempfile::Builder::new()
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666))
                .tempfile_in(path.parent().unwrap_or(&path))?;
            let mut tar = tar::Builder::new(GzEncoder::new(partial, flate2::Compression::fast()));
            tar.follow_symlinks(false);
            let mut entries = std::fs::read_dir(&self.folder)?.collect::<Result<Vec<_>, _>>()?;
            // The summary first, so that an index need not read the rest.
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
                // Only plain files: a link could have a report written anywhere.
                let mut entry = entry?;
                if entry.header().entry_type().is_file() {
                    entry.unpack_in(&top)?;
                }
            }
            Ok(std::fs::rename(top, folder)?)
        };
        let manifest = with_file(archive, MANIFEST, |file| Ok(std::io::read_to_string(file)?))?;
        if std::fs::read_to_string(bundle.path(MANIFEST)).ok() != Some(manifest) {
            unpack().with_context(|| unreadable(archive))?;
        }
        Ok(bundle)
    }
}

//! Opening compressed files and archives, which their first bytes tell apart.

use std::cell::Cell;
use std::io::{self, BufReader, Read};

use super::peek::Peeked;

/// How many compressions and archives may lie within each other.
const DEEPEST_NESTING: usize = 8;
/// This is room for the dictionary of `xz -9`.
const XZ_MEMORY_KILOBYTES: u32 = 80 << 10;
const TAR_HEADER_BYTES: u64 = 512;
const TAR_MAGIC_PLACE: usize = 257;
const UNPACK_IT: &str = "Unpack it first";

/// The first bytes of formats that may hold logs but are not opened, with what to do about each.
const UNOPENED: [(&[u8], &str, &str); 7] = [
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive", UNPACK_IT),
    (b"Rar!\x1a\x07", "a RAR archive", UNPACK_IT),
    (b"\x04\x22\x4d\x18", "compressed with LZ4", UNPACK_IT),
    (b"LZIP", "compressed with lzip", UNPACK_IT),
    (b"\x1f\x9d", "compressed with compress", UNPACK_IT),
    (b"LPKSHHRH", "a binary journal", "Export it with journalctl --file FILE -o json"),
    (b"ElfFile\0", "a Windows event log", "Export it as CSV"),
];

/// A file that was given, or one that was found inside it.
pub(crate) enum Unpacked<'a> {
    Plain(&'a mut dyn Read),
    /// `what` completes "the file is".
    Unopened {
        what: &'static str,
        remedy: &'static str,
    },
    /// A link within an archive, which has no contents of its own.
    Link,
}

type Visit<'v> = dyn FnMut(&str, Unpacked) -> io::Result<()> + 'v;

/// Unpacks one file, up to a limit on the bytes that come out of it.
pub(crate) struct Unpacker {
    /// None once the limit has been passed.
    bytes_left: Cell<Option<u64>>,
}

/// A decompressor whose output counts against the limit.
struct Metered<'u, R> {
    unpacker: &'u Unpacker,
    input: R,
}

impl Unpacker {
    pub fn new(limit: u64) -> Unpacker {
        Unpacker { bytes_left: Cell::new(Some(limit)) }
    }

    pub fn has_passed_limit(&self) -> bool {
        self.bytes_left.get().is_none()
    }

    /// Calls `visit` with each file in `input`. A member of an archive is named `NAME/MEMBER`.
    pub fn each_file(&self, name: &str, input: &mut dyn Read, visit: &mut Visit) -> io::Result<()> {
        self.open(name, input, 0, visit)
    }

    fn open(
        &self,
        name: &str,
        input: &mut dyn Read,
        depth: usize,
        visit: &mut Visit,
    ) -> io::Result<()> {
        if depth > DEEPEST_NESTING {
            let why = format!("it is packed more than {DEEPEST_NESTING} levels deep");
            return Err(io::Error::other(why));
        }
        let mut input = Peeked::new(input, TAR_HEADER_BYTES);
        let head = input.head().to_vec();
        let decoder: Box<dyn Read + '_> = match head[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(input)),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => {
                let input = BufReader::new(input);
                Box::new(lzma_rust2::XzReader::new_mem_limit(input, true, XZ_MEMORY_KILOBYTES))
            }
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(zstd::Decoder::new(input)?),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => {
                Box::new(bzip2::read::MultiBzDecoder::new(input))
            }
            [b'P', b'K', 3, 4, ..] => return self.open_zip(name, &mut input, depth, visit),
            _ if is_tar(&head) => return self.open_tar(name, &mut input, depth, visit),
            _ => {
                return match UNOPENED.iter().find(|(magic, ..)| head.starts_with(magic)) {
                    Some(&(_, what, remedy)) => visit(name, Unpacked::Unopened { what, remedy }),
                    None => visit(name, Unpacked::Plain(&mut input)),
                };
            }
        };
        self.open(name, &mut Metered { unpacker: self, input: decoder }, depth + 1, visit)
    }

    fn open_tar(
        &self,
        name: &str,
        input: &mut dyn Read,
        depth: usize,
        visit: &mut Visit,
    ) -> io::Result<()> {
        for entry in tar::Archive::new(input).entries()? {
            let mut entry = entry?;
            let Some(member) = member_name(name, &entry.path()?.to_string_lossy()) else {
                continue;
            };
            let kind = entry.header().entry_type();
            if kind.is_gnu_sparse() {
                self.spend(entry.size())?;
            }
            if kind.is_file() || kind.is_gnu_sparse() {
                self.open(&member, &mut entry, depth + 1, visit)?;
            } else if kind.is_symlink() {
                visit(&member, Unpacked::Link)?;
            }
        }
        Ok(())
    }

    fn open_zip(
        &self,
        name: &str,
        input: &mut dyn Read,
        depth: usize,
        visit: &mut Visit,
    ) -> io::Result<()> {
        // A zip file has its index at its end, and a pipe or a decompressor cannot seek.
        let mut copy = tempfile::tempfile()?;
        io::copy(input, &mut copy)?;
        let mut archive = zip::ZipArchive::new(copy)?;
        for index in 0..archive.len() {
            let entry = archive.by_index(index)?;
            let Some(member) = member_name(name, &entry.name()?) else { continue };
            if entry.is_symlink() {
                visit(&member, Unpacked::Link)?;
            } else if entry.is_file() {
                // The stated size refuses a large member at once, but need not be true.
                if self.bytes_left.get().is_some_and(|left| entry.size() > left) {
                    self.spend(entry.size())?;
                }
                self.open(
                    &member,
                    &mut Metered { unpacker: self, input: entry },
                    depth + 1,
                    visit,
                )?;
            }
        }
        Ok(())
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.bytes_left.set(self.bytes_left.get().and_then(|left| left.checked_sub(bytes)));
        match self.has_passed_limit() {
            true => Err(io::ErrorKind::FileTooLarge.into()),
            false => Ok(()),
        }
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.unpacker.spend(length as u64)?;
        Ok(length)
    }
}

fn is_tar(head: &[u8]) -> bool {
    let magic = head.get(TAR_MAGIC_PLACE..).unwrap_or_default();
    magic.starts_with(b"ustar\0") || magic.starts_with(b"ustar  \0")
}

/// None for the files of attributes that macOS adds to archives.
fn member_name(archive: &str, path: &str) -> Option<String> {
    let is_attributes = path.rsplit('/').next().is_some_and(|file| file.starts_with("._"));
    (!is_attributes).then(|| format!("{archive}/{}", path.trim_start_matches("./")))
}

//! The streams that lines come in: one unit on one host, or one family of files.

use rustc_hash::{FxHashMap, FxHashSet};

use super::file_name;
use super::format::LogFormat;
use super::origin::Origin;
use super::reading::NodeNames;
use crate::ids::NodeId;

/// Past this many, prefixes are taken to name no hosts.
const MOST_SOURCES: usize = 50_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct SourceId(u32);

pub(super) struct Source {
    pub origin: Origin,
    /// The family of the first file that had its lines.
    pub family: String,
    /// What to call its server if no line names it.
    pub label: String,
    /// The index of the format of its latest line, and whether that was only a guess.
    pub latest_format: Option<(usize, bool)>,
    /// For each format, the roster's entry for the server that wrote its latest lines.
    pub nodes: Vec<Option<NodeId>>,
    /// In a run, its node is known whatever its lines say.
    pub node_of_run: Option<NodeId>,
}

pub(super) struct Sources<'f> {
    formats: &'f [&'f LogFormat],
    all: Vec<Source>,
    by_key: FxHashMap<String, SourceId>,
    /// Spares an allocation for each look-up.
    key: String,
}

impl<'f> Sources<'f> {
    pub fn new(formats: &'f [&'f LogFormat]) -> Sources<'f> {
        Sources { formats, all: Vec::new(), by_key: FxHashMap::default(), key: String::new() }
    }

    /// The source of the lines of a family of files that have no prefix.
    pub fn of_family(&mut self, family: &str) -> SourceId {
        self.find_or_add(family, &Origin::default())
    }

    /// The source of a line from `origin`, in a file whose plain lines have the source `plain`.
    pub fn of_origin(&mut self, plain: SourceId, family: &str, origin: &Origin) -> SourceId {
        let is_plain = origin.host.is_empty() && origin.unit.is_empty();
        if is_plain || self.all.len() > MOST_SOURCES || self[plain].node_of_run.is_some() {
            return plain;
        }
        self.find_or_add(family, origin)
    }

    fn find_or_add(&mut self, family: &str, origin: &Origin) -> SourceId {
        let name = if origin.host.is_empty() { family } else { &origin.host };
        self.key.clear();
        self.key.extend([name, "\n", &origin.unit]);
        if let Some(&known) = self.by_key.get(&self.key) {
            return known;
        }
        let id = SourceId(self.all.len() as u32);
        let is_system = |word: &str| self.formats.iter().any(|format| format.system == word);
        self.all.push(Source {
            origin: origin.clone(),
            family: family.to_owned(),
            label: file_name::label(name, is_system).to_owned(),
            latest_format: None,
            nodes: vec![None; self.formats.len()],
            node_of_run: None,
        });
        self.by_key.insert(self.key.clone(), id);
        id
    }

    pub fn iter(&self) -> impl Iterator<Item = &Source> + Clone {
        self.all.iter()
    }

    /// The best guess at the system of a source whose lines bore no mark, in place of `guess`.
    pub fn settle_format(&self, id: SourceId, guess: usize) -> usize {
        let shares_table = |format: &usize| self.formats[*format].shares_table(self.formats[guess]);
        let certain = |source: &Source| match source.latest_format {
            Some((format, false)) => Some(format).filter(shares_table),
            Some((_, true)) | None => None,
        };
        let source = &self[id];
        let is_named = |format: &usize| source.label.contains(&self.formats[*format].system);
        certain(source)
            .or_else(|| (0..self.formats.len()).filter(shares_table).find(is_named))
            .or_else(|| self.iter().find_map(certain))
            .unwrap_or(guess)
    }
}

/// Whether prefixes hold something that changes from line to line, such as an event's id. That is
/// so if a few servers name themselves under many prefixes.
pub(super) fn are_noise<'a>(lines: impl Iterator<Item = (SourceId, &'a NodeNames)>) -> bool {
    const MOST_PREFIXES_OF_A_SERVER: usize = 3;
    let mut sources = FxHashSet::default();
    let mut names = FxHashSet::default();
    for (source, own) in lines {
        if let Some((_, name)) = own.iter().last() {
            sources.insert(source);
            names.insert(name);
        }
    }
    sources.len() > MOST_PREFIXES_OF_A_SERVER * names.len()
}

impl std::ops::Index<SourceId> for Sources<'_> {
    type Output = Source;

    fn index(&self, id: SourceId) -> &Source {
        &self.all[id.0 as usize]
    }
}

impl std::ops::IndexMut<SourceId> for Sources<'_> {
    fn index_mut(&mut self, id: SourceId) -> &mut Source {
        &mut self.all[id.0 as usize]
    }
}

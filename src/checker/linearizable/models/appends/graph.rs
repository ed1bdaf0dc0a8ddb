//! The graph whose nodes are the prefixes of what was read, and whose edges are appends.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::checker::linearizable::op::{DEAD, Op, OpKind, StateId};

/// Every string of one key. A text's id is its index, and a *token* is the id of an appended text.
pub(super) type Texts = IndexSet<Vec<u8>, FxBuildHasher>;

/// The ids of the texts that are used in each way.
#[derive(Default)]
pub(super) struct TextUses {
    pub read: Vec<u32>,
    pub written: Vec<u32>,
    pub appended: Vec<u32>,
}

pub(super) struct PrefixGraph {
    /// The state that follows from appending a token to a state.
    edges: FxHashMap<(StateId, u32), StateId>,
    /// For each state, the states and tokens that lead to it.
    sources: Vec<Vec<(StateId, u32)>>,
}

/// The part of the graph that leads to the states which some operations look for.
pub(super) struct Ancestry {
    pub states: IndexSet<StateId, FxBuildHasher>,
    pub tokens: FxHashSet<u32>,
}

impl PrefixGraph {
    /// The graph, and the state of each text. A prefix gets a state only if it was read, or if puts
    /// and appends can build it.
    pub fn new(texts: &Texts, mut uses: TextUses) -> (PrefixGraph, Vec<StateId>) {
        let puts = PrefixMatcher::new(texts, &uses.written);
        let tokens = PrefixMatcher::new(texts, &uses.appended);
        let longest_token = tokens.lengths.last().copied().unwrap_or(0);
        // The dead state is there from the start, and has no sources.
        let mut graph = PrefixGraph { edges: FxHashMap::default(), sources: vec![Vec::new()] };
        let mut state_of_text = vec![DEAD; texts.len()];

        // In sorted order, each read shares the states of its common prefix with the one before.
        uses.read.sort_unstable();
        uses.read.dedup();
        uses.read.sort_unstable_by_key(|&text| &texts[text as usize]);
        // The state of each prefix of the current text, indexed by the prefix's length.
        let mut prefixes = Vec::new();
        let mut previous_text: &[u8] = &[];
        for &read in &uses.read {
            let text = &texts[read as usize][..];
            let common_length = text.iter().zip(previous_text).take_while(|(a, b)| a == b).count();
            let known_prefixes = prefixes.len().min(common_length + 1);
            prefixes.truncate(known_prefixes);
            prefixes.resize(text.len() + 1, DEAD);
            for (length, put) in puts.at_start_of(text) {
                if length >= known_prefixes {
                    state_of_text[put as usize] = graph.ensure_state(&mut prefixes[length]);
                }
            }
            for start in known_prefixes.saturating_sub(longest_token)..text.len() {
                let from = prefixes[start];
                if from == DEAD {
                    continue;
                }
                for (length, token) in tokens.at_start_of(&text[start..]) {
                    if length > 0 && start + length >= known_prefixes {
                        let to = graph.ensure_state(&mut prefixes[start + length]);
                        graph.edges.insert((from, token), to);
                        graph.sources[to as usize].push((from, token));
                    }
                }
            }
            state_of_text[read as usize] = graph.ensure_state(&mut prefixes[text.len()]);
            previous_text = text;
        }
        (graph, state_of_text)
    }

    /// The state of a prefix, which gets a new one if it has none.
    fn ensure_state(&mut self, prefix: &mut StateId) -> StateId {
        if *prefix == DEAD {
            *prefix = self.sources.len() as StateId;
            self.sources.push(Vec::new());
        }
        *prefix
    }

    pub fn state_count(&self) -> usize {
        self.sources.len()
    }

    pub fn after_append(&self, state: StateId, token: u32) -> StateId {
        self.edges.get(&(state, token)).copied().unwrap_or(DEAD)
    }

    /// Each state from which an append leads to `state`, with the token of that append.
    pub fn sources_of(&self, state: StateId) -> &[(StateId, u32)] {
        &self.sources[state as usize]
    }

    /// Walks back from the states that `ops` look for, along the appends that are among `ops`.
    pub fn ancestry(&self, ops: &[Op]) -> Ancestry {
        let appends = ops.iter().filter(|op| op.kind == OpKind::Append);
        let available_tokens: FxHashSet<_> = appends.map(|op| op.new).collect();
        let mut states: IndexSet<_, _> =
            ops.iter().map(|op| op.old).filter(|&old| old != DEAD).collect();
        let mut tokens = FxHashSet::default();
        let mut visited = 0;
        while let Some(&state) = states.get_index(visited) {
            for &(from, token) in self.sources_of(state) {
                if available_tokens.contains(&token) {
                    states.insert(from);
                    tokens.insert(token);
                }
            }
            visited += 1;
        }
        Ancestry { states, tokens }
    }
}

/// Finds which of some texts another text starts with.
struct PrefixMatcher<'a> {
    ids: FxHashMap<&'a [u8], u32>,
    /// The distinct lengths of the texts, shortest first.
    lengths: Vec<usize>,
}

impl<'a> PrefixMatcher<'a> {
    fn new(texts: &'a Texts, chosen: &[u32]) -> PrefixMatcher<'a> {
        let ids: FxHashMap<_, _> = chosen.iter().map(|&id| (&texts[id as usize][..], id)).collect();
        let mut lengths: Vec<_> = ids.keys().map(|text| text.len()).collect();
        lengths.sort_unstable();
        lengths.dedup();
        PrefixMatcher { ids, lengths }
    }

    /// The length and the id of each chosen text that `text` starts with.
    fn at_start_of(&self, text: &[u8]) -> impl Iterator<Item = (usize, u32)> {
        let prefixes = self.lengths.iter().map_while(|&length| text.get(..length));
        prefixes.filter_map(|prefix| Some((prefix.len(), *self.ids.get(prefix)?)))
    }
}

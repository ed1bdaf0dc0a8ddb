//! The keys that the clients work on. A key is retired before its history grows costly to check.

use std::num::{NonZeroU32, NonZeroUsize};

/// Keys are numbered from zero. Each workload makes its own names from the numbers.
#[derive(Clone)]
pub(super) struct KeyPool {
    live: Vec<LiveKey>,
    /// How many keys there have been, live or retired.
    count: u64,
    turns_per_key: u32,
}

#[derive(Clone)]
struct LiveKey {
    number: u64,
    turns: u32,
}

impl KeyPool {
    pub fn new(live_count: NonZeroUsize, turns_per_key: NonZeroU32) -> KeyPool {
        let count = live_count.get() as u64;
        let live = (0..count).map(|number| LiveKey { number, turns: 0 }).collect();
        KeyPool { live, count, turns_per_key: turns_per_key.get() }
    }

    /// Picks a live key for one turn. If that key has had all of its turns, a new one replaces it.
    pub fn pick(&mut self, rng: &mut fastrand::Rng) -> u64 {
        let position = rng.usize(..self.live.len());
        let key = &mut self.live[position];
        if key.turns >= self.turns_per_key {
            *key = LiveKey { number: self.count, turns: 0 };
            self.count += 1;
        }
        key.turns += 1;
        key.number
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn live(&self) -> impl Iterator<Item = u64> {
        self.live.iter().map(|key| key.number)
    }
}

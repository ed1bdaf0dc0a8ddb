//! Dividing a campaign's runs among several machines.

use std::str::FromStr;

/// `--shard I/N`: every N-th run, from the I-th.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    /// Counted from 1.
    number: usize,
    count: usize,
}

impl Shard {
    /// The only shard of a campaign that is not divided.
    pub const WHOLE: Shard = Shard { number: 1, count: 1 };

    /// A seed for a campaign that draws its runs, so that no two shards draw the same ones.
    pub fn own_seed(self, shared_seed: u64) -> u64 {
        shared_seed ^ ((self.number as u64 - 1) << 32)
    }

    /// This shard's share of `runs`, which every shard must list in the same order.
    pub fn select<T>(self, runs: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
        runs.into_iter().skip(self.number - 1).step_by(self.count)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        const USAGE: &str = "write it as I/N with I from 1 to N, such as 2/4";
        let (number, count) = text.split_once('/').ok_or(USAGE)?;
        let number = number.parse().map_err(|_| USAGE)?;
        let count = count.parse().map_err(|_| USAGE)?;
        if (1..=count).contains(&number) { Ok(Shard { number, count }) } else { Err(USAGE) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_take_turns_so_that_each_run_is_in_exactly_one() {
        let share = |shard: &str| shard.parse::<Shard>().unwrap().select(0..7).collect::<Vec<_>>();
        assert_eq!(share("1/3"), [0, 3, 6]);
        assert_eq!(share("2/3"), [1, 4]);
        assert_eq!(share("3/3"), [2, 5]);
    }

    #[test]
    fn a_shard_that_does_not_exist_is_refused() {
        for shard in ["0/3", "4/3", "3", "1/0", "a/b"] {
            assert!(shard.parse::<Shard>().is_err(), "{shard}");
        }
    }
}

//! A set of slots, in `N` machine words.
//!
//! Every slot is below `64 * N`. The `% N` in each index only lets the compiler see that, so that
//! it drops the bounds check.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Mask<const N: usize>([u64; N]);

impl<const N: usize> Mask<N> {
    pub const EMPTY: Self = Mask([0; N]);

    pub fn has(&self, slot: u32) -> bool {
        self.0[slot as usize / 64 % N] >> (slot % 64) & 1 == 1
    }

    pub fn insert(&mut self, slot: u32) {
        self.0[slot as usize / 64 % N] |= 1 << (slot % 64);
    }

    pub fn remove(&mut self, slot: u32) {
        self.0[slot as usize / 64 % N] &= !(1 << (slot % 64));
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.iter().zip(&other.0).all(|(mine, theirs)| mine & !theirs == 0)
    }

    pub fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }

    /// The slots in the set, lowest first.
    pub fn slots(mut self) -> impl Iterator<Item = u32> {
        let mut index = 0;
        std::iter::from_fn(move || {
            while *self.0.get(index)? == 0 {
                index += 1;
            }
            let word = &mut self.0[index];
            let bit = word.trailing_zeros();
            // Clears the lowest bit that is set.
            *word &= *word - 1;
            Some(index as u32 * 64 + bit)
        })
    }
}

//! A set of the generator's nodes.

use std::ops::{BitAnd, BitOr, BitOrAssign, Sub};

const WORDS: usize = 8;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Set([u64; WORDS]);

impl Set {
    pub const CAPACITY: usize = WORDS * 64;

    pub fn of(node: usize) -> Set {
        let mut set = Set::default();
        set.insert(node);
        set
    }

    pub fn insert(&mut self, node: usize) {
        self.0[node / 64] |= 1 << (node % 64);
    }

    pub fn remove(&mut self, node: usize) {
        self.0[node / 64] &= !(1 << (node % 64));
    }

    pub fn contains(&self, node: usize) -> bool {
        self.0[node / 64] >> (node % 64) & 1 == 1
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().fold(0, |any, word| any | word) == 0
    }

    pub fn last(&self) -> Option<usize> {
        let word = self.0.iter().rposition(|&word| word != 0)?;
        Some(word * 64 + self.0[word].ilog2() as usize)
    }

    /// The latest node first.
    pub fn descending(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(move || self.last().inspect(|&node| self.remove(node)))
    }

    fn zip(self, other: Set, join: impl Fn(u64, u64) -> u64) -> Set {
        Set(std::array::from_fn(|word| join(self.0[word], other.0[word])))
    }
}

impl BitOr for Set {
    type Output = Set;

    fn bitor(self, other: Set) -> Set {
        self.zip(other, |a, b| a | b)
    }
}

impl BitOrAssign for Set {
    fn bitor_assign(&mut self, other: Set) {
        *self = *self | other;
    }
}

impl BitAnd for Set {
    type Output = Set;

    fn bitand(self, other: Set) -> Set {
        self.zip(other, |a, b| a & b)
    }
}

impl Sub for Set {
    type Output = Set;

    fn sub(self, other: Set) -> Set {
        self.zip(other, |a, b| a & !b)
    }
}

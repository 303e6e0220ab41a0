//! Spreads the eight input bytes of a move over all the choices that it makes.

#[derive(Clone, Copy)]
pub struct Dice(u64);

impl Dice {
    pub fn new(bytes: u64) -> Dice {
        Dice(bytes)
    }

    pub fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0xe703_7ed1_a0b4_28db);
        ((product >> 64) as u64 ^ product as u64) as u32
    }

    /// From 0 to `limit` - 1, or 0 if there is no such number.
    pub fn below(&mut self, limit: u32) -> u32 {
        ((u64::from(self.word()) * u64::from(limit)) >> 32) as u32
    }

    pub fn index(&mut self, length: usize) -> usize {
        self.below(length as u32) as usize
    }

    /// Both ends included.
    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.below(high - low + 1)
    }

    pub fn one_in(&mut self, odds: u32) -> bool {
        self.below(odds) == 0
    }

    pub fn percent(&mut self, chance: u32) -> bool {
        self.below(100) < chance
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.index(choices.len())]
    }

    /// An index below `length` that passes `test`, searching on from a random one.
    pub fn find(&mut self, length: usize, mut test: impl FnMut(usize) -> bool) -> Option<usize> {
        let start = self.index(length);
        (start..length).chain(0..start).find(|&index| test(index))
    }

    /// From 1 to `most`: often all of it, tiny, or on or beside a power of two.
    pub fn length(&mut self, most: u32) -> u32 {
        let length = match self.below(8) {
            0 => most,
            1 => self.between(1, 8),
            2 | 3 => (1 << self.between(most.ilog2() / 2, most.ilog2())) + self.pick(&[0, 1, 1, 2]) - 1,
            4 => most - self.below(most.min(17)),
            _ => self.between(1, most),
        };
        length.clamp(1, most)
    }

    /// From 0 to `most`: often an end, or aligned.
    pub fn offset(&mut self, most: u32) -> u32 {
        match self.below(6) {
            0 => 0,
            1 => most,
            2 => self.between(0, most) & !self.pick(&[3, 15, 63, 4095]),
            _ => self.between(0, most),
        }
    }
}

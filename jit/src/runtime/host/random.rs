//! The random numbers of `rtrand` and `shuffle`.
//!
//! A seed gives the same numbers as it does under `mlir-runner` built with libstdc++: the 32-bit
//! Mersenne Twister, reduced to a range by Lemire's method.

const STATE_WORDS: usize = 624;
const MIDDLE_WORD: usize = 397;

/// MT19937.
pub(super) struct Generator {
    state: [u32; STATE_WORDS],
    position: usize,
}

impl Generator {
    pub(super) fn new(seed: u32) -> Self {
        let mut state = [seed; STATE_WORDS];
        for at in 1..STATE_WORDS {
            let previous = state[at - 1];
            state[at] = (previous ^ (previous >> 30)).wrapping_mul(1_812_433_253).wrapping_add(at as u32);
        }
        Self { state, position: 0 }
    }

    fn next_word(&mut self) -> u32 {
        let at = self.position;
        self.position = (at + 1) % STATE_WORDS;
        let joined = (self.state[at] & 0x8000_0000) | (self.state[self.position] & 0x7fff_ffff);
        let twist = if joined & 1 == 1 { 0x9908_b0df } else { 0 };
        let mut word = self.state[(at + MIDDLE_WORD) % STATE_WORDS] ^ (joined >> 1) ^ twist;
        self.state[at] = word;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// A uniform number in `0..=most`.
    pub(super) fn up_to(&mut self, most: u64) -> u64 {
        loop {
            if most > u64::from(u32::MAX) {
                let drawn = self.up_to(most >> 32) << 32 | u64::from(self.next_word());
                if drawn <= most {
                    return drawn;
                }
            } else {
                let choices = most + 1;
                let product = u64::from(self.next_word()) * choices;
                if u64::from(product as u32) >= (1 << 32) % choices {
                    return product >> 32;
                }
            }
        }
    }

    /// A uniform permutation of `0..length`.
    pub(super) fn permutation(&mut self, length: usize) -> Vec<u64> {
        let mut order: Vec<u64> = (0..length as u64).collect();
        // Where one word has room for two positions, it settles both.
        let in_pairs = length < 1 << 16;
        let mut at = 1;
        while at < length {
            if in_pairs && (length - at).is_multiple_of(2) {
                let (first, second) = (at as u64 + 1, at as u64 + 2);
                let both = self.up_to(first * second - 1);
                order.swap(at, (both / second) as usize);
                order.swap(at + 1, (both % second) as usize);
                at += 2;
            } else {
                order.swap(at, self.up_to(at as u64) as usize);
                at += 1;
            }
        }
        order
    }
}

//! The notation in which a named op states its indexing maps.
//!
//! `"mnk: mk,kn,mn"` has the loops `m`, `n` and `k`, outermost first, and lists the loop that indexes each dimension
//! of each operand. A scalar has none. A capital is a sliding window: `D`, `H` and `W` add the positions `d`, `h` and
//! `w` in the output, times their strides, to the positions `z`, `y` and `x` in the window, times their dilations.

use spirula_ir::prelude::*;

/// The indexing maps of a named op.
#[derive(Clone, Copy)]
pub(super) struct Formula(pub &'static str);

impl Formula {
    /// The number of dimensions that a window slides along.
    pub fn window_rank(self) -> usize {
        self.0.chars().filter(char::is_ascii_uppercase).count()
    }

    /// The maps. A stride or dilation that is not given is 1.
    pub fn maps(self, strides: &[i64], dilations: &[i64]) -> Vec<AffineMap> {
        let (loops, operands) = self.0.split_once(": ").expect("a formula names its loops");
        let counter = |letter: char| AffineExpr::Dim(loops.find(letter).expect("each letter is a loop") as u32);
        let (mut strides, mut dilations) = (strides.iter().copied(), dilations.iter().copied());
        let mut index = |letter: char| {
            let within_window = match letter {
                'D' => 'z',
                'H' => 'y',
                'W' => 'x',
                _ => return counter(letter),
            };
            counter(letter.to_ascii_lowercase()) * strides.next().unwrap_or(1)
                + counter(within_window) * dilations.next().unwrap_or(1)
        };
        operands
            .split(',')
            .map(|operand| AffineMap::new(loops.len() as u32, 0, operand.chars().map(&mut index)))
            .collect()
    }
}

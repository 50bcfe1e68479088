//! Random programs that are well typed, free of undefined behaviour, and print what they compute.
//!
//! A program is written as text from a recipe: a seed for its buffers, and a seed and a size for each
//! statement of `main`. Each statement rolls its own dice, so proptest shrinks a program by dropping
//! statements and making them smaller, and what is left is as well defined as the whole.

mod control;
mod dice;
mod edges;
mod extension;
mod graphs;
mod kernels;
mod lanes;
mod lookups;
mod matrices;
mod memory;
mod nests;
mod numbers;
mod sorts;
mod subgroups;
mod sums;
mod tensors;
mod types;
mod vectors;
mod views;
mod walks;
mod writer;

use std::fmt;

use proptest::prelude::*;

use self::dice::Dice;
use self::extension::Statements;
pub use self::extension::{Generator, Statement};
use self::types::{I32, PORTABLE, Scalar, UNUSUAL};
use self::writer::Writer;

/// What a program may hold. The default is host code on the types that every device has.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub struct Features {
    /// Kernel launches, with barriers, atomics and subgroup ops.
    pub kernels: bool,
    /// Odd integer widths, `i128`, `f16`, `bf16`, arithmetic on all 64 bits of an `index`, and the float
    /// operations that a GPU may round in its own way.
    pub unusual_numbers: bool,
    /// Vectors.
    pub vectors: bool,
    /// Indices that may be out of bounds, and divisors that may be zero, in host code and in kernels.
    pub faults: bool,
    /// Tensors and `linalg` in place of buffers, vectors, launches and faults. With `kernels`, they keep to what a GPU
    /// computes exactly. `unusual_numbers` also adds the ops that MLIR cannot run: packing, gathers and scatters.
    pub tensors: bool,
}

/// A module whose `main` takes nothing, and prints.
#[derive(Clone, PartialEq, Eq)]
pub struct Program {
    /// The MLIR.
    pub text: String,
    /// What it may hold.
    pub features: Features,
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

const MAX_STATEMENTS: usize = 8;
const MAX_STATEMENT_SIZE: usize = 16;

impl Program {
    /// The program of a seed, which also chooses its features.
    pub fn from_seed(seed: u64) -> Program {
        let mut dice = Dice(seed);
        let features = Features {
            kernels: dice.one_in(2),
            unusual_numbers: dice.one_in(3),
            vectors: dice.one_in(2),
            faults: dice.one_in(6),
            tensors: false,
        };
        Program::from_dice(features, dice)
    }

    /// The program on tensors of a seed.
    pub fn on_tensors_from_seed(seed: u64) -> Program {
        let mut dice = Dice(seed);
        let (kernels, unusual_numbers) = (dice.one_in(4), dice.one_in(4));
        Program::from_dice(Features { kernels, unusual_numbers, tensors: true, ..Features::default() }, dice)
    }

    fn from_dice(features: Features, mut dice: Dice) -> Program {
        let count = dice.within(2..MAX_STATEMENTS);
        let statements: Vec<_> = (0..count).map(|_| (dice.bits(), dice.below(MAX_STATEMENT_SIZE))).collect();
        Program::from_recipe(features, dice.bits(), &statements, &Statements::new())
    }

    fn from_recipe(features: Features, seed: u64, statements: &[(u64, usize)], extensions: &Statements) -> Program {
        let mut dice = Dice(seed);
        let mut palette = vec![Scalar::Int(32), dice.pick(PORTABLE), dice.pick(&PORTABLE[5..]), dice.pick(PORTABLE)];
        if features.unusual_numbers {
            palette.extend([dice.pick(UNUSUAL), dice.pick(UNUSUAL)]);
        }
        let mut w = Writer::new(dice, features, palette);
        w.extensions.clone_from(extensions);
        w.open("func.func @main() {");
        if features.tensors {
            w.start_tensors()
        } else {
            w.allocate_buffers()
        }
        for &(seed, size) in statements {
            (w.dice, w.budget) = (Dice(seed), size);
            if features.tensors {
                w.tensor_statements(size / 3 + 1);
                w.observe_tensors();
            } else if features.kernels && !w.dice.one_in(3) {
                w.launch();
            } else {
                w.statements(size + 1);
            }
            let digest = w.digest();
            w.line(format!("vector.print {digest} : {I32}"));
        }
        if !features.tensors {
            w.print_and_free_buffers();
        }
        w.line("return");
        w.close("}");
        Program { text: w.finish(), features }
    }
}

/// Programs with these features.
pub fn programs(features: Features) -> impl Strategy<Value = Program> {
    Generator::new(features).programs()
}

/// A seed for the buffers, and a seed and a size for each statement.
fn recipes() -> impl Strategy<Value = (u64, Vec<(u64, usize)>)> {
    let seed = || any::<u64>().no_shrink();
    let statements = prop::collection::vec((seed(), 0..MAX_STATEMENT_SIZE), 1..MAX_STATEMENTS);
    (seed(), statements)
}

/// Programs with any features but [`faults`](Features::faults) and [`tensors`](Features::tensors).
pub fn sound_programs() -> impl Strategy<Value = Program> {
    any::<[bool; 3]>().prop_flat_map(|[kernels, unusual_numbers, vectors]| {
        programs(Features { kernels, unusual_numbers, vectors, ..Features::default() })
    })
}

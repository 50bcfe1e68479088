//! What is known about integers at a place in a program.
//!
//! Knowledge has three layers. Each value has an [`Interval`], wherever it is used. Each is also
//! equal to a [`Linear`] sum of atoms, as a true integer: an op that may wrap around is an atom of
//! its own. And [`Facts`] adds the conditions that hold at one place, and proves inequalities by
//! replacing atoms with their bounds. [`Hoisting`] does the same at run time, ahead of a loop.
//!
//! No claim of the program is trusted, such as `nsw` or `upper_bound`, as checks are removed on the
//! strength of this. All work is done on demand and is bounded for each question.

mod facts;
mod goals;
mod hoisting;
mod interval;
mod linear;
mod values;
mod walk;

pub(crate) use self::facts::Facts;
pub(crate) use self::goals::Order;
pub(crate) use self::hoisting::Hoisting;
pub(crate) use self::interval::Interval;
pub(crate) use self::linear::{Atom, Linear, operand_factors};
pub(crate) use self::values::{Form, Ranges};
pub(crate) use self::walk::{Descend, walk_with_facts};

/// One end of a range.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum End {
    /// The least value.
    Low,
    /// The greatest value.
    High,
}

impl End {
    fn opposite(self) -> End {
        self.times(-1)
    }

    /// The end of a term that gives this end of the term times `factor`.
    fn times(self, factor: i128) -> End {
        if (factor > 0) == (self == End::Low) { End::Low } else { End::High }
    }
}

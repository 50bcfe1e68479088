//! Tests a pass of your own. This one has a fault, which the harness finds, names and shrinks.
//!
//! Run it with `cargo run --release -p spirula-fuzz --example my_pass`.

use spirula::dialects::arith::{self, ArithBuild};
use spirula::ir::rewrite::{Pattern, Patterns};
use spirula::ir::{Module, Op, Pipeline, Result};
use spirula::lowering::transform;
use spirula_fuzz::{Features, Harness, programs};

/// Divides by a power of two with a shift. That rounds down, where `divsi` rounds towards zero.
fn shift_divisions(m: &mut Module, root: Op) -> Result<()> {
    let shift = Pattern::new(|b, division: arith::DivSI| {
        let divisor = b.constant_int(division.rhs(b)).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1);
        let Some(divisor) = divisor else { return false };
        let dividend = division.lhs(b);
        let amount = b.const_like(dividend, divisor.ilog2().into());
        let quotient = b.shrsi(dividend, amount);
        b.replace(division, &[quotient]);
        true
    });
    Patterns::new().with(shift).apply_once(m, root);
    Ok(())
}

fn main() {
    let pipeline = Pipeline::new()
        .pass("canonicalize", transform::canonicalize)
        .pass("shift-divisions", shift_divisions)
        .pass("cse", transform::cse);
    match Harness::new().with_pipeline("my pipeline", pipeline).search(programs(Features::default()), 2000) {
        Ok(()) => println!("2000 programs kept their meaning"),
        Err(report) => print!("{report}"),
    }
}

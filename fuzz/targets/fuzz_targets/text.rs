//! Any text gives an error or a module. A module reads back from its own text, and stays valid
//! through the general passes.

#![no_main]

use spirula::ir::PrintOptions;
use spirula::lowering::transform::{self, Inlining};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut m = match spirula::parse(text) {
        Ok(m) => m,
        Err(error) => return drop(error.to_string()),
    };
    for generic in [false, true] {
        let printed = m.print(PrintOptions { generic, ..PrintOptions::default() });
        if let Err(error) = spirula::parse(printed.as_str()) {
            panic!("the printed module does not parse: {error}");
        }
    }
    let passes = [
        transform::mem2reg,
        transform::canonicalize,
        |m: &mut _, root| transform::inline(m, root, Inlining::Profitable),
        transform::licm,
        transform::lift_cf_to_scf,
        transform::simplify,
        transform::scf_to_cf,
    ];
    let root = m.root();
    for (position, pass) in passes.into_iter().enumerate() {
        if pass(&mut m, root).is_err() {
            return;
        }
        if let Err(error) = m.verify() {
            panic!("pass {position} leaves invalid IR: {}", m.report(error));
        }
    }
});

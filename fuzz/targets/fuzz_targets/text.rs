//! Any text gives an error or a module, and the same as part of a large file. A module reads back
//! from its own text, compiles to SPIR-V or gives an error, and stays valid through the general passes.

#![no_main]

use spirula::ir::PrintOptions;
use spirula::lowering::transform::{self, Inlining};

libfuzzer_sys::fuzz_target!(|text: &str| {
    // The parser takes short cuts only in a large text.
    let (parsed, padded) = (spirula::parse(text), spirula::parse(format!("{text}\n{:1$}", "", 16 << 10)));
    let with_places = |m: &spirula::Module| m.print(PrintOptions { debug_info: true, ..PrintOptions::default() });
    assert_eq!(parsed.as_ref().ok().map(with_places), padded.as_ref().ok().map(with_places));
    let mut m = match parsed {
        Ok(m) => m,
        Err(error) => return drop(error.to_string()),
    };
    for generic in [false, true] {
        let printed = m.print(PrintOptions { generic, ..PrintOptions::default() });
        if let Err(error) = spirula::parse(printed.as_str()) {
            panic!("the printed module does not parse: {error}");
        }
    }
    if let Err(error) = spirula::compile_module(m.clone(), &Default::default()) {
        drop(error.to_string());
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

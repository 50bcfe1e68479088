//! What embedding spirula costs: dependencies, and stack.

use std::collections::BTreeSet;
use std::process::Command;

use spirula::ir::{MAX_NESTING, PrintOptions};

/// The crates of others that a build with these features takes.
fn outside_crates(features: &str) -> BTreeSet<String> {
    let arguments = ["tree", "--locked", features, "--edges=normal,build", "--prefix=none", "--format={p}"];
    let tree = Command::new(env!("CARGO")).current_dir(env!("CARGO_MANIFEST_DIR")).args(arguments).output().unwrap();
    let tree = String::from_utf8(tree.stdout).unwrap();
    tree.lines().filter(|line| !line.starts_with("spirula")).map(|line| line.trim_end_matches(" (*)").into()).collect()
}

#[test]
fn without_features_there_are_at_most_twenty_outside_crates() {
    let outside = outside_crates("--no-default-features");
    assert!((1..=20).contains(&outside.len()), "{outside:#?}");
    assert!(!outside.iter().any(|name| name.contains("-sys ")), "{outside:#?}");
}

#[test]
fn no_feature_compiles_c_or_assembly() {
    let outside = outside_crates("--all-features");
    let runs_a_compiler = |name: &String| ["cc ", "cmake ", "nasm-rs "].iter().any(|tool| name.starts_with(tool));
    assert!(outside.len() > 20 && !outside.iter().any(runs_a_compiler), "{outside:#?}");
}

/// A kernel and a host function, with loops and branches nested as deep as is allowed.
fn deepest_program() -> String {
    let nest = |depth: usize| {
        let level = |n| {
            if n % 2 == 0 { "scf.if %yes {\n".to_owned() } else { format!("scf.for %i{n} = %c0 to %n step %c1 {{\n") }
        };
        let body = "%old = memref.load %m[%c0] : memref<1xindex>
            %new = arith.addi %old, %n : index
            memref.store %new, %m[%c0] : memref<1xindex>\n";
        (0..depth).map(level).collect::<String>() + body + &"}".repeat(depth)
    };
    format!(
        "memref.global @one : memref<1xindex> = dense<1>
        func.func @main() {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %m = memref.get_global @one : memref<1xindex>
          %n = memref.load %m[%c0] : memref<1xindex>
          %yes = arith.cmpi eq, %n, %c1 : index
          {}
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                     threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{ {} gpu.terminator }}
          %total = memref.load %m[%c0] : memref<1xindex>
          vector.print %total : index
          return
        }}",
        nest(MAX_NESTING - 6),
        nest(MAX_NESTING - 6)
    )
}

#[test]
fn the_deepest_nesting_fits_a_two_megabyte_stack() {
    let work = || {
        let module = spirula::parse(deepest_program()).unwrap();
        spirula::parse(module.print(PrintOptions { generic: true, ..PrintOptions::default() })).unwrap();
        spirula::compile(module.to_string(), &Default::default()).unwrap();
        for pipeline in
            ["canonicalize,cse,loop-invariant-code-motion,mem2reg,inline", "convert-scf-to-cf,lift-cf-to-scf"]
        {
            spirula::passes().parse(pipeline).unwrap().run(&mut module.clone()).unwrap();
        }
        #[cfg(feature = "jit")]
        for device in ["cpu", "spirv-cpu", "interpreter"] {
            let printed = spirula::Captured::new();
            let options = spirula::Options::new().device(spirula::device::open(device).unwrap());
            spirula::Runner::new(options.output(printed.clone())).run(module.clone()).unwrap();
            assert_eq!(printed.take(), "3\n");
        }
        for (open, close) in [("[", "]"), ("{a = ", "}"), ("tuple<", ">"), ("(", ") -> ()")] {
            let text = format!(
                "module attributes {{x.a = {}i32{}}} {{}}",
                open.repeat(MAX_NESTING - 1),
                close.repeat(MAX_NESTING - 1)
            );
            assert!(spirula::parse(text).unwrap().to_string().contains("i32"));
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

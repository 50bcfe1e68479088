//! A quick, seeded slice of a campaign, and the properties that need no program.

mod layout;
mod lowered;
mod planted;

use spirula_fuzz::{Campaign, Features, Harness, Program, programs};

#[test]
fn every_property_holds_on_the_first_seeds() {
    let harness = Harness::everything();
    let (coverage, failures) =
        Campaign { programs: Program::from_seed, seed: 1, cases: 24, jobs: 2, keep_going: false }.run(&harness, |_| {});
    if let Some((seed, failure)) = failures.into_iter().next() {
        panic!("seed {seed}\n{}", harness.shrink(Program::from_seed(seed), failure));
    }
    for op in ["gpu.barrier", "memref.atomic_rmw", "memref.subview", "cf.switch", "scf.while", "vector.shuffle"] {
        assert!(coverage.0.contains_key(op), "no program has '{op}'");
    }
}

#[test]
fn every_property_holds_on_the_first_programs_on_tensors() {
    let (harness, programs) = (Harness::everything(), Program::on_tensors_from_seed);
    let (coverage, failures) =
        Campaign { programs, seed: 1, cases: 10, jobs: 2, keep_going: false }.run(&harness, |_| {});
    if let Some((seed, failure)) = failures.into_iter().next() {
        panic!("seed {seed}\n{}", harness.shrink(programs(seed), failure));
    }
    for op in ["linalg.generic", "linalg.matmul", "tensor.insert_slice", "tensor.pad", "scf.forall"] {
        assert!(coverage.0.contains_key(op), "no program has '{op}'");
    }
}

#[test]
fn generated_kernels_give_valid_spirv_and_agree_on_all_devices() {
    let harness =
        Harness::new().with_devices().with_spirv().only(|name| !name.starts_with("cpu/") || name.contains("O2"));
    if let Err(report) = harness.search(programs(Features { kernels: true, ..Features::default() }), 8) {
        panic!("{report}");
    }
}

#[test]
fn a_seed_always_gives_the_same_program() {
    assert_eq!(Program::from_seed(7), Program::from_seed(7));
    assert_ne!(Program::from_seed(7), Program::from_seed(8));
}

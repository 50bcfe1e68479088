//! Users' own patterns under both drivers, and the passes on inputs that break naive compilers.

use std::fmt::Write;

use spirula::dialects::arith::{self, ArithBuild};
use spirula::dialects::{func, vector};
use spirula::ir::rewrite::{Greedy, Pattern, Patterns};
use spirula::ir::{Dialect, Listener, Module, Op, ParseOptions};
use spirula::lowering::transform::{self, Inlining};

fn quadruple() -> Module {
    let text = "func.func @f(%x: i32) -> i32 {
      %four = arith.constant 4 : i32
      %y = arith.muli %x, %four : i32
      return %y : i32
    }";
    spirula::parse(text).unwrap()
}

/// `x * 2n` becomes `(x + x) * n`.
fn halve() -> Pattern {
    Pattern::new(|b, op: arith::MulI| {
        let Some(factor) = b.constant_int(op.rhs(b)).filter(|factor| factor % 2 == 0) else { return false };
        let x = op.lhs(b);
        let twice = b.addi(x, x);
        let product = b.mul_const(twice, factor / 2);
        b.replace(op, &[product]);
        true
    })
}

fn op_names(m: &Module) -> Vec<&str> {
    m.descendants(m.root()).skip(1).map(|op| m.op_name(op)).collect()
}

#[test]
fn the_greedy_driver_reaches_a_fixed_point_and_tells_its_listener() {
    #[derive(Default)]
    struct Erased(Vec<String>);
    impl Listener for Erased {
        fn erasing(&mut self, m: &Module, op: Op) {
            self.0.push(m.op_name(op).into());
        }
    }
    let (mut m, mut erased) = (quadruple(), Erased::default());
    let root = m.root();
    let outcome = Greedy::default().apply_with(&mut m, root, &Patterns::new().with(halve()), &mut erased);
    assert!(outcome.changed && outcome.converged);
    assert_eq!(op_names(&m), ["arith.addi", "arith.addi", "func.return"]);
    assert_eq!(erased.0.iter().filter(|name| *name == "arith.muli").count(), 2);
}

#[test]
fn the_walk_driver_visits_only_the_ops_that_were_there() {
    let mut m = quadruple();
    let root = m.root();
    assert!(Patterns::new().with(halve()).apply_once(&mut m, root));
    assert_eq!(op_names(&m), ["arith.constant", "arith.addi", "arith.constant", "arith.muli", "func.return"]);
}

#[test]
fn the_pattern_with_the_higher_benefit_goes_first() {
    let to_or = Pattern::any(|b, op| b.is::<arith::MulI>(op).then(|| b.set_def(op, arith::OrI::DEF)).is_some());
    for (benefit, wanted) in [(0, "arith.addi"), (2, "arith.ori")] {
        let mut m = quadruple();
        let root = m.root();
        [halve(), to_or.clone().benefit(benefit)].into_iter().collect::<Patterns>().apply_once(&mut m, root);
        assert_eq!(op_names(&m)[1], wanted);
    }
}

#[test]
fn a_pattern_that_always_matches_does_not_hang() {
    let restless = Pattern::new(|b, op: arith::MulI| {
        b.modified(op);
        true
    });
    let mut m = quadruple();
    let root = m.root();
    assert!(!Greedy::default().apply(&mut m, root, &Patterns::new().with(restless)).converged);
}

/// Functions that each call the next `calls` times.
fn call_chain(length: usize, calls: usize) -> Module {
    let mut text = format!("func.func private @f{length}(%x0: i32) -> i32 {{ return %x0 : i32 }}\n");
    for index in 0..length {
        write!(text, "func.func {} @f{index}(%x0: i32) -> i32 {{", if index == 0 { "" } else { "private" }).unwrap();
        (0..calls)
            .for_each(|call| writeln!(text, "%x{} = call @f{}(%x{call}) : (i32) -> i32", call + 1, index + 1).unwrap());
        writeln!(text, "%y = arith.muli %x{calls}, %x0 : i32 return %y : i32 }}").unwrap();
    }
    spirula::parse(text.as_str()).unwrap()
}

#[test]
fn inlining_a_long_chain_copies_each_op_once() {
    let mut m = call_chain(5000, 1);
    let (root, before) = (m.root(), m.ops_created());
    transform::inline(&mut m, root, Inlining::All).unwrap();
    assert_eq!(m.find_all::<func::Func>(root).len(), 1);
    assert_eq!(m.find_all::<arith::MulI>(root).len(), 5000);
    assert!(m.ops_created() < 3 * before);
}

#[test]
fn inlining_stops_at_its_limit_on_growth() {
    let mut m = call_chain(80, 2);
    let root = m.root();
    let error = transform::inline(&mut m.clone(), root, Inlining::All).unwrap_err();
    assert!(error.message().contains("has to be inlined"), "{}", error.message());
    transform::inline(&mut m, root, Inlining::Profitable).unwrap();
    assert!(m.ops_created() < 20_000 && m.verify().is_ok());
}

#[test]
fn a_long_chain_of_early_exits_does_not_nest_deeply() {
    let mut text = String::from("func.func @f(%x0: i32, %c: i1) -> i32 { cf.br ^b0\n");
    for index in 0..2000 {
        let next = index + 1;
        writeln!(text, "^b{index}: %x{next} = arith.muli %x{index}, %x0 : i32").unwrap();
        writeln!(text, "cf.cond_br %c, ^end(%x{next} : i32), ^b{next}").unwrap();
    }
    text += "^b2000: return %x0 : i32 ^end(%y: i32): return %y : i32 }";
    let mut m = spirula::parse(text.as_str()).unwrap();
    let root = m.root();
    transform::lift_cf_to_scf(&mut m, root).unwrap();
    m.verify().unwrap();
    assert!(m.descendants(root).all(|op| m.successors(op).is_empty() && m.ancestors(op).count() < 50));
}

#[test]
fn every_pass_handles_deep_nests_on_a_small_stack() {
    const DEPTH: usize = 280;
    let mut text =
        String::from("func.func @f(%c: i1, %zero: index, %n: index) -> i1 { %cell = memref.alloca() : memref<i1>\n");
    for level in 0..DEPTH {
        let head = if level % 2 == 0 { "if %c".into() } else { format!("for %i{level} = %zero to %n step %n") };
        writeln!(text, "scf.{head} {{ memref.store %c, %cell[] : memref<i1>").unwrap();
    }
    text += &"}".repeat(DEPTH);
    text += "%last = memref.load %cell[] : memref<i1> return %last : i1 }";
    let check = move || {
        for pipeline in
            ["cse,loop-invariant-code-motion,inline", "mem2reg,simplify", "convert-scf-to-cf,lift-cf-to-scf"]
        {
            let mut m = spirula::parse(text.as_str()).unwrap();
            spirula::passes().parse(pipeline).unwrap().run(&mut m).unwrap();
            m.verify().unwrap();
        }
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn extracts_do_not_each_walk_a_long_chain_of_inserts() {
    const LINKS: usize = 500;
    let mut text = "func.func @f(%v0: vector<4xi32>) -> vector<4xi32> {\n".to_owned();
    for link in 0..LINKS {
        writeln!(text, "%e{link} = vector.extract %v{link}[3] : i32 from vector<4xi32>").unwrap();
        writeln!(text, "%v{} = vector.insert %e{link}, %v{link}[{}] : i32 into vector<4xi32>", link + 1, link % 2)
            .unwrap();
    }
    let mut m = spirula::parse(format!("{text}return %v{LINKS} : vector<4xi32>\n}}")).unwrap();
    let root = m.root();
    let last = *m.find_all::<vector::Extract>(root).last().unwrap();
    let source = last.source(&m);
    spirula::ir::Builder::before(&mut m, last).fold(last);
    assert_eq!(last.source(&m), source);
}

mod toy {
    use spirula::dialects::memref;
    use spirula::ir::prelude::*;
    use spirula::lowering::expand::Expansion;

    ops! {
        OPS;

        /// The element at an index.
        At = "toy.at" (row: ANY, index: INDEX) -> (result: ANY) { interfaces: &[&Expansion(load)] }
        /// An op whose expansion forgets to replace it.
        Stuck = "toy.stuck" () { interfaces: &[&Expansion(|_, _| Ok(()))] }
    }

    fn load(b: &mut Builder, op: Op) -> Result<()> {
        let (row, index) = (At(op).row(b), At(op).index(b));
        let load = memref::Load::build(b, row, &[index]);
        b.replace_with(op, load);
        Ok(())
    }
}

static TOY: Dialect = Dialect { ops: &[toy::OPS], ..Dialect::new("toy") };

fn toy_program(body: &str) -> Module {
    let text = format!(
        "func.func @main() -> i32 {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %seven = arith.constant 7 : i32
          %row = memref.alloc() : memref<1xi32>
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                     threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
            memref.store %seven, %row[%c0] : memref<1xi32>
            {body}
            gpu.terminator
          }}
          %0 = \"toy.at\"(%row, %c0) : (memref<1xi32>, index) -> i32
          return %0 : i32
        }}"
    );
    Module::parse(text, spirula::dialects::registry().with(&TOY), ParseOptions::default()).unwrap()
}

#[test]
#[cfg(feature = "jit")]
fn an_op_with_an_expansion_runs_checked_on_every_device() {
    let doubled = |index: &str| {
        toy_program(&format!(
            r#"%x = "toy.at"(%row, {index}) : (memref<1xi32>, index) -> i32
            %y = arith.addi %x, %x : i32
            memref.store %y, %row[%c0] : memref<1xi32>"#
        ))
    };
    spirula::compile_module(doubled("%c0"), &Default::default()).unwrap();
    for device in ["cpu", "spirv-cpu", "interpreter"] {
        let printed = spirula::Captured::new();
        let options = spirula::Options::new().device(spirula::device::open(device).unwrap()).output(printed.clone());
        spirula::Runner::new(options.clone()).run(doubled("%c0")).unwrap();
        assert_eq!(printed.take(), "14\n");
        let fault = spirula::Runner::new(options).run(doubled("%c1")).unwrap_err();
        assert!(fault.message().contains("out of bounds") && fault.position().unwrap().line == 9, "{fault}");
    }
}

#[test]
fn an_expansion_must_replace_its_op() {
    let error = spirula::compile_module(toy_program(r#""toy.stuck"() : () -> ()"#), &Default::default()).unwrap_err();
    assert_eq!(error.message(), "'toy.stuck' op has an expansion that did not replace it");
}

//! Small stacks and deep modules never kill the process.

use corosensei::stack::DefaultStack;
use spirula::dialects::scf::ExecuteRegion;
use spirula::ir::Point;
use spirula::{Engine, ErrorKind, Module, Options};

/// A function that calls itself from within `depth` nested regions.
fn nested(depth: usize) -> Module {
    let [open, close] = ["scf.execute_region {", "scf.yield }"].map(|text| text.repeat(depth));
    let text = format!(
        "func.func @recur(%left: i64) {{
           %one = arith.constant 1 : i64
           %less = arith.subi %left, %one : i64
           %goes_on = arith.cmpi ugt, %left, %one : i64
           scf.if %goes_on {{ {open} func.call @recur(%less) : (i64) -> () {close} }}
           return
         }}"
    );
    spirula::parse(text).unwrap()
}

fn compile_and_recur() {
    let recur = Engine::new(nested(250), &Options::new()).unwrap().function::<u64, ()>("recur").unwrap();
    recur.call(1000).unwrap();
    assert_eq!(recur.call(u64::MAX).unwrap_err().kind(), ErrorKind::StackOverflow);
}

#[test]
fn a_small_thread_compiles_and_runs() {
    std::thread::Builder::new().stack_size(64 << 10).spawn(compile_and_recur).unwrap().join().unwrap();
}

#[test]
fn a_small_coroutine_compiles_and_runs() {
    corosensei::on_stack(DefaultStack::new(64 << 10).unwrap(), compile_and_recur);
}

#[test]
fn a_built_module_has_the_nesting_limit_of_text() {
    let mut m = nested(1);
    let outermost = m.find_all::<ExecuteRegion>(m.root())[0];
    let empty = spirula::ir::Builder::before(&mut m, outermost).clone_op(outermost, &mut Default::default());
    let mut outer = outermost.0;
    for _ in 0..3000 {
        let wrapper = spirula::ir::Builder::before(&mut m, outer).clone_op(empty, &mut Default::default());
        m.move_op(outer, Point::Before(m.first_op(m.body(wrapper)).unwrap()));
        outer = wrapper;
    }
    let error = Engine::new(m, &Options::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidIr);
    assert!(error.message().ends_with("nests deeper than the limit of 300"), "{error}");
}

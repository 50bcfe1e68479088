//! Typed calls into compiled code, closures as symbols, and the limits that an embedder can set.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use spirula::jit::{EntryPoint, ResultType};
use spirula::{Array, CancelToken, Captured, Engine, Options, Runner, Symbols, View, ViewMut};

fn engine(text: &str, options: &Options) -> Engine {
    Engine::new(spirula::parse(text).unwrap(), options).unwrap()
}

fn symbols(define: impl FnOnce(&mut Symbols) -> &mut Symbols) -> Options {
    Options::new().symbols(define(&mut Symbols::new()).clone())
}

const BUFFERS: &str = "
func.func @at(%data: memref<?xf32>, %i: index) -> f32 {
  %value = memref.load %data[%i] : memref<?xf32>
  return %value : f32
}
func.func private @set(%data: memref<?xf32>, %i: index, %value: f32) {
  memref.store %value, %data[%i] : memref<?xf32>
  return
}
func.func @set_either(%a: memref<?xf32>, %b: memref<?xf32>, %first: i1, %value: f32) {
  %zero = arith.constant 0 : index
  %chosen = arith.select %first, %a, %b : memref<?xf32>
  call @set(%chosen, %zero, %value) : (memref<?xf32>, index, f32) -> ()
  return
}
func.func @copy(%from: memref<?x?xi32, strided<[?, ?], offset: ?>>, %to: memref<?x2xi32>) {
  %cast = memref.cast %to : memref<?x2xi32> to memref<?x?xi32>
  memref.copy %from, %cast : memref<?x?xi32, strided<[?, ?], offset: ?>> to memref<?x?xi32>
  return
}
func.func @rank(%any: memref<*xi8>) -> index {
  %rank = memref.rank %any : memref<*xi8>
  return %rank : index
}
func.func @squares(%n: index) -> (memref<?xindex>, index) {
  %result = memref.alloc(%n) : memref<?xindex>
  affine.for %i = 0 to %n {
    %square = arith.muli %i, %i : index
    memref.store %square, %result[%i] : memref<?xindex>
  }
  return %result, %n : memref<?xindex>, index
}";

#[test]
fn scalars_of_every_width_pass_both_ways() {
    let text = "
    func.func @reverse(%a: i1, %b: i8, %c: i16, %d: i32, %e: i64, %f: i128, %g: f32, %h: f64, %i: index, %j: f16)
        -> (f16, index, f64, f32, i128, i64, i32, i16, i8, i1) {
      return %j, %i, %h, %g, %f, %e, %d, %c, %b, %a : f16, index, f64, f32, i128, i64, i32, i16, i8, i1
    }";
    let engine = engine(text, &Options::new());
    type Inputs = (bool, i8, i16, u32, i64, i128, f32, f64, usize, u16);
    let reverse = engine.function::<Inputs, (u16, usize, f64, f32, i128, i64, u32, i16, i8, bool)>("reverse").unwrap();
    let reversed = reverse.call((true, -2, -3, u32::MAX, -5, i128::MIN + 6, 7.5, -8.5, 9, 0x3c00)).unwrap();
    assert_eq!(reversed, (0x3c00, 9, -8.5, 7.5, i128::MIN + 6, -5, u32::MAX, -3, -2, true));
}

#[test]
fn a_wrong_name_or_signature_is_refused() {
    let engine = engine(BUFFERS, &Options::new());
    let error = engine.function::<(&[f64], usize), f32>("at").unwrap_err();
    assert_eq!(error.message(), "'at' has the type (memref<?xf32>, index) -> (f32), not (&[f64], usize) -> (f32)");
    assert!(engine.function::<(), ()>("square").unwrap_err().to_string().contains("did you mean 'squares'?"));
    assert!(engine.function::<(&mut [f32], usize, f32), ()>("set").is_err(), "it is private");
}

#[test]
fn a_shared_slice_is_refused_where_it_may_be_written() {
    let engine = engine(BUFFERS, &Options::new());
    let error = engine.function::<(&mut [f32], &[f32], bool, f32), ()>("set_either").unwrap_err();
    assert_eq!(error.message(), "argument 1 may be written, but is passed as read-only");
    assert_eq!(error.notes().next().unwrap().0.unwrap().line, 7);

    let set_either = engine.function::<(&mut [f32], &mut [f32], bool, f32), ()>("set_either").unwrap();
    let (mut a, mut b) = ([0.0], [0.0]);
    set_either.call((&mut a, &mut b, false, 2.0)).unwrap();
    assert_eq!((a, b), ([0.0], [2.0]));
}

#[test]
fn views_carry_shapes_and_strides() {
    let engine = engine(BUFFERS, &Options::new());
    let copy = engine.function::<(View<i32>, ViewMut<i32>), ()>("copy").unwrap();
    let (source, mut target) = ([0, 1, 2, 3, 4, 5, 6], [0; 6]);
    let transposed = View::strided(&source[..], 1, &[3, 2], &[1, 3]).unwrap();
    copy.call((transposed.clone(), ViewMut::new(&mut target, &[3, 2]).unwrap())).unwrap();
    assert_eq!(target, [1, 4, 2, 5, 3, 6]);

    let error = copy.call((transposed, ViewMut::new(&mut target, &[2, 3]).unwrap())).unwrap_err();
    assert_eq!(error.message(), "argument 1 must be memref<?x2xi32>, but is elements of i32 with the shape [2, 3]");
    assert!(View::strided(&source[..], 2, &[3, 2], &[1, 3]).is_err());
    assert!(View::new(&source[..], &[3, 2]).is_err());

    let rank = engine.function::<View<i8>, usize>("rank").unwrap();
    assert_eq!(rank.call(View::new(&[0; 8][..], &[2, 2, 2]).unwrap()).unwrap(), 3);
}

#[test]
fn a_returned_memref_is_copied_out() {
    let engine = engine(BUFFERS, &Options::new());
    let squares = engine.function::<usize, (Array<usize>, usize)>("squares").unwrap();
    assert_eq!(squares.call(4).unwrap(), (Array { shape: vec![4], data: vec![0, 1, 4, 9] }, 4));
}

#[test]
fn a_fault_names_its_line_and_leaves_the_engine_usable() {
    let engine = engine(BUFFERS, &Options::new());
    let at = engine.function::<(&[f32], usize), f32>("at").unwrap();
    let error = at.call((&[1.0, 2.0], 2)).unwrap_err();
    assert_eq!(error.message(), "index 2 is out of bounds for dimension 0 of size 2");
    assert_eq!(error.position().unwrap().line, 3);
    assert_eq!(at.call((&[1.0, 2.0], 1)).unwrap(), 2.0);
}

#[test]
fn threads_call_one_function_at_once() {
    let engine = engine(BUFFERS, &Options::new());
    let squares = engine.function::<usize, (Array<usize>, usize)>("squares").unwrap();
    std::thread::scope(|scope| {
        for thread in 1..=4 {
            let squares = &squares;
            scope.spawn(move || {
                for n in (1..40).map(|round| round * thread * 1000) {
                    assert_eq!(squares.call(n).unwrap().0.data[n - 1], (n - 1) * (n - 1));
                }
            });
        }
    });
}

#[test]
fn recursion_stops_short_of_a_small_stack() {
    let text = "
    func.func @depth(%n: i64) -> i64 {
      %one = arith.constant 1 : i64
      %done = arith.cmpi eq, %n, %one : i64
      cf.cond_br %done, ^done, ^deeper
    ^done:
      return %one : i64
    ^deeper:
      %less = arith.subi %n, %one : i64
      %below = call @depth(%less) : (i64) -> i64
      %result = arith.addi %below, %one : i64
      return %result : i64
    }";
    let engine = engine(text, &Options::new());
    let depth = engine.function::<i64, i64>("depth").unwrap();
    let both = || (depth.call(100).unwrap(), depth.call(1 << 40).unwrap_err());
    let small = std::thread::Builder::new().stack_size(256 << 10);
    let (shallow, deep) = std::thread::scope(|scope| small.spawn_scoped(scope, both).unwrap().join().unwrap());
    assert_eq!(shallow, 100);
    assert!(deep.message().starts_with("stack overflow"));
}

const CALLS_OUT: &str = "
func.func private @visit(memref<?xi32, strided<[?]>>, memref<?xi32>) -> i32
func.func @even_and_all(%data: memref<?xi32>) -> i32 {
  %even = memref.subview %data[0] [2] [2] : memref<?xi32> to memref<2xi32, strided<[2]>>
  %cast = memref.cast %even : memref<2xi32, strided<[2]>> to memref<?xi32, strided<[?]>>
  %result = call @visit(%cast, %data) : (memref<?xi32, strided<[?]>>, memref<?xi32>) -> i32
  return %result : i32
}";

fn visit_with(options: &Options, data: &mut [i32]) -> spirula::Result<i32> {
    Engine::new(spirula::parse(CALLS_OUT)?, options)?.function::<&mut [i32], i32>("even_and_all")?.call(data)
}

#[test]
fn a_closure_gets_slices_that_never_alias() {
    let options = symbols(|symbols| {
        symbols.define("visit", |even: &mut [i32], all: &[i32]| {
            even.fill(-1);
            all.iter().sum::<i32>()
        })
    });
    let mut data = [1, 2, 3, 4];
    assert_eq!(visit_with(&options, &mut data).unwrap(), 10);
    assert_eq!(data, [-1, 2, -1, 4]);
}

#[test]
fn no_other_thread_runs_while_a_closure_holds_a_slice() {
    let text = "
    func.func private @look(memref<?xindex>) -> index
    func.func @count(%data: memref<?xindex>) {
      scf.forall (%i) in (64) {
        %seen = func.call @look(%data) : (memref<?xindex>) -> index
        memref.store %seen, %data[%i] : memref<?xindex>
      }
      return
    }";
    let caller = std::thread::current().id();
    let options = symbols(|symbols| {
        symbols.define("look", move |data: &[usize]| {
            std::thread::sleep(Duration::from_micros(200));
            assert_eq!(std::thread::current().id(), caller);
            data.len()
        })
    });
    let mut data = [0; 64];
    engine(text, &options.threads(4)).function::<&mut [usize], ()>("count").unwrap().call(&mut data).unwrap();
    assert_eq!(data, [64; 64]);
}

#[test]
fn a_closure_that_fails_ends_the_call() {
    let failing = symbols(|symbols| symbols.define("visit", |_: &[i32], _: View<i32>| "x".parse::<i32>()));
    assert_eq!(visit_with(&failing, &mut [0; 4]).unwrap_err().message(), "invalid digit found in string");

    let panicking = symbols(|symbols| symbols.define("visit", |even: &[i32], _: &[i32]| even[2]));
    let error = visit_with(&panicking, &mut [0; 4]).unwrap_err();
    assert!(error.message().starts_with("a host function panicked: index out of bounds"));
    assert_eq!(error.position().unwrap().line, 6);
}

#[test]
fn a_missing_or_mistyped_symbol_is_refused() {
    assert!(visit_with(&Options::new(), &mut [0; 4]).unwrap_err().message().contains("'visit' has no body"));
    let mistyped = symbols(|symbols| symbols.define("visit", |x: f32| x));
    assert!(visit_with(&mistyped, &mut [0; 4]).unwrap_err().message().ends_with("but defined as (f32) -> (f32)"));
}

#[test]
#[allow(unsafe_code, reason = "C functions are opt-in")]
fn c_functions_follow_the_llvm_conventions() {
    #[repr(C)]
    struct Descriptor {
        allocated: *const i32,
        aligned: *const i32,
        offset: isize,
        size: isize,
        stride: isize,
    }
    extern "C" fn by_parts(_: *const i32, aligned: *const i32, offset: isize, size: isize, stride: isize) -> i32 {
        // SAFETY: the program passes a valid memref that is not empty.
        unsafe { *aligned.offset(offset + (size - 1) * stride) }
    }
    extern "C" fn by_pointer(it: &Descriptor) -> i32 {
        by_parts(it.allocated, it.aligned, it.offset, it.size, it.stride)
    }
    let text = "
    func.func private @last(memref<?xi32>) -> i32
    func.func private @final(memref<?xi32>) -> i32 attributes {llvm.emit_c_interface}
    func.func @both(%data: memref<?xi32>) -> (i32, i32) {
      %a = call @last(%data) : (memref<?xi32>) -> i32
      %b = call @final(%data) : (memref<?xi32>) -> i32
      return %a, %b : i32, i32
    }";
    // SAFETY: both functions fit their declarations.
    let options = symbols(|symbols| unsafe {
        symbols.define_c("last", by_parts as *const _).define_c("_mlir_ciface_final", by_pointer as *const _)
    });
    let engine = engine(text, &options);
    assert_eq!(engine.function::<&mut [i32], (i32, i32)>("both").unwrap().call(&mut [1, 2, 3]).unwrap(), (3, 3));
}

#[test]
#[allow(unsafe_code, reason = "C functions are opt-in")]
fn a_c_function_returns_several_results_in_a_struct() {
    #[repr(C)]
    struct Results(i8, f64, i16);
    extern "C" fn split(results: *mut Results, whole: i16) {
        // SAFETY: the caller passes room for the results.
        unsafe { results.write(Results(-1, f64::from(whole) / 2.0, whole)) }
    }
    let text = "
    func.func private @split(i16) -> (i8, f64, i16) attributes {llvm.emit_c_interface}
    func.func @forward(%whole: i16) -> (i8, f64, i16) {
      %parts:3 = call @split(%whole) : (i16) -> (i8, f64, i16)
      return %parts#0, %parts#1, %parts#2 : i8, f64, i16
    }";
    // SAFETY: the function fits its declaration.
    let options = symbols(|symbols| unsafe { symbols.define_c("_mlir_ciface_split", split as *const _) });
    let engine = engine(text, &options);
    assert_eq!(engine.function::<i16, (i8, f64, i16)>("forward").unwrap().call(7).unwrap(), (-1, 3.5, 7));
}

#[test]
fn output_is_captured_and_globals_last_between_calls() {
    let text = "
    memref.global @count : memref<i32> = dense<40>
    func.func @next() {
      %cell = memref.get_global @count : memref<i32>
      %one = arith.constant 1 : i32
      %old = memref.atomic_rmw addi %one, %cell[] : (i32, memref<i32>) -> i32
      vector.print %old : i32
      return
    }";
    let printed = Captured::new();
    let engine = engine(text, &Options::new().output(printed.clone()));
    let next = engine.function::<(), ()>("next").unwrap();
    next.call(()).and_then(|()| next.call(())).unwrap();
    assert_eq!(printed.take(), "40\n41\n");
}

#[test]
fn the_memory_limit_holds_for_each_call() {
    let engine = engine(BUFFERS, &Options::new().memory_limit(1 << 20));
    let squares = engine.function::<usize, (Array<usize>, usize)>("squares").unwrap();
    assert!(squares.call(1 << 18).unwrap_err().message().contains("the memory limit is 1048576 bytes"));
    assert_eq!(squares.call(3 << 15).unwrap_err().kind(), spirula::ErrorKind::OutOfMemory, "the copy counts too");
    for _ in 0..4 {
        assert_eq!(squares.call(1 << 15).unwrap().1, 1 << 15);
    }
}

#[test]
fn an_endless_loop_is_cancelled() {
    let text = "
    func.func @spin(%step: i32) -> i32 {
      %zero = arith.constant 0 : i32
      %goal = arith.constant 101 : i32
      cf.br ^again(%zero : i32)
    ^again(%count: i32):
      %next = arith.addi %count, %step : i32
      %arrived = arith.cmpi eq, %next, %goal : i32
      cf.cond_br %arrived, ^done, ^again(%next : i32)
    ^done:
      return %count : i32
    }";
    let token = CancelToken::new();
    let engine = engine(text, &Options::new().cancellable(&token));
    let spin = engine.function::<i32, i32>("spin").unwrap();
    std::thread::scope(|scope| {
        let spinning = scope.spawn(|| spin.call(2));
        std::thread::sleep(Duration::from_millis(20));
        token.cancel();
        assert_eq!(spinning.join().unwrap().unwrap_err().message(), "the call was cancelled");
    });
    token.reset();
    assert_eq!(spin.call(1).unwrap(), 100);
}

#[test]
fn dropping_an_engine_drops_its_closures() {
    let witness = std::sync::Arc::new(AtomicI32::new(0));
    let held = witness.clone();
    let count = move |_: &[i32], _: &[i32]| held.fetch_add(1, Ordering::Relaxed);
    visit_with(&symbols(|symbols| symbols.define("visit", count)), &mut [0; 4]).unwrap();
    assert_eq!(std::sync::Arc::into_inner(witness).unwrap().into_inner(), 1);
}

#[test]
fn a_runner_calls_its_hooks() {
    let text = "
    func.func private @answer() -> i32
    func.func @original() -> i32 {
      %answer = call @answer() : () -> i32
      return %answer : i32
    }";
    let printed = Captured::new();
    let outcome = Runner::new(Options::new().output(printed.clone()))
        .entry_point(EntryPoint { name: "start".into(), result: Some(ResultType::I32) })
        .transformer(|m, entry| {
            let (function, name) = (m.children(m.root()).last().unwrap(), m.name(&entry.name));
            m.set_symbol_name(function, name);
            Ok(())
        })
        .symbols(|symbols| _ = symbols.define("answer", || -42))
        .run(spirula::parse(text).unwrap())
        .unwrap();
    assert_eq!((printed.take().as_str(), outcome.results.len()), ("-42\n", 1));
}

#[test]
fn memrefs_print_as_under_mlir_runner() {
    let text = "
    func.func private @printMemrefF32(memref<*xf32>)
    func.func private @printMemref0dF32(memref<f32>) attributes {llvm.emit_c_interface}
    func.func @print(%any: memref<*xf32>, %one: memref<f32>) {
      call @printMemrefF32(%any) : (memref<*xf32>) -> ()
      call @printMemref0dF32(%one) : (memref<f32>) -> ()
      return
    }";
    let printed = Captured::new();
    let engine = engine(text, &Options::new().output(printed.clone()));
    let data = [1.0, 2.5, -0.0, 1e10, f32::NAN, 0.1, 7.0, 8.0];
    let print = engine.function::<(View<f32>, &[f32]), ()>("print").unwrap();
    print.call((View::new(&data[..], &[2, 2, 2]).unwrap(), &data[..1])).unwrap();
    let lines = [
        "Unranked Memref base@ = 0x0 rank = 3 offset = 0 sizes = [2, 2, 2] strides = [4, 2, 1] data = ",
        "[[[1,    2.5], ",
        "  [-0,    1e+10]], ",
        " [[nan,    0.1], ",
        "  [7,    8]]]",
        "Memref base@ = 0x0 rank = 0 offset = 0 sizes = [] strides = [] data = ",
        "[1]",
    ];
    assert_eq!(printed.take().replace(&format!("{:p}", &data), "0x0").lines().collect::<Vec<_>>(), lines);
}

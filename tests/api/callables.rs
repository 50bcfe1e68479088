//! Calls whose types are known only at run time, their errors, and ways to stop just one of them.

use std::error::Error as _;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use spirula::{Argument, Callable, CancelToken, Engine, ErrorKind, Function, Options, Runner, Symbols, View, device};

fn engine(text: &str, options: &Options) -> Engine {
    Engine::new(spirula::parse(text).unwrap(), options).unwrap()
}

/// A function that adds the element at one row of each of its columns.
fn sum_of_columns(columns: usize) -> Callable {
    let (mut parameters, mut body) = (String::new(), String::from("%sum0 = arith.constant 0 : i64\n"));
    for column in 0..columns {
        write!(parameters, ", %column{column}: memref<?xi64>").unwrap();
        writeln!(body, "%value{column} = memref.load %column{column}[%row] : memref<?xi64>").unwrap();
        writeln!(body, "%sum{} = arith.addi %sum{column}, %value{column} : i64", column + 1).unwrap();
    }
    let text = format!("func.func @sum(%row: index{parameters}) -> i64 {{ {body} return %sum{columns} : i64 }}");
    engine(&text, &Options::new()).get("sum").unwrap()
}

#[test]
fn a_function_of_many_columns_outlives_its_engine() {
    let sum = sum_of_columns(40);
    assert_eq!(sum.signature().inputs.len(), 41);
    assert_eq!(sum.signature().inputs[1].to_string(), "memref<?xi64>");
    assert!(!sum.writes(1));

    let columns: Vec<[i64; 2]> = (0..40).map(|column| [0, column]).collect();
    let arguments = |row: usize| [row.into()].into_iter().chain(columns.iter().map(Argument::from)).collect::<Vec<_>>();
    let results = sum.call(arguments(1)).unwrap();
    assert_eq!(results[0].scalar::<i64>().unwrap(), 780);
    assert_eq!(results[0].scalar::<f32>().unwrap_err().message(), "this value is i64, not f32");
    assert_eq!(sum.call(arguments(2)).unwrap_err().kind(), ErrorKind::OutOfBounds);
    assert_eq!(sum.call((0usize,)).unwrap_err().message(), "'sum' takes 41 arguments, but is given 1");
}

const RESULTS: &str = "
func.func @main(%data: memref<?x2xf32>, %lanes: vector<3xi16>)
    -> (memref<?x2xf32>, memref<2x?xf32, strided<[1, 2]>>, vector<3xi16>) {
  %zero = arith.constant 0 : index
  %rows = memref.dim %data, %zero : memref<?x2xf32>
  %copy = memref.alloc(%rows) : memref<?x2xf32>
  memref.copy %data, %copy : memref<?x2xf32> to memref<?x2xf32>
  %turned = memref.transpose %copy (i, j) -> (j, i) : memref<?x2xf32> to memref<2x?xf32, strided<[1, 2]>>
  %doubled = arith.addi %lanes, %lanes : vector<3xi16>
  return %copy, %turned, %doubled : memref<?x2xf32>, memref<2x?xf32, strided<[1, 2]>>, vector<3xi16>
}";

#[test]
fn a_loaded_program_gives_arrays_and_vectors_on_each_kind_of_host() {
    for (name, rows) in [("cpu", 3), ("cpu", 50_000), ("interpreter", 3)] {
        let options = Options::new().device(device::open(name).unwrap());
        let mut program = Runner::new(options).load(spirula::parse(RESULTS).unwrap()).unwrap();
        let data: Vec<f32> = (0..2 * rows).map(|number| number as f32).collect();
        let arguments = vec![View::new(&data[..], &[rows, 2]).unwrap().into(), [1i16, -2, 3].into()];
        let [copy, turned, doubled] = &program.call(arguments).unwrap()[..] else { panic!("it has three results") };
        assert_eq!((copy.shape(), copy.as_slice::<f32>().unwrap()), (Some(&[rows, 2][..]), &data[..]));
        assert_eq!(
            (turned.shape(), &turned.as_slice::<f32>().unwrap()[..3]),
            (Some(&[2, rows][..]), &[0.0, 2.0, 4.0][..])
        );
        assert_eq!(doubled.as_slice::<i16>().unwrap()[..3], [2, -4, 6]);
    }
}

#[test]
fn no_host_writes_a_read_only_argument() {
    let text = "func.func @main(%cell: memref<i32>, %new: i32) { memref.store %new, %cell[] : memref<i32>  return }";
    for name in ["cpu", "interpreter"] {
        let options = Options::new().device(device::open(name).unwrap());
        let mut program = Runner::new(options).load(spirula::parse(text).unwrap()).unwrap();
        let mut cell = [1];
        let error = program.call(vec![(&cell).into(), 2.into()]).unwrap_err();
        assert_eq!((error.kind(), cell), (ErrorKind::InvalidArgument, [1]));
        program.call(vec![(&mut cell).into(), 2.into()]).unwrap();
        assert_eq!(cell, [2]);
    }
}

#[test]
fn errors_have_kinds() {
    let kind = |body: &str, device: &str| {
        let options = Options::new().device(device::open(device).unwrap()).memory_limit(1 << 20);
        let text = format!("func.func @main() {{ %zero = arith.constant 0 : index \n {body} \n return }}");
        spirula::parse(text).and_then(|module| Runner::new(options).run(module)).unwrap_err().kind()
    };
    let print = "vector.print %x : index";
    for device in ["cpu", "interpreter"] {
        assert_eq!(kind("%x = arith.addi %zero", device), ErrorKind::InvalidIr);
        assert_eq!(kind(&format!("%x = arith.divui %zero, %zero : index {print}"), device), ErrorKind::Fault);
        let load = "%m = memref.alloc(%zero) : memref<?xindex>  %x = memref.load %m[%zero] : memref<?xindex>";
        assert_eq!(kind(&format!("{load} {print}"), device), ErrorKind::OutOfBounds);
        let large = "%m = memref.alloc() : memref<9000000xi8>
            %x = memref.extract_aligned_pointer_as_index %m : memref<9000000xi8> -> index";
        assert_eq!(kind(&format!("{large} {print}"), device), ErrorKind::OutOfMemory);
    }
    assert_eq!(kind(&format!("%x = gpu.thread_id x {print}"), "cpu"), ErrorKind::Unsupported);
}

#[test]
fn a_closures_error_is_the_source_and_does_not_grow_in_nested_calls() {
    let text = "
    func.func private @again(i32)
    func.func @enter(%depth: i32) {
      call @again(%depth) : (i32) -> ()
      return
    }";
    let own = Arc::new(OnceLock::<Function<i32, ()>>::new());
    let held = own.clone();
    let again = move |depth: i32| -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        if depth == 0 {
            Err("x".parse::<i32>().unwrap_err().into())
        } else {
            Ok(held.get().unwrap().call(depth - 1)?)
        }
    };
    let options = Options::new().symbols(Symbols::new().define("again", again).clone());
    let enter = own.get_or_init(|| engine(text, &options).function("enter").unwrap());

    let error = enter.call(50).unwrap_err();
    assert_eq!((error.kind(), error.message()), (ErrorKind::HostFunction, "invalid digit found in string"));
    assert_eq!(error.position().unwrap().line, 4);
    assert!(error.source().unwrap().is::<std::num::ParseIntError>());
    assert_eq!(enter.call(-1).unwrap_err().kind(), ErrorKind::StackOverflow);
}

const WAITS: &str = "
memref.global @flag : memref<i32> = dense<0>
func.func @raise() {
  %flag = memref.get_global @flag : memref<i32>
  %one = arith.constant 1 : i32
  %old = memref.atomic_rmw addi %one, %flag[] : (i32, memref<i32>) -> i32
  return
}
func.func @wait() {
  %flag = memref.get_global @flag : memref<i32>
  %zero = arith.constant 0 : i32
  scf.while : () -> () {
    %seen = memref.atomic_rmw addi %zero, %flag[] : (i32, memref<i32>) -> i32
    %is_down = arith.cmpi eq, %seen, %zero : i32
    scf.condition(%is_down)
  } do {
    scf.yield
  }
  return
}";

#[test]
fn one_call_is_stopped_and_the_others_go_on() {
    let (all, own) = (CancelToken::new(), CancelToken::new());
    let engine = engine(WAITS, &Options::new().cancellable(&all));
    let wait = engine.function::<(), ()>("wait").unwrap();
    std::thread::scope(|scope| {
        let (other, cancelled) = (scope.spawn(|| wait.call(())), scope.spawn(|| wait.cancellable(&own).call(())));
        let late = wait.deadline(Instant::now() + Duration::from_millis(20)).call(()).unwrap_err();
        assert_eq!(late.kind(), ErrorKind::TimedOut);
        own.cancel();
        assert_eq!(cancelled.join().unwrap().unwrap_err().kind(), ErrorKind::Cancelled);
        engine.function::<(), ()>("raise").unwrap().call(()).unwrap();
        other.join().unwrap().unwrap();
    });
    all.cancel();
    assert_eq!(wait.cancellable(&CancelToken::new()).call(()).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn a_deadline_that_the_code_would_ignore_is_refused() {
    let wait = engine(WAITS, &Options::new()).get("wait").unwrap();
    assert!(wait.deadline(Instant::now()).call(()).unwrap_err().to_string().contains("Options::interruptible"));
}

#[test]
fn an_untyped_closure_fits_its_declaration() {
    let text = "
    func.func private @scale(memref<2xi32, strided<[2]>>, i32) -> i64
    func.func @even(%data: memref<4xi32>, %factor: i32) -> i64 {
      %even = memref.subview %data[0] [2] [2] : memref<4xi32> to memref<2xi32, strided<[2]>>
      %count = call @scale(%even, %factor) : (memref<2xi32, strided<[2]>>, i32) -> i64
      return %count : i64
    }";
    let mut symbols = Symbols::new();
    symbols.define_untyped("scale", true, |signature, arguments| {
        let factor: i32 = arguments[1].scalar()?;
        bytemuck::cast_slice_mut::<_, i32>(arguments[0].bytes_mut()).iter_mut().for_each(|element| *element *= factor);
        Ok(vec![if factor == 0 { 0.5f32.into() } else { signature.inputs.len().into() }])
    });
    let even = engine(text, &Options::new().symbols(symbols)).function::<(&mut [i32], i32), i64>("even").unwrap();
    let mut data = [1, 2, 3, 4];
    assert_eq!((even.call((&mut data, 10)).unwrap(), data), (2, [10, 2, 30, 4]));
    assert_eq!(even.call((&mut data, 0)).unwrap_err().kind(), ErrorKind::HostFunction);
}

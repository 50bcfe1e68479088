//! A runner of your own, which benchmarks any function on buffers and numbers.
//!
//!     cargo run --example custom_runner [FILE FUNCTION]
//!
//! It uses all three hooks. The transformer reads the entry point's signature, and puts a wrapper
//! in its place that makes inputs for it and times it. The symbols are the clock that the wrapper
//! calls. The lowering runs the default passes, and reports what they made.

use std::sync::LazyLock;
use std::time::Instant;

use spirula::dialects::arith::ArithBuild;
use spirula::dialects::func::{self, FuncBuild};
use spirula::dialects::memref::MemRefBuild;
use spirula::dialects::scf::ScfBuild;
use spirula::dialects::vector::VectorBuild;
use spirula::ir::{Builder, DYNAMIC, Point, Type, Value, Values};
use spirula::jit::EntryPoint;
use spirula::lowering::pipeline::host::{self, HostOptions};
use spirula::{Error, Module, Options, Result, Runner, Source};

const DOT_PRODUCT: &str = "
func.func @dot(%x: memref<?xf32>, %y: memref<?xf32>, %start: f32) -> f32 {
  %first = arith.constant 0 : index
  %length = memref.dim %x, %first : memref<?xf32>
  %total = affine.for %i = 0 to %length iter_args(%sum = %start) -> f32 {
    %a = affine.load %x[%i] : memref<?xf32>
    %b = affine.load %y[%i] : memref<?xf32>
    %product = arith.mulf %a, %b : f32
    %next = arith.addf %sum, %product : f32
    affine.yield %next : f32
  }
  return %total : f32
}";

/// The size that each dynamic dimension gets.
const SIZE: i64 = 1000;

fn main() -> Result<()> {
    let (source, name) = match &std::env::args().collect::<Vec<_>>()[1..] {
        [file, function] => {
            let text = std::fs::read_to_string(file).map_err(|cause| Error::new(format!("{file}: {cause}")))?;
            (Source::new(file, text), function.clone())
        }
        _ => (DOT_PRODUCT.into(), "dot".into()),
    };
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let runner = Runner::new(Options::new()).entry_point(EntryPoint { name, result: None });
    let runner = runner.transformer(wrap_entry_point).symbols(|symbols| {
        symbols.define("seconds", || START.elapsed().as_secs_f64());
        symbols.define("report", |from: f64, to: f64| println!("the call took {:.1} µs", (to - from) * 1e6));
    });
    #[allow(unsafe_code, reason = "a lowering could leave out the checks")]
    // SAFETY: this one keeps them.
    let runner = unsafe { runner.lowering(lower_and_count) };
    runner.run(spirula::parse(source)?).map(drop)
}

fn wrap_entry_point(m: &mut Module, entry: &EntryPoint) -> Result<()> {
    let mut functions = m.children(m.root()).filter_map(|op| m.cast::<func::Func>(op));
    let measured = functions.find(|function| m.str(function.sym_name(m)) == entry.name);
    let measured = measured.ok_or_else(|| Error::new(format!("there is no function '{}'", entry.name)))?;
    drop(functions);
    let renamed = m.name(format!("{}.measured", entry.name));
    m.set_symbol_name(measured, renamed);
    let inputs = m.signature(measured).inputs.clone();

    let (end, loc) = (Point::End(m.body(m.root())), m.loc(measured));
    let b = &mut Builder::new(m, end, loc);
    let seconds = b.declare_function("seconds", &[], &[Type::F64]);
    let report = b.declare_function("report", &[Type::F64; 2], &[]);
    b.function(&entry.name, &[], &[], |b, _| {
        let arguments: Values = inputs.iter().map(|&ty| input(b, ty)).collect();
        let mut times = b.call(seconds, &[]).to_values();
        let results = b.call(measured, &arguments);
        times.extend(b.call(seconds, &[]));
        b.call(report, &times);
        results.for_each(|result| b.print(result));
        Values::new()
    });
    Ok(())
}

/// A 2 of the given type, or a buffer full of them.
fn input(b: &mut Builder, ty: Type) -> Value {
    let Some(shape) = b.as_memref(ty).map(|memref| memref.shape.clone()) else {
        return if b.is_float(b.element_type(ty)) { b.const_float(ty, 2.0) } else { b.const_int(ty, 2) };
    };
    let sizes: Values = shape.iter().filter(|&&size| size == DYNAMIC).map(|_| b.const_index(SIZE)).collect();
    let buffer = b.alloc(ty, &sizes);
    let element = b.element_type(ty);
    let element = input(b, element);
    fill(b, buffer, element, &[]);
    buffer
}

/// Stores `element` wherever the index starts with `outer`.
fn fill(b: &mut Builder, buffer: Value, element: Value, outer: &[Value]) {
    if b.shape(b.ty(buffer)).is_some_and(|shape| shape.len() == outer.len()) {
        return b.store(element, buffer, outer);
    }
    let (first, size, step) = (b.const_index(0), b.dim(buffer, outer.len()), b.const_index(1));
    b.for_each(first, size, step, |b, index| fill(b, buffer, element, &[outer, &[index]].concat()));
}

fn lower_and_count(m: &mut Module) -> Result<()> {
    let (root, before) = (m.root(), m.descendants(m.root()).count());
    host::lower(m, root, &HostOptions::default()).map_err(|error| m.report(error))?;
    println!("lowered {before} ops to {}", m.descendants(root).count());
    Ok(())
}

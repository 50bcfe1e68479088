//! The criterion benchmarks, in one binary: `cargo bench -p spirula-benches [-- FILTER]`.

#![allow(missing_docs, reason = "criterion's macros declare public functions")]

use std::hint::black_box;
use std::time::Duration;

use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use spirula::backend::spirv::{SerializeOptions, deserialize, serialize};
use spirula::builder::{ModuleBuilder, X};
use spirula::lowering::pipeline::spirv::lower;
use spirula::lowering::transform;
use spirula::{Batch, Buffer, CompileOptions, Engine, Kernels, Module, Options, Runner};
use spirula_benches::{Twins, generated, programs};

fn quiet() -> Options {
    Options::new().output(std::io::sink())
}

/// Each stage from text to SPIR-V and back, in ops per second.
fn stages(c: &mut Criterion) {
    for ops in [100, 100_000] {
        let mut group = c.benchmark_group(format!("stages/{ops}"));
        group.throughput(Throughput::Elements(ops as u64));
        let (text, options) = (generated("kernels", ops), CompileOptions::default());
        let module = spirula::parse(&text).unwrap();
        let lowered = lower(module.clone(), &options).unwrap();
        let binary = spirula::compile(&text, &options).unwrap().words;
        let mut on_copy = |name: &str, work: &dyn Fn(Module)| {
            group.bench_function(name, |b| b.iter_batched(|| module.clone(), work, BatchSize::LargeInput));
        };
        on_copy("canonicalize and cse", &|mut m| {
            let root = m.root();
            transform::canonicalize(&mut m, root).and_then(|()| transform::cse(&mut m, root)).unwrap();
        });
        on_copy("lower to spirv", &|m| drop(lower(m, &options).unwrap()));
        group.bench_function("parse and verify", |b| b.iter(|| spirula::parse(&text).unwrap()));
        group.bench_function("print", |b| b.iter(|| module.to_string()));
        group.bench_function("serialize", |b| {
            b.iter(|| serialize(&lowered.module, lowered.spirv_module, &SerializeOptions::default()).unwrap());
        });
        group.bench_function("deserialize", |b| b.iter(|| deserialize(&binary, &Default::default()).unwrap()));
        group.bench_function("text to words", |b| b.iter(|| spirula::compile(&text, &options).unwrap()));
    }
}

/// The same 100-op kernel from text to SPIR-V words.
fn beside_naga(c: &mut Criterion) {
    use naga::valid::{Capabilities, ValidationFlags, Validator};
    let (mut group, Twins { mlir, wgsl }) = (c.benchmark_group("beside naga"), Twins::with_ops(100));
    group.bench_function("spirula", |b| b.iter(|| spirula::compile(&mlir, &CompileOptions::default()).unwrap().words));
    group.bench_function("naga", |b| {
        b.iter(|| {
            let module = naga::front::wgsl::parse_str(&wgsl).unwrap();
            let info = Validator::new(ValidationFlags::all(), Capabilities::default()).validate(&module).unwrap();
            naga::back::spv::write_vec(&module, &info, &Default::default(), None).unwrap()
        });
    });
}

/// spirula's way between the `spirv` dialect and words, beside rspirv's between its own module and words. Using rspirv
/// would add its time to that of building or walking the dialect's ops. A copy of its module stands for building one.
fn beside_rspirv(c: &mut Criterion) {
    use rspirv::binary::Assemble;
    let mut group = c.benchmark_group("beside rspirv");
    let ours = lower(spirula::parse(generated("kernels", 100_000)).unwrap(), &CompileOptions::default()).unwrap();
    let write = || serialize(&ours.module, ours.spirv_module, &SerializeOptions::default()).unwrap();
    let binary = write();
    let theirs = rspirv::dr::load_words(&binary).unwrap();
    group.bench_function("spirula writes", |b| b.iter(write));
    group.bench_function("rspirv builds and writes", |b| b.iter(|| theirs.clone().assemble()));
    group.bench_function("spirula reads and verifies", |b| {
        b.iter(|| deserialize(&binary, &Default::default()).unwrap())
    });
    group.bench_function("rspirv reads", |b| b.iter(|| rspirv::dr::load_words(&binary).unwrap()));
}

/// From text to a program's first result, in ops per second.
fn first_result(c: &mut Criterion) {
    let mut group = c.benchmark_group("first result");
    for (kind, ops) in [("functions", 100), ("functions", 100_000), ("one-function", 20_000)] {
        let text = generated(kind, ops);
        group.throughput(Throughput::Elements(ops as u64)).bench_function(format!("{kind}/{ops}"), |b| {
            b.iter(|| Runner::new(quiet()).run(spirula::parse(&text).unwrap()).unwrap());
        });
    }
}

fn overhead(c: &mut Criterion) {
    let mut group = c.benchmark_group("overhead");
    let identity = spirula::parse("func.func @identity(%x: i64) -> i64 { return %x : i64 }").unwrap();
    let engine = Engine::new(identity, &quiet()).unwrap();
    let identity = engine.function::<(i64,), i64>("identity").unwrap();
    group.bench_function("call", |b| b.iter(|| identity.call((black_box(1),)).unwrap()));

    let text = "func.func @first(%matrix: memref<?x?xf32>, %out: memref<?xf32>) {
      %zero = arith.constant 0 : index
      %first = memref.load %matrix[%zero, %zero] : memref<?x?xf32>
      memref.store %first, %out[%zero] : memref<?xf32>
      return
    }";
    let engine = Engine::new(spirula::parse(text).unwrap(), &quiet()).unwrap();
    let first = engine.function::<(spirula::View<f32>, &mut [f32]), ()>("first").unwrap();
    let (matrix, mut out) = ([1.0; 12], [0.0; 4]);
    group.bench_function("call with a view and a slice", |b| {
        b.iter(|| {
            let view = spirula::View::new(black_box(&matrix[..]), black_box(&[3, 4][..])).unwrap();
            first.call((view, black_box(&mut out[..]))).unwrap()
        });
    });

    for name in ["cpu", "vulkan"] {
        let Ok(device) = spirula::device::open(name).inspect_err(|error| eprintln!("skipping {name}: {error}")) else {
            continue;
        };
        let module = ModuleBuilder::new().kernel("empty", [1, 1, 1], |_| ()).finish();
        let kernels = Kernels::new(module, &quiet().device(device.clone())).unwrap();
        let empty = kernels.get("empty").unwrap();
        group.bench_function(format!("empty launch on {name}"), |b| b.iter(|| empty.launch(1, ()).unwrap()));

        let module = ModuleBuilder::new().kernel("count", [64, 1, 1], |k| {
            let (counts, index) = (k.buffer::<u32>(), k.global_id(X));
            counts.set(index, counts.get(index) + 1);
        });
        let kernels = Kernels::new(module.finish(), &quiet().device(device.clone())).unwrap();
        let (count, mut counts) = (kernels.get("count").unwrap(), Buffer::<u32>::zeroed(&device, 64).unwrap());
        group.bench_function(format!("batch of 1000 launches on {name}"), |b| {
            b.iter(|| {
                let mut batch = Batch::new(&device).unwrap();
                (0..1000).for_each(|_| batch.launch(count, 1, (&mut counts,)).unwrap());
                batch.wait().unwrap()
            });
        });
    }

    for ops in [100, 10_000, 100_000] {
        group.bench_function(format!("build {ops} ops in Rust"), |b| {
            b.iter(|| {
                ModuleBuilder::new().kernel("polynomial", [64, 1, 1], |k| {
                    let (data, index) = (k.buffer::<f32>(), k.global_id(X));
                    let x = data.get(index);
                    data.set(index, (1..ops / 3).fold(x, |sum, term| sum * x + term as f32));
                })
            });
        });
    }
}

/// The time that each program's kernels take on `cpu`, and the time until the program is ready to run.
fn kernels(c: &mut Criterion) {
    let mut group = c.benchmark_group("kernels");
    for (name, text) in programs("gpu").unwrap() {
        let module = || spirula::parse(&text).unwrap();
        let once = || Runner::new(quiet()).run(module()).unwrap();
        group.bench_function(format!("{name}/run"), |b| {
            b.iter_custom(|runs| (0..runs).map(|_| once().kernel_time).sum())
        });
        group.bench_function(format!("{name}/compile"), |b| b.iter(|| Engine::new(module(), &quiet()).unwrap()));
    }
}

criterion_group! {
    name = all;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(300)).measurement_time(Duration::from_secs(1));
    targets = stages, beside_naga, beside_rspirv, first_result, overhead, kernels
}
criterion_main!(all);

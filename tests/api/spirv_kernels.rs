//! What a kernel's SPIR-V pays for: 64-bit indices, zeroed workgroup memory and fences, each only where needed.

use std::path::Path;

use spirula::backend::spirv::{disassemble, serialize};
use spirula::dialects::spirv::{Capability, TargetEnv, Version};
use spirula::ir::Trace;
use spirula::lowering::pipeline;
use spirula::{CompileOptions, Target};

/// The assembly of a kernel with workgroups of 8 by 8 threads. `SHARED` stands for the workgroup's memory space.
fn assembly(body: &str, options: &CompileOptions) -> String {
    let constants: String = [0, 1, 2, 4, 8, 64, 256].map(|n| format!("%c{n} = arith.constant {n} : index\n")).concat();
    let text = format!(
        "gpu.module @kernels {{
           gpu.func @run(%a: memref<?xf32>, %b: memref<?x?xf32>, %flag: memref<i32>, %n: index, %x: f32) kernel
               attributes {{known_block_size = array<i32: 8, 8, 1>}} {{
             {constants}
             %one = arith.constant 1 : i32
             %i = gpu.global_id x
             %tx = gpu.thread_id x
             %ty = gpu.thread_id y
             %row = arith.muli %ty, %c8 : index
             %thread = arith.addi %row, %tx : index
             {body}
             gpu.return
           }}
         }}"
    );
    let spirv = spirula::compile(text.replace("SHARED", "#gpu.address_space<workgroup>"), options).unwrap();
    disassemble(&spirv.words).unwrap()
}

fn for_target(target: Target) -> CompileOptions {
    CompileOptions { target, ..Default::default() }
}

fn for_device(capabilities: &[Capability]) -> CompileOptions {
    for_target(Target::Device(Box::new(TargetEnv::new(Version::V1_3, capabilities, &[]))))
}

#[test]
fn only_an_index_that_may_not_fit_gets_64_bits() {
    let is_wide = |body: &str, checks| {
        let options = CompileOptions { checks, ..for_device(&[Capability::Shader, Capability::Int64]) };
        assembly(body, &options).contains("Int64")
    };
    let stencil = "%next = arith.addi %i, %c1 : index
                   %last = arith.subi %n, %c1 : index
                   %y = memref.load %b[%last, %next] : memref<?x?xf32>
                   memref.store %y, %a[%i] : memref<?xf32>";
    let divisions = "%quotient = arith.divui %i, %n : index
                     %rest = arith.remsi %i, %n : index
                     %ring = affine.apply affine_map<()[s0] -> ((s0 - 1) mod 6 + s0 floordiv 3)>()[%i]
                     memref.store %x, %b[%quotient, %rest] : memref<?x?xf32>
                     memref.store %x, %a[%ring] : memref<?xf32>";
    let strided = "scf.for %j = %i to %n step %c64 { memref.store %x, %a[%j] : memref<?xf32> }";
    for body in [stencil, divisions, strided] {
        assert!(!is_wide(body, true), "{body}");
    }
    // An address needs only its low bits, but its check needs all.
    let product = "%at = arith.muli %i, %n : index\n memref.store %x, %a[%at] : memref<?xf32>";
    assert!(is_wide(product, true) && !is_wide(product, false));
}

#[test]
fn an_index_alone_never_makes_a_binary_need_int64() {
    let needs_int64 =
        |body: &str| assembly(body, &CompileOptions { checks: true, ..Default::default() }).contains("Int64");
    let product = "%at = arith.muli %i, %n : index
                   %wide = arith.index_cast %at : index to i64
                   %real = arith.sitofp %wide : i64 to f32
                   memref.store %real, %a[%at] : memref<?xf32>";
    assert!(!needs_int64(product));
    assert!(needs_int64(
        &product
            .replace("%real = arith.sitofp %wide", "%odd = arith.muli %wide, %wide : i64\n %real = arith.sitofp %odd")
    ));
    assert!(needs_int64(&product.replace(
        "%real = arith.sitofp %wide : i64",
        "%double = arith.sitofp %wide : i64 to f64\n %real = arith.truncf %double : f64"
    )));
}

#[test]
fn casts_between_floats_and_a_narrow_index_need_no_i64() {
    let body = "%wide = arith.index_castui %i : index to i64
                %real = arith.uitofp %wide : i64 to f32
                %whole = arith.fptoui %x : f32 to i64
                %at = arith.index_castui %whole : i64 to index
                memref.store %real, %a[%at] : memref<?xf32>";
    assert!(!assembly(body, &for_target(Target::WebGpu)).contains("Int64"));
}

#[test]
fn workgroup_memory_is_zeroed_unless_it_is_written_first() {
    let is_zeroed = |shape: &str, writes: &str, index: &str| {
        let body = format!(
            "%w = memref.alloc() : W
             {writes}
             gpu.barrier
             %y = memref.load %w[{index}] : W
             memref.store %y, %a[%i] : memref<?xf32>"
        );
        let body = body.replace(": W", &format!(": memref<{shape}xf32, SHARED>"));
        assembly(&body, &CompileOptions::default()).matches("OpControlBarrier").count() == 2
    };
    let each = "memref.store %x, %w[%thread] : W";
    let strided = "scf.for %j = %thread to %c256 step %c64 { memref.store %x, %w[%j] : W }";
    let tile = "memref.store %x, %w[%ty, %tx] : W";
    let guarded = |bound| format!("%ok = arith.cmpi ult, %thread, {bound} : index\n scf.if %ok {{ {each} }}");
    assert!(!is_zeroed("64", each, "%n") && is_zeroed("65", each, "%n"));
    assert!(!is_zeroed("256", strided, "%n") && is_zeroed("257", strided, "%n"));
    assert!(!is_zeroed("8x9", tile, "%tx, %ty") && is_zeroed("8x9", tile, "%tx, %c8"));
    assert!(!is_zeroed("4", &guarded("%c4"), "%n") && is_zeroed("4", &guarded("%c2"), "%n"));
    assert!(is_zeroed("4", &guarded("%n"), "%n"));
    assert!(is_zeroed("64", &format!("scf.for %j = %c0 to %n step %c1 {{ {each} }}"), "%n"));
    let early_read = "%z = memref.load %w[%tx] : W\n memref.store %z, %w[%thread] : W";
    assert!(is_zeroed("64", early_read, "%n"));
}

#[test]
fn atomics_get_fences_where_threads_can_pass_data_through_them() {
    let fences = |before: &str, after: &str| {
        let body = format!(
            "{before}
             %ticket = memref.atomic_rmw addi %one, %flag[] : (i32, memref<i32>) -> i32
             {after}"
        );
        assembly(&body, &CompileOptions::default()).matches("OpMemoryBarrier").count()
    };
    let (publish, take) = ("memref.store %x, %a[%i] : memref<?xf32>", "%at = arith.index_cast %ticket : i32 to index");
    let consume = "%y = memref.load %a[%c0] : memref<?xf32>\n memref.store %y, %b[%c0, %c0] : memref<?x?xf32>";
    let append = "memref.store %x, %b[%c0, %at] : memref<?x?xf32>";
    assert_eq!(fences(publish, &format!("{take}\n {append}\n {consume}")), 2);
    assert_eq!(fences(publish, consume), 0, "no thread acts on a ticket");
    assert_eq!(fences(publish, &format!("{take}\n {append}")), 0, "no memory is used on both sides");
}

#[test]
fn opencl_fuses_floats_only_with_fast_math() {
    let body = "%y = arith.mulf %x, %x : f32\n memref.store %y, %a[%i] : memref<?xf32>";
    let fuses = |fast_math| {
        !assembly(body, &CompileOptions { fast_math, ..for_target(Target::OpenCl) }).contains("ContractionOff")
    };
    assert!(fuses(true) && !fuses(false));
}

#[cfg(feature = "jit")]
#[test]
fn without_int64_an_index_is_a_pair_of_words() {
    let op = |name: &str| format!("%r = arith.{name} %x, %y : index");
    let shift = |name: &str| format!("%by = arith.andi %y, %c63 : index\n %r = arith.{name} %x, %by : index");
    let test =
        |name: &str| format!("%t = arith.cmpi {name}, %x, %y : index\n %r = arith.index_castui %t : i1 to index");
    let to_float = "%wide = arith.index_cast %x : index to i64
                    %real = arith.sitofp %wide : i64 to f32
                    %bits = arith.bitcast %real : f32 to i32
                    %r = arith.index_castui %bits : i32 to index";
    let steps = "%first = arith.shrsi %x, %c32 : index
                 %stride = arith.constant 0x3000000000000000 : index
                 %r = scf.for %j = %first to %y step %stride iter_args(%last = %c1) -> index { scf.yield %j : index }";
    type Reference = fn(i64, i64) -> i64;
    let cases: [(String, Reference); 16] = [
        (op("addi"), i64::wrapping_add),
        (op("subi"), i64::wrapping_sub),
        (op("muli"), i64::wrapping_mul),
        (op("divsi"), |x, y| x / y),
        (op("remsi"), |x, y| x % y),
        (op("divui"), |x, y| (x as u64 / y as u64) as i64),
        (op("minsi"), i64::min),
        (op("maxui"), |x, y| (x as u64).max(y as u64) as i64),
        (shift("shli"), |x, y| x << (y & 63)),
        (shift("shrsi"), |x, y| x >> (y & 63)),
        (shift("shrui"), |x, y| (x as u64 >> (y & 63)) as i64),
        (test("sle"), |x, y| (x <= y).into()),
        (test("ugt"), |x, y| (x as u64 > y as u64).into()),
        (test("ne"), |x, y| (x != y).into()),
        (to_float.into(), |x, _| (x as f32).to_bits().into()),
        (steps.into(), |x, y| (x >> 32..y).step_by(3 << 60).last().unwrap_or(1)),
    ];
    let numbers = [1, -7, 32, 1 << 31, (1 << 32) + 64, 0x1234_5678_9ABC_DEF1, -0x0FED_CBA9_8765_4321, i64::MAX];
    let xs: Vec<i64> = numbers.iter().flat_map(|&x| [x; 8]).collect();
    let ys = numbers.repeat(8);
    for (body, expected) in cases {
        let constants: String = [1, 32, 63].map(|n| format!("%c{n} = arith.constant {n} : index\n")).concat();
        let text = format!(
            "gpu.module @kernels {{
               gpu.func @run(%xs: memref<64xindex>, %ys: memref<64xindex>) kernel
                   attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
                 {constants}
                 %i = gpu.thread_id x
                 %x = memref.load %xs[%i] : memref<64xindex>
                 %y = memref.load %ys[%i] : memref<64xindex>
                 {body}
                 memref.store %r, %xs[%i] : memref<64xindex>
                 gpu.return
               }}
             }}"
        );
        for options in [for_device(&[Capability::Shader]), CompileOptions::default(), for_target(Target::WebGpu)] {
            let spirv = spirula::compile(&text, &options).unwrap();
            let kernels = spirula::Kernels::from_spirv("pairs", &spirv.words, &spirula::Options::new()).unwrap();
            let mut results = xs.clone();
            let buffers = (bytemuck::cast_slice_mut::<_, u32>(&mut results), bytemuck::cast_slice::<_, u32>(&ys));
            kernels.get("run").unwrap().launch(1, buffers).unwrap();
            assert_eq!(results, xs.iter().zip(&ys).map(|(&x, &y)| expected(x, y)).collect::<Vec<_>>(), "{body}");
        }
    }
}

#[test]
fn the_pipeline_replays_from_its_text_and_each_pass_leaves_valid_ir() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let device = for_device(&[Capability::Shader, Capability::Int64]);
    let settings = [CompileOptions { checks: true, ..device }, for_target(Target::WebGpu), for_target(Target::OpenCl)];
    for path in ["benches/programs/gpu/histogram.mlir", "benches/programs/gpu/softmax.mlir", "examples/saxpy.mlir"] {
        let source = spirula::parse(std::fs::read_to_string(folder.join(path)).unwrap()).unwrap();
        for options in &settings {
            let mut replayed = source.clone();
            let text = pipeline::spirv::pipeline(&mut replayed, options).unwrap().to_string();
            let (passes, root) = (spirula::passes().parse(&text).unwrap(), replayed.root());
            let outcome = Trace::new().verify_each(true).run(&passes, &mut replayed, root);
            outcome.unwrap_or_else(|error| panic!("{}", replayed.report(error)));
            let module = replayed.last_op(replayed.body(root)).unwrap();
            let words = serialize(&replayed, module, &Default::default()).unwrap();
            assert!(words == spirula::compile_module(source.clone(), options).unwrap().words, "{path}: {text}");
        }
    }
}

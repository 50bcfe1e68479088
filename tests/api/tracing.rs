//! Watching pipelines, and replaying their text.

use spirula::ir::Trace;
use spirula::jit::Emit;
use spirula::{Captured, Engine, Options};

/// A hot host loop, and a kernel.
const PROGRAM: &str = "
func.func @main(%data: memref<?xf32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %n = memref.dim %data, %c0 : memref<?xf32>
  scf.for %i = %c0 to %n step %c1 {
    memref.store %x, %data[%i] : memref<?xf32>
  }
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
    memref.store %x, %data[%tx] : memref<?xf32>
    gpu.terminator
  }
  return
}";

/// Compiles the program. Returns the trace's reports, and the code that the generator received.
fn compile(trace: Trace) -> (String, String) {
    let (reports, core) = (Captured::new(), Captured::new());
    let options = Options::new().trace(trace.output(reports.clone())).emit(Emit::Core).output(core.clone());
    Engine::new(spirula::parse(PROGRAM).unwrap(), &options).unwrap();
    (reports.take(), core.take())
}

#[test]
fn each_dumped_pipeline_replays_from_the_source() {
    let (pipelines, core) = compile(Trace::new().dump_pipeline(true));
    assert_eq!(pipelines.lines().count(), 2, "one for the kernels, and one for the host");
    // The engine also makes private what is no entry point, which no pass does.
    let core = core.replace(r#" attributes {sym_visibility = "private"}"#, "").replace("gpu.func private", "gpu.func");
    for text in pipelines.lines() {
        let mut m = spirula::parse(PROGRAM).unwrap();
        spirula::passes().parse(text).unwrap().run(&mut m).unwrap();
        assert!(core.contains(m.to_string().trim()), "{text} gives\n{m}\nand not a part of\n{core}");
    }
}

#[test]
fn the_ir_after_each_pass_reads_back() {
    let (dumps, _) = compile(Trace::new().print_ir_after_all(true));
    assert!(dumps.contains("IR Dump After (optimize-loop-nests)") && dumps.contains("(cpu-kernels-to-functions)"));
    for dump in dumps.split("// -----// IR Dump After").skip(1) {
        let (pass, ir) = dump.split_once('\n').unwrap();
        // A function alone lacks the kernel that it launches.
        if ir.starts_with("module") {
            spirula::parse(ir).unwrap_or_else(|error| panic!("{pass}: {error}"));
        }
    }
}

#[test]
fn one_pass_is_dumped_and_all_are_timed() {
    let (reports, _) = compile(Trace::new().print_ir_after(["partition-loops"]).timing(true));
    assert_eq!(reports.matches("IR Dump").count(), 1);
    assert!(reports.contains(" ms  expand-to-core") && reports.contains(" ms  gpu-kernel-outlining"), "{reports}");
}

#[test]
fn remarks_say_why_a_loop_is_serial() {
    let program = "func.func @main(%a: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %n = memref.dim %a, %c0 : memref<?xf32>
      affine.for %i = 0 to %n {
        %x = affine.load %a[%i] : memref<?xf32>
        %y = arith.addf %x, %x : f32
        affine.store %y, %a[%i] : memref<?xf32>
      }
      affine.for %i = 2 to %n {
        %x = affine.load %a[%i - 2] : memref<?xf32>
        affine.store %x, %a[%i] : memref<?xf32>
      }
      affine.for %i = 0 to %n {
        vector.print %i : index
      }
      return
    }";
    let reports = Captured::new();
    let options = Options::new().threads(2).trace(Trace::new().remarks(true).output(reports.clone()));
    Engine::new(spirula::parse(program).unwrap(), &options).unwrap();
    let remarks = reports.take();
    let [parallel, recurrent, printing] = remarks.lines().collect::<Vec<_>>()[..] else { panic!("{remarks}") };
    assert!(parallel.contains(":4:7: remark: threads; ") && parallel.ends_with(" lanes"), "{parallel}");
    assert!(
        recurrent.contains("no threads, as the store at line 11 and the access at line 10 may meet"),
        "{recurrent}"
    );
    assert!(printing.contains("no threads, as 'vector.print' at line 14 has effects"), "{printing}");
}

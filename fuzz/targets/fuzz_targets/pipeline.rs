//! Any text gives an error or a pass pipeline, which gives an error or valid IR.

#![no_main]

const PROGRAM: &str = "
func.func private @twice(%x: f32) -> f32 {
  %sum = arith.addf %x, %x : f32
  return %sum : f32
}
func.func @main(%data: memref<8xf32>) {
  %one = arith.constant 1 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %one, %gy = %one, %gz = %one)
             threads(%tx, %ty, %tz) in (%sx = %one, %sy = %one, %sz = %one) {
    affine.for %i = 0 to 8 {
      %old = affine.load %data[%i] : memref<8xf32>
      %new = func.call @twice(%old) : (f32) -> f32
      affine.store %new, %data[%i] : memref<8xf32>
    }
    gpu.terminator
  }
  return
}";

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(pipeline) = spirula::passes().parse(text) else { return };
    let mut m = spirula::parse(PROGRAM).expect("the program is valid");
    if pipeline.run(&mut m).is_ok()
        && let Err(error) = m.verify()
    {
        panic!("the pipeline leaves invalid IR: {}", m.report(error));
    }
});

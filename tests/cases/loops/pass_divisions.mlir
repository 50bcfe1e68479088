// RUN: opt --hoist-divisions --simplify
// The loop may not run, so the hoisted division must not divide by zero. The one of the counter stays.
func.func @scatter(%a: memref<?xindex>, %n: index, %parts: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %parts step %c1 {
    %length = arith.divui %n, %parts : index
    %place = arith.muli %i, %length : index
    %share = arith.divui %i, %n : index
    memref.store %share, %a[%place] : memref<?xindex>
  }
  return
}

// RUN: run
// RUN: run --O0
// RUN: run --device interpreter
// RUN: opt --expand-to-core | run --device interpreter
// Types that the processor lacks, in the ops that do more than compute: globals, calls, loops, switches and atomics.

memref.global @nibbles : memref<4xi4> = dense<[-3, 5, 2, -8]>
memref.global @halves : memref<2xf16> = dense<[0.1, 2048.0]>

func.func private @describe(%key: i4) -> i12 {
  %other = arith.constant -2000 : i12
  %wide = arith.extsi %key : i4 to i12
  cf.switch %key : i4, [default: ^end(%other : i12), -3: ^end(%wide : i12)]
^end(%result: i12):
  return %result : i12
}

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %nibbles = memref.get_global @nibbles : memref<4xi4>
  %from = memref.load %nibbles[%c0] : memref<4xi4>
  %to = memref.load %nibbles[%c1] : memref<4xi4>
  %step = memref.load %nibbles[%c2] : memref<4xi4>
  scf.for %key = %from to %to step %step : i4 {
    %described = func.call @describe(%key) : (i4) -> i12
    vector.print %described : i12
  }
  %0 = memref.atomic_rmw addi %to, %nibbles[%c1] : (i4, memref<4xi4>) -> i4
  %1 = memref.atomic_rmw mins %from, %nibbles[%c2] : (i4, memref<4xi4>) -> i4
  %wrapped = memref.load %nibbles[%c1] : memref<4xi4>
  %least = memref.load %nibbles[%c2] : memref<4xi4>
  vector.print %wrapped : i4
  vector.print %least : i4

  %halves = memref.get_global @halves : memref<2xf16>
  %tenth = memref.load %halves[%c0] : memref<2xf16>
  %2 = memref.atomic_rmw addf %tenth, %halves[%c0] : (f16, memref<2xf16>) -> f16
  %both = vector.load %halves[%c0] : memref<2xf16>, vector<2xf16>
  %doubled = vector.extract %both[0] : f16 from vector<2xf16>
  vector.print %doubled : f16
  %sum = vector.reduction <add>, %both : vector<2xf16> into f16
  vector.print %sum : f16

  %negative = arith.index_cast %from : i4 to index
  %unsigned = index.castu %negative : index to ui8
  vector.print %unsigned : ui8
  return
}

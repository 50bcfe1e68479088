// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
// Each form of syntax in arith, math, index and ub, and the names that results get.

func.func @constants() {
  %0 = arith.constant -5 : i32
  %1 = arith.constant 7 : index
  %2 = arith.constant 1 : i1
  %3 = arith.constant 255 : i8
  %4 = arith.constant 0.5 : bf16
  %5 = arith.constant dense<[1, 2]> : vector<2xi32>
  %6 = index.constant -3
  %7 = index.bool.constant false
  %8 = ub.poison : vector<2xf32>
  %9 = vector.vscale
  %10 = arith.muli %9, %1 : index
  ub.unreachable
}

func.func @integers(%a: i32, %i: index, %v: vector<4xi16>) {
  %0 = arith.addi %a, %a overflow<nsw, nuw> : i32
  %1 = arith.divsi %a, %a exact : i32
  %2 = arith.floordivsi %v, %v {note} : vector<4xi16>
  %3:2 = arith.addui_extended %v, %v : vector<4xi16>, vector<4xi1>
  %4:2 = arith.mulsi_extended %a, %a : i32
  %5 = arith.cmpi ule, %v, %v : vector<4xi16>
  %6 = arith.select %5, %v, %2 : vector<4xi1>, vector<4xi16>
  %7 = arith.trunci %a overflow<nuw> : i32 to i3
  %8 = arith.index_castui %a : i32 to index
  %9 = math.ctlz %a : i32
  %10 = math.ipowi %a, %a : i32
  %11 = index.ceildivs %i, %8
  %12 = index.cmp slt(%i, %11)
  %13 = index.casts %i : index to si16
  %14 = index.sizeof
  %15 = arith.select %12, %v, %2 : vector<4xi16>
  return
}

func.func @floats(%x: f32, %a: i32, %scale: f8E8M0FNU) {
  %0 = arith.mulf %x, %x fastmath<nnan,contract> : f32
  %1 = arith.negf %x fastmath<fast> : f32
  %2 = arith.cmpf ult, %x, %0 : f32
  %3 = arith.truncf %x toward_zero : f32 to f16
  %4 = arith.extf %3 fastmath<ninf> : f16 to f64
  %5 = arith.scaling_truncf %x, %scale upward : f32, f8E8M0FNU to f4E2M1FN
  %6 = arith.scaling_extf %5, %scale : f4E2M1FN, f8E8M0FNU to f32
  %7 = math.fma %x, %0, %1 : f32
  %8 = math.clampf %x to [%0, %1] fastmath<nsz> : f32
  %9 = math.fpowi %x, %a : f32, i32
  %10:2 = math.sincos %x : f32
  %11 = math.isnormal %x : f32
  return
}

// One op of each family that MLIR 22 has.
// RUN: opt
// RUN: opt --mlir-print-op-generic | opt
// RUN: translate --serialize-spirv | translate --deserialize-spirv | opt

!pair = !spirv.struct<(i32, i32)>
!square = !spirv.matrix<2 x vector<2xf32>>
!wide = !spirv.matrix<3 x vector<2xf32>>
!tall = !spirv.matrix<2 x vector<3xf32>>
!left = !spirv.coopmatrix<8x16xi8, Subgroup, MatrixA>
!right = !spirv.coopmatrix<16x4xi8, Subgroup, MatrixB>
!sum = !spirv.coopmatrix<8x4xi32, Subgroup, MatrixAcc>
!cell = !spirv.ptr<i32, CrossWorkgroup>

spirv.module Physical64 OpenCL requires #spirv.vce<v1.6, [Kernel, Addresses], []> {
  spirv.func @integers(%i: i32, %n: i64, %v: vector<4xi8>, %c: i1) "None" {
    %0 = spirv.IAdd %i, %i : i32
    %1 = spirv.ISub %v, %v : vector<4xi8>
    %2 = spirv.SDiv %n, %n : i64
    %3 = spirv.SMod %i, %i : i32
    %4 = spirv.SNegate %i {no_signed_wrap} : i32
    %5 = spirv.IAddCarry %i, %i : !pair
    %6 = spirv.ISubBorrow %i, %i : !pair
    %7 = spirv.SDot %v, %v : vector<4xi8> -> i32
    %8 = spirv.UDotAccSat %i, %i, %n, <PackedVectorFormat4x8Bit> : i32 -> i64
    %9 = spirv.BitwiseXor %i, %i : i32
    %10 = spirv.BitReverse %i : i32
    %11 = spirv.ShiftLeftLogical %n, %i : i64, i32
    %12 = spirv.BitFieldInsert %i, %i, %n, %n : i32, i64, i64
    %13 = spirv.BitFieldSExtract %v, %i, %i : vector<4xi8>, i32, i32
    %14 = spirv.INotEqual %v, %v : vector<4xi8>
    %15 = spirv.ULessThan %i, %i : i32
    %16 = spirv.LogicalAnd %c, %15 : i1
    %17 = spirv.LogicalNot %14 : vector<4xi1>
    %18 = spirv.Select %14, %v, %1 : vector<4xi1>, vector<4xi8>
    %19 = spirv.SConvert %i : i32 to i64
    %20 = spirv.Bitcast %v : vector<4xi8> to f32
    %21 = spirv.GL.SClamp %i, %i, %i : i32
    %22 = spirv.GL.FindUMsb %i : i32
    %23 = spirv.CL.u_max %n, %n : i64
    spirv.KHR.AssumeTrue %c
    spirv.Return
  }

  spirv.func @floats(%x: f32, %v: vector<2xf32>, %i: i32, %a: !square, %b: !wide) -> f32 "Inline|Pure" {
    %0 = spirv.FMul %x, %x {no_contraction} : f32
    %1 = spirv.FRem %v, %v : vector<2xf32>
    %2 = spirv.FNegate %x : f32
    %3 = spirv.VectorTimesScalar %v, %x : (vector<2xf32>, f32) -> vector<2xf32>
    %4 = spirv.Dot %v, %v : vector<2xf32> -> f32
    %5 = spirv.FUnordLessThan %v, %v : vector<2xf32>
    %6 = spirv.IsNan %x : f32
    %7 = spirv.ConvertFToU %x : f32 to i64
    %8 = spirv.ConvertSToF %i : i32 to bf16
    %9 = spirv.FConvert %v {fp_rounding_mode = #spirv.fp_rounding_mode<RTZ>} : vector<2xf32> to vector<2xf16>
    %10 = spirv.INTEL.ConvertFToBF16 %x : f32 to i16
    %11 = spirv.Transpose %b : !wide -> !tall
    %12 = spirv.MatrixTimesScalar %a, %x : !square, f32
    %13 = spirv.MatrixTimesVector %11, %v : !tall, vector<2xf32> -> vector<3xf32>
    %14 = spirv.VectorTimesMatrix %v, %b : vector<2xf32>, !wide -> vector<3xf32>
    %15 = spirv.MatrixTimesMatrix %a, %b : !square, !wide -> !wide
    %16 = spirv.GL.Exp %x : f32
    %17 = spirv.GL.FMax %v, %v : vector<2xf32>
    %18 = spirv.GL.Fma %x, %x, %x : f32
    %19 = spirv.GL.FMix %x : f32, %x : f32, %x : f32 -> f32
    %20 = spirv.GL.Length %v : vector<2xf32> -> f32
    %21 = spirv.GL.Distance %v, %v : vector<2xf32>, vector<2xf32> -> f32
    %22 = spirv.GL.Ldexp %x : f32, %i : i32 -> f32
    %23 = spirv.GL.FrexpStruct %x : f32 -> !spirv.struct<(f32, i32)>
    %24 = spirv.GL.PackHalf2x16 %v : vector<2xf32> -> i32
    %25 = spirv.GL.UnpackSnorm4x8 %i : i32 -> vector<4xf32>
    %26 = spirv.CL.erf %x : f32
    %27 = spirv.CompositeConstruct %v, %x : (vector<2xf32>, f32) -> vector<3xf32>
    %28 = spirv.CompositeExtract %b[2 : i32, 1 : i32] : !wide
    %29 = spirv.CompositeInsert %v, %a[1 : i32] : vector<2xf32> into !square
    %30 = spirv.VectorExtractDynamic %v[%i] : vector<2xf32>, i32
    %31 = spirv.VectorInsertDynamic %x, %v[%i] : vector<2xf32>, i32
    %32 = spirv.VectorShuffle [4 : i32, 0xffffffff : i32] %v, %27 : vector<2xf32>, vector<3xf32> -> vector<2xf32>
    spirv.ReturnValue %0 : f32
  }

  spirv.func @memory(%p: !cell {spirv.decoration = #spirv.decoration<Restrict>}, %f: !spirv.ptr<f32, Workgroup>, %i: i32, %x: f32,
                     %s: !spirv.ptr<!spirv.struct<(f32, !spirv.array<4 x i32>)>, Function>, %text: !spirv.ptr<i8, UniformConstant>) "None" {
    %one = spirv.Constant 1 : i32
    %0 = spirv.Variable init(%one) : !spirv.ptr<i32, Function>
    %1 = spirv.Load "CrossWorkgroup" %p ["Volatile|Aligned", 4] : i32
    spirv.Store "Function" %0, %1 ["Nontemporal"] : i32
    spirv.CopyMemory "Function" %0, "CrossWorkgroup" %p ["Aligned", 8], ["Volatile"] : i32
    %2 = spirv.AccessChain %s[%one, %i] : !spirv.ptr<!spirv.struct<(f32, !spirv.array<4 x i32>)>, Function>, i32, i32 -> !spirv.ptr<i32, Function>
    %3 = spirv.InBoundsPtrAccessChain %p[%i] : !cell, i32 -> !cell
    %4 = spirv.ConvertPtrToU %p : !cell to i64
    %5 = spirv.ConvertUToPtr %4 : i64 to !cell
    %6 = spirv.PtrCastToGeneric %p : !cell to !spirv.ptr<i32, Generic>
    %7 = spirv.GenericCastToPtrExplicit %6 : !spirv.ptr<i32, Generic> to !cell
    %8 = spirv.AtomicUMax <Device> <None> %p, %i : !cell
    %9 = spirv.AtomicIIncrement <Workgroup> <Acquire|CrossWorkgroupMemory> %p : !cell
    %10 = spirv.AtomicCompareExchange <Device> <AcquireRelease> <Acquire> %p, %i, %1 : !cell
    %11 = spirv.AtomicExchange <Device> <None> %f, %x : !spirv.ptr<f32, Workgroup>
    %12 = spirv.EXT.AtomicFAdd <Device> <None> %f, %x : !spirv.ptr<f32, Workgroup>
    spirv.ControlBarrier <Workgroup>, <Device>, <AcquireRelease|WorkgroupMemory>
    spirv.MemoryBarrier <Subgroup>, <Release>
    %13 = spirv.CL.printf %text %i, %x : !spirv.ptr<i8, UniformConstant>, i32, f32 -> i32
    spirv.Return
  }

  spirv.func @groups(%i: i32, %x: f32, %c: i1, %p: !cell, %a: !left, %b: !right) "None" {
    %four = spirv.Constant 4 : i32
    %0 = spirv.GroupIAdd <Workgroup> <Reduce> %i : i32
    %1 = spirv.GroupBroadcast <Workgroup> %x, %i : f32, i32
    %2 = spirv.KHR.SubgroupBallot %c : vector<4xi32>
    %3 = spirv.GroupNonUniformElect <Subgroup> : i1
    %4 = spirv.GroupNonUniformAny <Subgroup> %c : i1
    %5 = spirv.GroupNonUniformAllEqual <Subgroup> %x : f32, i1
    %6 = spirv.GroupNonUniformBallot <Subgroup> %c : vector<4xi32>
    %7 = spirv.GroupNonUniformBallotFindLSB <Subgroup> %6 : vector<4xi32>, i32
    %8 = spirv.GroupNonUniformBallotBitCount <Subgroup> <ExclusiveScan> %6 : vector<4xi32> -> i32
    %9 = spirv.GroupNonUniformBroadcast <Subgroup> %x, %four : f32, i32
    %10 = spirv.GroupNonUniformShuffleXor <Subgroup> %x, %i : f32, i32
    %11 = spirv.GroupNonUniformQuadSwap <Subgroup> %x %four : f32, i32
    %12 = spirv.GroupNonUniformRotateKHR <Subgroup> %x, %i, cluster_size(%four) : f32, i32, i32 -> f32
    %13 = spirv.GroupNonUniformSMin <Subgroup> <ClusteredReduce> %i cluster_size(%four) : i32, i32 -> i32
    %14 = spirv.GroupNonUniformFAdd <Subgroup> <InclusiveScan> %x : f32 -> f32
    %15 = spirv.KHR.CooperativeMatrixLength : !sum
    %16 = spirv.KHR.CooperativeMatrixLoad %p, %i, <RowMajor>, <Aligned>, 16 : !cell, i32 -> !sum
    %17 = spirv.KHR.CooperativeMatrixMulAdd %a, %b, %16, <ASigned|AccSat> : !left, !right -> !sum
    spirv.KHR.CooperativeMatrixStore %p, %17, %i, <ColumnMajor> : !cell, !sum, i32
    spirv.Return
  }
}

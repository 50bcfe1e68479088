// RUN: opt --canonicalize

spirv.func @constants() -> !spirv.struct<(i32, i32, i1, vector<2xi8>, i32, i32)> "None" {
  %minus7 = spirv.Constant -7 : i32
  %three = spirv.Constant 3 : i32
  %zero = spirv.Constant 0 : i32
  %lanes = spirv.Constant dense<[258, -1]> : vector<2xi32>
  %table = spirv.Constant dense<[[1, 2], [30, 4]]> : tensor<2x2xi32> : !spirv.array<2 x !spirv.array<2 x i32>>
  %mod = spirv.SMod %minus7, %three : i32
  %rem = spirv.SRem %minus7, %three : i32
  %less = spirv.ULessThan %minus7, %three : i32
  %bytes = spirv.UConvert %lanes : vector<2xi32> to vector<2xi8>
  %entry = spirv.CompositeExtract %table[1 : i32, 0 : i32] : !spirv.array<2 x !spirv.array<2 x i32>>
  // Undefined, so it stays.
  %bad = spirv.SMod %three, %zero : i32
  %all = spirv.CompositeConstruct %mod, %rem, %less, %bytes, %entry, %bad
    : (i32, i32, i1, vector<2xi8>, i32, i32) -> !spirv.struct<(i32, i32, i1, vector<2xi8>, i32, i32)>
  spirv.ReturnValue %all : !spirv.struct<(i32, i32, i1, vector<2xi8>, i32, i32)>
}

spirv.func @identities(%x: i32, %v: vector<2xi32>, %p: !spirv.ptr<!spirv.array<2 x vector<2xi32>>, Function>) -> i1 "None" {
  %zero = spirv.Constant 0 : i32
  %sum = spirv.IAdd %x, %zero : i32
  %float = spirv.Bitcast %sum : i32 to f32
  %back = spirv.Bitcast %float : f32 to i32
  %flipped = spirv.Not %back : i32
  %same = spirv.Not %flipped : i32
  %first = spirv.CompositeInsert %same, %v[0 : i32] : i32 into vector<2xi32>
  %both = spirv.CompositeInsert %zero, %first[1 : i32] : i32 into vector<2xi32>
  %lane = spirv.CompositeExtract %both[0 : i32] : vector<2xi32>
  %row = spirv.AccessChain %p[%lane] : !spirv.ptr<!spirv.array<2 x vector<2xi32>>, Function>, i32 -> !spirv.ptr<vector<2xi32>, Function>
  %cell = spirv.AccessChain %row[%zero] : !spirv.ptr<vector<2xi32>, Function>, i32 -> !spirv.ptr<i32, Function>
  %loaded = spirv.Load "Function" %cell : i32
  %equal = spirv.IEqual %loaded, %x : i32
  %differs = spirv.LogicalNot %equal : i1
  spirv.ReturnValue %differs : i1
}

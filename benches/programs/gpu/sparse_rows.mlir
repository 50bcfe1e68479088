// A sparse matrix of 100000 compressed rows of 0 to 23 entries times a vector, 60 times.
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,
    #spirv.resource_limits<max_compute_workgroup_invocations = 256,
                           max_compute_workgroup_size = [256, 256, 64]>>
} {
  gpu.module @kernels {
    gpu.func @multiply(%starts: memref<100001xi32>,
                       %columns: memref<2400000xi32>,
                       %values: memref<2400000xf32>,
                       %x: memref<100000xf32>,
                       %y: memref<100000xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [128, 1, 1]>} {
      %c1 = arith.constant 1 : index
      %c100000 = arith.constant 100000 : index
      %zero = arith.constant 0.0 : f32
      %row = gpu.global_id x
      %in_range = arith.cmpi ult, %row, %c100000 : index
      scf.if %in_range {
        %next_row = arith.addi %row, %c1 : index
        %begin_i32 = memref.load %starts[%row] : memref<100001xi32>
        %end_i32 = memref.load %starts[%next_row] : memref<100001xi32>
        %begin = arith.index_cast %begin_i32 : i32 to index
        %end = arith.index_cast %end_i32 : i32 to index
        %dot = scf.for %entry = %begin to %end step %c1 iter_args(%so_far = %zero) -> (f32) {
          %column_i32 = memref.load %columns[%entry] : memref<2400000xi32>
          %column = arith.index_cast %column_i32 : i32 to index
          %value = memref.load %values[%entry] : memref<2400000xf32>
          %factor = memref.load %x[%column] : memref<100000xf32>
          %product = arith.mulf %value, %factor : f32
          %next = arith.addf %so_far, %product : f32
          scf.yield %next : f32
        }
        memref.store %dot, %y[%row] : memref<100000xf32>
      }
      gpu.return
    }
  }

  // 31 well-mixed bits for a position.
  func.func private @random(%position: index, %seed: i32) -> i32 {
    %c1 = arith.constant 1 : i32
    %c16 = arith.constant 16 : i32
    %odd = arith.constant 0x45D9F3B : i32
    %word = arith.index_cast %position : index to i32
    %key = arith.addi %word, %seed : i32
    %first = arith.muli %key, %odd : i32
    %high = arith.shrui %first, %c16 : i32
    %folded = arith.xori %first, %high : i32
    %second = arith.muli %folded, %odd : i32
    %bits = arith.shrui %second, %c1 : i32
    return %bits : i32
  }

  // Fills with integers in [0, bound).
  func.func private @fill_i32(%data: memref<?xi32>, %seed: i32, %bound: i32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c6 = arith.constant 6 : i32
    %length = memref.dim %data, %c0 : memref<?xi32>
    scf.for %i = %c0 to %length step %c1 {
      %bits = func.call @random(%i, %seed) : (index, i32) -> i32
      %high = arith.shrui %bits, %c6 : i32
      %value = arith.remui %high, %bound : i32
      memref.store %value, %data[%i] : memref<?xi32>
    }
    return
  }

  // Fills with floats in [low, low + width).
  func.func private @fill_f32(%data: memref<?xf32>, %seed: i32, %low: f32, %width: f32) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %to_unit = arith.constant 4.656612873077393e-10 : f32
    %length = memref.dim %data, %c0 : memref<?xf32>
    scf.for %i = %c0 to %length step %c1 {
      %bits = func.call @random(%i, %seed) : (index, i32) -> i32
      %real = arith.sitofp %bits : i32 to f32
      %unit = arith.mulf %real, %to_unit : f32
      %scaled = arith.mulf %unit, %width : f32
      %value = arith.addf %low, %scaled : f32
      memref.store %value, %data[%i] : memref<?xf32>
    }
    return
  }

  // Prints the sum of squares.
  func.func private @print_energy(%data: memref<?xf32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0.0 : f64
    %length = memref.dim %data, %c0 : memref<?xf32>
    %energy = scf.for %i = %c0 to %length step %c1 iter_args(%so_far = %zero) -> (f64) {
      %element = memref.load %data[%i] : memref<?xf32>
      %value = arith.extf %element : f32 to f64
      %square = arith.mulf %value, %value : f64
      %next = arith.addf %so_far, %square : f64
      scf.yield %next : f64
    }
    vector.print %energy : f64
    return
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c60 = arith.constant 60 : index
    %c128 = arith.constant 128 : index
    %c782 = arith.constant 782 : index
    %c100001 = arith.constant 100001 : index
    %c0_i32 = arith.constant 0 : i32
    %c3_i32 = arith.constant 3 : i32
    %c24_i32 = arith.constant 24 : i32
    %c999_i32 = arith.constant 999 : i32
    %c4242_i32 = arith.constant 4242 : i32
    %c31337_i32 = arith.constant 31337 : i32
    %c100000_i32 = arith.constant 100000 : i32
    %low = arith.constant -1.0 : f32
    %width = arith.constant 2.0 : f32
    %starts = memref.alloc() : memref<100001xi32>
    %starts_any = memref.cast %starts : memref<100001xi32> to memref<?xi32>
    %columns = memref.alloc() : memref<2400000xi32>
    %columns_any = memref.cast %columns : memref<2400000xi32> to memref<?xi32>
    %values = memref.alloc() : memref<2400000xf32>
    %values_any = memref.cast %values : memref<2400000xf32> to memref<?xf32>
    %x = memref.alloc() : memref<100000xf32>
    %x_any = memref.cast %x : memref<100000xf32> to memref<?xf32>
    %y = memref.alloc() : memref<100000xf32>
    %y_any = memref.cast %y : memref<100000xf32> to memref<?xf32>
    func.call @fill_i32(%starts_any, %c3_i32, %c24_i32) : (memref<?xi32>, i32, i32) -> ()
    // Row lengths become row starts.
    %entries = scf.for %row = %c0 to %c100001 step %c1 iter_args(%start = %c0_i32) -> (i32) {
      %length = memref.load %starts[%row] : memref<100001xi32>
      memref.store %start, %starts[%row] : memref<100001xi32>
      %next = arith.addi %start, %length : i32
      scf.yield %next : i32
    }
    func.call @fill_i32(%columns_any, %c999_i32, %c100000_i32) : (memref<?xi32>, i32, i32) -> ()
    func.call @fill_f32(%values_any, %c4242_i32, %low, %width) : (memref<?xf32>, i32, f32, f32) -> ()
    func.call @fill_f32(%x_any, %c31337_i32, %low, %width) : (memref<?xf32>, i32, f32, f32) -> ()
    scf.for %repeat = %c0 to %c60 step %c1 {
      gpu.launch_func @kernels::@multiply blocks in (%c782, %c1, %c1) threads in (%c128, %c1, %c1)
          args(%starts : memref<100001xi32>,
               %columns : memref<2400000xi32>,
               %values : memref<2400000xf32>,
               %x : memref<100000xf32>,
               %y : memref<100000xf32>)
    }
    func.call @print_energy(%y_any) : (memref<?xf32>) -> ()
    memref.dealloc %starts : memref<100001xi32>
    memref.dealloc %columns : memref<2400000xi32>
    memref.dealloc %values : memref<2400000xf32>
    memref.dealloc %x : memref<100000xf32>
    memref.dealloc %y : memref<100000xf32>
    return
  }
}

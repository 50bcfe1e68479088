// Layer normalization of 2048 rows of 770 floats, one workgroup per row, 30 times.
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,
    #spirv.resource_limits<max_compute_workgroup_invocations = 256,
                           max_compute_workgroup_size = [256, 256, 64]>>
} {
  gpu.module @kernels {
    gpu.func @layer_norm(%input: memref<1576960xf32>,
                         %gain: memref<770xf32>,
                         %output: memref<1576960xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [128, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c7 = arith.constant 7 : index
      %c64 = arith.constant 64 : index
      %c128 = arith.constant 128 : index
      %c770 = arith.constant 770 : index
      %zero = arith.constant 0.0 : f32
      %columns = arith.constant 770.0 : f32
      %epsilon = arith.constant 1.0e-5 : f32
      %scratch = memref.alloc() : memref<128xf32, #spirv.storage_class<Workgroup>>
      %lane = gpu.thread_id x
      %row = gpu.block_id x
      %start = arith.muli %row, %c770 : index
      %partial_sum = scf.for %col = %lane to %c770 step %c128 iter_args(%so_far = %zero) -> (f32) {
        %at = arith.addi %start, %col : index
        %value = memref.load %input[%at] : memref<1576960xf32>
        %next = arith.addf %so_far, %value : f32
        scf.yield %next : f32
      }
      memref.store %partial_sum, %scratch[%lane] : memref<128xf32, #spirv.storage_class<Workgroup>>
      gpu.barrier
      scf.for %level = %c0 to %c7 step %c1 {
        %half = arith.shrui %c64, %level : index
        %adds = arith.cmpi ult, %lane, %half : index
        scf.if %adds {
          %partner = arith.addi %lane, %half : index
          %mine = memref.load %scratch[%lane] : memref<128xf32, #spirv.storage_class<Workgroup>>
          %theirs = memref.load %scratch[%partner] : memref<128xf32, #spirv.storage_class<Workgroup>>
          %both = arith.addf %mine, %theirs : f32
          memref.store %both, %scratch[%lane] : memref<128xf32, #spirv.storage_class<Workgroup>>
        }
        gpu.barrier
      }
      %sum = memref.load %scratch[%c0] : memref<128xf32, #spirv.storage_class<Workgroup>>
      gpu.barrier
      %mean = arith.divf %sum, %columns : f32
      %partial_squares = scf.for %col = %lane to %c770 step %c128 iter_args(%so_far = %zero) -> (f32) {
        %at = arith.addi %start, %col : index
        %value = memref.load %input[%at] : memref<1576960xf32>
        %centred = arith.subf %value, %mean : f32
        %square = arith.mulf %centred, %centred : f32
        %next = arith.addf %so_far, %square : f32
        scf.yield %next : f32
      }
      memref.store %partial_squares, %scratch[%lane] : memref<128xf32, #spirv.storage_class<Workgroup>>
      gpu.barrier
      scf.for %level = %c0 to %c7 step %c1 {
        %half = arith.shrui %c64, %level : index
        %adds = arith.cmpi ult, %lane, %half : index
        scf.if %adds {
          %partner = arith.addi %lane, %half : index
          %mine = memref.load %scratch[%lane] : memref<128xf32, #spirv.storage_class<Workgroup>>
          %theirs = memref.load %scratch[%partner] : memref<128xf32, #spirv.storage_class<Workgroup>>
          %both = arith.addf %mine, %theirs : f32
          memref.store %both, %scratch[%lane] : memref<128xf32, #spirv.storage_class<Workgroup>>
        }
        gpu.barrier
      }
      %squares = memref.load %scratch[%c0] : memref<128xf32, #spirv.storage_class<Workgroup>>
      gpu.barrier
      %variance = arith.divf %squares, %columns : f32
      %padded = arith.addf %variance, %epsilon : f32
      %scale = math.rsqrt %padded : f32
      scf.for %col = %lane to %c770 step %c128 {
        %at = arith.addi %start, %col : index
        %value = memref.load %input[%at] : memref<1576960xf32>
        %weight = memref.load %gain[%col] : memref<770xf32>
        %centred = arith.subf %value, %mean : f32
        %normal = arith.mulf %centred, %scale : f32
        %result = arith.mulf %normal, %weight : f32
        memref.store %result, %output[%at] : memref<1576960xf32>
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
    %c30 = arith.constant 30 : index
    %c128 = arith.constant 128 : index
    %c2048 = arith.constant 2048 : index
    %c1_i32 = arith.constant 1 : i32
    %c77_i32 = arith.constant 77 : i32
    %low = arith.constant -3.0 : f32
    %width = arith.constant 8.0 : f32
    %input = memref.alloc() : memref<1576960xf32>
    %input_any = memref.cast %input : memref<1576960xf32> to memref<?xf32>
    %gain = memref.alloc() : memref<770xf32>
    %gain_any = memref.cast %gain : memref<770xf32> to memref<?xf32>
    %output = memref.alloc() : memref<1576960xf32>
    %output_any = memref.cast %output : memref<1576960xf32> to memref<?xf32>
    func.call @fill_f32(%input_any, %c1_i32, %low, %width) : (memref<?xf32>, i32, f32, f32) -> ()
    func.call @fill_f32(%gain_any, %c77_i32, %low, %width) : (memref<?xf32>, i32, f32, f32) -> ()
    scf.for %repeat = %c0 to %c30 step %c1 {
      gpu.launch_func @kernels::@layer_norm blocks in (%c2048, %c1, %c1) threads in (%c128, %c1, %c1)
          args(%input : memref<1576960xf32>,
               %gain : memref<770xf32>,
               %output : memref<1576960xf32>)
    }
    func.call @print_energy(%output_any) : (memref<?xf32>) -> ()
    memref.dealloc %input : memref<1576960xf32>
    memref.dealloc %gain : memref<770xf32>
    memref.dealloc %output : memref<1576960xf32>
    return
  }
}

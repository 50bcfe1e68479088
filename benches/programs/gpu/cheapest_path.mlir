// Dynamic programming: the cheapest way down 200000 columns, 16 rows per launch in workgroup memory.
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,
    #spirv.resource_limits<max_compute_workgroup_invocations = 256,
                           max_compute_workgroup_size = [256, 256, 64]>>
} {
  gpu.module @kernels {
    gpu.func @descend(%walls: memref<3200000xi32>,
                      %before: memref<200000xi32>,
                      %after: memref<200000xi32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [256, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c16 = arith.constant 16 : index
      %c224 = arith.constant 224 : index
      %c255 = arith.constant 255 : index
      %c200000 = arith.constant 200000 : index
      %far = arith.constant 1000000000 : i32
      %costs = memref.alloc() : memref<256xi32, #spirv.storage_class<Workgroup>>
      %lane = gpu.thread_id x
      %group = gpu.block_id x
      // A workgroup owns 224 columns, and recomputes 16 on either side.
      %first = arith.muli %group, %c224 : index
      %padded = arith.addi %first, %lane : index
      %col = arith.subi %padded, %c16 : index
      %inside = arith.cmpi ult, %col, %c200000 : index
      %start = scf.if %inside -> (i32) {
        %cost = memref.load %before[%col] : memref<200000xi32>
        scf.yield %cost : i32
      } else {
        scf.yield %far : i32
      }
      %raised = arith.maxui %lane, %c1 : index
      %left = arith.subi %raised, %c1 : index
      %beside = arith.addi %lane, %c1 : index
      %right = arith.minui %beside, %c255 : index
      %end = scf.for %row = %c0 to %c16 step %c1 iter_args(%mine = %start) -> (i32) {
        memref.store %mine, %costs[%lane] : memref<256xi32, #spirv.storage_class<Workgroup>>
        gpu.barrier
        %next = scf.if %inside -> (i32) {
          %from_left = memref.load %costs[%left] : memref<256xi32, #spirv.storage_class<Workgroup>>
          %from_right = memref.load %costs[%right] : memref<256xi32, #spirv.storage_class<Workgroup>>
          %from_side = arith.minsi %from_left, %from_right : i32
          %best = arith.minsi %from_side, %mine : i32
          %row_start = arith.muli %row, %c200000 : index
          %at = arith.addi %row_start, %col : index
          %wall = memref.load %walls[%at] : memref<3200000xi32>
          %cost = arith.addi %best, %wall : i32
          scf.yield %cost : i32
        } else {
          scf.yield %far : i32
        }
        gpu.barrier
        scf.yield %next : i32
      }
      %own_lane = arith.subi %lane, %c16 : index
      %owned = arith.cmpi ult, %own_lane, %c224 : index
      %writes = arith.andi %owned, %inside : i1
      scf.if %writes {
        memref.store %end, %after[%col] : memref<200000xi32>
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

  // Prints a hash that depends on every element and on their order.
  func.func private @print_hash(%data: memref<?xi32>) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %zero = arith.constant 0 : i32
    %prime = arith.constant 16777619 : i32
    %length = memref.dim %data, %c0 : memref<?xi32>
    %hash = scf.for %i = %c0 to %length step %c1 iter_args(%so_far = %zero) -> (i32) {
      %value = memref.load %data[%i] : memref<?xi32>
      %scaled = arith.muli %so_far, %prime : i32
      %next = arith.addi %scaled, %value : i32
      scf.yield %next : i32
    }
    vector.print %hash : i32
    return
  }

  func.func @main() {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c15 = arith.constant 15 : index
    %c256 = arith.constant 256 : index
    %c893 = arith.constant 893 : index
    %c10_i32 = arith.constant 10 : i32
    %c11_i32 = arith.constant 11 : i32
    %c12345_i32 = arith.constant 12345 : i32
    %walls = memref.alloc() : memref<3200000xi32>
    %walls_any = memref.cast %walls : memref<3200000xi32> to memref<?xi32>
    %even = memref.alloc() : memref<200000xi32>
    %even_any = memref.cast %even : memref<200000xi32> to memref<?xi32>
    %odd = memref.alloc() : memref<200000xi32>
    func.call @fill_i32(%walls_any, %c11_i32, %c10_i32) : (memref<?xi32>, i32, i32) -> ()
    func.call @fill_i32(%even_any, %c12345_i32, %c10_i32) : (memref<?xi32>, i32, i32) -> ()
    scf.for %repeat = %c0 to %c15 step %c1 {
      gpu.launch_func @kernels::@descend blocks in (%c893, %c1, %c1) threads in (%c256, %c1, %c1)
          args(%walls : memref<3200000xi32>,
               %even : memref<200000xi32>,
               %odd : memref<200000xi32>)
      gpu.launch_func @kernels::@descend blocks in (%c893, %c1, %c1) threads in (%c256, %c1, %c1)
          args(%walls : memref<3200000xi32>,
               %odd : memref<200000xi32>,
               %even : memref<200000xi32>)
    }
    func.call @print_hash(%even_any) : (memref<?xi32>) -> ()
    memref.dealloc %walls : memref<3200000xi32>
    memref.dealloc %even : memref<200000xi32>
    memref.dealloc %odd : memref<200000xi32>
    return
  }
}

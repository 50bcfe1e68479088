// 60 generations of Conway's Life on a 700x1000 torus, with one flat thread index per cell.
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,
    #spirv.resource_limits<max_compute_workgroup_invocations = 256,
                           max_compute_workgroup_size = [256, 256, 64]>>
} {
  gpu.module @kernels {
    gpu.func @generation(%now: memref<700000xi32>,
                         %next: memref<700000xi32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [256, 1, 1]>} {
      %c1 = arith.constant 1 : index
      %c699 = arith.constant 699 : index
      %c700 = arith.constant 700 : index
      %c702 = arith.constant 702 : index
      %c999 = arith.constant 999 : index
      %c1000 = arith.constant 1000 : index
      %c1002 = arith.constant 1002 : index
      %c700000 = arith.constant 700000 : index
      %c0_i32 = arith.constant 0 : i32
      %c1_i32 = arith.constant 1 : i32
      %c3_i32 = arith.constant 3 : i32
      %c4_i32 = arith.constant 4 : i32
      %cell = gpu.global_id x
      %in_range = arith.cmpi ult, %cell, %c700000 : index
      scf.if %in_range {
        %row = arith.divui %cell, %c1000 : index
        %col = arith.remui %cell, %c1000 : index
        %block = scf.for %dy = %c699 to %c702 step %c1 iter_args(%above = %c0_i32) -> (i32) {
          %shifted_row = arith.addi %row, %dy : index
          %wrapped_row = arith.remui %shifted_row, %c700 : index
          %row_start = arith.muli %wrapped_row, %c1000 : index
          %through_row = scf.for %dx = %c999 to %c1002 step %c1 iter_args(%so_far = %above) -> (i32) {
            %shifted_col = arith.addi %col, %dx : index
            %wrapped_col = arith.remui %shifted_col, %c1000 : index
            %at = arith.addi %row_start, %wrapped_col : index
            %neighbour = memref.load %now[%at] : memref<700000xi32>
            %count = arith.addi %so_far, %neighbour : i32
            scf.yield %count : i32
          }
          scf.yield %through_row : i32
        }
        %alive = memref.load %now[%cell] : memref<700000xi32>
        %three = arith.cmpi eq, %block, %c3_i32 : i32
        %four = arith.cmpi eq, %block, %c4_i32 : i32
        %kept = arith.select %four, %alive, %c0_i32 : i32
        %state = arith.select %three, %c1_i32, %kept : i32
        memref.store %state, %next[%cell] : memref<700000xi32>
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
    %c30 = arith.constant 30 : index
    %c256 = arith.constant 256 : index
    %c2735 = arith.constant 2735 : index
    %c2_i32 = arith.constant 2 : i32
    %c9_i32 = arith.constant 9 : i32
    %even = memref.alloc() : memref<700000xi32>
    %even_any = memref.cast %even : memref<700000xi32> to memref<?xi32>
    %odd = memref.alloc() : memref<700000xi32>
    func.call @fill_i32(%even_any, %c9_i32, %c2_i32) : (memref<?xi32>, i32, i32) -> ()
    scf.for %repeat = %c0 to %c30 step %c1 {
      gpu.launch_func @kernels::@generation blocks in (%c2735, %c1, %c1) threads in (%c256, %c1, %c1)
          args(%even : memref<700000xi32>,
               %odd : memref<700000xi32>)
      gpu.launch_func @kernels::@generation blocks in (%c2735, %c1, %c1) threads in (%c256, %c1, %c1)
          args(%odd : memref<700000xi32>,
               %even : memref<700000xi32>)
    }
    func.call @print_hash(%even_any) : (memref<?xi32>) -> ()
    memref.dealloc %even : memref<700000xi32>
    memref.dealloc %odd : memref<700000xi32>
    return
  }
}

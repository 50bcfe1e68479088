// Bitonic sort of 524288 integers, one launch per compare-exchange pass.
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,
    #spirv.resource_limits<max_compute_workgroup_invocations = 256,
                           max_compute_workgroup_size = [256, 256, 64]>>
} {
  gpu.module @kernels {
    gpu.func @exchange(%keys: memref<524288xi32>,
                       %pass: memref<2xi32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [256, 1, 1]>} {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %run_i32 = memref.load %pass[%c0] : memref<2xi32>
      %distance_i32 = memref.load %pass[%c1] : memref<2xi32>
      %run = arith.index_cast %run_i32 : i32 to index
      %distance = arith.index_cast %distance_i32 : i32 to index
      %i = gpu.global_id x
      %partner = arith.xori %i, %distance : index
      %leads = arith.cmpi ugt, %partner, %i : index
      scf.if %leads {
        %mine = memref.load %keys[%i] : memref<524288xi32>
        %theirs = memref.load %keys[%partner] : memref<524288xi32>
        %run_bit = arith.andi %i, %run : index
        %ascending = arith.cmpi eq, %run_bit, %c0 : index
        %above = arith.cmpi sgt, %mine, %theirs : i32
        %below = arith.cmpi slt, %mine, %theirs : i32
        %misplaced = arith.select %ascending, %above, %below : i1
        scf.if %misplaced {
          memref.store %theirs, %keys[%i] : memref<524288xi32>
          memref.store %mine, %keys[%partner] : memref<524288xi32>
        }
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
    %c256 = arith.constant 256 : index
    %c2048 = arith.constant 2048 : index
    %c0_i32 = arith.constant 0 : i32
    %c1_i32 = arith.constant 1 : i32
    %c5_i32 = arith.constant 5 : i32
    %c20_i32 = arith.constant 20 : i32
    %c10000000_i32 = arith.constant 10000000 : i32
    %keys = memref.alloc() : memref<524288xi32>
    %keys_any = memref.cast %keys : memref<524288xi32> to memref<?xi32>
    %pass = memref.alloc() : memref<2xi32>
    func.call @fill_i32(%keys_any, %c5_i32, %c10000000_i32) : (memref<?xi32>, i32, i32) -> ()
    scf.for %stage = %c1_i32 to %c20_i32 step %c1_i32 : i32 {
      %run = arith.shli %c1_i32, %stage : i32
      %half_run = arith.shrui %run, %c1_i32 : i32
      scf.for %step = %c0_i32 to %stage step %c1_i32 : i32 {
        %distance = arith.shrui %half_run, %step : i32
        memref.store %run, %pass[%c0] : memref<2xi32>
        memref.store %distance, %pass[%c1] : memref<2xi32>
        gpu.launch_func @kernels::@exchange blocks in (%c2048, %c1, %c1) threads in (%c256, %c1, %c1)
            args(%keys : memref<524288xi32>,
                 %pass : memref<2xi32>)
      }
    }
    func.call @print_hash(%keys_any) : (memref<?xi32>) -> ()
    memref.dealloc %keys : memref<524288xi32>
    memref.dealloc %pass : memref<2xi32>
    return
  }
}

// Black-Scholes prices of 1000003 call options, 20 times: a logarithm, a root and three exponentials each.
module attributes {
  gpu.container_module,
  spirv.target_env = #spirv.target_env<
    #spirv.vce<v1.3, [Shader], [SPV_KHR_storage_buffer_storage_class]>,
    #spirv.resource_limits<max_compute_workgroup_invocations = 256,
                           max_compute_workgroup_size = [256, 256, 64]>>
} {
  gpu.module @kernels {
    gpu.func @price(%spots: memref<1000003xf32>,
                    %strikes: memref<1000003xf32>,
                    %years: memref<1000003xf32>,
                    %calls: memref<1000003xf32>) kernel
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [128, 1, 1]>} {
      %c1000003 = arith.constant 1000003 : index
      %zero = arith.constant 0.0 : f32
      %one = arith.constant 1.0 : f32
      %minus_half = arith.constant -0.5 : f32
      %minus_rate = arith.constant -0.02 : f32
      %volatility = arith.constant 0.3 : f32
      %drift = arith.constant 0.065 : f32
      %slope = arith.constant 0.33267 : f32
      %a1 = arith.constant 0.4361836 : f32
      %a2 = arith.constant -0.1201676 : f32
      %a3 = arith.constant 0.937298 : f32
      %normalizer = arith.constant 0.39894228 : f32
      %i = gpu.global_id x
      %in_range = arith.cmpi ult, %i, %c1000003 : index
      scf.if %in_range {
        %spot = memref.load %spots[%i] : memref<1000003xf32>
        %strike = memref.load %strikes[%i] : memref<1000003xf32>
        %time = memref.load %years[%i] : memref<1000003xf32>
        %root = math.sqrt %time : f32
        %spread = arith.mulf %root, %volatility : f32
        %ratio = arith.divf %spot, %strike : f32
        %moneyness = math.log %ratio : f32
        %growth = arith.mulf %time, %drift : f32
        %expected = arith.addf %moneyness, %growth : f32
        %d1 = arith.divf %expected, %spread : f32
        %d2 = arith.subf %d1, %spread : f32
        %d1_size = math.absf %d1 : f32
        %d1_scaled = arith.mulf %d1_size, %slope : f32
        %d1_divisor = arith.addf %d1_scaled, %one : f32
        %d1_t = arith.divf %one, %d1_divisor : f32
        %d1_p0 = arith.mulf %d1_t, %a3 : f32
        %d1_p1 = arith.addf %d1_p0, %a2 : f32
        %d1_p2 = arith.mulf %d1_p1, %d1_t : f32
        %d1_p3 = arith.addf %d1_p2, %a1 : f32
        %d1_series = arith.mulf %d1_p3, %d1_t : f32
        %d1_square = arith.mulf %d1, %d1 : f32
        %d1_power = arith.mulf %d1_square, %minus_half : f32
        %d1_bell = math.exp %d1_power : f32
        %d1_density = arith.mulf %d1_bell, %normalizer : f32
        %d1_tail = arith.mulf %d1_density, %d1_series : f32
        %d1_positive = arith.cmpf ogt, %d1, %zero : f32
        %d1_chance = scf.if %d1_positive -> (f32) {
          %rest = arith.subf %one, %d1_tail : f32
          scf.yield %rest : f32
        } else {
          scf.yield %d1_tail : f32
        }
        %d2_size = math.absf %d2 : f32
        %d2_scaled = arith.mulf %d2_size, %slope : f32
        %d2_divisor = arith.addf %d2_scaled, %one : f32
        %d2_t = arith.divf %one, %d2_divisor : f32
        %d2_p0 = arith.mulf %d2_t, %a3 : f32
        %d2_p1 = arith.addf %d2_p0, %a2 : f32
        %d2_p2 = arith.mulf %d2_p1, %d2_t : f32
        %d2_p3 = arith.addf %d2_p2, %a1 : f32
        %d2_series = arith.mulf %d2_p3, %d2_t : f32
        %d2_square = arith.mulf %d2, %d2 : f32
        %d2_power = arith.mulf %d2_square, %minus_half : f32
        %d2_bell = math.exp %d2_power : f32
        %d2_density = arith.mulf %d2_bell, %normalizer : f32
        %d2_tail = arith.mulf %d2_density, %d2_series : f32
        %d2_positive = arith.cmpf ogt, %d2, %zero : f32
        %d2_chance = scf.if %d2_positive -> (f32) {
          %rest = arith.subf %one, %d2_tail : f32
          scf.yield %rest : f32
        } else {
          scf.yield %d2_tail : f32
        }
        %interest = arith.mulf %time, %minus_rate : f32
        %discount = math.exp %interest : f32
        %present = arith.mulf %strike, %discount : f32
        %gain = arith.mulf %spot, %d1_chance : f32
        %cost = arith.mulf %present, %d2_chance : f32
        %price = arith.subf %gain, %cost : f32
        memref.store %price, %calls[%i] : memref<1000003xf32>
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
    %c20 = arith.constant 20 : index
    %c128 = arith.constant 128 : index
    %c7813 = arith.constant 7813 : index
    %c1_i32 = arith.constant 1 : i32
    %c5000000_i32 = arith.constant 5000000 : i32
    %c9000000_i32 = arith.constant 9000000 : i32
    %cheap = arith.constant 5.0 : f32
    %range = arith.constant 60.0 : f32
    %soon = arith.constant 0.25 : f32
    %horizon = arith.constant 9.0 : f32
    %spots = memref.alloc() : memref<1000003xf32>
    %spots_any = memref.cast %spots : memref<1000003xf32> to memref<?xf32>
    %strikes = memref.alloc() : memref<1000003xf32>
    %strikes_any = memref.cast %strikes : memref<1000003xf32> to memref<?xf32>
    %years = memref.alloc() : memref<1000003xf32>
    %years_any = memref.cast %years : memref<1000003xf32> to memref<?xf32>
    %calls = memref.alloc() : memref<1000003xf32>
    %calls_any = memref.cast %calls : memref<1000003xf32> to memref<?xf32>
    func.call @fill_f32(%spots_any, %c1_i32, %cheap, %range) : (memref<?xf32>, i32, f32, f32) -> ()
    func.call @fill_f32(%strikes_any, %c5000000_i32, %cheap, %range) : (memref<?xf32>, i32, f32, f32) -> ()
    func.call @fill_f32(%years_any, %c9000000_i32, %soon, %horizon) : (memref<?xf32>, i32, f32, f32) -> ()
    scf.for %repeat = %c0 to %c20 step %c1 {
      gpu.launch_func @kernels::@price blocks in (%c7813, %c1, %c1) threads in (%c128, %c1, %c1)
          args(%spots : memref<1000003xf32>,
               %strikes : memref<1000003xf32>,
               %years : memref<1000003xf32>,
               %calls : memref<1000003xf32>)
    }
    func.call @print_energy(%calls_any) : (memref<?xf32>) -> ()
    memref.dealloc %spots : memref<1000003xf32>
    memref.dealloc %strikes : memref<1000003xf32>
    memref.dealloc %years : memref<1000003xf32>
    memref.dealloc %calls : memref<1000003xf32>
    return
  }
}

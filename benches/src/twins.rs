//! One kernel in two languages, so that spirula and naga get the same work.

/// A kernel as MLIR and as WGSL: loads, integer and float arithmetic, selects and a loop. WGSL has
/// one expression for each op, written as people write it, with several to a statement.
pub struct Twins {
    /// The kernel in a `gpu.module`.
    pub mlir: String,
    /// The same as a compute shader.
    pub wgsl: String,
}

/// The ops of one round, of those outside all rounds.
const OPS_PER_ROUND: usize = 17;
const OPS_AROUND: usize = 15;

impl Twins {
    /// A kernel of about `ops` MLIR ops.
    pub fn with_ops(ops: usize) -> Twins {
        let rounds = ops.saturating_sub(OPS_AROUND).div_ceil(OPS_PER_ROUND);
        let (mlir, wgsl): (String, String) = (0..rounds).map(round).unzip();
        let mlir = format!(
            "gpu.module @kernels {{
  gpu.func @mix(%table: memref<256xf32>, %out: memref<4096xf32>) kernel
      attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
    %zero = arith.constant 0 : index
    %one = arith.constant 1 : index
    %four = arith.constant 4 : index
    %mask = arith.constant 255 : i32
    %shift = arith.constant 13 : i32
    %half = arith.constant 0.5 : f32
    %id = gpu.global_id x
    %key0 = arith.index_cast %id : index to i32
    %sum0 = arith.sitofp %key0 : i32 to f32
{mlir}    %result = scf.for %i = %zero to %four step %one iter_args(%so_far = %sum{rounds}) -> f32 {{
      %next = arith.mulf %so_far, %sum{rounds} : f32
      scf.yield %next : f32
    }}
    memref.store %result, %out[%id] : memref<4096xf32>
    gpu.return
  }}
}}"
        );
        let wgsl = format!(
            "@group(0) @binding(0) var<storage, read> table: array<f32, 256>;
@group(0) @binding(1) var<storage, read_write> out: array<f32, 4096>;
@compute @workgroup_size(64) fn mix(@builtin(global_invocation_id) id: vec3<u32>) {{
  let key0 = id.x;
  let sum0 = f32(key0);
{wgsl}  var result = sum{rounds};
  for (var i = 0u; i < 4u; i++) {{ result *= sum{rounds}; }}
  out[id.x] = result;
}}"
        );
        Twins { mlir, wgsl }
    }
}

fn round(n: usize) -> (String, String) {
    let (next, factor) = (n + 1, 1001 + 2 * n);
    let mlir = format!(
        "    %factor{n} = arith.constant {factor} : i32
    %product{n} = arith.muli %key{n}, %factor{n} : i32
    %high{n} = arith.shrui %product{n}, %shift : i32
    %key{next} = arith.xori %product{n}, %high{n} : i32
    %low{n} = arith.andi %key{next}, %mask : i32
    %at{n} = arith.index_cast %low{n} : i32 to index
    %entry{n} = memref.load %table[%at{n}] : memref<256xf32>
    %size{n} = math.absf %entry{n} : f32
    %root{n} = math.sqrt %size{n} : f32
    %scaled{n} = arith.mulf %sum{n}, %half : f32
    %up{n} = arith.addf %scaled{n}, %root{n} : f32
    %square{n} = arith.mulf %entry{n}, %entry{n} : f32
    %damp{n} = arith.addf %square{n}, %half : f32
    %down{n} = arith.divf %sum{n}, %damp{n} : f32
    %less{n} = arith.cmpf olt, %entry{n}, %sum{n} : f32
    %chosen{n} = arith.select %less{n}, %up{n}, %down{n} : f32
    %sum{next} = arith.subf %chosen{n}, %entry{n} : f32
"
    );
    let wgsl = format!(
        "  let product{n} = key{n} * {factor}u;
  let key{next} = product{n} ^ (product{n} >> 13u);
  let entry{n} = table[key{next} & 255u];
  let up{n} = sum{n} * 0.5 + sqrt(abs(entry{n}));
  let down{n} = sum{n} / (entry{n} * entry{n} + 0.5);
  let sum{next} = select(down{n}, up{n}, entry{n} < sum{n}) - entry{n};
"
    );
    (mlir, wgsl)
}

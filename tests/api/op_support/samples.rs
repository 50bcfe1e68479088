//! Reads `samples.txt`, and makes kernels and programs of it.

const INTS: &[&str] = &["i1", "i8", "i16", "i32", "i64"];
const FLOATS: &[&str] = &["f16", "bf16", "f32", "f64"];

/// One op on one type.
pub struct Sample {
    /// The op, and then the others that the body covers.
    pub ops: Vec<&'static str>,
    pub ty: &'static str,
    result: &'static str,
    body: String,
}

fn sections() -> impl Iterator<Item = (&'static str, &'static str)> {
    include_str!("samples.txt").split("\n== ").skip(1).map(|section| section.split_once('\n').unwrap_or((section, "")))
}

/// The ops that are listed as `host` or as `nowhere`.
pub fn listed_as(kind: &str) -> Vec<&'static str> {
    sections().filter_map(|(header, _)| header.strip_prefix(kind)).flat_map(str::split_whitespace).collect()
}

pub fn all() -> Vec<Sample> {
    let mut samples = Vec::new();
    for (header, body) in sections() {
        let Some((ops, types)) = header.split_once(" : ") else { continue };
        let (types, result) = types.split_once(" -> ").map_or((types, None), |(types, result)| (types, Some(result)));
        let types: Vec<&str> = types.split(' ').flat_map(|ty| family(ty).map_or(vec![ty], <[_]>::to_vec)).collect();
        let (others, ops): (Vec<&str>, Vec<&str>) = ops.split(' ').partition(|op| op.starts_with('+'));
        for (op, &ty) in ops.iter().flat_map(|op| types.iter().map(move |ty| (op, ty))) {
            let ops = [*op].into_iter().chain(others.iter().map(|other| &other[1..])).collect();
            samples.push(Sample { ops, ty, result: result.unwrap_or(ty), body: body.replace("$OP", op) });
        }
    }
    samples
}

fn family(name: &str) -> Option<&'static [&'static str]> {
    [("ints", INTS), ("floats", FLOATS)].into_iter().find(|family| family.0 == name).map(|family| family.1)
}

impl Sample {
    pub fn is_float(&self) -> bool {
        FLOATS.contains(&self.ty)
    }

    fn bits(&self) -> u32 {
        self.ty.trim_start_matches(char::is_alphabetic).parse().unwrap_or(32)
    }

    /// A `gpu.module` of this name, whose kernel `sample` runs the body.
    pub fn module(&self, name: &str) -> String {
        let text = format!(
            r#"gpu.module @{name} {{
  memref.global "private" constant @table : memref<2x$T> = dense<[{}, {}]>
  func.func private @swap(%x: $T, %y: $T) -> ($T, $T) {{
    return %y, %x : $T, $T
  }}
  gpu.func @sample(%in: memref<3x16x$T>, %cells: memref<16x$T>, %out: memref<16x$R>, %c: $T) kernel
      attributes {{known_block_size = array<i32: 16, 1, 1>}} {{
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c2 = arith.constant 2 : index
    %c4 = arith.constant 4 : index
    %t = gpu.thread_id x
    %a = memref.load %in[%c0, %t] : memref<3x16x$T>
    %b = memref.load %in[%c1, %t] : memref<3x16x$T>
    %centred = arith.subi %t, %c4 : index
    %n = arith.index_cast %centred : index to i32
    %p = arith.trunci %n : i32 to i1
    {}
    {}
    memref.store %r, %out[%t] : memref<16x$R>
    gpu.return
  }}
}}
"#,
            self.literal(3),
            self.literal(6),
            if self.ops[0].contains("vector") { VECTORS } else { "" },
            self.body,
        );
        self.fill_in(&text)
    }

    /// A program that launches the kernel, and prints what it wrote.
    pub fn program(&self) -> String {
        let row = |first: usize, step: usize| {
            (0..16).map(|at| self.literal(first + at * step)).collect::<Vec<_>>().join(", ")
        };
        let main = format!(
            r#"memref.global "private" @in : memref<3x16x$T> = dense<[[{}], [{}], [{}]]>
memref.global "private" @cells : memref<16x$T> = dense<[{}]>
func.func @main() {{
  %in = memref.get_global @in : memref<3x16x$T>
  %cells = memref.get_global @cells : memref<16x$T>
  %out = memref.alloc() : memref<16x$R>
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %bytes = arith.constant 256 : i32
  %c = memref.load %in[%c1, %c1] : memref<3x16x$T>
  gpu.launch_func @kernels::@sample blocks in (%c1, %c1, %c1) threads in (%c16, %c1, %c1) dynamic_shared_memory_size %bytes
      args(%in : memref<3x16x$T>, %cells : memref<16x$T>, %out : memref<16x$R>, %c : $T)
  affine.for %i = 0 to 16 {{
    %result = affine.load %out[%i] : memref<16x$R>
    vector.print %result : $R
    %cell = affine.load %cells[%i] : memref<16x$T>
    vector.print %cell : $T
  }}
  return
}}"#,
            row(0, 1),
            row(1, 3),
            row(2, 5),
            row(5, 7),
        );
        self.module("kernels") + &self.fill_in(&main)
    }

    /// Where the output of [`program`](Self::program) on a device is not what it should be.
    pub fn difference(&self, got: &str, wanted: &str) -> Option<String> {
        let [got, wanted] = [got, wanted].map(|output| output.lines().chain(["the end"]));
        let (line, (got, wanted)) =
            got.zip(wanted).enumerate().find(|(_, (got, wanted))| !self.is_close(got, wanted))?;
        Some(format!("{} on {}, line {line}: {got}, not {wanted}", self.ops[0], self.ty))
    }

    /// A device rounds divisions, roots and exponentials a little differently, and may flush subnormals.
    fn is_close(&self, got: &str, wanted: &str) -> bool {
        let tolerance = [("f16", 2e-3), ("bf16", 1e-2)].iter().find(|it| it.0 == self.ty).map_or(2e-5, |it| it.1);
        match (got.parse::<f64>(), wanted.parse::<f64>()) {
            (Ok(got), Ok(wanted)) if self.is_float() && wanted.is_nan() => got.is_nan(),
            (Ok(0.0), Ok(wanted)) if self.is_float() && (wanted as f32).is_subnormal() => true,
            (Ok(got), Ok(wanted)) if self.is_float() && wanted.is_normal() => (got / wanted - 1.0).abs() <= tolerance,
            _ => got == wanted,
        }
    }

    fn fill_in(&self, text: &str) -> String {
        let (maximum, format) = if self.is_float() { ("arith.maximumf", "%g") } else { ("arith.maxsi", "%lld") };
        let text = text.replace("$MAXIMUM", maximum).replace("$FORMAT", format);
        text.replace("$PER_64_BITS", &(64 / self.bits()).to_string()).replace("$T", self.ty).replace("$R", self.result)
    }

    /// One of sixteen values, with the edge cases of the type among them.
    fn literal(&self, number: usize) -> String {
        const REALS: [&str; 13] =
            ["0.0", "-0.0", "1.0", "-1.0", "0.5", "2.5", "-3.75", "10.0", "0.001", "0.3", "7.0", "-0.6", "1.5"];
        const SMALL: [i64; 13] = [0, 1, -1, 2, 3, -7, 100, -100, 77, 12, -2, 5, 64];
        let (number, bits) = (number % 16, self.bits());
        if self.is_float() {
            let fraction =
                [("f16", 10), ("bf16", 7), ("f32", 23), ("f64", 52)].iter().find(|it| it.0 == self.ty).unwrap().1;
            let infinity = (u64::MAX >> (65 - bits)) >> fraction << fraction;
            let special = [infinity, infinity | 1 << (bits - 1), infinity | 1 << (fraction - 1)];
            return REALS.get(number).map_or_else(|| format!("{:#X}", special[number - 13]), |real| real.to_string());
        }
        match self.ty {
            "i1" => (number % 3 % 2).to_string(),
            // An index has 32 bits or 64, so its samples stay clear of the difference.
            "index" => (number * 37).to_string(),
            _ => {
                let extreme = [i64::MIN, i64::MAX, 0x5A3C_96E1_7B24_D08F];
                SMALL.get(number).copied().unwrap_or_else(|| extreme[number - 13] >> (64 - bits)).to_string()
            }
        }
    }
}

const VECTORS: &str = "%v = vector.load %in[%c2, %c2] : memref<3x16x$T>, vector<8x$T>
    %w = vector.broadcast %b : $T to vector<8x$T>
    %m = vector.create_mask %centred : vector<8xi1>";

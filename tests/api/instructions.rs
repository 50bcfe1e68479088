//! The generator for x86-64 selects the instruction that each op should get, and moves lanes rightly.

use spirula::jit::Emit;
use spirula::{Captured, CpuLevel, Engine, Options, Runner, device};

use crate::support::wide_levels;

/// The listing of a loop in which `body` makes `%r` of type `to` from `%a`, `%b` and `%c` of type `from`.
/// `%m` is a mask, and `V<T>` stands for a vector of `T`.
fn listing(from: &str, to: &str, body: &str, level: CpuLevel) -> String {
    let text = format!(
        "func.func @f(%in: memref<?x{from}>, %out: memref<?x{to}>, %bits: memref<?xi32>, %n: index) {{
          %c0 = arith.constant 0 : index
          %c64 = arith.constant 64 : index
          %zeros = arith.constant dense<0> : V<i32>
          scf.for %i = %c0 to %n step %c64 {{
            %j = arith.addi %i, %c64 : index
            %k = arith.addi %j, %c64 : index
            %x = vector.load %bits[%i] : memref<?xi32>, V<i32>
            %m = arith.cmpi sgt, %x, %zeros : V<i32>
            %a = vector.load %in[%i] : memref<?x{from}>, V<{from}>
            %b = vector.load %in[%j] : memref<?x{from}>, V<{from}>
            %c = vector.load %in[%k] : memref<?x{from}>, V<{from}>
            {body}
            vector.store %r, %out[%i] : memref<?x{to}>, V<{to}>
          }}
          return
        }}"
    );
    assembly(&text.replace("V<", "vector<64x"), level)
}

fn assembly(text: &str, level: CpuLevel) -> String {
    let output = Captured::default();
    let options = Options::new().cpu(level).emit(Emit::Assembly).output(output.clone());
    Engine::new(spirula::parse(text).unwrap(), &options).unwrap();
    output.take()
}

#[test]
fn each_op_gets_its_instruction() {
    let rows = include_str!("instructions.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    for (row, level) in rows.flat_map(|row| wide_levels().map(move |level| (row, level))) {
        let [types, body, avx2, avx512] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let (from, to) = types.split_once(' ').unwrap_or((types, types));
        let body = body.replace("$T", from).replace("$R", to).replace(';', "\n");
        let (listing, register) =
            (listing(from, to, &body, level), if level == CpuLevel::Avx2 { "ymm" } else { "zmm" });
        let wanted = if level == CpuLevel::Avx2 || avx512.is_empty() { avx2 } else { avx512 };
        let is_wanted = |line: &str| {
            line.contains(register)
                && wanted.split('/').any(|it| format!(" {it}").split('*').all(|part| line.contains(part)))
        };
        assert!(listing.lines().any(is_wanted), "{level} has no {wanted} on {register} for {row}:\n{listing}");
    }
}

#[test]
fn a_switch_in_a_loop_jumps_through_a_table_and_counts_in_place() {
    let text = include_str!("../cases/loops/dispatch.mlir");
    for level in wide_levels() {
        let listing = assembly(text, level);
        for wanted in [" jmp r", " add dword ptr ["] {
            assert!(listing.contains(wanted), "{level} has no '{wanted}':\n{listing}");
        }
    }
}

#[test]
fn sums_over_differences_of_bytes_get_their_instructions() {
    for (term, wanted) in
        [("math.absi %difference", " vpsadbw "), ("arith.muli %difference, %difference", " vpmaddwd ")]
    {
        let text = format!(
            "func.func @f(%a: memref<4096xi8>, %b: memref<4096xi8>, %start: i32) -> i32 {{
              %total = affine.for %i = 0 to 4096 iter_args(%sum = %start) -> i32 {{
                %x = affine.load %a[%i] : memref<4096xi8>
                %y = affine.load %b[%i] : memref<4096xi8>
                %wide_x = arith.extui %x : i8 to i32
                %wide_y = arith.extui %y : i8 to i32
                %difference = arith.subi %wide_x, %wide_y : i32
                %term = {term} : i32
                %next = arith.addi %sum, %term : i32
                affine.yield %next : i32
              }}
              return %total : i32
            }}"
        );
        for level in wide_levels() {
            let listing = assembly(&text, level);
            assert!(listing.contains(wanted), "{level} has no '{wanted}':\n{listing}");
        }
    }
}

/// What a program prints.
fn printed(text: &str, options: Options) -> String {
    let output = Captured::default();
    Runner::new(options.output(output.clone())).run(spirula::parse(text).unwrap()).unwrap();
    output.take()
}

#[test]
fn shuffles_of_every_kind_agree_with_the_interpreter() {
    type Pattern = fn(usize, usize) -> usize;
    let patterns: [Pattern; 9] = [
        |lane, _| lane,
        |lane, length| length - 1 - lane % length,
        |lane, _| lane ^ 1,
        |lane, length| lane + length / 2,
        |lane, _| 2 * lane + 1,
        |lane, _| 3 * lane,
        |lane, length| lane / 2 + lane % 2 * length,
        |lane, length| lane + lane % 3 % 2 * length,
        |lane, _| lane * lane * 7 + lane * 3 + 5,
    ];
    for element in ["i8", "i16", "i32", "i64"] {
        let mut text = String::new();
        let lengths = [(2, 5), (3, 3), (8, 4), (8, 16), (16, 16), (24, 8), (32, 64), (64, 19), (64, 64)];
        for (number, (length, picked)) in lengths.into_iter().enumerate() {
            let (from, to) = (format!("vector<{length}x{element}>"), format!("vector<{picked}x{element}>"));
            let types = vec![to.as_str(); patterns.len()].join(", ");
            let shuffle = |(at, pattern): (usize, &Pattern)| {
                let picks: Vec<usize> = (0..picked).map(|lane| pattern(lane, length) % (2 * length)).collect();
                format!("%r{at} = vector.shuffle %a, %b {picks:?} : {from}, {from}\n")
            };
            let shuffles: String = patterns.iter().enumerate().map(shuffle).collect();
            let results = (0..patterns.len()).map(|at| format!("%r{at}")).collect::<Vec<_>>().join(", ");
            let prints: String = (0..patterns.len()).map(|at| format!("vector.print %r{at} : {to}\n")).collect();
            let [low, high] = [0, length].map(|first| (first..first + length).collect::<Vec<_>>());
            text += &format!(
                "func.func @shuffle{number}(%a: {from}, %b: {from}) -> ({types}) attributes {{no_inline}} {{
                   {shuffles} return {results} : {types}
                 }}
                 func.func @show{number}() {{
                   %a = arith.constant dense<{low:?}> : {from}
                   %b = arith.constant dense<{high:?}> : {from}
                   {results} = call @shuffle{number}(%a, %b) : ({from}, {from}) -> ({types})
                   {prints} return
                 }}\n"
            );
        }
        let calls: String = (0..lengths.len()).map(|number| format!("call @show{number}() : () -> ()\n")).collect();
        text += &format!("func.func @main() {{ {calls} return }}");
        let expected = printed(&text, Options::new().device(device::open("interpreter").unwrap()));
        for level in wide_levels() {
            assert_eq!(printed(&text, Options::new().cpu(level).optimization(1)), expected, "{element} on {level}");
        }
    }
}

#[test]
fn every_f16_converts_to_the_same_bits_at_each_level() {
    let text = "
      func.func @convert(%halves: memref<65536xi16>, %singles: memref<65536xi32>, %words: memref<65536xi32>) {
        affine.for %i = 0 to 65536 {
          %bits = affine.load %halves[%i] : memref<65536xi16>
          %half = arith.bitcast %bits : i16 to f16
          %wide = arith.extf %half : f16 to f32
          %wide_bits = arith.bitcast %wide : f32 to i32
          affine.store %wide_bits, %singles[%i] : memref<65536xi32>
          %word = affine.load %words[%i] : memref<65536xi32>
          %single = arith.bitcast %word : i32 to f32
          %narrow = arith.truncf %single : f32 to f16
          %narrow_bits = arith.bitcast %narrow : f16 to i16
          affine.store %narrow_bits, %halves[%i] : memref<65536xi16>
        }
        return
      }";
    let convert = |level| {
        let engine = Engine::new(spirula::parse(text).unwrap(), &Options::new().cpu(level)).unwrap();
        let (mut halves, mut singles): (Vec<u16>, _) = ((0..=u16::MAX).collect(), vec![0u32; 1 << 16]);
        // Every sign, exponent and leading bits, with ties and their neighbours below.
        let words: Vec<u32> =
            (0..1 << 16).map(|high| high << 16 | [0, 0x1000, 0x1001, 0x2fff, 0x3000][high as usize % 5]).collect();
        let convert = engine.function::<(&mut [u16], &mut [u32], &[u32]), ()>("convert").unwrap();
        convert.call((&mut halves, &mut singles, &words)).unwrap();
        (halves, singles)
    };
    let expected = convert(CpuLevel::Baseline);
    wide_levels().for_each(|level| assert!(convert(level) == expected, "{level} differs"));
}

#[test]
fn asking_for_more_than_the_processor_has_is_an_error() {
    let compiled = Engine::new(spirula::parse("").unwrap(), &Options::new().cpu(CpuLevel::Avx512));
    let refusal = (spirula::jit::cpu_level() < CpuLevel::Avx512).then_some("this processor does not have avx512");
    assert_eq!(compiled.err().as_ref().map(spirula::Error::message), refusal);
}

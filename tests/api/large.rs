//! Programs that are large enough for the code that keeps compile time linear.

use spirula::lowering::transform;
use spirula::{Engine, Module, Options};

/// A function `@f` from an `i32` named `%x0` to an `i32`.
fn function(body: &str) -> Module {
    spirula::parse(format!("func.func @f(%x0: i32) -> i32 {{ {body} }}")).unwrap()
}

fn repeated(count: i32, text: impl Fn(i32) -> String) -> String {
    (0..count).map(|k| text(k) + "\n").collect()
}

fn assert_computes(module: &Module, arguments: &[i32], expected: impl Fn(i32) -> i32) {
    for level in [0, 2] {
        let engine = Engine::new(module.clone(), &Options::new().optimization(level)).unwrap();
        let f = engine.function::<(i32,), i32>("f").unwrap();
        arguments.iter().for_each(|&x| assert_eq!(f.call((x,)).unwrap(), expected(x), "for {x} at level {level}"));
    }
}

#[test]
fn thousands_of_early_exits_fit_a_small_stack() {
    let exits = repeated(3000, |k| {
        format!(
            "%k{k} = arith.constant {k} : i32
             %hit{k} = arith.cmpi eq, %x0, %k{k} : i32
             %x{next} = arith.addi %x{k}, %k{k} : i32
             cf.cond_br %hit{k}, ^exit(%x{next} : i32), ^b{k}
           ^b{k}:",
            next = k + 1
        )
    });
    let module = function(&format!("{exits} return %x0 : i32 ^exit(%result: i32): return %result : i32"));
    let expected = |x| if x < 3000 { x + x * (x + 1) / 2 } else { x };
    let run = move || assert_computes(&module, &[0, 1500, 2999, 3000], expected);
    std::thread::Builder::new().stack_size(1 << 20).spawn(run).unwrap().join().unwrap();
}

#[test]
fn stack_buffers_beyond_the_budget_stay_apart() {
    let stores = repeated(100, |k| {
        format!(
            "%a{k} = memref.alloca() {{alignment = {alignment}}} : memref<300xi32>
             %k{k} = arith.constant {k} : i32
             memref.store %k{k}, %a{k}[%i] : memref<300xi32>",
            alignment = 16 << (k % 3)
        )
    });
    let sums = repeated(100, |k| {
        format!("%v{k} = memref.load %a{k}[%i] : memref<300xi32> %x{} = arith.addi %x{k}, %v{k} : i32", k + 1)
    });
    let module = function(&format!("%i = arith.index_cast %x0 : i32 to index {stores} {sums} return %x100 : i32"));
    assert_computes(&module, &[0, 299], |x| x + 4950);
}

#[test]
fn the_cases_of_a_long_switch_gain_and_lose_operands() {
    let cases = repeated(100, |k| format!(", {k}: ^b{k}(%x0, %x0 : i32, i32)"));
    // Each case falls into the next, and only every other one needs its second argument.
    let blocks = repeated(100, |k| {
        format!(
            "^b{k}(%p{k}: i32, %q{k}: i32):
               %old{k} = memref.load %count[] : memref<i32>
               %new{k} = arith.addi %old{k}, %{used}{k} : i32
               memref.store %new{k}, %count[] : memref<i32>
               cf.br ^b{next}(%one, %one : i32, i32)",
            used = if k % 2 == 0 { "p" } else { "q" },
            next = k + 1
        )
    });
    let mut module = function(&format!(
        "%one = arith.constant 1 : i32
         %count = memref.alloca() : memref<i32>
         memref.store %one, %count[] : memref<i32>
         cf.switch %x0 : i32, [default: ^b100(%x0, %x0 : i32, i32) {cases}]
         {blocks}
         ^b100(%p: i32, %q: i32):
         %result = memref.load %count[] : memref<i32>
         return %result : i32"
    ));
    let root = module.root();
    transform::mem2reg(&mut module, root).and_then(|()| transform::canonicalize(&mut module, root)).unwrap();
    assert!(module.to_string().contains("99: ^bb100(%arg0, %c1_i32 : i32, i32)"), "{module}");
    assert_computes(&module, &[0, 41, 99, 100], |x| if x < 100 { 100 } else { 1 });
}

#[test]
fn a_switch_finds_its_default_between_runs_of_cases() {
    let is_case = |key: i32| (0..60).contains(&key) && matches!(key % 5, 0 | 1 | 3);
    let case = |key| format!("case {key} {{ %k = arith.constant {} : i32 scf.yield %k : i32 }}", key * key);
    let cases: String = (0..60).filter(|&key| is_case(key)).map(case).collect();
    let module = function(&format!(
        "%key = arith.index_cast %x0 : i32 to index
         %result = scf.index_switch %key -> i32 {cases} default {{ scf.yield %x0 : i32 }}
         return %result : i32"
    ));
    assert_computes(&module, &Vec::from_iter(-2..62), |x| if is_case(x) { x * x } else { x });
}

#[test]
fn a_switch_on_64_bits_sees_the_upper_half() {
    let module = function(
        "%wide = arith.extsi %x0 : i32 to i64
         %flag = arith.muli %wide, %wide : i64
         cf.switch %flag : i64, [default: ^other, 0: ^zero, 4: ^four]
         ^zero: %ten = arith.constant 10 : i32 return %ten : i32
         ^four: %twenty = arith.constant 20 : i32 return %twenty : i32
         ^other: return %x0 : i32",
    );
    assert_computes(&module, &[0, 2, 3, 1 << 16], |x| [10, x, 20].get(x as usize).copied().unwrap_or(x));
}

#[test]
fn the_lanes_of_a_huge_kernel_fit_the_stack() {
    const COUNT: i32 = 10_000;
    let list = |text: &dyn Fn(i32) -> String| (0..COUNT).map(text).collect::<Vec<_>>().join(", ");
    let (inits, types) = (list(&|k| format!("%a{k} = %x0")), list(&|_| "i32".into()));
    let products = repeated(COUNT, |k| format!("%b{k} = arith.muli %a{k}, %a{} : i32\n", (k + 1) % COUNT));
    let text = format!(
        "module attributes {{gpu.container_module}} {{ gpu.module @kernels {{
           gpu.func @square(%m: memref<32xi32>) kernel attributes {{known_block_size = array<i32: 32, 1, 1>}} {{
             %zero = arith.constant 0 : index
             %one = arith.constant 1 : index
             %i = gpu.thread_id x
             %x0 = memref.load %m[%i] : memref<32xi32>
             %wide = arith.index_castui %x0 : i32 to index
             %n = arith.minui %wide, %one : index
             %r:{COUNT} = scf.for %j = %zero to %n step %one iter_args({inits}) -> ({types}) {{
               {products}
               scf.yield {} : {types}
             }}
             memref.store %r#0, %m[%i] : memref<32xi32>
             gpu.return
           }}
         }} }}",
        list(&|k| format!("%b{k}"))
    );
    let kernels = spirula::Kernels::new(spirula::parse(text).unwrap(), &Default::default()).unwrap();
    let mut data: Vec<i32> = (0..32).collect();
    kernels.get("square").unwrap().launch(1, (&mut data,)).unwrap();
    assert!(data.into_iter().eq((0..32).map(|x| x * x)));
}

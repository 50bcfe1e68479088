//! Programs on tensors, through an engine: what passes in and out, memory, and the generated loops.

use spirula::builder::ModuleBuilder;
use spirula::jit::CpuLevel;
use spirula::{Array, Engine, ErrorKind, Options, View};

fn engine(text: &str, options: &Options) -> Engine {
    Engine::new(spirula::parse(text).unwrap(), options).unwrap()
}

const ACCUMULATE: &str = "
func.func @add(%a: tensor<?x2xi32>, %b: tensor<?x2xi32>) -> tensor<?x2xi32> {
  %sum = linalg.add ins(%a, %b : tensor<?x2xi32>, tensor<?x2xi32>) outs(%a : tensor<?x2xi32>) -> tensor<?x2xi32>
  return %sum : tensor<?x2xi32>
}";

#[test]
fn a_tensor_argument_is_any_view_and_is_never_written() {
    let engine = engine(ACCUMULATE, &Options::new());
    let add = engine.function::<(View<i32>, View<i32>), Array<i32>>("add").unwrap();
    let data = [1, 2, 3, 4, 5, 6];
    let (transposed, later_rows) =
        (View::strided(&data[..], 0, &[2, 2], &[1, 3]), View::strided(&data[..], 2, &[2, 2], &[2, 1]));
    let sum = add.call((transposed.unwrap(), later_rows.unwrap())).unwrap();
    assert_eq!((sum.shape, sum.data), (vec![2, 2], vec![4, 8, 7, 11]));

    let rows = |count: usize| View::new(&data[..2 * count], &[count, 2]).unwrap();
    let error = add.call((rows(3), rows(2))).unwrap_err();
    assert_eq!(error.message(), "the shapes disagree: dimension 0 has size 2, where the op needs 3");
    assert_eq!(error.position().unwrap().line, 3);
    let error = add.call((View::new(&data[..], &[2, 3]).unwrap(), rows(2))).unwrap_err();
    assert!(error.message().contains("must be tensor<?x2xi32>"), "{error}");
}

#[test]
fn memory_stays_flat_through_loops_branches_and_calls() {
    let text = "
    !t = tensor<?xi32>
    func.func private @next(%t: !t, %keep: i1) -> !t attributes {no_inline} {
      cf.cond_br %keep, ^done(%t : !t), ^double
    ^double:
      %twice = arith.addi %t, %t : !t
      cf.br ^done(%twice : !t)
    ^done(%result: !t):
      return %result : !t
    }
    func.func @main(%length: index, %trips: index) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %one = arith.constant 1 : i32
      %ones = tensor.splat %one[%length] : !t
      %last:2 = scf.for %i = %c0 to %trips step %c1 iter_args(%a = %ones, %b = %ones) -> (!t, !t) {
        %is_odd = arith.index_cast %i : index to i1
        %c = func.call @next(%a, %is_odd) : (!t, i1) -> !t
        %d = arith.subi %c, %b : !t
        %e = arith.select %is_odd, %d, %b : !t
        scf.yield %e, %a : !t, !t
      }
      %first = tensor.extract %last#0[%c0] : !t
      return %first : i32
    }";
    let (mut a, mut b) = (1i32, 1);
    for trip in 0..1001 {
        (a, b) = (if trip % 2 == 1 { a.wrapping_sub(b) } else { b }, a);
    }
    // Each tensor takes 40 kB, so a leak of one in each trip would pass the limit soon.
    let engine = engine(text, &Options::new().memory_limit(400_000));
    assert_eq!(engine.function::<(usize, usize), i32>("main").unwrap().call((10_000, 1001)).unwrap(), a);
}

#[test]
fn an_engine_keeps_one_copy_of_weights_that_it_transposes_and_packs() {
    let weights: Vec<f32> = (0..512 * 512).map(|at| (at % 2) as f32).collect();
    let module = ModuleBuilder::new().function("layer", |f| {
        let transposed = f.constant_tensor(&[512, 512], &weights).transpose(&[1, 0]);
        f.result(f.tensor::<f32>([8, 512]).matmul(transposed));
    });
    let module = module.finish();
    let with_limit = |bytes| {
        let engine = Engine::new(module.clone(), &Options::new().threads(1).memory_limit(bytes))?;
        engine.function::<(&[f32],), Array<f32>>("layer")?.call((&[1.0; 8 * 512],))
    };
    assert_eq!(with_limit(size_of_val(&weights[..]) * 3 / 2).unwrap().data, [256.0; 8 * 512]);
    assert_eq!(with_limit(size_of_val(&weights[..]) / 2).unwrap_err().kind(), ErrorKind::OutOfMemory);
}

/// A reduction of two operands, with a bias as its start and an absolute value as its epilogue.
struct Reduction {
    /// The size of each loop. They are named from `a` on.
    sizes: &'static [usize],
    /// The indices of the two operands and of the result. Each is a sum of loops, which may repeat.
    indices: [&'static [&'static str]; 3],
}

const REDUCTIONS: &[Reduction] = &[
    // Products: plain, transposed each way, batched, and with few rows or columns.
    Reduction { sizes: &[37, 43, 26], indices: [&["a", "c"], &["c", "b"], &["a", "b"]] },
    Reduction { sizes: &[29, 35, 50], indices: [&["a", "c"], &["b", "c"], &["a", "b"]] },
    Reduction { sizes: &[19, 70, 17], indices: [&["c", "a"], &["b", "c"], &["b", "a"]] },
    Reduction { sizes: &[3, 13, 21, 34], indices: [&["a", "b", "d"], &["a", "d", "c"], &["a", "b", "c"]] },
    Reduction { sizes: &[2, 531, 141], indices: [&["a", "c"], &["c", "b"], &["a", "b"]] },
    // A matrix times a vector, and one long sum.
    Reduction { sizes: &[23, 77], indices: [&["a", "b"], &["b"], &["a"]] },
    Reduction { sizes: &[70_001], indices: [&["a"], &["a"], &[]] },
    // Convolutions: with the channels first, with a stride and the channels last, and depthwise.
    Reduction { sizes: &[11, 7, 7, 5, 3, 3], indices: [&["d", "be", "cf"], &["a", "d", "e", "f"], &["a", "b", "c"]] },
    Reduction { sizes: &[5, 9, 19, 3, 2, 6], indices: [&["aad", "bbe", "f"], &["d", "e", "f", "c"], &["a", "b", "c"]] },
    Reduction { sizes: &[3, 9, 27, 3, 3], indices: [&["a", "bd", "ce"], &["a", "d", "e"], &["a", "b", "c"]] },
];

/// How the program gets its operands.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Operands {
    Static,
    Dynamic,
    SecondIsConstant,
}

impl Reduction {
    fn index(sum: &str, point: impl Fn(usize) -> usize) -> usize {
        sum.bytes().map(|name| point(usize::from(name - b'a'))).sum()
    }

    fn shape(&self, operand: usize) -> Vec<usize> {
        self.indices[operand].iter().map(|sum| Self::index(sum, |each| self.sizes[each] - 1) + 1).collect()
    }

    /// Numbers from -100 to 100 that follow no short pattern.
    fn elements(&self, operand: usize) -> Vec<i8> {
        let count: usize = self.shape(operand).iter().product();
        (0..count).map(|at| ((at * at * 31 + at * 7919 + operand * 53) % 201).wrapping_sub(100) as i8).collect()
    }

    fn expected(&self) -> Vec<i32> {
        let ([a, b, start], shapes) = ([0, 1, 2].map(|it| self.elements(it)), [0, 1, 2].map(|it| self.shape(it)));
        let mut sums: Vec<i32> = start.into_iter().map(i32::from).collect();
        for number in 0..self.sizes.iter().product() {
            let counter = |each: usize| number / self.sizes[..each].iter().product::<usize>() % self.sizes[each];
            let position = |operand: usize| {
                let indices = self.indices[operand].iter().zip(&shapes[operand]);
                indices.fold(0, |rows, (sum, size)| rows * size + Self::index(sum, counter))
            };
            sums[position(2)] += i32::from(a[position(0)]) * i32::from(b[position(1)]);
        }
        sums.into_iter().map(i32::abs).collect()
    }

    /// `body` adds a term to `%sum`, and gives `%next`.
    fn program(
        &self,
        [element, result]: [&str; 2],
        operands: Operands,
        literal: fn(i8) -> String,
        body: &str,
    ) -> String {
        let ty = |operand: usize| {
            let size = |size: usize| if operands == Operands::Dynamic { "?x".into() } else { format!("{size}x") };
            let sizes: String = self.shape(operand).into_iter().map(size).collect();
            format!("tensor<{sizes}{}>", if operand == 2 { result } else { element })
        };
        let names = || (b'a'..).take(self.sizes.len()).map(char::from);
        let list = |items: Vec<String>| items.join(", ");
        let map = |sums: &[&str]| {
            let sums = sums.iter().map(|sum| Vec::from_iter(sum.chars().map(String::from)).join(" + "));
            format!("affine_map<({}) -> ({})>", list(names().map(String::from).collect()), list(sums.collect()))
        };
        let iterator = |name| if self.indices[2].concat().contains(name) { "\"parallel\"" } else { "\"reduction\"" };
        let (a, b, c, count) = (ty(0), ty(1), ty(2), self.elements(1).len());
        let second = match operands {
            Operands::SecondIsConstant => format!(
                "%flat = arith.constant dense<[{}]> : tensor<{count}x{element}>
                 %b = tensor.expand_shape %flat [{:?}] output_shape {:?} : tensor<{count}x{element}> into {b}",
                list(self.elements(1).into_iter().map(literal).collect()),
                Vec::from_iter(0..self.indices[1].len()),
                self.shape(1),
            ),
            _ => format!("%b = tensor.cast %given : {b} to {b}"),
        };
        format!(
            "func.func @main(%a: {a}, %given: {b}, %start: {c}) -> {c} {{
               {second}
               %sums = linalg.generic {{indexing_maps = [{}], iterator_types = [{}]}}
                   ins(%a, %b : {a}, {b}) outs(%start : {c}) {{
               ^bb0(%x: {element}, %y: {element}, %sum: {result}):
                 {body}
                 linalg.yield %next : {result}
               }} -> {c}
               %result = math.abs{} %sums : {c}
               return %result : {c}
             }}",
            list(self.indices.map(map).into()),
            list(names().map(|name| iterator(name).into()).collect()),
            &result[..1],
        )
    }

    fn view<'a, T: spirula::jit::Element>(&self, operand: usize, data: &'a [T]) -> View<'a, T> {
        View::new(data, &self.shape(operand)).unwrap()
    }
}

/// Each vector width that this processor has, with different numbers of threads and levels of optimization.
fn machines() -> Vec<Options> {
    let levels = [(CpuLevel::Baseline, 1, 1), (CpuLevel::Avx2, 3, 2), (CpuLevel::Avx512, 2, 2)].into_iter();
    let options = levels
        .map(|(level, threads, optimization)| Options::new().cpu(level).threads(threads).optimization(optimization));
    options.filter(|options| Engine::new(spirula::parse("").unwrap(), options).is_ok()).collect()
}

fn each_reduction(test: impl Fn(&Reduction, Operands)) {
    for reduction in REDUCTIONS {
        [Operands::Static, Operands::Dynamic, Operands::SecondIsConstant]
            .into_iter()
            .for_each(|it| test(reduction, it));
    }
}

#[test]
fn integer_reductions_of_odd_sizes_are_exact() {
    let body = "%wide_x = arith.extsi %x : i8 to i32
                %wide_y = arith.extsi %y : i8 to i32
                %term = arith.muli %wide_x, %wide_y : i32
                %next = arith.addi %sum, %term : i32";
    each_reduction(|it, operands| {
        let (text, expected) = (it.program(["i8", "i32"], operands, |number| number.to_string(), body), it.expected());
        let (a, b, start) = (it.elements(0), it.elements(1), Vec::from_iter(it.elements(2).into_iter().map(i32::from)));
        for options in machines() {
            let engine = engine(&text, &options);
            let main = engine.function::<(View<i8>, View<i8>, View<i32>), Array<i32>>("main").unwrap();
            let result = main.call((it.view(0, &a), it.view(1, &b), it.view(2, &start))).unwrap();
            assert!(result.data == expected, "{:?} with {operands:?} operands", it.sizes);
        }
    });
}

#[test]
fn float_reductions_of_odd_sizes_have_the_same_bits_on_every_machine() {
    // Tenths are not exact, so any change in the order of a sum shows.
    let body = "%term = arith.mulf %x, %y : f32
                %next = arith.addf %sum, %term : f32";
    let tenth = |number: i8| f32::from(number) / 10.0;
    each_reduction(|it, operands| {
        let text = it.program(["f32", "f32"], operands, |number| format!("{:?}", f32::from(number) / 10.0), body);
        let [a, b] = [0, 1].map(|operand| Vec::from_iter(it.elements(operand).into_iter().map(tenth)));
        let start = Vec::from_iter(it.elements(2).into_iter().map(|number| tenth(number) / 10.0));
        let run = |options: Options| {
            let engine = engine(&text, &options);
            let main = engine.function::<(View<f32>, View<f32>, View<f32>), Array<f32>>("main").unwrap();
            main.call((it.view(0, &a), it.view(1, &b), it.view(2, &start))).unwrap().data
        };
        let results: Vec<Vec<f32>> = machines().into_iter().map(run).collect();
        let is_close = |(&got, exact): (&f32, i32)| (got - exact as f32 / 100.0).abs() <= 0.01 + 1e-4 * got;
        assert!(results[0].iter().zip(it.expected()).all(is_close), "{:?} with {operands:?} operands", it.sizes);
        assert!(results.iter().all(|result| *result == results[0]), "{:?} with {operands:?} operands", it.sizes);
    });
}

#[test]
fn an_op_on_buffers_that_overlap_runs_in_the_order_of_its_loops() {
    let text = "
    !part = memref<?xi32, strided<[1], offset: ?>>
    func.func @shift(%data: memref<?xi32>, %to: index, %count: index) {
      %c0 = arith.constant 0 : index
      %source = memref.subview %data[%c0] [%count] [1] : memref<?xi32> to !part
      %target = memref.subview %data[%to] [%count] [1] : memref<?xi32> to !part
      linalg.copy ins(%source : !part) outs(%target : !part)
      return
    }";
    let engine = engine(text, &Options::new());
    let shift = engine.function::<(&mut [i32], usize, usize), ()>("shift").unwrap();
    for distance in [3, 100] {
        let mut data: Vec<i32> = (0..200).collect();
        shift.call((&mut data, distance, 100)).unwrap();
        assert!((0..100).all(|at| data[distance + at] == (at % distance) as i32), "{data:?}");
    }
}

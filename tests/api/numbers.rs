//! Every elementwise op, on every sort of number, gives the evaluator's bits when it is compiled and when it is folded.

use spirula::dialects::arith::{self, ArithBuild, CmpFPredicate, CmpIPredicate, RoundingMode};
use spirula::dialects::eval::{Cast, Evaluator, Flags, FloatOp, Number, Operation};
use spirula::dialects::func::FuncBuild;
use spirula::dialects::memref::MemRefBuild;
use spirula::dialects::scf::ScfBuild;
use spirula::dialects::vector::VectorBuild;
use spirula::dialects::{math, registry};
use spirula::ir::prelude::*;
use spirula::{CpuLevel, Engine, Options};

use crate::support::wide_levels;

/// How many sets of operands each op gets.
const SAMPLES: usize = 32;
const INTEGERS: [Number; 7] =
    [Number::BOOL, Number::Int(5), Number::Int(8), Number::Int(32), Number::Int(48), Number::Int(64), Number::Int(128)];
const WIDER_FLOATS: [Number; 2] = [Number::F32, Number::F64];

/// Each elementwise operation that an op of `arith` or `math` carries out.
fn operations() -> Vec<Operation> {
    let defs = arith::DIALECT.all_ops().chain(math::DIALECT.all_ops());
    let plain = defs.filter_map(|def| Operation::of_kind(def.kind, def.results.len() - 1));
    let comparisons =
        CmpIPredicate::ALL.iter().map(|&it| it.into()).chain(CmpFPredicate::ALL.iter().map(|&it| it.into()));
    plain.chain(comparisons).collect()
}

/// The ways in which `operation` reads or makes a `number`.
fn evaluators(operation: Operation, number: Number) -> Vec<Evaluator> {
    use Cast::*;
    let wider =
        |others: &[Number]| others.iter().copied().filter(|other| other.width() > number.width()).collect::<Vec<_>>();
    let from = |input| Evaluator::new(operation, input, number);
    let to = |output| Evaluator::new(operation, number, output);
    let rounding = |evaluator: Evaluator| {
        RoundingMode::ALL
            .iter()
            .map(move |&mode| Evaluator { flags: Flags { rounding: Some(mode), ..evaluator.flags }, ..evaluator })
    };
    match (operation, number) {
        (Operation::Cast(ExtS | ExtU), Number::Int(_)) => wider(&INTEGERS).into_iter().map(to).collect(),
        (Operation::Cast(Trunc), Number::Int(_)) => wider(&INTEGERS).into_iter().map(from).collect(),
        (Operation::Cast(ExtF | ScalingExtF), Number::Float(_)) => wider(&WIDER_FLOATS).into_iter().map(to).collect(),
        (Operation::Cast(TruncF | ScalingTruncF), Number::Float(_)) => {
            wider(&WIDER_FLOATS).into_iter().map(from).flat_map(rounding).collect()
        }
        (Operation::Cast(SignedToFloat | UnsignedToFloat), Number::Float(_)) => INTEGERS.map(from).into(),
        (Operation::Cast(FloatToSigned | FloatToUnsigned), Number::Float(_)) => INTEGERS.map(to).into(),
        (Operation::Float(FloatOp::PowI), Number::Float(_)) => {
            vec![Evaluator { last_input: Number::Int(5), ..to(number) }]
        }
        (Operation::Int(_) | Operation::CmpI(_), Number::Int(_))
        | (Operation::Float(_) | Operation::Function(_) | Operation::CmpF(_), Number::Float(_)) => {
            vec![to(if operation.gives_bool() { Number::BOOL } else { number })]
        }
        _ => Vec::new(),
    }
}

fn operand_numbers(evaluator: &Evaluator) -> Vec<Number> {
    let mut numbers = vec![evaluator.input; evaluator.operation.def().operands.len() - 1];
    numbers.push(evaluator.last_input);
    numbers
}

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        self.0.rotate_right(24)
    }

    /// Edge values, ties, and numbers of every size.
    fn bits(&mut self, number: Number) -> u128 {
        let (any, choice, shift) =
            (u128::from(self.next()) << 64 | u128::from(self.next()), self.next(), self.next() as u32 % number.width());
        let small = f64::from(any as i8);
        let bits = match (number, choice % 8) {
            // A signalling NaN, in the formats that have infinities.
            (Number::Float(format), 0) if any % 7 == 0 => format.round(f64::INFINITY) | 1,
            (Number::Float(format), 0) => {
                format.round([0.0, -0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN][any as usize % 6])
            }
            (Number::Float(format), 1 | 2) => format.round(small / 2.0),
            (Number::Float(format), 3) => format.round(small / 131.0),
            (_, 0) => [0, 1, u128::MAX, number.mask() >> 1, number.mask() / 2 + 1][any as usize % 5],
            (_, 1 | 2) => shift.into(),
            (_, 3 | 4) => (any | 1) << shift,
            (_, 5) => (any & number.mask()) >> shift,
            _ => any,
        };
        bits & number.mask()
    }
}

/// An op with operands for which it has a result.
struct Case {
    evaluator: Evaluator,
    operands: Vec<[u128; 3]>,
    /// The last operand, if it is the same in all samples and is built as a constant.
    constant: Option<u128>,
}

impl Case {
    fn new(evaluator: Evaluator, constant: Option<u128>, random: &mut Random) -> Option<Case> {
        let numbers = operand_numbers(&evaluator);
        let mut draw = |at: usize| match constant.filter(|_| at + 1 == numbers.len()) {
            Some(constant) => constant,
            None => numbers.get(at).map_or(0, |&number| random.bits(number)),
        };
        let draws = (0..SAMPLES * 100).map(|_| std::array::from_fn(&mut draw));
        // Division instructions trap on the least integer and -1.
        let all_ones = numbers[0].mask();
        let is_pair = constant.is_none() && numbers == [numbers[0]; 2];
        let draws = is_pair.then_some([all_ones / 2 + 1, all_ones, 0]).into_iter().chain(draws);
        let operands: Vec<_> = draws.filter(|&operands| evaluator.apply(operands).is_ok()).take(SAMPLES).collect();
        (operands.len() == SAMPLES).then_some(Case { evaluator, operands, constant })
    }

    fn fits_a_word(&self) -> bool {
        self.evaluator.input.width().max(self.evaluator.output.width()) <= 64
    }

    /// Builds the op on integers that hold its operands' bits, and gives its result's bits as `holder`.
    fn build(&self, b: &mut Builder, operands: &[Value], holder: Type) -> Value {
        let ty = |b: &mut Builder, number: Number| {
            [Number::Int(number.width()), number].map(|it| it.ty(b)).map(|lane| b.with_element_type(holder, lane))
        };
        let mut operands = Values::from(operands);
        if let Some(constant) = self.constant {
            operands[operand_numbers(&self.evaluator).len() - 1] = b.const_bits(holder, constant);
        }
        let typed = |(&bits, number): (&Value, Number)| {
            let [integer, own] = ty(b, number);
            let narrow = b.resize(bits, integer, false);
            b.bitcast(narrow, own)
        };
        let operands: Values = operands.iter().zip(operand_numbers(&self.evaluator)).map(typed).collect();
        let [integer, own] = ty(b, self.evaluator.output);
        let result = self.evaluator.operation.create(b, &operands, own);
        if let Some(mode) = self.evaluator.flags.rounding {
            let (op, mode) = (b.defining_op(result).unwrap(), RoundingMode::make(b, mode));
            b.set_attr(op, key!("roundingmode"), mode);
        }
        let bits = b.bitcast(result, integer);
        b.resize(bits, holder, false)
    }

    /// Which NaN comes out is left open.
    fn check(&self, how: &str, results: impl IntoIterator<Item = u128>) {
        let is_nan = |bits| self.evaluator.output.format().is_some_and(|format| format.to_f64(bits).is_nan());
        for (&operands, got) in self.operands.iter().zip(results) {
            let wanted = self.evaluator.apply(operands).unwrap();
            assert!(
                got == wanted || (is_nan(got) && is_nan(wanted)),
                "{how}: {:?} of {operands:x?} is {got:x}, not {wanted:x}",
                self.evaluator
            );
        }
    }
}

/// `@run(operands, results)` runs every case on buffers of `word`, `lanes` samples at a time or else on scalars.
fn program(cases: &[Case], word: Type, lanes: Option<i64>) -> Module {
    let mut m = Module::new(registry());
    let (buffer, place) = (m.memref_type(&[DYNAMIC], word, None, None), Point::End(m.body(m.root())));
    let (holder, pair) = (lanes.map_or(word, |lanes| m.vector_type(&[lanes], word)), m.vector_type(&[2], word));
    Builder::new(&mut m, place, Loc::UNKNOWN).function("run", &[buffer; 2], &[], |b, buffers| {
        let [start, end, step] = [0, covered(lanes) as i64, lanes.unwrap_or(1)].map(|it| b.const_index(it));
        // With a vector in it, even a function on scalars goes to the generator for vectors. The first case overwrites
        // it.
        let first = b.vector_load(pair, buffers[0], &[start]);
        b.vector_store(first, buffers[1], &[start]);
        for (number, case) in cases.iter().enumerate() {
            b.for_each(start, end, step, |b, sample| {
                let operands = [0, 1, 2].map(|operand| {
                    let at = b.add_const(sample, ((number * 3 + operand) * SAMPLES) as i64);
                    if lanes.is_some() { b.vector_load(holder, buffers[0], &[at]) } else { b.load(buffers[0], &[at]) }
                });
                let (result, at) = (case.build(b, &operands, holder), b.add_const(sample, (number * SAMPLES) as i64));
                if lanes.is_some() {
                    b.vector_store(result, buffers[1], &[at]);
                } else {
                    b.store(result, buffers[1], &[at]);
                }
            });
        }
        Values::new()
    });
    m
}

/// How many samples fill whole vectors.
fn covered(lanes: Option<i64>) -> usize {
    SAMPLES - SAMPLES % lanes.unwrap_or(1) as usize
}

fn check_compiled<W>(cases: &[Case], lanes: Option<i64>, options: &Options, how: &str)
where
    W: spirula::jit::Element + Copy + Default + TryFrom<u128> + Into<u128>,
{
    let word = if size_of::<W>() == 8 { Type::I64 } else { Type::I128 };
    let engine = Engine::new(program(cases, word, lanes), options).unwrap();
    let columns =
        cases.iter().flat_map(|case| (0..3).flat_map(|at| case.operands.iter().map(move |operands| operands[at])));
    let operands: Vec<W> = columns.map(|bits| W::try_from(bits).unwrap_or_default()).collect();
    let mut results = vec![W::default(); cases.len() * SAMPLES];
    engine.function::<(&[W], &mut [W]), ()>("run").unwrap().call((&operands, &mut results)).unwrap();
    for (case, results) in cases.iter().zip(results.chunks(SAMPLES)) {
        case.check(&format!("lanes {lanes:?}, {how}"), results[..covered(lanes)].iter().map(|&bits| bits.into()));
    }
}

fn check_folded(case: &Case) {
    let mut m = Module::new(registry());
    let (holder, place) = (m.vector_type(&[SAMPLES as i64], Type::I128), Point::End(m.body(m.root())));
    let function = Builder::new(&mut m, place, Loc::UNKNOWN).function("fold", &[], &[holder], |b, _| {
        let operands = [0, 1, 2].map(|at| {
            let lanes = b.dense_attr(holder, case.operands.iter().map(|operands| operands[at]));
            arith::Constant::build(b, lanes).result(b)
        });
        Values::from_elem(case.build(b, &operands, holder), 1)
    });
    let root = m.root();
    spirula::lowering::transform::canonicalize(&mut m, root).unwrap();
    let returned = m.operand(m.last_op(m.body(function)).unwrap(), 0);
    let lanes =
        m.constant(returned).and_then(|constant| m.as_dense(constant)).unwrap_or_else(|| panic!("{m} is not folded"));
    case.check("folded", (0..SAMPLES).map(|lane| lanes.bits(lane)));
}

fn check(numbers: impl IntoIterator<Item = Number>) {
    let mut random = Random(1);
    for number in numbers {
        let evaluators = operations().into_iter().flat_map(|operation| evaluators(operation, number));
        let cases: Vec<_> = evaluators.filter_map(|evaluator| Case::new(evaluator, None, &mut random)).collect();
        assert!(cases.len() > 30, "{number:?} has only {} cases", cases.len());
        check_compiled::<u128>(&cases, None, &Options::new().optimization(0), "unoptimized");
        check_compiled::<u128>(&cases, Some(4), &Options::new().cpu(CpuLevel::Baseline), "baseline");
        cases.iter().for_each(check_folded);
    }
}

#[test]
fn integers_of_native_and_odd_widths() {
    check(INTEGERS.into_iter().chain([Number::Int(16), Number::Int(100)]));
}

#[test]
fn native_floats() {
    check(WIDER_FLOATS);
}

#[test]
fn floats_of_16_bits() {
    check([FloatKind::F16, FloatKind::BF16].map(Number::Float));
}

#[test]
fn small_floats_with_each_sort_of_special_value() {
    check([FloatKind::F8E4M3FN, FloatKind::F8E5M2FNUZ, FloatKind::F4E2M1FN].map(Number::Float));
}

/// Each op that has an instruction or a formula of its own: on scalars, and on vectors that fill part
/// of a register, one, and several.
fn check_at_full_width(numbers: impl IntoIterator<Item = Number>) {
    let mut random = Random(2);
    for number in numbers {
        let mut cases = Vec::new();
        let operations = operations().into_iter().filter(|operation| !matches!(operation, Operation::Function(_)));
        for evaluator in operations.flat_map(|operation| evaluators(operation, number)) {
            let constants = match evaluator.operation {
                Operation::Int(int) if int.divides() => {
                    vec![1, 2, 3, 7, 10, 64, number.mask() ^ 4, number.mask() / 2 + 1]
                }
                Operation::Int(_) | Operation::Float(_) if operand_numbers(&evaluator).len() == 2 => {
                    vec![0, 5, random.bits(evaluator.last_input)]
                }
                _ => Vec::new(),
            };
            let constants = constants.into_iter().map(|bits| Some(bits & evaluator.last_input.mask())).chain([None]);
            cases.extend(constants.filter_map(|constant| Case::new(evaluator, constant, &mut random)));
        }
        cases.retain(Case::fits_a_word);
        for level in wide_levels() {
            for lanes in [None, Some(3), Some(8), Some(32)] {
                check_compiled::<u64>(&cases, lanes, &Options::new().cpu(level), &level.to_string());
            }
        }
    }
}

#[test]
fn narrow_integers_at_full_width() {
    check_at_full_width([1, 8, 16].map(Number::Int));
}

#[test]
fn wide_integers_at_full_width() {
    check_at_full_width([32, 64].map(Number::Int));
}

#[test]
fn floats_at_full_width() {
    check_at_full_width([Number::Float(FloatKind::F16), Number::F32, Number::F64]);
}

//! Constant tensors: their data, their globals, and the structured ops that are evaluated when compiling.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirula_dialects::eval::Evaluator;
use spirula_dialects::linalg::{self, Structured};
use spirula_dialects::{affine, arith, cf, memref, rt, shapes, tensor};
use spirula_ir::prelude::*;

/// The most scalar ops that are evaluated for one structured op: a few milliseconds' worth.
const MAX_STEPS: i64 = 1 << 18;

/// The elements of a tensor that a constant op gives.
pub(super) fn elements_of(m: &Module, tensor: Value) -> Option<DenseElements> {
    m.densify(m.constant(tensor)?, 0)
}

/// Builds a private, constant global.
pub(super) fn define_global(b: &mut Builder, name: Name, ty: Type, value: Attr) -> memref::Global {
    let global = memref::Global::build(b, name, ty);
    b.set_private(global);
    [key!("constant"), rt::READ_ONLY].into_iter().for_each(|mark| b.set_attr(global, mark, Attr::UNIT));
    b.set_attr(global, key!("initial_value"), value);
    global
}

/// Replaces a structured op whose operands are all constant with constants, and says whether it did.
/// One that would fail is left to fail when it runs. Its steps are taken from `budget`.
pub(super) fn fold(b: &mut Builder, form: &Structured, budget: &mut i64) -> bool {
    let Some(results) = evaluate(b, form, budget) else { return false };
    let constant = |(&output, elements): (&Value, Vec<u128>)| {
        let ty = b.ty(output);
        let value = b.dense_attr(ty, elements);
        arith::Constant::build(b, value).result(b)
    };
    let constants: Values = form.outputs.iter().zip(results).map(constant).collect();
    b.replace(form.op, &constants);
    true
}

/// The position of a value among a [`Program`]'s registers.
type Register = usize;

/// One op of a body.
enum Step {
    Compute(Evaluator, [Register; 3]),
    Counter(usize),
    Apply(AffineExpr, SmallVec<[Register; 4]>),
    Extract(DenseElements, SmallVec<[Register; 4]>),
    /// Fails unless the register is true.
    Require(Register),
}

/// A body, in a form that is quick to run many times.
#[derive(Default)]
struct Program {
    /// Each step, with the register for its result.
    steps: Vec<(Step, Register)>,
    registers: Vec<u128>,
    known: FxHashMap<Value, Register>,
}

impl Program {
    fn define(&mut self, value: Value, bits: u128) -> Register {
        self.registers.push(bits);
        self.known.insert(value, self.registers.len() - 1);
        self.registers.len() - 1
    }

    /// `None` for a value that the body does not compute, and that is no constant.
    fn register(&mut self, m: &Module, value: Value) -> Option<Register> {
        self.known.get(&value).copied().or_else(|| Some(self.define(value, m.scalar_bits(m.constant(value)?)?)))
    }

    fn add(&mut self, m: &Module, op: Op) -> Option<()> {
        let mut registers =
            |values: &[Value]| values.iter().map(|&it| self.register(m, it)).collect::<Option<SmallVec<_>>>();
        let step = match m.kind(op) {
            arith::Constant::KIND => return Some(()),
            linalg::Index::KIND => Step::Counter(linalg::Index(op).dim(m) as usize),
            cf::Assert::KIND | rt::Check::KIND => Step::Require(registers(&m.operands(op)[..1])?[0]),
            tensor::Extract::KIND => Step::Extract(elements_of(m, m.operand(op, 0))?, registers(&m.operands(op)[1..])?),
            affine::Apply::KIND => {
                let map = Some(affine::Apply(op).map(m)).filter(|map| map.symbols == 0)?;
                Step::Apply(map.results[0].clone(), registers(m.operands(op))?)
            }
            _ => {
                let is_scalar = m.results(op).len() == 1 && m.is_scalar(m.ty(m.result(op, 0)));
                let (evaluator, operands) =
                    (Evaluator::of(m, op, 0).filter(|_| is_scalar)?, registers(m.operands(op))?);
                Step::Compute(
                    evaluator,
                    std::array::from_fn(|position| *operands.get(position).unwrap_or(&operands[0])),
                )
            }
        };
        let result = m.results(op).next().map_or(0, |result| self.define(result, 0));
        self.steps.push((step, result));
        Some(())
    }

    fn run(&mut self, m: &Module, point: &[i64]) -> Option<()> {
        for (step, result) in &self.steps {
            let numbers = |list: &[Register]| Ints::from_iter(list.iter().map(|&it| self.registers[it] as i64));
            self.registers[*result] = match step {
                Step::Compute(evaluator, operands) => evaluator.apply(operands.map(|it| self.registers[it])).ok()?,
                Step::Counter(dim) => point[*dim] as u128,
                Step::Apply(index, operands) => u128::from(index.evaluate(&numbers(operands), &[])? as u64),
                Step::Extract(elements, indices) => {
                    elements.bits(position(m.shape(elements.ty)?, numbers(indices).into_iter().map(Some))?)
                }
                Step::Require(condition) if self.registers[*condition] != 0 => continue,
                Step::Require(_) => return None,
            };
        }
        Some(())
    }
}

/// Where an element lies in row-major order, if its indices are in bounds.
fn position(shape: &[i64], indices: impl Iterator<Item = Option<i64>>) -> Option<usize> {
    let step =
        |rows: i64, (index, &size): (Option<i64>, &i64)| Some(rows * size + index.filter(|it| (0..size).contains(it))?);
    indices.zip(shape).try_fold(0, step).map(|position| position as usize)
}

/// The elements of each result.
fn evaluate(m: &Module, form: &Structured, budget: &mut i64) -> Option<Vec<Vec<u128>>> {
    let is_constant = |value: Value| m.constant(value).is_some() || m.defined_by::<tensor::Empty>(value).is_some();
    let is_number = |value: Value| m.bit_width(m.element_type(m.ty(value))).is_some_and(|width| width <= 128);
    form.operands().all(|operand| is_constant(operand) && is_number(operand)).then_some(())?;
    let ranges = Some(form.static_ranges(m)).filter(|ranges| !ranges.contains(&DYNAMIC))?;
    let steps_per_point = (m.ops(form.body).count() + form.maps.len()) as i64;
    let steps = ranges.iter().try_fold(steps_per_point, |steps, &range| steps.checked_mul(range))?;
    (1..=MAX_STEPS.min(*budget)).contains(&steps).then_some(())?;

    let mut program = Program::default();
    // The elements of each operand that the body needs, and the register through which it gets them.
    let mut operands = Vec::new();
    for (position, (operand, &element)) in form.operands().zip(m.arguments(form.body)).enumerate() {
        let elements = match m.element_count(m.ty(operand)).filter(|&count| count <= MAX_STEPS) {
            _ if position < form.inputs.len() && !m.is_used(element) => None,
            _ if m.is_scalar(m.ty(operand)) => Some(vec![m.scalar_bits(m.constant(operand)?)?]),
            count if m.constant(operand).is_none() => Some(vec![0; count? as usize]),
            count => elements_of(m, operand)
                .zip(count)
                .map(|(dense, count)| (0..count as usize).map(|it| dense.bits(it)).collect())
                .map(Some)?,
        };
        operands.push((elements, program.define(element, 0)));
    }
    m.ops_before_terminator(form.body).try_for_each(|op| program.add(m, op))?;
    let yielded: Vec<Register> =
        form.yielded(m).into_iter().map(|it| program.register(m, it)).collect::<Option<_>>()?;
    *budget -= steps;

    let shapes: Vec<&[i64]> = form.operands().map(|operand| shapes::shape_of(m, operand)).collect();
    let mut places = vec![0; operands.len()];
    for point in spirula_dialects::vector::positions(&ranges) {
        for (at, (elements, register)) in operands.iter().enumerate() {
            let Some(elements) = elements else { continue };
            places[at] = position(shapes[at], form.maps[at].results.iter().map(|index| index.evaluate(&point, &[])))?;
            program.registers[*register] = elements[places[at]];
        }
        program.run(m, &point)?;
        for (at, &register) in (form.inputs.len()..).zip(&yielded) {
            operands[at].0.as_mut()?[places[at]] = program.registers[register];
        }
    }
    operands.split_off(form.inputs.len()).into_iter().map(|(elements, _)| elements).collect()
}

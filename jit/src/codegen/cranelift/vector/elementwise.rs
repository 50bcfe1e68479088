//! Ops that treat each lane alike.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{self, InstBuilder, Opcode};
use smallvec::SmallVec;
use spirula_dialects::{arith, math};
use spirula_ir::{Op, Result, Value};

use super::VectorShape;
use crate::codegen::cranelift::arithmetic::{Scalars, lanewise_opcode, shift_opcode};
use crate::codegen::cranelift::translator::Translator;
use crate::codegen::cranelift::values::Registers;

impl Translator<'_> {
    pub(super) fn elementwise(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let values = m.operands(op).iter().copied().chain(m.results(op));
        let fits_registers =
            values.filter_map(|value| VectorShape::of(m, m.ty(value))).all(VectorShape::has_vector_registers);
        match fits_registers.then(|| self.by_register(op)).flatten() {
            Some(registers) => self.define(m.result(op, 0), &registers),
            None => self.by_lane(op)?,
        }
        Ok(())
    }

    fn by_register(&mut self, op: Op) -> Option<Registers> {
        let m = self.m;
        let (kind, operands) = (m.kind(op), m.operands(op));
        if matches!(kind, arith::MaximumF::KIND | arith::MinimumF::KIND) {
            return Some(self.map_registers(operands, |t, xy| t.extremum(kind == arith::MaximumF::KIND, xy[0], xy[1])));
        }
        if let Some(opcode) = lanewise_opcode(kind) {
            return Some(self.map_registers(operands, |t, inputs| t.instruction(opcode, inputs)));
        }
        if let Some(opcode) = shift_opcode(kind) {
            let amount = self.uniform_lane(operands[1])?;
            return Some(self.map_registers(&operands[..1], |t, inputs| t.binary(opcode, inputs[0], amount)));
        }
        Some(match kind {
            arith::CmpI::KIND | arith::CmpF::KIND => self.map_registers(operands, |t, xy| t.compare(op, xy[0], xy[1])),
            arith::Select::KIND => self.select(operands[0], &operands[1..]),
            math::CopySign::KIND => {
                let shape = self.result_shape(op);
                let sign_bit = self.constant(shape.register(), 1 << (shape.lane.bits() - 1));
                self.map_registers(operands, |t, inputs| t.blend(sign_bit, inputs[1], inputs[0]))
            }
            _ => self.cast_registers(op)?,
        })
    }

    /// Shorter than Cranelift's sequence, and it gives the NaN that the scalar instruction gives.
    fn extremum(&mut self, is_maximum: bool, x: ir::Value, y: ir::Value) -> ir::Value {
        // Each of these is one instruction on x86. They differ only for zeros and NaNs.
        let [one_way, other_way] = [[x, y], [y, x]].map(|[first, second]| {
            let (low, high) = if is_maximum { (first, second) } else { (second, first) };
            let is_second = self.ins().fcmp(FloatCC::LessThan, low, high);
            self.blend(is_second, second, first)
        });
        let number = self.binary(if is_maximum { Opcode::Band } else { Opcode::Bor }, one_way, other_way);
        let (has_nan, nan) = (self.ins().fcmp(FloatCC::Unordered, x, y), self.ins().fadd(x, y));
        self.blend(has_nan, nan, number)
    }

    /// Applies `make` to the first registers of the operands, then to the second, and so on.
    fn map_registers(
        &mut self,
        operands: &[Value],
        mut make: impl FnMut(&mut Self, &[ir::Value]) -> ir::Value,
    ) -> Registers {
        let shape = self.common_shape(operands);
        let inputs: SmallVec<[Registers; 3]> = operands.iter().map(|&operand| self.vector_as(operand, shape)).collect();
        let at = |register: usize| inputs.iter().map(|input| input[register]).collect::<Scalars>();
        (0..shape.registers()).map(|register| make(self, &at(register))).collect()
    }

    /// The shape in which vectors of one type meet. Masks meet at the narrowest width among them,
    /// which takes the fewest registers.
    pub(super) fn common_shape(&mut self, operands: &[Value]) -> VectorShape {
        let shape = self.shape_of(operands[0]);
        if !shape.is_mask {
            return shape;
        }
        let computed = operands.iter().filter(|&&operand| self.m.defined_by::<arith::Constant>(operand).is_none());
        let lanes = computed.map(|&operand| self.type_of(self.nth_register(operand, 0)).lane_type());
        lanes.min_by_key(|lane| lane.bits()).map_or(shape, |lane| shape.with_lane(lane))
    }

    fn select(&mut self, condition: Value, choices: &[Value]) -> Registers {
        let shape = self.common_shape(choices).mask();
        let mask = if self.m.is_scalar(self.m.ty(condition)) {
            let condition = self.scalar(condition);
            self.splat(condition, shape)
        } else {
            self.vector_as(condition, shape)
        };
        let (m, mut masks) = (self.m, mask.into_iter());
        let otherwise_zero = m.constant(choices[1]).and_then(|constant| m.splat_bits(constant)) == Some(0);
        self.map_registers(choices, |t, choices| {
            let mask = masks.next().expect("one each");
            if !otherwise_zero {
                return t.blend(mask, choices[0], choices[1]);
            }
            // A blend costs up to three times as much.
            let mask = t.reinterpret(mask, t.type_of(choices[0]));
            t.ins().band(mask, choices[0])
        })
    }

    fn by_lane(&mut self, op: Op) -> Result<()> {
        let m = self.m;
        let mut lanes = Vec::new();
        for lane in 0..self.result_shape(op).length {
            let input = |&operand: &Value| match m.as_vector(m.ty(operand)) {
                Some(_) => self.lane(operand, lane),
                None => self.scalar(operand),
            };
            let inputs: Scalars = m.operands(op).iter().map(input).collect();
            lanes.push(self.apply_to_scalars(op, &inputs)?);
        }
        for (position, result) in m.results(op).enumerate() {
            let registers = self.assemble(self.shape_of(result), |_, lane| lanes[lane][position]);
            self.define(result, &registers);
        }
        Ok(())
    }
}

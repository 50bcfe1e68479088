//! `spirv-choose-matrices`: keeps the `!gpu.mma_matrix` values of a module if all can be cooperative matrices of the
//! target, and else writes them as plain code.

use spirula_dialects::gpu::{self, AddressSpace, MatrixTransfer, MmaElementwiseOp, MmaMatrix};
use spirula_dialects::interfaces::RegionFlow;
use spirula_dialects::shapes::{self, Mixed};
use spirula_dialects::spirv::{self, Capability, CooperativeMatrixProperties};
use spirula_dialects::{abi, memref};
use spirula_ir::prelude::*;

use crate::analysis::alignment::Alignments;
use crate::to_spirv::Environment;
use crate::to_spirv::patterns::elementwise_instruction;
use crate::{expand, kernels};

pub(super) fn choose_matrices(m: &mut Module, root: Op) -> Result<()> {
    if !gpu::may_have_matrices(m) {
        return Ok(());
    }
    let environment = Environment::of(m, root);
    for module in kernels::modules(m, root) {
        let mut judge = Judge { m, environment: &environment, alignments: Alignments::default() };
        if !(environment.target().has_cooperative_matrices() && m.descendants(module).all(|op| judge.is_native(op))) {
            expand::gpu::expand_matrices(m, module.0)?;
        }
    }
    Ok(())
}

struct Judge<'a> {
    m: &'a Module,
    environment: &'a Environment,
    alignments: Alignments,
}

impl Judge<'_> {
    /// Whether an op has no matrices, or is an instruction of the target.
    fn is_native(&mut self, op: Op) -> bool {
        let m = self.m;
        let values = m.results(op).chain(m.operands(op).iter().copied());
        let matrices: Vec<MmaMatrix> = values.filter_map(|value| m.type_as(m.ty(value)).copied()).collect();
        let Some(&first) = matrices.first() else { return true };
        if !self.fills_subgroups(op) || !matrices.iter().all(|&matrix| self.has_product_of(&[matrix])) {
            return false;
        }
        if let Some(transfer) = MatrixTransfer::of(m, op) {
            return self.can_transfer(op, &transfer);
        }
        match m.kind(op) {
            gpu::SubgroupMmaCompute::KIND => {
                m.signedness(matrices[1].element) == m.signedness(matrices[2].element) && self.has_product_of(&matrices)
            }
            gpu::SubgroupMmaConstantMatrix::KIND => m.is_float(first.element) || m.is_signless(first.element),
            gpu::SubgroupMmaElementwise::KIND => {
                let elementwise = gpu::SubgroupMmaElementwise(op);
                let operation = elementwise.op_type(m);
                let keeps_type = operation == MmaElementwiseOp::ExtF && matrices.last() == Some(&first);
                elementwise.is_well_formed(m) && !keeps_type && elementwise_instruction(operation).is_some()
            }
            // Which elements a lane holds is up to the driver, so their indices would mean something else there.
            _ => RegionFlow::of(m, op).is_some() || m.has(op, Traits::TERMINATOR),
        }
    }

    /// Vulkan asks for a workgroup whose rows are whole subgroups.
    fn fills_subgroups(&self, op: Op) -> bool {
        let size = self.m.enclosing::<gpu::Func>(op).and_then(|kernel| abi::workgroup_size(self.m, kernel.0));
        size.is_some_and(|[width, ..]| width.is_multiple_of(self.environment.target().limits.subgroup_size as u32))
    }

    /// Whether one product of the target has all these matrices. A target that lists none is taken to have any.
    fn has_product_of(&self, matrices: &[MmaMatrix]) -> bool {
        let m = self.m;
        let has_element = |matrix: &MmaMatrix| match (matrix.element, m.int_width(matrix.element)) {
            (Type::F16, _) => self.environment.allows(Capability::Float16),
            (Type::F64, _) => self.environment.allows(Capability::Float64),
            (_, width) => width != Some(8) || self.environment.allows(Capability::Int8),
        };
        let has_all = |product: &CooperativeMatrixProperties| {
            let &CooperativeMatrixProperties { m_size, n_size, k_size, a_type, b_type, c_type, .. } = product;
            let roles = [([m_size, k_size], a_type), ([k_size, n_size], b_type), ([m_size, n_size], c_type)];
            let has = |matrix: &MmaMatrix| {
                let (shape, element) = roles[matrix.operand as usize];
                let has_either_sign = m.is_signless(element) && m.int_width(element) == m.int_width(matrix.element);
                shape.map(i64::from) == matrix.shape && (element == matrix.element || has_either_sign)
            };
            product.is_plain() && matrices.iter().all(has)
        };
        let listed = self.environment.target().limits.cooperative_matrix_properties_khr.as_ref();
        matrices.iter().all(has_element) && listed.is_none_or(|products| products.iter().any(has_all))
    }

    fn can_transfer(&mut self, op: Op, transfer: &MatrixTransfer) -> bool {
        let (m, buffer) = (self.m, self.m.operand(op, transfer.position));
        let (ty, indices) = (m.ty(buffer), &m.operands(op)[transfer.position + 1..]);
        let (element, own) = (m.element_type(ty), transfer.matrix(m).element);
        let indices = Vec::from_iter(indices.iter().map(|&index| Mixed::from(index)));
        let Some(bytes) = shapes::element_bytes(m, element).map(|bytes| bytes as u32) else { return false };
        let least_lead = if m.is::<gpu::SubgroupMmaStoreMatrix>(op) { transfer.lines(m)[1] } else { 0 };
        (element == own || m.int_width(own).is_some_and(|width| m.int_width(element) == Some(width)))
            && m.shape(ty).map(<[i64]>::len) == Some(indices.len())
            && (least_lead..1 << 24).contains(&transfer.lead)
            && self.alignments.of(m, transfer.lead) * bytes >= spirv::MATRIX_ALIGNMENT
            && self.is_aligned(buffer, &indices, bytes)
            && self.has_aligned_base(buffer)
    }

    /// Whether an element of `bytes` bytes lies at an aligned distance from its memref's base.
    fn is_aligned(&mut self, buffer: Value, indices: &[Mixed], bytes: u32) -> bool {
        let m = self.m;
        let Some(layout) = shapes::strides(m, m.ty(buffer)) else { return false };
        let mut is_whole = |count: Mixed, stride: i64| {
            let stride = if stride == DYNAMIC { 1 } else { self.alignments.of(m, stride) };
            self.alignments.of(m, count) * stride * bytes >= spirv::MATRIX_ALIGNMENT
        };
        indices.iter().zip(&layout.strides).all(|(&index, &stride)| is_whole(index, stride))
            && match m.defined_by::<memref::SubView>(buffer) {
                _ if layout.offset != DYNAMIC => is_whole(layout.offset.into(), 1),
                Some(view) => self.is_aligned(m.operand(view, 0), &memref::Slice::of(m, view.0).offsets, bytes),
                None => false,
            }
    }

    /// Whether a memref starts at an aligned byte of a buffer or of workgroup memory, where all lanes can reach it.
    fn has_aligned_base(&mut self, buffer: Value) -> bool {
        let (m, root) = (self.m, memref::view_root(self.m, buffer));
        let is_shared = match (m.defining_op(root), AddressSpace::of(m, m.ty(root))) {
            (None, space) => {
                let owner = m.defining_block(root).and_then(|block| m.block_op(block));
                space != AddressSpace::Private && owner.is_some_and(|owner| m.is::<gpu::Func>(owner))
            }
            (Some(op), space) => {
                let is_variable = m.has(op, Traits::ALLOCATES) || m.operands(op).is_empty();
                space == AddressSpace::Workgroup && is_variable
            }
        };
        let mut shifts = std::iter::successors(Some(buffer), |&view| memref::view_source(m, view))
            .filter_map(|view| Some(m.defined_by::<memref::View>(view)?.byte_shift(m)));
        is_shared && shifts.all(|shift| self.alignments.of(m, shift) >= spirv::MATRIX_ALIGNMENT)
    }
}

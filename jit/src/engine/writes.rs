//! Whether lowered code may write to a buffer. A shared Rust slice may be passed only if not.

use rustc_hash::FxHashSet;
use spirula_dialects::{arith, func, gpu, memref, rt, vector};
use spirula_ir::{Op, SymbolTables, Traits, Use, Value, Values};

use crate::runtime::{Code, host};

/// An op that may write to `buffer`, or to a value that it flows into.
pub(super) fn possible_writer(code: &Code, buffer: Value) -> Option<Op> {
    let m = &code.module;
    let mut flow = Flow { code, symbols: SymbolTables::new() };
    let (mut seen, mut pending) = (FxHashSet::from_iter([buffer]), vec![buffer]);
    while let Some(value) = pending.pop() {
        for at in m.uses(value) {
            let Some(aliases) = flow.aliases_if_only_read(at) else { return Some(m.user(at)) };
            pending.extend(aliases.into_iter().filter(|&alias| m.is_memref(m.ty(alias)) && seen.insert(alias)));
        }
    }
    None
}

struct Flow<'a> {
    code: &'a Code,
    symbols: SymbolTables,
}

impl Flow<'_> {
    /// The values that may be the same buffer after this use, or `None` if it may write.
    fn aliases_if_only_read(&mut self, at: Use) -> Option<Values> {
        let m = &self.code.module;
        let (op, position) = (m.user(at), m.operand_index(at));
        let reads = |reads: bool| reads.then(Values::new);
        match m.kind(op) {
            memref::Load::KIND | vector::Load::KIND | vector::MaskedLoad::KIND | vector::Gather::KIND => reads(true),
            // It moves only data that a kernel wrote.
            rt::HostAccess::KIND => reads(true),
            // The caller's results are followed at the call.
            func::Return::KIND => reads(true),
            // Only C functions can turn an address back into a buffer.
            memref::ExtractAlignedPointerAsIndex::KIND => reads(!m.may_contain(rt::FromAddress::KIND)),
            rt::CopyElements::KIND => reads(position == 0),
            memref::Cast::KIND | memref::MemorySpaceCast::KIND | memref::View::KIND | arith::Select::KIND => {
                Some(m.results(op).collect())
            }
            func::Call::KIND => self.through_call(op, func::Call(op).callee(m), position),
            // The bounds of the part take the places of the count and the grain.
            rt::Spread::KIND => self.through_call(op, rt::Spread(op).callee(m), position),
            gpu::LaunchFunc::KIND => reads(self.kernel_only_reads(gpu::LaunchFunc(op), m.operand(op, position))?),
            _ if !m.successors(op).is_empty() => {
                Some(m.successors(op).iter().flat_map(|&block| m.arguments(block)).copied().collect())
            }
            _ if m.has(op, Traits::TERMINATOR) => Some(self.carried_by(m.parent_op(op)?)),
            _ if !m.regions(op).is_empty() => Some(self.carried_by(op)),
            _ => None,
        }
    }

    /// All that an `scf` op passes between its regions and gives as results.
    fn carried_by(&self, op: Op) -> Values {
        let m = &self.code.module;
        let blocks = m.regions(op).iter().filter_map(|&region| m.entry_block(region));
        blocks.flat_map(|block| m.arguments(block)).copied().chain(m.results(op)).collect()
    }

    fn through_call(&mut self, call: Op, callee: spirula_ir::Name, position: usize) -> Option<Values> {
        let m = &self.code.module;
        let callee = self.symbols.lookup(m, call, &[callee])?;
        match m.entry_block(m.region(callee, 0)) {
            Some(body) => Some(m.results(call).chain([m.arguments(body)[position]]).collect()),
            None => (!host::resolve(m, callee, &self.code.options).ok()?.writes()).then(Values::new),
        }
    }

    fn kernel_only_reads(&self, launch: gpu::LaunchFunc, buffer: Value) -> Option<bool> {
        let (m, launcher) = (&self.code.module, self.code.launcher.as_ref()?);
        let abi = &launcher.kernels()[launcher.find(m, launch)?].abi;
        let buffers = launch.kernel_operands(m).into_iter().filter(|&operand| m.is_memref(m.ty(operand)));
        Some(buffers.zip(abi.buffers()).all(|(operand, (_, parameter))| operand != buffer || !parameter.access.write))
    }
}

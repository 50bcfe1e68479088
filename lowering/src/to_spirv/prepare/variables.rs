//! Gives all memory that a kernel owns one form: an allocation at its start, in a storage class.

use rustc_hash::FxHashMap;
use spirula_dialects::abi::Access;
use spirula_dialects::arith::ArithBuild;
use spirula_dialects::gpu::{self, AddressSpace};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::shapes;
use spirula_dialects::spirv::{Enumerant, StorageClass};
use spirula_ir::prelude::*;

use crate::analysis::trips::is_in_loop;
use crate::kernels;
use crate::to_spirv::Environment;
use crate::to_spirv::patterns::INITIAL_VALUE;

/// The ops that make, name, cast or free the memory of a kernel.
const OWNED_MEMORY: [OpKind; 7] = [
    memref::Alloc::KIND,
    memref::Alloca::KIND,
    memref::GetGlobal::KIND,
    memref::Cast::KIND,
    memref::MemorySpaceCast::KIND,
    gpu::DynamicSharedMemory::KIND,
    memref::Dealloc::KIND,
];

/// Replaces attributions, allocations, globals and dynamic shared memory with `memref.alloca`s at the
/// kernel's start, and returns those. It also removes the casts, which mean nothing to a pointer.
pub(super) fn hoist(
    m: &mut Module,
    kernel: gpu::Func,
    symbols: &mut SymbolTables,
    environment: &Environment,
    dynamic_shared_bytes: Option<u32>,
) -> Result<Vec<Value>> {
    let owned = m.find_kinds(kernel, OWNED_MEMORY);
    let mut hoister = Hoister { kernel, variables: Vec::new() };
    let attributions = [
        (kernel.workgroup_attributions(m), StorageClass::Workgroup),
        (kernel.private_attributions(m), StorageClass::Function),
    ];
    for (buffers, storage) in attributions {
        for buffer in buffers {
            let variable = hoister.declare(m, m.ty(buffer), storage, m.value_loc(buffer))?;
            m.replace_all_uses(buffer, variable);
        }
    }
    kernel.clear_attributions(m);

    let (mut globals, mut dynamic) = (FxHashMap::default(), Vec::new());
    for op in owned {
        let variable = match m.kind(op) {
            memref::Alloc::KIND | memref::Alloca::KIND => hoister.allocation(m, op)?,
            memref::GetGlobal::KIND => {
                let name = memref::GetGlobal(op).name(m);
                match globals.get(&name) {
                    Some(&variable) => variable,
                    None => *globals.entry(name).insert_entry(hoister.global(m, op, symbols)?).get(),
                }
            }
            memref::Cast::KIND | memref::MemorySpaceCast::KIND => m.operand(op, 0),
            gpu::DynamicSharedMemory::KIND => {
                dynamic.push(op);
                continue;
            }
            _ => {
                m.erase(op);
                continue;
            }
        };
        m.replace(op, &[variable]);
    }
    if !dynamic.is_empty() {
        hoister.dynamic_shared_memory(m, &dynamic, environment, dynamic_shared_bytes)?;
    }
    Ok(hoister.variables)
}

/// The variables that [`hoist`] has left at a kernel's start.
pub(super) fn of(m: &Module, kernel: gpu::Func) -> Vec<Value> {
    if !m.may_contain(memref::Alloca::KIND) {
        return Vec::new();
    }
    m.ops(m.body(kernel)).filter(|&op| m.is::<memref::Alloca>(op)).map(|op| m.result(op, 0)).collect()
}

/// The most bytes of workgroup memory that a kernel's variables take. A driver may place them in any order,
/// so each is padded to the widest element.
pub(in crate::to_spirv) fn workgroup_bytes(m: &Module, kernel: gpu::Func, environment: &Environment) -> u32 {
    let variables = of(m, kernel);
    let shared = variables
        .iter()
        .map(|&variable| m.ty(variable))
        .filter(|&ty| AddressSpace::of(m, ty) == AddressSpace::Workgroup);
    let sizes = shared.filter_map(|ty| {
        let element =
            Some(m.element_type(ty)).filter(|&element| element != Type::INDEX).unwrap_or(environment.index_type());
        Some((shapes::element_bytes(m, element)?, m.element_count(ty)? as u64))
    });
    let alignment = sizes.clone().map(|(element, _)| element).fold(4, u64::max);
    let bytes =
        sizes.map(|(element, count)| element.saturating_mul(count).div_ceil(alignment).saturating_mul(alignment));
    bytes.fold(0, u64::saturating_add).try_into().unwrap_or(u32::MAX)
}

struct Hoister {
    kernel: gpu::Func,
    variables: Vec<Value>,
}

impl Hoister {
    fn declare(&mut self, m: &mut Module, ty: Type, storage: StorageClass, loc: Loc) -> Result<Value> {
        let Some(count) = m.element_count(ty) else {
            return Err(Diagnostic::error(loc, "memory that a kernel allocates on a GPU must have a static size")
                .help("allocate it on the host and pass it in, or use gpu.dynamic_shared_memory"));
        };
        let space = storage.to_attr(m);
        let ty = m.memref_type(&[count], m.element_type(ty), None, Some(space));
        let point = self.variables.last().map_or(m.start_of(m.body(self.kernel)), |&last| m.after_definition(last));
        let variable = Builder::new(m, point, loc).alloca(ty, &[]);
        self.variables.push(variable);
        Ok(variable)
    }

    fn allocation(&mut self, m: &mut Module, op: Op) -> Result<Value> {
        let buffer = m.result(op, 0);
        let is_yielded = m.users(buffer).any(|user| m.has(user, Traits::TERMINATOR));
        ensure!(
            m,
            op,
            !(is_yielded && is_in_loop(m, op)),
            "outlives its trip of a loop, but on a GPU all trips share one buffer"
        );
        self.declare(m, m.ty(buffer), storage_of(m, buffer), m.loc(op))
    }

    /// A global that nothing writes becomes a table of each thread's own, which drivers keep once.
    fn global(&mut self, m: &mut Module, get: Op, symbols: &mut SymbolTables) -> Result<Value> {
        let (buffer, name) = (m.result(get, 0), memref::GetGlobal(get).name(m));
        let global = symbols.lookup(m, get, &[name]).and_then(|global| m.cast::<memref::Global>(global));
        let global = global.ok_or_else(|| m.op_error(get, "names no global"))?;
        let values = global.initial_value(m).filter(|&values| values != Attr::UNIT);
        let (space, storage) = (AddressSpace::of(m, m.ty(buffer)), storage_of(m, buffer));
        let is_written = || {
            let gets = m.parent_op(global).map_or(Vec::new(), |module| m.find_all::<memref::GetGlobal>(module));
            gets.iter().any(|other| other.name(m) == name && Access::of(m, other.result(m)).write)
        };
        if space == AddressSpace::Global && (values.is_none() || (!global.constant(m) && is_written())) {
            return Err(m
                .op_error(get, "names a variable that all workgroups share, and on a GPU only an argument can be that")
                .help("pass a memref to the kernel, or make the global constant"));
        }
        let storage = if global.constant(m) { StorageClass::Function } else { storage };
        ensure!(
            m,
            get,
            storage == StorageClass::Function || values.is_none(),
            "names workgroup memory that has initial values"
        );
        let variable = self.declare(m, global.ty(m), storage, m.loc(get))?;
        if let Some((allocation, values)) = m.defining_op(variable).zip(values) {
            m.set_attr(allocation, INITIAL_VALUE, values);
        }
        Ok(variable)
    }

    fn dynamic_shared_memory(
        &mut self,
        m: &mut Module,
        ops: &[Op],
        environment: &Environment,
        bytes: Option<u32>,
    ) -> Result<()> {
        let offered = environment.target().limits.max_compute_shared_memory_size as u32;
        let left = || offered.saturating_sub(workgroup_bytes(m, self.kernel, environment)) / 4 * 4;
        let bytes = bytes.or(kernels::known_shared_bytes(m, self.kernel)).unwrap_or_else(left).into();
        let ty = m.memref_type(&[bytes], Type::I8, None, None);
        let variable = self.declare(m, ty, StorageClass::Workgroup, m.loc(ops[0]))?;
        ops.iter().for_each(|&op| m.replace(op, &[variable]));
        for dim in m.users(variable).filter(|&user| m.is::<memref::Dim>(user)).collect::<Vec<_>>() {
            let size = Builder::before(m, dim).const_index(bytes);
            m.replace(dim, &[size]);
        }
        Ok(())
    }
}

fn storage_of(m: &Module, buffer: Value) -> StorageClass {
    match AddressSpace::of(m, m.ty(buffer)) {
        AddressSpace::Workgroup => StorageClass::Workgroup,
        AddressSpace::Global | AddressSpace::Private => StorageClass::Function,
    }
}

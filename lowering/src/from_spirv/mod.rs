//! Raises a compute shader from the `spirv` dialect to a `gpu.func`, which then compiles as any
//! kernel does, checks included.
//!
//! Every composite becomes its scalars, every call is inlined and every pointer is resolved to one
//! variable. So the result holds only scalar `arith` and `math`, `cf`, accesses to flat memrefs,
//! and `gpu` ops. Local variables end as SSA values unless they are indexed at run time.

mod access;
mod arithmetic;
mod buffers;
mod composites;
mod control_flow;
mod geometry;
mod layout;
mod locals;
mod loose;
mod matrices;
mod names;
mod reflect;
mod subgroups;
mod variables;

use rustc_hash::FxHashMap;
use spirula_dialects::abi::{EntryPoint, Place};
use spirula_dialects::gpu::{self, GpuBuild};
use spirula_dialects::{rt, spirv};
use spirula_ir::prelude::*;

use self::access::Pointer;
pub use self::access::atomic_kind;
pub use self::loose::raise_loose_computations;
pub use self::reflect::{BufferCounts, reflect};
use self::subgroups::Subgroup;
use self::variables::Variable;
use crate::{kernels, transform};

/// The passes of this folder.
pub static PASSES: &[PassDef] = &[PassDef::new(
    "convert-spirv-to-gpu",
    "Raises the compute shaders of each spirv.module to kernels",
    |m, root, _| raise_modules(m, root),
)];

/// Replaces each `spirv.module` inside `root` with a `gpu.module` of its compute shaders.
pub fn raise_modules(m: &mut Module, root: Op) -> Result<()> {
    for module in m.find_all::<spirv::SpirvModule>(root) {
        let name = module.sym_name(m).unwrap_or_else(|| m.name("shaders"));
        let kernels = Builder::before(m, module).gpu_module(name);
        for entry in reflect(m, module, BufferCounts::default())?.entry_points {
            raise(m, module, &entry, kernels, RaiseOptions::default())?;
        }
        m.erase(module);
    }
    Ok(())
}

/// What to pass for one argument of a raised kernel.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Argument {
    /// The bytes at a place, as a one-dimensional memref of scalars of this size. A place that is
    /// read as several types is passed once for each.
    Elements(Memory, u32),
    /// How many bytes a place has, as an `index`.
    Size(Memory),
    /// The scalar at these bytes of a place that the kernel cannot change.
    Scalar(Memory, u32, u32),
    /// An `i64` for each of [`RaisedKernel::stray_sites`], which the kernel lowers to each byte offset out of bounds
    /// there.
    Strays,
}

/// A block of scalars or a buffer: where it goes, and its position among the buffers that go there.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Memory(pub Place, pub usize);

/// What [`raise`] has made.
pub struct RaisedKernel {
    /// What the kernel takes.
    pub arguments: Vec<Argument>,
    /// With [`Robustness::Listed`], the place of each access to a buffer, and what it does.
    pub stray_sites: Vec<(Loc, String)>,
}

/// What an access outside a buffer does.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Robustness {
    /// It is a fault.
    #[default]
    None,
    /// A read gives zero, and a write is dropped.
    Silent,
    /// Likewise, and it is recorded in [`Argument::Strays`].
    Listed,
}

/// How to raise a shader.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct RaiseOptions {
    /// Keeps what only the interpreter needs to find faults: fences, and variables that are not set. Otherwise those
    /// hold zero, which is one of the numbers that SPIR-V allows.
    pub for_interpreter: bool,
    /// Tells each access what it touches, for the message of a fault.
    pub names_memory: bool,
    /// What an access outside a buffer does.
    pub robustness: Robustness,
    /// The lanes of the subgroups that will run it: a power of two up to 64.
    pub subgroup_size: u32,
}

impl Default for RaiseOptions {
    fn default() -> Self {
        Self {
            for_interpreter: false,
            names_memory: false,
            robustness: Robustness::None,
            subgroup_size: rt::DEFAULT_SUBGROUP_SIZE,
        }
    }
}

/// Adds a kernel to `kernels` that does what an entry point of a verified module does, and returns
/// what it takes. Specialization constants have their default values.
pub fn raise(
    m: &mut Module,
    module: spirv::SpirvModule,
    entry: &EntryPoint,
    kernels: gpu::GpuModule,
    options: RaiseOptions,
) -> Result<RaisedKernel> {
    let symbols = SymbolTable::new(m, module);
    let function = m.find_name(&entry.name).and_then(|name| m.cast::<spirv::Func>(symbols.get(name)?));
    let function = function.ok_or_else(|| m.op_error(module, format!("has no entry point '{}'", entry.name)))?;
    let (point, loc, name) = (Point::End(m.body(kernels)), m.loc(function), function.sym_name(m));
    let mut b = Builder::new(m, point, loc);
    let kernel = b.kernel(name, &[]);
    entry
        .abi
        .workgroup_size
        .into_iter()
        .for_each(|size| kernels::promise_size(&mut b, kernel, gpu::KNOWN_BLOCK_SIZE, size.map(i64::from)));

    // Variables are declared in the entry block, which nothing else goes into.
    let (region, prelude) = (b.region(kernel, 0), b.body(kernel));
    let start = b.append_block(region, &[]);
    b.point = Point::End(start);
    let op_limit = b.ops_created() + control_flow::MAX_OPS;
    let mut raiser = Raiser {
        b,
        options,
        subgroup: Subgroup(options.subgroup_size.into()),
        entry,
        stray_sites: Vec::new(),
        symbols,
        kernel,
        prelude,
        op_limit,
        values: SideTable::new(),
        blocks: SideTable::new(),
        calls: Vec::new(),
        loops: Vec::new(),
        subgroup_ops: 0,
        depth: 0,
        variables: Vec::new(),
        globals: FxHashMap::default(),
        workgroup_blocks: None,
        factors: FxHashMap::default(),
        arguments: Vec::new(),
    };
    raiser.entry_point(function, entry)?;
    let Raiser { mut b, variables, arguments, stray_sites, .. } = raiser;
    b.point = Point::End(prelude);
    spirula_dialects::cf::Br::build(&mut b, &[], start);
    b.erase_unreachable_blocks(region);

    transform::simplify(m, kernel.0)?;
    for (number, array) in variables.iter().flat_map(Variable::private_arrays).enumerate() {
        locals::refine(m, kernel, array, number);
    }
    transform::mem2reg(m, kernel.0)?;
    if options.for_interpreter {
        m.set_attr(kernel, rt::SHADER, Attr::UNIT);
    } else {
        locals::zero_unset(m, kernel);
    }
    Ok(RaisedKernel { arguments: arguments.into_iter().map(|argument| argument.0).collect(), stray_sites })
}

/// The scalars of an op's result, which have `types`, if they depend on nothing but the scalars of its operands.
fn compute(b: &mut Builder, op: Op, operands: &[Values], types: &[Type], subgroup: Subgroup) -> Option<Values> {
    composites::raise(b, op, operands, types, subgroup)
        .or_else(|| [arithmetic::raise, geometry::raise].into_iter().find_map(|raise| raise(b, op, operands, types)))
        .or_else(|| subgroup.raise(b, op, operands, types))
}

/// What a value of the shader has become.
#[derive(Clone, Default)]
enum Raised {
    /// Only code that never runs can ask for this.
    #[default]
    Missing,
    /// Its scalars, in order. A matrix lists one column after another.
    Scalars(Values),
    Pointer(Box<Pointer>),
}

struct Raiser<'m> {
    b: Builder<'m>,
    options: RaiseOptions,
    subgroup: Subgroup,
    entry: &'m EntryPoint,
    stray_sites: Vec<(Loc, String)>,
    symbols: SymbolTable,
    kernel: gpu::Func,
    prelude: Block,
    op_limit: usize,
    /// A function's entries are overwritten each time that it is inlined.
    values: SideTable<Value, Raised>,
    blocks: SideTable<Block, Option<Block>>,
    /// The functions being inlined, each with the block that it returns to.
    calls: Vec<(spirv::Func, Block)>,
    /// The loops around the op that is being raised, in the function that it belongs to.
    loops: Vec<control_flow::OpenLoop>,
    /// How many subgroup ops have been raised.
    subgroup_ops: usize,
    /// How many calls and regions are open.
    depth: usize,
    variables: Vec<Variable>,
    globals: FxHashMap<Name, Pointer>,
    /// The variable that all blocks of workgroup memory are views of.
    workgroup_blocks: Option<usize>,
    /// The workgroup memory for the left and the right factors of cooperative matrices, by its type.
    factors: FxHashMap<(usize, Type), Value>,
    /// The kernel's arguments so far, with their types.
    arguments: Vec<(Argument, Type)>,
}

impl Raiser<'_> {
    fn unsupported(&self, op: Op, what: &str) -> Diagnostic {
        self.b.op_error(op, format!("cannot run on the CPU, which does not support {what}"))
    }

    /// The scalar types that a type is made of.
    fn scalar_types(&mut self, op: Op, ty: Type) -> Result<Types> {
        layout::scalar_types(&mut self.b, ty, self.subgroup).map_err(|what| self.unsupported(op, what))
    }

    fn zeros(&mut self, op: Op, ty: Type) -> Result<Values> {
        let types = self.scalar_types(op, ty)?;
        Ok(composites::zeros(&mut self.b, &types))
    }

    fn scalars(&mut self, op: Op, value: Value) -> Result<Values> {
        match &self.values[value] {
            Raised::Scalars(scalars) => Ok(scalars.clone()),
            _ => self.zeros(op, self.b.ty(value)),
        }
    }

    fn operand(&mut self, op: Op, index: usize) -> Result<Values> {
        self.scalars(op, self.b.operand(op, index))
    }

    /// The scalars of several values, one after another.
    fn concatenated(&mut self, op: Op, values: &[Value]) -> Result<Values> {
        values.iter().try_fold(Values::new(), |mut all, &value| {
            all.extend(self.scalars(op, value)?);
            Ok(all)
        })
    }

    fn result_types(&mut self, op: Op) -> Result<Types> {
        self.scalar_types(op, self.b.ty(self.b.result(op, 0)))
    }

    /// Raises an op that is not control flow.
    fn op(&mut self, op: Op) -> Result<()> {
        self.subgroup_ops += usize::from(subgroups::is_subgroup_op(&self.b, op));
        let raised = if let Some(raised) = self.memory_op(op)? {
            raised
        } else if let Some(raised) = self.matrix_op(op)? {
            raised
        } else if self.b.is::<spirv::Undef>(op) && self.options.for_interpreter {
            // Unlike poison, a load folds into nothing that is computed from it.
            let unset = self.own_variable(op, self.b.ty(self.b.result(op, 0)), false)?;
            Raised::Scalars(self.load(op, &unset)?)
        } else if let Some(print) = self.b.cast::<spirv::DebugPrintf>(op) {
            let (scalars, format) = (self.concatenated(op, &print.values(&self.b))?, print.format(&self.b));
            gpu::Printf::build(&mut self.b, &scalars, format);
            Raised::Missing
        } else if let Some(reference) = self.b.cast::<spirv::ReferenceOf>(op) {
            Raised::Scalars(self.spec_constant(op, reference.spec_const(&self.b))?)
        } else {
            let operands =
                (0..self.b.operands(op).len()).map(|index| self.operand(op, index)).collect::<Result<Vec<_>>>()?;
            let types = if self.b.results(op).is_empty() { Types::new() } else { self.result_types(op)? };
            let scalars = compute(&mut self.b, op, &operands, &types, self.subgroup);
            Raised::Scalars(scalars.ok_or_else(|| self.unsupported(op, "this instruction"))?)
        };
        if let Some(result) = self.b.results(op).get(0) {
            self.values[result] = raised;
        }
        Ok(())
    }
}

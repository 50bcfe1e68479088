//! Variables, and the memrefs and kernel arguments that stand for them.

use spirula_dialects::abi::{Binding, EntryPoint, Place};
use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::gpu::{AddressSpace, GpuBuild};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::spirv::{self, BuiltIn, Enumerant, StorageClass};
use spirula_ir::prelude::*;

use super::access::Pointer;
use super::layout::{Layout, scalar_count};
use super::names::Names;
use super::reflect::{binding_of, block_of, is_uniform_buffer, is_workgroup_block};
use super::{Argument, Memory, Raised, Raiser};

/// The most scalars that a variable outside a buffer may have.
const MAX_LENGTH: i64 = 1 << 24;

/// What a pointer points into.
pub enum Variable {
    /// Memory that the caller passes.
    Passed {
        place: Place,
        is_constant: bool,
    },
    /// Memory of the invocation or the workgroup. Shaders cannot reinterpret it, so each type of
    /// scalar has an array of its own, in which the others leave gaps.
    Own {
        is_shared: bool,
        name: Option<String>,
        length: i64,
        arrays: Vec<(Type, Value)>,
    },
    /// The bytes that the workgroup's blocks share, with a view for each type of scalar.
    Blocks {
        bytes: Value,
        views: Vec<(Type, Value)>,
    },
    BuiltIn(Values),
}

impl Variable {
    pub fn private_arrays(&self) -> impl Iterator<Item = Value> {
        let arrays = if let Variable::Own { is_shared: false, arrays, .. } = self { &arrays[..] } else { &[] };
        arrays.iter().map(|array| array.1)
    }
}

impl Raiser<'_> {
    /// The kernel's argument for something, which is added if it is new.
    pub(super) fn argument(&mut self, argument: Argument, ty: Type) -> Value {
        let position = self.arguments.iter().position(|&known| known == (argument, ty)).unwrap_or_else(|| {
            self.b.insert_argument(self.prelude, self.arguments.len(), ty, Loc::UNKNOWN);
            self.arguments.push((argument, ty));
            let inputs = self.b.types_of(&self.b.arguments(self.prelude)[..self.arguments.len()]);
            self.b.set_signature(self.kernel, &inputs, &[]);
            self.arguments.len() - 1
        });
        self.b.arguments(self.prelude)[position]
    }

    /// The memref that holds a variable's scalars of one type, in the buffer at `position` if it has several.
    pub(super) fn array(&mut self, op: Op, variable: usize, position: usize, element: Type) -> Result<Value> {
        let b = &mut self.b;
        match &mut self.variables[variable] {
            &mut Variable::Passed { place, .. } => {
                let (bytes, ty) =
                    (Layout::explicit(element).unit(b, element), b.memref_type(&[DYNAMIC], element, None, None));
                Ok(self.argument(Argument::Elements(Memory(place, position), bytes as u32), ty))
            }
            Variable::Own { arrays, .. } | Variable::Blocks { views: arrays, .. }
                if let Some(array) = arrays.iter().find(|array| array.0 == element) =>
            {
                Ok(array.1)
            }
            &mut Variable::Own { is_shared, length, ref mut arrays, .. } => {
                let array = if is_shared {
                    let (ty, loc) = (AddressSpace::Workgroup.buffer_type(b, &[length], element), b.loc);
                    self.kernel.add_workgroup_attribution(b, ty, loc)
                } else {
                    let ty = b.memref_type(&[length], element, None, None);
                    b.at(b.start_of(self.prelude), |b| b.alloca(ty, &[]))
                };
                arrays.push((element, array));
                Ok(array)
            }
            &mut Variable::Blocks { bytes, ref mut views } => {
                let length = b.element_count(b.ty(bytes)).unwrap_or(0) / Layout::explicit(element).unit(b, element);
                let ty = AddressSpace::Workgroup.buffer_type(b, &[length], element);
                let view = b.at(b.start_of(self.prelude), |b| {
                    let start = b.const_index(0);
                    memref::View::build(b, bytes, start, &[], ty).result(b)
                });
                views.push((element, view));
                Ok(view)
            }
            Variable::BuiltIn(_) => Err(b.op_error(op, "writes to a built-in variable")),
        }
    }

    fn declare(&mut self, variable: Variable, layout: Layout) -> Pointer {
        self.variables.push(variable);
        Pointer::to_start(self.variables.len() - 1, layout)
    }

    pub(super) fn own_variable(&mut self, op: Op, ty: Type, is_shared: bool) -> Result<Pointer> {
        let length = scalar_count(&self.b, ty, self.subgroup);
        ensure!(self.b, op, length <= MAX_LENGTH, "declares a variable of more than {MAX_LENGTH} scalars");
        let name = self.b.cast(op).and_then(|variable| Names(&self.b, variable).variable());
        Ok(self
            .declare(Variable::Own { is_shared, name, length, arrays: Vec::new() }, Layout::packed(ty, self.subgroup)))
    }

    /// The pointer to a global variable, which is set up before the shader starts.
    pub(super) fn global(&mut self, name: Name) -> Result<Pointer> {
        if let Some(pointer) = self.globals.get(&name) {
            return Ok(pointer.clone());
        }
        let variable = spirv::GlobalVariable(self.symbols.get(name).expect("the module is verified"));
        let point = std::mem::replace(&mut self.b.point, Point::End(self.prelude));
        let pointer = self.new_global(variable)?;
        self.b.point = point;
        self.globals.insert(name, pointer.clone());
        Ok(pointer)
    }

    fn new_global(&mut self, variable: spirv::GlobalVariable) -> Result<Pointer> {
        let (op, ty) = (variable.0, variable.pointer(&self.b));
        let (place, is_constant) = match ty.storage {
            StorageClass::StorageBuffer | StorageClass::Uniform => {
                (Place::Buffer(binding_of(&self.b, variable)?), is_uniform_buffer(&self.b, ty))
            }
            StorageClass::PushConstant => (Place::PushConstants, true),
            StorageClass::Input => {
                let scalars = self.built_in(variable)?;
                return Ok(self.declare(Variable::BuiltIn(scalars), Layout::packed(ty.pointee, self.subgroup)));
            }
            StorageClass::Workgroup if is_workgroup_block(&self.b, variable) => {
                let pointer = Pointer::to_start(self.workgroup_blocks(op)?, Layout::explicit(ty.pointee));
                return self.initialize(variable, &pointer).map(|()| pointer);
            }
            StorageClass::Private | StorageClass::UniformConstant | StorageClass::Workgroup => {
                let pointer = self.own_variable(op, ty.pointee, ty.storage == StorageClass::Workgroup)?;
                return self.initialize(variable, &pointer).map(|()| pointer);
            }
            other => return Err(self.unsupported(op, &format!("the storage class {}", other.name()))),
        };
        let block = block_of(&self.b, ty.pointee);
        let mut pointer = self.declare(Variable::Passed { place, is_constant }, Layout::explicit(block));
        pointer.picks_buffer = block != ty.pointee;
        Ok(pointer)
    }

    /// The result of `op`, which makes a pointer into the buffers that are passed by address.
    pub(super) fn pointer_from_address(&mut self, op: Op) -> Result<Pointer> {
        let ty = self.b.type_as::<spirv::PointerType>(self.b.ty(self.b.result(op, 0))).copied();
        let ty = ty.filter(|ty| ty.storage == StorageClass::PhysicalStorageBuffer);
        let ty = ty.ok_or_else(|| self.unsupported(op, "addresses outside physical storage buffers"))?;
        let (address, place) = (self.operand(op, 0)?[0], Place::Buffer(Binding::BY_ADDRESS));
        let mut pointer = self.declare(Variable::Passed { place, is_constant: false }, Layout::explicit(ty.pointee));
        pointer.address = Some(self.b.resize(address, Type::I64, false));
        Ok(pointer)
    }

    /// The one variable behind all blocks of workgroup memory, of which `op` declares one. It has room for the largest.
    fn workgroup_blocks(&mut self, op: Op) -> Result<usize> {
        if let Some(variable) = self.workgroup_blocks {
            return Ok(variable);
        }
        let m = &self.b;
        let variables = m.parent_op(op).into_iter().flat_map(|module| m.children(module)).filter_map(|it| m.cast(it));
        let blocks: Vec<_> = variables.filter(|&variable| is_workgroup_block(m, variable)).collect();
        let size = blocks.iter().try_fold(0, |size, it| Ok(Layout::explicit(it.pointer(m).pointee).size(m)?.max(size)));
        let size = size.map_err(|what| self.unsupported(op, what))?;
        ensure!(self.b, op, size <= MAX_LENGTH, "shares a block of more than {MAX_LENGTH} bytes");
        let (ty, loc) = (AddressSpace::Workgroup.buffer_type(&mut self.b, &[(size + 7) & -8], Type::I8), self.b.loc);
        let bytes = self.kernel.add_workgroup_attribution(&mut self.b, ty, loc);
        self.variables.push(Variable::Blocks { bytes, views: Vec::new() });
        Ok(*self.workgroup_blocks.insert(self.variables.len() - 1))
    }

    fn initialize(&mut self, variable: spirv::GlobalVariable, pointer: &Pointer) -> Result<()> {
        let (op, ty) = (variable.0, variable.pointer(&self.b));
        let scalars = match variable.initializer(&self.b) {
            Some(name) => self.spec_constant(op, name)?,
            None if self.b.attr(op, spirv::ZERO_INITIALIZED).is_some() => self.zeros(op, ty.pointee)?,
            None => return Ok(()),
        };
        if ty.storage != StorageClass::Workgroup {
            return self.store(op, pointer, &scalars);
        }
        let thread = self.b.linear_thread_id();
        let is_first = self.b.with_const(CmpIPredicate::Eq, thread, 0);
        let mut inside = self.b.point;
        self.b.if_then(is_first, |b| inside = b.point);
        self.b.barrier();
        self.b.point = self.b.before_terminator(self.b.block_of(inside));
        self.store(op, pointer, &scalars)
    }

    fn built_in(&mut self, variable: spirv::GlobalVariable) -> Result<Values> {
        let types = self.scalar_types(variable.0, variable.pointer(&self.b).pointee)?;
        let b = &mut self.b;
        let built_in = variable.built_in(b).and_then(|name| BuiltIn::from_name(b.str(name)));
        let axes = |b: &mut Builder, read: fn(&mut Builder, _) -> Value| {
            spirula_dialects::gpu::Dimension::ALL.iter().map(|&axis| read(b, axis)).collect::<Values>()
        };
        let scalars = match built_in {
            Some(BuiltIn::GlobalInvocationId) => Some(axes(b, |b, axis| b.global_id(axis))),
            Some(BuiltIn::LocalInvocationId) => Some(axes(b, |b, axis| b.thread_id(axis))),
            Some(BuiltIn::WorkgroupId) => Some(axes(b, |b, axis| b.block_id(axis))),
            Some(BuiltIn::NumWorkgroups) => Some(axes(b, |b, axis| b.grid_dim(axis))),
            Some(BuiltIn::WorkgroupSize) => Some(b.block_size().into_iter().collect()),
            Some(BuiltIn::LocalInvocationIndex) => Some(Values::from_elem(b.linear_thread_id(), 1)),
            other => other.and_then(|built_in| self.subgroup.built_in(b, built_in)),
        };
        let fits = |scalars: &Values| scalars.len() == types.len() && types.iter().all(|&ty| self.b.is_integer(ty));
        let scalars = scalars
            .filter(fits)
            .ok_or_else(|| self.unsupported(variable.0, "inputs other than a compute shader's built-ins"))?;
        Ok(scalars.into_iter().zip(types).map(|(scalar, ty)| self.b.resize(scalar, ty, true)).collect())
    }

    /// The arguments of the entry point's function. Only an OpenCL kernel has any.
    pub(super) fn parameters(&mut self, function: spirv::Func, entry: &EntryPoint) -> Result<Vec<Raised>> {
        let op = function.0;
        let status = entry.status.iter().map(|status| status.binding);
        let mut bindings = entry.buffers.iter().map(|buffer| buffer.binding).chain(status);
        let mut members =
            entry.blocks.iter().filter(|block| block.place == Place::Arguments).flat_map(|block| &block.members);
        let mut arguments = Vec::new();
        for ty in self.b.signature(function).inputs.clone() {
            let pointee = spirv::pointee(&self.b, ty);
            let passed = match pointee {
                Some(_) => bindings.next().map(|binding| (Place::Buffer(binding), 0)),
                None => members.next().map(|member| (Place::Arguments, member.offset)),
            };
            let (place, offset) =
                passed.ok_or_else(|| self.b.op_error(op, "takes other arguments than it is launched with"))?;
            let ty = spirv::with_layout(&mut self.b, pointee.unwrap_or(ty)).unwrap_or(ty);
            let mut pointer =
                self.declare(Variable::Passed { place, is_constant: pointee.is_none() }, Layout::explicit(ty));
            pointer.offset = offset.into();
            arguments.push(if pointee.is_some() {
                Raised::Pointer(pointer.into())
            } else {
                Raised::Scalars(self.load(op, &pointer)?)
            });
        }
        Ok(arguments)
    }
}

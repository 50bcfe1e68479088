//! What a kernel takes, on any device.

use spirula_ir::{DYNAMIC, Module, Op, Result, Type};

use super::{Access, Binding, Buffer, Parameter, Quantity, Role, Scalar, ValueType};
use crate::{gpu, shapes, spirv};

/// The parameters of a kernel once its memrefs are flat.
///
/// A number or a vector is one parameter. A memref is its buffer, and then as `index` parameters its
/// offset, sizes and strides, as far as its type leaves them open.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KernelAbi {
    /// The kernel's name.
    pub name: String,
    /// The number of threads along each axis of a workgroup, if it is fixed.
    pub workgroup_size: Option<[u32; 3]>,
    /// The parameters, in order.
    pub parameters: Vec<Parameter>,
}

impl KernelAbi {
    /// Reads a `gpu.func` whose memrefs are not flat yet.
    pub fn of(m: &Module, kernel: impl Into<Op>) -> Result<Self> {
        let kernel = kernel.into();
        let name = m.symbol_text(kernel).to_owned();
        let mut abi = Self { name, workgroup_size: workgroup_size(m, kernel), parameters: Vec::new() };
        let arguments = &m.arguments(m.body(kernel))[..m.signature(kernel).inputs.len()];
        for (position, &argument) in arguments.iter().enumerate() {
            let binding = spirv::interface_var_abi(m, kernel, position)
                .map(|asked| Binding { set: asked.descriptor_set, binding: asked.binding });
            let ty = m.ty(argument);
            let access = if m.is_memref(ty) { Access::of(m, argument) } else { Access::default() };
            abi.add(m, kernel, position, ty, access, binding)?;
        }
        Ok(abi)
    }

    /// Reads a `gpu.launch_func` whose memrefs are not flat yet, for a kernel that is a binary.
    pub fn of_launch(m: &Module, launch: impl Into<Op>) -> Result<Self> {
        let launch = gpu::LaunchFunc(launch.into());
        let name = launch.kernel(m).last().map_or("", |&name| m.str(name)).to_owned();
        let mut abi = Self { name, workgroup_size: None, parameters: Vec::new() };
        for (position, argument) in launch.kernel_operands(m).into_iter().enumerate() {
            abi.add(m, launch.0, position, m.ty(argument), Access::READ_WRITE, None)?;
        }
        Ok(abi)
    }

    /// Each buffer parameter, with its position.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.parameters.iter().enumerate().filter_map(|(position, parameter)| match parameter {
            Parameter::Buffer(buffer) => Some((position, buffer)),
            Parameter::Scalar(_) => None,
        })
    }

    /// Each parameter that is passed by value, with its position.
    pub fn scalars(&self) -> impl Iterator<Item = (usize, &Scalar)> {
        self.parameters.iter().enumerate().filter_map(|(position, parameter)| match parameter {
            Parameter::Scalar(scalar) => Some((position, scalar)),
            Parameter::Buffer(_) => None,
        })
    }

    /// Appends the parameters of one argument.
    fn add(
        &mut self,
        m: &Module,
        op: Op,
        argument: usize,
        ty: Type,
        access: Access,
        binding: Option<Binding>,
    ) -> Result<()> {
        let refuse = || {
            m.op_error(op, format!("cannot pass {} to a kernel, as argument {argument}", m.show(ty)))
                .help("a kernel takes numbers, vectors of them, and ranked memrefs of either with strided layouts")
        };
        let Some(memref) = m.as_memref(ty) else {
            let ty = ValueType::of(m, ty).ok_or_else(refuse)?;
            self.parameters.push(Parameter::Scalar(Scalar { argument, role: Role::Value, ty, binding }));
            return Ok(());
        };
        let element = ValueType::of(m, memref.element).ok_or_else(refuse)?;
        let layout = shapes::strides(m, ty).ok_or_else(refuse)?;
        let position = self.parameters.len();
        let parts = shapes::kernel_parts(m, ty);
        let roles = parts.iter().filter_map(|part| match *part {
            shapes::Part::Offset => Some(Role::Offset),
            shapes::Part::Size(dimension) => Some(Role::Size(dimension)),
            shapes::Part::Stride(dimension) => Some(Role::Stride(dimension)),
            _ => None,
        });
        let quantity = |value: i64, role: Role| match roles.clone().position(|open| open == role) {
            Some(part) => Quantity::Parameter(position + 1 + part),
            None => Quantity::Static(value),
        };
        let each = |values: &[i64], role: fn(usize) -> Role| -> Vec<Quantity> {
            values.iter().enumerate().map(|(dimension, &value)| quantity(value, role(dimension))).collect()
        };
        // The strides that an identity layout leaves open follow from the sizes.
        let strides = Some(each(&layout.strides, Role::Stride))
            .filter(|strides| memref.layout.is_some() && !strides.contains(&Quantity::Static(DYNAMIC)));
        let (offset, sizes) = (quantity(layout.offset, Role::Offset), each(&memref.shape, Role::Size));
        self.parameters.push(Parameter::Buffer(Buffer { argument, element, offset, sizes, strides, access, binding }));
        let part = |role| Parameter::Scalar(Scalar { argument, role, ty: ValueType::INDEX, binding: None });
        self.parameters.extend(roles.map(part));
        Ok(())
    }
}

/// The workgroup size that a kernel's attributes fix.
pub fn workgroup_size(m: &Module, kernel: Op) -> Option<[u32; 3]> {
    let declared = spirv::entry_point_abi(m, kernel).and_then(|abi| abi.workgroup_size.clone());
    let size = match declared {
        Some(size) => [0, 1, 2].map(|axis| size.get(axis).map_or(1, |&threads| threads.into())),
        None => m.cast::<gpu::Func>(kernel)?.block_size(m)?,
    };
    let [x, y, z] = size.map(|threads| u32::try_from(threads).ok().filter(|&threads| threads > 0));
    Some([x?, y?, z?])
}

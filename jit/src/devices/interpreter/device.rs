//! The interpreter as a [`Device`], for kernels whose caller is compiled code or Rust.

use std::ops::Range;
use std::rc::Rc;

use spirula_dialects::abi::{Buffer, Parameter, Quantity, Role};
use spirula_dialects::gpu;
use spirula_ir::prelude::*;
use spirula_lowering::from_spirv::RaiseOptions;
use spirula_lowering::kernels;

use super::allocation::Allocation;
use super::datum::Datum;
use super::entry::Interpreted;
use super::kernels::Grid;
use super::machine::Machine;
use super::views::{Element, View};
use crate::data::{Signature, join_overlapping, row_major};
use crate::devices::binaries::{foreign, raising};
use crate::runtime::{Device, HostExecutor, HostProgram, KernelInfo, Launch, Options, Program};

/// The `interpreter` device. With a [`Runner`](crate::Runner) it runs the host code too.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interpreter;

// SAFETY: it tests every access against the host addresses that the launch lends it.
unsafe impl Device for Interpreter {
    fn description(&self) -> String {
        "op by op; finds races, divergent barriers, uninitialized reads, uses after free and poison".into()
    }

    fn load(&self, mut module: Module, options: &Options) -> crate::Result<Box<dyn Program>> {
        if foreign::is_in(&module) {
            return raising::load_on(
                Interpreter,
                RaiseOptions { for_interpreter: true, ..RaiseOptions::default() },
                module,
                options,
            );
        }
        super::raise(&mut module);
        let functions = kernels::list(&module, module.root());
        let infos = functions.iter().map(|&kernel| KernelInfo::of(&module, kernel)).collect::<Result<_>>();
        let infos = infos.map_err(|error| module.report(error))?;
        Ok(Box::new(Kernels { module, functions, infos, options: options.clone() }))
    }

    fn host_executor(&self) -> Option<&dyn HostExecutor> {
        Some(self)
    }
}

impl HostExecutor for Interpreter {
    fn load(&self, mut module: Module, entry: Op, options: &Options) -> crate::Result<Box<dyn HostProgram>> {
        let signature = Signature::of(&module, entry).map_err(|error| module.report(error))?;
        super::raise(&mut module);
        Ok(Box::new(Interpreted { module, entry, signature, options: options.clone() }))
    }
}

struct Kernels {
    module: Module,
    functions: Vec<gpu::Func>,
    infos: Vec<KernelInfo>,
    options: Options,
}

impl Program for Kernels {
    fn kernels(&self) -> &[KernelInfo] {
        &self.infos
    }

    unsafe fn run(&self, launch: &Launch) -> crate::Result<()> {
        let (m, kernel) = (&self.module, self.functions[launch.kernel]);
        let given = Given { m, kernel, info: &self.infos[launch.kernel], words: launch.words };
        let grid = Grid::new(launch.grid, launch.block, launch.shared_bytes);
        // SAFETY: the caller vouches for the buffers, and the arguments do not outlive this call.
        let arguments = unsafe { given.arguments() };
        let ran = arguments.and_then(|arguments| {
            let mut machine = Machine::new(m, &self.options, launch.cancel);
            let outcome = machine.run_kernel(kernel.0, kernel, grid, &arguments);
            machine.conclude(outcome)
        });
        ran.map_err(|error| m.report(error.or_kind(spirula_ir::ErrorKind::Fault)))
    }
}

/// The flattened arguments of a launch.
struct Given<'a> {
    m: &'a Module,
    kernel: gpu::Func,
    info: &'a KernelInfo,
    words: &'a [u64],
}

impl Given<'_> {
    fn word(&self, parameter: usize) -> i64 {
        self.words[self.info.words_of(parameter).start] as i64
    }

    fn quantities(&self, quantities: &[Quantity]) -> Ints {
        let value = |quantity: &Quantity| match *quantity {
            Quantity::Static(value) => value,
            Quantity::Parameter(parameter) => self.word(parameter),
        };
        quantities.iter().map(value).collect()
    }

    /// From a buffer's address to the end of what the kernel may touch.
    fn addresses(&self, parameter: usize, buffer: &Buffer) -> Range<usize> {
        let start = self.word(parameter) as usize;
        start..start + buffer.extent(|index| self.word(index)).map_or(0, |extent| extent.end as usize)
    }

    /// The arguments as the kernel declares them.
    ///
    /// # Safety
    ///
    /// As for [`Program::run`], for as long as the result lives.
    unsafe fn arguments(&self) -> Result<Vec<Datum>> {
        let (m, types) = (self.m, &self.m.signature(self.kernel).inputs);
        // Buffers that overlap share an allocation, so that a race through two of them is seen.
        let ranges =
            join_overlapping(self.info.abi.buffers().map(|(parameter, buffer)| self.addresses(parameter, buffer)));
        let unit = self.info.abi.buffers().map(|(_, buffer)| buffer.element.scalar.bytes() as usize).min().unwrap_or(1);
        // SAFETY: the caller's promise.
        let lent: Vec<_> =
            ranges.into_iter().map(|range| Rc::new(unsafe { Allocation::lent(self.kernel.0, range, unit) })).collect();

        let mut arguments = Vec::new();
        for (position, parameter) in self.info.abi.parameters.iter().enumerate() {
            let ty = types[parameter.argument()];
            match parameter {
                Parameter::Buffer(buffer) => {
                    let address = self.word(position) as usize;
                    let allocation = lent[lent.partition_point(|it| it.address <= address) - 1].clone();
                    let (offset, sizes) = (self.quantities(&[buffer.offset])[0], self.quantities(&buffer.sizes));
                    let strides =
                        buffer.strides.as_ref().map_or_else(|| row_major(&sizes), |strides| self.quantities(strides));
                    let (base, element) = (address - allocation.address, Element::of(m, self.kernel.0, ty)?);
                    arguments.push(View { allocation, base, element, offset, sizes, strides }.into());
                }
                Parameter::Scalar(scalar) if scalar.role == Role::Value => {
                    arguments.push(Datum::of_words(m, ty, scalar.ty.scalar, &self.words[self.info.words_of(position)]));
                }
                Parameter::Scalar(_) => {}
            }
        }
        Ok(arguments)
    }
}

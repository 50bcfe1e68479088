//! Launches of kernels that are SPIR-V binaries. The device raises each to a kernel, which a machine of its own runs.

use std::rc::Rc;
use std::time::Instant;

use spirula_dialects::abi::{Parameter, Role};
use spirula_dialects::gpu;
use spirula_dialects::shapes::Part;
use spirula_ir::prelude::*;

use super::accesses::lane_offsets;
use super::kernels::Grid;
use super::machine::Machine;
use crate::runtime::{KernelInfo, Launch, Launcher};

impl Machine<'_> {
    /// Runs the launch `op`, whose kernel is no `gpu.func`.
    pub(super) fn launch_binary(&mut self, op: gpu::LaunchFunc, grid: &Grid) -> Result<()> {
        let (m, started) = (self.m, Instant::now());
        ensure!(m, op, self.grid.is_none(), "cannot launch a kernel from a kernel");
        let launcher = match self.binaries.clone() {
            Some(launcher) => launcher,
            None => Rc::new(Launcher::load(m.clone(), self.options).map_err(|error| self.pass_on(op.0, error))?),
        };
        self.binaries = Some(launcher.clone());
        let kernel = launcher.find(m, op).ok_or_else(|| m.op_error(op, "has no gpu.func or SPIR-V to interpret"))?;
        let words = self.flat_arguments(op, &launcher.kernels()[kernel])?;
        let Grid { groups, block, shared_bytes, .. } = *grid;
        let cancel = self.environment.cancel.as_ref();
        let launch = Launch { kernel, grid: groups, block, shared_bytes, words: &words, bindings: &[], cancel };
        // SAFETY: the words follow the kernel's description, and each buffer lies in a live allocation of ours.
        let ran = unsafe { launcher.run(launch, &[], self.environment.budget.clone()) };
        self.kernel_time += started.elapsed();
        ran.map_err(|error| self.pass_on(op.0, error))
    }

    /// Ends the run with an error of a binary. One with no place of its own gets that of `op`.
    fn pass_on(&mut self, op: Op, error: Error) -> Diagnostic {
        let placed = error.clone().at(self.m.loc(op));
        self.binary_error = error.position().is_some().then_some(error);
        placed
    }

    /// The words of a launch. Nothing tells what a binary writes, so all of each memref counts as written.
    fn flat_arguments(&self, op: gpu::LaunchFunc, kernel: &KernelInfo) -> Result<Vec<u64>> {
        let (m, operands, mut words) = (self.m, op.kernel_operands(self.m), vec![0; kernel.word_count()]);
        for (position, parameter) in kernel.abi.parameters.iter().enumerate() {
            let (operand, words) = (operands[parameter.argument()], &mut words[kernel.words_of(position)]);
            let part = match parameter {
                Parameter::Buffer(_) => Part::Buffer,
                Parameter::Scalar(scalar) => match scalar.role {
                    Role::Offset => Part::Offset,
                    Role::Size(dim) => Part::Size(dim),
                    Role::Stride(dim) => Part::Stride(dim),
                    Role::Value => {
                        self.pack(op.0, operand, scalar.ty.scalar.bytes() as usize, bytemuck::cast_slice_mut(words))?;
                        continue;
                    }
                },
            };
            let view = self.view(op.0, operand)?;
            if part == Part::Buffer {
                ensure!(m, op, view.is_within_allocation(), "passes a memref that reaches outside its allocation");
                self.hand_over(op.0, &view, true, false)?;
            }
            words[0] = view.word(part);
        }
        Ok(words)
    }

    /// Lays out a number or a vector as it would lie in memory.
    fn pack(&self, op: Op, value: Value, lane_bytes: usize, bytes: &mut [u8]) -> Result<()> {
        let lanes = self.get(value).lanes();
        for (&offset, &lane) in lane_offsets(self.m, self.m.ty(value)).iter().zip(lanes) {
            let bits = self.defined(op, lane, "a kernel that is a binary")?.to_le_bytes();
            bytes[offset as usize * lane_bytes..][..lane_bytes].copy_from_slice(&bits[..lane_bytes]);
        }
        Ok(())
    }
}

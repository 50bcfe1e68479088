//! Kernels as machine code, on the processor's threads and SIMD lanes.

mod specializer;

use smallvec::SmallVec;
use spirula_dialects::gpu::{self, MAX_GRID_SIZE, MAX_WORKGROUP_THREADS};
use spirula_dialects::rt;
use spirula_ir::{ErrorKind, Module, Type};
use spirula_lowering::cpu::CpuTarget;
use spirula_lowering::{kernels, pipeline};

use self::specializer::Specializer;
use super::binaries::{foreign, raising};
use crate::Result;
use crate::codegen::{self, Request};
use crate::runtime::{Call, Code, Device, KernelInfo, Launch, Options, Program, check_declared_size, pool, processor};

/// The `cpu` device, which needs no driver.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cpu;

// SAFETY: its kernels are described by `KernelInfo::of`, and run checked on host addresses.
unsafe impl Device for Cpu {
    fn description(&self) -> String {
        let (arch, threads, level) = (std::env::consts::ARCH, pool::available_threads(), processor::cpu_level());
        let bits = CpuTarget::new(level).vector_bits;
        format!("{arch} machine code, on {threads} threads with {bits}-bit vectors ({level})")
    }

    fn load(&self, mut module: Module, options: &Options) -> Result<Box<dyn Program>> {
        if foreign::is_in(&module) {
            return raising::load_on(Cpu, Default::default(), module, options);
        }
        let (root, m) = (module.root(), &mut module);
        kernels::keep_kernels(m, root);
        let functions = kernels::list(m, root);
        if options.subgroup_size != rt::DEFAULT_SUBGROUP_SIZE {
            let size = m.int_attr(Type::I32, options.subgroup_size);
            functions.iter().for_each(|&kernel| m.set_attr(kernel, rt::SUBGROUP_SIZE, size));
        }
        let promises = functions.iter().map(|&kernel| Promise::of(m, kernel)).collect();
        let kernels = functions.iter().map(|&kernel| KernelInfo::of(m, kernel).map_err(|error| m.report(error)));
        let kernels = kernels.collect::<Result<_>>()?;
        let specializer = Specializer::of(m, &functions);
        Ok(Box::new(Compiled { kernels, promises, specializer, code: compile(module, options)? }))
    }
}

/// Compiles a module of kernels, each of which becomes an entry.
fn compile(mut module: Module, options: &Options) -> Result<Code> {
    let (root, m) = (module.root(), &mut module);
    let entries = pipeline::cpu::lower_kernels(m, root, &options.for_lowering(), &options.trace)
        .map_err(|error| m.report(error))?;
    codegen::compile(module, Request { entries: &entries, runs_once: false, launcher: None, options })
}

/// The sizes that a kernel's code is specialized on, and so must be launched with.
struct Promise {
    grid: Option<[u64; 3]>,
    block: Option<[u64; 3]>,
}

impl Promise {
    fn of(m: &Module, kernel: gpu::Func) -> Self {
        let unsigned = |sizes: [i64; 3]| sizes.map(i64::cast_unsigned);
        Self { grid: kernel.grid_size(m).map(unsigned), block: kernel.block_size(m).map(unsigned) }
    }

    fn check(&self, launch: &Launch) -> Result<(), String> {
        check_declared_size("grid", self.grid, launch.grid)?;
        check_declared_size("block", self.block, launch.block)?;
        if let Some(groups) = launch.grid.into_iter().find(|&groups| groups > MAX_GRID_SIZE as u64) {
            return Err(format!("is launched with {groups} blocks along an axis, where the limit is {MAX_GRID_SIZE}"));
        }
        let product = |sizes: [u64; 3], start: u64| sizes.into_iter().fold(start, u64::saturating_mul);
        let threads = product(launch.block, 1);
        if threads > MAX_WORKGROUP_THREADS as u64 {
            return Err(format!(
                "is launched with {threads} threads in a block, where the limit is {MAX_WORKGROUP_THREADS}"
            ));
        }
        if product(launch.grid, threads) > i64::MAX as u64 {
            return Err("is launched with more threads than an index can count".into());
        }
        Ok(())
    }
}

struct Compiled {
    kernels: Vec<KernelInfo>,
    promises: Vec<Promise>,
    specializer: Option<Specializer>,
    code: Code,
}

impl Program for Compiled {
    fn kernels(&self) -> &[KernelInfo] {
        &self.kernels
    }

    unsafe fn run(&self, launch: &Launch) -> Result<()> {
        let refusal = |reason: &str| {
            ErrorKind::InvalidArgument.error(format!("the kernel '{}' {reason}", self.kernels[launch.kernel].name))
        };
        self.promises[launch.kernel].check(launch).map_err(|reason| refusal(&reason))?;
        let mut words: SmallVec<[u64; 32]> = SmallVec::new();
        for part in [&launch.grid, &launch.block, launch.words, &[launch.shared_bytes]] {
            words.extend_from_slice(part);
        }
        let specialized = self.specializer.as_ref().and_then(|it| it.code_for(launch, &self.code.options));
        let (code, entry) = match specialized {
            Some(code) => (code, &code.entries[0]),
            None => (&self.code, &self.code.entries[launch.kernel]),
        };
        if words.len() != entry.argument_words {
            return Err(refusal("has an argument that cannot be passed to it"));
        }
        // SAFETY: the sizes are those that the code counts on, and the caller vouches for the rest.
        unsafe { Call::new(code, &[], launch.cancel).run(entry, &mut words, &[], Some(launch.block)) }
    }
}

//! Compiles a CPU kernel again for a workgroup size that only its launches tell.
//!
//! Knowing the size, the lowering can lay a workgroup out on whole registers and remove most bounds
//! checks, which makes many kernels several times as fast.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use spirula_dialects::{gpu, memref};
use spirula_ir::{Module, Op, Type};
use spirula_lowering::kernels;

use crate::runtime::{Code, Launch, Options};

/// A kernel runs this many threads with its general code before more is compiled.
const THREADS_WORTH_COMPILING: u64 = 4096;
/// Bounds the work that a program with ever new sizes can cause.
const MAX_SIZES: usize = 8;

pub(super) struct Specializer {
    /// The kernels before lowering.
    module: Module,
    /// For each kernel whose workgroup size is open.
    kernels: Vec<Option<OpenKernel>>,
}

struct OpenKernel {
    /// The kernel, and what it reaches.
    symbols: Vec<Op>,
    general_threads: AtomicU64,
    /// Filled from the front.
    variants: [OnceLock<Box<Variant>>; MAX_SIZES],
}

struct Variant {
    block: [u64; 3],
    /// `None` if it could not be compiled, which leaves the general code.
    code: Option<Code>,
}

impl Specializer {
    /// Gives `None` if no kernel would gain, or if copies of them would not share their globals.
    pub(super) fn of(m: &Module, functions: &[gpu::Func]) -> Option<Self> {
        let is_open = |function: &gpu::Func| function.block_size(m).is_none();
        let keeps_state = |global: &memref::Global| {
            !global.constant(m) && gpu::AddressSpace::of(m, global.ty(m)) != gpu::AddressSpace::Workgroup
        };
        if !functions.iter().any(is_open) || m.find_all(m.root()).iter().any(keeps_state) {
            return None;
        }
        let open = |symbols| OpenKernel { symbols, general_threads: 0.into(), variants: Default::default() };
        let kernels = functions.iter().zip(kernels::with_symbols(m, functions));
        let kernels = kernels.map(|(function, symbols)| is_open(function).then(|| open(symbols)));
        Some(Self { module: m.clone(), kernels: kernels.collect() })
    }

    /// The code whose only entry is the launch's kernel for its workgroup size, which must be valid.
    pub(super) fn code_for(&self, launch: &Launch, options: &Options) -> Option<&Code> {
        let kernel = self.kernels[launch.kernel].as_ref().filter(|_| options.optimization >= 2)?;
        let threads = launch.grid.iter().chain(&launch.block).product::<u64>().min(THREADS_WORTH_COMPILING);
        for slot in &kernel.variants {
            if slot.get().is_none()
                && kernel.general_threads.fetch_add(threads, Ordering::Relaxed) + threads < THREADS_WORTH_COMPILING
            {
                return None;
            }
            let variant = slot.get_or_init(|| {
                kernel.general_threads.store(0, Ordering::Relaxed);
                Box::new(Variant { block: launch.block, code: self.compile(&kernel.symbols, launch.block, options) })
            });
            if variant.block == launch.block {
                return variant.code.as_ref();
            }
        }
        None
    }

    fn compile(&self, symbols: &[Op], block: [u64; 3], options: &Options) -> Option<Code> {
        let mut module = self.module.extract(symbols);
        let function = kernels::list(&module, module.root())[0];
        let sizes = module.dense_array(Type::I32, &block.map(u64::cast_signed));
        module.set_attr(function, gpu::KNOWN_BLOCK_SIZE, sizes);
        super::compile(module, options).ok()
    }
}

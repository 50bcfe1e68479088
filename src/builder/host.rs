//! Functions that run on the host: they give results, call, allocate and launch.

use std::cell::RefCell;

use spirula_dialects::arith::ArithBuild;
use spirula_dialects::func::{self, FuncBuild};
use spirula_dialects::gpu::{self, GpuBuild};
use spirula_dialects::memref::MemRefBuild;
use spirula_ir::{DYNAMIC, Point, SymbolTable, Types, Values};

use super::control::values_of;
use super::{Body, Buf, Carried, Element, Indices, KERNELS};

/// The host function that is being built. All that a [`Body`] has works in it too.
pub struct Host {
    pub(super) body: Body,
    pub(super) results: RefCell<Values>,
}

impl std::ops::Deref for Host {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.body
    }
}

impl Host {
    /// Gives `values` as the next results. This does not end the function, and must be outside its loops and branches.
    pub fn result<'k>(&'k self, values: impl Carried<'k>) {
        self.results.borrow_mut().extend(values_of(values));
    }

    /// Calls a function of the module, which may be this one or a later one. A name that the module never defines
    /// stands for one of the engine's `Symbols`.
    ///
    /// # Panics
    /// If a result is a tensor, and the callee is not finished yet.
    #[track_caller]
    pub fn call<'k, R: Carried<'k>>(&'k self, name: &str, arguments: impl Carried<'k>) -> R {
        let arguments = values_of(arguments);
        let mut results = self.build(|b| {
            let (symbol, mut expected) = (b.name(name), Vec::new());
            let callee = SymbolTable::new(b, b.root()).get(symbol).and_then(|op| b.cast::<func::Func>(op));
            R::append_types(b, &mut expected);
            let known = |position: usize| callee.and_then(|callee| b.signature(callee).results.get(position).copied());
            let types = expected.iter().enumerate().map(|(position, ty)| ty.or_else(|| known(position)));
            let types: Types =
                types.collect::<Option<_>>().expect("a function that gives a tensor comes before its callers");
            if callee.is_none() {
                b.at(Point::Before(self.function), |b| b.declare_function(name, &b.types_of(&arguments), &types));
            }
            func::Call::build(b, &arguments, symbol, &types).results(b)
        });
        R::take_from(self, &mut results)
    }

    /// Launches `groups` workgroups of a kernel that was added before this function. `groups` is a count, or an array
    /// of up to three.
    ///
    /// # Panics
    /// If the module has no such kernel yet.
    #[track_caller]
    pub fn launch<'k, const AXES: usize>(
        &'k self,
        kernel: &str,
        groups: impl Indices<'k, AXES>,
        arguments: impl Carried<'k>,
    ) {
        const { assert!(AXES <= 3, "a launch has three axes") };
        let (groups, arguments) = (values_of(groups.into_indices(self)), values_of(arguments));
        self.build(|b| {
            let path = [b.name(KERNELS), b.name(kernel)];
            let found = path.iter().try_fold(b.root(), |table, &name| SymbolTable::new(b, table).get(name));
            let block = found.and_then(|found| gpu::Func(found).block_size(b));
            let block = block.unwrap_or_else(|| panic!("the module has no kernel '{kernel}' yet"));
            let grid = [0, 1, 2].map(|axis| groups.get(axis).copied().unwrap_or_else(|| b.const_index(1)));
            let block = block.map(|threads| b.const_index(threads));
            b.launch_func(path, grid, block, &arguments);
        });
    }

    /// A new array with no defined contents. It lasts until it is freed, or until the engine's call ends.
    #[track_caller]
    pub fn alloc<'k, T: Element, const RANK: usize>(&'k self, sizes: impl Indices<'k, RANK>) -> Buf<'k, T, RANK> {
        let sizes = values_of(sizes.into_indices(self));
        self.memref(|b| {
            let ty = b.memref_type(&[DYNAMIC; RANK], T::TYPE, None, None);
            b.alloc(ty, &sizes)
        })
    }

    /// Frees an array that came from [`Self::alloc`].
    #[track_caller]
    pub fn free<'k, T: Element, const RANK: usize>(&'k self, array: Buf<'k, T, RANK>) {
        self.build(|b| b.dealloc(values_of(array)[0]));
    }
}

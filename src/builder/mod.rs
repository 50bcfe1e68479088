//! Kernels written in Rust, with no MLIR text.
//!
//! A [`Val`] stands for a number in the kernel, and its operators add ops. Rust checks their types,
//! and a fault at run time names the Rust line that built the op.
//!
//! ```
//! use spirula::builder::{ModuleBuilder, X};
//!
//! let module = ModuleBuilder::new().kernel("row_sums", [64, 1, 1], |k| {
//!     let (matrix, sums) = (k.array::<f32, 2>(), k.buffer::<f32>());
//!     let row = k.global_id(X);
//!     k.when(row.lt(sums.len()), || {
//!         let sum = k.fold(0, matrix.size(1), k.constant(0.0), |column, sum| sum + matrix.get([row, column]));
//!         sums.set(row, sum);
//!     });
//! });
//! let spirv = spirula::compile_module(module.finish(), &Default::default())?;
//! assert!(spirv.entry_point("row_sums").is_some());
//! # Ok::<(), spirula::Error>(())
//! ```
//!
//! Mixing types does not compile:
//!
//! ```compile_fail,E0277
//! spirula::builder::ModuleBuilder::new().kernel("mixed", [1, 1, 1], |k| {
//!     let _ = k.constant(1.0f32) + k.constant(1i32);
//! });
//! ```

mod control;
mod functions;
mod memory;
mod numbers;
mod value;
mod workgroup;

use std::cell::RefCell;
use std::panic::Location;

use spirula_dialects::cf;
pub use spirula_dialects::gpu::Dimension::{self as Axis, X, Y, Z};
use spirula_dialects::gpu::{self, GpuBuild};
use spirula_ir::{Builder, Loc, Module, Point, Type, Value};

pub use self::control::Carried;
pub use self::memory::{Buf, Indices};
pub use self::numbers::{Bits, Element, Float, Integer, Number, Signed};
pub use self::value::{IntoVal, Val};

/// Collects kernels into a module.
#[must_use]
pub struct ModuleBuilder {
    module: Module,
    kernels: gpu::GpuModule,
}

impl Default for ModuleBuilder {
    fn default() -> Self {
        let mut module = Module::new(spirula_dialects::registry());
        let (name, end) = (module.name("kernels"), Point::End(module.body(module.root())));
        let kernels = Builder::new(&mut module, end, Loc::UNKNOWN).gpu_module(name);
        ModuleBuilder { module, kernels }
    }
}

impl ModuleBuilder {
    /// A module with no kernels.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kernel whose workgroups have `block` threads along x, y and z. It takes the arguments
    /// that `body` asks for, in that order.
    #[track_caller]
    pub fn kernel(mut self, name: &str, block: [u32; 3], body: impl FnOnce(&Kernel)) -> Self {
        let m = &mut self.module;
        let (name, end, loc) = (m.name(name), Point::End(m.body(self.kernels)), caller(m));
        let function = Builder::new(m, end, loc).kernel(name, &[]);
        let sizes = m.dense_array(Type::I32, &block.map(|threads| threads.cast_signed().into()));
        m.set_attr(function, gpu::KNOWN_BLOCK_SIZE, sizes);
        let point = Point::End(m.body(function));
        let kernel = Kernel { state: RefCell::new(State { module: self.module, point }), function };
        body(&kernel);
        kernel.build(|b| gpu::Return::build(b, &[]));
        ModuleBuilder { module: kernel.state.into_inner().module, ..self }
    }

    /// The module, for [`compile_module`](crate::compile_module) or `Kernels::new`. They verify it,
    /// and refuse a value that was carried out of its loop or branch through a captured variable.
    pub fn finish(self) -> Module {
        self.module
    }
}

/// The Rust line that is building an op.
#[track_caller]
fn caller(m: &mut Module) -> Loc {
    let place = Location::caller();
    m.file_loc(place.file(), place.line(), place.column())
}

struct State {
    module: Module,
    point: Point,
}

/// The kernel that is being built. Each thread of a launch runs it once.
pub struct Kernel {
    /// Borrowed only while one op is built, and so never while the body of a loop or branch is.
    state: RefCell<State>,
    function: gpu::Func,
}

impl Kernel {
    #[track_caller]
    fn build<T>(&self, build: impl FnOnce(&mut Builder) -> T) -> T {
        let State { module, point } = &mut *self.state.borrow_mut();
        let loc = caller(module);
        build(&mut Builder::new(module, *point, loc))
    }

    #[track_caller]
    fn value<T>(&self, build: impl FnOnce(&mut Builder) -> Value) -> Val<'_, T> {
        Val::new(self, self.build(build))
    }

    fn add_argument(&self, b: &mut Builder, ty: Type) -> Value {
        let (mut inputs, body, loc) = (b.signature(self.function).inputs.clone(), b.body(self.function), b.loc);
        let argument = b.insert_argument(body, inputs.len(), ty, loc);
        inputs.push(ty);
        b.set_signature(self.function, &inputs, &[]);
        argument
    }

    /// Takes a number as the next argument.
    #[track_caller]
    pub fn scalar<T: Element>(&self) -> Val<'_, T> {
        self.value(|b| self.add_argument(b, T::TYPE))
    }

    /// A constant. Most methods also take a plain Rust number where they take a value.
    #[track_caller]
    pub fn constant<T: Element>(&self, value: T) -> Val<'_, T> {
        value.into_val(self)
    }

    /// The thread's position in the whole launch.
    #[track_caller]
    pub fn global_id(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.global_id(axis))
    }

    /// The thread's position in its workgroup.
    #[track_caller]
    pub fn thread_id(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.thread_id(axis))
    }

    /// The workgroup's position in the launch.
    #[track_caller]
    pub fn block_id(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.block_id(axis))
    }

    /// The number of threads in a workgroup.
    #[track_caller]
    pub fn block_dim(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.block_dim(axis))
    }

    /// The number of workgroups in the launch.
    #[track_caller]
    pub fn grid_dim(&self, axis: Axis) -> Val<'_, usize> {
        self.value(|b| b.grid_dim(axis))
    }

    /// Prints values by a format of C's `printf`, such as `"x[%d] = %f\n"`.
    #[track_caller]
    pub fn print<'k>(&'k self, format: &str, values: impl Carried<'k>) {
        self.build(|b| {
            let format = b.name(format);
            gpu::Printf::build(b, &control::values_of(values), format);
        });
    }

    /// Fails the launch with `message` unless `condition` holds.
    #[track_caller]
    pub fn assert<'k>(&'k self, condition: Val<'k, bool>, message: &str) {
        let condition = condition.into_val(self).value;
        self.build(|b| {
            let message = b.name(message);
            cf::Assert::build(b, condition, message);
        });
    }

    /// A value from ops of any dialect, which `build` makes from [raw](Val::raw) values.
    ///
    /// # Panics
    /// If the value is no `T`, or if `build` calls this kernel or computes with a [`Val`].
    #[track_caller]
    pub fn raw<T: Element>(&self, build: impl FnOnce(&mut Builder) -> Value) -> Val<'_, T> {
        let value = self.build(build);
        let m = &self.state.borrow().module;
        assert!(m.ty(value) == T::TYPE, "the value is '{}', not '{}'", m.show(m.ty(value)), m.show(T::TYPE));
        Val::new(self, value)
    }
}

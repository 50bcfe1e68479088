//! Kernels and host functions written in Rust, with no MLIR text.
//!
//! A [`Val`] stands for a number in the program, and its operators add ops. Rust checks their types,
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

mod collectives;
mod control;
mod functions;
mod host;
mod kernel;
mod memory;
mod numbers;
mod tensors;
mod value;
mod views;

use std::cell::RefCell;
use std::panic::Location;

pub use spirula_dialects::gpu::Dimension::{self as Axis, X, Y, Z};
use spirula_dialects::gpu::{self, GpuBuild};
use spirula_dialects::{cf, func};
use spirula_ir::{Builder, Loc, Module, Op, Point, SymbolTable, Type, Value};

pub use self::control::Carried;
pub use self::host::Host;
pub use self::kernel::Kernel;
pub use self::memory::{Buf, Indices};
pub use self::numbers::{Bf16, Bits, Element, F16, Float, Integer, Number, Signed};
pub use self::tensors::{Size, Tensor};
pub use self::value::{IntoVal, Val};
pub use self::views::{AnyStrides, Layout, RowMajor, Strided};

/// The name of the `gpu.module`.
const KERNELS: &str = "kernels";

/// Collects kernels and host functions into a module.
#[must_use]
pub struct ModuleBuilder {
    module: Module,
    /// Made for the first kernel.
    kernels: Option<gpu::GpuModule>,
}

impl Default for ModuleBuilder {
    fn default() -> Self {
        ModuleBuilder { module: Module::new(spirula_dialects::registry()), kernels: None }
    }
}

impl ModuleBuilder {
    /// An empty module.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kernel whose workgroups have `block` threads along x, y and z. It takes the arguments
    /// that `body` asks for, in that order.
    #[track_caller]
    pub fn kernel(mut self, name: &str, block: [u32; 3], body: impl FnOnce(&Kernel)) -> Self {
        let m = &mut self.module;
        let kernels = *self.kernels.get_or_insert_with(|| {
            let (name, end) = (m.name(KERNELS), Point::End(m.body(m.root())));
            Builder::new(m, end, Loc::UNKNOWN).gpu_module(name)
        });
        let (name, end, loc) = (m.name(name), Point::End(m.body(kernels)), caller(m));
        let function = Builder::new(m, end, loc).kernel(name, &[]);
        let sizes = m.dense_array(Type::I32, &block.map(|threads| threads.cast_signed().into()));
        m.set_attr(function, gpu::KNOWN_BLOCK_SIZE, sizes);
        let kernel = Kernel(Body::of(self.module, function.0));
        body(&kernel);
        kernel.build(|b| gpu::Return::build(b, &[]));
        ModuleBuilder { module: kernel.0.state.into_inner().module, ..self }
    }

    /// Adds a public host function. It takes the arguments that `body` asks for, and gives the results that it names,
    /// each in that order.
    #[track_caller]
    pub fn function(mut self, name: &str, body: impl FnOnce(&Host)) -> Self {
        let m = &mut self.module;
        let (name, ty, end, loc) = (m.name(name), m.function_type(&[], &[]), Point::End(m.body(m.root())), caller(m));
        // An earlier call has declared it. The verifier compares that call with the definition.
        if let Some(declared) =
            SymbolTable::new(m, m.root()).get(name).filter(|&op| m.is::<func::Func>(op) && !m.has_body(op))
        {
            m.erase(declared);
        }
        let function = func::Func::build(&mut Builder::new(m, end, loc), name, ty);
        m.append_block(function.body(m), &[]);
        let host = Host { body: Body::of(self.module, function.0), results: RefCell::default() };
        body(&host);
        host.build(|b| {
            let results = host.results.take();
            let (inputs, types) = (b.signature(function).inputs.clone(), b.types_of(&results));
            b.set_signature(function, &inputs, &types);
            func::Return::build(b, &results);
        });
        ModuleBuilder { module: host.body.state.into_inner().module, ..self }
    }

    /// The module, for [`compile_module`](crate::compile_module), `Kernels::new` or `Engine::new`. They verify it,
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

/// What a [`Kernel`] and a [`Host`] function have in common: arguments, numbers, branches and loops.
pub struct Body {
    /// Borrowed only while one op is built, and so never while the body of a loop or branch is.
    state: RefCell<State>,
    function: Op,
}

impl Body {
    fn of(module: Module, function: Op) -> Body {
        let point = Point::End(module.body(function));
        Body { state: RefCell::new(State { module, point }), function }
    }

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

    /// Prints values by a format of C's `printf`, such as `"x[%d] = %f\n"`.
    #[track_caller]
    pub fn print<'k>(&'k self, format: &str, values: impl Carried<'k>) {
        self.build(|b| {
            let format = b.name(format);
            gpu::Printf::build(b, &control::values_of(values), format);
        });
    }

    /// Fails the launch or the call with `message` unless `condition` holds.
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
    /// If the value is no `T`, or if `build` calls this body or computes with a [`Val`].
    #[track_caller]
    pub fn raw<T: Element>(&self, build: impl FnOnce(&mut Builder) -> Value) -> Val<'_, T> {
        let value = self.build(build);
        let m = &self.state.borrow().module;
        assert!(m.ty(value) == T::TYPE, "the value is '{}', not '{}'", m.show(m.ty(value)), m.show(T::TYPE));
        Val::new(self, value)
    }
}

//! Building functions and calls.

use spirula_ir::prelude::*;

use super::{Call, Func, Return};

/// Builds the ops of `func`.
pub trait FuncBuild: Sized {
    /// A private function with no body.
    fn declare_function(&mut self, name: &str, inputs: &[Type], results: &[Type]) -> Func;

    /// A public function. `body` gets the arguments, and gives the values to return.
    fn function(
        &mut self,
        name: &str,
        inputs: &[Type],
        results: &[Type],
        body: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Func;

    /// Calls a function of the same symbol table, and returns its results.
    fn call(&mut self, callee: Func, arguments: &[Value]) -> ValueRange;
}

impl FuncBuild for Builder<'_> {
    fn declare_function(&mut self, name: &str, inputs: &[Type], results: &[Type]) -> Func {
        let function = without_body(self, name, inputs, results);
        self.set_private(function);
        function
    }

    fn function(
        &mut self,
        name: &str,
        inputs: &[Type],
        results: &[Type],
        body: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Func {
        let function = without_body(self, name, inputs, results);
        let region = function.body(self);
        self.fill_region(region, inputs, |b, arguments| {
            let returned = body(b, arguments);
            Return::build(b, &returned);
        });
        function
    }

    fn call(&mut self, callee: Func, arguments: &[Value]) -> ValueRange {
        let (name, results) = (callee.sym_name(self), self.signature(callee).results.clone());
        Call::build(self, arguments, name, &results).results(self)
    }
}

fn without_body(b: &mut Builder, name: &str, inputs: &[Type], results: &[Type]) -> Func {
    let (name, ty) = (b.name(name), b.function_type(inputs, results));
    Func::build(b, name, ty)
}

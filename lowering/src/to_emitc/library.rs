//! The headers and the few helper functions that converted code calls.

use std::collections::BTreeSet;

use spirula_dialects::emitc;
use spirula_dialects::eval::{FloatOp, Function, Operation};
use spirula_ir::prelude::*;

/// A C++ function that generated code may call.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Callee {
    pub name: &'static str,
    pub headers: &'static [&'static str],
    /// Its definition, unless a header has it.
    pub definition: &'static str,
}

impl Callee {
    pub const fn standard(name: &'static str, headers: &'static [&'static str]) -> Callee {
        Callee { name, headers, definition: "" }
    }
}

macro_rules! helpers {
    ($($constant:ident = $name:literal $headers:tt;)*) => {$(
        pub(super) const $constant: Callee = Callee {
            name: concat!("spirula_", $name),
            headers: &$headers,
            definition: include_str!(concat!("helpers/", $name, ".h")),
        };
    )*};
}

helpers! {
    ALLOCATE = "allocate" ["cstdio", "cstdlib", "cstring"];
    BIT_CAST = "bit_cast" ["cstring"];
    COMPARE_EXCHANGE = "compare_exchange" ["cstring"];
    COUNT_ONES = "count_ones" [];
    LEADING_ZEROS = "leading_zeros" [];
    LOAD = "load" ["cstring"];
    PRINT_MEMREF = "print_memref" ["iostream", "string"];
    REQUIRE = "require" ["cstdio", "cstdlib"];
    STORE = "store" ["cstring"];
    TO_INTEGER = "to_integer" ["limits"];
}

pub(super) const FREE: Callee = Callee::standard("std::free", &["cstdlib"]);
pub(super) const GET: Callee = Callee::standard("std::get", &["tuple"]);
pub(super) const INVOKE: Callee = Callee::standard("std::invoke", &["functional"]);
pub(super) const MAKE_TUPLE: Callee = Callee::standard("std::make_tuple", &["tuple"]);
pub(super) const MEMMOVE: Callee = Callee::standard("std::memmove", &["cstring"]);
pub(super) const PRINTF: Callee = Callee::standard("std::printf", &["cstdio"]);
pub(super) const STACK_ALLOCATE: Callee = Callee::standard("__builtin_alloca", &[]);

/// The operations that are functions of `<cmath>`, with the names of those.
pub const MATH_FUNCTIONS: &[(Operation, &str)] = &[
    (Operation::Float(FloatOp::Fma), "std::fma"),
    (Operation::Float(FloatOp::Sqrt), "std::sqrt"),
    (Operation::Float(FloatOp::Abs), "std::fabs"),
    (Operation::Float(FloatOp::CopySign), "std::copysign"),
    (Operation::Float(FloatOp::Floor), "std::floor"),
    (Operation::Float(FloatOp::Ceil), "std::ceil"),
    (Operation::Float(FloatOp::Trunc), "std::trunc"),
    (Operation::Float(FloatOp::RoundEven), "std::nearbyint"),
    (Operation::Function(Function::Acos), "std::acos"),
    (Operation::Function(Function::Acosh), "std::acosh"),
    (Operation::Function(Function::Asin), "std::asin"),
    (Operation::Function(Function::Asinh), "std::asinh"),
    (Operation::Function(Function::Atan), "std::atan"),
    (Operation::Function(Function::Atan2), "std::atan2"),
    (Operation::Function(Function::Atanh), "std::atanh"),
    (Operation::Function(Function::Cbrt), "std::cbrt"),
    (Operation::Function(Function::Cos), "std::cos"),
    (Operation::Function(Function::Cosh), "std::cosh"),
    (Operation::Function(Function::Erf), "std::erf"),
    (Operation::Function(Function::Erfc), "std::erfc"),
    (Operation::Function(Function::Exp), "std::exp"),
    (Operation::Function(Function::Exp2), "std::exp2"),
    (Operation::Function(Function::ExpM1), "std::expm1"),
    (Operation::Function(Function::Log), "std::log"),
    (Operation::Function(Function::Log10), "std::log10"),
    (Operation::Function(Function::Log1p), "std::log1p"),
    (Operation::Function(Function::Log2), "std::log2"),
    (Operation::Function(Function::Pow), "std::pow"),
    (Operation::Function(Function::Sin), "std::sin"),
    (Operation::Function(Function::Sinh), "std::sinh"),
    (Operation::Function(Function::Tan), "std::tan"),
    (Operation::Function(Function::Tanh), "std::tanh"),
];

/// Puts what `callees` need at the top of a module.
pub(super) fn add_library(m: &mut Module, module: Op, callees: &BTreeSet<Callee>) {
    let first = m.children(module).find(|&op| !m.is::<emitc::Include>(op));
    let (start, loc) = (first.map_or(Point::End(m.body(module)), Point::Before), m.loc(module));
    let b = &mut Builder::new(m, start, loc);
    for callee in callees.iter().filter(|callee| !callee.definition.is_empty()) {
        let definition = b.name(callee.definition.trim_end());
        emitc::Verbatim::build(b, &[], definition);
    }
    let mut headers = BTreeSet::from(["cstddef", "cstdint"]);
    headers.extend(callees.iter().flat_map(|callee| callee.headers));
    add_includes(m, module, headers);
}

/// Includes standard headers at the top of a module, each unless the module includes it already.
pub(super) fn add_includes(m: &mut Module, module: Op, headers: impl IntoIterator<Item = &'static str>) {
    let includes = m.children(module).filter_map(|op| m.cast::<emitc::Include>(op));
    let present: Vec<Name> = includes.filter(|it| it.is_standard_include(m)).map(|it| it.include(m)).collect();
    let (start, loc) = (m.start_of(m.body(module)), m.loc(module));
    let b = &mut Builder::new(m, start, loc);
    for header in headers {
        let header = b.name(header);
        if !present.contains(&header) {
            let include = emitc::Include::build(b, header);
            b.set_attr(include, key!("is_standard_include"), Attr::UNIT);
        }
    }
}

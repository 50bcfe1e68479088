//! The properties of the passes on tensors: each keeps a program's meaning, and bufferization frees what it allocates.

use spirula::dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula::dialects::{cf, func, memref};
use spirula::ir::prelude::*;

use super::Harness;
use super::passes::keeps_meaning;

/// The first is close to what `run` does. The second leaves named ops, loops and calls to bufferization as they are
/// written, and the third gives it branches.
const PIPELINES: &[(&str, &str)] = &[
    (
        "tensors/fused",
        "canonicalize,cse,decompose-tensor-ops,add-shape-checks,linalg-fuse-elementwise-ops,one-shot-bufferize",
    ),
    ("tensors/plain", "one-shot-bufferize,linalg-generalize-named-ops,convert-linalg-to-loops"),
    ("tensors/branches", "inline,convert-elementwise-to-linalg,convert-scf-to-cf,canonicalize,one-shot-bufferize"),
];

/// Marks an allocation that the program makes itself.
const OWN: Key = Key::new("fuzz.own");

impl Harness {
    /// Adds the properties of the passes on tensors. They hold of any program that has none.
    pub fn with_tensor_passes(self) -> Harness {
        PIPELINES.iter().fold(self, |harness, (name, text)| {
            let passes = spirula::passes().parse(text).expect("these passes exist");
            let pipeline = Pipeline::new().pass("mark-own-buffers", mark_own).then(passes).pass("count-buffers", count);
            harness.with_property(
                name,
                move |case| if case.features.tensors { keeps_meaning(case, &pipeline) } else { Ok(()) },
            )
        })
    }
}

fn mark_own(m: &mut Module, root: Op) -> Result<()> {
    m.find_all::<memref::Alloc>(root).into_iter().for_each(|alloc| m.set_attr(alloc, OWN, Attr::UNIT));
    Ok(())
}

/// Counts the buffers that passes have allocated and not freed, and asserts that `main` ends with none.
fn count(m: &mut Module, root: Op) -> Result<()> {
    let (name, ty) = (m.name("live_buffers"), m.memref_type(&[], Type::I64, None, None));
    let (start, loc) = (m.start_of(m.body(root)), m.loc(root));
    let global = memref::Global::build(&mut Builder::new(m, start, loc), name, ty);
    let zero = m.parse_attr("dense<0> : tensor<i64>")?;
    m.set_attr(global, key!("initial_value"), zero);
    m.walk(root, |m, op| {
        let change = match m.kind(op) {
            memref::Alloc::KIND if m.attr(op, OWN).is_none() => 1,
            memref::Dealloc::KIND => -1,
            func::Return::KIND if m.parent_op(op).is_some_and(|function| m.symbol_text(function) == "main") => 0,
            _ => return,
        };
        let b = &mut Builder::before(m, op);
        let cell = memref::GetGlobal::build(b, name, ty).result(b);
        let step = b.const_int(Type::I64, change);
        let live = memref::AtomicRmw::build(b, step, cell, &[], AtomicRmwKind::AddI).result(b);
        if change == 0 {
            let (is_clean, message) = (b.with_const(CmpIPredicate::Eq, live, 0), b.name("a buffer was never freed"));
            cf::Assert::build(b, is_clean, message);
        }
    });
    Ok(())
}

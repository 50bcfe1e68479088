//! What the host does with a device besides launching: memory, and waiting.

use spirula_ir::prelude::*;

use crate::memref::{fold_casts, layout_symbols};

/// `!gpu.async.token`: stands for work on a device that may not have finished.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct AsyncToken;

impl DialectType for AsyncToken {
    const NAME: &'static str = "gpu.async.token";

    fn parse(_: &mut Parser) -> Result<AsyncToken> {
        Ok(AsyncToken)
    }

    fn print(&self, _: &mut Printer) {}
}

pub(super) const TOKEN: TypeConstraint = TypeConstraint::dialect::<AsyncToken>().only(|m| m.dialect_type(AsyncToken));
const UNRANKED: TypeConstraint =
    TypeConstraint::new("an unranked memref", |m, ty| m.is_memref(ty) && m.as_memref(ty).is_none());

/// `async [%a, %b]`: whether the op gives a token, and the tokens that it waits for.
pub(super) const ASYNC_DEPENDENCIES: Directive = Directive {
    name: "AsyncDependencies",
    parse: |p, state, parts| {
        if p.eat("async") {
            state.add_type(parts[0], p.dialect_type(AsyncToken));
        }
        if p.at("[") {
            state.add_operands(parts[1], p.within("[", "]", Parser::operand_list)?);
        }
        Ok(())
    },
    print: |p, op, parts| {
        let m = p.module();
        let (is_async, dependencies) = (!m.part_types(op, parts[0]).is_empty(), m.operand_group(op, 0));
        p.write(if is_async { "async" } else { "" });
        if !dependencies.is_empty() {
            p.list(if is_async { " [" } else { "[" }, "]", dependencies, |p, &token| p.value(token));
        }
    },
};

ops! {
    OPS;

    /// Waits for its tokens; or, with `async`, gives one token that stands for all of them.
    Wait = "gpu.wait" (async_dependencies[*]: TOKEN) -> (async_token[?]: TOKEN)
        { syntax: "custom<AsyncDependencies>(type($async_token), $async_dependencies) attr-dict",
          directives: &[ASYNC_DEPENDENCIES], canonicalize: simplify_wait }

    /// Allocates a buffer on the device.
    Alloc = "gpu.alloc" (async_dependencies[*]: TOKEN, dynamic_sizes[*]: INDEX, symbol_operands[*]: INDEX)
        -> (memref: MEMREF, async_token[?]: TOKEN) flags(host_shared = "hostShared")
        { traits: ALLOCATES,
          syntax: "custom<AsyncDependencies>(type($async_token), $async_dependencies)
              (` ` `host_shared` $host_shared^)? ` `
              `(` $dynamic_sizes `)` (`` `[` $symbol_operands^ `]`)? attr-dict `:` type($memref)",
          directives: &[ASYNC_DEPENDENCIES], names: name_results, verify: verify_alloc }

    /// Frees a buffer of `gpu.alloc`.
    Dealloc = "gpu.dealloc" (async_dependencies[*]: TOKEN, memref: MEMREF) -> (async_token[?]: TOKEN)
        { traits: FREES,
          syntax: "custom<AsyncDependencies>(type($async_token), $async_dependencies) $memref
              attr-dict `:` type($memref)",
          directives: &[ASYNC_DEPENDENCIES] }

    /// Copies one buffer to another of the same shape, on the host or on the device.
    Memcpy = "gpu.memcpy" (async_dependencies[*]: TOKEN, dst: MEMREF, src: MEMREF) -> (async_token[?]: TOKEN)
        { traits: READS | WRITES,
          syntax: "custom<AsyncDependencies>(type($async_token), $async_dependencies)
              $dst `,` $src `:` type($dst) `,` type($src) attr-dict",
          directives: &[ASYNC_DEPENDENCIES], verify: verify_memcpy, fold: fold_casts }

    /// Sets every element of a buffer.
    Memset = "gpu.memset" (async_dependencies[*]: TOKEN, dst: MEMREF, value: ANY) -> (async_token[?]: TOKEN)
        { traits: WRITES,
          syntax: "custom<AsyncDependencies>(type($async_token), $async_dependencies)
              $dst `,` $value `:` type($dst) `,` type($value) attr-dict",
          directives: &[ASYNC_DEPENDENCIES], verify: verify_memset, fold: fold_casts }

    /// Lets kernels use a buffer of the host.
    HostRegister = "gpu.host_register" (value: UNRANKED) { syntax: "$value attr-dict `:` type($value)" }

    /// Undoes `gpu.host_register`.
    HostUnregister = "gpu.host_unregister" (value: UNRANKED) { syntax: "$value attr-dict `:` type($value)" }

    /// Chooses the device of the ops that follow.
    SetDefaultDevice = "gpu.set_default_device" (dev_index: I32) { syntax: "attr-dict $dev_index" }
}

fn name_results(m: &Module, op: Op, hints: &mut NameHints) {
    m.results(op).zip(["memref", "asyncToken"]).for_each(|(result, name)| hints.suggest(result, name));
}

fn verify_alloc(m: &Module, op: Alloc) -> Result<()> {
    let Some(ty) = m.as_memref(m.ty(op.memref(m))) else { return Ok(()) };
    let (expected, found) = (ty.shape.iter().filter(|&&size| size == DYNAMIC).count(), op.dynamic_sizes(m).len());
    ensure!(m, op, found == expected, "incorrect number of dynamic sizes, has {found}, expected {expected}");
    let symbols = layout_symbols(m, m.ty(op.memref(m)));
    ensure!(m, op, op.symbol_operands(m).len() == symbols, "symbol operand count does not equal memref symbol count");
    Ok(())
}

fn verify_memcpy(m: &Module, op: Memcpy) -> Result<()> {
    let (to, from) = (m.ty(op.dst(m)), m.ty(op.src(m)));
    ensure!(m, op, m.element_type(to) == m.element_type(from), "arguments have incompatible element type");
    ensure!(m, op, m.shapes_agree(to, from), "arguments have incompatible shape");
    Ok(())
}

fn verify_memset(m: &Module, op: Memset) -> Result<()> {
    let agree = m.element_type(m.ty(op.dst(m))) == m.element_type(m.ty(op.value(m)));
    ensure!(m, op, agree, "failed to verify that all of {{dst, value}} have same element type");
    Ok(())
}

fn simplify_wait(b: &mut Builder, op: Wait) -> bool {
    let (dependencies, token) = (op.async_dependencies(b), op.async_token(b));
    let is_real = |&token: &Value| b.defined_by::<Wait>(token).is_none_or(|wait| !b.operands(wait).is_empty());
    let real: Values = dependencies.iter().copied().filter(is_real).collect();
    match (token, &dependencies[..]) {
        (None, []) => b.erase(op),
        (Some(token), _) if !b.is_used(token) => b.erase(op),
        (Some(_), &[only]) => b.replace(op, &[only]),
        _ if real.len() < dependencies.len() => b.set_operands(op, &real),
        _ => return false,
    }
    true
}

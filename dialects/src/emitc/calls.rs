//! Functions, calls, and text that is passed through.

use spirula_ir::prelude::*;

use super::resolve;
use super::types::*;
use crate::interfaces::{ensure_types, verify_return};

ops! {
    OPS;

    /// A function, or the declaration of one if it has no body.
    Func = "emitc.func" () attrs(sym_name: SymbolNameAttr, function_type: FunctionTypeAttr)
        optional(specifiers: ArrayOf<StrAttr>, arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>)
        regions(body: ANY_REGION)
        { traits: FUNCTION | ISOLATED | ALLOCATION_SCOPE, default_dialect: "emitc", parse: function::parse,
          print: function::print, verify: verify_func }

    /// Declares a function ahead of its definition.
    DeclareFunc = "emitc.declare_func" () attrs(sym_name: FlatSymbolRefAttr)
        { syntax: "$sym_name attr-dict", verify_symbols: verify_declaration }

    /// Ends a function.
    Return = "emitc.return" (operand[?]: VALUE)
        { traits: PURE | RETURN_LIKE, parents: &["emitc.func"], syntax: "attr-dict ($operand^ `:` type($operand))?",
          verify: verify_return }

    /// Calls an `emitc.func`.
    Call = "emitc.call" (operands[*]: VALUE) -> (results[*]: VALUE) attrs(callee: FlatSymbolRefAttr)
        optional(arg_attrs: ArrayOf<DictionaryAttr>, res_attrs: ArrayOf<DictionaryAttr>)
        { syntax: CALL, verify_symbols: verify_call }

    /// Calls a function that only C++ knows. If given, `args` lists the arguments: an `index` stands
    /// for that operand, and any other attribute for itself.
    CallOpaque = "emitc.call_opaque" (operands[*]: VALUE) -> (results[*]: PLAIN_VALUE) attrs(callee: StrAttr)
        optional(args: ArrayAttr, template_args: ArrayAttr)
        { syntax: CALL, verify: verify_opaque_call }

    /// As `emitc.call_opaque`, for a method of an object, or of what a pointer points to.
    MemberCallOpaque = "emitc.member_call_opaque" (receiver: VALUE, operands[*]: VALUE) -> (results[*]: PLAIN_VALUE)
        attrs(callee: StrAttr) optional(args: ArrayAttr, template_args: ArrayAttr)
        { syntax: "$receiver $callee `(` $operands `)` attr-dict `:` type($receiver) `,` functional-type($operands, results)",
          verify: verify_opaque_call }

    /// Text that is written as it is. If there are operands, each replaces a `{}`, and `{{` is a brace.
    Verbatim = "emitc.verbatim" (fmt_args[*]: VALUE_OR_LVALUE) attrs(value: StrAttr)
        { syntax: "$value (`args` $fmt_args^ `:` type($fmt_args))? attr-dict", verify: verify_verbatim }
}

const CALL: &str = "$callee `(` $operands `)` attr-dict `:` functional-type($operands, results)";

fn verify_func(m: &Module, op: Func) -> Result<()> {
    let FunctionType { inputs, results } = m.signature(op);
    let is_hidden = m.entry_block(op.body(m)).is_some() || m.visibility(op) != "public";
    ensure!(m, op, is_hidden, "must be private if it has no body");
    ensure!(m, op, !inputs.iter().any(|&ty| is::<LValueType>(m, ty)), "cannot take an lvalue");
    ensure!(m, op, results.len() <= 1, "can have one result at most, but has {}", results.len());
    ensure!(m, op, !results.iter().any(|&ty| is::<ArrayType>(m, ty)), "cannot return an array");
    function::verify_body(m, op.0)
}

fn verify_declaration(m: &Module, op: DeclareFunc, symbols: &mut SymbolTables) -> Result<()> {
    resolve::<Func>(m, op, op.sym_name(m), symbols).map(drop)
}

fn verify_call(m: &Module, op: Call, symbols: &mut SymbolTables) -> Result<()> {
    let FunctionType { inputs, results } = m.signature(resolve::<Func>(m, op, op.callee(m), symbols)?);
    ensure_types(m, op, "operands", m.operands(op), "the callee's arguments", inputs)?;
    ensure_types(m, op, "results", &op.results(m).to_values(), "the callee's results", results)
}

/// What `emitc.call_opaque` and `emitc.member_call_opaque` have in common.
pub struct OpaqueCall {
    /// The object whose method is called.
    pub receiver: Option<Value>,
    /// The function or method.
    pub callee: Name,
    /// The operands, without the receiver.
    pub operands: Values,
    /// The arguments, unless they are just the operands.
    pub args: Option<Vec<Attr>>,
    /// What stands in angle brackets after the callee.
    pub template_args: Option<Vec<Attr>>,
}

impl OpaqueCall {
    /// The parts of either op.
    pub fn of(m: &Module, op: Op) -> OpaqueCall {
        let receiver = m.cast::<MemberCallOpaque>(op).map(|call| call.receiver(m));
        let operands = m.operands(op)[receiver.iter().len()..].into();
        // Both ops declare the same attributes.
        let call = CallOpaque(op);
        OpaqueCall {
            receiver,
            callee: call.callee(m),
            operands,
            args: call.args(m),
            template_args: call.template_args(m),
        }
    }
}

fn verify_opaque_call(m: &Module, op: Op) -> Result<()> {
    let call = OpaqueCall::of(m, op);
    ensure!(m, op, !m.bytes(call.callee).is_empty(), "needs a callee that is not empty");
    for &argument in call.args.iter().flatten() {
        let exists = IndexAttr::read(m, argument).is_none_or(|index| (0..call.operands.len() as i64).contains(&index));
        ensure!(m, op, exists, "has no operand {}", m.show(argument));
        ensure!(m, op, m.as_array(argument).is_none(), "cannot pass an array attribute, as it has no type");
    }
    for &argument in call.template_args.iter().flatten() {
        let is_plain =
            matches!(m.attr_data(argument), AttrData::Type(_) | AttrData::Integer { .. } | AttrData::Float { .. });
        let fits = is_plain || m.attr_as::<OpaqueAttr>(argument).is_some();
        ensure!(m, op, fits, "cannot pass {} to a template", m.show(argument));
    }
    Ok(())
}

impl Verbatim {
    /// The texts that its operands stand between; `None` if a brace is neither doubled nor closed.
    pub fn texts(self, m: &Module) -> Option<Vec<String>> {
        let mut rest = m.str(self.value(m));
        let (mut texts, mut text) = (Vec::new(), String::new());
        while let Some((before, after)) = rest.split_once('{').filter(|_| !m.operands(self).is_empty()) {
            text += before;
            match after.as_bytes().first()? {
                b'{' => text.push('{'),
                b'}' => texts.push(std::mem::take(&mut text)),
                _ => return None,
            }
            rest = &after[1..];
        }
        texts.push(text + rest);
        Some(texts)
    }
}

fn verify_verbatim(m: &Module, op: Verbatim) -> Result<()> {
    let texts = op.texts(m).ok_or_else(|| m.op_error(op, "needs '}' or '{' after each '{'"))?;
    let (places, operands) = (texts.len() - 1, m.operands(op).len());
    ensure!(m, op, places == operands, "has {places} placeholders, but {operands} operands");
    Ok(())
}

//! Decorations of ops. As in MLIR, each is an attribute named after it in snake case:
//! `no_contraction`, `spec_id = 3 : i32`, `built_in = "WorkgroupSize"`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use spirula_ir::prelude::*;

use super::{Decoration, Enumerant};

/// The name of the attribute that stands for a decoration: `FPRoundingMode` is `fp_rounding_mode`.
pub fn decoration_attr_name(decoration: Decoration) -> String {
    let letters = decoration.name().as_bytes();
    let mut name = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let follows_word =
            || !letters[at - 1].is_ascii_uppercase() || letters.get(at + 1).is_some_and(u8::is_ascii_lowercase);
        if at > 0 && letter.is_ascii_uppercase() && follows_word() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase().into());
    }
    name
}

fn decoration_named(name: &str) -> Option<Decoration> {
    static OTHERS: LazyLock<FxHashMap<String, Decoration>> = LazyLock::new(|| {
        let all = Decoration::DEF.cases.iter().filter_map(|case| Decoration::from_word(case.1));
        all.map(|decoration| (decoration_attr_name(decoration), decoration)).collect()
    });
    // What compiled kernels have needs no table.
    Some(match name {
        "no_contraction" => Decoration::NoContraction,
        "fp_fast_math_mode" => Decoration::FPFastMathMode,
        "binding" => Decoration::Binding,
        "descriptor_set" => Decoration::DescriptorSet,
        "built_in" => Decoration::BuiltIn,
        "non_writable" => Decoration::NonWritable,
        "restrict" => Decoration::Restrict,
        "coherent" => Decoration::Coherent,
        "sym_name" | "type" | "function_type" | "function_control" => return None,
        _ => return OTHERS.get(name).copied(),
    })
}

/// An op's decorations, each with its operand, or `unit` if it takes none.
pub fn decorations(m: &Module, op: Op) -> impl Iterator<Item = (Decoration, Attr)> {
    // Only a symbol declares any. A load's `alignment` is an operand.
    let operands = if m.has(op, Traits::SYMBOL) { 0 } else { m.slots(op).iter().flatten().count() };
    m.named_attrs(op).skip(operands).filter_map(|(name, attr)| Some((decoration_named(name)?, attr)))
}

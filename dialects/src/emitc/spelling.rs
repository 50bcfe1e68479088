//! How C++ spells types and text.

use std::fmt::Write;

use spirula_ir::prelude::*;

use super::types::*;

/// The C++ for a type; `None` if it has none. An array is spelt as in a cast: `float[2][3]`.
pub fn spell_type(m: &Module, ty: Type) -> Option<String> {
    let plain = |ty| spell_type(m, ty).filter(|_| !is::<ArrayType>(m, ty));
    Some(match m.type_data(ty) {
        TypeData::Integer { width: 1, .. } => "bool".into(),
        TypeData::Integer { width: width @ (8 | 16 | 32 | 64), signedness } => {
            format!("{}int{width}_t", if *signedness == Signedness::Unsigned { "u" } else { "" })
        }
        TypeData::Index => "size_t".into(),
        TypeData::Float(FloatKind::F16) => "_Float16".into(),
        TypeData::Float(FloatKind::BF16) => "__bf16".into(),
        TypeData::Float(FloatKind::F32) => "float".into(),
        TypeData::Float(FloatKind::F64) => "double".into(),
        TypeData::Tensor(tensor) if !tensor.shape.contains(&DYNAMIC) => {
            let sizes = tensor.shape.iter().map(|size| format!(", {size}"));
            format!("Tensor<{}{}>", plain(tensor.element)?, sizes.collect::<String>())
        }
        TypeData::Tuple(types) => {
            format!("std::tuple<{}>", types.iter().map(|&ty| plain(ty)).collect::<Option<Vec<_>>>()?.join(", "))
        }
        TypeData::Dialect(extension) if is_pointer_wide(m, ty) => extension.name().trim_start_matches("emitc.").into(),
        TypeData::Dialect(extension) => {
            if let Some(ArrayType { shape, element }) = extension.get() {
                shape.iter().fold(plain(*element)?, |spelling, size| format!("{spelling}[{size}]"))
            } else if let Some(&PointerType(pointee)) = extension.get() {
                plain(pointee)? + "*"
            } else if let Some(&OpaqueType(spelling)) = extension.get() {
                m.str(spelling).into()
            } else {
                plain(held_type(m, ty)?)?
            }
        }
        _ => return None,
    })
}

/// The string literal that holds exactly these bytes.
pub fn string_literal(text: &[u8]) -> String {
    let mut literal = String::from('"');
    for &byte in text {
        match byte {
            b'"' | b'\\' => literal.extend(['\\', byte.into()]),
            b'\n' => literal.push_str("\\n"),
            // Two question marks in a row may start a trigraph.
            b'?' if literal.ends_with('?') => literal.push_str("\\?"),
            b' '..=b'~' => literal.push(byte.into()),
            // Unlike a hex escape, three octal digits never swallow the next character.
            _ => _ = write!(literal, "\\{byte:03o}"),
        }
    }
    literal + "\""
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_literal_keeps_its_text_as_text() {
        assert_eq!(super::string_literal(b"a\"\\\n??/\x001\xFF"), r#""a\"\\\n?\?/\0001\377""#);
    }
}

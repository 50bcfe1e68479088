//! `debugPrintfEXT`, with its vectors taken apart.

use spirula_dialects::spirv;
use spirula_ir::prelude::*;

use super::{Inst, Reader};

impl Reader<'_> {
    pub(super) fn is_printf(&self, inst: &Inst) -> bool {
        matches!(inst.rest, &[_, _, set, 1, ..] if self.text(set) == Some("NonSemantic.DebugPrintf"))
    }

    pub(super) fn printf(&mut self, mut inst: Inst) -> Result<()> {
        inst.rest = &inst.rest[4..];
        let format = self.text(inst.word()?).map(plain_format).ok_or_else(|| inst.error("names no format"))?;
        let mut scalars = Values::new();
        for value in self.values(&inst, inst.rest)? {
            let b = &mut self.b;
            match b.as_vector(b.ty(value)).map(VectorType::lanes) {
                Some(lanes) => {
                    scalars.extend((0..lanes).map(|at| spirv::CompositeExtract::build(b, value, vec![at]).component(b)))
                }
                None => scalars.push(value),
            }
        }
        let format = self.b.name(format);
        spirv::DebugPrintf::build(&mut self.b, &scalars, format);
        Ok(())
    }
}

/// A format as C has it: `%v2f` is two conversions, and `%ul` is `%lu`. Each message is a line.
fn plain_format(mut rest: &str) -> String {
    let mut plain = String::new();
    while let Some((text, conversion)) = rest.split_once('%') {
        let end = conversion.find(|c: char| c == '%' || c.is_ascii_alphabetic() && !"vlh".contains(c));
        let (conversion, after) = conversion.split_at(end.map_or(conversion.len(), |end| end + 1));
        let (lanes, scalar) = match conversion.split_once('v') {
            Some((flags, kind)) if kind.starts_with(['2', '3', '4']) => {
                (usize::from(kind.as_bytes()[0] - b'0'), format!("%{flags}{}", &kind[1..]))
            }
            _ => (1, format!("%{conversion}")),
        };
        let long = after.strip_prefix('l').filter(|_| conversion == "u");
        plain += text;
        plain += &vec![if long.is_some() { "%lu" } else { &scalar }; lanes].join(", ");
        rest = long.unwrap_or(after);
    }
    plain += rest;
    if plain.ends_with('\n') { plain } else { plain + "\n" }
}

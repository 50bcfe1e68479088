//! Transfers that run beside the program. They are read and written, but no target runs them.

use spirula_ir::prelude::*;

use super::*;

ops! {
    OPS;

    /// Starts a transfer. The operands are the source and the target with their indices, the number
    /// of elements, the tag with its indices, and perhaps a stride and the elements per stride.
    DmaStart = "memref.dma_start" (operands[*]: ANY)
        { parse: parse_start, print: print_start, verify: verify_start, fold: fold_casts }

    /// Waits for the transfer with this tag.
    DmaWait = "memref.dma_wait" (tag_mem_ref: MEMREF, tag_indices[*]: INDEX, num_elements: INDEX)
        { syntax: "$tag_mem_ref `[` $tag_indices `]` `,` $num_elements attr-dict `:` type($tag_mem_ref)",
          verify: verify_wait, fold: fold_casts }
}

/// The source, the target and the tag, each with its indices and then the scalars that follow it.
fn sections(m: &Module, op: DmaStart) -> impl Iterator<Item = &[Value]> {
    m.operands(op).chunk_by(|_, &next| m.ty(next) == Type::INDEX)
}

fn verify_start(m: &Module, op: DmaStart) -> Result<()> {
    let scalars = |section: &[Value]| (section.len() - 1).checked_sub(m.as_memref(m.ty(section[0]))?.shape.len());
    let is_well_formed =
        matches!(sections(m, op).map(scalars).collect::<Vec<_>>()[..], [Some(0), Some(1), Some(0 | 2)]);
    ensure!(
        m,
        op,
        is_well_formed,
        "needs a source, a target, a count and a tag, each memref with an index for each dimension"
    );
    Ok(())
}

fn verify_wait(m: &Module, op: DmaWait) -> Result<()> {
    verify_indices(m, op.0, op.tag_mem_ref(m), op.tag_indices(m).len())
}

fn parse_start(p: &mut Parser, state: &mut OpState) -> Result<()> {
    let mut is_memref = Vec::new();
    p.separated::<(), ()>(|p| {
        state.add_operand("operands", p.operand()?);
        is_memref.push(p.at("["));
        if p.at("[") {
            let indices: Vec<Operand> = p.list("[", "]", Parser::operand)?;
            is_memref.extend(indices.iter().map(|_| false));
            state.add_operands("operands", indices);
        }
        Ok(())
    })?;
    p.attr_dict(state)?;
    p.expect(":")?;
    let memrefs = p.types()?;
    if memrefs.len() != 3 || is_memref.iter().filter(|&&it| it).count() != 3 {
        return Err(state.error("needs three indexed memrefs, and their types"));
    }
    let mut memrefs = memrefs.into_iter();
    state.add_types(
        "operands",
        is_memref.into_iter().filter_map(|it| if it { memrefs.next() } else { Some(Type::INDEX) }),
    );
    Ok(())
}

fn print_start(p: &mut Printer, op: DmaStart) {
    let m = p.module();
    p.write(" ");
    p.separated(sections(m, op), |p, section| {
        let (indices, scalars) = section[1..].split_at(ranked(m, section[0]).shape.len());
        print_subscript(p, section[0], indices);
        for &scalar in scalars {
            p.write(", ");
            p.value(scalar);
        }
    });
    p.attr_dict(op, &[]);
    p.write(" : ");
    p.separated(sections(m, op), |p, section| p.ty(m.ty(section[0])));
}

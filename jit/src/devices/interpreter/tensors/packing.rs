//! `linalg.pack` and `linalg.unpack`, element by element.

use spirula_dialects::linalg::{self, Tiling};
use spirula_dialects::rt::Fault;
use spirula_dialects::vector;
use spirula_ir::prelude::*;

use super::{Handler, Machine};

pub(super) fn handler(kind: OpKind) -> Option<Handler> {
    matches!(kind, linalg::Pack::KIND | linalg::UnPack::KIND).then_some(rearrange)
}

fn rearrange(machine: &mut Machine, op: Op) -> Result<()> {
    let (m, tiling) = (machine.m, Tiling::of(machine.m, op));
    let (source, dest) = (machine.operand_view(op, 0)?, machine.destination(op, m.operand(op, 1))?);
    let pack = m.cast::<linalg::Pack>(op);
    let (plain, packed) = if pack.is_some() { (&source, &dest) } else { (&dest, &source) };
    let tiles = machine.numbers(op, &tiling.tiles)?;
    if let Some(size) = tiles.iter().find(|&&size| size <= 0) {
        return Err(machine.fault(op, format!("a tile has size {size}")));
    }
    machine.require_sizes(op, Fault::Shape, &packed.sizes, &tiling.packed_shape(&plain.sizes, &tiles))?;
    let padding = pack.and_then(|pack| pack.padding_value(m));
    if pack.is_some() && padding.is_none() && tiling.needs_padding(&plain.sizes, &tiles) {
        return Err(machine.fault(op, "the tiles do not divide the source, and there is no padding value"));
    }
    for packed_index in vector::positions(&packed.sizes) {
        let (outer, inner) = packed_index.split_at(plain.sizes.len());
        let mut index = Ints::from_elem(0, outer.len());
        for (&dim, &position) in tiling.outer_dims.iter().zip(outer) {
            index[dim] = tiling.tile_of(dim).map_or(position, |tile| position * tiles[tile] + inner[tile]);
        }
        let is_inside = index.iter().zip(&plain.sizes).all(|(index, size)| index < size);
        match (is_inside, pack, padding) {
            (true, Some(_), _) => machine.move_scalars(op, &plain.at(&index), &packed.at(&packed_index))?,
            (true, None, _) => machine.move_scalars(op, &packed.at(&packed_index), &plain.at(&index))?,
            (false, _, Some(value)) => machine.write_element(op, packed, packed.position(&packed_index), value)?,
            (false, _, None) => {}
        }
    }
    machine.finish_shaped(op, dest)
}

//! `linalg.pack` and `linalg.unpack`, which go between a plain layout and one of tiles.

use spirula_ir::prelude::*;

use super::are_distinct_dims;
use crate::interfaces::DestinationStyle;
use crate::memref::{named, verify_same_element};
use crate::shapes::{self, DYNAMIC_INDEX_LIST, MixedList, shape_of, sizes_agree, verify_dynamic_count};
use crate::tensor::RANKED_TENSOR;

ops! {
    OPS;

    /// The source in tiles; see [`Tiling`]. Tiles that reach past its end are filled up with `padding_value`.
    Pack = "linalg.pack" (source: RANKED_TENSOR, dest: RANKED_TENSOR, padding_value[?]: ANY, inner_tiles[*]: INDEX)
        => (result: RANKED_TENSOR)
        attrs(inner_dims_pos: DenseI64ArrayAttr, static_inner_tiles: DenseI64ArrayAttr)
        implied(outer_dims_perm: DenseI64ArrayAttr = Ints::new())
        { traits: NO_EFFECTS, relations: &[Relation::Same(&["dest", "result"])], interfaces: &[&DestinationStyle],
          directives: &[DYNAMIC_INDEX_LIST], names: named!("pack"), verify: verify_pack,
          syntax: "$source (`padding_value` `(` $padding_value^ `:` type($padding_value) `)`)?
                   (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos
                   `inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, $static_inner_tiles)
                   `into` $dest attr-dict `:` type($source) `->` type($dest)" }

    /// Undoes a [`Pack`], and drops its padding.
    UnPack = "linalg.unpack" (source: RANKED_TENSOR, dest: RANKED_TENSOR, inner_tiles[*]: INDEX) => (result: RANKED_TENSOR)
        attrs(inner_dims_pos: DenseI64ArrayAttr, static_inner_tiles: DenseI64ArrayAttr)
        implied(outer_dims_perm: DenseI64ArrayAttr = Ints::new())
        { traits: NO_EFFECTS, relations: &[Relation::Same(&["dest", "result"])], interfaces: &[&DestinationStyle],
          directives: &[DYNAMIC_INDEX_LIST], names: named!("unpack"), verify: verify, fold: fold_unpack,
          syntax: "$source (`outer_dims_perm` `=` $outer_dims_perm^)? `inner_dims_pos` `=` $inner_dims_pos
                   `inner_tiles` `=` custom<DynamicIndexList>($inner_tiles, $static_inner_tiles)
                   `into` $dest attr-dict `:` type($source) `->` type($dest)" }
}

/// How a [`Pack`] or an [`UnPack`] cuts a plain tensor into tiles.
///
/// The packed tensor first has one outer dimension for each plain one, which counts its tiles or, if it is not
/// tiled, its elements. One inner dimension follows for each size of a tile.
#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Tiling {
    /// The tensor that is not in tiles.
    pub plain: Value,
    /// The tensor that is in tiles.
    pub packed: Value,
    /// The plain dimension that each outer one stands for.
    pub outer_dims: Vec<usize>,
    /// The plain dimension that each inner one stands for.
    pub inner_dims: Vec<usize>,
    /// The size of each inner dimension.
    pub tiles: MixedList,
}

fn tile_operands(m: &Module, op: Op) -> &[Value] {
    m.operand_group(op, m.def(op).operands.len() - 1)
}

impl Tiling {
    /// The tiling of either op.
    pub fn of(m: &Module, op: Op) -> Tiling {
        // Both ops declare the same attributes.
        let (attrs, source, dest) = (Pack(op), m.operand(op, 0), m.operand(op, 1));
        let (plain, packed) = if m.is::<Pack>(op) { (source, dest) } else { (dest, source) };
        let positions = |dims: Ints| dims.into_iter().map(|dim| dim as usize).collect::<Vec<_>>();
        let mut outer_dims = positions(attrs.outer_dims_perm(m));
        if outer_dims.is_empty() {
            outer_dims.extend(0..shape_of(m, plain).len());
        }
        let tiles = shapes::mixed(&attrs.static_inner_tiles(m), tile_operands(m, op));
        Tiling { plain, packed, outer_dims, inner_dims: positions(attrs.inner_dims_pos(m)), tiles }
    }

    /// Which of the tiles' sizes cuts a plain dimension, if one does.
    pub fn tile_of(&self, plain_dim: usize) -> Option<usize> {
        self.inner_dims.iter().position(|&dim| dim == plain_dim)
    }

    /// The packed shape for a plain shape and positive sizes of tiles, any of which may be [`DYNAMIC`].
    pub fn packed_shape(&self, plain: &[i64], tiles: &[i64]) -> Ints {
        let outer = |&dim: &usize| match self.tile_of(dim).map(|tile| tiles[tile]) {
            None => plain[dim],
            Some(tile) if tile == DYNAMIC || plain[dim] == DYNAMIC => DYNAMIC,
            Some(tile) => num_integer::div_ceil(plain[dim], tile),
        };
        self.outer_dims.iter().map(outer).chain(tiles.iter().copied()).collect()
    }

    /// Whether some tile is known to reach past the end of the plain shape.
    pub fn needs_padding(&self, plain: &[i64], tiles: &[i64]) -> bool {
        let is_partial =
            |(&dim, &tile): (&usize, &i64)| plain[dim] != DYNAMIC && tile != DYNAMIC && plain[dim] % tile != 0;
        self.inner_dims.iter().zip(tiles).any(is_partial)
    }
}

fn verify(m: &mut Module, op: Op) -> Result<()> {
    let (attrs, tiling) = (Pack(op), Tiling::of(m, op));
    let (plain, tiles, order) = (shape_of(m, tiling.plain), attrs.static_inner_tiles(m), attrs.outer_dims_perm(m));
    let rank = plain.len();
    verify_dynamic_count(m, op, "sizes of tiles", &tiles, tile_operands(m, op).len())?;
    ensure!(m, op, tiles.iter().all(|&tile| tile > 0 || tile == DYNAMIC), "needs tiles of positive sizes");
    let is_valid = tiles.len() == tiling.inner_dims.len() && are_distinct_dims(&attrs.inner_dims_pos(m), rank);
    ensure!(m, op, is_valid, "needs 'inner_dims_pos' to name another dimension below {rank} for each size of a tile");
    let is_permutation = tiling.outer_dims.len() == rank && are_distinct_dims(&order, rank);
    ensure!(m, op, is_permutation, "needs 'outer_dims_perm' to be a permutation of {rank} dimensions");
    let (shape, like) = (tiling.packed_shape(plain, &tiles), m.ty(tiling.plain));
    let found = shape_of(m, tiling.packed);
    if shape.len() != found.len() || !shape.iter().zip(found).all(|(&a, &b)| sizes_agree(a, b)) {
        let expected = crate::tensor::with_shape(m, like, &shape);
        let (expected, found) = (m.show(expected), m.show(m.ty(tiling.packed)));
        return Err(m.op_error(op, format!("needs the packed type '{expected}', but has '{found}'")));
    }
    verify_same_element(m, op, like, m.ty(tiling.packed))
}

fn verify_pack(m: &mut Module, op: Pack) -> Result<()> {
    verify(m, op.0)?;
    let source = op.source(m);
    match op.padding_value(m) {
        Some(value) => ensure!(m, op, m.ty(value) == m.element_type(m.ty(source)), "must pad with one of its elements"),
        None => {
            let is_whole = !Tiling::of(m, op.0).needs_padding(shape_of(m, source), &op.static_inner_tiles(m));
            ensure!(m, op, is_whole, "needs a 'padding_value', as its tiles do not divide its source");
        }
    }
    Ok(())
}

fn fold_unpack(m: &Module, op: UnPack) -> Option<Folded> {
    let pack = m.defined_by::<Pack>(op.source(m))?;
    let (earlier, ty) = (Tiling::of(m, pack.0), m.ty(op.result(m)));
    let is_inverse = earlier == Tiling { plain: earlier.plain, packed: earlier.packed, ..Tiling::of(m, op.0) };
    (is_inverse && m.ty(earlier.plain) == ty && m.element_count(ty).is_some()).then(|| earlier.plain.into())
}

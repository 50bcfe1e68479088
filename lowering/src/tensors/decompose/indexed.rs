//! The ops that move elements to computed places: gathers, scatters, and packing into tiles.

use spirula_dialects::arith::{ArithBuild, CmpIPredicate};
use spirula_dialects::linalg::{self, Tiling};
use spirula_dialects::rt::{Fault, RtBuild};
use spirula_dialects::scf::ScfBuild;
use spirula_dialects::shapes::{MixedList, shape_of};
use spirula_dialects::tensor::{self, TensorBuild};
use spirula_ir::prelude::*;

use super::{extract_or, generate};

/// How a tensor of slices relates to the whole that they are gathered from or scattered to.
struct Slices {
    whole: Value,
    /// For each slice, its place along `dims`.
    coordinates: Value,
    dims: Ints,
    /// The leading dimensions, which count the slices.
    batch: usize,
    /// Whether the slices have a dimension of size 1 for each of `dims`.
    keeps_dims: bool,
}

impl Slices {
    fn new(m: &Module, [whole, coordinates, slices]: [Value; 3], dims: Ints) -> Slices {
        let batch = shape_of(m, coordinates).len() - 1;
        let keeps_dims = shape_of(m, slices).len() == batch + shape_of(m, whole).len();
        Slices { whole, coordinates, dims, batch, keeps_dims }
    }

    fn sizes(&self, b: &mut Builder) -> MixedList {
        let mut sizes: MixedList = (0..self.batch).map(|dim| b.size(self.coordinates, dim)).collect();
        for dim in 0..shape_of(b, self.whole).len() {
            match self.dims.contains(&(dim as i64)) {
                true => sizes.extend(self.keeps_dims.then_some(1.into())),
                false => sizes.push(b.size(self.whole, dim)),
            }
        }
        sizes
    }

    /// Where an element of the slices lies in the whole.
    fn place(&self, b: &mut Builder, indices: &[Value]) -> Values {
        let (batch, mut within) = (&indices[..self.batch], indices[self.batch..].iter());
        let index = |dim: usize| {
            let listed = self.dims.iter().position(|&it| it == dim as i64);
            let own = (listed.is_none() || self.keeps_dims).then(|| within.next()).flatten();
            let Some(listed) = listed else { return *own.expect("the op is verified") };
            let listed = b.const_index(listed as i64);
            let coordinate = b.extract(self.coordinates, &[batch, &[listed]].concat());
            b.resize(coordinate, Type::INDEX, true)
        };
        let rank = indices.len() - self.batch + if self.keeps_dims { 0 } else { self.dims.len() };
        (0..rank).map(index).collect()
    }
}

pub(super) fn gather(b: &mut Builder, op: tensor::Gather) -> Value {
    let source = op.source(b);
    let slices = Slices::new(b, [source, op.indices(b), op.result(b)], op.gather_dims(b));
    let sizes = slices.sizes(b);
    let empty = b.empty(&sizes, b.element_type(b.ty(source)));
    generate(b, empty, |b, indices| {
        let place = slices.place(b, indices);
        b.extract(source, &place)
    })
}

pub(super) fn scatter(b: &mut Builder, op: tensor::Scatter) -> Value {
    let (source, dest) = (op.source(b), op.dest(b));
    let slices = Slices::new(b, [dest, op.indices(b), source], op.scatter_dims(b));
    let sizes: Values = slices.sizes(b).into_iter().map(|size| size.value(b)).collect();
    require_sizes(b, source, &sizes);
    update_each(b, &sizes, &mut Values::new(), dest, &|b, indices, dest| {
        let (element, place) = (b.extract(source, indices), slices.place(b, indices));
        b.insert_element(element, dest, &place)
    })
}

/// Loops of these sizes, each of whose points updates a tensor.
fn update_each(
    b: &mut Builder,
    sizes: &[Value],
    indices: &mut Values,
    dest: Value,
    update: &dyn Fn(&mut Builder, &[Value], Value) -> Value,
) -> Value {
    let Some(&size) = sizes.get(indices.len()) else { return update(b, indices, dest) };
    let (zero, one) = (b.const_index(0), b.const_index(1));
    b.for_loop(zero, size, one, &[dest], |b, index, dest| {
        indices.push(index);
        Values::from_elem(update_each(b, sizes, indices, dest[0], update), 1)
    })[0]
}

/// The ops that replace this one would not notice a tensor that is too large.
fn require_sizes(b: &mut Builder, tensor: Value, sizes: &[Value]) {
    for (dim, &needed) in sizes.iter().enumerate() {
        let (found, dim) = (b.size(tensor, dim).value(b), b.const_index(dim as i64));
        let agree = b.cmpi(CmpIPredicate::Eq, found, needed);
        b.check(agree, Fault::Shape, &[found, needed, dim]);
    }
}

/// The size of each tile, having checked that the tiles just cover the plain tensor.
fn tile_sizes(b: &mut Builder, tiling: &Tiling) -> Values {
    let tiles: Values = tiling.tiles.iter().map(|tile| tile.value(b)).collect();
    if [tiling.plain, tiling.packed].iter().any(|&tensor| b.element_count(b.ty(tensor)).is_none()) {
        let outer = |&dim: &usize| {
            let size = b.size(tiling.plain, dim).value(b);
            tiling.tile_of(dim).map_or(size, |tile| b.ceildivui(size, tiles[tile]))
        };
        let sizes: Values = tiling.outer_dims.iter().map(outer).chain(tiles.iter().copied()).collect();
        require_sizes(b, tiling.packed, &sizes);
    }
    tiles
}

pub(super) fn pack(b: &mut Builder, op: linalg::Pack) -> Value {
    let (tiling, padding) = (Tiling::of(b, op.0), op.padding_value(b));
    let (tiles, rank) = (tile_sizes(b, &tiling), tiling.outer_dims.len());
    generate(b, tiling.packed, |b, indices| {
        let mut place = Values::from(&indices[..rank]);
        for (&dim, &outer) in tiling.outer_dims.iter().zip(indices) {
            place[dim] = tiling.tile_of(dim).map_or(outer, |tile| {
                let start = b.muli(outer, tiles[tile]);
                b.addi(start, indices[rank + tile])
            });
        }
        match padding {
            Some(padding) => extract_or(b, tiling.plain, &place, |_| padding),
            None => b.extract(tiling.plain, &place),
        }
    })
}

pub(super) fn unpack(b: &mut Builder, op: Op) -> Value {
    let tiling = Tiling::of(b, op);
    let tiles = tile_sizes(b, &tiling);
    generate(b, tiling.plain, |b, indices| {
        let outer = |&dim: &usize| tiling.tile_of(dim).map_or(indices[dim], |tile| b.divui(indices[dim], tiles[tile]));
        let mut place: Values = tiling.outer_dims.iter().map(outer).collect();
        place.extend(tiling.inner_dims.iter().zip(&tiles).map(|(&dim, &tile)| b.remui(indices[dim], tile)));
        b.extract(tiling.packed, &place)
    })
}

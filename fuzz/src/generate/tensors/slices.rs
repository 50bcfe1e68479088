//! Parts of tensors, and the same elements in other shapes.

use super::{Shaped, Tensor};
use crate::generate::types::{INDEX, Ty, list};
use crate::generate::writer::{Val, Writer};

/// `[offsets] [sizes] [strides]`, and the type of the part that they name.
#[derive(Clone)]
pub(super) struct Slice {
    pub lists: String,
    pub ty: Shaped,
}

impl Writer {
    /// Some slice of `whole` that has the sizes of `part`.
    fn place_in(&mut self, whole: &Shaped, part: &Shaped) -> Slice {
        let (mut offsets, mut strides) = (Vec::new(), Vec::new());
        for (&bound, &size) in whole.sizes.iter().zip(&part.sizes) {
            let widest = bound.saturating_sub(1) / size.saturating_sub(1).max(1);
            let stride = if widest > 1 && self.dice.one_in(3) { self.dice.within(2..widest.min(3) + 1) } else { 1 };
            let starts = bound.max(1) - size.saturating_sub(1) * stride;
            // Where the dimension is empty, no number but that in a value passes the verifier.
            let is_dynamic = bound == 0 || self.dice.one_in(3);
            offsets.push(if is_dynamic {
                self.index_below(starts).to_string()
            } else {
                self.dice.below(starts).to_string()
            });
            let is_dynamic = self.dice.one_in(8);
            strides.push(self.entry(stride, is_dynamic));
        }
        let sizes = self.size_entries(part);
        Slice { lists: format!("[{}] [{}] [{}]", list(offsets), list(sizes), list(strides)), ty: part.clone() }
    }

    /// Any slice of `whole`, which may leave out dimensions of size 1.
    fn any_slice(&mut self, whole: &Shaped) -> Slice {
        let size = |&bound: &usize| match self.dice.below(30) {
            0 => 0,
            1..10 => bound,
            _ => (1 + self.dice.below(bound.max(1))).min(bound),
        };
        let sizes: Vec<usize> = whole.sizes.iter().map(size).collect();
        let part = self.shaped(whole.element, &sizes);
        let kept: Vec<usize> =
            (0..sizes.len()).filter(|&dim| sizes[dim] != 1 || part.dynamic[dim] || self.dice.one_in(2)).collect();
        Slice { ty: part.select(&kept), ..self.place_in(whole, &part) }
    }

    pub(super) fn take_slice(&mut self, whole: &Tensor, Slice { lists, ty }: &Slice) -> Tensor {
        self.tensor_op(ty, format!("tensor.extract_slice {whole}{lists} : {} to {ty}", whole.ty))
    }

    pub(super) fn slice_of(&mut self, whole: &Tensor, ty: &Shaped) -> Tensor {
        let slice = self.place_in(&whole.ty, ty);
        self.take_slice(whole, &slice)
    }

    pub(super) fn extract_slice(&mut self) -> Tensor {
        let whole = self.any_tensor();
        let slice = self.any_slice(&whole.ty);
        self.take_slice(&whole, &slice)
    }

    /// Puts back a slice that it has changed, moves one that may overlap its new place, or inserts any tensor.
    pub(super) fn insert_slice(&mut self) -> Tensor {
        let whole = self.any_tensor();
        let mut slice = self.any_slice(&whole.ty);
        let part = match self.dice.below(3) {
            0 => {
                let old = self.take_slice(&whole, &slice);
                self.scope.tensors.extend(self.dice.one_in(3).then(|| old.clone()));
                self.updated(old)
            }
            1 if slice.ty.rank() == whole.ty.rank() => {
                let moved = self.take_slice(&whole, &slice);
                slice = self.place_in(&whole.ty, &slice.ty);
                moved
            }
            _ => self.tensor_of(&slice.ty),
        };
        self.tensor_op(
            &whole.ty,
            format!("tensor.insert_slice {part} into {whole}{} : {} into {}", slice.lists, part.ty, whole.ty),
        )
    }

    /// A tensor that has elements, and an index of it.
    fn any_element(&mut self) -> (Tensor, Vec<Val>) {
        let tensor = self.find_tensor(|ty| ty.count() > 0).unwrap_or_else(|| {
            let element = self.any_scalar();
            self.tensor_sized(element, &[5])
        });
        let indices = tensor.ty.sizes.iter().map(|&size| self.index_below(size)).collect();
        (tensor, indices)
    }

    pub(super) fn insert_element(&mut self) -> Tensor {
        let (source, indices) = self.any_element();
        let element = self.extract(&source, &indices);
        self.scope.values.push(element);
        let (dest, indices) = self.any_element();
        let (moved, other) = (self.convert(element, dest.ty.element), self.value(dest.ty.element));
        let value = self.operate(moved, other);
        self.tensor_op(&dest.ty, format!("tensor.insert {value} into {dest}[{}] : {}", list(indices), dest.ty))
    }

    /// Moves a vector between two tensors. It may reach past the end of either.
    pub(super) fn transfer(&mut self) -> Tensor {
        let (source, from) = self.any_element();
        let element = source.ty.element;
        // MLIR packs the bits of a vector of `i1`.
        if from.is_empty() || element.width() < 8 || !element.width().is_power_of_two() {
            return source;
        }
        let (ty, padding) =
            (Ty { shape: self.dice.pick(&[&[2][..], &[3], &[4], &[8]]), ..element }, self.value(element));
        let vector =
            self.op(ty, format!("vector.transfer_read {source}[{}], {padding} : {}, {ty}", list(from), source.ty));
        let dest = self.tensor_of(&source.ty);
        let to: Vec<Val> = dest.ty.sizes.iter().map(|&size| self.index_below(size)).collect();
        self.tensor_op(&dest.ty, format!("vector.transfer_write {vector}, {dest}[{}] : {ty}, {}", list(to), dest.ty))
    }

    pub(super) fn reshape(&mut self) -> Tensor {
        let source = self.small_tensor();
        match self.dice.below(5) {
            0 | 1 => self.collapse(source),
            2 | 3 => self.expand(source),
            _ => {
                let order = self.shuffled(source.ty.rank());
                let (ty, list_type) = (source.ty.select(&order), Shaped::fixed(INDEX, &[order.len()]));
                let sizes: Vec<Val> = ty.sizes.iter().map(|&size| self.hidden(size)).collect();
                let shape = self.tensor_op(&list_type, format!("tensor.from_elements {} : {list_type}", list(sizes)));
                self.tensor_op(&ty, format!("tensor.reshape {source}({shape}) : ({}, {list_type}) -> {ty}", source.ty))
            }
        }
    }

    fn collapse(&mut self, source: Tensor) -> Tensor {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for dim in 0..source.ty.rank() {
            match groups.last_mut().filter(|_| !self.dice.one_in(3)) {
                Some(group) => group.push(dim),
                None => groups.push(vec![dim]),
            }
        }
        let merged =
            |group: &Vec<usize>| (source.ty.select(group).count(), source.ty.select(group).dynamic.contains(&true));
        let (sizes, dynamic) = groups.iter().map(merged).unzip();
        let ty = Shaped { element: source.ty.element, sizes, dynamic };
        self.tensor_op(&ty, format!("tensor.collapse_shape {source} {groups:?} : {} into {ty}", source.ty))
    }

    fn expand(&mut self, source: Tensor) -> Tensor {
        let (mut ty, mut groups) = (Shaped::fixed(source.ty.element, &[]), Vec::new());
        for (&size, &is_dynamic) in source.ty.sizes.iter().zip(&source.ty.dynamic) {
            let divisor = self.dice.pick_from((1..=size.max(1)).filter(|divisor| size % divisor == 0)).unwrap_or(1);
            let splits = ty.rank() < 4 && !self.dice.one_in(3);
            let sizes = if splits { vec![size / divisor, divisor] } else { vec![size] };
            let open = self.dice.below(sizes.len());
            groups.push(Vec::from_iter(ty.rank()..ty.rank() + sizes.len()));
            ty.dynamic.extend((0..sizes.len()).map(|position| is_dynamic && position == open));
            ty.sizes.extend(sizes);
        }
        let sizes = list(self.size_entries(&ty));
        self.tensor_op(
            &ty,
            format!("tensor.expand_shape {source} {groups:?} output_shape [{sizes}] : {} into {ty}", source.ty),
        )
    }

    /// Packs a tensor into tiles, changes it, and may unpack it again.
    pub(super) fn repack(&mut self) -> Tensor {
        let plain = self.small_tensor();
        let (outer, mut inner) = (self.shuffled(plain.ty.rank()), self.shuffled(plain.ty.rank()));
        inner.truncate(self.dice.within(1..3));
        let tiles: Vec<usize> = inner.iter().map(|_| self.dice.within(1..5)).collect();
        let mut ty = plain.ty.clone();
        inner.iter().zip(&tiles).for_each(|(&dim, &tile)| ty.sizes[dim] = ty.sizes[dim].div_ceil(tile));
        ty = ty.select(&outer);
        ty.dynamic.extend(tiles.iter().map(|_| false));
        ty.sizes.extend(&tiles);
        let tiling = format!("outer_dims_perm = {outer:?} inner_dims_pos = {inner:?} inner_tiles = {tiles:?}");
        let (padding, dest) = (self.value(ty.element), self.output(&ty));
        let padding = format!("padding_value({padding} : {})", ty.element);
        let packed =
            self.tensor_op(&ty, format!("linalg.pack {plain} {padding} {tiling} into {dest} : {} -> {ty}", plain.ty));
        if self.dice.one_in(3) {
            return packed;
        }
        let (packed, dest) = (self.updated(packed), self.output(&plain.ty));
        self.tensor_op(&plain.ty, format!("linalg.unpack {packed} {tiling} into {dest} : {ty} -> {}", plain.ty))
    }

    /// Gathers distinct slices along one dimension, and may scatter them to other places.
    pub(super) fn gather_and_scatter(&mut self) -> Tensor {
        let whole = self.small_tensor();
        let along = self.dice.below(whole.ty.rank());
        let Some(count) = self.dice.pick_from(1..whole.ty.sizes[along].min(3) + 1) else { return whole };
        let list_type = Shaped::fixed(INDEX, &[count, 1]);
        let [from, to] = [(); 2].map(|()| {
            let rows =
                self.shuffled(whole.ty.sizes[along]).into_iter().take(count).map(|row| [row]).collect::<Vec<_>>();
            self.tensor_op(&list_type, format!("arith.constant dense<{rows:?}> : {list_type}"))
        });
        let mut ty =
            whole.ty.select(&[vec![along], (0..whole.ty.rank()).filter(|&dim| dim != along).collect()].concat());
        (ty.sizes[0], ty.dynamic[0]) = (count, false);
        let slices = self.tensor_op(
            &ty,
            format!("tensor.gather {whole}[{from}] gather_dims([{along}]) : ({}, {list_type}) -> {ty}", whole.ty),
        );
        if self.dice.one_in(2) {
            return slices;
        }
        let signature = format!("({ty}, {0}, {list_type}) -> {0}", whole.ty);
        self.tensor_op(
            &whole.ty,
            format!("tensor.scatter {slices} into {whole}[{to}] scatter_dims([{along}]) unique : {signature}"),
        )
    }
}

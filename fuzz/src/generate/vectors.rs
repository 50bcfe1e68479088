//! Building, rearranging, reducing, loading and storing vectors.

use super::memory::Buffer;
use super::types::{I1, I32, INDEX, Scalar, Ty, VECTOR_SHAPES, list};
use super::writer::{Val, Writer};

impl Writer {
    /// A new vector, from scalars.
    pub fn assemble(&mut self, ty: Ty) -> Val {
        let lane = self.value(ty.element());
        if let [..=4] = ty.shape
            && self.dice.one_in(2)
        {
            let lanes = list((1..ty.shape[0]).map(|_| self.value(ty.element())).chain([lane]));
            return self.op(ty, format!("vector.from_elements {lanes} : {ty}"));
        }
        let (splat, others) =
            (self.op(ty, format!("vector.broadcast {lane} : {} to {ty}", lane.ty)), self.any_constant(ty));
        self.binary(if ty.is_float() { "arith.addf" } else { "arith.xori" }, splat, others)
    }

    /// The sum of a vector of `i32`, in which each lane counts differently.
    pub fn weighted_sum(&mut self, x: Val) -> Val {
        let mut weight = 1u32;
        let weights = x.ty.literal(|| {
            weight = weight.wrapping_mul(69_069);
            weight.into()
        });
        let weights = self.op(x.ty, format!("arith.constant {weights} : {}", x.ty));
        let (terms, flat) =
            (self.binary("arith.muli", x, weights), format!("vector<{}xi32>", x.ty.shape.iter().product::<usize>()));
        let terms = if x.ty.shape.len() > 1 {
            self.op(I32, format!("vector.shape_cast {terms} : {} to {flat}", x.ty))
        } else {
            terms
        };
        self.op(I32, format!("vector.reduction <add>, {terms} : {flat} into i32"))
    }

    fn any_row(&mut self, scalar: Scalar) -> Ty {
        let shape = self.dice.pick_from(VECTOR_SHAPES.iter().copied().filter(|shape| shape.len() == 1));
        Ty { scalar, shape: shape.expect("some shapes have one dimension") }
    }

    pub fn vector_statement(&mut self) {
        if self.dice.one_in(2) && self.vector_access().is_some() {
            return;
        }
        let ty = self
            .scope
            .unused
            .iter()
            .map(|value| value.ty)
            .rfind(|ty| ty.is_vector())
            .unwrap_or_else(|| self.any_vector());
        let (x, element) = (self.value(ty), ty.element());
        let position = list(ty.shape.iter().map(|&size| match self.dice.one_in(3) && ty.shape.len() == 1 {
            true => self.sound_index(size).to_string(),
            false => self.dice.below(size).to_string(),
        }));
        let result = match (self.dice.below(6), ty.shape) {
            (0, _) => self.op(element, format!("vector.extract {x}[{position}] : {element} from {ty}")),
            (1, _) => {
                let lane = self.value(element);
                self.op(ty, format!("vector.insert {lane}, {x}[{position}] : {element} into {ty}"))
            }
            (2 | 3, &[lanes]) => {
                let (y, to) = (self.value(ty), self.any_row(ty.scalar));
                let mask = list((0..to.shape[0]).map(|_| self.dice.below(2 * lanes)));
                self.op(to, format!("vector.shuffle {x}, {y} [{mask}] : {ty}, {ty}"))
            }
            (_, [_]) => {
                let kinds: &[&str] = match ty.is_float() {
                    true => &["add", "mul", "maximumf", "minimumf"],
                    false => &["add", "mul", "and", "or", "xor", "minsi", "maxsi", "minui", "maxui"],
                };
                let (kind, start) = (self.dice.pick(kinds), self.value(element));
                self.op(element, format!("vector.reduction <{kind}>, {x}, {start} : {ty} into {element}"))
            }
            (2, shape) if ty.width() > 1 => {
                let [column, row] = [&shape[..1], &shape[1..]].map(|shape| Ty { shape, ..ty });
                let (down, across) = (self.value(column), self.value(row));
                // With floats, whether the product is rounded before the sum is open.
                let sum = if ty.is_float() { String::new() } else { format!(", {x}") };
                self.op(ty, format!("vector.outerproduct {down}, {across}{sum} : {column}, {row}"))
            }
            (3, shape) if !ty.is_float() => {
                let (dim, kind) = (self.dice.below(2), self.dice.pick(&["add", "mul", "xor", "minsi", "maxui"]));
                let start = self.value(Ty { shape: &shape[1 - dim..=1 - dim], ..ty });
                self.op(
                    start.ty,
                    format!("vector.multi_reduction <{kind}>, {x}, {start} [{dim}] : {ty} to {}", start.ty),
                )
            }
            (_, shape) => {
                let to = Ty { shape: if shape[0] == shape[1] { shape } else { &[3, 2] }, ..ty };
                let transposed = self.op(to, format!("vector.transpose {x}, [1, 0] : {ty} to {to}"));
                self.op(ty, format!("vector.shape_cast {transposed} : {to} to {ty}"))
            }
        };
        self.publish(result);
    }

    fn vector_start(&mut self, bound: usize) -> Val {
        let start = self.sound_index(bound);
        self.strayed(start)
    }

    /// Where a vector starts, moved on if this is to be a fault. A kernel knows only the part of an allocation that
    /// its argument spans, so there the vector leaves the whole allocation.
    fn strayed(&mut self, start: Val) -> Val {
        let distance = if self.scope.on_device { 5000 } else { self.dice.pick(&[1, 3, 5000]) };
        if self.commits_fault() { self.with_constant("arith.addi", start, distance) } else { start }
    }

    /// Reads or writes several elements of a row, if some buffer allows it.
    fn vector_access(&mut self) -> Option<()> {
        let is_fit = |buffer: &&Buffer| buffer.can_read_anywhere() && buffer.has_whole_byte_rows();
        let buffer = self.dice.pick_from(self.scope.buffers.iter().filter(is_fit))?.clone();
        let (ty, (&length, outer)) = (self.any_row(buffer.element.scalar), buffer.shape.split_last()?);
        let (lanes, memref, writes) = (ty.shape[0], buffer.ty(), buffer.can_write_anywhere() && self.dice.one_in(3));
        let row: String = outer.iter().map(|&size| format!("{}, ", self.sound_index(size))).collect();
        let (x, masks, form) = (self.value(ty), ty.with(I1.scalar), self.dice.below(4));
        let read = if form == 0 && lanes <= length {
            let start = self.vector_start(length - lanes + 1);
            let access = format!("{buffer}[{row}{start}] : {memref}, {ty}");
            if writes { Err(format!("store {x}, {access}")) } else { Ok(format!("load {access}")) }
        } else if form == 1 && outer.is_empty() {
            let (keys, mask, start) = (self.value(ty.with(I32.scalar)), self.value(masks), self.vector_start(1));
            let offsets = self.with_constant("arith.remui", keys, length as u128);
            Ok(format!(
                "gather {buffer}[{start}] [{offsets}], {mask}, {x} : {memref}, {}, {masks}, {ty} into {ty}",
                offsets.ty
            ))
        } else if form == 2 {
            let (start, end, wanted) =
                (self.sound_index(length), self.constant(INDEX, length as u128), self.value(masks));
            let room = self.binary("arith.subi", end, start);
            let inside = self.op(masks, format!("vector.create_mask {room} : {masks}"));
            let mask = self.binary("arith.andi", inside, wanted);
            let start = self.strayed(start);
            let access = format!("{buffer}[{row}{start}], {mask}, {x} : {memref}, {masks}, {ty}");
            if writes { Err(format!("maskedstore {access}")) } else { Ok(format!("maskedload {access} into {ty}")) }
        } else {
            let (start, padding) = (self.sound_index(length), self.value(ty.element()));
            match writes {
                true => Err(format!("transfer_write {x}, {buffer}[{row}{start}] : {ty}, {memref}")),
                false => Ok(format!("transfer_read {buffer}[{row}{start}], {padding} : {memref}, {ty}")),
            }
        };
        match read {
            Ok(load) => {
                let loaded = self.op(ty, format!("vector.{load}"));
                self.publish(loaded);
            }
            Err(store) => self.line(format!("vector.{store}")),
        }
        Some(())
    }
}

//! Buffers, views of them, and accesses that stay in bounds and race with nothing.

use std::fmt::{self, Display};

use super::types::{I32, INDEX, Scalar, Ty, list};
use super::writer::{Counter, Val, Writer};

/// What may be done with a buffer at some place.
#[derive(Clone, PartialEq)]
pub(super) enum Permission {
    Free,
    /// Other threads or trips may read it too.
    ReadOnly,
    /// Each thread or trip has the element at these indices to itself.
    Own(Vec<Val>),
    /// All threads or trips update it atomically in this way, which gives one result in any order.
    Atomic(&'static str),
}

#[derive(Clone)]
pub(super) struct Buffer {
    id: usize,
    /// The `id` of the allocation that it is a view of.
    root: usize,
    pub element: Ty,
    pub shape: Vec<usize>,
    /// The offset and the strides, unless it has the identity layout.
    pub layout: Option<(usize, Vec<usize>)>,
    /// Whether its type hides the sizes and the layout, but for a last stride of 1.
    pub is_dynamic: bool,
    pub access: Permission,
}

impl Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%m{}", self.id)
    }
}

impl Buffer {
    pub fn ty(&self) -> String {
        let shown = |number: usize| if self.is_dynamic { "?".into() } else { number.to_string() };
        let shape: String = self.shape.iter().map(|&size| shown(size) + "x").collect();
        let layout = self.layout.as_ref().map_or(String::new(), |(offset, strides)| {
            let strides = list(strides.iter().map(|&stride| if stride == 1 { "1".into() } else { shown(stride) }));
            format!(", strided<[{strides}], offset: {}>", shown(*offset))
        });
        format!("memref<{shape}{}{layout}>", self.element)
    }

    pub fn renamed(&self, id: usize) -> Buffer {
        Buffer { id, ..self.clone() }
    }

    pub fn offset_and_strides(&self) -> (usize, Vec<usize>) {
        let row_major = || (0..self.shape.len()).map(|dim| self.shape[dim + 1..].iter().product()).collect();
        self.layout.clone().unwrap_or_else(|| (0, row_major()))
    }

    pub fn can_read_anywhere(&self) -> bool {
        matches!(self.access, Permission::Free | Permission::ReadOnly)
    }

    pub fn can_write_anywhere(&self) -> bool {
        self.access == Permission::Free
    }

    /// Whether the elements of a row lie in memory as those of a vector do.
    pub fn has_whole_byte_rows(&self) -> bool {
        self.offset_and_strides().1.last() == Some(&1)
            && self.element.width() >= 8
            && self.element.width().is_power_of_two()
    }
}

const TABLE_SIZE: usize = 16;
const ATOMIC_KINDS: &[&str] = &["addi", "addi", "andi", "ori", "maxs", "mins", "maxu", "minu"];

impl Writer {
    /// A number that the compiler cannot know, where a buffer is in scope.
    pub fn input(&mut self, ty: Ty) -> Val {
        let is_fit = |buffer: &&Buffer| buffer.can_read_anywhere();
        let same = self.dice.pick_from(self.scope.buffers.iter().filter(is_fit).filter(|buffer| buffer.element == ty));
        let Some(buffer) = same.or_else(|| self.dice.pick_from(self.scope.buffers.iter().filter(is_fit))).cloned()
        else {
            return self.any_constant(ty);
        };
        let indices: Vec<Val> = buffer.shape.iter().map(|&size| self.simple_index(size)).collect();
        let loaded = self.load_at(&buffer, &indices);
        self.convert(loaded, ty)
    }

    pub fn size(&mut self, buffer: &Buffer, dim: usize) -> Val {
        let dim = self.constant(INDEX, dim as u128);
        self.op(INDEX, format!("memref.dim {buffer}, {dim} : {}", buffer.ty()))
    }

    pub fn load_at(&mut self, buffer: &Buffer, indices: &[Val]) -> Val {
        self.op(buffer.element, format!("memref.load {buffer}[{}] : {}", list(indices), buffer.ty()))
    }

    pub fn store_at(&mut self, value: Val, buffer: &Buffer, indices: &[Val]) {
        self.line(format!("memref.store {value}, {buffer}[{}] : {}", list(indices), buffer.ty()));
    }

    pub fn define_buffer(&mut self, op: &str, element: Ty, shape: Vec<usize>) -> Buffer {
        let id = self.fresh_id();
        let buffer = Buffer { id, root: id, element, shape, layout: None, is_dynamic: false, access: Permission::Free };
        self.line(format!("{buffer} = memref.{op} : {}", buffer.ty()));
        buffer
    }

    /// Writes a nest of loops over all elements.
    pub fn for_each_element(&mut self, shape: &[usize], body: impl FnOnce(&mut Writer, &[Val])) {
        let (zero, one) = (self.constant(INDEX, 0), self.constant(INDEX, 1));
        let mut counters = Vec::new();
        for &size in shape {
            let (counter, end) = (self.fresh(INDEX), self.constant(INDEX, size as u128));
            self.open(format!("scf.for {counter} = {zero} to {end} step {one} {{"));
            counters.push(counter);
        }
        body(self, &counters);
        shape.iter().for_each(|_| self.close("}"));
    }

    /// Allocates the buffers of `main`, and fills each from a table of samples.
    pub fn allocate_buffers(&mut self) {
        for number in 0..4 {
            let element = if number == 0 { I32 } else { self.any_scalar() };
            let element = if element == INDEX && self.features.kernels { I32 } else { element };
            let shapes: [&[usize]; 9] = [&[7], &[33], &[64], &[70], &[131], &[5, 9], &[4, 16], &[3, 37], &[2, 3, 5]];
            let large: [&[usize]; 5] = [&[600], &[2500], &[24, 27], &[37, 40], &[9, 8, 18]];
            let shape = if self.dice.one_in(3) { self.dice.pick(&large) } else { self.dice.pick(&shapes) };
            // One NaN or infinity would drown all else in a sum.
            let sample = if self.dice.one_in(2) { Ty::sample } else { Ty::ordinary_sample };
            let samples = Ty { shape: &[TABLE_SIZE], ..element }.literal(|| sample(element, &mut self.dice));
            self.top_level += &format!("memref.global @table{number} : memref<{TABLE_SIZE}x{element}> = {samples}\n");
            let table = self.define_buffer(&format!("get_global @table{number}"), element, vec![TABLE_SIZE]);
            let buffer = self.define_buffer("alloc()", element, shape.to_vec());
            self.for_each_element(shape, |w, indices| {
                let squared = w.binary("arith.muli", indices[0], indices[indices.len() - 1]);
                let scattered = w.with_constant("arith.divui", squared, 7);
                let sum = indices.iter().fold(scattered, |sum, &index| w.binary("arith.addi", sum, index));
                let position = w.with_constant("arith.remui", sum, TABLE_SIZE as u128);
                let sample = w.load_at(&table, &[position]);
                w.store_at(sample, &buffer, indices);
            });
            self.scope.buffers.push(buffer);
        }
    }

    pub fn print_and_free_buffers(&mut self) {
        self.scope.buffers.clone().iter().take(4).for_each(|buffer| self.print_and_free(buffer));
    }

    /// Prints a checksum of a buffer.
    pub fn print_and_free(&mut self, buffer: &Buffer) {
        let cell = self.define_buffer("alloca()", I32, Vec::new());
        let zero = self.constant(I32, 0);
        self.store_at(zero, &cell, &[]);
        self.for_each_element(&buffer.shape, |w, indices| {
            let (so_far, element) = (w.load_at(&cell, &[]), w.load_at(buffer, indices));
            let print = w.fingerprint(element);
            let next = w.mix(so_far, print);
            w.store_at(next, &cell, &[]);
        });
        let checksum = self.load_at(&cell, &[]);
        self.line(format!("vector.print {checksum} : i32"));
        self.line(format!("memref.dealloc {buffer} : {}", buffer.ty()));
    }

    /// A constant, or a linear function of the latest counter that fits.
    fn simple_index(&mut self, bound: usize) -> Val {
        let fitting = self.scope.counters.iter().rev().filter(|counter| counter.bound <= bound).take(2).copied();
        let Some(counter) = self.dice.pick_from(fitting).filter(|_| !self.dice.one_in(8)) else {
            let known = self.dice.below(bound);
            return self.constant(INDEX, known as u128);
        };
        let room = bound - counter.bound;
        match self.dice.below(6) {
            0 => {
                let last = self.constant(INDEX, bound as u128 - 1);
                self.binary("arith.subi", last, counter.value)
            }
            1 if room >= counter.bound => self.with_constant("arith.muli", counter.value, 2),
            2 | 3 => {
                let shift = self.dice.pick(&[room, room.min(1), room / 2]);
                self.with_constant("arith.addi", counter.value, shift as u128)
            }
            _ => counter.value,
        }
    }

    /// An index below `bound`.
    pub fn sound_index(&mut self, bound: usize) -> Val {
        match (self.dice.below(10), self.scope.counters.last().copied()) {
            (0, Some(counter)) => self.with_constant("arith.minui", counter.value, bound as u128 - 1),
            (1, Some(counter)) => {
                let (divisor, shift) = (self.dice.within(1..5), self.dice.below(9));
                let map = format!("affine_map<(d0) -> (((d0 * 3 - {shift}) floordiv {divisor}) mod {bound})>");
                self.op(INDEX, format!("affine.apply {map}({})", counter.value))
            }
            (..3, _) => {
                let key = self.value(I32);
                let below = match self.dice.one_in(2) {
                    true => self.with_constant("arith.remui", key, bound as u128),
                    false => self.with_constant("arith.andi", key, (1 << bound.ilog2()) - 1),
                };
                self.resize(below, INDEX, true)
            }
            _ => self.simple_index(bound),
        }
    }

    fn indices(&mut self, buffer: &Buffer) -> Vec<Val> {
        if let Permission::Own(indices) = &buffer.access {
            return indices.clone();
        }
        let index = |&size: &usize| {
            let index = self.sound_index(size);
            let slip = self.dice.pick(&[1, 1, u128::MAX, size as u128 / 2]);
            if self.commits_fault() { self.with_constant("arith.addi", index, slip) } else { index }
        };
        buffer.shape.iter().map(index).collect()
    }

    pub fn any_buffer(&mut self, is_fit: impl Fn(&Buffer) -> bool) -> Option<Buffer> {
        self.dice.pick_from(self.scope.buffers.iter().filter(|buffer| is_fit(buffer))).cloned()
    }

    pub fn load(&mut self) {
        let Some(buffer) = self.any_buffer(|it| !matches!(it.access, Permission::Atomic(_))) else {
            return self.arithmetic();
        };
        let indices = self.indices(&buffer);
        let loaded = self.load_at(&buffer, &indices);
        self.publish(loaded);
    }

    pub fn store(&mut self) {
        let Some(buffer) = self.any_buffer(|it| matches!(it.access, Permission::Free | Permission::Own(_))) else {
            return self.atomic();
        };
        let (value, indices) = (self.value(buffer.element), self.indices(&buffer));
        self.store_at(value, &buffer, &indices);
    }

    pub fn atomic(&mut self) {
        let is_alone = !self.scope.on_device;
        let is_fit = |it: &Buffer| {
            matches!(it.access, Permission::Atomic(_)) || is_alone && it.can_write_anywhere() && it.element == I32
        };
        let Some(buffer) = self.any_buffer(is_fit) else { return self.arithmetic() };
        let kind = if let Permission::Atomic(kind) = buffer.access { kind } else { self.dice.pick(ATOMIC_KINDS) };
        let (value, indices, ty) = (self.value(buffer.element), list(self.indices(&buffer)), buffer.element);
        let old = self
            .op(ty, format!("memref.atomic_rmw {kind} {value}, {buffer}[{indices}] : ({ty}, {}) -> {ty}", buffer.ty()));
        if buffer.can_write_anywhere() {
            self.publish(old);
        }
    }

    /// A load that only a test keeps in bounds, or a division that only a test keeps defined.
    pub fn guarded(&mut self) {
        let row = self.any_buffer(|it| it.can_read_anywhere() && it.shape.len() == 1).filter(|_| !self.dice.one_in(3));
        let ty = row.as_ref().map_or(I32, |row| row.element);
        let (result, otherwise) = (self.fresh(ty), self.value(ty));
        let (key, is_safe) = match &row {
            Some(row) => {
                let index = self.sound_index(2 * row.shape[0]);
                let shift = self.dice.below(3) as u128;
                let index = self.with_constant("arith.subi", index, shift);
                (index, self.compare_with("ult", index, row.shape[0] as u128))
            }
            None => {
                let divisor = self.value(I32);
                let divisor = self.with_constant("arith.andi", divisor, 3);
                (divisor, self.compare_with("ne", divisor, 0))
            }
        };
        self.open(format!("{result} = scf.if {is_safe} -> {ty} {{"));
        let safe = match &row {
            Some(row) => self.load_at(row, &[key]),
            None => self.binary("arith.divui", otherwise, key),
        };
        self.line(format!("scf.yield {safe} : {ty}"));
        self.reopen("} else {");
        self.line(format!("scf.yield {otherwise} : {ty}"));
        self.close("}");
        self.publish(result);
    }

    /// Takes a copy of a buffer, changes it, and sometimes puts it back.
    pub fn copy(&mut self) {
        let is_cheap = |it: &Buffer| it.shape.iter().product::<usize>() * (self.scope.repeats + 1) < 3000;
        let fitting = self.scope.buffers.iter().filter(|it| it.can_read_anywhere() && is_cheap(it));
        let Some(source) = self.dice.pick_from(fitting).cloned() else { return self.arithmetic() };
        let copy = self.define_buffer("alloc()", source.element, source.shape.clone());
        self.line(format!("memref.copy {source}, {copy} : {} to {}", source.ty(), copy.ty()));
        let indices = self.indices(&copy);
        let changed = self.value(copy.element);
        self.store_at(changed, &copy, &indices);
        if source.can_write_anywhere() && self.dice.one_in(2) {
            self.line(format!("memref.copy {copy}, {source} : {} to {}", copy.ty(), source.ty()));
        }
        let indices = self.indices(&copy);
        let loaded = self.load_at(&copy, &indices);
        self.publish(loaded);
        self.line(format!("memref.dealloc {copy} : {}", copy.ty()));
    }

    /// Adds a small buffer on the stack.
    pub fn local_buffer(&mut self) {
        let (element, shape) = (self.any_scalar(), self.dice.pick(&[&[][..], &[1], &[3]]));
        let buffer = self.define_buffer("alloca()", element, shape.to_vec());
        for position in 0..shape.iter().product::<usize>() {
            let (value, index) = (self.value(element), self.constant(INDEX, position as u128));
            self.store_at(value, &buffer, &[index][..shape.len()]);
        }
        // Twice, so that it is picked often enough for its uses to meet.
        self.scope.buffers.extend([buffer.clone(), buffer]);
    }

    /// Restricts the buffers in scope to what several threads may do at once. All views of the
    /// allocation of `target`, which the threads will write, go out of scope.
    pub fn share_buffers(&mut self, target: &Buffer) {
        self.scope.buffers.retain(|buffer| buffer.root != target.root);
        let counts = |it: &Buffer| it.can_write_anywhere() && matches!(it.element.scalar, Scalar::Int(32));
        let tally = self.any_buffer(counts).filter(|_| self.dice.one_in(2));
        self.scope
            .buffers
            .retain(|buffer| buffer.can_read_anywhere() && tally.as_ref().is_none_or(|it| it.root != buffer.root));
        self.scope.buffers.iter_mut().for_each(|buffer| buffer.access = Permission::ReadOnly);
        let access = Permission::Atomic(self.dice.pick(ATOMIC_KINDS));
        self.scope.buffers.extend(tally.map(|tally| Buffer { access, ..tally }));
    }

    /// Writes statements, and stores what they come to in the element of `target` at `indices`.
    pub fn compute_element(&mut self, target: &Buffer, indices: &[Val], is_shared: bool) {
        let counters = indices.iter().zip(&target.shape).map(|(&value, &bound)| Counter { value, bound });
        self.scope.counters.extend(counters);
        if is_shared {
            self.scope.buffers.push(Buffer { access: Permission::Own(indices.to_vec()), ..target.clone() });
        }
        self.load();
        self.body();
        let value = self.summary(target.element);
        self.store_at(value, target, indices);
    }

    /// A loop nest that computes each element of a buffer. Unless it is parallel, its trips may
    /// depend on each other.
    pub fn sweep(&mut self) {
        let Some(target) = self.any_buffer(|it| it.can_write_anywhere() && it.shape.iter().product::<usize>() > 3)
        else {
            return self.arithmetic();
        };
        let (zero, one, rank) = (self.constant(INDEX, 0), self.constant(INDEX, 1), target.shape.len());
        let sizes: Vec<Val> = (0..rank).map(|dim| self.size(&target, dim)).collect();
        let (counters, form): (Vec<Val>, _) = ((0..rank).map(|_| self.fresh(INDEX)).collect(), self.dice.below(8));
        let (names, ends) = (list(&counters), list(&sizes));
        let heads = match form {
            0 => vec![format!(
                "scf.parallel ({names}) = ({}) to ({ends}) step ({})",
                list(vec![zero; rank]),
                list(vec![one; rank])
            )],
            1 => vec![format!("scf.forall ({names}) in ({ends})")],
            2 => counters
                .iter()
                .zip(&target.shape)
                .map(|(counter, size)| format!("affine.for {counter} = 0 to {size}"))
                .collect(),
            _ => counters
                .iter()
                .zip(&sizes)
                .map(|(counter, size)| format!("scf.for {counter} = {zero} to {size} step {one}"))
                .collect(),
        };
        heads.iter().for_each(|head| self.open(format!("{head} {{")));
        self.nested(|w| {
            w.repeat(target.shape.iter().product());
            w.scope.is_plain = !w.dice.one_in(4);
            w.scope.is_unordered |= form < 2;
            if form < 5 {
                w.share_buffers(&target);
            }
            w.compute_element(&target, &counters, form < 5);
        });
        heads.iter().for_each(|_| self.close("}"));
    }
}

//! Loop nests as numerical code has them: products, reductions and stencils, whose trips may or may not
//! depend on each other. They run long enough for the loop optimizer to take an interest.

use super::memory::Buffer;
use super::types::{INDEX, Ty};
use super::writer::{Counter, Val, Writer};

const MAX_TRIPS: usize = 6000;

/// The counter of one loop plus a shift. If that can leave the buffer, it is clamped.
#[derive(Clone, Copy)]
struct Subscript {
    level: usize,
    shift: isize,
    is_clamped: bool,
}

struct Reference {
    buffer: Buffer,
    subscripts: Vec<Subscript>,
}

impl Writer {
    /// Writes a nest here, or in a function that cannot tell whether its buffers overlap.
    pub fn nest(&mut self) {
        if self.scope.depth == 0 && self.dice.one_in(3) {
            return self.matrix_nests();
        }
        if self.scope.depth > 0 || self.dice.one_in(2) {
            return self.nest_in_place();
        }
        self.view();
        let buffers: Vec<Buffer> = (0..3).filter_map(|_| self.any_buffer(Buffer::can_read_anywhere)).collect();
        let function = self.function(&buffers, Writer::nest_in_place);
        self.call_with(function, &buffers);
    }

    fn nest_in_place(&mut self) {
        let Some(target) = self.large_buffer(Buffer::can_write_anywhere) else { return };
        let depth = self.dice.within(target.shape.len()..4);
        let carries_sum = depth > 1 && self.dice.one_in(3);
        let mut uppers = vec![self.dice.pick(&[5, 19, 40, 3000, 3000]); depth];
        let target = self.reference(target, &mut uppers[..depth - usize::from(carries_sum)], false);
        let mut sources = Vec::new();
        for _ in 0..self.dice.within(1..4) {
            let buffer = self.large_buffer(Buffer::can_read_anywhere).expect("the target can be read");
            sources.push(self.reference(buffer, &mut uppers, true));
        }
        while uppers.iter().product::<usize>() > MAX_TRIPS {
            let largest = uppers.iter_mut().max().expect("there is a loop");
            *largest = *largest * 2 / 3;
        }

        let (ty, counters) = (target.buffer.element, self.fresh_all(&vec![INDEX; depth]));
        let (zero, one, start) = (self.constant(INDEX, 0), self.constant(INDEX, 1), self.value(ty));
        let (sum, total, unknown) = (self.fresh(ty), self.fresh(ty), self.unknown_zero(&target.buffer));
        for (level, &upper) in uppers.iter().enumerate() {
            let slip = u128::from(self.commits_fault());
            let upper = self.constant(INDEX, upper as u128 + slip);
            let upper = if self.dice.one_in(2) { self.binary("arith.addi", upper, unknown) } else { upper };
            let lower =
                self.dice.pick(&[zero, zero, zero, zero, one, if level > 0 { counters[level - 1] } else { one }]);
            let head = format!("scf.for {} = {lower} to {upper} step {one}", counters[level]);
            match carries_sum && level == depth - 1 {
                true => self.open(format!("{total} = {head} iter_args({sum} = {start}) -> {ty} {{")),
                false => self.open(format!("{head} {{")),
            }
        }
        self.nested(|w| {
            w.repeat(MAX_TRIPS);
            w.scope.is_plain = true;
            w.scope.counters.extend(counters.iter().zip(&uppers).map(|(&value, &bound)| Counter { value, bound }));
            let term = w.term(&sources, &counters, ty);
            if carries_sum {
                let next = w.combine(sum, term);
                w.line(format!("scf.yield {next} : {ty}"));
            } else {
                let indices = w.subscripts(&target, &counters);
                let old = w.load_at(&target.buffer, &indices);
                let new = if w.dice.one_in(3) { term } else { w.combine(old, term) };
                w.store_at(new, &target.buffer, &indices);
            }
        });
        self.close("}");
        if carries_sum {
            let indices = self.subscripts(&target, &counters);
            self.store_at(total, &target.buffer, &indices);
        }
        (1..depth).for_each(|_| self.close("}"));
    }

    /// The larger of two buffers.
    fn large_buffer(&mut self, is_fit: fn(&Buffer) -> bool) -> Option<Buffer> {
        let candidates = [(); 2].map(|()| self.any_buffer(|it| is_fit(it) && !it.shape.is_empty()));
        candidates.into_iter().flatten().max_by_key(|it| it.shape.iter().product::<usize>())
    }

    /// Zero, which the compiler knows only if it knows the buffer's size.
    fn unknown_zero(&mut self, buffer: &Buffer) -> Val {
        let size = self.size(buffer, 0);
        self.with_constant("arith.subi", size, buffer.shape[0] as u128)
    }

    /// Chooses subscripts, and lowers the loops' `uppers` until those stay in bounds.
    fn reference(&mut self, buffer: Buffer, uppers: &mut [usize], may_clamp: bool) -> Reference {
        let first = self.dice.below(uppers.len());
        let subscript = |(dim, &size): (usize, &usize)| {
            let level = if self.dice.one_in(5) { self.dice.below(uppers.len()) } else { (first + dim) % uppers.len() };
            if may_clamp && self.dice.one_in(5) {
                return Subscript { level, shift: self.dice.below(5) as isize - 2, is_clamped: true };
            }
            let shift = self.dice.pick(&[0, 0, 0, 1, 2, 17]) % size;
            uppers[level] = uppers[level].min(size - shift);
            Subscript { level, shift: shift as isize, is_clamped: false }
        };
        Reference { subscripts: buffer.shape.iter().enumerate().map(subscript).collect(), buffer }
    }

    fn subscripts(&mut self, reference: &Reference, counters: &[Val]) -> Vec<Val> {
        let index = |(&Subscript { level, shift, is_clamped }, &size): (&Subscript, &usize)| {
            let shifted = self.with_constant("arith.addi", counters[level], shift as u128);
            if !is_clamped {
                return shifted;
            }
            let not_below = self.with_constant("arith.maxsi", shifted, 0);
            self.with_constant("arith.minsi", not_below, size as u128 - 1)
        };
        reference.subscripts.iter().zip(&reference.buffer.shape).map(index).collect()
    }

    /// Some function of an element of each source.
    fn term(&mut self, sources: &[Reference], counters: &[Val], ty: Ty) -> Val {
        let mut term = None;
        for source in sources {
            let indices = self.subscripts(source, counters);
            let loaded = self.load_at(&source.buffer, &indices);
            let factor = self.convert(loaded, ty);
            term = Some(term.map_or(factor, |so_far| self.combine(so_far, factor)));
        }
        let term = term.expect("there is a source");
        if !self.dice.one_in(3) {
            return term;
        }
        self.publish(term);
        self.body();
        self.summary(ty)
    }

    pub fn combine(&mut self, x: Val, y: Val) -> Val {
        let names = match x.ty.is_float() {
            true => ["addf", "addf", "addf", "mulf", "subf", "maximumf"],
            false => ["addi", "addi", "muli", "xori", "subi", "minsi"],
        };
        let name = self.dice.pick(&names);
        self.binary(&format!("arith.{name}"), x, y)
    }
}

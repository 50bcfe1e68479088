//! Kernel launches, and what the threads of a workgroup do together.
//!
//! Each thread writes one element of one buffer. Results do not depend on the size of a subgroup,
//! provided that it is a multiple of 4 and divides 64.

use super::types::{I32, INDEX, Scalar, Ty, list};
use super::writer::{Counter, Val, Writer};

/// What the threads of a workgroup know of it.
#[derive(Clone, Copy)]
pub(super) struct Workgroup {
    size: usize,
    /// The thread's position in it.
    thread: Val,
    /// Its position along x.
    group: Val,
    /// The workgroup memory: its name, and the type of its `size` elements.
    shared: (usize, Ty),
}

const BLOCKS: &[[usize; 3]] = &[
    [1, 1, 1],
    [3, 1, 1],
    [8, 1, 1],
    [17, 1, 1],
    [32, 1, 1],
    [64, 1, 1],
    [64, 1, 1],
    [100, 1, 1],
    [5, 3, 1],
    [16, 4, 1],
    [4, 2, 3],
];

impl Workgroup {
    fn memory_type(self) -> String {
        format!("memref<{}x{}, #gpu.address_space<workgroup>>", self.size, self.shared.1)
    }
}

impl Writer {
    pub fn launch(&mut self) {
        if self.dice.one_in(3) {
            self.view();
        }
        let is_fit =
            |it: &super::memory::Buffer| it.can_write_anywhere() && it.element != INDEX && !it.shape.is_empty();
        let Some(target) = self.any_buffer(is_fit) else { return };
        let (block, count) = (self.dice.pick(BLOCKS), target.shape.iter().product::<usize>());
        let size: usize = block.iter().product();
        // A matrix is covered along x and y, and anything else by the threads in their linear order.
        let grid = match target.shape[..] {
            [rows, columns] if block[2] == 1 => [columns.div_ceil(block[0]), rows.div_ceil(block[1]), 1],
            _ => [count.div_ceil(size) + self.dice.below(2), 1, 1],
        };
        let [(groups, grid_text), (threads, block_text)] = [grid, block].map(|sizes| self.launch_axes(sizes));
        let element = self.any_scalar();
        let shared = (self.fresh_id(), if element == INDEX { I32 } else { element });
        let mut workgroup = Workgroup { size, thread: threads[0], group: groups[0], shared };
        self.open(format!(
            "gpu.launch blocks{grid_text} threads{block_text} workgroup(%m{} : {}) {{",
            shared.0,
            workgroup.memory_type()
        ));
        self.nested(|w| {
            w.scope.values.retain(|value| !value.ty.is_vector() && value.ty != INDEX);
            w.scope.buffers.retain(|buffer| buffer.element != INDEX);
            w.share_buffers(&target);
            w.repeat(grid.iter().product::<usize>() * size);
            let plane = w.linear(threads[2], block[1], threads[1]);
            workgroup.thread = w.linear(plane, block[0], threads[0]);
            (w.scope.on_device, w.scope.is_unordered, w.scope.workgroup) = (true, true, Some(workgroup));
            w.scope.lane = (size.is_multiple_of(4) && block[1..] == [1, 1] && w.dice.one_in(2)).then(|| w.lane());
            w.add_counter(groups[0], grid[0]);
            w.add_counter(workgroup.thread, size);
            if !w.dice.one_in(4) {
                let count = w.dice.within(1..8);
                w.statements(count);
            }
            let digest = w.digest();
            let (is_inside, indices) = match target.shape[..] {
                [rows, columns] if block[2] == 1 => {
                    let [column, row] = [0, 1].map(|axis| w.linear(groups[axis], block[axis], threads[axis]));
                    let (across, down) =
                        (w.compare_with("ult", column, columns as u128), w.compare_with("slt", row, rows as u128));
                    (w.binary("arith.andi", across, down), vec![row, column])
                }
                _ => {
                    let id = w.linear(groups[0], size, workgroup.thread);
                    (w.compare_with("ult", id, count as u128), w.delinearize(id, &target.shape))
                }
            };
            w.open(format!("scf.if {is_inside} {{"));
            (w.scope.workgroup, w.scope.is_plain) = (None, w.dice.one_in(2));
            w.publish(digest);
            w.compute_element(&target, &indices, true);
            w.close("}");
            w.line("gpu.terminator");
        });
        self.close("}");
    }

    /// The ids along three axes, and their text: `(%x, %y, %z) in (%a = %size, ...)`.
    fn launch_axes(&mut self, sizes: [usize; 3]) -> ([Val; 3], String) {
        let ids = sizes.map(|_| self.fresh(INDEX));
        let sizes = sizes.map(|size| format!("{} = {}", self.fresh(INDEX), self.constant(INDEX, size as u128)));
        (ids, format!("({}) in ({})", list(ids), list(sizes)))
    }

    fn linear(&mut self, outer: Val, size: usize, inner: Val) -> Val {
        let start = self.with_constant("arith.muli", outer, size as u128);
        self.binary("arith.addi", start, inner)
    }

    fn delinearize(&mut self, mut rest: Val, shape: &[usize]) -> Vec<Val> {
        let mut indices = Vec::new();
        for &size in shape[1..].iter().rev() {
            indices.insert(0, self.with_constant("arith.remui", rest, size as u128));
            rest = self.with_constant("arith.divui", rest, size as u128);
        }
        indices.insert(0, rest);
        indices
    }

    /// Sometimes, a condition on which all threads of the workgroup agree.
    pub fn uniform_condition(&mut self) -> Option<Val> {
        let workgroup = self.scope.workgroup.filter(|_| self.dice.one_in(3))?;
        Some(self.compare_with("ne", workgroup.group, 1))
    }

    pub fn cooperate(&mut self) {
        let Some(workgroup) = self.scope.workgroup else { return };
        let kind = self.dice.pick(&["add", "mul", "and", "or", "xor", "minsi", "maxsi", "minui", "maxui"]);
        let has_full_subgroups = workgroup.size % 64 == 0;
        let result = match self.dice.below(7) {
            0 => {
                let x = self.value(I32);
                self.op(I32, format!("gpu.all_reduce {kind} {x} uniform {{}} : (i32) -> i32"))
            }
            1 if has_full_subgroups => {
                let x = self.value(I32);
                self.op(I32, format!("gpu.subgroup_reduce {kind} {x} uniform cluster(size = 4) : (i32) -> i32"))
            }
            2 | 3 if has_full_subgroups => {
                let ty = self.dice.pick(&[I32, Ty::of(Scalar::Float(spirula::ir::FloatKind::F32))]);
                let (x, distance, lanes) =
                    (self.value(ty), self.dice.within(1..4), self.op(INDEX, "gpu.subgroup_size : index"));
                let (distance, width) = (self.constant(I32, distance as u128), self.resize(lanes, I32, true));
                let (other, is_valid) = (self.fresh(ty), self.fresh(super::types::I1));
                self.line(format!("{other}, {is_valid} = gpu.shuffle xor {x}, {distance}, {width} : {ty}"));
                self.scope.values.push(is_valid);
                other
            }
            4 => self.tree_sum(workgroup),
            _ => self.exchange(workgroup),
        };
        self.publish(result);
    }

    /// Combines a value of each thread in workgroup memory, with half as many threads at each level.
    fn tree_sum(&mut self, workgroup: Workgroup) -> Val {
        let (Workgroup { size, thread, shared: (id, element), .. }, ty) = (workgroup, workgroup.memory_type());
        let load = |w: &mut Writer, index: Val| w.op(element, format!("memref.load %m{id}[{index}] : {ty}"));
        let (own, level, whole) = (self.summary(element), self.fresh(INDEX), size.next_power_of_two());
        let [zero, one, levels, half] =
            [0, 1, whole.ilog2() as usize, whole / 2].map(|it| self.constant(INDEX, it as u128));
        self.line(format!("memref.store {own}, %m{id}[{thread}] : {ty}"));
        self.line("gpu.barrier");
        self.open(format!("scf.for {level} = {zero} to {levels} step {one} {{"));
        let stride = self.binary("arith.shrui", half, level);
        let partner = self.binary("arith.addi", thread, stride);
        let (is_low, has_partner) =
            (self.compare("ult", thread, stride), self.compare_with("ult", partner, size as u128));
        let is_active = self.binary("arith.andi", is_low, has_partner);
        self.open(format!("scf.if {is_active} {{"));
        let (mine, other) = (load(self, thread), load(self, partner));
        let both = self.combine(mine, other);
        self.line(format!("memref.store {both}, %m{id}[{thread}] : {ty}"));
        self.close("}");
        self.line("gpu.barrier");
        self.close("}");
        let total = load(self, zero);
        self.line("gpu.barrier");
        total
    }

    /// Each thread leaves a value in workgroup memory, and takes that of another.
    fn exchange(&mut self, workgroup: Workgroup) -> Val {
        let (Workgroup { size, thread, shared: (id, element), .. }, ty) = (workgroup, workgroup.memory_type());
        let own = self.summary(element);
        self.line(format!("memref.store {own}, %m{id}[{thread}] : {ty}"));
        self.line("gpu.barrier");
        self.scope.counters.push(Counter { value: thread, bound: size });
        let position = self.sound_index(size);
        let taken = self.op(element, format!("memref.load %m{id}[{position}] : {ty}"));
        self.line("gpu.barrier");
        taken
    }
}

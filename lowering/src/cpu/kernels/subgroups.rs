//! Subgroup ops as exchanges through workgroup memory.
//!
//! ```text
//! y = gpu.shuffle xor x, 1    =>    exchange[thread] = x;  barrier;  y = exchange[thread ^ 1]
//! ```

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, AtomicRmwKind, CmpIPredicate};
use spirula_dialects::gpu::{self, AddressSpace, GpuBuild, ShuffleMode};
use spirula_dialects::memref::{self, MemRefBuild};
use spirula_dialects::rt;
use spirula_dialects::vector::VectorBuild;
use spirula_ir::prelude::*;

/// Replaces the subgroup ops of each kernel, and the ops that ask about subgroups. A subgroup is as
/// many consecutive threads as [`rt::SUBGROUP_SIZE`] says. The barriers that this adds may be under divergent control
/// flow.
pub fn expand_subgroup_ops(m: &mut Module, root: Op) -> Result<()> {
    for kernel in m.find_symbols::<gpu::Func>(root) {
        let lanes = m.attr(kernel, rt::SUBGROUP_SIZE).and_then(|size| m.as_int(size));
        let lanes = lanes.unwrap_or(rt::DEFAULT_SUBGROUP_SIZE.into());
        ensure!(m, kernel, lanes.count_ones() == 1 && (1..=64).contains(&lanes), "cannot have subgroups of {lanes}");
        let mut exchange = Exchange { kernel, lanes, buffers: FxHashMap::default() };
        m.walk(kernel, |m, op| {
            let b = &mut Builder::before(m, op);
            if let Some(results) = exchange.expand(b, op) {
                b.replace(op, &results);
            }
        });
    }
    Ok(())
}

struct Exchange {
    kernel: gpu::Func,
    /// The threads of a subgroup.
    lanes: i64,
    /// Two buffers for each type, used in turn: some threads write for the next op while others
    /// still read for this one.
    buffers: FxHashMap<Type, [Value; 2]>,
}

impl Exchange {
    /// Where a thread is: its subgroup's first thread, and its own distance from that.
    fn position(&self, b: &mut Builder) -> (Value, Value) {
        let thread = b.linear_thread_id();
        let [high, low] = [-self.lanes, self.lanes - 1].map(|bits| b.const_index(bits));
        (b.andi(thread, high), b.andi(thread, low))
    }

    fn expand(&mut self, b: &mut Builder, op: Op) -> Option<Values> {
        Some(match b.kind(op) {
            gpu::SubgroupSize::KIND => smallvec![b.const_index(self.lanes)],
            gpu::LaneId::KIND => smallvec![self.position(b).1],
            gpu::SubgroupId::KIND => {
                let (thread, size) = (b.linear_thread_id(), b.const_index(self.lanes));
                smallvec![b.divui(thread, size)]
            }
            gpu::NumSubgroups::KIND => {
                let (threads, [almost, size]) =
                    (b.thread_count(), [self.lanes - 1, self.lanes].map(|it| b.const_index(it)));
                let raised = b.addi(threads, almost);
                smallvec![b.divui(raised, size)]
            }
            gpu::Shuffle::KIND => self.shuffle(b, gpu::Shuffle(op)),
            gpu::SubgroupBroadcast::KIND => {
                let op = gpu::SubgroupBroadcast(op);
                let source = op.lane(b).unwrap_or_else(|| {
                    let lane = self.position(b).1;
                    let lane = b.index_cast(lane, Type::I32);
                    self.reduce(b, AtomicRmwKind::MinU, lane)
                });
                let (source, last) = (b.index_castui(source, Type::INDEX), b.const_index(self.lanes - 1));
                let source = b.andi(source, last);
                smallvec![self.read_lane(b, op.src(b), source)]
            }
            gpu::SubgroupReduce::KIND => {
                let (value, ty) = (b.operand(op, 0), b.ty(b.operand(op, 0)));
                let kind = gpu::SubgroupReduce(op).op(b).on(b, ty)?;
                let Some(lanes) = b.as_vector(ty).map(|vector| vector.lanes()) else {
                    return Some(smallvec![self.reduce(b, kind, value)]);
                };
                let reduce_element = |position| {
                    let element = b.extract(value, &[position]);
                    self.reduce(b, kind, element)
                };
                let elements: Values = (0..lanes).map(reduce_element).collect();
                smallvec![b.from_elements(&elements, ty)]
            }
            _ => return None,
        })
    }

    fn shuffle(&mut self, b: &mut Builder, op: gpu::Shuffle) -> Values {
        let lane = self.position(b).1;
        let [offset, width] = [op.offset(b), op.width(b)].map(|value| b.index_cast(value, Type::INDEX));
        let source = match op.mode(b) {
            ShuffleMode::Xor => b.xori(lane, offset),
            ShuffleMode::Down => b.addi(lane, offset),
            ShuffleMode::Up => b.subi(lane, offset),
            ShuffleMode::Idx => offset,
        };
        let size = b.const_index(self.lanes);
        let width = b.minui(width, size);
        let is_valid = b.cmpi(CmpIPredicate::Ult, source, width);
        let source = b.select(is_valid, source, lane);
        smallvec![self.read_lane(b, op.value(b), source), is_valid]
    }

    /// What `value` is in another lane of the subgroup.
    fn read_lane(&mut self, b: &mut Builder, value: Value, lane: Value) -> Value {
        let (buffer, thread) = (self.next_buffer(b, b.ty(value)), b.linear_thread_id());
        b.store(value, buffer, &[thread]);
        b.barrier();
        let first = self.position(b).0;
        let source = b.addi(first, lane);
        b.load(buffer, &[source])
    }

    /// Combines a scalar over the lanes that get here, in their order.
    fn reduce(&mut self, b: &mut Builder, kind: AtomicRmwKind, value: Value) -> Value {
        let (buffer, cell) = (self.next_buffer(b, b.ty(value)), self.position(b).0);
        let identity = kind.operation().and_then(|it| b.neutral(it, b.ty(value))).expect("reductions have identities");
        b.store(identity, buffer, &[cell]);
        b.barrier();
        memref::AtomicRmw::build(b, value, buffer, &[cell], kind);
        b.barrier();
        b.load(buffer, &[cell])
    }

    fn next_buffer(&mut self, b: &mut Builder, element: Type) -> Value {
        let pair = self.buffers.entry(element).or_insert_with(|| {
            let length = (gpu::most_threads(b, self.kernel.0) + self.lanes - 1) & -self.lanes;
            let ty = AddressSpace::Workgroup.buffer_type(b, &[length], element);
            b.at(b.start_of(b.body(self.kernel)), |b| [(); 2].map(|()| b.alloc(ty, &[])))
        });
        pair.swap(0, 1);
        pair[0]
    }
}

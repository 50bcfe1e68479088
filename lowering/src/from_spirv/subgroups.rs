//! Subgroup ops, from `gpu.subgroup_reduce` and `gpu.shuffle`. A subgroup has at most 32 lanes, so
//! a ballot is its first word.

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::gpu::{self, AllReduceOperation as Combine, GpuBuild, ShuffleMode};
use spirula_dialects::math::MathBuild;
use spirula_dialects::spirv::*;
use spirula_ir::prelude::*;

use super::arithmetic::highest_bit;

const LANES: i64 = 32;

/// Whether it matters to an op which lanes of the subgroup reach it together.
pub fn is_subgroup_op(m: &Module, op: Op) -> bool {
    m.has(op, Traits::CONVERGENT)
        || m.cast::<ControlBarrier>(op).is_some_and(|barrier| barrier.execution_scope(m) == Scope::Subgroup)
}

fn read(b: &mut Builder, def: &'static OpDef) -> Value {
    let index = b.create_value(def, &[], Type::INDEX);
    b.index_cast(index, Type::I32)
}

/// A bit for each lane below this one, and with `inclusive` for this one too.
fn lanes_below(b: &mut Builder, inclusive: bool) -> Value {
    let (lane, high) = (read(b, gpu::LaneId::DEF), b.const_int(Type::I32, -1 << u8::from(inclusive)));
    let above = b.shli(high, lane);
    b.not(above)
}

fn own_bit(b: &mut Builder) -> Value {
    let (one, lane) = (b.const_int(Type::I32, 1), read(b, gpu::LaneId::DEF));
    b.shli(one, lane)
}

fn as_ballot(b: &mut Builder, bits: Value) -> Values {
    let zero = b.const_like(bits, 0);
    smallvec![bits, zero, zero, zero]
}

/// The scalars of a built-in variable about subgroups.
pub fn built_in(b: &mut Builder, built_in: BuiltIn) -> Option<Values> {
    let bits = match built_in {
        BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => return Some(smallvec![read(b, gpu::SubgroupSize::DEF)]),
        BuiltIn::SubgroupLocalInvocationId => return Some(smallvec![read(b, gpu::LaneId::DEF)]),
        BuiltIn::SubgroupId => return Some(smallvec![read(b, gpu::SubgroupId::DEF)]),
        BuiltIn::NumSubgroups => return Some(smallvec![read(b, gpu::NumSubgroups::DEF)]),
        BuiltIn::SubgroupEqMask => own_bit(b),
        BuiltIn::SubgroupLtMask | BuiltIn::SubgroupGeMask => lanes_below(b, false),
        BuiltIn::SubgroupLeMask | BuiltIn::SubgroupGtMask => lanes_below(b, true),
        _ => return None,
    };
    let bits = if matches!(built_in, BuiltIn::SubgroupGeMask | BuiltIn::SubgroupGtMask) { b.not(bits) } else { bits };
    Some(as_ballot(b, bits))
}

fn reduce(b: &mut Builder, combine: Combine, value: Value) -> Value {
    gpu::SubgroupReduce::build(b, value, combine).result(b)
}

/// A bit for each lane that gets here. They wait for each other.
pub fn active_lanes(b: &mut Builder) -> Value {
    let bit = own_bit(b);
    reduce(b, Combine::Or, bit)
}

fn ballot(b: &mut Builder, predicate: Value) -> Value {
    let (bit, zero) = (own_bit(b), b.const_zero(Type::I32));
    let vote = b.select(predicate, bit, zero);
    reduce(b, Combine::Or, vote)
}

fn shuffle(b: &mut Builder, mode: ShuffleMode, values: &[Value], lane: Value) -> Values {
    let (lane, width) = (b.resize(lane, Type::I32, false), b.const_int(Type::I32, LANES));
    values.iter().map(|&value| b.subgroup_shuffle(mode, value, lane, width).0).collect()
}

fn from_first_lane(b: &mut Builder, values: &[Value]) -> Values {
    let active = active_lanes(b);
    let first = b.cttz(active);
    shuffle(b, ShuffleMode::Idx, values, first)
}

/// The first lane of the cluster of `size` lanes that this one is in.
fn cluster_start(b: &mut Builder, size: i64) -> Value {
    let lane = read(b, gpu::LaneId::DEF);
    b.with_const(IntOp::And, lane, -size)
}

/// The lane `offset` places into this one's cluster, wrapping around.
fn in_cluster(b: &mut Builder, offset: Value, size: i64) -> Value {
    let (start, offset) = (cluster_start(b, size), b.resize(offset, Type::I32, false));
    let wrapped = b.with_const(IntOp::And, offset, size - 1);
    b.ori(start, wrapped)
}

fn combination(kind: OpKind) -> Option<Combine> {
    macro_rules! kinds {
        ($($($op:ident)|+ => $combine:ident,)*) => {
            match kind { $($($op::KIND)|+ => Some(Combine::$combine),)* _ => None }
        };
    }
    kinds! {
        GroupNonUniformIAdd | GroupNonUniformFAdd | GroupIAdd | GroupFAdd => Add,
        GroupNonUniformIMul | GroupNonUniformFMul | KhrGroupIMul | KhrGroupFMul => Mul,
        GroupNonUniformSMin | GroupSMin => MinSI, GroupNonUniformSMax | GroupSMax => MaxSI,
        GroupNonUniformUMin | GroupUMin => MinUI, GroupNonUniformUMax | GroupUMax => MaxUI,
        GroupNonUniformFMin | GroupFMin => MinNumF, GroupNonUniformFMax | GroupFMax => MaxNumF,
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | GroupNonUniformAll => And,
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | GroupNonUniformAny => Or,
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => Xor,
    }
}

/// The inclusive scan over the lanes of `members`. Each lane knows the member that its partial
/// result reaches back to, and each round doubles that reach.
fn scan(b: &mut Builder, operation: Operation, value: Value, members: Value, size: i64) -> Value {
    let start = (value, member_before(b, members));
    let round = |(partial, before): (Value, Value), _| {
        let (exists, theirs) =
            (b.with_const(CmpIPredicate::Sge, before, 0), shuffle(b, ShuffleMode::Idx, &[partial, before], before));
        let combined = b.apply(operation, &[theirs[0], partial]);
        (b.select(exists, combined, partial), b.select(exists, theirs[1], before))
    };
    (0..size.ilog2()).fold(start, round).0
}

/// The closest of `members` below this lane, or -1.
fn member_before(b: &mut Builder, members: Value) -> Value {
    let below = lanes_below(b, false);
    let earlier = b.andi(members, below);
    highest_bit(b, earlier)
}

fn collective(b: &mut Builder, combine: Combine, how: GroupOperation, value: Value, size: i64) -> Option<Value> {
    if how == GroupOperation::Reduce {
        return Some(reduce(b, combine, value));
    }
    let ty = b.ty(value);
    let (operation, active) = (combine.on(b, ty)?.operation()?, active_lanes(b));
    let (ones, start) = (b.const_int(Type::I32, (1 << size) - 1), cluster_start(b, size));
    let cluster = b.shli(ones, start);
    let members = b.andi(active, cluster);
    let inclusive = scan(b, operation, value, members, size);
    match how {
        GroupOperation::InclusiveScan => Some(inclusive),
        GroupOperation::ClusteredReduce => {
            let last = highest_bit(b, members);
            Some(shuffle(b, ShuffleMode::Idx, &[inclusive], last)[0])
        }
        GroupOperation::ExclusiveScan => {
            let identity = match combine {
                Combine::MinNumF => b.const_float(ty, f64::INFINITY),
                Combine::MaxNumF => b.const_float(ty, f64::NEG_INFINITY),
                Combine::Add => b.const_zero(ty),
                _ => b.neutral(operation, ty)?,
            };
            let before = member_before(b, members);
            let (exists, theirs) =
                (b.with_const(CmpIPredicate::Sge, before, 0), shuffle(b, ShuffleMode::Idx, &[inclusive], before));
            Some(b.select(exists, theirs[0], identity))
        }
        _ => None,
    }
}

fn all_equal(b: &mut Builder, values: &[Value]) -> Value {
    let (firsts, start) = (from_first_lane(b, values), b.const_bool(true));
    let same = values.iter().zip(firsts).fold(start, |same, (&own, first)| {
        let equal = if b.is_float(b.ty(own)) {
            b.cmpf(CmpFPredicate::Oeq, own, first)
        } else {
            b.cmpi(CmpIPredicate::Eq, own, first)
        };
        b.andi(same, equal)
    });
    reduce(b, Combine::And, same)
}

fn bit_at(b: &mut Builder, bits: Value, lane: Value) -> Value {
    let lane = b.resize(lane, Type::I32, false);
    let lane = b.with_const(IntOp::And, lane, LANES - 1);
    let lowered = b.shrui(bits, lane);
    b.resize(lowered, Type::I1, false)
}

/// What a ballot says.
fn query(b: &mut Builder, op: Op, x: &[Values], how: GroupOperation) -> Value {
    let bits = b.resize(x[0][0], Type::I32, false);
    match b.kind(op) {
        GroupNonUniformBallotFindLSB::KIND => b.cttz(bits),
        GroupNonUniformBallotFindMSB::KIND => highest_bit(b, bits),
        GroupNonUniformBallotBitExtract::KIND => bit_at(b, bits, x[1][0]),
        GroupNonUniformInverseBallot::KIND => {
            let lane = read(b, gpu::LaneId::DEF);
            bit_at(b, bits, lane)
        }
        _ if how == GroupOperation::Reduce => b.ctpop(bits),
        _ => {
            let below = lanes_below(b, how == GroupOperation::InclusiveScan);
            let counted = b.andi(bits, below);
            b.ctpop(counted)
        }
    }
}

/// The scalars of an op's result, which have `types`.
pub fn raise(b: &mut Builder, op: Op, x: &[Values], types: &[Type]) -> Option<Values> {
    let kind = b.kind(op);
    if b.attr_value::<EnumAttr<Scope>>(op, key!("execution_scope")) != Some(Scope::Subgroup)
        && kind != KhrSubgroupBallot::KIND
    {
        return None;
    }
    let how = b.attr_value::<EnumAttr<GroupOperation>>(op, key!("group_operation")).unwrap_or(GroupOperation::Reduce);
    let cluster = |b: &Builder, index: usize| {
        x.get(index).and_then(|size| b.constant_int(size[0])).map_or(LANES, |it| it.clamp(1, LANES))
    };
    if let Some(combine) = combination(kind) {
        let size = if how == GroupOperation::ClusteredReduce { cluster(b, 1) } else { LANES };
        return x[0].iter().map(|&value| collective(b, combine, how, value, size)).collect();
    }
    let integers = match kind {
        GroupNonUniformElect::KIND => {
            let (active, below) = (active_lanes(b), lanes_below(b, false));
            let earlier = b.andi(active, below);
            smallvec![b.with_const(CmpIPredicate::Eq, earlier, 0)]
        }
        GroupNonUniformAllEqual::KIND => smallvec![all_equal(b, &x[0])],
        GroupNonUniformBallot::KIND | KhrSubgroupBallot::KIND => {
            let bits = ballot(b, x[0][0]);
            as_ballot(b, bits)
        }
        GroupNonUniformBallotFindLSB::KIND
        | GroupNonUniformBallotFindMSB::KIND
        | GroupNonUniformBallotBitExtract::KIND
        | GroupNonUniformInverseBallot::KIND
        | GroupNonUniformBallotBitCount::KIND => smallvec![query(b, op, x, how)],
        GroupNonUniformBroadcastFirst::KIND => return Some(from_first_lane(b, &x[0])),
        _ => {
            let size = cluster(b, 2);
            return exchange(b, kind, x.first()?, *x.get(1)?.first()?, size);
        }
    };
    Some(Values::into_iter(integers).zip(types).map(|(integer, &ty)| b.resize(integer, ty, false)).collect())
}

fn exchange(b: &mut Builder, kind: OpKind, values: &[Value], other: Value, cluster: i64) -> Option<Values> {
    let (mode, lane) = match kind {
        GroupNonUniformShuffle::KIND | GroupNonUniformBroadcast::KIND | GroupBroadcast::KIND => {
            (ShuffleMode::Idx, other)
        }
        GroupNonUniformShuffleXor::KIND => (ShuffleMode::Xor, other),
        GroupNonUniformShuffleUp::KIND => (ShuffleMode::Up, other),
        GroupNonUniformShuffleDown::KIND => (ShuffleMode::Down, other),
        GroupNonUniformQuadSwap::KIND => (ShuffleMode::Xor, b.add_const(other, 1)),
        GroupNonUniformQuadBroadcast::KIND => (ShuffleMode::Idx, in_cluster(b, other, 4)),
        GroupNonUniformRotateKhr::KIND => {
            let (lane, delta) = (read(b, gpu::LaneId::DEF), b.resize(other, Type::I32, false));
            let ahead = b.addi(lane, delta);
            (ShuffleMode::Idx, in_cluster(b, ahead, cluster))
        }
        _ => return None,
    };
    Some(shuffle(b, mode, values, lane))
}

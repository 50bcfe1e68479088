//! Subgroup ops, from `gpu.subgroup_reduce` and `gpu.shuffle`. A set of lanes is one integer, with a bit for each.

use smallvec::smallvec;
use spirula_dialects::arith::{ArithBuild, CmpFPredicate, CmpIPredicate};
use spirula_dialects::eval::{IntOp, Operation};
use spirula_dialects::gpu::{self, AllReduceOperation as Combine, GpuBuild, ShuffleMode};
use spirula_dialects::math::MathBuild;
use spirula_dialects::spirv::*;
use spirula_ir::prelude::*;

use super::arithmetic::{highest_bit, regroup};

/// The subgroups that a shader will run in, by how many lanes they have.
#[derive(Clone, Copy)]
pub struct Subgroup(pub i64);

/// Whether it matters to an op which lanes of the subgroup reach it together.
pub fn is_subgroup_op(m: &Module, op: Op) -> bool {
    m.has(op, Traits::CONVERGENT)
        || m.is::<KhrCooperativeMatrixMulAdd>(op)
        || m.cast::<ControlBarrier>(op).is_some_and(|barrier| barrier.execution_scope(m) == Scope::Subgroup)
}

fn read(b: &mut Builder, def: &'static OpDef) -> Value {
    let index = b.create_value(def, &[], Type::INDEX);
    b.index_cast(index, Type::I32)
}

fn reduce(b: &mut Builder, combine: Combine, value: Value) -> Value {
    gpu::SubgroupReduce::build(b, value, combine).result(b)
}

fn combination(kind: OpKind) -> Option<Combine> {
    macro_rules! kinds {
        ($($($op:ident)|+ => $combine:ident,)*) => {
            match kind { $($($op::KIND)|+ => Some(Combine::$combine),)* _ => None }
        };
    }
    kinds! {
        GroupNonUniformIAdd | GroupNonUniformFAdd | GroupIAdd | GroupFAdd | AmdGroupIAdd | AmdGroupFAdd => Add,
        GroupNonUniformIMul | GroupNonUniformFMul | KhrGroupIMul | KhrGroupFMul => Mul,
        GroupNonUniformSMin | GroupSMin | AmdGroupSMin => MinSI,
        GroupNonUniformSMax | GroupSMax | AmdGroupSMax => MaxSI,
        GroupNonUniformUMin | GroupUMin | AmdGroupUMin => MinUI,
        GroupNonUniformUMax | GroupUMax | AmdGroupUMax => MaxUI,
        GroupNonUniformFMin | GroupFMin | AmdGroupFMin => MinNumF,
        GroupNonUniformFMax | GroupFMax | AmdGroupFMax => MaxNumF,
        GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd | GroupNonUniformAll | GroupAll
            | KhrSubgroupAll | KhrGroupBitwiseAnd | KhrGroupLogicalAnd | KhrGroupNonUniformQuadAll => And,
        GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr | GroupNonUniformAny | GroupAny
            | KhrSubgroupAny | KhrGroupBitwiseOr | KhrGroupLogicalOr | KhrGroupNonUniformQuadAny => Or,
        GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor | KhrGroupBitwiseXor | KhrGroupLogicalXor => Xor,
    }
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

impl Subgroup {
    /// For what holds no cooperative matrix, or is only estimated.
    pub const DEFAULT: Subgroup = Subgroup(spirula_dialects::rt::DEFAULT_SUBGROUP_SIZE as i64);

    /// How many elements of a cooperative matrix each lane holds.
    pub fn slots_of(self, matrix: CooperativeMatrixType) -> i64 {
        (u64::from(matrix.rows) * u64::from(matrix.columns)).div_ceil(self.0 as u64).min(u32::MAX.into()) as i64
    }

    /// The type of a set of lanes.
    fn set_type(self) -> Type {
        if self.0 > 32 { Type::I64 } else { Type::I32 }
    }

    /// The set of the first `count` lanes.
    fn first_lanes(self, b: &mut Builder, count: i64) -> Value {
        b.const_int(self.set_type(), (u64::MAX >> (64 - count)) as i64)
    }

    /// A set, with each of its lanes moved up by `distance`.
    fn moved_up(self, b: &mut Builder, set: Value, distance: Value) -> Value {
        let distance = b.resize(distance, self.set_type(), false);
        b.shli(set, distance)
    }

    /// The highest lane of a set, or -1.
    fn last_of(self, b: &mut Builder, set: Value) -> Value {
        let lane = highest_bit(b, set);
        b.resize(lane, Type::I32, true)
    }

    /// A bit for each lane below this one, and with `inclusive` for this one too.
    fn lanes_below(self, b: &mut Builder, inclusive: bool) -> Value {
        let (lane, high) = (read(b, gpu::LaneId::DEF), b.const_int(self.set_type(), -1 << u8::from(inclusive)));
        let above = self.moved_up(b, high, lane);
        b.not(above)
    }

    fn own_bit(self, b: &mut Builder) -> Value {
        let (first, lane) = (self.first_lanes(b, 1), read(b, gpu::LaneId::DEF));
        self.moved_up(b, first, lane)
    }

    /// A set as the four words of a ballot.
    fn as_ballot(self, b: &mut Builder, set: Value) -> Values {
        let mut words = regroup(b, &[set], &[Type::I32; 2][..if self.0 > 32 { 2 } else { 1 }]);
        words.resize(4, b.const_zero(Type::I32));
        words
    }

    /// The lanes of a ballot that a subgroup has.
    fn set_of(self, b: &mut Builder, ballot: &[Value]) -> Value {
        let words: Values = ballot[..2].iter().map(|&word| b.resize(word, Type::I32, false)).collect();
        let (set, all) = (regroup(b, &words, &[self.set_type()])[0], self.first_lanes(b, self.0));
        b.andi(set, all)
    }

    /// The scalars of a built-in variable about subgroups.
    pub fn built_in(self, b: &mut Builder, built_in: BuiltIn) -> Option<Values> {
        let bits = match built_in {
            BuiltIn::SubgroupSize | BuiltIn::SubgroupMaxSize => {
                return Some(smallvec![read(b, gpu::SubgroupSize::DEF)]);
            }
            BuiltIn::SubgroupLocalInvocationId => return Some(smallvec![read(b, gpu::LaneId::DEF)]),
            BuiltIn::SubgroupId => return Some(smallvec![read(b, gpu::SubgroupId::DEF)]),
            BuiltIn::NumSubgroups => return Some(smallvec![read(b, gpu::NumSubgroups::DEF)]),
            BuiltIn::SubgroupEqMask => self.own_bit(b),
            BuiltIn::SubgroupLtMask | BuiltIn::SubgroupGeMask => self.lanes_below(b, false),
            BuiltIn::SubgroupLeMask | BuiltIn::SubgroupGtMask => self.lanes_below(b, true),
            _ => return None,
        };
        let is_above = matches!(built_in, BuiltIn::SubgroupGeMask | BuiltIn::SubgroupGtMask);
        let bits = is_above.then(|| self.first_lanes(b, self.0)).map_or(bits, |all| b.xori(bits, all));
        Some(self.as_ballot(b, bits))
    }

    /// A bit for each lane that gets here. They wait for each other.
    pub fn active_lanes(self, b: &mut Builder) -> Value {
        let bit = self.own_bit(b);
        reduce(b, Combine::Or, bit)
    }

    fn ballot(self, b: &mut Builder, predicate: Value) -> Value {
        let (bit, zero) = (self.own_bit(b), b.const_zero(self.set_type()));
        let vote = b.select(predicate, bit, zero);
        reduce(b, Combine::Or, vote)
    }

    fn shuffle(self, b: &mut Builder, mode: ShuffleMode, values: &[Value], lane: Value) -> Values {
        let (lane, width) = (b.resize(lane, Type::I32, false), b.const_int(Type::I32, self.0));
        values.iter().map(|&value| b.subgroup_shuffle(mode, value, lane, width).0).collect()
    }

    fn broadcast_first(self, b: &mut Builder, values: &[Value]) -> Values {
        let active = self.active_lanes(b);
        let first = b.cttz(active);
        self.shuffle(b, ShuffleMode::Idx, values, first)
    }

    /// The inclusive scan over the lanes of `members`. Each lane knows the member that its partial
    /// result reaches back to, and each round doubles that reach.
    fn scan(self, b: &mut Builder, operation: Operation, value: Value, members: Value, size: i64) -> Value {
        let start = (value, self.member_before(b, members));
        let round = |(partial, before): (Value, Value), _| {
            let (exists, theirs) = (
                b.with_const(CmpIPredicate::Sge, before, 0),
                self.shuffle(b, ShuffleMode::Idx, &[partial, before], before),
            );
            let combined = b.apply(operation, &[theirs[0], partial]);
            (b.select(exists, combined, partial), b.select(exists, theirs[1], before))
        };
        (0..size.ilog2()).fold(start, round).0
    }

    /// The closest of `members` below this lane, or -1.
    fn member_before(self, b: &mut Builder, members: Value) -> Value {
        let below = self.lanes_below(b, false);
        let earlier = b.andi(members, below);
        self.last_of(b, earlier)
    }

    fn collective(
        self,
        b: &mut Builder,
        combine: Combine,
        how: GroupOperation,
        value: Value,
        size: i64,
    ) -> Option<Value> {
        if how == GroupOperation::Reduce {
            return Some(reduce(b, combine, value));
        }
        let ty = b.ty(value);
        let (operation, active) = (combine.on(b, ty)?.operation()?, self.active_lanes(b));
        let (ones, start) = (self.first_lanes(b, size), cluster_start(b, size));
        let cluster = self.moved_up(b, ones, start);
        let members = b.andi(active, cluster);
        let inclusive = self.scan(b, operation, value, members, size);
        match how {
            GroupOperation::InclusiveScan => Some(inclusive),
            GroupOperation::ClusteredReduce => {
                let last = self.last_of(b, members);
                Some(self.shuffle(b, ShuffleMode::Idx, &[inclusive], last)[0])
            }
            GroupOperation::ExclusiveScan => {
                let identity = match combine {
                    Combine::MinNumF => b.const_float(ty, f64::INFINITY),
                    Combine::MaxNumF => b.const_float(ty, f64::NEG_INFINITY),
                    Combine::Add => b.const_zero(ty),
                    _ => b.neutral(operation, ty)?,
                };
                let before = self.member_before(b, members);
                let (exists, theirs) = (
                    b.with_const(CmpIPredicate::Sge, before, 0),
                    self.shuffle(b, ShuffleMode::Idx, &[inclusive], before),
                );
                Some(b.select(exists, theirs[0], identity))
            }
            _ => None,
        }
    }

    fn all_equal(self, b: &mut Builder, values: &[Value]) -> Value {
        let (firsts, start) = (self.broadcast_first(b, values), b.const_bool(true));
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

    fn bit_at(self, b: &mut Builder, bits: Value, lane: Value) -> Value {
        let lane = b.resize(lane, self.set_type(), false);
        let lane = b.with_const(IntOp::And, lane, self.0 - 1);
        let lowered = b.shrui(bits, lane);
        b.resize(lowered, Type::I1, false)
    }

    /// What a ballot says.
    fn query(self, b: &mut Builder, op: Op, x: &[Values], how: GroupOperation) -> Value {
        let bits = self.set_of(b, &x[0]);
        match b.kind(op) {
            GroupNonUniformBallotFindLSB::KIND => b.cttz(bits),
            GroupNonUniformBallotFindMSB::KIND => highest_bit(b, bits),
            GroupNonUniformBallotBitExtract::KIND => self.bit_at(b, bits, x[1][0]),
            GroupNonUniformInverseBallot::KIND => {
                let lane = read(b, gpu::LaneId::DEF);
                self.bit_at(b, bits, lane)
            }
            _ if how == GroupOperation::Reduce => b.ctpop(bits),
            _ => {
                let below = self.lanes_below(b, how == GroupOperation::InclusiveScan);
                let counted = b.andi(bits, below);
                b.ctpop(counted)
            }
        }
    }

    /// The scalars of an op's result, which have `types`.
    pub fn raise(self, b: &mut Builder, op: Op, x: &[Values], types: &[Type]) -> Option<Values> {
        let kind = b.kind(op);
        let scope = b.attr_value::<EnumAttr<Scope>>(op, key!("execution_scope")).unwrap_or(Scope::Subgroup);
        if scope != Scope::Subgroup || !b.has(op, Traits::CONVERGENT) {
            return None;
        }
        let how =
            b.attr_value::<EnumAttr<GroupOperation>>(op, key!("group_operation")).unwrap_or(GroupOperation::Reduce);
        let cluster = |b: &Builder, index: usize| {
            x.get(index).and_then(|size| b.constant_int(size[0])).map_or(self.0, |it| it.clamp(1, self.0))
        };
        if let Some(combine) = combination(kind) {
            let (how, size) = match (kind, how) {
                (KhrGroupNonUniformQuadAll::KIND | KhrGroupNonUniformQuadAny::KIND, _) => {
                    (GroupOperation::ClusteredReduce, 4)
                }
                (_, GroupOperation::ClusteredReduce) => (how, cluster(b, 1)),
                _ => (how, self.0),
            };
            return x[0].iter().map(|&value| self.collective(b, combine, how, value, size)).collect();
        }
        let integers = match kind {
            GroupNonUniformElect::KIND => {
                let (active, below) = (self.active_lanes(b), self.lanes_below(b, false));
                let earlier = b.andi(active, below);
                smallvec![b.with_const(CmpIPredicate::Eq, earlier, 0)]
            }
            GroupNonUniformAllEqual::KIND | KhrSubgroupAllEqual::KIND => smallvec![self.all_equal(b, &x[0])],
            GroupNonUniformBallot::KIND | KhrSubgroupBallot::KIND => {
                let bits = self.ballot(b, x[0][0]);
                self.as_ballot(b, bits)
            }
            GroupNonUniformBallotFindLSB::KIND
            | GroupNonUniformBallotFindMSB::KIND
            | GroupNonUniformBallotBitExtract::KIND
            | GroupNonUniformInverseBallot::KIND
            | GroupNonUniformBallotBitCount::KIND => smallvec![self.query(b, op, x, how)],
            GroupNonUniformBroadcastFirst::KIND | KhrSubgroupFirstInvocation::KIND => {
                return Some(self.broadcast_first(b, &x[0]));
            }
            _ => {
                let size = cluster(b, 2);
                return self.exchange(b, kind, x.first()?, *x.get(1)?.first()?, size);
            }
        };
        Some(Values::into_iter(integers).zip(types).map(|(integer, &ty)| b.resize(integer, ty, false)).collect())
    }

    fn exchange(self, b: &mut Builder, kind: OpKind, values: &[Value], other: Value, cluster: i64) -> Option<Values> {
        let (mode, lane) = match kind {
            GroupNonUniformShuffle::KIND
            | GroupNonUniformBroadcast::KIND
            | GroupBroadcast::KIND
            | KhrSubgroupReadInvocation::KIND => (ShuffleMode::Idx, other),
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
        Some(self.shuffle(b, mode, values, lane))
    }
}

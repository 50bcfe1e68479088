//! Instructions in which the invocations of a subgroup or workgroup exchange values. The
//! non-uniform ones involve only the invocations that reach them together.

use super::*;

type ScopeAttr = EnumAttr<Scope>;
type OperationAttr = EnumAttr<GroupOperation>;

/// Whether an op is one of the `GroupNonUniform` instructions.
pub fn is_subgroup_op(m: &Module, op: Op) -> bool {
    m.op_name(op).starts_with("spirv.GroupNonUniform")
}

instructions! {
    /// A reduction or scan of integers over a whole group.
    [(x: INTS) => (result: INTS) attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: SAME_TYPE | CONVERGENT, syntax: UNIFORM, verify: verify_scope }
    { GroupIAdd = "spirv.GroupIAdd", GroupSMin = "spirv.GroupSMin", GroupSMax = "spirv.GroupSMax",
      GroupUMin = "spirv.GroupUMin", GroupUMax = "spirv.GroupUMax",
      KhrGroupIMul = "spirv.KHR.GroupIMul" Core(GroupIMulKHR),
      AmdGroupIAdd = "spirv.AMD.GroupIAdd" Core(GroupIAddNonUniformAMD),
      AmdGroupSMin = "spirv.AMD.GroupSMin" Core(GroupSMinNonUniformAMD),
      AmdGroupSMax = "spirv.AMD.GroupSMax" Core(GroupSMaxNonUniformAMD),
      AmdGroupUMin = "spirv.AMD.GroupUMin" Core(GroupUMinNonUniformAMD),
      AmdGroupUMax = "spirv.AMD.GroupUMax" Core(GroupUMaxNonUniformAMD),
      KhrGroupBitwiseAnd = "spirv.KHR.GroupBitwiseAnd" Core(GroupBitwiseAndKHR),
      KhrGroupBitwiseOr = "spirv.KHR.GroupBitwiseOr" Core(GroupBitwiseOrKHR),
      KhrGroupBitwiseXor = "spirv.KHR.GroupBitwiseXor" Core(GroupBitwiseXorKHR) }

    /// A reduction or scan of bools over a whole group. MLIR 22 lacks these ops.
    [(x: BOOLS) => (result: BOOLS) attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: SAME_TYPE | CONVERGENT, syntax: UNIFORM, verify: verify_scope }
    { KhrGroupLogicalAnd = "spirv.KHR.GroupLogicalAnd" Core(GroupLogicalAndKHR),
      KhrGroupLogicalOr = "spirv.KHR.GroupLogicalOr" Core(GroupLogicalOrKHR),
      KhrGroupLogicalXor = "spirv.KHR.GroupLogicalXor" Core(GroupLogicalXorKHR) }

    /// A vote of a whole group. MLIR 22 lacks these ops.
    [(predicate: I1) => (result: I1) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: VOTE, verify: verify_scope }
    { GroupAll = "spirv.GroupAll", GroupAny = "spirv.GroupAny" }

    /// A vote of the subgroup, or of each quad. MLIR 22 lacks these ops.
    [(predicate: I1) => (result: I1)] { traits: CONVERGENT, syntax: "$predicate attr-dict" }
    { KhrSubgroupAll = "spirv.KHR.SubgroupAll" Core(SubgroupAllKHR),
      KhrSubgroupAny = "spirv.KHR.SubgroupAny" Core(SubgroupAnyKHR),
      KhrSubgroupAllEqual = "spirv.KHR.SubgroupAllEqual" Core(SubgroupAllEqualKHR),
      KhrGroupNonUniformQuadAll = "spirv.KHR.GroupNonUniformQuadAll" Core(GroupNonUniformQuadAllKHR),
      KhrGroupNonUniformQuadAny = "spirv.KHR.GroupNonUniformQuadAny" Core(GroupNonUniformQuadAnyKHR) }

    /// The value of the subgroup's first active invocation. MLIR 22 lacks this op.
    [(value: LANES) => (result: LANES)] { traits: SAME_TYPE | CONVERGENT, syntax: "$value attr-dict `:` type($value)" }
    { KhrSubgroupFirstInvocation = "spirv.KHR.SubgroupFirstInvocation" Core(SubgroupFirstInvocationKHR) }

    /// The value of one invocation of the subgroup. MLIR 22 lacks this op.
    [(value: LANES, index: INT) => (result: LANES)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: "operands attr-dict `:` type(operands)" }
    { KhrSubgroupReadInvocation = "spirv.KHR.SubgroupReadInvocation" Core(SubgroupReadInvocationKHR) }

    /// A reduction or scan of floats over a whole group.
    [(x: REALS) => (result: REALS) attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: SAME_TYPE | CONVERGENT, syntax: UNIFORM, verify: verify_scope }
    { GroupFAdd = "spirv.GroupFAdd", GroupFMin = "spirv.GroupFMin", GroupFMax = "spirv.GroupFMax",
      KhrGroupFMul = "spirv.KHR.GroupFMul" Core(GroupFMulKHR),
      AmdGroupFAdd = "spirv.AMD.GroupFAdd" Core(GroupFAddNonUniformAMD),
      AmdGroupFMin = "spirv.AMD.GroupFMin" Core(GroupFMinNonUniformAMD),
      AmdGroupFMax = "spirv.AMD.GroupFMax" Core(GroupFMaxNonUniformAMD) }

    /// The value of the invocation with a local id.
    [(value: VALUE, localid: INTS) => (result: VALUE) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: EXCHANGE, verify: verify_broadcast }
    { GroupBroadcast = "spirv.GroupBroadcast" }

    /// A bit for each invocation of the subgroup whose predicate holds.
    [(predicate: I1) -> (result: BALLOT)]
    { traits: CONVERGENT, syntax: "$predicate attr-dict `:` type($result)" }
    { KhrSubgroupBallot = "spirv.KHR.SubgroupBallot" Core(SubgroupBallotKHR) }

    /// Whether this is the first active invocation.
    [() => (result: I1) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: "$execution_scope attr-dict `:` type($result)", verify: verify_scope }
    { GroupNonUniformElect = "spirv.GroupNonUniformElect" }

    /// A vote on a predicate.
    [(predicate: I1) => (result: I1) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: VOTE, verify: verify_subgroup }
    { GroupNonUniformAll = "spirv.GroupNonUniformAll", GroupNonUniformAny = "spirv.GroupNonUniformAny" }

    /// Whether all invocations have one value.
    [(value: LANES) => (result: I1) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: QUERY, verify: verify_subgroup }
    { GroupNonUniformAllEqual = "spirv.GroupNonUniformAllEqual" }

    /// A bit for each invocation whose predicate holds.
    [(predicate: I1) -> (result: BALLOT) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: VOTE, verify: verify_scope }
    { GroupNonUniformBallot = "spirv.GroupNonUniformBallot" }

    /// The position of a ballot's lowest or highest bit.
    [(value: BALLOT) -> (result: UNSIGNED) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: QUERY, verify: verify_scope }
    { GroupNonUniformBallotFindLSB = "spirv.GroupNonUniformBallotFindLSB",
      GroupNonUniformBallotFindMSB = "spirv.GroupNonUniformBallotFindMSB" }

    /// How many bits a ballot has: in all, or up to this invocation's.
    [(value: BALLOT) -> (result: UNSIGNED) attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: CONVERGENT, syntax: "$execution_scope $group_operation $value attr-dict `:` type($value) `->` type($result)",
      verify: verify_subgroup }
    { GroupNonUniformBallotBitCount = "spirv.GroupNonUniformBallotBitCount" }

    /// This invocation's bit of a ballot. MLIR 22 lacks this op.
    [(value: BALLOT) => (result: I1) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: QUERY, verify: verify_subgroup }
    { GroupNonUniformInverseBallot = "spirv.GroupNonUniformInverseBallot" }

    /// One bit of a ballot. MLIR 22 lacks this op.
    [(value: BALLOT, index: INT) => (result: I1) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, syntax: EXCHANGE, verify: verify_subgroup }
    { GroupNonUniformBallotBitExtract = "spirv.GroupNonUniformBallotBitExtract" }

    /// The value of the first active invocation. MLIR 22 lacks this op.
    [(value: LANES) => (result: LANES) attrs(execution_scope: ScopeAttr)]
    { traits: SAME_TYPE | CONVERGENT, syntax: EXCHANGE, verify: verify_subgroup }
    { GroupNonUniformBroadcastFirst = "spirv.GroupNonUniformBroadcastFirst" }

    /// The value of one invocation of the group, or of each quad. MLIR 22 lacks the latter.
    [(value: VALUE, id: INT) => (result: VALUE) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: EXCHANGE, verify: verify_lane_broadcast }
    { GroupNonUniformBroadcast = "spirv.GroupNonUniformBroadcast",
      GroupNonUniformQuadBroadcast = "spirv.GroupNonUniformQuadBroadcast" }

    /// The value of another invocation, which `lane` names outright or relative to this one.
    [(value: LANES, lane: UNSIGNED) => (result: LANES) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: EXCHANGE, verify: verify_scope }
    { GroupNonUniformShuffle = "spirv.GroupNonUniformShuffle",
      GroupNonUniformShuffleXor = "spirv.GroupNonUniformShuffleXor",
      GroupNonUniformShuffleUp = "spirv.GroupNonUniformShuffleUp",
      GroupNonUniformShuffleDown = "spirv.GroupNonUniformShuffleDown" }

    /// The value of the horizontal (0), vertical (1) or diagonal (2) neighbour in a quad.
    [(value: LANES, direction: UNSIGNED) => (result: LANES) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, verify: verify_subgroup,
      syntax: "$execution_scope $value $direction attr-dict `:` type($value) `,` type($direction)" }
    { GroupNonUniformQuadSwap = "spirv.GroupNonUniformQuadSwap" }

    /// The value of the invocation `delta` further on, wrapping around in the group or cluster.
    [(value: LANES, delta: UNSIGNED, cluster_size[?]: UNSIGNED) => (result: LANES) attrs(execution_scope: ScopeAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, verify: verify_rotate,
      syntax: "$execution_scope $value `,` $delta (`,` `cluster_size` `(` $cluster_size^ `)`)? attr-dict \
               `:` type($value) `,` type($delta) (`,` type($cluster_size)^)? `->` type(results)" }
    { GroupNonUniformRotateKhr = "spirv.GroupNonUniformRotateKHR" Core(GroupNonUniformRotateKHR) }

    /// A reduction or scan of integers.
    [(value: INTS, cluster_size[?]: INT) => (result: INTS)
     attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: REDUCTION, verify: verify_reduction }
    { GroupNonUniformIAdd = "spirv.GroupNonUniformIAdd", GroupNonUniformIMul = "spirv.GroupNonUniformIMul",
      GroupNonUniformSMin = "spirv.GroupNonUniformSMin", GroupNonUniformSMax = "spirv.GroupNonUniformSMax",
      GroupNonUniformUMin = "spirv.GroupNonUniformUMin", GroupNonUniformUMax = "spirv.GroupNonUniformUMax",
      GroupNonUniformBitwiseAnd = "spirv.GroupNonUniformBitwiseAnd",
      GroupNonUniformBitwiseOr = "spirv.GroupNonUniformBitwiseOr",
      GroupNonUniformBitwiseXor = "spirv.GroupNonUniformBitwiseXor" }

    /// A reduction or scan of floats.
    [(value: REALS, cluster_size[?]: INT) => (result: REALS)
     attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: REDUCTION, verify: verify_reduction }
    { GroupNonUniformFAdd = "spirv.GroupNonUniformFAdd", GroupNonUniformFMul = "spirv.GroupNonUniformFMul",
      GroupNonUniformFMin = "spirv.GroupNonUniformFMin", GroupNonUniformFMax = "spirv.GroupNonUniformFMax" }

    /// A reduction or scan of bools.
    [(value: BOOLS, cluster_size[?]: INT) => (result: BOOLS)
     attrs(execution_scope: ScopeAttr, group_operation: OperationAttr)]
    { traits: CONVERGENT, relations: SAME_VALUE, syntax: REDUCTION, verify: verify_reduction }
    { GroupNonUniformLogicalAnd = "spirv.GroupNonUniformLogicalAnd",
      GroupNonUniformLogicalOr = "spirv.GroupNonUniformLogicalOr",
      GroupNonUniformLogicalXor = "spirv.GroupNonUniformLogicalXor" }
}

const SAME_VALUE: &[Relation] = &[Relation::Same(&["value", "result"])];
const UNIFORM: &str = "$execution_scope $group_operation operands attr-dict `:` type($x)";
const EXCHANGE: &str = "$execution_scope operands attr-dict `:` type(operands)";
const VOTE: &str = "$execution_scope $predicate attr-dict `:` type($result)";
const QUERY: &str = "$execution_scope $value attr-dict `:` type($value) `,` type($result)";
const REDUCTION: &str = "$execution_scope $group_operation $value (`cluster_size` `(` $cluster_size^ `)`)? attr-dict \
                         `:` type($value) (`,` type($cluster_size)^)? `->` type(results)";

fn verify_scope(m: &Module, op: Op) -> Result<()> {
    let is_group = matches!(m.slot_value::<ScopeAttr>(op, 0), Some(Scope::Workgroup | Scope::Subgroup));
    ensure!(m, op, is_group, "execution scope must be 'Workgroup' or 'Subgroup'");
    Ok(())
}

fn verify_subgroup(m: &Module, op: Op) -> Result<()> {
    ensure!(m, op, m.slot_value::<ScopeAttr>(op, 0) == Some(Scope::Subgroup), "execution scope must be 'Subgroup'");
    Ok(())
}

fn verify_broadcast(m: &Module, op: Op) -> Result<()> {
    ensure!(m, op, lanes(m, operand_type(m, op, 1)) <= 3, "localid is a vector and can be with only 2 or 3 components");
    verify_scope(m, op)
}

fn verify_lane_broadcast(m: &Module, op: Op) -> Result<()> {
    let version = m.enclosing::<SpirvModule>(op).and_then(|module| module.vce_triple(m)).map(|vce| vce.version);
    let version = version.or_else(|| Some(crate::spirv::target_env(m, op)?.version()));
    let fits = version >= Some(Version::V1_5) || is_constant(m, m.operand(op, 1));
    ensure!(m, op, fits, "id must be the result of a constant op before SPIR-V 1.5");
    verify_scope(m, op)
}

fn verify_cluster_size(m: &Module, op: Op, size: Option<Value>) -> Result<()> {
    let is_specialized = |&size: &Value| is_constant(m, size) && m.defined_by::<Constant>(size).is_none();
    if let Some(size) = size.filter(|size| !is_specialized(size)) {
        let size =
            literal(m, size).ok_or_else(|| m.op_error(op, "cluster size operand must come from a constant op"))?;
        ensure!(m, op, size.count_ones() == 1, "cluster size operand must be a power of two");
    }
    verify_scope(m, op)
}

fn verify_rotate(m: &Module, op: GroupNonUniformRotateKhr) -> Result<()> {
    verify_cluster_size(m, op.0, op.cluster_size(m))
}

fn verify_reduction(m: &Module, op: Op) -> Result<()> {
    let size = m.operands(op).get(1).copied();
    let is_clustered = m.slot_value::<OperationAttr>(op, 1) == Some(GroupOperation::ClusteredReduce);
    ensure!(
        m,
        op,
        size.is_some() || !is_clustered,
        "cluster size operand must be provided for 'ClusteredReduce' group operation"
    );
    verify_cluster_size(m, op, size)
}

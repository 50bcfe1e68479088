//! What the threads of a workgroup or a subgroup do together.

use spirula_ir::prelude::*;

use super::Launch;
use crate::arith::AtomicRmwKind;
use crate::memref::NUMBER;

enum_attr! {
    /// How a reduction combines two values.
    pub enum AllReduceOperation: Bare("gpu.all_reduce_op") {
        Add = 0 "add", Mul = 1 "mul", MinUI = 2 "minui", MinSI = 3 "minsi", MinNumF = 4 "minnumf",
        MaxUI = 5 "maxui", MaxSI = 6 "maxsi", MaxNumF = 7 "maxnumf", And = 8 "and", Or = 9 "or", Xor = 10 "xor",
        MinimumF = 11 "minimumf", MaximumF = 12 "maximumf",
    }

    /// Which lane a shuffle reads: its own combined with the offset, or the offset itself.
    pub enum ShuffleMode: Bare("gpu.shuffle_mode") { Xor = 0 "xor", Down = 1 "down", Up = 2 "up", Idx = 3 "idx" }

    /// Which lane a broadcast reads.
    pub enum BroadcastType: Bare("gpu.broadcast") {
        FirstActiveLane = 0 "first_active_lane", SpecificLane = 1 "specific_lane",
    }
}

impl AllReduceOperation {
    /// The operation on values of a type; `None` if it has no meaning for them.
    pub fn on(self, m: &Module, ty: Type) -> Option<AtomicRmwKind> {
        Some(match (self, m.is_float(m.element_type(ty))) {
            (Self::Add, true) => AtomicRmwKind::AddF,
            (Self::Mul, true) => AtomicRmwKind::MulF,
            (Self::MinNumF, true) => AtomicRmwKind::MinNumF,
            (Self::MaxNumF, true) => AtomicRmwKind::MaxNumF,
            (Self::MinimumF, true) => AtomicRmwKind::MinimumF,
            (Self::MaximumF, true) => AtomicRmwKind::MaximumF,
            (Self::Add, false) => AtomicRmwKind::AddI,
            (Self::Mul, false) => AtomicRmwKind::MulI,
            (Self::MinUI, false) => AtomicRmwKind::MinU,
            (Self::MinSI, false) => AtomicRmwKind::MinS,
            (Self::MaxUI, false) => AtomicRmwKind::MaxU,
            (Self::MaxSI, false) => AtomicRmwKind::MaxS,
            (Self::And, false) => AtomicRmwKind::AndI,
            (Self::Or, false) => AtomicRmwKind::OrI,
            (Self::Xor, false) => AtomicRmwKind::XOrI,
            _ => return None,
        })
    }
}

/// The ops in which the lanes of a subgroup exchange values. Those take part that reach the op together.
pub const SUBGROUP_OPS: [OpKind; 4] = [SubgroupReduce::KIND, Shuffle::KIND, Rotate::KIND, SubgroupBroadcast::KIND];

/// False if none of [`SUBGROUP_OPS`] was ever created in a module.
pub fn may_have_subgroup_ops(m: &Module) -> bool {
    m.may_contain_trait(Traits::CONVERGENT) && m.may_contain_any(&SUBGROUP_OPS)
}

const NUMBERS: TypeConstraint =
    TypeConstraint::new("a signless integer, a float, or a fixed 1-D vector of them", |m, ty| {
        let lane = m
            .as_vector(ty)
            .filter(|vector| vector.shape.len() == 1 && vector.scalable == 0)
            .map(|vector| vector.element);
        (NUMBER.accepts)(m, lane.unwrap_or(ty))
    });

/// The keyword of an [`AllReduceOperation`], which a region may stand in for.
const OPERATION: Directive = Directive {
    name: "Operation",
    parse: |p, state, parts| {
        if p.peek_keyword().is_some() {
            state.set_attr(parts[0], AllReduceOperation::DEF.parse(p)?);
        }
        Ok(())
    },
    print: |p, op, _| {
        if let Some(operation) = p.module().attr_value::<AllReduceOperation>(op, key!("op")) {
            write!(p, " {}", operation.keyword());
        }
    },
};

ops! {
    OPS;

    /// Waits for all threads of the workgroup, and makes their earlier accesses visible to it.
    Barrier = "gpu.barrier" () { traits: CONVERGENT, syntax: "attr-dict", canonicalize: erase_repeated_barrier }

    /// Combines a value over the workgroup, by `op` or else by the region, and gives every thread
    /// the result. All threads must get here together.
    AllReduce = "gpu.all_reduce" (value: NUMBER) => (result: NUMBER)
        optional(op: AllReduceOperation) flags(uniform) regions(body: ANY_REGION)
        { traits: SAME_TYPE | ISOLATED | CONVERGENT,
          syntax: "custom<Operation>($op) $value (`uniform` $uniform^)? $body
              attr-dict `:` functional-type(operands, results)",
          directives: &[OPERATION], verify: verify_all_reduce, fold: fold_to_uniform }

    /// Hands values to the `gpu` op around it.
    Yield = "gpu.yield" (values[*]: ANY)
        { traits: PURE | RETURN_LIKE, syntax: "attr-dict ($values^ `:` type($values))?" }

    /// Combines a value over the lanes of the subgroup that get here, or over each cluster of
    /// `cluster_size` lanes that are `cluster_stride` apart.
    SubgroupReduce = "gpu.subgroup_reduce" (value: NUMBERS) => (result: NUMBERS)
        attrs(op: AllReduceOperation) optional(cluster_size: I32Attr)
        defaults(cluster_stride: I32Attr = 1) flags(uniform)
        { traits: SAME_TYPE | CONVERGENT,
          syntax: "custom<Operation>($op) $value (`uniform` $uniform^)?
              (`cluster` `(` `size` `=` $cluster_size^ (`,` `stride` `=` $cluster_stride^)? `)`)?
              attr-dict `:` functional-type(operands, results)",
          directives: &[OPERATION], verify: verify_subgroup_reduce, fold: fold_subgroup_reduce }

    /// The value of another lane, and whether that is one of the first `width`.
    Shuffle = "gpu.shuffle" (value: NUMBERS, offset: I32, width: I32) => (shuffle_result: NUMBERS, valid: I1)
        attrs(mode: ShuffleMode)
        { traits: NO_EFFECTS | CONVERGENT, relations: &[Relation::Same(&["value", "shuffle_result"])],
          syntax: "` ` $mode $value `,` $offset `,` $width attr-dict `:` type($value)", names: name_results }

    /// The value of the lane `offset` further on, counted round among `width` lanes, and whether
    /// this lane is one of the first `width`.
    Rotate = "gpu.rotate" (value: NUMBERS) => (rotate_result: NUMBERS, valid: I1) attrs(offset: I32Attr, width: I32Attr)
        { traits: NO_EFFECTS | CONVERGENT, relations: &[Relation::Same(&["value", "rotate_result"])],
          syntax: "$value `,` $offset `,` $width attr-dict `:` type($value)", names: name_results,
          verify: verify_rotate }

    /// The value of one lane of the subgroup.
    SubgroupBroadcast = "gpu.subgroup_broadcast" (src: ANY, lane[?]: I32) => (result: ANY)
        attrs(broadcast_type: BroadcastType)
        { traits: CONVERGENT, relations: &[Relation::Same(&["result", "src"])],
          syntax: "$src `,` ` ` $broadcast_type ($lane^)? attr-dict `:` type($result)",
          verify: verify_broadcast, fold: fold_broadcast }

    /// Runs its body on lane 0 alone. Vectors that enter or leave are spread over the lanes.
    WarpExecuteOnLane0 = "gpu.warp_execute_on_lane_0" (laneid: INDEX, args[*]: ANY) -> (results[*]: ANY)
        attrs(warp_size: I64Attr) regions(warp_region: SINGLE_BLOCK)
        { traits: RECURSIVE_EFFECTS, implicit_terminator: Yield, parse: parse_warp, print: print_warp,
          verify: verify_warp }
}

fn name_results(m: &Module, op: Op, hints: &mut NameHints) {
    hints.suggest(m.result(op, 0), if m.is::<Shuffle>(op) { "shuffleResult" } else { "rotateResult" });
    hints.suggest(m.result(op, 1), "valid");
}

fn erase_repeated_barrier(b: &mut Builder, op: Op) -> bool {
    b.next_op(op).filter(|&next| b.is::<Barrier>(next)).map(|_| b.erase(op)).is_some()
}

fn verify_operation(m: &Module, op: Op, operation: AllReduceOperation) -> Result<()> {
    let (ty, keyword) = (m.ty(m.operand(op, 0)), operation.keyword());
    ensure!(
        m,
        op,
        operation.on(m, ty).is_some(),
        "`{keyword}` reduction operation is not compatible with type {}",
        m.show(ty)
    );
    Ok(())
}

fn verify_all_reduce(m: &Module, op: AllReduce) -> Result<()> {
    let ty = m.ty(op.value(m));
    let entry = match (op.op(m), m.entry_block(op.body(m))) {
        (Some(operation), None) => return verify_operation(m, op.0, operation),
        (None, Some(entry)) => entry,
        _ => return Err(m.op_error(op, "expected either an op attribute or a non-empty body")),
    };
    ensure!(
        m,
        op,
        m.types_of(m.arguments(entry))[..] == [ty, ty],
        "expected two region arguments of type {}",
        m.show(ty)
    );
    let mut yields = m.children(op).filter(|&inner| m.is::<Yield>(inner)).peekable();
    ensure!(m, op, yields.peek().is_some(), "expected gpu.yield op in region");
    ensure!(
        m,
        op,
        yields.all(|it| m.operand_types(it)[..] == [ty]),
        "expected one gpu.yield operand of type {}",
        m.show(ty)
    );
    Ok(())
}

/// All threads reach the ops of a launch's first block.
fn fold_to_uniform(m: &mut Module, op: Op) -> Option<Folded> {
    let launch = m.cast::<Launch>(m.parent_op(op)?)?;
    (m.parent_block(op) == Some(m.body(launch)) && m.attr(op, key!("uniform")).is_none()).then(|| {
        m.set_attr(op, key!("uniform"), Attr::UNIT);
        Folded::InPlace
    })
}

fn is_power_of_two(value: i64) -> bool {
    (value as u32).is_power_of_two()
}

fn verify_subgroup_reduce(m: &Module, op: SubgroupReduce) -> Result<()> {
    verify_operation(m, op.0, op.op(m))?;
    let (size, stride) = (op.cluster_size(m), op.cluster_stride(m));
    ensure!(m, op, size.is_none_or(is_power_of_two), "cluster size {} is not a power of two", size.unwrap_or(0));
    ensure!(m, op, stride == 1 || size.is_some(), "cluster stride can only be specified if cluster size is specified");
    ensure!(m, op, is_power_of_two(stride), "cluster stride {stride} is not a power of two");
    Ok(())
}

fn fold_subgroup_reduce(m: &mut Module, op: SubgroupReduce) -> Option<Folded> {
    if op.cluster_size(m) == Some(1) { Some(op.value(m).into()) } else { fold_to_uniform(m, op.0) }
}

fn verify_rotate(m: &Module, op: Rotate) -> Result<()> {
    let width = op.width(m);
    ensure!(m, op, width > 0 && is_power_of_two(width), "width must be a power of two");
    ensure!(m, op, (0..width).contains(&op.offset(m)), "offset must be in the range [0, {width})");
    Ok(())
}

fn verify_broadcast(m: &Module, op: SubgroupBroadcast) -> Result<()> {
    let wants_lane = op.broadcast_type(m) == BroadcastType::SpecificLane;
    ensure!(m, op, op.lane(m).is_some() == wants_lane, "takes a lane exactly if it is a `specific_lane` broadcast");
    Ok(())
}

fn fold_broadcast(m: &Module, op: SubgroupBroadcast) -> Option<Folded> {
    m.defined_by::<SubgroupBroadcast>(op.src(m)).map(|_| op.src(m).into())
}

fn parse_warp(p: &mut Parser, state: &mut OpState) -> Result<()> {
    state.add_operand("laneid", p.within("(", ")", Parser::operand)?);
    state.set_attr("warp_size", p.within("[", "]", |p| p.typed_attr(Type::I64))?);
    if p.eat("args") {
        p.expect("(")?;
        state.add_operands("args", p.operand_list()?);
        p.expect(":")?;
        state.add_types("args", p.types()?);
        p.expect(")")?;
    }
    state.add_types("results", p.optional_arrow_types()?);
    p.terminated_region(state, "warp_region", &[])?;
    p.attr_dict(state)
}

fn print_warp(p: &mut Printer, op: WarpExecuteOnLane0) {
    let m = p.module();
    p.write("(");
    p.value(op.laneid(m));
    write!(p, ")[{}]", op.warp_size(m));
    if !op.args(m).is_empty() {
        p.write(" args(");
        p.typed_values(&op.args(m));
        p.write(")");
    }
    if !op.results(m).is_empty() {
        p.list(" -> (", ")", m.result_types(op), Printer::ty);
    }
    p.write(" ");
    p.region(op.warp_region(m), RegionStyle::WHOLE.with_terminators(!op.results(m).is_empty()));
    p.attr_dict(op, &[key!("warp_size")]);
}

fn verify_warp(m: &Module, op: WarpExecuteOnLane0) -> Result<()> {
    let (body, args, results) = (m.body(op), op.args(m), op.results(m).to_values());
    let yielded = m.last_op(body).map_or(&[][..], |last| m.operands(last));
    ensure!(m, op, args.len() == m.arguments(body).len(), "expected same number op arguments and block arguments");
    ensure!(m, op, results.len() == yielded.len(), "expected same number of yield operands and return values");
    for (&whole, &part) in m.arguments(body).iter().zip(&args).chain(yielded.iter().zip(&results)) {
        let (whole, part) = (m.ty(whole), m.ty(part));
        let is_spread = whole == part || lanes_to_cover(m, whole, part) == Some(op.warp_size(m));
        ensure!(m, op, is_spread, "incompatible distribution from {} to {}", m.show(whole), m.show(part));
    }
    Ok(())
}

/// How many vectors of type `part` tile one of type `whole`.
fn lanes_to_cover(m: &Module, whole: Type, part: Type) -> Option<i64> {
    let (whole, part) = (m.as_vector(whole)?, m.as_vector(part)?);
    let is_alike = whole.element == part.element && whole.shape.len() == part.shape.len();
    let divides = whole.shape.iter().zip(&part.shape).all(|(whole, part)| whole % part == 0);
    (is_alike && divides).then(|| whole.lanes() / part.lanes())
}

//! A launch whose kernel is written in place.

use spirula_ir::prelude::*;

use super::attributions;
use super::host::{ASYNC_DEPENDENCIES, TOKEN};
use crate::arith::ArithBuild;

/// The declared operands that are the grid's, the workgroup's and the cluster's size along x.
const SIZE_GROUPS: [usize; 3] = [1, 4, 7];
/// For each of those: its keyword, and where its ids and its sizes start among the body's arguments.
const LEVELS: [(&str, usize, usize); 3] = [("blocks", 0, 6), ("threads", 3, 9), ("clusters", 12, 15)];
const SYMBOL_CLAUSES: [Key; 2] = [Key::new("module"), Key::new("function")];
const ASYNC_PARTS: &[Part] = &[Part::Result(0), Part::Operand(0)];

ops! {
    OPS;

    /// Runs its body once for each thread of a grid. The body's arguments are the workgroup's ids,
    /// the thread's ids, the grid's sizes and the workgroup's sizes; then the cluster's ids and
    /// sizes, if it has clusters; then its workgroup and private buffers.
    Launch = "gpu.launch" (
        async_dependencies[*]: TOKEN,
        grid_size_x: INDEX, grid_size_y: INDEX, grid_size_z: INDEX,
        block_size_x: INDEX, block_size_y: INDEX, block_size_z: INDEX,
        cluster_size_x[?]: INDEX, cluster_size_y[?]: INDEX, cluster_size_z[?]: INDEX,
        dynamic_shared_memory_size[?]: I32,
    ) -> (async_token[?]: TOKEN)
        optional(module: FlatSymbolRefAttr, function: FlatSymbolRefAttr) regions(body: NON_EMPTY)
        { traits: RECURSIVE_EFFECTS | ALLOCATION_SCOPE | AFFINE_SCOPE,
          parse: parse_launch, print: print_launch, verify: verify_launch, canonicalize: fold_single_ids }

    /// Ends a thread of a `gpu.launch`.
    Terminator = "gpu.terminator" () { traits: PURE | TERMINATOR, parents: &["gpu.launch"], syntax: "attr-dict" }
}

/// Three operands that are declared one after another, if all are there.
pub(super) fn size_operands(m: &Module, op: Op, first_group: usize) -> Option<[Value; 3]> {
    let [x, y, z] = [0, 1, 2].map(|axis| m.operand_group(op, first_group + axis).first().copied());
    Some([x?, y?, z?])
}

/// Declares the accessors that both kinds of launch have.
macro_rules! launch_sizes {
    ($op:ty) => {
        impl $op {
            /// The workgroups along each axis.
            pub fn grid_size(self, m: &Module) -> [Value; 3] {
                [self.grid_size_x(m), self.grid_size_y(m), self.grid_size_z(m)]
            }

            /// The threads of a workgroup along each axis.
            pub fn block_size(self, m: &Module) -> [Value; 3] {
                [self.block_size_x(m), self.block_size_y(m), self.block_size_z(m)]
            }

            /// The workgroups of a cluster along each axis, if there are clusters.
            pub fn cluster_size(self, m: &Module) -> Option<[Value; 3]> {
                Some([self.cluster_size_x(m)?, self.cluster_size_y(m)?, self.cluster_size_z(m)?])
            }

            fn verify_cluster_size(self, m: &Module) -> Result<()> {
                let has_any = self.cluster_size_x(m).or(self.cluster_size_y(m)).or(self.cluster_size_z(m)).is_some();
                ensure!(m, self, !has_any || self.cluster_size(m).is_some(), "cluster size must be all present");
                Ok(())
            }
        }
    };
}
pub(super) use launch_sizes;

launch_sizes!(Launch);

impl Launch {
    fn three_arguments(self, m: &Module, first: usize) -> [Value; 3] {
        [0, 1, 2].map(|axis| m.arguments(m.body(self))[first + axis])
    }

    /// The body's arguments for the workgroup's position.
    pub fn block_ids(self, m: &Module) -> [Value; 3] {
        self.three_arguments(m, 0)
    }

    /// The body's arguments for the thread's position.
    pub fn thread_ids(self, m: &Module) -> [Value; 3] {
        self.three_arguments(m, 3)
    }

    /// The body's arguments for the grid's size.
    pub fn grid_dims(self, m: &Module) -> [Value; 3] {
        self.three_arguments(m, 6)
    }

    /// The body's arguments for the workgroup's size.
    pub fn block_dims(self, m: &Module) -> [Value; 3] {
        self.three_arguments(m, 9)
    }

    /// How many of the body's arguments are ids and sizes: 12, or 18 with clusters.
    pub fn id_argument_count(self, m: &Module) -> usize {
        if self.cluster_size(m).is_some() { 18 } else { 12 }
    }

    /// The buffers that the threads of a workgroup share.
    pub fn workgroup_attributions(self, m: &Module) -> Values {
        attributions::split(m, self.0, self.id_argument_count(m)).0.into()
    }

    /// The buffers that each thread has for itself.
    pub fn private_attributions(self, m: &Module) -> Values {
        attributions::split(m, self.0, self.id_argument_count(m)).1.into()
    }

    /// Declares another buffer in workgroup memory.
    pub fn add_workgroup_attribution(self, m: &mut Module, ty: Type, loc: Loc) -> Value {
        attributions::add_workgroup(m, self.0, self.id_argument_count(m), ty, loc)
    }
}

fn parse_launch(p: &mut Parser, state: &mut OpState) -> Result<()> {
    (ASYNC_DEPENDENCIES.parse)(p, state, ASYNC_PARTS)?;
    let mut arguments = [None; 18];
    for level in [2, 0, 1].into_iter().skip(usize::from(!p.at("clusters"))) {
        let (keyword, first_id, first_size) = LEVELS[level];
        p.expect(keyword)?;
        let (start, ids): (_, Vec<Operand>) = (p.loc(), p.list("(", ")", Parser::operand)?);
        p.expect("in")?;
        let sizes = p.assignments()?;
        if ids.len() != 3 || sizes.len() != 3 {
            return Err(Diagnostic::error(start, format!("expected three ids and three sizes of {keyword}")));
        }
        for (axis, (id, (size, operand))) in ids.into_iter().zip(sizes).enumerate() {
            (arguments[first_id + axis], arguments[first_size + axis]) = (Some(id), Some(size.name));
            state.add_operand(Part::Operand(SIZE_GROUPS[level] + axis), operand);
        }
    }
    if p.eat("dynamic_shared_memory_size") {
        state.add_operand("dynamic_shared_memory_size", p.operand()?);
    }
    for clause in SYMBOL_CLAUSES {
        if p.eat(clause.name) {
            state.set_attr(clause, p.within("(", ")", Parser::attr)?);
        }
    }
    let ids = arguments.into_iter().flatten().map(|name| Argument::new(name, Type::INDEX));
    let arguments: Vec<Argument> = ids.chain(attributions::parse(p, state)?.into_iter().flatten()).collect();
    state.add_region("body", p.region(&arguments)?);
    p.attr_dict(state)
}

fn print_launch(p: &mut Printer, op: Launch) {
    let m = p.module();
    if op.async_token(m).is_some() || !op.async_dependencies(m).is_empty() {
        p.write(" ");
        (ASYNC_DEPENDENCIES.print)(p, op.0, ASYNC_PARTS);
    }
    for level in [2, 0, 1] {
        let (keyword, first_id, first_size) = LEVELS[level];
        if let Some(sizes) = size_operands(m, op.0, SIZE_GROUPS[level]) {
            write!(p, " {keyword}(");
            p.values(&op.three_arguments(m, first_id));
            p.write(") in ");
            p.assignments(&op.three_arguments(m, first_size), &sizes);
        }
    }
    if let Some(bytes) = op.dynamic_shared_memory_size(m) {
        p.write(" dynamic_shared_memory_size ");
        p.value(bytes);
    }
    for clause in SYMBOL_CLAUSES {
        if let Some(symbol) = m.attr(op, clause) {
            write!(p, " {}({})", clause.name, m.show(symbol));
        }
    }
    attributions::print(p, op.0, op.id_argument_count(m));
    p.write(" ");
    p.region(op.body(m), RegionStyle::NO_ARGUMENTS);
    p.attr_dict(op, &[attributions::WORKGROUP_COUNT, SYMBOL_CLAUSES[0], SYMBOL_CLAUSES[1]]);
}

fn verify_launch(m: &Module, op: Launch) -> Result<()> {
    op.verify_cluster_size(m)?;
    attributions::verify(m, op.0, op.id_argument_count(m))?;
    let ids = &m.arguments(m.body(op))[..op.id_argument_count(m)];
    ensure!(
        m,
        op,
        ids.iter().all(|&id| m.ty(id) == Type::INDEX),
        "expected the ids and sizes of its body to be indices"
    );
    for last in m.blocks(op.body(m)).filter_map(|block| m.last_op(block)) {
        let is_allowed = m.is::<Terminator>(last) || !m.successors(last).is_empty();
        ensure!(m, last, is_allowed, "is in a gpu.launch: expected 'gpu.terminator' or a terminator with successors");
    }
    Ok(())
}

/// An id along an axis of size 1 is 0.
fn fold_single_ids(b: &mut Builder, op: Launch) -> bool {
    let ids =
        op.block_ids(b).into_iter().zip(op.grid_size(b)).chain(op.thread_ids(b).into_iter().zip(op.block_size(b)));
    let single: Values =
        ids.filter(|&(id, size)| b.constant_int(size) == Some(1) && b.is_used(id)).map(|(id, _)| id).collect();
    if !single.is_empty() {
        let zero = b.at(b.start_of(b.body(op)), |b| b.const_index(0));
        single.iter().for_each(|&id| b.replace_all_uses(id, zero));
    }
    !single.is_empty()
}

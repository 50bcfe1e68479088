//! `inline`.
//!
//! ```text
//! f(x) { return x + 1 };  y = f(a)    =>    y = a + 1
//! ```
//!
//! Callers are expanded before their callees, each from the callees' original bodies, and a private
//! function that no call is left to is erased unexpanded. So the work is linear in the output, even
//! on a long chain of calls.

use rustc_hash::FxHashMap;
use spirula_dialects::interfaces::{Call, RegionFlow};
use spirula_dialects::{affine, cf, func, memref, scf};
use spirula_ir::prelude::*;

use super::components::{components, is_cycle};

pub(super) const PASS: PassDef = PassDef::new("inline", "Replaces calls with the bodies of their callees", run)
    .with_options(&[
        ("default-pipeline", "The passes that then run on each function (canonicalize)"),
        ("op-pipelines", "The passes for functions of one kind, as in func.func(cse)"),
        ("max-iterations", "How often to inline again, as those passes reveal further callees (4)"),
        ("inlining-threshold", "Skips a callee that has more than this percentage of its caller's ops"),
    ]);

/// Which calls [`inline`] replaces. A recursive function is never inlined into another.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Inlining {
    /// All, even those marked `no_inline`. It is an error if that passes the limit on growth or nesting.
    All,
    /// Those not marked `no_inline`, within the limits, whose callee has at most this percentage of
    /// the caller's ops.
    Unmarked(u64),
    /// Those not marked `no_inline` whose callee is tiny, or is small and is called in a loop or only once.
    /// A small function that calls itself also gets a few levels of itself.
    Profitable,
}

/// A callee that costs about as much to call as to copy.
const TINY: u64 = 40;
/// A callee that is worth copying for speed.
const SMALL: u64 = 500;
/// A caller that is better left apart from its cold callees, as functions are compiled in parallel.
const LARGE: u64 = 2000;
/// How large a function may grow by copies of itself.
const MAX_UNROLLED_RECURSION: u64 = 200;
/// A function that calls itself once saves little by further copies.
const MAX_RECURSION_LEVELS: usize = 3;

impl Inlining {
    /// How many ops may be copied into a module that has `ops`.
    fn budget(self, ops: u64) -> u64 {
        if self == Inlining::Profitable { 10_000 + 2 * ops } else { 500_000 + 16 * ops }
    }
}

/// Replaces calls inside `root` with the bodies of their callees, and erases the private functions
/// that are then unused. A callee with several blocks may leave an `scf.execute_region` behind.
pub fn inline(m: &mut Module, root: Op, policy: Inlining) -> Result<()> {
    let mut inliner = Inliner::new(m, root, policy);
    let callees: Vec<Vec<usize>> =
        inliner.bodies.iter().map(|body| body.calls.iter().map(|it| it.1).collect()).collect();
    let callees_first = components(&callees);
    for component in &callees_first {
        let is_recursive = is_cycle(&callees, component);
        component.iter().for_each(|&index| inliner.estimate(m, index, is_recursive));
    }
    for component in callees_first.iter().rev() {
        if component.iter().any(|&index| inliner.bodies[index].is_needed) {
            component.iter().try_for_each(|&index| inliner.expand(m, index))?;
            if let (&[index], Inlining::Profitable) = (&component[..], policy) {
                inliner.unroll_recursion(m, index);
            }
        } else {
            component.iter().for_each(|&index| m.erase(inliner.bodies[index].op));
        }
    }
    Ok(())
}

/// Inlines every call that is not recursive, also of a function that a constant names.
pub(crate) fn inline_all(m: &mut Module, root: Op) -> Result<()> {
    if m.may_contain(func::CallIndirect::KIND) {
        // A function that is passed to a helper is a constant once that is inlined.
        inline(m, root, Inlining::All)?;
        super::canonicalize(m, root)?;
    }
    inline(m, root, Inlining::All)
}

fn run(m: &mut Module, root: Op, options: &PassOptions) -> Result<()> {
    let passes = crate::passes();
    let general = passes.parse(options.text("default-pipeline").unwrap_or("canonicalize"))?;
    let own = options.list("op-pipelines");
    let own = own.iter().map(|text| Ok((text.split('(').next().unwrap_or(""), passes.parse(text)?)));
    let own = own.collect::<Result<Vec<_>>>()?;
    let policy = Inlining::Unmarked(options.get("inlining-threshold")?.unwrap_or(u64::MAX));
    let indirect_calls = |m: &Module| m.find_all::<spirula_dialects::func::CallIndirect>(root).len();
    for _ in 0..options.get("max-iterations")?.unwrap_or(4) {
        inline(m, root, policy)?;
        let before = indirect_calls(m);
        for function in m.descendants(root).filter(|&op| is_definition(m, op)).collect::<Vec<_>>() {
            let pipeline = own.iter().find(|(name, _)| *name == m.op_name(function)).map_or(&general, |it| &it.1);
            pipeline.run_on(m, function, &mut ())?;
        }
        if indirect_calls(m) == before {
            break;
        }
    }
    Ok(())
}

fn is_definition(m: &Module, op: Op) -> bool {
    m.has(op, Traits::FUNCTION) && m.has_body(op)
}

/// What is known of a function, or of the ops that stand in none.
struct Body {
    op: Op,
    /// Each call, with the position of its callee.
    calls: Vec<(Op, usize)>,
    callers: usize,
    size: u64,
    /// The size once its own calls are inlined.
    full_size: u64,
    /// How deep regions nest inside it.
    depth: usize,
    /// Whether it takes an amount of stack that is known only at run time, until it returns.
    grows_stack: bool,
    is_recursive: bool,
    is_needed: bool,
}

impl Body {
    fn new(m: &Module, op: Op, is_root: bool) -> Body {
        let (calls, callers, size, full_size, depth, grows_stack, is_recursive) = Default::default();
        let is_needed = is_root || m.visibility(op) != "private";
        Body { op, calls, callers, size, full_size, depth, grows_stack, is_recursive, is_needed }
    }
}

struct Inliner {
    policy: Inlining,
    budget: u64,
    bodies: Vec<Body>,
    positions: FxHashMap<Op, usize>,
    symbols: SymbolTables,
}

impl Inliner {
    fn new(m: &Module, root: Op, policy: Inlining) -> Inliner {
        let bodies = vec![Body::new(m, root, true)];
        let mut inliner =
            Inliner { policy, budget: 0, bodies, positions: FxHashMap::default(), symbols: SymbolTables::new() };
        inliner.survey(m, root, 0, 0);
        inliner.budget = policy.budget(inliner.bodies.iter().map(|body| body.size).sum());
        inliner
    }

    /// The position of a function that lies inside the root and has a body.
    fn position(&mut self, m: &Module, function: Op) -> Option<usize> {
        let root = self.bodies[0].op;
        (is_definition(m, function) && function != root && m.contains(root, function)).then(|| {
            *self.positions.entry(function).or_insert_with(|| {
                self.bodies.push(Body::new(m, function, false));
                self.bodies.len() - 1
            })
        })
    }

    fn referenced(&mut self, m: &Module, from: Op, path: &[Name]) -> Option<usize> {
        let symbol = self.symbols.lookup(m, from, path)?;
        self.position(m, symbol)
    }

    fn callee(&mut self, m: &Module, op: Op) -> Option<usize> {
        self.referenced(m, op, Call::callee(m, op)?)
    }

    fn survey(&mut self, m: &Module, outer: Op, owner: usize, depth: usize) {
        self.bodies[owner].depth = self.bodies[owner].depth.max(depth);
        for op in m.children(outer) {
            self.note(m, op, owner);
            if !m.regions(op).is_empty() {
                match self.position(m, op) {
                    Some(function) => self.survey(m, op, function, 0),
                    None => self.survey(m, op, owner, depth + 1),
                }
            }
        }
    }

    #[inline(never)]
    fn note(&mut self, m: &Module, op: Op, owner: usize) {
        self.bodies[owner].grows_stack |= m.is::<memref::Alloca>(op) && !m.operands(op).is_empty();
        self.bodies[owner].size += 1;
        if let Some(callee) = self.callee(m, op) {
            self.bodies[owner].calls.push((op, callee));
            self.bodies[callee].callers += 1;
            return;
        }
        m.for_each_symbol_ref(op, |path| {
            if let Some(function) = self.referenced(m, op, path) {
                self.bodies[function].is_needed = true;
            }
        });
    }

    fn estimate(&mut self, m: &Module, index: usize, is_recursive: bool) {
        self.bodies[index].is_recursive = is_recursive;
        let caller = &self.bodies[index];
        let wanted =
            caller.calls.iter().filter(|&&(call, callee)| self.is_wanted(m, call, caller, &self.bodies[callee]));
        let full_size = wanted.fold(caller.size, |sum, &(_, callee)| sum.saturating_add(self.bodies[callee].full_size));
        self.bodies[index].full_size = full_size;
    }

    fn is_wanted(&self, m: &Module, call: Op, caller: &Body, callee: &Body) -> bool {
        let is_marked = [call, callee.op].into_iter().any(|op| m.attr(op, key!("no_inline")).is_some());
        let is_hot = || m.ancestors(call).any(|outer| RegionFlow::of(m, outer).is_some_and(RegionFlow::is_loop));
        let is_only_call = callee.callers == 1 && !callee.is_needed && caller.size < LARGE;
        let is_chosen = match self.policy {
            Inlining::All => true,
            _ if is_marked || callee.grows_stack && is_hot() => false,
            Inlining::Unmarked(percent) => callee.size.saturating_mul(100) <= caller.size.saturating_mul(percent),
            Inlining::Profitable => callee.full_size <= TINY || callee.full_size <= SMALL && (is_only_call || is_hot()),
        };
        is_chosen && !callee.is_recursive && affine::may_inline(m, callee.op, call)
    }

    /// The limit that inlining a call would pass.
    fn passed_limit(&self, m: &Module, call: Op, callee: &Body) -> Option<String> {
        if callee.full_size > self.budget {
            Some(format!("would add {} ops, and only {} more are allowed", callee.full_size, self.budget))
        } else if m.ancestors(call).count() + callee.depth >= MAX_NESTING {
            Some(format!("would nest regions deeper than {MAX_NESTING}"))
        } else {
            None
        }
    }

    fn expand(&mut self, m: &mut Module, index: usize) -> Result<()> {
        // Later calls go first, so that splitting a block moves no op twice.
        let mut pending = self.bodies[index].calls.clone();
        while let Some((call, position)) = pending.pop() {
            let callee = &self.bodies[position];
            let is_wanted = self.is_wanted(m, call, &self.bodies[index], callee);
            match is_wanted.then(|| self.passed_limit(m, call, callee)) {
                Some(None) => {}
                Some(Some(limit)) if self.policy == Inlining::All => {
                    return Err(m.op_error(call, format!("has to be inlined, but that {limit}")));
                }
                _ => {
                    self.bodies[position].is_needed = true;
                    continue;
                }
            }
            let (wrapper, size) = (copy_before(m, callee.op, call), callee.size);
            self.budget -= size;
            self.bodies[index].size += size;
            pending.extend(m.descendants(wrapper).filter_map(|op| Some((op, self.callee(m, op)?))));
            take_place_of(&mut Builder::before(m, call), wrapper, call);
        }
        Ok(())
    }

    /// Replaces a function's calls of itself with its body, level by level. Most calls of a recursion end at
    /// once or soon, and those then need no frame.
    fn unroll_recursion(&mut self, m: &mut Module, index: usize) {
        let Body { op: function, size, depth, is_recursive, .. } = self.bodies[index];
        // A loop dwarfs the cost of a call, and each copy of a stack buffer would be cleared on entry.
        let is_light = || {
            m.descendants(function)
                .all(|op| !m.is::<memref::Alloca>(op) && !RegionFlow::of(m, op).is_some_and(RegionFlow::is_loop))
        };
        if !is_recursive || m.attr(function, key!("no_inline")).is_some() || !is_light() {
            return;
        }
        let (original, mut grown) = (m.clone_op(function, &mut Mapping::new()), size);
        for level in 0..MAX_RECURSION_LEVELS {
            let mut calls: Vec<Op> = m.descendants(function).filter(|&op| self.callee(m, op) == Some(index)).collect();
            calls.retain(|&call| m.attr(call, key!("no_inline")).is_none() && affine::may_inline(m, function, call));
            let added = size * calls.len() as u64;
            grown += added;
            if grown > MAX_UNROLLED_RECURSION || added > self.budget || (level + 2) * (depth + 1) >= MAX_NESTING / 2 {
                break;
            }
            self.budget -= added;
            for call in calls {
                let wrapper = copy_before(m, original, call);
                take_place_of(&mut Builder::before(m, call), wrapper, call);
            }
        }
        m.erase(original);
    }
}

/// Copies a function's body into an op of its own, which stands before the call and uses its operands.
fn copy_before(m: &mut Module, function: Op, call: Op) -> scf::ExecuteRegion {
    let (types, arguments) = (m.result_types(call), Values::from(m.operands(call)));
    let wrapper = scf::ExecuteRegion::build(&mut Builder::before(m, call), &types);
    let region = wrapper.region(m);
    m.clone_region(m.region(function, 0), region, &mut Mapping::new());
    let entry = m.body(wrapper);
    for (index, argument) in arguments.into_iter().enumerate() {
        m.replace_all_uses(m.arguments(entry)[index], argument);
    }
    m.retain_arguments(entry, |_| false);
    let ends: Vec<Op> = m.blocks(region).filter_map(|block| m.last_op(block)).collect();
    for end in ends {
        if m.has(end, Traits::RETURN_LIKE) {
            m.set_def(end, scf::Yield::DEF);
        }
    }
    wrapper
}

/// Replaces a call with the wrapper's ops, or with the wrapper where they cannot stand by themselves.
fn take_place_of(b: &mut Builder, wrapper: scf::ExecuteRegion, call: Op) {
    b.replace_with(call, wrapper);
    if !scf::inline_if_decided(b, wrapper.0) && wrapper.can_join_parent(b) {
        cf::inline_region(b, wrapper.region(b), wrapper.0);
    }
}

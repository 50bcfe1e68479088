//! The [`Builder`]: creates ops at a place, and tells a listener of every edit.

use std::ops::{Deref, DerefMut};

use crate::{Attr, Block, Key, Loc, Mapping, Module, Op, OpDef, Point, Region, Type, Types, Value, Values};

/// Hears of the edits made through a [`Builder`].
#[allow(unused_variables, reason = "the defaults ignore their arguments")]
pub trait Listener {
    /// An op was created or moved. A new op's regions may be empty still.
    fn inserted(&mut self, m: &Module, op: Op) {}
    /// An op's operands or attributes changed.
    fn modified(&mut self, m: &Module, op: Op) {}
    /// An op is about to be erased, with all that it holds.
    fn erasing(&mut self, m: &Module, op: Op) {}
}

/// Creates and rewrites ops. It dereferences to its [`Module`]; where both have a method of one
/// name, the builder's also tells the listener.
pub struct Builder<'m> {
    module: &'m mut Module,
    listener: Option<&'m mut dyn Listener>,
    /// Where new ops go.
    pub point: Point,
    /// The location that new ops get.
    pub loc: Loc,
}

impl Deref for Builder<'_> {
    type Target = Module;
    #[inline]
    fn deref(&self) -> &Module {
        self.module
    }
}

impl DerefMut for Builder<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Module {
        self.module
    }
}

impl<'m> Builder<'m> {
    /// A builder that puts ops at `point`, with the location `loc`.
    #[inline]
    pub fn new(module: &'m mut Module, point: Point, loc: Loc) -> Builder<'m> {
        Builder { module, listener: None, point, loc }
    }

    /// A builder that puts ops before `op`, with its location.
    #[inline]
    pub fn before(module: &'m mut Module, op: impl Into<Op>) -> Builder<'m> {
        let op = op.into();
        let loc = module.loc(op);
        Builder::new(module, Point::Before(op), loc)
    }

    /// Tells `listener` of every edit from now on.
    pub fn with_listener(self, listener: &'m mut dyn Listener) -> Builder<'m> {
        Builder { listener: Some(listener), ..self }
    }

    /// Puts further ops before `op`, with its location.
    #[inline]
    pub fn go_before(&mut self, op: impl Into<Op>) {
        let op = op.into();
        (self.point, self.loc) = (Point::Before(op), self.module.loc(op));
    }

    /// Builds at another place, and comes back.
    pub fn at<T>(&mut self, point: Point, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.point, point);
        let built = build(self);
        self.point = outer;
        built
    }

    /// Adds a block to a region and builds in it. `build` gets the block's arguments.
    pub fn fill_region<T>(
        &mut self,
        region: Region,
        types: &[Type],
        build: impl FnOnce(&mut Self, &[Value]) -> T,
    ) -> T {
        let (block, loc) = (self.append_block(region, &[]), self.loc);
        let arguments: Values = types.iter().map(|&ty| self.add_argument(block, ty, loc)).collect();
        self.at(Point::End(block), |b| build(b, &arguments))
    }

    /// The block that new ops go to.
    pub fn block(&self) -> Block {
        self.block_of(self.point)
    }

    /// Puts an op at the builder's place, taking it out of its block if it is in one.
    #[inline]
    pub fn insert(&mut self, op: impl Into<Op>) -> Op {
        let op = op.into();
        self.move_op(op, self.point);
        op
    }

    /// Creates any op; see [`Module::create_op`].
    #[inline]
    pub fn create(&mut self, def: &'static OpDef, operands: &[Value], results: &[Type]) -> Op {
        let op = self.module.create_op(def, self.loc, operands, results);
        self.insert_new(op)
    }

    #[inline]
    fn insert_new(&mut self, op: Op) -> Op {
        self.module.attach(op, self.point);
        if let Some(listener) = &mut self.listener {
            listener.inserted(self.module, op);
        }
        op
    }

    /// Creates an op with one result, and returns that.
    #[inline]
    pub fn create_value(&mut self, def: &'static OpDef, operands: &[Value], ty: Type) -> Value {
        let op = self.create(def, operands, &[ty]);
        self.result(op, 0)
    }

    /// What each op's `build` calls. With no `results` given, it infers them.
    #[doc(hidden)]
    pub fn build_parts(
        &mut self,
        def: &'static OpDef,
        operands: &[&[Value]],
        attrs: &[Attr],
        successors: &[&[Block]],
        results: &[&[Type]],
    ) -> Op {
        let m = &mut *self.module;
        let mut values = Values::new();
        operands.iter().for_each(|group| group.iter().for_each(|&value| values.push(value)));
        let op = m.create_op(def, self.loc, &values, &[]);
        m.set_segment_sizes(op, operands.iter().map(|group| group.len()));
        for (index, &attr) in attrs.iter().enumerate() {
            m.set_slot(op, index, Some(attr));
        }
        for &block in successors.iter().copied().flatten() {
            m.add_successor(op, block);
        }
        match results {
            [given] => m.reset_results(op, given),
            [] if !def.results.is_empty() => match m.infer_result_types(op) {
                Ok(inferred) => m.reset_results(op, &inferred),
                Err(error) => panic!("built with unfit operands: {}", error.message()),
            },
            groups => m.reset_results(op, &groups.iter().copied().flatten().copied().collect::<Types>()),
        }
        self.insert_new(op)
    }

    /// Copies an op to the builder's place; see [`Module::clone_op`].
    pub fn clone_op(&mut self, op: impl Into<Op>, mapping: &mut Mapping) -> Op {
        let copy = self.module.clone_op(op, mapping);
        self.insert(copy);
        if let Some(listener) = &mut self.listener {
            self.module.descendants(copy).for_each(|inner| listener.inserted(self.module, inner));
        }
        copy
    }

    /// Tells the listener that an op was changed through the module.
    #[inline]
    pub fn modified(&mut self, op: impl Into<Op>) {
        if let Some(listener) = &mut self.listener {
            listener.modified(self.module, op.into());
        }
    }

    /// See [`Module::move_op`].
    #[inline]
    pub fn move_op(&mut self, op: impl Into<Op>, point: Point) {
        let op = op.into();
        self.module.move_op(op, point);
        if let Some(listener) = &mut self.listener {
            listener.inserted(self.module, op);
        }
    }

    /// See [`Module::set_operand`].
    pub fn set_operand(&mut self, op: impl Into<Op> + Copy, index: usize, value: Value) {
        self.module.set_operand(op, index, value);
        self.modified(op);
    }

    /// See [`Module::set_operands`].
    pub fn set_operands(&mut self, op: impl Into<Op> + Copy, operands: &[Value]) {
        self.module.set_operands(op, operands);
        self.modified(op);
    }

    /// See [`Module::set_attr`].
    pub fn set_attr(&mut self, op: impl Into<Op> + Copy, key: Key, attr: Attr) {
        self.module.set_attr(op, key, attr);
        self.modified(op);
    }

    /// See [`Module::replace_all_uses`].
    #[inline]
    pub fn replace_all_uses(&mut self, old: Value, new: Value) {
        if self.listener.is_none() || old == new {
            return self.module.replace_all_uses(old, new);
        }
        while let Some(at) = { self.uses(old).next() } {
            self.set_use(at, new);
            self.modified(self.user(at));
        }
    }

    /// See [`Module::erase`]. A builder that stood before the op goes on after it.
    #[inline]
    pub fn erase(&mut self, op: impl Into<Op>) {
        let op = op.into();
        if self.point == Point::Before(op) {
            self.point = self.after(op);
        }
        if let Some(listener) = &mut self.listener {
            listener.erasing(self.module, op);
        }
        self.module.erase(op);
    }

    /// Replaces an op's results with `values`, and erases it.
    #[inline]
    pub fn replace(&mut self, op: impl Into<Op>, values: &[Value]) {
        let op = op.into();
        assert_eq!(self.results(op).len(), values.len(), "each result gets a value");
        for (result, &value) in self.results(op).zip(values) {
            self.replace_all_uses(result, value);
        }
        self.erase(op);
    }

    /// Replaces an op's results with those of another op, and erases it.
    pub fn replace_with(&mut self, op: impl Into<Op>, other: impl Into<Op>) {
        self.replace(op, &self.results(other).to_values());
    }

    /// Erases a block with its ops.
    pub fn erase_block(&mut self, block: Block) {
        while let Some(op) = self.last_op(block) {
            self.erase(op);
        }
        self.detach_block(block);
    }

    /// Moves a block's ops to `point`, replaces its arguments with `arguments`, and erases it.
    pub fn inline_block(&mut self, block: Block, point: Point, arguments: &[Value]) {
        assert_eq!(self.arguments(block).len(), arguments.len(), "each argument gets a value");
        for (index, &value) in arguments.iter().enumerate() {
            self.replace_all_uses(self.arguments(block)[index], value);
        }
        while let Some(op) = self.first_op(block) {
            self.move_op(op, point);
        }
        self.detach_block(block);
    }
}

/// The builder's compound edits, for code that has no listener.
impl Module {
    #[inline]
    fn editor(&mut self) -> Builder<'_> {
        Builder::new(self, Point::Before(self.root()), Loc::UNKNOWN)
    }

    /// See [`Builder::replace`].
    #[inline]
    pub fn replace(&mut self, op: impl Into<Op>, values: &[Value]) {
        self.editor().replace(op, values);
    }

    /// See [`Builder::erase_block`].
    pub fn erase_block(&mut self, block: Block) {
        self.editor().erase_block(block);
    }

    /// See [`Builder::inline_block`].
    pub fn inline_block(&mut self, block: Block, point: Point, arguments: &[Value]) {
        self.editor().inline_block(block, point, arguments);
    }
}

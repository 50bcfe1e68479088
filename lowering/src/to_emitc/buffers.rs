//! Flat buffers as arrays where their length is static, and else as pointers.

use spirula_dialects::emitc::{self, ArrayType, LValueType, OpaqueAttr, PointerType};
use spirula_dialects::memref;
use spirula_dialects::{rt, shapes};
use spirula_ir::prelude::*;

use super::emitter::Emitter;
use super::functions::is_defined;
use super::library;
use super::term::Term;

/// The most elements that an initializer may list.
const MAX_LISTED: usize = 1 << 26;

/// Converted code runs on one thread, where a plain update is atomic.
pub(super) fn expand_atomics(m: &mut Module, root: Op) {
    m.find_all::<memref::AtomicRmw>(root).into_iter().for_each(|op| op.make_plain(m));
}

impl Emitter<'_> {
    /// The array that holds all scalars of a memref of static shape. C++ has no empty ones.
    pub(super) fn array_type(&mut self, op: Op, buffer: Type, element: Type) -> Result<Type> {
        let scalars = shapes::element_scalars(self, self.element_type(buffer)).map(|it| it.1);
        let length = self.element_count(buffer).zip(scalars).and_then(|(count, scalars)| count.checked_mul(scalars));
        let length = length.ok_or_else(|| self.op_error(op, "has too many elements"))?;
        let element = self.cpp_type(op, element)?;
        Ok(self.dialect_type(ArrayType { shape: Shape::from_elem(length.max(1), 1), element }))
    }

    /// The type of the elements of an array, or at a pointer.
    fn pointee(&self, ty: Type) -> Type {
        let array = self.type_as::<ArrayType>(ty).map(|array| array.element);
        array.or(self.type_as::<PointerType>(ty).map(|pointer| pointer.0)).expect("a buffer is an array or a pointer")
    }

    fn element(&mut self, buffer: Value, index: Value) -> Value {
        let element = self.pointee(self.ty(buffer));
        let place = self.dialect_type(LValueType(element));
        emitc::Subscript::build(self, buffer, &[index], place).result(self)
    }

    /// A pointer in place of an array; any other value as it is.
    pub(super) fn decay(&mut self, value: Value) -> Value {
        let Some(&ArrayType { element, .. }) = self.type_as(self.ty(value)) else { return value };
        let zero = self.text("0", Type::INDEX);
        let (first, pointer) = (self.element(value, zero), self.dialect_type(PointerType(element)));
        if self.defined_by::<emitc::GetGlobal>(value).is_none() {
            return emitc::AddressOf::build(self, first).result(self);
        }
        // The global may be `const`, which the type of a buffer does not show.
        let (expression, place) = (emitc::Expression::build(self, &[first], pointer), self.ty(first));
        let region = expression.region(self);
        self.fill_region(region, &[place], |b, places| {
            let address = emitc::AddressOf::build(b, places[0]).result(b);
            let address = emitc::Cast::build(b, address, pointer).dest(b);
            emitc::Yield::build(b, Some(address));
        });
        expression.result(self)
    }

    /// Converts an op of `memref` or `rt`, whose result, if it has one, becomes a `ty`.
    pub(super) fn buffer_op(&mut self, op: Op, ty: Option<Type>) -> Result<Option<Value>> {
        let operands = Values::from_slice(self.operands(op));
        Ok(Some(match (self.kind(op), &*operands) {
            (memref::Cast::KIND | memref::MemorySpaceCast::KIND, &[buffer]) => buffer,
            (memref::Load::KIND, &[buffer, index]) if !self.cpp.has_views => {
                let place = self.element(buffer, index);
                emitc::Load::build(self, place).result(self)
            }
            (memref::Store::KIND, &[value, buffer, index]) if !self.cpp.has_views => {
                let place = self.element(buffer, index);
                emitc::Assign::build(self, place, value);
                return Ok(None);
            }
            (memref::GetGlobal::KIND, _) => {
                let (name, array) = (self.cpp.names[&memref::GetGlobal(op).name(self)], self.static_array(op)?);
                emitc::GetGlobal::build(self, name, array).result(self)
            }
            (memref::Alloca::KIND, []) => {
                // It may outlive the braces around it, so it goes to the top of its function.
                let function = self.enclosing::<emitc::Func>(op).ok_or_else(|| self.unsupported(op))?;
                let (top, zeros, array) =
                    (self.start_of(self.body(function)), OpaqueAttr::get(self, "{}"), self.static_array(op)?);
                self.at(top, |b| emitc::Variable::build(b, zeros, array).result(b))
            }
            _ => return self.pointer_op(op, ty),
        }))
    }

    fn static_array(&mut self, op: Op) -> Result<Type> {
        let buffer = self.ty(self.result(op, 0));
        self.array_type(op, buffer, self.element_type(buffer))
    }

    /// `count` elements of the buffer type `ty`, in bytes.
    fn bytes_of(&self, count: Term, ty: Type) -> Term {
        let element = emitc::spell_type(self, self.pointee(ty)).unwrap_or_default();
        count.infix(emitc::Mul::DEF, Term::literal(Type::INDEX, format!("sizeof({element})")))
    }

    /// Converts an op that takes its buffers as pointers.
    fn pointer_op(&mut self, op: Op, ty: Option<Type>) -> Result<Option<Value>> {
        let operands = self.plain_operands(op);
        let terms: Vec<Term> = operands.iter().map(|&operand| Term::of(self, operand)).collect();
        let at = |buffer: &Term, index: &Term| buffer.clone().infix(emitc::Add::DEF, index.clone().cast(Type::I64));
        let Some(ty) = ty else {
            let (callee, operands) = match (self.kind(op), &*terms) {
                (memref::Dealloc::KIND, _) => (library::FREE, operands),
                (memref::Store::KIND, _) => (library::STORE, operands),
                (rt::CopyElements::KIND, [source, from, target, to, count]) => {
                    let arguments = [at(target, to), at(source, from), self.bytes_of(count.clone(), source.ty)];
                    (library::MEMMOVE, arguments.iter().map(|argument| self.build(argument)).collect())
                }
                _ => return Err(self.unsupported(op)),
            };
            self.call(callee, &operands, &[]);
            return Ok(None);
        };
        let term = match (self.kind(op), &*terms) {
            (memref::Alloc::KIND, _) => {
                let fixed = || Term::literal(Type::INDEX, self.element_count(self.ty(self.result(op, 0))).unwrap_or(0));
                let alignment = Term::literal(Type::INDEX, memref::Alloc(op).alignment(self).unwrap_or(1));
                let (count, element) = (terms.first().cloned().unwrap_or_else(fixed), self.pointee(ty));
                Term::call(library::ALLOCATE, Some(self.type_attr(element)), [count, alignment], ty)
            }
            (memref::Alloca::KIND, [count]) => {
                let (bytes, void) = (self.bytes_of(count.clone(), ty), emitc::OpaqueType::get(self, "void"));
                Term::call(library::STACK_ALLOCATE, None, [bytes], self.dialect_type(PointerType(void))).cast(ty)
            }
            (memref::Load::KIND, _) => Term::call(library::LOAD, None, terms, ty),
            (rt::CompareExchange::KIND, _) => Term::call(library::COMPARE_EXCHANGE, None, terms, ty),
            (memref::View::KIND, [bytes, shift, ..]) => at(bytes, shift).cast(ty),
            (memref::ExtractAlignedPointerAsIndex::KIND | rt::FromAddress::KIND, [source]) => source.clone().cast(ty),
            _ => return Err(self.unsupported(op)),
        };
        Ok(Some(self.build(&term)))
    }

    /// Builds the `emitc.global` for a flat `memref.global`.
    pub(super) fn global(&mut self, op: memref::Global, is_visible: bool) -> Result<()> {
        let buffer = op.ty(self);
        let (name, ty) =
            (self.cpp.names[&op.sym_name(self)], self.array_type(op.0, buffer, self.element_type(buffer))?);
        let (global, value) = (emitc::Global::build(self, name, ty), op.initial_value(self).unwrap_or(Attr::UNIT));
        // A `const` global is hidden unless it is declared `extern` too.
        let is_extern = !is_defined(self, op.0) || is_visible && op.constant(self);
        let flags = [
            (key!("extern_specifier"), is_extern),
            (key!("static_specifier"), !is_visible),
            (key!("const_specifier"), op.constant(self)),
        ];
        flags.into_iter().filter(|flag| flag.1).for_each(|(key, _)| self.set_attr(global, key, Attr::UNIT));
        if is_defined(self, op.0) {
            let value = self.initializer(op.0, value, self.pointee(ty))?;
            self.set_attr(global, key!("initial_value"), value);
        }
        Ok(())
    }

    fn initializer(&mut self, op: Op, value: Attr, element: Type) -> Result<Attr> {
        let dense = self.densify(value, 0).filter(|dense| dense.bytes().iter().any(|&byte| byte != 0));
        let count = dense.as_ref().and_then(|dense| self.element_count(dense.ty)).unwrap_or(0) as usize;
        let Some(dense) = dense.filter(|_| count > 0) else { return Ok(OpaqueAttr::get(self, "{}")) };
        ensure!(self, op, count <= MAX_LISTED, "has an initial value of more than {MAX_LISTED} elements");
        if (0..count).all(|at| self.has_literal(element, dense.bits(at))) {
            // A resource has to be spelt out too.
            return Ok(self.intern_attr(AttrData::Dense(dense)));
        }
        let numbers: Vec<String> = (0..count).map(|at| self.exact_number(element, dense.bits(at))).collect();
        Ok(OpaqueAttr::get(self, &format!("{{{}}}", numbers.join(", "))))
    }
}

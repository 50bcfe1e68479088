//! Reading constants of many elements.

use num_bigint::Sign;

use super::Parser;
use crate::{Attr, AttrData, Diagnostic, Ints, Loc, Result, Shape, Type, TypeData};

/// The most bytes that one constant may take.
const MAX_BYTES: usize = 1 << 31;

/// A literal that was stepped over, as its type comes after it.
struct Literal {
    start: usize,
    /// The shape of its brackets; `None` for one element that stands for all, or a hex string.
    shape: Option<Shape>,
}

impl Parser<'_> {
    /// Reads one element of `array<element: ...>`, as [`AttrData::DenseArray`] stores it.
    pub fn dense_array_element(&mut self, element: Type) -> Result<i64> {
        let bits = self.element_bits(element)?;
        Ok(if self.is_float(element) { bits as i64 } else { self.wrap_int(element, bits as i128) as i64 })
    }

    pub(super) fn dense_array_body(&mut self) -> Result<Attr> {
        let (loc, element) = (self.loc(), self.ty()?);
        let is_whole_bytes = |width: u32| width == 1 || (width.is_multiple_of(8) && width <= 64);
        if element == Type::INDEX || !self.bit_width(element).is_some_and(is_whole_bytes) {
            return Err(Diagnostic::error(loc, "expected i1, or an integer or float type of 1 to 8 whole bytes"));
        }
        let values: Ints =
            if self.eat(":") { self.separated(|p| p.dense_array_element(element))? } else { Ints::new() };
        Ok(self.intern_attr(AttrData::DenseArray { element, values }))
    }

    #[inline]
    fn element_bits(&mut self, ty: Type) -> Result<u128> {
        if ty == Type::I1 && !self.at_number() {
            return if self.eat("true") { Ok(1) } else { self.expect("false").map(|()| 0) };
        }
        self.number().and_then(|number| self.number_bits(number, ty))
    }

    /// Steps over a literal, and finds its shape.
    fn skim_literal(&mut self) -> Result<Literal> {
        let start = self.position;
        let shape = match self.peek(0) {
            b'[' => Some(self.skim_list()?),
            b'>' => Some(Shape::from_elem(0, 1)),
            _ => self.skim_element().map(|()| None)?,
        };
        Ok(Literal { start, shape })
    }

    fn skim_list(&mut self) -> Result<Shape> {
        let (mut count, mut inner) = (0, None);
        self.nested(|p| {
            p.list::<(), ()>("[", "]", |p| {
                let loc = p.loc();
                let shape = if p.at("[") { p.skim_list()? } else { p.skim_element().map(|()| Shape::new())? };
                count += 1;
                if *inner.get_or_insert_with(|| shape.clone()) != shape {
                    return Err(Diagnostic::error(
                        loc,
                        "tensor literal is invalid; ranks are not consistent between elements",
                    ));
                }
                Ok(())
            })
        })?;
        Ok(std::iter::once(count).chain(inner.into_iter().flatten()).collect())
    }

    fn skim_element(&mut self) -> Result<()> {
        match self.peek(0) {
            b'"' => self.string_length(0).map(|length| self.advance(length)),
            b'(' => self.nested(|p| p.list("(", ")", Parser::skim_element)),
            _ if self.eat("true") || self.eat("false") => Ok(()),
            _ if self.at_number() => self.number().map(drop),
            _ => Err(self.expected("element literal of primitive type")),
        }
    }

    /// Goes back to a literal, and reads it as a constant of `ty`.
    fn read_literal(&mut self, literal: &Literal, ty: Type) -> Result<Attr> {
        let (loc, end) = (Loc::at_offset(literal.start), std::mem::replace(&mut self.position, literal.start));
        let count = self.element_count(ty).unwrap_or(i64::MAX) as usize;
        let is_empty = count == 0 && self.at(">");
        if let Some(shape) = literal.shape.as_ref().filter(|&shape| self.shape(ty) != Some(shape) && !is_empty) {
            let message =
                format!("inferred shape of elements literal ({shape:?}) does not match type '{}'", self.show(ty));
            return Err(Diagnostic::error(loc, message));
        }
        let (element, written) = (self.element_type(ty), if literal.shape.is_some() { count } else { 1 });
        let attr = match self.dense_stride(element) {
            Some(stride) if stride.saturating_mul(written) > MAX_BYTES => {
                return Err(Diagnostic::error(loc, "a constant is limited to 2 GiB"));
            }
            Some(stride) if self.at("\"") => {
                self.hex_elements(element, stride, count).map(|it| self.dense_from_bytes(ty, it))?
            }
            Some(stride) => {
                let mut bytes = Vec::with_capacity(stride * written);
                self.each_element(written, |p| p.element_bytes(element, &mut bytes))?;
                self.dense_from_bytes(ty, bytes)
            }
            None => {
                let mut strings = Vec::new();
                self.each_element(written, |p| p.string().map(|string| strings.push(string)))?;
                if strings.iter().all(|&string| string == strings[0]) {
                    strings.truncate(1);
                }
                self.intern_attr(AttrData::DenseStrings { ty, strings })
            }
        };
        self.position = end;
        Ok(attr)
    }

    /// Reads the elements of a literal whose brackets and commas are known to be right.
    fn each_element(&mut self, count: usize, mut read: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        (0..count).try_for_each(|_| {
            while matches!(self.peek(0), b'[' | b']' | b',') {
                self.advance(1);
            }
            read(self)
        })
    }

    fn element_bytes(&mut self, ty: Type, bytes: &mut Vec<u8>) -> Result<()> {
        if let TypeData::Complex(part) = *self.type_data(ty) {
            self.within("(", ",", |p| p.element_bytes(part, bytes))?;
            return self.within("", ")", |p| p.element_bytes(part, bytes));
        }
        let width = self.bit_width(ty).unwrap_or(0);
        let end = bytes.len() + width.div_ceil(8).max(1) as usize;
        let mut fill = 0;
        if width <= 128 {
            bytes.extend(self.element_bits(ty)?.to_le_bytes());
        } else {
            let value = self.number().and_then(|number| self.wide_integer(number, ty))?;
            fill = if value.sign() == Sign::Minus { 0xFF } else { 0 };
            bytes.extend(value.to_signed_bytes_le());
        }
        bytes.resize(end, fill);
        bytes[end - 1] &= 0xFF >> (width.wrapping_neg() % 8);
        Ok(())
    }

    fn hex_elements(&mut self, element: Type, stride: usize, count: usize) -> Result<Vec<u8>> {
        let (loc, bytes) = (self.loc(), self.hex_string()?);
        match (element, &bytes[..]) {
            (Type::I1, &[all @ (0 | 0xFF)]) => Ok(vec![all & 1]),
            (Type::I1, _) if bytes.len() == count.div_ceil(8) => {
                Ok((0..count).map(|at| bytes[at / 8] >> (at % 8) & 1).collect())
            }
            _ if element != Type::I1 && (bytes.len() == stride || bytes.len() == stride.saturating_mul(count)) => {
                Ok(bytes)
            }
            _ => Err(Diagnostic::error(loc, "elements hex data size is invalid for provided type")),
        }
    }

    fn elements_type(&mut self, given: Option<Type>) -> Result<Type> {
        let (loc, ty) = (self.loc(), self.type_suffix(given)?.ok_or_else(|| self.expected("':'"))?);
        if !self.shape(ty).is_some_and(|shape| shape.iter().all(|&size| size >= 0)) {
            return Err(Diagnostic::error(loc, "elements literal must be a shaped type with a static shape"));
        }
        Ok(ty)
    }

    pub(super) fn dense_elements(&mut self, ty: Option<Type>) -> Result<Attr> {
        let (literal, ty) = (self.within("<", ">", Parser::skim_literal)?, self.elements_type(ty)?);
        self.read_literal(&literal, ty)
    }

    pub(super) fn resource_elements(&mut self, ty: Option<Type>) -> Result<Attr> {
        let (key, ty) = (self.within("<", ">", Parser::word_or_string)?, self.elements_type(ty)?);
        Ok(self.intern_attr(AttrData::Resource { ty, key }))
    }

    pub(super) fn sparse_elements(&mut self, ty: Option<Type>) -> Result<Attr> {
        let loc = self.loc();
        let (indices, values) = self.within("<", ">", |p| {
            let is_empty = p.at(">");
            Ok((p.skim_literal()?, p.within(if is_empty { "" } else { "," }, "", Parser::skim_literal)?))
        })?;
        let ty = self.elements_type(ty)?;
        let shape = Shape::from(self.shape(ty).unwrap_or(&[]));
        let index_shape = match indices.shape.as_deref() {
            Some([0]) => Shape::from_slice(&[0, shape.len() as i64]),
            Some(written) => written.into(),
            None => Shape::from_slice(&[1, shape.len() as i64]),
        };
        let value_shape = values.shape.clone().unwrap_or_else(|| Shape::from_slice(&index_shape[..1]));
        let is_flat = shape.len() == 1 && index_shape.len() == 1;
        if value_shape[..] != index_shape[..1] || !(is_flat || index_shape[1..] == [shape.len() as i64]) {
            return Err(Diagnostic::error(
                loc,
                "expected one index for each dimension of each value of this sparse constant",
            ));
        }
        let element = self.element_type(ty);
        let (index_type, value_type) =
            (self.tensor_type(&index_shape, Type::I64), self.tensor_type(&value_shape, element));
        let (indices, values) = (self.read_literal(&indices, index_type)?, self.read_literal(&values, value_type)?);
        let sizes = shape.iter().cycle().take(index_shape[0] as usize * shape.len());
        if !self.as_dense(indices).is_some_and(|it| sizes.enumerate().all(|(at, &size)| it.bits(at) < size as u128)) {
            return Err(Diagnostic::error(loc, "a sparse index is not contained within the value shape"));
        }
        Ok(self.intern_attr(AttrData::Sparse { ty, indices, values }))
    }
}

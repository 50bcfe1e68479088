//! Views of buffers, and accesses that meet only through them.

use super::memory::Buffer;
use super::types::{INDEX, list};
use super::writer::{Val, Writer};

impl Writer {
    /// Adds a view, which aliases its source.
    pub fn view(&mut self) {
        let Some(source) = self.any_buffer(|it| it.can_read_anywhere() && !it.is_dynamic && !it.shape.is_empty())
        else {
            return self.arithmetic();
        };
        let mut view = source.renamed(self.fresh_id());
        let op = match (self.dice.below(5), &source.shape[..]) {
            (0, [_, _, ..]) if source.layout.is_none() => {
                view.shape = vec![source.shape.iter().product()];
                format!("collapse_shape {source} [[{}]] : {} into", list(0..source.shape.len()), source.ty())
            }
            (0 | 1, _) => {
                view.is_dynamic = true;
                format!("cast {source} : {} to", source.ty())
            }
            _ => {
                let (mut offset, mut strides) = source.offset_and_strides();
                let (mut starts, mut steps) = (Vec::new(), Vec::new());
                for (size, stride) in view.shape.iter_mut().zip(&mut strides) {
                    let (start, step) = (self.dice.below((*size).min(4)), self.dice.pick(&[1, 1, 1, 2, 3]));
                    let most = (*size - start).div_ceil(step);
                    (*size, offset, *stride) =
                        (most - self.dice.below(most.min(3)), offset + start * *stride, *stride * step);
                    starts.push(start);
                    steps.push(step);
                }
                view.layout = Some((offset, strides));
                format!(
                    "subview {source}[{}] [{}] [{}] : {} to",
                    list(starts),
                    list(&view.shape),
                    list(steps),
                    source.ty()
                )
            }
        };
        self.line(format!("{view} = memref.{op} {}", view.ty()));
        if source.can_write_anywhere() && self.dice.one_in(2) {
            self.store_through(&view, &source);
        }
        self.scope.buffers.push(view);
    }

    /// Loads an element of `source` before and after a store to it through `view`.
    fn store_through(&mut self, view: &Buffer, source: &Buffer) {
        let in_view: Vec<usize> = view.shape.iter().map(|&size| self.dice.below(size)).collect();
        let ((view_offset, view_strides), (offset, strides)) = (view.offset_and_strides(), source.offset_and_strides());
        let mut rest = view_offset - offset + in_view.iter().zip(view_strides).map(|(at, by)| at * by).sum::<usize>();
        let digit = |stride: usize| {
            let index = rest / stride;
            rest %= stride;
            index
        };
        let in_source: Vec<usize> = strides.into_iter().map(digit).collect();
        let [in_view, in_source] = [in_view, in_source]
            .map(|indices| indices.into_iter().map(|at| self.constant(INDEX, at as u128)).collect::<Vec<Val>>());
        let (value, before) = (self.value(view.element), self.load_at(source, &in_source));
        self.store_at(value, view, &in_view);
        let after = self.load_at(source, &in_source);
        self.publish_all(&[before, after]);
    }
}

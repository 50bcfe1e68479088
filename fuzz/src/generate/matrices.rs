//! Nests over square matrices, with the shapes that the loop optimizer reorders: products in any order of loops,
//! triangles, recurrences along rows, transpositions, and neighbours that go over the same data.
//!
//! The shapes are only starting points. Each subscript may be another counter or be shifted, and matrices may be
//! the same one, so that most nests are near misses, which must be left as they are.

use spirula::ir::FloatKind;

use super::memory::Buffer;
use super::types::{I32, INDEX, Scalar, Ty};
use super::writer::{Val, Writer};

/// How far a subscript may be shifted. Loops keep this far from the edges.
const MARGIN: usize = 2;

/// The matrices of a nest, and the counters of the loops that are open.
struct Site {
    matrices: Vec<Buffer>,
    /// Where loops start and end.
    bounds: [Val; 2],
    counters: Vec<Val>,
}

impl Writer {
    /// Allocates matrices, and runs nests on them here or in a function that cannot tell whether they overlap.
    pub fn matrix_nests(&mut self) {
        let [single, double] = [FloatKind::F32, FloatKind::F64].map(|kind| Ty::of(Scalar::Float(kind)));
        let element = self.dice.pick(&[single, single, double, I32]);
        let (side, count) = self.dice.weighted(&[(4, (21, 3)), (4, (22, 4)), (2, (23, 3)), (1, (38, 3)), (2, (71, 2))]);
        let matrices: Vec<Buffer> = (0..count).map(|seed| self.filled_matrix(element, side, seed)).collect();
        if self.dice.one_in(2) {
            self.nests_over(matrices.clone());
        } else {
            let mut passed = matrices.clone();
            if self.dice.one_in(4) {
                passed[0] = self.dice.pick(&matrices);
            }
            let passed: Vec<Buffer> = passed.iter().map(|matrix| self.without_sizes(matrix)).collect();
            let function = self.function(&passed, |w| w.nests_over(w.scope.buffers.clone()));
            self.call_with(function, &passed);
        }
        matrices.iter().for_each(|matrix| self.print_and_free(matrix));
    }

    fn filled_matrix(&mut self, element: Ty, side: usize, seed: u128) -> Buffer {
        let matrix = self.define_buffer("alloc()", element, vec![side; 2]);
        self.for_each_element(&[side; 2], |w, indices| {
            let row = w.with_constant("arith.muli", indices[0], 7 + seed);
            let sum = w.binary("arith.addi", row, indices[1]);
            let small = w.with_constant("arith.remui", sum, 13);
            let number = w.cast("index_cast", small, I32);
            let value = if element.is_float() { w.fraction(number, element) } else { number };
            w.store_at(value, &matrix, indices);
        });
        matrix
    }

    /// An integer as a float that is inexact, so that the order of sums shows, and small, so that they stay finite.
    fn fraction(&mut self, number: Val, ty: Ty) -> Val {
        let whole = self.cast("sitofp", number, ty);
        let unit = self.op(ty, format!("arith.constant 0.007 : {ty}"));
        self.binary("arith.mulf", whole, unit)
    }

    fn without_sizes(&mut self, matrix: &Buffer) -> Buffer {
        let mut cast = matrix.renamed(self.fresh_id());
        cast.is_dynamic = true;
        self.line(format!("{cast} = memref.cast {matrix} : {} to {}", matrix.ty(), cast.ty()));
        cast
    }

    fn nests_over(&mut self, matrices: Vec<Buffer>) {
        let (size, slip) = (self.size(&matrices[0], 0), if self.commits_fault() { MARGIN + 1 } else { 0 });
        let end = self.with_constant("arith.addi", size, (slip as u128).wrapping_sub(MARGIN as u128));
        let is_large = matrices[0].shape[0] > 40;
        let site = &mut Site { matrices, bounds: [self.constant(INDEX, MARGIN as u128), end], counters: Vec::new() };
        for _ in 0..self.dice.within(1..4) {
            let shapes: [fn(&mut Writer, &mut Site); 10] = [
                Self::map,
                Self::map,
                Self::row_recurrence,
                Self::sweeps,
                Self::substitution,
                Self::scratch_row,
                Self::sum_of_rows,
                Self::best_product,
                Self::matrix_product,
                Self::matrix_product,
            ];
            self.dice.pick(&shapes[..if is_large { 8 } else { 10 }])(self, site);
        }
    }

    /// A loop, which may be bounded by the one around it. `body` gets what it carries, and gives the next values.
    fn matrix_loop(
        &mut self,
        site: &mut Site,
        initial: Option<Val>,
        triangle_odds: usize,
        body: impl FnOnce(&mut Writer, &mut Site, Option<Val>) -> Option<Val>,
    ) -> Option<Val> {
        let mut bounds = site.bounds;
        if let Some(&outer) = site.counters.last().filter(|_| self.dice.one_in(triangle_odds)) {
            let shift = self.dice.below(2) as u128;
            bounds[usize::from(!self.dice.one_in(3))] = self.with_constant("arith.addi", outer, shift);
        }
        let (counter, one) = (self.fresh(INDEX), self.constant(INDEX, 1));
        let head = format!("scf.for {counter} = {} to {} step {one}", bounds[0], bounds[1]);
        let carried = initial.map(|initial| (self.fresh(initial.ty), self.fresh(initial.ty), initial));
        match carried {
            Some((result, current, initial)) => {
                self.open(format!("{result} = {head} iter_args({current} = {initial}) -> {} {{", initial.ty));
            }
            None => self.open(format!("{head} {{")),
        }
        site.counters.push(counter);
        if let Some(next) = body(self, site, carried.map(|(_, current, _)| current)) {
            self.line(format!("scf.yield {next} : {}", next.ty));
        }
        site.counters.pop();
        self.close("}");
        carried.map(|(result, ..)| result)
    }

    fn plain_loop(&mut self, site: &mut Site, triangle_odds: usize, body: impl FnOnce(&mut Writer, &mut Site)) {
        self.matrix_loop(site, None, triangle_odds, |w, site, _| {
            body(w, site);
            None
        });
    }

    /// An element of a matrix. Mostly it is the one that is asked for: `levels` are the loops of its subscripts,
    /// where one that is not open stands for a fixed subscript.
    fn element(&mut self, site: &Site, matrix: usize, levels: [usize; 2]) -> (Buffer, [Val; 2]) {
        let matrix = if self.dice.one_in(8) { self.dice.below(4) } else { matrix };
        let levels = if self.dice.one_in(5) { [levels[1], levels[0]] } else { levels };
        let indices = levels.map(|level| {
            let level = if self.dice.one_in(16) { self.dice.below(4) } else { level };
            let counter = site.counters.get(level).copied().unwrap_or(site.bounds[0]);
            match self.dice.below(24) {
                0 => self.binary("arith.subi", site.bounds[1], counter),
                1..4 => self.shifted(counter),
                _ => counter,
            }
        });
        (site.matrices[matrix % site.matrices.len()].clone(), indices)
    }

    fn shifted(&mut self, counter: Val) -> Val {
        let shift = self.dice.below(2 * MARGIN + 1) as u128;
        self.with_constant("arith.addi", counter, shift.wrapping_sub(MARGIN as u128))
    }

    fn load_element(&mut self, site: &Site, matrix: usize, levels: [usize; 2]) -> Val {
        let (matrix, indices) = self.element(site, matrix, levels);
        self.load_at(&matrix, &indices)
    }

    /// `x + y * z`, or the like.
    fn multiply_add(&mut self, x: Val, y: Val, z: Val) -> Val {
        let (times, plus) = if x.ty.is_float() { ("arith.mulf", "arith.subf") } else { ("arith.muli", "arith.xori") };
        let product = self.binary(times, y, z);
        self.binary(plus, x, product)
    }

    /// Updates an element with two others.
    fn update(&mut self, site: &Site, [target, first, second]: [(usize, [usize; 2]); 3]) {
        let [y, z] = [first, second].map(|(matrix, levels)| self.load_element(site, matrix, levels));
        let (matrix, indices) = self.element(site, target.0, target.1);
        let old = if self.dice.one_in(6) { y } else { self.load_at(&matrix, &indices) };
        let new = self.multiply_add(old, y, z);
        self.store_at(new, &matrix, &indices);
    }

    /// Element by element, in one inner loop or in neighbours.
    fn map(&mut self, site: &mut Site) {
        self.plain_loop(site, 1, |w, site| {
            for _ in 0..w.dice.within(1..3) {
                let (first, last) = (w.dice.below(4), w.dice.pick(&[[0, 1], [0, 1], [1, 0], [3, 1]]));
                w.plain_loop(site, 12, |w, site| {
                    w.update(site, [(first, [0, 1]), (first + 1, [0, 1]), (first + 2, last)])
                });
            }
        });
    }

    /// Stencils, each of which reads the rows near its own from what the one before wrote.
    fn sweeps(&mut self, site: &mut Site) {
        for turn in 0..self.dice.within(2..4) {
            let [from, to] = [turn, turn + 1].map(|matrix| site.matrices[matrix % site.matrices.len()].clone());
            self.plain_loop(site, 1, |w, site| {
                w.plain_loop(site, 12, |w, site| {
                    let [x, y] = [(); 2].map(|()| {
                        let near = [w.shifted(site.counters[0]), w.shifted(site.counters[1])];
                        w.load_at(&from, &near)
                    });
                    let result = w.multiply_add(x, y, y);
                    w.store_at(result, &to, &site.counters);
                });
            });
        }
    }

    /// Each element follows from its left neighbour, and maybe from the row above.
    fn row_recurrence(&mut self, site: &mut Site) {
        self.plain_loop(site, 1, |w, site| {
            w.plain_loop(site, 12, |w, site| {
                let (matrix, row, column) = (site.matrices[0].clone(), site.counters[0], site.counters[1]);
                let [left, above] = [column, row].map(|counter| w.with_constant("arith.subi", counter, 1));
                let (near, other_row) = (w.shifted(column), w.dice.pick(&[above, above, row]));
                let (previous, mut factor) = (w.load_at(&matrix, &[row, left]), w.load_element(site, 1, [0, 1]));
                let base = if w.dice.one_in(3) { factor } else { w.load_at(&matrix, &[other_row, near]) };
                if factor.ty.is_float() && w.dice.one_in(3) {
                    // Slow work that the recurrence does not hold up.
                    factor = w.unary("math.absf", factor);
                    factor = (0..3).fold(factor, |x, _| w.unary("math.sqrt", x));
                }
                let next = w.multiply_add(base, previous, factor);
                w.store_at(next, &matrix, &[row, column]);
            });
        });
    }

    /// A sum along a row, which may take the results of earlier rows.
    fn substitution(&mut self, site: &mut Site) {
        self.plain_loop(site, 1, |w, site| {
            let (start, source) = (w.load_element(site, 0, [3, 0]), w.dice.below(2));
            let total = w.matrix_loop(site, Some(start), 2, |w, site, so_far| {
                let (y, z) = (w.load_element(site, 1, [0, 1]), w.load_element(site, source, [3, 1]));
                Some(w.multiply_add(so_far?, y, z))
            });
            let (matrix, indices) = w.element(site, 0, [3, 0]);
            total.into_iter().for_each(|total| w.store_at(total, &matrix, &indices));
        });
    }

    /// A small buffer that each iteration fills, or nearly fills, before it reads it.
    fn scratch_row(&mut self, site: &mut Site) {
        let scratch = self.define_buffer("alloca()", site.matrices[0].element, vec![3]);
        self.for_each_element(&[3], |w, indices| {
            let first = w.load_element(site, 0, [3, 3]);
            w.store_at(first, &scratch, indices);
        });
        self.plain_loop(site, 1, |w, site| {
            w.plain_loop(site, 12, |w, site| {
                let filled = w.dice.pick(&[3, 3, 2]);
                w.for_each_element(&[filled], |w, indices| {
                    let column = w.binary("arith.addi", site.counters[1], indices[0]);
                    let neighbour = w.load_at(&site.matrices[1], &[site.counters[0], column]);
                    w.store_at(neighbour, &scratch, indices);
                });
                let [turn, last] = [w.with_constant("arith.remui", site.counters[1], 3), w.constant(INDEX, 2)];
                let [x, y] = [turn, last].map(|index| w.load_at(&scratch, &[index]));
                let result = w.multiply_add(x, y, x);
                w.store_at(result, &scratch, &[last]);
                let (matrix, indices) = w.element(site, 0, [0, 1]);
                w.store_at(result, &matrix, &indices);
            });
        });
    }

    /// A recurrence over rows, each of which has a sum of its own.
    fn sum_of_rows(&mut self, site: &mut Site) {
        let start = self.load_element(site, 0, [3, 3]);
        let total = self.matrix_loop(site, Some(start), 1, |w, site, so_far| {
            let row = w.matrix_loop(site, Some(start), 6, |w, site, sum| {
                let (y, z) = (w.load_element(site, 1, [0, 1]), w.load_element(site, 1, [3, 1]));
                Some(w.multiply_add(sum?, y, z))
            })?;
            let next = w.multiply_add(so_far?, row, start);
            let (matrix, indices) = w.element(site, 0, [3, 0]);
            w.store_at(next, &matrix, &indices);
            Some(next)
        });
        let (matrix, indices) = self.element(site, 0, [3, 3]);
        total.into_iter().for_each(|total| self.store_at(total, &matrix, &indices));
    }

    /// For each row, the best of its products with the first rows of another matrix.
    fn best_product(&mut self, site: &mut Site) {
        let (all, start) = (site.bounds, self.load_element(site, 1, [3, 3]));
        let first = [all[0], self.constant(INDEX, 19)];
        self.plain_loop(site, 1, |w, site| {
            site.bounds = first;
            let best = w.matrix_loop(site, Some(start), 8, |w, site, best| {
                let product = w.matrix_loop(site, Some(start), 8, |w, site, sum| {
                    site.bounds = all;
                    let (y, z) = (w.load_element(site, 1, [0, 2]), w.load_element(site, 1, [1, 2]));
                    Some(w.multiply_add(sum?, y, z))
                })?;
                let is_better = w.any_comparison_of(product, best?);
                Some(w.select(is_better, product, best?))
            });
            let (matrix, indices) = w.element(site, 0, [3, 0]);
            best.into_iter().for_each(|best| w.store_at(best, &matrix, &indices));
        });
    }

    fn matrix_product(&mut self, site: &mut Site) {
        let [i, j, k] = self.dice.pick(&[[0, 1, 2], [0, 1, 2], [0, 2, 1], [0, 2, 1], [1, 0, 2], [1, 2, 0]]);
        let scaling = [(0, [0, 1]), (0, [0, 1]), (1, [3, 3])];
        self.plain_loop(site, 1, |w, site| {
            if w.dice.one_in(4) {
                w.plain_loop(site, 8, |w, site| w.update(site, scaling));
            }
            w.plain_loop(site, 4, |w, site| {
                if w.dice.one_in(4) {
                    w.update(site, scaling);
                }
                w.plain_loop(site, 6, |w, site| w.update(site, [(0, [i, j]), (1, [i, k]), (2, [k, j])]));
            });
        });
    }
}

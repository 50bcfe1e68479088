//! Makes a register from any bytes of others. Every shuffle, slice, concatenation and truncation comes here.
//!
//! The fast shuffles stay within a chunk of 128 bits. So the general way has two stages: whole
//! chunks move to where their bytes are needed, and then each chunk is shuffled. The first stage is
//! often shared, as when a row of pixels is split into its three colours.

use iced_x86::Code::*;
use regalloc2::VReg;
use smallvec::SmallVec;

use super::super::machine::*;
use super::super::opcodes;
use super::Selector;

const CHUNK: usize = 16;

/// A register and a position in it, or `None` where anything will do.
type Pick = Option<(Reg, usize)>;
type Picks = Vec<Pick>;

/// The same picks in units of several bytes, if only whole units move.
fn in_units(picks: &[Pick], unit: usize) -> Option<Picks> {
    let whole = |bytes: &[Pick]| {
        let mut starts =
            bytes.iter().enumerate().filter_map(|(at, pick)| pick.map(|(reg, byte)| (reg, byte.wrapping_sub(at))));
        let Some((reg, start)) = starts.next() else { return Some(None) };
        let is_whole = start.is_multiple_of(unit) && starts.all(|other| (other.0.vreg, other.1) == (reg.vreg, start));
        is_whole.then_some(Some((reg, start / unit)))
    };
    picks.chunks(unit).map(whole).collect()
}

/// The registers that are picked from, each once.
fn sources(picks: &[Pick]) -> SmallVec<[Reg; 4]> {
    let mut found = SmallVec::<[Reg; 4]>::new();
    for &(reg, _) in picks.iter().flatten() {
        if found.iter().all(|other| other.vreg != reg.vreg) {
            found.push(reg);
        }
    }
    found
}

/// The position that a pick names, if it is in this register.
fn within(pick: Pick, register: VReg) -> Option<usize> {
    pick.filter(|pick| pick.0.vreg == register).map(|pick| pick.1)
}

/// An immediate of four fields of two bits.
fn selector(positions: [usize; 4]) -> Arg {
    Arg::imm8(positions.iter().rev().fold(0, |bits, position| bits << 2 | position))
}

impl Selector<'_> {
    /// `bytes` of a register from `start`, in the start of one.
    pub(super) fn slice(&mut self, reg: Reg, start: usize, bytes: usize) -> Reg {
        match self.b.fresh_load(reg).filter(|&(_, loaded)| start + bytes <= loaded && bytes < loaded) {
            Some((address, _)) => self.load_piece(address.plus(start), bytes),
            None => self.permute_runs([(Some((reg, start)), bytes)].into_iter(), bytes, bytes.max(CHUNK)),
        }
    }

    /// A register of `bytes`, whose first `used` ones are runs of neighbouring bytes, each with its start and length.
    pub(super) fn permute_runs(
        &mut self,
        runs: impl Iterator<Item = (Pick, usize)> + Clone,
        used: usize,
        bytes: usize,
    ) -> Reg {
        // Most often a register stays as it is, which takes no list of its bytes to see.
        if let Some((Some((whole, 0)), _)) = runs.clone().next()
            && runs
                .clone()
                .try_fold(0, |at, (start, length)| (start == Some((whole, at))).then_some(at + length))
                .is_some()
        {
            return whole.sized(bytes);
        }
        let each_byte = |(start, length): (Pick, usize)| (0..length).map(move |at| start.map(|it| (it.0, it.1 + at)));
        self.permute(runs.flat_map(each_byte).take(used).collect(), bytes)
    }

    /// A register of `bytes`, whose first ones are as `picks` says.
    pub(super) fn permute(&mut self, mut picks: Picks, bytes: usize) -> Reg {
        picks.resize(bytes, None);
        let sources = sources(&picks);
        let Some(&first) = sources.first() else { return self.zeros(bytes) };
        let stays = |(at, pick): (usize, &Pick), unit: usize| pick.is_none_or(|pick| pick.1 / unit == at / unit);
        if sources.len() == 1 && picks.iter().enumerate().all(|pick| stays(pick, 1)) {
            return first.sized(bytes);
        }
        if let Some(chunks) = in_units(&picks, CHUNK) {
            return self.join_chunks(&chunks);
        }
        let crosses = !picks.iter().enumerate().all(|pick| stays(pick, CHUNK));
        let (inputs, shuffled) = self.plan_chunks(&picks);
        let pattern = common_pattern(&shuffled);
        // These take one instruction for a source, which beats two stages unless the second is short.
        let takes_pairs = !crosses && pattern.is_some_and(|[a, b, c, d]| a.0 == b.0 && c.0 == d.0);
        let is_short = inputs.len() == 1 && (!crosses || bytes == CHUNK) || takes_pairs && self.isa.has_masks();
        let mut units = [4, 2].into_iter().chain((self.isa.permutes_bytes && crosses).then_some(1));
        if self.isa.has_masks()
            && !is_short
            && let Some((unit, units)) = units.find_map(|unit| Some((unit, in_units(&picks, unit)?)))
        {
            return self.permute_by_indices(&units, unit);
        }
        if let Some(words) = in_units(&picks, 4).filter(|_| !is_short && !self.isa.has_masks()) {
            let is_blend = picks.iter().enumerate().all(|pick| stays(pick, 1));
            if is_blend || sources.len() == 1 || pattern.is_none() {
                return self.permute_words(&words, &sources);
            }
        }
        let inputs: Vec<Reg> = inputs.iter().map(|chunks| self.join_chunks(chunks)).collect();
        match pattern {
            Some(pattern) => self.shuffle_words(&inputs, pattern),
            None => self.shuffle_bytes(&inputs, &shuffled),
        }
    }

    /// The first stage: the chunks of each input of the second, and each byte as an input and a place in its chunk.
    fn plan_chunks(&self, picks: &[Pick]) -> (Vec<Picks>, Vec<Option<(usize, usize)>>) {
        let (mut inputs, mut shuffled): (Vec<Picks>, _) = (Vec::new(), Vec::new());
        for (at, pick) in picks.iter().enumerate() {
            shuffled.push(pick.map(|(reg, byte)| {
                let fits =
                    |input: &Picks| input[at / CHUNK].is_none_or(|it| (it.0.vreg, it.1) == (reg.vreg, byte / CHUNK));
                let input = inputs.iter().position(fits).unwrap_or_else(|| {
                    inputs.push(vec![None; picks.len() / CHUNK]);
                    inputs.len() - 1
                });
                inputs[input][at / CHUNK] = Some((reg, byte / CHUNK));
                (input, byte % CHUNK)
            }));
        }
        (inputs, shuffled)
    }

    /// A register of one, two or four chunks.
    fn join_chunks(&mut self, chunks: &[Pick]) -> Reg {
        let (bytes, half) = (CHUNK * chunks.len(), chunks.len() / 2);
        let out = Arg::Out(VECTORS, bytes);
        if let Some(&[whole]) = in_units(chunks, chunks.len()).as_deref() {
            let Some((reg, position)) = whole else { return self.zeros(bytes) };
            if let Some((address, _)) =
                self.b.fresh_load(reg).filter(|it| position > 0 && it.1 >= (position + 1) * bytes)
            {
                return self.load_piece(address.plus(position * bytes), bytes);
            }
            let (code, width) = match bytes {
                _ if position == 0 => return reg.sized(bytes),
                _ if !self.isa.has_masks() => (VEX_Vextracti128_xmmm128_ymm_imm8, 32),
                CHUNK => (EVEX_Vextracti32x4_xmmm128_k1z_zmm_imm8, 64),
                _ => (EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8, 64),
            };
            return self.b.pure(code, &[out, Arg::In(reg.sized(width)), Arg::imm8(position)]);
        }
        let is_low = |half: &[Pick]| half.iter().flatten().all(|pick| pick.1 < half.len());
        if chunks.chunks(half).all(is_low) {
            let [low, high] = [&chunks[..half], &chunks[half..]].map(|half| self.join_chunks(half));
            let code = match bytes {
                _ if !self.isa.has_masks() => VEX_Vinserti128_ymm_ymm_xmmm128_imm8,
                32 => EVEX_Vinserti32x4_ymm_k1z_ymm_xmmm128_imm8,
                _ => EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8,
            };
            return self.b.pure(code, &[out, Arg::In(low.sized(bytes)), high.source(), Arg::imm8(1)]);
        }
        if self.isa.has_masks() {
            let words = chunks.iter().flat_map(|chunk| (0..4).map(|word| chunk.map(|(reg, at)| (reg, 4 * at + word))));
            return self.permute_by_indices(&words.collect::<Picks>(), 4);
        }
        let (low, high) = (chunks[0].or(chunks[1]), chunks[1].or(chunks[0]));
        let (low, high) = low.zip(high).expect("some chunk matters");
        let args = [out, Arg::In(low.0.sized(32)), high.0.sized(32).source(), Arg::imm8(low.1 | (2 + high.1) << 4)];
        self.b.pure(VEX_Vperm2i128_ymm_ymm_ymmm256_imm8, &args)
    }

    /// AVX-512 picks units of up to 4 bytes from anywhere in two registers. Each further source takes another round.
    fn permute_by_indices(&mut self, units: &[Pick], unit: usize) -> Reg {
        let reach = units.iter().flatten().map(|pick| pick.1 + 1).fold(units.len(), usize::max).next_power_of_two();
        let (shape, sources) = (self.shape_with(unit, reach), sources(units));
        let code = opcodes::permute_two(unit).code(self.isa, shape.register);
        let mut so_far = sources[0].sized(shape.register);
        // A single source stands for both.
        for (round, next) in sources.iter().skip(usize::from(sources.len() > 1)).enumerate() {
            let index = |at: usize| {
                let pick = units.get(at).copied().flatten();
                let kept = within(pick, sources[0].vreg).filter(|_| round == 0).unwrap_or(at);
                within(pick, next.vreg).map_or(kept, |position| reach + position) as u128
            };
            let indices = self.constant(shape, index).regs[0];
            let (indices, next) = (Arg::In(indices), next.sized(shape.register).source());
            so_far = match (sources.len(), shape.register) {
                (1, 64) => self.b.pure(opcodes::permute_one(unit), &[Arg::Out(VECTORS, 64), indices, next]),
                _ => self.b.pure(code, &[Arg::InOut(so_far), indices, next]),
            };
        }
        so_far.sized(units.len() * unit)
    }

    /// AVX2 moves the 32-bit lanes of each source to their places, and blends the sources.
    fn permute_words(&mut self, words: &[Pick], sources: &[Reg]) -> Reg {
        let (bytes, mut so_far) = (4 * words.len(), None);
        for source in sources {
            let own: Picks = words.iter().map(|&word| within(word, source.vreg).map(|at| (*source, at))).collect();
            let position = |at: usize, picks: &[Pick]| picks.get(at).copied().flatten().map_or(0, |pick| pick.1);
            let (out, wide) = (Arg::Out(VECTORS, 32), source.sized(32).source());
            let moved = if own.iter().enumerate().all(|(at, pick)| pick.is_none_or(|pick| pick.1 / 4 == at / 4)) {
                let picks = own.iter().flat_map(|word| (0..4).map(|byte| word.map(|(reg, at)| (reg, 4 * at + byte))));
                self.permute(picks.collect(), bytes)
            } else if let Some(pairs) = in_units(&own, 2) {
                self.b.pure(
                    VEX_Vpermq_ymm_ymmm256_imm8,
                    &[out, wide, selector([0, 1, 2, 3].map(|at| position(at, &pairs)))],
                )
            } else {
                let indices = self.constant(self.shape_with(4, 8), |at| position(at, &own) as u128).regs[0];
                self.b.pure(VEX_Vpermd_ymm_ymm_ymmm256, &[out, Arg::In(indices), wide])
            };
            let taken = own.iter().rev().fold(0, |bits, pick| bits << 1 | usize::from(pick.is_some()));
            so_far = Some(so_far.map_or(moved.sized(bytes), |so_far| {
                let args = [Arg::In(so_far), moved.sized(bytes).source(), Arg::imm8(taken)];
                self.apply(opcodes::BLEND_CONSTANT, bytes, &args)
            }));
        }
        so_far.expect("there is a source")
    }

    /// The second stage, where each chunk takes the same 32-bit lanes of the same inputs.
    fn shuffle_words(&mut self, inputs: &[Reg], pattern: [(usize, usize); 4]) -> Reg {
        let bytes = inputs[0].bytes;
        if let [input] = inputs {
            return self.apply(opcodes::SHUFFLE_ONE, bytes, &[input.source(), selector(pattern.map(|word| word.1))]);
        }
        // The instruction takes two lanes from one source and two from another, so a mixed pair is put together first.
        let [(low, a, b), (high, c, d)] = [[pattern[0], pattern[1]], [pattern[2], pattern[3]]].map(|[x, y]| {
            if x.0 == y.0 {
                return (inputs[x.0], x.1, y.1);
            }
            let args = [Arg::In(inputs[x.0]), inputs[y.0].source(), selector([x.1, x.1, y.1, y.1])];
            (self.apply(opcodes::SHUFFLE_TWO, bytes, &args), 0, 2)
        });
        self.apply(opcodes::SHUFFLE_TWO, bytes, &[Arg::In(low), high.source(), selector([a, b, c, d])])
    }

    /// The second stage in general: each input gives its bytes, and zeros for the others.
    fn shuffle_bytes(&mut self, inputs: &[Reg], shuffled: &[Option<(usize, usize)>]) -> Reg {
        const ZERO: u8 = 0x80;
        let share = |(number, &input): (usize, &Reg)| {
            let own =
                |pick: &Option<(usize, usize)>| pick.filter(|pick| pick.0 == number).map_or(ZERO, |pick| pick.1 as u8);
            let positions = self.constant_bytes(shuffled.iter().map(own).collect());
            self.binary(opcodes::SHUFFLE_BYTES, input, positions)
        };
        let shares: Vec<Reg> = inputs.iter().enumerate().map(share).collect();
        shares.into_iter().reduce(|x, y| self.binary(opcodes::OR, x, y)).expect("there is an input")
    }
}

/// The input and the 32-bit lane for each of a chunk's four, if all chunks agree on them.
fn common_pattern(shuffled: &[Option<(usize, usize)>]) -> Option<[(usize, usize); 4]> {
    let mut pattern = [None; 4];
    for (at, (input, byte)) in shuffled.iter().enumerate().filter_map(|(at, pick)| Some((at % CHUNK, (*pick)?))) {
        if byte % 4 != at % 4 || *pattern[at / 4].get_or_insert((input, byte / 4)) != (input, byte / 4) {
            return None;
        }
    }
    Some(std::array::from_fn(|word| pattern[word].or(pattern[word ^ 1]).unwrap_or((0, 0))))
}

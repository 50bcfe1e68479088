//! From steps with their registers to bytes: the frame, the order of blocks, and the encoding by `iced-x86`.

use std::fmt::Write;

use iced_x86::{Code, Encoder, FastFormatter, IcedError, MemoryOperand, OpKind, Register};
use regalloc2::{Allocation, PReg};

use super::Isa;
use super::allocate::{Allocated, Placed, Places, SLOT_BYTES};
use super::machine::*;
use super::opcodes;

/// Loops start on this boundary, so that a short one lies in few of the processor's fetch blocks.
const LOOP_ALIGNMENT: usize = 32;
/// Some systems grow a stack only one page at a time.
const PAGE_BYTES: usize = 4096;
/// Jumps go past this many empty blocks. An endless loop may have nothing but those.
const MAX_SKIPPED_BLOCKS: usize = 8;
/// A block of at most so many steps is copied in the place of a jump to it.
const MAX_COPIED: usize = 6;
/// The instructions that Intel's manual recommends for doing nothing, by their length.
const NO_OPERATIONS: [&[u8]; 8] = [
    &[0x90],
    &[0x66, 0x90],
    &[0x0f, 0x1f, 0x00],
    &[0x0f, 0x1f, 0x40, 0x00],
    &[0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00],
    &[0x0f, 0x1f, 0x80, 0x00, 0x00, 0x00, 0x00],
    &[0x0f, 0x1f, 0x84, 0x00, 0x00, 0x00, 0x00, 0x00],
];

pub(super) struct Encoded {
    /// The code, and then its constants.
    pub bytes: Vec<u8>,
    pub frame_bytes: usize,
    pub listing: String,
}

pub(super) fn encode(function: &Function, allocated: &Allocated, isa: Isa, lists: bool) -> Result<Encoded, IcedError> {
    let used = allocated.used_registers();
    let kept = |class, numbers: &[usize]| -> Vec<PReg> {
        numbers.iter().map(|&number| PReg::new(number, class)).filter(|&reg| used.contains(reg)).collect()
    };
    let (integers, vectors) =
        (kept(INTEGERS, isa.convention.kept_integers()), kept(VECTORS, isa.convention.kept_vectors()));
    let saved_at = function.frame_bytes + allocated.spill_bytes();
    let frame_bytes = saved_at + 16 * vectors.len();
    let (lines, tables) = Default::default();
    let mut assembler = Assembler { isa, spills: function.frame_bytes, integers, vectors, saved_at, lines, tables };
    assembler.prologue(frame_bytes)?;
    assembler.blocks(function, allocated)?;

    // Every displacement has 32 bits, so the lengths of a first attempt give the addresses.
    let mut addresses = Addresses { blocks: vec![0; function.blocks.len()], pool: 0 };
    assembler.assemble(&mut addresses, None)?;
    let mut listing = String::new();
    let mut bytes = assembler.assemble(&mut addresses, lists.then_some(&mut listing))?;
    bytes.resize(addresses.pool, 0);
    bytes.extend(&function.pool);
    for (start, targets) in &assembler.tables {
        let start = addresses.pool + start;
        let distances = targets.iter().flat_map(|&it| (addresses.blocks[it] as i32 - start as i32).to_le_bytes());
        bytes[start..].iter_mut().zip(distances).for_each(|(byte, value)| *byte = value);
    }
    Ok(Encoded { bytes, frame_bytes: frame_bytes + FRAME_ALIGNMENT + 8 * assembler.integers.len(), listing })
}

enum Line {
    Start { block: Label, is_aligned: bool },
    Instruction(iced_x86::Instruction),
    Jump(Code, Label),
}

struct Addresses {
    blocks: Vec<usize>,
    pool: usize,
}

struct Assembler {
    isa: Isa,
    /// Where the spill slots start in the frame.
    spills: usize,
    /// The registers that the function must give back as they were.
    integers: Vec<PReg>,
    vectors: Vec<PReg>,
    saved_at: usize,
    lines: Vec<Line>,
    /// The place of each jump table in the pool, and its targets.
    tables: Vec<(usize, Vec<Label>)>,
}

/// A register's name at a size.
fn named(reg: PReg, bytes: usize) -> Register {
    let number = reg.hw_enc() as u32;
    match (reg.class(), bytes) {
        (MASKS, _) => Register::K0 + number,
        (VECTORS, 64) => Register::ZMM0 + number,
        (VECTORS, 32) => Register::YMM0 + number,
        (VECTORS, _) => Register::XMM0 + number,
        (_, 8) => Register::RAX + number,
        (_, 4) => Register::EAX + number,
        (_, 2) => Register::AX + number,
        _ if number < 4 => Register::AL + number,
        _ => Register::SPL + (number - 4),
    }
}

fn in_frame(offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RSP, offset as i64)
}

impl Assembler {
    fn push(&mut self, instruction: Result<iced_x86::Instruction, IcedError>) -> Result<(), IcedError> {
        self.lines.push(Line::Instruction(instruction?));
        Ok(())
    }

    fn prologue(&mut self, frame_bytes: usize) -> Result<(), IcedError> {
        use iced_x86::Instruction as I;
        for reg in self.integers.clone() {
            self.push(I::with1(Code::Push_r64, named(reg, 8)))?;
        }
        self.push(I::with2(Code::Mov_r64_rm64, Register::RAX, Register::RSP))?;
        self.push(I::with2(Code::And_rm64_imm8, Register::RSP, -(FRAME_ALIGNMENT as i32)))?;
        let mut left = frame_bytes.next_multiple_of(FRAME_ALIGNMENT);
        while left > 0 {
            let bytes = left.min(PAGE_BYTES - FRAME_ALIGNMENT);
            self.push(I::with2(Code::Sub_rm64_imm32, Register::RSP, bytes as i32))?;
            self.push(I::with2(Code::Mov_rm64_r64, in_frame(CALLER_FRAME.displacement as usize), Register::RAX))?;
            left -= bytes;
        }
        for (slot, argument) in [CONTEXT, WORDS].into_iter().zip(self.isa.convention.arguments()) {
            self.push(I::with2(Code::Mov_rm64_r64, in_frame(slot.displacement as usize), argument))?;
        }
        for (position, reg) in self.vectors.clone().into_iter().enumerate() {
            self.push(I::with2(
                Code::VEX_Vmovups_xmmm128_xmm,
                in_frame(self.saved_at + 16 * position),
                named(reg, 16),
            ))?;
        }
        Ok(())
    }

    fn epilogue(&mut self) -> Result<(), IcedError> {
        use iced_x86::Instruction as I;
        for (position, reg) in self.vectors.clone().into_iter().enumerate() {
            self.push(I::with2(
                Code::VEX_Vmovups_xmm_xmmm128,
                named(reg, 16),
                in_frame(self.saved_at + 16 * position),
            ))?;
        }
        self.push(I::with2(Code::Mov_r64_rm64, Register::RSP, in_frame(CALLER_FRAME.displacement as usize)))?;
        for reg in self.integers.clone().into_iter().rev() {
            self.push(I::with1(Code::Pop_r64, named(reg, 8)))?;
        }
        self.push(Ok(I::with(Code::Retnq)))
    }

    /// Lays out the hot blocks and then the cold ones, without those that only jump.
    fn blocks(&mut self, function: &Function, allocated: &Allocated) -> Result<(), IcedError> {
        let only_jumps_to = |label: Label| match function.blocks[label].exit {
            Exit::Jump(target, _) if label != 0 && allocated.block(label).next().is_none() => Some(target),
            _ => None,
        };
        let destination = |label: Label| {
            let chain = std::iter::successors(Some(label), |&label| only_jumps_to(label));
            chain.take(MAX_SKIPPED_BLOCKS).find(|&label| only_jumps_to(label).is_none()).unwrap_or(label)
        };
        let mut layout: Vec<Label> = function.order.iter().copied().filter(|&it| destination(it) == it).collect();
        layout.sort_by_key(|&label| function.blocks[label].coldness);
        let mut positions = vec![0; function.blocks.len()];
        layout.iter().enumerate().for_each(|(position, &label)| positions[label] = position);
        let is_short_test = |label: Label| {
            matches!(function.blocks[label].exit, Exit::Branch { .. })
                && allocated.block(label).nth(MAX_COPIED).is_none()
        };
        for (position, &label) in layout.iter().enumerate() {
            let (mut block, next) = (&function.blocks[label], layout.get(position + 1).copied());
            self.lines.push(Line::Start { block: label, is_aligned: block.is_header && !block.is_cold() });
            self.contents(allocated, label)?;
            // Tail duplication saves a jump, and so rotates a loop whose test is at its top.
            if let Exit::Jump(target, _) = block.exit
                && let target = destination(target)
                && Some(target) != next
                && !block.is_cold()
                && is_short_test(target)
            {
                self.contents(allocated, target)?;
                block = &function.blocks[target];
            }
            let last = match block.exit {
                Exit::Return => self.epilogue().map(|()| next)?,
                Exit::Jump(target, _) => Some(destination(target)),
                Exit::Table { start, ref targets } => {
                    self.tables.push((start, targets.iter().map(|&target| destination(target)).collect()));
                    None
                }
                Exit::Branch { condition, taken, other } => {
                    let mut ways = [(condition, destination(taken)), (!condition, destination(other))];
                    // If neither way is next, the earlier is likelier: it is a loop, or is not cold.
                    ways.sort_by_key(|&(_, target)| (Some(target) == next, positions[target]));
                    self.lines.push(Line::Jump(ways[0].0.jump(), ways[0].1));
                    Some(ways[1].1)
                }
            };
            self.lines.extend(last.filter(|_| last != next).map(|target| Line::Jump(Code::Jmp_rel32_64, target)));
        }
        Ok(())
    }

    fn contents(&mut self, allocated: &Allocated, label: Label) -> Result<(), IcedError> {
        for placed in allocated.block(label) {
            match placed {
                Placed::Move { from, to } => self.copy(from, to)?,
                Placed::Step(step, places) => step.instructions.iter().for_each(|it| self.add(it, step, &places)),
            }
        }
        Ok(())
    }

    fn spill_offset(&self, place: Allocation) -> usize {
        self.spills + place.index() * SLOT_BYTES
    }

    /// A move that the register allocator asks for. It has at most one side on the stack.
    fn copy(&mut self, from: Allocation, to: Allocation) -> Result<(), IcedError> {
        use iced_x86::Instruction as I;
        let class = from.as_reg().or(to.as_reg()).expect("one side is a register").class();
        let bytes = if class == VECTORS { self.isa.vector_bytes() } else { 8 };
        let (load, store) = match class {
            INTEGERS => (Code::Mov_r64_rm64, Code::Mov_rm64_r64),
            VECTORS => (opcodes::LOAD.code(self.isa, bytes), opcodes::STORE.code(self.isa, bytes)),
            MASKS => (Code::VEX_Kmovq_kr_km64, Code::VEX_Kmovq_m64_kr),
        };
        self.push(match [from, to].map(|place| place.as_reg().map(|reg| named(reg, bytes))) {
            [Some(from), Some(to)] => I::with2(load, to, from),
            [Some(from), None] => I::with2(store, in_frame(self.spill_offset(to)), from),
            [None, to] => I::with2(load, to.expect("one side is a register"), in_frame(self.spill_offset(from))),
        })
    }

    fn add(&mut self, instruction: &Instruction, step: &Step, places: &Places) {
        let mut encoded = iced_x86::Instruction::default();
        encoded.set_code(instruction.code);
        let register = |place: Allocation, bytes| named(place.as_reg().expect("it was asked for"), bytes);
        let input = |reg: Reg| register(places.input(reg), reg.bytes);
        let mut position = 0;
        for &arg in &instruction.args {
            let operand = match arg {
                Arg::Out(_, bytes) | Arg::InOut(Reg { bytes, .. }) => Ok(register(places.result(step), bytes)),
                Arg::Named(reg, bytes) => Ok(named(reg, bytes)),
                Arg::Temp(_, bytes) => Ok(register(places.temp(step), bytes)),
                Arg::Source(reg, _) if places.input(reg).is_stack() => {
                    Err(Address::new(Base::Frame, self.spill_offset(places.input(reg)) as i32))
                }
                Arg::In(reg) | Arg::Source(reg, _) => Ok(input(reg)),
                Arg::Memory(address) => Err(address),
                Arg::Immediate(kind, value) => {
                    let (code, kind) = with_short_immediate(instruction.code, kind, value);
                    encoded.set_code(code);
                    encoded.set_op_kind(position, kind);
                    encoded.set_immediate_i64(position, value);
                    continue;
                }
                Arg::Mask(mask, zeroes) => {
                    encoded.set_op_mask(input(mask));
                    encoded.set_zeroing_masking(zeroes);
                    continue;
                }
                Arg::TempMask => {
                    encoded.set_op_mask(register(places.temp(step), 8));
                    continue;
                }
                Arg::Lock => {
                    encoded.set_has_lock_prefix(true);
                    continue;
                }
                Arg::FixedIn(..) | Arg::FixedOut(_) | Arg::Clobber(_) => continue,
            };
            match operand {
                Ok(register) => encoded.set_op_register(position, register),
                Err(address) => set_memory(&mut encoded, position, address, input),
            }
            position += 1;
        }
        self.lines.push(Line::Instruction(encoded));
    }

    /// Encodes the lines with the addresses as they are known, and brings those up to date.
    fn assemble(&self, addresses: &mut Addresses, mut listing: Option<&mut String>) -> Result<Vec<u8>, IcedError> {
        let (mut encoder, mut at) = (Encoder::new(64), 0usize);
        let mut formatter = listing.is_some().then(FastFormatter::new);
        for line in &self.lines {
            let mut instruction = match *line {
                Line::Start { block, is_aligned } => {
                    while is_aligned && !at.is_multiple_of(LOOP_ALIGNMENT) {
                        let filler = NO_OPERATIONS[(LOOP_ALIGNMENT - at % LOOP_ALIGNMENT).min(8) - 1];
                        filler.iter().for_each(|&byte| encoder.write_u8(byte));
                        at += filler.len();
                    }
                    addresses.blocks[block] = at;
                    continue;
                }
                Line::Instruction(instruction) => instruction,
                Line::Jump(code, target) => iced_x86::Instruction::with_branch(code, addresses.blocks[target] as u64)?,
            };
            if instruction.memory_base() == Register::RIP {
                instruction.set_memory_displacement64(instruction.memory_displacement64() + addresses.pool as u64);
            }
            if let Some((listing, formatter)) = listing.as_mut().zip(formatter.as_mut()) {
                formatter.options_mut().set_space_after_operand_separator(true);
                _ = write!(listing, "{at:5X}h  ");
                formatter.format(&instruction, listing);
                listing.push('\n');
            }
            at += encoder.encode(&instruction, at as u64)?;
        }
        addresses.pool = at.next_multiple_of(FRAME_ALIGNMENT);
        Ok(encoder.take_buffer())
    }
}

/// The eight basic integer instructions have a form for an immediate of one byte, and iced lists those in the same order.
fn with_short_immediate(code: Code, kind: OpKind, value: i64) -> (Code, OpKind) {
    if !(Code::Add_rm16_imm16..=Code::Cmp_rm64_imm32).contains(&code) || i8::try_from(value).is_err() {
        return (code, kind);
    }
    let short = nth_code(Code::Add_rm16_imm8, code as usize - Code::Add_rm16_imm16 as usize);
    (short, if kind == OpKind::Immediate32 { OpKind::Immediate8to32 } else { OpKind::Immediate8to64 })
}

fn set_memory(encoded: &mut iced_x86::Instruction, position: u32, address: Address, input: impl Fn(Reg) -> Register) {
    encoded.set_op_kind(position, OpKind::Memory);
    let (base, displacement_size) = match address.base {
        // A size of 1 lets the encoder pick the shortest that fits.
        Base::Reg(base) => (input(base.sized(8)), u32::from(address.displacement != 0)),
        Base::Frame => (Register::RSP, u32::from(address.displacement != 0)),
        Base::Pool => (Register::RIP, 8),
        Base::Zero => (Register::None, 8),
    };
    encoded.set_memory_base(base);
    encoded.set_memory_displacement64(i64::from(address.displacement) as u64);
    encoded.set_memory_displ_size(displacement_size);
    if let Some((index, scale)) = address.index {
        encoded.set_memory_index(input(if index.vreg.class() == INTEGERS { index.sized(8) } else { index }));
        encoded.set_memory_index_scale(scale.into());
    }
}

//! Machine code on virtual registers: what selection builds, and what the later stages read.

use iced_x86::{Code, OpKind};
use regalloc2::{PReg, RegClass, VReg};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// The general registers.
pub(super) const INTEGERS: RegClass = RegClass::Int;
/// The vector registers, which hold scalar floats too.
pub(super) const VECTORS: RegClass = RegClass::Float;
/// The mask registers of AVX-512.
pub(super) const MASKS: RegClass = RegClass::Vector;

pub(super) const RAX: PReg = PReg::new(0, INTEGERS);
pub(super) const RDX: PReg = PReg::new(2, INTEGERS);

/// The low `bytes` of a virtual register. The bytes above a value may hold anything.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Reg {
    pub vreg: VReg,
    pub bytes: usize,
}

impl Reg {
    /// The same register under its name of another size, as `eax` is `rax`.
    pub(super) fn sized(self, bytes: usize) -> Reg {
        Reg { bytes, ..self }
    }

    /// An operand that may as well be memory of the register's size.
    pub(super) fn source(self) -> Arg {
        Arg::Source(self, self.bytes)
    }
}

/// What an address starts from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Base {
    Reg(Reg),
    /// The stack pointer.
    Frame,
    /// The constants that follow the code.
    Pool,
    Zero,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub base: Base,
    /// With its scale. A gather's is a vector.
    pub index: Option<(Reg, u8)>,
    pub displacement: i32,
}

impl Address {
    pub(super) const fn new(base: Base, displacement: i32) -> Address {
        Address { base, index: None, displacement }
    }

    pub(super) fn of(pointer: Reg) -> Address {
        Address::new(Base::Reg(pointer), 0)
    }

    pub(super) fn plus(self, bytes: usize) -> Address {
        Address { displacement: self.displacement + bytes as i32, ..self }
    }

    pub(super) fn indexed(self, index: Reg, scale: usize) -> Address {
        Address { index: Some((index, scale as u8)), ..self }
    }
}

/// An operand, in Intel's order.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Arg {
    /// The result, by its class and size.
    Out(RegClass, usize),
    /// The result, in the register that held this value.
    InOut(Reg),
    /// A register that the instruction destroys.
    Temp(RegClass, usize),
    In(Reg),
    /// A register, or this many bytes of memory.
    Source(Reg, usize),
    Memory(Address),
    Immediate(OpKind, i64),
    /// The lanes that an AVX-512 instruction acts on, and whether the others become zero.
    Mask(Reg, bool),
    /// As [`Arg::Mask`], where the mask is the [`Arg::Temp`].
    TempMask,
    /// An operand that the opcode implies.
    FixedIn(Reg, PReg),
    /// A result that the opcode implies.
    FixedOut(PReg),
    Clobber(PReg),
    /// A register that the same step clobbers or gives its result in, at a size.
    Named(PReg, usize),
    Lock,
}

impl Arg {
    pub(super) fn imm8(value: usize) -> Arg {
        Arg::Immediate(OpKind::Immediate8, value as i64)
    }

    /// The 32-bit immediate of an instruction on `bytes`.
    pub(super) fn imm32(value: i32, bytes: usize) -> Arg {
        Arg::Immediate(if bytes == 8 { OpKind::Immediate32to64 } else { OpKind::Immediate32 }, value.into())
    }

    /// The registers that it reads.
    pub(super) fn inputs(&mut self) -> impl Iterator<Item = &mut Reg> {
        let (first, second) = match self {
            Arg::InOut(reg) | Arg::In(reg) | Arg::Source(reg, _) | Arg::Mask(reg, _) | Arg::FixedIn(reg, _) => {
                (Some(reg), None)
            }
            Arg::Memory(Address { base, index, .. }) => {
                (if let Base::Reg(base) = base { Some(base) } else { None }, index.as_mut().map(|index| &mut index.0))
            }
            _ => (None, None),
        };
        first.into_iter().chain(second)
    }
}

/// One instruction of the processor.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Instruction {
    pub code: Code,
    pub args: Vec<Arg>,
}

impl Instruction {
    pub(super) fn new(code: Code, args: &[Arg]) -> Instruction {
        Instruction { code, args: args.into() }
    }
}

/// What limits the places where a step may run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Effect {
    None,
    /// It only brings this many bytes of memory into a register.
    Load(usize),
    /// It reads memory in another way, or may trap.
    Read,
    Write,
}

/// Instructions that stay together, and give at most one result. Flags never live from one step to the next.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub instructions: SmallVec<[Instruction; 1]>,
    pub effect: Effect,
    /// Whether it writes a register before it has read all of its inputs.
    pub writes_early: bool,
    pub result: Option<VReg>,
}

impl Step {
    pub(super) fn new(effect: Effect, code: Code, args: &[Arg]) -> Step {
        Step::sequence(effect, smallvec![Instruction::new(code, args)])
    }

    pub(super) fn sequence(effect: Effect, instructions: SmallVec<[Instruction; 1]>) -> Step {
        Step { instructions, effect, writes_early: false, result: None }
    }

    pub(super) fn args(&self) -> impl Iterator<Item = Arg> {
        self.instructions.iter().flat_map(|instruction| &instruction.args).copied()
    }

    pub(super) fn args_mut(&mut self) -> impl Iterator<Item = &mut Arg> {
        self.instructions.iter_mut().flat_map(|instruction| &mut instruction.args)
    }

    pub(super) fn inputs(&mut self) -> impl Iterator<Item = &mut Reg> {
        self.args_mut().flat_map(Arg::inputs)
    }
}

/// A test of the flags, by its number in the opcodes of `jcc`, `setcc` and `cmovcc`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Condition(usize);

impl Condition {
    pub(super) const BELOW: Condition = Condition(2);
    pub(super) const EQUAL: Condition = Condition(4);
    pub(super) const ABOVE: Condition = Condition(7);
    pub(super) const PARITY: Condition = Condition(10);
    pub(super) const LESS: Condition = Condition(12);
    pub(super) const GREATER: Condition = Condition(15);

    pub(super) fn jump(self) -> Code {
        nth_code(Code::Jo_rel32_64, 3 * self.0)
    }

    pub(super) fn set(self) -> Code {
        nth_code(Code::Seto_rm8, self.0)
    }

    pub(super) fn conditional_move(self, bytes: usize) -> Code {
        nth_code(Code::Cmovo_r32_rm32, 3 * self.0 + bytes / 8)
    }
}

impl std::ops::Not for Condition {
    type Output = Condition;

    fn not(self) -> Condition {
        Condition(self.0 ^ 1)
    }
}

/// iced numbers its codes by opcode, and the sizes of one opcode in rising order.
pub(super) fn nth_code(first: Code, n: usize) -> Code {
    Code::try_from(first as usize + n).expect("a form of the same instruction")
}

/// A block's position in [`Function::blocks`].
pub(super) type Label = usize;

/// Where control goes after a block's last step.
#[derive(Clone, Default)]
pub(super) enum Exit {
    /// The last step has left the status in `rax`.
    #[default]
    Return,
    Jump(Label, SmallVec<[Reg; 4]>),
    /// The last step has set the flags. Neither block has another predecessor.
    Branch {
        condition: Condition,
        taken: Label,
        other: Label,
    },
    /// The last step has jumped by the table that starts there in the pool. No target has another predecessor.
    Table {
        start: usize,
        targets: Vec<Label>,
    },
}

#[derive(Default)]
pub(super) struct Block {
    pub parameters: Vec<VReg>,
    pub steps: Vec<Step>,
    pub exit: Exit,
    /// How many unlikely branches lead to it.
    pub coldness: usize,
    /// Whether it starts a loop.
    pub is_header: bool,
}

impl Block {
    pub(super) fn is_cold(&self) -> bool {
        self.coldness > 0
    }
}

/// Where the prologue saves its arguments.
pub(super) const CONTEXT: Address = Address::new(Base::Frame, 0);
pub(super) const WORDS: Address = Address::new(Base::Frame, 8);
/// Where the prologue saves the stack pointer.
pub(super) const CALLER_FRAME: Address = Address::new(Base::Frame, 16);
/// The frame is aligned to a cache line, which is also the widest register.
pub(super) const FRAME_ALIGNMENT: usize = 64;

#[derive(Default)]
pub(super) struct Function {
    pub blocks: Vec<Block>,
    /// The blocks, each after those that dominate it, and those of a loop together.
    pub order: Vec<Label>,
    /// Steps that are in no block. Each use gets a copy, so that their results hold no register for long.
    pub floating: FxHashMap<VReg, Step>,
    pub pool: Vec<u8>,
    /// The frame's size before any spills.
    pub frame_bytes: usize,
    pub register_count: usize,
}

impl Function {
    pub(super) fn new_register(&mut self, class: RegClass) -> VReg {
        self.register_count += 1;
        VReg::new(self.register_count - 1, class)
    }
}

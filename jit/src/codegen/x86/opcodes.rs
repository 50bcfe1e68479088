//! The table of vector instructions: which one carries out an operation on lanes of a size.
//!
//! A row names the 128-bit form for AVX-512. The wider forms follow it in iced's list of codes, and
//! those of AVX2 are the nearest before it that have its name.

use iced_x86::Code::{self, *};
use spirula_dialects::eval::{Cast, FloatOp, IntOp, Number};
use spirula_ir::FloatKind;

use self::Opcode::{Avx2, Packed, Renamed, Scalar};
use super::Isa;
use super::machine::nth_code;

/// An instruction in all its widths.
#[derive(Clone, Copy)]
pub(super) enum Opcode {
    /// One for vectors. `CpuTarget` says which of these AVX2 lacks, and lowering has expanded their ops.
    Packed(Code),
    /// One for the first lane.
    Scalar(Code),
    /// One that AVX-512 calls by another name.
    Renamed(Code, Code),
    /// One that AVX-512 has no use for.
    Avx2(Code),
}

impl Opcode {
    /// The form whose widest operand has `bytes`.
    pub(super) fn code(self, isa: Isa, bytes: usize) -> Code {
        let width = (bytes / 16).ilog2() as usize;
        match (self, isa.has_masks()) {
            (Packed(code) | Renamed(_, code), true) | (Renamed(code, _), false) | (Avx2(code), _) => {
                nth_code(code, width)
            }
            (Scalar(code), true) => code,
            (Scalar(code), false) => earlier_form(code),
            (Packed(code), false) if width == 0 => earlier_form(earlier_form(code)),
            (Packed(code), false) => earlier_form(code),
        }
    }
}

/// The nearest code before `code` that has its name.
fn earlier_form(code: Code) -> Code {
    let mut earlier = (0..code as usize).rev().filter_map(|number| Code::try_from(number).ok());
    earlier.find(|other| other.mnemonic() == code.mnemonic()).expect("lowering expands what AVX2 lacks")
}

/// The row for lanes of 1, 2, 4 or 8 bytes.
fn by_lane(lane: usize, rows: [Code; 4]) -> Option<Opcode> {
    Some(rows[lane.ilog2() as usize]).filter(|&code| code != INVALID).map(Packed)
}

pub(super) const LOAD: Opcode = Packed(EVEX_Vmovups_xmm_k1z_xmmm128);
pub(super) const STORE: Opcode = Packed(EVEX_Vmovups_xmmm128_k1z_xmm);
pub(super) const AND: Opcode = Renamed(VEX_Vpand_xmm_xmm_xmmm128, EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32);
/// The second operand without the bits of the first.
pub(super) const AND_NOT: Opcode = Renamed(VEX_Vpandn_xmm_xmm_xmmm128, EVEX_Vpandnd_xmm_k1z_xmm_xmmm128b32);
pub(super) const OR: Opcode = Renamed(VEX_Vpor_xmm_xmm_xmmm128, EVEX_Vpord_xmm_k1z_xmm_xmmm128b32);
pub(super) const XOR: Opcode = Renamed(VEX_Vpxor_xmm_xmm_xmmm128, EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32);
pub(super) const SHUFFLE_BYTES: Opcode = Packed(EVEX_Vpshufb_xmm_k1z_xmm_xmmm128);

/// An operation on integer lanes. A shift takes its amounts from a vector.
#[rustfmt::skip]
pub(super) fn integer(operation: IntOp, lane: usize) -> Option<Opcode> {
    by_lane(lane, match operation {
        IntOp::And => return Some(AND),
        IntOp::Or => return Some(OR),
        IntOp::Xor => return Some(XOR),
        IntOp::Add => [EVEX_Vpaddb_xmm_k1z_xmm_xmmm128, EVEX_Vpaddw_xmm_k1z_xmm_xmmm128, EVEX_Vpaddd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpaddq_xmm_k1z_xmm_xmmm128b64],
        IntOp::Sub => [EVEX_Vpsubb_xmm_k1z_xmm_xmmm128, EVEX_Vpsubw_xmm_k1z_xmm_xmmm128, EVEX_Vpsubd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpsubq_xmm_k1z_xmm_xmmm128b64],
        IntOp::Mul => [INVALID, EVEX_Vpmullw_xmm_k1z_xmm_xmmm128, EVEX_Vpmulld_xmm_k1z_xmm_xmmm128b32, EVEX_Vpmullq_xmm_k1z_xmm_xmmm128b64],
        IntOp::MulHighS => [INVALID, EVEX_Vpmulhw_xmm_k1z_xmm_xmmm128, INVALID, INVALID],
        IntOp::MulHighU => [INVALID, EVEX_Vpmulhuw_xmm_k1z_xmm_xmmm128, INVALID, INVALID],
        IntOp::MinS => [EVEX_Vpminsb_xmm_k1z_xmm_xmmm128, EVEX_Vpminsw_xmm_k1z_xmm_xmmm128, EVEX_Vpminsd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpminsq_xmm_k1z_xmm_xmmm128b64],
        IntOp::MinU => [EVEX_Vpminub_xmm_k1z_xmm_xmmm128, EVEX_Vpminuw_xmm_k1z_xmm_xmmm128, EVEX_Vpminud_xmm_k1z_xmm_xmmm128b32, EVEX_Vpminuq_xmm_k1z_xmm_xmmm128b64],
        IntOp::MaxS => [EVEX_Vpmaxsb_xmm_k1z_xmm_xmmm128, EVEX_Vpmaxsw_xmm_k1z_xmm_xmmm128, EVEX_Vpmaxsd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpmaxsq_xmm_k1z_xmm_xmmm128b64],
        IntOp::MaxU => [EVEX_Vpmaxub_xmm_k1z_xmm_xmmm128, EVEX_Vpmaxuw_xmm_k1z_xmm_xmmm128, EVEX_Vpmaxud_xmm_k1z_xmm_xmmm128b32, EVEX_Vpmaxuq_xmm_k1z_xmm_xmmm128b64],
        IntOp::Abs => [EVEX_Vpabsb_xmm_k1z_xmmm128, EVEX_Vpabsw_xmm_k1z_xmmm128, EVEX_Vpabsd_xmm_k1z_xmmm128b32, EVEX_Vpabsq_xmm_k1z_xmmm128b64],
        IntOp::Shl => [INVALID, EVEX_Vpsllvw_xmm_k1z_xmm_xmmm128, EVEX_Vpsllvd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpsllvq_xmm_k1z_xmm_xmmm128b64],
        IntOp::ShrU => [INVALID, EVEX_Vpsrlvw_xmm_k1z_xmm_xmmm128, EVEX_Vpsrlvd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpsrlvq_xmm_k1z_xmm_xmmm128b64],
        IntOp::ShrS => [INVALID, EVEX_Vpsravw_xmm_k1z_xmm_xmmm128, EVEX_Vpsravd_xmm_k1z_xmm_xmmm128b32, EVEX_Vpsravq_xmm_k1z_xmm_xmmm128b64],
        IntOp::LeadingZeros => [INVALID, INVALID, EVEX_Vplzcntd_xmm_k1z_xmmm128b32, EVEX_Vplzcntq_xmm_k1z_xmmm128b64],
        IntOp::CountOnes => [INVALID, INVALID, EVEX_Vpopcntd_xmm_k1z_xmmm128b32, EVEX_Vpopcntq_xmm_k1z_xmmm128b64],
        _ => return None,
    })
}

/// A shift by an immediate.
#[rustfmt::skip]
pub(super) fn shift(operation: IntOp, lane: usize) -> Option<Opcode> {
    by_lane(lane, match operation {
        IntOp::Shl => [INVALID, EVEX_Vpsllw_xmm_k1z_xmmm128_imm8, EVEX_Vpslld_xmm_k1z_xmmm128b32_imm8, EVEX_Vpsllq_xmm_k1z_xmmm128b64_imm8],
        IntOp::ShrU => [INVALID, EVEX_Vpsrlw_xmm_k1z_xmmm128_imm8, EVEX_Vpsrld_xmm_k1z_xmmm128b32_imm8, EVEX_Vpsrlq_xmm_k1z_xmmm128b64_imm8],
        IntOp::ShrS => [INVALID, EVEX_Vpsraw_xmm_k1z_xmmm128_imm8, EVEX_Vpsrad_xmm_k1z_xmmm128b32_imm8, EVEX_Vpsraq_xmm_k1z_xmmm128b64_imm8],
        _ => return None,
    })
}

/// A rotation to the left by an immediate, in AVX-512.
pub(super) fn rotate(lane: usize) -> Option<Opcode> {
    by_lane(lane, [INVALID, INVALID, EVEX_Vprold_xmm_k1z_xmmm128b32_imm8, EVEX_Vprolq_xmm_k1z_xmmm128b64_imm8])
}

/// The 64-bit products of the low halves of 64-bit lanes.
pub(super) fn long_multiply(is_signed: bool) -> Opcode {
    Packed(if is_signed { EVEX_Vpmuldq_xmm_k1z_xmm_xmmm128b64 } else { EVEX_Vpmuludq_xmm_k1z_xmm_xmmm128b64 })
}

/// The sums of neighbouring products: of unsigned with signed bytes, and of signed words.
pub(super) const DOT_BYTES: Opcode = Packed(EVEX_Vpmaddubsw_xmm_k1z_xmm_xmmm128);
pub(super) const DOT_WORDS: Opcode = Packed(EVEX_Vpmaddwd_xmm_k1z_xmm_xmmm128);
/// [`DOT_WORDS`], added to the destination. It needs VNNI.
pub(super) const ADD_DOT_WORDS: Opcode = Packed(EVEX_Vpdpwssd_xmm_k1z_xmm_xmmm128b32);
/// The sums of the absolute differences of eight unsigned bytes.
pub(super) const SUM_DIFFERENCES: Opcode = Packed(EVEX_Vpsadbw_xmm_xmm_xmmm128);

/// The instructions on floats that differ between vectors and scalars.
#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    Plain(FloatOp),
    /// The first operand if it is less, or greater, and otherwise the second.
    Least,
    Greatest,
    /// A fused multiply-add that overwrites its first factor, or its addend.
    FmaIntoFactor,
    FmaIntoAddend,
}

#[rustfmt::skip]
pub(super) fn float(arithmetic: Arithmetic, lane: usize, is_scalar: bool) -> Option<Opcode> {
    use Arithmetic::*;
    let rows = match arithmetic {
        Plain(FloatOp::Add) => [EVEX_Vaddps_xmm_k1z_xmm_xmmm128b32, EVEX_Vaddpd_xmm_k1z_xmm_xmmm128b64, EVEX_Vaddss_xmm_k1z_xmm_xmmm32_er, EVEX_Vaddsd_xmm_k1z_xmm_xmmm64_er],
        Plain(FloatOp::Sub) => [EVEX_Vsubps_xmm_k1z_xmm_xmmm128b32, EVEX_Vsubpd_xmm_k1z_xmm_xmmm128b64, EVEX_Vsubss_xmm_k1z_xmm_xmmm32_er, EVEX_Vsubsd_xmm_k1z_xmm_xmmm64_er],
        Plain(FloatOp::Mul) => [EVEX_Vmulps_xmm_k1z_xmm_xmmm128b32, EVEX_Vmulpd_xmm_k1z_xmm_xmmm128b64, EVEX_Vmulss_xmm_k1z_xmm_xmmm32_er, EVEX_Vmulsd_xmm_k1z_xmm_xmmm64_er],
        Plain(FloatOp::Div) => [EVEX_Vdivps_xmm_k1z_xmm_xmmm128b32, EVEX_Vdivpd_xmm_k1z_xmm_xmmm128b64, EVEX_Vdivss_xmm_k1z_xmm_xmmm32_er, EVEX_Vdivsd_xmm_k1z_xmm_xmmm64_er],
        Plain(FloatOp::Sqrt) => [EVEX_Vsqrtps_xmm_k1z_xmmm128b32, EVEX_Vsqrtpd_xmm_k1z_xmmm128b64, EVEX_Vsqrtss_xmm_k1z_xmm_xmmm32_er, EVEX_Vsqrtsd_xmm_k1z_xmm_xmmm64_er],
        Least => [EVEX_Vminps_xmm_k1z_xmm_xmmm128b32, EVEX_Vminpd_xmm_k1z_xmm_xmmm128b64, EVEX_Vminss_xmm_k1z_xmm_xmmm32_sae, EVEX_Vminsd_xmm_k1z_xmm_xmmm64_sae],
        Greatest => [EVEX_Vmaxps_xmm_k1z_xmm_xmmm128b32, EVEX_Vmaxpd_xmm_k1z_xmm_xmmm128b64, EVEX_Vmaxss_xmm_k1z_xmm_xmmm32_sae, EVEX_Vmaxsd_xmm_k1z_xmm_xmmm64_sae],
        FmaIntoFactor => [EVEX_Vfmadd213ps_xmm_k1z_xmm_xmmm128b32, EVEX_Vfmadd213pd_xmm_k1z_xmm_xmmm128b64, EVEX_Vfmadd213ss_xmm_k1z_xmm_xmmm32_er, EVEX_Vfmadd213sd_xmm_k1z_xmm_xmmm64_er],
        FmaIntoAddend => [EVEX_Vfmadd231ps_xmm_k1z_xmm_xmmm128b32, EVEX_Vfmadd231pd_xmm_k1z_xmm_xmmm128b64, EVEX_Vfmadd231ss_xmm_k1z_xmm_xmmm32_er, EVEX_Vfmadd231sd_xmm_k1z_xmm_xmmm64_er],
        Plain(_) => return None,
    };
    Some(if is_scalar { Scalar(rows[2 + lane / 8]) } else { Packed(rows[lane / 8]) })
}

/// AVX-512's minimum or maximum, as its immediate says. It orders zeros, and ignores one quiet NaN.
pub(super) fn range(lane: usize) -> Opcode {
    Packed(if lane == 4 {
        EVEX_Vrangeps_xmm_k1z_xmm_xmmm128b32_imm8
    } else {
        EVEX_Vrangepd_xmm_k1z_xmm_xmmm128b64_imm8
    })
}

/// Rounds floats to integers, in the mode that its immediate gives.
pub(super) fn round(lane: usize) -> Opcode {
    match lane {
        4 => Renamed(VEX_Vroundps_xmm_xmmm128_imm8, EVEX_Vrndscaleps_xmm_k1z_xmmm128b32_imm8),
        _ => Renamed(VEX_Vroundpd_xmm_xmmm128_imm8, EVEX_Vrndscalepd_xmm_k1z_xmmm128b64_imm8),
    }
}

/// A cast of vectors, other than one that only drops or keeps bytes.
pub(super) fn cast(cast: Cast, from: Number, to: Number) -> Option<Opcode> {
    const HALF: Number = Number::Float(FloatKind::F16);
    Some(Packed(match (cast, from.width(), to.width()) {
        (Cast::ExtS | Cast::IndexS, 8, 16) => EVEX_Vpmovsxbw_xmm_k1z_xmmm64,
        (Cast::ExtS | Cast::IndexS, 8, 32) => EVEX_Vpmovsxbd_xmm_k1z_xmmm32,
        (Cast::ExtS | Cast::IndexS, 8, 64) => EVEX_Vpmovsxbq_xmm_k1z_xmmm16,
        (Cast::ExtS | Cast::IndexS, 16, 32) => EVEX_Vpmovsxwd_xmm_k1z_xmmm64,
        (Cast::ExtS | Cast::IndexS, 16, 64) => EVEX_Vpmovsxwq_xmm_k1z_xmmm32,
        (Cast::ExtS | Cast::IndexS, 32, 64) => EVEX_Vpmovsxdq_xmm_k1z_xmmm64,
        (Cast::ExtU | Cast::IndexU, 8, 16) => EVEX_Vpmovzxbw_xmm_k1z_xmmm64,
        (Cast::ExtU | Cast::IndexU, 8, 32) => EVEX_Vpmovzxbd_xmm_k1z_xmmm32,
        (Cast::ExtU | Cast::IndexU, 8, 64) => EVEX_Vpmovzxbq_xmm_k1z_xmmm16,
        (Cast::ExtU | Cast::IndexU, 16, 32) => EVEX_Vpmovzxwd_xmm_k1z_xmmm64,
        (Cast::ExtU | Cast::IndexU, 16, 64) => EVEX_Vpmovzxwq_xmm_k1z_xmmm32,
        (Cast::ExtU | Cast::IndexU, 32, 64) => EVEX_Vpmovzxdq_xmm_k1z_xmmm64,
        (Cast::SignedToFloat, 32, 32) => EVEX_Vcvtdq2ps_xmm_k1z_xmmm128b32,
        (Cast::SignedToFloat, 32, 64) => EVEX_Vcvtdq2pd_xmm_k1z_xmmm64b32,
        (Cast::SignedToFloat, 64, 32) => EVEX_Vcvtqq2ps_xmm_k1z_xmmm128b64,
        (Cast::SignedToFloat, 64, 64) => EVEX_Vcvtqq2pd_xmm_k1z_xmmm128b64,
        (Cast::UnsignedToFloat, 32, 32) => EVEX_Vcvtudq2ps_xmm_k1z_xmmm128b32,
        (Cast::UnsignedToFloat, 32, 64) => EVEX_Vcvtudq2pd_xmm_k1z_xmmm64b32,
        (Cast::UnsignedToFloat, 64, 32) => EVEX_Vcvtuqq2ps_xmm_k1z_xmmm128b64,
        (Cast::UnsignedToFloat, 64, 64) => EVEX_Vcvtuqq2pd_xmm_k1z_xmmm128b64,
        (Cast::FloatToSigned, 32, 32) => EVEX_Vcvttps2dq_xmm_k1z_xmmm128b32,
        (Cast::FloatToSigned, 32, 64) => EVEX_Vcvttps2qq_xmm_k1z_xmmm64b32,
        (Cast::FloatToSigned, 64, 32) => EVEX_Vcvttpd2dq_xmm_k1z_xmmm128b64,
        (Cast::FloatToSigned, 64, 64) => EVEX_Vcvttpd2qq_xmm_k1z_xmmm128b64,
        (Cast::ExtF, 16, 32) if from == HALF => EVEX_Vcvtph2ps_xmm_k1z_xmmm64,
        (Cast::ExtF, 32, 64) => EVEX_Vcvtps2pd_xmm_k1z_xmmm64b32,
        (Cast::TruncF, 32, 16) if to == HALF => EVEX_Vcvtps2ph_xmmm64_k1z_xmm_imm8,
        (Cast::TruncF, 64, 32) => EVEX_Vcvtpd2ps_xmm_k1z_xmmm128b64,
        _ => return None,
    }))
}

/// A comparison of floats, whose immediate is the predicate.
pub(super) fn compare_floats(lane: usize) -> Opcode {
    Packed([EVEX_Vcmpps_kr_k1_xmm_xmmm128b32_imm8, EVEX_Vcmppd_kr_k1_xmm_xmmm128b64_imm8][lane / 8])
}

/// The ways to compare integers. AVX2 has the first two.
#[derive(Clone, Copy)]
pub(super) enum Comparison {
    Equal,
    Greater,
    /// The predicate is an immediate.
    Signed,
    Unsigned,
}

#[rustfmt::skip]
pub(super) fn compare_integers(comparison: Comparison, lane: usize) -> Opcode {
    Packed(match comparison {
        Comparison::Equal => [EVEX_Vpcmpeqb_kr_k1_xmm_xmmm128, EVEX_Vpcmpeqw_kr_k1_xmm_xmmm128, EVEX_Vpcmpeqd_kr_k1_xmm_xmmm128b32, EVEX_Vpcmpeqq_kr_k1_xmm_xmmm128b64],
        Comparison::Greater => [EVEX_Vpcmpgtb_kr_k1_xmm_xmmm128, EVEX_Vpcmpgtw_kr_k1_xmm_xmmm128, EVEX_Vpcmpgtd_kr_k1_xmm_xmmm128b32, EVEX_Vpcmpgtq_kr_k1_xmm_xmmm128b64],
        Comparison::Signed => [EVEX_Vpcmpb_kr_k1_xmm_xmmm128_imm8, EVEX_Vpcmpw_kr_k1_xmm_xmmm128_imm8, EVEX_Vpcmpd_kr_k1_xmm_xmmm128b32_imm8, EVEX_Vpcmpq_kr_k1_xmm_xmmm128b64_imm8],
        Comparison::Unsigned => [EVEX_Vpcmpub_kr_k1_xmm_xmmm128_imm8, EVEX_Vpcmpuw_kr_k1_xmm_xmmm128_imm8, EVEX_Vpcmpud_kr_k1_xmm_xmmm128b32_imm8, EVEX_Vpcmpuq_kr_k1_xmm_xmmm128b64_imm8],
    }[lane.ilog2() as usize])
}

/// The second source in the lanes that a mask sets, and the first elsewhere.
pub(super) fn blend(lane: usize) -> Opcode {
    match lane {
        1 => Renamed(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, EVEX_Vpblendmb_xmm_k1z_xmm_xmmm128),
        2 => Renamed(VEX_Vpblendvb_xmm_xmm_xmmm128_xmm, EVEX_Vpblendmw_xmm_k1z_xmm_xmmm128),
        4 => Renamed(VEX_Vblendvps_xmm_xmm_xmmm128_xmm, EVEX_Vpblendmd_xmm_k1z_xmm_xmmm128b32),
        _ => Renamed(VEX_Vblendvpd_xmm_xmm_xmmm128_xmm, EVEX_Vpblendmq_xmm_k1z_xmm_xmmm128b64),
    }
}

/// A blend of 32-bit lanes by an immediate.
pub(super) const BLEND_CONSTANT: Opcode = Avx2(VEX_Vpblendd_xmm_xmm_xmmm128_imm8);

/// Repeats the first lane.
#[rustfmt::skip]
pub(super) fn broadcast(lane: usize) -> Opcode {
    Packed([EVEX_Vpbroadcastb_xmm_k1z_xmmm8, EVEX_Vpbroadcastw_xmm_k1z_xmmm16, EVEX_Vpbroadcastd_xmm_k1z_xmmm32, EVEX_Vpbroadcastq_xmm_k1z_xmmm64][lane.ilog2() as usize])
}

/// Repeats a general register, in AVX-512.
#[rustfmt::skip]
pub(super) fn broadcast_integer(lane: usize) -> Opcode {
    Packed([EVEX_Vpbroadcastb_xmm_k1z_r32, EVEX_Vpbroadcastw_xmm_k1z_r32, EVEX_Vpbroadcastd_xmm_k1z_r32, EVEX_Vpbroadcastq_xmm_k1z_r64][lane.ilog2() as usize])
}

/// A load or a store of the lanes that a mask sets. AVX2 has them for lanes of 4 and 8 bytes.
pub(super) fn masked_move(lane: usize, stores: bool) -> Opcode {
    match (lane, stores) {
        (1, false) => Packed(EVEX_Vmovdqu8_xmm_k1z_xmmm128),
        (1, true) => Packed(EVEX_Vmovdqu8_xmmm128_k1z_xmm),
        (2, false) => Packed(EVEX_Vmovdqu16_xmm_k1z_xmmm128),
        (2, true) => Packed(EVEX_Vmovdqu16_xmmm128_k1z_xmm),
        (4, false) => Renamed(VEX_Vpmaskmovd_xmm_xmm_m128, EVEX_Vmovdqu32_xmm_k1z_xmmm128),
        (4, true) => Renamed(VEX_Vpmaskmovd_m128_xmm_xmm, EVEX_Vmovdqu32_xmmm128_k1z_xmm),
        (_, false) => Renamed(VEX_Vpmaskmovq_xmm_xmm_m128, EVEX_Vmovdqu64_xmm_k1z_xmmm128),
        (_, true) => Renamed(VEX_Vpmaskmovq_m128_xmm_xmm, EVEX_Vmovdqu64_xmmm128_k1z_xmm),
    }
}

/// A gather, by the sizes of its indices and its elements: 4 or 8 bytes each.
pub(super) fn gather(index: usize, lane: usize) -> Opcode {
    match (index, lane) {
        (4, 4) => Renamed(VEX_Vpgatherdd_xmm_vm32x_xmm, EVEX_Vpgatherdd_xmm_k1_vm32x),
        (4, _) => Renamed(VEX_Vpgatherdq_xmm_vm32x_xmm, EVEX_Vpgatherdq_xmm_k1_vm32x),
        (_, 4) => Renamed(VEX_Vpgatherqd_xmm_vm64x_xmm, EVEX_Vpgatherqd_xmm_k1_vm64x),
        _ => Renamed(VEX_Vpgatherqq_xmm_vm64x_xmm, EVEX_Vpgatherqq_xmm_k1_vm64x),
    }
}

/// A scatter, likewise, in AVX-512.
pub(super) fn scatter(index: usize, lane: usize) -> Opcode {
    Packed(match (index, lane) {
        (4, 4) => EVEX_Vpscatterdd_vm32x_k1_xmm,
        (4, _) => EVEX_Vpscatterdq_vm32x_k1_xmm,
        (_, 4) => EVEX_Vpscatterqd_vm64x_k1_xmm,
        _ => EVEX_Vpscatterqq_vm64x_k1_xmm,
    })
}

/// Packs the lanes that a mask sets into the first ones, in AVX-512.
pub(super) fn compress(lane: usize) -> Opcode {
    Packed([EVEX_Vpcompressd_xmmm128_k1z_xmm, EVEX_Vpcompressq_xmmm128_k1z_xmm][lane / 8])
}

/// Moves an integer of 4 or 8 bytes, or as much of memory, into the first lane.
pub(super) fn to_first_lane(bytes: usize) -> Opcode {
    match bytes {
        8 => Renamed(VEX_Vmovq_xmm_rm64, EVEX_Vmovq_xmm_rm64),
        _ => Renamed(VEX_Vmovd_xmm_rm32, EVEX_Vmovd_xmm_rm32),
    }
}

/// Moves the first 4 or 8 bytes to an integer register, or to memory.
pub(super) fn from_first_lane(bytes: usize) -> Opcode {
    match bytes {
        8 => Renamed(VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm),
        _ => Renamed(VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm),
    }
}

/// Moves an integer, or memory, into the lane of a 128-bit register that an immediate names.
pub(super) fn insert(lane: usize) -> Opcode {
    match lane {
        1 => Renamed(VEX_Vpinsrb_xmm_xmm_r32m8_imm8, EVEX_Vpinsrb_xmm_xmm_r32m8_imm8),
        2 => Renamed(VEX_Vpinsrw_xmm_xmm_r32m16_imm8, EVEX_Vpinsrw_xmm_xmm_r32m16_imm8),
        4 => Renamed(VEX_Vpinsrd_xmm_xmm_rm32_imm8, EVEX_Vpinsrd_xmm_xmm_rm32_imm8),
        _ => Renamed(VEX_Vpinsrq_xmm_xmm_rm64_imm8, EVEX_Vpinsrq_xmm_xmm_rm64_imm8),
    }
}

/// The reverse of [`insert`].
pub(super) fn extract(lane: usize) -> Opcode {
    match lane {
        1 => Renamed(VEX_Vpextrb_r32m8_xmm_imm8, EVEX_Vpextrb_r32m8_xmm_imm8),
        2 => Renamed(VEX_Vpextrw_r32m16_xmm_imm8, EVEX_Vpextrw_r32m16_xmm_imm8),
        4 => Renamed(VEX_Vpextrd_rm32_xmm_imm8, EVEX_Vpextrd_rm32_xmm_imm8),
        _ => Renamed(VEX_Vpextrq_rm64_xmm_imm8, EVEX_Vpextrq_rm64_xmm_imm8),
    }
}

/// [`insert`] for an `f32`, and for the second of two `f64`.
pub(super) const INSERT_SINGLE: Opcode = Scalar(EVEX_Vinsertps_xmm_xmm_xmmm32_imm8);
pub(super) const JOIN_DOUBLES: Opcode = Packed(EVEX_Vpunpcklqdq_xmm_k1z_xmm_xmmm128b64);

/// Shuffles of 32-bit lanes within each 128 bits: of one source, and of two.
pub(super) const SHUFFLE_ONE: Opcode = Packed(EVEX_Vpshufd_xmm_k1z_xmmm128b32_imm8);
pub(super) const SHUFFLE_TWO: Opcode = Packed(EVEX_Vshufps_xmm_k1z_xmm_xmmm128b32_imm8);

/// Picks lanes of 1, 2 or 4 bytes from anywhere in two registers, in AVX-512. Bytes need VBMI.
#[rustfmt::skip]
pub(super) fn permute_two(lane: usize) -> Opcode {
    Packed([EVEX_Vpermt2b_xmm_k1z_xmm_xmmm128, EVEX_Vpermt2w_xmm_k1z_xmm_xmmm128, EVEX_Vpermt2d_xmm_k1z_xmm_xmmm128b32][lane / 2])
}

/// As [`permute_two`], from one register of 64 bytes.
#[rustfmt::skip]
pub(super) fn permute_one(lane: usize) -> Code {
    [EVEX_Vpermb_zmm_k1z_zmm_zmmm512, EVEX_Vpermw_zmm_k1z_zmm_zmmm512, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32][lane / 2]
}

/// Sets the flags from two scalar floats.
pub(super) fn compare_scalars(lane: usize) -> Opcode {
    match lane {
        4 => Renamed(VEX_Vucomiss_xmm_xmmm32, EVEX_Vucomiss_xmm_xmmm32_sae),
        _ => Renamed(VEX_Vucomisd_xmm_xmmm64, EVEX_Vucomisd_xmm_xmmm64_sae),
    }
}

/// Converts a signed integer register to a float, by the sizes of both.
pub(super) fn integer_to_float(from: usize, to: usize) -> Opcode {
    match (from, to) {
        (4, 4) => Renamed(VEX_Vcvtsi2ss_xmm_xmm_rm32, EVEX_Vcvtsi2ss_xmm_xmm_rm32_er),
        (_, 4) => Renamed(VEX_Vcvtsi2ss_xmm_xmm_rm64, EVEX_Vcvtsi2ss_xmm_xmm_rm64_er),
        (4, _) => Renamed(VEX_Vcvtsi2sd_xmm_xmm_rm32, EVEX_Vcvtsi2sd_xmm_xmm_rm32_er),
        _ => Renamed(VEX_Vcvtsi2sd_xmm_xmm_rm64, EVEX_Vcvtsi2sd_xmm_xmm_rm64_er),
    }
}

/// The reverse of [`integer_to_float`], toward zero.
pub(super) fn float_to_integer(from: usize, to: usize) -> Opcode {
    match (from, to) {
        (4, 4) => Renamed(VEX_Vcvttss2si_r32_xmmm32, EVEX_Vcvttss2si_r32_xmmm32_sae),
        (4, _) => Renamed(VEX_Vcvttss2si_r64_xmmm32, EVEX_Vcvttss2si_r64_xmmm32_sae),
        (_, 4) => Renamed(VEX_Vcvttsd2si_r32_xmmm64, EVEX_Vcvttsd2si_r32_xmmm64_sae),
        _ => Renamed(VEX_Vcvttsd2si_r64_xmmm64, EVEX_Vcvttsd2si_r64_xmmm64_sae),
    }
}

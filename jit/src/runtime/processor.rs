//! Which vector instructions this machine has.

use spirula_lowering::cpu::CpuLevel;

/// The highest level that both the processor and the operating system support.
pub fn cpu_level() -> CpuLevel {
    #[cfg(target_arch = "x86_64")]
    {
        macro_rules! has_all {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        if has_all!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "popcnt") {
            let has_avx512 = has_all!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
            return if has_avx512 { CpuLevel::Avx512 } else { CpuLevel::Avx2 };
        }
    }
    CpuLevel::Baseline
}

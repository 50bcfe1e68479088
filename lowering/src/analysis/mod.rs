//! What passes need to know about a program. Each question is answered in one place.
//!
//! | Module | Answers |
//! |---|---|
//! | `ranges` | Which values can an integer take here? Is this inequality true, or testable before the loop? |
//! | `alignment` | Which power of two divides this integer? |
//! | `trips` | How often does a loop run? Is it hot? |
//! | `branches` | Can the processor predict this branch? |
//! | `reductions` | Which of the values that a loop carries only combine one term in each iteration? |
//! | `faults` | Can lanes test these checks and still report the earliest fault? |
//! | `accesses` | Which elements does a nest read and write? |
//! | `strides` | How far does an access move in each iteration? |
//! | `aliasing` | Can two memrefs share memory? |
//! | `dependence` | Can two iterations touch the same element, and in which order? |
//! | `uniformity` | How does a value differ between lanes or threads? |

pub(crate) mod accesses;
pub(crate) mod addresses;
pub(crate) mod aliasing;
pub(crate) mod alignment;
pub(crate) mod branches;
pub(crate) mod dependence;
pub(crate) mod faults;
pub(crate) mod ranges;
pub(crate) mod recurrences;
pub(crate) mod reductions;
pub(crate) mod strides;
pub(crate) mod trips;
pub(crate) mod uniformity;

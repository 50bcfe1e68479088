//! What passes need to know about a program. Each question is answered in one place.
//!
//! | Module | Answers |
//! |---|---|
//! | [`ranges`] | Which values can an integer take here? Does this inequality hold, or can a test before the loop show it? |
//! | [`trips`] | How often does a loop run? Is it hot? |
//! | [`reductions`] | Which of the values that a loop carries only combine one term in each iteration? |
//! | [`accesses`] | Which elements does a nest read and write? |
//! | [`aliasing`] | Can two memrefs share memory? |
//! | [`dependence`] | Can two iterations touch the same element? |
//! | [`uniformity`] | How does a value differ between lanes or threads? |

pub(crate) mod accesses;
pub(crate) mod aliasing;
pub(crate) mod dependence;
pub(crate) mod ranges;
pub(crate) mod reductions;
pub(crate) mod trips;
pub(crate) mod uniformity;

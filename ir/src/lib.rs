//! LLVM IR in Rust.

mod float;
mod intrinsic;
mod layout;

pub use float::FloatKind;
pub use intrinsic::Intrinsic;
pub use layout::DataLayout;

//! LLVM IR in Rust.

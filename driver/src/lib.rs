//! A compiler-pass framework for LLVM IR.

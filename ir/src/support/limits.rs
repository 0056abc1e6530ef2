//! The bounds on what a module may hold. `docs/language.md` lists them for users.

/// As in LLVM.
pub(crate) const MAX_INT_BITS: u32 = 1 << 23;
/// As in LLVM.
pub(crate) const MAX_ADDRESS_SPACE: u32 = (1 << 24) - 1;
/// As in LLVM.
pub(crate) const MAX_ALIGNMENT: u64 = 1 << 32;
/// LLVM cuts a longer name of an instruction, argument or block, and refuses one in text.
pub(crate) const MAX_LOCAL_NAME_BYTES: usize = 1024;
/// Offsets into the source are stored in 31 bits.
pub(crate) const MAX_SOURCE_BYTES: usize = (1 << 31) - 1;
/// Types, constants and metadata that are written inside one another are parsed and printed by
/// recursion. An unoptimised build gets about 400 deep on the 2 MiB stack of a worker thread.
pub(crate) const MAX_NESTING: u32 = 256;
/// Another name for a type that is no named struct is printed as that type, which can double with
/// each such name. So it may stand for this many parts, or as many as its definition has bytes.
pub(crate) const MAX_ALIAS_PARTS: usize = 4096;
/// Converting between decimal and binary is quadratic. This many digits make an integer of 332,000
/// bits.
pub(crate) const MAX_DIGITS: usize = 100_000;
/// A type is stored in 24 bits. The rest is left for passes.
pub(crate) const MAX_TYPES: usize = 16_000_000;
/// Bitcode shares the equal parts of a type, and text writes each out. So many may be written for
/// one type.
pub(crate) const MAX_EXPANDED_TYPE_PARTS: u32 = 1 << 20;
/// The same for one constant.
pub(crate) const MAX_EXPANDED_CONSTANT_PARTS: u32 = 1 << 26;

//! The columns in which the tables of opcodes, intrinsics and attributes say what a row means.
//!
//! Every row fills every column, so nothing joins the language before someone has said what passes
//! may do with it. `semantics/` reads the columns, and answers for whole instructions.

bitflags::bitflags! {
    /// What an operation may do besides giving its result.
    #[derive(Clone, Copy, PartialEq, Eq)]
    #[doc(hidden)]
    pub struct Effects: u8 {
        const PURE = 0;
        const READS = 1;
        /// Writes memory, or has some other effect that must stay in order with writes.
        const WRITES = 1 << 1;
        const UNWINDS = 1 << 2;
        /// Is not known to go on to what follows it.
        const STALLS = 1 << 3;
        /// Has undefined behaviour for some values of its operands.
        const TRAPS = 1 << 4;

        const UPDATES = Self::READS.bits() | Self::WRITES.bits();
        const ANYTHING = Self::UPDATES.bits() | Self::UNWINDS.bits() | Self::STALLS.bits();
    }
}

/// How far an operation may be taken from where it was written. Each allows what those above do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[doc(hidden)]
pub enum Motion {
    /// It means nothing in another function's frame.
    Frame,
    /// It may be inlined where the program demands that, though it could tell the difference.
    Unique,
    /// It may be inlined, and otherwise stays in its place.
    Stays,
    /// Two with the same operands, and the same memory to read, give the same result.
    Merges,
    /// It may run where the program would not have run it.
    Moves,
}

bitflags::bitflags! {
    /// What else is known of an operation. Each permits something, so it is safe to have none.
    #[derive(Clone, Copy)]
    #[doc(hidden)]
    pub struct Traits: u8 {
        /// The result is poison if any operand is.
        const STRICT = 1;
        /// It makes no poison of its own, unless a flag says so.
        const TOTAL = 1 << 1;
        /// Its first two operands can change places.
        const COMMUTATIVE = 1 << 2;
        /// It claims to touch memory only so that it stays in its place.
        const MARKER = 1 << 3;
        /// It can go when its result is unused, whatever its effects say.
        const REMOVABLE = 1 << 4;
        /// It becomes no machine code.
        const NO_CODE = 1 << 5;
        /// It may be the callee of an `invoke`.
        const INVOKABLE = 1 << 6;
        /// Control never comes back from it.
        const NO_RETURN = 1 << 7;
    }
}

/// What a row says of an opcode or an intrinsic.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Meaning {
    pub effects: Effects,
    pub motion: Motion,
    pub traits: Traits,
    /// The first release that has it, or the oldest that irpipe knows.
    pub first_release: u32,
}

impl Meaning {
    /// What must be assumed of an operation that has no row.
    pub const UNKNOWN: Self = Self {
        effects: Effects::ANYTHING,
        motion: Motion::Stays,
        traits: Traits::empty(),
        first_release: super::release::OLDEST,
    };
}

/// Makes a [`Meaning`] from the columns `EFFECTS, Motion, [TRAITS], first release`.
macro_rules! meaning {
    ($($effect:ident)|+, $motion:ident, [$($trait:ident)*], $release:literal) => {{
        use $crate::model::meaning::{Effects, Meaning, Motion, Traits};
        Meaning {
            effects: Effects::PURE $(.union(Effects::$effect))+,
            motion: Motion::$motion,
            traits: Traits::empty() $(.union(Traits::$trait))*,
            first_release: $release,
        }
    }};
}
pub(crate) use meaning;

/// What an attribute or an attachment is to the instruction that has it. This decides what becomes
/// of it when the instruction is hoisted, or merged with another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It has no bearing on behaviour.
    Hint,
    /// The result is poison where it does not hold. So it can stay on hoisted code.
    Poison,
    /// The behaviour is undefined where it does not hold. So hoisted code loses it.
    Promise,
    /// A promise about other accesses, which must also go when two pieces of memory become one.
    Aliasing,
    /// It changes what the instruction does. It is never dropped, and two must agree to be merged.
    Binding,
    /// The instruction is neither merged nor moved.
    Pinning,
}

/// What follows from an attribute of a function, or of its parameter, when the function is inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnInline {
    /// Nothing. It speaks only of the function as a whole, or of how that is entered and left.
    Ignored,
    /// It changes how all code of a function is compiled, so the two functions must agree on it.
    Agrees,
    /// The callee's code relies on it, so the caller must have it too.
    Needed,
    /// It asks for care that does no harm, so the caller gains it.
    Spreads,
    /// It allows the optimiser something, so the caller keeps it only if the callee has it too.
    Licence,
    /// One of the levels of stack protection, of which the caller gets the higher.
    Protection,
    /// A number, of which the caller gets the larger. A function that has none has no limit.
    Largest,
    /// A number, of which the caller gets the smaller.
    Smallest,
    /// It names the processor, whose rules are in `semantics/target.rs`.
    Target,
    /// The callee is inlined only where the program demands that.
    Deters,
    /// The callee is never inlined.
    Forbids,
}

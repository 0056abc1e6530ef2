//! How often the generator makes each choice, in percent.
//!
//! What a module commonly has gets a large weight, so that patterns arise. What stops a pass or
//! hides a fault, such as `volatile` or poison, gets a small one. Any change gives each seed
//! another module.

use fastrand::Rng;

use super::Feature;

pub fn happens(random: &mut Rng, percent: u8) -> bool {
    random.u8(..100) < percent
}

/// One row of a table whose weights add up to 100.
fn draw<T: Copy>(random: &mut Rng, table: &[(T, u8)]) -> T {
    let mut rest = random.u8(..100);
    for &(choice, weight) in table {
        if rest < weight {
            return choice;
        }
        rest -= weight;
    }
    unreachable!("the weights add up to 100")
}

/// How often in a hundred modules each feature is used.
pub const FEATURES: [(Feature, u8); 20] = [
    (Feature::Loops, 55),
    (Feature::Switches, 40),
    (Feature::Invokes, 25),
    (Feature::UnreachableCode, 20),
    (Feature::Memory, 65),
    (Feature::Copies, 40),
    (Feature::Lifetimes, 25),
    (Feature::Volatile, 25),
    (Feature::Calls, 60),
    (Feature::Flags, 60),
    (Feature::Divisions, 40),
    (Feature::Intrinsics, 25),
    (Feature::Vectors, 20),
    (Feature::Floats, 20),
    (Feature::Aggregates, 20),
    (Feature::Undefined, 15),
    (Feature::DebugInfo, 20),
    (Feature::FunctionAttributes, 25),
    (Feature::Comdats, 15),
    (Feature::SecondReturns, 5),
];

// The graph.
pub const EDGE_FROM_LEAF: u8 = 85;
pub const FURTHER_EDGE: u8 = 35;
pub const BACK_EDGE: u8 = 60;
pub const INVOKE: u8 = 60;
pub const PAD_GOES_ON: u8 = 70;

// Phis, calls and terminators.
pub const DEBUG_VALUE: u8 = 30;
pub const BOOLEAN_PHI: u8 = 20;
pub const CALL_OF_DEFINITION: u8 = 65;
pub const UNREACHABLE_END: u8 = 6;
pub const BRANCH_RATHER_THAN_SWITCH: u8 = 70;
pub const SECOND_LOOP_CONDITION: u8 = 30;
/// An unused value goes into the result. The rest is left for the passes that remove dead code.
pub const UNUSED_VALUE_IS_RETURNED: u8 = 85;

// Memory.
pub const GLOBALS_IN_SCOPE: [(&str, u8); 3] = [("@shared", 70), ("@state", 25), ("@table", 20)];
pub const SCALAR_SLOT: u8 = 70;
pub const SCALAR_SLOT_AMONG_COPIES: u8 = 25;
pub const MARKED_LIFETIME: u8 = 70;
pub const INITIALIZED_BY_COPY: u8 = 70;
pub const ACCESS_OF_USUAL_TYPE: u8 = 80;
pub const VOLATILE: u8 = 25;
pub const VARIABLE_OFFSET: u8 = 25;
pub const COPY_RATHER_THAN_FILL: u8 = 70;
pub const WHOLE_PLACE: u8 = 70;

// Arithmetic.
pub const UNDEFINED_OPERAND: u8 = 6;
pub const SWAPPED_OPERANDS: u8 = 20;
pub const SHIFT_IN_RANGE: u8 = 70;
pub const BOOLEAN_SELECT: u8 = 20;
pub const SELECT_OF_COMPARED_VALUES: u8 = 40;

/// How often each kind of operand is a constant.
pub mod constant {
    /// Each phi takes one of these.
    pub const PHI_ENTRIES: [u8; 3] = [10, 30, 90];
    pub const ARGUMENT_OF_DECLARATION: u8 = 10;
    pub const ARGUMENT_OF_DEFINITION: u8 = 25;
    pub const SWITCH_VALUE: u8 = 5;
    pub const STORED_VALUE: u8 = 20;
    pub const FILL_BYTE: u8 = 70;
    pub const FROZEN_VALUE: u8 = 0;
    pub const FIRST_OPERAND: u8 = 5;
    pub const SECOND_OPERAND: u8 = 50;
    pub const INSERTED_LANE: u8 = 30;
    pub const AGGREGATE: u8 = 10;
    pub const INSERTED_MEMBER: u8 = 20;
}

/// Defines an enum of choices, with their weights in `WEIGHTS`. The last choice also stands in for
/// any that the module or the place does not allow.
macro_rules! choices {
    ($name:ident { $($choice:ident: $weight:literal,)* }) => {
        #[derive(Clone, Copy)]
        pub enum $name {
            $($choice,)*
        }

        impl $name {
            pub fn draw(random: &mut Rng) -> Self {
                const { assert!(0 $(+ $weight)* == 100) };
                draw(random, &[$((Self::$choice, $weight),)*])
            }
        }
    };
}

choices!(Instruction {
    Access: 45,
    Call: 15,
    Setjmp: 10,
    Arithmetic: 30,
});

choices!(Access {
    Store: 30,
    Offset: 12,
    Select: 3,
    Alloca: 3,
    Bulk: 10,
    Call: 8,
    Load: 34,
});

choices!(Arithmetic {
    NearRepeat: 16,
    Comparison: 12,
    Select: 9,
    Cast: 8,
    Logic: 5,
    Freeze: 2,
    Lane: 10,
    Member: 6,
    Intrinsic: 8,
    Division: 12,
    Binary: 12,
});

choices!(SecondOperand {
    OperandOfFirst: 35,
    SameAsFirst: 6,
    Unrelated: 59,
});

choices!(Variant {
    Swapped: 30,
    WithConstant: 15,
    SameOperands: 55,
});

choices!(Condition {
    Constant: 4,
    VariantOfEarlier: 21,
    Earlier: 30,
    New: 45,
});

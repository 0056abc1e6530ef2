//! Reading textual IR.

use crate::Opcode;

/// Whether an alias's target that is such an expression is written without its type.
pub(crate) fn is_untyped_target(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::BitCast | Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::IntToPtr)
}

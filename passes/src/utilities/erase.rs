//! Erasing dead code.

use irpipe_ir::{FunctionEditor, Inst, Result};

use super::{is_trivially_dead, salvage_debug_info};

/// Erases an instruction if it is [trivially dead](is_trivially_dead), and then each operand that
/// is dead without it. Debug records are salvaged. Returns how many instructions went.
#[track_caller]
pub fn erase_dead_code(f: &mut FunctionEditor, inst: Inst) -> Result<usize> {
    let mut pending = smallvec::SmallVec::<[Inst; 8]>::from_elem(inst, 1);
    let mut count = 0;
    while let Some(inst) = pending.pop() {
        if !f.is_erased(inst) && is_trivially_dead(f, inst) {
            pending.extend(f.operands(inst).filter_map(|operand| operand.as_inst()));
            salvage_debug_info(f, inst)?;
            f.erase(inst)?;
            count += 1;
        }
    }
    Ok(count)
}

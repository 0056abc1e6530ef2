//! Branch weights: `!prof !{!"branch_weights", i32 9, i32 1}` says how often each edge is taken.

use irpipe_ir::{FieldValue, Function, FunctionEditor, Inst, Opcode, Result, Type};

/// The weight of each of a terminator's [`targets`](Function::targets), or of the two values of a
/// `select`, if it has them.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::{branch_weights, set_branch_weights};
///
/// let mut module: Module = "
///     define i8 @f(i1 %c) {
///       %x = select i1 %c, i8 1, i8 2
///       ret i8 %x
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let select = f.instructions().next().unwrap();
/// set_branch_weights(&mut f, select, &[9, 1])?;
/// assert_eq!(branch_weights(&f, select), Some(vec![9, 1]));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn branch_weights(f: &Function, inst: Inst) -> Option<Vec<u64>> {
    let profile = f.as_node(f.attachment(inst, "prof")?)?;
    if f.as_string(profile.element(0)?)? != "branch_weights" {
        return None;
    }
    let numbers = profile
        .references()
        .filter_map(|part| f.as_unsigned(f.as_value(part)?));
    let weights = Vec::from_iter(numbers);
    let wanted = match f.opcode(inst) {
        Opcode::Select => 2,
        _ => f.targets(inst).count(),
    };
    (weights.len() == wanted).then_some(weights)
}

/// Sets those weights. They are scaled down together if one needs more than 32 bits.
#[track_caller]
pub fn set_branch_weights(f: &mut FunctionEditor, inst: Inst, weights: &[u64]) -> Result<()> {
    let largest = weights.iter().copied().max().unwrap_or(0);
    let divisor = largest.div_ceil(u32::MAX.into()).max(1);
    let mut parts: Vec<FieldValue> = vec![f.metadata_string("branch_weights").into()];
    // This marks the weights that come from `llvm.expect`, and not from a profile.
    let expected = f.metadata_string("expected");
    let old = f.attachment(inst, "prof").and_then(|old| f.as_node(old));
    if old.and_then(|old| old.element(1)) == Some(expected) {
        parts.push(expected.into());
    }
    for weight in weights {
        let scaled = f.int(Type::I32, (weight / divisor) as i64);
        parts.push(f.metadata_value(scaled)?.into());
    }
    let node = f.tuple(&parts)?;
    f.set_attachment(inst, "prof", Some(node))
}

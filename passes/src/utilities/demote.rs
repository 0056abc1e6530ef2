//! Moves SSA values to stack slots.

use irpipe_ir::{
    Block, Code, Diagnostic, FunctionEditor, Inst, Map, Opcode, Result, Set, Use, Value,
};

use super::{BlockStarts, can_be_stored, incoming_block, is_dispatch, needs_definition, suffixed};
use crate::PassContext;

/// Gives a result a slot in the entry block, stores it there, and loads it for each use. Returns
/// the slot.
///
/// Uses that LLVM lets no load feed keep the value: those of lifetime markers and exception pads,
/// and a phi's on an edge from a `catchswitch`. The edge out of an `invoke` or `callbr` is split
/// where the store needs a block of its own.
///
/// ```
/// use irpipe::{Module, PassContext};
/// use irpipe::utilities::demote_value;
///
/// let mut module: Module = "define i32 @f(i32 %x) {\n  %y = add i32 %x, 1\n  ret i32 %y\n}".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let sum = f.instructions().next().unwrap();
/// demote_value(&mut f, &mut PassContext::default(), sum)?;
/// assert!(f.to_string().contains("ret i32 %y.reload"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn demote_value(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    inst: Inst,
) -> Result<Value> {
    if !can_be_stored(f, inst) {
        let error = Diagnostic::error(
            Code::InvalidEdit,
            format!("cannot demote `{}`", f.display_inst(inst)),
        );
        return Err(error.help(
            "skip tokens, `swifterror` slots, `musttail` calls and instructions without a result",
        ));
    }
    let uses: Vec<Use> = f.uses(inst).collect();
    demote_uses(
        f,
        context,
        &mut BlockStarts::default(),
        inst,
        &uses,
        ".reg2mem",
    )
}

/// As [`demote_value`], for only some of the uses of a value that [`can_be_stored`]. The slot's
/// name ends in `suffix`.
pub fn demote_uses(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    starts: &mut BlockStarts,
    inst: Inst,
    uses: &[Use],
    suffix: &str,
) -> Result<Value> {
    let slot = f.entry_alloca(f.type_of(inst), suffixed(f, inst, suffix))?;
    let points = starts.on_each_path_from(f, context, inst)?;
    reload(f, inst, slot, uses)?;
    for point in points {
        point.builder(f).located(None).store(inst, slot)?;
    }
    Ok(slot)
}

/// Makes uses of `inst` read `slot`, with one load for each user, or for a phi one for each
/// incoming block.
fn reload(f: &mut FunctionEditor, inst: Inst, slot: Value, uses: &[Use]) -> Result<()> {
    let ty = f.type_of(inst);
    let name = suffixed(f, inst, ".reload");
    let mut loads = Map::default();
    for found in uses {
        let user = found.user();
        let position = found.position();
        let edge = incoming_block(f, user, position);
        let reader = edge.and_then(|block| f.terminator(block)).unwrap_or(user);
        if f.opcode(reader).is_pad() || needs_definition(f, *found) {
            continue;
        }
        let load = match loads.get(&(user, reader)) {
            Some(&load) => load,
            None => f.before(reader).named(&name).located(None).load(ty, slot)?,
        };
        loads.insert((user, reader), load);
        f.set_operand(user, position, load)?;
    }
    Ok(())
}

/// Replaces phis by slots, with a store at the end of each incoming block and a load where the phi
/// was.
///
/// ```
/// use irpipe::{Module, PassContext};
/// use irpipe::utilities::demote_phis;
///
/// let mut module: Module = "
///     define i32 @f() {
///     entry:
///       br label %next
///     next:
///       %x = phi i32 [ 1, %entry ]
///       ret i32 %x
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let phi = f.find("x").and_then(|x| x.as_inst()).unwrap();
/// demote_phis(&mut f, &mut PassContext::default(), &[phi])?;
/// assert!(f.to_string().contains("store i32 1, ptr %x.reg2mem"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn demote_phis(f: &mut FunctionEditor, context: &mut PassContext, phis: &[Inst]) -> Result<()> {
    if let Some(&refused) = phis
        .iter()
        .find(|&&phi| f.opcode(phi) != Opcode::Phi || !can_be_stored(f, phi))
    {
        let error = Diagnostic::error(
            Code::InvalidEdit,
            format!("cannot demote `{}`", f.display_inst(refused)),
        );
        return Err(error.help("pass only the phis that `can_be_stored` accepts"));
    }
    // All stores come first, since those for an edge from a `catchswitch` are found through the
    // phis of its block.
    let demoted = Set::from_iter(phis.iter().copied());
    let mut slots = Vec::new();
    let mut starts = BlockStarts::default();
    for &phi in demoted
        .iter()
        .filter(|&&phi| f.is_used(phi))
        .collect::<Vec<_>>()
    {
        let slot = f.entry_alloca(f.type_of(phi), suffixed(f, phi, ".reg2mem"))?;
        store_incoming(f, context, &mut starts, phi, slot)?;
        slots.push((phi, slot));
    }
    for (phi, slot) in slots {
        let block = f.block_of(phi);
        if is_dispatch(f, block) {
            // An `invoke` stores to the slot also when it does not throw, so the value is moved on
            // to a second one.
            let lasting = |f: &FunctionEditor| {
                f.uses(phi)
                    .filter(|found| !demoted.contains(&found.user()))
                    .collect::<Vec<_>>()
            };
            let uses = lasting(f);
            demote_uses(f, context, &mut starts, phi, &uses, ".reg2mem")?;
            let stores = lasting(f);
            reload(f, phi, slot, &stores)?;
        } else {
            let ty = f.type_of(phi);
            let name = suffixed(f, phi, ".reload");
            let load = starts
                .of(f, block)
                .builder(f)
                .named(name)
                .located(None)
                .load(ty, slot)?;
            f.replace_uses(phi, load)?;
        }
    }
    f.erase_all(phis)
}

/// Stores each value of a phi at the end of the block that it comes from. The block of a
/// `catchswitch` has no room for that, so there the stores go one step further back.
fn store_incoming(
    f: &mut FunctionEditor,
    context: &mut PassContext,
    starts: &mut BlockStarts,
    phi: Inst,
    slot: Value,
) -> Result<()> {
    let count = f.incoming(phi).len();
    for entry in 0..count {
        // A result that arrives straight from its `invoke` exists only on the edge, which so needs
        // a block.
        let value = f.operand(phi, 2 * entry);
        let from = f.operand(phi, 2 * entry + 1).as_block();
        if let Some(call) = value
            .as_inst()
            .filter(|&inst| from.and_then(|from| f.terminator(from)) == Some(inst))
        {
            starts.on_each_path_from(f, context, call)?;
        }
    }
    let (mut entries, mut next): (Set<(Value, Block)>, _) = (f.incoming(phi).collect(), 0);
    while let Some(&(value, from)) = entries.get_index(next) {
        next += 1;
        if is_dispatch(f, from) {
            match value.as_inst().filter(|&inst| f.block_of(inst) == from) {
                Some(inner) => entries.extend(f.incoming(inner)),
                None => entries.extend(f.predecessors(from).map(|source| (value, source))),
            }
        } else if let Some(terminator) = f.terminator(from) {
            f.before(terminator).located(None).store(value, slot)?;
        }
    }
    Ok(())
}

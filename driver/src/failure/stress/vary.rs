//! Variations of an example: a few of its functions, with a few random edits.
//!
//! A pass that looks for a rare pattern seldom finds it in generated code. Its author's tests have
//! the pattern, and a small edit turns one into the neighbouring case that the author did not think
//! of.

use fastrand::Rng;
use irpipe_ir::{
    AttributeKind, Flags, FunctionEditor, Global, GlobalInfo, Inst, Module, Op, Opcode, Place,
    Result, Set, Value,
};

/// Makes one edit, if it can at this instruction. It may leave the function invalid.
type Edit = fn(&mut FunctionEditor, Inst, &mut Rng) -> Result<()>;

/// One that is repeated is the more likely.
const EDITS: &[Edit] = &[
    replace_operand,
    replace_operand,
    change_constant,
    change_constant,
    swap_operands,
    toggle_flag,
    toggle_flag,
    use_again,
    split_block,
    redirect_edge,
    repeat_case,
    add_unreachable_predecessor,
    toggle_function_attribute,
];

/// Attributes that hold of any body, and that many a pass has to respect.
const FUNCTION_ATTRIBUTES: [AttributeKind; 6] = [
    AttributeKind::AlwaysInline,
    AttributeKind::Convergent,
    AttributeKind::NoInline,
    AttributeKind::NullPointerIsValid,
    AttributeKind::SanitizeAddress,
    AttributeKind::StackProtectStrong,
];

/// A larger example is cut down to one function and some of its callees.
const MOST_FUNCTIONS: usize = 4;
const MOST_EDITS: usize = 5;
/// Most edits do not fit most instructions, so each is given this many tries.
const TRIES_PER_EDIT: usize = 8;

pub(super) fn variation(example: &Module, random: &mut Rng) -> Module {
    let mut module = excerpt(example, random).unwrap_or_else(|| example.clone());
    for _ in 0..random.usize(..=MOST_EDITS) {
        if let Some(edited) = (0..TRIES_PER_EDIT).find_map(|_| edited(&module, random)) {
            module = edited;
        }
    }
    module
}

fn defined_functions(module: &Module) -> Vec<Global> {
    module.functions().map(|f| f.as_global()).collect()
}

/// The module with all but a few of its functions turned into declarations; none if it has only a
/// few.
fn excerpt(example: &Module, random: &mut Rng) -> Option<Module> {
    let functions = defined_functions(example);
    let &root = random.choice(&functions)?;
    if functions.len() <= MOST_FUNCTIONS {
        return None;
    }
    let callees = example
        .referenced_globals(root)
        .into_iter()
        .filter(|&global| example.function(global).is_some());
    let kept: Set<Global> = std::iter::once(root)
        .chain(callees)
        .take(MOST_FUNCTIONS)
        .collect();
    let mut module = example.clone();
    for function in functions
        .into_iter()
        .filter(|function| !kept.contains(function))
    {
        module.remove_body(function).ok()?;
    }
    let used: Set<Global> = module
        .globals()
        .flat_map(|global| module.referenced_globals(global))
        .collect();
    let is_unused = |&global: &Global| module.is_declaration(global) && !used.contains(&global);
    module
        .remove_globals(&Vec::from_iter(module.globals().filter(is_unused)))
        .ok()?;
    module.remove_unused_definitions();
    is_valid(&module).then_some(module)
}

fn is_valid(module: &Module) -> bool {
    module.verify().iter().all(|fault| !fault.is_error())
}

/// A copy with one random edit, if that has changed something and left it valid.
fn edited(module: &Module, random: &mut Rng) -> Option<Module> {
    let mut copy = module.clone();
    let mut f = copy.edit(random.choice(defined_functions(module))?).ok()?;
    let revision = f.revision();
    let inst = random.choice(Vec::from_iter(f.instructions()))?;
    random.choice(EDITS)?(&mut f, inst, random).ok()?;
    let is_changed = f.revision() != revision;
    drop(f);
    (is_changed && is_valid(&copy)).then_some(copy)
}

/// The position and the value of an operand that `is_wanted` accepts. The callee of a call is left
/// alone.
fn pick_operand(
    f: &FunctionEditor,
    inst: Inst,
    random: &mut Rng,
    is_wanted: impl Fn(Value) -> bool,
) -> Option<(usize, Value)> {
    let operands = f
        .operands(inst)
        .enumerate()
        .skip(f.opcode(inst).is_call().into());
    random.choice(Vec::from_iter(
        operands.filter(|&(_, value)| value.as_block().is_none() && is_wanted(value)),
    ))
}

fn replace_operand(f: &mut FunctionEditor, inst: Inst, random: &mut Rng) -> Result<()> {
    let Some((position, old)) = pick_operand(f, inst, random, |_| true) else {
        return Ok(());
    };
    let earlier = f
        .instructions()
        .take_while(|&other| other != inst)
        .map(Value::from);
    let fits = |&value: &Value| value != old && f.type_of(value) == f.type_of(old);
    match random.choice(Vec::from_iter(f.arguments().chain(earlier).filter(fits))) {
        Some(new) => f.set_operand(inst, position, new),
        None => Ok(()),
    }
}

fn change_constant(f: &mut FunctionEditor, inst: Inst, random: &mut Rng) -> Result<()> {
    let Some((position, old)) = pick_operand(f, inst, random, |value| {
        f.type_of(value).int_bits().is_some()
    }) else {
        return Ok(());
    };
    let ty = f.type_of(old);
    let bits = ty.int_bits().unwrap_or(1).min(i64::BITS);
    let number = f.as_int(old).unwrap_or(2);
    let least = i64::MIN >> (i64::BITS - bits);
    let neighbors = [
        number.wrapping_add(1),
        number.wrapping_sub(1),
        number.wrapping_neg(),
        number.wrapping_mul(2),
    ];
    let edges = [0, 1, -1, least, !least, i64::from(bits) - 1];
    let chosen = random
        .choice([&neighbors[..], &edges].concat())
        .unwrap_or(0);
    let spare_bits = i64::BITS - bits;
    let new = f.int(ty, chosen << spare_bits >> spare_bits);
    f.set_operand(inst, position, new)
}

fn swap_operands(f: &mut FunctionEditor, inst: Inst, random: &mut Rng) -> Result<()> {
    let Some((first_position, first)) = pick_operand(f, inst, random, |_| true) else {
        return Ok(());
    };
    let fits = |value| value != first && f.type_of(value) == f.type_of(first);
    let Some((second_position, second)) = pick_operand(f, inst, random, fits) else {
        return Ok(());
    };
    f.set_operand(inst, first_position, second)?;
    f.set_operand(inst, second_position, first)
}

fn toggle_flag(f: &mut FunctionEditor, inst: Inst, random: &mut Rng) -> Result<()> {
    let flag = match f.opcode(inst) {
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl if random.bool() => Flags::NSW,
        Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Shl => Flags::NUW,
        Opcode::UDiv | Opcode::SDiv | Opcode::LShr | Opcode::AShr => Flags::EXACT,
        Opcode::Load | Opcode::Store => Flags::VOLATILE,
        Opcode::GetElementPtr => Flags::IN_BOUNDS,
        Opcode::FAdd | Opcode::FSub | Opcode::FMul | Opcode::FDiv => Flags::NSZ,
        _ => return Ok(()),
    };
    let flags = f.flags(inst);
    f.set_flags(
        inst,
        if flags.contains(flag) {
            flags - flag
        } else {
            flags | flag
        },
    )
}

fn toggle_function_attribute(f: &mut FunctionEditor, _: Inst, random: &mut Rng) -> Result<()> {
    let kind = FUNCTION_ATTRIBUTES[random.usize(..FUNCTION_ATTRIBUTES.len())];
    let attributes = f.info().attributes(Place::Function);
    let toggled = if attributes.has(kind) {
        attributes.without(kind)
    } else {
        attributes.with(kind)
    };
    f.set_attributes(Place::Function, toggled)
}

/// Gives a result one more use, which a pass that takes it to have only one will break.
fn use_again(f: &mut FunctionEditor, inst: Inst, _: &mut Rng) -> Result<()> {
    let ty = f.type_of(inst);
    let Some(end) = f
        .terminator(f.block_of(inst))
        .filter(|&end| end != inst && f.is_sized(ty))
    else {
        return Ok(());
    };
    let observer = f.declare_fresh(&GlobalInfo::variable("observer", ty))?;
    f.before(end).store(inst, observer).map(drop)
}

fn split_block(f: &mut FunctionEditor, inst: Inst, _: &mut Rng) -> Result<()> {
    f.split_block(inst, "rest").map(drop)
}

/// Leads an edge to any block, which makes loops, irreducible ones among them, and code that
/// nothing reaches.
fn redirect_edge(f: &mut FunctionEditor, inst: Inst, random: &mut Rng) -> Result<()> {
    let block = f.block_of(inst);
    let (Some(end), Some(target)) = (
        f.terminator(block),
        random.choice(Vec::from_iter(f.blocks())),
    ) else {
        return Ok(());
    };
    match random.choice(0..f.targets(end).count()) {
        Some(edge) => f.set_target(end, edge, target),
        None => Ok(()),
    }
}

/// Gives a `switch` a second edge to one of its targets.
fn repeat_case(f: &mut FunctionEditor, inst: Inst, random: &mut Rng) -> Result<()> {
    let block = f.block_of(inst);
    let Some(switch) = f.terminator(block) else {
        return Ok(());
    };
    let (Op::Switch { value, .. }, Some(target)) = (
        f.op(switch),
        random.choice(Vec::from_iter(f.targets(switch))),
    ) else {
        return Ok(());
    };
    let case = f.int(f.type_of(value), random.i64(0..2) - 1);
    f.add_case(switch, case, target)?;
    for phi in Vec::from_iter(f.phis(target)) {
        let entry = f.incoming(phi).find(|&(_, from)| from == block);
        f.extend_incoming(phi, entry.as_slice())?;
    }
    Ok(())
}

fn add_unreachable_predecessor(f: &mut FunctionEditor, inst: Inst, _: &mut Rng) -> Result<()> {
    let target = f.block_of(inst);
    let dead = f.add_block("dead");
    f.at_end(dead).br(target)?;
    for phi in Vec::from_iter(f.phis(target)) {
        f.add_incoming(phi, phi, dead)?;
    }
    Ok(())
}

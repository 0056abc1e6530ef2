//! Linking modules that different releases of LLVM wrote.
//!
//! A release reads most of what earlier ones wrote, and so that stays as it is. What is converted
//! here is either refused by the release of the result, or cannot stand beside its newer form.

use super::Subject;
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::constant::{ConstantData, Expression, InRange};
use crate::model::handle::{Raw, Tag};
use crate::model::release::{self, OLDEST};
use crate::{
    Attribute, AttributeKind, Attributes, Constant, FunctionEditor, Global, Inst, IntrinsicKind,
    Map, Module, Op, Opcode, Place, RecordKind, Type, TypeKind, Value,
};

/// What the modules of a link say about the release of its result.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// The newest release that is named as a module's.
    stated: Option<u32>,
    /// The oldest release that was guessed for a module that names none.
    guessed: Option<u32>,
    /// The oldest release that reads all their spellings.
    oldest_reader: u32,
}

impl Evidence {
    pub fn with(mut self, module: &Module) -> Self {
        match module.oldest_reader {
            None => self.stated = self.stated.max(Some(module.release)),
            Some(oldest_reader) => {
                self.oldest_reader = self.oldest_reader.max(oldest_reader);
                self.guessed = Some(self.guessed.unwrap_or(u32::MAX).min(module.release));
            }
        }
        self
    }

    pub fn release(self) -> u32 {
        let release = self.stated.or(self.guessed).unwrap_or(OLDEST);
        release.max(self.oldest_reader)
    }
}

/// An argument that an intrinsic had before [`release::FEWER_ARGUMENTS`].
#[derive(Clone, Copy)]
enum LostArgument {
    /// The size of a lifetime marker, which stood before its pointer.
    Size,
    /// The alignment of the pointer at this position, which stood after it and is now an attribute.
    AlignmentOf(usize),
}

impl LostArgument {
    /// The argument, and how many others there are.
    fn of(module: &Module, intrinsic: Global) -> Option<(Self, usize)> {
        use IntrinsicKind::*;
        match module.global(intrinsic).intrinsic()?.kind() {
            LifetimeStart | LifetimeEnd => Some((Self::Size, 1)),
            MaskedLoad | MaskedGather => Some((Self::AlignmentOf(0), 3)),
            MaskedStore | MaskedScatter => Some((Self::AlignmentOf(1), 3)),
            _ => None,
        }
    }

    fn position(self) -> usize {
        match self {
            Self::Size => 0,
            Self::AlignmentOf(pointer) => pointer + 1,
        }
    }

    fn ty(self) -> Type {
        match self {
            Self::Size => Type::I64,
            Self::AlignmentOf(_) => Type::I32,
        }
    }
}

/// Whether two globals of one name are forms of an intrinsic that cannot stand in one module.
pub(super) fn are_two_forms(ours: (&Module, Global), theirs: (&Module, Global)) -> bool {
    let form =
        |(module, global): (&Module, Global)| module.display_type(module.global(global).value_type);
    let is_function = theirs
        .0
        .signature(theirs.0.global(theirs.1).value_type)
        .is_some();
    let is_intrinsic = is_function && theirs.0.global(theirs.1).name.starts_with(b"llvm.");
    let is_overloaded = ours.0.slot(ours.1).is_implicit || theirs.0.slot(theirs.1).is_implicit;
    is_intrinsic && !is_overloaded && form(ours) != form(theirs)
}

/// Refuses two forms of an intrinsic, unless [`convert`] can make one of them.
pub(super) fn check_intrinsic(ours: (&Module, Global), theirs: (&Module, Global)) -> Result<()> {
    if !are_two_forms(ours, theirs) || LostArgument::of(theirs.0, theirs.1).is_some() {
        return Ok(());
    }
    let name = theirs.0.global(theirs.1).name();
    let message = format!(
        "the intrinsic @{name} has one type in {} and another in {}",
        ours.0.file_of(Subject::Symbol, name),
        theirs.0.file_name()
    );
    Err(Diagnostic::error(Code::ReleaseMismatch, message).help(SAME_RELEASE))
}

const SAME_RELEASE: &str = "compile all modules with one release of LLVM";

/// All the constants of a module that are made of others.
fn compound_constants(module: &Module) -> impl Iterator<Item = (Value, Constant<'_>)> {
    let all =
        (0..module.constants.len() as u32).map(|id| module.value(Raw::new(Tag::Constant, id)));
    all.filter_map(|value| Some((value, module.constant(value)?)))
        .filter(|(_, it)| matches!(it, Constant::Aggregate(_) | Constant::Expression(_)))
}

/// The first constant expression within these constants that `release` does not have.
fn dropped_expression(
    module: &Module,
    release: u32,
    constants: impl IntoIterator<Item = Value>,
) -> Option<Value> {
    let is_dropped = |&part: &Value| match module.constant(part) {
        Some(Constant::Expression(it)) => !it.opcode().is_constant_in(release),
        _ => false,
    };
    module
        .constant_parts(constants)
        .into_iter()
        .find(is_dropped)
}

/// Refuses a constant expression that `release` does not have, where no instruction can stand in.
pub(super) fn check_constants(module: &Module, release: u32) -> Result<()> {
    let initializers = module
        .globals()
        .flat_map(|it| module.global(it).constants());
    let aggregates = compound_constants(module)
        .filter(|(_, constant)| matches!(constant, Constant::Aggregate(_)))
        .map(|(value, _)| value);
    let Some(dropped) = dropped_expression(module, release, initializers.chain(aggregates)) else {
        return Ok(());
    };
    let message = format!(
        "the result is for LLVM {release}, which cannot read the constant `{}`",
        module.display(dropped)
    );
    Err(Diagnostic::error(Code::ReleaseMismatch, message).help(SAME_RELEASE))
}

/// Gives all that the module holds the form that its release has.
pub(super) fn convert(module: &mut Module) -> Result<()> {
    let intrinsics = retype_intrinsics(module)?;
    let release = module.release;
    let constants = compound_constants(module).map(|(value, _)| value);
    let has_dropped_expressions = dropped_expression(module, release, constants).is_some();
    for function in Vec::from_iter(module.functions().map(|it| it.as_global())) {
        let mut f = module.edit(function)?;
        for inst in f.instructions() {
            if has_dropped_expressions {
                expand_operands(&mut f, inst)?;
            }
            if f.opcode(inst).is_call()
                && let Some(callee) = f.called_global(inst)
                && let Some(&lost) = intrinsics.get(&callee)
            {
                convert_call(&mut f, inst, callee, lost)?;
            }
        }
        declare_debug_intrinsics(&mut f)?;
    }
    module.commit_declarations();
    let replacements = unreadable_constants(module);
    if replacements.is_empty() {
        return Ok(());
    }
    module.replace_constants(&replacements)
}

/// Gives each intrinsic that has lost an argument the type that it has in the module's release.
fn retype_intrinsics(module: &mut Module) -> Result<Map<Global, LostArgument>> {
    let mut intrinsics = Map::default();
    let wants_argument = module.release < release::FEWER_ARGUMENTS;
    for global in Vec::from_iter(module.globals()) {
        let Some((lost, other_count)) = LostArgument::of(module, global) else {
            continue;
        };
        let mut info = module.global(global).clone();
        let TypeKind::Function {
            result, parameters, ..
        } = module.type_kind(info.value_type)
        else {
            continue;
        };
        let mut parameters = parameters.to_vec();
        let old_count = parameters.len();
        match old_count.checked_sub(other_count) {
            Some(0) if wants_argument => parameters.insert(lost.position(), lost.ty()),
            Some(1) if !wants_argument => _ = parameters.remove(lost.position()),
            Some(0 | 1) => {}
            _ => continue,
        }
        if parameters.len() != old_count {
            info.value_type = module.function_type(result, &parameters)?;
            // LLVM gives an intrinsic its attributes.
            info.attributes.parameters = Default::default();
            let slot = module.globals.slot_mut(global.id);
            (*slot.info, slot.origin) = (info, None);
        }
        intrinsics.insert(global, lost);
    }
    Ok(intrinsics)
}

/// Adds or removes the lost argument, if the call does not fit the intrinsic's type.
fn convert_call(
    f: &mut FunctionEditor,
    call: Inst,
    intrinsic: Global,
    lost: LostArgument,
) -> Result<()> {
    const WHOLE_OBJECT: i64 = -1;
    let ty = f.global(intrinsic).value_type;
    let wanted = f
        .signature(ty)
        .map_or(0, |(_, parameters, _)| parameters.len());
    let with_attributes = |(at, argument)| {
        (
            argument,
            f.call_attributes(call, Place::Parameter(at)).clone(),
        )
    };
    let mut arguments = Vec::from_iter(f.call_arguments(call).enumerate().map(with_attributes));

    if arguments.len() + 1 == wanted {
        let number = match lost {
            LostArgument::Size => WHOLE_OBJECT,
            LostArgument::AlignmentOf(pointer) => {
                let align = arguments[pointer].1.get(AttributeKind::Alignment);
                align.and_then(Attribute::as_int).unwrap_or(1) as i64
            }
        };
        let argument = (f.int(lost.ty(), number), Attributes::default());
        arguments.insert(lost.position(), argument);
    } else if arguments.len() == wanted + 1 {
        let (number, _) = arguments.remove(lost.position());
        match lost {
            // Such a marker now stands only on an alloca itself. Elsewhere it said nothing of use.
            LostArgument::Size => match marked_alloca(f, arguments[0].0) {
                Some(alloca) => arguments[0].0 = alloca,
                None => return f.erase(call),
            },
            LostArgument::AlignmentOf(pointer) => {
                let bytes = f.as_int(number).unwrap_or(1).max(1) as u64;
                let attributes = &mut arguments[pointer].1;
                *attributes = attributes.with(Attribute::int(AttributeKind::Alignment, bytes));
            }
        }
    } else {
        return Ok(());
    }
    f.set_call(call, ty, intrinsic, &arguments)
}

/// The alloca that `pointer` is, behind casts and offsets of zero.
fn marked_alloca(f: &FunctionEditor, pointer: Value) -> Option<Value> {
    /// Code that cannot be reached may compute a pointer from itself.
    const MOST_STEPS: usize = 64;
    let base_of = |&derived: &Value| {
        let inst = derived.as_inst()?;
        let mut operands = f.operands(inst);
        let base = operands.next()?;
        let is_same_address = matches!(f.opcode(inst), Opcode::BitCast | Opcode::GetElementPtr)
            && operands.all(|index| f.as_int(index) == Some(0));
        is_same_address.then_some(base)
    };
    let base = std::iter::successors(Some(pointer), base_of)
        .take(MOST_STEPS)
        .last()?;
    (f.opcode(base.as_inst()?) == Opcode::Alloca).then_some(base)
}

/// Puts instructions in the place of constant operands that the release does not have.
fn expand_operands(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    let operands = Vec::from_iter(f.operands(inst));
    // All entries of a phi for one block must have the same value.
    let mut expanded = Map::default();
    for (position, &operand) in operands.iter().enumerate() {
        if !operand.is_constant() || dropped_expression(f, f.release(), [operand]).is_none() {
            continue;
        }
        let edge_end = match f.op(inst) {
            Op::Phi { .. } => operands[position + 1]
                .as_block()
                .and_then(|it| f.terminator(it)),
            _ => None,
        };
        let value = expand(f, operand, edge_end.unwrap_or(inst), &mut expanded)?;
        f.set_operand(inst, position, value)?;
    }
    Ok(())
}

fn expand(
    f: &mut FunctionEditor,
    constant: Value,
    before: Inst,
    expanded: &mut Map<(Value, Inst), Value>,
) -> Result<Value> {
    if let Some(&known) = expanded.get(&(constant, before)) {
        return Ok(known);
    }
    let dropped = dropped_expression(f, f.release(), [constant]);
    let (Some(Constant::Expression(expression)), Some(_)) = (f.constant(constant), dropped) else {
        return Ok(constant);
    };
    let Expression {
        header,
        mut operands,
        ..
    } = expression.clone();
    for operand in &mut operands {
        *operand = expand(f, *operand, before, expanded)?;
    }
    let value = f.before(before).insert(header, operands)?.into();
    expanded.insert((constant, before), value);
    Ok(value)
}

/// Records that are spelt as calls need declarations, which a module with real records lacks.
fn declare_debug_intrinsics(f: &mut FunctionEditor) -> Result<()> {
    if !f.spells_records_as_calls() {
        return Ok(());
    }
    for record in f.records() {
        let kind = f.record_kind(record);
        if let Some(name) = kind.intrinsic()
            && f.find_global(name).is_none()
        {
            let count = match kind {
                RecordKind::Label => 1,
                RecordKind::Assign => 6,
                _ => 3,
            };
            f.declare_function(name, Type::VOID, &vec![Type::METADATA; count])?;
        }
    }
    Ok(())
}

/// The constants that the release cannot read, each with one that it can. By now only debug info
/// has any dropped expression, and `inrange` is a promise that nothing needs.
fn unreadable_constants(module: &Module) -> Vec<(Value, Value)> {
    let has_byte_ranges = module.release >= release::BYTE_RANGES;
    let mut replacements = Vec::new();
    for (old, constant) in Vec::from_iter(compound_constants(module)) {
        let Constant::Expression(expression) = constant else {
            continue;
        };
        let ty = module.type_of(old);
        let is_range_readable = match expression.in_range {
            InRange::Absent => true,
            InRange::Bytes(..) => has_byte_ranges,
            InRange::Operand(_) => !has_byte_ranges,
        };
        if !expression.opcode().is_constant_in(module.release) {
            replacements.push((old, module.poison(ty)));
        } else if !is_range_readable {
            let plain = Expression {
                in_range: InRange::Absent,
                ..expression.clone()
            };
            let new = module.intern_constant(ty, ConstantData::Expression(Box::new(plain)));
            replacements.push((old, new));
        }
    }
    replacements
}

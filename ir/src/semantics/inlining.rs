//! What attributes, attachments and intrinsics say about inlining, by the rows of their tables.
//!
//! Whether the blocks of one function can be fitted into another is for the inliner itself to say.

use super::effects::{calls_reserved, may_return_twice, meaning, promises};
use super::target::{self, Relation};
use super::{attachments, is_interposable};
use crate::model::meaning::{Motion, OnInline, Role};
use crate::{
    Attribute, AttributeKind, Attributes, Function, FunctionData, GlobalText, Inst, Place, Type,
};

/// Why a call should not be inlined, as a clause: "the linker may replace it".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The result could not be valid.
    Firm(&'static str),
    /// The code might behave otherwise in the caller. `alwaysinline` overrules this, as in LLVM.
    Doubt(&'static str),
}
use Obstacle::{Doubt, Firm};

/// The calling conventions that say only how arguments are passed and which registers survive. The
/// others may give the body a meaning of its own, as that of an interrupt handler does.
const PLAIN_CONVENTIONS: &str = "ccc fastcc coldcc tailcc swiftcc swifttailcc preserve_mostcc \
    preserve_allcc preserve_nonecc cxx_fast_tlscc win64cc x86_64_sysvcc x86_stdcallcc x86_fastcallcc \
    x86_thiscallcc x86_vectorcallcc x86_regcallcc arm_apcscc arm_aapcscc arm_aapcs_vfpcc \
    aarch64_vector_pcs spir_func ptx_device";

/// The gravest obstacle in what the two functions and the call say of themselves.
pub fn obstacle_in_interface(caller: &Function, call: Inst, callee: &Function) -> Option<Obstacle> {
    let mut attributes = callee.info().attributes.sets().flat_map(Attributes::iter);
    if attributes.any(|it| it.on_inline() == OnInline::Forbids) {
        return Some(Firm(
            "it has an attribute that ties it to a frame of its own",
        ));
    }
    let collectors = [caller, callee].map(|f| f.info().text(GlobalText::Gc));
    if matches!(collectors, [Some(ours), Some(theirs)] if ours != theirs) {
        return Some(Firm("it has another garbage collector"));
    }
    let personalities = [caller, callee].map(|f| f.info().data(FunctionData::Personality));
    if matches!(personalities, [Some(ours), Some(theirs)] if ours != theirs) {
        return Some(Firm("it has another personality"));
    }
    doubt_in_call(caller, call, callee)
        .or_else(|| doubt_in_callee(caller, callee))
        .or_else(|| doubt_in_attributes(caller, callee))
        .map(Doubt)
}

fn doubt_in_call(caller: &Function, call: Inst, callee: &Function) -> Option<&'static str> {
    let site = caller.call_site(call)?;
    let declared = &callee.info().attributes;
    if site.convention != callee.info().calling_convention() {
        return Some("the call has another calling convention");
    }
    let is_copied = |place| site.attributes.get(place).has(AttributeKind::ByVal);
    let mut parameters = (0..callee.arguments().len()).map(Place::Parameter);
    if parameters.any(|place| is_copied(place) != declared.get(place).has(AttributeKind::ByVal)) {
        return Some("the call and the callee disagree on `byval`");
    }
    let is_understood = |attribute: &Attribute| {
        attribute.has_row() || declared.function.iter().any(|it| it == attribute)
    };
    if !site
        .attributes
        .sets()
        .flat_map(Attributes::iter)
        .all(is_understood)
    {
        return Some("the call has an attribute that irpipe does not know");
    }
    if !attachments::has_only_known_attachments(caller, call) {
        return Some("the call has metadata that would be lost");
    }
    None
}

fn doubt_in_callee(caller: &Function, callee: &Function) -> Option<&'static str> {
    let info = callee.info();
    if is_interposable(callee, callee.as_global()) {
        return Some("the linker may replace it");
    }
    let convention = info.calling_convention();
    let is_plain = |word| PLAIN_CONVENTIONS.split_whitespace().any(|it| it == word);
    if convention != caller.info().calling_convention()
        && !convention.keyword().is_some_and(is_plain)
    {
        return Some("its calling convention may bear on its code");
    }
    if info.text(GlobalText::Gc).is_some() && caller.info().text(GlobalText::Gc).is_none() {
        return Some("the caller has no garbage collector");
    }
    if info.data(FunctionData::Prologue).is_some() {
        return Some("it has a prologue of its own");
    }
    let is_lost = |(name, node): (&bstr::BStr, _)| {
        attachments::role(name) == Role::Binding && caller.info().attachment(name) != Some(node)
    };
    if info.attachments().any(is_lost) {
        return Some("it has metadata that would be lost");
    }
    let of_values = info
        .attributes
        .parameters
        .iter()
        .chain([&info.attributes.result]);
    let mut of_values = of_values.flat_map(Attributes::iter);
    if of_values.any(|it| !it.has_row() || it.on_inline() == OnInline::Deters) {
        return Some("an argument is passed in a special way");
    }
    None
}

/// Whether a set has this very attribute, with the same argument.
fn contains(set: &Attributes, attribute: &Attribute) -> bool {
    set.iter().any(|it| it == attribute)
}

/// The attributes of a set that say something.
fn stated(set: &Attributes) -> impl Iterator<Item = &Attribute> {
    set.iter().filter(|it| !it.is_default())
}

fn doubt_in_attributes(caller: &Function, callee: &Function) -> Option<&'static str> {
    let ours = caller.info().attributes(Place::Function);
    let theirs = callee.info().attributes(Place::Function);
    if ours.has(AttributeKind::Naked) {
        return Some("the caller is `naked`");
    }
    if stated(theirs).any(|it| it.on_inline() == OnInline::Deters) {
        return Some("one of its attributes would be lost");
    }
    if ours == theirs {
        return None;
    }
    let is_unmet = |attribute: &Attribute| {
        matches!(attribute.on_inline(), OnInline::Agrees | OnInline::Needed)
            && !contains(ours, attribute)
    };
    let is_imposed = |attribute: &Attribute| {
        attribute.on_inline() == OnInline::Agrees && !contains(theirs, attribute)
    };
    if stated(theirs).any(is_unmet) || stated(ours).any(is_imposed) {
        return Some("it is compiled under other rules");
    }
    if target::relation(caller, ours, theirs) == Relation::Other {
        return Some("it is compiled for another processor");
    }
    None
}

/// The gravest obstacle among these instructions of the callee.
pub fn obstacle_in_code(
    caller: &Function,
    callee: &Function,
    code: impl IntoIterator<Item = Inst>,
) -> Option<Obstacle> {
    let ours = caller.info().attributes(Place::Function);
    let theirs = callee.info().attributes(Place::Function);
    let changes_target = ours != theirs && target::relation(caller, ours, theirs) != Relation::Same;
    let mut doubt = None;
    for inst in code {
        if callee
            .attachments(inst)
            .any(|(name, _)| !attachments::has_row(name))
        {
            doubt = Some("it has metadata that irpipe does not know");
        }
        if !callee.opcode(inst).is_call() {
            continue;
        }
        // A callee that is itself declared so has warned its callers.
        if may_return_twice(callee, inst) {
            if !theirs.has(AttributeKind::ReturnsTwice) {
                return Some(Firm("it calls a function that returns twice"));
            }
            doubt = Some("it returns twice");
        }
        match meaning(callee, inst).motion {
            Motion::Frame => return Some(Firm("it calls an intrinsic that is tied to its frame")),
            Motion::Unique => doubt = Some("it calls an intrinsic that could tell the difference"),
            Motion::Stays | Motion::Merges | Motion::Moves => {}
        }
        if promises(callee, inst, AttributeKind::NoDuplicate) {
            doubt = Some("it makes a `noduplicate` call");
        }
        if changes_target && passing_depends_on_target(callee, inst) {
            doubt = Some("the caller would pass a vector in other registers");
        }
    }
    doubt.map(Doubt)
}

/// Whether a call passes or returns something other than plain scalars, whose registers depend on
/// the features of the function that makes it. An intrinsic, or inline assembly, is no real call.
fn passing_depends_on_target(f: &Function, call: Inst) -> bool {
    let is_scalar = |ty: Type| ty == Type::VOID || ty.is_scalar();
    let is_assembly = matches!(
        f.constant(f.operand(call, 0)),
        Some(crate::Constant::InlineAsm(_))
    );
    let mut types = f
        .call_arguments(call)
        .chain([call.into()])
        .map(|it| f.type_of(it));
    let is_real = !is_assembly && !calls_reserved(f, call);
    is_real && !types.all(is_scalar)
}

/// The function attributes that a caller needs once it holds the code of a callee.
pub fn attributes_after_inlining(caller: &Attributes, callee: &Attributes) -> Attributes {
    let mut merged = caller.clone();
    if caller == callee {
        return merged;
    }
    for attribute in stated(caller) {
        merged = match attribute.on_inline() {
            OnInline::Licence if !grants(callee, attribute) => revoked(&merged, attribute),
            OnInline::Largest if counterpart(callee, attribute).is_none() => {
                merged.filter(|it| it != attribute)
            }
            _ => merged,
        };
    }
    for attribute in stated(callee) {
        let ours = counterpart(caller, attribute);
        let is_adopted = match attribute.on_inline() {
            OnInline::Needed | OnInline::Spreads => ours.is_none(),
            OnInline::Largest => ours.is_some_and(|ours| number(ours) < number(attribute)),
            OnInline::Smallest => ours.is_none_or(|ours| number(ours) > number(attribute)),
            OnInline::Protection => {
                // A caller with no protector at all may have asked for none.
                let Some(weaker) = weaker_protection(caller, attribute) else {
                    continue;
                };
                merged = merged.without(weaker);
                true
            }
            OnInline::Ignored | OnInline::Agrees | OnInline::Licence | OnInline::Target => false,
            OnInline::Deters | OnInline::Forbids => false,
        };
        if is_adopted {
            merged = merged.with(attribute.clone());
        }
    }
    merged
}

/// The attribute of a set that has the same kind or key.
fn counterpart<'s>(set: &'s Attributes, attribute: &Attribute) -> Option<&'s Attribute> {
    stated(set).find(|it| it.key() == attribute.key())
}

fn number(attribute: &Attribute) -> Option<u64> {
    str::from_utf8(attribute.as_string()?.1).ok()?.parse().ok()
}

/// A function that always returns makes progress, whether or not it says so.
fn grants(callee: &Attributes, licence: &Attribute) -> bool {
    let is_progress = licence.kind() == Some(AttributeKind::MustProgress);
    contains(callee, licence) || is_progress && callee.has(AttributeKind::WillReturn)
}

/// A string attribute is set to "false", since its absence would leave the choice to the target.
fn revoked(set: &Attributes, licence: &Attribute) -> Attributes {
    match licence.as_string() {
        Some((key, _)) => set.with(Attribute::string(key, "false")),
        None => set.filter(|it| it != licence),
    }
}

/// The caller's stack protection, if it is lower than this.
fn weaker_protection(caller: &Attributes, protection: &Attribute) -> Option<AttributeKind> {
    use AttributeKind::{StackProtect, StackProtectReq, StackProtectStrong};
    let levels = [StackProtect, StackProtectStrong, StackProtectReq].into_iter();
    let mut lower = levels.take_while(|&level| Some(level) != protection.kind());
    lower.find(|&level| caller.has(level))
}

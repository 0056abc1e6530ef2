//! Metadata attached to instructions, apart from `!dbg`.
//!
//! There are two questions: whether the instruction can carry it, and whether the node is well
//! formed. The second is asked once for each node, however many instructions share it.

use super::body::Context;
use super::elements::{Element, elements};
use super::{check_alignment, require, tbaa};
use crate::Opcode::{self, *};
use crate::diagnostic::{Result, Site};
use crate::semantics::attachments::{Carriers, carriers};
use crate::{Constant, Function, Inst, Metadata, Module, Node, NodeKind, Type};
use bstr::BStr;
use num_bigint::BigInt;

/// `name` is the number of an interned string.
pub(super) fn check(
    context: &Context<'_>,
    inst: Inst,
    name: u32,
    attached: Metadata,
) -> Result<()> {
    let module = context.f.module;
    let text = &*context.f.strings[name];
    let Some(node) = module.as_node(attached) else {
        return Ok(());
    };
    check_carrier(context.f, inst, text, node)?;
    if context.facts.attached_as.get(module, attached) != name {
        check_content(module, text, attached, node).map_err(|fault| {
            fault
                .label(Site::Inst(inst), "")
                .label(Site::Metadata(attached), "")
        })?;
        context.facts.attached_as.set(module, attached, name);
    }
    Ok(())
}

/// Checks that an attachment suits its instruction.
fn check_carrier(f: &Function<'_>, inst: Inst, name: &[u8], node: Node<'_>) -> Result<()> {
    let module = f.module;
    let opcode = f.opcode(inst);
    let ty = if opcode == Store {
        f.type_of(f.operand(inst, 0))
    } else {
        f.type_of(inst)
    };
    match name {
        b"DIAssignID" => require!(
            carriers(name).includes(opcode) && node.kind() == NodeKind::AssignId,
            DebugInfo,
            "this `{opcode}` has a !DIAssignID that does not suit it",
            "attach a `distinct !DIAssignID()`, and only to an alloca, a store or a call that writes memory"
        ),
        b"prof" => check_profile(module, node, opcode, f.targets(inst).count())?,
        b"fpmath" => require!(
            crate::model::typing::holds_only_floats(module, ty) && opcode != Store,
            InvalidMetadata,
            "!fpmath is on a `{opcode}` with no floating-point result",
            "remove it"
        ),
        _ => check_opcode_and_type(module, BStr::new(name), opcode, ty)?,
    }
    let scalar = module.scalar_type(ty);
    require!(
        name != b"range"
            || module
                .integer_type_in(node.element(0))
                .is_none_or(|bounds| bounds == scalar),
        InvalidMetadata,
        "the bounds of !range are not of the type of the value, {scalar}",
        "give the bounds that type",
        scalar = module.display_type(scalar)
    );
    Ok(())
}

fn check_opcode_and_type(module: &Module, name: &BStr, opcode: Opcode, ty: Type) -> Result<()> {
    let (opcodes, needs_pointer) = match carriers(name) {
        Carriers::Any => return Ok(()),
        Carriers::Only(opcodes) => (opcodes, false),
        Carriers::OfPointers(opcodes) => (opcodes, true),
    };
    require!(
        opcodes.contains(&opcode),
        InvalidMetadata,
        "!{name} cannot stand on `{opcode}`",
        "remove it; it is for: {opcodes}",
        opcodes = opcodes
            .iter()
            .map(|opcode| opcode.keyword())
            .collect::<Vec<_>>()
            .join(", ")
    );
    require!(
        !needs_pointer || ty.is_pointer(),
        InvalidMetadata,
        "!{name} is for pointers, not {ty}",
        "remove it",
        ty = module.display_type(ty)
    );
    Ok(())
}

fn check_profile(module: &Module, node: Node<'_>, opcode: Opcode, successors: usize) -> Result<()> {
    let weight_counts = match opcode {
        Br | Switch | IndirectBr | CallBr => successors..=successors,
        Invoke => 1..=2,
        Call => 1..=1,
        Select => 2..=2,
        _ => 0..=0,
    };
    let can_have_weights = *weight_counts.end() > 0;
    let second = module.string_in(node.element(1));
    let (fits, help) = match module.string_in(node.element(0)).map(|kind| &**kind) {
        Some(b"branch_weights") => {
            // Weights that come from `llvm.expect` say so first.
            let mut weights =
                elements(node).skip(if second.is_some_and(|origin| origin == "expected") {
                    2
                } else {
                    1
                });
            let fits = can_have_weights
                && weight_counts.contains(&weights.len())
                && weights.all(|weight| module.integer_in(weight).is_some());
            (fits, "give one integer weight for each way that it can go")
        }
        Some(b"unknown") => {
            let names_pass =
                node.elements().len() == 2 && second.is_some_and(|pass| !pass.is_empty());
            let help = "follow \"unknown\" with the name of a pass, on an instruction that can have weights";
            (can_have_weights && names_pass, help)
        }
        Some(b"VP") => {
            let help = "follow \"VP\" with a kind, a total, and pairs of value and count";
            (is_value_profile(module, node, opcode), help)
        }
        _ => (false, "start it with \"branch_weights\" or \"VP\""),
    };
    require!(
        fits,
        InvalidMetadata,
        "the !prof does not suit this `{opcode}`",
        "{help}"
    );
    Ok(())
}

fn is_value_profile(module: &Module, node: Node<'_>, opcode: Opcode) -> bool {
    const CALL_TARGETS: i64 = 0;
    const MEMORY_SIZES: i64 = 1;
    const VIRTUAL_TABLES: i64 = 2;
    let suits_opcode = match module.integer_in(node.element(1)) {
        Some(CALL_TARGETS | MEMORY_SIZES) => opcode.is_call(),
        Some(VIRTUAL_TABLES) => true,
        _ => false,
    };
    // The name, the kind and the total come before the pairs.
    let in_pairs = node.elements().len().saturating_sub(3);
    suits_opcode && in_pairs > 0 && in_pairs.is_multiple_of(2)
}

/// Checks what an attached node holds. The answer depends on nothing but the name and the node.
fn check_content(module: &Module, name: &[u8], attached: Metadata, node: Node<'_>) -> Result<()> {
    match name {
        b"tbaa" => tbaa::check_tag(module, node),
        b"range" => check_ranges(
            module,
            node,
            module.integer_type_in(node.element(0)).unwrap_or(Type::I32),
            false,
        ),
        b"noalias.addrspace" => check_ranges(module, node, Type::I32, false),
        b"alias.scope" | b"noalias" => check_scope_list(module, node),
        _ => {
            let Some((has_form, wanted)) = required_form(name) else {
                return Ok(());
            };
            require!(
                has_form(module, node),
                InvalidMetadata,
                "{attached} is malformed as !{name}",
                "!{name} takes {wanted}",
                attached = module.display(attached),
                name = BStr::new(name)
            );
            Ok(())
        }
    }
}

/// A test of a node.
type Form = fn(&Module, Node<'_>) -> bool;

/// The form that an attachment's node must have, and that form in words.
fn required_form(name: &[u8]) -> Option<(Form, &'static str)> {
    Some(match name {
        b"nonnull" | b"nofree" => (|_, node| node.elements().len() == 0, "the empty node `!{}`"),
        b"align" => (is_alignment, "one i64 that is a power of two"),
        b"dereferenceable" | b"dereferenceable_or_null" => (is_one_i64, "one i64"),
        b"fpmath" => (is_accuracy, "one positive float"),
        b"llvm.access.group" => (
            is_access_group_or_list,
            "a `distinct !{}`, or a list of them",
        ),
        b"callsite" => (is_call_stack, "one or more integers"),
        b"memprof" => (
            is_memory_profile,
            "one or more pairs of a call stack and a string",
        ),
        b"callee_type" => (
            is_callee_type_list,
            "a list of `!{i64 0, !\"name.generalized\"}`",
        ),
        b"annotation" => (
            is_annotation_list,
            "one or more strings, or tuples of strings",
        ),
        b"mmra" => (
            is_relaxation_tag_or_list,
            "a pair of strings, or a list of such pairs",
        ),
        b"captures" => (
            is_capture_list,
            "strings such as \"address\" and \"provenance\"",
        ),
        b"alloc_token" => (is_allocation_token, "a string and an integer"),
        _ => return None,
    })
}

fn is_tuple_of_form(module: &Module, element: Element, form: Form) -> bool {
    module
        .tuple_in(element)
        .is_some_and(|tuple| form(module, tuple))
}

fn is_list_of(module: &Module, node: Node<'_>, form: Form) -> bool {
    elements(node).all(|element| is_tuple_of_form(module, element, form))
}

fn holds_only_strings(module: &Module, node: Node<'_>) -> bool {
    elements(node).all(|element| module.string_in(element).is_some())
}

fn is_one_i64(module: &Module, node: Node<'_>) -> bool {
    node.elements().len() == 1 && module.integer_type_in(node.element(0)) == Some(Type::I64)
}

fn is_alignment(module: &Module, node: Node<'_>) -> bool {
    is_one_i64(module, node)
        && module
            .integer_in(node.element(0))
            .is_some_and(|bytes| check_alignment(bytes as u64).is_ok())
}

/// The error that an operation may have, in units of the last place.
fn is_accuracy(module: &Module, node: Node<'_>) -> bool {
    let value = node.element(0).and_then(|first| module.as_value(first));
    let ulps = value
        .filter(|&value| module.type_of(value) == Type::FLOAT)
        .and_then(|value| module.as_float(value));
    node.elements().len() == 1 && ulps.is_some_and(|ulps| ulps > 0.0 && ulps.is_finite())
}

fn is_access_group_or_list(module: &Module, node: Node<'_>) -> bool {
    let is_group: Form = |_, group| group.is_distinct() && group.elements().len() == 0;
    is_group(module, node) || is_list_of(module, node, is_group)
}

fn is_call_stack(module: &Module, node: Node<'_>) -> bool {
    node.elements().len() > 0 && elements(node).all(|frame| module.integer_in(frame).is_some())
}

fn is_memory_profile(module: &Module, node: Node<'_>) -> bool {
    let is_entry: Form = |module, entry| {
        is_tuple_of_form(module, entry.element(0), is_call_stack)
            && module.string_in(entry.element(1)).is_some()
    };
    node.elements().len() > 0 && is_list_of(module, node, is_entry)
}

fn is_callee_type_list(module: &Module, node: Node<'_>) -> bool {
    is_list_of(module, node, |module, ty| {
        ty.elements().len() == 2
            && module.integer_in(ty.element(0)) == Some(0)
            && module
                .string_in(ty.element(1))
                .is_some_and(|name| name.ends_with(b".generalized"))
    })
}

fn is_annotation_list(module: &Module, node: Node<'_>) -> bool {
    let is_annotation = |element| {
        module.string_in(element).is_some() || is_tuple_of_form(module, element, holds_only_strings)
    };
    node.elements().len() > 0 && elements(node).all(is_annotation)
}

/// The tags of a memory model relaxation annotation.
fn is_relaxation_tag_or_list(module: &Module, node: Node<'_>) -> bool {
    let is_tag: Form = |module, tag| tag.elements().len() == 2 && holds_only_strings(module, tag);
    node.kind() == NodeKind::Tuple && (is_tag(module, node) || is_list_of(module, node, is_tag))
}

fn is_capture_list(module: &Module, node: Node<'_>) -> bool {
    let is_component = |word: &BStr| {
        matches!(
            &**word,
            b"address" | b"address_is_null" | b"provenance" | b"read_provenance"
        )
    };
    node.elements().len() > 0
        && elements(node).all(|word| module.string_in(word).is_some_and(is_component))
}

fn is_allocation_token(module: &Module, node: Node<'_>) -> bool {
    node.elements().len() == 2
        && module.string_in(node.element(0)).is_some()
        && module.integer_in(node.element(1)).is_some()
}

pub(super) fn check_scope_list(module: &Module, list: Node<'_>) -> Result<()> {
    // A scope and a domain each start with a name or themselves, and may end with a description.
    let part = |metadata: Option<Metadata>, fixed: usize| {
        module.tuple_in(metadata).filter(|node| {
            let count = node.elements().len();
            (node.element(0) == metadata || module.string_in(node.element(0)).is_some())
                && (count == fixed
                    || count == fixed + 1 && module.string_in(node.element(fixed)).is_some())
        })
    };
    require!(
        elements(list).all(|scope| part(scope, 2)
            .and_then(|scope| part(scope.element(1), 1))
            .is_some()),
        InvalidMetadata,
        "a list of alias scopes is malformed",
        "list scopes of the form `!1 = distinct !{{!1, !0}}`, each in a domain `!0 = distinct !{{!0}}`"
    );
    Ok(())
}

/// Checks pairs of bounds. Each pair is the first value inside and the first outside, and may wrap
/// round.
pub(super) fn check_ranges(
    module: &Module,
    node: Node<'_>,
    ty: Type,
    may_be_full: bool,
) -> Result<()> {
    let bound = |element: Element| {
        let value = module
            .as_value(element?)
            .filter(|&value| module.type_of(value) == ty)?;
        match module.constant(value)? {
            Constant::Int(number) => Some(BigInt::from(number)),
            Constant::WideInt(bytes) => Some(BigInt::from_signed_bytes_le(bytes)),
            _ => None,
        }
    };
    let bounds: Option<Vec<BigInt>> = elements(node).map(bound).collect();
    require!(
        let Some((ranges @ [first, ..], [])) = bounds.as_deref().map(<[BigInt]>::as_chunks::<2>),
        InvalidMetadata, "a range is not made of pairs of {ty}", "give a lower and an upper bound for each range",
        ty = module.display_type(ty)
    );
    require!(
        ranges
            .iter()
            .all(|[low, high]| low != high || may_be_full && *low == BigInt::from(-1)),
        InvalidMetadata,
        "a range has equal bounds",
        "remove it; the upper bound is the first value outside"
    );
    // Only the last range can wrap round, and then it must stop short of the first.
    let is_below = |[low, high]: &[BigInt; 2], [next, _]: &[BigInt; 2]| low < high && high < next;
    require!(
        ranges.is_sorted_by(is_below)
            && ranges[1..]
                .last()
                .is_none_or(|[low, high]| low < high || *high < first[0]),
        InvalidMetadata,
        "ranges overlap, touch or are out of order",
        "sort them by signed lower bound, and merge neighbours"
    );
    Ok(())
}

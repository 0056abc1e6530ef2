//! Metadata attached to instructions, apart from `!dbg`.

use super::body::Context;
use super::module_metadata::elements;
use super::{require, tbaa};
use crate::Opcode::{self, *};
use crate::diagnostic::{Result, Site};
use crate::{Constant, Function, Inst, Metadata, Module, Node, NodeKind, Type};
use num_bigint::BigInt;

const MEMORY: &[Opcode] = &[Load, Store, Call, Invoke, CallBr, AtomicRmw, CmpXchg, VaArg];
const CALLS: &[Opcode] = &[Call, Invoke, CallBr];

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
    let (opcodes, needs_pointer): (&[Opcode], bool) = match name {
        b"tbaa" => (&[Load, Store, Call, AtomicRmw, CmpXchg, VaArg], false),
        b"nonnull" | b"align" => (&[Load], true),
        b"dereferenceable" | b"dereferenceable_or_null" => (&[Load, IntToPtr], true),
        b"nofree" => (&[IntToPtr], true),
        b"captures" => (&[Store], true),
        b"range" => (&[Load, Call, Invoke], false),
        b"invariant.group" => (&[Load, Store], false),
        b"noalias.addrspace" => (MEMORY, false),
        b"memprof" | b"callsite" | b"callee_type" | b"alloc_token" => (CALLS, false),
        b"mmra" => (
            &[Load, Store, Call, Invoke, AtomicRmw, CmpXchg, Fence],
            false,
        ),
        b"DIAssignID" => {
            require!(
                matches!(opcode, Alloca | Store | Call) && node.kind() == NodeKind::AssignId,
                DebugInfo,
                "this `{opcode}` has a !DIAssignID that does not suit it",
                "attach a `distinct !DIAssignID()`, and only to an alloca, a store or a call that writes memory"
            );
            return Ok(());
        }
        b"prof" => return check_profile(module, node, opcode, f.targets(inst).count()),
        b"fpmath" => {
            require!(
                crate::model::typing::holds_only_floats(module, ty) && opcode != Store,
                InvalidMetadata,
                "!fpmath is on a `{opcode}` with no floating-point result",
                "remove it"
            );
            return Ok(());
        }
        _ => return Ok(()),
    };
    let name = bstr::BStr::new(name);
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
    let scalar = module.scalar_type(ty);
    require!(
        name != "range"
            || module
                .integer_in(node.element(0))
                .is_none_or(|bound| bound.0 == scalar),
        InvalidMetadata,
        "the bounds of !range are not of the type of the value, {scalar}",
        "give the bounds that type",
        scalar = module.display_type(scalar)
    );
    Ok(())
}

fn check_profile(module: &Module, node: Node<'_>, opcode: Opcode, successors: usize) -> Result<()> {
    let weights = match opcode {
        Br | Switch | IndirectBr | CallBr => successors..=successors,
        Invoke => 1..=2,
        Call => 1..=1,
        Select => 2..=2,
        _ => 0..=0,
    };
    let after = |skipped| elements(node).skip(skipped);
    let are_integers = |skipped| after(skipped).all(|number| module.integer_in(number).is_some());
    let (fits, help) = match module.string_in(node.element(0)).map(|kind| &**kind) {
        Some(b"branch_weights") => {
            let skipped = 1 + usize::from(
                module
                    .string_in(node.element(1))
                    .is_some_and(|origin| origin == "expected"),
            );
            let fits = *weights.end() > 0
                && weights.contains(&after(skipped).len())
                && are_integers(skipped);
            (fits, "give one integer weight for each way that it can go")
        }
        Some(b"unknown") => {
            let names_pass = after(1).len() == 1
                && module
                    .string_in(node.element(1))
                    .is_some_and(|pass| !pass.is_empty());
            (
                *weights.end() > 0 && names_pass,
                "follow \"unknown\" with the name of a pass, on an instruction that can have weights",
            )
        }
        Some(b"VP") => {
            let is_on_call = opcode.is_call()
                || module
                    .integer_in(node.element(1))
                    .is_some_and(|kind| kind.1 == 2);
            let has_kind = module
                .integer_in(node.element(1))
                .is_some_and(|kind| (0..=2).contains(&kind.1));
            (
                has_kind && is_on_call && after(1).len() >= 4 && after(1).len() % 2 == 0,
                "follow \"VP\" with a kind, a total, and pairs of value and count",
            )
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

/// Checks what an attached node holds. The answer depends on nothing but the name and the node.
fn check_content(module: &Module, name: &[u8], attached: Metadata, node: Node<'_>) -> Result<()> {
    let count = node.elements().len();
    let first = node.element(0);
    let all = |node: Node<'_>, fits: &dyn Fn(Option<Metadata>) -> bool| elements(node).all(fits);
    let is_string = |element| module.string_in(element).is_some();
    let is_integer = |element| module.integer_in(element).is_some();
    let tuple_where =
        |element, fits: &dyn Fn(Node<'_>) -> bool| module.tuple_in(element).is_some_and(fits);
    let is_stack = |stack: Node<'_>| stack.elements().len() > 0 && all(stack, &is_integer);
    let is_group = |group: Node<'_>| group.is_distinct() && group.elements().len() == 0;
    let is_string_pair = |pair: Node<'_>| pair.elements().len() == 2 && all(pair, &is_string);
    let only_i64 = module
        .integer_in(first)
        .filter(|number| count == 1 && number.0 == Type::I64)
        .map(|number| number.1 as u64);
    let (fits, wanted) = match name {
        b"tbaa" => return tbaa::check_tag(module, node),
        b"range" | b"noalias.addrspace" => {
            let stated = module.integer_in(first).filter(|_| name == b"range");
            return check_ranges(
                module,
                node,
                stated.map_or(Type::I32, |bound| bound.0),
                false,
            );
        }
        b"alias.scope" | b"noalias" => return check_scope_list(module, node),
        b"nonnull" | b"nofree" => (count == 0, "the empty node `!{}`"),
        b"align" => (
            only_i64.is_some_and(|bytes| super::check_alignment(bytes).is_ok()),
            "one i64 that is a power of two",
        ),
        b"dereferenceable" | b"dereferenceable_or_null" => (only_i64.is_some(), "one i64"),
        b"fpmath" => {
            let accuracy = first
                .and_then(|first| module.as_value(first))
                .filter(|&value| module.type_of(value) == Type::FLOAT);
            let accuracy = accuracy.and_then(|value| module.as_float(value));
            (
                count == 1 && accuracy.is_some_and(|ulps| ulps > 0.0 && ulps.is_finite()),
                "one positive float",
            )
        }
        b"llvm.access.group" => (
            is_group(node) || all(node, &|group| tuple_where(group, &is_group)),
            "a `distinct !{}`, or a list of them",
        ),
        b"callsite" => (is_stack(node), "one or more integers"),
        b"memprof" => {
            let is_block = |block: Node<'_>| {
                tuple_where(block.element(0), &is_stack) && is_string(block.element(1))
            };
            (
                count > 0 && all(node, &|block| tuple_where(block, &is_block)),
                "one or more pairs of a call stack and a string",
            )
        }
        b"callee_type" => {
            let is_generalized = |ty: Node<'_>| {
                matches!(
                    (ty.elements().len(), module.integer_in(ty.element(0))),
                    (2, Some((_, 0)))
                ) && module
                    .string_in(ty.element(1))
                    .is_some_and(|name| name.ends_with(b".generalized"))
            };
            (
                all(node, &|ty| tuple_where(ty, &is_generalized)),
                "a list of `!{i64 0, !\"name.generalized\"}`",
            )
        }
        b"annotation" => {
            let is_note =
                |note| is_string(note) || tuple_where(note, &|words| all(words, &is_string));
            (
                count > 0 && all(node, &is_note),
                "one or more strings, or tuples of strings",
            )
        }
        b"mmra" => {
            let fits = is_string_pair(node) || all(node, &|tag| tuple_where(tag, &is_string_pair));
            (
                node.kind() == NodeKind::Tuple && fits,
                "a pair of strings, or a list of such pairs",
            )
        }
        b"captures" => {
            let is_component = |word: &bstr::BStr| {
                matches!(
                    &**word,
                    b"address" | b"address_is_null" | b"provenance" | b"read_provenance"
                )
            };
            (
                count > 0
                    && all(node, &|word| {
                        module.string_in(word).is_some_and(is_component)
                    }),
                "strings such as \"address\" and \"provenance\"",
            )
        }
        b"alloc_token" => (
            count == 2 && is_string(first) && is_integer(node.element(1)),
            "a string and an integer",
        ),
        _ => return Ok(()),
    };
    require!(
        fits,
        InvalidMetadata,
        "{attached} is malformed as !{name}",
        "!{name} takes {wanted}",
        attached = module.display(attached),
        name = bstr::BStr::new(name)
    );
    Ok(())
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

/// Checks pairs of bounds. Each pair is the first value inside and the first outside, and may wrap round.
pub(super) fn check_ranges(
    module: &Module,
    node: Node<'_>,
    ty: Type,
    may_be_full: bool,
) -> Result<()> {
    let bound = |element: Option<Metadata>| match module.constant(
        module
            .as_value(element?)
            .filter(|&value| module.type_of(value) == ty)?,
    )? {
        Constant::Int(number) => Some(BigInt::from(number)),
        Constant::WideInt(bytes) => Some(BigInt::from_signed_bytes_le(bytes)),
        _ => None,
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
    let are_apart = |pair: &[[BigInt; 2]]| pair[0][0] < pair[0][1] && pair[0][1] < pair[1][0];
    require!(
        ranges.windows(2).all(are_apart)
            && ranges[1..]
                .last()
                .is_none_or(|[low, high]| low < high || *high < first[0]),
        InvalidMetadata,
        "ranges overlap, touch or are out of order",
        "sort them by signed lower bound, and merge neighbours"
    );
    Ok(())
}

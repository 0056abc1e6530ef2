//! `DIExpression`: its operations, and the fragment of a variable that it describes.

use crate::diagnostic::Result;
use crate::verify::{fail, require};
use crate::{Field, Metadata, Module, Node, NodeKind};

const FRAGMENT: u64 = 0x1000;
pub(super) const ENTRY_VALUE: u64 = 0x1003;
const ARGUMENT: u64 = 0x1005;
const STACK_VALUE: u64 = 0x9f;
const SWAP: u64 = 0x16;

/// How many numbers follow an operation that LLVM allows in IR.
fn argument_count(operation: u64) -> Option<usize> {
    Some(match operation {
        // fragment, convert, the two extract_bits, bregx
        FRAGMENT | 0x1001 | 0x1006 | 0x1007 | 0x92 => 2,
        // tag_offset, constu, consts, plus_uconst, breg0 to breg31, regx, deref_size
        ENTRY_VALUE | ARGUMENT | 0x1002 | 0x10 | 0x11 | 0x23 | 0x70..=0x90 | 0x94 => 1,
        // implicit_pointer, deref, dup, drop, over, swap to plus, the shifts and xor, the comparisons, lit0 to reg31,
        // push_object_address
        STACK_VALUE
        | 0x1004
        | 0x06
        | 0x12..=0x14
        | SWAP..=0x22
        | 0x24..=0x27
        | 0x29..=0x2e
        | 0x30..=0x6f
        | 0x97 => 0,
        _ => return None,
    })
}

fn number(expression: Node<'_>, at: usize) -> Option<u64> {
    expression
        .elements()
        .nth(at)?
        .as_int()
        .map(|number| number as u64)
}

/// The position and code of each operation, up to and including the first that is not known.
pub(super) fn operations(expression: Node<'_>) -> impl Iterator<Item = (usize, u64)> {
    let mut numbers = expression
        .elements()
        .map(|element| element.as_int().unwrap_or(0) as u64)
        .enumerate();
    let mut arguments = Some(0);
    std::iter::from_fn(move || {
        let operation = numbers.nth(arguments?)?;
        arguments = argument_count(operation.1);
        Some(operation)
    })
}

pub(super) fn check(expression: Node<'_>) -> Result<()> {
    let length = expression.elements().len();
    for (at, operation) in operations(expression) {
        require!(
            let Some(end) = argument_count(operation).map(|count| at + 1 + count).filter(|&end| end <= length),
            DebugInfo, "element {place} of a !DIExpression is not an operation that IR allows, or lacks its arguments",
            "remove it, or add its arguments", place = at + 1
        );
        let problem = match operation {
            FRAGMENT if end < length => "DW_OP_LLVM_fragment must come last",
            STACK_VALUE if number(expression, end).is_some_and(|next| next != FRAGMENT) => {
                "only DW_OP_LLVM_fragment may follow DW_OP_stack_value"
            }
            SWAP if length == 1 => "DW_OP_swap needs two values",
            ENTRY_VALUE
                if number(expression, at + 1) != Some(1)
                    || at != 0 && (at, number(expression, 0)) != (2, Some(ARGUMENT)) =>
            {
                "DW_OP_LLVM_entry_value must come first, and cover one operation"
            }
            _ => continue,
        };
        fail!(DebugInfo, "a !DIExpression is malformed", "{problem}");
    }
    Ok(())
}

/// Checks that a fragment is a proper part of its variable.
pub(super) fn check_fragment(
    module: &Module,
    variable: Metadata,
    expression: Metadata,
) -> Result<()> {
    let (Some(variable), Some(expression)) = (module.as_node(variable), module.as_node(expression))
    else {
        return Ok(());
    };
    let Some((at, _)) = operations(expression).find(|operation| operation.1 == FRAGMENT) else {
        return Ok(());
    };
    let (Some(start), Some(bits)) = (number(expression, at + 1), number(expression, at + 2)) else {
        return Ok(());
    };
    const ARTIFICIAL: i128 = 0x40;
    if variable
        .int(Field::Flags)
        .is_some_and(|flags| flags & ARTIFICIAL != 0)
    {
        return Ok(());
    }
    // A typedef or qualifier has the size of what it wraps. The bound on steps stands in for a test for cycles.
    let ty = |node: Node<'_>, field| node.reference(field);
    let first = ty(variable, Field::Type).and_then(|ty| module.as_node(ty));
    let types = std::iter::successors(first, |&outer| {
        module
            .as_node(ty(outer, Field::BaseType).filter(|_| outer.kind() == NodeKind::DerivedType)?)
    });
    let Some(size) = types
        .take(100)
        .find_map(|ty| ty.int(Field::Size).filter(|&size| size != 0))
    else {
        return Ok(());
    };
    require!(
        i128::from(start) + i128::from(bits) <= size && i128::from(bits) != size,
        DebugInfo,
        "a fragment of {bits} bits at bit {start} is not a proper part of its variable, which has {size}",
        "keep the fragment inside the variable; for the whole of it, leave DW_OP_LLVM_fragment out"
    );
    Ok(())
}

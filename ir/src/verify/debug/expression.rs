//! `DIExpression`: its operations, and the fragment of a variable that it describes.

use crate::diagnostic::Result;
use crate::verify::{fail, require};
use crate::{Field, Metadata, Module, Node, NodeKind};

// The DWARF operations, without `DW_OP_`. Those from 0x1000 are LLVM's own.
const DEREF: u64 = 0x06;
const CONSTU: u64 = 0x10;
const CONSTS: u64 = 0x11;
const DUP: u64 = 0x12;
const OVER: u64 = 0x14;
const SWAP: u64 = 0x16;
const PLUS: u64 = 0x22;
const PLUS_UCONST: u64 = 0x23;
const SHL: u64 = 0x24;
const XOR: u64 = 0x27;
const EQ: u64 = 0x29;
const NE: u64 = 0x2e;
const LIT0: u64 = 0x30;
const REG31: u64 = 0x6f;
const BREG0: u64 = 0x70;
const REGX: u64 = 0x90;
const BREGX: u64 = 0x92;
const DEREF_SIZE: u64 = 0x94;
const PUSH_OBJECT_ADDRESS: u64 = 0x97;
const STACK_VALUE: u64 = 0x9f;
const FRAGMENT: u64 = 0x1000;
const CONVERT: u64 = 0x1001;
const TAG_OFFSET: u64 = 0x1002;
const ENTRY_VALUE: u64 = 0x1003;
const IMPLICIT_POINTER: u64 = 0x1004;
const ARGUMENT: u64 = 0x1005;
const EXTRACT_BITS_SEXT: u64 = 0x1006;
const EXTRACT_BITS_ZEXT: u64 = 0x1007;

/// How many numbers follow an operation that LLVM allows in IR.
fn argument_count(operation: u64) -> Option<usize> {
    Some(match operation {
        FRAGMENT | CONVERT | EXTRACT_BITS_SEXT | EXTRACT_BITS_ZEXT | BREGX => 2,
        ENTRY_VALUE | ARGUMENT | TAG_OFFSET | CONSTU | CONSTS | PLUS_UCONST | DEREF_SIZE => 1,
        BREG0..=REGX => 1,
        STACK_VALUE | IMPLICIT_POINTER | DEREF | PUSH_OBJECT_ADDRESS => 0,
        DUP..=OVER | SWAP..=PLUS | SHL..=XOR | EQ..=NE | LIT0..=REG31 => 0,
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
fn operations(expression: Node<'_>) -> impl Iterator<Item = (usize, u64)> {
    let mut numbers = expression
        .elements()
        .map(|element| element.as_int().unwrap_or(0) as u64)
        .enumerate();
    let mut arguments = Some(0);
    std::iter::from_fn(move || {
        // This steps over the arguments of the operation before.
        let (at, operation) = numbers.nth(arguments?)?;
        arguments = argument_count(operation);
        Some((at, operation))
    })
}

pub(super) fn has_entry_value(expression: Node<'_>) -> bool {
    operations(expression).any(|(_, operation)| operation == ENTRY_VALUE)
}

/// Only a `DW_OP_LLVM_arg` may come before an entry value, which must cover one operation.
fn is_valid_entry_value(expression: Node<'_>, at: usize) -> bool {
    let is_first = at == 0 || at == 2 && number(expression, 0) == Some(ARGUMENT);
    is_first && number(expression, at + 1) == Some(1)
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
            ENTRY_VALUE if !is_valid_entry_value(expression, at) => {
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
    let Some((at, _)) = operations(expression).find(|&(_, operation)| operation == FRAGMENT) else {
        return Ok(());
    };
    let (Some(start), Some(bits)) = (number(expression, at + 1), number(expression, at + 2)) else {
        return Ok(());
    };
    // The members of an anonymous union are artificial variables, which may be smaller than their
    // storage.
    const ARTIFICIAL: i128 = 0x40;
    if variable
        .int(Field::Flags)
        .is_some_and(|flags| flags & ARTIFICIAL != 0)
    {
        return Ok(());
    }
    let Some(size) = size_of_variable(module, variable) else {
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

/// In bits. A typedef or qualifier has the size of what it wraps.
fn size_of_variable(module: &Module, variable: Node<'_>) -> Option<i128> {
    // The bound stands in for a test for cycles.
    const DEEPEST: usize = 100;
    let wrapped = |outer: &Node<'_>| {
        let base = outer
            .reference(Field::BaseType)
            .filter(|_| outer.kind() == NodeKind::DerivedType)?;
        module.as_node(base)
    };
    let types = std::iter::successors(module.as_node(variable.reference(Field::Type)?), wrapped);
    types
        .take(DEEPEST)
        .find_map(|ty| ty.int(Field::Size).filter(|&size| size != 0))
}

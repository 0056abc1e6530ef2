//! Tags for type-based alias analysis: `!tbaa !{base type, access type, offset}`.
//!
//! ```llvm
//! !0 = !{!"root"}
//! !1 = !{!"int", !0, i64 0}                  ; a scalar type, with its parent
//! !2 = !{!"pair", !1, i64 0, !1, i64 4}      ; a struct type, with each field's type and offset
//! !3 = !{!2, !1, i64 4}                      ; a tag: the int at offset 4 of a pair
//! ```
//!
//! A tag is valid if going down from its base type, field by field, leads to its access type. There
//! is a second format, in which a type is `!{parent, size, name, ...}`, and each field and tag has
//! a size too.

use super::elements::{Element, elements};
use super::require;
use crate::diagnostic::Result;
use crate::{Module, Node, Set, Type};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Plain,
    WithSizes,
}

struct Member {
    ty: Element,
    offset: i64,
}

pub(super) fn check_tag(module: &Module, tag: Node<'_>) -> Result<()> {
    let count = tag.elements().len();
    // LLVM upgrades a bare type node to a tag as it reads it.
    if count > 0 && (count < 3 || module.tuple_in(tag.element(0)).is_none()) {
        return Ok(());
    }
    require!(
        let (Some(access), Some(offset)) = (module.tuple_in(tag.element(1)), module.integer_in(tag.element(2))),
        InvalidMetadata, "a !tbaa tag is malformed", "write it as `!{{base type, access type, i64 offset}}`"
    );
    let starts_with_parent =
        access.elements().len() >= 3 && module.tuple_in(access.element(0)).is_some();
    let format = if starts_with_parent {
        Format::WithSizes
    } else {
        Format::Plain
    };
    require!(
        has_valid_ending(module, tag, format),
        InvalidMetadata,
        "a !tbaa tag has the wrong operands after its offset",
        "end it there, or add `i64 1` for constant memory"
    );
    require!(
        format == Format::WithSizes || is_scalar_type(module, tag.element(1)),
        InvalidMetadata,
        "the access type of a !tbaa tag is not a scalar type",
        "write it as `!{{!\"name\", parent, i64 0}}`, with parents that lead to a root"
    );
    check_path(module, tag, access, offset, format)
}

/// After the offset come the size, if the format has one, and perhaps a flag for constant memory.
fn has_valid_ending(module: &Module, tag: Node<'_>, format: Format) -> bool {
    let flag_position = if format == Format::WithSizes { 4 } else { 3 };
    let flag = tag.element(flag_position);
    // `i1 1` reads as -1.
    let is_flag =
        |number| matches!(number, 0 | 1) || module.integer_type_in(flag) == Some(Type::I1);
    (flag_position..=flag_position + 1).contains(&tag.elements().len())
        && elements(tag)
            .skip(3)
            .all(|number| module.integer_in(number).is_some())
        && module.integer_in(flag).is_none_or(is_flag)
}

/// Goes from the base type down to a root, always into the field that holds the offset.
fn check_path(
    module: &Module,
    tag: Node<'_>,
    access: Node<'_>,
    mut offset: i64,
    format: Format,
) -> Result<()> {
    let mut current = tag.element(0);
    let mut path = Set::default();
    let mut has_met_access = false;
    while let Some(node) = module
        .tuple_in(current)
        .filter(|&node| !is_root(module, node))
    {
        require!(
            path.insert(current),
            InvalidMetadata,
            "a !tbaa type contains itself",
            "break the cycle"
        );
        require!(
            let Some(members) = members(module, current, format),
            InvalidMetadata, "a type in a !tbaa tag is malformed",
            "after its name, list each field's type and offset, with offsets that do not fall"
        );
        // Parsed nodes are not merged, so two may be equal without being one.
        let is_access = current == tag.element(1) || node.elements().eq(access.elements());
        require!(
            offset == 0 || !is_access && !is_scalar_type(module, current),
            InvalidMetadata,
            "a !tbaa tag points {offset} bytes into a scalar",
            "give the offset of a field"
        );
        has_met_access |= is_access;
        if is_access && format == Format::WithSizes {
            break;
        }
        if members.is_empty() {
            current = node.element(if format == Format::WithSizes { 0 } else { 1 });
        } else if let Some(member) = members.iter().rfind(|member| member.offset <= offset) {
            current = member.ty;
            offset = offset.wrapping_sub(member.offset);
        } else {
            break;
        }
    }
    require!(
        has_met_access,
        InvalidMetadata,
        "the base type of a !tbaa tag does not have the access type at that offset",
        "correct the offset or the access type"
    );
    Ok(())
}

fn is_root(module: &Module, node: Node<'_>) -> bool {
    let count = node.elements().len();
    count < 2 || count == 2 && module.tuple_in(node.element(1)).is_none()
}

/// Whether a type is a chain of names and parents, each at offset zero, that ends in a root.
fn is_scalar_type(module: &Module, mut current: Element) -> bool {
    let mut seen = Set::default();
    while let Some(node) = module.tuple_in(current).filter(|_| seen.insert(current)) {
        let is_at_zero = match node.elements().len() {
            0 | 1 => return seen.len() > 1,
            2 => true,
            3 => module.integer_in(node.element(2)) == Some(0),
            _ => false,
        };
        if !is_at_zero || module.string_in(node.element(0)).is_none() {
            return false;
        }
        current = node.element(1);
    }
    false
}

/// The fields of a type, if it is well formed.
fn members(module: &Module, ty: Element, format: Format) -> Option<Vec<Member>> {
    let node = module.tuple_in(ty)?;
    let count = node.elements().len();
    if count == 2 {
        return is_scalar_type(module, ty).then(Vec::new);
    }
    let (head_length, member_length, has_head) = match format {
        Format::WithSizes => (3, 3, module.integer_in(node.element(1)).is_some()),
        Format::Plain => (1, 2, module.string_in(node.element(0)).is_some()),
    };
    let member = |start: usize| {
        module.tuple_in(node.element(start))?;
        module.integer_in(node.element(start + member_length - 1))?;
        Some(Member {
            ty: node.element(start),
            offset: module.integer_in(node.element(start + 1))?,
        })
    };
    let members: Vec<_> = (head_length..count)
        .step_by(member_length)
        .map(member)
        .collect::<Option<_>>()?;
    (has_head && members.is_sorted_by_key(|member| member.offset as u64)).then_some(members)
}

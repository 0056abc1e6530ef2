//! Type-based alias analysis tags: `!tbaa !{base type, access type, offset}`.

use super::module_metadata::elements;
use super::require;
use crate::diagnostic::Result;
use crate::{Metadata, Module, Node, Set};

/// Checks a tag, and the path from its base type down to its access type.
pub(super) fn check_tag(module: &Module, tag: Node<'_>) -> Result<()> {
    let count = tag.elements().len();
    // LLVM upgrades a bare type node to a tag as it reads it.
    if count > 0 && (count < 3 || module.tuple_in(tag.element(0)).is_none()) {
        return Ok(());
    }
    require!(
        let (Some(_), Some(access), Some((_, offset))) =
            (module.tuple_in(tag.element(0)), module.tuple_in(tag.element(1)), module.integer_in(tag.element(2))),
        InvalidMetadata, "a !tbaa tag is malformed", "write it as `!{{base type, access type, i64 offset}}`"
    );
    // In the format with sizes a type starts with its parent; otherwise with its name.
    let has_sizes = access.elements().len() >= 3 && module.tuple_in(access.element(0)).is_some();
    let fixed = 3 + usize::from(has_sizes);
    require!(
        (fixed..=fixed + 1).contains(&count)
            && elements(tag)
                .skip(3)
                .all(|number| module.integer_in(number).is_some())
            && module
                .integer_in(tag.element(fixed))
                .is_none_or(|(ty, flag)| ty == crate::Type::I1 || matches!(flag, 0 | 1)),
        InvalidMetadata,
        "a !tbaa tag has the wrong operands after its offset",
        "end it there, or add `i64 1` for constant memory"
    );
    require!(
        has_sizes || is_scalar_type(module, tag.element(1)),
        InvalidMetadata,
        "the access type of a !tbaa tag is not a scalar type",
        "write it as `!{{!\"name\", parent, i64 0}}`, with parents that lead to a root"
    );
    let mut current = tag.element(0);
    let mut offset = offset;
    let mut path = Set::default();
    let mut met_access = false;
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
            let Some(fields) = fields(module, current, has_sizes),
            InvalidMetadata, "a type in a !tbaa tag is malformed",
            "after its name, list each field's type and offset, with offsets that do not fall"
        );
        let is_access = current == tag.element(1) || node.elements().eq(access.elements());
        require!(
            offset == 0 || !is_access && !is_scalar_type(module, current),
            InvalidMetadata,
            "a !tbaa tag points {offset} bytes into a scalar",
            "give the offset of a field"
        );
        met_access |= is_access;
        if has_sizes && is_access {
            break;
        }
        let parent = (fields.is_empty()).then(|| (node.element(usize::from(!has_sizes)), 0));
        let Some((field, start)) = fields
            .into_iter()
            .rfind(|field| field.1 <= offset)
            .or(parent)
        else {
            break;
        };
        current = field;
        offset = offset.wrapping_sub(start);
    }
    require!(
        met_access,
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

fn is_scalar_type(module: &Module, mut current: Option<Metadata>) -> bool {
    let mut seen = Set::default();
    while let Some(node) = module.tuple_in(current).filter(|_| seen.insert(current)) {
        let count = node.elements().len();
        if count < 2 {
            return seen.len() > 1;
        }
        let is_at_zero =
            count == 2 || count == 3 && matches!(module.integer_in(node.element(2)), Some((_, 0)));
        if !is_at_zero || module.string_in(node.element(0)).is_none() {
            break;
        }
        current = node.element(1);
    }
    false
}

/// The type and offset of each field of a well-formed type.
fn fields(
    module: &Module,
    ty: Option<Metadata>,
    has_sizes: bool,
) -> Option<Vec<(Option<Metadata>, i64)>> {
    let node = module.tuple_in(ty)?;
    let count = node.elements().len();
    if count == 2 {
        return is_scalar_type(module, ty).then(Vec::new);
    }
    let (first, step) = if has_sizes { (3, 3) } else { (1, 2) };
    let has_head = if has_sizes {
        module.integer_in(node.element(1)).is_some()
    } else {
        module.string_in(node.element(0)).is_some()
    };
    let field = |at: usize| {
        module.tuple_in(node.element(at))?;
        module.integer_in(node.element(at + step - 1))?;
        Some((node.element(at), module.integer_in(node.element(at + 1))?.1))
    };
    let fields: Vec<_> = (first..count)
        .step_by(step)
        .map(field)
        .collect::<Option<_>>()?;
    (has_head && fields.is_sorted_by_key(|field| field.1 as u64)).then_some(fields)
}

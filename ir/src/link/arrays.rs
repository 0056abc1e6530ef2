//! Arrays with `appending` linkage, such as `@llvm.global_ctors`: our elements, and then theirs.

use crate::diagnostic::Result;
use crate::edit::translate::{direct_parts, with_parts};
use crate::{Constant, Global, GlobalInfo, GlobalText, Map, Module, Type, TypeKind, Value};

/// The lists that only keep their elements from being dropped.
pub(super) const USED_LISTS: [&[u8]; 2] = [b"llvm.used", b"llvm.compiler.used"];

/// The arrays that have grown. Constants are never freed, so each array is made once, at the end.
#[derive(Default)]
pub(super) struct Arrays(Map<Global, Vec<Value>>);

impl Arrays {
    /// All the elements that an array of ours has by now.
    pub fn elements_mut(&mut self, module: &Module, array: Global) -> &mut Vec<Value> {
        let stored = || elements(module, module.global(array));
        self.0.entry(array).or_insert_with(stored)
    }

    /// Gives each array its elements, and so a new type.
    pub fn write(&mut self, module: &mut Module) -> Result<()> {
        for (array, elements) in self.0.drain(..) {
            let Some(element) = element_type(module, module.global(array)) else {
                continue;
            };
            let ty = module.array_type(element, elements.len() as u64)?;
            let initializer = match elements[..] {
                [] => module.zero(ty),
                _ => module.aggregate(ty, &elements)?,
            };
            let slot = module.globals.slot_mut(array.id);
            slot.info
                .set_value_type(ty)
                .set_initializer(Some(initializer));
            slot.origin = None;
        }
        Ok(())
    }
}

fn element_type(module: &Module, array: &GlobalInfo) -> Option<Type> {
    match module.type_kind(array.value_type) {
        TypeKind::Array { element, .. } => Some(element),
        _ => None,
    }
}

pub(super) fn elements(module: &Module, array: &GlobalInfo) -> Vec<Value> {
    let (Some(initializer), TypeKind::Array { element, length }) =
        (array.initializer, module.type_kind(array.value_type))
    else {
        return Vec::new();
    };
    let byte = |&byte: &u8| module.int(element, byte.into());
    match module.constant(initializer) {
        Some(Constant::Aggregate(elements)) => elements.to_vec(),
        Some(Constant::Bytes(bytes)) => bytes.iter().map(byte).collect(),
        Some(Constant::Zero) => vec![module.zero(element); length as usize],
        Some(Constant::Poison) => vec![module.poison(element); length as usize],
        _ => vec![module.undef(element); length as usize],
    }
}

/// The property in which two arrays differ, so that they cannot become one.
pub(super) fn difference(ours: &GlobalInfo, theirs: &GlobalInfo) -> Option<&'static str> {
    let section = GlobalText::Section;
    let properties = [
        ("linkage", ours.linkage == theirs.linkage),
        ("constness", ours.is_constant == theirs.is_constant),
        ("alignment", ours.align == theirs.align),
        ("visibility", ours.visibility == theirs.visibility),
        ("`unnamed_addr`", ours.unnamed_addr == theirs.unnamed_addr),
        ("section", ours.text(section) == theirs.text(section)),
        ("address space", ours.address_space == theirs.address_space),
    ];
    let differing = properties.into_iter().find(|&(_, agrees)| !agrees);
    differing.map(|(property, _)| property)
}

/// Whether the elements of two arrays are alike but for the names of structs. If so, `pairs` gains
/// the type of ours that each type of theirs must become.
pub(super) fn pair_element_types(
    (ours, our_array): (&Module, &GlobalInfo),
    (theirs, their_array): (&Module, &GlobalInfo),
    pairs: &mut Map<Type, Type>,
) -> bool {
    let Some(roots) = element_type(ours, our_array).zip(element_type(theirs, their_array)) else {
        return false;
    };
    let mut unpaired = vec![roots];
    while let Some((our_type, their_type)) = unpaired.pop() {
        match pairs.insert(their_type, our_type) {
            Some(earlier) if earlier == our_type => continue,
            Some(_) => return false,
            None => {}
        }
        let (our_kind, their_kind) = (ours.type_kind(our_type), theirs.type_kind(their_type));
        let (our_parts, their_parts) = (direct_parts(our_kind), direct_parts(their_kind));
        if our_parts.len() != their_parts.len() || with_parts(their_kind, &our_parts) != our_kind {
            return false;
        }
        unpaired.extend(our_parts.into_iter().zip(their_parts));
    }
    true
}

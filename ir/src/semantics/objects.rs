//! How large the object is that a pointer points into.

use super::libc::LibraryCall;
use super::{fixed_size, is_interposable};
use crate::model::attribute::Argument;
use crate::{AttributeKind, Function, GlobalKind, Inst, Linkage, Place, Value};

/// The size in bytes of an [underlying object](super::underlying_object), if it is always the same.
///
/// It is known for an alloca, a variable that this module defines for good, a `byval` argument, and
/// an allocation of constant size. An allocation may also have failed, and be null.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::object_size;
///
/// let module: Module = "
///     declare ptr @allocate(i64, i64) allocsize(0, 1)
///     define void @f(ptr %given) {
///       %new = call ptr @allocate(i64 3, i64 8)
///       ret void
///     }".parse()?;
/// let f = module.functions().next().unwrap();
/// assert_eq!(object_size(&f, f.find("new").unwrap()), Some(24));
/// assert_eq!(object_size(&f, f.argument(0)), None);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn object_size(f: &Function, object: impl Into<Value>) -> Option<u64> {
    let object = object.into();
    if let Some(global) = object.as_global() {
        let info = f.global(global);
        let is_final = info.kind() == GlobalKind::Variable
            && !f.is_declaration(global)
            && !is_interposable(f, global)
            && info.linkage() != Linkage::Appending;
        return if is_final {
            f.alloc_size(info.value_type())
        } else {
            None
        };
    }
    if let Some(position) = object.as_argument() {
        let attributes = f.info().attributes(Place::Parameter(position));
        return f.alloc_size(attributes.get(AttributeKind::ByVal)?.as_type()?);
    }
    let inst = object.as_inst()?;
    fixed_size(f, inst).or_else(|| allocated_size(f, inst))
}

fn allocated_size(f: &Function, call: Inst) -> Option<u64> {
    let (size, count) = size_arguments(f, call)?;
    let argument = |position: u32| f.as_unsigned(f.call_arguments(call).nth(position as usize)?);
    argument(size)?.checked_mul(count.map_or(Some(1), argument)?)
}

/// The position of the argument that gives the size of an element, and of any that counts them.
fn size_arguments(f: &Function, call: Inst) -> Option<(u32, Option<u32>)> {
    let declared = f.global(f.called_global(call)?).attributes(Place::Function);
    let sets = [f.call_attributes(call, Place::Function), declared];
    let stated = sets
        .into_iter()
        .find_map(|set| set.get(AttributeKind::AllocSize));
    if let Some(&Argument::Pair(size, count)) = stated.map(|attribute| &attribute.argument) {
        return Some((size, count));
    }
    match &**LibraryCall::of(f, call)?.name() {
        b"malloc" | b"_Znwm" | b"_Znam" | b"_Znwj" | b"_Znaj" => Some((0, None)),
        b"calloc" => Some((1, Some(0))),
        _ => None,
    }
}

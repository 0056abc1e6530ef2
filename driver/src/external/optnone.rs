//! Takes `optnone` off functions and puts it on, for the sake of programs that heed it.

use irpipe_ir::{AttributeKind, Attributes, Module, Place, Result};

/// What LLVM does not allow beside `optnone`.
const INCOMPATIBLE: [AttributeKind; 4] = [
    AttributeKind::AlwaysInline,
    AttributeKind::MinSize,
    AttributeKind::OptimizeForDebugging,
    AttributeKind::OptimizeForSize,
];

/// The names of the defined functions whose attributes pass the test.
pub(crate) fn functions_where(module: &Module, test: impl Fn(&Attributes) -> bool) -> Vec<Vec<u8>> {
    let named = module.functions().filter(|f| !f.name().is_empty());
    let chosen = named.filter(|f| test(f.info().attributes(Place::Function)));
    chosen.map(|f| f.name().to_vec()).collect()
}

pub(crate) fn is_marked(attributes: &Attributes) -> bool {
    attributes.has(AttributeKind::OptimizeNone)
}

pub(crate) fn mark(module: &mut Module, functions: &[Vec<u8>]) -> Result<()> {
    update(module, functions, |attributes| {
        let allowed = attributes.filter(|attribute| {
            attribute
                .kind()
                .is_none_or(|kind| !INCOMPATIBLE.contains(&kind))
        });
        allowed
            .with(AttributeKind::NoInline)
            .with(AttributeKind::OptimizeNone)
    })
}

pub(crate) fn unmark(module: &mut Module, functions: &[Vec<u8>]) -> Result<()> {
    update(module, functions, |attributes| {
        attributes.without(AttributeKind::OptimizeNone)
    })
}

/// Leaves out the names that a pass has taken the body from.
fn update(
    module: &mut Module,
    functions: &[Vec<u8>],
    change: impl Fn(&Attributes) -> Attributes,
) -> Result<()> {
    for name in functions {
        let Some(global) = module.find_global(name) else {
            continue;
        };
        if module.function(global).is_some() {
            module.update_global(global, |info| {
                let attributes = change(info.attributes(Place::Function));
                info.set_attributes(Place::Function, attributes);
            })?;
        }
    }
    Ok(())
}

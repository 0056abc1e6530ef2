//! Strategies that remove attributes, flags, properties and the need for named types.

use irpipe_ir::{
    Attributes, Flags, GlobalInfo, GlobalKind, GlobalText, Linkage, Module, Op, Place, Result,
    Type, TypeKind, Visibility,
};

use super::{Choice, edit_each};

/// Each puts one property of a global back to what goes without saying.
const RESETS: [fn(&mut GlobalInfo) -> &mut GlobalInfo; 7] = [
    |info| {
        info.set_linkage(Linkage::External)
            .set_visibility(Visibility::Default)
            .set_dso_local(false)
    },
    |info| info.set_unnamed_addr(None),
    |info| info.set_align(None),
    |info| info.set_thread_local(None),
    |info| info.set_text(GlobalText::Comdat, None),
    |info| info.set_text(GlobalText::Section, None),
    |info| info.set_data(irpipe_ir::FunctionData::Personality, None),
];

fn places(parameters: usize) -> impl Iterator<Item = Place> {
    [Place::Function, Place::Result]
        .into_iter()
        .chain((0..parameters).map(Place::Parameter))
}

/// The set without its chosen attributes, if any is chosen.
fn thinned(attributes: &Attributes, choice: &mut Choice) -> Option<Attributes> {
    let kept = choice.without_chosen(attributes.iter().cloned());
    (kept.len() < attributes.iter().len()).then(|| kept.into_iter().collect())
}

pub(super) fn remove_attributes(module: &mut Module, choice: &mut Choice) -> Result<()> {
    for global in Vec::from_iter(module.globals()) {
        let mut info = module.global(global).clone();
        let signature = module.signature(info.value_type());
        for place in places(signature.map_or(0, |(_, parameters, _)| parameters.len())) {
            if let Some(kept) = thinned(info.attributes(place), choice) {
                info.set_attributes(place, kept);
            }
        }
        for reset in RESETS {
            if *reset(&mut info.clone()) != info && choice.takes() {
                reset(&mut info);
            }
        }
        if info != *module.global(global) {
            module.update_global(global, |old| *old = info)?;
        }
    }
    edit_each(module, |f| {
        for inst in f.instructions() {
            if !f.flags(inst).is_empty() && choice.takes() {
                f.set_flags(inst, Flags::NONE)?;
            }
            if f.align(inst).is_some() && f.ordering(inst).is_none() && choice.takes() {
                f.set_align(inst, None)?;
            }
            let count = f.call_arguments(inst).len();
            for place in places(count) {
                if f.opcode(inst).is_call()
                    && let Some(kept) = thinned(f.call_attributes(inst, place), choice)
                {
                    f.set_call_attributes(inst, place, kept)?;
                }
            }
        }
        Ok(())
    })
}

/// Puts `i8` for a struct or array that memory is only described by. One struct can bring dozens
/// with it.
pub(super) fn simplify_types(module: &mut Module, choice: &mut Choice) -> Result<()> {
    let is_compound = |module: &Module, ty| {
        matches!(
            module.type_kind(ty),
            TypeKind::Struct { .. } | TypeKind::Array { .. }
        )
    };
    for global in Vec::from_iter(module.globals()) {
        let info = module.global(global);
        let is_declared_variable =
            info.kind() == GlobalKind::Variable && info.initializer().is_none();
        if is_declared_variable && is_compound(module, info.value_type()) && choice.takes() {
            module.update_global(global, |info| _ = info.set_value_type(Type::I8))?;
        }
    }
    edit_each(module, |f| {
        for inst in f.instructions() {
            let simpler = match f.op(inst) {
                Op::Alloca { ty, .. } if is_compound(f, ty) && choice.takes() => {
                    f.before(inst).alloca(Type::I8)?
                }
                Op::GetElementPtr {
                    source_type, base, ..
                } if is_compound(f, source_type) && choice.takes() => {
                    let index = f.gep_indices(inst).max_by_key(|index| !index.is_constant());
                    f.before(inst).gep(Type::I8, base, index.as_slice())?
                }
                _ => continue,
            };
            f.replace(inst, simpler)?;
        }
        Ok(())
    })
}

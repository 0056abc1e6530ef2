//! Which of two comdats of one name is kept.

use bstr::BStr;

use super::Subject;
use super::index::{globals_in, targets};
use crate::diagnostic::Result;
use crate::{ComdatKind, GlobalInfo, GlobalKind, Module, Set};

/// Which side's members of a comdat are kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Winner {
    Ours,
    Theirs,
    Both,
}

pub(super) fn choose(ours: &Module, theirs: &Module, name: &BStr) -> Result<Winner> {
    use ComdatKind::*;
    let conflict = |what: &str| {
        let what = format!("the comdat ${name} {what} in");
        ours.conflict(theirs, Subject::Comdat, name, &what)
    };
    let kinds = [ours, theirs].map(|module| module.preamble.comdats[&**name]);
    let kind = match kinds {
        [Any, Any] => return Ok(Winner::Ours),
        [NoDeduplicate, NoDeduplicate] => return Ok(Winner::Both),
        [Any | Largest, Any | Largest] => Largest,
        [first, second] if first == second => first,
        _ => return Err(conflict("is of different kinds")),
    };
    let (Some(our_key), Some(their_key)) = (key(ours, name), key(theirs, name)) else {
        let error = conflict("cannot be compared");
        return Err(error.note(format!("`{kind}` goes by a variable of the comdat's name")));
    };
    let our_size = ours.alloc_size(our_key.value_type);
    let their_size = theirs.alloc_size(their_key.value_type);
    let contents = |module: &Module, key: &GlobalInfo| Some(module.display(key.initializer?));
    // Each module has its own locals, whatever they are called.
    let named = globals_in(theirs, their_key.initializer);
    let names_local = named
        .iter()
        .any(|&global| theirs.global(global).linkage.is_local());
    match kind {
        Largest if their_size > our_size => Ok(Winner::Theirs),
        SameSize | ExactMatch if their_size != our_size => Err(conflict("has different sizes")),
        ExactMatch if names_local || contents(theirs, their_key) != contents(ours, our_key) => {
            Err(conflict("has different contents"))
        }
        _ => Ok(Winner::Ours),
    }
}

/// The variable that has a comdat's name, or that an alias of this name points into.
fn key<'m>(module: &'m Module, name: &BStr) -> Option<&'m GlobalInfo> {
    let mut global = module.find_global(name)?;
    let mut seen = Set::default();
    while module.global(global).kind == GlobalKind::Alias && seen.insert(global) {
        global = *targets(module, global).first()?;
    }
    let info = module.global(global);
    (info.kind == GlobalKind::Variable).then_some(info)
}

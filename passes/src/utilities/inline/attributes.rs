//! The attributes of a function that is about to take in the code of another.

use irpipe_ir::{
    Attribute, AttributeKind, Attributes, Function, FunctionData, FunctionEditor, Place, Result,
};

/// Gives the caller what the callee's code relies on, and takes away the licences that only the caller had.
#[track_caller]
pub(super) fn adopt_needs(f: &mut FunctionEditor, callee: &Function) -> Result<()> {
    if f.info().data(FunctionData::Personality).is_none()
        && let Some(personality) = callee.info().data(FunctionData::Personality)
    {
        f.set_personality(personality)?;
    }
    let theirs = callee.info().attributes(Place::Function);
    let old = f.info().attributes(Place::Function);
    if old == theirs {
        return Ok(());
    }
    let mut ours = old.clone();
    drop_licences(&mut ours, theirs);
    add_restrictions(&mut ours, theirs);
    raise_stack_protection(&mut ours, theirs);
    widen_vectors(&mut ours, theirs);
    if ours == *old {
        return Ok(());
    }
    f.set_attributes(Place::Function, ours)
}

fn drop_licences(ours: &mut Attributes, theirs: &Attributes) {
    use AttributeKind::{MustProgress, WillReturn};
    const FAST_MATH: [&str; 6] = [
        "unsafe-fp-math",
        "no-nans-fp-math",
        "no-infs-fp-math",
        "no-signed-zeros-fp-math",
        "approx-func-fp-math",
        "less-precise-fpmad",
    ];
    for key in FAST_MATH {
        let allows = |set: &Attributes| set.string(key).is_some_and(|on| on == "true");
        if allows(ours) && !allows(theirs) {
            *ours = ours.with(Attribute::string(key, "false"));
        }
    }
    // An endless loop of the callee's must not become undefined behaviour.
    if ours.has(MustProgress) && !theirs.has(MustProgress) && !theirs.has(WillReturn) {
        *ours = ours.without(MustProgress);
    }
}

fn add_restrictions(ours: &mut Attributes, theirs: &Attributes) {
    for kind in [
        AttributeKind::NoImplicitFloat,
        AttributeKind::SpeculativeLoadHardening,
    ] {
        if theirs.has(kind) {
            *ours = ours.with(kind);
        }
    }
    for key in ["probe-stack", "no-jump-tables"] {
        if let (None, Some(value)) = (ours.string(key), theirs.string(key)) {
            *ours = ours.with(Attribute::string(key, value));
        }
    }
}

/// A function with no protector at all may have asked for none, and LLVM leaves it so.
fn raise_stack_protection(ours: &mut Attributes, theirs: &Attributes) {
    use AttributeKind::{StackProtect, StackProtectReq, StackProtectStrong};
    const LEVELS: [AttributeKind; 3] = [StackProtect, StackProtectStrong, StackProtectReq];
    let level = |set: &Attributes| LEVELS.iter().rposition(|&kind| set.has(kind));
    if let (Some(our_level), Some(their_level)) = (level(ours), level(theirs))
        && their_level > our_level
    {
        *ours = ours.without(LEVELS[our_level]).with(LEVELS[their_level]);
    }
}

/// The width decides in which registers the callee's own calls pass their vectors. Without one, any width is legal.
fn widen_vectors(ours: &mut Attributes, theirs: &Attributes) {
    const KEY: &str = "min-legal-vector-width";
    let width = |set: &Attributes| set.string(KEY)?.to_string().parse::<u32>().ok();
    match (width(ours), width(theirs)) {
        (Some(our_width), Some(their_width)) if their_width > our_width => {
            *ours = ours.with(Attribute::string(KEY, their_width.to_string()));
        }
        (Some(_), None) => {
            *ours = ours.filter(|it| it.as_string().is_none_or(|(key, _)| key != KEY))
        }
        _ => {}
    }
}

//! The debug info of an extracted function.

use irpipe_ir::{
    DebugKeyword, Field, FunctionEditor, GlobalInfo, Metadata, Module, NodeKind, Result, ValueMap,
};

use super::region::Region;
use crate::utilities::debug::CHAIN_LIMIT;

/// Gives the new function a subprogram, if the old one has one, and enters in `map` what each
/// location of the region becomes there. Returns the location for the call.
#[track_caller]
pub(super) fn describe(
    f: &mut FunctionEditor,
    region: &Region,
    info: &mut GlobalInfo,
    map: &mut ValueMap,
) -> Result<Option<Metadata>> {
    let module = f.module();
    let Some(old) = f.info().attachment("dbg") else {
        return Ok(None);
    };
    let subprogram = subprogram_like(module, old, info)?;
    info.set_attachments("dbg", &[subprogram]);
    let mut first = None;
    for inst in Vec::from_iter(region.code(f)) {
        if let Some(hints) = f.attachment(inst, "llvm.loop") {
            f.set_attachment(inst, "llvm.loop", Some(without_locations(module, hints)?))?;
        }
        // It ties a store to variables of the old function.
        f.set_attachment(inst, "DIAssignID", None)?;
        if let Some(location) = f.location_of(inst) {
            first = first.or(Some(location));
            move_location(module, location, subprogram, map)?;
        }
    }
    first
        .map_or_else(|| module.location(0, 0, old, None), Ok)
        .map(Some)
}

#[track_caller]
fn without_locations(module: &Module, hints: Metadata) -> Result<Metadata> {
    let is_hint = |&part: &Metadata| {
        module
            .as_node(part)
            .is_some_and(|it| it.kind() == NodeKind::Tuple)
    };
    let parts = module
        .as_node(hints)
        .into_iter()
        .flat_map(|node| node.references().skip(1));
    module.self_referential_tuple(&Vec::from_iter(parts.filter(is_hint).map(Into::into)))
}

#[track_caller]
fn subprogram_like(module: &Module, old: Metadata, info: &GlobalInfo) -> Result<Metadata> {
    let keyword = |word| {
        DebugKeyword::from_keyword(word)
            .expect("DWARF has it")
            .into()
    };
    let no_types = [(Field::Types, module.tuple(&[])?.into())];
    let mut fields = vec![
        (Field::Name, module.metadata_string(info.name()).into()),
        (
            Field::Type,
            module.node(NodeKind::SubroutineType, &no_types)?.into(),
        ),
        (Field::Flags, keyword("DIFlagArtificial")),
        (Field::SpFlags, keyword("DISPFlagDefinition")),
    ];
    let inherited = module
        .as_node(old)
        .into_iter()
        .flat_map(|node| node.fields());
    fields.extend(inherited.filter(|(field, _)| {
        matches!(
            field,
            Field::File | Field::KeyInstructions | Field::Line | Field::Unit
        )
    }));
    module.distinct_node(NodeKind::Subprogram, &fields)
}

/// A location may be a path of inlined calls. Only its far end is in the old function.
#[track_caller]
fn move_location(
    module: &Module,
    location: Metadata,
    subprogram: Metadata,
    map: &mut ValueMap,
) -> Result<()> {
    let caller_of = |&frame: &Metadata| module.as_node(frame)?.reference(Field::InlinedAt);
    let path = std::iter::successors(Some(location), caller_of).take(CHAIN_LIMIT);
    for frame in Vec::from_iter(path.take_while(|&frame| map.get(frame).is_none()))
        .into_iter()
        .rev()
    {
        let Some(node) = module.as_node(frame) else {
            continue;
        };
        let mut fields = Vec::from_iter(node.fields());
        fields.push(
            match caller_of(&frame).and_then(|caller| map.get(caller)?.as_metadata()) {
                Some(caller) => (Field::InlinedAt, caller.into()),
                None => (Field::Scope, subprogram.into()),
            },
        );
        let moved = if node.is_distinct() {
            module.distinct_node(NodeKind::Location, &fields)?
        } else {
            module.node(NodeKind::Location, &fields)?
        };
        map.insert(frame, moved);
    }
    Ok(())
}

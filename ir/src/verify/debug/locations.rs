//! The `!dbg` locations and debug records of one body.

use super::scopes::subprogram_of;
use super::{check_made_nodes, expression};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::function::InstData;
use crate::model::handle::{Raw, Tag};
use crate::model::metadata::{MetadataId, NodeData};
use crate::verify::body::Context;
use crate::verify::{at, require};
use crate::{AttributeKind, Field, Inst, Map, Metadata, Module, Node, NodeKind, Place, RecordKind};

#[derive(Default)]
pub(in crate::verify) struct BodyDebugInfo {
    /// The scope and `inlinedAt` that were last found to be this function's. Neighbours mostly share them.
    last_own: Option<(MetadataId, MetadataId)>,
    /// The first instruction with each faulty location or foreign subprogram, its fault, and how many there are.
    strays: Map<Option<Metadata>, (Diagnostic, usize)>,
    /// The variable that describes each argument, by its number.
    arguments: Vec<Option<Metadata>>,
}

fn node_of_kind(
    module: &Module,
    metadata: Option<Metadata>,
    kind: NodeKind,
) -> Option<(Metadata, Node<'_>)> {
    Some((
        metadata?,
        module
            .as_node(metadata?)
            .filter(|node| node.kind() == kind)?,
    ))
}

impl BodyDebugInfo {
    #[inline(always)]
    pub fn location(&mut self, context: &Context<'_>, inst: Inst, location: MetadataId) {
        match context.f.node_data(location) {
            None if location == MetadataId::NULL => {}
            Some(&NodeData::Location {
                scope, inlined_at, ..
            }) if self.last_own == Some((scope, inlined_at)) => {}
            _ => self.new_scope(context, inst, context.f.metadata_handle(location)),
        }
    }

    #[inline(never)]
    fn new_scope(&mut self, context: &Context<'_>, inst: Inst, location: Metadata) {
        let module = context.f.module;
        let (key, result) = match node_of_kind(module, Some(location), NodeKind::Location) {
            Some((_, node)) => {
                let scope = node.reference(Field::Scope);
                let inlined_at = node.reference(Field::InlinedAt);
                let owner = inlined_at
                    .or(scope)
                    .and_then(|above| subprogram_of(module, context.facts, above));
                let id = |node: Option<Metadata>| node.map_or(MetadataId::NULL, Metadata::stored);
                let result = check_made_nodes(module, context.facts, location);
                if result.is_ok() && (owner == context.subprogram || context.subprogram.is_none()) {
                    self.last_own = Some((id(scope), id(inlined_at)));
                    return;
                }
                (owner, result)
            }
            None => (Some(location), Ok(())),
        };
        let explain = || {
            (
                at(
                    result
                        .err()
                        .unwrap_or_else(|| stray(context, inst, location, key)),
                    Site::Inst(inst),
                ),
                0,
            )
        };
        self.strays.entry(key).or_insert_with(explain).1 += 1;
    }

    pub fn record(
        &mut self,
        context: &Context<'_>,
        row: Inst,
        data: &InstData,
        operands: &[Raw],
        location: MetadataId,
    ) -> Result<()> {
        let f = context.f;
        let module = context.f.module;
        let kind = data.header.record_kind();
        let operand = |at: usize, wanted| {
            node_of_kind(
                module,
                operands.get(at).and_then(|&raw| f.value(raw).as_metadata()),
                wanted,
            )
        };
        let wanted = if kind == RecordKind::Label {
            NodeKind::Label
        } else {
            NodeKind::LocalVariable
        };
        require!(
            let (Some((variable, described)), Some((_, place))) = (operand(0, wanted), node_of_kind(module, module.metadata(location), NodeKind::Location)),
            DebugInfo, "a `#{kind}` lacks its !{wanted} or its !DILocation", "give it both"
        );
        self.location(context, row, location);
        check_made_nodes(module, context.facts, variable)?;
        let owners = [Some(variable), place.reference(Field::Scope)]
            .map(|node| subprogram_of(module, context.facts, node?));
        require!(
            owners[0] == owners[1] || owners.contains(&None),
            DebugInfo,
            "{variable} and the location of its `#{kind}` belong to different subprograms",
            "give the record a location in the scope of its variable",
            variable = f.display(variable)
        );
        if kind == RecordKind::Label {
            return Ok(());
        }
        require!(
            let Some((expression, operations)) = operand(1, NodeKind::Expression).filter(|_| {
                kind != RecordKind::Assign || operand(2, NodeKind::AssignId).and(operand(3, NodeKind::Expression)).is_some()
            }),
            DebugInfo, "a `#{kind}` lacks a !DIExpression or !DIAssignID", "write `!DIExpression()` for the plain value"
        );
        let values = &operands[data.header.record_prefix().min(operands.len())..];
        if let (RecordKind::Declare, &[address]) = (kind, values) {
            let ty = f.type_of_raw(address);
            require!(
                ty.is_pointer() || ty.is_int() || address.tag() == Tag::Metadata,
                DebugInfo,
                "`#dbg_declare` is given {ty}, which is no address",
                "use `#dbg_value` for a value",
                ty = f.display_type(ty)
            );
        }
        if !operations.entries().is_empty() {
            expression::check(operations)?;
            expression::check_fragment(module, variable, expression)?;
            let is_async = |raw: &Raw| match f.value(*raw).as_argument() {
                Some(at) => f
                    .info()
                    .attributes(Place::Parameter(at))
                    .has(AttributeKind::SwiftAsync),
                None => raw.tag() == Tag::Uniform,
            };
            require!(
                expression::operations(operations)
                    .all(|operation| operation.1 != expression::ENTRY_VALUE)
                    || values.iter().all(is_async),
                DebugInfo,
                "DW_OP_LLVM_entry_value is applied to what is not a `swiftasync` argument",
                "remove the operation"
            );
        }
        if context.subprogram.is_some() && place.reference(Field::InlinedAt).is_none() {
            self.argument(module, variable, described)?;
        }
        Ok(())
    }

    fn argument(&mut self, module: &Module, variable: Metadata, node: Node<'_>) -> Result<()> {
        let Some(number @ 1..) = node.int(Field::Arg).map(|number| number as usize) else {
            return Ok(());
        };
        self.arguments
            .resize(self.arguments.len().max(number), None);
        let earlier = *self.arguments[number - 1].get_or_insert(variable);
        require!(
            earlier == variable
                || module
                    .as_node(earlier)
                    .is_some_and(|earlier| earlier.data == node.data),
            DebugInfo,
            "{earlier} and {variable} both describe argument {number}",
            "give each argument one variable",
            earlier = module.display(earlier),
            variable = module.display(variable)
        );
        Ok(())
    }

    #[inline]
    pub fn finish(self, faults: &mut Vec<Diagnostic>) {
        faults.extend(self.strays.into_values().map(|(fault, count)| match count {
            1 => fault,
            _ => fault.note(format!(
                "{count} locations of this function have the same fault"
            )),
        }));
    }
}

/// `owner` is the subprogram that the location leads to, or the attachment itself where that is no location.
#[cold]
fn stray(
    context: &Context<'_>,
    inst: Inst,
    location: Metadata,
    owner: Option<Metadata>,
) -> Diagnostic {
    let f = context.f;
    let name = context.f.display(location);
    let here = f.display(f.global);
    let Some(owner) = owner.filter(|&owner| owner != location) else {
        return Diagnostic::warning(
            Code::DebugInfo,
            format!("the !dbg {name} is not a location in any subprogram"),
        )
        .help(format!(
            "attach a !DILocation whose scope is the subprogram of {here}, or a block inside it"
        ));
    };
    let described = || {
        f.globals()
            .filter_map(|global| Some((f.global(global).attachment("dbg")?, global)))
            .collect()
    };
    let function = context
        .facts
        .described
        .get_or_init(described)
        .get(&owner)
        .copied();
    let there = function.map_or_else(
        || format!("the subprogram {}", f.display(owner)),
        |function| f.display(function),
    );
    Diagnostic::warning(Code::DebugInfo, format!("the location {name} belongs to {there}, but is used in {here}"))
        .label(Site::Inst(inst), "")
        .label(Site::Metadata(location), format!("its scope is in {there}"))
        .llvm("!dbg attachment points at wrong subprogram for function")
        .note("LLVM drops all of a module's debug info if any of it is invalid")
        .help(format!("reset the builder's current location when it starts on {here}; code that is inlined from {there} needs `inlinedAt`"))
}

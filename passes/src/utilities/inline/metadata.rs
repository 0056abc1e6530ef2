//! The metadata of an inlined body.
//!
//! Its locations say through `inlinedAt` where it was called. And whatever tells one run of the
//! callee from another must be new in each copy: alias scopes, the identity of a loop, the identity
//! of an assignment.

use irpipe_ir::{
    Field, FieldValue, Function, FunctionEditor, IntrinsicKind, Map, Metadata, Module, NodeKind,
    Op, Opcode, Result, Value, ValueMap,
};

use irpipe_ir::semantics::survives_inlining;

use super::{InlinedBody, Inlining};
use crate::utilities::facts::retain_attachments;
use crate::utilities::{intrinsic_kind, underlying_object};

/// Enters in `map` what each such node of the callee becomes.
#[track_caller]
pub(super) fn renew(caller: &Function, inlining: &Inlining, map: &mut ValueMap) -> Result<()> {
    let &Inlining { call, callee, .. } = inlining;
    let module = caller.module();
    // The node is distinct so that two calls on one line stay two frames.
    let site = caller
        .location_of(call)
        .map(|location| relocated(module, location, None, true))
        .transpose()?;
    let mut renewer = Renewer {
        module,
        site,
        frames: Map::default(),
        map,
    };

    for inst in inlining.code() {
        if let Some(location) = callee.location_of(inst) {
            renewer.location(location)?;
        }
        for (name, node) in callee.attachments(inst) {
            match &**name {
                b"alias.scope" | b"noalias" => renewer.scope_list(node)?,
                b"llvm.loop" => renewer.loop_identity(node)?,
                b"DIAssignID" => renewer.assignment(node)?,
                _ => {}
            }
        }
        if intrinsic_kind(callee, inst) == Some(IntrinsicKind::ExperimentalNoaliasScopeDecl)
            && let Some(list) = callee.call_arguments(inst).find_map(Value::as_metadata)
        {
            renewer.scope_list(list)?;
        }
        for record in callee.records_before(inst) {
            if let Some(location) = callee.record_location(record) {
                renewer.location(location)?;
            }
            if let Some(assignment) = callee.record_assignment(record) {
                renewer.assignment(assignment.id)?;
            }
        }
    }
    Ok(())
}

/// A copy of a location. With `inlined_at`, that field is replaced.
#[track_caller]
fn relocated(
    module: &Module,
    location: Metadata,
    inlined_at: Option<Metadata>,
    is_distinct: bool,
) -> Result<Metadata> {
    let Some(node) = module
        .as_node(location)
        .filter(|node| node.kind() == NodeKind::Location)
    else {
        return Ok(location);
    };
    let is_plain = |field| {
        matches!(
            field,
            Field::Line | Field::Column | Field::Scope | Field::InlinedAt
        )
    };
    if let (false, Some(scope)) = (is_distinct, node.reference(Field::Scope))
        && node.fields().all(|(field, _)| is_plain(field))
    {
        let number = |field| node.int(field).unwrap_or(0) as u32;
        return module.location(
            number(Field::Line),
            number(Field::Column),
            scope,
            inlined_at,
        );
    }
    let mut fields: Vec<(Field, FieldValue)> = node.fields().collect();
    fields.extend(inlined_at.map(|inlined_at| (Field::InlinedAt, inlined_at.into())));
    if is_distinct {
        module.distinct_node(NodeKind::Location, &fields)
    } else {
        module.node(NodeKind::Location, &fields)
    }
}

struct Renewer<'a> {
    module: &'a Module,
    /// The location of the call, if it has one.
    site: Option<Metadata>,
    /// What each `inlinedAt` of the callee becomes.
    frames: Map<Metadata, Metadata>,
    map: &'a mut ValueMap,
}

impl Renewer<'_> {
    fn known(&self, node: Metadata) -> Option<Metadata> {
        self.map.get(node)?.as_metadata()
    }

    /// A location in the callee may already be a path of inlined calls. The call site goes at the
    /// far end of that path.
    #[track_caller]
    fn location(&mut self, location: Metadata) -> Result<Metadata> {
        let (None, Some(site)) = (self.known(location), self.site) else {
            return Ok(self.known(location).unwrap_or(location));
        };
        let module = self.module;
        let caller_of = |&frame: &Metadata| module.as_node(frame)?.reference(Field::InlinedAt);
        let path = std::iter::successors(caller_of(&location), caller_of)
            .take(crate::utilities::debug::CHAIN_LIMIT);
        let unknown = Vec::from_iter(path.take_while(|frame| !self.frames.contains_key(frame)));
        let first_known = caller_of(unknown.last().unwrap_or(&location));
        let mut outer = first_known
            .and_then(|frame| self.frames.get(&frame))
            .copied()
            .unwrap_or(site);
        for frame in unknown.into_iter().rev() {
            outer = relocated(module, frame, Some(outer), true)?;
            self.frames.insert(frame, outer);
        }
        let new = relocated(module, location, Some(outer), false)?;
        self.map.insert(location, new);
        Ok(new)
    }

    #[track_caller]
    fn scope_list(&mut self, list: Metadata) -> Result<()> {
        let (Some(node), None) = (self.module.as_node(list), self.known(list)) else {
            return Ok(());
        };
        let mut scopes = Vec::new();
        for scope in node.references() {
            scopes.push(self.scope_or_domain(scope, true)?.into());
        }
        self.map.insert(list, self.module.tuple(&scopes)?);
        Ok(())
    }

    /// A scope is `!{identity, domain, name}` and a domain `!{identity, name}`, where the names may
    /// be left out.
    #[track_caller]
    fn scope_or_domain(&mut self, original: Metadata, is_scope: bool) -> Result<Metadata> {
        if let Some(known) = self.known(original) {
            return Ok(known);
        }
        let mut rest: Vec<FieldValue> = self
            .module
            .as_node(original)
            .into_iter()
            .flat_map(|node| node.elements().skip(1))
            .collect();
        if is_scope && let Some(FieldValue::Metadata(domain)) = rest.first_mut() {
            *domain = self.scope_or_domain(*domain, false)?;
        }
        let new = self.module.self_referential_tuple(&rest)?;
        self.map.insert(original, new);
        Ok(new)
    }

    /// A loop's node holds itself, where the loop starts and ends in the source, and its pragmas.
    #[track_caller]
    fn loop_identity(&mut self, identity: Metadata) -> Result<()> {
        let module = self.module;
        let (Some(node), None) = (module.as_node(identity), self.known(identity)) else {
            return Ok(());
        };
        let mut parts = Vec::new();
        for part in node.elements().skip(1) {
            let is_location = |&part: &Metadata| {
                module
                    .as_node(part)
                    .is_some_and(|node| node.kind() == NodeKind::Location)
            };
            match part.as_metadata().filter(is_location) {
                Some(location) if self.site.is_some() => {
                    parts.push(self.location(location)?.into())
                }
                Some(_) => {}
                None => parts.push(part),
            }
        }
        self.map
            .insert(identity, module.self_referential_tuple(&parts)?);
        Ok(())
    }

    #[track_caller]
    fn assignment(&mut self, id: Metadata) -> Result<()> {
        if self.known(id).is_none() {
            self.map
                .insert(id, self.module.distinct_node(NodeKind::AssignId, &[])?);
        }
        Ok(())
    }
}

/// Takes from the copy what does not hold in the caller.
#[track_caller]
pub(super) fn mend(f: &mut FunctionEditor, body: &InlinedBody, callee: &Function) -> Result<()> {
    for inst in body.instructions(f) {
        // A slot that was new in each call is now one, and is filled again for each.
        let reads_slot =
            |f: &Function| matches!(f.op(inst), Op::Load { pointer, .. } if is_in_slot(f, pointer));
        retain_attachments(f, inst, |f, name, _| {
            survives_inlining(name) && !(name == b"invariant.load" && reads_slot(f))
        })?;
    }
    mend_locations(f, body, callee)
}

fn is_in_slot(f: &Function, pointer: Value) -> bool {
    let object = underlying_object(f, pointer).as_inst();
    object.is_some_and(|inst| f.opcode(inst) == Opcode::Alloca)
}

/// Handles a pair of which only one has debug info.
///
/// A callee without any counts as part of the line that calls it. A call without a location leaves
/// the callee's locations nothing to hang from, so they go.
#[track_caller]
fn mend_locations(f: &mut FunctionEditor, body: &InlinedBody, callee: &Function) -> Result<()> {
    let site = f.location_of(body.call);
    let both_have_locations = site.is_some() && callee.info().attachment("dbg").is_some();
    for inst in body.instructions(f) {
        // An indirect call needs no location, but it may just have become a direct one.
        let calls_definition = || {
            f.called_global(inst)
                .is_some_and(|it| !f.is_declaration(it))
        };
        if both_have_locations && !calls_definition() {
            continue;
        }
        let location = match (site, f.opcode(inst), f.info().attachment("dbg")) {
            (_, Opcode::Alloca | Opcode::Phi, _) => None,
            (Some(site), ..) => Some(site),
            // A call in a function with debug info must have one, and line 0 is no particular line.
            (None, opcode, Some(scope)) if opcode.is_call() => Some(f.location(0, 0, scope, None)?),
            (None, ..) => None,
        };
        if site.is_none() {
            for record in Vec::from_iter(f.records_before(inst)) {
                f.erase_record(record)?;
            }
        }
        let old = f.location_of(inst);
        if old != location && (site.is_none() || old.is_none()) {
            f.set_location(inst, location)?;
        }
    }
    Ok(())
}

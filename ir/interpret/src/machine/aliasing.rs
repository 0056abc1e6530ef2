//! The metadata that promises that accesses do not meet: `!tbaa`, alias scopes and
//! `!invariant.load`.
//!
//! Each access is held against the earlier ones to the same bytes. In the old code a clash raises a
//! doubt. In the new code a clash of scopes is undefined behaviour; wrong types there are not
//! looked for.

use std::ops::Range;

use irpipe_ir::internal::HashMap;
use irpipe_ir::{Function, Inst, Metadata, Module, Set, Type};

use super::{Access, Machine, Mode};
use crate::memory::{Location, ObjectId, TypeTags};
use crate::value::Scalar;
use crate::{ProgramPoint, Result, undefined};

/// How many accesses with scopes are remembered.
const MOST_SCOPED_ACCESSES: usize = 256;
/// How far a type is followed to its root. Faulty metadata may hold a cycle.
const DEEPEST_TYPE: usize = 64;

#[derive(Default)]
pub(super) struct Aliasing {
    /// Those of the running functions. A scope means nothing beyond one call of the function that
    /// has it.
    scoped: Vec<ScopedAccess>,
    /// The objects that an `!invariant.load` or `!invariant.group` has promised to stay as they
    /// are.
    invariant: Set<ObjectId>,
    /// Whether two `!tbaa` tags may be used on the same memory.
    compatible: HashMap<[Metadata; 2], bool>,
}

#[derive(PartialEq)]
struct ScopedAccess {
    frame: usize,
    at: ProgramPoint,
    object: ObjectId,
    bytes: Range<i64>,
    is_write: bool,
    /// The lists of `!alias.scope` and of `!noalias`.
    inside: Option<Metadata>,
    outside: Option<Metadata>,
}

impl ScopedAccess {
    fn clashes_with(&self, other: &Self, module: &Module) -> bool {
        let overlaps = self.bytes.start < other.bytes.end && other.bytes.start < self.bytes.end;
        self.frame == other.frame
            && self.at != other.at
            && self.object == other.object
            && overlaps
            && (self.is_write || other.is_write)
            && (self.is_excluded_by(other, module) || other.is_excluded_by(self, module))
    }

    /// Whether, in some domain, all of this access's scopes are among those that the other is
    /// outside of.
    fn is_excluded_by(&self, other: &Self, module: &Module) -> bool {
        let domain = |scope| module.as_node(scope)?.element(1);
        let is_excluded = |scope| members(module, other.outside).any(|excluded| excluded == scope);
        members(module, self.inside).any(|first| {
            let mut of_domain =
                members(module, self.inside).filter(|&scope| domain(scope) == domain(first));
            of_domain.all(is_excluded)
        })
    }
}

fn members(module: &Module, list: Option<Metadata>) -> impl Iterator<Item = Metadata> {
    let node = list.and_then(|list| module.as_node(list));
    node.into_iter().flat_map(|node| node.references())
}

fn has_scopes(f: &Function<'_>, inst: Inst) -> bool {
    f.attachments(inst)
        .any(|(name, _)| name == "alias.scope" || name == "noalias")
}

/// What a `!tbaa` tag accesses, as a type and an offset in it: first its base, and then each member
/// inside the last, on through the more general types to the root.
fn access_path(module: &Module, tag: Metadata) -> impl Iterator<Item = (Metadata, u64)> {
    let number = |metadata| module.as_unsigned(module.as_value(metadata)?);
    let member_at = move |&(ty, offset): &(Metadata, u64)| {
        let node = module.as_node(ty)?;
        // In a newer format a type starts with its parent and not with its name. That one is not
        // followed.
        module.as_string(node.element(0)?)?;
        let members = (1..node.elements().len()).step_by(2).map_while(|at| {
            let start = node.element(at + 1).map_or(Some(0), number)?;
            Some((node.element(at)?, offset.checked_sub(start)?))
        });
        members.last()
    };
    let start = module
        .as_node(tag)
        .and_then(|node| Some((node.element(0)?, number(node.element(2)?)?)));
    std::iter::successors(start, member_at).take(DEEPEST_TYPE)
}

/// A fourth element of 1 says that the memory never changes.
fn is_immutable(module: &Module, tag: Metadata) -> bool {
    let flag = module
        .as_node(tag)
        .and_then(|node| module.as_value(node.element(3)?));
    flag.is_some_and(|flag| module.as_unsigned(flag) != Some(0))
}

fn are_compatible(module: &Module, [first, second]: [Metadata; 2]) -> bool {
    let leads_to = |outer, inner| {
        let start = access_path(module, inner).next();
        access_path(module, outer).any(|step| Some(step) == start)
    };
    leads_to(first, second) || leads_to(second, first)
}

impl Machine<'_> {
    /// Holds the access that the current instruction makes against its metadata.
    #[inline]
    pub(super) fn check_alias_metadata(
        &mut self,
        f: &Function<'_>,
        at: Location,
        size: u64,
        access: Access,
    ) -> Result<()> {
        if self.mode == Mode::Program || self.doubt.is_some() {
            return Ok(());
        }
        let inst = self.frame().at;
        let bytes = at.offset..at.offset + size as i64;
        let is_old = self.mode == Mode::Before;
        for (name, node) in f.attachments(inst).filter(|_| is_old) {
            match &**name {
                b"tbaa" if is_immutable(self.module, node) => self.check_invariant(at.object)?,
                b"tbaa" => self.check_type_tag(node, at.object, bytes.clone(), access)?,
                b"invariant.load" | b"invariant.group" => self.check_invariant(at.object)?,
                _ => {}
            }
        }
        if has_scopes(f, inst) {
            self.check_scopes(f, at.object, bytes, access)?;
        }
        Ok(())
    }

    fn check_type_tag(
        &mut self,
        tag: Metadata,
        id: ObjectId,
        bytes: Range<i64>,
        access: Access,
    ) -> Result<()> {
        for offset in bytes {
            let tags = self.object(id)?.type_tags.entry(offset).or_default();
            let TypeTags { written, read } = *tags;
            let rivals = if access == Access::Write {
                *tags = TypeTags {
                    written: Some(tag),
                    read: None,
                };
                [written, read]
            } else {
                tags.read = Some(tag);
                [written, None]
            };
            for rival in rivals.into_iter().flatten().filter(|&rival| rival != tag) {
                let known = self.aliasing.compatible.entry([tag, rival]);
                if !*known.or_insert_with_key(|&pair| are_compatible(self.module, pair)) {
                    self.raise_doubt("memory accessed under two `!tbaa` types");
                }
            }
        }
        Ok(())
    }

    fn check_invariant(&mut self, id: ObjectId) -> Result<()> {
        let was_clobbered = id
            .as_shared()
            .is_some_and(|id| self.environment.borrow().is_clobbered(id));
        let object = self.object(id)?;
        if !object.is_constant
            && (was_clobbered || id.is_local() || object.written().next().is_some())
        {
            self.raise_doubt("invariant memory that may change");
        }
        self.aliasing.invariant.insert(id);
        Ok(())
    }

    /// Whether an earlier access has promised that some memory will never be written.
    #[inline]
    pub(super) fn has_invariant_memory(&self) -> bool {
        !self.aliasing.invariant.is_empty()
    }

    pub(super) fn note_write(&mut self, id: ObjectId) {
        if self.aliasing.invariant.contains(&id) {
            self.raise_doubt("invariant memory that may change");
        }
    }

    fn check_scopes(
        &mut self,
        f: &Function<'_>,
        object: ObjectId,
        bytes: Range<i64>,
        access: Access,
    ) -> Result<()> {
        let inst = self.frame().at;
        let current = ScopedAccess {
            frame: self.frames.len() - 1,
            at: ProgramPoint {
                function: f.as_global(),
                inst,
            },
            object,
            bytes,
            is_write: access == Access::Write,
            inside: f.attachment(inst, "alias.scope"),
            outside: f.attachment(inst, "noalias"),
        };
        let earlier = &mut self.aliasing.scoped;
        // Whether scopes hold between the rounds of a loop is disputed, so only the old code is
        // held to that.
        let is_repeat =
            |other: &ScopedAccess| other.at == current.at && other.is_write == current.is_write;
        if self.mode == Mode::After && earlier.iter().any(is_repeat) {
            earlier.retain(|other| other.frame != current.frame);
        }
        let clashes = earlier
            .iter()
            .any(|other| current.clashes_with(other, self.module));
        if clashes && self.mode == Mode::After {
            let name = self.describe_object(object);
            return Err(undefined(format!(
                "two accesses to {name} overlap, which their alias scopes rule out"
            )));
        }
        if clashes || earlier.len() == MOST_SCOPED_ACCESSES {
            self.raise_doubt("accesses that may break their alias scopes");
        } else if !earlier.contains(&current) {
            earlier.push(current);
        }
        Ok(())
    }

    /// `llvm.experimental.noalias.scope.decl` starts its scope afresh, so what it said of earlier
    /// accesses is over.
    pub(super) fn declare_scope(&mut self, list: Option<Metadata>) {
        let module = self.module;
        let is_declared = |scope| members(module, list).any(|declared| declared == scope);
        let mentions_it = |access: &ScopedAccess| {
            members(module, access.inside)
                .chain(members(module, access.outside))
                .any(is_declared)
        };
        self.aliasing.scoped.retain(|access| !mentions_it(access));
    }

    pub(super) fn forget_scopes_of(&mut self, frame: usize) {
        while self
            .aliasing
            .scoped
            .pop_if(|access| access.frame == frame)
            .is_some()
        {}
    }

    /// The scopes and the type of a call hold for all that its callee does, which is more than is
    /// kept track of.
    pub(super) fn note_alias_metadata_of_call(
        &mut self,
        f: &Function<'_>,
        call: Inst,
        is_entered: bool,
    ) {
        if is_entered && has_scopes(f, call) || f.attachment(call, "tbaa").is_some() {
            self.raise_doubt("a call that may break its alias metadata");
        }
    }

    /// A call reads its `byval` argument to copy it, and its scopes hold for that too.
    pub(super) fn note_copy_for_call(
        &mut self,
        f: &Function<'_>,
        source: &Scalar,
        copied: Option<Type>,
    ) -> Result<()> {
        let size = copied
            .and_then(|ty| self.module.store_size(ty))
            .unwrap_or(0);
        if self.mode == Mode::Program || size == 0 || !self.is_at_scoped_call() {
            return Ok(());
        }
        let at = self.check_access(source, size, 1, Access::Promise)?;
        self.check_scopes(
            f,
            at.object,
            at.offset..at.offset + size as i64,
            Access::Read,
        )
    }

    /// An unknown function keeps the scopes of its call by writing nothing, and by reading nothing
    /// that has a scope.
    pub(super) fn scopes_let_callee_access(&self, id: ObjectId, access: Access) -> bool {
        let is_scoped = || {
            self.aliasing
                .scoped
                .iter()
                .any(|earlier| earlier.object == id)
        };
        let keeps_invariant = access == Access::Read || !self.aliasing.invariant.contains(&id);
        keeps_invariant && (!self.is_at_scoped_call() || access == Access::Read && !is_scoped())
    }

    fn is_at_scoped_call(&self) -> bool {
        has_scopes(&self.function(), self.frame().at)
    }

    pub(super) fn relies_on_alias_metadata(&self) -> bool {
        self.has_invariant_memory() || self.is_at_scoped_call()
    }
}

//! Attributes and attachments.
//!
//! Those that constrain a value are encoded, so a pass may add them. Any other attribute must be
//! the same on both sides, unless it is a hint, or a promise that the new code has dropped.

use irpipe_ir::AttributeKind::{self, *};
use irpipe_ir::internal;
use irpipe_ir::{Attribute, Attributes, Function, Inst, Place, Type, Value};

use super::{Encoded, Encoder, Lane, LaneType, Unencoded, require};
use crate::prove::describe;
use crate::prove::term::Term;
use crate::{Sides, semantics};

/// These say nothing of what code does.
const HINTS: &[AttributeKind] = &[AlwaysInline, Cold, Hot, InlineHint, NoInline, ImmArg];

/// These only make some runs undefined, so code without them refines code with them.
#[rustfmt::skip]
const PROMISES: &[AttributeKind] = &[
    Alignment, ArgMemOnly, Captures, Dereferenceable, DereferenceableOrNull, InaccessibleMemOnly,
    InaccessibleMemOrArgMemOnly, Memory, MustProgress, NoAlias, NoCallback, NoCapture,
    NoCreateUndefOrPoison, NoFPClass, NoFree, NonNull, NoRecurse, NoReturn, NoSync, NoUndef,
    NoUnwind, Range, ReadNone, ReadOnly, Returned, Speculatable, WillReturn, WriteOnly,
];

/// What every encoded intrinsic keeps by itself.
#[rustfmt::skip]
const KEPT_BY_INTRINSICS: &[AttributeKind] = &[
    InaccessibleMemOnly, Memory, MustProgress, NoCallback, NoCreateUndefOrPoison, NoFree, NoSync,
    NoUnwind, ReadNone, Speculatable, WillReturn,
];

const ENCODED_ATTRIBUTES: &[AttributeKind] = &[Alignment, NonNull, NoUndef, Range];
const ENCODED_ATTACHMENTS: [&str; 4] = ["range", "nonnull", "align", "noundef"];

fn is_among(attribute: &Attribute, all: &Attributes, kinds: &[AttributeKind]) -> bool {
    // With `byval`, `align` is part of how the argument is passed.
    let is_of_copy = |kind| kind == Alignment && all.has(ByVal);
    attribute
        .kind()
        .is_some_and(|kind| kinds.contains(&kind) && !is_of_copy(kind))
}

/// The attributes that are neither encoded nor hints.
fn other_attributes(all: &Attributes) -> Attributes {
    all.filter(|it| !is_among(it, all, ENCODED_ATTRIBUTES) && !is_among(it, all, HINTS))
}

/// The attributes of a call that the other side must have too.
pub(in crate::prove) fn binding_attributes(all: &Attributes) -> Attributes {
    all.filter(|it| !is_among(it, all, PROMISES) && !is_among(it, all, HINTS))
}

/// The attributes of a call that may go but not come, each with its place.
pub(in crate::prove) fn unencoded_promises(f: &Function<'_>, call: Inst) -> Vec<String> {
    let sets = internal::call_site(f, call)
        .into_iter()
        .flat_map(|site| site.attributes.sets());
    let mut promises = Vec::new();
    for (place, all) in sets.enumerate() {
        let is_kept =
            |it: &&Attribute| is_among(it, all, PROMISES) && !is_among(it, all, ENCODED_ATTRIBUTES);
        let kept = all.iter().filter(is_kept);
        promises.extend(kept.map(|it| format!("{place} {}", describe::attribute(f, it))));
    }
    promises
}

/// Whether no attachment of an instruction bears on what it does.
pub(in crate::prove) fn has_only_hints(f: &Function<'_>, inst: Inst) -> bool {
    f.attachments(inst)
        .all(|(name, _)| semantics::is_idle_attachment(name))
}

/// Whether a call of an intrinsic has no flag or attribute that is not encoded.
pub(super) fn has_plain_attributes(f: &Function<'_>, call: Inst) -> bool {
    let (Some(site), Some(callee)) = (internal::call_site(f, call), f.called_global(call)) else {
        return false;
    };
    let callee = f.global(callee);
    let is_plain = |list: &internal::AttributeList| {
        let of_function = other_attributes(&list.function);
        let mut of_values = list.parameters.iter().chain([&list.result]);
        of_function
            .iter()
            .all(|it| is_among(it, &of_function, KEPT_BY_INTRINSICS))
            && of_values.all(|set| other_attributes(set).is_empty())
    };
    f.flags(call).is_empty()
        && site.convention == callee.calling_convention()
        && is_plain(&site.attributes)
        && is_plain(internal::attributes_of(callee))
}

/// Whether the new function is called as the old one is, and promises no more. With `is_encoded`
/// it may, in the ways that the encoding of a whole function checks.
pub(in crate::prove) fn are_interfaces_alike(
    functions: Sides<&Function<'_>>,
    is_encoded: bool,
) -> bool {
    let parameters = (0..functions.old.arguments().len()).map(Place::Parameter);
    let mut places = [Place::Function, Place::Result]
        .into_iter()
        .chain(parameters);
    places.all(|place| {
        let described =
            |f: &Function<'_>, is_left_out: &dyn Fn(&Attribute, &Attributes) -> bool| {
                let all = f.info().attributes(place);
                let kept = all
                    .iter()
                    .filter(|it| !is_among(it, all, HINTS) && !is_left_out(it, all));
                Vec::from_iter(kept.map(|attribute| describe::attribute(f, attribute)))
            };
        let is_checked = |attribute: &Attribute, all: &Attributes| {
            let extra: &[_] = match place {
                Place::Function => &[NoReturn],
                Place::Parameter(_) => &[Dereferenceable],
                _ => &[],
            };
            is_encoded
                && (is_among(attribute, all, ENCODED_ATTRIBUTES) || is_among(attribute, all, extra))
        };
        let old = described(functions.old, &|_, _| false);
        let new = described(functions.new, &|_, _| false);
        let binding = described(functions.old, &|it, all| is_among(it, all, PROMISES));
        let unchecked = described(functions.new, &is_checked);
        binding.iter().all(|it| new.contains(it)) && unchecked.iter().all(|it| old.contains(it))
    })
}

impl Encoder<'_> {
    /// A value under the encoded attributes among these. `noundef` comes last, so that it makes a
    /// breach of any other undefined.
    pub fn apply_attributes(
        &mut self,
        sets: &[&Attributes],
        ty: Type,
        mut lanes: Vec<Lane>,
    ) -> Encoded<Vec<Lane>> {
        let is_copied = sets.iter().any(|set| set.has(ByVal));
        for attribute in sets.iter().flat_map(|set| set.iter()) {
            match attribute.kind() {
                Some(NonNull) => self.promise_non_null(ty, &mut lanes)?,
                Some(Alignment) if !is_copied => {
                    self.promise_aligned(ty, attribute.as_int().ok_or(Unencoded)?, &mut lanes)?;
                }
                Some(Range) => {
                    let (start, end) = attribute.as_range().ok_or(Unencoded)?;
                    self.promise_within(&[start, end], &mut lanes)?;
                }
                _ => {}
            }
        }
        if sets
            .iter()
            .any(|set| set.has(NoUndef) || set.has(Dereferenceable))
        {
            self.promise_well_defined(&mut lanes);
        }
        Ok(lanes)
    }

    /// The attributes of a call, and those of its callee.
    fn attributes_at(&self, call: Inst, place: Place) -> Vec<Attributes> {
        let callee = self
            .f
            .called_global(call)
            .map(|callee| self.f.global(callee));
        let declared = callee.map(|info| info.attributes(place));
        let sets = declared
            .into_iter()
            .chain([self.f.call_attributes(call, place)]);
        sets.cloned().collect()
    }

    /// The arguments of a call as its callee gets them.
    pub fn passed_arguments(&mut self, call: Inst, given: &[Vec<Lane>]) -> Encoded<Vec<Vec<Lane>>> {
        let f = self.f;
        let passed = f
            .call_arguments(call)
            .zip(given)
            .enumerate()
            .map(|(at, (value, lanes))| {
                let sets = self.attributes_at(call, Place::Parameter(at));
                self.apply_attributes(&Vec::from_iter(&sets), f.type_of(value), lanes.clone())
            });
        passed.collect()
    }

    pub fn call_result(&mut self, call: Inst, lanes: Vec<Lane>) -> Encoded<Vec<Lane>> {
        let lanes = self.apply_attachments(call, lanes)?;
        let sets = self.attributes_at(call, Place::Result);
        self.apply_attributes(&Vec::from_iter(&sets), self.f.type_of(call), lanes)
    }

    /// The result of a load or call under its attachments.
    pub(super) fn apply_attachments(
        &mut self,
        inst: Inst,
        mut lanes: Vec<Lane>,
    ) -> Encoded<Vec<Lane>> {
        let f = self.f;
        let ty = f.type_of(inst);
        self.require_attachments(inst, &ENCODED_ATTACHMENTS)?;
        let numbers = |name| {
            let node = f.as_node(f.attachment(inst, name)?)?;
            Some(Vec::from_iter(
                node.references().filter_map(|it| f.as_value(it)),
            ))
        };
        if let Some(bounds) = numbers("range") {
            self.promise_within(&bounds, &mut lanes)?;
        }
        if numbers("nonnull").is_some() {
            self.promise_non_null(ty, &mut lanes)?;
        }
        if let Some(numbers) = numbers("align") {
            let align = numbers.first().and_then(|&number| f.as_unsigned(number));
            self.promise_aligned(ty, align.ok_or(Unencoded)?, &mut lanes)?;
        }
        if numbers("noundef").is_some() {
            self.promise_well_defined(&mut lanes);
        }
        Ok(lanes)
    }

    /// Refuses any attachment but hints and these. A promise about aliases in the old code is only
    /// one more way for it to be undefined, and can be left out.
    pub(super) fn require_attachments(&self, inst: Inst, encoded: &[&str]) -> Encoded<()> {
        const ALIASING: [&str; 4] = ["tbaa", "alias.scope", "noalias", "invariant.load"];
        require(self.f.attachments(inst).all(|(name, _)| {
            let is_listed = |names: &[&str]| names.iter().any(|&listed| name == listed);
            semantics::is_idle_attachment(name)
                || is_listed(encoded)
                || self.is_old() && is_listed(&ALIASING)
        }))
    }

    /// `llvm.assume`, but for its bundles.
    pub fn assume(&mut self, call: Inst, arguments: &[Vec<Lane>]) -> Encoded<()> {
        require(has_plain_attributes(self.f, call) && has_only_hints(self.f, call))?;
        let condition = self.passed_arguments(call, arguments)?[0][0];
        let holds = self.well_defined(condition);
        self.undefined_if(self.terms.not(holds));
        Ok(())
    }

    /// A bundle of `llvm.assume`. `"align"(ptr %p, i64 16, i64 4)` says that `%p` minus 4 is
    /// aligned to 16.
    pub fn assume_bundle(
        &mut self,
        tag: &[u8],
        values: &[Value],
        operands: &[Vec<Lane>],
    ) -> Encoded<()> {
        if tag == b"ignore" {
            return Ok(());
        }
        let (&subject, numbers) = values.split_first().ok_or(Unencoded)?;
        let ty = self.f.type_of(subject);
        let numbers = numbers
            .iter()
            .map(|&it| self.f.as_unsigned(it).ok_or(Unencoded));
        let mut lanes = operands[0].clone();
        match (tag, &numbers.collect::<Encoded<Vec<_>>>()?[..]) {
            (b"noundef", []) => {}
            (b"nonnull", []) => self.promise_non_null(ty, &mut lanes)?,
            (b"align", &[align, ref offset @ ..])
                if align.is_power_of_two() && offset.len() <= 1 =>
            {
                let offset = offset.first().map_or(0, |&bytes| bytes.wrapping_neg());
                self.promise_of_addresses(ty, &mut lanes, |this, address| {
                    this.is_misaligned(this.advance(address, offset), align)
                })?;
            }
            _ => return Err(Unencoded),
        }
        // That the value is well defined is only asked of the new code, unless the bundle says so.
        if self.is_old() && tag != b"noundef" {
            lanes.iter().for_each(|lane| self.undefined_if(lane.poison));
        } else {
            self.promise_well_defined(&mut lanes);
        }
        Ok(())
    }

    fn promise_well_defined(&mut self, lanes: &mut [Lane]) {
        for lane in lanes {
            *lane = Lane::plain(self.well_defined(*lane));
        }
    }

    fn promise_of_addresses(
        &mut self,
        ty: Type,
        lanes: &mut [Lane],
        is_broken: impl Fn(&Self, Term) -> Term,
    ) -> Encoded<()> {
        require(self.f.scalar_type(ty).is_pointer())?;
        for lane in lanes {
            let address = self.as_number(LaneType::Pointer, *lane).bits;
            *lane = self.poison_if(*lane, is_broken(self, address));
        }
        Ok(())
    }

    fn promise_non_null(&mut self, ty: Type, lanes: &mut [Lane]) -> Encoded<()> {
        self.promise_of_addresses(ty, lanes, |this, address| this.terms.is_zero(address))
    }

    fn promise_aligned(&mut self, ty: Type, align: u64, lanes: &mut [Lane]) -> Encoded<()> {
        self.promise_of_addresses(ty, lanes, |this, address| {
            this.is_misaligned(address, align)
        })
    }

    /// `bounds` has the first number inside each range and the first outside. A range may wrap.
    fn promise_within(&mut self, bounds: &[Value], lanes: &mut [Lane]) -> Encoded<()> {
        let t = self.terms;
        let bounds = self.constants(bounds, 0)?.concat();
        for lane in lanes {
            require(
                bounds
                    .iter()
                    .all(|bound| t.width(bound.bits) == t.width(lane.bits)),
            )?;
            let is_within = t.any(bounds.as_chunks().0.iter().map(|[start, end]| {
                t.less(t.sub(lane.bits, start.bits), t.sub(end.bits, start.bits))
            }));
            *lane = self.poison_if(*lane, t.not(is_within));
        }
        Ok(())
    }
}

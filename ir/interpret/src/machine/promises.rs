//! The attributes and metadata that promise something of a value, and what a broken promise does.
//!
//! Most make the value poison. `noundef` and `dereferenceable` make the behaviour undefined, and
//! they are applied last, so that `nonnull noundef` on a null pointer is undefined too.

use irpipe_ir::internal::{self, FLOAT_CLASS_MASKS};
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::semantics::fold::float::FloatClasses;
use irpipe_ir::{Attribute, AttributeKind, Attributes, Function, Inst, Type};
use smallvec::SmallVec;

use super::{Access, Machine, Mode, floats};

use crate::value::{Definedness, RuntimeType, RuntimeValue, Scalar};
use crate::{Result, not_modelled, undefined};

/// One promise, however it was written.
pub(super) enum Promise {
    NonNull,
    Aligned(u64),
    /// Ranges that may wrap round, each as the first value inside and the first one outside.
    Within(Vec<[Integer; 2]>),
    Excludes(FloatClasses),
    Dereferenceable {
        size: u64,
        or_null: bool,
    },
    NoUndef,
}

impl Promise {
    fn name(&self) -> &'static str {
        match self {
            Self::NonNull => "nonnull",
            Self::Aligned(_) => "align",
            Self::Within(_) => "range",
            Self::Excludes(_) => "nofpclass",
            Self::Dereferenceable { .. } => "dereferenceable",
            Self::NoUndef => "noundef",
        }
    }

    fn forbids_poison(&self) -> bool {
        matches!(self, Self::NoUndef | Self::Dereferenceable { .. })
    }
}

/// Makes a promise of the numbers in a metadata node.
type PromiseOfNode = fn(&[Integer]) -> Promise;

/// The attachments that promise something, in the order in which they are applied.
const PROMISING_METADATA: [(&str, PromiseOfNode); 7] = [
    ("range", |bounds| {
        Promise::Within(bounds.as_chunks().0.to_vec())
    }),
    ("nonnull", |_| Promise::NonNull),
    ("align", |numbers| {
        Promise::Aligned(first_of(numbers).max(1))
    }),
    ("nofpclass", |numbers| {
        Promise::Excludes(FloatClasses(first_of(numbers) as u32))
    }),
    ("dereferenceable", |numbers| Promise::Dereferenceable {
        size: first_of(numbers),
        or_null: false,
    }),
    ("dereferenceable_or_null", |numbers| {
        Promise::Dereferenceable {
            size: first_of(numbers),
            or_null: true,
        }
    }),
    ("noundef", |_| Promise::NoUndef),
];

fn first_of(numbers: &[Integer]) -> u64 {
    numbers.first().map_or(1, |number| number.low() as u64)
}

/// The classes that `nofpclass(...)` lists.
fn excluded_classes(attribute: &Attribute) -> FloatClasses {
    let is_listed = |word: &str| internal::lists(attribute, word);
    let listed = FLOAT_CLASS_MASKS.iter().filter(|(word, _)| is_listed(word));
    FloatClasses(listed.fold(0, |all, (_, mask)| all | mask))
}

impl Machine<'_> {
    /// The value under some promises, of which those that forbid poison come last.
    fn apply_promises(
        &mut self,
        promises: &[Promise],
        ty: &RuntimeType,
        mut value: RuntimeValue,
    ) -> Result<RuntimeValue> {
        let was_poison = value.definedness() == Definedness::Poison;
        let mut broken: Option<&Promise> = None;
        for promise in promises {
            if let Some(broken) = broken.filter(|_| promise.forbids_poison()) {
                let [broken, strict] = [broken, promise].map(Promise::name);
                return Err(undefined(format!(
                    "a value that is `{strict}` breaks its `{broken}`"
                )));
            }
            value = self.apply_promise(promise, ty, value)?;
            if !was_poison && value.definedness() == Definedness::Poison {
                broken.get_or_insert(promise);
            }
        }
        Ok(if broken.is_some() {
            self.with_poison_made_here(value)
        } else {
            value
        })
    }

    /// The value, with poison in each scalar that breaks the promise.
    pub(super) fn apply_promise(
        &mut self,
        promise: &Promise,
        ty: &RuntimeType,
        value: RuntimeValue,
    ) -> Result<RuntimeValue> {
        if promise.forbids_poison() && value.definedness() >= Definedness::Undef {
            let poison = value.first_poison();
            let state = if poison.is_some() {
                "poison"
            } else {
                "undefined"
            };
            let what =
                format!("a value that is promised to be well defined (`noundef`) is {state}");
            return Err(self.use_of_poison(what, poison.unwrap_or(value.scalar())));
        }
        ty.map(&value, &mut |lane, scalar| match *promise {
            Promise::NoUndef => Ok(scalar.clone()),
            Promise::Dereferenceable { size, or_null } => {
                if size > 0 && !(or_null && scalar.is_null()) {
                    self.check_access(scalar, size, 1, Access::Promise)?;
                }
                Ok(scalar.clone())
            }
            _ if scalar.is_poison() => Ok(scalar.clone()),
            _ => self.poison_unless_kept(promise, lane, scalar),
        })
    }

    /// In the old code, a value that only may break the promise is poison too.
    fn poison_unless_kept(
        &mut self,
        promise: &Promise,
        ty: &RuntimeType,
        value: &Scalar,
    ) -> Result<Scalar> {
        let value = if value.is_known() {
            value.clone()
        } else {
            self.resolve(value, ty.bits())
        };
        // In a program, uninitialised bits are reported where they decide something, as that
        // message says more.
        let is_excused = self.mode == Mode::Program && value.definedness == Definedness::Undef;
        Ok(
            if is_excused || value.is_known() && self.keeps(promise, ty, &value)? {
                value
            } else {
                Scalar::POISON
            },
        )
    }

    fn keeps(&self, promise: &Promise, ty: &RuntimeType, value: &Scalar) -> Result<bool> {
        let number = &value.bits;
        let is_within = |[start, end]: &[Integer; 2]| {
            (number - start).wrap(ty.bits()) < (end - start).wrap(ty.bits())
        };
        Ok(match (promise, ty) {
            (Promise::NonNull, _) => !number.is_zero(),
            (Promise::Aligned(align), _) => number.low() as u64 & (align - 1) == 0,
            // The address of a local may be in any range.
            (Promise::Within(_), _) if self.hides_addresses && value.object.is_local() => false,
            (Promise::Within(ranges), _) => ranges.iter().any(is_within),
            (Promise::Excludes(classes), RuntimeType::Float(kind)) => {
                !floats::class_of(*kind, number)?.intersects(*classes)
            }
            _ => true,
        })
    }

    /// The value as a parameter or result with these attributes has it.
    #[inline]
    pub(super) fn apply_attributes(
        &mut self,
        attributes: &Attributes,
        ty: Type,
        value: RuntimeValue,
    ) -> Result<RuntimeValue> {
        // Most arguments have `noundef` and no more, and most are known.
        let has_only_noundef =
            attributes.iter().len() == 1 && attributes.has(AttributeKind::NoUndef);
        if attributes.is_empty() || has_only_noundef && value.definedness() == Definedness::Known {
            return Ok(value);
        }
        let mut promises = SmallVec::<[Promise; 4]>::new();
        for attribute in attributes.iter() {
            promises.extend(self.promise_of(attribute, attributes)?);
        }
        // LLVM takes the slot for a result to be aligned as its type is, unless `align` says
        // otherwise.
        if self.mode == Mode::Before
            && !attributes.has(AttributeKind::Alignment)
            && let Some(ty) = attributes
                .get(AttributeKind::StructRet)
                .and_then(Attribute::as_type)
        {
            promises.extend(self.module.align_of(ty).map(Promise::Aligned));
        }
        promises.sort_by_key(Promise::forbids_poison);
        if promises.is_empty() {
            return Ok(value);
        }
        let ty = self.runtime_type(ty)?;
        self.apply_promises(&promises, &ty, value)
    }

    fn promise_of(&mut self, attribute: &Attribute, all: &Attributes) -> Result<Option<Promise>> {
        use AttributeKind::*;
        let Some(kind) = attribute.kind() else {
            return Ok(None);
        };
        let number = attribute.as_int().unwrap_or(0);
        Ok(match kind {
            NoUndef => Some(Promise::NoUndef),
            NonNull => Some(Promise::NonNull),
            // With `byval`, it is the alignment of the copy.
            Alignment if !all.has(ByVal) => Some(Promise::Aligned(number)),
            Dereferenceable => Some(Promise::Dereferenceable {
                size: number,
                or_null: false,
            }),
            DereferenceableOrNull => Some(Promise::Dereferenceable {
                size: number,
                or_null: true,
            }),
            ByVal | ByRef | StructRet => {
                let size = attribute
                    .as_type()
                    .and_then(|ty| self.module.store_size(ty));
                size.map(|size| Promise::Dereferenceable {
                    size,
                    or_null: false,
                })
            }
            NoFPClass => Some(Promise::Excludes(excluded_classes(attribute))),
            Range if let Some((start, end)) = attribute.as_range() => Some(Promise::Within(vec![
                [self.number_in(start)?, self.number_in(end)?],
            ])),
            InAlloca | Preallocated | SwiftError => {
                return Err(not_modelled("`inalloca`, `preallocated` or `swifterror`"));
            }
            _ => None,
        })
    }

    fn number_in(&mut self, constant: irpipe_ir::Value) -> Result<Integer> {
        Ok(self.constant(constant)?.scalar().bits.clone())
    }

    /// The result of a load or call, under its metadata.
    #[inline]
    pub(super) fn apply_metadata(
        &mut self,
        f: &Function<'_>,
        inst: Inst,
        ty: &RuntimeType,
        value: RuntimeValue,
    ) -> Result<RuntimeValue> {
        if f.attachments(inst).len() == 0 {
            return Ok(value);
        }
        let mut promises = SmallVec::<[Promise; 4]>::new();
        for (name, make_promise) in PROMISING_METADATA {
            let Some(node) = f.attachment(inst, name).and_then(|node| f.as_node(node)) else {
                continue;
            };
            let constants = node
                .elements()
                .filter_map(|element| f.as_value(element.as_metadata()?));
            let numbers: Vec<_> = constants
                .map(|constant| self.number_in(constant))
                .collect::<Result<_>>()?;
            promises.push(make_promise(&numbers));
        }
        self.apply_promises(&promises, ty, value)
    }
}

//! Sizes, alignments and offsets of types on the module's target.

mod spec;
pub(crate) mod target;
pub(crate) mod triple;

pub use spec::DataLayout;

use crate::support::memo::Memo;
use crate::{Module, Set, Type, TypeKind};
use spec::Alignment;

/// The measures of a type that has a size.
#[derive(Clone, Copy)]
struct Measures {
    /// For `vscale` = 1. `None` where it does not fit in 64 bits.
    bits: Option<u64>,
    alignment: Alignment,
    scalable: bool,
}

impl Measures {
    fn fixed(bits: u32, alignment: Alignment) -> Self {
        Self {
            bits: Some(bits.into()),
            alignment,
            scalable: false,
        }
    }

    /// The distance between neighbours in an array.
    fn stride(self) -> Option<u64> {
        self.bits?
            .div_ceil(8)
            .checked_next_multiple_of(self.alignment.abi)
    }
}

/// What is remembered of the interned types, under one data layout.
#[derive(Default)]
pub(crate) struct Layouts {
    sized: Memo<Layout>,
    /// For a type that was found to have no size: the opaque struct to blame, if it is one that may
    /// yet gain a body.
    without_size: Memo<Option<Type>>,
}

struct Layout {
    measures: Measures,
    field_offsets: Box<[u64]>,
}

impl Module {
    /// Whether values of `ty` can be in memory. A scalable vector has a size, though not a fixed
    /// one.
    #[inline]
    #[track_caller]
    pub fn is_sized(&self, ty: Type) -> bool {
        ty.is_scalar() || self.measures(ty).is_some()
    }

    /// Whether the size of `ty` is a multiple of `vscale`.
    #[track_caller]
    pub fn is_scalable(&self, ty: Type) -> bool {
        !ty.is_scalar() && self.measures(ty).is_some_and(|measures| measures.scalable)
    }

    /// The bits that a value occupies: 1 for `i1`, 80 for `x86_fp80`.
    ///
    /// Like the other sizes, it is `None` for a type that is unsized, scalable, or too large for 64
    /// bits.
    #[track_caller]
    pub fn size_in_bits(&self, ty: Type) -> Option<u64> {
        self.measures(ty)
            .filter(|measures| !measures.scalable)?
            .bits
    }

    /// The bytes that a store writes: 10 for `x86_fp80`.
    #[track_caller]
    pub fn store_size(&self, ty: Type) -> Option<u64> {
        self.size_in_bits(ty).map(|bits| bits.div_ceil(8))
    }

    /// The bytes from one element of an array to the next, padding included.
    ///
    /// ```
    /// use irpipe::{Module, Type};
    ///
    /// let module = Module::new();
    /// let pair = module.struct_type(&[Type::I32, Type::I8])?;
    /// assert_eq!(module.alloc_size(pair), Some(8));
    /// assert_eq!(module.field_offset(pair, 1), Some(4));
    /// assert_eq!(module.alloc_size(module.named_struct("opaque")), None);
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn alloc_size(&self, ty: Type) -> Option<u64> {
        self.measures(ty)
            .filter(|measures| !measures.scalable)?
            .stride()
    }

    /// The alignment in bytes that the target requires, which a load or store with no `align` has.
    #[track_caller]
    pub fn align_of(&self, ty: Type) -> Option<u64> {
        self.measures(ty).map(|measures| measures.alignment.abi)
    }

    /// The alignment in bytes that the target prefers, which an `alloca` with no `align` has.
    #[track_caller]
    pub fn preferred_align_of(&self, ty: Type) -> Option<u64> {
        self.measures(ty)
            .map(|measures| measures.alignment.preferred)
    }

    /// The bytes from the start of a struct to one of its fields.
    #[track_caller]
    pub fn field_offset(&self, ty: Type, field: usize) -> Option<u64> {
        self.field_offsets(ty)?.get(field).copied()
    }

    pub(crate) fn field_offsets(&self, ty: Type) -> Option<&[u64]> {
        self.size_in_bits(ty)?;
        Some(&self.layouts.sized.get(ty.table_index()?)?.field_offsets)
    }

    #[inline]
    #[track_caller]
    fn measures(&self, ty: Type) -> Option<Measures> {
        let target = self.data_layout();
        Some(match self.type_kind(ty) {
            TypeKind::Int(bits) | TypeKind::Byte(bits) => {
                Measures::fixed(bits, target.integer_alignment(bits))
            }
            TypeKind::Float(kind) => {
                Measures::fixed(kind.bits(), target.float_alignment(kind.bits()))
            }
            TypeKind::Pointer(space) => {
                Measures::fixed(target.pointer_bits(space), target.pointer_alignment(space))
            }
            TypeKind::X86Mmx => Measures::fixed(64, target.vector_alignment(64)),
            TypeKind::X86Amx => Measures::fixed(8192, Alignment::exactly(64)),
            _ => match self.layouts.sized.get(ty.table_index()?) {
                Some(known) => known.measures,
                None => self.lay_out_with_parts(ty)?,
            },
        })
    }

    /// Named structs nest to any depth, so the parts come first, from an explicit stack.
    #[cold]
    fn lay_out_with_parts(&self, root: Type) -> Option<Measures> {
        let is_opaque = |ty: &Type| self.type_kind(*ty) == TypeKind::Opaque;
        let give_up = |open: &Set<Type>, culprit| {
            for index in open.iter().filter_map(|ty| ty.table_index()) {
                self.layouts
                    .without_size
                    .get_or_insert_with(index, || culprit);
            }
            None
        };
        let mut open = Set::from_iter([root]);
        let mut next_parts = vec![0];
        while let (Some(&ty), Some(next)) = (open.last(), next_parts.last_mut()) {
            if let Some(&culprit) = self.layouts.without_size.get(ty.table_index()?)
                && culprit.as_ref().is_none_or(is_opaque)
            {
                return give_up(&open, culprit);
            }
            let part = match self.type_kind(ty) {
                TypeKind::Struct { fields, .. } => fields.get(*next).copied(),
                TypeKind::Array { element, .. } => (*next == 0).then_some(element),
                _ => None,
            };
            *next += 1;
            match part {
                Some(part)
                    if part
                        .table_index()
                        .is_none_or(|index| self.layouts.sized.get(index).is_some()) => {}
                Some(part) if open.insert(part) => next_parts.push(0),
                // The struct contains itself.
                Some(_) => return give_up(&open, None),
                None => {
                    let Some(layout) = self.lay_out(ty) else {
                        return give_up(&open, Some(ty).filter(is_opaque));
                    };
                    self.layouts
                        .sized
                        .get_or_insert_with(ty.table_index()?, || layout);
                    open.pop();
                    next_parts.pop();
                }
            }
        }
        self.measures(root)
    }

    fn lay_out(&self, ty: Type) -> Option<Layout> {
        let measures = match self.type_kind(ty) {
            TypeKind::Struct { fields, packed } => return self.lay_out_struct(fields, packed),
            TypeKind::Array { element, length } => {
                let element = self.measures(element)?;
                Measures {
                    bits: element
                        .stride()
                        .and_then(|stride| stride.checked_mul(length)?.checked_mul(8)),
                    ..element
                }
            }
            TypeKind::Vector {
                element,
                length,
                scalable,
            } => self.vector_measures(self.measures(element)?.bits? * u64::from(length), scalable),
            TypeKind::Target { name, .. } => match &**name {
                b"aarch64.svcount" => self.vector_measures(16, true),
                b"riscv.vector.tuple" => self.vector_measures(64, true),
                b"amdgcn.named.barrier" => self.vector_measures(128, false),
                b"llvm.test.vectorelement" => self.measures(Type::I32)?,
                _ if name.starts_with(b"spirv.") || name.starts_with(b"dx.") => {
                    self.measures(Type::PTR)?
                }
                _ => return None,
            },
            _ => return None,
        };
        Some(Layout {
            measures,
            field_offsets: Box::default(),
        })
    }

    fn vector_measures(&self, bits: u64, scalable: bool) -> Measures {
        Measures {
            bits: Some(bits),
            alignment: self.data_layout().vector_alignment(bits),
            scalable,
        }
    }

    fn lay_out_struct(&self, fields: &[Type], packed: bool) -> Option<Layout> {
        let mut end = Some(0u64);
        let mut widest = 1;
        let mut scalable = false;
        let mut field_offsets = Vec::with_capacity(fields.len());
        for &ty in fields {
            let field = self.measures(ty)?;
            let alignment = if packed { 1 } else { field.alignment.abi };
            let offset = end.and_then(|end| end.checked_next_multiple_of(alignment));
            field_offsets.extend(offset);
            end = offset.and_then(|offset| offset.checked_add(field.stride()?));
            widest = widest.max(alignment);
            scalable |= field.scalable;
        }
        // Offsets cannot mix fixed and scalable parts, so only a tuple of like vectors has a size.
        if scalable && fields.iter().any(|&field| field != fields[0]) {
            return None;
        }
        let least = self.data_layout().aggregate_alignment();
        let alignment = Alignment {
            abi: if packed { 1 } else { widest.max(least.abi) },
            preferred: widest.max(least.preferred),
        };
        let bits = end.and_then(|end| end.checked_next_multiple_of(widest)?.checked_mul(8));
        Some(Layout {
            measures: Measures {
                bits,
                alignment,
                scalable,
            },
            field_offsets: field_offsets.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::{Module, Type};

    #[test]
    fn a_deep_nest_that_doubles_at_each_level_is_sized_and_too_large() {
        let module = Module::new();
        let nest = (0..100_000).fold(Type::I8, |inner, _| {
            module.struct_type(&[inner, inner]).unwrap()
        });
        assert!(module.is_sized(nest));
        assert_eq!(
            (module.alloc_size(nest), module.align_of(nest)),
            (None, Some(1))
        );
    }

    #[test]
    fn an_opaque_struct_gains_a_size_with_its_body() {
        let module = Module::new();
        let late = module.named_struct("late");
        let three = module.array_type(late, 3).unwrap();
        assert_eq!(module.alloc_size(three), None);
        module
            .set_struct_body(late, &[Type::I8, Type::I32], true)
            .unwrap();
        assert_eq!(
            (module.alloc_size(three), module.field_offset(late, 1)),
            (Some(15), Some(1))
        );
    }
}

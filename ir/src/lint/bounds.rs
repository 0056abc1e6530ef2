//! Addresses that leave their object, which opaque pointers hide from the verifier.
//!
//! ```llvm
//! @table = global [8 x i32] zeroinitializer
//! %p = getelementptr [8 x i32], ptr @table, i64 3     ; 96 bytes on: the third whole array, not the third element
//! ```

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::{
    Constant, Function, GlobalKind, Inst, IntrinsicKind, Linkage, Op, Opcode, Type, TypeKind, Value,
};

/// Chains of `getelementptr` are followed this far, which keeps the lint linear.
const LONGEST_CHAIN: usize = 16;

/// A `getelementptr`, as an instruction or a constant.
struct Gep {
    source: Type,
    base: Value,
    indices: Vec<Value>,
}

impl Gep {
    fn of(f: &Function<'_>, pointer: Value) -> Option<Self> {
        if let Some(Constant::Expression(expression)) = f.constant(pointer) {
            let (&base, indices) = expression.operands().split_first()?;
            return Some(Self {
                source: expression.source_type()?,
                base,
                indices: indices.to_vec(),
            });
        }
        let inst = pointer.as_inst()?;
        let Op::GetElementPtr { source_type, base } = f.op(inst) else {
            return None;
        };
        Some(Self {
            source: source_type,
            base,
            indices: f.gep_indices(inst).collect(),
        })
    }

    /// The bytes that it adds, if every index is a constant.
    fn offset(&self, f: &Function<'_>) -> Option<i64> {
        let mut ty = self.source;
        let mut offset = 0i64;
        for (depth, &index) in self.indices.iter().enumerate() {
            let index = f.as_int(index)?;
            let step = match f.type_kind(ty) {
                TypeKind::Struct { fields, .. } if depth > 0 => {
                    let start = f.field_offset(ty, index as usize)?;
                    ty = fields[index as usize];
                    i64::try_from(start).ok()?
                }
                _ => {
                    ty = if depth > 0 {
                        f.element_type(ty, 0)?
                    } else {
                        ty
                    };
                    index.checked_mul(f.alloc_size(ty)?.try_into().ok()?)?
                }
            };
            offset = offset.checked_add(step)?;
        }
        Some(offset)
    }

    /// Whether it names the whole of its object as its type, and then steps over that.
    fn steps_over_object(&self, f: &Function<'_>) -> bool {
        matches!(
            f.type_kind(self.source),
            TypeKind::Array { length: 2.., .. } | TypeKind::Struct { .. }
        ) && self
            .indices
            .first()
            .is_some_and(|&first| f.type_of(first).is_int() && f.as_int(first) != Some(0))
            && Allocation::at(f, self.base)
                .is_some_and(|object| object.ty == self.source && object.count == 1)
    }

    /// The warning for a step that [`steps_over_object`](Self::steps_over_object). `subject` names it.
    fn warning(&self, f: &Function<'_>, subject: String, site: Site) -> Option<Diagnostic> {
        let base = f.display(self.base);
        let ty = f.display_type(self.source);
        let first = self.indices[0];
        let is_struct = matches!(f.type_kind(self.source), TypeKind::Struct { .. });
        let (whole, part) = if is_struct {
            ("struct", "field")
        } else {
            ("array", "element")
        };
        let unless_zero = if first.is_constant() {
            String::new()
        } else {
            format!(" unless {} is 0", f.display(first))
        };
        let message = format!(
            "{subject} lacks its leading zero index, so it points outside {base}{unless_zero}"
        );
        let note = format!(
            "the first index of a `getelementptr` steps over whole {whole}s; the second picks the {part}"
        );
        let warning = Diagnostic::warning(Code::GepLeadingZero, message)
            .label(site, format!("this counts whole {whole}s, not {part}s"))
            .label(
                Allocation::at(f, self.base)?.site,
                format!("{base} is a single {ty}"),
            )
            .note(note);
        Some(warning.help(format!(
            "write the indices as `{}`",
            self.corrected_indices(f, is_struct)
        )))
    }

    /// The indices with a zero before them. The number of a field must be an `i32`.
    fn corrected_indices(&self, f: &Function<'_>, is_struct: bool) -> String {
        let first_type = f.display_type(if is_struct {
            Type::I32
        } else {
            f.type_of(self.indices[0])
        });
        let mut text = format!(
            "{first_type} 0, {first_type} {}",
            f.display(self.indices[0])
        );
        for &index in &self.indices[1..] {
            text += &format!(
                ", {} {}",
                f.display_type(f.type_of(index)),
                f.display(index)
            );
        }
        text
    }
}

/// An alloca or global variable whose size is certain.
struct Allocation {
    ty: Type,
    count: u64,
    site: Site,
}

impl Allocation {
    fn at(f: &Function<'_>, pointer: Value) -> Option<Self> {
        if let Some(global) = pointer.as_global() {
            let info = f.global(global);
            // The linker may pick a larger definition, and a section is often walked as one array.
            let is_final = !matches!(
                info.linkage(),
                Linkage::Weak | Linkage::LinkOnce | Linkage::Common | Linkage::Appending
            ) && info.text(crate::GlobalText::Section).is_none();
            let is_certain =
                info.kind() == GlobalKind::Variable && info.initializer().is_some() && is_final;
            return is_certain.then_some(Self {
                ty: info.value_type(),
                count: 1,
                site: Site::Global(global),
            });
        }
        let inst = pointer.as_inst()?;
        let Op::Alloca { ty, count } = f.op(inst) else {
            return None;
        };
        Some(Self {
            ty,
            count: f.as_unsigned(count)?,
            site: Site::Inst(inst),
        })
    }
}

/// Warns of a `getelementptr` into an array whose own operands show that it lacks its leading zero.
///
/// A first index of 1 is the usual way to point past the end, so that is left for [`access`] to judge.
pub(crate) fn leading_zero(f: &Function<'_>, gep: Inst) -> Option<Diagnostic> {
    let Op::GetElementPtr { source_type, .. } = f.op(gep) else {
        return None;
    };
    let TypeKind::Array { element, .. } = f.type_kind(source_type) else {
        return None;
    };
    let step = Gep::of(f, gep.into()).filter(|step| step.steps_over_object(f))?;
    // `[N x i8]` is also how a stride of N bytes is spelt, so there it takes an access of one byte to tell.
    let is_bytewise = || {
        f.uses(gep)
            .any(|found| accessed(f, found.user()) == Some((found.position(), Type::I8)))
    };
    match f.as_int(step.indices[0]) {
        Some(1) => None,
        None if element == Type::I8 && !is_bytewise() => None,
        _ => step.warning(f, f.display(gep), Site::Operand(gep, 1)),
    }
}

/// The position of an instruction's address, and the type that it reads or writes there.
fn accessed(f: &Function<'_>, inst: Inst) -> Option<(usize, Type)> {
    match f.opcode(inst) {
        Opcode::Load => Some((0, f.type_of(inst))),
        Opcode::Store => Some((1, f.type_of(f.operand(inst, 0)))),
        Opcode::AtomicRmw | Opcode::CmpXchg => Some((0, f.type_of(f.operand(inst, 1)))),
        _ => None,
    }
}

/// Warns of a load, store or atomic that reaches outside its object.
pub(super) fn access(f: &Function<'_>, inst: Inst) -> Option<Diagnostic> {
    let (position, ty) = accessed(f, inst)?;
    let what = || match f.opcode(inst) {
        Opcode::Store => format!(
            "storing the {} {}",
            f.display_type(ty),
            f.display(f.operand(inst, 0))
        ),
        opcode => format!("the `{opcode}` of {}", f.display_type(ty)),
    };
    out_of_bounds(f, inst, position, f.store_size(ty)?, what)
}

/// Warns of a `memcpy`, `memmove` or `memset` of a constant length that reaches outside its object.
pub(super) fn transfer(f: &Function<'_>, call: Inst) -> Option<Diagnostic> {
    use IntrinsicKind::{Memcpy, MemcpyInline, Memmove, Memset, MemsetInline};
    let kind = super::called_intrinsic(f, call)?;
    let addresses = match kind {
        Memcpy | MemcpyInline | Memmove => 1..=2,
        Memset | MemsetInline => 1..=1,
        _ => return None,
    };
    let bytes = f
        .as_unsigned(f.call_arguments(call).nth(2)?)
        .filter(|&bytes| bytes > 0)?;
    addresses
        .into_iter()
        .find_map(|position| out_of_bounds(f, call, position, bytes, || format!("the `{kind}`")))
}

/// Follows the address at `position` back to its object, and warns if `bytes` bytes from there do not fit. `what` names the
/// access.
fn out_of_bounds(
    f: &Function<'_>,
    inst: Inst,
    position: usize,
    bytes: u64,
    what: impl Fn() -> String,
) -> Option<Diagnostic> {
    let mut pointer = f.operand(inst, position);
    let mut offset = 0i64;
    let mut innermost = None;
    for _ in 0..LONGEST_CHAIN {
        let Some(step) = Gep::of(f, pointer) else {
            break;
        };
        offset = offset.checked_add(step.offset(f)?)?;
        let base = step.base;
        innermost = Some((pointer, step));
        pointer = base;
    }
    let object = Allocation::at(f, pointer)?;
    let size = f
        .alloc_size(object.ty)?
        .checked_mul(object.count)
        .filter(|&size| size > 0)?;
    let end = i128::from(offset) + i128::from(bytes);
    if offset >= 0 && end <= size.into() {
        return None;
    }
    if let Some((address, step)) = innermost.filter(|(_, step)| step.steps_over_object(f)) {
        return match address.as_inst() {
            Some(gep) if leading_zero(f, gep).is_some() => None,
            Some(gep) => step.warning(f, f.display(gep), Site::Operand(gep, 1)),
            None => step.warning(f, "this constant `getelementptr`".into(), Site::Inst(inst)),
        };
    }
    let name = f.display(pointer);
    let plural = if size == 1 { "" } else { "s" };
    let message = format!(
        "{} reaches outside {name}, which holds {size} byte{plural}",
        what()
    );
    let help = match offset {
        0 => format!(
            "access {name} as the {} that it holds, converting the value if need be, or give it a type of {bytes} bytes",
            f.display_type(object.ty)
        ),
        _ => format!("check the indices that lead here, which count from 0, or make {name} larger"),
    };
    Some(
        Diagnostic::warning(Code::OutOfBounds, message)
            .label(
                Site::Operand(inst, position),
                format!("this touches bytes {offset} to {}", end - 1),
            )
            .label(object.site, format!("this has bytes 0 to {}", size - 1))
            .help(help),
    )
}

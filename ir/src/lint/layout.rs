//! A struct whose layout depends on a target that the module does not name.
//!
//! With no target, LLVM aligns an `i64` to 4 bytes, and the optimizer folds the offsets that follow
//! from that into the code. The compiler that makes the executable then puts in its own layout,
//! where the alignment is 8.

use crate::diagnostic::{Code, Diagnostic, Site};
use crate::model::layout::{target, triple};
use crate::{Function, GlobalKind, Map, Module, Op, Type, TypeKind};

/// Types are followed this deep, which bounds the stack.
const DEEPEST: usize = 32;

pub(super) fn check_variables(module: &Module) -> Option<Diagnostic> {
    let mut usual = UsualLayout::unless_stated(module)?;
    module.globals().find_map(|global| {
        let info = module.global(global);
        let ty = (info.kind() == GlobalKind::Variable).then(|| info.value_type())?;
        usual.compare(ty, Site::Global(global))
    })
}

pub(super) fn check_body(f: &Function<'_>) -> Option<Diagnostic> {
    let mut usual = UsualLayout::unless_stated(f)?;
    f.instructions().find_map(|inst| {
        let ty = match f.op(inst) {
            Op::Alloca { ty, .. } | Op::Load { ty, .. } => ty,
            Op::GetElementPtr { source_type, .. } => source_type,
            Op::Store { value, .. } => f.type_of(value),
            _ => return None,
        };
        usual.compare(ty, Site::Inst(inst))
    })
}

#[derive(Clone, Copy)]
struct Measures {
    size: u64,
    align: u64,
}

/// Lays types out as the usual 64-bit targets do, and notices where the module does otherwise.
struct UsualLayout<'m> {
    module: &'m Module,
    known: Map<Type, Option<Measures>>,
    /// The first difference found, as the start of a sentence.
    difference: Option<String>,
}

impl<'m> UsualLayout<'m> {
    fn unless_stated(module: &'m Module) -> Option<Self> {
        let stated = module.preamble.layout_text.as_ref();
        let is_stated = stated.is_some_and(|text| !text.is_empty())
            || module
                .triple()
                .is_some_and(|it| triple::is_known(&it.to_string()));
        (!is_stated).then(|| Self {
            module,
            known: Map::default(),
            difference: None,
        })
    }

    fn compare(&mut self, ty: Type, site: Site) -> Option<Diagnostic> {
        self.measure(ty, 0);
        let difference = self.difference.take()?;
        let (cause, help) = match self.module.triple().filter(|it| !it.is_empty()) {
            None => (
                "the module names no target".to_owned(),
                "state a `target triple` and its `target datalayout`; in Rust, call `Module::set_target`".to_owned(),
            ),
            Some(unknown) => (
                format!("LLVM knows no target `{unknown}`"),
                target::spelling_help(&unknown.to_string()),
            ),
        };
        let message = format!("{difference} on x86-64 and AArch64, as {cause}");
        let warning = Diagnostic::warning(Code::UnknownTarget, message)
            .label(site, "")
            .note("offsets that are worked out now, by a front end or the optimizer, will not be those of the executable");
        Some(warning.help(help))
    }

    fn measure(&mut self, ty: Type, depth: usize) -> Option<Measures> {
        if let Some(bits) = ty.int_bits().filter(|&bits| bits > 32) {
            let align = if bits > 64 { 16 } else { 8 };
            let size = u64::from(bits).div_ceil(8).next_multiple_of(align);
            return Some(Measures { size, align });
        }
        if let Some(&known) = self.known.get(&ty) {
            return known;
        }
        let module = self.module;
        let measures = match module.type_kind(ty) {
            _ if depth == DEEPEST => None,
            TypeKind::Struct { fields, packed } => self.measure_struct(ty, fields, packed, depth),
            TypeKind::Array { element, length } => {
                self.measure(element, depth + 1).and_then(|element| {
                    let size = element.size.checked_mul(length)?;
                    Some(Measures { size, ..element })
                })
            }
            _ => {
                return Some(Measures {
                    size: module.alloc_size(ty)?,
                    align: module.align_of(ty)?,
                });
            }
        };
        self.known.insert(ty, measures);
        measures
    }

    fn measure_struct(
        &mut self,
        ty: Type,
        fields: &[Type],
        packed: bool,
        depth: usize,
    ) -> Option<Measures> {
        let module = self.module;
        let mut end = 0u64;
        let mut align = 1;
        let mut moved = None;
        for (index, &field) in fields.iter().enumerate() {
            let field = self.measure(field, depth + 1)?;
            let field_align = if packed { 1 } else { field.align };
            let offset = end.checked_next_multiple_of(field_align)?;
            let here = module.field_offset(ty, index)?;
            if offset != here {
                moved.get_or_insert((index, here, offset));
            }
            end = offset.checked_add(field.size)?;
            align = align.max(field_align);
        }
        let size = end.checked_next_multiple_of(align)?;
        let size_here = module.alloc_size(ty)?;
        let name = || module.display_type(ty);
        let difference = match moved {
            _ if size != size_here => {
                Some(format!("{} is {size_here} bytes here and {size}", name()))
            }
            Some((index, here, offset)) => Some(format!(
                "field {index} of {} is at byte {here} here and at {offset}",
                name()
            )),
            None => None,
        };
        self.difference = self.difference.take().or(difference);
        Some(Measures { size, align })
    }
}

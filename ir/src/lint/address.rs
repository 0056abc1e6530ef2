//! Follows an address back to the object that it points into.

use smallvec::SmallVec;

use super::context::Context;
use super::flow::evaluate;
use crate::diagnostic::Site;
use crate::semantics::libc::LibraryCall;
use crate::semantics::{Gep, is_interposable, object_size};
use crate::{Constant, Function, GlobalKind, GlobalText, Inst, Linkage, Op, Opcode, Type, Value};

/// Chains of `getelementptr` are followed this far, which keeps the lints linear.
const LONGEST_CHAIN: usize = 16;

/// A pointer, as what it was computed from.
pub(super) struct Address {
    pub base: Value,
    /// The results of the `getelementptr`s between, the one nearest to the base last.
    pub steps: SmallVec<[Value; 4]>,
}

impl Address {
    /// Follows the operand of `user` at `position`.
    pub fn of(context: &Context<'_>, user: Inst, position: usize) -> Self {
        let f = context.f;
        let mut base = f.operand(user, position);
        let mut steps = SmallVec::new();
        for _ in 0..LONGEST_CHAIN {
            let inner = match operation(f, base) {
                Some((Opcode::GetElementPtr, inner)) => {
                    steps.push(base);
                    inner
                }
                Some((Opcode::BitCast, inner)) => inner,
                Some((Opcode::Load, _)) => context.known(base, user),
                _ => break,
            };
            if std::mem::replace(&mut base, inner) == inner {
                break;
            }
        }
        Self { base, steps }
    }

    /// The bytes from the base, if they are constant.
    pub fn offset(&self, f: &Function<'_>) -> Option<i64> {
        let add = |sum: i64, &step: &Value| sum.checked_add(Gep::of(f, step)?.offset(f)?);
        self.steps.iter().try_fold(0, add)
    }

    /// The `alloca` that it points into.
    pub fn alloca(&self, f: &Function<'_>) -> Option<Inst> {
        let inst = self.base.as_inst()?;
        (f.opcode(inst) == Opcode::Alloca).then_some(inst)
    }

    /// The number that it was made from by `inttoptr`.
    pub fn number(&self, f: &Function<'_>) -> Option<i64> {
        let (Opcode::IntToPtr, number) = operation(f, self.base)? else {
            return None;
        };
        f.as_int(number)?.checked_add(self.offset(f)?)
    }
}

/// The opcode and first operand of an instruction or constant expression.
pub(super) fn operation(f: &Function<'_>, value: Value) -> Option<(Opcode, Value)> {
    if let Some(inst) = value.as_inst() {
        return Some((f.opcode(inst), f.operands(inst).next()?));
    }
    let Constant::Expression(expression) = f.constant(value)? else {
        return None;
    };
    Some((expression.opcode(), *expression.operands().first()?))
}

/// The constant size that the C library is asked for. The program's own allocators may give more,
/// or keep a header in front.
pub(super) fn heap_size(f: &Function<'_>, pointer: Value) -> Option<u64> {
    let call = pointer.as_inst()?;
    if !f.opcode(call).is_call() || !f.is_declaration(f.called_global(call)?) {
        return None;
    }
    let function = LibraryCall::of(f, call)?;
    // A front end that folds nothing works the size out from its variables.
    let argument = |at| f.as_unsigned(evaluate(f, f.call_arguments(call).nth(at)?)?);
    match &**function.name() {
        b"malloc" => argument(0),
        b"calloc" => argument(0)?.checked_mul(argument(1)?),
        b"realloc" => argument(1),
        _ if function.allocates() => object_size(f, call),
        _ => None,
    }
}

/// An alloca, global variable or block of the heap whose size is certain.
pub(super) struct Allocation {
    pub ty: Type,
    pub count: u64,
    /// The alignment that it states.
    align: Option<u64>,
    pub site: Site,
    pub is_on_heap: bool,
}

impl Allocation {
    pub fn at(f: &Function<'_>, pointer: Value) -> Option<Self> {
        if let Some(global) = pointer.as_global() {
            let info = f.global(global);
            // The linker may pick a larger definition, and a section is often walked as one array.
            let is_final = !is_interposable(f, global)
                && info.linkage() != Linkage::Appending
                && info.text(GlobalText::Section).is_none();
            let is_certain =
                info.kind() == GlobalKind::Variable && info.initializer().is_some() && is_final;
            return is_certain.then_some(Self {
                ty: info.value_type(),
                count: 1,
                align: info.align(),
                site: Site::Global(global),
                is_on_heap: false,
            });
        }
        let inst = pointer.as_inst()?;
        let Op::Alloca { ty, count } = f.op(inst) else {
            return Some(Self {
                ty: Type::I8,
                count: heap_size(f, pointer)?,
                align: None,
                site: Site::Inst(inst),
                is_on_heap: true,
            });
        };
        Some(Self {
            ty,
            count: f.as_unsigned(count)?,
            align: f.align(inst),
            site: Site::Inst(inst),
            is_on_heap: false,
        })
    }

    pub fn size(&self, f: &Function<'_>) -> Option<u64> {
        f.alloc_size(self.ty)?.checked_mul(self.count)
    }

    /// The alignment that it is sure to get.
    pub fn align(&self, f: &Function<'_>) -> Option<u64> {
        /// LLVM gives this alignment to a global that states none and has more than this many
        /// bytes.
        const LARGE_GLOBAL: u64 = 16;
        if self.is_on_heap {
            return None;
        }
        self.align.or_else(|| {
            let is_large = matches!(self.site, Site::Global(_)) && self.size(f)? > LARGE_GLOBAL;
            let least = if is_large { LARGE_GLOBAL } else { 1 };
            Some(f.preferred_align_of(self.ty)?.max(least))
        })
    }
}

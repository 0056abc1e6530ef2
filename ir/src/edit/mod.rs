//! The one editor that every change to a body goes through.
//!
//! Each call checks ownership, liveness and types before it changes anything, so a refused call leaves the function as
//! it was. Dominance and the completeness of phis may be broken between calls, and are the verifier's to check.

mod blocks;
mod build;
mod builder;
mod change;
mod check;
mod finish;
mod naming;
mod replace;
mod rows;

use crate::diagnostic::Result;
use crate::model::function::{ArgumentData, AuthorId, Body, Holder, Name};
use crate::model::handle::Raw;
use crate::{
    Author, Block, Function, Global, GlobalInfo, Inst, Metadata, Module, Record, Type, Use, Value,
};
use std::ops::Deref;
use std::panic::Location;
use std::sync::LazyLock;

pub use builder::Builder;
pub(crate) use check::Birth;

/// A function body, open for changes. It dereferences to [`Function`] for reading, and from there to [`Module`].
///
/// Its own [`instructions`](Self::instructions), [`blocks`](Self::blocks) and the like are snapshots, so the function can
/// be changed while they are walked. What was erased meanwhile shows as [`Op::Erased`](crate::Op::Erased).
///
/// ```
/// use irpipe_ir::{Module, Op};
///
/// let mut module: Module = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// for inst in f.instructions() {
///     if let Op::Mul { lhs, rhs, .. } = f.op(inst) && f.as_int(rhs) == Some(8) {
///         let three = f.int(f.type_of(lhs), 3);
///         let shifted = f.before(inst).shl(lhs, three)?;
///         f.replace(inst, shifted)?;
///     }
/// }
/// assert!(f.to_string().contains("%y = shl i32 %x, 3"));
/// # Ok::<(), irpipe_ir::Diagnostic>(())
/// ```
pub struct FunctionEditor<'m> {
    function: Function<'m>,
    pass: Option<&'static str>,
    /// Whether the body was begun by [`Module::define`], so that other builders may be at work beside it.
    is_new: bool,
    names: naming::Names,
    declared: Vec<Global>,
    /// The location that new instructions get in place of an inherited one.
    current_location: Option<Metadata>,
    /// Where the search for the end of the entry block's allocas can start.
    last_entry_alloca: Option<Inst>,
    split_entries: Option<Box<blocks::SplitEntries>>,
    warnings: Vec<crate::Diagnostic>,
}

impl<'m> Deref for FunctionEditor<'m> {
    type Target = Function<'m>;

    #[inline]
    fn deref(&self) -> &Function<'m> {
        &self.function
    }
}

impl Drop for FunctionEditor<'_> {
    fn drop(&mut self) {
        self.release_indexes();
        static NOTHING: LazyLock<Body> = LazyLock::new(|| Body::with_parameters(&[]));
        if let Holder::Lent(body) =
            std::mem::replace(&mut self.function.holder, Holder::Shared(&NOTHING))
        {
            let slot = self.function.module.slot(self.function.global);
            *crate::support::intern::lock(&slot.births) = Vec::new();
            slot.put_body(body);
        }
    }
}

impl<'m> FunctionEditor<'m> {
    pub(crate) fn new(module: &'m Module, global: Global, body: Box<Body>, is_new: bool) -> Self {
        let function = Function {
            module,
            global,
            holder: Holder::Lent(body),
        };
        Self {
            function,
            pass: None,
            is_new,
            names: <_>::default(),
            declared: Vec::new(),
            current_location: None,
            last_entry_alloca: None,
            split_entries: None,
            warnings: Vec::new(),
        }
    }

    #[inline]
    fn body_mut(&mut self) -> &mut Body {
        match &mut self.function.holder {
            Holder::Lent(body) => body,
            _ => unreachable!("an editor holds its body"),
        }
    }

    #[inline]
    #[track_caller]
    fn author(&mut self) -> AuthorId {
        let author = Author {
            pass: self.pass,
            location: Location::caller(),
        };
        self.body_mut().history.identify(author)
    }

    /// The function for reading. Its iterators borrow it, where the editor's copy a list.
    #[inline]
    pub fn view(&self) -> &Function<'m> {
        &self.function
    }

    /// Names the pass that the following changes are recorded under. The pass manager calls this.
    pub fn set_pass(&mut self, name: Option<&'static str>) {
        self.pass = name;
    }

    /// Frees the use lists and other tables, which are built again when next needed. Dropping the editor does this too.
    pub fn release_indexes(&mut self) {
        self.names.release();
        let body = self.body_mut();
        (body.uses, body.positions, body.dominators, body.numbering) = <_>::default();
    }

    /// Frees the room of erased instructions, if they are most of a large body, and returns whether it did.
    ///
    /// If so, every handle into the body is refused from then on. The pass manager calls this between passes.
    pub fn compact(&mut self) -> bool {
        let erased = self.body().erased as usize;
        let worthwhile = erased > 256 && erased * 3 > self.instruction_capacity() * 2;
        if worthwhile {
            *self.body_mut() = self.body().compacted();
            self.names.release();
            self.announce_stamp();
        }
        worthwhile
    }

    fn announce_stamp(&self) {
        self.slot(self.global)
            .body_stamp
            .store(self.body().stamp.0, std::sync::atomic::Ordering::Relaxed);
    }

    /// A snapshot of all instructions, in order.
    pub fn instructions(&self) -> std::vec::IntoIter<Inst> {
        let mut all = Vec::with_capacity(self.instruction_capacity() - self.body().erased as usize);
        self.view().instructions().for_each(|inst| all.push(inst));
        all.into_iter()
    }

    /// A snapshot of the instructions of one block.
    #[track_caller]
    pub fn instructions_in(&self, block: Block) -> std::vec::IntoIter<Inst> {
        Vec::from_iter(self.view().instructions_in(block)).into_iter()
    }

    /// A snapshot of the phis of one block.
    #[track_caller]
    pub fn phis(&self, block: Block) -> std::vec::IntoIter<Inst> {
        Vec::from_iter(self.view().phis(block)).into_iter()
    }

    /// A snapshot of the blocks, in order.
    pub fn blocks(&self) -> std::vec::IntoIter<Block> {
        Vec::from_iter(self.view().blocks()).into_iter()
    }

    /// A snapshot of the uses of a value by instructions, newest first.
    #[track_caller]
    pub fn uses(&self, value: impl Into<Value>) -> std::vec::IntoIter<Use> {
        Vec::from_iter(self.view().uses(value)).into_iter()
    }

    /// A snapshot of all debug records, in order.
    pub fn records(&self) -> std::vec::IntoIter<Record> {
        Vec::from_iter(self.view().records()).into_iter()
    }

    /// As [`Module::declare`]. What function passes declare joins the module in the order of their functions.
    #[track_caller]
    pub fn declare(&mut self, info: &GlobalInfo) -> Result<Global> {
        let global = self
            .module
            .declare_in_order(info, Some((self.global.id, self.declared.len() as u32)))?;
        self.declared.push(global);
        Ok(global)
    }

    /// What each call of [`declare`](Self::declare) on this editor has returned, in order.
    pub fn declarations(&self) -> &[Global] {
        &self.declared
    }

    /// As [`Module::declare_function`].
    #[track_caller]
    pub fn declare_function(
        &mut self,
        name: impl AsRef<[u8]>,
        result: Type,
        parameters: &[Type],
    ) -> Result<Global> {
        self.declare(
            &self
                .module
                .function_info(name.as_ref(), result, parameters)?,
        )
    }

    /// As [`Module::c_string`].
    #[track_caller]
    pub fn c_string(&mut self, text: impl AsRef<[u8]>) -> Result<Global> {
        self.declare(&self.module.c_string_info(text.as_ref()))
    }

    /// Gives the body the arguments of another function type.
    #[track_caller]
    pub(crate) fn retype_arguments(&mut self, function_type: Type) -> Result<()> {
        let parameters = self
            .module
            .signature(function_type)
            .map_or(&[][..], |signature| signature.1);
        let kept = |this: &Self, argument: Value| {
            parameters.get(argument.raw.payload() as usize) == Some(&this.type_of(argument))
        };
        let lost: Vec<Raw> = self
            .arguments()
            .filter(|&argument| !kept(self, argument))
            .map(|lost| lost.raw)
            .collect();
        for &argument in &lost {
            self.check_unused(argument, "change", |_| false)?;
        }
        let author = self.author();
        lost.into_iter()
            .for_each(|argument| self.orphan_records(argument, author));
        let mut body = self.body().rebuilt(|draft| {
            draft.arguments.resize(
                parameters.len(),
                ArgumentData {
                    ty: Type::VOID.id,
                    name: Name::NONE,
                },
            );
            draft
                .arguments
                .iter_mut()
                .zip(parameters)
                .for_each(|(argument, ty)| argument.ty = ty.id);
        });
        // A handle to an argument that is gone must be refused, and only a new stamp can do that.
        if parameters.len() >= self.arguments().len() {
            body.stamp = self.body().stamp;
        }
        (body.revision, body.cfg_revision) = (body.revision + 1, body.cfg_revision + 1);
        *self.body_mut() = body;
        Ok(())
    }
}

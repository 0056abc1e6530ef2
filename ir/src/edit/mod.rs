//! The one editor that every change to a body goes through.
//!
//! Each call checks ownership, liveness and types before it changes anything, so a refused call
//! leaves the function as it was. Dominance and the completeness of phis may be broken between
//! calls, and are the verifier's to check.

mod blocks;
mod build;
mod builder;
mod calls;
mod change;
mod check;
mod copy;
mod debug_info;
mod declare;
mod finish;
mod globals;
mod intrinsics;
pub(crate) mod isolation;
mod naming;
mod operand;
mod paths;
mod position;
mod replace;
mod rows;
mod substitute;
pub(crate) mod translate;

use crate::model::function::{AuthorId, Body, Holder};
use crate::model::module::Turn;
use crate::support::intern::lock;
use crate::{Author, Block, Function, Global, Inst, Metadata, Module, Record, Use, Value};
use std::ops::Deref;
use std::panic::Location;
use std::sync::LazyLock;

pub use builder::Builder;
pub use copy::ValueMap;
pub use debug_info::{DebugInfo, DebugScope, DebugType, DebugVariable, Encoding};
pub use operand::Operand;
pub use paths::Paths;

/// An earlier state of a body. See [`FunctionEditor::checkpoint`].
#[doc(hidden)]
pub struct Checkpoint {
    function: Global,
    body: Box<Body>,
}

/// A function body, open for changes. It dereferences to [`Function`] for reading, and from there
/// to [`Module`].
///
/// Its own [`instructions`](Self::instructions), [`blocks`](Self::blocks) and the like are
/// snapshots, so the function can be changed while they are walked. What was erased meanwhile shows
/// as [`Op::Erased`](crate::Op::Erased).
///
/// ```
/// use irpipe::{Module, Op};
///
/// let mut module: Module = "define i32 @f(i32 %x) {\n  %y = mul i32 %x, 8\n  ret i32 %y\n}".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// for inst in f.instructions() {
///     if let Op::Mul { lhs, rhs, .. } = f.op(inst) && f.equals_int(rhs, 8) {
///         let shifted = f.before(inst).shl(lhs, 3)?;
///         f.replace(inst, shifted)?;
///     }
/// }
/// assert!(f.to_string().contains("%y = shl i32 %x, 3"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub struct FunctionEditor<'m> {
    function: Function<'m>,
    pass: Option<&'static str>,
    /// Whether the body was begun by [`Module::define`], so that other builders may be at work
    /// beside it.
    is_new: bool,
    /// Its place among the editors that were lent together, which orders what they declare.
    turn: usize,
    /// The body's revision when it was lent.
    first_revision: u64,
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
        let Some(body) = self.take_body() else {
            return;
        };
        if self.is_new || body.revision != self.first_revision {
            self.note_edit();
        }
        self.slot(self.global).put_body(body);
    }
}

impl<'m> FunctionEditor<'m> {
    fn new(module: &'m Module, global: Global, body: Box<Body>) -> Self {
        Self {
            first_revision: body.revision,
            function: Function {
                module,
                global,
                holder: Holder::Lent(body),
            },
            pass: None,
            is_new: false,
            turn: Turn::NO_DECLARER,
            names: naming::Names::default(),
            declared: Vec::new(),
            current_location: None,
            last_entry_alloca: None,
            split_entries: None,
            warnings: Vec::new(),
        }
    }

    fn of_new_body(module: &'m Module, global: Global, body: Box<Body>) -> Self {
        let mut editor = Self::new(module, global, body);
        editor.is_new = true;
        editor
    }

    /// Ends the editing, unless that has ended.
    fn take_body(&mut self) -> Option<Box<Body>> {
        // A field cannot be moved out of a value that is being dropped, so an empty body takes its
        // place.
        static EMPTY: LazyLock<Body> = LazyLock::new(|| Body::with_parameters(&[]));

        let holder = std::mem::replace(&mut self.function.holder, Holder::Shared(&EMPTY));
        let Holder::Lent(mut body) = holder else {
            return None;
        };
        body.release_indexes();
        if self.is_new {
            *lock(&self.slot(self.global).new_values) = Vec::new();
        }
        Some(body)
    }

    /// Frees the body, where dropping the editor would put it back. The function stays defined.
    pub(crate) fn discard(mut self) {
        self.take_body();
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
    pub(crate) fn set_pass(&mut self, name: Option<&'static str>) {
        self.pass = name;
    }

    /// Frees the use lists and other tables, which are built again when next needed. Dropping the
    /// editor does this too.
    #[doc(hidden)]
    pub fn release_indexes(&mut self) {
        self.names.release();
        self.body_mut().release_indexes();
    }

    /// Frees the room of erased instructions, if they are most of a large body, and returns whether
    /// it did.
    ///
    /// If so, every handle into the body is refused from then on. The pass manager calls this
    /// between passes.
    #[doc(hidden)]
    pub fn compact(&mut self) -> bool {
        self.compact_above(256.max(self.instruction_capacity() * 2 / 3))
    }

    /// As [`compact`](Self::compact), for a body that is about to be put away. That pays sooner,
    /// since it now shares memory with all others, and its next reader finds it out of the cache.
    #[doc(hidden)]
    pub fn compact_for_storage(&mut self) {
        self.compact_above(64.max(self.instruction_capacity() / 3));
    }

    fn compact_above(&mut self, most_erased: usize) -> bool {
        let is_worthwhile = self.body().erased as usize > most_erased;
        if is_worthwhile {
            *self.body_mut() = self.body().compacted();
            self.names.release();
            self.announce_stamp();
        }
        is_worthwhile
    }

    pub(crate) fn announce_stamp(&self) {
        self.slot(self.global)
            .body_stamp
            .store(self.body().stamp.0, std::sync::atomic::Ordering::Relaxed);
    }

    /// A copy of the body as it is now, to go back to with [`restore`](Self::restore). It costs as
    /// much as reading the body once.
    #[doc(hidden)]
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            function: self.global,
            body: Box::new(self.body().duplicate()),
        }
    }

    /// Undoes all changes to the body since a checkpoint. Every handle into the body is refused
    /// from then on, but each instruction and block has the [`index`](Inst::index) that it had.
    ///
    /// # Panics
    /// If the checkpoint is of another function.
    #[track_caller]
    #[doc(hidden)]
    pub fn restore(&mut self, checkpoint: Checkpoint) {
        assert!(
            checkpoint.function == self.global,
            "this checkpoint is of another function"
        );
        let mut body = checkpoint.body;
        // The counters go on rising, so that no analysis of the abandoned body can seem current.
        body.revision = self.revision() + 1;
        body.cfg_revision = self.cfg_revision() + 1;
        *self.body_mut() = *body;
        self.names.release();
        self.announce_stamp();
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
        /// Few blocks are longer, so the snapshot seldom has to grow.
        const USUAL_LENGTH: usize = 16;
        let mut snapshot = Vec::with_capacity(USUAL_LENGTH);
        snapshot.extend(self.view().instructions_in(block));
        snapshot.into_iter()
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
}

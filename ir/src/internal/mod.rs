//! What the interpreter and the driver need of this crate beyond the API. These are free functions,
//! so that the public types gain no methods.

pub use crate::diagnostic::Wording;
pub use crate::model::attribute::{Argument, AttributeList, FLOAT_CLASS_MASKS};
pub use crate::model::float::{from_f64, to_f64};
pub use crate::model::function::{CallSite, Header};
pub use crate::model::meaning::{Effects, Meaning, Traits};
pub use crate::model::opcode::{cast, float_binary, impure, integer_binary};
pub use crate::model::release::REFERENCE as REFERENCE_RELEASE;
pub use crate::support::hash::{HashMap, HashSet, close, hash_of};
pub use crate::support::parallel::{batches, map as map_in_parallel, map_largest_first};
pub use crate::text::parse::stream::{Destination, Stream, Streamed};
pub use crate::text::print::spell_name;

use crate::model::handle::Tag;
use crate::{
    Attribute, Attributes, Expression, Flags, Function, GlobalInfo, Inst, IntrinsicKind, Module,
    Opcode, Set, Source, Type, Value,
};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

/// Where the value of an operand is to be found.
pub enum Operand {
    /// The result of the instruction with this index.
    Result(usize),
    Argument(usize),
    /// An integer that the handle itself holds.
    SmallInt(Type, i64),
    Constant,
    /// A block or metadata, which has none.
    Nowhere,
}

#[inline(always)]
pub fn operand(value: Value) -> Operand {
    let index = value.raw.payload() as usize;
    match value.raw.tag() {
        Tag::Inst => Operand::Result(index),
        Tag::Argument => Operand::Argument(index),
        Tag::SmallInt => {
            let (ty, number) = value.raw.small_int();
            Operand::SmallInt(ty, number)
        }
        Tag::Global | Tag::Constant | Tag::Uniform => Operand::Constant,
        Tag::Block | Tag::Metadata => Operand::Nowhere,
    }
}

#[inline]
pub fn header<'f>(f: &'f Function, inst: Inst) -> &'f Header {
    &f.data(inst).header
}

pub fn header_of_expression(expression: &Expression) -> &Header {
    &expression.header
}

/// The signature and the attributes of a call.
#[inline]
pub fn call_site<'m>(f: &Function<'m>, call: Inst) -> Option<&'m CallSite> {
    let header = header(f, call);
    (header.opcode.is_call()).then(|| &f.module().call_sites[header.call_site_id()])
}

/// The flags of the language, without those that storage keeps beside them.
#[inline]
pub fn flags_of(header: &Header) -> Flags {
    header.flags & Flags::PUBLIC
}

/// The type of the result.
#[inline]
pub fn result_type(module: &Module, header: &Header) -> Type {
    module.ty(header.ty)
}

/// The indices of an `extractvalue` or `insertvalue`.
pub fn member_path<'m>(module: &'m Module, header: &Header) -> &'m [u32] {
    &module.index_lists[header.index_list_id()]
}

/// The type that a `getelementptr` steps through.
#[inline]
pub fn source_type(module: &Module, gep: &Header) -> Type {
    module.ty(gep.source_type())
}

/// The word of every flag that there is.
pub fn all_flag_words() -> impl Iterator<Item = &'static str> {
    Flags::WORDS.iter().map(|&(word, _)| word)
}

/// The words of the flags, as the text spells them.
pub fn words_of(flags: Flags) -> impl Iterator<Item = &'static str> {
    flags.words()
}

/// The width of an integer type or a byte type.
#[inline]
pub fn plain_bits(ty: Type) -> Option<u32> {
    ty.int_bits().or(ty.byte_bits())
}

/// The named structs that a module uses.
pub fn used_structs(module: &Module) -> Set<Type> {
    crate::text::print::used_types::used_structs(module)
}

/// These types, and all that they are made of.
pub fn parts_of(module: &Module, roots: impl IntoIterator<Item = Type>) -> Set<Type> {
    module.parts_of(roots)
}

/// Whether work on all of a module is worth spreading over threads.
pub fn is_large(module: &Module) -> bool {
    module.is_large()
}

pub const NO_ATTRIBUTES: &Attributes = Attributes::EMPTY;

#[inline]
pub fn attributes_of(info: &GlobalInfo) -> &AttributeList {
    &info.attributes
}

/// Whether an attribute such as `allockind` lists a word.
pub fn lists(attribute: &Attribute, word: &str) -> bool {
    attribute.terms().iter().any(|term| term.word == word)
}

pub fn argument_of(attribute: &Attribute) -> &Argument {
    &attribute.argument
}

pub fn meaning_of_opcode(opcode: Opcode) -> Meaning {
    opcode.meaning()
}

pub fn meaning_of_intrinsic(kind: IntrinsicKind) -> Meaning {
    kind.meaning()
}

/// Brings a body into the processor's cache.
pub fn prefetch(f: &Function) {
    f.body().prefetch();
}

/// A source whose text is not copied. The parser hands each part that it is done with to `evict`.
pub fn mapped_source(
    name: &str,
    text: &'static [u8],
    evict: impl Fn(&[u8]) + Send + Sync + UnwindSafe + RefUnwindSafe + 'static,
) -> Arc<Source> {
    let mut source = Source::with_text(name.to_owned(), text.into());
    source.evict = Some(Box::new(evict));
    Arc::new(source)
}

/// Whether a module is still all that its source says, and no more.
pub fn is_as_read(module: &Module) -> bool {
    module.is_as_read()
}

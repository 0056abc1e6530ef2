//! What a run knows of intrinsics and of the C library.

use bstr::ByteSlice;

use super::memory::{Background, Datum, Object};
use super::run::{Event, Run};
use crate::lint::address::operation;
use crate::semantics::libc::Rest;
use crate::semantics::libc::format::{Piece, pieces};
use crate::semantics::{LibraryCall, intrinsic_kind};
use crate::{Constant, Function, Inst, IntrinsicKind, Opcode, Type, Value};

/// These give null when they fail.
const NULL_ON_FAILURE: &str = "malloc calloc aligned_alloc realloc strdup strndup fopen fgets";

/// These give `EOF` when they fail.
const EOF_ON_FAILURE: &str = "fgetc getc getchar";
const EOF: i64 = -1;

/// A request for more bytes than this may be meant to fail.
const LARGEST_BLOCK: u64 = 1 << 30;

pub(super) fn is_among(f: &Function<'_>, call: Inst, names: &str) -> bool {
    let is_named = |callee| names.split(' ').any(|name| f.global(callee).name() == name);
    f.called_global(call).is_some_and(is_named)
}

impl Run<'_> {
    /// Carries out a call of an intrinsic or a declaration, and gives its result.
    pub(super) fn call_outside(&mut self, f: &Function<'_>, call: Inst) -> Option<(Datum, Event)> {
        let first = f.call_arguments(call).next().map(|it| self.datum(it));
        if intrinsic_kind(f, call) == Some(IntrinsicKind::Expect) {
            return Some((first?, Event::Other));
        }
        let library = LibraryCall::of(f, call);
        let is = |names| library.is_some() && is_among(f, call, names);
        let allocates = library.is_some_and(LibraryCall::allocates);
        if !allocates {
            let filled = self.filled_by(f, call);
            self.skip_call(f, call)?;
            if let Some((object, background)) = filled {
                self.memory.fill(object, background);
            }
        }
        // The first byte of a string stands for all of it.
        let event = match first.and_then(Datum::as_address) {
            Some(address) if is("strcpy sprintf") => {
                let datum = Datum::Unknown;
                self.set(address, datum, Type::I8)?;
                Event::Store { address, datum }
            }
            Some(address) if is("puts") => {
                let written = self.memory.cell(address).map(|cell| cell.written);
                Event::Load { address, written }
            }
            _ => Event::Other,
        };
        let result = if is(NULL_ON_FAILURE) && self.fails() {
            Datum::Constant(f.zero(f.type_of(call)))
        } else if is(EOF_ON_FAILURE) && self.fails() {
            Datum::Constant(f.int(f.type_of(call), EOF))
        } else if allocates && !self.asks_too_much(f, call) || is("fopen") {
            Datum::start_of(Object::Block(self.time))
        } else {
            self.fold(f, call)
        };
        Some((result, event))
    }

    /// Whether the current call, which can fail, does so in this run.
    fn fails(&mut self) -> bool {
        if self.has_met_site {
            self.fallible_calls.push(self.time);
        }
        self.plan.failure == Some(self.time)
    }

    fn asks_too_much(&self, f: &Function<'_>, call: Inst) -> bool {
        let size = |argument| f.as_unsigned(self.datum(argument).as_constant()?);
        let factors = f.call_arguments(call).filter_map(size);
        factors.fold(1, u64::saturating_mul) > LARGEST_BLOCK
    }

    /// The variable that an intrinsic gives its first contents, and these.
    fn filled_by(&self, f: &Function<'_>, call: Inst) -> Option<(Object, Background)> {
        let arguments = Vec::from_iter(f.call_arguments(call));
        match (intrinsic_kind(f, call)?, &arguments[..]) {
            (IntrinsicKind::LifetimeStart, &[.., pointer]) => {
                Some((self.object_at(pointer)?, Background::Unset))
            }
            (IntrinsicKind::Memset, &[to, byte, length, _]) if self.number(byte)? == 0 => {
                let length = self.number(length)?.try_into().ok()?;
                Some((self.object_at(to)?, Background::Zeros(length)))
            }
            (IntrinsicKind::Memcpy, &[to, from, length, _]) => {
                let constant = self.memory.initializer(f, self.object_at(from)?)?;
                let is_whole = f.store_size(f.type_of(constant))? == self.number(length)? as u64;
                is_whole.then_some((self.object_at(to)?, Background::Constant(constant)))
            }
            _ => None,
        }
    }

    /// The object that starts where a pointer points.
    fn object_at(&self, pointer: Value) -> Option<Object> {
        let address = self.datum(pointer).as_address()?;
        (address.offset == Some(0)).then_some(address.object)
    }

    /// Whether a call writes nothing that the program can read. A format may hold `%n`, and any
    /// stream but the standard ones may lead into memory.
    pub(super) fn only_prints(&self, f: &Function<'_>, call: Inst) -> bool {
        let is_plain = |format| self.is_plain_format(f, format) == Some(true);
        match Vec::from_iter(f.call_arguments(call))[..] {
            [format, ..] if is_among(f, call, "printf") => is_plain(format),
            [stream, format, ..] if is_among(f, call, "fprintf") => {
                is_standard_stream(f, stream) && is_plain(format)
            }
            [.., stream] if is_among(f, call, "fputs fputc fflush") => {
                is_standard_stream(f, stream)
            }
            _ => is_among(f, call, "puts perror"),
        }
    }

    fn is_plain_format(&self, f: &Function<'_>, format: Value) -> Option<bool> {
        let constant = self.memory.initializer(f, self.object_at(format)?)?;
        let Constant::Bytes(text) = f.constant(constant)? else {
            return None;
        };
        self.spend_on(text.len())?;
        let stores = |piece| matches!(piece, Piece::Conversion(it) if it.letter == b'n');
        Some(!pieces(text, Rest::Printed).any(stores))
    }
}

/// Some libraries decorate the names, as in `__stderrp`.
fn is_standard_stream(f: &Function<'_>, stream: Value) -> bool {
    let Some((Opcode::Load, pointer)) = operation(f, stream) else {
        return false;
    };
    pointer.as_global().is_some_and(|global| {
        let name = f.global(global).name();
        f.is_declaration(global) && (name.contains_str("stdout") || name.contains_str("stderr"))
    })
}

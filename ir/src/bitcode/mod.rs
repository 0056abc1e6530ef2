//! LLVM's bitcode: the reader and the writer.
//!
//! A file is a [`bitstream`] of nested blocks. A block holds records, and a record is a code and a
//! list of numbers. Types, values and metadata have no names there: each gets the next number of
//! its kind where it is defined, and is referred to by that. An instruction counts back from its
//! own number, so `add i32 %x, %y` just after `%x` and `%y` is the record `BINARY [2, 1, 0]`.
//!
//! [`read`] and [`write`](mod@write) mirror each other file by file. What they must agree on is
//! listed once, beside them:
//!
//! | File | Lists |
//! | --- | --- |
//! | [`codes`] | the numbers of blocks and records |
//! | [`encoding`] | how linkages, predicates, flags, alignments and integers become numbers |
//! | [`attribute_values`] | how `memory(...)` and its like become one number |
//! | [`node_layouts`] | where each field of a debug-info node stands in its record |
//!
//! Opcodes and attributes have their numbers in the tables of the language.

mod attribute_values;
mod bitstream;
mod codes;
mod container;
mod encoding;
mod node_layouts;
mod problem;
mod read;
mod write;

use crate::{Diagnostic, Module, Source};
use std::sync::Arc;

impl Source {
    /// Whether the bytes start as bitcode does, with or without Darwin's wrapper.
    pub fn is_bitcode(&self) -> bool {
        container::is_bitcode(self.text())
    }
}

impl Module {
    /// Reads a module from text or from bitcode, whichever the source holds: see
    /// [`parse`](Self::parse) and [`from_bitcode`](Self::from_bitcode). `release`, if given,
    /// becomes the module's.
    pub fn read(
        source: Arc<Source>,
        release: Option<u32>,
    ) -> Result<(Self, Vec<Diagnostic>), Vec<Diagnostic>> {
        if !source.is_bitcode() {
            return Self::parse(source, release);
        }
        let (mut module, notes) = Self::from_bitcode(source.text()).map_err(|error| vec![error])?;
        if let Some(release) = release {
            module.set_release(release);
        }
        Ok((module, notes))
    }

    /// Reads bitcode, on all threads of the current `rayon` pool, and returns the module with notes
    /// on what was left out. Its [`release`](Self::release) is the one that wrote the file. It has
    /// no [`source`](Self::source), so diagnostics quote it as printed, and it is not yet verified.
    ///
    /// The error has [`Code::ReleaseMismatch`](crate::Code::ReleaseMismatch) where the file may be
    /// sound but is of a release that irpipe does not know, and otherwise
    /// [`Code::InvalidBitcode`](crate::Code::InvalidBitcode).
    ///
    /// ```
    /// use irpipe::Module;
    ///
    /// let module: Module = "define i32 @answer() {\n  ret i32 42\n}".parse()?;
    /// let (bitcode, _notes) = module.to_bitcode()?;
    /// let (again, _notes) = Module::from_bitcode(&bitcode)?;
    /// assert_eq!(again.to_string(), module.to_string());
    /// assert!(Module::from_bitcode(&bitcode[..40]).is_err());
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    pub fn from_bitcode(bytes: &[u8]) -> Result<(Self, Vec<Diagnostic>), Diagnostic> {
        read::read_module(bytes)
    }

    /// The module as bitcode for its [`release`](Self::release), with notes on what was left out.
    /// This uses all threads of the current `rayon` pool, and the bytes do not depend on their
    /// number.
    ///
    /// What that release cannot hold is an error with
    /// [`Code::ReleaseMismatch`](crate::Code::ReleaseMismatch). The module is not verified, and one
    /// that is invalid may give bitcode that nothing reads.
    ///
    /// ```
    /// use irpipe::Module;
    ///
    /// let mut module: Module = "declare void @f() memory(none)".parse()?;
    /// assert!(module.to_bitcode()?.0.starts_with(b"BC"));
    /// module.set_release(15);
    /// assert!(module.to_bitcode().unwrap_err().message().contains("`memory`"));
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    pub fn to_bitcode(&self) -> Result<(Vec<u8>, Vec<Diagnostic>), Diagnostic> {
        write::write_module(self)
    }
}

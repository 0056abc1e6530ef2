//! The stable code of each kind of diagnostic.

use crate::keyword::keywords;

keywords! {
    /// What kind of fault a [`Diagnostic`](crate::Diagnostic) reports. The spellings are stable.
    pub enum Code {
        // Reading.
        Syntax = "syntax",
        OldSyntax = "old-syntax",
        BadRef = "badref",
        UndefinedName = "undefined-name",
        Redefinition = "redefinition",
        ValueNumber = "value-number",
        MissingTerminator = "missing-terminator",
        Limit = "limit",
        ReleaseMismatch = "release-mismatch",
        InvalidType = "invalid-type",
        InvalidConstant = "invalid-constant",
        InvalidMetadata = "invalid-metadata",
        InvalidAttribute = "invalid-attribute",
        InvalidGlobal = "invalid-global",
        InvalidDataLayout = "invalid-data-layout",
        TypeMismatch = "type-mismatch",
        // Editing.
        ForeignValue = "foreign-value",
        ErasedValue = "erased-value",
        StillInUse = "still-in-use",
        InvalidEdit = "invalid-edit",
        AfterTerminator = "after-terminator",
        PhiPosition = "phi-position",
        PadPosition = "pad-position",
        BranchToEntry = "branch-to-entry",
    }
}

//! Rewrites the members of a library, with the crates that rustc itself reads and writes archives
//! with.
//!
//! The system's `ar` would not do. It hands the standard library's objects to whichever LLVM plugin
//! it finds, and leaves their symbols out of the index if that one is too old.

use std::borrow::Cow;
use std::path::Path;

use ar_archive_writer::{
    ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream,
};
use object::read::archive::{self, ArchiveFile};

use crate::os::{UsageError, output};

pub(super) struct Archive<'a> {
    kind: ArchiveKind,
    pub members: Vec<Member<'a>>,
}

pub(super) struct Member<'a> {
    pub name: String,
    pub content: Cow<'a, [u8]>,
}

impl Member<'_> {
    pub fn new(name: String, content: Vec<u8>) -> Self {
        let content = content.into();
        Self { name, content }
    }
}

impl<'a> Archive<'a> {
    /// `bytes` are those of the file `path`.
    pub fn parse(bytes: &'a [u8], path: &Path) -> Result<Self, UsageError> {
        Self::parse_bytes(bytes).map_err(|cause| UsageError::cannot("read", path, cause))
    }

    fn parse_bytes(bytes: &'a [u8]) -> object::Result<Self> {
        let file = ArchiveFile::parse(bytes)?;
        let mut members = Vec::new();
        for member in file.members() {
            let member = member?;
            members.push(Member {
                name: String::from_utf8_lossy(member.name()).into_owned(),
                content: member.data(bytes)?.into(),
            });
        }
        let kind = match file.kind() {
            archive::ArchiveKind::Bsd | archive::ArchiveKind::Bsd64 => ArchiveKind::Darwin,
            archive::ArchiveKind::Coff => ArchiveKind::Coff,
            _ => ArchiveKind::Gnu,
        };
        Ok(Self { kind, members })
    }

    /// Replaces `path` with this archive, and a new index of its symbols.
    pub fn write(self, path: &Path) -> Result<(), UsageError> {
        let to_write = |member: Member<'a>| {
            NewArchiveMember::new(member.content, &DEFAULT_OBJECT_READER, member.name)
        };
        let members: Vec<_> = self.members.into_iter().map(to_write).collect();
        let is_thin = false;
        output::write_result(path, |file| {
            write_archive_to_stream(file, &members, self.kind, is_thin, None)
        })
    }
}

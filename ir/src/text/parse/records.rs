//! Reading debug records, in both their spellings. These two are stored alike:
//!
//! ```llvm
//! #dbg_value(i32 %x, !10, !DIExpression(), !20)
//! call void @llvm.dbg.value(metadata i32 %x, metadata !10, metadata !DIExpression()), !dbg !20
//! ```
//!
//! The values are written first but stored last, since there may be any number of them.

use super::body::BodyReader;
use super::dialect::{Clue, RECORDS};
use crate::diagnostic::Result;
use crate::model::function::{Attachments, Header};
use crate::model::handle::Raw;
use crate::model::release;
use crate::{Flags, RecordKind};

#[derive(Clone, Copy, PartialEq)]
enum RecordSyntax {
    Record,
    /// Each operand has the word `metadata` before it.
    Call,
}

impl BodyReader<'_> {
    /// `#dbg_value(...)` or its like.
    pub fn debug_record(&mut self) -> Result<(Header, Attachments)> {
        let start = self.at;
        self.finish(start + 1);
        let kind = self.expect_keyword(
            "a debug record such as `#dbg_value`",
            RecordKind::from_keyword,
        )?;
        self.log
            .clues
            .add(RECORDS, Clue::Since(release::DEBUG_RECORDS), start);
        self.expect(b'(')?;
        let header = self.record_operands(kind, RecordSyntax::Record)?;
        self.expect(b',')?;
        let location = self.node()?;
        self.expect(b')')?;
        Ok((header, Attachments::new(location, &[], |_| 0)))
    }

    /// The arguments of a call of `llvm.dbg.*`, as the operands of a record. Arguments of any other
    /// shape are left unread, to be taken as those of a plain call.
    pub fn debug_call_arguments(&mut self, kind: RecordKind) -> Option<Header> {
        let start = self.at;
        if self.eat(b'(')
            && let Ok(header) = self.record_operands(kind, RecordSyntax::Call)
            && self.eat(b')')
        {
            return Some(header);
        }
        self.at = start;
        self.assembler.truncate_operands(0);
        None
    }

    fn record_operands(&mut self, kind: RecordKind, spelling: RecordSyntax) -> Result<Header> {
        let mut header = Header::record(kind);
        if spelling == RecordSyntax::Call {
            self.expect_word("metadata")?;
        }
        if kind == RecordKind::Label {
            let label = self.node()?;
            self.assembler.push_operand(label.raw());
            return Ok(header);
        }

        if self.eat_word("!DIArgList") {
            header.flags = header.flags | Flags::ARG_LIST;
            self.expect(b'(')?;
            self.each(b')', |this| this.push_typed().map(drop))?;
        } else {
            let value = self.metadata_operand()?;
            self.assembler.push_operand(value);
        }

        let variable = self.next_node(spelling)?;
        let expression = self.next_node(spelling)?;
        self.assembler.push_operand(variable);
        self.assembler.push_operand(expression);
        if kind == RecordKind::Assign {
            let id = self.next_node(spelling)?;
            self.record_separator(spelling)?;
            let address = self.metadata_operand()?;
            let address_expression = self.next_node(spelling)?;
            for operand in [id, address_expression, address] {
                self.assembler.push_operand(operand);
            }
        }
        self.assembler
            .operands()
            .rotate_right(header.record_prefix());
        Ok(header)
    }

    fn record_separator(&mut self, spelling: RecordSyntax) -> Result<()> {
        self.expect(b',')?;
        match spelling {
            RecordSyntax::Record => Ok(()),
            RecordSyntax::Call => self.expect_word("metadata"),
        }
    }

    fn next_node(&mut self, spelling: RecordSyntax) -> Result<Raw> {
        self.record_separator(spelling)?;
        Ok(self.node()?.raw())
    }

    /// What stands for metadata in an operand: metadata itself, or a value with its type.
    pub fn metadata_operand(&mut self) -> Result<Raw> {
        if self.peek() == b'!' {
            return Ok(self.metadata()?.raw());
        }
        if self.at_word("metadata") {
            return Err(self.old_metadata_syntax());
        }
        Ok(self.typed()?.raw)
    }
}

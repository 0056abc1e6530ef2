//! The order within a block, which the editor keeps at each insertion: phis, at most one pad, other
//! code, a terminator.

use super::FunctionEditor;
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::function::{Header, InstData, RowId};
use crate::{Block, Opcode};

/// A row next to the place of an insertion.
#[derive(Clone, Copy)]
struct Neighbour {
    id: RowId,
    opcode: Opcode,
}

/// A way to break the order.
#[derive(Clone, Copy)]
enum Disorder {
    AfterTerminator,
    LatePhi,
    AbovePhi,
    LatePad,
    AbovePad,
    EarlyTerminator,
}

impl Disorder {
    fn of_following(new: Opcode, above: Opcode) -> Option<Self> {
        if above.is_terminator() {
            Some(Self::AfterTerminator)
        } else if above == Opcode::Phi {
            None
        } else if new == Opcode::Phi {
            Some(Self::LatePhi)
        } else {
            new.is_pad().then_some(Self::LatePad)
        }
    }

    /// A new pad or terminator may stand just before the old one, which is about to be erased.
    fn of_preceding(new: Opcode, below: Opcode) -> Option<Self> {
        if new == Opcode::Phi {
            None
        } else if below == Opcode::Phi {
            Some(Self::AbovePhi)
        } else if below.is_pad() && !new.is_pad() {
            Some(Self::AbovePad)
        } else {
            (new.is_terminator() && !below.is_terminator()).then_some(Self::EarlyTerminator)
        }
    }
}

impl FunctionEditor<'_> {
    /// Checks that a row with this header may stand in `block` before the row `next`. `moved` is
    /// about to leave its place.
    #[inline]
    #[track_caller]
    pub(super) fn check_position(
        &self,
        header: &Header,
        block: Block,
        next: RowId,
        moved: RowId,
    ) -> Result<()> {
        let body = self.body();
        let previous = match next {
            RowId::NONE => body.block(block.id).last,
            _ => body.inst(next).previous,
        };
        // A record counts as code. Among a block's phis there are none, so no phi lies beyond one.
        let as_neighbour = |(id, data): (RowId, &InstData)| {
            (id != moved).then_some(Neighbour {
                id,
                opcode: data.header.opcode,
            })
        };
        if let Some(above) = body.rows_back_from(previous).find_map(as_neighbour)
            && let Some(disorder) = Disorder::of_following(header.opcode, above.opcode)
        {
            return Err(self.out_of_order(disorder, header, block, above));
        }
        if let Some(below) = body.rows_from(next).find_map(as_neighbour)
            && let Some(disorder) = Disorder::of_preceding(header.opcode, below.opcode)
        {
            return Err(self.out_of_order(disorder, header, block, below));
        }
        Ok(())
    }

    #[cold]
    #[track_caller]
    fn out_of_order(
        &self,
        disorder: Disorder,
        header: &Header,
        block: Block,
        neighbour: Neighbour,
    ) -> Diagnostic {
        let new = if header.is_record() {
            "a debug record".into()
        } else {
            format!("this `{}`", header.opcode)
        };
        let block = self.display(block);
        let old = neighbour.opcode;
        let (code, message, help) = match disorder {
            Disorder::AfterTerminator => (
                Code::AfterTerminator,
                format!("{new} would follow the `{old}` that ends {block}"),
                "start a new block, or add to a block only while `terminator` finds none in it",
            ),
            Disorder::LatePhi => (
                Code::PhiPosition,
                format!("{new} would follow an instruction of {block} that is no phi"),
                "make a block's phis first, or insert them with `at_top`",
            ),
            Disorder::AbovePhi => (
                Code::PhiPosition,
                format!("{new} would stand above a phi of {block}"),
                "insert below the phis, with `at_start` or `after_definition`",
            ),
            Disorder::LatePad => (
                Code::PadPosition,
                format!("{new} would not be the first instruction after the phis of {block}"),
                "make the pad before anything else in its block",
            ),
            Disorder::AbovePad => (
                Code::PadPosition,
                format!("{new} would stand above the `{old}` of {block}"),
                "insert below the pad, with `at_start` or `after_definition`",
            ),
            Disorder::EarlyTerminator => (
                Code::AfterTerminator,
                format!("{new} would end {block} above other instructions"),
                "split the block there with `split_block`, then replace the branch",
            ),
        };
        let neighbour = self.inst_handle(neighbour.id);
        let error = self
            .refusal(code, message)
            .label(Site::Inst(neighbour), "already in the block")
            .help(help);
        match self.made_by(neighbour) {
            Some(author) => error.note(format!(
                "`{}` was created {author}",
                self.display_inst(neighbour)
            )),
            None => error,
        }
    }
}

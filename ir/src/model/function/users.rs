//! Which instructions use a value.

use super::index::{RowId, SlotId};
use crate::model::handle::{Raw, Tag};
use crate::support::hash::HashMap;
use crate::{Function, Inst, Value};

/// One operand of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use {
    user: Inst,
    position: u32,
    is_direct: bool,
}

impl Use {
    /// The instruction that has the operand.
    #[inline]
    pub fn user(self) -> Inst {
        self.user
    }

    /// Its place in [`Function::operands`].
    #[inline]
    pub fn position(self) -> usize {
        self.position as usize
    }

    /// Whether the operand is the value itself. Otherwise it is a constant that has a global
    /// inside, such as `getelementptr (i8, ptr @table, i64 4)`.
    #[inline]
    pub fn is_direct(self) -> bool {
        self.is_direct
    }
}

impl Function<'_> {
    /// The uses of a value by instructions, newest first.
    ///
    /// For a constant or global this scans the function. A global is also found inside constant
    /// expressions and aggregates: see [`Use::is_direct`].
    #[inline]
    #[track_caller]
    pub fn uses<V: Into<Value>>(&self, value: V) -> impl Iterator<Item = Use> + use<'_, V> {
        let body = self.body();
        let value = self.own(value);
        self.slots_using(value).filter_map(move |(id, slot)| {
            let data = body.inst(id);
            (!data.header.is_record()).then(|| Use {
                user: self.inst_handle(id),
                position: data.position_of(slot) as u32,
                is_direct: value.is_local() || body.arena.operands()[slot.index()] == value,
            })
        })
    }

    /// Whether any instruction uses the value. Debug records do not count.
    #[inline]
    #[track_caller]
    pub fn is_used(&self, value: impl Into<Value>) -> bool {
        let value = self.own(value);
        let body = self.body();
        let is_instruction = |(user, _)| !body.inst(user).header.is_record();
        if value.is_local() {
            body.uses().of(value).any(is_instruction)
        } else {
            self.slots_using(value).any(is_instruction)
        }
    }

    /// The user and operand slot of each use of any value, debug records included.
    #[inline(always)]
    pub(crate) fn slots_using(
        &self,
        value: Raw,
    ) -> impl Iterator<Item = (RowId, SlotId)> + use<'_> {
        let mut listed = value.is_local().then(|| self.body().uses().of(value));
        let mut scanned = if value.is_local() {
            Vec::new()
        } else {
            self.scan_for(value)
        };
        std::iter::from_fn(move || match &mut listed {
            Some(listed) => listed.next(),
            None => scanned.pop(),
        })
    }

    /// A value of the module has no list of uses.
    #[cold]
    fn scan_for(&self, value: Raw) -> Vec<(RowId, SlotId)> {
        let body = self.body();
        let mut answers = HashMap::default();
        let mut found = Vec::new();
        for (user, data) in body.rows() {
            for (&operand, slot) in body.operands_of(data).iter().zip(data.slots()) {
                if self.has_inside(operand, value, &mut answers) {
                    found.push((user, slot));
                }
            }
        }
        found
    }

    /// Constants share their parts, so `answers` keeps what is known of each.
    fn has_inside(&self, operand: Raw, wanted: Raw, answers: &mut HashMap<Raw, bool>) -> bool {
        if operand.tag() != Tag::Constant || wanted.tag() != Tag::Global {
            return operand == wanted;
        }
        if let Some(&answer) = answers.get(&operand) {
            return answer;
        }
        let mut parts = self.constant_operands(self.value(operand));
        let answer = parts.any(|part| self.has_inside(part.raw, wanted, answers));
        answers.insert(operand, answer);
        answer
    }
}

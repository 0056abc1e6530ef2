//! `cmpxchg` and `atomicrmw`. There is one thread, so each is a load and a store.

use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Flags, Function, Inst, IntrinsicKind, Op, Opcode, Predicate, RmwOperation};

use super::{Access, Machine};
use crate::value::{RuntimeValue, Scalar, TypedValue};
use crate::{Result, not_modelled};

impl Machine<'_> {
    pub(super) fn atomic(&mut self, f: &Function<'_>, inst: Inst) -> Result<RuntimeValue> {
        let pointer = self.operand(f, f.operand(inst, 0))?;
        let given = self.typed_operand(f, f.operand(inst, 1))?;
        self.check_instruction_access(f, inst, pointer.scalar(), given.ty, Access::Read)?;
        let location =
            self.check_instruction_access(f, inst, pointer.scalar(), given.ty, Access::Write)?;
        self.note_store(location, given.scalar().object);
        let ty = self.runtime_type(given.ty)?;
        let old = self.read_value(location, &ty)?;

        if let Op::AtomicRmw { operation, .. } = f.op(inst) {
            let new = self.modify(operation, TypedValue::new(given.ty, old.clone()), given)?;
            self.write_value(location, &ty, &new)?;
            return Ok(old);
        }
        let is_expected = self.compare(
            Predicate::Eq,
            Flags::NONE,
            ty.bits(),
            old.scalar(),
            given.scalar(),
        );
        if self.is_true(&is_expected, "what `cmpxchg` compares")? {
            let new = self.operand(f, f.operand(inst, 2))?;
            self.write_value(location, &ty, &new)?;
        }
        Ok(RuntimeValue::from_iter([old, is_expected.into()]))
    }

    /// The value that an `atomicrmw` stores.
    fn modify(
        &mut self,
        operation: RmwOperation,
        old: TypedValue,
        given: TypedValue,
    ) -> Result<RuntimeValue> {
        use RmwOperation::*;
        let ty = old.ty;
        let operands = [old, given];
        let unknown = || not_modelled(format!("`atomicrmw {operation}`"));
        let instruction =
            |this: &mut Self, opcode| this.evaluate_binary(opcode, Flags::NONE, &operands);
        let intrinsic = |this: &mut Self, kind| {
            this.pure_intrinsic(kind, Flags::NONE, ty, &operands)?
                .ok_or_else(unknown)
        };
        match operation {
            Xchg => Ok(operands[1].value.clone()),
            Add => instruction(self, Opcode::Add),
            Sub => instruction(self, Opcode::Sub),
            And => instruction(self, Opcode::And),
            Or => instruction(self, Opcode::Or),
            Xor => instruction(self, Opcode::Xor),
            FAdd => instruction(self, Opcode::FAdd),
            FSub => instruction(self, Opcode::FSub),
            Nand => {
                let both = instruction(self, Opcode::And)?;
                self.runtime_type(ty)?.map(&both, &mut |lane, scalar| {
                    self.binary(
                        Opcode::Xor,
                        Flags::NONE,
                        lane.bits(),
                        scalar,
                        &Scalar::new(Integer::ones(lane.bits())),
                    )
                })
            }
            Max => intrinsic(self, IntrinsicKind::Smax),
            Min => intrinsic(self, IntrinsicKind::Smin),
            UMax => intrinsic(self, IntrinsicKind::Umax),
            UMin => intrinsic(self, IntrinsicKind::Umin),
            USubSat => intrinsic(self, IntrinsicKind::UsubSat),
            FMax => intrinsic(self, IntrinsicKind::Maxnum),
            FMin => intrinsic(self, IntrinsicKind::Minnum),
            FMaximum => intrinsic(self, IntrinsicKind::Maximum),
            FMinimum => intrinsic(self, IntrinsicKind::Minimum),
            _ => Err(unknown()),
        }
    }
}

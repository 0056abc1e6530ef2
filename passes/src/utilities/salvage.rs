//! Lets debug records outlive an instruction by computing its result in their expression.

use irpipe_ir::{
    FieldValue, Function, FunctionEditor, Inst, Op, Opcode, Predicate, RecordKind, Result, Set,
    Type, TypeKind, Value,
};

use super::debug::{elements, keyword, spelling};

/// Past these sizes an expression is given up, as in LLVM.
const ELEMENT_LIMIT: usize = 128;
const VALUE_LIMIT: usize = 16;

/// Rewrites the debug records that mention `inst` in terms of its operands, so that it can be erased without their
/// variables becoming unknown. This works for casts, `getelementptr`, and integer arithmetic and comparisons.
pub fn salvage_debug_info(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    for record in Set::from_iter(f.debug_uses(inst)) {
        let mut values: Vec<Value> = f.record_values(record).collect();
        let mut expression = elements(f, f.record_expression(record));
        let is_address = f.record_kind(record) == RecordKind::Declare;
        let count = values.len();
        for position in 0..count {
            if values[position] != inst {
                continue;
            }
            let is_variadic = expression
                .iter()
                .any(|element| spelling(element) == "DW_OP_LLVM_arg");
            let mut recipe = Recipe {
                operations: Vec::new(),
                values: &mut values,
                is_variadic,
            };
            let Some(base) = recipe.describe(f, inst) else {
                return Ok(());
            };
            expression = splice(
                &expression,
                recipe.operations,
                is_variadic.then_some(position),
                !is_address,
            );
            values[position] = base;
        }
        if expression.len() <= ELEMENT_LIMIT
            && values.len() <= if is_address { count } else { VALUE_LIMIT }
        {
            let expression = f.debug_expression(&expression)?;
            f.set_record_values(record, &values, expression)?;
        }
    }
    Ok(())
}

/// Puts `operations` where the expression takes its input, or its input number `argument`.
fn splice(
    expression: &[FieldValue],
    operations: Vec<FieldValue>,
    argument: Option<usize>,
    is_value: bool,
) -> Vec<FieldValue> {
    let mut result = if argument.is_none() {
        operations.clone()
    } else {
        Vec::new()
    };
    for (at, &element) in expression.iter().enumerate() {
        result.push(element);
        let follows_argument = at > 0 && spelling(&expression[at - 1]) == "DW_OP_LLVM_arg";
        if follows_argument && element.as_int() == argument.map(|argument| argument as i128) {
            result.extend(&operations);
        }
    }
    if is_value
        && !operations.is_empty()
        && !result
            .iter()
            .any(|element| spelling(element) == "DW_OP_stack_value")
    {
        let end = result
            .iter()
            .position(|element| spelling(element) == "DW_OP_LLVM_fragment")
            .unwrap_or(result.len());
        result.insert(end, keyword("DW_OP_stack_value"));
    }
    result
}

/// The operations that compute a result from one operand, which is on the stack, and perhaps from further values.
struct Recipe<'a> {
    operations: Vec<FieldValue>,
    values: &'a mut Vec<Value>,
    is_variadic: bool,
}

impl Recipe<'_> {
    /// Returns the operand that takes the place of the result.
    fn describe(&mut self, f: &Function, inst: Inst) -> Option<Value> {
        let first = f.operands(inst).next()?;
        let bits = |ty: Type| {
            ty.int_bits()
                .or_else(|| Some(f.data_layout().pointer_bits(ty.address_space()?)))
        };
        match f.op(inst) {
            Op::Cast {
                opcode: Opcode::BitCast,
                ..
            } => {}
            Op::Cast { opcode, to, .. } if opcode != Opcode::AddrSpaceCast => {
                let widths = [bits(f.type_of(first))?, bits(to)?];
                let encoding = keyword(if opcode == Opcode::SExt {
                    "DW_ATE_signed"
                } else {
                    "DW_ATE_unsigned"
                });
                for width in widths.into_iter().filter(|_| widths[0] != widths[1]) {
                    self.operations
                        .extend([keyword("DW_OP_LLVM_convert"), width.into(), encoding]);
                }
            }
            Op::GetElementPtr { source_type, .. } => self.describe_address(f, inst, source_type)?,
            Op::ICmp { predicate, rhs, .. } => {
                use Predicate::*;
                let is_signed = matches!(predicate, Sgt | Sge | Slt | Sle);
                self.push_operand(
                    f,
                    rhs,
                    if is_signed {
                        "DW_OP_consts"
                    } else {
                        "DW_OP_constu"
                    },
                )?;
                self.operations.push(keyword(match predicate {
                    Eq => "DW_OP_eq",
                    Ne => "DW_OP_ne",
                    Ugt | Sgt => "DW_OP_gt",
                    Uge | Sge => "DW_OP_ge",
                    Ult | Slt => "DW_OP_lt",
                    _ => "DW_OP_le",
                }));
            }
            _ => self.describe_arithmetic(f, inst)?,
        }
        Some(first)
    }

    fn describe_arithmetic(&mut self, f: &Function, inst: Inst) -> Option<()> {
        use Opcode::*;
        #[rustfmt::skip]
        const OPERATIONS: [(Opcode, &str); 11] = [
            (Add, "DW_OP_plus"), (Sub, "DW_OP_minus"), (Mul, "DW_OP_mul"), (SDiv, "DW_OP_div"), (SRem, "DW_OP_mod"),
            (Or, "DW_OP_or"), (And, "DW_OP_and"), (Xor, "DW_OP_xor"), (Shl, "DW_OP_shl"), (LShr, "DW_OP_shr"),
            (AShr, "DW_OP_shra"),
        ];
        let &(opcode, operation) = OPERATIONS.iter().find(|row| row.0 == f.opcode(inst))?;
        let operand = f.operand(inst, 1);
        match (opcode, f.as_int(operand)) {
            (Add, Some(offset)) => self.push_offset(offset),
            (Sub, Some(offset)) => self.push_offset(offset.wrapping_neg()),
            _ => {
                self.push_operand(f, operand, "DW_OP_constu")?;
                self.operations.push(keyword(operation));
            }
        }
        Some(())
    }

    fn describe_address(&mut self, f: &Function, gep: Inst, mut ty: Type) -> Option<()> {
        let mut offset = 0i64;
        for (position, index) in f.gep_indices(gep).enumerate() {
            let is_field = position > 0 && matches!(f.type_kind(ty), TypeKind::Struct { .. });
            let outer = ty;
            if position > 0 {
                ty = f.element_type(ty, if is_field { f.as_unsigned(index)? } else { 0 })?;
            }
            match f.as_int(index) {
                Some(field) if is_field => {
                    offset = offset.wrapping_add(f.field_offset(outer, field as usize)? as i64)
                }
                Some(count) => {
                    offset = offset.wrapping_add(count.wrapping_mul(f.alloc_size(ty)? as i64))
                }
                None => {
                    self.push_operand(f, index, "DW_OP_constu")?;
                    self.operations
                        .extend([keyword("DW_OP_constu"), f.alloc_size(ty)?.into()]);
                    self.operations
                        .extend(["DW_OP_mul", "DW_OP_plus"].map(keyword));
                }
            }
        }
        self.push_offset(offset);
        f.type_of(gep).is_pointer().then_some(())
    }

    fn push_offset(&mut self, offset: i64) {
        match offset {
            0 => {}
            1.. => self
                .operations
                .extend([keyword("DW_OP_plus_uconst"), offset.into()]),
            _ => self.operations.extend([
                keyword("DW_OP_constu"),
                offset.unsigned_abs().into(),
                keyword("DW_OP_minus"),
            ]),
        }
    }

    fn push_operand(&mut self, f: &Function, operand: Value, constant: &str) -> Option<()> {
        let ty = f.type_of(operand);
        (ty.is_pointer() || ty.int_bits()? <= 64).then_some(())?;
        if let Some(number) = f.as_int(operand) {
            self.operations
                .extend([keyword(constant), (number as u64).into()]);
            return Some(());
        }
        if !std::mem::replace(&mut self.is_variadic, true) {
            self.operations
                .splice(..0, [keyword("DW_OP_LLVM_arg"), 0.into()]);
        }
        self.operations
            .extend([keyword("DW_OP_LLVM_arg"), (self.values.len() as u64).into()]);
        self.values.push(operand);
        Some(())
    }
}

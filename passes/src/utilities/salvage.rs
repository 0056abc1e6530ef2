//! Lets debug records outlive an instruction by computing its result in their expression.
//!
//! ```text
//! %next = add i32 %i, 1
//! #dbg_value(i32 %next, !n, !DIExpression())
//!
//! #dbg_value(i32 %i, !n, !DIExpression(DW_OP_plus_uconst, 1, DW_OP_stack_value))
//! ```
//!
//! An expression is a program for DWARF's stack machine, which starts with the record's value on
//! the stack. With several values it is *variadic*: the stack starts empty, and `DW_OP_LLVM_arg, N`
//! pushes value number N.

use irpipe_ir::{
    FieldValue, Function, FunctionEditor, Inst, Op, Opcode, Predicate, Record, RecordKind, Result,
    Set, Type, TypeKind, Value,
};

use super::debug::{elements, keyword, spelling};

/// Past these sizes an expression is given up, as in LLVM.
const ELEMENT_LIMIT: usize = 128;
const VALUE_LIMIT: usize = 16;

/// Rewrites the debug records that mention `inst` in terms of its operands, so that it can be
/// erased without their variables becoming unknown. This works for casts, `getelementptr`, and
/// integer arithmetic and comparisons.
pub fn salvage_debug_info(f: &mut FunctionEditor, inst: Inst) -> Result<()> {
    for record in Set::from_iter(f.debug_uses(inst)) {
        if let Some((values, expression)) = salvaged(f, record, inst) {
            let expression = f.debug_expression(&expression)?;
            f.set_record_values(record, &values, expression)?;
        }
    }
    Ok(())
}

/// The values and the expression of a record that does without `inst`.
fn salvaged(f: &Function, record: Record, inst: Inst) -> Option<(Vec<Value>, Vec<FieldValue>)> {
    let mut values: Vec<Value> = f.record_values(record).collect();
    let mut expression = elements(f, f.record_expression(record));
    let is_address = f.record_kind(record) == RecordKind::Declare;
    let count = values.len();
    for position in 0..count {
        if values[position] != inst {
            continue;
        }
        let is_variadic = position_of(&expression, "DW_OP_LLVM_arg").is_some();
        let mut recipe = Recipe {
            operations: Vec::new(),
            values: &mut values,
            is_variadic,
        };
        let base = recipe.describe(f, inst)?;
        let operations = recipe.operations;
        expression = splice(&expression, &operations, is_variadic.then_some(position));
        if !is_address && !operations.is_empty() {
            mark_as_computed(&mut expression);
        }
        values[position] = base;
    }
    // A `#dbg_declare` has room for no further value.
    let value_limit = if is_address { count } else { VALUE_LIMIT };
    (expression.len() <= ELEMENT_LIMIT && values.len() <= value_limit)
        .then_some((values, expression))
}

fn position_of(expression: &[FieldValue], operation: &str) -> Option<usize> {
    expression
        .iter()
        .position(|element| spelling(element) == operation)
}

/// Without `DW_OP_stack_value`, a debugger would take the result for the variable's address. A
/// fragment stays last.
fn mark_as_computed(expression: &mut Vec<FieldValue>) {
    if position_of(expression, "DW_OP_stack_value").is_none() {
        let end = position_of(expression, "DW_OP_LLVM_fragment").unwrap_or(expression.len());
        expression.insert(end, keyword("DW_OP_stack_value"));
    }
}

/// Puts `operations` where the expression takes its input, or its input number `argument`.
fn splice(
    expression: &[FieldValue],
    operations: &[FieldValue],
    argument: Option<usize>,
) -> Vec<FieldValue> {
    let Some(argument) = argument else {
        return [operations, expression].concat();
    };
    let mut result = Vec::new();
    for (at, &element) in expression.iter().enumerate() {
        result.push(element);
        let is_argument_number = at > 0 && spelling(&expression[at - 1]) == "DW_OP_LLVM_arg";
        if is_argument_number && element.as_int() == Some(argument as i128) {
            result.extend(operations);
        }
    }
    result
}

/// The operations that compute a result from one operand, which is on the stack, and perhaps from
/// further values.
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
                if widths[0] != widths[1] {
                    let convert =
                        |width: u64| [keyword("DW_OP_LLVM_convert"), width.into(), encoding];
                    self.operations
                        .extend(widths.into_iter().flat_map(|width| convert(width.into())));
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

    /// Pushes a number with the operation `constant`, and any other operand as a further value of
    /// the record.
    fn push_operand(&mut self, f: &Function, operand: Value, constant: &str) -> Option<()> {
        let ty = f.type_of(operand);
        let fits_on_stack = ty.is_pointer() || ty.int_bits()? <= u64::BITS;
        if !fits_on_stack {
            return None;
        }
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

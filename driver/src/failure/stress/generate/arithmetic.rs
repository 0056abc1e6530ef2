//! Generated instructions that only compute.
//!
//! Operands that are chosen with no regard to one another seldom form a pattern that a pass looks
//! for. So an instruction often takes an operand of its other operand, as in `(x + y) - y`, or
//! nearly repeats an earlier one.

use std::cmp::Ordering;

use super::function::FunctionWriter;
use super::values::{BOOL, Expression, Ty, Value};
use super::weights::{self, Arithmetic, Condition, SecondOperand, Variant, constant};
use super::{Feature, pick};

const INTEGER_OPCODES: [&str; 13] = [
    "add", "add", "sub", "sub", "mul", "mul", "and", "and", "or", "xor", "shl", "lshr", "ashr",
];
const DIVISIONS: [&str; 4] = ["udiv", "sdiv", "urem", "srem"];
const FLOAT_OPCODES: [&str; 4] = ["fadd", "fsub", "fmul", "fdiv"];
const INTEGER_PREDICATES: [&str; 12] = [
    "eq", "eq", "ne", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge",
];
const FLOAT_PREDICATES: [&str; 10] = [
    "oeq", "one", "olt", "ole", "ogt", "ord", "ueq", "une", "ult", "uno",
];

impl FunctionWriter<'_> {
    pub fn write_arithmetic(&mut self) {
        let ty = self.any_type();
        match Arithmetic::draw(self.random) {
            Arithmetic::NearRepeat => self.write_near_repeat(ty),
            Arithmetic::Comparison => _ = self.write_comparison(ty),
            Arithmetic::Select => self.write_select(ty),
            Arithmetic::Cast => self.write_cast(ty),
            Arithmetic::Logic => {
                let opcode = pick(self.random, &["and", "or", "xor"]);
                self.write_binary(opcode, BOOL);
            }
            Arithmetic::Freeze => {
                let value = self.operand(ty, constant::FROZEN_VALUE);
                self.define(ty, &format!("freeze {ty} {value}"));
            }
            Arithmetic::Lane if matches!(ty, Ty::Vector { .. }) => self.write_lane_operation(ty),
            Arithmetic::Member if self.style.has(Feature::Aggregates) => {
                self.write_member_operation()
            }
            Arithmetic::Intrinsic if self.style.has(Feature::Intrinsics) && !ty.is_float() => {
                self.write_intrinsic(ty)
            }
            Arithmetic::Division if self.style.has(Feature::Divisions) && !ty.is_float() => {
                let opcode = pick(self.random, &DIVISIONS);
                self.write_binary(opcode, ty);
            }
            _ => {
                let opcode = pick(
                    self.random,
                    if ty.is_float() {
                        &FLOAT_OPCODES
                    } else {
                        &INTEGER_OPCODES
                    },
                );
                self.write_binary(opcode, ty);
            }
        }
    }

    /// The flags or the predicate for an instruction.
    fn modifier(&mut self, opcode: &str) -> String {
        let choices: &[&str] = match opcode {
            "icmp" => &INTEGER_PREDICATES,
            "fcmp" => &FLOAT_PREDICATES,
            _ if !self.style.has(Feature::Flags) || self.random.bool() => &[""],
            "add" | "sub" | "mul" | "shl" => &["nsw", "nsw", "nuw", "nuw nsw"],
            "udiv" | "sdiv" | "lshr" | "ashr" => &["exact", ""],
            "fadd" | "fsub" | "fmul" | "fdiv" => &["nnan", "nsz", "ninf", "nnan nsz"],
            _ if !self.style.is_modern() => &[""],
            "or" => &["disjoint", ""],
            "zext" => &["nneg", ""],
            "trunc" => &["nuw", "nsw", ""],
            _ => &[""],
        };
        pick(self.random, choices).into()
    }

    /// Two operands, which are often related.
    fn operands(&mut self, ty: Ty) -> [String; 2] {
        let first = self.operand(ty, constant::FIRST_OPERAND);
        let source = self.scope.values.iter().find(|value| value.name == first);
        let inner = source
            .and_then(|value| value.expression.clone())
            .filter(|inner| inner.ty == ty);
        let second = match (inner, SecondOperand::draw(self.random)) {
            (Some(inner), SecondOperand::OperandOfFirst) => pick(self.random, &inner.operands),
            (_, SecondOperand::SameAsFirst) => first.clone(),
            _ => self.operand(ty, constant::SECOND_OPERAND),
        };
        if self.percent(weights::SWAPPED_OPERANDS) {
            [second, first]
        } else {
            [first, second]
        }
    }

    fn write_expression(&mut self, expression: Expression) -> String {
        let Expression {
            opcode,
            modifier,
            ty,
            operands: [first, second],
        } = &expression;
        let result = if opcode.ends_with("cmp") {
            ty.with_lane_bits(1)
        } else {
            *ty
        };
        let name = self.define(
            result,
            &format!("{opcode} {modifier} {ty} {first}, {second}"),
        );
        if let Some(value) = self.scope.values.last_mut() {
            value.expression = Some(expression);
        }
        name
    }

    fn write_binary(&mut self, opcode: &'static str, ty: Ty) -> String {
        let mut operands = self.operands(ty);
        // Most amounts would be too large, and the poison would hide every fault after it.
        if let ("shl" | "lshr" | "ashr", Ty::Int(bits)) = (opcode, ty)
            && self.percent(weights::SHIFT_IN_RANGE)
        {
            operands[1] = pick(self.random, &[0, 1, 1, 2, 3, bits - 1])
                .min(bits - 1)
                .to_string();
        }
        let modifier = self.modifier(opcode);
        self.write_expression(Expression {
            opcode,
            modifier,
            ty,
            operands,
        })
    }

    fn write_comparison(&mut self, ty: Ty) -> String {
        self.write_binary(if ty.is_float() { "fcmp" } else { "icmp" }, ty)
    }

    /// An earlier instruction again: as it was, with other flags or another predicate, or with its
    /// operands swapped.
    fn write_near_repeat(&mut self, ty: Ty) {
        let earlier = self
            .scope
            .pick_where(self.random, |value| value.expression.is_some());
        match earlier.and_then(|value| value.expression) {
            Some(expression) => _ = self.write_variant(expression),
            None => _ = self.write_comparison(ty),
        }
    }

    fn write_variant(&mut self, mut expression: Expression) -> String {
        if self.random.bool() {
            expression.modifier = self.modifier(expression.opcode);
        }
        match Variant::draw(self.random) {
            Variant::Swapped => expression.operands.reverse(),
            Variant::WithConstant => expression.operands[1] = expression.ty.constant(self.random),
            _ => {}
        }
        self.write_expression(expression)
    }

    /// An `i1` to branch on: a new comparison, one that has been made, or one that an earlier one
    /// may imply.
    pub fn condition(&mut self) -> String {
        let earlier = self.scope.pick_where(self.random, |value| value.ty == BOOL);
        let name = match (earlier, Condition::draw(self.random)) {
            (_, Condition::Constant) => BOOL.constant(self.random),
            (
                Some(Value {
                    expression: Some(expression),
                    ..
                }),
                Condition::VariantOfEarlier,
            ) => self.write_variant(expression),
            (Some(value), Condition::Earlier) => value.name,
            _ => self.write_comparison(self.style.main_type()),
        };
        self.mark_used(name)
    }

    fn write_select(&mut self, ty: Ty) {
        let condition = self.condition();
        let ty = if self.percent(weights::BOOLEAN_SELECT) {
            BOOL
        } else {
            ty
        };
        let compared = self
            .scope
            .values
            .iter()
            .find(|value| value.name == condition);
        let [first, second] = match compared.and_then(|value| value.expression.clone()) {
            Some(Expression {
                ty: compared,
                mut operands,
                ..
            }) if compared == ty && self.percent(weights::SELECT_OF_COMPARED_VALUES) => {
                self.random.shuffle(&mut operands);
                operands
            }
            _ => self.operands(ty),
        };
        self.define(
            ty,
            &format!("select i1 {condition}, {ty} {first}, {ty} {second}"),
        );
    }

    fn write_cast(&mut self, to: Ty) {
        let from = match (to, self.random.u8(..4)) {
            (Ty::Vector { bits, .. }, _) => to.with_lane_bits(pick(self.random, &[1, bits])),
            (_, 0) => BOOL,
            _ => self.any_type(),
        };
        let opcode = match (from, to) {
            (Ty::Int(_), _) if to.is_float() => pick(self.random, &["sitofp", "uitofp"]),
            (_, Ty::Int(_)) if from.is_float() => "fptosi",
            _ if from.is_float() && from == to => "fneg",
            _ if from == to || from.with_lane_bits(1) != to.with_lane_bits(1) || to.is_float() => {
                return;
            }
            _ if from.lane_bits() > to.lane_bits() => "trunc",
            _ => pick(self.random, &["zext", "sext"]),
        };
        let value = self.operand(from, constant::FIRST_OPERAND);
        let modifier = self.modifier(opcode);
        let target = if opcode == "fneg" {
            String::new()
        } else {
            format!(" to {to}")
        };
        self.define(to, &format!("{opcode} {modifier} {from} {value}{target}"));
    }

    fn write_lane_operation(&mut self, ty: Ty) {
        let Ty::Vector { lanes, bits } = ty else {
            return;
        };
        let lane = Ty::Int(bits);
        let [first, second] = self.operands(ty);
        let index = self.random.u32(..lanes);
        match self.random.u8(..3) {
            0 => self.define(lane, &format!("extractelement {ty} {first}, i32 {index}")),
            1 => {
                let element = self.operand(lane, constant::INSERTED_LANE);
                self.define(
                    ty,
                    &format!("insertelement {ty} {first}, {lane} {element}, i32 {index}"),
                )
            }
            _ => {
                let mask = Vec::from_iter(
                    (0..lanes).map(|_| format!("i32 {}", self.random.u32(..2 * lanes))),
                )
                .join(", ");
                self.define(
                    ty,
                    &format!("shufflevector {ty} {first}, {ty} {second}, <{lanes} x i32> <{mask}>"),
                )
            }
        };
    }

    fn write_member_operation(&mut self) {
        let pair = Ty::Pair;
        let (index, member) = pick(self.random, &[(0, Ty::Int(8)), (1, Ty::Int(32))]);
        let whole = self.operand(pair, constant::AGGREGATE);
        if self.random.bool() {
            self.define(member, &format!("extractvalue {pair} {whole}, {index}"));
        } else {
            let value = self.operand(member, constant::INSERTED_MEMBER);
            self.define(
                pair,
                &format!("insertvalue {pair} {whole}, {member} {value}, {index}"),
            );
        }
    }

    fn write_intrinsic(&mut self, ty: Ty) {
        let [first, second] = self.operands(ty);
        let (name, parameters, arguments) = match self.random.u8(..10) {
            0 => ("ctpop", format!("{ty}"), format!("{ty} {first}")),
            1..4 => {
                let name = pick(self.random, &["abs", "ctlz", "cttz"]);
                (
                    name,
                    format!("{ty}, i1"),
                    format!("{ty} {first}, i1 {}", self.random.bool()),
                )
            }
            _ => {
                let name = pick(
                    self.random,
                    &[
                        "smin", "smax", "umin", "umax", "uadd.sat", "usub.sat", "sadd.sat",
                    ],
                );
                (
                    name,
                    format!("{ty}, {ty}"),
                    format!("{ty} {first}, {ty} {second}"),
                )
            }
        };
        let callee = format!("{ty} @llvm.{name}.{}", ty.suffix());
        self.trailer
            .intrinsics
            .insert(format!("declare {callee}({parameters})"));
        self.define(ty, &format!("call {callee}({arguments})"));
    }

    /// A value of the main type that depends on as much of this value as fits.
    pub fn as_main_type(&mut self, value: &Value) -> String {
        let Value { name, ty, .. } = value;
        let (name, bits) = match *ty {
            Ty::Int(bits) => (name.clone(), bits),
            Ty::Vector { lanes, bits } => {
                let lane = self.random.u32(..lanes);
                (
                    self.emit_named(&format!("extractelement {ty} {name}, i32 {lane}")),
                    bits,
                )
            }
            Ty::Pair => (self.emit_named(&format!("extractvalue {ty} {name}, 1")), 32),
            _ => {
                // The sign and the exponent are in the highest bits, which a narrow type would
                // lose.
                let bits = 8 * ty.size() as u32;
                let whole = self.emit_named(&format!("bitcast {ty} {name} to i{bits}"));
                let high = self.emit_named(&format!("lshr i{bits} {whole}, {}", bits - 4));
                (
                    self.emit_named(&format!("xor i{bits} {whole}, {high}")),
                    bits,
                )
            }
        };
        let main = self.style.main_type();
        match main.lane_bits().cmp(&Some(bits)) {
            Ordering::Less => self.emit_named(&format!("trunc i{bits} {name} to {main}")),
            Ordering::Equal => name,
            Ordering::Greater => self.emit_named(&format!("zext i{bits} {name} to {main}")),
        }
    }
}

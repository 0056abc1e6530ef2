//! The intrinsics that compute integers.

use irpipe_ir::IntrinsicKind::{self, *};
use irpipe_ir::internal;
use irpipe_ir::{AttributeKind, Function, Inst, Opcode};

use super::promises::has_plain_attributes;
use super::{Encoded, Encoder, Lane, Unencoded};
use crate::prove::term::{Operator, Term};
use crate::x86::{self, Count};

/// How the lanes of a result come from those of the arguments.
#[derive(Clone, Copy)]
enum Shape {
    /// Each from the lanes at its place.
    ByLane(IntrinsicKind),
    /// The same, and after them come the lanes that tell of an overflow.
    Checked {
        operator: Operator,
        is_signed: bool,
    },
    /// One from all, by an operator or by another intrinsic.
    Fold(Operator),
    FoldBy(IntrinsicKind),
    FirstArgument,
    X86Shift(Opcode, Count),
}

fn shape(kind: IntrinsicKind) -> Option<Shape> {
    let checked = |operator, is_signed| Shape::Checked {
        operator,
        is_signed,
    };
    Some(match kind {
        Abs | Ctlz | Cttz | Ctpop | Bswap | Bitreverse | Fshl | Fshr | Smin | Smax | Umin
        | Umax | Scmp | Ucmp | SaddSat | UaddSat | SsubSat | UsubSat | SshlSat | UshlSat => {
            Shape::ByLane(kind)
        }
        SaddWithOverflow => checked(Operator::Add, true),
        UaddWithOverflow => checked(Operator::Add, false),
        SsubWithOverflow => checked(Operator::Sub, true),
        UsubWithOverflow => checked(Operator::Sub, false),
        SmulWithOverflow => checked(Operator::Mul, true),
        UmulWithOverflow => checked(Operator::Mul, false),
        VectorReduceAdd => Shape::Fold(Operator::Add),
        VectorReduceMul => Shape::Fold(Operator::Mul),
        VectorReduceAnd => Shape::Fold(Operator::And),
        VectorReduceOr => Shape::Fold(Operator::Or),
        VectorReduceXor => Shape::Fold(Operator::Xor),
        VectorReduceSmin => Shape::FoldBy(Smin),
        VectorReduceSmax => Shape::FoldBy(Smax),
        VectorReduceUmin => Shape::FoldBy(Umin),
        VectorReduceUmax => Shape::FoldBy(Umax),
        Expect => Shape::FirstArgument,
        _ => return None,
    })
}

/// None for a call with a bundle, or with an attribute that is not encoded.
fn shape_of(f: &Function<'_>, call: Inst) -> Option<Shape> {
    let shape = match x86::shift(f, call) {
        Some((opcode, count)) => Shape::X86Shift(opcode, count),
        None => shape(kind_of(f, call)?)?,
    };
    (f.bundles(call).next().is_none() && has_plain_attributes(f, call)).then_some(shape)
}

fn kind_of(f: &Function<'_>, call: Inst) -> Option<IntrinsicKind> {
    Some(f.global(f.called_global(call)?).intrinsic()?.kind())
}

/// Whether this is a call of one of them, with no attribute that can make its behaviour undefined.
pub(super) fn is_pure(f: &Function<'_>, call: Inst) -> bool {
    let (Some(site), Some(callee)) = (internal::call_site(f, call), f.called_global(call)) else {
        return false;
    };
    let declared = internal::attributes_of(f.global(callee));
    let mut sets = site.attributes.sets().chain(declared.sets());
    shape_of(f, call).is_some() && !sets.any(|set| set.has(AttributeKind::NoUndef))
}

impl Encoder<'_> {
    pub fn intrinsic_of(&self, call: Inst) -> Option<IntrinsicKind> {
        kind_of(self.f, call)
    }

    /// A call of one of them.
    pub(super) fn intrinsic(&mut self, call: Inst, operands: &[Vec<Lane>]) -> Encoded<Vec<Lane>> {
        let t = self.terms;
        let shape = shape_of(self.f, call).ok_or(Unencoded)?;
        let arguments = self.passed_arguments(call, operands)?;
        let width = self.width_of(self.lane_types(self.f.type_of(call))?[0]);
        let first = &arguments[0];
        let rows = (0..first.len())
            .map(|at| Vec::from_iter(arguments.iter().map(|lanes| lanes[at % lanes.len()])));
        let result = match shape {
            Shape::ByLane(kind) => rows.map(|row| self.on_lanes(kind, width, &row)).collect(),
            Shape::Checked {
                operator,
                is_signed,
            } => {
                let sum = |row: Vec<Lane>| t.binary(operator, row[0].bits, row[1].bits);
                let flag =
                    |row: Vec<Lane>| self.overflows(operator, is_signed, row[0].bits, row[1].bits);
                let bits = rows.clone().map(sum).chain(rows.clone().map(flag));
                let lanes = bits.zip(rows.cycle());
                lanes.map(|(bits, row)| self.made_of(&row, bits)).collect()
            }
            Shape::Fold(operator) => {
                let step =
                    |a: Lane, b: &Lane| self.made_of(&[a, *b], t.binary(operator, a.bits, b.bits));
                vec![first[1..].iter().fold(first[0], step)]
            }
            Shape::FoldBy(kind) => {
                let step = |a, b: &Lane| self.on_lanes(kind, width, &[a, *b]);
                vec![first[1..].iter().fold(first[0], step)]
            }
            Shape::FirstArgument => first.clone(),
            Shape::X86Shift(opcode, Count::ByLane) => rows
                .map(|row| self.x86_shift(opcode, row[0], row[1]))
                .collect(),
            Shape::X86Shift(opcode, Count::LowBits) => {
                let lanes = x86::COUNT_BITS / t.width(arguments[1][0].bits);
                let count = self.regroup(&arguments[1][..lanes as usize], x86::COUNT_BITS)[0];
                first
                    .iter()
                    .map(|&lane| self.x86_shift(opcode, lane, count))
                    .collect()
            }
        };
        self.call_result(call, result)
    }

    /// A result that is poison if any of these operands is.
    fn made_of(&self, operands: &[Lane], bits: Term) -> Lane {
        let poison = self.terms.any(operands.iter().map(|lane| lane.poison));
        Lane { bits, poison }
    }

    /// An intrinsic of the shape [`Shape::ByLane`].
    fn on_lanes(&self, kind: IntrinsicKind, result_width: u32, operands: &[Lane]) -> Lane {
        let t = self.terms;
        let a = operands[0].bits;
        let b = operands.get(1).map_or(a, |lane| lane.bits);
        let width = t.width(a);
        let bit = |at| t.extract(a, at, 1);
        let is_signed = matches!(kind, Smin | Smax | Scmp | SaddSat | SsubSat | SshlSat);
        let less = |a, b| t.less_as(is_signed, a, b);
        let bits = match kind {
            Abs => t.negate_if(t.is_negative(a), a),
            Ctlz => self.zeros_before_one((0..width).rev().map(bit).collect()),
            Cttz => self.zeros_before_one((0..width).map(bit).collect()),
            Ctpop => {
                let narrow = width.ilog2() + 1;
                let ones = (0..width).map(|at| t.resize(bit(at), narrow, false));
                t.resize(
                    ones.fold(t.number(narrow, 0), |a, b| t.add(a, b)),
                    width,
                    false,
                )
            }
            Bswap => t.join((0..width).step_by(8).map(|at| t.extract(a, at, 8))),
            Bitreverse => t.join((0..width).map(bit)),
            Fshl | Fshr => self.funnel_shift(kind == Fshl, t.concat(a, b), operands[2].bits),
            Smin | Umin => t.select(less(a, b), a, b),
            Smax | Umax => t.select(less(b, a), a, b),
            Scmp | Ucmp => {
                let greater = t.resize(less(b, a), result_width, false);
                t.select(less(a, b), t.number(result_width, -1), greater)
            }
            SaddSat | UaddSat => self.saturate(Operator::Add, is_signed, a, b),
            SsubSat | UsubSat => self.saturate(Operator::Sub, is_signed, a, b),
            SshlSat | UshlSat => self.saturate(Operator::Shl, is_signed, a, b),
            _ => unreachable!("`{kind}` has another shape"),
        };
        let makes_poison = match kind {
            Abs => t.and(b, t.equal(a, t.least_signed(width))),
            Ctlz | Cttz => t.and(b, t.is_zero(a)),
            SshlSat | UshlSat => self.is_overshift(b),
            _ => Term::FALSE,
        };
        self.poison_if(self.made_of(operands, bits), makes_poison)
    }

    /// The shifts of SMT-LIB take any count, as these do.
    fn x86_shift(&self, opcode: Opcode, value: Lane, count: Lane) -> Lane {
        let t = self.terms;
        let operator = match opcode {
            Opcode::Shl => Operator::Shl,
            Opcode::LShr => Operator::LShr,
            _ => Operator::AShr,
        };
        let width = t.width(value.bits);
        let limit = t.like(count.bits, width.into());
        let capped = t.select(t.less(count.bits, limit), count.bits, limit);
        self.made_of(
            &[value, count],
            t.binary(operator, value.bits, t.resize(capped, width, false)),
        )
    }

    fn zeros_before_one(&self, bits: Vec<Term>) -> Term {
        let t = self.terms;
        let count = |zeros: usize| t.number(bits.len() as u32, zeros as i64);
        let from_last = bits.iter().enumerate().rev();
        from_last.fold(count(bits.len()), |later, (at, &bit)| {
            t.select(bit, count(at), later)
        })
    }

    fn funnel_shift(&self, is_left: bool, joined: Term, amount: Term) -> Term {
        let t = self.terms;
        let width = t.width(amount);
        let amount = t.binary(Operator::URem, amount, t.like(amount, width.into()));
        let amount = t.resize(amount, 2 * width, false);
        if is_left {
            t.extract(t.binary(Operator::Shl, joined, amount), width, width)
        } else {
            t.extract(t.binary(Operator::LShr, joined, amount), 0, width)
        }
    }

    fn saturate(&self, operator: Operator, is_signed: bool, a: Term, b: Term) -> Term {
        let t = self.terms;
        let least = t.least_signed(t.width(a));
        // A signed result overflows on the side that its first operand is on.
        let limit = match operator {
            _ if is_signed => t.select(t.is_negative(a), least, t.not(least)),
            Operator::Sub => t.like(a, 0),
            _ => t.like(a, -1),
        };
        let overflows = self.overflows(operator, is_signed, a, b);
        t.select(overflows, limit, t.binary(operator, a, b))
    }
}

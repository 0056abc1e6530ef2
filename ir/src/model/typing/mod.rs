//! The typing rules of instructions and constants, written once for the parser, the editor and the
//! verifier.
//!
//! A rule here looks at one instruction and the types of its operands. What needs more (sizes,
//! attributes, the CFG) is the verifier's.

mod casts;
mod elements;
mod instructions;
mod modifiers;
mod values;

use crate::diagnostic::{Code, Diagnostic};
use crate::model::function::Header;
use crate::model::handle::Raw;
use crate::{Constant, Module, Opcode, Type};

pub(crate) use casts::conversion_help;
pub(crate) use values::{
    aggregate_fault, are_ptrauth_operands, holds_only_floats, is_first_class, is_storable,
};

/// A broken rule.
pub(crate) struct Mismatch {
    /// The operand at fault, if one is.
    pub operand: Option<usize>,
    /// Goes on from the operand's name, as in "%x *is i64, but ...*"; otherwise a whole sentence.
    pub problem: String,
    pub help: String,
}

impl Mismatch {
    pub fn message(&self, operand_name: impl FnOnce(usize) -> String) -> String {
        match self.operand {
            Some(at) => format!("{} {}", operand_name(at), self.problem),
            None => self.problem.clone(),
        }
    }

    pub fn diagnostic(
        &self,
        opcode: Opcode,
        operand_name: impl FnOnce(usize) -> String,
    ) -> Diagnostic {
        let message = format!("invalid `{opcode}`: {}", self.message(operand_name));
        Diagnostic::error(Code::TypeMismatch, message).help(&self.help)
    }
}

type Checked<T> = Result<T, Box<Mismatch>>;

#[cold]
fn mismatch<T>(
    operand: Option<usize>,
    problem: impl Into<String>,
    help: impl Into<String>,
) -> Checked<T> {
    Err(Box::new(Mismatch {
        operand,
        problem: problem.into(),
        help: help.into(),
    }))
}

/// The type of an instruction's result, or the rule that it breaks.
///
/// `header.ty` is read only where the text states the result: for loads, casts, phis, allocas,
/// `va_arg` and landing pads. There must be as many operands as the opcode has. `returns` is the
/// result type of the enclosing function.
#[inline(always)]
pub(crate) fn result_type(
    module: &Module,
    header: &Header,
    operands: &[Raw],
    type_at: impl Fn(usize) -> Type,
    returns: Type,
) -> Checked<Type> {
    Rules {
        module,
        header,
        operands,
        type_at,
    }
    .result(returns)
}

/// One instruction under check. Each rule takes the position of an operand, and returns that
/// operand's type.
struct Rules<'a, F> {
    module: &'a Module,
    header: &'a Header,
    operands: &'a [Raw],
    type_at: F,
}

impl<F: Fn(usize) -> Type> Rules<'_, F> {
    fn display(&self, ty: Type) -> String {
        self.module.display_type(ty)
    }

    /// `role` goes before the wanted type, as in "but *the function returns* i16".
    #[inline]
    fn exactly(&self, at: usize, wanted: Type, role: &str) -> Checked<Type> {
        let given = (self.type_at)(at);
        if given == wanted {
            Ok(given)
        } else {
            self.differs(at, given, wanted, role)
        }
    }

    #[cold]
    fn differs(&self, at: usize, given: Type, wanted: Type, role: &str) -> Checked<Type> {
        let problem = format!(
            "is {}, but {role} {}",
            self.display(given),
            self.display(wanted)
        );
        mismatch(
            Some(at),
            problem,
            conversion_help(self.module, given, wanted),
        )
    }

    #[inline]
    fn satisfying(&self, at: usize, accepts: impl Fn(Type) -> bool, wanted: &str) -> Checked<Type> {
        let given = (self.type_at)(at);
        if accepts(given) {
            Ok(given)
        } else {
            self.unsuitable(at, given, wanted)
        }
    }

    #[cold]
    fn unsuitable(&self, at: usize, given: Type, wanted: &str) -> Checked<Type> {
        let opcode = self.header.opcode;
        let scalar = self.module.scalar_type(given);
        let help = match opcode {
            Opcode::ICmp if scalar.is_float() => "compare floats with `fcmp`".into(),
            Opcode::FCmp => "compare integers and pointers with `icmp`".into(),
            _ if opcode.is_float_binary() && scalar.is_int() => {
                "use the integer instruction, or convert with `sitofp`".into()
            }
            _ if opcode.is_binary() && scalar.is_float() => {
                "floats have their own instructions, such as `fadd`".into()
            }
            _ if opcode.is_binary() && scalar.is_pointer() => {
                "`load` the value that it points to, or use `getelementptr` for address arithmetic"
                    .into()
            }
            _ => format!("use {wanted}"),
        };
        mismatch(
            Some(at),
            format!(
                "is {}, but `{opcode}` needs {wanted} here",
                self.display(given)
            ),
            help,
        )
    }

    /// A scalar that `accepts` takes, or a vector of them.
    #[inline]
    fn lanes(&self, at: usize, accepts: impl Fn(Type) -> bool, wanted: &str) -> Checked<Type> {
        self.satisfying(at, |ty| accepts(self.module.scalar_type(ty)), wanted)
    }

    #[inline]
    fn value(&self, at: usize, wanted: &str) -> Checked<Type> {
        self.satisfying(at, |ty| is_first_class(self.module, ty), wanted)
    }

    #[inline]
    fn pointer(&self, at: usize) -> Checked<Type> {
        self.satisfying(at, Type::is_pointer, "a pointer")
    }

    /// Returns `void`, as the instructions that branch do.
    #[inline]
    fn labels(&self, positions: impl Iterator<Item = usize>) -> Checked<Type> {
        for at in positions {
            self.exactly(at, Type::LABEL, "a target must be a")?;
        }
        Ok(Type::VOID)
    }

    fn token(&self) -> Checked<Type> {
        self.exactly(0, Type::TOKEN, "a pad is a")
    }

    /// Checks a type that the instruction states, which is no operand's.
    #[inline]
    fn stated(&self, ty: Type, accepts: impl Fn(&Module, Type) -> bool) -> Checked<Type> {
        if accepts(self.module, ty) {
            Ok(ty)
        } else {
            self.unworkable(ty)
        }
    }

    #[cold]
    fn unworkable(&self, ty: Type) -> Checked<Type> {
        let problem = format!(
            "`{}` cannot work on the type {}",
            self.header.opcode,
            self.display(ty)
        );
        mismatch(
            None,
            problem,
            "use the type of a value, such as an integer, a pointer or a struct",
        )
    }

    fn constant(&self, at: usize) -> Option<Constant<'_>> {
        self.module.constant(self.module.value(self.operands[at]))
    }
}

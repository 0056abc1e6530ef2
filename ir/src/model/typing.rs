//! The typing rules of instructions and constants, written once for the parser, the editor and the verifier.
//!
//! A rule here looks at one instruction and the types of its operands. What needs more (sizes, attributes, the CFG) is
//! the verifier's.

use crate::diagnostic::{Code, Diagnostic};
use crate::model::function::Header;
use crate::model::handle::{Raw, Tag};
use crate::model::types::TypeId;
use crate::{Constant, Flags, Module, Opcode, Ordering, RmwOperation, Type, TypeKind, Value};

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
fn fault<T>(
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

/// Whether a value can have this type: it is not `void` or a function type.
#[inline(always)]
pub(crate) fn is_first_class(module: &Module, ty: Type) -> bool {
    ty.is_scalar()
        || ty != Type::VOID && (ty.table_index().is_none() || module.signature(ty).is_none())
}

/// Whether memory can hold this type. It may still have no size, if it contains an opaque struct.
#[inline]
pub(crate) fn is_storable(module: &Module, ty: Type) -> bool {
    is_first_class(module, ty) && !matches!(ty, Type::LABEL | Type::METADATA | Type::TOKEN)
}

/// Whether `ty` is a floating-point type, a vector or nest of arrays of one, or a literal struct of like ones.
pub(crate) fn holds_only_floats(module: &Module, mut ty: Type) -> bool {
    if let TypeKind::Struct {
        fields: [first, rest @ ..],
        ..
    } = module.type_kind(ty)
    {
        return module.struct_name(ty).is_none()
            && rest.iter().all(|field| field == first)
            && module.scalar_type(*first).is_float();
    }
    while let TypeKind::Array { element, .. } = module.type_kind(ty) {
        ty = element;
    }
    module.scalar_type(ty).is_float()
}

/// Why elements of these types do not make a constant of type `ty`, if they do not.
pub(crate) fn aggregate_fault(
    module: &Module,
    ty: Type,
    elements: impl ExactSizeIterator<Item = Type>,
) -> Option<String> {
    let length = match module.type_kind(ty) {
        TypeKind::Struct { fields, .. } => fields.len() as u64,
        TypeKind::Array { length, .. } => length,
        TypeKind::Vector {
            length,
            scalable: false,
            ..
        } => length.into(),
        _ => {
            return Some(format!(
                "a constant of type {} is not a list of elements",
                module.display_type(ty)
            ));
        }
    };
    if length != elements.len() as u64 {
        return Some(format!(
            "{} has {length} elements, but {} are given",
            module.display_type(ty),
            elements.len()
        ));
    }
    let (at, given) = elements
        .enumerate()
        .find(|&(at, given)| module.element_type(ty, at as u64) != Some(given))?;
    let [ty, wanted, given] =
        [ty, module.element_type(ty, at as u64)?, given].map(|ty| module.display_type(ty));
    Some(format!(
        "element {at} of {ty} must be {wanted}, not {given}"
    ))
}

/// Whether these constants, each with its type, make a `ptrauth` of type `ty`: a pointer and a key, then optionally a
/// discriminator and two pointers.
pub(crate) fn are_ptrauth_operands(module: &Module, ty: Type, operands: &[(Value, Type)]) -> bool {
    let fits = |(at, &(operand, given)): (usize, &(Value, Type))| match at {
        0 => given == ty && ty.is_pointer(),
        1 => given == Type::I32 && module.as_int(operand).is_some(),
        2 => given == Type::I64 && module.as_int(operand).is_some(),
        _ => given.is_pointer(),
    };
    (2..=5).contains(&operands.len()) && operands.iter().enumerate().all(fits)
}

/// The cast that a programmer most likely wants between two types.
fn usual_cast(module: &Module, from: Type, to: Type) -> Option<&'static str> {
    (module.vector_shape(from) == module.vector_shape(to)).then_some(())?;
    use TypeKind::{Float, Int, Pointer};
    Some(
        match (
            module.type_kind(module.scalar_type(from)),
            module.type_kind(module.scalar_type(to)),
        ) {
            (Int(from), Int(to)) if from > to => "`trunc`",
            (Int(from), Int(to)) if from < to => "`zext` or `sext`",
            (Float(from), Float(to)) if from.bits() > to.bits() => "`fptrunc`",
            (Float(from), Float(to)) if from.bits() < to.bits() => "`fpext`",
            (Int(_), Float(_)) => "`sitofp` or `uitofp`",
            (Float(_), Int(_)) => "`fptosi` or `fptoui`",
            (Int(_), Pointer(_)) => "`inttoptr`",
            (Pointer(_), Int(_)) => "`ptrtoint`",
            (Pointer(from), Pointer(to)) if from != to => "`addrspacecast`",
            _ => return None,
        },
    )
}

/// How to get a value of type `to` from one of type `from`.
pub(crate) fn conversion_help(module: &Module, from: Type, to: Type) -> String {
    let wanted = module.display_type(to);
    match usual_cast(module, from, to) {
        _ if to == Type::I1 && from.is_int() => {
            "compare it with zero (`icmp ne`) to get an i1".into()
        }
        Some(cast) if from.is_pointer() => {
            format!("`load` the {wanted} that it points to, or convert it with {cast}")
        }
        Some(cast) => format!("convert it to {wanted} with {cast} first"),
        None => format!("use a value of type {wanted}"),
    }
}

/// The type of an instruction's result, or the rule that it breaks.
///
/// `header.ty` is read only where the text states the result: for loads, casts, phis, allocas, `va_arg` and landing pads.
/// There must be as many operands as the opcode has. `returns` is the result type of the enclosing function.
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

struct Rules<'a, F> {
    module: &'a Module,
    header: &'a Header,
    operands: &'a [Raw],
    type_at: F,
}

impl<F: Fn(usize) -> Type> Rules<'_, F> {
    fn show(&self, ty: Type) -> String {
        self.module.display_type(ty)
    }

    /// `role` goes before the wanted type, as in "but *the function returns* i16".
    #[inline(always)]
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
        let problem = format!("is {}, but {role} {}", self.show(given), self.show(wanted));
        fault(
            Some(at),
            problem,
            conversion_help(self.module, given, wanted),
        )
    }

    #[inline(always)]
    fn such(&self, at: usize, accepts: impl Fn(Type) -> bool, wanted: &str) -> Checked<Type> {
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
        fault(
            Some(at),
            format!(
                "is {}, but `{opcode}` needs {wanted} here",
                self.show(given)
            ),
            help,
        )
    }

    /// A scalar that `accepts` takes, or a vector of them.
    #[inline(always)]
    fn lanes(&self, at: usize, accepts: impl Fn(Type) -> bool, wanted: &str) -> Checked<Type> {
        self.such(at, |ty| accepts(self.module.scalar_type(ty)), wanted)
    }

    #[inline(always)]
    fn pointer(&self, at: usize) -> Checked<Type> {
        self.such(at, Type::is_pointer, "a pointer")
    }

    #[inline(always)]
    fn labels(&self, positions: impl Iterator<Item = usize>) -> Checked<Type> {
        for at in positions {
            self.exactly(at, Type::LABEL, "a target must be a")?;
        }
        Ok(Type::VOID)
    }

    fn token(&self) -> Checked<Type> {
        self.exactly(0, Type::TOKEN, "a pad is a")
    }

    #[inline(always)]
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
            self.show(ty)
        );
        fault(
            None,
            problem,
            "use the type of a value, such as an integer, a pointer or a struct",
        )
    }

    #[inline(always)]
    fn result(&self, returns: Type) -> Checked<Type> {
        let module = self.module;
        let count = self.operands.len();
        let stated = self.module.ty(self.header.ty);
        let is_value = |ty| is_first_class(module, ty);
        let ty = match self.header.opcode {
            Opcode::Load => {
                self.pointer(0)?;
                self.stated(stated, is_first_class)?
            }
            Opcode::Store => {
                self.such(0, is_value, "a value")?;
                self.pointer(1)?;
                Type::VOID
            }
            Opcode::Alloca => {
                self.stated(module.ty(TypeId(self.header.detail)), is_storable)?;
                self.such(0, Type::is_int, "an integer count")
                    .map(|_| stated)?
            }
            Opcode::GetElementPtr => self.gep()?,
            Opcode::Call | Opcode::Invoke | Opcode::CallBr => self.call()?,
            Opcode::Br if count == 1 => self.labels(0..1)?,
            Opcode::Br => self
                .exactly(0, Type::I1, "a condition must be")
                .and_then(|_| self.labels(1..3))?,
            Opcode::Ret => self.ret(returns)?,
            Opcode::Phi => {
                for at in (0..count).step_by(2) {
                    self.exactly(at, stated, "the phi is")?;
                    self.labels(at + 1..at + 2)?;
                }
                self.stated(stated, is_first_class)?
            }
            Opcode::ICmp | Opcode::FCmp => self.compare()?,
            opcode if opcode.is_float_binary() => self.exactly(
                1,
                self.lanes(0, Type::is_float, "a floating-point value")?,
                "the other operand is",
            )?,
            opcode if opcode.is_binary() => self.exactly(
                1,
                self.lanes(0, Type::is_int, "an integer")?,
                "the other operand is",
            )?,
            opcode if opcode.is_cast() => self.cast(stated)?,
            _ => self.rare(stated)?,
        };
        if self.header.modes != 0 && !self.header.opcode.is_call() {
            self.orderings()?;
        }
        if self.header.flags.intersects(Flags::PUBLIC) {
            self.flags(ty)?;
        }
        Ok(ty)
    }

    #[inline(never)]
    fn rare(&self, stated: Type) -> Checked<Type> {
        let module = self.module;
        let count = self.operands.len();
        let is_value = |ty| is_first_class(module, ty);
        let vector = |at| self.such(at, |ty| module.vector_shape(ty).is_some(), "a vector");
        let index = |at| self.such(at, Type::is_int, "an integer index");
        match self.header.opcode {
            Opcode::Switch => {
                let ty = self.such(0, Type::is_int, "an integer")?;
                for at in (2..count).step_by(2) {
                    self.exactly(at, ty, "the switch is on")?;
                    if !matches!(
                        self.constant(at),
                        Some(Constant::Int(_) | Constant::WideInt(_))
                    ) {
                        return fault(
                            Some(at),
                            "is not an integer constant, as a case must be",
                            "test it with `icmp` and `br`",
                        );
                    }
                }
                self.labels((1..count).step_by(2))
            }
            Opcode::IndirectBr => self.pointer(0).and_then(|_| self.labels(1..count)),
            Opcode::Resume => self.such(0, is_value, "a value").map(|_| Type::VOID),
            Opcode::CatchRet | Opcode::CleanupRet => {
                self.token().and_then(|_| self.labels(1..count))
            }
            Opcode::CatchSwitch => self.labels(1..count).and_then(|_| self.token()),
            Opcode::CatchPad | Opcode::CleanupPad => self.token(),
            Opcode::LandingPad => match (0..count).find(|&at| self.constant(at).is_none()) {
                Some(at) => fault(
                    Some(at),
                    "is not a constant, as a clause must be",
                    "name a type-info global, or `null`",
                ),
                None => self.stated(stated, is_first_class),
            },
            Opcode::FNeg => self.lanes(0, Type::is_float, "a floating-point value"),
            Opcode::Freeze => self.such(0, is_value, "a value"),
            Opcode::VaArg => self
                .such(0, is_value, "a pointer")
                .and_then(|_| self.stated(stated, is_first_class)),
            Opcode::Select => {
                let ty = self.exactly(
                    2,
                    self.such(1, |ty| is_value(ty) && ty != Type::TOKEN, "a value")?,
                    "the other arm is",
                )?;
                let shape = module
                    .vector_shape((self.type_at)(0))
                    .and(module.vector_shape(ty));
                self.exactly(0, module.shaped(Type::I1, shape), "the condition must be")
                    .map(|_| ty)
            }
            Opcode::ExtractElement => {
                vector(0).and_then(|ty| index(1).map(|_| module.scalar_type(ty)))
            }
            Opcode::InsertElement => {
                let ty = vector(0)?;
                self.exactly(1, module.scalar_type(ty), "the vector holds")
                    .and_then(|_| index(2))
                    .map(|_| ty)
            }
            Opcode::ShuffleVector => {
                self.shuffle(self.exactly(1, vector(0)?, "the other vector is")?)
            }
            Opcode::ExtractValue => self.member(),
            Opcode::InsertValue => self
                .exactly(1, self.member()?, "that member is")
                .map(|_| (self.type_at)(0)),
            Opcode::CmpXchg => {
                self.pointer(0)?;
                let ty = self.such(
                    1,
                    |ty| ty.is_int() || ty.is_pointer(),
                    "an integer or a pointer",
                )?;
                self.exactly(2, ty, "the expected value is")?;
                Ok(module.intern_type(TypeKind::Struct {
                    fields: &[ty, Type::I1],
                    packed: false,
                }))
            }
            Opcode::AtomicRmw => {
                self.pointer(0)?;
                let is_fixed = |ty| {
                    module
                        .vector_shape(ty)
                        .is_none_or(|(_, scalable)| !scalable)
                };
                let by_lane = self.header.flags.contains(Flags::ELEMENTWISE);
                let lane = |ty| if by_lane { module.scalar_type(ty) } else { ty };
                match self.header.rmw_operation() {
                    RmwOperation::Xchg => {
                        self.such(1, |ty| lane(ty).is_scalar(), "an integer, float or pointer")
                    }
                    operation if operation.is_float() => self.such(
                        1,
                        |ty| module.scalar_type(ty).is_float() && is_fixed(ty),
                        "a floating-point value",
                    ),
                    _ => self.such(1, |ty| lane(ty).is_int(), "an integer"),
                }
            }
            _ => Ok(Type::VOID),
        }
    }

    fn constant(&self, at: usize) -> Option<Constant<'_>> {
        self.module.constant(self.module.value(self.operands[at]))
    }

    #[inline]
    fn ret(&self, returns: Type) -> Checked<Type> {
        match self.operands {
            [] if returns != Type::VOID => {
                let returns = self.show(returns);
                fault(
                    None,
                    format!("`ret void` stands in a function that returns {returns}"),
                    format!("return a value of type {returns}"),
                )
            }
            [] => Ok(Type::VOID),
            _ if returns == Type::VOID => fault(
                Some(0),
                "is returned, but the function returns void",
                "write `ret void`, or change the function's return type",
            ),
            _ => self
                .exactly(0, returns, "the function returns")
                .map(|_| Type::VOID)
                .map_err(|mut mismatch| {
                    mismatch.help += ", or change the function's return type";
                    mismatch
                }),
        }
    }

    #[inline]
    fn compare(&self) -> Checked<Type> {
        let opcode = self.header.opcode;
        let predicate = self.header.predicate();
        let ty = match opcode {
            Opcode::ICmp => self.lanes(
                0,
                |ty| ty.is_int() || ty.is_pointer(),
                "an integer or a pointer",
            )?,
            _ => self.lanes(0, Type::is_float, "a floating-point value")?,
        };
        self.exactly(1, ty, "the other operand is")?;
        if !predicate.suits(opcode) {
            let example = if opcode == Opcode::ICmp {
                "`eq`, `slt` or `ult`"
            } else {
                "`oeq`, `olt` or `une`"
            };
            return fault(
                None,
                format!("`{predicate}` is not a predicate of `{opcode}`"),
                format!("use one such as {example}"),
            );
        }
        Ok(self.module.shaped(Type::I1, self.module.vector_shape(ty)))
    }

    fn cast(&self, to: Type) -> Checked<Type> {
        use TypeKind::{Float, Int, Pointer};
        let module = self.module;
        let opcode = self.header.opcode;
        let from = (self.type_at)(0);
        let same_shape = module.vector_shape(from) == module.vector_shape(to);
        let lanes = (
            module.type_kind(module.scalar_type(from)),
            module.type_kind(module.scalar_type(to)),
        );
        let valid = match (opcode, lanes) {
            (Opcode::BitCast, _) => self.can_bitcast(from, to),
            _ if !same_shape => false,
            (Opcode::Trunc, (Int(from), Int(to))) => from > to,
            (Opcode::ZExt | Opcode::SExt, (Int(from), Int(to))) => from < to,
            (Opcode::FPTrunc, (Float(from), Float(to))) => from.bits() > to.bits(),
            (Opcode::FPExt, (Float(from), Float(to))) => from.bits() < to.bits(),
            (Opcode::AddrSpaceCast, (Pointer(from), Pointer(to))) => from != to,
            (Opcode::PtrToAddr, (Pointer(space), Int(bits))) => {
                bits == module.layout.index_bits(space)
            }
            (Opcode::FPToUI | Opcode::FPToSI, (Float(_), Int(_)))
            | (Opcode::UIToFP | Opcode::SIToFP, (Int(_), Float(_)))
            | (Opcode::PtrToInt, (Pointer(_), Int(_)))
            | (Opcode::IntToPtr, (Int(_), Pointer(_))) => true,
            _ => false,
        };
        if valid {
            return Ok(to);
        }
        let help = match usual_cast(module, from, to) {
            _ if from == to => "it has that type already, so leave the cast out".into(),
            Some(cast) => format!("use {cast}"),
            None => "no one cast does this; convert in steps, or go through memory".into(),
        };
        fault(
            Some(0),
            format!(
                "is {}, which `{opcode}` cannot convert to {}",
                self.show(from),
                self.show(to)
            ),
            help,
        )
    }

    fn can_bitcast(&self, from: Type, to: Type) -> bool {
        let module = self.module;
        let [(from_lane, from_shape), (to_lane, to_shape)] = [from, to].map(|ty| {
            (
                module.scalar_type(ty),
                module.vector_shape(ty).unwrap_or((1, false)),
            )
        });
        let has_bytes = from_lane.byte_bits().or(to_lane.byte_bits()).is_some();
        if (from_lane.is_pointer() || to_lane.is_pointer()) && !has_bytes {
            return from_lane == to_lane && from_shape == to_shape;
        }
        let size = |lane: Type, (length, scalable): (u32, bool)| {
            let bits = match module.type_kind(lane) {
                TypeKind::Int(bits) | TypeKind::Byte(bits) => bits,
                TypeKind::Float(kind) => kind.bits(),
                TypeKind::Pointer(space) => module.layout.pointer_bits(space),
                TypeKind::X86Mmx => 64,
                TypeKind::X86Amx => 8192,
                _ => return None,
            };
            Some((u64::from(bits) * u64::from(length), scalable))
        };
        match (size(from_lane, from_shape), size(to_lane, to_shape)) {
            // LLVM compares sizes in registers, and has none for the remaining types that are not aggregates.
            (None, None) => [from, to].iter().all(|&ty| {
                matches!(
                    module.type_kind(module.scalar_type(ty)),
                    TypeKind::Target { .. } | TypeKind::Token
                )
            }),
            (from, to) => from == to,
        }
    }

    #[inline]
    fn gep(&self) -> Checked<Type> {
        let module = self.module;
        let base = self.lanes(0, Type::is_pointer, "a pointer")?;
        let mut shape = module.vector_shape(base);
        let mut current = module.ty(TypeId(self.header.detail));
        self.stated(current, |module, ty| {
            self.operands.len() == 1 || is_storable(module, ty)
        })?;
        for at in 1..self.operands.len() {
            let index = self.lanes(at, Type::is_int, "an integer index")?;
            if let Some(own) = module.vector_shape(index)
                && *shape.get_or_insert(own) != own
            {
                return fault(
                    Some(at),
                    "has another length than the other vectors",
                    "give all vector operands one length",
                );
            }
            if at > 1 {
                current = match module.type_kind(current) {
                    TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => element,
                    TypeKind::Struct { fields, .. } => self.field(at, current, fields)?,
                    _ => return self.too_deep(at, current),
                };
            }
        }
        Ok(module.shaped(module.scalar_type(base), shape))
    }

    #[cold]
    fn too_deep(&self, at: usize, current: Type) -> Checked<Type> {
        let help = match self.module.type_kind(current) {
            TypeKind::Pointer(_) => {
                "`getelementptr` never reads memory: `load` the pointer, then index that"
            }
            TypeKind::Opaque => "give the struct its fields before indexing it",
            _ => "drop this index, or name the array or struct as the source type",
        };
        fault(
            Some(at),
            format!("indexes into {}, which has no elements", self.show(current)),
            help,
        )
    }

    #[inline]
    fn field(&self, at: usize, parent: Type, fields: &[Type]) -> Checked<Type> {
        let module = self.module;
        let raw = self.operands[at];
        let ty = (self.type_at)(at);
        let number = match raw.tag() {
            Tag::SmallInt => Some(raw.small_int().1),
            _ if module
                .vector_shape(ty)
                .is_some_and(|(_, scalable)| scalable) =>
            {
                None
            }
            _ => match self.constant(at) {
                Some(Constant::Int(number)) => Some(number),
                Some(Constant::Zero) => Some(0),
                Some(Constant::Splat(lane)) => module.as_int(lane),
                Some(Constant::Aggregate([lane, rest @ ..]))
                    if rest.iter().all(|other| other == lane) =>
                {
                    module.as_int(*lane)
                }
                _ => None,
            },
        };
        let Some(number) = number.filter(|_| module.scalar_type(ty) == Type::I32) else {
            let problem = format!(
                "picks a field of {}, so it must be an i32 constant",
                self.show(parent)
            );
            return fault(
                Some(at),
                problem,
                "write the field's number as in `i32 1`; only arrays take other indices",
            );
        };
        match fields.get(number as usize) {
            Some(&field) => Ok(field),
            None => {
                let problem = format!(
                    "is no field of {}, which has {}",
                    self.show(parent),
                    fields.len()
                );
                fault(
                    Some(at),
                    problem,
                    "fields count from 0, after a first index that steps over whole structs",
                )
            }
        }
    }

    fn member(&self) -> Checked<Type> {
        let module = self.module;
        let indices = &self.module.index_lists[self.header.detail];
        if indices.is_empty() {
            return fault(
                None,
                "no index is given",
                "name the member, counting from 0",
            );
        }
        indices.iter().try_fold((self.type_at)(0), |current, &index| {
            match module.element_type(current, index.into()).filter(|_| module.vector_shape(current).is_none()) {
                Some(member) => Ok(member),
                None => fault(
                    Some(0),
                    format!("has no member {index} in {}", self.show(current)),
                    "members of structs and arrays count from 0; a vector takes `extractelement` and `insertelement`",
                ),
            }
        })
    }

    fn shuffle(&self, input: Type) -> Checked<Type> {
        let module = self.module;
        let mask = (self.type_at)(2);
        let (length, scalable) = module.vector_shape(input).unwrap_or_default();
        let lane_fits = |lane| match module.constant(lane) {
            Some(Constant::Int(0) | Constant::Undef | Constant::Poison) => true,
            Some(Constant::Int(index)) => !scalable && (0..2 * i64::from(length)).contains(&index),
            _ => false,
        };
        let fits = match self.constant(2) {
            Some(Constant::Zero | Constant::Undef | Constant::Poison) => true,
            Some(Constant::Splat(lane)) => lane_fits(lane),
            Some(Constant::Aggregate(lanes)) => lanes.iter().all(|&lane| lane_fits(lane)),
            _ => false,
        };
        match module.vector_shape(mask) {
            Some(shape) if fits && shape.1 == scalable && module.scalar_type(mask) == Type::I32 => {
                Ok(module.shaped(module.scalar_type(input), Some(shape)))
            }
            _ => {
                let help = format!(
                    "use a constant vector of i32 with lanes below {}, or poison",
                    2 * u64::from(length)
                );
                fault(Some(2), "is not a valid mask", help)
            }
        }
    }

    #[inline]
    fn call(&self) -> Checked<Type> {
        let site = &self.module.call_sites[self.header.detail];
        let Some((result, parameters, variadic)) = self.module.signature(site.function_type) else {
            let problem = format!("{} is not a function type", self.show(site.function_type));
            return fault(
                None,
                problem,
                "give the callee's type, with its result and parameters",
            );
        };
        self.pointer(0)?;
        let given = site.argument_count as usize;
        let wanted = parameters.len();
        if given < wanted || given > wanted && !variadic {
            let ty = self.show(site.function_type);
            let least = if variadic { "at least " } else { "" };
            let problem = format!(
                "is called with {given} arguments, but its type {ty} takes {least}{wanted}"
            );
            return fault(Some(0), problem, "pass one argument for each parameter");
        }
        for at in 1..site.first_target() {
            match parameters.get(at - 1).filter(|_| at <= given) {
                Some(&parameter) if parameter != Type::METADATA => {
                    self.exactly(at, parameter, "the parameter is")?
                }
                _ => self.such(at, |ty| ty != Type::VOID, "a value")?,
            };
        }
        self.labels(site.first_target()..self.operands.len())
            .map(|_| result)
    }

    fn orderings(&self) -> Checked<()> {
        use Ordering::*;
        let opcode = self.header.opcode;
        let failure = self.header.failure_ordering();
        let refused: &[Ordering] = match opcode {
            Opcode::Load => &[Release, AcquireRelease],
            Opcode::Store => &[Acquire, AcquireRelease],
            Opcode::Fence => &[Unordered, Monotonic],
            _ => &[Unordered],
        };
        let help = "`seq_cst` is allowed everywhere";
        if let Some(ordering) = self
            .header
            .ordering()
            .filter(|ordering| refused.contains(ordering))
        {
            return fault(
                None,
                format!("`{opcode}` cannot have the ordering `{ordering}`"),
                help,
            );
        }
        if let Some(ordering @ (Unordered | Release | AcquireRelease)) = failure {
            return fault(
                None,
                format!("a `cmpxchg` that fails only reads, so it cannot be `{ordering}`"),
                help,
            );
        }
        if matches!(opcode, Opcode::Load | Opcode::Store) && self.header.align().is_none() {
            return fault(
                None,
                format!("an atomic `{opcode}` must state its alignment"),
                "add `, align N`",
            );
        }
        Ok(())
    }

    #[inline]
    fn flags(&self, result: Type) -> Checked<()> {
        let opcode = self.header.opcode;
        let flags = self.header.flags & Flags::PUBLIC;
        let extra = flags - opcode.allowed_flags();
        if !extra.is_empty() {
            return fault(
                None,
                format!("`{opcode}` cannot be `{extra}`"),
                "leave the flag out",
            );
        }
        if flags.intersects(Flags::FAST)
            && opcode != Opcode::FCmp
            && !holds_only_floats(self.module, result)
        {
            let problem = format!(
                "`{}` is for floating-point results, not {}",
                flags & Flags::FAST,
                self.show(result)
            );
            return fault(None, problem, "leave the fast-math flags out");
        }
        Ok(())
    }
}

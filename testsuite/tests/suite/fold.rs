//! `Function::fold`: chosen cases, and agreement with LLVM on random ones.

use std::process::Command;

use fastrand::Rng;
use irpipe::{Constant, Function, Map, Module, Value};

use crate::support::run;

/// Folds each instruction in turn, and returns the constant that the function returns.
fn fold_body(f: &Function) -> Option<Value> {
    let mut known = Map::<Value, Value>::default();
    for inst in f.instructions() {
        let operands: Vec<_> = f
            .operands(inst)
            .map(|operand| known.get(&operand).copied().unwrap_or(operand))
            .collect();
        if f.opcode(inst).is_terminator() {
            return Some(operands[0]);
        }
        known.insert(inst.into(), f.fold(inst, &operands)?);
    }
    None
}

const GLOBALS: &str = "
@a = global [4 x i32] zeroinitializer
@b = global i32 0
@weak = extern_weak global i32
@merged = unnamed_addr constant i32 0
";

/// Each line is the type of the result, the instruction, and the constant, or `-` where it must not be folded.
const CASES: &str = "
i8 | add i8 127, 1 | -128
i8 | add nsw i8 127, 1 | poison
i8 | udiv i8 1, 0 | poison
i8 | and i8 undef, 5 | 0
i200 | shl i200 1, 130 | 1361129467683753853853498429727072845824
i1 | icmp samesign ult i8 1, -1 | poison
float | fdiv float 1.0, 4.0 | 2.500000e-01
float | fdiv ninf float 1.0, 0.0 | poison
i1 | call i1 @llvm.fptosi.sat.i1.f32(float 1.0) | false
double | call double @llvm.sin.f64(double 1.0) | -
double | call double @llvm.floor.f64(double 1.5) strictfp | -
{ i8, i1 } | call { i8, i1 } @llvm.uadd.with.overflow.i8(i8 200, i8 100) | { i8 44, i1 true }
<2 x i8> | udiv <2 x i8> <i8 8, i8 8>, <i8 2, i8 poison> | <i8 4, i8 poison>
<vscale x 2 x i8> | add <vscale x 2 x i8> splat (i8 1), splat (i8 2) | splat (i8 3)
i8 | extractelement <vscale x 2 x i8> splat (i8 1), i32 5 | -
i16 | bitcast <2 x i8> <i8 1, i8 2> to i16 | 513
{ i8, [2 x i8] } | insertvalue { i8, [2 x i8] } zeroinitializer, i8 7, 1, 1 | { i8 0, [2 x i8] c\"\\00\\07\" }
i8 | extractvalue [1000000 x i8] zeroinitializer, 99999 | 0
<2 x i8> | freeze <2 x i8> <i8 1, i8 poison> | <i8 1, i8 0>
ptr | freeze ptr getelementptr inbounds (i8, ptr @b, i64 100) | -
ptr | getelementptr inbounds [4 x i32], ptr @a, i64 0, i32 2 | getelementptr inbounds (i8, ptr @a, i64 8)
ptr | getelementptr i32, ptr getelementptr (i8, ptr @a, i64 8), i32 -2 | @a
i64 | ptrtoint ptr getelementptr ({ i8, i32 }, ptr null, i64 0, i32 1) to i64 | 4
ptr | inttoptr i32 0 to ptr | null
i1 | icmp eq ptr @a, null | false
i1 | icmp eq ptr @weak, null | -
i1 | icmp ne ptr @a, @b | true
i1 | icmp eq ptr @b, @merged | -
i1 | icmp eq ptr getelementptr inbounds (i8, ptr @a, i64 16), @b | -
i1 | icmp ult ptr @a, @b | -
i32 | load i32, ptr @merged | -
";

#[test]
fn chosen_operations() {
    for case in CASES.trim().lines() {
        let [ty, code, expected] = case.split(" | ").collect::<Vec<_>>()[..] else {
            panic!("{case}")
        };
        let module: Module =
            format!("{GLOBALS}define {ty} @f() {{\n %r = {code}\n ret {ty} %r\n}}")
                .parse()
                .unwrap();
        let f = module.functions().next().unwrap();
        assert_eq!(
            fold_body(&f).map_or("-".into(), |value| f.display(value)),
            expected,
            "{code}"
        );
    }
}

#[test]
fn what_the_function_or_the_caller_rules_out_is_not_folded() {
    let text = r#"define double @f(double %x) "denormal-fp-math"="preserve-sign" {
        %r = fadd double %x, 0.0
        ret double %r
    }"#;
    let module: Module = text.parse().unwrap();
    let f = module.functions().next().unwrap();
    let add = f.instructions().next().unwrap();
    let with_x = |x| f.fold(add, &[x, f.operand(add, 1)]);
    let number = |value| f.float(irpipe::Type::DOUBLE, value);
    assert_eq!(with_x(number(1.0)), Some(number(1.0)));
    assert_eq!(with_x(number(1e-310)), None);
    assert_eq!(with_x(f.argument(0)), None);
    assert_eq!(with_x(f.bool(true)), None);
    assert_eq!(f.fold(add, &[]), None);
}

const WIDTHS: [u32; 12] = [1, 2, 7, 8, 16, 32, 33, 64, 65, 127, 128, 200];
const FORMATS: [(&str, u32); 7] = [
    ("half", 16),
    ("bfloat", 16),
    ("float", 32),
    ("double", 64),
    ("x86_fp80", 80),
    ("fp128", 128),
    ("ppc_fp128", 128),
];

/// One random function, which returns `%r`.
struct Case {
    ty: String,
    code: String,
    /// The same computation for LLVM, whose folder ignores flags. Here their promises are spelt out.
    reference: Option<String>,
}

struct Generator {
    random: Rng,
    /// Spells floats. It has a global for each format, under that name.
    module: Module,
    /// The length of this case's vectors, if it has any.
    lanes: Option<usize>,
    /// Whether this case's operands may be `undef` or `poison`.
    has_holes: bool,
}

impl Generator {
    fn pick<'a>(&mut self, words: &'a str) -> &'a str {
        self.random
            .choice(words.split(' ').collect::<Vec<_>>())
            .unwrap()
    }

    fn width(&mut self) -> u32 {
        self.random.choice(WIDTHS).unwrap()
    }

    fn shaped(&self, scalar: &str) -> String {
        self.lanes
            .map_or(scalar.into(), |lanes| format!("<{lanes} x {scalar}>"))
    }

    fn integer(&mut self, bits: u32) -> String {
        let top = 1u128 << (bits.min(128) - 1);
        let mask = top - 1 + top;
        match self.random.u8(..8) {
            0..3 => (self.random.u128(..10) & mask).to_string(),
            3 => "-1".into(),
            4 => ((top - self.random.u128(..2)) & mask).to_string(),
            5 if bits > 128 => {
                format!("u0x{:x}{:032x}", self.random.u64(1..), self.random.u128(..))
            }
            _ => ((self.random.u128(..) & mask) >> self.random.u32(..bits.min(128))).to_string(),
        }
    }

    fn float(&mut self, ty: &str) -> String {
        let edges = [
            0.0,
            1.0,
            0.5,
            2.5,
            0.1,
            255.5,
            2147483648.0,
            1e19,
            1e-6,
            1e-40,
            1e-310,
            1e300,
            f64::INFINITY,
            f64::NAN,
        ];
        let magnitude = match self.random.u8(..3) {
            0 => self.random.choice(edges).unwrap(),
            _ => self.random.f64() * 2f64.powi(self.random.i32(-10..70)),
        };
        let module = &self.module;
        let ty = module.global(module.find_global(ty).unwrap()).value_type();
        module.display(module.float(
            ty,
            if self.random.bool() {
                magnitude
            } else {
                -magnitude
            },
        ))
    }

    fn number(&mut self, ty: &str) -> String {
        match ty.strip_prefix('i') {
            Some(bits) => self.integer(bits.parse().unwrap()),
            None => self.float(ty),
        }
    }

    fn scalar(&mut self, ty: &str) -> String {
        if self.has_holes && self.random.u8(..3) == 0 {
            self.pick("undef poison").into()
        } else {
            self.number(ty)
        }
    }

    /// A constant of this case's shape, without its type.
    fn operand(&mut self, ty: &str) -> String {
        let Some(lanes) = self.lanes else {
            return self.scalar(ty);
        };
        // One lane is always a number, since LLVM has other picks for a vector that is `undef` as a whole.
        let mut all = vec![format!("{ty} {}", self.number(ty))];
        all.extend((1..lanes).map(|_| format!("{ty} {}", self.scalar(ty))));
        format!("<{}>", all.join(", "))
    }

    fn typed(&mut self, ty: &str) -> String {
        format!("{} {}", self.shaped(ty), self.operand(ty))
    }

    fn plain(&self, result: &str, code: String) -> Case {
        Case {
            ty: self.shaped(result),
            code: format!("%r = {code}"),
            reference: None,
        }
    }

    fn binary(&mut self, operations: &str, ty: &str, result: &str) -> Case {
        let code = format!(
            "{} {}, {}",
            self.pick(operations).replace('_', " "),
            self.typed(ty),
            self.operand(ty)
        );
        self.plain(result, code)
    }

    /// An operation with a flag. The reference computes `%bad`, which says whether the promise is broken.
    fn flagged(&mut self, bits: u32) -> Case {
        self.has_holes = false;
        self.lanes = None;
        let ty = format!("i{bits}");
        let [a, b] = [self.integer(bits), self.integer(bits)];
        let wide = format!("i{}", 2 * bits + 1);
        let choice = self.pick("add_nsw add_nuw sub_nsw sub_nuw mul_nsw mul_nuw shl_nsw shl_nuw lshr_exact ashr_exact udiv_exact sdiv_exact or_disjoint");
        let (operation, flag) = choice.split_once('_').unwrap();
        let extend = if flag == "nsw" { "sext" } else { "zext" };
        let bad = match operation {
            "or" => format!("%both = and {ty} {a}, {b}\n%bad = icmp ne {ty} %both, 0"),
            "shl" | "lshr" | "ashr" | "udiv" | "sdiv" => {
                let inverse = match (operation, flag) {
                    ("shl", "nsw") => "ashr",
                    ("shl", _) => "lshr",
                    ("lshr" | "ashr", _) => "shl",
                    _ => "mul",
                };
                format!("%back = {inverse} {ty} %plain, {b}\n%bad = icmp ne {ty} %back, {a}")
            }
            _ => format!(
                "%a = {extend} {ty} {a} to {wide}\n%b = {extend} {ty} {b} to {wide}\n%exact = {operation} {wide} %a, %b
                 %got = {extend} {ty} %plain to {wide}\n%bad = icmp ne {wide} %exact, %got"
            ),
        };
        let reference = format!(
            "%plain = {operation} {ty} {a}, {b}\n{bad}\n%r = select i1 %bad, {ty} poison, {ty} %plain"
        );
        Case {
            reference: Some(reference),
            ..self.plain(&ty, format!("{operation} {flag} {ty} {a}, {b}"))
        }
    }

    fn cast(&mut self, opcode: &str, from: &str, to: &str) -> Case {
        let code = format!("{opcode} {} to {}", self.typed(from), self.shaped(to));
        self.plain(to, code)
    }

    fn some_cast(&mut self, bits: u32, (float, float_bits): (&str, u32)) -> Case {
        let integer = format!("i{bits}");
        let wider = format!("i{}", bits + self.width());
        let (other, other_bits) = self.random.choice(FORMATS).unwrap();
        match self.pick("trunc zext sext fptosi fptoui sitofp uitofp resize bitcast regroup") {
            "trunc" => self.cast("trunc", &wider, &integer),
            opcode @ ("zext" | "sext") => self.cast(opcode, &integer, &wider),
            opcode @ ("fptosi" | "fptoui") => self.cast(opcode, float, &integer),
            opcode @ ("sitofp" | "uitofp") => self.cast(opcode, &integer, float),
            "resize" if other_bits < float_bits => self.cast("fptrunc", float, other),
            "resize" if other_bits > float_bits => self.cast("fpext", float, other),
            "regroup" => {
                let ty = format!("<{} x i1>", bits as usize * self.lanes.unwrap_or(1));
                Case {
                    code: format!("%r = bitcast {} to {ty}", self.typed(&integer)),
                    ty,
                    reference: None,
                }
            }
            _ => self.cast("bitcast", float, &format!("i{float_bits}")),
        }
    }

    /// A call of one of these intrinsics. Each is written `name:arity`, with a `+` if a literal `i1` follows.
    fn intrinsic(&mut self, choices: &str, ty: &str, result: &str) -> Case {
        let (name, arity) = self.pick(choices).split_once(':').unwrap();
        let count = arity.trim_end_matches('+').parse().unwrap();
        let mut arguments: Vec<_> = (0..count).map(|_| self.typed(ty)).collect();
        arguments.extend(
            arity
                .ends_with('+')
                .then(|| format!("i1 {}", self.random.bool())),
        );
        let result = match name {
            _ if name.ends_with("overflow") => {
                format!("{{ {}, {} }}", self.shaped(ty), self.shaped("i1"))
            }
            _ if name.starts_with("vector") => result.into(),
            _ => self.shaped(result),
        };
        let mangle = |ty: &str| {
            let scalar = match ty {
                "half" => "f16",
                "bfloat" => "bf16",
                "float" => "f32",
                "double" => "f64",
                "x86_fp80" => "f80",
                "fp128" => "f128",
                "ppc_fp128" => "ppcf128",
                integer => integer,
            };
            self.lanes
                .map_or(format!(".{scalar}"), |lanes| format!(".v{lanes}{scalar}"))
        };
        let prefix = if name.ends_with("cmp") || name.starts_with("fpto") {
            mangle("i33")
        } else {
            String::new()
        };
        let code = format!(
            "%r = call {result} @llvm.{name}{prefix}{}({})",
            mangle(ty),
            arguments.join(", ")
        );
        Case {
            ty: result,
            code,
            reference: None,
        }
    }

    fn on_elements(&mut self, ty: &str) -> Case {
        self.lanes = Some(3);
        let vector = self.typed(ty);
        let scalar = format!("{ty} {}", self.scalar(ty));
        let index = self.random.u8(..4);
        let pair = format!("{{ {}, {ty} }}", self.shaped(ty));
        let (result, code) = match self.random.u8(..5) {
            0 => (ty.into(), format!("extractelement {vector}, i8 {index}")),
            1 => (
                self.shaped(ty),
                format!("insertelement {vector}, {scalar}, i8 {index}"),
            ),
            2 => {
                let mask = format!(
                    "<3 x i32> <i32 {index}, i32 poison, i32 {}>",
                    self.random.u8(..6)
                );
                (
                    self.shaped(ty),
                    format!("shufflevector {vector}, {}, {mask}", self.typed(ty)),
                )
            }
            3 => (
                ty.into(),
                format!("extractvalue {pair} {{ {vector}, {scalar} }}, 1"),
            ),
            _ => (
                pair.clone(),
                format!(
                    "insertvalue {pair} {}, {scalar}, 1",
                    self.pick("undef poison zeroinitializer")
                ),
            ),
        };
        Case {
            ty: result,
            code: format!("%r = {code}"),
            reference: None,
        }
    }

    fn case(&mut self) -> Case {
        self.lanes = (self.random.u8(..5) == 0).then_some(2);
        self.has_holes = self.random.u8(..10) == 0;
        let bits = self.width();
        let integer = &format!("i{bits}");
        let format = self.random.choice(FORMATS).unwrap();
        let (float, _) = format;
        match self.random.u8(..20) {
            // In `i1`, -1 divided by -1 overflows, which LLVM does not notice.
0..5 if bits == 1 => self.binary("add sub mul udiv urem shl lshr ashr and or xor", integer, integer),
0..3 => self.binary("add sub mul udiv sdiv urem srem shl lshr ashr and or xor", integer, integer),
            3..5 => self.flagged(bits),
            5 => self.binary("icmp_eq icmp_ne icmp_ugt icmp_uge icmp_ult icmp_ule icmp_sgt icmp_sge icmp_slt icmp_sle", integer, "i1"),
            6..8 => self.binary("fadd fsub fmul fdiv frem", float, float),
            8 => self.binary("fcmp_oeq fcmp_ogt fcmp_oge fcmp_olt fcmp_ole fcmp_one fcmp_ord fcmp_ueq fcmp_ugt fcmp_uge fcmp_ult fcmp_ule fcmp_une fcmp_uno", float, "i1"),
            9..12 => self.some_cast(bits, format),
            12 => self.on_elements(if bits.is_multiple_of(2) { integer } else { float }),
            13 => {
                let code = match self.random.bool() {
                    true => format!("select {}, {}, {}", self.typed("i1"), self.typed(float), self.typed(float)),
                    false => format!("fneg {}", self.typed(float)),
                };
                self.plain(float, code)
            }
            14..16 => self.intrinsic(INTEGER_INTRINSICS, integer, integer),
            16 if self.lanes.is_some() => self.intrinsic(REDUCTIONS, integer, integer),
            16 if bits.is_multiple_of(16) => self.intrinsic("bswap:1", integer, integer),
            16 => self.intrinsic("scmp:2 ucmp:2", integer, "i33"),
            17 => self.intrinsic("fptosi.sat:1 fptoui.sat:1", float, "i33"),
            _ => self.intrinsic(FLOAT_INTRINSICS, float, float),
        }
    }
}

const INTEGER_INTRINSICS: &str = "abs:1+ ctlz:1+ cttz:1+ ctpop:1 bitreverse:1 fshl:3 fshr:3 smin:2 smax:2 umin:2 umax:2 \
    sadd.sat:2 uadd.sat:2 ssub.sat:2 usub.sat:2 sadd.with.overflow:2 uadd.with.overflow:2 ssub.with.overflow:2 \
    usub.with.overflow:2 smul.with.overflow:2 umul.with.overflow:2";
const REDUCTIONS: &str = "vector.reduce.add:1 vector.reduce.mul:1 vector.reduce.and:1 vector.reduce.or:1 \
    vector.reduce.xor:1 vector.reduce.smin:1 vector.reduce.smax:1 vector.reduce.umin:1 vector.reduce.umax:1";
const FLOAT_INTRINSICS: &str = "fabs:1 copysign:2 fma:3 fmuladd:3 floor:1 ceil:1 trunc:1 round:1 roundeven:1 rint:1 \
    minnum:2 maxnum:2 minimum:2 maximum:2 minimumnum:2 maximumnum:2 sqrt:1";

/// The scalars of a constant as text, whatever its spelling. LLVM leaves the bits of a NaN open.
fn scalars(module: &Module, value: Value, out: &mut Vec<String>) {
    use irpipe::TypeKind;
    let ty = module.type_of(value);
    let members = match module.type_kind(ty) {
        TypeKind::Vector {
            element, length, ..
        } => vec![element; length as usize],
        TypeKind::Struct { fields, .. } => fields.to_vec(),
        _ if module.as_float(value).is_some_and(f64::is_nan) => return out.push("nan".into()),
        // The second half of a `ppc_fp128` may be either zero, for the same number.
        _ => {
            return out.push(match module.display(value) {
                text if text.starts_with("0xM") => format!(
                    "{}{}",
                    &text[..19],
                    text[19..].replace("8000000000000000", "0000000000000000")
                ),
                text => text,
            });
        }
    };
    for (index, ty) in members.into_iter().enumerate() {
        let member = match module.constant(value).unwrap() {
            Constant::Aggregate(members) => members[index],
            Constant::Splat(member) => member,
            Constant::Zero => module.zero(ty),
            Constant::Undef => module.undef(ty),
            Constant::Poison => module.poison(ty),
            _ => return out.push("expression".into()),
        };
        scalars(module, member, out);
    }
}

fn results(text: &str, result_of: impl Fn(&Function) -> Option<Value>) -> Vec<Option<Vec<String>>> {
    let module: Module = text.parse().unwrap();
    let spell = |value| {
        let mut all = Vec::new();
        scalars(&module, value, &mut all);
        all
    };
    let functions = module.functions().map(|f| result_of(&f).map(spell));
    functions
        .map(|result| result.filter(|all| !all.contains(&"expression".into())))
        .collect()
}

#[test]
#[ignore = "needs LLVM 22"]
fn llvm_agrees_on_100_000_operations() {
    const WANTED: usize = 100_000;
    let formats = FORMATS.map(|(ty, _)| format!("@{ty} = external global {ty}\n"));
    let mut generator = Generator {
        random: Rng::with_seed(14),
        module: formats.concat().parse().unwrap(),
        lanes: None,
        has_holes: false,
    };
    let cases: Vec<_> = (0..WANTED + WANTED / 8).map(|_| generator.case()).collect();
    let module = |code_of: fn(&Case) -> &String| -> String {
        let define = |(number, case): (usize, &Case)| {
            format!(
                "define {0} @f{number}() {{\n{1}\nret {0} %r\n}}\n",
                case.ty,
                code_of(case)
            )
        };
        cases.iter().enumerate().map(define).collect()
    };
    let ours = results(&module(|case| &case.code), fold_body);
    let reference = module(|case| case.reference.as_ref().unwrap_or(&case.code));
    let simplified = run(
        Command::new("opt-22").args(["-S", "-passes=instsimplify"]),
        reference,
    )
    .success();
    let returned = |f: &Function| {
        Some(f.operand(f.terminator(f.entry())?, 0)).filter(|value| value.is_constant())
    };
    let theirs = results(&simplified, returned);

    let mut compared = 0;
    let mut only_llvm = 0;
    let mut differences = Vec::new();
    for ((case, ours), theirs) in cases.iter().zip(ours).zip(theirs) {
        match (ours, theirs) {
            (Some(ours), Some(theirs)) if ours == theirs => compared += 1,
            (Some(ours), Some(theirs)) => {
                differences.push(format!("{}: {ours:?}, LLVM {theirs:?}", case.code))
            }
            (None, Some(_)) => only_llvm += 1,
            (_, None) => {}
        }
    }
    println!(
        "{compared} of {} agree; {only_llvm} are folded by LLVM alone",
        cases.len()
    );
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences.join("\n")
    );
    assert!(compared >= WANTED, "{compared}");
}

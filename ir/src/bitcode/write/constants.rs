//! Collecting and writing the constants of a module or of one body.

use super::{Encoder, formats, inexpressible};
use crate::bitcode::bitstream::RecordWriter;
use crate::bitcode::codes::constant as code;
use crate::bitcode::encoding::{FlagBits, PREDICATES, encode_range, encode_signed, encode_wide};
use crate::diagnostic::Result;
use crate::model::constant::{ConstantData, InRange};
use crate::model::function::{Body, Header};
use crate::model::handle::{Raw, Tag};
use crate::model::opcode::AsConstant;
use crate::support::hash::HashMap;
use crate::{
    Constant, Expression, Flags, FloatKind, Global, InlineAsm, Module, Opcode, Type, TypeKind,
    Value,
};

/// The first release whose `getelementptr` has a word of flags, and `inrange` as a range of bytes.
pub(super) const GEP_FLAGS: u32 = 19;
const PTR_AUTH: u32 = 19;
const PTR_AUTH_SYMBOLS: u32 = 22;
/// A splat is written lane by lane, and a few words of text can ask for billions.
const MAX_SPLAT_LANES: u32 = 1 << 24;

/// A constant that gets a record of its own.
#[derive(Clone, Copy)]
pub(super) struct Pooled {
    key: PoolKey,
    /// What is written for it: see [`in_written_form`].
    written: Value,
    ty: Type,
}

/// Inline assembly is one value for each function type that it is called with.
type PoolKey = (Raw, Option<Type>);

impl Pooled {
    /// The types that its record mentions, apart from those of other constants and of calls.
    pub fn types(&self, module: &Module) -> impl Iterator<Item = Type> + use<> {
        let source_type = match module.constant(self.written) {
            Some(Constant::Expression(expression)) => expression.source_type,
            _ => None,
        };
        std::iter::once(self.ty).chain(source_type)
    }

    pub fn addressed_function(&self, module: &Module) -> Option<Global> {
        match module.constant(self.written)? {
            Constant::BlockAddress(function) => Some(function),
            _ => None,
        }
    }
}

/// The constants of one block.
#[derive(Default)]
pub(super) struct ConstantPool {
    constants: Vec<Pooled>,
    numbers: HashMap<PoolKey, u32>,
}

impl ConstantPool {
    pub fn clear(&mut self) {
        /// Clearing takes time in proportion to a table, so one of a huge body is not kept.
        const LARGEST_KEPT: usize = 512;
        self.constants.clear();
        self.numbers.clear();
        self.numbers.shrink_to(LARGEST_KEPT);
    }

    pub fn constants(&self) -> &[Pooled] {
        &self.constants
    }

    /// Adds a constant and all that it is made of, unless the `outer` pool has them.
    #[inline]
    pub fn add(&mut self, module: &Module, constant: Raw, outer: Option<&Self>) {
        let is_numbered =
            constant.tag() == Tag::Global && !module.globals.slot(constant.payload()).removed;
        if !is_numbered {
            self.add_key(module, (constant, None), outer);
        }
    }

    #[inline]
    fn add_key(&mut self, module: &Module, key: PoolKey, outer: Option<&Self>) {
        if !self.numbers.contains_key(&key)
            && outer.is_none_or(|outer| !outer.numbers.contains_key(&key))
        {
            self.add_new(module, key, outer);
        }
    }

    fn add_new(&mut self, module: &Module, key: PoolKey, outer: Option<&Self>) {
        let written = in_written_form(module, module.value(key.0));
        self.numbers.insert(key, 0);
        self.constants.push(Pooled {
            key,
            written,
            ty: module.type_of(written),
        });
        if written.raw.tag() == Tag::Constant && as_data(module, written).is_none() {
            for part in module.constant_operands(written) {
                self.add(module, part.raw, outer);
            }
        }
    }

    pub fn add_operands_of(&mut self, module: &Module, body: &Body, outer: &Self) {
        for (_, data) in body.rows() {
            let mut operands = body.operands_of(data);
            if let Some(key) = inline_asm_key(module, &data.header, operands) {
                self.add_key(module, key, None);
                operands = &operands[1..];
            }
            for &operand in operands {
                let may_need_record = match operand.tag() {
                    Tag::Inst | Tag::Argument | Tag::Block | Tag::Metadata => false,
                    // Only a debug record can mention one that was removed.
                    Tag::Global => data.header.is_record(),
                    Tag::Constant | Tag::SmallInt | Tag::Uniform => true,
                };
                if may_need_record {
                    self.add(module, operand, Some(outer));
                }
            }
        }
    }

    /// Numbers the constants from `first` on. Those of one type are put together, since each change
    /// of type costs a record.
    pub fn assign_numbers(&mut self, first: u32) {
        let mut type_order = HashMap::default();
        self.constants.sort_by_cached_key(|constant| {
            let next = type_order.len();
            *type_order.entry(constant.ty).or_insert(next)
        });
        for (number, constant) in (first..).zip(&self.constants) {
            self.numbers.insert(constant.key, number);
        }
    }

    #[inline]
    pub fn number(&self, key: PoolKey) -> Option<u32> {
        self.numbers.get(&key).copied()
    }
}

/// The key of the callee, if this is a call of inline assembly.
#[inline]
pub(super) fn inline_asm_key(
    module: &Module,
    header: &Header,
    operands: &[Raw],
) -> Option<PoolKey> {
    let callee = *operands
        .first()
        .filter(|callee| callee.tag() == Tag::Constant)?;
    let is_asm = header.opcode.is_call()
        && !header.is_record()
        && matches!(
            module.constant(module.value(callee))?,
            Constant::InlineAsm(_)
        );
    is_asm.then(|| {
        (
            callee,
            Some(module.call_sites[header.call_site_id()].function_type),
        )
    })
}

/// An equal constant of a kind that bitcode has, for the short forms that only text has.
fn in_written_form(module: &Module, constant: Value) -> Value {
    let ty = module.type_of(constant);
    let data = match module.constant(constant) {
        // Only metadata can mention a global that was removed.
        Some(Constant::Global(_)) => return module.poison(ty),
        Some(Constant::Splat(lane)) => match module.vector_shape(ty) {
            Some((length @ ..=MAX_SPLAT_LANES, false)) => {
                ConstantData::Aggregate(vec![lane; length as usize].into())
            }
            Some(shape @ (_, true)) => return scalable_splat(module, ty, shape, lane),
            _ => return constant,
        },
        Some(Constant::PtrAuth(operands)) => {
            let defaults = [module.zero(Type::I64), module.zero(Type::PTR)];
            let missing = defaults.get(operands.len() - 2..).unwrap_or_default();
            ConstantData::PtrAuth([operands, missing].concat().into())
        }
        _ => return constant,
    };
    module.intern_as_spelt(ty, data)
}

/// `shufflevector (insertelement (poison, lane, i64 0), poison, zeroinitializer)`
fn scalable_splat(module: &Module, ty: Type, shape: (u32, bool), lane: Value) -> Value {
    let expression = |opcode, operands: [Value; 3]| {
        let expression = Expression {
            header: Header::new(opcode, ty),
            source_type: None,
            operands: operands.into(),
            in_range: InRange::Absent,
        };
        module.intern_constant(ty, ConstantData::Expression(Box::new(expression)))
    };
    let inserted = expression(
        Opcode::InsertElement,
        [module.poison(ty), lane, module.zero(Type::I64)],
    );
    let mask = module.zero(module.shaped(Type::I32, Some(shape)));
    expression(Opcode::ShuffleVector, [inserted, module.poison(ty), mask])
}

/// The bits of the elements of an array or vector of plain numbers, which then need no records of
/// their own.
fn as_data(module: &Module, constant: Value) -> Option<impl Iterator<Item = u64>> {
    let Constant::Aggregate(elements @ [_, ..]) = module.constant(constant)? else {
        return None;
    };
    let (TypeKind::Array { element, .. } | TypeKind::Vector { element, .. }) =
        module.type_kind(module.type_of(constant))
    else {
        return None;
    };
    let is_plain_type = matches!(
        element,
        Type::I8
            | Type::I16
            | Type::I32
            | Type::I64
            | Type::HALF
            | Type::BFLOAT
            | Type::FLOAT
            | Type::DOUBLE
    );
    let bits = |&element: &Value| match module.constant(element)? {
        Constant::Float(bits) => Some(bits as u64),
        _ => module.as_unsigned(element),
    };
    (is_plain_type && elements.iter().all(|element| bits(element).is_some()))
        .then(|| elements.iter().filter_map(bits))
}

impl Encoder<'_> {
    /// The number of a global or constant. `local` is the pool of the body being written.
    #[inline]
    pub fn constant_number(self, constant: Raw, local: Option<&ConstantPool>) -> u64 {
        let as_global = if constant.tag() == Tag::Global {
            self.numbering.global(constant)
        } else {
            None
        };
        let key = (constant, None);
        let number = as_global
            .or_else(|| local?.number(key))
            .or_else(|| self.numbering.constants.number(key));
        number
            .expect("every constant that is mentioned is in a pool")
            .into()
    }

    pub fn write_constants(self, out: &mut RecordWriter, pool: &ConstantPool) -> Result<()> {
        if pool.constants.is_empty() {
            return Ok(());
        }
        let mut encoder = ConstantEncoder {
            encoder: self,
            pool,
            record: Vec::new(),
        };
        out.block(&formats::CONSTANTS, |out| {
            let mut current_type = Type::I32;
            for constant in &pool.constants {
                if constant.ty != current_type {
                    current_type = constant.ty;
                    out.record(code::SET_TYPE, &[self.numbering.ty(current_type)]);
                }
                encoder.record.clear();
                let code = encoder.fill_record(constant)?;
                out.record(code, &encoder.record);
            }
            Ok(())
        })
    }
}

struct ConstantEncoder<'a> {
    encoder: Encoder<'a>,
    pool: &'a ConstantPool,
    record: Vec<u64>,
}

impl ConstantEncoder<'_> {
    fn push_value(&mut self, value: Value) {
        self.record
            .push(self.encoder.constant_number(value.raw, Some(self.pool)));
    }

    fn push_values(&mut self, values: &[Value]) {
        values.iter().for_each(|&value| self.push_value(value));
    }

    fn push_type_of(&mut self, value: Value) {
        self.record.push(
            self.encoder
                .numbering
                .ty(self.encoder.module.type_of(value)),
        );
    }

    fn push_typed(&mut self, value: Value) {
        self.push_type_of(value);
        self.push_value(value);
    }

    fn push_bytes(&mut self, bytes: &[u8]) {
        self.record
            .extend(bytes.iter().map(|&byte| u64::from(byte)));
    }

    /// Returns the code of the record.
    fn fill_record(&mut self, pooled: &Pooled) -> Result<u64> {
        let module = self.encoder.module;
        let Pooled { written, ty, .. } = *pooled;
        Ok(
            match module.constant(written).expect("a pool holds constants") {
                Constant::Zero
                | Constant::Int(0)
                | Constant::Float(0)
                | Constant::Aggregate([]) => code::ZERO,
                Constant::Undef => code::UNDEF,
                Constant::Poison | Constant::Global(_) => code::POISON,
                Constant::Int(value) if ty.int_bits().is_some_and(|bits| bits <= 64) => {
                    self.record.push(encode_signed(value));
                    code::INT
                }
                Constant::Int(_) | Constant::WideInt(_) => {
                    let bits = ty
                        .int_bits()
                        .or(ty.byte_bits())
                        .expect("an integer has a width");
                    self.record =
                        encode_wide(&module.as_big_int(written).unwrap_or_default(), bits);
                    code::WIDE_INT
                }
                Constant::Float(bits) => self.float(bits, ty),
                Constant::Bytes(bytes) => self.string(bytes),
                Constant::Aggregate(elements) => match as_data(module, written) {
                    Some(data) => {
                        self.record.extend(data);
                        code::DATA
                    }
                    None => {
                        self.push_values(elements);
                        code::AGGREGATE
                    }
                },
                Constant::Splat(_) => {
                    return Err(inexpressible(format_args!(
                        "a splat of more than {MAX_SPLAT_LANES} lanes"
                    )));
                }
                Constant::Expression(expression) => self.expression(expression, ty)?,
                Constant::BlockAddress(function) => self.block_address(function, written)?,
                Constant::DsoLocalEquivalent(global) => {
                    self.push_typed(global.into());
                    code::DSO_LOCAL_EQUIVALENT
                }
                Constant::NoCfi(global) => {
                    self.push_typed(global.into());
                    code::NO_CFI
                }
                Constant::PtrAuth(operands) => self.pointer_authentication(operands)?,
                Constant::InlineAsm(asm) => self.inline_asm(asm, pooled.key.1)?,
            },
        )
    }

    fn float(&mut self, bits: u128, ty: Type) -> u64 {
        match ty.float_kind() {
            // The 80-bit format has its upper 64 bits first.
            Some(FloatKind::X86Fp80) => self
                .record
                .extend([(bits >> 16) as u64, bits as u64 & 0xffff]),
            Some(FloatKind::Fp128 | FloatKind::PpcFp128) => {
                self.record.extend([bits as u64, (bits >> 64) as u64])
            }
            _ => self.record.push(bits as u64),
        }
        code::FLOAT
    }

    /// A reader takes no record without bytes.
    fn string(&mut self, bytes: &[u8]) -> u64 {
        match bytes {
            [] => code::ZERO,
            [text @ .., 0] if !text.is_empty() => {
                self.push_bytes(text);
                code::C_STRING
            }
            _ => {
                self.push_bytes(bytes);
                code::STRING
            }
        }
    }

    fn block_address(&mut self, function: Global, address: Value) -> Result<u64> {
        let body = self.encoder.module.slot(function).body.get();
        let position = body.and_then(|body| {
            let block = *body.addresses.get(&address.raw)?;
            body.block_rows().position(|(id, _)| id == block)
        });
        self.push_typed(function.into());
        self.record.push(
            position.ok_or_else(|| inexpressible("the address of a block that is gone"))? as u64,
        );
        Ok(code::BLOCK_ADDRESS)
    }

    fn pointer_authentication(&mut self, operands: &[Value]) -> Result<u64> {
        let target = self.encoder.target;
        target.require(PTR_AUTH, "a `ptrauth` constant")?;
        self.push_values(operands);
        if operands.len() <= 4 {
            return Ok(code::PTR_AUTH);
        }
        target.require(PTR_AUTH_SYMBOLS, "a `ptrauth` with a deactivation symbol")?;
        Ok(code::PTR_AUTH_WITH_SYMBOL)
    }

    fn inline_asm(&mut self, asm: &InlineAsm, function_type: Option<Type>) -> Result<u64> {
        let function_type =
            function_type.ok_or_else(|| inexpressible("inline assembly that is not called"))?;
        self.record.extend([
            self.encoder.numbering.ty(function_type),
            FlagBits::INLINE_ASM.encode(asm.flags),
        ]);
        for text in [&asm.text, &asm.constraints] {
            self.record.push(text.len() as u64);
            self.push_bytes(text);
        }
        Ok(code::INLINE_ASM)
    }

    fn expression(&mut self, expression: &Expression, ty: Type) -> Result<u64> {
        let target = self.encoder.target;
        let header = &expression.header;
        let opcode = header.opcode;
        if let AsConstant::Until(last) = opcode.as_constant()
            && target.0 > last
        {
            let error = target.cannot_hold(format_args!("a constant `{opcode}`"));
            let help = format!(
                "LLVM {last} is the last to have it: \
                 pass -llvm-version={last}, or use an instruction"
            );
            return Err(error.help(help));
        }
        let flags = self.encoder.flags_word(header)?;
        let operator = opcode.operator_code().map(u64::from);
        Ok(match (opcode, expression.operands()) {
            (Opcode::GetElementPtr, _) => self.get_element_ptr(expression, flags)?,
            (_, operands @ [_, _]) if opcode.is_binary() => {
                self.record.extend(operator);
                self.push_values(operands);
                self.record.extend((flags != 0).then_some(flags));
                code::BINARY
            }
            (_, &[value]) if opcode.is_cast() => {
                self.record.extend(operator);
                self.push_typed(value);
                code::CAST
            }
            (Opcode::FNeg, &[value]) => {
                self.record.push(0);
                self.push_value(value);
                code::NEGATE
            }
            (Opcode::ICmp | Opcode::FCmp, &[lhs, rhs]) => {
                self.push_typed(lhs);
                self.push_value(rhs);
                self.record
                    .push(PREDICATES.code((opcode, header.predicate())));
                code::COMPARE
            }
            (Opcode::Select, operands) => {
                self.push_values(operands);
                code::SELECT
            }
            (Opcode::ExtractElement, &[vector, index]) => {
                self.push_typed(vector);
                self.push_typed(index);
                code::EXTRACT_ELEMENT
            }
            (Opcode::InsertElement, &[vector, element, index]) => {
                self.push_values(&[vector, element]);
                self.push_typed(index);
                code::INSERT_ELEMENT
            }
            (Opcode::ShuffleVector, operands @ &[first, ..]) => {
                let is_resizing = self.encoder.module.type_of(first) != ty;
                if is_resizing {
                    self.push_type_of(first);
                }
                self.push_values(operands);
                if is_resizing {
                    code::RESIZING_SHUFFLE
                } else {
                    code::SHUFFLE
                }
            }
            _ => return Err(inexpressible(format_args!("a constant `{opcode}`"))),
        })
    }

    fn get_element_ptr(&mut self, expression: &Expression, flags: u64) -> Result<u64> {
        let Encoder {
            module,
            numbering,
            target,
        } = self.encoder;
        self.record
            .extend(expression.source_type.map(|ty| numbering.ty(ty)));
        let is_in_bounds = expression.flags().contains(Flags::IN_BOUNDS);
        let code = match expression.in_range {
            InRange::Bytes(start, end) => {
                target.require(GEP_FLAGS, "`inrange(start, end)`")?;
                let base = module.scalar_type(module.type_of(expression.operands[0]));
                let bits = module.layout.index_bits(base.address_space().unwrap_or(0));
                self.record.extend([flags, bits.into()]);
                encode_range([start.into(), end.into()], bits, &mut self.record);
                code::GEP_WITH_RANGE
            }
            InRange::Operand(_) if target.has(GEP_FLAGS) => {
                let error = target.cannot_hold("`inrange` on an index");
                return Err(error.help("write `inrange(start, end)`, or pass -llvm-version=18"));
            }
            InRange::Operand(position) => {
                self.record
                    .push((position as u64 - 1) << 1 | u64::from(is_in_bounds));
                code::GEP_WITH_RANGE_INDEX
            }
            InRange::Absent if target.has(GEP_FLAGS) => {
                self.record.push(flags);
                code::GEP
            }
            InRange::Absent if is_in_bounds => code::IN_BOUNDS_GEP,
            InRange::Absent => code::PLAIN_GEP,
        };
        expression
            .operands
            .iter()
            .for_each(|&operand| self.push_typed(operand));
        Ok(code)
    }
}

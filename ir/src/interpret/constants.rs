//! The values of constants, and the memory of globals, each made when it is first needed.

use super::machine::{Machine, Mode};
use super::memory::{Fill, Kind, Object, ObjectId};
use super::value::{Scalar, State, Val};
use super::word::Word;
use super::{Step, unknown};
use crate::{Block, Constant, Global, GlobalKind, Type, Value};

impl Machine<'_> {
    pub fn global_address(&mut self, global: Global) -> Step<Scalar> {
        if let Some(known) = self.globals.get(&global) {
            return Ok(known.clone());
        }
        let module = self.module;
        let info = self.module.global(global);
        if let (GlobalKind::Alias, Some(target)) = (info.kind, info.initializer) {
            return self.constant(target).map(|target| target.scalar().clone());
        }
        if module.layout.pointer_bits(info.address_space) != self.pointer_bits {
            return Err(unknown("pointers of several widths"));
        }
        let size = if info.kind == GlobalKind::Variable {
            module.alloc_size(info.value_type)
        } else {
            Some(1)
        };
        use crate::Linkage::*;
        let may_be_replaced = matches!(info.linkage, Weak | LinkOnce | Common | ExternWeak)
            || info.is_externally_initialized;
        let is_settled = self.mode == Mode::Run
            || !may_be_replaced && (info.is_constant || self.scope.private.contains(&info.name));
        let pending = info
            .initializer
            .filter(|_| is_settled && info.kind == GlobalKind::Variable);
        // A constant whose address means nothing may be renamed or merged, so it is known by its contents, as a local is.
        let is_anonymous = info.name.is_empty() || info.is_constant && info.linkage.is_local();
        let address = if self.mode == Mode::Run || is_anonymous && pending.is_some() {
            let align = info
                .align
                .max(module.preferred_align_of(info.value_type))
                .unwrap_or(1)
                .max(16);
            match info.linkage {
                ExternWeak => Scalar::new(0),
                _ => self.memory.allocate(
                    size.unwrap_or(0),
                    align,
                    Kind::Global(global),
                    Fill::Zero,
                )?,
            }
        } else if info.name.is_empty() {
            return Err(unknown("a variable or function without a name"));
        } else {
            let (index, base) = self
                .world
                .borrow_mut()
                .global(&info.name, size.unwrap_or(0))?;
            self.world.borrow_mut().objects[index].is_frozen |=
                info.is_constant || pending.is_some();
            let size = size.filter(|_| {
                info.initializer.is_some() && !may_be_replaced || info.kind != GlobalKind::Variable
            });
            let fill = if pending.is_some() {
                Fill::Zero
            } else {
                Fill::World
            };
            self.memory
                .share(index, Object::new(base, size, Kind::Global(global), fill));
            Scalar::pointer(base, ObjectId::shared(index))
        };
        if let Some(object) = self
            .memory
            .find_mut(address.object)
            .filter(|_| address.object != ObjectId::NONE)
        {
            object.pending = pending;
            object.is_constant = info.is_constant || info.kind != GlobalKind::Variable;
        }
        self.globals.insert(global, address.clone());
        if self.mode == Mode::Run
            && module.is_declaration(global)
            && info.kind == GlobalKind::Variable
            && info.linkage != ExternWeak
        {
            self.provide_variable(global, &address)?;
        }
        Ok(address)
    }

    pub fn constant(&mut self, value: Value) -> Step<Val> {
        if let Some(known) = self.constants.get(&value) {
            return Ok(known.clone());
        }
        const DEEPEST: u32 = 128;
        if self.open_constants == DEEPEST {
            return Err(unknown("a very deep constant or chain of aliases"));
        }
        self.open_constants += 1;
        let result = self.new_constant(value);
        self.open_constants -= 1;
        result
    }

    fn new_constant(&mut self, value: Value) -> Step<Val> {
        let module = self.module;
        let ty = self.module.type_of(value);
        let Some(constant) = module.constant(value).filter(|_| ty != Type::TOKEN) else {
            return Ok(Val::NOTHING);
        };
        let shape = self.shape(ty)?;
        let result = match constant {
            Constant::Int(number) => Val::int(Word::from(number).wrap(shape.bits())),
            Constant::WideInt(bytes) => Val::int(
                Word::from(num_bigint::BigInt::from_signed_bytes_le(bytes)).wrap(shape.bits()),
            ),
            Constant::Float(bits) => Val::int(bits),
            Constant::Zero => shape.fill(&mut |_| Ok(Scalar::new(0)))?,
            Constant::Undef => {
                shape.fill(&mut |lane| Ok(Scalar::wholly(lane.bits(), State::Undef)))?
            }
            Constant::Poison => shape.fill(&mut |_| Ok(Scalar::POISON))?,
            Constant::Global(global)
            | Constant::DsoLocalEquivalent(global)
            | Constant::NoCfi(global) => self.global_address(global)?.into(),
            Constant::Aggregate(parts) => Val::List(
                parts
                    .iter()
                    .map(|&part| self.constant(part))
                    .collect::<Step<_>>()?,
            ),
            Constant::Bytes(bytes) => Val::List(bytes.iter().map(|&byte| Val::int(byte)).collect()),
            Constant::Splat(lane) => self
                .constant(lane)
                .and_then(|lane| shape.fill(&mut |_| Ok(lane.scalar().clone())))?,
            Constant::BlockAddress(function) => {
                let block = module
                    .function(function)
                    .and_then(|function| function.addressed_block(value));
                self.label_address(block.ok_or_else(|| unknown("the address of a missing block"))?)
            }
            Constant::Expression(expression) => {
                let operands = expression
                    .operands
                    .iter()
                    .map(|&operand| Ok((module.type_of(operand), self.constant(operand)?)));
                let operands = operands.collect::<Step<Vec<_>>>()?;
                self.evaluate(&expression.header, &operands)?
            }
            Constant::PtrAuth(_) | Constant::InlineAsm(_) => {
                return Err(unknown("a signed pointer"));
            }
        };
        self.constants.insert(value, result.clone());
        Ok(result)
    }

    /// A number that only has to differ from other blocks' and from null.
    pub fn label_address(&mut self, block: Block) -> Val {
        self.relied_on_library = true;
        Val::int(block.id + 1)
    }
}

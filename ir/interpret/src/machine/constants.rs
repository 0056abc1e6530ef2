//! The values of constants, and the memory of globals, each made when it is first needed.

use irpipe_ir::internal;
use irpipe_ir::semantics::fold::Integer;
use irpipe_ir::{Constant, Global, GlobalInfo, GlobalKind, Linkage, Type, TypeKind, Value};

use super::{BYTES_PER_STEP, Machine, Mode};
use crate::memory::{Byte, Bytes, Location, Object, ObjectId, ObjectKind, Unwritten};
use crate::value::{Definedness, RuntimeValue, Scalar, TypedValue};
use crate::{Result, invalid_ir, not_modelled};

/// How deep constants may nest, or aliases lead to one another, before the host's stack is in
/// danger.
const DEEPEST_CONSTANT: u32 = 128;
const DEEPEST_INITIALIZER: u32 = 64;
/// Back ends give globals at least this alignment where they like, and programs come to rely on it.
const LEAST_GLOBAL_ALIGNMENT: u64 = 16;

/// A variable that is defined elsewhere may be larger than its type here says, as an array of no
/// length is.
const ROOM_FOR_DECLARED_VARIABLE: u64 = 1 << 16;

/// Whether the linker or the loader may give a global other contents than the module does.
pub(crate) fn may_be_replaced(info: &GlobalInfo) -> bool {
    use Linkage::{Common, ExternWeak, LinkOnce, Weak};
    matches!(info.linkage(), Weak | LinkOnce | Common | ExternWeak)
        || info.is_externally_initialized()
}

impl Machine<'_> {
    pub fn global_address(&mut self, global: Global) -> Result<Scalar> {
        if let Some(known) = self.global_addresses.get(&global) {
            return Ok(known.clone());
        }
        let module = self.module;
        let info = module.global(global);
        if let (GlobalKind::Alias, Some(target)) = (info.kind(), info.initializer()) {
            return Ok(self.constant(target)?.scalar().clone());
        }
        if module.data_layout().pointer_bits(info.address_space()) != self.pointer_bits {
            return Err(not_modelled("pointers of several widths"));
        }
        let is_variable = info.kind() == GlobalKind::Variable;
        let initializer = self.trusted_initializer(info);
        // A constant whose address means nothing may be renamed or merged, so it is known by its
        // contents, as a local is.
        let is_anonymous = info.name().is_empty() || info.linkage().is_local();
        let is_own =
            is_anonymous && info.is_constant() || self.known.variables.contains(&**info.name());
        let address = if self.is_whole_program() || is_own && initializer.is_some() {
            self.allocate_global(global)?
        } else {
            self.share_global(global, initializer.is_some())?
        };
        if address.object != ObjectId::NONE
            && let Some(object) = self.memory.find_mut(address.object)
        {
            object.pending_initializer = initializer;
            object.is_constant = info.is_constant() || !is_variable;
        }
        self.global_addresses.insert(global, address.clone());
        if self.is_whole_program()
            && is_variable
            && module.is_declaration(global)
            && info.linkage() != Linkage::ExternWeak
        {
            self.provide_libc_variable(global, address.object)?;
        }
        Ok(address)
    }

    /// The initializer of a variable that is sure to hold it when the run starts.
    fn trusted_initializer(&self, info: &GlobalInfo) -> Option<Value> {
        let is_untouched = info.is_constant() || self.known.variables.contains(&**info.name());
        let is_trusted = self.is_whole_program()
            || self.is_starting_up
            || is_untouched && !may_be_replaced(info);
        info.initializer()
            .filter(|_| is_trusted && info.kind() == GlobalKind::Variable)
    }

    /// A function gets one byte, so that its address is its own.
    fn size_of_global(&self, info: &GlobalInfo) -> Option<u64> {
        if info.kind() == GlobalKind::Variable {
            self.module.alloc_size(info.value_type())
        } else {
            Some(1)
        }
    }

    /// Gives a global an object of this machine's own.
    fn allocate_global(&mut self, global: Global) -> Result<Scalar> {
        let info = self.module.global(global);
        if info.linkage() == Linkage::ExternWeak {
            return Ok(Scalar::new(0));
        }
        let align = info
            .align()
            .max(self.module.preferred_align_of(info.value_type()))
            .unwrap_or(1);
        let mut size = self.size_of_global(info).unwrap_or(0);
        if info.kind() == GlobalKind::Variable && info.initializer().is_none() {
            size = size.max(ROOM_FOR_DECLARED_VARIABLE);
        }
        self.memory.allocate(
            size,
            align.max(LEAST_GLOBAL_ALIGNMENT),
            ObjectKind::Global(global),
            Unwritten::Zero,
        )
    }

    /// Gives a global the environment's object of its name.
    fn share_global(&mut self, global: Global, is_initialized: bool) -> Result<Scalar> {
        let info = self.module.global(global);
        if info.name().is_empty() {
            return Err(not_modelled("a variable or function without a name"));
        }
        let size = self.size_of_global(info);
        let mut environment = self.environment.borrow_mut();
        let id = environment.global(info.name(), size.unwrap_or(0))?;
        let shared = environment.object_mut(id);
        shared.is_read_only |= info.is_constant();

        // A variable that is defined elsewhere may be larger than its type here says.
        let has_exact_size = info.kind() != GlobalKind::Variable
            || info.initializer().is_some() && !may_be_replaced(info);
        let unwritten = if is_initialized {
            Unwritten::Zero
        } else {
            Unwritten::Environment
        };
        let object = Object::new(
            shared.base,
            size.filter(|_| has_exact_size),
            ObjectKind::Global(global),
            unwritten,
        );
        self.memory.add_shared(id, object);
        Ok(Scalar::pointer(shared.base, id.into()))
    }

    /// Writes the initializer of a global into its object, unless that has been done.
    #[inline]
    pub fn fill_in_initializer(&mut self, id: ObjectId) -> Result<()> {
        match self.object(id)?.pending_initializer.take() {
            Some(constant) => self.initialize_part(Location::start_of(id), constant, 0),
            None => Ok(()),
        }
    }

    /// Writes a constant to bytes that are zero. It goes member by member, since a table may be too
    /// large to be one value.
    fn initialize_part(&mut self, at: Location, constant: Value, depth: u32) -> Result<()> {
        let module = self.module;
        let ty = module.type_of(constant);
        let is_aggregate = matches!(
            module.type_kind(ty),
            TypeKind::Array { .. } | TypeKind::Struct { .. }
        );
        self.spend(1)?;
        match module.constant(constant) {
            Some(Constant::Zero) => Ok(()),
            // A loader puts zeros there, and C's padding between members is written so.
            Some(Constant::Undef | Constant::Poison) if self.mode == Mode::Program => Ok(()),
            Some(Constant::Bytes(text)) => self.memory.write(
                at,
                &text
                    .iter()
                    .map(|&byte| Byte::known(byte))
                    .collect::<Bytes>(),
            ),
            Some(Constant::Aggregate(members)) if is_aggregate && depth < DEEPEST_INITIALIZER => {
                // The padding of a struct is undefined, and LLVM may fold a load of it to anything.
                if self.mode == Mode::Before {
                    self.undefine_padding(at, ty)?;
                }
                for (index, &member) in members.iter().enumerate() {
                    let in_array = || {
                        module
                            .alloc_size(module.type_of(member))?
                            .checked_mul(index as u64)
                    };
                    let offset = module
                        .field_offset(ty, index)
                        .or_else(in_array)
                        .unwrap_or(0);
                    self.initialize_part(at.plus(offset as i64), member, depth + 1)?;
                }
                Ok(())
            }
            _ => {
                let ty = self.runtime_type(ty)?;
                let value = self.constant(constant)?;
                self.write_value(at, &ty, &value)
            }
        }
    }

    fn undefine_padding(&mut self, at: Location, ty: Type) -> Result<()> {
        let module = self.module;
        let TypeKind::Struct { fields, .. } = module.type_kind(ty) else {
            return Ok(());
        };
        for (index, &field) in fields.iter().enumerate() {
            let start = module.field_offset(ty, index).unwrap_or(0);
            let end = start + module.store_size(field).unwrap_or(0);
            let next = module.field_offset(ty, index + 1).or(module.store_size(ty));
            let padding = next.unwrap_or(end).saturating_sub(end);
            self.spend(padding / BYTES_PER_STEP)?;
            let bytes = Bytes::from_elem(Byte::UNDEF, padding as usize);
            self.memory.write(at.plus(end as i64), &bytes)?;
        }
        Ok(())
    }

    pub fn constant(&mut self, constant: Value) -> Result<RuntimeValue> {
        if let Some(known) = self.constants.get(&constant) {
            return Ok(known.clone());
        }
        if self.constant_depth == DEEPEST_CONSTANT {
            return Err(not_modelled("a very deep constant or chain of aliases"));
        }
        self.constant_depth += 1;
        let outcome = self.evaluate_constant(constant);
        self.constant_depth -= 1;
        let value = outcome?;
        self.constants.insert(constant, value.clone());
        Ok(value)
    }

    fn evaluate_constant(&mut self, value: Value) -> Result<RuntimeValue> {
        let module = self.module;
        let Some(constant) = module
            .constant(value)
            .filter(|_| module.type_of(value) != Type::TOKEN)
        else {
            return Ok(RuntimeValue::VOID);
        };
        let ty = self.runtime_type(module.type_of(value))?;
        match constant {
            Constant::Int(_) | Constant::WideInt(_) => Integer::of_constant(constant, ty.bits())
                .map(RuntimeValue::int)
                .ok_or_else(invalid_ir),
            Constant::Float(bits) => Ok(RuntimeValue::int(bits)),
            Constant::Zero => ty.fill(&mut |_| Ok(Scalar::new(0))),
            Constant::Undef => {
                ty.fill(&mut |lane| Ok(Scalar::unknown(lane.bits(), Definedness::Undef)))
            }
            Constant::Poison => ty.fill(&mut |_| Ok(Scalar::POISON)),
            Constant::Global(global)
            | Constant::DsoLocalEquivalent(global)
            | Constant::NoCfi(global) => Ok(self.global_address(global)?.into()),
            Constant::Aggregate(parts) => parts.iter().map(|&part| self.constant(part)).collect(),
            Constant::Bytes(bytes) => {
                Ok(bytes.iter().map(|&byte| RuntimeValue::int(byte)).collect())
            }
            Constant::Splat(lane) => {
                let lane = self.constant(lane)?;
                ty.fill(&mut |_| Ok(lane.scalar().clone()))
            }
            Constant::BlockAddress(function) => {
                let block = module
                    .function(function)
                    .and_then(|function| function.addressed_block(value));
                let block = block.ok_or_else(|| not_modelled("the address of a missing block"))?;
                let address =
                    self.memory
                        .allocate(1, 1, ObjectKind::Block(block), Unwritten::Zero)?;
                self.object(address.object)?.is_constant = true;
                Ok(address.into())
            }
            Constant::Expression(expression) => {
                let mut operands = Vec::new();
                for &operand in expression.operands() {
                    operands.push(TypedValue::new(
                        module.type_of(operand),
                        self.constant(operand)?,
                    ));
                }
                self.evaluate(internal::header_of_expression(expression), &operands)
            }
            Constant::PtrAuth(_) | Constant::InlineAsm(_) => Err(not_modelled("a signed pointer")),
            _ => Err(not_modelled("a constant of a new kind")),
        }
    }
}

//! Reading the records of the module block: the target, comdats, variables, functions and aliases.

use super::Decoder;
use super::tables::{Tables, numbered};
use crate::bitcode::bitstream::{Block, Operands, Record, Stream};
use crate::bitcode::codes::module as code;
use crate::bitcode::encoding::{
    CODE_MODELS, COMDAT_KINDS, DLL_STORAGES, LINKAGES, MODULE_VERSION, THREAD_LOCALS,
    UNNAMED_ADDRS, VISIBILITIES, call_word, decode_address_space, decode_alignment, variable_word,
};
use crate::bitcode::problem::{At, Result, damaged, invalid_layout, require, unknown};
use crate::model::module::{AssemblyBlock, GlobalSlot};
use crate::model::typing;
use crate::support::hash::HashMap;
use crate::{
    CallingConvention, DataLayout, FunctionData, Global, GlobalInfo, GlobalKind, GlobalText,
    Linkage, Module, Sanitizer, Type, Value,
};
use bstr::ByteSlice;

/// What a constant is to the global that refers to it.
#[derive(Clone, Copy)]
pub(super) enum ConstantRole {
    /// Also the target of an alias, and the resolver of an ifunc.
    Initializer,
    Data(FunctionData),
}

/// A constant that a global refers to. Constants are defined after all globals.
struct Reference {
    global: Global,
    role: ConstantRole,
    number: u64,
    position: usize,
}

/// What is left to do for the globals once their records are read.
#[derive(Default)]
pub(super) struct GlobalRecords {
    /// The functions that have a body, in order.
    pub definitions: Vec<Global>,
    references: Vec<Reference>,
}

impl GlobalRecords {
    /// Adds the globals to the module, without their constants and bodies.
    pub fn read(
        stream: &Stream<'_>,
        module_block: Block,
        names: &[u8],
        tables: &Tables,
        module: &mut Module,
    ) -> Result<Self> {
        let expected_count = module.globals.parsed.capacity();
        let mut decoder = GlobalDecoder {
            module,
            tables,
            names,
            sections: Vec::new(),
            collectors: Vec::new(),
            comdats: Vec::new(),
            by_name: HashMap::with_capacity_and_hasher(expected_count, <_>::default()),
            position: 0,
            has_version: false,
            found: Self::default(),
        };
        stream.for_each_record(module_block, |record| decoder.read_record(record))?;
        let found = decoder.found;
        module.globals.order = (0..module.globals.parsed.len() as u32).collect();
        let layout = DataLayout::for_module(&module.preamble, module.release);
        module.layout = layout.map_err(invalid_layout)?;
        Ok(found)
    }

    pub fn resolve_constants(
        &self,
        decoder: &Decoder<'_>,
    ) -> Result<Vec<(Global, ConstantRole, Value)>> {
        let resolve = |reference: &Reference| {
            let constant = decoder.constant(reference.number)?;
            let info = decoder.module.global(reference.global);
            let wanted = match info.kind {
                GlobalKind::Variable => info.value_type,
                GlobalKind::Alias | GlobalKind::IFunc => Type::pointer(info.address_space),
                GlobalKind::Function => constant.ty,
            };
            require(
                constant.ty == wanted,
                "a global's initializer has another type",
            )?;
            Ok((
                reference.global,
                reference.role,
                decoder.module.value(constant.raw),
            ))
        };
        self.references
            .iter()
            .map(|reference| resolve(reference).at(reference.position))
            .collect()
    }
}

pub(super) fn set_constants(module: &mut Module, constants: Vec<(Global, ConstantRole, Value)>) {
    for (global, role, constant) in constants {
        let info = &mut module.globals.slot_mut(global.id).info;
        match role {
            ConstantRole::Initializer => info.set_initializer(Some(constant)),
            ConstantRole::Data(which) => info.set_data(which, Some(constant)),
        };
    }
}

struct GlobalDecoder<'a> {
    module: &'a mut Module,
    tables: &'a Tables,
    /// The string table.
    names: &'a [u8],
    // A global refers to these by their position plus one, with zero for none.
    sections: Vec<Box<[u8]>>,
    collectors: Vec<Box<[u8]>>,
    comdats: Vec<&'a [u8]>,
    by_name: HashMap<&'a [u8], u32>,
    /// Where the record being read starts.
    position: usize,
    has_version: bool,
    found: GlobalRecords,
}

impl<'a> GlobalDecoder<'a> {
    fn read_record(&mut self, record: Record<'_>) -> Result<()> {
        let mut operands = record.operands;
        let preamble = &mut self.module.preamble;
        // LLVM writes some of these even when they are empty, and then prints no line for them.
        let stated = |text: Box<[u8]>| Some(text).filter(|text| !text.is_empty());
        self.position = record.position;
        match record.code {
            code::VERSION => self.has_version = operands.take()? == MODULE_VERSION,
            code::TRIPLE => preamble.triple = stated(operands.take_text()),
            code::DATA_LAYOUT => preamble.layout_text = stated(operands.take_text()),
            code::SOURCE_FILENAME => preamble.source_filename = stated(operands.take_text()),
            code::ASSEMBLY => {
                preamble.assembly =
                    Vec::from_iter(stated(operands.take_text()).map(|text| assembly(&text)))
            }
            code::SECTION_NAME => self.sections.push(operands.take_text()),
            code::GC_NAME => self.collectors.push(operands.take_text()),
            code::COMDAT => {
                let name = self.take_string(&mut operands)?;
                let kind = COMDAT_KINDS.member(operands.take()?)?;
                require(
                    name.find_byte(0).is_none(),
                    "a comdat has a zero byte in its name",
                )?;
                self.module.preamble.comdats.insert(name.into(), kind);
                self.comdats.push(name);
            }
            code::VARIABLE => self.add_global(GlobalKind::Variable, operands)?,
            code::FUNCTION => self.add_global(GlobalKind::Function, operands)?,
            code::ALIAS => self.add_global(GlobalKind::Alias, operands)?,
            code::IFUNC => self.add_global(GlobalKind::IFunc, operands)?,
            // These serve readers that load on demand, and ThinLTO's cache.
            code::NAMES_OFFSET | code::HASH => {}
            code => return Err(unknown("module record", code)),
        }
        Ok(())
    }

    /// An offset and a length in the string table.
    fn take_string(&self, operands: &mut Operands<'_>) -> Result<&'a [u8]> {
        let offset = operands.take_or_zero() as usize;
        let length = operands.take_or_zero() as usize;
        if length == 0 {
            return Ok(&[]);
        }
        let text = self.names.get(offset..).and_then(|rest| rest.get(..length));
        text.ok_or_else(|| damaged("a name lies outside the string table"))
    }

    fn add_global(&mut self, kind: GlobalKind, mut operands: Operands<'_>) -> Result<()> {
        require(
            self.has_version,
            "the module is not of version 2 of the format",
        )?;
        let name = self.take_string(&mut operands)?;
        require(
            name.find_byte(0).is_none(),
            "a global has a zero byte in its name",
        )?;
        let mut info = GlobalInfo::new(kind, name, self.tables.ty(operands.take()?)?);
        require(
            info.value_type != Type::VOID,
            "a global has the type `void`",
        )?;
        match kind {
            GlobalKind::Variable => self.variable(&mut info, &mut operands)?,
            GlobalKind::Function => self.function(&mut info, &mut operands)?,
            GlobalKind::Alias | GlobalKind::IFunc => {
                self.indirect_symbol(&mut info, &mut operands)?
            }
        }
        operands.finish()?;
        info.is_dso_local &= !info.is_implicitly_dso_local();

        let id = self.next_global().id;
        let slots = &mut self.module.globals.parsed;
        slots.push(GlobalSlot::new(info));
        if !name.is_empty()
            && let Some(namesake) = self.by_name.insert(name, id)
        {
            // As in text, an intrinsic's bare name may stand for several types.
            for id in [namesake, id] {
                let slot = &mut slots[id as usize];
                let is_intrinsic =
                    name.starts_with(b"llvm.") && slot.info.kind == GlobalKind::Function;
                require(is_intrinsic, "two globals have the same name")?;
                slot.is_implicit = true;
            }
        }
        Ok(())
    }

    /// The global whose record is being read.
    fn next_global(&self) -> Global {
        self.module
            .global_handle(self.module.globals.parsed.len() as u32)
    }

    fn refer_to(&mut self, role: ConstantRole, number: u64) {
        self.found.references.push(Reference {
            global: self.next_global(),
            role,
            number,
            position: self.position,
        });
    }

    /// As [`refer_to`](Self::refer_to), for a number plus one, with zero for none.
    fn refer_to_optional(&mut self, role: ConstantRole, number: u64) {
        if let Some(number) = number.checked_sub(1) {
            self.refer_to(role, number);
        }
    }

    fn variable(&mut self, info: &mut GlobalInfo, operands: &mut Operands<'_>) -> Result<()> {
        let word = operands.take()?;
        require(
            word & variable_word::HAS_VALUE_TYPE != 0,
            "a variable does not state its type",
        )?;
        let can_be_held =
            typing::is_storable(self.module, info.value_type) && info.value_type != Type::X86_AMX;
        require(can_be_held, "a variable has a type that memory cannot hold")?;
        info.is_constant = word & variable_word::IS_CONSTANT != 0;
        info.address_space = decode_address_space(word >> variable_word::ADDRESS_SPACE_SHIFT)?;
        let initializer = operands.take()?;
        self.refer_to_optional(ConstantRole::Initializer, initializer);
        info.linkage = LINKAGES.member(operands.take()?)?;
        let is_declarable = matches!(info.linkage, Linkage::External | Linkage::ExternWeak);
        require(
            initializer != 0 || is_declarable,
            "a variable lacks its initializer",
        )?;
        require(
            initializer == 0 || info.linkage != Linkage::ExternWeak,
            "an `extern_weak` variable is defined",
        )?;
        info.align = decode_alignment(operands.take()?)?;
        set_listed(info, GlobalText::Section, &self.sections, operands.take()?)?;

        info.visibility = VISIBILITIES.member(operands.take_or_zero())?;
        info.thread_local = THREAD_LOCALS.member(operands.take_or_zero())?;
        info.unnamed_addr = UNNAMED_ADDRS.member(operands.take_or_zero())?;
        info.is_externally_initialized = operands.take_or_zero() != 0;
        info.dll_storage = DLL_STORAGES.member(operands.take_or_zero())?;
        set_listed(
            info,
            GlobalText::Comdat,
            &self.comdats,
            operands.take_or_zero(),
        )?;
        info.attributes.function = self
            .tables
            .attribute_list(operands.take_or_zero(), 0)?
            .function;
        info.is_dso_local = operands.take_or_zero() != 0;
        self.take_partition(info, operands)?;
        let sanitizers = operands.take_or_zero();
        require(
            sanitizers >> Sanitizer::ALL.len() == 0,
            "a variable has an unknown note to a sanitizer",
        )?;
        info.sanitizers = sanitizers as u8;
        info.set_text(
            GlobalText::CodeModel,
            CODE_MODELS.member(operands.take_or_zero())?,
        );
        Ok(())
    }

    fn function(&mut self, info: &mut GlobalInfo, operands: &mut Operands<'_>) -> Result<()> {
        let Some((_, parameters, _)) = self.module.signature(info.value_type) else {
            return Err(damaged("a function has no function type"));
        };
        let parameter_count = parameters.len();
        let convention = operands.take()?;
        require(
            convention <= call_word::MAX_CONVENTION,
            "a calling convention is too large",
        )?;
        info.calling_convention = CallingConvention::from_number(convention as u32);
        let is_declaration = operands.take()? != 0;
        if !is_declaration {
            self.found.definitions.push(self.next_global());
        }
        info.linkage = LINKAGES.member(operands.take()?)?;
        info.attributes = self
            .tables
            .attribute_list(operands.take()?, parameter_count)?;
        info.align = decode_alignment(operands.take()?)?;
        set_listed(info, GlobalText::Section, &self.sections, operands.take()?)?;
        info.visibility = VISIBILITIES.member(operands.take()?)?;

        set_listed(
            info,
            GlobalText::Gc,
            &self.collectors,
            operands.take_or_zero(),
        )?;
        info.unnamed_addr = UNNAMED_ADDRS.member(operands.take_or_zero())?;
        self.refer_to_optional(
            ConstantRole::Data(FunctionData::Prologue),
            operands.take_or_zero(),
        );
        info.dll_storage = DLL_STORAGES.member(operands.take_or_zero())?;
        set_listed(
            info,
            GlobalText::Comdat,
            &self.comdats,
            operands.take_or_zero(),
        )?;
        self.refer_to_optional(
            ConstantRole::Data(FunctionData::Prefix),
            operands.take_or_zero(),
        );
        self.refer_to_optional(
            ConstantRole::Data(FunctionData::Personality),
            operands.take_or_zero(),
        );
        info.is_dso_local = operands.take_or_zero() != 0;
        info.address_space = decode_address_space(operands.take_or_zero())?;
        self.take_partition(info, operands)
    }

    /// An alias or ifunc.
    fn indirect_symbol(
        &mut self,
        info: &mut GlobalInfo,
        operands: &mut Operands<'_>,
    ) -> Result<()> {
        info.address_space = decode_address_space(operands.take()?)?;
        self.refer_to(ConstantRole::Initializer, operands.take()?);
        info.linkage = LINKAGES.member(operands.take()?)?;
        info.visibility = VISIBILITIES.member(operands.take_or_zero())?;
        if info.kind == GlobalKind::Alias {
            info.dll_storage = DLL_STORAGES.member(operands.take_or_zero())?;
            info.thread_local = THREAD_LOCALS.member(operands.take_or_zero())?;
            info.unnamed_addr = UNNAMED_ADDRS.member(operands.take_or_zero())?;
        }
        info.is_dso_local = operands.take_or_zero() != 0;
        self.take_partition(info, operands)
    }

    fn take_partition(&self, info: &mut GlobalInfo, operands: &mut Operands<'_>) -> Result<()> {
        let partition = self.take_string(operands)?;
        if !partition.is_empty() {
            info.set_text(GlobalText::Partition, Some(partition));
        }
        Ok(())
    }
}

/// Sets a text that the record gives as a position in `list` plus one, with zero for none.
fn set_listed(
    info: &mut GlobalInfo,
    which: GlobalText,
    list: &[impl AsRef<[u8]>],
    number: u64,
) -> Result<()> {
    if let Some(index) = number.checked_sub(1) {
        info.set_text(
            which,
            Some(numbered(list, index, which.keyword())?.as_ref()),
        );
    }
    Ok(())
}

fn assembly(text: &[u8]) -> AssemblyBlock {
    let lines = text.strip_suffix(b"\n").unwrap_or(text).split_str("\n");
    AssemblyBlock {
        properties: Vec::new(),
        lines: lines.map(Box::from).collect(),
    }
}

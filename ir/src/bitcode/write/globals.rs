//! Writing the records of the module block: the target, comdats, variables, functions and aliases.

use super::numbering::{WrittenGlobal, number_in};
use super::{Encoder, inexpressible};
use crate::bitcode::bitstream::RecordWriter;
use crate::bitcode::codes::module as code;
use crate::bitcode::encoding::{
    CODE_MODELS, COMDAT_KINDS, DLL_STORAGES, LINKAGES, THREAD_LOCALS, UNNAMED_ADDRS, VISIBILITIES,
    call_word, encode_alignment, variable_word,
};
use crate::diagnostic::Result;
use crate::{CallingConvention, FunctionData, GlobalInfo, GlobalKind, GlobalText, Set, Value};
use bstr::BStr;

const VARIABLE_CODE_MODELS: u32 = 18;

pub(super) fn encode_convention(convention: CallingConvention) -> Result<u64> {
    match convention.number().into() {
        number @ ..=call_word::MAX_CONVENTION => Ok(number),
        _ => Err(inexpressible(format_args!(
            "the calling convention `{convention}`"
        ))),
    }
}

impl<'a> Encoder<'a> {
    pub fn write_target(self, out: &mut RecordWriter) -> Result<()> {
        let preamble = &self.module.preamble;
        let mut assembly = Vec::new();
        for block in &preamble.assembly {
            if !block.properties.is_empty() {
                return Err(self.target.too_new("`module asm` with properties"));
            }
            for line in &block.lines {
                assembly.extend_from_slice(line);
                // As in LLVM, an empty line adds nothing.
                if assembly.last().is_some_and(|&last| last != b'\n') {
                    assembly.push(b'\n');
                }
            }
        }
        let texts = [
            (code::TRIPLE, preamble.triple.as_deref()),
            (code::DATA_LAYOUT, preamble.layout_text.as_deref()),
            (
                code::ASSEMBLY,
                Some(&assembly[..]).filter(|text| !text.is_empty()),
            ),
            (code::SOURCE_FILENAME, preamble.source_filename.as_deref()),
        ];
        for (code, text) in texts {
            if let Some(text) = text {
                out.text_record(code, &[], text);
            }
        }
        Ok(())
    }

    pub fn write_globals(self, out: &mut RecordWriter, string_table: &mut Vec<u8>) -> Result<()> {
        let globals = &self.numbering.globals;
        let texts =
            |which| Set::from_iter(globals.iter().filter_map(|global| global.info.text(which)));
        let mut encoder = GlobalEncoder {
            encoder: self,
            sections: texts(GlobalText::Section),
            collectors: texts(GlobalText::Gc),
            comdat_names: Vec::new(),
            string_table,
            record: Vec::new(),
        };
        for section in &encoder.sections {
            out.text_record(code::SECTION_NAME, &[], section);
        }
        for collector in &encoder.collectors {
            out.text_record(code::GC_NAME, &[], collector);
        }
        for (name, kind) in self.module.comdats() {
            let [offset, length] = encoder.add_string(name);
            encoder.comdat_names.push([offset, length]);
            out.record(code::COMDAT, &[offset, length, COMDAT_KINDS.code(kind)]);
        }
        for (global, &attributes) in globals.iter().zip(&self.numbering.global_lists) {
            let code = encoder
                .fill_record(global, attributes)
                .map_err(|error| error.note(format!("it is in @{}", global.info.name())))?;
            out.record(code, &encoder.record);
        }
        Ok(())
    }
}

struct GlobalEncoder<'a, 't> {
    encoder: Encoder<'a>,
    sections: Set<&'a BStr>,
    collectors: Set<&'a BStr>,
    /// The offset and length of the name of each comdat.
    comdat_names: Vec<[u64; 2]>,
    string_table: &'t mut Vec<u8>,
    record: Vec<u64>,
}

impl GlobalEncoder<'_, '_> {
    /// Returns the offset and length in the string table.
    fn add_string(&mut self, text: &[u8]) -> [u64; 2] {
        let offset = if text.is_empty() {
            0
        } else {
            self.string_table.len()
        };
        self.string_table.extend_from_slice(text);
        [offset as u64, text.len() as u64]
    }

    fn comdat_index(&self, info: &GlobalInfo) -> Option<usize> {
        let comdats = &self.encoder.module.preamble.comdats;
        comdats.get_index_of(&**info.text(GlobalText::Comdat)?)
    }

    /// The position of the global's section, collector or comdat plus one, with zero for none.
    fn listed(&self, info: &GlobalInfo, which: GlobalText) -> u64 {
        let Some(text) = info.text(which) else {
            return 0;
        };
        match which {
            GlobalText::Section => number_in(&self.sections, &text) + 1,
            GlobalText::Gc => number_in(&self.collectors, &text) + 1,
            _ => self.comdat_index(info).map_or(0, |index| index as u64 + 1),
        }
    }

    /// The number of a constant plus one, with zero for none.
    fn optional(&self, constant: Option<Value>) -> u64 {
        constant.map_or(0, |constant| {
            self.encoder.constant_number(constant.raw, None) + 1
        })
    }

    /// Returns the code of the record.
    fn fill_record(&mut self, global: &WrittenGlobal<'_>, attributes: u64) -> Result<u64> {
        let info = &*global.info;
        // A comdat usually has the name of its one global, which for C++ is long.
        let name = match self.comdat_index(info) {
            Some(index) if info.text(GlobalText::Comdat) == Some(info.name()) => {
                self.comdat_names[index]
            }
            _ => self.add_string(&info.name),
        };
        self.record.clear();
        self.record.extend(name);
        self.record.push(self.encoder.numbering.ty(info.value_type));
        match info.kind {
            GlobalKind::Variable => self.variable(info, attributes).map(|()| code::VARIABLE),
            GlobalKind::Function => self
                .function(info, global.has_body, attributes)
                .map(|()| code::FUNCTION),
            GlobalKind::Alias => self.indirect_symbol(info).map(|()| code::ALIAS),
            GlobalKind::IFunc => self.indirect_symbol(info).map(|()| code::IFUNC),
        }
    }

    fn push_partition(&mut self, info: &GlobalInfo) {
        let partition = self.add_string(info.text(GlobalText::Partition).unwrap_or_default());
        self.record.extend(partition);
    }

    fn variable(&mut self, info: &GlobalInfo, attributes: u64) -> Result<()> {
        let constant_bit = if info.is_constant {
            variable_word::IS_CONSTANT
        } else {
            0
        };
        let address_space = u64::from(info.address_space) << variable_word::ADDRESS_SPACE_SHIFT;
        let fields = [
            address_space | variable_word::HAS_VALUE_TYPE | constant_bit,
            self.optional(info.initializer),
            LINKAGES.code(info.linkage),
            encode_alignment(info.align),
            self.listed(info, GlobalText::Section),
            VISIBILITIES.code(info.visibility),
            THREAD_LOCALS.code(info.thread_local),
            UNNAMED_ADDRS.code(info.unnamed_addr),
            info.is_externally_initialized.into(),
            DLL_STORAGES.code(info.dll_storage),
            self.listed(info, GlobalText::Comdat),
            attributes,
            info.is_dso_local.into(),
        ];
        self.record.extend(fields);
        self.push_partition(info);
        self.record.push(info.sanitizers.into());
        if let Some(model) = info.text(GlobalText::CodeModel) {
            self.encoder
                .target
                .require(VARIABLE_CODE_MODELS, "a variable's `code_model`")?;
            let code = CODE_MODELS
                .rows()
                .find(|&(known, _)| known == Some(&**model));
            self.record.push(
                code.ok_or_else(|| inexpressible(format_args!("the code model `{model}`")))?
                    .1,
            );
        }
        Ok(())
    }

    fn function(&mut self, info: &GlobalInfo, has_body: bool, attributes: u64) -> Result<()> {
        if info.preferred_align.is_some() {
            return Err(self.encoder.target.too_new("`prefalign`"));
        }
        let fields = [
            encode_convention(info.calling_convention)?,
            (!has_body).into(),
            LINKAGES.code(info.linkage),
            attributes,
            encode_alignment(info.align),
            self.listed(info, GlobalText::Section),
            VISIBILITIES.code(info.visibility),
            self.listed(info, GlobalText::Gc),
            UNNAMED_ADDRS.code(info.unnamed_addr),
            self.optional(info.data(FunctionData::Prologue)),
            DLL_STORAGES.code(info.dll_storage),
            self.listed(info, GlobalText::Comdat),
            self.optional(info.data(FunctionData::Prefix)),
            self.optional(info.data(FunctionData::Personality)),
            info.is_dso_local.into(),
            info.address_space.into(),
        ];
        self.record.extend(fields);
        self.push_partition(info);
        Ok(())
    }

    /// An alias or ifunc.
    fn indirect_symbol(&mut self, info: &GlobalInfo) -> Result<()> {
        let target = self.optional(info.initializer).checked_sub(1);
        self.record.extend([
            info.address_space.into(),
            target.ok_or_else(|| inexpressible("an alias without a target"))?,
            LINKAGES.code(info.linkage),
            VISIBILITIES.code(info.visibility),
        ]);
        if info.kind == GlobalKind::Alias {
            self.record.extend([
                DLL_STORAGES.code(info.dll_storage),
                THREAD_LOCALS.code(info.thread_local),
                UNNAMED_ADDRS.code(info.unnamed_addr),
            ]);
        }
        self.record.push(info.is_dso_local.into());
        self.push_partition(info);
        Ok(())
    }
}

//! Reading variables, aliases, ifuncs and the headers of functions.

use super::Reader;
use super::cursor::Key;
use super::types::Types;
use crate::diagnostic::{Code, Result};
use crate::model::attribute::AttributeList;
use crate::model::typing;
use crate::{
    AttributeKind, DllStorage, FunctionData, GlobalInfo, GlobalKind, GlobalText, Linkage, Opcode,
    Place, Sanitizer, ThreadLocal, Type, TypeKind, UnnamedAddr, Visibility,
};

/// What the header of a definition leaves for the reading of its body.
pub(super) struct BodyStart<'t> {
    /// Where the `{` is.
    pub brace: usize,
    /// The name of each argument that has one, and where the argument stands.
    pub arguments: Vec<(Option<Key<'t>>, usize)>,
}

/// Whether an alias's target that is such an expression is written without its type.
pub(crate) fn is_untyped_target(opcode: Opcode) -> bool {
    matches!(
        opcode,
        Opcode::BitCast | Opcode::GetElementPtr | Opcode::AddrSpaceCast | Opcode::IntToPtr
    )
}

impl<'a> Reader<'a> {
    /// From the linkage to the DLL storage. Returns whether a linkage was stated.
    fn linkage(&mut self, info: &mut GlobalInfo) -> bool {
        let linkage = self.eat_keyword(Linkage::from_keyword);
        info.linkage = linkage.unwrap_or(Linkage::External);
        info.is_dso_local = !self.eat_word("dso_preemptable") && self.eat_word("dso_local");
        info.visibility = self
            .eat_keyword(Visibility::from_keyword)
            .unwrap_or(Visibility::Default);
        info.dll_storage = self.eat_keyword(DllStorage::from_keyword);
        linkage.is_some()
    }

    /// `section "name"`, `comdat($name)` or the like, if it is next and among `allowed`.
    fn global_text(&mut self, info: &mut GlobalInfo, allowed: &[GlobalText]) -> Result<bool> {
        let start = self.at;
        let Some(which) = self.eat_keyword(|word| {
            GlobalText::from_keyword(word).filter(|which| allowed.contains(which))
        }) else {
            return Ok(false);
        };
        let text = match which {
            GlobalText::Comdat if self.peek() == b'(' => self.parenthesised(Self::comdat_name)?,
            GlobalText::Comdat => info.name.clone(),
            _ => self.string()?.into(),
        };
        if which == GlobalText::Comdat && !self.module.preamble.comdats.contains_key(&text) {
            let name = crate::text::print::spell_name('$', &text);
            return Err(self
                .error(
                    Code::UndefinedName,
                    start,
                    format!("the comdat {name} is not defined"),
                )
                .help(format!("add `{name} = comdat any`")));
        }
        if which == GlobalText::CodeModel
            && !matches!(
                &*text,
                b"tiny" | b"small" | b"kernel" | b"medium" | b"large"
            )
        {
            return Err(self
                .error(Code::InvalidGlobal, start, "there is no such code model")
                .help("use tiny, small, kernel, medium or large"));
        }
        info.set_text(which, Some(&text));
        Ok(true)
    }

    pub fn comdat_name(&mut self) -> Result<Box<[u8]>> {
        match self.key(b'$')? {
            Key::Text(text) => Ok(text.into()),
            Key::Number(_) => {
                Err(self.expected("a comdat's name, which does not start with a digit"))
            }
        }
    }

    fn global_attachment(&mut self, info: &mut GlobalInfo) -> Result<()> {
        let name = self.metadata_name()?.into();
        self.node_handle()
            .map(|node| info.attachments.push((name, node)))
    }

    /// `@name = ...`
    pub fn variable(&mut self) -> Result<GlobalInfo> {
        let mut info = GlobalInfo::new(GlobalKind::Variable, self.key(b'@')?.text(), Type::VOID);
        self.expect(b'=')?;
        let is_declaration = self.linkage(&mut info)
            && matches!(info.linkage, Linkage::External | Linkage::ExternWeak);
        if self.eat_word("thread_local") {
            let model = |this: &mut Self| {
                let find = |word| {
                    ThreadLocal::from_keyword(word)
                        .filter(|&model| model != ThreadLocal::GeneralDynamic)
                };
                this.expect_keyword("`localdynamic`, `initialexec` or `localexec`", find)
            };
            info.thread_local = Some(if self.peek() == b'(' {
                self.parenthesised(model)?
            } else {
                ThreadLocal::GeneralDynamic
            });
        }
        info.unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword);
        let is_indirect = |kind: &GlobalKind| matches!(kind, GlobalKind::Alias | GlobalKind::IFunc);
        if let Some(kind) =
            self.eat_keyword(|word| GlobalKind::from_keyword(word).filter(is_indirect))
        {
            info.kind = kind;
            return self.indirect_symbol(info);
        }
        info.address_space = self.address_space()?.unwrap_or(0);
        info.is_externally_initialized = self.eat_word("externally_initialized");
        info.is_constant = self.eat_word("constant");
        if !info.is_constant && !self.eat_word("global") {
            return Err(self.expected("`global` or `constant`"));
        }
        let start = self.at;
        info.value_type = self.ty()?;
        if !typing::is_storable(self.module, info.value_type) || info.value_type == Type::X86_AMX {
            let message = format!(
                "a variable cannot hold a {}",
                self.module.display_type(info.value_type)
            );
            return Err(self
                .error_in(Code::InvalidGlobal, self.since(start), message, "")
                .help("hold a function by a `ptr`, or `declare` it"));
        }
        if !is_declaration {
            if self.at == self.text.len() || self.peek() == b',' {
                let error = self.error_in(
                    Code::InvalidGlobal,
                    self.since(start),
                    format!("@{} has no initial value", info.name()),
                    "a value must follow",
                );
                return Err(error
                    .help("add one, such as `zeroinitializer`; or mark it `external` if another module defines it"));
            }
            info.initializer = Some(self.module.value(self.constant(info.value_type)?));
        }
        while self.eat(b',') {
            use GlobalText::*;
            if self.peek() == b'!' {
                self.global_attachment(&mut info)?;
            } else if self.eat_word("align") {
                info.align = Some(self.alignment()?);
            } else if let Some(sanitizer) = self.eat_keyword(Sanitizer::from_keyword) {
                info.set_sanitizer(sanitizer, true);
            } else if !self.global_text(&mut info, &[Section, Partition, CodeModel, Comdat])? {
                return Err(self.expected("a property such as `align` or `section`"));
            }
        }
        info.attributes.function = self.attributes(Place::Function)?.clone();
        Ok(info)
    }

    /// The rest of an alias or ifunc.
    fn indirect_symbol(&mut self, mut info: GlobalInfo) -> Result<GlobalInfo> {
        info.value_type = self.ty()?;
        self.expect(b',')?;
        let start = self.at;
        let (target, ty) =
            match Opcode::from_keyword(self.word()).filter(|&opcode| is_untyped_target(opcode)) {
                Some(_) => self.expression()?,
                None => self
                    .typed_constant()
                    .map(|target| (self.module.value(target.raw), target.ty))?,
            };
        let Some(address_space) = ty.address_space() else {
            let message = format!("the target of an {} must be a pointer", info.kind);
            return Err(self
                .error_in(Code::InvalidGlobal, self.since(start), message, "")
                .help("write it as in `ptr @target`"));
        };
        info.initializer = Some(target);
        info.address_space = address_space;
        while self.eat(b',') {
            if self.peek() == b'!' && info.kind == GlobalKind::IFunc {
                self.global_attachment(&mut info)?;
            } else if !self.global_text(&mut info, &[GlobalText::Partition])? {
                return Err(self.expected("`partition`"));
            }
        }
        Ok(info)
    }

    /// `declare ...`, or `define ...` up to its `{`.
    pub fn function_header(&mut self) -> Result<(GlobalInfo, Option<BodyStart<'a>>)> {
        let mut info = GlobalInfo::new(GlobalKind::Function, b"", Type::VOID);
        let is_definition = self.eat_word("define");
        if !is_definition {
            self.expect_word("declare")?;
            while self.peek() == b'!' {
                self.global_attachment(&mut info)?;
            }
        }
        self.linkage(&mut info);
        info.calling_convention = self.calling_convention()?;
        let result_attributes = self.attributes(Place::Result)?.clone();
        let type_start = self.at;
        let result = self.any_type()?;
        let name_start = self.at;
        info.name = self.key(b'@')?.text().into();

        let mut parameters = Types::new();
        let mut attributes = Vec::new();
        let mut arguments = Vec::new();
        let mut variadic = false;
        self.expect(b'(')?;
        self.list(b')', |this| {
            if variadic {
                return Err(this.expected("`)` after `...`"));
            }
            variadic = this.eat_ellipsis();
            if !variadic {
                parameters.push(this.ty()?);
                attributes.push(this.attributes(Place::Parameter(0))?.clone());
                let start = this.at;
                arguments.push((
                    (this.peek() == b'%').then(|| this.key(b'%')).transpose()?,
                    start,
                ));
            }
            Ok(())
        })?;
        let kind = TypeKind::Function {
            result,
            parameters: &parameters,
            variadic,
        };
        info.value_type = self.intern_checked(kind, type_start)?;
        self.note_declaration(&info.name, parameters.len(), name_start);

        info.unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword);
        info.address_space = self
            .address_space()?
            .unwrap_or(self.module.layout.program_address_space());
        let mut function = self.attributes(Place::Function)?.clone();
        if let Some(align) = function.get(AttributeKind::Alignment) {
            info.align = align.as_int();
            function = function.without(AttributeKind::Alignment);
        }
        attributes.truncate(
            attributes
                .iter()
                .rposition(|set| !set.is_empty())
                .map_or(0, |last| last + 1),
        );
        info.attributes = AttributeList {
            function,
            result: result_attributes,
            parameters: attributes.into(),
        };
        for which in [
            GlobalText::Section,
            GlobalText::Partition,
            GlobalText::Comdat,
        ] {
            self.global_text(&mut info, &[which])?;
        }
        if self.eat_word("align") {
            info.align = Some(self.alignment()?);
        }
        if self.eat_word("prefalign") {
            info.preferred_align = Some(self.parenthesised(Self::alignment)?);
        }
        self.global_text(&mut info, &[GlobalText::Gc])?;
        for &which in FunctionData::ALL {
            if self.eat_word(which.keyword()) {
                info.data
                    .push((which, self.module.value(self.typed_constant()?.raw)));
            }
        }
        if !is_definition {
            if self.peek() == b'{' {
                let error = self.error(
                    Code::Syntax,
                    self.at,
                    format!("@{} is only declared, but has a body", info.name()),
                );
                return Err(error.help("write `define` in place of `declare`"));
            }
            return self
                .check_declared_arguments(&arguments)
                .map(|()| (info, None));
        }
        while self.peek() == b'!' {
            self.global_attachment(&mut info)?;
        }
        if self.peek() != b'{' {
            return Err(self
                .expected("`{`")
                .help("a function without a body is written with `declare`"));
        }
        let brace = std::mem::replace(&mut self.at, self.text.len());
        Ok((info, Some(BodyStart { brace, arguments })))
    }

    /// The names in a declaration are dropped, but must be such that a definition could have them.
    fn check_declared_arguments(&self, arguments: &[(Option<Key<'_>>, usize)]) -> Result<()> {
        let mut seen = crate::Set::default();
        let mut next = 0;
        for (key, start) in arguments {
            let is_new = match key {
                Some(Key::Text(text)) => text.is_empty() || seen.insert(text),
                Some(Key::Number(number)) => {
                    std::mem::replace(&mut next, u64::from(*number) + 1) <= (*number).into()
                }
                None => {
                    next += 1;
                    true
                }
            };
            if !is_new {
                return Err(self
                    .error(
                        Code::Redefinition,
                        *start,
                        "an earlier parameter has this name or number",
                    )
                    .help("rename it, or leave it out"));
            }
        }
        Ok(())
    }
}

impl BodyStart<'_> {
    pub fn detach(self, text: &[u8]) -> BodyStart<'_> {
        let arguments = self
            .arguments
            .into_iter()
            .map(|(key, start)| (key.map(|key| key.detach(text)), start));
        BodyStart {
            brace: self.brace,
            arguments: arguments.collect(),
        }
    }
}

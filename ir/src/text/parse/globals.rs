//! Reading variables, aliases and ifuncs, and the words that they share with functions.

use super::Reader;
use super::cursor::Key;
use crate::diagnostic::{Code, Result};
use crate::model::typing;
use crate::{
    DllStorage, GlobalInfo, GlobalKind, GlobalText, Linkage, Opcode, Place, Sanitizer, ThreadLocal,
    Type, UnnamedAddr, Visibility,
};

impl Reader<'_> {
    /// From the linkage to the DLL storage. Returns whether a linkage was stated.
    pub fn linkage(&mut self, info: &mut GlobalInfo) -> bool {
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
    pub fn global_text(&mut self, info: &mut GlobalInfo, allowed: &[GlobalText]) -> Result<bool> {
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

    pub fn global_attachment(&mut self, info: &mut GlobalInfo) -> Result<()> {
        let name = self.metadata_name()?.into();
        let node = self.node_handle()?;
        if info.attachments.is_empty() {
            // Few globals have a second.
            info.attachments.reserve_exact(1);
        }
        info.attachments.push((name, node));
        Ok(())
    }

    /// `@name = ...`
    pub fn variable(&mut self) -> Result<GlobalInfo> {
        let mut info = GlobalInfo::new(GlobalKind::Variable, self.key(b'@')?.text(), Type::VOID);
        self.expect(b'=')?;
        let is_declaration = self.linkage(&mut info)
            && matches!(info.linkage, Linkage::External | Linkage::ExternWeak);
        if self.eat_word("thread_local") {
            info.thread_local = Some(self.thread_local_model()?);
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
        self.variable_contents(&mut info, is_declaration)?;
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

    /// What follows `thread_local`. The general model is the one that has no word.
    fn thread_local_model(&mut self) -> Result<ThreadLocal> {
        if self.peek() != b'(' {
            return Ok(ThreadLocal::GeneralDynamic);
        }
        let find = |word| {
            ThreadLocal::from_keyword(word).filter(|&model| model != ThreadLocal::GeneralDynamic)
        };
        self.parenthesised(|this| {
            this.expect_keyword("`localdynamic`, `initialexec` or `localexec`", find)
        })
    }

    /// A variable's type and initial value.
    fn variable_contents(&mut self, info: &mut GlobalInfo, is_declaration: bool) -> Result<()> {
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
                let help = "add one, such as `zeroinitializer`; \
                            or mark it `external` if another module defines it";
                return Err(error.help(help));
            }
            info.initializer = Some(self.module.value(self.constant(info.value_type)?));
        }
        Ok(())
    }

    /// The rest of an alias or ifunc.
    fn indirect_symbol(&mut self, mut info: GlobalInfo) -> Result<GlobalInfo> {
        info.value_type = self.ty()?;
        self.expect(b',')?;
        let start = self.at;
        let (target, ty) = match Opcode::from_keyword(self.word())
            .filter(|opcode| opcode.is_untyped_as_aliasee())
        {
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
}

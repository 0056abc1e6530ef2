//! Printing variables, aliases and ifuncs, and the words that they share with functions.

use super::{Numbers, Printer};
use crate::{
    Attributes, Constant, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Sanitizer,
    ThreadLocal, Value, Visibility,
};

impl Printer<'_> {
    /// A variable, alias or ifunc.
    pub(super) fn variable(&mut self, global: Global) {
        let info = self.module.global(global);
        self.global_name(global);
        self.text(" =");
        self.linkage(info);
        self.storage(info);
        self.text(" ");
        self.ty(info.value_type);
        match info.initializer {
            Some(initializer) if info.kind == GlobalKind::Variable => {
                self.text(" ");
                self.value(initializer.raw);
            }
            Some(target) => self.aliasee(target),
            None => {}
        }
        self.variable_properties(info);
        self.text("\n");
    }

    /// The words between the linkage and the type.
    fn storage(&mut self, info: &GlobalInfo) {
        if let Some(model) = info.thread_local {
            self.word("thread_local");
            if model != ThreadLocal::GeneralDynamic {
                self.text("(");
                self.text(model.keyword());
                self.text(")");
            }
        }
        if let Some(unnamed) = info.unnamed_addr {
            self.word(unnamed.keyword());
        }
        let is_variable = info.kind == GlobalKind::Variable;
        self.address_space(info.address_space, is_variable && info.address_space != 0);
        if info.is_externally_initialized {
            self.word("externally_initialized");
        }
        self.word(if info.is_constant {
            "constant"
        } else {
            info.kind.keyword()
        });
    }

    fn aliasee(&mut self, target: Value) {
        self.text(", ");
        match self.module.constant(target) {
            Some(Constant::Expression(expression))
                if expression.opcode().is_untyped_as_aliasee() =>
            {
                self.value(target.raw)
            }
            _ => self.typed(target.raw),
        }
    }

    fn variable_properties(&mut self, info: &GlobalInfo) {
        for which in [
            GlobalText::Section,
            GlobalText::Partition,
            GlobalText::CodeModel,
        ] {
            self.global_text(info, ",", which);
        }
        for &sanitizer in Sanitizer::ALL {
            if info.has_sanitizer(sanitizer) {
                self.text(",");
                self.word(sanitizer.keyword());
            }
        }
        self.global_text(info, ",", GlobalText::Comdat);
        self.align(", align ", info.align);
        self.global_attachments(info, ", ");
        let attributes = &info.attributes.function;
        self.group(attributes, |numbers| {
            numbers.groups.get_index_of(attributes)
        });
    }

    /// The words from linkage to DLL storage, each after a space.
    pub(super) fn linkage(&mut self, info: &GlobalInfo) {
        let needs_external = info.kind == GlobalKind::Variable && info.initializer.is_none();
        let words = [
            (info.linkage != Linkage::External || needs_external).then(|| info.linkage.keyword()),
            info.is_dso_local.then_some("dso_local"),
            (info.visibility != Visibility::Default).then(|| info.visibility.keyword()),
            info.dll_storage.map(|storage| storage.keyword()),
        ];
        words.into_iter().flatten().for_each(|word| self.word(word));
    }

    /// `separator` and `section "name"`, or the like, if the global has it.
    pub(super) fn global_text(&mut self, info: &GlobalInfo, separator: &str, which: GlobalText) {
        let Some(text) = info.text(which) else { return };
        self.text(separator);
        self.word(which.keyword());
        if which != GlobalText::Comdat {
            self.text(" ");
            self.quoted(text);
        } else if text != info.name() {
            self.text("(");
            self.sigil_name(b'$', text);
            self.text(")");
        }
    }

    pub(super) fn global_attachments(&mut self, info: &GlobalInfo, separator: &str) {
        for (name, node) in info.attachments() {
            self.text(separator);
            self.metadata_name(name);
            self.text(" ");
            self.metadata(node.stored());
        }
    }

    /// ` #N`; in a fragment, the attributes themselves.
    pub(super) fn group(
        &mut self,
        attributes: &Attributes,
        number: impl FnOnce(&Numbers) -> Option<usize>,
    ) {
        if !attributes.is_empty() {
            match self.numbers.and_then(number) {
                Some(number) => {
                    self.text(" #");
                    self.small_number(number as u32);
                }
                None => attributes
                    .iter()
                    .filter(|named| named.kind.is_some())
                    .for_each(|named| self.attribute(named, false)),
            }
        }
    }

    #[inline]
    pub(super) fn align(&mut self, start: &str, align: Option<u64>) {
        if let Some(bytes) = align {
            self.text(start);
            if bytes < 10 {
                self.out.push(b'0' + bytes as u8)
            } else {
                self.number(bytes)
            }
        }
    }
}

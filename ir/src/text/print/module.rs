//! Printing a whole module, and the definitions at its top level.

use super::{Numbers, Phrases, Printer};
use crate::model::function::{Numbering, UseListOrder};
use crate::model::module::SummaryItem;
use crate::support::intern::lock;
use crate::{
    Attributes, Global, GlobalInfo, GlobalKind, GlobalText, Linkage, Module, Sanitizer,
    ThreadLocal, Visibility,
};
use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A part of the output that one thread prints into one buffer.
enum Batch {
    Preamble,
    Globals(Range<usize>),
    /// Attribute groups and named metadata.
    Lists,
    Nodes(Range<usize>),
    Summary,
}

/// About this many lines keep a batch in a core's own cache.
const BATCH_LINES: usize = 1500;

fn batches(module: &Module, numbers: &Numbers) -> Vec<Batch> {
    let mut batches = vec![Batch::Preamble];
    let mut start = 0;
    let mut lines = 0;
    for (at, &global) in numbers.order.iter().enumerate() {
        lines += 3 + module.slot(global).body.get().map_or(0, |body| {
            body.arena.instructions().len() - body.erased as usize
        });
        if lines >= BATCH_LINES || at + 1 == numbers.order.len() {
            batches.push(Batch::Globals(start..at + 1));
            start = at + 1;
            lines = 0;
        }
    }
    batches.push(Batch::Lists);
    let count = numbers.nodes.len();
    batches.extend(
        (0..count)
            .step_by(BATCH_LINES)
            .map(|start| Batch::Nodes(start..count.min(start + BATCH_LINES))),
    );
    batches.push(Batch::Summary);
    batches
}

impl Module {
    /// Writes the module as text, using all threads of the current `rayon` pool. `out` needs no buffer.
    #[track_caller]
    pub fn write_to(&self, mut out: impl io::Write) -> io::Result<()> {
        self.assert_all_in_sight();
        let numbers = Numbers::new(self);
        let batches = batches(self, &numbers);
        let taken = AtomicUsize::new(0);
        let spare = Mutex::new(Vec::new());
        let print_next = |phrases: &mut Phrases| {
            let at = taken.fetch_add(1, Ordering::Relaxed);
            let out = lock(&spare).pop().unwrap_or_default();
            let mut printer = Printer {
                phrases: Some(phrases),
                ..Printer::new(self, Some(&numbers), out)
            };
            printer.batch(batches.get(at)?, &numbers);
            Some((at, printer.out))
        };
        let (sender, receiver) = std::sync::mpsc::channel();
        // This thread prints too, and between batches writes all that is ready. It only waits for batches that another
        // thread has begun, so it finishes even if the pool never runs a helper.
        let mut write_all = || {
            let mut ready = BTreeMap::new();
            let mut written = 0;
            let mut is_empty = true;
            let mut phrases = Phrases::new();
            while written < batches.len() {
                ready.extend(print_next(&mut phrases).or_else(|| receiver.recv().ok()));
                ready.extend(receiver.try_iter());
                while let Some(mut text) = ready.remove(&written) {
                    // Each section starts with an empty line, which the first does without.
                    out.write_all(
                        text.strip_prefix(b"\n")
                            .filter(|_| is_empty)
                            .unwrap_or(&text),
                    )?;
                    is_empty &= text.is_empty();
                    text.clear();
                    lock(&spare).push(text);
                    written += 1;
                }
            }
            out.flush()
        };
        if !self.is_large() {
            return write_all();
        }
        rayon::in_place_scope(|scope| {
            for _ in 1..rayon::current_num_threads() {
                scope.spawn(|_| {
                    let mut phrases = Phrases::new();
                    std::iter::from_fn(|| print_next(&mut phrases))
                        .for_each(|batch| drop(sender.send(batch)));
                });
            }
            write_all().inspect_err(|_| taken.store(batches.len(), Ordering::Relaxed))
        })
    }

    /// Whether nothing has changed since the source was read.
    fn is_as_read(&self) -> bool {
        self.revision == 0
            && self.globals.capacity() == self.globals.parsed.len()
            && self.functions().all(|f| f.revision() == 0)
    }
}

impl Printer<'_> {
    fn batch(&mut self, batch: &Batch, numbers: &Numbers) {
        let module = self.module;
        match batch {
            Batch::Preamble => self.preamble(),
            Batch::Globals(range) => {
                let mut numbering = Numbering::default();
                for at in range.clone() {
                    let (global, kind) = (numbers.order[at], |global| module.global(global).kind);
                    if kind(global) == GlobalKind::Function
                        || at == 0
                        || kind(numbers.order[at - 1]) != kind(global)
                    {
                        self.text("\n");
                    }
                    if kind(global) != GlobalKind::Function {
                        self.variable(global);
                        continue;
                    }
                    let body = module.slot(global).body.get();
                    body.inspect(|body| numbering.compute(body));
                    let mut printer =
                        Printer::new(module, self.numbers, std::mem::take(&mut self.out));
                    printer.phrases = self.phrases.as_deref_mut();
                    printer.function(global, body.map(|body| (&**body, &numbering)));
                    self.out = printer.out;
                }
            }
            Batch::Lists => {
                if !module.preamble.use_list_orders.is_empty() && module.is_as_read() {
                    self.section(&module.preamble.use_list_orders, Self::use_list_order);
                }
                self.section(
                    numbers.groups.iter().enumerate(),
                    |this, (number, attributes)| {
                        this.text("attributes #");
                        this.number(number);
                        this.text(" = {");
                        this.attributes(attributes, true);
                        this.text(" }");
                    },
                );
                self.section(&module.metadata.named, |this, (name, nodes)| {
                    this.metadata_name(name);
                    this.text(" = !{");
                    this.list(nodes, |this, node| this.metadata(node.stored()));
                    this.text("}");
                });
            }
            Batch::Nodes(range) => {
                self.text(if range.start == 0 { "\n" } else { "" });
                for number in range.clone() {
                    self.text("!");
                    self.small_number(number as u32);
                    self.text(" = ");
                    self.node(
                        module
                            .node_data(numbers.nodes[number])
                            .expect("only nodes are numbered"),
                    );
                    self.text("\n");
                }
            }
            Batch::Summary => self.section(&module.preamble.summary, |this, (number, items)| {
                this.text("^");
                this.number(*number);
                this.text(" = ");
                this.summary_items(items);
            }),
        }
    }

    /// An empty line and then a line for each item, unless there are none.
    fn section<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        for (at, item) in items.into_iter().enumerate() {
            self.text(if at == 0 { "\n" } else { "" });
            print(self, item);
            self.text("\n");
        }
    }

    fn preamble(&mut self) {
        let module = self.module;
        let preamble = &self.module.preamble;
        if let Some(identifier) = &preamble.identifier {
            self.text("; ModuleID = ");
            self.text(identifier);
            self.text("\n");
        }
        let lines = [
            ("source_filename = ", &preamble.source_filename),
            ("target datalayout = ", &preamble.layout_text),
            ("target triple = ", &preamble.triple),
        ];
        for (start, text) in lines {
            if let Some(text) = text {
                self.text(start);
                self.quoted(text);
                self.text("\n");
            }
        }
        for block in &preamble.assembly {
            let is_plain = block.properties.is_empty() && module.release < 23;
            if !is_plain {
                self.text(if block.properties.is_empty() {
                    "\nmodule asm"
                } else {
                    "\nmodule asm("
                });
                self.list(&block.properties, |this, (name, value)| {
                    this.text(name);
                    this.text(": ");
                    this.quoted(value);
                });
                self.text(if block.properties.is_empty() { "" } else { ")" });
            }
            self.section(&block.lines, |this, line| {
                this.text(if is_plain { "module asm " } else { "    " });
                this.quoted(line);
            });
        }
        // Function passes may have made structs in any order, so those that the source lacks are sorted.
        let mut structs = lock(&module.named_structs).order.clone();
        structs.sort_by_key(|&ty| {
            module.named_struct_data(ty).map(|named| {
                (
                    !named.name.is_empty(),
                    named.offset.unwrap_or(u32::MAX),
                    &named.name,
                )
            })
        });
        self.section(structs, |this, ty| {
            this.ty(ty);
            this.text(" = type ");
            this.type_contents(ty);
        });
        for (name, kind) in &preamble.comdats {
            self.text("\n");
            self.sigil_name(b'$', name);
            self.text(" = comdat");
            self.word(kind.keyword());
            self.text("\n");
        }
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

    /// A variable, alias or ifunc.
    pub(super) fn variable(&mut self, global: Global) {
        let info = self.module.global(global);
        self.global_name(global);
        self.text(" =");
        self.linkage(info);
        if let Some(model) = info.thread_local {
            self.word("thread_local");
            if model != ThreadLocal::GeneralDynamic {
                ["(", model.keyword(), ")"]
                    .into_iter()
                    .for_each(|part| self.text(part));
            }
        }
        info.unnamed_addr
            .inspect(|unnamed| self.word(unnamed.keyword()));
        let is_variable = info.kind == GlobalKind::Variable;
        self.address_space(info.address_space, is_variable && info.address_space != 0);
        self.text(if info.is_externally_initialized {
            " externally_initialized"
        } else {
            ""
        });
        self.word(if info.is_constant {
            "constant"
        } else {
            info.kind.keyword()
        });
        self.text(" ");
        self.ty(info.value_type);
        if let Some(initializer) = info.initializer {
            self.text(if is_variable { " " } else { ", " });
            // LLVM reads these targets only without their type.
            let is_bare = matches!(self.module.constant(initializer), Some(crate::Constant::Expression(expression)) if crate::text::parse::is_untyped_target(expression.opcode()));
            if is_variable || is_bare {
                self.value(initializer.raw)
            } else {
                self.typed(initializer.raw)
            }
        }
        for which in [
            GlobalText::Section,
            GlobalText::Partition,
            GlobalText::CodeModel,
        ] {
            self.global_text(info, ",", which);
        }
        for sanitizer in Sanitizer::ALL
            .iter()
            .filter(|&&sanitizer| info.has_sanitizer(sanitizer))
        {
            self.text(",");
            self.word(sanitizer.keyword());
        }
        self.global_text(info, ",", GlobalText::Comdat);
        self.align(", align ", info.align);
        self.global_attachments(info, ", ");
        self.group(&info.attributes.function, |numbers| {
            numbers.groups.get_index_of(&info.attributes.function)
        });
        self.text("\n");
    }

    #[inline(always)]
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

    pub(super) fn use_list_order(&mut self, order: &UseListOrder) {
        self.text(if order.of_block {
            "uselistorder_bb "
        } else {
            "uselistorder "
        });
        if order.of_block {
            self.function_and_block(order.value)
        } else {
            self.typed(order.value)
        }
        self.text(", { ");
        self.list(order.indexes.iter().copied(), Self::number);
        self.text(" }");
    }

    fn summary_items(&mut self, items: &[SummaryItem]) {
        for (at, item) in items.iter().enumerate() {
            let follows_word =
                at > 0 && matches!(items[at - 1], SummaryItem::Word(_) | SummaryItem::Number(_));
            self.text(if follows_word && !matches!(item, SummaryItem::Comma) {
                " "
            } else {
                ""
            });
            match item {
                SummaryItem::Word(word) => self.text(word),
                SummaryItem::Label(word) => {
                    [word, ": "].into_iter().for_each(|part| self.text(part))
                }
                SummaryItem::Number(number) => self.number(*number),
                SummaryItem::String(text) => self.quoted(text),
                SummaryItem::Comma => self.text(", "),
                SummaryItem::Entry(number) => {
                    self.text("^");
                    self.number(*number);
                }
                SummaryItem::Parentheses(inner) | SummaryItem::Brackets(inner) => {
                    let brackets = if matches!(item, SummaryItem::Brackets(_)) {
                        b"[]"
                    } else {
                        b"()"
                    };
                    self.out.push(brackets[0]);
                    self.summary_items(inner);
                    self.out.push(brackets[1]);
                }
            }
        }
    }
}

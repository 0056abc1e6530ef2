//! Printing the sections of a module, from the identifier to the summary.

use super::{Definition, Numbers, PrintedBodies, Printer};
use crate::model::function::{Numbering, UseListOrder};
use crate::model::module::SummaryItem;
use crate::support::intern::lock;
use crate::{Global, GlobalKind, Module};
use std::ops::Range;

/// The release from which one `module asm` heads several lines.
const ASSEMBLY_BLOCKS: u32 = 23;

impl Module {
    /// Whether nothing has changed since the source was read.
    pub(crate) fn is_as_read(&self) -> bool {
        self.revision == 0
            && self.globals.capacity() == self.globals.parsed.len()
            && self.functions().all(|f| f.revision() == 0)
    }
}

impl Printer<'_> {
    /// All that stands before the first global.
    pub(super) fn preamble(&mut self) {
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
        self.assembly();
        self.named_structs();
        for (name, kind) in &preamble.comdats {
            self.text("\n");
            self.sigil_name(b'$', name);
            self.text(" = comdat");
            self.word(kind.keyword());
            self.text("\n");
        }
    }

    fn assembly(&mut self) {
        let module = self.module;
        for block in &module.preamble.assembly {
            let has_heading = !block.properties.is_empty() || module.release >= ASSEMBLY_BLOCKS;
            if has_heading {
                self.text("\nmodule asm");
            }
            if !block.properties.is_empty() {
                self.text("(");
                self.list(&block.properties, |this, (name, value)| {
                    this.text(name);
                    this.text(": ");
                    this.quoted(value);
                });
                self.text(")");
            }
            self.section(&block.lines, |this, line| {
                this.text(if has_heading { "    " } else { "module asm " });
                this.quoted(line);
            });
        }
    }

    fn named_structs(&mut self) {
        let module = self.module;
        // Function passes may have made structs in any order, so those that the source lacks are
        // sorted.
        let mut structs = lock(&module.named_structs).order.clone();
        structs.sort_by_key(|&ty| {
            let named = module.named_struct_data(ty)?;
            let position = named.offset.unwrap_or(u32::MAX);
            Some((!named.name.is_empty(), position, &named.name))
        });
        self.section(structs, |this, ty| {
            this.ty(ty);
            this.text(" = type ");
            this.type_contents(ty);
        });
    }

    /// An empty line stands before each function, and before the first global of each other kind.
    pub(super) fn globals(
        &mut self,
        order: &[Global],
        range: Range<usize>,
        printed: &PrintedBodies,
    ) {
        let kind_at = |at: usize| self.module.global(order[at]).kind;
        let mut numbering = Numbering::default();
        for at in range {
            let kind = kind_at(at);
            if kind == GlobalKind::Function || at == 0 || kind_at(at - 1) != kind {
                self.text("\n");
            }
            let global = order[at];
            match kind {
                GlobalKind::Function => self.numbered_function(global, printed, &mut numbering),
                _ => self.variable(global),
            }
        }
    }

    /// `numbering` is storage that one function after another uses. It lives less long than this
    /// printer, so the function gets a printer of its own.
    fn numbered_function(
        &mut self,
        global: Global,
        printed: &PrintedBodies,
        numbering: &mut Numbering,
    ) {
        let definition = match (self.module.slot(global).body.get(), printed.get(global.id)) {
            (Some(body), _) => {
                body.prefetch();
                numbering.compute(body);
                Definition::Body(body, numbering)
            }
            (None, Some(body)) => Definition::Printed(body),
            (None, None) => Definition::Absent,
        };
        let mut printer = Printer::new(self.module, self.numbers, std::mem::take(&mut self.out));
        printer.phrases = self.phrases.as_deref_mut();
        printer.function(global, definition);
        self.out = printer.out;
    }

    /// The module's own `uselistorder` directives, the attribute groups and the named metadata.
    pub(super) fn lists(&mut self, numbers: &Numbers) {
        let module = self.module;
        if numbers.is_as_read {
            self.section(&module.preamble.use_list_orders, Self::use_list_order);
        }
        let groups = numbers.groups.iter().enumerate();
        self.section(groups, |this, (number, attributes)| {
            this.text("attributes #");
            this.number(number);
            this.text(" = {");
            this.attributes(attributes, true);
            this.text(" }");
        });
        self.section(&module.metadata.named, |this, (name, nodes)| {
            this.metadata_name(name);
            this.text(" = !{");
            this.list(nodes, |this, node| this.metadata(node.stored()));
            this.text("}");
        });
    }

    pub(super) fn numbered_nodes(&mut self, numbers: &Numbers, range: Range<usize>) {
        if range.start == 0 {
            self.text("\n");
        }
        for number in range {
            let data = self.module.node_data(numbers.nodes[number]);
            self.text("!");
            self.small_number(number as u32);
            self.text(" = ");
            self.node(data.expect("only nodes are numbered"));
            self.text("\n");
        }
    }

    /// A summary says what each function reads, writes and calls, so any change makes it false.
    pub(super) fn summary(&mut self) {
        if !self.numbers.is_some_and(|numbers| numbers.is_as_read) {
            return;
        }
        self.section(&self.module.preamble.summary, |this, (number, items)| {
            this.text("^");
            this.number(*number);
            this.text(" = ");
            this.summary_items(items);
        });
    }

    fn summary_items(&mut self, items: &[SummaryItem]) {
        let mut follows_word = false;
        for item in items {
            if follows_word && !matches!(item, SummaryItem::Comma) {
                self.text(" ");
            }
            follows_word = matches!(item, SummaryItem::Word(_) | SummaryItem::Number(_));
            match item {
                SummaryItem::Word(word) => self.text(word),
                SummaryItem::Label(word) => {
                    self.text(word);
                    self.text(": ");
                }
                SummaryItem::Number(number) => self.number(*number),
                SummaryItem::String(text) => self.quoted(text),
                SummaryItem::Comma => self.text(", "),
                SummaryItem::Entry(number) => {
                    self.text("^");
                    self.number(*number);
                }
                SummaryItem::Parentheses(inner) => self.summary_group("(", inner, ")"),
                SummaryItem::Brackets(inner) => self.summary_group("[", inner, "]"),
            }
        }
    }

    fn summary_group(&mut self, open: &str, items: &[SummaryItem], close: &str) {
        self.text(open);
        self.summary_items(items);
        self.text(close);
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
}

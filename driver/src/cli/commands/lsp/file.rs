//! What the server answers about one open file.

use irpipe_ir::{Diagnostic, Function, Label, Module, Severity, Source, Value};
use serde_json::{Value as Json, json};

use super::document::{Document, Position, Region};
use super::names::{self, Name};
use crate::cli::commands::check::examine;
use crate::{demangle, log};

/// An editor shows no more than this to any purpose.
const MOST_DIAGNOSTICS: usize = 200;
/// The protocol's numbers for two kinds of symbol.
const FUNCTION: u8 = 12;
const VARIABLE: u8 = 13;

pub(super) struct File {
    pub uri: String,
    pub document: Document,
    /// The last text that parsed. It gives the types, also while the text is broken.
    module: Option<Module>,
}

impl File {
    pub fn new(uri: String, document: Document) -> Self {
        Self {
            uri,
            document,
            module: None,
        }
    }

    /// All that `irpipe check` says of the text as a module.
    pub fn diagnose(&mut self) -> Vec<Json> {
        let source = Source::new(&self.uri, self.document.text());
        let found = match Module::parse(source, None) {
            Ok((module, warnings)) => examine(self.module.insert(module), warnings),
            Err(errors) => errors
                .into_iter()
                .map(log::explain_mixed_operands)
                .collect(),
        };
        let shown = found.iter().take(MOST_DIAGNOSTICS);
        shown.map(|diagnostic| self.describe(diagnostic)).collect()
    }

    fn describe(&self, diagnostic: &Diagnostic) -> Json {
        let place = |label: &Label| {
            let span = label.span().filter(|span| !span.is_printed())?;
            Some(self.document.region(span.range()))
        };
        let related = |label: &Label| {
            Some(json!({ "location": self.location(place(label)?), "message": label.text() }))
        };
        let mut lines = vec![diagnostic.message().to_owned()];
        lines.extend(
            diagnostic
                .notes()
                .iter()
                .map(|note| format!("note: {note}")),
        );
        lines.extend(
            diagnostic
                .helps()
                .iter()
                .map(|help| format!("help: {help}")),
        );
        json!({
            "range": diagnostic.labels().iter().find_map(place).unwrap_or_default(),
            "severity": match diagnostic.severity() {
                Severity::Error => 1,
                Severity::Warning => 2,
                _ => 3,
            },
            "code": diagnostic.code().to_string(),
            "source": "irpipe",
            "message": lines.join("\n"),
            "relatedInformation": Vec::from_iter(diagnostic.labels().iter().skip(1).filter_map(related)),
        })
    }

    fn location(&self, region: Region) -> Json {
        json!({ "uri": self.uri, "range": region })
    }

    fn name_at(&self, position: Position) -> Option<Name<'_>> {
        names::name_at(&self.document, self.document.offset(position))
    }

    /// The places of the name at a position that `is_wanted` accepts.
    pub fn places(&self, position: Position, is_wanted: impl Fn(&Name) -> bool) -> Option<Json> {
        let all = names::occurrences(&self.document, &self.name_at(position)?);
        let wanted = all.into_iter().filter(is_wanted);
        Some(
            wanted
                .map(|name| self.location(self.document.region(name.bytes)))
                .collect(),
        )
    }

    pub fn hover(&self, position: Position) -> Option<Json> {
        let name = self.name_at(position)?;
        let mut lines = Vec::from_iter(
            self.type_of(&name)
                .map(|ty| format!("{}{}: {ty}", name.sigil, name.text)),
        );
        lines.extend(demangle(name.text));
        if lines.is_empty() {
            return None;
        }
        Some(json!({
            "contents": { "kind": "plaintext", "value": lines.join("\n") },
            "range": self.document.region(name.bytes),
        }))
    }

    fn type_of(&self, name: &Name) -> Option<String> {
        let module = self.module.as_ref()?;
        let ty = match name.sigil {
            '@' => module.global(module.find_global(name.text)?).value_type(),
            '%' => {
                let function = names::function_of(&self.document, name)?;
                let f = module.function(module.find_global(function.text)?)?;
                f.type_of(f.find(name.text).or_else(|| numbered(&f, name.text))?)
            }
            _ => return None,
        };
        Some(module.display_type(ty))
    }

    pub fn outline(&self) -> Json {
        let entry = |symbol: names::Symbol| {
            json!({
                "name": demangle(symbol.name.text).unwrap_or_else(|| format!("@{}", symbol.name.text)),
                "kind": if symbol.is_function { FUNCTION } else { VARIABLE },
                "range": self.document.region(symbol.bytes),
                "selectionRange": self.document.region(symbol.name.bytes),
            })
        };
        names::symbols(&self.document)
            .into_iter()
            .map(entry)
            .collect()
    }
}

/// The value that has no name, and is spelt with this number.
fn numbered(f: &Function, number: &str) -> Option<Value> {
    let spelling = format!("%{number}");
    let results = f
        .instructions()
        .filter(|&inst| f.type_of(inst) != irpipe_ir::Type::VOID);
    let mut values = f.arguments().chain(results.map(Value::from));
    values.find(|&value| f.name_of(value).is_empty() && f.display(value) == spelling)
}

//! Reading what must be known before globals and metadata can be: the target, types, comdats, attribute groups, and the
//! names and numbers of everything else. This is the only part of parsing that runs on one thread.

use super::cursor::{Key, skip_trivia, token_end};
use super::dialect::Clue;
use super::split::{Kind, Piece};
use super::{Directory, Log, Reader, Shared};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::module::{AssemblyBlock, Preamble, SummaryItem};
use crate::model::types::NamedStruct;
use crate::support::intern::lock;
use crate::support::scan::Class;
use crate::{ComdatKind, DataLayout, Module, Place, Type, TypeKind};

impl<'a> Reader<'a> {
    fn directive(&mut self, preamble: &mut Preamble, layout_at: &mut usize) -> Result<()> {
        while self.at < self.text.len() {
            if self.eat_word("module") {
                self.assembly(preamble)?;
                continue;
            }
            let field = if self.eat_word("source_filename") {
                &mut preamble.source_filename
            } else if !self.eat_word("target") {
                return Err(self.stray());
            } else if self.eat_word("triple") {
                &mut preamble.triple
            } else {
                self.expect_word("datalayout")?;
                *layout_at = skip_trivia(self.text, self.at + 1);
                &mut preamble.layout_text
            };
            self.expect(b'=')?;
            *field = Some(self.string()?.into());
        }
        Ok(())
    }

    /// What follows `module`.
    fn assembly(&mut self, preamble: &mut Preamble) -> Result<()> {
        let start = self.at;
        let mut properties = Vec::new();
        self.expect_word("asm")?;
        if self.eat(b'(') {
            self.log
                .clues
                .add("`module asm` with properties", Clue::Since(23), start);
            self.list(b')', |this| {
                let name = this
                    .eat_field_name()
                    .ok_or_else(|| this.expected("a property"))?;
                this.string().map(|value| {
                    properties.push((name.escape_ascii().to_string().into(), value.into()))
                })
            })?;
        }
        if preamble
            .assembly
            .last()
            .is_none_or(|block| block.properties != properties)
        {
            preamble.assembly.push(AssemblyBlock {
                properties,
                lines: Vec::new(),
            });
        }
        let lines = &mut preamble
            .assembly
            .last_mut()
            .expect("one was just added")
            .lines;
        lines.push(self.string()?.into());
        while self.peek() == b'"' {
            self.log
                .clues
                .add("`module asm` with several strings", Clue::Since(23), start);
            lines.push(self.string()?.into());
        }
        Ok(())
    }

    fn comdat(&mut self, preamble: &mut Preamble) -> Result<()> {
        let start = self.at;
        let name = self.comdat_name()?;
        self.expect(b'=')?;
        self.expect_word("comdat")?;
        let kind =
            self.expect_keyword("a selection kind such as `any`", ComdatKind::from_keyword)?;
        match preamble.comdats.insert(name, kind) {
            Some(_) => Err(self
                .error(Code::Redefinition, start, "this comdat is defined twice")
                .help("remove one definition")),
            None => Ok(()),
        }
    }

    fn summary_items(&mut self, close: u8) -> Result<Box<[SummaryItem]>> {
        let mut items = Vec::new();
        while self.peek() != close {
            let text = |word: &[u8]| word.escape_ascii().to_string().into();
            let start = self.at;
            items.push(match self.peek() {
                b'"' => SummaryItem::String(self.string()?.into()),
                b'-' | b'0'..=b'9' => {
                    let number = self
                        .big_integer()?
                        .ok_or_else(|| self.expected("a number"))?;
                    SummaryItem::Number(number.try_into().map_err(|_| self.too_large(start))?)
                }
                _ if self.eat(b',') => SummaryItem::Comma,
                _ if self.eat(b'^') => SummaryItem::Entry(self.number()?),
                _ if self.eat(b'(') => {
                    SummaryItem::Parentheses(self.nested(|this| this.summary_items(b')'))?)
                }
                _ if self.eat(b'[') => {
                    SummaryItem::Brackets(self.nested(|this| this.summary_items(b']'))?)
                }
                _ => match self.eat_field_name() {
                    Some(name) => SummaryItem::Label(text(name)),
                    None => SummaryItem::Word(
                        self.expect_keyword("a part of a summary entry", |word| Some(text(word)))?,
                    ),
                },
            });
        }
        if close != 0 {
            self.expect(close)?;
        }
        Ok(items.into())
    }

    fn summary_entry(&mut self, preamble: &mut Preamble) -> Result<()> {
        self.expect(b'^')?;
        let number = self.number()?;
        self.expect(b'=')?;
        let start = self.at;
        let items = self.summary_items(0)?;
        if !matches!(
            *items,
            [
                SummaryItem::Label(_),
                SummaryItem::Number(_) | SummaryItem::Parentheses(_)
            ]
        ) {
            return Err(self
                .error(Code::Syntax, start, "this is not a summary entry")
                .help("write it as in `module: (...)`"));
        }
        preamble.summary.push((number, items));
        Ok(())
    }

    /// `, { indexes }`
    pub fn use_list_indexes(&mut self) -> Result<Box<[u32]>> {
        self.expect(b',')?;
        let start = self.at;
        let mut indexes = Vec::<u32>::new();
        self.expect(b'{')?;
        self.list(b'}', |this| this.number().map(|index| indexes.push(index)))?;
        let mut sorted = indexes.clone();
        sorted.sort_unstable();
        if sorted == indexes || sorted.iter().zip(0..).any(|(&index, place)| index != place) {
            let error = self.error_in(
                Code::Syntax,
                self.since(start),
                "these indexes are no new order",
                "",
            );
            return Err(error
                .help("list each number from 0 on once, in an order other than the rising one"));
        }
        Ok(indexes.into())
    }

    /// The name of the variable or function that starts here, and where it stands.
    fn global_name(&mut self) -> Result<(Key<'a>, usize)> {
        // Up to a string or a comment, a `@` can only be the name's.
        if let end = Class::BeforeOperand.end(self.text, self.at)
            && self.byte(end) == b'@'
            && memchr::memchr3(b'"', b';', b'/', &self.text[self.at..end]).is_none()
        {
            self.at = end;
        }
        while !matches!(self.peek(), b'@' | 0) {
            self.finish(token_end(self.text, self.at));
        }
        let start = self.at;
        self.key(b'@').map(|key| (key, start))
    }
}

/// Reads the lines that stand alone, and sets the module's target.
pub(super) fn read_preamble(
    shared: &Shared<'_>,
    module: &mut Module,
    pieces: &[Piece],
    log: &mut Log,
) {
    let mut preamble = Preamble::default();
    let mut layout_at = 0;
    let directory = Directory::default();
    let mut reader = Reader::new(shared, module, &directory);
    for piece in pieces {
        match piece.kind {
            Kind::Directive => reader.read(piece, |reader| {
                reader.directive(&mut preamble, &mut layout_at)
            }),
            Kind::Comdat => reader.read(piece, |reader| reader.comdat(&mut preamble)),
            Kind::Summary => reader.read(piece, |reader| reader.summary_entry(&mut preamble)),
            _ => None,
        };
    }
    let first_line = shared
        .text
        .split(|byte| matches!(byte, b'\n' | b'\r'))
        .next()
        .unwrap_or_default();
    preamble.identifier = first_line
        .strip_prefix(b"; ModuleID = ")
        .map(|name| String::from_utf8_lossy(name).trim_end().into());
    let text = |bytes: &Option<Box<[u8]>>| {
        String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()).into_owned()
    };
    let layout = match text(&preamble.layout_text).as_str() {
        "" => Ok(DataLayout::for_triple(&text(&preamble.triple))),
        stated => DataLayout::parse(stated),
    };
    let layout =
        layout.unwrap_or_else(|problem| {
            let error = reader.error(Code::InvalidDataLayout, layout_at, problem);
            reader.log.errors.push(error.help(
                "copy the line from what your compiler prints for this target, or leave it out",
            ));
            DataLayout::default()
        });
    log.merge(reader.log);
    module.preamble = preamble;
    module.layout = layout;
}

/// Enters every named type, and then reads their definitions.
pub(super) fn read_types<'t>(
    shared: &'t Shared<'t>,
    module: &Module,
    pieces: &[Piece],
    directory: &mut Directory<'t>,
    log: &mut Log,
) {
    let mut definitions = Vec::new();
    let mut starts = crate::support::hash::HashMap::default();
    for piece in pieces.iter().filter(|piece| piece.kind == Kind::Type) {
        let mut reader = Reader::new(shared, module, directory);
        let head = reader.read_start(piece, |reader| {
            let key = reader.type_name()?.detach(shared.text);
            match starts.insert(key.clone(), piece.start as usize) {
                Some(first) => Err(reader.defined_twice(
                    &format!("the type {}", key.spell('%')),
                    first,
                    piece.start as usize,
                )),
                None => Ok((
                    key,
                    reader.at_struct() || reader.at_word("opaque"),
                    reader.at,
                )),
            }
        });
        log.merge(reader.log);
        let Some((key, is_struct, rest)) = head else {
            continue;
        };
        let ty = is_struct.then(|| {
            let number = if let Key::Number(number) = key {
                number
            } else {
                0
            };
            let named = NamedStruct {
                name: key.text().into(),
                number,
                offset: Some(piece.start),
                body: <_>::default(),
            };
            module.add_named_struct(&mut lock(&module.named_structs), named)
        });
        directory.types.insert(key.clone(), ty);
        definitions.push((
            key,
            ty,
            Piece {
                start: rest as u32,
                ..*piece
            },
        ));
    }
    for (key, ty, piece) in definitions {
        let mut reader = Reader::new(shared, module, directory);
        let defined = reader.read(&piece, |reader| {
            match ty.and_then(|ty| Some((ty, module.named_struct_data(ty)?))) {
                None => reader.alias(),
                Some((ty, _)) if reader.eat_word("opaque") => Ok(ty),
                Some((ty, named)) => reader
                    .struct_body()
                    .map(|(fields, packed)| named.body.set((fields[..].into(), packed)))
                    .map(|_| ty),
            }
        });
        log.merge(reader.log);
        directory
            .types
            .insert(key, defined.or(ty).or(Some(Type::I8)));
    }
    log.errors.extend(recursive_struct(module, shared.text));
}

/// The error for a struct that contains itself, if there is one. Nothing may walk types before this is ruled out.
fn recursive_struct(module: &Module, text: &[u8]) -> Option<Diagnostic> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        Open,
        Done,
    }
    let mut states = vec![State::New; module.types.len()];
    let mut stack: Vec<(Type, bool)> = lock(&module.named_structs)
        .order
        .iter()
        .rev()
        .map(|&ty| (ty, false))
        .collect();
    while let Some((ty, is_leaving)) = stack.pop() {
        let Some(state) = ty.table_index().map(|index| &mut states[index as usize]) else {
            continue;
        };
        match *state {
            _ if is_leaving => *state = State::Done,
            State::Done => {}
            State::Open => {
                let open = stack
                    .iter()
                    .rev()
                    .filter(|entry| entry.1)
                    .map(|entry| entry.0);
                let (ty, start) = [ty]
                    .into_iter()
                    .chain(open)
                    .find_map(|ty| Some((ty, module.named_struct_data(ty)?.offset? as usize)))?;
                let error = Diagnostic::error(
                    Code::InvalidType,
                    format!("{} contains itself", module.display_type(ty)),
                );
                return Some(
                    error
                        .label(Site::Source(start..token_end(text, start)), "")
                        .help("hold the inner one by a `ptr`"),
                );
            }
            State::New => {
                *state = State::Open;
                stack.push((ty, true));
                match module.type_kind(ty) {
                    TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => {
                        stack.push((element, false))
                    }
                    TypeKind::Struct { fields: parts, .. }
                    | TypeKind::Target { types: parts, .. } => {
                        stack.extend(parts.iter().map(|&part| (part, false)))
                    }
                    _ => {}
                }
            }
        }
    }
    None
}

/// Reads the attribute groups, and enters the name or number of each global and node. Returns, for each global and each
/// node, where it starts and its number.
pub(super) fn read_names<'t>(
    shared: &'t Shared<'t>,
    module: &Module,
    pieces: &[Piece],
    directory: &mut Directory<'t>,
    log: &mut Log,
) -> [Vec<(u32, u32)>; 2] {
    let mut reader = Reader::new(shared, module, directory);
    let (mut groups, mut nodes) = (
        crate::support::hash::HashMap::<u64, Vec<_>>::default(),
        super::metadata::NodeIndex::default(),
    );
    let mut globals = crate::support::hash::HashMap::default();
    let mut global_origins = Vec::new();
    let mut node_origins = Vec::<(u32, u32)>::new();
    let mut name_starts = Vec::new();
    let mut next_number = 0;
    globals.reserve(
        pieces
            .iter()
            .filter(|piece| matches!(piece.kind, Kind::Variable | Kind::Function))
            .count(),
    );
    for piece in pieces {
        match piece.kind {
            Kind::Group => reader.read(piece, |reader| {
                reader.expect_word("attributes")?;
                reader.expect(b'#')?;
                let list = groups.entry(reader.number()?).or_default();
                reader.expect(b'=')?;
                reader.expect(b'{')?;
                reader.attribute_list(Place::Function, true, list)?;
                if list.is_empty() || !reader.eat(b'}') {
                    Err(reader.expected("an attribute"))
                } else {
                    Ok(())
                }
            }),
            Kind::Node => reader.read_start(piece, |reader| {
                let number = reader.node_number()?;
                node_origins.push((number, piece.start));
                nodes.add(number).map_or(Ok(()), |first| {
                    Err(reader.defined_twice(
                        &format!("!{number}"),
                        node_origins[first as usize].1 as usize,
                        piece.start as usize,
                    ))
                })
            }),
            Kind::Variable | Kind::Function => reader.read_start(piece, |reader| {
                // A header without a name is reported when it is read, with the right words.
                let (key, start) = reader
                    .global_name()
                    .unwrap_or((Key::Number(next_number), piece.start as usize));
                let key = if key == Key::Text(<_>::default()) {
                    Key::Number(next_number)
                } else {
                    key.detach(shared.text)
                };
                let id = global_origins.len() as u32;
                let number = if let Key::Number(number) = key {
                    number
                } else {
                    0
                };
                global_origins.push((piece.start, number));
                name_starts.push(start);
                if let Some(&first) = globals.get(&key) {
                    return Err(reader.defined_twice(
                        &key.spell('@'),
                        name_starts[first as usize],
                        start,
                    ));
                }
                let is_in_order = !key.text().is_empty()
                    || std::mem::replace(&mut next_number, number.saturating_add(1)) <= number;
                globals.insert(key, id);
                if is_in_order {
                    return Ok(());
                }
                Err(reader
                    .error(
                        Code::ValueNumber,
                        start,
                        format!("@{number} is out of order"),
                    )
                    .help("numbers may skip, but never go down"))
            }),
            _ => None,
        };
    }
    log.merge(reader.log);
    directory.groups = groups
        .into_iter()
        .map(|(number, list)| (number, list.into_iter().collect()))
        .collect();
    directory.globals = globals;
    directory.nodes = nodes;
    [global_origins, node_origins]
}

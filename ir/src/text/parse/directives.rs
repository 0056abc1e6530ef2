//! Reading what must be known before globals and metadata can be: the target, types, comdats,
//! attribute groups, and the names and numbers of everything else.

use super::cursor::Key;
use super::dialect::Clue;
use super::global_names::{GlobalNames, HashedKey};
use super::lexical::{skip_trivia, token_end};
use super::metadata::NodeIndex;
use super::split::{Piece, PieceKind};
use super::{Directory, ParseLog, Reader, SharedInput};
use crate::diagnostic::{Code, Diagnostic, Result, Site};
use crate::model::release::{OLDEST, STRICT_LAYOUTS};

use crate::model::module::{AssemblyBlock, Preamble};
use crate::model::types::NamedStruct;
use crate::support::hash::HashMap;
use crate::support::intern::lock;
use crate::support::parallel;
use crate::support::scan::ByteClass;
use crate::{Attribute, ComdatKind, DataLayout, Module, Place, Type};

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

    /// The name of the variable or function that starts here, and where it stands.
    fn global_name(&mut self) -> Result<(Key<'a>, usize)> {
        // Up to a string or a comment, a `@` can only be the name's.
        if let end = ByteClass::BeforeOperand.end(self.text, self.at)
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
///
/// Returns the error that the data layout is from [`STRICT_LAYOUTS`] on, if it is one.
pub(super) fn read_preamble(
    shared: &SharedInput<'_>,
    module: &mut Module,
    pieces: &[Piece],
    log: &mut ParseLog,
) -> Option<Diagnostic> {
    let mut preamble = Preamble::default();
    let comdats = pieces.iter().filter(|it| it.kind == PieceKind::Comdat);
    preamble.comdats.reserve(comdats.count());
    let mut layout_at = 0;
    let directory = Directory::default();
    let mut reader = Reader::new(shared, module, &directory);
    for piece in pieces {
        match piece.kind {
            PieceKind::Directive => reader.read(piece, |reader| {
                reader.directive(&mut preamble, &mut layout_at)
            }),
            PieceKind::Comdat => reader.read(piece, |reader| reader.comdat(&mut preamble)),
            PieceKind::Summary => reader.read(piece, |reader| reader.summary_entry(&mut preamble)),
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
    // The release is known only at the end. Until then the layout is read as the oldest one does.
    let layout_error = |release| {
        let help = "copy the line from what your compiler prints for this target, or leave it out";
        let problem = DataLayout::for_module(&preamble, release).err()?;
        Some(
            reader
                .error(Code::InvalidDataLayout, layout_at, problem)
                .help(help),
        )
    };
    let [for_any_release, for_strict_releases] = [OLDEST, STRICT_LAYOUTS].map(layout_error);
    reader.log.errors.extend(for_any_release);
    log.merge(reader.log);
    module.layout = DataLayout::for_module(&preamble, module.release)
        .or_else(|_| DataLayout::for_module(&preamble, OLDEST))
        .unwrap_or_default();
    module.preamble = preamble;
    for_strict_releases
}

/// Enters every named type, and then reads their definitions.
pub(super) fn read_types<'t>(
    shared: &SharedInput<'t>,
    module: &Module,
    pieces: &[Piece],
    directory: &mut Directory<'t>,
    log: &mut ParseLog,
) {
    for declared in declare_types(shared, module, pieces, directory, log) {
        let mut reader = Reader::new(shared, module, directory);
        let defined = reader.read(&declared.body, |reader| match declared.named_struct {
            Some(ty) => reader.define_struct(ty),
            None => reader.alias(),
        });
        log.merge(reader.log);
        // After an error the name still stands for some type, so that its uses raise no more
        // errors.
        let ty = defined.or(declared.named_struct).unwrap_or(Type::I8);
        directory.types.insert(declared.key, Some(ty));
    }
    log.errors.extend(recursive_struct(module, shared.text));
}

/// A definition `%name = type ...` whose name has been read.
struct DeclaredType<'t> {
    key: Key<'t>,
    /// Absent for another name of a type that is not a struct.
    named_struct: Option<Type>,
    /// What follows `type`.
    body: Piece,
}

/// Makes every named struct without its fields, so that definitions can refer to later ones.
fn declare_types<'t>(
    shared: &SharedInput<'t>,
    module: &Module,
    pieces: &[Piece],
    directory: &mut Directory<'t>,
    log: &mut ParseLog,
) -> Vec<DeclaredType<'t>> {
    let mut declared = Vec::new();
    let mut starts = HashMap::default();
    for piece in pieces.iter().filter(|piece| piece.kind == PieceKind::Type) {
        let start = piece.start as usize;
        let mut reader = Reader::new(shared, module, directory);
        let head = reader.read_start(piece, |reader| {
            let key = reader.type_name()?.detach(shared.text);
            if let Some(first) = starts.insert(key.clone(), start) {
                return Err(reader.defined_twice(
                    &format!("the type {}", key.spell('%')),
                    first,
                    start,
                ));
            }
            let is_struct = reader.at_struct() || reader.at_word("opaque");
            let named_struct = is_struct.then(|| declare_struct(module, &key, piece.start));
            let body = piece.rest_from(reader.at);
            Ok(DeclaredType {
                key,
                named_struct,
                body,
            })
        });
        log.merge(reader.log);
        if let Some(head) = head {
            directory.types.insert(head.key.clone(), head.named_struct);
            declared.push(head);
        }
    }
    declared
}

fn declare_struct(module: &Module, key: &Key<'_>, offset: u32) -> Type {
    let named = NamedStruct {
        name: key.text().into(),
        number: match *key {
            Key::Number(number) => number,
            Key::Text(_) => 0,
        },
        offset: Some(offset),
        body: Default::default(),
    };
    module.add_named_struct(&mut lock(&module.named_structs), named)
}

impl Reader<'_> {
    fn define_struct(&mut self, ty: Type) -> Result<Type> {
        if !self.eat_word("opaque")
            && let Some(named) = self.module.named_struct_data(ty)
        {
            let (fields, packed) = self.struct_body()?;
            named.body.get_or_init(|| (fields[..].into(), packed));
        }
        Ok(ty)
    }
}

/// The error for a struct that contains itself, if there is one.
fn recursive_struct(module: &Module, text: &[u8]) -> Option<Diagnostic> {
    let ty = module.find_recursive_struct()?;
    let start = module.named_struct_data(ty)?.offset? as usize;
    let message = format!("{} contains itself", module.display_type(ty));
    let error = Diagnostic::error(Code::InvalidType, message)
        .label(Site::Source(start..token_end(text, start)), "")
        .help("hold the inner one by a `ptr`");
    Some(error)
}

/// Where the source defines each global and each node.
#[derive(Default)]
pub(super) struct Origins {
    /// The offset of the definition, and the number if there is no name.
    pub globals: Vec<(u32, u32)>,
    /// The number, and the offset of the definition.
    pub nodes: Vec<(u32, u32)>,
}

/// What [`read_names`] has found so far.
#[derive(Default)]
struct FoundNames<'t> {
    groups: HashMap<u64, Vec<Attribute>>,
    nodes: NodeIndex,
    globals: GlobalNames<'t>,
    /// Where each global's name stands.
    name_starts: Vec<usize>,
    /// The lowest number that a global without a name may still take.
    next_number: u32,
    origins: Origins,
}

/// How a definition starts.
enum Head<'t> {
    Node(u32),
    /// The name if it could be read, and where that stands.
    Global(Option<(HashedKey<'t>, usize)>),
}

/// Reads the attribute groups, and enters the name or number of each global and node.
pub(super) fn read_names<'t>(
    shared: &SharedInput<'t>,
    module: &Module,
    pieces: &[Piece],
    directory: &mut Directory<'t>,
    log: &mut ParseLog,
) -> Origins {
    const PIECES_AT_A_TIME: usize = 512;
    let new_reader = || Reader::new(shared, module, directory);
    let mut reader = new_reader();
    let mut names = FoundNames::with_room_for(pieces);
    // Fetching the start of each definition from memory is most of the work, and threads share it.
    parallel::for_each(
        pieces.chunks(PIECES_AT_A_TIME),
        module.is_large(),
        new_reader,
        |reader, pieces| {
            let with_head = |piece| Some((piece, reader.head(piece, shared.text)?));
            let heads = Vec::from_iter(pieces.iter().filter_map(with_head));
            (heads, std::mem::take(&mut reader.log.errors))
        },
        |(heads, errors)| {
            reader.log.errors.extend(errors);
            for (piece, head) in heads {
                names.add(&mut reader, piece, head);
            }
        },
    );
    for piece in pieces.iter().filter(|piece| piece.kind == PieceKind::Group) {
        reader.read(piece, |reader| names.add_group(reader));
    }
    log.merge(reader.log);

    for (number, list) in names.groups {
        directory.groups.insert(number, list.into_iter().collect());
    }
    directory.globals = names.globals;
    directory.nodes = names.nodes;
    names.origins
}

impl Reader<'_> {
    /// Gives nothing for a piece that defines no global or node, or whose error is logged.
    #[inline]
    fn head<'t>(&mut self, piece: &Piece, text: &'t [u8]) -> Option<Head<'t>> {
        match piece.kind {
            PieceKind::Node => {
                let read = || self.read_start(piece, Self::node_number);
                piece.node_number().or_else(read).map(Head::Node)
            }
            PieceKind::Variable | PieceKind::Function => {
                // A header without a name is reported when it is read, with the right words.
                let earlier_errors = self.log.errors.len();
                let name = self.read_start(piece, Self::global_name);
                self.log.errors.truncate(earlier_errors);
                Some(Head::Global(
                    name.map(|(key, start)| (key.detach(text).into(), start)),
                ))
            }
            _ => None,
        }
    }
}

impl<'t> FoundNames<'t> {
    fn with_room_for(pieces: &[Piece]) -> Self {
        let global_count = pieces.iter().filter(|piece| piece.is_global()).count();
        let mut names = Self {
            globals: GlobalNames::with_capacity(global_count),
            ..Self::default()
        };
        names.origins.nodes.reserve(pieces.len() - global_count);
        names
    }

    #[inline]
    fn add(&mut self, reader: &mut Reader<'_>, piece: &Piece, head: Head<'t>) {
        let outcome = match head {
            Head::Node(number) => self.add_node(reader, piece, number),
            Head::Global(name) => self.add_global(reader, piece, name),
        };
        if let Err(error) = outcome {
            reader.log.errors.push(error);
        }
    }

    /// `attributes #7 = { ... }`. As in LLVM, a second definition adds to the first.
    fn add_group(&mut self, reader: &mut Reader<'_>) -> Result<()> {
        reader.expect_word("attributes")?;
        reader.expect(b'#')?;
        let list = self.groups.entry(reader.number()?).or_default();
        reader.expect(b'=')?;
        reader.expect(b'{')?;
        reader.attribute_list(Place::Function, true, list)?;
        if list.is_empty() || !reader.eat(b'}') {
            return Err(reader.expected("an attribute"));
        }
        Ok(())
    }

    #[inline]
    fn add_node(&mut self, reader: &Reader<'_>, piece: &Piece, number: u32) -> Result<()> {
        self.origins.nodes.push((number, piece.start));
        let Some(first) = self.nodes.add(number) else {
            return Ok(());
        };
        let (_, first_start) = self.origins.nodes[first as usize];
        Err(reader.defined_twice(
            &format!("!{number}"),
            first_start as usize,
            piece.start as usize,
        ))
    }

    fn add_global(
        &mut self,
        reader: &Reader<'_>,
        piece: &Piece,
        name: Option<(HashedKey<'t>, usize)>,
    ) -> Result<()> {
        let next_number = || Key::Number(self.next_number).into();
        let (name, start) = match name {
            Some((name, start)) if name.key == Key::Text(b"".into()) => (next_number(), start),
            Some(name) => name,
            None => (next_number(), piece.start as usize),
        };
        let number = name.key.number();
        self.origins
            .globals
            .push((piece.start, number.unwrap_or(0)));
        self.name_starts.push(start);
        if let Some(first) = self.globals.add(name) {
            let name = self.globals.keys()[first as usize].spell('@');
            return Err(reader.defined_twice(&name, self.name_starts[first as usize], start));
        }

        let Some(number) = number else { return Ok(()) };
        let lowest = std::mem::replace(&mut self.next_number, number.saturating_add(1));
        if number < lowest {
            let error = reader.error(
                Code::ValueNumber,
                start,
                format!("@{number} is out of order"),
            );
            return Err(error.help("numbers may skip, but never go down"));
        }
        Ok(())
    }
}

//! Reading bitcode.
//!
//! The module block is first only walked, which finds its inner blocks without reading them. They
//! are then read in the order in which they need each other, whatever their order in the file:
//!
//! 1. the [`Tables`]: types, attributes, and the names of metadata kinds, bundles and sync scopes;
//! 2. the globals;
//! 3. the module's constants and metadata, by a [`Decoder`];
//! 4. the bodies, in parallel. Each thread goes on from its own copy of that decoder.
//!
//! What the text format cannot express is refused here, so that the rest of the crate may rely on
//! the same things after either reader. All else is left to the verifier.

mod attributes;
mod body;
mod calls;
mod constants;
mod expressions;
mod globals;
mod instructions;
mod metadata;
mod nodes;
mod tables;
mod types;

use super::bitstream::{Block, BlockItem, Stream};
use super::codes::{block, record};
use super::container::{self, Contents};
use super::problem::{At, Result, damaged, past_limit, require};
use crate::model::assembler::BlockAddress;
use crate::model::constant::WrittenName;
use crate::model::handle::Raw;
use crate::model::metadata::{MetadataId, NodeData};
use crate::model::module::summary_note;
use crate::model::release;
use crate::support::hash::HashMap;
use crate::support::intern::lock;
use crate::support::parallel;
use crate::{Code, Diagnostic, Global, Module, Type, Value};
use body::{BodyDecoder, DecodedBody};
use globals::GlobalRecords;
use metadata::{MetadataSlot, ModuleMetadata};
use std::sync::Mutex;
use tables::Tables;
use types::Extent;

/// The size of file from which threads pay.
const LARGE_FILE_BYTES: usize = 32 << 10;
/// A record may take a few bits, so a damaged file could otherwise ask for much room in vain.
const MOST_GLOBALS_RESERVED: usize = 1 << 16;

pub(super) fn read_module(file: &[u8]) -> Result<(Module, Vec<Diagnostic>), Diagnostic> {
    let (bytes, offset) = container::unwrap(file).map_err(|problem| problem.diagnostic(0, None))?;
    let contents = Contents::find(bytes).map_err(|problem| problem.diagnostic(offset, None))?;
    let [module_block] = contents.modules[..] else {
        return Err(several_modules(contents.modules.len()));
    };

    let release = contents.release();
    let producer = contents.producer.as_deref().unwrap_or("an unnamed writer");
    if release.is_some_and(|release| !(release::OLDEST..=release::NEWEST).contains(&release)) {
        let known = format!("LLVM {} to {}", release::OLDEST, release::NEWEST);
        let message = format!("this bitcode is of {producer}, and irpipe reads that of {known}");
        return Err(Diagnostic::error(Code::ReleaseMismatch, message)
            .help("make text of it with `llvm-dis`"));
    }
    let unfamiliar_producer = (!contents.is_familiar()).then_some(producer);
    decode(bytes, module_block, &contents)
        .map_err(|problem| problem.diagnostic(offset, unfamiliar_producer))
}

fn several_modules(count: usize) -> Diagnostic {
    let message = format!("this bitcode holds {count} modules, and irpipe works on one");
    Diagnostic::error(Code::InvalidBitcode, message)
        .note("clang writes two under `-fsplit-lto-unit`, which `-fwhole-program-vtables` implies")
        .help("take them apart with `llvm-modextract`, or compile without splitting")
}

fn decode(
    bytes: &[u8],
    module_block: Block,
    contents: &Contents,
) -> Result<(Module, Vec<Diagnostic>)> {
    let mut stream = Stream::new(bytes);
    let mut module = Module::new();
    module.release = contents.release().unwrap_or(release::REFERENCE);

    let blocks = InnerBlocks::find(&stream, module_block)?;
    for info in blocks.of_kind(block::BLOCK_INFO) {
        stream.read_block_info(info)?;
    }
    let names = read_string_table(&stream, contents.string_table)?;
    let tables = Tables::read(&stream, &blocks, &module)?;
    module
        .globals
        .parsed
        .reserve_exact(blocks.global_count.min(MOST_GLOBALS_RESERVED));
    let globals = GlobalRecords::read(&stream, module_block, &names, &tables, &mut module)?;

    let mut decoder = Decoder::new(&stream, &tables, &module);
    for constants in blocks.of_kind(block::CONSTANTS) {
        decoder.read_constants(constants)?;
    }
    let mut metadata = ModuleMetadata::default();
    for nodes in blocks.of_kind(block::METADATA) {
        decoder.read_metadata(nodes, Some(&mut metadata))?;
    }
    let global_constants = globals.resolve_constants(&decoder)?;
    let nodes = decoder.finish_module_level();
    let mut addresses = std::mem::take(&mut decoder.block_addresses);
    let bodies = read_bodies(&decoder, &globals.definitions, &blocks).at(module_block.end)?;

    globals::set_constants(&mut module, global_constants);
    module.metadata.parsed = nodes;
    metadata.add_to(&mut module);
    add_bodies(&mut module, bodies, &mut addresses, is_large(&stream)).at(module_block.end)?;
    if let Some(unbound) = module
        .bind_block_addresses(addresses, |_, block| WrittenName::Number(block.0))
        .first()
    {
        return Err(damaged("a `blockaddress` names no block")).at(unbound.offset);
    }
    if contents.release().is_none()
        && let Some(release) = release::producer_release(&module)
    {
        module.set_release(release.max(release::OLDEST));
    }
    let note = blocks.has_summary().then(summary_note);
    Ok((module, Vec::from_iter(note)))
}

/// The blocks inside the module block.
struct InnerBlocks {
    blocks: Vec<Block>,
    /// How many of the records between them are globals.
    global_count: usize,
}

impl InnerBlocks {
    fn find(stream: &Stream<'_>, module_block: Block) -> Result<Self> {
        use super::codes::module::{ALIAS, FUNCTION, IFUNC, VARIABLE};
        let mut blocks = Vec::new();
        let mut global_count = 0;
        stream.for_each_entry(module_block, |entry| {
            match entry {
                BlockItem::Block(inner) => blocks.push(inner),
                BlockItem::Record(record) => {
                    let is_global = matches!(record.code, VARIABLE | FUNCTION | ALIAS | IFUNC);
                    global_count += usize::from(is_global);
                }
            }
            Ok(())
        })?;
        Ok(Self {
            blocks,
            global_count,
        })
    }

    fn of_kind(&self, id: u64) -> impl Iterator<Item = Block> {
        self.blocks
            .iter()
            .copied()
            .filter(move |inner| inner.id == id)
    }

    fn has_summary(&self) -> bool {
        let is_summary =
            |inner: &Block| matches!(inner.id, block::THIN_LTO_SUMMARY | block::FULL_LTO_SUMMARY);
        self.blocks.iter().any(is_summary)
    }
}

fn is_large(stream: &Stream<'_>) -> bool {
    stream.byte_count() >= LARGE_FILE_BYTES
}

fn read_string_table(stream: &Stream<'_>, table: Option<Block>) -> Result<Vec<u8>> {
    let Some(table) = table else {
        return Err(damaged("the file ends without its string table")).at(stream.byte_count() * 8);
    };
    let mut names = Vec::new();
    stream.for_each_record(table, |entry| {
        if entry.code == record::STRING_TABLE {
            names = entry.blob.to_vec();
        }
        Ok(())
    })?;
    Ok(names)
}

/// A value that has a number, with its type.
#[derive(Clone, Copy)]
struct NumberedValue {
    raw: Raw,
    ty: Type,
}

/// Reads constants and metadata, and knows what each number of a value or of metadata stands for. A
/// body adds its own numbers after the module's, and they are dropped again at its end.
#[derive(Clone)]
struct Decoder<'a> {
    stream: &'a Stream<'a>,
    tables: &'a Tables,
    module: &'a Module,
    values: Vec<NumberedValue>,
    /// For the constants that are made of others.
    extents: HashMap<Raw, Extent>,
    block_addresses: Vec<BlockAddress>,
    metadata: Vec<MetadataSlot>,
    /// The elements of each [`MetadataSlot::LocalList`].
    local_lists: Vec<Box<[u64]>>,
    /// The nodes that were read and are not yet in the module.
    nodes: Vec<NodeData>,
    /// The place in the module's table of the first of `nodes`. Every body starts after the
    /// module's own nodes, and is [renumbered](DecodedBody::renumber_nodes) once the bodies before
    /// it are known.
    first_node: u32,
    /// The module's own locations, which an instruction's location may turn out to be equal to.
    shared_locations: HashMap<NodeData, MetadataId>,
}

impl<'a> Decoder<'a> {
    /// The globals are the first values.
    fn new(stream: &'a Stream<'a>, tables: &'a Tables, module: &'a Module) -> Self {
        let numbered = |global: Global| NumberedValue {
            raw: Value::from(global).raw,
            ty: module.type_of(global),
        };
        Self {
            stream,
            tables,
            module,
            values: module.globals().map(numbered).collect(),
            extents: HashMap::default(),
            block_addresses: Vec::new(),
            metadata: Vec::new(),
            local_lists: Vec::new(),
            nodes: Vec::new(),
            first_node: 0,
            shared_locations: HashMap::default(),
        }
    }

    /// Takes the module's own nodes, and gets ready for bodies.
    fn finish_module_level(&mut self) -> Vec<NodeData> {
        self.shared_locations = self.uniqued_locations(0).collect();
        self.first_node = self.nodes.len() as u32;
        std::mem::take(&mut self.nodes)
    }
}

/// The bodies stand in the order of the functions that are defined.
fn read_bodies(
    decoder: &Decoder<'_>,
    functions: &[Global],
    blocks: &InnerBlocks,
) -> Result<Vec<DecodedBody>> {
    let has_all_bodies = blocks.of_kind(block::FUNCTION).count() == functions.len();
    require(
        has_all_bodies,
        "the bodies do not match the functions that are defined",
    )?;
    let bodies = Vec::from_iter(
        functions
            .iter()
            .copied()
            .zip(blocks.of_kind(block::FUNCTION)),
    );
    let decoded = parallel::map_largest_first(
        bodies,
        is_large(decoder.stream),
        |(_, block)| block.end - block.start,
        || BodyDecoder::new(decoder.clone()),
        |decoder, (function, block)| decoder.read_body(function, block),
    );
    decoded.into_iter().collect()
}

/// Moves the bodies and their nodes into the module.
fn add_bodies(
    module: &mut Module,
    mut bodies: Vec<DecodedBody>,
    addresses: &mut Vec<BlockAddress>,
    is_large: bool,
) -> Result<()> {
    // Nodes get their places in the order of the functions, so that scheduling cannot show.
    let first_local = module.metadata.parsed.len() as u32;
    let mut local_count = 0;
    let mut to_renumber = Vec::new();
    for body in bodies.iter_mut().filter(|body| !body.nodes.is_empty()) {
        let shift = local_count as u32;
        local_count += body.nodes.len();
        to_renumber.push((Mutex::new(body), shift));
    }
    MetadataId::check_count(first_local as usize + local_count).map_err(past_limit)?;
    parallel::map(&to_renumber, is_large, |(body, shift)| {
        lock(body).renumber_nodes(first_local, *shift);
    });

    let has_calls = bodies.iter().any(|body| body.has_debug_calls);
    let has_records = bodies.iter().any(|body| body.has_debug_records);
    require(
        !(has_calls && has_records),
        "it has both debug records and calls of `llvm.dbg.*`",
    )?;
    module.debug_calls = (has_calls || has_records).then_some(has_calls);
    module.metadata.parsed.reserve_exact(local_count);
    for decoded in bodies {
        module.metadata.parsed.extend(decoded.nodes);
        addresses.extend(decoded.block_addresses);
        metadata::attach_to_global(module, decoded.function, decoded.attachments);
        module.slot(decoded.function).put_body(decoded.body);
    }
    Ok(())
}

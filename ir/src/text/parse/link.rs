//! Running the phases of parsing, and joining what they read into one module.

use super::body::BodyReader;
use super::cursor::{Key, token_end};
use super::dialect::{DEBUG_CALLS, RECORDS};
use super::globals::BodyStart;
use super::split::{Kind, Piece};
use super::{Directory, Log, Reader, Shared, directives, offset_of};
use crate::diagnostic::{Code, Diagnostic, Site};
use crate::model::constant::{ConstantData, WrittenName};
use crate::model::function::UseListOrder;
use crate::model::handle::Raw;
use crate::model::metadata::{MetadataId, NodeData};
use crate::model::module::GlobalSlot;
use crate::support::hash::HashMap;
use crate::support::intern::lock;
use crate::support::parallel;
use crate::{GlobalInfo, Metadata, Module, Source, Type};
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// A run of definitions this long is worth handing to a thread, and still small enough to share out evenly.
const RUN_BYTES: u32 = 32 << 10;

/// Cuts items into runs of about [`RUN_BYTES`].
fn runs<T>(items: &[T], size: impl Fn(&T) -> u32) -> Vec<&[T]> {
    let mut filled = 0;
    let goes_on = move |item: &T, _: &T| {
        filled += size(item);
        filled < RUN_BYTES || std::mem::take(&mut filled) == 0
    };
    items.chunk_by(goes_on).collect()
}

/// What one run of definitions holds, apart from bodies.
#[derive(Default)]
struct Run<'t> {
    globals: Vec<(GlobalInfo, Option<(BodyStart<'t>, u32)>)>,
    nodes: Vec<NodeData>,
    named: Vec<(Box<[u8]>, Vec<Metadata>)>,
    use_list_orders: Vec<UseListOrder>,
    log: Log,
}

fn read_run<'t>(reader: &mut Reader<'_>, text: &'t [u8], pieces: &[Piece]) -> Run<'t> {
    let mut run = Run::default();
    run.nodes.reserve_exact(
        pieces
            .iter()
            .filter(|piece| piece.kind == Kind::Node)
            .count(),
    );
    for piece in pieces {
        match piece.kind {
            Kind::Node => run.nodes.extend(reader.read(piece, |reader| {
                reader.node_number()?;
                reader.expect(b'=')?;
                reader.node_definition()
            })),
            Kind::Variable | Kind::Function => {
                let read = reader.read(piece, |reader| match piece.kind {
                    Kind::Variable => reader.variable().map(|info| (info, None)),
                    _ => reader.function_header(),
                });
                // A stand-in keeps the bodies readable, so that their errors are reported too.
                let (info, body) =
                    read.unwrap_or_else(|| (GlobalInfo::variable("", Type::I8), None));
                run.globals
                    .push((info, body.map(|body| (body.detach(text), piece.end))));
            }
            Kind::NamedMetadata => run.named.extend(reader.read(piece, |reader| {
                let name = reader.metadata_name()?.into();
                let mut nodes = Vec::new();
                b"=!{"
                    .iter()
                    .try_for_each(|&punctuation| reader.expect(punctuation))?;
                reader
                    .list(b'}', |reader| {
                        reader.node_handle().map(|node| nodes.push(node))
                    })
                    .map(|()| (name, nodes))
            })),
            Kind::UseListOrder => run.use_list_orders.extend(reader.read(piece, |reader| {
                let of_block = reader.eat_word("uselistorder_bb");
                let value = match of_block {
                    true => reader.block_address(None)?.raw,
                    false => {
                        reader
                            .expect_word("uselistorder")
                            .and_then(|()| reader.typed_constant())?
                            .raw
                    }
                };
                Ok(UseListOrder {
                    value,
                    of_block,
                    indexes: reader.use_list_indexes()?,
                })
            })),
            _ => {}
        }
    }
    Run {
        log: std::mem::take(&mut reader.log),
        ..run
    }
}

pub(super) fn read(
    source: &Arc<Source>,
    pieces: &[Piece],
    release: Option<u32>,
    first_errors: &[usize],
) -> Result<(Module, Vec<Diagnostic>), Vec<Diagnostic>> {
    let shared = Shared {
        text: source.text(),
        intrinsics: <_>::default(),
        first_errors,
    };
    let mut module = Module::new();
    let mut directory = Directory::default();
    let mut log = Log::default();
    module.source = Some(source.clone());
    let is_large = module.is_large();
    directives::read_preamble(&shared, &mut module, pieces, &mut log);
    directives::read_types(&shared, &module, pieces, &mut directory, &mut log);
    if log
        .errors
        .iter()
        .any(|error| error.code() == Code::InvalidType)
    {
        return Err(failure(&module, &directory, pieces, log));
    }
    let [global_origins, node_origins] =
        directives::read_names(&shared, &module, pieces, &mut directory, &mut log);

    let read = parallel::map_with(
        &runs(pieces, |piece| {
            if piece.kind == Kind::Function {
                200
            } else {
                piece.end - piece.start
            }
        }),
        is_large,
        || Reader::new(&shared, &module, &directory),
        |reader, pieces| read_run(reader, shared.text, pieces),
    );
    let mut bodies = Vec::new();
    module.globals.parsed.reserve_exact(global_origins.len());
    module.metadata.parsed.reserve_exact(node_origins.len());
    for run in read {
        for (info, body) in run.globals {
            let id = module.globals.parsed.len();
            bodies.extend(body.map(|(start, end)| (id as u32, start, end)));
            module.globals.parsed.push(GlobalSlot {
                origin: Some(global_origins[id]),
                ..GlobalSlot::new(info)
            });
        }
        module.metadata.parsed.extend(run.nodes);
        run.named
            .into_iter()
            .for_each(|(name, nodes)| module.metadata.named.entry(name).or_default().extend(nodes));
        module.preamble.use_list_orders.extend(run.use_list_orders);
        log.merge(run.log);
    }
    module.globals.order = (0..global_origins.len() as u32).collect();
    module.metadata.origins = node_origins;

    let new_reader = || BodyReader::new(Reader::new(&shared, &module, &directory));
    let runs = runs(&bodies, |(_, start, end)| end - start.brace as u32);
    let logs = parallel::map_with(&runs, is_large, new_reader, |reader, bodies| {
        for (id, start, end) in *bodies {
            let slot = module.globals.slot(*id);
            reader.seek(start.brace, *end);
            match reader
                .body(start, slot.info.value_type)
                .and_then(|body| reader.expect_end().map(|()| body))
            {
                Ok(body) => body
                    .into_iter()
                    .for_each(|body| slot.put_body(Box::new(body))),
                Err(error) => reader.log.errors.push(error),
            }
        }
        std::mem::take(&mut reader.log)
    });
    logs.into_iter().for_each(|other| log.merge(other));
    if log.error_count() == 0 {
        let reader = Reader::new(&shared, &module, &directory);
        log.errors.extend(
            log.global_uses
                .iter()
                .filter_map(|&(id, ty, start)| reader.check_global_type(id, ty, start).err()),
        );
        resolve_block_addresses(&mut module, shared.text, &mut log);
        log.errors.extend(mixed_debug_forms(&log, shared.text));
    }
    if log.error_count() > 0 {
        return Err(failure(&module, &directory, pieces, log));
    }

    order_intrinsics(&mut module, &shared);
    let is_unreferenced =
        |&place: &u32| !directory.nodes.referenced[place as usize].load(Ordering::Relaxed);
    module.metadata.unreferenced = (0..module.metadata.parsed.len() as u32)
        .filter(is_unreferenced)
        .map(MetadataId::parsed)
        .collect();
    module.debug_calls = log
        .clues
        .first(DEBUG_CALLS)
        .map(|_| true)
        .or(log.clues.first(RECORDS).map(|_| false));
    module.release = release.unwrap_or_else(|| log.clues.release(&module));
    let warnings = log.clues.warnings(module.release, shared.text);
    Ok((module, warnings))
}

/// The errors in the order of the source, each with its function, and with one message for each undefined name.
fn failure(
    module: &Module,
    directory: &Directory<'_>,
    pieces: &[Piece],
    mut log: Log,
) -> Vec<Diagnostic> {
    log.errors.extend(
        log.undefined
            .into_iter()
            .enumerate()
            .map(|(rank, undefined)| undefined.explain(module, rank)),
    );
    log.errors.sort_by_key(offset_of);
    log.errors
        .dedup_by_key(|error| (offset_of(error), error.code()));
    let mut seen = crate::Set::default();
    log.errors.retain(|error| {
        error.code() != Code::UndefinedName
            || error.message().starts_with('%')
            || seen.insert(error.message().to_owned())
    });
    let globals: Vec<&Piece> = pieces
        .iter()
        .filter(|piece| matches!(piece.kind, Kind::Variable | Kind::Function))
        .collect();
    let names: HashMap<u32, &Key<'_>> = directory
        .globals
        .iter()
        .map(|(key, &id)| (id, key))
        .collect();
    let in_function = |error: Diagnostic| {
        // An error at the start of the next definition is about the one that stopped short there.
        let offset = offset_of(&error) as u32
            - u32::from(error.code() == Code::Syntax && offset_of(&error) > 0);
        let id = globals.partition_point(|piece| piece.end <= offset);
        match globals
            .get(id)
            .filter(|piece| piece.kind == Kind::Function && piece.start <= offset)
            .and(names.get(&(id as u32)))
        {
            Some(key) => error.in_function(key.spell('@')),
            None => error,
        }
    };
    log.errors.into_iter().map(in_function).collect()
}

fn mixed_debug_forms(log: &Log, text: &[u8]) -> Option<Diagnostic> {
    let [record, call] = [log.clues.first(RECORDS)?, log.clues.first(DEBUG_CALLS)?]
        .map(|at| Site::Source(at..token_end(text, at)));
    let error = Diagnostic::error(
        Code::Syntax,
        "this module has both debug records and calls of `llvm.dbg.*`",
    );
    Some(
        error
            .label(record, "a record")
            .label(call, "a call")
            .help("use records from LLVM 19 on, and calls before"),
    )
}

fn resolve_block_addresses(module: &mut Module, text: &[u8], log: &mut Log) {
    let mut blocks: HashMap<u32, HashMap<WrittenName, u32>> = HashMap::default();
    for &(address, start) in &log.block_addresses {
        let ConstantData::BlockAddress(function, name) =
            module.constants[Raw::payload(address)].1.clone()
        else {
            continue;
        };
        let found = module
            .globals
            .slot_mut(function.id)
            .body
            .get_mut()
            .and_then(|body| {
                let names = blocks.entry(function.id).or_insert_with(|| {
                    let name = |name: crate::model::function::Name| {
                        name.source_number().map_or_else(
                            || WrittenName::Text(body.text_of(name).into()),
                            WrittenName::Number,
                        )
                    };
                    body.block_rows()
                        .map(|(id, block)| (name(block.name), id))
                        .collect()
                });
                names
                    .get(&*name)
                    .map(|&block| body.addresses.insert(address, block))
            });
        if found.is_none() {
            let error = Diagnostic::error(
                Code::UndefinedName,
                format!("{} has no such block", module.display(function)),
            );
            log.errors.push(
                error
                    .label(Site::Source(start..token_end(text, start)), "")
                    .help("name a block of a function that this module defines"),
            );
        }
    }
}

/// Gives the intrinsics that were declared by being called their place, which must not depend on scheduling.
fn order_intrinsics(module: &mut Module, shared: &Shared<'_>) {
    let mut declared: Vec<_> = lock(&shared.intrinsics)
        .drain(..)
        .map(|((name, ty), id)| (name, module.display_type(ty), id))
        .collect();
    declared.sort();
    for overloads in declared.chunk_by(|a, b| a.0 == b.0) {
        for &(_, _, id) in overloads {
            module.globals.order.push(id);
            module.globals.slot_mut(id).is_implicit = overloads.len() > 1;
        }
    }
}

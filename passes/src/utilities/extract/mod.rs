//! Moves blocks into a function of their own, and calls that in their place.
//!
//! 1. Find out whether it can be done (`region.rs`).
//! 2. Give the region one block before it and one after each exit, so that no phi straddles its
//!    edge.
//! 3. Pass the values that leave it through stack slots, which also works when it unwinds.
//! 4. Copy it into the new function, with debug info of its own (`debug.rs`), and call that.

mod debug;
mod region;

use irpipe_ir::semantics::attributes_when_outlined;
use irpipe_ir::{
    Block, FunctionData, FunctionEditor, Global, GlobalInfo, GlobalText, Inst, Linkage, Map,
    Metadata, Op, Place, Result, Set, Type, Value, ValueMap,
};

use super::{incoming_block, is_lifetime_marker, split_predecessors, suffixed};
use region::Region;

/// The type of the number by which the new function says which exit it took.
const EXIT_NUMBER: Type = Type::I32;

/// Moves blocks to a new `internal` function, and returns that. Where `name` is taken, it gets a
/// suffix. Only a module pass can add a function.
///
/// The first block must be the only one that is entered from outside. Nothing is changed, and none
/// is returned, if the blocks hold what must stay in this function: an `alloca`, a `ret`, a
/// funclet, a landing pad that catches, a convergent call and the like; or if the function has an
/// attribute that irpipe does not know. They may unwind to one landing pad outside, if nothing else
/// in them throws out of them. The new function keeps their lines, but not their variables.
///
/// Each call reads the whole function.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::extract_blocks;
///
/// let mut module: Module = "
///     define i8 @f(i1 %flag, i8 %x) {
///     entry:
///       br i1 %flag, label %rare, label %done
///     rare:
///       %square = mul i8 %x, %x
///       br label %done
///     done:
///       %result = phi i8 [ %x, %entry ], [ %square, %rare ]
///       ret i8 %result
///     }".parse()?;
/// let mut f = module.edit(module.find_global("f").unwrap())?;
/// let rare = f.blocks().nth(1).unwrap();
/// assert!(extract_blocks(&mut f, &[rare], "f.rare")?.is_some());
/// assert!(f.to_string().contains("call void @f.rare(i8 %x, ptr "));
/// drop(f);
/// assert!(module.verify().is_empty());
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn extract_blocks(
    f: &mut FunctionEditor,
    blocks: &[Block],
    name: impl AsRef<[u8]>,
) -> Result<Option<Global>> {
    let Some(mut region) = Region::new(f, blocks) else {
        return Ok(None);
    };
    let Some(attributes) = attributes_when_outlined(f.info().attributes(Place::Function)) else {
        return Ok(None);
    };
    let site = split_off(f, region.entry(), &region.sources(f), ".call")?;
    let landings = separate_exits(f, &mut region)?;
    store_outputs(f, &mut region)?;
    if let Some(pad) = region.pad {
        unwind_to_caller(f, &region, pad, site)?;
    }
    drop_markers_and_records(f, &region)?;

    let inputs = Vec::from_iter(region.inputs(f));
    let types = Vec::from_iter(inputs.iter().map(|&input| f.type_of(input)));
    let result = if landings.len() > 1 {
        EXIT_NUMBER
    } else {
        Type::VOID
    };
    let mut info = GlobalInfo::function(name, f.function_type(result, &types)?);
    info.set_linkage(Linkage::Internal)
        .set_address_space(f.info().address_space())
        .set_attributes(Place::Function, attributes)
        .set_data(
            FunctionData::Personality,
            f.info().data(FunctionData::Personality),
        )
        .set_text(
            GlobalText::Section,
            f.info().text(GlobalText::Section).map(|name| &**name),
        );
    let mut map = ValueMap::new();
    let location = debug::describe(f, &region, &mut info, &mut map)?;
    let function = f.declare_fresh(&info)?;

    let mut outlined = f.module().define(function)?;
    for (&input, parameter) in inputs.iter().zip(outlined.arguments()) {
        outlined.set_name(parameter, f.name_of(input))?;
        map.insert(input, parameter);
    }
    let start = outlined.add_block("entry");
    map.insert(site, start);
    for (&landing, number) in landings.iter().zip(0..) {
        let exit = outlined.add_block("exit");
        map.insert(landing, exit);
        match result {
            Type::VOID => outlined.at_end(exit).ret_void()?,
            _ => outlined.at_end(exit).ret(f.int(EXIT_NUMBER, number))?,
        };
    }
    let blocks = Vec::from_iter(region.blocks.iter().copied());
    let copies = outlined.copy_blocks_from(f, &blocks, "", &mut map)?;
    outlined.at_end(start).br(copies[0])?;
    drop(outlined);

    let call = Call {
        function,
        inputs,
        location,
    };
    call.put_in(f, site, &landings, region.pad)?;
    f.erase_blocks(&blocks)?;
    Ok(Some(function))
}

#[track_caller]
fn split_off(
    f: &mut FunctionEditor,
    block: Block,
    sources: &[Block],
    suffix: &str,
) -> Result<Block> {
    Ok(split_predecessors(f, block, sources, suffix)?
        .expect("a region has only edges that can be split"))
}

/// Leads the edges to each exit through one block inside the region and one outside. Returns the
/// latter.
#[track_caller]
fn separate_exits(f: &mut FunctionEditor, region: &mut Region) -> Result<Vec<Block>> {
    let mut landings = Vec::new();
    for exit in region.exits(f) {
        let sources = Set::from_iter(
            f.predecessors(exit)
                .filter(|source| region.blocks.contains(source)),
        );
        let inner = split_off(f, exit, &Vec::from_iter(sources), ".leave")?;
        region.blocks.insert(inner);
        landings.push(split_off(f, exit, &[inner], ".return")?);
    }
    Ok(landings)
}

/// Stores each value that is used outside the region, and loads it at each of those uses.
#[track_caller]
fn store_outputs(f: &mut FunctionEditor, region: &mut Region) -> Result<()> {
    for inst in Vec::from_iter(region.code(f)) {
        let outside = Vec::from_iter(f.uses(inst).filter(|found| !region.holds(f, found.user())));
        if outside.is_empty() {
            continue;
        }
        let (ty, entry, name) = (f.type_of(inst), f.entry(), suffixed(f, inst, ".slot"));
        let slot = f.at_top(entry).located(None).named(name).alloca(ty)?;
        if f.opcode(inst).is_terminator() {
            region.blocks.insert(f.block_for_result(inst, 0, "")?);
        }
        f.after_definition(inst)?.store(inst, slot)?;
        let mut loads = Map::<Inst, Value>::default();
        for found in outside {
            let source = incoming_block(f, found.user(), found.position());
            let reader = source
                .and_then(|source| f.terminator(source))
                .unwrap_or(found.user());
            if !loads.contains_key(&reader) {
                loads.insert(reader, f.before(reader).load(ty, slot)?);
            }
            f.set_operand(found.user(), found.position(), loads[&reader])?;
        }
    }
    Ok(())
}

/// Turns each `invoke` that unwinds to the pad outside into a `call`. The call site takes its
/// place.
#[track_caller]
fn unwind_to_caller(
    f: &mut FunctionEditor,
    region: &Region,
    pad: Block,
    site: Block,
) -> Result<()> {
    let sources = Vec::from_iter(
        f.predecessors(pad)
            .filter(|source| region.blocks.contains(source)),
    );
    for phi in f.phis(pad) {
        let value = f
            .incoming_value(phi, sources[0])
            .expect("the block unwinds there");
        f.add_incoming(phi, value, site)?;
        f.remove_incoming(phi, &sources)?;
    }
    for source in sources {
        let invoke = f.terminator(source).expect("the block unwinds there");
        let Op::Invoke { normal, .. } = f.op(invoke) else {
            unreachable!("nothing else leads to a landing pad")
        };
        let call = f.before(invoke).copy_as_call(invoke)?;
        f.before(invoke).br(normal)?;
        f.replace(invoke, call)?;
    }
    Ok(())
}

/// A lifetime marker must name an alloca of its own function, so such a slot lives throughout.
#[track_caller]
fn drop_markers_and_records(f: &mut FunctionEditor, region: &Region) -> Result<()> {
    let markers = region.code(f).filter(|&inst| is_lifetime_marker(f, inst));
    let slots = Set::from_iter(markers.filter_map(|marker| f.call_arguments(marker).next_back()));
    let users = slots
        .iter()
        .flat_map(|&slot| f.uses(slot))
        .map(|found| found.user());
    let markers = Vec::from_iter(users.filter(|&user| is_lifetime_marker(f, user)));
    f.erase_all(&markers)?;
    for inst in Vec::from_iter(region.code(f)) {
        for record in Vec::from_iter(f.records_before(inst)) {
            f.erase_record(record)?;
        }
    }
    Ok(())
}

struct Call {
    function: Global,
    inputs: Vec<Value>,
    location: Option<Metadata>,
}

impl Call {
    /// Ends `site` with the call, and a branch to the landing that its result names.
    #[track_caller]
    fn put_in(
        &self,
        f: &mut FunctionEditor,
        site: Block,
        landings: &[Block],
        pad: Option<Block>,
    ) -> Result<()> {
        f.erase(f.terminator(site).expect("it leads to the region"))?;
        let mut onward = site;
        let taken = match pad {
            Some(pad) => {
                onward = f.add_block_after(site, suffixed(f, site, ".done"))?;
                f.at_end(site).located(self.location).invoke(
                    self.function,
                    &self.inputs,
                    onward,
                    pad,
                )?
            }
            None => f
                .at_end(site)
                .located(self.location)
                .call(self.function, &self.inputs)?,
        };
        let case = |(&landing, number)| (f.int(EXIT_NUMBER, number), landing);
        let cases = Vec::from_iter(landings.iter().zip(0..).skip(1).map(case));
        match landings {
            [] => f.at_end(onward).unreachable(),
            [only] => f.at_end(onward).br(*only),
            [first, ..] => f.at_end(onward).switch(taken, *first, &cases),
        }
        .map(drop)
    }
}

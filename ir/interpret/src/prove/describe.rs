//! Descriptions of types, constants and instructions, which are equal only where two modules mean
//! the same. Printed text will not do, since it has names of structs and numbers of nodes.

use irpipe_ir::internal::{self, AttributeList};
use irpipe_ir::{
    Attribute, Attributes, Constant, FieldValue, Function, Global, GlobalInfo, GlobalKind,
    GlobalText, Inst, Metadata, MetadataKind, Module, NodeKind, Op, Opcode, Set, Type, TypeKind,
    Value,
};

use super::encode::{Encoded, Unencoded, require};

/// How deep constants and metadata are followed.
const DEEPEST: u32 = 64;

/// A type, with the body of each named struct in it.
pub(super) fn ty(module: &Module, ty: Type) -> String {
    let mut text = module.display_type(ty);
    if ty.is_int() || ty.is_pointer() {
        return text;
    }
    for part in internal::parts_of(module, [ty]) {
        if let TypeKind::Struct { fields, packed } = module.type_kind(part) {
            let fields = Vec::from_iter(fields.iter().map(|&field| module.display_type(field)));
            text += &format!(" {} = {packed} {fields:?}", module.display_type(part));
        }
    }
    text
}

pub(super) fn attribute(module: &Module, attribute: &Attribute) -> String {
    let text = module.display_attributes(&Attributes::default().with(attribute.clone()));
    text + &attribute
        .as_type()
        .map_or_else(String::new, |it| ty(module, it))
}

/// The order in which they were written means nothing.
fn attributes(module: &Module, set: &Attributes) -> String {
    let mut each = Vec::from_iter(set.iter().map(|it| attribute(module, it)));
    each.sort_unstable();
    format!("{each:?}")
}

/// The sets of a function or a call, each as `select` leaves it. Empty ones at the end do not count.
pub(crate) fn attribute_list(
    module: &Module,
    list: &AttributeList,
    select: fn(&Attributes) -> Attributes,
) -> Vec<String> {
    let mut sets = Vec::from_iter(list.sets().map(|set| attributes(module, &select(set))));
    while sets.pop_if(|set| set == "[]").is_some() {}
    sets
}

pub(super) fn constant(module: &Module, value: Value) -> Encoded<String> {
    let mut text = format!(
        "{} {}",
        ty(module, module.type_of(value)),
        module.display(value)
    );
    let mut parts = Set::from_iter([value]);
    internal::close(&mut parts, |part, found| {
        found.extend(module.constant_operands(part))
    });
    for part in parts {
        match module.constant(part).ok_or(Unencoded)? {
            // These two go by numbers or names that need not correspond.
            Constant::BlockAddress(_) => return Err(Unencoded),
            Constant::Global(global) => require(!module.global(global).name().is_empty())?,
            Constant::Expression(expression) => {
                text.extend(expression.source_type().map(|source| ty(module, source)));
            }
            _ => {}
        }
    }
    Ok(text)
}

/// All that code can rely on of a global, but for the body of a function.
pub(super) fn global(module: &Module, global: Global) -> Encoded<String> {
    let info = module.global(global);
    let sets = attribute_list(module, internal::attributes_of(info), Attributes::clone);
    // What a variable starts with only bears on a function if it stays so.
    let mut contents = None;
    if info.is_constant() || info.kind() == GlobalKind::Alias {
        contents = info
            .initializer()
            .map(|it| constant(module, it))
            .transpose()?;
    }
    let facts = (
        info.kind(),
        info.linkage(),
        info.is_constant(),
        info.align(),
        info.address_space(),
        info.thread_local(),
        info.calling_convention(),
    );
    Ok(format!(
        "{facts:?} {} {sets:?} {contents:?}",
        ty(module, info.value_type())
    ))
}

/// What the linker and the code generator make of a global.
pub(super) fn symbol(info: &GlobalInfo) -> String {
    use GlobalText::{Comdat, Gc, Section};
    let texts = [Section, Comdat, Gc].map(|which| info.text(which));
    let reach = (info.linkage(), info.visibility(), info.dll_storage());
    format!("{reach:?} {texts:?}")
}

/// A node that is met again goes by its place in `seen`, so that one function's nodes keep apart.
pub(super) fn metadata(
    module: &Module,
    root: Metadata,
    seen: &mut Set<Metadata>,
) -> Encoded<String> {
    nested_metadata(module, root, seen, 0)
}

fn nested_metadata(
    module: &Module,
    metadata: Metadata,
    seen: &mut Set<Metadata>,
    depth: u32,
) -> Encoded<String> {
    require(depth < DEEPEST)?;
    let node = match module.metadata_kind(metadata) {
        MetadataKind::String(text) => return Ok(format!("{text:?}")),
        MetadataKind::Value(value) => return constant(module, value),
        MetadataKind::Node(node) if node.kind() == NodeKind::Tuple => node,
        MetadataKind::Node(_) => return Ok("debug information".into()),
        _ => return Err(Unencoded),
    };
    let (number, is_new) = seen.insert_full(metadata);
    let mut text = format!("!{number}");
    if is_new {
        for element in node.elements() {
            text += &match element {
                FieldValue::Metadata(inner) => nested_metadata(module, inner, seen, depth + 1)?,
                FieldValue::Null => "null".into(),
                _ => return Err(Unencoded),
            };
            text.push(',');
        }
        text.push(';');
    }
    Ok(text)
}

/// How a call is made, with each set of attributes as `select` leaves it.
pub(super) fn call(
    f: &Function<'_>,
    call: Inst,
    select: fn(&Attributes) -> Attributes,
) -> Encoded<String> {
    let site = internal::call_site(f, call).ok_or(Unencoded)?;
    let sets = attribute_list(f, &site.attributes, select);
    let types = Vec::from_iter(f.call_arguments(call).map(|it| ty(f, f.type_of(it))));
    let manner = (
        site.convention,
        f.tail_kind(call),
        Vec::from_iter(f.bundles(call)),
    );
    Ok(format!(
        "{} {types:?} {manner:?} {sets:?}",
        ty(f, site.function_type)
    ))
}

/// All of an instruction but its operands, its targets and its attachments.
pub(super) fn instruction(f: &Function<'_>, inst: Inst) -> Encoded<String> {
    let opcode = f.opcode(inst);
    let scope = || {
        format!(
            "{:?} {:?} {:?}",
            f.align(inst),
            f.ordering(inst),
            f.sync_scope(inst)
        )
    };
    let detail = match f.op(inst) {
        Op::Call { .. } | Op::Invoke { .. } => call(f, inst, Attributes::clone)?,
        Op::ICmp { predicate, .. } | Op::FCmp { predicate, .. } => format!("{predicate:?}"),
        Op::GetElementPtr { source_type, .. } => ty(f, source_type),
        Op::Alloca { ty: slot, .. } => format!("{} {:?}", ty(f, slot), f.align(inst)),
        Op::Load { .. } | Op::Store { .. } | Op::Fence { .. } => scope(),
        Op::CmpXchg { failure, .. } => format!("{} {failure:?}", scope()),
        Op::AtomicRmw { operation, .. } => format!("{} {operation:?}", scope()),
        Op::ExtractValue { .. } | Op::InsertValue { .. } => {
            format!("{:?}", f.aggregate_indices(inst))
        }
        _ => {
            use Opcode::*;
            let has_no_detail = matches!(
                opcode,
                Ret | Br
                    | Switch
                    | Unreachable
                    | Resume
                    | LandingPad
                    | FNeg
                    | Freeze
                    | Phi
                    | Select
                    | VaArg
                    | ExtractElement
                    | InsertElement
                    | ShuffleVector
            );
            require(has_no_detail || opcode.is_binary() || opcode.is_cast())?;
            String::new()
        }
    };
    let flags = Vec::from_iter(internal::words_of(f.flags(inst)));
    Ok(format!(
        "{opcode} {flags:?} {} {detail}",
        ty(f, f.type_of(inst))
    ))
}

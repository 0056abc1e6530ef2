//! Translates types into another module, where the name of a struct may be taken.

use super::Translator;
use crate::model::types::NamedStruct;
use crate::support::intern::lock;
use crate::{Map, Module, Set, Type, TypeKind};

/// The fields of a struct, and whether it is packed.
type StructBody = (Box<[Type]>, bool);

/// What has become of the named structs that were brought into one module. Without it, each of
/// many different `%struct.anon` would be compared with all those before it.
#[derive(Default)]
pub(crate) struct StructNames(Map<Box<[u8]>, Namesakes>);

/// The structs called `name`, `name.0`, `name.1` and so on, as far as they have been looked at.
#[derive(Default)]
struct Namesakes {
    by_body: Map<StructBody, Type>,
    count: usize,
}

impl StructNames {
    /// The struct of this name if its fields agree, or else one whose name has a suffix.
    fn find_or_add(&mut self, module: &Module, name: &[u8], body: StructBody) -> Type {
        if name.is_empty() {
            return add_struct(module, name, body);
        }
        let namesakes = self.0.entry(name.into()).or_default();
        loop {
            if let Some(&known) = namesakes.by_body.get(&body) {
                return known;
            }
            let candidate = match namesakes.count.checked_sub(1) {
                None => name.to_vec(),
                Some(suffix) => [name, format!(".{suffix}").as_bytes()].concat(),
            };
            namesakes.count += 1;
            let known = lock(&module.named_structs)
                .by_name
                .get(&*candidate)
                .copied();
            let ty = known.unwrap_or_else(|| add_struct(module, &candidate, body.clone()));
            if candidate == name && module.type_kind(ty) == TypeKind::Opaque {
                // It stays opaque if it would come to contain itself.
                _ = module.set_struct_body(ty, &body.0, body.1);
            }
            if let TypeKind::Struct { fields, packed } = module.type_kind(ty) {
                let body = (fields.into(), packed);
                namesakes.by_body.entry(body).or_insert(ty);
            }
        }
    }
}

/// A new struct cannot be among its own fields, so they need not be searched for it.
fn add_struct(module: &Module, name: &[u8], body: StructBody) -> Type {
    let mut structs = lock(&module.named_structs);
    let named = NamedStruct {
        name: name.into(),
        number: structs.order.len() as u32,
        offset: None,
        body: body.into(),
    };
    module.add_named_struct(&mut structs, named)
}

/// The types that one is directly made of.
pub(crate) fn direct_parts(kind: TypeKind<'_>) -> Vec<Type> {
    match kind {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => vec![element],
        TypeKind::Struct { fields: parts, .. } | TypeKind::Target { types: parts, .. } => {
            parts.to_vec()
        }
        TypeKind::Function {
            result, parameters, ..
        } => [&[result], parameters].concat(),
        _ => Vec::new(),
    }
}

/// The same kind of type, made of other [`direct_parts`].
pub(crate) fn with_parts<'a>(mut kind: TypeKind<'a>, new: &'a [Type]) -> TypeKind<'a> {
    match &mut kind {
        TypeKind::Array { element, .. } | TypeKind::Vector { element, .. } => *element = new[0],
        TypeKind::Struct { fields: parts, .. } | TypeKind::Target { types: parts, .. } => {
            *parts = new;
        }
        TypeKind::Function {
            result, parameters, ..
        } => (*result, *parameters) = (new[0], &new[1..]),
        _ => {}
    }
    kind
}

impl Translator<'_> {
    /// Says what a type becomes.
    pub fn enter_type(&mut self, old: Type, new: Type) {
        self.types.insert(old, new);
    }

    pub fn ty(&mut self, ty: Type) -> Type {
        self.known_type(ty).unwrap_or_else(|| self.new_type(ty))
    }

    fn known_type(&self, ty: Type) -> Option<Type> {
        if ty.table_index().is_none() || self.is_within_one_module() {
            return Some(ty);
        }
        self.types.get(&ty).copied()
    }

    /// Chains of named structs can be very long, so this does not recurse.
    fn new_type(&mut self, root: Type) -> Type {
        let mut stack = vec![root];
        let mut entered = Set::default();
        while let Some(&ty) = stack.last() {
            if self.known_type(ty).is_some() {
                stack.pop();
                continue;
            }
            let parts = direct_parts(self.from.type_kind(ty));
            let known = parts.iter().map(|&part| self.known_type(part));
            if let Some(parts) = known.collect::<Option<Vec<Type>>>() {
                let translated = self.type_of_parts(ty, &parts);
                self.types.insert(ty, translated);
            } else if !entered.insert(ty)
                && let Some(name) = self.from.struct_name(ty)
            {
                // It is a parameter of a target type among its own fields.
                self.types.insert(ty, self.to.named_struct(name));
            } else {
                stack.extend(parts.iter().rev());
            }
        }
        self.types[&root]
    }

    /// What `ty` becomes, given what its parts have become.
    fn type_of_parts(&mut self, ty: Type, parts: &[Type]) -> Type {
        let kind = self.from.type_kind(ty);
        match (self.from.struct_name(ty), kind, &mut self.struct_names) {
            (Some(name), TypeKind::Struct { packed, .. }, Some(names)) => {
                names.find_or_add(self.to, name, (parts.into(), packed))
            }
            (Some(name), ..) => self.to.named_struct(name),
            (None, ..) => self.to.intern_type(with_parts(kind, parts)),
        }
    }
}

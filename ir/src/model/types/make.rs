//! Making types, and the rules for their parts.

use super::{NamedStruct, NamedStructs, TypeData};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::support::intern::lock;
use crate::{Module, Type, TypeKind};
use bstr::BStr;

impl Module {
    /// Why no type can be made of these parts, if none can.
    pub(crate) fn type_fault(&self, kind: TypeKind<'_>) -> Option<String> {
        if let TypeKind::Vector { length: 0, .. } = kind {
            return Some("a vector needs at least one element".into());
        }
        let (part, role) = self.refused_part(kind)?;
        Some(format!("{} cannot be {role}", self.display_type(part)))
    }

    /// The first part that such a type cannot have, and the words for its position.
    fn refused_part(&self, kind: TypeKind<'_>) -> Option<(Type, &'static str)> {
        let is_function = |ty: Type| !ty.is_scalar() && self.signature(ty).is_some();
        let has_no_storage =
            |ty: Type| matches!(ty, Type::VOID | Type::LABEL | Type::METADATA) || is_function(ty);
        match kind {
            TypeKind::Vector { element, .. } => {
                let is_allowed = element.is_scalar()
                    || matches!(self.type_kind(element), TypeKind::Target { .. });
                (!is_allowed).then_some((element, "the element of a vector"))
            }
            TypeKind::Array { element, .. } => {
                let is_refused =
                    has_no_storage(element) || matches!(element, Type::TOKEN | Type::X86_AMX);
                is_refused.then_some((element, "the element of an array"))
            }
            TypeKind::Struct { fields, .. } => {
                let is_refused = |&field: &Type| has_no_storage(field) || field == Type::TOKEN;
                let field = fields.iter().copied().find(is_refused)?;
                Some((field, "a field of a struct"))
            }
            TypeKind::Function { result, .. } if result != Type::VOID && has_no_storage(result) => {
                Some((result, "the result of a function"))
            }
            TypeKind::Function { parameters, .. } => {
                let is_refused =
                    |&ty: &Type| matches!(ty, Type::VOID | Type::LABEL) || is_function(ty);
                let parameter = parameters.iter().copied().find(is_refused)?;
                Some((parameter, "a parameter of a function"))
            }
            _ => None,
        }
    }

    #[track_caller]
    fn check_parts<'a>(
        &self,
        kind: TypeKind<'_>,
        parts: impl IntoIterator<Item = &'a Type>,
    ) -> Result<()> {
        for &part in parts {
            self.check_type(part)?;
        }
        match self.type_fault(kind) {
            Some(fault) => Err(Diagnostic::error(Code::InvalidType, fault).called_here()),
            None => Ok(()),
        }
    }

    #[track_caller]
    fn checked_type<'a>(
        &self,
        kind: TypeKind<'_>,
        parts: impl IntoIterator<Item = &'a Type>,
    ) -> Result<Type> {
        self.check_parts(kind, parts)
            .map(|()| self.intern_type(kind))
    }

    /// `[length x element]`
    #[track_caller]
    pub fn array_type(&self, element: Type, length: u64) -> Result<Type> {
        self.checked_type(TypeKind::Array { element, length }, [&element])
    }

    /// `<length x element>`
    #[track_caller]
    pub fn vector_type(&self, element: Type, length: u32) -> Result<Type> {
        self.checked_type(
            TypeKind::Vector {
                element,
                length,
                scalable: false,
            },
            [&element],
        )
    }

    /// `<vscale x length x element>`
    #[track_caller]
    pub fn scalable_vector_type(&self, element: Type, length: u32) -> Result<Type> {
        self.checked_type(
            TypeKind::Vector {
                element,
                length,
                scalable: true,
            },
            [&element],
        )
    }

    /// `{ fields }`
    #[track_caller]
    pub fn struct_type(&self, fields: &[Type]) -> Result<Type> {
        self.checked_type(
            TypeKind::Struct {
                fields,
                packed: false,
            },
            fields,
        )
    }

    /// `<{ fields }>`
    #[track_caller]
    pub fn packed_struct_type(&self, fields: &[Type]) -> Result<Type> {
        self.checked_type(
            TypeKind::Struct {
                fields,
                packed: true,
            },
            fields,
        )
    }

    /// `result (parameters)`
    #[track_caller]
    pub fn function_type(&self, result: Type, parameters: &[Type]) -> Result<Type> {
        let kind = TypeKind::Function {
            result,
            parameters,
            variadic: false,
        };
        self.checked_type(kind, parameters.iter().chain([&result]))
    }

    /// `result (parameters, ...)`
    #[track_caller]
    pub fn variadic_function_type(&self, result: Type, parameters: &[Type]) -> Result<Type> {
        let kind = TypeKind::Function {
            result,
            parameters,
            variadic: true,
        };
        self.checked_type(kind, parameters.iter().chain([&result]))
    }

    /// `target("name", types, integers)`
    #[track_caller]
    pub fn target_type(
        &self,
        name: impl AsRef<[u8]>,
        types: &[Type],
        integers: &[u32],
    ) -> Result<Type> {
        self.checked_type(
            TypeKind::Target {
                name: BStr::new(name.as_ref()),
                types,
                integers,
            },
            types,
        )
    }

    /// The struct type `%name`. A new one is opaque until
    /// [`set_struct_body`](Self::set_struct_body) is called.
    pub fn named_struct(&self, name: impl AsRef<[u8]>) -> Type {
        let name = name.as_ref();
        let mut structs = lock(&self.named_structs);
        if let Some(&known) = structs.by_name.get(name) {
            return known;
        }
        let number = structs.order.len() as u32;
        self.note_edit();
        self.add_named_struct(
            &mut structs,
            NamedStruct {
                name: name.into(),
                number,
                offset: None,
                body: <_>::default(),
            },
        )
    }

    pub(crate) fn add_named_struct(&self, structs: &mut NamedStructs, named: NamedStruct) -> Type {
        let name = named.name.clone();
        let ty = self.table_type(self.types.push(TypeData::Named(named)));
        structs.order.push(ty);
        if !name.is_empty() {
            structs.by_name.insert(name, ty);
        }
        ty
    }

    /// Gives a named struct its fields. Giving it the same fields again is allowed.
    #[track_caller]
    pub fn set_struct_body(&self, ty: Type, fields: &[Type], packed: bool) -> Result<()> {
        self.check_type(ty)?;
        self.check_parts(TypeKind::Struct { fields, packed }, fields)?;
        let problem = match self.named_struct_data(ty) {
            None => "is not a named struct",
            Some(_) if self.parts_of(fields.iter().copied()).contains(&ty) => {
                "cannot contain itself, only a pointer"
            }
            Some(named) => match named.body.get_or_init(|| {
                self.note_amendment();
                (fields.into(), packed)
            }) {
                (known, known_packed) if **known == *fields && *known_packed == packed => {
                    return Ok(());
                }
                _ => "already has other fields",
            },
        };
        Err(Diagnostic::error(
            Code::InvalidType,
            format!("{} {problem}", self.display_type(ty)),
        )
        .called_here())
    }
}

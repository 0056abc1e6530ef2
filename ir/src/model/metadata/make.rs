//! Making and changing metadata.

use super::{Entry, Field, FieldType, FieldValue, MetadataId, NodeData, NodeKind};
use crate::diagnostic::{Code, Diagnostic, Result};
use crate::model::handle::Raw;
use crate::{Metadata, Module, Value};

impl NodeData {
    /// Packs a location that has only the usual fields.
    #[inline]
    pub(crate) fn new(kind: NodeKind, distinct: bool, entries: &[Entry]) -> Self {
        if kind != NodeKind::Location || entries.iter().any(|entry| entry.rank() > 3) {
            return Self::General {
                distinct,
                kind,
                entries: entries.into(),
            };
        }
        let mut fields = [0; 4];
        for entry in entries {
            fields[entry.rank()] = entry.small_payload();
        }
        let [line, column, scope, inlined_at] = fields;
        Self::Location {
            distinct,
            line,
            column: column as u16,
            scope: MetadataId(scope),
            inlined_at: MetadataId(inlined_at),
        }
    }
}

impl FieldType {
    /// Why this value cannot stand in such a field, if it cannot.
    #[inline]
    pub(crate) fn refuses(self, value: FieldValue, is_string: bool) -> Option<String> {
        use FieldValue as V;
        let within = |number: i128, low: i128, high: i128| {
            (!(low..=high).contains(&number)).then(|| format!("a number from {low} to {high}"))
        };
        let wanted = match (self, value) {
            (Self::Ref | Self::SignedOrRef | Self::UnsignedOrRef, V::Null | V::Metadata(_))
            | (Self::NonNull | Self::List, V::Metadata(_))
            | (Self::Bool, V::Bool(_))
            | (Self::AnyInt, V::Int(_) | V::WideInt(_)) => return None,
            (Self::Text, _) if is_string => return None,
            (Self::Keyword(family, _) | Self::Flags(family), V::Keyword(word))
                if word.family() == family =>
            {
                return None;
            }
            (Self::Unsigned(largest) | Self::Keyword(_, largest), V::Int(number)) => {
                return within(number, 0, largest.into());
            }
            (Self::Flags(_), V::Int(number)) => return within(number, 0, u32::MAX.into()),
            (Self::UnsignedOrRef, V::Int(number)) => return within(number, 0, u64::MAX.into()),
            (Self::Signed, V::Int(number)) => {
                return within(number, i32::MIN.into(), i32::MAX.into());
            }
            (Self::SignedOrRef, V::Int(number)) => {
                return within(number, i64::MIN.into(), i64::MAX.into());
            }
            (Self::Keyword(family, _) | Self::Flags(family), _) => {
                return family
                    .keywords()
                    .next()
                    .map(|example| format!("a name such as {}", example.keyword()));
            }
            (Self::Ref | Self::NonNull | Self::List, _) => "metadata",
            (Self::Text, _) => "a string",
            (Self::Bool, _) => "true or false",
            (Self::Unsigned(_) | Self::Signed | Self::AnyInt, _) => "a number",
            (Self::SignedOrRef | Self::UnsignedOrRef, _) => "a number or metadata",
        };
        Some(wanted.into())
    }
}

#[track_caller]
fn invalid(message: String) -> Diagnostic {
    Diagnostic::error(Code::InvalidMetadata, message).called_here()
}

impl Module {
    pub(crate) fn add_node(&self, data: NodeData) -> MetadataId {
        let distinct = matches!(
            data,
            NodeData::Location { distinct: true, .. } | NodeData::General { distinct: true, .. }
        );
        let index = if distinct {
            self.metadata.made.push(data)
        } else {
            self.metadata.made.intern(data)
        };
        MetadataId::new(MetadataId::MADE, index)
    }

    fn made(&self, data: NodeData) -> Metadata {
        self.metadata_handle(self.add_node(data))
    }

    /// `!"text"`
    pub fn metadata_string(&self, text: impl AsRef<[u8]>) -> Metadata {
        let id = MetadataId::new(MetadataId::STRING, self.strings.intern_slice(text.as_ref()));
        self.metadata_handle(id)
    }

    pub(crate) fn wrap_constant(&self, constant: Raw) -> Metadata {
        self.made(NodeData::Value(constant))
    }

    /// A constant as metadata.
    #[track_caller]
    pub fn metadata_value(&self, constant: impl Into<Value>) -> Result<Metadata> {
        let constant = constant.into();
        self.check_constant(constant)
            .map(|()| self.wrap_constant(constant.raw))
    }

    #[track_caller]
    fn checked_entry(&self, value: FieldValue) -> Result<Entry> {
        match value {
            FieldValue::Metadata(metadata) => self.check_module_value(metadata.into())?,
            FieldValue::WideInt(constant) => {
                self.check_constant(constant)?;
                if !self.type_of(constant).is_int()
                    || self.constant_operands(constant).next().is_some()
                {
                    return Err(invalid("a wide number must be an integer constant".into()));
                }
            }
            _ => {}
        }
        Ok(self.pack(value))
    }

    #[track_caller]
    fn list(&self, kind: NodeKind, distinct: bool, elements: &[FieldValue]) -> Result<NodeData> {
        let mut entries = Vec::with_capacity(elements.len());
        for &element in elements {
            let is_number = matches!(
                element,
                FieldValue::Keyword(_) | FieldValue::Int(0..=0xffff_ffff_ffff_ffff)
            );
            let is_reference = matches!(element, FieldValue::Null | FieldValue::Metadata(_));
            match kind {
                NodeKind::Expression if !is_number => {
                    return Err(invalid(
                        "a DIExpression holds operations and unsigned numbers".into(),
                    ));
                }
                NodeKind::Tuple if !is_reference => {
                    return Err(invalid("a tuple holds metadata and null".into())
                        .help("wrap it with `metadata_value`"));
                }
                _ => entries.push(self.checked_entry(element)?),
            }
        }
        Ok(NodeData::new(kind, distinct, &entries))
    }

    /// `!{elements}`
    #[track_caller]
    pub fn tuple(&self, elements: &[FieldValue]) -> Result<Metadata> {
        Ok(self.made(self.list(NodeKind::Tuple, false, elements)?))
    }

    /// `distinct !{elements}`
    #[track_caller]
    pub fn distinct_tuple(&self, elements: &[FieldValue]) -> Result<Metadata> {
        Ok(self.made(self.list(NodeKind::Tuple, true, elements)?))
    }

    /// `distinct !{itself, elements}`, which is the form of a loop's `!llvm.loop` and of an alias
    /// scope.
    #[track_caller]
    pub fn self_referential_tuple(&self, elements: &[FieldValue]) -> Result<Metadata> {
        let mut data = self.list(
            NodeKind::Tuple,
            true,
            &[&[FieldValue::Null], elements].concat(),
        )?;
        let index = self.metadata.made.push_with(|index| {
            if let NodeData::General { entries, .. } = &mut data {
                entries[0] = Entry::metadata(MetadataId::new(MetadataId::MADE, index));
            }
            data
        });
        Ok(self.metadata_handle(MetadataId::new(MetadataId::MADE, index)))
    }

    /// Every constant that is used as metadata, with that metadata.
    pub(crate) fn constants_in_metadata(&self) -> impl Iterator<Item = (Metadata, Value)> {
        let parsed = (0..self.metadata.parsed.len() as u32).map(MetadataId::parsed);
        let made = (0..self.metadata.made.len() as u32)
            .map(|index| MetadataId::new(MetadataId::MADE, index));
        let all = parsed.chain(made).map(|id| self.metadata_handle(id));
        all.filter_map(|metadata| Some((metadata, self.as_value(metadata)?)))
    }

    /// `!DIExpression(elements)`
    #[track_caller]
    pub fn debug_expression(&self, elements: &[FieldValue]) -> Result<Metadata> {
        Ok(self.made(self.list(NodeKind::Expression, false, elements)?))
    }

    /// `!DILocation(...)`. As in LLVM, a column that does not fit in 16 bits is unknown.
    #[track_caller]
    pub fn location(
        &self,
        line: u32,
        column: u32,
        scope: Metadata,
        inlined_at: Option<Metadata>,
    ) -> Result<Metadata> {
        for metadata in inlined_at.into_iter().chain([scope]) {
            self.check_module_value(metadata.into())?;
        }
        let scope = scope.stored();
        let inlined_at = inlined_at.map_or(MetadataId::NULL, Metadata::stored);
        let column = column.try_into().unwrap_or(0);
        Ok(self.made(NodeData::Location {
            distinct: false,
            line,
            column,
            scope,
            inlined_at,
        }))
    }

    #[track_caller]
    pub(super) fn fields(
        &self,
        kind: NodeKind,
        distinct: bool,
        fields: &[(Field, FieldValue)],
    ) -> Result<NodeData> {
        if kind.is_list() {
            return Err(invalid(format!("!{kind} has elements, not fields"))
                .help("use `tuple` or `debug_expression`"));
        }
        let mut entries: Vec<Entry> = Vec::with_capacity(fields.len());
        for &(field, mut value) in fields {
            let Some(rank) = kind.rank(field) else {
                return Err(invalid(format!("!{kind} has no field `{field}`")));
            };
            let ty = kind.rows()[rank].ty;
            self.checked_entry(value)?;
            let is_string = value
                .as_metadata()
                .is_some_and(|metadata| self.as_string(metadata).is_some());
            if let Some(wanted) = ty.refuses(value, is_string) {
                return Err(invalid(format!("`{field}` of !{kind} must be {wanted}")));
            }
            if let (FieldType::Flags(_), FieldValue::Keyword(flag)) = (ty, value) {
                value = flag.number().into();
            }
            let entry = self.pack(value).ranked(rank);
            match entries.iter_mut().find(|earlier| earlier.rank() == rank) {
                Some(earlier) => *earlier = entry,
                None => entries.push(entry),
            }
        }
        match kind
            .rows()
            .iter()
            .find(|row| row.required && fields.iter().all(|given| given.0 != row.field))
        {
            Some(row) => Err(invalid(format!("!{kind} needs the field `{}`", row.field))),
            None => Ok(NodeData::new(kind, distinct, &entries)),
        }
    }

    /// A debug-info node.
    ///
    /// ```
    /// use irpipe::{Field, Module, NodeKind};
    ///
    /// let module = Module::new();
    /// let text = |text| module.metadata_string(text).into();
    /// let file = module.node(NodeKind::File, &[(Field::Filename, text("a.c")), (Field::Directory, text("/src"))])?;
    /// assert_eq!(module.as_node(file).unwrap().string(Field::Filename).unwrap(), "a.c");
    /// # Ok::<(), irpipe::Diagnostic>(())
    /// ```
    #[track_caller]
    pub fn node(&self, kind: NodeKind, fields: &[(Field, FieldValue)]) -> Result<Metadata> {
        Ok(self.made(self.fields(kind, false, fields)?))
    }

    /// A `distinct` debug-info node, which is equal to no other and may be changed later.
    #[track_caller]
    pub fn distinct_node(
        &self,
        kind: NodeKind,
        fields: &[(Field, FieldValue)],
    ) -> Result<Metadata> {
        Ok(self.made(self.fields(kind, true, fields)?))
    }

    #[track_caller]
    pub(super) fn node_to_change(&self, metadata: Metadata) -> Result<super::Node<'_>> {
        self.check_module_value(metadata.into())?;
        match self.as_node(metadata) {
            Some(node) => Ok(node),
            None => Err(invalid(
                "only a node can be changed, not a string or constant".into(),
            )),
        }
    }

    pub(crate) fn overwrite(&mut self, metadata: Metadata, data: NodeData) {
        let id = metadata.stored();
        self.revision += 1;
        *match id.as_parsed() {
            Some(index) => &mut self.metadata.parsed[index as usize],
            None => self
                .metadata
                .made
                .get_mut(self.metadata.forwarding.latest(id.index())),
        } = data;
    }

    /// Sets a field of a debug-info node, or leaves it out, for everything that refers to the node.
    #[track_caller]
    pub fn set_field(
        &mut self,
        node: Metadata,
        field: Field,
        value: Option<FieldValue>,
    ) -> Result<()> {
        let old = self.node_to_change(node)?;
        let mut fields: Vec<_> = old
            .fields()
            .filter(|given| value.is_some() || given.0 != field)
            .collect();
        fields.extend(value.map(|value| (field, value)));
        let data = self.fields(old.kind(), old.is_distinct(), &fields)?;
        self.overwrite(node, data);
        Ok(())
    }

    /// Sets the elements of a tuple, for everything that refers to it. This is how a tuple comes to
    /// contain itself.
    #[track_caller]
    pub fn set_elements(&mut self, tuple: Metadata, elements: &[FieldValue]) -> Result<()> {
        let old = self.node_to_change(tuple)?;
        if old.kind() != NodeKind::Tuple {
            return Err(invalid(format!("!{} is not a tuple", old.kind())));
        }
        let data = self.list(NodeKind::Tuple, old.is_distinct(), elements)?;
        self.overwrite(tuple, data);
        Ok(())
    }

    /// Sets `!name = !{nodes}`. With no nodes, the list is removed.
    #[track_caller]
    pub fn set_named_metadata(&mut self, name: impl AsRef<[u8]>, nodes: &[Metadata]) -> Result<()> {
        let name = name.as_ref();
        for &node in nodes {
            self.check_attachment(name, node)?;
        }
        self.revision += 1;
        match nodes {
            [] => self.metadata.named.shift_remove(name),
            _ => self.metadata.named.insert(name.into(), nodes.to_vec()),
        };
        Ok(())
    }

    #[track_caller]
    pub(crate) fn check_attachment(&self, name: &[u8], node: Metadata) -> Result<()> {
        self.check_module_value(node.into())?;
        match self.as_node(node) {
            _ if name.is_empty() => Err(invalid(
                "metadata cannot be attached under an empty name".into(),
            )),
            None => Err(invalid(format!(
                "!{} takes nodes, not a string or constant",
                bstr::BStr::new(name)
            ))
            .help("wrap it in a tuple")),
            Some(_) => Ok(()),
        }
    }
}

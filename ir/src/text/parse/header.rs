//! Reading the header of a function: `declare ...`, or `define ...` up to its `{`.

use super::Reader;
use super::cursor::Key;
use super::types::Types;
use crate::diagnostic::{Code, Result};
use crate::model::attribute::AttributeList;
use crate::{
    AttributeKind, Attributes, FunctionData, GlobalInfo, GlobalKind, GlobalText, Place, Type,
    TypeKind, UnnamedAddr,
};

/// What the header of a definition leaves for the reading of its body.
pub(super) struct BodyStart<'t> {
    /// Where the `{` is.
    pub brace: usize,
    /// The name of each argument that has one, and where the argument stands.
    pub arguments: Vec<(Option<Key<'t>>, usize)>,
}

impl BodyStart<'_> {
    pub fn detach(self, text: &[u8]) -> BodyStart<'_> {
        let arguments = self
            .arguments
            .into_iter()
            .map(|(key, start)| (key.map(|key| key.detach(text)), start));
        BodyStart {
            brace: self.brace,
            arguments: arguments.collect(),
        }
    }
}

#[derive(Default)]
struct Parameters<'t> {
    types: Types,
    attributes: Vec<Attributes>,
    /// As [`BodyStart::arguments`].
    names: Vec<(Option<Key<'t>>, usize)>,
    variadic: bool,
}

impl<'a> Reader<'a> {
    pub fn function_header(&mut self) -> Result<(GlobalInfo, Option<BodyStart<'a>>)> {
        let mut info = GlobalInfo::new(GlobalKind::Function, b"", Type::VOID);
        let is_definition = self.eat_word("define");
        if !is_definition {
            self.expect_word("declare")?;
            self.function_attachments(&mut info)?;
        }
        self.linkage(&mut info);
        let arguments = self.function_signature(&mut info)?;
        self.function_properties(&mut info)?;

        if !is_definition {
            if self.peek() == b'{' {
                let message = format!("@{} is only declared, but has a body", info.name());
                return Err(self
                    .error(Code::Syntax, self.at, message)
                    .help("write `define` in place of `declare`"));
            }
            self.check_declared_arguments(&arguments)?;
            return Ok((info, None));
        }
        self.function_attachments(&mut info)?;
        if self.peek() != b'{' {
            return Err(self
                .expected("`{`")
                .help("a function without a body is written with `declare`"));
        }
        // The body is read in a later phase, when every global is known.
        let brace = std::mem::replace(&mut self.at, self.text.len());
        Ok((info, Some(BodyStart { brace, arguments })))
    }

    fn function_attachments(&mut self, info: &mut GlobalInfo) -> Result<()> {
        while self.peek() == b'!' {
            self.global_attachment(info)?;
        }
        Ok(())
    }

    /// From the calling convention to the end of the parameters. Returns the names of the
    /// arguments.
    fn function_signature(
        &mut self,
        info: &mut GlobalInfo,
    ) -> Result<Vec<(Option<Key<'a>>, usize)>> {
        info.calling_convention = self.calling_convention()?;
        let result_attributes = self.attributes(Place::Result)?.clone();
        let type_start = self.at;
        let result = self.any_type()?;
        let name_start = self.at;
        info.set_name(self.key(b'@')?.text());
        let mut parameters = self.parameters()?;

        let kind = TypeKind::Function {
            result,
            parameters: &parameters.types,
            variadic: parameters.variadic,
        };
        info.value_type = self.intern_checked(kind, type_start)?;
        self.note_declaration(&info.name, parameters.types.len(), name_start);
        // A list ends at its last attribute, so that equal lists compare equal.
        while parameters.attributes.pop_if(|set| set.is_empty()).is_some() {}
        info.attributes = AttributeList {
            function: Attributes::default(),
            result: result_attributes,
            parameters: parameters.attributes.into(),
        };
        Ok(parameters.names)
    }

    fn parameters(&mut self) -> Result<Parameters<'a>> {
        let mut parameters = Parameters::default();
        self.expect(b'(')?;
        self.list(b')', |this| {
            if parameters.variadic {
                return Err(this.expected("`)` after `...`"));
            }
            parameters.variadic = this.eat_ellipsis();
            if !parameters.variadic {
                parameters.types.push(this.ty()?);
                parameters
                    .attributes
                    .push(this.attributes(Place::Parameter(0))?.clone());
                let start = this.at;
                let name = (this.peek() == b'%').then(|| this.key(b'%')).transpose()?;
                parameters.names.push((name, start));
            }
            Ok(())
        })?;
        Ok(parameters)
    }

    /// What may stand between the parameters and the metadata, in LLVM's fixed order.
    fn function_properties(&mut self, info: &mut GlobalInfo) -> Result<()> {
        info.unnamed_addr = self.eat_keyword(UnnamedAddr::from_keyword);
        info.address_space = self
            .address_space()?
            .unwrap_or(self.module.layout.program_address_space());
        let mut attributes = self.attributes(Place::Function)?.clone();
        // Among a function's attributes, `align` is the alignment of its code.
        if let Some(align) = attributes.get(AttributeKind::Alignment) {
            info.align = align.as_int();
            attributes = attributes.without(AttributeKind::Alignment);
        }
        info.attributes.function = attributes;
        for which in [
            GlobalText::Section,
            GlobalText::Partition,
            GlobalText::Comdat,
        ] {
            self.global_text(info, &[which])?;
        }
        if self.eat_word("align") {
            info.align = Some(self.alignment()?);
        }
        if self.eat_word("prefalign") {
            info.preferred_align = Some(self.parenthesised(Self::alignment)?);
        }
        self.global_text(info, &[GlobalText::Gc])?;
        for &which in FunctionData::ALL {
            if self.eat_word(which.keyword()) {
                let constant = self.typed_constant()?;
                info.data.push((which, self.module.value(constant.raw)));
            }
        }
        Ok(())
    }

    /// The names in a declaration are dropped, but must be such that a definition could have them.
    fn check_declared_arguments(&self, arguments: &[(Option<Key<'_>>, usize)]) -> Result<()> {
        let mut seen = crate::Set::default();
        let mut next = 0;
        for (key, start) in arguments {
            let is_new = match key {
                Some(Key::Text(text)) => text.is_empty() || seen.insert(text),
                Some(Key::Number(number)) => {
                    std::mem::replace(&mut next, u64::from(*number) + 1) <= (*number).into()
                }
                None => {
                    next += 1;
                    true
                }
            };
            if !is_new {
                return Err(self
                    .error(
                        Code::Redefinition,
                        *start,
                        "an earlier parameter has this name or number",
                    )
                    .help("rename it, or leave it out"));
            }
        }
        Ok(())
    }
}

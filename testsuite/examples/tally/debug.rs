//! What a debugger is told about a Tally program.

use irpipe::prelude::*;
use irpipe::{DebugInfo, DebugScope, DebugType, Encoding};

use crate::syntax::Declaration;
use crate::{Compiled, WORD};

pub struct Debugging<'m> {
    pub info: DebugInfo<'m>,
    number: DebugType,
    /// The type of a pointer to each struct, by the struct's name.
    pointers: Map<String, DebugType>,
}

impl<'m> Debugging<'m> {
    pub fn new(module: &'m Module, unit: Metadata) -> Result<Self> {
        let info = DebugInfo::new(module, unit)?;
        let number = info.basic_type("number", WORD, Encoding::Signed)?;
        Ok(Self {
            info,
            number,
            pointers: Map::default(),
        })
    }

    /// A variable or field holds a number, unless it is declared with the name of a struct.
    pub fn type_of(&self, declaration: &Declaration) -> Compiled<DebugType> {
        let Some(name) = declaration.points_to else {
            return Ok(self.number);
        };
        Ok(*self
            .pointers
            .get(name)
            .ok_or(format!("there is no struct `{name}`"))?)
    }

    pub fn describe_struct(
        &mut self,
        name: &str,
        line: u32,
        layout: Type,
        fields: &[Declaration],
    ) -> Compiled<()> {
        let described = self.info.struct_type(name, line, layout)?;
        // The pointer comes before the members, since one of them may be a link to the next.
        let pointer = self.info.pointer_type(Some(described))?;
        self.pointers.insert(name.into(), pointer);
        let mut members = Vec::new();
        for field in fields {
            members.push((field.name, self.type_of(field)?));
        }
        Ok(self.info.set_members(described, &members)?)
    }

    pub fn describe_function(
        &self,
        function: Global,
        name: &str,
        line: u32,
        parameters: &[Declaration],
    ) -> Compiled<DebugScope> {
        let types: Compiled<Vec<_>> = parameters.iter().map(|it| self.type_of(it)).collect();
        Ok(self
            .info
            .function(function, name, line, Some(self.number), &types?)?)
    }
}

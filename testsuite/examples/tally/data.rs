//! Tally's structs and global variables.

use irpipe::prelude::*;

use crate::syntax::{Declaration, Expression};
use crate::{Compiled, Compiler, WORD};

#[derive(Clone)]
pub struct Struct {
    layout: Type,
    fields: Vec<String>,
}

impl Compiler<'_, '_> {
    pub fn define_struct(&mut self, name: &str, fields: &[Declaration]) -> Compiled<Value> {
        let layout = self.module.named_struct(name);
        self.module
            .set_struct_body(layout, &vec![WORD; fields.len()], false)?;
        self.program
            .debug
            .borrow_mut()
            .describe_struct(name, self.line, layout, fields)?;
        let fields = fields.iter().map(|field| field.name.into()).collect();
        self.program
            .structs
            .borrow_mut()
            .insert(name.into(), Struct { layout, fields });
        Ok(self.module.zero(WORD))
    }

    fn find_struct(&self, name: &str) -> Compiled<Struct> {
        let found = self.program.structs.borrow().get(name).cloned();
        Ok(found.ok_or(format!("there is no struct `{name}`"))?)
    }

    pub fn allocate(&mut self, ty: Type) -> Compiled<Value> {
        let malloc = self.module.declare_function("malloc", Type::PTR, &[WORD])?;
        let bytes = self.module.alloc_size(ty).ok_or("this is too large")?;
        let size = self.module.int(WORD, bytes as i64);
        Ok(self.here().named("object").call(malloc, &[size])?)
    }

    pub fn new_struct(&mut self, name: &str, values: &[Expression]) -> Compiled<Value> {
        let Struct { layout, fields } = self.find_struct(name)?;
        if values.len() != fields.len() {
            return Err(format!("`{name}` has {} fields", fields.len()).into());
        }
        let object = self.allocate(layout)?;
        for (value, index) in values.iter().zip(0..) {
            let value = self.expression(value)?;
            let address = self.here().field_address(layout, object, index)?;
            self.here().store(value, address)?;
        }
        Ok(self.here().ptrtoint(object, WORD)?)
    }

    pub fn get(&mut self, name: &str, field: &str, object: &Expression) -> Compiled<Value> {
        let Struct { layout, fields } = self.find_struct(name)?;
        let index = fields.iter().position(|known| known == field);
        let index = index.ok_or(format!("`{name}` has no field `{field}`"))?;
        let word = self.expression(object)?;
        let object = self.here().inttoptr(word, Type::PTR)?;
        let address = self.here().field_address(layout, object, index as u32)?;
        Ok(self.here().load(WORD, address)?)
    }

    pub fn global(&mut self, declaration: &Declaration, first: i64) -> Compiled<Value> {
        let name = declaration.name;
        let first = self.module.int(WORD, first);
        let mut info = GlobalInfo::variable(name, WORD);
        info.set_linkage(Linkage::Internal)
            .set_initializer(Some(first));
        let global = self.module.declare_fresh(&info)?;
        let debug = self.program.debug.borrow();
        debug
            .info
            .global(global, name, self.line, debug.type_of(declaration)?)?;
        self.program
            .globals
            .borrow_mut()
            .insert(name.into(), global);
        Ok(first)
    }
}

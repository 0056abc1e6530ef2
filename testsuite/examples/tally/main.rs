//! A compiler for Tally, a small language with loops, closures and structs.
//!
//! `tally` turns a program on stdin into LLVM IR on stdout, and `tally PROGRAM EXECUTABLE` into an executable.
//! `docs/front-end-tutorial.md` walks through it.

mod data;
mod debug;
mod syntax;

use std::cell::RefCell;
use std::error::Error;
use std::process::ExitCode;

use debug::Debugging;
use irpipe::prelude::*;
use irpipe::{Backend, DebugScope, DebugVariable};
use syntax::Expression::{self, List, Name, Number};
use syntax::{Declaration, declarations};

type Compiled<T> = Result<T, Box<dyn Error>>;

/// Every value is one word: a number, or the address of a closure or struct.
const WORD: Type = Type::I64;

fn main() -> ExitCode {
    let outcome = match &Vec::from_iter(std::env::args().skip(1))[..] {
        [] => print_ir(),
        [program, executable] => build(program, executable),
        _ => Err("usage: tally < PROGRAM, or tally PROGRAM EXECUTABLE".into()),
    };
    if let Err(error) = outcome {
        eprintln!("{error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn print_ir() -> Compiled<()> {
    let mut module = Module::new();
    compile(
        &mut module,
        "<stdin>",
        &std::io::read_to_string(std::io::stdin())?,
    )?;
    "mem2reg"
        .parse::<Pipeline>()?
        .run(&mut module)
        .into_result()?;
    print!("{module}");
    Ok(())
}

fn build(path: &str, executable: &str) -> Compiled<()> {
    let mut module = Module::new();
    module.set_host_target()?;
    compile(&mut module, path, &std::fs::read_to_string(path)?)?;
    Backend::default().write_executable(&module, executable)?;
    Ok(())
}

fn compile(module: &mut Module, path: &str, text: &str) -> Compiled<()> {
    let unit = module.add_compile_unit("DW_LANG_C", "tally", path, ".")?;
    let program = Program {
        module,
        debug: RefCell::new(Debugging::new(module, unit)?),
        structs: RefCell::default(),
        globals: RefCell::default(),
    };
    let info = GlobalInfo::function("main", module.function_type(Type::I32, &[])?);
    let mut main = Compiler::begin(&program, &info, 1, &[])?;
    main.sequence(&syntax::parse(text)?)?;
    main.finish(module.int(Type::I32, 0))?;
    Ok(())
}

/// What all functions share.
struct Program<'m> {
    module: &'m Module,
    debug: RefCell<Debugging<'m>>,
    structs: RefCell<Map<String, data::Struct>>,
    globals: RefCell<Map<String, Global>>,
}

/// The state for one function. A closure gets a new one, and with it a table of variables of its own.
struct Compiler<'p, 'm> {
    program: &'p Program<'m>,
    module: &'m Module,
    f: FunctionEditor<'m>,
    /// The block that code is being added to.
    block: Block,
    /// The slot of each variable.
    variables: Map<String, Value>,
    scope: DebugScope,
    /// The line of the list that is being compiled.
    line: u32,
}

impl<'p, 'm> Compiler<'p, 'm> {
    fn begin(
        program: &'p Program<'m>,
        info: &GlobalInfo,
        line: u32,
        parameters: &[Declaration],
    ) -> Compiled<Self> {
        let module = program.module;
        let function = module.declare(info)?;
        let name = info.name().to_string();
        let scope = program
            .debug
            .borrow()
            .describe_function(function, &name, line, parameters)?;
        let mut f = module.define(function)?;
        let block = f.add_block("entry");
        let mut compiler = Self {
            program,
            module,
            f,
            block,
            variables: Map::default(),
            scope,
            line,
        };
        compiler.move_to(line)?;
        Ok(compiler)
    }

    fn move_to(&mut self, line: u32) -> Result<()> {
        self.line = line;
        let location = self
            .program
            .debug
            .borrow()
            .info
            .location(self.scope, line, 0)?;
        self.f.set_current_location(Some(location))
    }

    fn here(&mut self) -> Builder<'_, 'm> {
        self.f.at_end(self.block)
    }

    fn finish(mut self, result: Value) -> Compiled<Global> {
        self.here().ret(result)?;
        let function = self.f.as_global();
        for warning in self.f.finish()? {
            eprintln!("{warning}");
        }
        Ok(function)
    }

    fn bind(&mut self, name: &str, value: Value, variable: DebugVariable) -> Compiled<Value> {
        let slot = self.f.entry_alloca(WORD, name)?;
        self.here().store(value, slot)?;
        self.here().declare_variable(slot, variable)?;
        self.variables.insert(name.into(), slot);
        Ok(value)
    }

    fn local(&mut self, declaration: &Declaration, value: &Expression) -> Compiled<Value> {
        let value = self.expression(value)?;
        let debug = self.program.debug.borrow();
        let ty = debug.type_of(declaration)?;
        let variable = debug
            .info
            .local(self.scope, declaration.name, self.line, ty)?;
        self.bind(declaration.name, value, variable)
    }

    fn slot(&self, name: &str) -> Compiled<Value> {
        let local = self.variables.get(name).copied();
        let global = self.program.globals.borrow().get(name).map(|&it| it.into());
        Ok(local.or(global).ok_or(format!("`{name}` is not defined"))?)
    }

    /// The value of the last expression, or 0.
    fn sequence(&mut self, items: &[Expression]) -> Compiled<Value> {
        items
            .iter()
            .try_fold(self.module.zero(WORD), |_, item| self.expression(item))
    }

    fn expression(&mut self, expression: &Expression) -> Compiled<Value> {
        match expression {
            Number(number) => Ok(self.module.int(WORD, *number)),
            Name(name) => {
                let slot = self.slot(name)?;
                Ok(self.here().load(WORD, slot)?)
            }
            List(items, line) => {
                let outer_line = self.line;
                self.move_to(*line)?;
                let value = self.form(items)?;
                self.move_to(outer_line)?;
                Ok(value)
            }
        }
    }

    fn form(&mut self, items: &[Expression]) -> Compiled<Value> {
        let (head, rest) = items.split_first().ok_or("`()` means nothing")?;
        match (head.as_name().unwrap_or_default(), rest) {
            ("let", [name, value]) => self.local(&name.as_declaration()?, value),
            ("set", [Name(name), value]) => {
                let value = self.expression(value)?;
                let slot = self.slot(name)?;
                self.here().store(value, slot)?;
                Ok(value)
            }
            (operator @ ("+" | "-" | "*" | "<"), [left, right]) => {
                self.arithmetic(operator, left, right)
            }
            ("if", [test, then, otherwise]) => self.choice(test, then, otherwise),
            ("while", [test, body @ ..]) => self.repeat(test, body),
            ("fn", [List(parameters, _), body @ ..]) => {
                self.closure(&declarations(parameters)?, body)
            }
            ("struct", [Name(name), fields @ ..]) => {
                self.define_struct(name, &declarations(fields)?)
            }
            ("new", [Name(name), values @ ..]) => self.new_struct(name, values),
            ("get", [Name(name), Name(field), object]) => self.get(name, field, object),
            ("global", [name, Number(first)]) => self.global(&name.as_declaration()?, *first),
            ("c", [Name(name), arguments @ ..]) => self.call_c(name, arguments),
            ("print", [value]) => self.expression(value).and_then(|value| self.print(value)),
            _ => self.call(head, rest),
        }
    }

    fn arithmetic(
        &mut self,
        operator: &str,
        left: &Expression,
        right: &Expression,
    ) -> Compiled<Value> {
        let left = self.expression(left)?;
        let right = self.expression(right)?;
        let mut b = self.here();
        Ok(match operator {
            "+" => b.add(left, right)?,
            "-" => b.sub(left, right)?,
            "*" => b.mul(left, right)?,
            _ => {
                let is_less = b.icmp(Predicate::Slt, left, right)?;
                b.zext(is_less, WORD)?
            }
        })
    }

    fn branch(&mut self, test: &Expression, if_true: Block, if_false: Block) -> Compiled<()> {
        let value = self.expression(test)?;
        let zero = self.module.zero(WORD);
        let condition = self.here().icmp(Predicate::Ne, value, zero)?;
        self.here().cond_br(condition, if_true, if_false)?;
        Ok(())
    }

    fn choice(
        &mut self,
        test: &Expression,
        then: &Expression,
        otherwise: &Expression,
    ) -> Compiled<Value> {
        let [yes, no, join] = ["then", "else", "join"].map(|name| self.f.add_block(name));
        self.branch(test, yes, no)?;
        let mut incoming = Vec::new();
        for (start, arm) in [(yes, then), (no, otherwise)] {
            self.block = start;
            let value = self.expression(arm)?;
            // The arm may have moved on to other blocks, so the edge leaves `self.block`, not `start`.
            incoming.push((value, self.block));
            self.here().br(join)?;
        }
        self.block = join;
        Ok(self.here().phi(WORD, &incoming)?.into())
    }

    fn repeat(&mut self, test: &Expression, body: &[Expression]) -> Compiled<Value> {
        let [head, again, done] = ["while", "body", "done"].map(|name| self.f.add_block(name));
        self.here().br(head)?;
        self.block = head;
        self.branch(test, again, done)?;
        self.block = again;
        self.sequence(body)?;
        self.here().br(head)?;
        self.block = done;
        Ok(self.module.zero(WORD))
    }

    /// The address of a word of a closure's record. Word 0 is its code, and the captured variables follow.
    fn word(&mut self, record: Value, index: usize) -> Compiled<Value> {
        let index = self.module.int(WORD, index as i64);
        Ok(self.here().gep(WORD, record, &[index])?)
    }

    fn closure_type(&self, arity: usize) -> Compiled<Type> {
        let parameters: Vec<_> = [Type::PTR].into_iter().chain(vec![WORD; arity]).collect();
        Ok(self.module.function_type(WORD, &parameters)?)
    }

    fn closure(&mut self, parameters: &[Declaration], body: &[Expression]) -> Compiled<Value> {
        let is_used = |name: &&String| body.iter().any(|item| item.mentions(name));
        let captured: Vec<String> = self.variables.keys().filter(is_used).cloned().collect();

        let name = format!("closure.{}", self.module.globals().count());
        let mut info = GlobalInfo::function(name, self.closure_type(parameters.len())?);
        let mut inner = Compiler::begin(
            self.program,
            info.set_linkage(Linkage::Internal),
            self.line,
            parameters,
        )?;
        for (index, name) in captured.iter().enumerate() {
            let address = inner.word(inner.f.argument(0), 1 + index)?;
            inner.variables.insert(name.clone(), address);
        }
        for (index, parameter) in parameters.iter().enumerate() {
            let debug = self.program.debug.borrow();
            let ty = debug.type_of(parameter)?;
            let variable =
                debug
                    .info
                    .parameter(inner.scope, index, parameter.name, self.line, ty)?;
            inner.bind(parameter.name, inner.f.argument(1 + index), variable)?;
        }
        let result = inner.sequence(body)?;
        let code = inner.finish(result)?;

        let record = self.allocate(self.module.array_type(WORD, 1 + captured.len() as u64)?)?;
        self.here().store(code, record)?;
        for (index, name) in captured.into_iter().enumerate() {
            let value = self.expression(&Name(name))?;
            let address = self.word(record, 1 + index)?;
            self.here().store(value, address)?;
        }
        Ok(self.here().ptrtoint(record, WORD)?)
    }

    fn call(&mut self, callee: &Expression, arguments: &[Expression]) -> Compiled<Value> {
        let closure = self.expression(callee)?;
        let mut values = vec![self.here().inttoptr(closure, Type::PTR)?];
        for argument in arguments {
            values.push(self.expression(argument)?);
        }
        let code = self.here().load(Type::PTR, values[0])?;
        let ty = self.closure_type(arguments.len())?;
        Ok(self.here().call_indirect(ty, code, &values)?)
    }

    /// Calls a function of C that takes and returns 64-bit integers.
    fn call_c(&mut self, name: &str, arguments: &[Expression]) -> Compiled<Value> {
        let function = self
            .module
            .declare_function(name, WORD, &vec![WORD; arguments.len()])?;
        let values: Compiled<Vec<_>> = arguments.iter().map(|it| self.expression(it)).collect();
        Ok(self.here().call(function, &values?)?)
    }

    fn print(&mut self, value: Value) -> Compiled<Value> {
        let ty = self
            .module
            .variadic_function_type(Type::I32, &[Type::PTR])?;
        let printf = self.module.declare(&GlobalInfo::function("printf", ty))?;
        let format = self.module.c_string("%lld\n")?;
        self.here().call(printf, &[format.into(), value])?;
        Ok(value)
    }
}

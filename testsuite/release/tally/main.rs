//! A compiler for Tally, a small language with loops and closures: a program on stdin, LLVM IR on stdout.
//!
//! `docs/front-end-tutorial.md` walks through it.

mod syntax;

use std::error::Error;
use std::process::ExitCode;

use irpipe::prelude::*;
use syntax::Expression::{self, List, Name, Number};

type Compiled<T> = Result<T, Box<dyn Error>>;

/// Every value is one word: a number, or the address of a closure.
const WORD: Type = Type::I64;

fn main() -> ExitCode {
    let text = std::io::read_to_string(std::io::stdin());
    match text.map_err(Box::from).and_then(|text| compile(&text)) {
        Ok(module) => print!("{module}"),
        Err(error) => {
            eprintln!("{error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}

fn compile(text: &str) -> Compiled<Module> {
    let program = syntax::parse(text)?;
    let mut module = Module::new();
    let mut main = Compiler::begin(&module, &GlobalInfo::function("main", module.function_type(Type::I32, &[])?))?;
    main.sequence(&program)?;
    main.finish(module.int(Type::I32, 0))?;
    "mem2reg".parse::<Pipeline>()?.run(&mut module).into_result()?;
    Ok(module)
}

/// The state for one function. A closure gets a new one, and with it a table of variables of its own.
struct Compiler<'m> {
    module: &'m Module,
    f: FunctionEditor<'m>,
    /// The block that code is being added to.
    block: Block,
    /// The slot of each variable.
    variables: Map<String, Value>,
}

impl<'m> Compiler<'m> {
    fn begin(module: &'m Module, info: &GlobalInfo) -> Compiled<Self> {
        let mut f = module.define(module.declare(info)?)?;
        let block = f.add_block("entry");
        Ok(Self { module, f, block, variables: Map::default() })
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

    fn bind(&mut self, name: &str, value: Value) -> Compiled<Value> {
        let slot = self.f.entry_alloca(WORD, name)?;
        self.here().store(value, slot)?;
        self.variables.insert(name.into(), slot);
        Ok(value)
    }

    fn slot(&self, name: &str) -> Compiled<Value> {
        Ok(*self.variables.get(name).ok_or(format!("`{name}` is not defined"))?)
    }

    /// The value of the last expression, or 0.
    fn sequence(&mut self, items: &[Expression]) -> Compiled<Value> {
        items.iter().try_fold(self.module.zero(WORD), |_, item| self.expression(item))
    }

    fn expression(&mut self, expression: &Expression) -> Compiled<Value> {
        let items = match expression {
            Number(number) => return Ok(self.module.int(WORD, *number)),
            Name(name) => {
                let slot = self.slot(name)?;
                return Ok(self.here().load(WORD, slot)?);
            }
            List(items) => items,
        };
        let (head, rest) = items.split_first().ok_or("`()` means nothing")?;
        match (if let Name(word) = head { word.as_str() } else { "" }, rest) {
            ("let", [Name(name), value]) => self.expression(value).and_then(|value| self.bind(name, value)),
            ("set", [Name(name), value]) => {
                let (value, slot) = (self.expression(value)?, self.slot(name)?);
                self.here().store(value, slot)?;
                Ok(value)
            }
            (operator @ ("+" | "-" | "*" | "<"), [left, right]) => self.arithmetic(operator, left, right),
            ("if", [test, then, otherwise]) => self.choice(test, then, otherwise),
            ("while", [test, body @ ..]) => self.repeat(test, body),
            ("fn", [List(parameters), body @ ..]) => self.closure(parameters, body),
            ("print", [value]) => self.expression(value).and_then(|value| self.print(value)),
            _ => self.call(head, rest),
        }
    }

    fn arithmetic(&mut self, operator: &str, left: &Expression, right: &Expression) -> Compiled<Value> {
        let (left, right) = (self.expression(left)?, self.expression(right)?);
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
        let (value, zero) = (self.expression(test)?, self.module.zero(WORD));
        let condition = self.here().icmp(Predicate::Ne, value, zero)?;
        self.here().cond_br(condition, if_true, if_false)?;
        Ok(())
    }

    fn choice(&mut self, test: &Expression, then: &Expression, otherwise: &Expression) -> Compiled<Value> {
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

    fn closure(&mut self, parameters: &[Expression], body: &[Expression]) -> Compiled<Value> {
        let is_used = |name: &&String| body.iter().any(|item| item.mentions(name));
        let captured: Vec<String> = self.variables.keys().filter(is_used).cloned().collect();

        let name = format!("closure.{}", self.module.globals().count());
        let mut info = GlobalInfo::function(name, self.closure_type(parameters.len())?);
        let mut inner = Compiler::begin(self.module, info.set_linkage(Linkage::Internal))?;
        for (index, name) in captured.iter().enumerate() {
            let address = inner.word(inner.f.argument(0), 1 + index)?;
            inner.variables.insert(name.clone(), address);
        }
        for (index, parameter) in parameters.iter().enumerate() {
            let Name(name) = parameter else { return Err("a parameter must be a name".into()) };
            inner.bind(name, inner.f.argument(1 + index))?;
        }
        let result = inner.sequence(body)?;
        let code = inner.finish(result)?;

        let malloc = self.module.declare_function("malloc", Type::PTR, &[WORD])?;
        let size = self.module.int(WORD, 8 * (1 + captured.len() as i64));
        let record = self.here().named("closure").call(malloc, &[size])?;
        self.here().store(code, record)?;
        for (index, name) in captured.into_iter().enumerate() {
            let (value, address) = (self.expression(&Name(name))?, self.word(record, 1 + index)?);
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
        let (code, ty) = (self.here().load(Type::PTR, values[0])?, self.closure_type(arguments.len())?);
        Ok(self.here().call_indirect(ty, code, &values)?)
    }

    fn print(&mut self, value: Value) -> Compiled<Value> {
        let ty = self.module.variadic_function_type(Type::I32, &[Type::PTR])?;
        let (printf, format) =
            (self.module.declare(&GlobalInfo::function("printf", ty))?, self.module.c_string("%lld\n")?);
        self.here().call(printf, &[format.into(), value])?;
        Ok(value)
    }
}

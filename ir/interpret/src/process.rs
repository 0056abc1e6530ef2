//! A whole program on a machine: its arguments, its constructors, and what runs when it exits.

use irpipe_ir::{Constant, Function, Global, GlobalKind, Module, Type, Value};

use super::machine::{Machine, Pause};
use super::memory::{ObjectKind, Unwritten};
use super::value::{RuntimeType, RuntimeValue, TypedValue};
use super::{Result, Stop, invalid_ir, not_modelled};

/// The function with this name, or the one that an alias with this name stands for.
pub(super) fn find_function<'m>(module: &'m Module, name: &str) -> Option<Function<'m>> {
    let target = |&global: &Global| {
        let info = module.global(global);
        info.initializer()
            .filter(|_| info.kind() == GlobalKind::Alias)?
            .as_global()
    };
    // Aliases of valid IR form no cycle.
    module.function(std::iter::successors(module.find_global(name), target).last()?)
}

/// The functions of `@llvm.global_ctors`, in the order in which they run.
pub(super) fn constructors(module: &Module) -> Vec<Global> {
    by_priority(module, "llvm.global_ctors")
}

/// The functions of a list like `@llvm.global_ctors`, from the lowest priority to the highest.
fn by_priority(module: &Module, list: &str) -> Vec<Global> {
    let read_entry = |entry: Value| {
        let Constant::Aggregate([priority, function, ..]) = module.constant(entry)? else {
            return None;
        };
        let function = module
            .function(function.as_global()?)
            .filter(|f| f.arguments().len() == 0)?;
        Some((module.as_int(*priority)?, function.as_global()))
    };
    let array = module
        .find_global(list)
        .and_then(|list| module.global(list).initializer());
    let entries = array
        .into_iter()
        .flat_map(|array| module.constant_operands(array));
    let mut functions: Vec<_> = entries.filter_map(read_entry).collect();
    functions.sort_by_key(|&(priority, _)| priority);
    functions
        .into_iter()
        .map(|(_, function)| function)
        .collect()
}

/// A machine that has a C library attached.
pub(super) struct Process<'m> {
    pub machine: Machine<'m>,
}

/// How a program has ended, if by its own wish.
pub(super) enum Exit {
    Status(i32),
    /// An entry other than `main` has returned this.
    Result(RuntimeValue),
}

impl Process<'_> {
    /// Runs `main` with no arguments, and returns the exit status.
    pub fn run_main(&mut self, main: Global) -> Result<i32> {
        let main = self.machine.module.function(main).ok_or_else(invalid_ir)?;
        let arguments = self.main_arguments(&main, "program", &[])?;
        let arguments =
            arguments.ok_or_else(|| not_modelled("a `main` with other parameters than C's"))?;
        match self.execute(&main, &arguments, true)? {
            Exit::Status(status) => Ok(status),
            Exit::Result(_) => Ok(0),
        }
    }

    /// Runs the constructors, the entry, the functions that were given to `atexit`, and the
    /// destructors.
    pub fn execute(
        &mut self,
        entry: &Function<'_>,
        arguments: &[TypedValue],
        is_main: bool,
    ) -> Result<Exit> {
        let exit = match self.run_up_to_exit(entry, arguments, is_main) {
            Err(Stop::Exit(status)) => Exit::Status(status),
            other => other?,
        };
        match self.clean_up() {
            Err(Stop::Exit(status)) => Ok(Exit::Status(status)),
            other => other.map(|()| exit),
        }
    }

    fn run_up_to_exit(
        &mut self,
        entry: &Function<'_>,
        arguments: &[TypedValue],
        is_main: bool,
    ) -> Result<Exit> {
        for constructor in constructors(self.machine.module) {
            self.call(constructor, &[])?;
        }
        let result = self.call(entry.as_global(), arguments)?;
        let Some(bits) = entry.return_type().int_bits().filter(|_| is_main) else {
            return Ok(Exit::Result(result));
        };
        let status = self
            .machine
            .concrete(result.scalar(), bits, "the result of `main`")?;
        Ok(Exit::Status(status.low() as i32))
    }

    fn clean_up(&mut self) -> Result<()> {
        if self.machine.library().skips_clean_up {
            return Ok(());
        }
        while let Some(handler) = self.machine.library().exit_handlers.pop() {
            let (function, arguments) = self
                .machine
                .resolve_callback(&handler.function, &handler.arguments)?;
            self.call(function.as_global(), &arguments)?;
        }
        for destructor in by_priority(self.machine.module, "llvm.global_dtors")
            .into_iter()
            .rev()
        {
            self.call(destructor, &[])?;
        }
        Ok(())
    }

    fn call(&mut self, function: Global, arguments: &[TypedValue]) -> Result<RuntimeValue> {
        let function = self
            .machine
            .module
            .function(function)
            .ok_or_else(invalid_ir)?;
        self.machine.start(&function, arguments)?;
        match self.machine.run()? {
            Pause::Returned(value) => Ok(value),
            Pause::Unwound(_) | Pause::Call(_) => Err(not_modelled("an exception")),
        }
    }

    /// A pointer to these items, followed by a zero.
    fn new_array(&mut self, ty: &RuntimeType, items: &[RuntimeValue]) -> Result<RuntimeValue> {
        const ALIGNMENT: u64 = 16;
        let machine = &mut self.machine;
        let size = (items.len() as u64 + 1) * ty.size();
        let array = machine
            .memory
            .allocate(size, ALIGNMENT, ObjectKind::Heap, Unwritten::Zero)?;
        for (item, index) in items.iter().zip(0..) {
            machine.store(&machine.advanced(&array, index * ty.size()), ty, item)?;
        }
        Ok(array.into())
    }

    pub fn new_string(&mut self, text: &str) -> Result<RuntimeValue> {
        let bytes: Vec<_> = text.bytes().map(RuntimeValue::int).collect();
        self.new_array(&RuntimeType::Int(8), &bytes)
    }

    /// As many of `argc`, `argv` and an empty `envp` as a function takes; none if it has other
    /// parameters.
    pub fn main_arguments(
        &mut self,
        main: &Function<'_>,
        program: &str,
        words: &[String],
    ) -> Result<Option<Vec<TypedValue>>> {
        let types: Vec<Type> = main
            .arguments()
            .map(|argument| main.type_of(argument))
            .collect();
        if ![Type::I32, Type::PTR, Type::PTR].starts_with(&types) {
            return Ok(None);
        }
        let mut strings = vec![self.new_string(program)?];
        for word in words {
            strings.push(self.new_string(word)?);
        }
        let pointer = self.machine.pointer_type();
        let values = [
            RuntimeValue::int(strings.len() as u32),
            self.new_array(&pointer, &strings)?,
            self.new_array(&pointer, &[])?,
        ];
        Ok(Some(
            types
                .into_iter()
                .zip(values)
                .map(|(ty, value)| TypedValue::new(ty, value))
                .collect(),
        ))
    }
}

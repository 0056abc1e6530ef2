//! What a pass that instruments code needs: constructors, `llvm.used`, annotations and source
//! positions.

use std::fmt;

use irpipe_ir::{
    BStr, Code, Constant, Diagnostic, Field, Function, Global, GlobalInfo, GlobalText, Inst,
    Linkage, Module, Result, Type, TypeKind, Value,
};

/// Has `function`, of type `void ()`, run before `main`. Lower priorities run first, and C's own
/// have 65535.
///
/// ```
/// use irpipe::{Module, Type};
/// use irpipe::utilities::{add_constructor, mark_used};
///
/// let mut module = Module::new();
/// let start = module.declare_function("start_tracing", Type::VOID, &[])?;
/// add_constructor(&mut module, start, 101)?;
/// mark_used(&mut module, start)?;
/// assert!(module.to_string().contains("{ i32 101, ptr @start_tracing, ptr null }"));
/// assert!(module.to_string().contains("@llvm.used = appending global [1 x ptr] [ptr @start_tracing]"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[track_caller]
pub fn add_constructor(module: &mut Module, function: Global, priority: u16) -> Result<()> {
    add_to_startup_list(module, "llvm.global_ctors", function, priority)
}

/// Has `function`, of type `void ()`, run when the program exits. Lower priorities run last.
#[track_caller]
pub fn add_destructor(module: &mut Module, function: Global, priority: u16) -> Result<()> {
    add_to_startup_list(module, "llvm.global_dtors", function, priority)
}

#[track_caller]
fn add_to_startup_list(
    module: &mut Module,
    list: &str,
    function: Global,
    priority: u16,
) -> Result<()> {
    let ty = module.global(function).value_type();
    if ty != module.function_type(Type::VOID, &[])? {
        let message = format!(
            "{} is `{}`, but @{list} holds `void ()`",
            module.display(function),
            module.display_type(ty)
        );
        return Err(Diagnostic::error(Code::TypeMismatch, message)
            .help("call it from a function of that type"));
    }
    let fields = [
        module.int(Type::I32, priority.into()),
        function.into(),
        module.zero(Type::PTR),
    ];
    let entry_type = module.struct_type(&fields.map(|field| module.type_of(field)))?;
    let entry = module.aggregate(entry_type, &fields)?;
    append(module, list, entry, None)
}

/// Lists a global in `llvm.used`, so that neither the optimiser nor the linker drops it.
#[track_caller]
pub fn mark_used(module: &mut Module, global: Global) -> Result<()> {
    let mut pointer = Value::from(global);
    if module.type_of(pointer) != Type::PTR {
        pointer = module.constant_cast(irpipe_ir::Opcode::AddrSpaceCast, pointer, Type::PTR)?;
    }
    if elements(module, "llvm.used").contains(&pointer) {
        return Ok(());
    }
    append(module, "llvm.used", pointer, Some(b"llvm.metadata"))
}

/// The elements of the appending array with this name.
fn elements(module: &Module, name: &str) -> Vec<Value> {
    let array = module
        .find_global(name)
        .and_then(|list| module.global(list).initializer());
    array
        .into_iter()
        .flat_map(|array| module.constant_operands(array))
        .collect()
}

#[track_caller]
fn append(module: &mut Module, name: &str, element: Value, section: Option<&[u8]>) -> Result<()> {
    let mut all = elements(module, name);
    // The list may hold a named struct with the same fields.
    let known_type = module
        .find_global(name)
        .map(|list| module.type_kind(module.global(list).value_type()));
    let (element_type, element) = match (known_type, module.constant(element)) {
        (Some(TypeKind::Array { element: ty, .. }), Some(Constant::Aggregate(fields))) => {
            (ty, module.aggregate(ty, fields)?)
        }
        _ => (module.type_of(element), element),
    };
    all.push(element);
    let ty = module.array_type(element_type, all.len() as u64)?;
    let array = Some(module.aggregate(ty, &all)?);
    if let Some(list) = module.find_global(name) {
        return module.update_global(list, |info| {
            _ = info.set_value_type(ty).set_initializer(array)
        });
    }
    let mut info = GlobalInfo::variable(name, ty);
    info.set_linkage(Linkage::Appending)
        .set_initializer(array)
        .set_text(GlobalText::Section, section);
    module.declare(&info).map(drop)
}

/// Each global that the source marks with `__attribute__((annotate("text")))`, with that text.
///
/// ```
/// use irpipe::Module;
/// use irpipe::utilities::annotations;
///
/// let module: Module = r#"
///     @text = private constant [6 x i8] c"trace\00"
///     @llvm.global.annotations = appending global [1 x { ptr, ptr }] [{ ptr, ptr } { ptr @f, ptr @text }]
///     declare void @f()"#.parse()?;
/// assert_eq!(annotations(&module), [(module.find_global("f").unwrap(), "trace".into())]);
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
pub fn annotations(module: &Module) -> Vec<(Global, &BStr)> {
    // With typed pointers, or in another address space, a global is behind a cast.
    let global_in = |pointer: Value| {
        pointer
            .as_global()
            .or_else(|| module.constant_operands(pointer).next()?.as_global())
    };
    let read = |entry: Value| {
        let mut fields = module.constant_operands(entry);
        let annotated = global_in(fields.next()?)?;
        let text = module.global(global_in(fields.next()?)?).initializer()?;
        match module.constant(text)? {
            Constant::Bytes(text) => Some((
                annotated,
                BStr::new(text.strip_suffix(b"\0").unwrap_or(text)),
            )),
            _ => Some((annotated, BStr::new(""))),
        }
    };
    elements(module, "llvm.global.annotations")
        .into_iter()
        .filter_map(read)
        .collect()
}

/// A place in a source file, as debug info gives it. It displays as `file:line:column`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SourcePosition<'m> {
    file: &'m BStr,
    directory: &'m BStr,
    line: u32,
    column: u32,
}

impl<'m> SourcePosition<'m> {
    /// The file, as the compiler was told it.
    pub fn file(self) -> &'m BStr {
        self.file
    }

    /// The directory that a relative [`file`](Self::file) starts from.
    pub fn directory(self) -> &'m BStr {
        self.directory
    }

    /// The line, from 1; 0 for code that belongs to no line.
    pub fn line(self) -> u32 {
        self.line
    }

    /// The column, from 1; 0 where it is not known.
    pub fn column(self) -> u32 {
        self.column
    }
}

impl fmt::Display for SourcePosition<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// Where an instruction comes from, if it has a `!dbg` location. For inlined code that is a place
/// in the callee.
pub fn source_position<'m>(f: &Function<'m>, inst: Inst) -> Option<SourcePosition<'m>> {
    let module = f.module();
    let location = module.as_node(f.location_of(inst)?)?;
    let scope = module.as_node(location.reference(Field::Scope)?)?;
    let file = module.as_node(scope.reference(Field::File)?)?;
    let number = |field| location.int(field).unwrap_or(0) as u32;
    Some(SourcePosition {
        file: file.string(Field::Filename)?,
        directory: file.string(Field::Directory).unwrap_or_default(),
        line: number(Field::Line),
        column: number(Field::Column),
    })
}

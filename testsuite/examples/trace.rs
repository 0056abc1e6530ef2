//! A call tracer that brings its own runtime. Each function prints its name and source position when it is entered.
//!
//! `trace<only=TEXT>` traces just the functions that are marked `__attribute__((annotate("TEXT")))`.

use irpipe::prelude::*;
use irpipe::utilities::{InsertPoint, annotations, is_coroutine, source_position};

irpipe::module_pass!(
    "trace",
    "Prints the name of each function that is entered",
    trace,
    parameters = "only=TEXT"
);

/// Every module gets a copy of the hook, and `linkonce_odr` has the linker keep one.
const RUNTIME: &str = r#"
    @trace.format = private constant [11 x i8] c"trace: %s\0A\00"

    define linkonce_odr hidden void @trace_enter(ptr %name) nounwind {
      call i32 (i32, ptr, ...) @dprintf(i32 2, ptr @trace.format, ptr %name)
      ret void
    }

    declare i32 @dprintf(i32, ptr, ...)
"#;

fn trace(module: &mut Module, context: &mut PassContext) -> Result<()> {
    let traced = chosen_functions(module, context.text("only"));
    let hook = module.declare_function("trace_enter", Type::VOID, &[Type::PTR])?;
    for &function in traced.iter().filter(|&&function| function != hook) {
        let mut f = module.edit(function)?;
        let position = f.instructions().find_map(|inst| source_position(&f, inst));
        let place = position.map(|at| format!(" at {}:{}", at.file(), at.line()));
        let text = format!("{}{}", f.name(), place.unwrap_or_default());
        let text = f.c_string(text)?;
        InsertPoint::below_entry_allocas(&f)
            .builder(&mut f)
            .call(hook, &[text.into()])?;
        context.count("functions traced", 1);
    }
    for warning in module.link(&RUNTIME.parse()?)? {
        context.emit(warning);
    }
    Ok(())
}

fn chosen_functions(module: &Module, annotation: Option<&str>) -> Vec<Global> {
    let annotated = annotations(module);
    let is_chosen = |f: &Function| {
        annotation.is_none_or(|text| annotated.contains(&(f.as_global(), text.into())))
    };
    // A naked function has no frame to call from, and a coroutine is entered in pieces.
    let can_call = |f: &Function| {
        !f.info()
            .attributes(Place::Function)
            .has(AttributeKind::Naked)
            && !is_coroutine(f)
    };
    module
        .functions()
        .filter(|f| is_chosen(f) && can_call(f))
        .map(|f| f.as_global())
        .collect()
}

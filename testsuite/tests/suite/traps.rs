//! Calls of which someone who knows LLVM expects a certain thing.

use irpipe::prelude::*;
use irpipe::utilities::pattern::{Pattern, and, any};
use irpipe::utilities::{PointerUse, PointerUses, SsaUpdater};

fn edit(module: &mut Module) -> FunctionEditor<'_> {
    module.edit(module.find_global("f").unwrap()).unwrap()
}

fn inst(f: &Function, name: &str) -> Inst {
    f.find(name).unwrap().as_inst().unwrap()
}

const READS_SECRET: &str = "
    @secret = global [2 x i8] zeroinitializer
    @decoy = global [2 x i8] zeroinitializer
    define i8 @f(ptr %other) {
      %first = load i8, ptr @secret
      %second = load i8, ptr getelementptr (i8, ptr @secret, i64 1)
      %unrelated = load i8, ptr getelementptr (i8, ptr @decoy, i64 1)
      ret i8 %second
    }";

#[test]
fn a_global_is_found_inside_constant_expressions() -> Result<()> {
    let mut module: Module = READS_SECRET.parse()?;
    let f = edit(&mut module);
    let secret = f.find_global("secret").unwrap();
    let uses = Vec::from_iter(
        f.uses(secret)
            .map(|found| (found.user(), found.is_direct())),
    );
    assert_eq!(
        uses,
        [(inst(&f, "second"), false), (inst(&f, "first"), true)]
    );
    assert!(
        PointerUses::new(&f, secret, 10)
            .unwrap()
            .has(PointerUse::Unknown)
    );
    Ok(())
}

#[test]
fn a_global_is_replaced_inside_constant_expressions_or_not_at_all() -> Result<()> {
    let mut module: Module = READS_SECRET.parse()?;
    let mut f = edit(&mut module);
    let [secret, decoy] = ["secret", "decoy"].map(|name| f.find_global(name).unwrap());
    let other = f.argument(0);
    assert_eq!(
        f.replace_uses(secret, other).unwrap_err().code(),
        Code::InvalidOperand
    );
    assert_eq!(f.uses(secret).count(), 2);
    f.replace_uses(secret, decoy)?;
    assert!(!f.is_used(secret));
    assert_eq!(f.uses(decoy).count(), 3);
    Ok(())
}

/// `%seen` stands below the value that is stored, and above the store.
const COUNTS_UP: &str = "
    define i8 @f(ptr %cell, i1 %again) {
    entry:
      br label %loop
    loop:
      %old = load i8, ptr %cell
      %new = add i8 %old, 1
      %seen = freeze i8 %old
      store i8 %new, ptr %cell
      %later = freeze i8 %new
      br i1 %again, label %loop, label %done
    done:
      ret i8 %new
    }";

#[test]
fn a_use_above_the_definition_gets_what_comes_into_its_block() -> Result<()> {
    let mut module: Module = COUNTS_UP.parse()?;
    let mut f = edit(&mut module);
    let [old, new] = ["old", "new"].map(|name| inst(&f, name));
    let uses = Vec::from_iter(f.uses(old).chain(f.uses(new)));
    let mut updater = SsaUpdater::new(Type::I8, "count");
    updater
        .define(f.entry(), f.int(Type::I8, 0))
        .define(f.block_of(new), new);
    updater.rewrite(&mut f, &mut PassContext::default(), uses)?;
    let text = f.to_string();
    for line in [
        "%new = add i8 %count, 1",
        "%seen = freeze i8 %count",
        "%later = freeze i8 %new",
    ] {
        assert!(text.contains(line), "{text}");
    }
    Ok(())
}

#[test]
fn the_updater_knows_the_value_at_any_point() -> Result<()> {
    let mut module: Module = COUNTS_UP.parse()?;
    let mut f = edit(&mut module);
    let [new, seen, later] = ["new", "seen", "later"].map(|name| inst(&f, name));
    let mut updater = SsaUpdater::new(Type::I8, "count");
    updater
        .define(f.entry(), f.int(Type::I8, 0))
        .define_after(f.next(seen).unwrap(), new);
    let context = &mut PassContext::default();
    assert!(updater.value_before(&mut f, context, later)? == new);
    let above = updater
        .value_before(&mut f, context, seen)?
        .as_inst()
        .unwrap();
    assert_eq!(f.incoming_value(above, f.block_of(new)), Some(new.into()));
    Ok(())
}

#[test]
fn a_number_may_be_meant_as_unsigned() -> Result<()> {
    let mut module: Module = "
        define void @f(i8 %b, <2 x i8> %v, i16 %w) {
          %byte = and i8 %b, 255
          %lanes = and <2 x i8> %v, splat (i8 -1)
          %wide = and i16 %w, -1
          ret void
        }"
    .parse()?;
    let f = edit(&mut module);
    let fits = |name| and(any(), 255).matches(&f, inst(&f, name));
    assert_eq!(["byte", "lanes", "wide"].map(fits), [true, true, false]);
    Ok(())
}

#[test]
fn a_number_on_the_right_takes_the_type_of_the_left() -> Result<()> {
    let mut module: Module = "define void @f(<2 x i8> %v, float %x) { ret void }".parse()?;
    let mut f = edit(&mut module);
    let (lanes, float, entry) = (f.argument(0), f.argument(1), f.entry());
    let mut b = f.at_start(entry);
    let shifted = b.shl(lanes, 3)?;
    b.icmp(Predicate::Ult, shifted, 200)?;
    assert_eq!(b.add(lanes, 256).unwrap_err().code(), Code::TypeMismatch);
    assert_eq!(b.fadd(float, 1).unwrap_err().code(), Code::TypeMismatch);
    let text = f.to_string();
    assert!(
        text.contains("icmp ult <2 x i8> %1, splat (i8 -56)"),
        "{text}"
    );
    Ok(())
}

#[test]
fn a_block_is_read_from_either_end() -> Result<()> {
    let module: Module = COUNTS_UP.parse()?;
    let f = module.functions().next().unwrap();
    let block = f.block_of(inst(&f, "old"));
    let forwards = Vec::from_iter(f.instructions_in(block));
    assert!(
        f.instructions_in(block)
            .rev()
            .eq(forwards.iter().copied().rev())
    );
    let mut inner = f.instructions_in(block);
    assert_eq!(inner.next_back(), f.terminator(block));
    assert!(inner.eq(forwards[..forwards.len() - 1].iter().copied()));
    Ok(())
}

#[test]
#[should_panic(expected = "`icmp` has no predicate `olt`")]
fn a_predicate_of_floats_has_no_inverse_for_integers() {
    _ = Predicate::Olt.icmp_inverse();
}

//! The editor: random edits against tables that are worked out afresh, and what it refuses.

use std::collections::BTreeSet;

use fastrand::Rng;
use irpipe::analysis::{Cfg, DominatorTree};
use irpipe::{Block, Code, FunctionEditor, Inst, Map, Module, Opcode, Result, Set, Type, Value};

const START: &str = "
define i32 @f(i32 %x) {
entry:
  %a = add i32 %x, 1
  br label %loop
loop:
  %p = phi i32 [ %a, %entry ], [ %b, %loop ]
  %b = add i32 %p, %a
  switch i32 %b, label %done [ i32 0, label %loop ]
done:
  ret i32 %b
}
define i32 @g(i32 %x) {
entry:
  %a = add i32 %x, 1
  ret i32 %a
}";

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

/// One edit, which need not be sensible. Returns which kind it was.
fn edit(f: &mut FunctionEditor, random: &mut Rng) -> Result<u8> {
    let instructions = Vec::from_iter(f.instructions());
    let blocks = Vec::from_iter(f.blocks());
    let mut numbers = vec![f.argument(0), f.int(Type::I32, random.i64(0..50))];
    let constant = numbers[1];
    numbers.extend(
        instructions
            .iter()
            .map(|&inst| Value::from(inst))
            .filter(|&value| f.type_of(value) == Type::I32),
    );
    let inst = pick(random, &instructions);
    let other = pick(random, &instructions);
    let block = pick(random, &blocks);
    let value = pick(random, &numbers);
    let second = pick(random, &numbers);
    let kind = random.u8(..KINDS);
    let name = pick(random, &["", "a", "a1", "loop"]);
    match kind {
        0 => _ = f.before(inst).named(name).add(value, second)?,
        1 => {
            _ = f
                .at_top(block)
                .named(name)
                .phi(Type::I32, &[(value, block)])?
        }
        2 if !f.opcode(other).is_terminator() => _ = f.before(inst).copy(other)?,
        3 => f.set_operand(inst, random.usize(..2), value)?,
        4 => f.replace_uses(value, second)?,
        5 => f.replace(inst, value)?,
        6 if !f.opcode(inst).is_terminator() => f.erase(inst)?,
        7 if !f.opcode(inst).is_terminator() => f.before(other).move_here(inst)?,
        8 => _ = f.split_block(inst, name)?,
        9 => _ = f.split_edge(inst, random.usize(..2), name)?,
        10 => f.set_target(inst, random.usize(..2), block)?,
        11 => f.add_incoming(inst, value, block)?,
        12 => f.retain_incoming(inst, |_, _| random.bool())?,
        13 => f.add_case(inst, constant, block)?,
        14 => f.retain_cases(inst, |_, _| random.bool())?,
        15 if block != f.entry() => f.erase_blocks(&[block])?,
        16 if block != f.entry() => f.move_block(block, Some(pick(random, &blocks)))?,
        17 => f.set_name(value, name)?,
        18 => f.replace_all(&[(inst, value), (other, second)])?,
        _ => {
            // Enough insertions at one spot to use up the gaps between positions, and to make compacting pay.
            let mut added = vec![f.before(inst).add(value, second)?.as_inst().unwrap()];
            for _ in 0..random.usize(..150) {
                added.push(
                    f.before(added[added.len() - 1])
                        .add(value, second)?
                        .as_inst()
                        .unwrap(),
                );
            }
            assert!(
                added
                    .windows(2)
                    .all(|pair| f.comes_before(pair[1], pair[0]))
            );
            f.erase_all(&added)?;
            return Ok(if f.compact() {
                COMPACTED
            } else {
                COMPACTED - 1
            });
        }
    }
    Ok(kind)
}

const KINDS: u8 = 20;
const COMPACTED: u8 = KINDS;

fn check_uses_and_order(f: &FunctionEditor) {
    let locals = f
        .instructions()
        .map(Value::from)
        .chain(f.blocks().map(Value::from))
        .chain(f.arguments());
    let mut expected: Map<Value, Vec<_>> = locals.map(|value| (value, Vec::new())).collect();
    for inst in f.instructions() {
        for (position, operand) in f
            .operands(inst)
            .enumerate()
            .filter(|(_, operand)| !operand.is_constant())
        {
            expected
                .get_mut(&operand)
                .expect("an operand is in the function")
                .push((inst.index(), position));
        }
    }
    for (value, mut expected) in expected {
        let mut found = Vec::from_iter(
            f.uses(value)
                .map(|found| (found.user().index(), found.position())),
        );
        found.sort_unstable();
        expected.sort_unstable();
        assert_eq!(found, expected, "the uses of {}", f.display(value));
        assert!(
            f.name_of(value).is_empty() || f.find(f.name_of(value)) == Some(value),
            "names are unique"
        );
    }
    for block in f.blocks() {
        let list = Vec::from_iter(f.instructions_in(block));
        assert!(list.iter().all(|&inst| f.block_of(inst) == block));
        for pair in list.windows(2) {
            assert!(f.comes_before(pair[0], pair[1]) && !f.comes_before(pair[1], pair[0]));
            assert_eq!(
                (f.next(pair[0]), f.previous(pair[1])),
                (Some(pair[1]), Some(pair[0]))
            );
        }
    }
}

/// A block dominates those that cannot be reached without it.
fn check_analyses(f: &FunctionEditor, tree: &DominatorTree) {
    let reached_without = |avoided: Option<Block>| {
        let mut reached = Set::from_iter(Some(f.entry()).filter(|&entry| Some(entry) != avoided));
        let mut next = 0;
        while let Some(&block) = reached.get_index(next) {
            reached.extend(
                f.successors(block)
                    .filter(|&successor| Some(successor) != avoided),
            );
            next += 1;
        }
        reached
    };
    let reachable = reached_without(None);
    for above in f.blocks() {
        assert_eq!(tree.is_reachable(above), reachable.contains(&above));
        let without = reached_without(Some(above));
        assert!(
            reachable
                .iter()
                .all(|&below| tree.dominates(above, below) != without.contains(&below))
        );
        let edges_in = f
            .blocks()
            .flat_map(|from| f.successors(from))
            .filter(|&to| to == above)
            .count();
        assert_eq!(
            (
                f.predecessors(above).count(),
                tree.cfg().predecessors(above).len()
            ),
            (edges_in, edges_in)
        );
    }
}

#[test]
fn random_edits_keep_uses_order_and_analyses_current() {
    let mut done = BTreeSet::new();
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let mut module = START.parse::<Module>().unwrap();
        let mut f = module.edit(module.find_global("f").unwrap()).unwrap();
        let mut tree = DominatorTree::new(&Cfg::new(&f));
        for _ in 0..150 {
            let before = (f.to_string(), f.revision(), f.cfg_revision());
            match edit(&mut f, &mut random) {
                Ok(kind) => _ = done.insert(kind),
                Err(error) => assert_eq!(
                    f.to_string(),
                    before.0,
                    "seed {seed}: a refused edit made a change: {error}"
                ),
            }
            assert!(
                f.revision() != before.1 || f.to_string() == before.0,
                "seed {seed}: a change was not counted"
            );
            // As the pass manager does, keep the tree for as long as the counter says that it holds.
            if f.cfg_revision() != before.2 {
                tree = DominatorTree::new(&Cfg::new(&f));
            }
            check_uses_and_order(&f);
            check_analyses(&f, &tree);
            assert!(
                *f.dominator_tree() == DominatorTree::new(&Cfg::new(&f)),
                "seed {seed}: the kept tree is stale"
            );
            if random.u8(..20) == 0 {
                f.release_indexes();
            }
        }
        drop(f);
        let printed = module.to_string();
        let is_valid = module.verify().is_empty();
        let again = printed.parse::<Module>().ok();
        assert_eq!(
            again
                .as_ref()
                .is_some_and(|again| again.verify().is_empty()),
            is_valid,
            "seed {seed}:\n{printed}"
        );
        assert!(
            again.is_none_or(|again| again.to_string() == printed),
            "seed {seed}:\n{printed}"
        );
    }
    assert_eq!(
        done,
        (0..=COMPACTED).collect(),
        "each kind of edit succeeds at times"
    );
}

/// Handles into `@f` of [`START`], and some that it must not accept.
#[derive(Clone, Copy)]
struct Handles {
    a: Inst,
    phi: Inst,
    ret: Inst,
    done: Block,
    erased: Inst,
    of_another_function: Value,
    of_a_clone: Value,
    foreign_type: Type,
}

#[test]
fn a_refused_edit_has_its_code_and_caller_and_changes_nothing() {
    type Edit = fn(&mut FunctionEditor, Handles) -> Result<()>;
    let refusals: &[(Code, Edit)] = &[
        (Code::ForeignValue, |f, h| {
            f.set_operand(h.a, 0, h.of_another_function)
        }),
        (Code::ForeignValue, |f, h| f.replace_uses(h.a, h.of_a_clone)),
        (Code::ForeignValue, |f, h| {
            f.erase(h.of_a_clone.as_inst().unwrap())
        }),
        (Code::ForeignValue, |f, h| {
            f.before(h.ret).add(h.a, h.of_another_function).map(drop)
        }),
        (Code::ForeignValue, |f, h| {
            f.before(h.ret)
                .move_here(h.of_another_function.as_inst().unwrap())
        }),
        (Code::ForeignValue, |f, h| {
            f.before(h.ret).alloca(h.foreign_type).map(drop)
        }),
        (Code::ErasedValue, |f, h| f.erase(h.erased)),
        (Code::ErasedValue, |f, h| {
            f.add_incoming(h.phi, h.erased, h.done)
        }),
        (Code::ErasedValue, |f, h| {
            f.before(h.erased).add(h.a, h.a).map(drop)
        }),
        (Code::ErasedValue, |f, h| {
            f.split_block(h.erased, "").map(drop)
        }),
        (Code::StillInUse, |f, h| f.erase(h.a)),
        (Code::StillInUse, |f, h| f.erase_all(&[h.a, h.phi])),
        (Code::InvalidEdit, |f, h| {
            f.replace_all(&[(h.a, h.phi.into()), (h.phi, f.argument(0))])
        }),
        (Code::TypeMismatch, |f, h| {
            f.replace_all(&[(h.phi, f.argument(0)), (h.a, f.int(Type::I8, 1))])
        }),
        (Code::StillInUse, |f, h| f.erase_all(&[h.a])),
        (Code::StillInUse, |f, h| f.erase_blocks(&[h.done])),
        (Code::TypeMismatch, |f, h| {
            f.replace(h.a, f.int(Type::I8, 1))
        }),
        (Code::TypeMismatch, |f, h| {
            f.set_operand(h.ret, 0, f.int(Type::I8, 1))
        }),
        (Code::PhiPosition, |f, h| {
            f.before(h.phi).add(h.a, h.a).map(drop)
        }),
        (Code::PhiPosition, |f, h| f.split_block(h.phi, "").map(drop)),
        (Code::AfterTerminator, |f, h| {
            f.at_end(h.done).add(h.a, h.a).map(drop)
        }),
        (Code::BranchToEntry, |f, h| {
            f.set_target(f.next(h.a).unwrap(), 0, f.entry())
        }),
        (Code::InvalidEdit, |f, h| {
            f.split_edge(h.ret, 0, "").map(drop)
        }),
    ];
    let mut module: Module = START.parse().unwrap();
    let clone = module.clone();
    let a_in = |module: &Module, name| {
        module
            .function(module.find_global(name).unwrap())
            .unwrap()
            .find("a")
            .unwrap()
    };
    let of_another_function = a_in(&module, "g");
    let of_a_clone = a_in(&clone, "f");
    let foreign_type = START
        .parse::<Module>()
        .unwrap()
        .array_type(Type::I8, 2)
        .unwrap();
    let mut f = module.edit(module.find_global("f").unwrap()).unwrap();
    let [a, phi, ret] = [Opcode::Add, Opcode::Phi, Opcode::Ret].map(|opcode| {
        f.instructions()
            .find(|&inst| f.opcode(inst) == opcode)
            .unwrap()
    });
    let erased = f.before(a).copy(a).unwrap();
    f.erase(erased).unwrap();
    let handles = Handles {
        a,
        phi,
        ret,
        done: f.block_of(ret),
        erased,
        of_another_function,
        of_a_clone,
        foreign_type,
    };
    let before = f.to_string();
    for (row, (code, edit)) in refusals.iter().enumerate() {
        let error = edit(&mut f, handles).unwrap_err();
        assert_eq!(
            (error.code(), error.caller().map(|caller| caller.file())),
            (*code, Some(file!())),
            "{row}: {error}"
        );
        assert_eq!(f.to_string(), before, "{row}");
    }
}

#[test]
fn handles_from_before_compaction_are_refused() {
    let mut module: Module = START.parse().unwrap();
    let mut f = module.edit(module.find_global("f").unwrap()).unwrap();
    let first = f.instructions().next().unwrap();
    let before = f.to_string();
    let copies = Vec::from_iter((0..1000).map(|_| f.before(first).copy(first).unwrap()));
    f.erase_all(&copies).unwrap();
    assert!(f.compact() && f.instruction_capacity() == f.instructions().len());
    assert_eq!(
        (f.set_name(first, "new").is_err(), f.to_string()),
        (true, before)
    );
}

//! Writes a module as it is in memory. `src/external/blame/snapshot.rs` has the format.

use std::collections::HashMap;
use std::fmt::Write;
use std::path::Path;

use crate::llvm::{Handle, Llvm, RETURN_STATUS, Text, list};
use crate::origins::{Origins, Stack};
use crate::system;

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Module,
    ModuleIfBroken,
    /// The rest of the module may be half built.
    Function {
        function: Handle,
        is_sound: bool,
    },
}

pub struct Snapshot<'a> {
    pub llvm: &'a Llvm,
    pub origins: &'a Origins,
    pub module: Handle,
    pub scope: Scope,
}

impl Snapshot<'_> {
    /// The file stays empty if LLVM crashes on the module.
    pub fn save(&self, path: &Path) -> Option<()> {
        std::fs::write(path, "").ok()?;
        let objects = system::list_objects();
        system::in_copy_of_process(|| _ = self.write(path, &objects));
        Some(())
    }

    fn write(&self, path: &Path, objects: &str) -> std::io::Result<()> {
        let llvm = self.llvm;
        let save = |verdict: &str, complaint: &[u8], facts: &str, text: &[u8]| {
            let head = format!(
                "release {}\nverdict {verdict}\n{objects}{facts}",
                llvm.release
            );
            std::fs::write(path, [head.as_bytes(), complaint, text].join(&0))
        };
        let verify = || {
            let mut complaint = Text::default();
            let is_broken = (llvm.verify_module)(self.module, RETURN_STATUS, &mut complaint) != 0;
            (is_broken, complaint)
        };
        if self.scope == Scope::ModuleIfBroken && !verify().0 {
            return std::fs::remove_file(path);
        }
        let (facts, text) = (self.facts(), (llvm.print)(self.module));
        if let Scope::Function { is_sound, .. } = self.scope {
            let verdict = if is_sound { "valid" } else { "broken" };
            return save(verdict, b"", &format!("partial\n{facts}"), text.bytes());
        }
        // This stands if the verifier crashes, as it does on some broken modules.
        save("broken", b"", &facts, text.bytes())?;
        match verify() {
            (true, complaint) => save("broken", complaint.bytes(), &facts, text.bytes()),
            (false, _) => save("valid", b"", &facts, text.bytes()),
        }
    }

    fn blocks(&self, function: Handle) -> impl Iterator<Item = Handle> {
        list(function, self.llvm.first_block, self.llvm.next_block)
    }

    fn instructions(&self, block: Handle) -> impl Iterator<Item = Handle> {
        list(
            block,
            self.llvm.first_instruction,
            self.llvm.next_instruction,
        )
    }

    fn facts(&self) -> String {
        let llvm = self.llvm;
        let functions = || list(self.module, llvm.first_function, llvm.next_function);
        let all = functions()
            .flat_map(|it| self.blocks(it))
            .flat_map(|it| self.instructions(it));
        let numbers: HashMap<Handle, usize> = all.zip(0..).collect();
        let mut stacks: HashMap<&Stack, usize> = HashMap::new();
        let mut facts = String::new();
        for function in functions().filter(|&it| (llvm.first_block)(it) != 0) {
            let is_examined =
                !matches!(self.scope, Scope::Function { function: only, .. } if only != function);
            facts += if is_examined {
                "function\n"
            } else {
                "other-function\n"
            };
            for block in self.blocks(function) {
                let mut previous = 0;
                for instruction in self.instructions(block) {
                    let stack = self.origins.of(instruction).map_or(&[0; _], |it| it.stack);
                    let next = stacks.len();
                    let number = *stacks.entry(stack).or_insert(next);
                    if number == next {
                        _ = writeln!(facts, "stack {}", stack.map(|it| it.to_string()).join(" "));
                    }
                    _ = writeln!(facts, "instruction {number}");
                    if is_examined {
                        if previous != 0 && (llvm.as_terminator)(previous) != 0 {
                            facts += "after-terminator\n";
                        }
                        self.list_foreign_operands(instruction, function, &numbers, &mut facts);
                    }
                    previous = instruction;
                }
            }
        }
        facts
    }

    fn list_foreign_operands(
        &self,
        instruction: Handle,
        function: Handle,
        numbers: &HashMap<Handle, usize>,
        facts: &mut String,
    ) {
        let llvm = self.llvm;
        let name = |value| (llvm.name)(value).bytes().escape_ascii().to_string();
        for index in 0..(llvm.operand_count)(instruction) {
            let operand = (llvm.operand)(instruction, index);
            let Some(owner) = self.owner(operand).filter(|&owner| owner != function) else {
                continue;
            };
            let number = numbers.get(&operand).map_or("-".into(), usize::to_string);
            let owner = if owner == 0 {
                "-".into()
            } else {
                format!("@{}", name(owner))
            };
            _ = writeln!(facts, "foreign {number}\t{}\t{owner}", name(operand));
        }
    }

    /// The function that a local value is in, which is 0 if it was never inserted.
    fn owner(&self, value: Handle) -> Option<Handle> {
        let llvm = self.llvm;
        if (llvm.as_instruction)(value) != 0 {
            let block = (llvm.block_of)(value);
            Some(if block == 0 {
                0
            } else {
                (llvm.function_of_block)(block)
            })
        } else if (llvm.as_argument)(value) != 0 {
            Some((llvm.function_of_argument)(value))
        } else if (llvm.as_block)(value) != 0 {
            Some((llvm.function_of_block)(value))
        } else {
            None
        }
    }
}

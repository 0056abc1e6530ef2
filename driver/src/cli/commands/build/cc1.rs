//! The options of `clang -cc1`, and what becomes of each when a compilation is split in two.
//!
//! Both halves get the driver's own line, so a setting reaches whichever half reads it. The table
//! says where that is not enough, and an option that it does not cover is refused.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use clap_lex::OsStrExt;

use crate::os::UsageError;

/// What becomes of an option.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    /// It chooses the kind of output.
    Action,
    /// Its whole effect is on reading the source, or is in the IR, or must not come about twice.
    FirstHalf,
    /// It is about the final output.
    SecondHalf,
    /// A setting, which the half that has no use for it ignores.
    Both,
    /// A setting for the back end that clang reads only when its input is a source, and not IR.
    Language,
    Refused(&'static str),
}

/// The first row that has a name decides. A `*` stands for any ending.
const FATES: [(Fate, &str); 10] = [
    (Fate::Action, "-S -emit-llvm -emit-llvm-bc -emit-obj"),
    (
        Fate::Refused("it links code in after the passes could see it"),
        "-mlink-builtin-bitcode-postopt",
    ),
    (
        Fate::Refused("irpipe makes every pointer a `ptr`"),
        "-no-opaque-pointers",
    ),
    (
        Fate::Refused("it has clang do something else than generate code"),
        "-fixit* -fsyntax-only -migrate -module-file-info -plugin",
    ),
    (
        Fate::Language,
        "--hipstdpar* -exception-model* -falloc-token-* -mabi=vec-extabi -mignore-xcoff-visibility
         -mthread-model",
    ),
    (
        Fate::SecondHalf,
        "-fembed-bitcode* -fthin-link-bitcode=* -stats-file*",
    ),
    // The assembler looks there for the files of `.include` and `.incbin`.
    (Fate::Both, "-I* -iquote* -isystem*"),
    (
        Fate::FirstHalf,
        // The preprocessor, and the search for headers.
        "--embed-dir=* --no-system-header-prefix* --system-header-prefix* -C -CC -D* -F* -P -U*
         -c-isystem -chain-include -cxx-isystem -dD -dE -dI -dM -iapinotes-modules -idirafter*
         -iframework* -imacros* -include* -index-header-map -internal-* -iprefix*
         -iwith* -objc-isystem -objcxx-isystem -remap-file -source-date-epoch -traditional-cpp
         -building-pch-with-obj -pch-through-* -fmodule-file=* -fmodule-map-file=* -fmodule-name=*",
    ),
    (
        Fate::FirstHalf,
        // What the front end writes, and what it puts into the IR.
        "--show-includes -H -MG -MP -MQ -MT -MV -dependency-* -diagnostic-log-file -fdepfile-entry=*
         -fmodule-output* -header-include-* -index-* -module-dependency-dir -module-file-deps
         -serialize-diagnostic-file -sys-header-deps -v -verify* -add-plugin -plugin-arg-*
         -dump-coverage-mapping -dump-minimization-hints=* -print-ivar-layout -print-stats
         -emit-symbol-graph --symbol-graph-dir=* --product-name=* --pretty-sgf
         --dependent-lib=* --linker-option=* -cuid=* -debug-info-macro -fcuda-include-gpubinary
         -fembed-offload-object=* -fopenmp-host-ir-file-path -mlink-bitcode-file
         -mlink-builtin-bitcode -record-command-line",
    ),
    (
        Fate::Both,
        // The driver's own families: features, machine, debug info, optimisation and diagnostics.
        "-f* -m* -g* -O* -R* -W* -w -o -x
         --compress-debug-sections* --crel --gpu-* --gsframe --mrelax-relocations --no-offload*
         --offload* --output-asm-variant=* --warning-suppression-mappings=* -Qn -Qy
         -as-secure-log-file -aux-* -cfguard* -cl-* -clang-vendor-feature=*
         -clear-ast-before-backend -complex-range=* -compress-debug-sections* -coverage-*
         -darwin-target-variant* -inline-asm=* -loader-replaceable-function=* --no-warnings
         -debug-* -debugger-tuning=* -default-function-attr -disable-* -discard-value-names -dumpdir
         -dwarf-* -ehcontguard -emit-llvm-uselists -enable-* -hlsl-entry -import-call-optimization
         -isysroot* -ivfsoverlay -llvm-verify-each -load -new-struct-path-tbaa -no-* -nobuiltininc
         -nogpulib* -nostd* -object-file-name* -opaque-pointers -opt-record-* -pedantic* -pg -pic-*
         -pointer-tbaa -pthread -regcall4 -relaxed-aliasing -resource-dir* -round-trip-args
         -save-temps=* -setup-static-analyzer -split-dwarf-* -stack-* -static-* -std=* -stdlib=*
         -sycl-std=* -target-* -triple* -tune-cpu -undef -unwindlib=* -vectorize-* -vfsoverlay
         -vtordisp-mode=* -working-directory*",
    ),
];

/// The options whose value may start with a dash. After any other, such a word is the next option.
const ANY_VALUE: &str = "
    -D -I -MQ -MT -U -aux-target-feature -coverage-data-file -coverage-notes-file -dependency-file
    -dumpdir -dwarf-debug-flags -header-include-file -include -main-file-name -mllvm -mmlir -o
    -opt-record-file -plugin-arg-* -record-command-line -serialize-diagnostic-file -split-dwarf-file
    -split-dwarf-output -stack-usage-file -target-feature";

fn is_among(name: &OsStr, patterns: &str) -> bool {
    let matches = |pattern: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    patterns.split_ascii_whitespace().any(matches)
}

pub(super) fn takes_any_value(name: &OsStr) -> bool {
    is_among(name, ANY_VALUE)
}

fn fate_of(name: &OsStr) -> Fate {
    // clang keeps the ABI lists of this sanitizer among the options of the language.
    if name.starts_with("-fsanitize=") && name.contains("dataflow") {
        return Fate::Language;
    }
    let row = FATES.iter().find(|(_, patterns)| is_among(name, patterns));
    row.map_or(Fate::Refused("irpipe does not know it"), |&(fate, _)| fate)
}

/// One option with its values.
#[derive(Clone)]
struct Setting {
    words: Vec<OsString>,
    fate: Fate,
}

/// What follows `clang -cc1`.
#[derive(Clone)]
pub(super) struct Line(Vec<Setting>);

impl Line {
    pub fn parse(words: &[OsString]) -> Result<Self, UsageError> {
        let mut settings = Vec::new();
        let mut rest = words.iter().cloned().peekable();
        while let Some(name) = rest.next() {
            let fate = fate_of(&name);
            if let Fate::Refused(reason) = fate {
                return Err(refuse(&name.to_string_lossy(), reason));
            }
            // The source follows its language.
            let certain = if name == "-x" {
                2
            } else {
                usize::from(takes_any_value(&name))
            };
            let mut words = vec![name];
            words.extend(rest.by_ref().take(certain));
            words.extend(rest.next_if(|word| !word.starts_with("-")));
            settings.push(Setting { words, fate });
        }
        Ok(Self(settings))
    }

    /// The last option whose name is among the patterns, with its values.
    pub fn last(&self, patterns: &str) -> Option<&[OsString]> {
        let mut all = self.0.iter().rev().map(|setting| &setting.words[..]);
        all.find(|words| is_among(&words[0], patterns))
    }

    pub fn has(&self, patterns: &str) -> bool {
        self.last(patterns).is_some()
    }

    /// What follows an option, in a word of its own or after `=`.
    pub fn value(&self, name: &str) -> Option<&OsStr> {
        let words = self.last(&format!("{name} {name}=*"))?;
        match words.get(1) {
            Some(value) => Some(value),
            None => Some(words[0].split_once("=")?.1),
        }
    }

    pub fn path(&self, name: &str) -> Option<&Path> {
        self.value(name).map(Path::new)
    }

    pub fn has_fate(&self, fate: Fate) -> bool {
        self.0.iter().any(|setting| setting.fate == fate)
    }

    pub fn without_fate(mut self, fate: Fate) -> Self {
        self.0.retain(|setting| setting.fate != fate);
        self
    }

    pub fn without(mut self, patterns: &str) -> Self {
        self.0.retain(|it| !is_among(&it.words[0], patterns));
        self
    }

    pub fn only(mut self, patterns: &str) -> Self {
        self.0.retain(|it| is_among(&it.words[0], patterns));
        self
    }

    /// Adds one option with its values.
    pub fn with(mut self, words: &[&dyn AsRef<OsStr>]) -> Self {
        let words = Vec::from_iter(words.iter().map(|word| word.as_ref().to_owned()));
        let fate = fate_of(&words[0]);
        self.0.push(Setting { words, fate });
        self
    }

    pub fn writing(self, output: &Path) -> Self {
        self.without("-o").with(&[&"-o", &output])
    }

    pub fn into_arguments(self) -> Vec<OsString> {
        let words = self.0.into_iter().flat_map(|setting| setting.words);
        std::iter::once("-cc1".into()).chain(words).collect()
    }
}

pub(super) fn refuse(option: &str, reason: &str) -> UsageError {
    UsageError::new(format!(
        "cannot run passes in a compilation with `{option}`: {reason}"
    ))
    .with_help("leave out the flag that `clang -###` turns into this option, or compile this source without irpipe")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Line, UsageError> {
        Line::parse(&Vec::from_iter(line.split(' ').map(OsString::from)))
    }

    #[test]
    fn a_value_goes_where_its_option_goes() {
        let line = parse("-MT -a.o -D NAME -target-feature -sse -ferror-limit 19 -x c -");
        let second = line.unwrap().without_fate(Fate::FirstHalf).into_arguments();
        let expected = "-cc1 -target-feature -sse -ferror-limit 19 -x c -";
        assert_eq!(second.join(" ".as_ref()), expected);
    }

    #[test]
    fn an_option_that_is_on_no_list_is_refused_by_name() {
        let error = parse("-O2 -brand-new -x c a.c").err().unwrap();
        assert!(error.to_string().contains("`-brand-new`"), "{error}");
    }
}

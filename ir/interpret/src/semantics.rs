//! What the interpreter makes of each attribute, attachment, flag, operand bundle and intrinsic.
//!
//! Most of these are promises, and a pass may rely on any of them. A machine that ignored one would
//! take old code for well defined where it is not, and accuse a correct pass; or would miss the
//! pass that broke the promise, and accuse the next. So a comparison gives up on a run that meets
//! anything that [`TABLE`] does not list as modelled or as harmless.

use std::sync::LazyLock;

use irpipe_ir::internal::{self, HashMap};
use irpipe_ir::{Attribute, AttributeKind, Attributes, Function, Inst, IntrinsicKind};

/// The attributes that decide how a value is passed.
pub(crate) const PASSING_ATTRIBUTES: [AttributeKind; 4] = [
    AttributeKind::ByVal,
    AttributeKind::StructRet,
    AttributeKind::ZExt,
    AttributeKind::SExt,
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Family {
    Attribute,
    StringAttribute,
    Attachment,
    Flag,
    Bundle,
    Intrinsic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Treatment {
    Modelled,
    /// It does not bear on what one thread computes: it guides an optimiser, a code generator or a
    /// debugger.
    NoEffect,
    Inconclusive,
}

/// The words of each family, by their treatment. One that ends in `*` stands for all that begin so
/// and have no row of their own.
#[rustfmt::skip]
const TABLE: &[(Family, Treatment, &str)] = &[
    (Family::Attribute, Treatment::Modelled, "
        align allocalign allockind allocptr allocsize argmemonly byref byval captures dead_on_return dead_on_unwind
        denormal_fpenv dereferenceable dereferenceable_or_null inaccessiblemem_or_argmemonly inaccessiblememonly
        initializes memory mustprogress noalias nocapture nofpclass nofree nonnull norecurse noreturn noundef nounwind
        null_pointer_is_valid range readnone readonly returned returns_twice signext speculatable sret willreturn
        writable writeonly zeroext"),
    // An unknown function never calls back, synchronises or returns poison, so it keeps the last
    // three by itself.
    (Family::Attribute, Treatment::NoEffect, "
        alignstack alwaysinline builtin cold convergent disable_sanitizer_instrumentation elementtype flatten
        fn_ret_thunk_extern hot hybrid_patchable immarg inlinehint inreg jumptable minsize nest nobuiltin nocf_check
        nodivergencesource noduplicate noext noimplicitfloat noinline noipa nomerge nonlazybind nooutline noprofile
        noredzone nosanitize_* optdebug optforfuzzing optnone optsize safestack sanitize_* shadowcallstack skipprofile
        speculative_load_hardening ssp sspreq sspstrong strictfp swiftasync swiftself uwtable vscale_range
        nocallback nosync nocreateundeforpoison"),
    (Family::Attribute, Treatment::Inconclusive, "
        coro_elide_safe coro_only_destroy_when_complete inalloca naked preallocated presplitcoroutine swifterror"),

    (Family::StringAttribute, Treatment::Modelled, "
        approx-func-fp-math denormal-fp-math denormal-fp-math-f32 no-infs-fp-math no-nans-fp-math
        no-signed-zeros-fp-math unsafe-fp-math"),
    (Family::StringAttribute, Treatment::NoEffect, "
        alloc-family alloc-variant-zeroed branch-protection-* branch-target-enforcement call-inline-cost
        correctly-rounded-divide-sqrt-fp-math darwin-stkchk-strong-link disable-tail-calls dontcall-* fentry-call
        frame-pointer function-inline-* guarded-control-stack inline-remark instrument-function-* less-precise-fpmad
        min-legal-vector-width modular-format no-builtin* no-frame-pointer-* no-jump-tables no-stack-arg-probe
        no-trapping-math patchable-function* prefer-vector-width probe-stack sign-return-address* split-stack stack-probe-size
        stack-protector-* stackrealign target-abi target-cpu target-features trap-func-name tune-cpu
        uniform-work-group-size use-sample-profile use-soft-float warn-stack-size wasm-* zero-call-used-regs"),

    (Family::Attachment, Treatment::Modelled, "
        alias.scope align callees dereferenceable dereferenceable_or_null invariant.group invariant.load noalias
        nofpclass nonnull noundef range tbaa"),
    // `!llvm.loop` may promise progress, which every run that ends has made. `!tbaa.struct`
    // repeats, for a copy, the tags of the accesses to its members.
    (Family::Attachment, Treatment::NoEffect, "
        DIAssignID alloc_token annotation associated callback callee_type callsite dbg exclude func_sanitize
        heapallocsite implicit.ref irr_loop kcfi_type llvm.loop make.implicit memprof mmra nontemporal nosanitize
        pcsections prof section_prefix srcloc tbaa.struct type unpredictable vcall_visibility"),
    (Family::Attachment, Treatment::Inconclusive, "
        absolute_symbol captures coro.outside.frame fpmath llvm.access.group llvm.mem.parallel_loop_access
        llvm.preserve.access.index noalias.addrspace nofree"),

    (Family::Flag, Treatment::Modelled, "
        afn arcp cleanup contract disjoint exact fast inbounds ninf nnan nneg nsw nsz nusw nuw reassoc samesign
        sideeffect tail musttail volatile"),
    // A `weak` exchange is free to succeed whenever a strong one does.
    (Family::Flag, Treatment::NoEffect, "alignstack inteldialect notail unwind weak"),
    (Family::Flag, Treatment::Inconclusive, "elementwise inalloca swifterror"),

    (Family::Bundle, Treatment::Modelled, "align dereferenceable nonnull noundef"),
    (Family::Bundle, Treatment::NoEffect, "cold funclet ignore kcfi"),

    (Family::Intrinsic, Treatment::Modelled, "
        abs acos annotation arithmetic.fence asin assume atan atan2 bitreverse bswap canonicalize ceil copysign cos cosh
        ctlz ctpop cttz debugtrap eh.typeid.for exp exp10 exp2 expect expect.with.probability
        experimental.noalias.scope.decl fabs floor fma fmuladd fptosi.sat fptoui.sat fshl fshr is.constant is.fpclass
        launder.invariant.group ldexp lifetime.end lifetime.start load.relative log log10 log2 masked.gather masked.load
        masked.scatter masked.store maximum maximumnum maxnum memcpy memcpy.inline memmove memset memset.inline minimum
        minimumnum minnum nearbyint objectsize pow ptr.annotation ptrmask rint round roundeven sadd.* scmp sideeffect sin
        sinh smax smin smul.with.overflow sqrt ssa.copy sshl.sat ssub.* stackrestore stacksave strip.invariant.group tan
        tanh threadlocal.address trap trunc uadd.* ubsantrap ucmp umax umin umul.with.overflow ushl.sat usub.* va_copy
        va_end va_start vector.reduce.*"),
    (Family::Intrinsic, Treatment::NoEffect, "
        codeview.annotation dbg.* donothing fake.use prefetch pseudoprobe var.annotation"),
    (Family::Intrinsic, Treatment::Inconclusive, "
        addressofreturnaddress adjust.trampoline alloc.token.id allow.* asan.* call.preallocated.* callbr.landingpad
        clear_cache clmul convert.* coro.* eh.* experimental.* flt.rounds fptrunc.round frameaddress frexp gcread gcroot
        gcwrite get.* hwasan.* icall.branch.funnel init.trampoline instrprof.* invariant.* llrint llround localaddress
        localescape localrecover loop.* lrint lround masked.compressstore masked.expandload matrix.* memcpy.element.*
        memmove.element.* memset.element.* modf objc.* pcmarker powi preserve.* protected.field.ptr ptrauth.*
        public.type.test read_register read_volatile_register readcyclecounter readsteadycounter reloc.none reset.*
        returnaddress sdiv.fix* seh.* set.* sincos sincospi smul.fix* sponentry stackaddress stackguard stackprotector
        start.loop.iterations stepvector swift.* test.* thread.pointer type.* udiv.fix* umul.fix* vector.* vp.* vscale
        write_register xray.*"),
];

fn rows() -> impl Iterator<Item = (Family, &'static [u8], Treatment)> {
    TABLE.iter().flat_map(|&(family, treatment, words)| {
        let words = words.split_whitespace();
        words.map(move |word| (family, word.as_bytes(), treatment))
    })
}

/// What the table says of a word: its own row, or else the longest prefix that it has.
fn listed(family: Family, word: &[u8]) -> Option<Treatment> {
    type Index = HashMap<Family, HashMap<&'static [u8], Treatment>>;
    static INDEX: LazyLock<Index> = LazyLock::new(|| {
        let mut index = Index::default();
        for (family, word, treatment) in rows() {
            index.entry(family).or_default().insert(word, treatment);
        }
        index
    });
    let words = INDEX.get(&family)?;
    let by_prefix = || {
        let matching = words.iter().filter(|(pattern, _)| {
            let prefix = pattern.strip_suffix(b"*");
            prefix.is_some_and(|prefix| word.starts_with(prefix))
        });
        Some(matching.max_by_key(|(pattern, _)| pattern.len())?.1)
    };
    words.get(word).or_else(by_prefix).copied()
}

fn treatment(family: Family, word: &[u8]) -> Treatment {
    listed(family, word).unwrap_or(Treatment::Inconclusive)
}

pub(super) fn of_intrinsic(kind: IntrinsicKind) -> Treatment {
    treatment(Family::Intrinsic, kind.keyword().as_bytes())
}

/// Whether an attachment says nothing at all of what its instruction does. Two that the interpreter
/// can pass over are promises all the same.
pub(super) fn is_idle_attachment(name: &[u8]) -> bool {
    treatment(Family::Attachment, name) == Treatment::NoEffect
        && !matches!(name, b"llvm.loop" | b"tbaa.struct")
}

/// A phrase for a word that makes a run inconclusive; none for any other.
fn obstacle(family: Family, word: &[u8]) -> Option<String> {
    if treatment(family, word) != Treatment::Inconclusive {
        return None;
    }
    let word = word.escape_ascii();
    Some(match family {
        Family::Attribute => format!("the attribute `{word}`"),
        Family::StringAttribute => format!("the attribute \"{word}\""),
        Family::Attachment => format!("the attachment `!{word}`"),
        Family::Flag => format!("the flag `{word}`"),
        Family::Bundle => format!("the operand bundle \"{word}\""),
        Family::Intrinsic => format!("@llvm.{word}"),
    })
}

/// The first thing among these attributes that makes a run inconclusive.
pub(super) fn obstacle_among<'a>(sets: impl Iterator<Item = &'a Attributes>) -> Option<String> {
    let of_attribute = |attribute: &Attribute| match attribute.kind() {
        Some(kind) => obstacle(Family::Attribute, kind.keyword().as_bytes()),
        None => obstacle(Family::StringAttribute, attribute.as_string()?.0),
    };
    sets.flat_map(Attributes::iter).find_map(of_attribute)
}

/// The first thing about an instruction that makes a run inconclusive.
pub(super) fn obstacle_in(f: &Function<'_>, inst: Inst) -> Option<String> {
    let flags = internal::words_of(f.flags(inst));
    let flags = flags.map(|word| (Family::Flag, word.as_bytes()));
    let attachments = f.attachments(inst);
    let attachments = attachments.map(|(name, _)| (Family::Attachment, &**name));
    let bundles = f.bundles(inst).map(|(tag, _)| (Family::Bundle, &**tag));
    let mut words = flags.chain(attachments).chain(bundles);
    words
        .find_map(|(family, word)| obstacle(family, word))
        .or_else(|| obstacle_among(internal::call_site(f, inst)?.attributes.sets()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use irpipe_ir::{AttributeKind, Set, TailKind};

    /// The attachments that LLVM 22 has a fixed number for.
    const ATTACHMENTS: &str = "
        dbg tbaa prof fpmath range tbaa.struct invariant.load alias.scope noalias nontemporal
        llvm.mem.parallel_loop_access nonnull dereferenceable dereferenceable_or_null make.implicit unpredictable
        invariant.group align llvm.loop type section_prefix absolute_symbol associated callees irr_loop llvm.access.group
        callback llvm.preserve.access.index vcall_visibility noundef annotation nosanitize func_sanitize exclude memprof
        callsite kcfi_type pcsections DIAssignID coro.outside.frame mmra noalias.addrspace callee_type nofree captures
        alloc_token implicit.ref";

    /// The families whose words irpipe has a list of.
    fn closed_families() -> [(Family, Vec<&'static str>); 3] {
        let flags = irpipe_ir::internal::all_flag_words();
        let markers = TailKind::ALL.iter().map(|kind| kind.keyword());
        let attributes = AttributeKind::ALL.iter().map(|kind| kind.keyword());
        let intrinsics = IntrinsicKind::ALL.iter().map(|kind| kind.keyword());
        [
            (Family::Attribute, attributes.collect()),
            (Family::Flag, flags.chain(markers).collect()),
            (Family::Intrinsic, intrinsics.collect()),
        ]
    }

    #[test]
    fn every_word_of_the_language_is_listed() {
        let attachments = (Family::Attachment, ATTACHMENTS.split_whitespace().collect());
        for (family, mut words) in closed_families().into_iter().chain([attachments]) {
            words.retain(|word| listed(family, word.as_bytes()).is_none());
            assert_eq!(words, [""; 0], "the table lacks these of {family:?}");
        }
    }

    #[test]
    fn no_row_is_repeated_or_misspelt() {
        let families = closed_families();
        let mut seen = Set::default();
        for (family, pattern, _) in rows() {
            let pattern = str::from_utf8(pattern).unwrap();
            assert!(seen.insert((family, pattern)), "{pattern} is listed twice");
            let is_match = |word: &&str| match pattern.strip_suffix('*') {
                Some(prefix) => word.starts_with(prefix),
                None => *word == pattern,
            };
            if let Some((_, words)) = families.iter().find(|row| row.0 == family) {
                assert!(words.iter().any(is_match), "{pattern} is no {family:?}");
            }
        }
    }
}

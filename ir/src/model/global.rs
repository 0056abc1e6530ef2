//! What a module says about a global: everything but a function's body.

use crate::model::attribute::AttributeList;
use crate::support::keyword::keywords;
use crate::{Attributes, CallingConvention, Intrinsic, Metadata, Place, Type, Value};
use bstr::BStr;

keywords! {
    /// What kind of thing a global is.
    pub enum GlobalKind { Variable = "global", Alias = "alias", IFunc = "ifunc", Function = "function" }
}

keywords! {
    /// How a global takes part in linking.
    pub enum Linkage {
        External = "external", Private = "private", Internal = "internal", AvailableExternally = "available_externally",
        LinkOnce = "linkonce", LinkOnceOdr = "linkonce_odr", Weak = "weak", WeakOdr = "weak_odr", Common = "common",
        Appending = "appending", ExternWeak = "extern_weak",
    }
}

impl Linkage {
    /// Whether other modules cannot name the global.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Private | Self::Internal)
    }
}

keywords! {
    /// Whether other shared objects see a global.
    pub enum Visibility { Default = "default", Hidden = "hidden", Protected = "protected" }
}

keywords! {
    /// A global's part in a Windows DLL.
    pub enum DllStorage { Import = "dllimport", Export = "dllexport" }
}

keywords! {
    /// How a thread-local variable is addressed. The general model is written as a bare
    /// `thread_local`.
    pub enum ThreadLocal {
        GeneralDynamic = "generaldynamic", LocalDynamic = "localdynamic", InitialExec = "initialexec",
        LocalExec = "localexec",
    }
}

keywords! {
    /// Where a global's address has no meaning.
    pub enum UnnamedAddr { Everywhere = "unnamed_addr", Local = "local_unnamed_addr" }
}

keywords! {
    /// How the linker chooses among comdats of one name.
    pub enum ComdatKind {
        Any = "any", ExactMatch = "exactmatch", Largest = "largest", NoDeduplicate = "nodeduplicate",
        SameSize = "samesize",
    }
}

keywords! {
    /// What a sanitizer is told about a global variable.
    pub enum Sanitizer {
        NoAddress = "no_sanitize_address", NoHwAddress = "no_sanitize_hwaddress", MemTag = "sanitize_memtag",
        AddressDynamicInit = "sanitize_address_dyninit",
    }
}

keywords! {
    /// A string that a global may carry.
    pub enum GlobalText { Section = "section", Partition = "partition", CodeModel = "code_model", Gc = "gc", Comdat = "comdat" }
}

keywords! {
    /// A constant that a function may carry.
    pub enum FunctionData { Prefix = "prefix", Prologue = "prologue", Personality = "personality" }
}

/// The description of a function, variable, alias or ifunc.
///
/// One is added by [`Module::declare`](crate::Module::declare) and changed by
/// [`Module::update_global`](crate::Module::update_global), which check it.
///
/// ```
/// use irpipe::{GlobalInfo, Linkage, Module, Type};
///
/// let module = Module::new();
/// let zero = module.zero(Type::I64);
/// module.declare(GlobalInfo::variable("calls", Type::I64).set_linkage(Linkage::Internal).set_initializer(Some(zero)))?;
/// assert!(module.to_string().contains("@calls = internal global i64 0"));
/// # Ok::<(), irpipe::Diagnostic>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
// The order of the fields is that of `GlobalSlot`: the most often read come first.
#[repr(C)]
pub struct GlobalInfo {
    /// Written only by [`set_name`](Self::set_name), which keeps `intrinsic` in step.
    pub(crate) name: Box<[u8]>,
    pub(crate) value_type: Type,
    pub(crate) address_space: u32,
    /// Passes ask this of nearly every call, and finding it from the name is slow.
    pub(crate) intrinsic: Option<Intrinsic>,
    pub(crate) kind: GlobalKind,
    pub(crate) linkage: Linkage,
    pub(crate) visibility: Visibility,
    pub(crate) dll_storage: Option<DllStorage>,
    pub(crate) thread_local: Option<ThreadLocal>,
    pub(crate) unnamed_addr: Option<UnnamedAddr>,
    pub(crate) is_dso_local: bool,
    pub(crate) is_constant: bool,
    pub(crate) is_externally_initialized: bool,
    /// One bit for each [`Sanitizer`].
    pub(crate) sanitizers: u8,
    pub(crate) align: Option<u64>,
    pub(crate) preferred_align: Option<u64>,
    pub(crate) initializer: Option<Value>,
    pub(crate) calling_convention: CallingConvention,
    pub(crate) attributes: AttributeList,
    pub(crate) texts: Vec<(GlobalText, Box<[u8]>)>,
    pub(crate) data: Vec<(FunctionData, Value)>,
    pub(crate) attachments: Vec<(Box<[u8]>, Metadata)>,
}

macro_rules! properties {
    ($($(#[$meta:meta])* $name:ident $setter:ident: $ty:ty;)*) => {$(
        $(#[$meta])*
        #[inline]
        pub fn $name(&self) -> $ty {
            self.$name
        }

        #[doc = concat!("Sets [`", stringify!($name), "`](Self::", stringify!($name), ").")]
        pub fn $setter(&mut self, value: $ty) -> &mut Self {
            self.$name = value;
            self
        }
    )*};
}

impl GlobalInfo {
    pub(crate) fn new(kind: GlobalKind, name: &[u8], value_type: Type) -> Self {
        Self {
            name: name.into(),
            intrinsic: Intrinsic::find(name),
            kind,
            value_type,
            address_space: 0,
            linkage: Linkage::External,
            visibility: Visibility::Default,
            dll_storage: None,
            thread_local: None,
            unnamed_addr: None,
            is_dso_local: false,
            is_constant: false,
            is_externally_initialized: false,
            align: None,
            preferred_align: None,
            initializer: None,
            calling_convention: CallingConvention::C,
            attributes: AttributeList::default(),
            sanitizers: 0,
            texts: Vec::new(),
            data: Vec::new(),
            attachments: Vec::new(),
        }
    }

    /// An external function of this function type.
    pub fn function(name: impl AsRef<[u8]>, ty: Type) -> Self {
        Self::new(GlobalKind::Function, name.as_ref(), ty)
    }

    /// An external variable that holds a `ty`.
    pub fn variable(name: impl AsRef<[u8]>, ty: Type) -> Self {
        Self::new(GlobalKind::Variable, name.as_ref(), ty)
    }

    /// Another name for `target`, which holds a `ty`.
    pub fn alias(name: impl AsRef<[u8]>, ty: Type, target: impl Into<Value>) -> Self {
        Self {
            initializer: Some(target.into()),
            ..Self::new(GlobalKind::Alias, name.as_ref(), ty)
        }
    }

    /// A function of type `ty` whose address `resolver` returns at load time.
    pub fn ifunc(name: impl AsRef<[u8]>, ty: Type, resolver: impl Into<Value>) -> Self {
        Self {
            initializer: Some(resolver.into()),
            ..Self::new(GlobalKind::IFunc, name.as_ref(), ty)
        }
    }

    /// What kind of thing it is.
    #[inline]
    pub fn kind(&self) -> GlobalKind {
        self.kind
    }

    /// The name without its `@`. It is empty for a global that is printed with a number.
    #[inline]
    pub fn name(&self) -> &BStr {
        BStr::new(&self.name)
    }

    /// Sets [`name`](Self::name).
    pub fn set_name(&mut self, name: impl AsRef<[u8]>) -> &mut Self {
        self.name = name.as_ref().into();
        self.intrinsic = Intrinsic::find(&self.name);
        self
    }

    /// The target-independent intrinsic that the name stands for.
    #[inline]
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        self.intrinsic
    }

    properties! {
        /// The type of what the global points to. For a function that is its function type.
        value_type set_value_type: Type;
        /// The address space that it lives in.
        address_space set_address_space: u32;
        /// How it takes part in linking.
        linkage set_linkage: Linkage;
        /// Whether other shared objects see it.
        visibility set_visibility: Visibility;
        /// Its part in a Windows DLL.
        dll_storage set_dll_storage: Option<DllStorage>;
        /// Whether each thread has its own.
        thread_local set_thread_local: Option<ThreadLocal>;
        /// Where its address has no meaning.
        unnamed_addr set_unnamed_addr: Option<UnnamedAddr>;
        /// Whether it is marked `dso_local`.
        is_dso_local set_dso_local: bool;
        /// Whether a variable is never written.
        is_constant set_constant: bool;
        /// Whether a variable is marked `externally_initialized`.
        is_externally_initialized set_externally_initialized: bool;
        /// The alignment in bytes, where it is stated.
        align set_align: Option<u64>;
        /// A variable's initial value, an alias's target or an ifunc's resolver.
        initializer set_initializer: Option<Value>;
        /// A function's calling convention.
        calling_convention set_calling_convention: CallingConvention;
    }

    /// Whether its linkage or visibility makes it `dso_local`, which LLVM then does not print.
    pub(crate) fn is_implicitly_dso_local(&self) -> bool {
        self.linkage.is_local()
            || self.visibility != Visibility::Default && self.linkage != Linkage::ExternWeak
    }

    /// The attributes at one place. Those of a variable stand at [`Place::Function`].
    #[inline]
    pub fn attributes(&self, place: Place) -> &Attributes {
        self.attributes.get(place)
    }

    /// Sets [`attributes`](Self::attributes).
    pub fn set_attributes(&mut self, place: Place, attributes: Attributes) -> &mut Self {
        self.attributes.set(place, attributes);
        self
    }

    /// Whether a variable carries this note to a sanitizer.
    pub fn has_sanitizer(&self, sanitizer: Sanitizer) -> bool {
        self.sanitizers >> sanitizer as u8 & 1 != 0
    }

    /// Sets [`has_sanitizer`](Self::has_sanitizer).
    pub fn set_sanitizer(&mut self, sanitizer: Sanitizer, present: bool) -> &mut Self {
        self.sanitizers =
            self.sanitizers & !(1 << sanitizer as u8) | u8::from(present) << sanitizer as u8;
        self
    }

    /// The name of its section, comdat or the like.
    pub fn text(&self, which: GlobalText) -> Option<&BStr> {
        self.texts
            .iter()
            .find(|entry| entry.0 == which)
            .map(|entry| BStr::new(&entry.1))
    }

    /// Sets [`text`](Self::text).
    pub fn set_text(&mut self, which: GlobalText, text: Option<&[u8]>) -> &mut Self {
        self.texts.retain(|entry| entry.0 != which);
        if let Some(text) = text {
            // Few globals have a second.
            self.texts.reserve_exact(1);
            self.texts.push((which, text.into()));
        }
        self
    }

    /// A function's personality, prefix data or prologue data.
    pub fn data(&self, which: FunctionData) -> Option<Value> {
        self.data
            .iter()
            .find(|entry| entry.0 == which)
            .map(|entry| entry.1)
    }

    /// Sets [`data`](Self::data).
    pub fn set_data(&mut self, which: FunctionData, constant: Option<Value>) -> &mut Self {
        self.data.retain(|entry| entry.0 != which);
        self.data.extend(constant.map(|constant| (which, constant)));
        self
    }

    /// All attached metadata, such as `!dbg` and `!type`, with the names. A name may repeat.
    pub fn attachments(&self) -> impl Iterator<Item = (&BStr, Metadata)> {
        self.attachments
            .iter()
            .map(|(name, node)| (BStr::new(name), *node))
    }

    /// The first node attached under this name, which is given without its `!`.
    pub fn attachment(&self, name: impl AsRef<[u8]>) -> Option<Metadata> {
        self.attachments()
            .find(|entry| entry.0 == name.as_ref())
            .map(|entry| entry.1)
    }

    /// Replaces the nodes attached under this name.
    pub fn set_attachments(&mut self, name: impl AsRef<[u8]>, nodes: &[Metadata]) -> &mut Self {
        let name = name.as_ref();
        self.attachments.retain(|entry| *entry.0 != *name);
        self.attachments
            .extend(nodes.iter().map(|&node| (name.into(), node)));
        self.attachments.sort_by_key(|entry| *entry.0 != *b"dbg");
        self
    }

    /// The constants that it refers to directly.
    pub fn constants(&self) -> impl Iterator<Item = Value> {
        self.initializer
            .into_iter()
            .chain(self.data.iter().map(|entry| entry.1))
    }
}

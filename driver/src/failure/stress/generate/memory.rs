//! Generated instructions that have to do with memory. Every access stays within its [`Place`].

use super::function::FunctionWriter;
use super::signature::{ARGUMENT_ALIGNMENT, ARGUMENT_SIZE};
use super::values::{Place, Ty, pick_recent};
use super::weights::{self, Access, constant};
use super::{Feature, pick};

/// The size and the alignment of each global variable, and the alignment of each slot.
const GLOBAL_SIZE: u64 = 16;
const ALIGNMENT: u64 = 16;

impl FunctionWriter<'_> {
    /// Brings some globals into scope, and starts the entry block with some slots.
    pub fn declare_memory(&mut self) {
        if !self.style.has(Feature::Memory) {
            return;
        }
        for (name, percent) in weights::GLOBALS_IN_SCOPE {
            if self.percent(percent) {
                self.scope.places.push(Place {
                    name: name.into(),
                    size: GLOBAL_SIZE,
                    align: ALIGNMENT,
                    ty: self.style.main_type(),
                    is_writable: name != "@table",
                });
            }
        }
        let size = pick(self.random, &[8, 16]);
        for _ in 0..pick(self.random, &[0, 1, 2, 2, 3]) {
            self.write_alloca(size, true);
        }
    }

    /// A slot for one value, or an array or struct of `size` bytes.
    fn write_alloca(&mut self, size: u64, is_in_entry: bool) {
        let ty = self.any_type();
        let is_scalar = self.percent(if self.style.has(Feature::Copies) {
            weights::SCALAR_SLOT_AMONG_COPIES
        } else {
            weights::SCALAR_SLOT
        });
        let (allocated, size) = match self.random.u8(..3) {
            _ if is_scalar => (ty.to_string(), ty.size()),
            0 => (format!("[{size} x i8]"), size),
            1 => (format!("[{} x i32]", size / 4), size),
            _ => (format!("{{ i{0}, i{0} }}", size * 4), size),
        };
        let name = self.emit_named(&format!("alloca {allocated}, align {ALIGNMENT}"));
        self.emit_record("dbg_declare", Ty::Pointer, &name);
        if is_in_entry
            && self.style.has(Feature::Lifetimes)
            && self.percent(weights::MARKED_LIFETIME)
        {
            self.write_lifetime("start", &name);
            self.marked_slots.push(name.clone());
        }
        let slot = Place {
            name,
            size,
            align: ALIGNMENT,
            ty,
            is_writable: true,
        };
        if !self.style.has(Feature::Undefined) || self.random.bool() {
            self.initialize(&slot, is_scalar);
        }
        self.scope.places.push(slot);
    }

    fn initialize(&mut self, slot: &Place, is_scalar: bool) {
        let Place { name, size, .. } = slot;
        let source = self.place_where(|source| source.size >= *size);
        match source {
            _ if is_scalar => self.write_store(slot, slot.ty),
            Some(source)
                if self.style.has(Feature::Copies)
                    && self.percent(weights::INITIALIZED_BY_COPY) =>
            {
                self.write_copy(slot, &source, *size)
            }
            _ => {
                let ty = Ty::Int(8 * *size as u32);
                let value = self.random.i64(..);
                self.emit(&format!(
                    "store {ty} {value}, ptr {name}, align {ALIGNMENT}"
                ));
            }
        }
    }

    /// Before LLVM 22 a marker also has a size.
    fn write_lifetime(&mut self, marker: &str, slot: &str) {
        let (parameter, argument) = if self.style.is_modern() {
            ("", "")
        } else {
            ("i64, ", "i64 -1, ")
        };
        let callee = format!("void @llvm.lifetime.{marker}.p0");
        self.trailer
            .intrinsics
            .insert(format!("declare {callee}({parameter}ptr)"));
        self.emit(&format!("call {callee}({argument}ptr {slot})"));
    }

    pub fn end_lifetimes(&mut self) {
        for slot in self.marked_slots.clone() {
            self.write_lifetime("end", &slot);
        }
    }

    fn place_where(&mut self, is_wanted: impl Fn(&Place) -> bool) -> Option<Place> {
        let places: Vec<&Place> = self
            .scope
            .places
            .iter()
            .filter(|place| is_wanted(place))
            .collect();
        pick_recent(self.random, &places).cloned()
    }

    /// A pointer that a generated function can be given.
    pub fn pointer_argument(&mut self) -> String {
        let fits = |place: &Place| {
            place.is_writable && place.size >= ARGUMENT_SIZE && place.align >= ARGUMENT_ALIGNMENT
        };
        self.place_where(fits)
            .map_or_else(|| "@shared".into(), |place| place.name)
    }

    pub fn write_access(&mut self) {
        let Some(place) = self.place_where(|_| true) else {
            return self.write_alloca(ARGUMENT_SIZE, false);
        };
        let other_type = if self.style.has(Feature::Aggregates) && self.random.bool() {
            Ty::Pair
        } else {
            self.any_type()
        };
        let ty = if self.percent(weights::ACCESS_OF_USUAL_TYPE) {
            place.ty
        } else {
            other_type
        };
        let ty = if ty.size() <= place.size {
            ty
        } else {
            Ty::Int(8 << place.size.ilog2())
        };
        match Access::draw(self.random) {
            Access::Store if place.is_writable => self.write_store(&place, ty),
            Access::Offset => self.write_offset(&place),
            Access::Select => self.write_pointer_select(&place),
            Access::Alloca => self.write_alloca(ARGUMENT_SIZE, false),
            Access::Bulk if self.style.has(Feature::Copies) && place.is_writable => {
                self.write_bulk_access(&place)
            }
            Access::Call if self.style.has(Feature::Calls) && place.is_writable => {
                let callee = pick(self.random, &["@keep", "@fill", "@inspect"]);
                // `tail` promises that the callee leaves this function's slots alone. Inlining can
                // make that false.
                let is_tail = place.is_argument() && self.random.bool();
                let marker = if is_tail { "tail " } else { "" };
                self.emit(&format!("{marker}call void {callee}(ptr {})", place.name));
            }
            _ => {
                let volatile = self.volatile();
                self.define(
                    ty,
                    &format!(
                        "load {volatile} {ty}, ptr {}, align {}",
                        place.name,
                        align_for(&place, ty)
                    ),
                );
            }
        }
    }

    fn volatile(&mut self) -> &'static str {
        if self.style.has(Feature::Volatile) && self.percent(weights::VOLATILE) {
            "volatile"
        } else {
            ""
        }
    }

    fn write_store(&mut self, place: &Place, ty: Ty) {
        let value = self.operand(ty, constant::STORED_VALUE);
        let volatile = self.volatile();
        self.emit(&format!(
            "store {volatile} {ty} {value}, ptr {}, align {}",
            place.name,
            align_for(place, ty)
        ));
    }

    /// A pointer into a place: at a constant offset, or at one of two that a value chooses between.
    fn write_offset(&mut self, place: &Place) {
        let offset = pick(self.random, &[0, 1, 2, 4, 4, 4, 8]).min(place.size - 1);
        let index = if self.percent(weights::VARIABLE_OFFSET) {
            let condition = self.condition();
            self.emit_named(&format!("select i1 {condition}, i64 {offset}, i64 0"))
        } else {
            offset.to_string()
        };
        let flag = pick(self.random, &["inbounds", ""]);
        let name = self.emit_named(&format!(
            "getelementptr {flag} i8, ptr {}, i64 {index}",
            place.name
        ));
        self.scope.places.push(Place {
            name,
            size: place.size - offset,
            align: 1 << (place.align | offset).trailing_zeros(),
            ..*place
        });
    }

    fn write_pointer_select(&mut self, first: &Place) {
        let Some(second) = self.place_where(|other| other.name != first.name) else {
            return;
        };
        let condition = self.condition();
        let name = self.emit_named(&format!(
            "select i1 {condition}, ptr {}, ptr {}",
            first.name, second.name
        ));
        self.scope.places.push(Place {
            name,
            size: first.size.min(second.size),
            align: first.align.min(second.align),
            ty: first.ty,
            is_writable: first.is_writable && second.is_writable,
        });
    }

    fn write_bulk_access(&mut self, place: &Place) {
        let mut source = self.place_where(|other| other.name != place.name);
        if source.is_some() && !self.percent(weights::COPY_RATHER_THAN_FILL) {
            source = None;
        }
        let most = source
            .as_ref()
            .map_or(place.size, |source| source.size.min(place.size));
        let size = if self.percent(weights::WHOLE_PLACE) {
            most
        } else {
            self.random.u64(..=most)
        };
        if let Some(source) = source {
            return self.write_copy(place, &source, size);
        }
        let byte = self.operand(Ty::Int(8), constant::FILL_BYTE);
        self.trailer
            .intrinsics
            .insert("declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)".into());
        self.emit(&format!(
            "call void @llvm.memset.p0.i64(ptr {}, i8 {byte}, i64 {size}, i1 false)",
            place.name
        ));
    }

    fn write_copy(&mut self, to: &Place, from: &Place, size: u64) {
        let callee = format!(
            "void @llvm.{}.p0.p0.i64",
            pick(self.random, &["memcpy", "memcpy", "memmove"])
        );
        let is_volatile = !self.volatile().is_empty();
        self.trailer
            .intrinsics
            .insert(format!("declare {callee}(ptr, ptr, i64, i1)"));
        self.emit(&format!(
            "call {callee}(ptr {}, ptr {}, i64 {size}, i1 {is_volatile})",
            to.name, from.name
        ));
    }
}

fn align_for(place: &Place, ty: Ty) -> u64 {
    place.align.min(ty.size().next_power_of_two())
}

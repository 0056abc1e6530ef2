//! What both versions of a function get from outside.

use std::cell::{Cell, RefCell};

use irpipe_ir::{AttributeKind, Function, Map, Place};

use super::{Encoded, Encoder, Lane, LaneType};
use crate::prove::term::{Choice, Term, Terms};

/// Where an input comes from. Those that the function picks while it runs also have a key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::prove) enum Source {
    Argument {
        position: usize,
        lane: usize,
    },
    /// By the number of calls before it.
    Result {
        lane: usize,
    },
    /// By the number of calls so far, and the address.
    Byte,
    /// Of the pointer that starts at such a byte.
    Provenance,
    /// The address of the global with this name.
    Global(Vec<u8>),
    /// How many calls come before the one that does not return.
    LastCall,
    /// A value that is the same on both sides, by the number of its class.
    Common {
        class: usize,
        lane: usize,
    },
}

/// The inputs of one source and width, by their keys.
type Table = Map<Vec<Term>, Lane>;

pub(in crate::prove) struct Inputs<'i> {
    pub terms: &'i Terms,
    /// The old function, whose attributes say what it may be given.
    old: &'i Function<'i>,
    /// Whether an input may be `undef`, in whole or in part.
    allows_undef: bool,
    /// Whether one has been asked for that could be.
    pub could_be_undef: Cell<bool>,
    /// What holds of all inputs.
    pub assumption: Cell<Term>,
    tables: RefCell<Map<(Source, u32), Table>>,
}

impl<'i> Inputs<'i> {
    pub fn new(terms: &'i Terms, old: &'i Function<'i>, allows_undef: bool) -> Self {
        Self {
            terms,
            old,
            allows_undef,
            could_be_undef: Cell::new(false),
            assumption: Cell::new(Term::TRUE),
            tables: RefCell::default(),
        }
    }

    pub fn assume(&self, condition: Term) {
        self.assumption
            .set(self.terms.and(self.assumption.get(), condition));
    }

    /// An input. It is that of an earlier key if the two are equal, as Ackermann had it.
    pub fn get(&self, source: Source, key: &[Term], width: u32) -> Lane {
        let t = self.terms;
        let mut tables = self.tables.borrow_mut();
        let table = tables.entry((source, width)).or_default();
        if let Some(&known) = table.get(key) {
            return known;
        }
        let mut lane = Lane {
            bits: t.variable(width, None),
            poison: t.variable(1, None),
        };
        for (other, earlier) in table.iter() {
            let is_same = t.all(key.iter().zip(other).map(|(&a, &b)| t.equal(a, b)));
            lane.bits = t.select(is_same, earlier.bits, lane.bits);
            lane.poison = t.select(is_same, earlier.poison, lane.poison);
        }
        table.insert(key.to_vec(), lane);
        lane
    }
}

impl Encoder<'_> {
    /// An input that may be poison or `undef`. Each use of it is then a choice among some values,
    /// of which the input's own bits are one.
    pub fn input(&self, source: Source, key: &[Term], ty: LaneType) -> Lane {
        let t = self.terms;
        let width = self.input_width(ty);
        let mut lane = self.inputs.get(source, key, width);
        self.inputs.could_be_undef.set(true);
        if self.inputs.allows_undef {
            let choice = Choice {
                side: self.side,
                is_undef: true,
                input: Some(lane.bits),
            };
            lane.bits = t.variable(width, Some(choice));
        }
        lane.bits = self.widen(lane.bits, ty);
        lane
    }

    /// An argument, under the attributes of its parameter.
    pub fn argument(&mut self, position: usize) -> Encoded<Vec<Lane>> {
        let place = Place::Parameter(position);
        let promised = self.inputs.old.info().attributes(place);
        let is_well_defined =
            promised.has(AttributeKind::NoUndef) || promised.has(AttributeKind::Dereferenceable);
        let ty = self.f.type_of(self.f.argument(position));
        let lanes = self
            .lane_types(ty)?
            .into_iter()
            .enumerate()
            .map(|(lane, ty)| {
                let source = Source::Argument { position, lane };
                if !is_well_defined {
                    return self.input(source, &[], ty);
                }
                let given = self.inputs.get(source, &[], self.input_width(ty));
                Lane::plain(self.widen(given.bits, ty))
            });
        let lanes = lanes.collect();
        self.apply_attributes(&[self.f.info().attributes(place)], ty, lanes)
    }
}

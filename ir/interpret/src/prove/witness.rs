//! A solver's model, as an input that the interpreter can be given.

use irpipe_ir::semantics::fold::Integer;

use super::encode::{AccessKind, LaneType, Source};
use super::paths::Paths;
use super::solver::Model;
use super::term::Term;

/// Where a value goes into a run.
pub(crate) enum Port {
    Argument {
        position: usize,
        lane: usize,
    },
    /// The result of the call with this number, counted from 1.
    Result {
        callee: Vec<u8>,
        number: usize,
        lane: usize,
    },
    /// What is at first so many bytes past the pointer that is the argument at this position.
    Memory {
        position: usize,
        offset: i64,
    },
}

pub(crate) enum Given {
    Poison,
    Undef,
    Number(Integer),
    /// A pointer to an object of its own.
    Address(Integer),
    /// A pointer so many bytes past the argument at this position.
    Alias {
        position: usize,
        distance: u64,
    },
}

/// One value of an input.
pub(crate) struct Assignment {
    pub port: Port,
    pub bits: u32,
    pub value: Given,
}

/// What is left out is for the interpreter to make up.
pub(crate) type Witness = Vec<Assignment>;

/// Two pointers that lie no further apart are taken to be in one object.
const FURTHEST_ALIAS: usize = 4096;

struct Reader<'r> {
    old: &'r Paths<'r>,
    model: &'r Model,
    /// The variables that the model has.
    readings: Vec<Term>,
    /// The position and the address of each argument that is a pointer.
    pointers: Vec<(usize, Term)>,
    witness: Witness,
}

pub(super) fn of(old: &Paths<'_>, model: &Model) -> Witness {
    let mut reader = Reader {
        old,
        model,
        readings: model.0.keys().copied().collect(),
        pointers: Vec::new(),
        witness: Witness::new(),
    };
    reader.read_arguments();
    reader.read_results();
    reader.read_memory();
    reader.witness
}

impl Reader<'_> {
    fn value_of(&self, term: Term) -> Integer {
        self.model.value_of(self.old.encoder.terms, term)
    }

    /// Whether the old code makes an access through a pointer. The encoding lets that be null as
    /// long as the access is further on, and the interpreter does not.
    fn is_accessed(&self, input: Term, ty: LaneType) -> bool {
        let encoder = &self.old.encoder;
        let provenance = encoder.provenance(encoder.widen(input, ty));
        self.old.memory.accesses.iter().any(|access| {
            encoder.provenance(access.pointer) == provenance
                && !self.value_of(access.guard).is_zero()
        })
    }

    /// Whether the new code finds another value at some use of an input.
    fn varies(&self, input: Term) -> bool {
        let terms = self.old.encoder.terms;
        self.readings.iter().any(|&reading| {
            terms
                .as_choice(reading)
                .is_some_and(|choice| choice.input == Some(input))
                && self.value_of(reading) != self.value_of(input)
        })
    }

    /// Returns the address, if it is a pointer.
    fn read(&mut self, port: Port, source: Source, key: &[Term], ty: LaneType) -> Option<Term> {
        let encoder = &self.old.encoder;
        let lane = encoder.inputs.get(source, key, encoder.input_width(ty));
        let address = (ty == LaneType::Pointer).then(|| encoder.address(lane.bits));
        let term = address.unwrap_or(lane.bits);
        let number = self.value_of(term);
        let alias = self.pointers.iter().find_map(|&(position, other)| {
            let distance = self.value_of(encoder.terms.sub(address?, other));
            let distance = distance.as_index_below(FURTHEST_ALIAS)? as u64;
            Some(Given::Alias { position, distance })
        });
        let value = if !self.value_of(lane.poison).is_zero() {
            Given::Poison
        } else if self.varies(lane.bits) {
            Given::Undef
        } else if address.is_none() || number.is_zero() && !self.is_accessed(lane.bits, ty) {
            Given::Number(number)
        } else {
            alias.unwrap_or(Given::Address(number))
        };
        let bits = encoder.terms.width(term);
        self.witness.push(Assignment { port, bits, value });
        address
    }

    fn read_arguments(&mut self) {
        let encoder = &self.old.encoder;
        for (position, argument) in encoder.f.arguments().enumerate() {
            let types = encoder
                .lane_types(encoder.f.type_of(argument))
                .unwrap_or_default();
            for (lane, &ty) in types.iter().enumerate() {
                let source = Source::Argument { position, lane };
                let address = self.read(Port::Argument { position, lane }, source, &[], ty);
                if lane == 0 {
                    self.pointers
                        .extend(address.map(|address| (position, address)));
                }
            }
        }
    }

    fn read_results(&mut self) {
        let encoder = &self.old.encoder;
        let f = encoder.f;
        for event in &self.old.events {
            if !f.opcode(event.inst).is_call() || self.value_of(event.guard).is_zero() {
                continue;
            }
            let callee = f
                .called_global(event.inst)
                .map(|it| f.global(it).name().to_vec());
            let number = self.value_of(event.epoch).low() as usize + 1;
            let types = encoder
                .lane_types(f.type_of(event.inst))
                .unwrap_or_default();
            for (lane, ty) in types.into_iter().enumerate() {
                let callee = callee.clone().unwrap_or_default();
                let port = Port::Result {
                    callee,
                    number,
                    lane,
                };
                self.read(port, Source::Result { lane }, &[event.epoch], ty);
            }
        }
    }

    /// Only what is loaded before any call, at a fixed distance from an argument.
    fn read_memory(&mut self) {
        let encoder = &self.old.encoder;
        let t = encoder.terms;
        for access in &self.old.memory.accesses {
            let address = encoder.address(access.pointer);
            let (base, offset) = t.split_offset(address);
            let Some(&(position, _)) = self.pointers.iter().find(|it| it.1 == base) else {
                continue;
            };
            if access.kind != AccessKind::Read || !self.value_of(access.epoch).is_zero() {
                continue;
            }
            let mut bytes = Vec::from_iter((0..access.size as i64).map(|at| {
                let key = [access.epoch, t.add(address, t.like(address, at))];
                encoder.inputs.get(Source::Byte, &key, 8).bits
            }));
            if !encoder.f.data_layout().is_big_endian() {
                bytes.reverse();
            }
            let offset = offset.signed(t.width(address)).low() as i64;
            self.witness.push(Assignment {
                port: Port::Memory { position, offset },
                bits: 8 * access.size as u32,
                value: Given::Number(self.value_of(t.join(bytes))),
            });
        }
    }
}

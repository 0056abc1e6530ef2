//! The instructions that move lanes about.

use irpipe_ir::Type;

use super::{Encoded, Encoder, Lane, LaneType};
use crate::prove::term::Term;

impl Encoder<'_> {
    fn is_index(&self, index: Term, position: usize) -> Term {
        let t = self.terms;
        let wide = t.resize(index, t.width(index).max(u32::BITS), false);
        t.equal(wide, t.like(wide, position as i64))
    }

    pub(super) fn extract_element(&self, vector: &[Lane], index: Lane) -> Lane {
        let mut found = self.poison_if(vector[0], Term::TRUE);
        for (position, &lane) in vector.iter().enumerate() {
            found = self.select(self.is_index(index.bits, position), lane, found);
        }
        self.poison_if(found, index.poison)
    }

    pub(super) fn insert_element(&self, vector: &[Lane], element: Lane, index: Lane) -> Vec<Lane> {
        let t = self.terms;
        let hits = Vec::from_iter((0..vector.len()).map(|at| self.is_index(index.bits, at)));
        let is_bad = t.or(index.poison, t.not(t.any(hits.iter().copied())));
        let lanes = hits.iter().zip(vector);
        lanes
            .map(|(&hit, &lane)| self.poison_if(self.select(hit, element, lane), is_bad))
            .collect()
    }

    /// In the mask, `undef` means poison.
    pub(super) fn shuffle(&self, ty: LaneType, operands: &[Vec<Lane>]) -> Vec<Lane> {
        let sources = operands[..2].concat();
        let mut is_picked = vec![false; sources.len()];
        let pick = |index: &Lane| {
            let position = self.terms.as_constant(index.bits);
            match position.and_then(|number| number.as_index_below(sources.len())) {
                Some(position) if index.poison == Term::FALSE => {
                    // Two copies of an `undef` lane need not agree.
                    if std::mem::replace(&mut is_picked[position], true) {
                        self.use_of(&[sources[position]])[0]
                    } else {
                        sources[position]
                    }
                }
                _ => self.poison(ty),
            }
        };
        operands[2].iter().map(pick).collect()
    }

    /// Regroups bits. Poison spreads to each lane that it overlaps.
    pub(super) fn bitcast(&self, from: &[LaneType], to: &[LaneType], lanes: &[Lane]) -> Vec<Lane> {
        if from == to {
            return lanes.to_vec();
        }
        self.regroup(lanes, self.width_of(to[0]))
    }

    /// The same bits in lanes of another width, in the order that they have in memory.
    pub(super) fn regroup(&self, lanes: &[Lane], width: u32) -> Vec<Lane> {
        let t = self.terms;
        let lowest_first = |mut lanes: Vec<Lane>| {
            if self.f.data_layout().is_big_endian() {
                lanes.reverse();
            }
            lanes
        };
        let sources = lowest_first(lanes.to_vec());
        let source_width = t.width(sources[0].bits);
        let starts = (0..source_width * sources.len() as u32).step_by(width as usize);
        let regrouped = starts.map(|start| {
            let [first, last] = [start, start + width - 1].map(|bit| (bit / source_width) as usize);
            let overlapped = &sources[first..=last];
            let joined = t.join(overlapped.iter().rev().map(|lane| lane.bits));
            Lane {
                bits: t.extract(joined, start % source_width, width),
                poison: t.any(overlapped.iter().map(|lane| lane.poison)),
            }
        });
        lowest_first(regrouped.collect())
    }

    /// How many lanes of an aggregate come before the member at this path.
    pub(super) fn first_lane_of(&self, mut ty: Type, path: &[u32]) -> Encoded<usize> {
        let mut count = 0;
        for &index in path {
            let members = self.members(ty, 0)?;
            for &earlier in &members[..index as usize] {
                count += self.lane_types(earlier)?.len();
            }
            ty = members[index as usize];
        }
        Ok(count)
    }
}

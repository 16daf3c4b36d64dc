//! The lengths of any number of samples, in a few kilobytes.

/// Lengths share a group where their `f32`s agree but for this many low bits. That is 64 groups to
/// each doubling, with an edge at every usual sequence length.
const DROPPED_BITS: u32 = 17;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lengths {
    /// The samples of each group and their tokens, from the shortest.
    groups: Vec<[f64; 2]>,
    pub longest: f64,
}

impl Lengths {
    pub(super) fn add(&mut self, tokens: f64) {
        self.add_many(1.0, tokens.round().max(1.0));
    }

    fn add_many(&mut self, count: f64, tokens: f64) {
        // Less a half, so that a sample of just 4,096 is among those that fit 4,096.
        let at = ((tokens as f32 - 0.5).to_bits() - 0.5f32.to_bits()) >> DROPPED_BITS;
        self.groups.resize(self.groups.len().max(at as usize + 1), [0.0; 2]);
        let [samples, sum] = &mut self.groups[at as usize];
        *samples += count;
        *sum += count * tokens;
        self.longest = self.longest.max(tokens);
    }

    pub fn join(&mut self, other: &Self) {
        other.groups().for_each(|(count, tokens)| self.add_many(count, tokens));
        self.longest = self.longest.max(other.longest);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Each group's samples and their mean tokens.
    pub(super) fn groups(&self) -> impl Iterator<Item = (f64, f64)> {
        self.groups
            .iter()
            .filter(|[count, _]| *count > 0.0)
            .map(|[count, sum]| (*count, sum / count))
    }

    pub fn samples(&self) -> f64 {
        self.groups().map(|(count, _)| count).sum()
    }

    /// The length that this share of the samples stays within.
    pub fn quantile(&self, share: f64) -> f64 {
        let mut left = share * self.samples();
        let reached = self.groups().find(|(count, _)| {
            left -= count;
            left <= 0.0
        });
        reached.map_or(self.longest, |(_, tokens)| tokens.round())
    }
}

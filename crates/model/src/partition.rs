//! Which layers each pipeline stage holds.

use crate::operators::Part;
use crate::schedule::Placement;
use crate::training::Training;
use crate::{Block, Layout, Scenario, Setup, Stages};

/// An output layer weighs as much as a few layers, so a few moves level the stages.
const MOST_MOVES: usize = 32;
/// A move that gains less than this share is rounding.
const LEAST_GAIN: f64 = 1e-6;

// Roughly how long a FLOP takes beside a dense block's. They are estimates and not fitted constants,
// so that a refit or a profile never changes the stages of an exported layout.
const EXPERT_FLOP: f64 = 2.0;
const RECURRENT_FLOP: f64 = 1.6;
/// The output layer stays in 16 bits where the blocks are quantised.
const UNQUANTISED_FLOP: f64 = 1.4;

/// The parts of a model, and what is needed to share them out among stages.
#[derive(Clone, Debug)]
pub(crate) struct Partitioner {
    /// Each distinct part, with its number.
    pub parts: Vec<(Part, u32)>,
    /// For each layer, the indexes in `parts` of its blocks.
    layers: Vec<[Option<usize>; 2]>,
    /// The load of the layers before each index.
    load_before: Vec<f64>,
    /// The parts that follow the last layer, by index and number.
    tail: Vec<(usize, u32)>,
    tail_load: f64,
    pub flops_per_token: f64,
    placement: Placement,
}

/// Pipeline stages that hold the same parts.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stage {
    /// The earliest of them, which has the most micro-batches in flight.
    pub first_index: u32,
    pub copies: u32,
    pub layers: u32,
    /// How much longer the pipeline would take if each round of chunks waited for its heaviest.
    pub chunk_skew: f64,
    /// The number of each of the partitioner's parts.
    pub counts: Vec<f64>,
}

impl Stage {
    /// The share of its layers that `layers` of them are.
    #[inline]
    pub fn share(&self, layers: u32) -> f64 {
        (f64::from(layers) / f64::from(self.layers.max(1))).min(1.0)
    }
}

impl Partitioner {
    pub fn new(scenario: &Scenario) -> Self {
        let model = &scenario.model;
        let parts = model.parts();
        let index = |part: Part| parts.iter().position(|&(other, _)| other == part);
        let training = Training::new(scenario);
        let part_flops: Vec<f64> = parts
            .iter()
            .map(|&(part, _)| training.flops_per_token(&[(part, 1)]).useful())
            .collect();
        let load =
            |(&(part, _), flops): (&(Part, u32), &f64)| flops * time_per_flop(part, scenario);
        let part_loads: Vec<f64> = parts.iter().zip(&part_flops).map(load).collect();
        let layers: Vec<_> = model
            .all_layers()
            .map(|layer| [layer.mixer, layer.mlp].map(|block| index(Part::Block(block?))))
            .collect();
        let mut load_before = vec![0.0];
        for (at, blocks) in layers.iter().enumerate() {
            load_before.push(
                load_before[at]
                    + blocks.iter().flatten().map(|&part| part_loads[part]).sum::<f64>(),
            );
        }
        // The vision tower goes with the first layer.
        let tower_load = index(Part::TowerLayer).map_or(0.0, |at| part_loads[at])
            * f64::from(model.tower_layers);
        load_before[1..].iter_mut().for_each(|load| *load += tower_load);
        let after_layers = model.prediction_parts().chain([(Part::Output, 1)]);
        let tail: Vec<_> =
            after_layers.filter_map(|(part, count)| Some((index(part)?, count))).collect();
        let tail_load = tail.iter().map(|&(part, count)| part_loads[part] * f64::from(count)).sum();
        let flops_per_token = parts
            .iter()
            .zip(&part_flops)
            .map(|(&(_, count), flops)| flops * f64::from(count))
            .sum();
        let placement = scenario.pipeline(&Layout::UNSPLIT).placement();
        Self { parts, layers, load_before, tail, tail_load, flops_per_token, placement }
    }

    fn stage_of(&self, chunk: usize, pp: usize) -> usize {
        self.placement.stage(chunk as u32, pp as u32) as usize
    }

    /// The chunks that `stage` holds, of `chunks` in all.
    fn chunks_of(&self, stage: usize, pp: usize, chunks: usize) -> impl Iterator<Item = usize> {
        let position = move |own| self.placement.position(stage as u32, own as u32, pp as u32);
        (0..chunks / pp).map(move |own| position(own) as usize)
    }

    /// The layers of each chunk, in the model's order.
    pub fn chunk_layers(&self, layout: &Layout) -> Vec<u32> {
        let (layers, chunks) = (self.layers.len() as u32, layout.pp * layout.vp);
        match layout.stages {
            _ if chunks == 1 => vec![layers],
            Stages::Counted if layers + 2 >= chunks => {
                let mut sizes: Vec<u32> = split_evenly(layers + 2, chunks).collect();
                sizes[0] -= 1;
                sizes[chunks as usize - 1] -= 1;
                sizes
            }
            Stages::First(first) if first < layers => {
                [first].into_iter().chain(split_evenly(layers - first, chunks - 1)).collect()
            }
            Stages::Balanced => self.balanced(layout.pp as usize, chunks),
            _ => split_evenly(layers, chunks).collect(),
        }
    }

    /// Starts from an even split, and moves layers off the heaviest stage while that levels them.
    fn balanced(&self, pp: usize, chunks: u32) -> Vec<u32> {
        let mut sizes: Vec<u32> = split_evenly(self.layers.len() as u32, chunks).collect();
        let holders: Vec<usize> = (0..sizes.len()).map(|chunk| self.stage_of(chunk, pp)).collect();
        let (mut loads, mut trial_loads) = (vec![0.0; pp], vec![0.0; pp]);
        // The sum of the squares of the stages' loads, which it leaves in `loads`.
        let unevenness = |sizes: &[u32], loads: &mut [f64]| {
            loads.fill(0.0);
            self.chunk_loads(sizes).zip(&holders).for_each(|(load, &stage)| loads[stage] += load);
            loads.iter().map(|load| load * load).sum::<f64>()
        };
        for _ in 0..MOST_MOVES {
            let before = unevenness(&sizes, &mut loads);
            let heaviest = (0..pp).max_by(|&a, &b| loads[a].total_cmp(&loads[b])).unwrap_or(0);
            // Only the last chunk, which has the loss, may be left with no layer.
            let spare = |&chunk: &usize| sizes[chunk] > u32::from(chunk + 1 < sizes.len());
            let Some(from) = self
                .chunks_of(heaviest, pp, sizes.len())
                .filter(spare)
                .max_by_key(|&chunk| sizes[chunk] + u32::from(chunk + 1 == sizes.len()))
            else {
                break;
            };
            let moved_to = |stage: usize| {
                let to = self
                    .chunks_of(stage, pp, sizes.len())
                    .min_by_key(|&chunk| sizes[chunk])
                    .unwrap_or(stage);
                move_layer(&mut sizes, from, to);
                let after = unevenness(&sizes, &mut trial_loads);
                move_layer(&mut sizes, to, from);
                (after, to)
            };
            // On a tie a later stage takes the layer, as it has fewer micro-batches in flight.
            match (0..pp).rev().map(moved_to).min_by(|a, b| (a.0 as f32).total_cmp(&(b.0 as f32))) {
                Some((after, to)) if after < before * (1.0 - LEAST_GAIN) => {
                    move_layer(&mut sizes, from, to)
                }
                _ => break,
            }
        }
        sizes
    }

    /// Each chunk's share of the whole load, when they have these numbers of layers.
    #[inline]
    fn chunk_loads(&self, sizes: &[u32]) -> impl Iterator<Item = f64> {
        let whole = self.load_before[self.layers.len()] + self.tail_load;
        sizes.iter().enumerate().scan(0, move |start, (chunk, &size)| {
            let end = *start + size as usize;
            let tail = if chunk + 1 == sizes.len() { self.tail_load } else { 0.0 };
            Some(
                (self.load_before[end] - self.load_before[std::mem::replace(start, end)] + tail)
                    / whole,
            )
        })
    }

    fn stage_loads(&self, sizes: &[u32], pp: usize) -> Vec<f64> {
        let mut loads = vec![0.0; pp];
        self.chunk_loads(sizes)
            .enumerate()
            .for_each(|(chunk, load)| loads[self.stage_of(chunk, pp)] += load);
        loads
    }

    fn chunk_skew(&self, sizes: &[u32], pp: usize) -> f64 {
        let heaviest = |loads: &[f64]| loads.iter().copied().fold(0.0, f64::max);
        let in_lockstep: f64 =
            self.chunk_loads(sizes).collect::<Vec<_>>().chunks(pp).map(heaviest).sum();
        (in_lockstep / heaviest(&self.stage_loads(sizes, pp)) - 1.0).max(0.0)
    }

    /// One entry for each stage, in order.
    pub fn all_stages(&self, layout: &Layout) -> Vec<Stage> {
        let (sizes, pp) = (self.chunk_layers(layout), layout.pp as usize);
        let (chunk_skew, with_loss) =
            (self.chunk_skew(&sizes, pp), self.stage_of(sizes.len() - 1, pp));
        let empty = |first_index| Stage {
            first_index,
            copies: 1,
            layers: 0,
            chunk_skew,
            counts: vec![0.0; self.parts.len()],
        };
        let mut stages: Vec<Stage> = (0..layout.pp).map(empty).collect();
        let mut layers = self.layers.iter();
        for (chunk, size) in sizes.into_iter().enumerate() {
            let stage = &mut stages[self.stage_of(chunk, pp)];
            stage.layers += size;
            layers
                .by_ref()
                .take(size as usize)
                .flatten()
                .flatten()
                .for_each(|&part| stage.counts[part] += 1.0);
        }
        for (at, &(part, count)) in self.parts.iter().enumerate() {
            if matches!(part, Part::Embedding | Part::TowerLayer) {
                stages[0].counts[at] += f64::from(count);
            }
        }
        for &(part, count) in &self.tail {
            stages[with_loss].counts[part] += f64::from(count);
        }
        stages
    }

    /// The stages, with those that are alike merged.
    pub fn distinct_stages(&self, layout: &Layout) -> Vec<Stage> {
        let mut distinct: Vec<Stage> = Vec::new();
        for stage in self.all_stages(layout) {
            match distinct.iter_mut().find(|other| other.counts == stage.counts) {
                Some(other) => other.copies += 1,
                None => distinct.push(stage),
            }
        }
        distinct
    }
}

fn time_per_flop(part: Part, scenario: &Scenario) -> f64 {
    match part {
        Part::Block(Block::Experts) => EXPERT_FLOP,
        Part::Block(block) if block.is_recurrent() => RECURRENT_FLOP,
        Part::Output | Part::Prediction if scenario.workload.precision.is_quantised() => {
            UNQUANTISED_FLOP
        }
        _ => 1.0,
    }
}

fn move_layer(sizes: &mut [u32], from: usize, to: usize) {
    sizes[from] -= 1;
    sizes[to] += 1;
}

/// Early chunks take the remainder.
fn split_evenly(layers: u32, chunks: u32) -> impl Iterator<Item = u32> {
    (0..chunks).map(move |chunk| layers / chunks + u32::from(chunk < layers % chunks))
}

impl Setup {
    /// The layers of each of the pp × vp chunks, in the model's order. The first also holds the
    /// embedding; the last, prediction layers and the loss.
    pub fn chunk_layers(&self) -> Vec<u32> {
        Partitioner::new(self).chunk_layers(&self.layout)
    }
}

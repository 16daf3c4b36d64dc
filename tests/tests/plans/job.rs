//! The jobs of the sweep.

use fastrand::Rng;
use flopcast_data::catalog;
use flopcast_model::{Request, Task};

const SEED: u64 = 7;
/// With odd counts, part of a node, and more GPUs than a fine-tune's usual batch has sequences.
const SIZES: [(&str, &str); 11] = [
    ("gpus", "1"),
    ("gpus", "2"),
    ("gpus", "3"),
    ("nodes", "1"),
    ("nodes", "1"),
    ("nodes", "2"),
    ("nodes", "3"),
    ("nodes", "4"),
    ("nodes", "7"),
    ("nodes", "16"),
    ("nodes", "64"),
];

/// What a user may add to a job.
const EXTRAS: [(&str, &str); 12] = [
    ("mean_seq_len", "100"),
    ("real_token_share", "0.4"),
    ("seq_len", "32k"),
    ("global_batch", "48"),
    ("precision", "fp8"),
    ("optimizer", "adamw8bit"),
    ("loss", "full"),
    ("tp", "2"),
    ("micro_batch", "4"),
    ("recompute", "none"),
    ("sharding", "none"),
    ("offload", "optimizer"),
];

/// `request` with one more field given, which may make it invalid.
pub fn with_an_extra(request: &Request, random: &mut Rng) -> Request {
    let ((field, value), mut request) = (EXTRAS[random.usize(..EXTRAS.len())], request.clone());
    request.set(field, value).unwrap();
    request
}

/// A request, and the generator that drew it. Models and tasks take turns, so that none is missed.
pub fn seeded(index: usize) -> (Request, Rng) {
    let mut random = Rng::with_seed(SEED << 32 | index as u64);
    let (models, gpus) = (&catalog().models, &catalog().gpus);
    let (round, place) = (index / models.len(), index % models.len());
    let task = Task::ALL[(place + round) % Task::ALL.len()];
    let pairs = [
        ("model", models[place].id.as_str()),
        ("task", task.name()),
        ("gpu", gpus[random.usize(..gpus.len())].id.as_str()),
        SIZES[random.usize(..SIZES.len())],
    ];
    let request = Request::from_pairs(pairs).unwrap();
    // A few GPUs do not spread evenly over every kind of small node.
    let is_uneven = request.scenario(catalog()).is_err_and(|error| error.field == "gpus");
    (if is_uneven { request.on_nodes(1) } else { request }, random)
}

/// The request as flags of `flopcast plan`.
pub fn flags(request: &Request) -> String {
    let flag = |(name, value): (String, _)| format!("--{} {value}", name.replace('_', "-"));
    request.values().into_iter().map(flag).collect::<Vec<_>>().join(" ")
}

//! The pipeline schedule that a file names. One that flopcast lacks is left unresolved, so that it
//! is never forecast as another.

use flopcast_model::PipelineSchedule::{self, *};

use super::Draft;
use crate::slot::field;

pub const FIELD: &str = "pp_schedule";

/// The names of PyTorch's `get_schedule_class`, with the chunks that torchtitan gives a stage.
const PYTORCH: [(&str, Option<PipelineSchedule>, f64); 7] = [
    ("1f1b", Some(OneForwardOneBackward), 1.0),
    ("interleaved1f1b", Some(OneForwardOneBackward), 2.0),
    ("zbvzerobubble", Some(ZeroBubbleV), 2.0),
    ("dualpipev", Some(DualPipeV), 2.0),
    ("gpipe", None, 1.0),
    ("loopedbfs", None, 2.0),
    ("interleavedzerobubble", None, 2.0),
];

/// Gives the chunks on each stage, where the name tells.
pub fn read_titan(draft: &Draft) -> Option<f64> {
    let name = draft.lowercase(&["pipeline_parallel_schedule"]);
    let known = PYTORCH.iter().find(|(known, ..)| name.as_deref() == Some(known));
    if draft.text(&["pipeline_parallel_schedule_csv"]).is_some() {
        set(draft, None);
    } else if name.is_some() {
        set(draft, known.and_then(|&(_, schedule, _)| schedule));
    }
    known.map(|&(.., chunks)| chunks)
}

/// The flags of sail-sg/zero-bubble-pipeline-parallelism, from its `zbpp_utils.py`.
pub fn read_megatron(draft: &Draft) {
    let exceeds = |key, least| draft.number(&[key]).is_some_and(|number| number > least);
    let (is_v, is_plain_v) =
        (draft.any_on(&["zero_bubble_v_schedule"]), draft.any_on(&["enable_1f1b_v"]));
    if is_v || is_plain_v {
        draft.set(field!(layout.vp), Some(2.0));
    }
    if is_plain_v || exceeds("num_seq_splits", 1.0) || exceeds("interleave_group_size", 0.0) {
        set(draft, None);
    } else if is_v {
        let memory = draft.lowercase(&["zero_bubble_v_schedule_mem_setup"]);
        let schedule = match memory.as_deref() {
            None | Some("zb") => Some(ZeroBubbleV),
            Some("half") => Some(VHalf),
            Some(_) => None,
        };
        set(draft, schedule);
    } else if draft.any_on(&["enable_zero_bubble"]) {
        // Its default fills whatever memory is free.
        let pending = draft.number(&["zero_bubble_max_pending_backward"]);
        let schedule = match pending.zip(draft.get(field!(layout.pp))) {
            Some((pending, pp)) if pending == pp => Some(ZeroBubble1p),
            Some((pending, pp)) if pending == 2.0 * pp => Some(ZeroBubble2p),
            _ => None,
        };
        set(draft, schedule);
    }
}

fn set(draft: &Draft, schedule: Option<PipelineSchedule>) {
    draft.set(field!(software.pp_schedule), schedule);
    if schedule.is_none() {
        draft.leave_unresolved(FIELD);
        draft.note("flopcast cannot forecast its pipeline schedule.");
    }
}

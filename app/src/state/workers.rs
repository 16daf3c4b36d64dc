//! Two workers, so that a plan never waits behind a long search. Each takes one question at a time.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use gloo::events::EventListener;
use gloo::timers::callback::Timeout;
use js_sys::{Array, Object, Reflect, Uint8Array};
use leptos::prelude::ReadUntracked;
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, Worker, WorkerOptions, WorkerType};

use crate::engine::{Answer, Question};

/// A new worker starts in less than this, so stale work that takes longer is cut off.
const STALE_PATIENCE_MS: u32 = 200;
const STOPPED: &str = "The calculation stopped unexpectedly. Change a field, or reload the page.";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(thread_local_v2, js_namespace = ["import", "meta"], js_name = url)]
    static BINDINGS: JsValue;
}

struct Job {
    id: u32,
    urgent: bool,
    question: Uint8Array,
    files: Array,
    /// Takes each report of progress, then the answer. `None` once nobody waits for it.
    reply: Option<Rc<dyn Fn(Answer)>>,
}

#[derive(Default)]
struct Lane {
    worker: Option<(Worker, [EventListener; 2])>,
    running: Option<Job>,
    waiting: VecDeque<Job>,
    asked: u32,
}

const QUICK: usize = 0;
const SLOW: usize = 1;

thread_local!(static LANES: RefCell<[Lane; 2]> = RefCell::default());

fn with_lane<T>(lane: usize, action: impl FnOnce(&mut Lane) -> T) -> T {
    LANES.with_borrow_mut(|lanes| action(&mut lanes[lane]))
}

/// A question that was asked.
#[derive(Clone, Copy)]
pub struct Ticket {
    lane: usize,
    id: u32,
}

/// Starts the first worker while the page is still being drawn.
pub fn warm_up() {
    with_lane(QUICK, |lane| lane.worker = spawn(QUICK));
}

/// `files` holds the blobs that the question is about.
pub fn ask(question: &Question, files: Array, reply: Rc<dyn Fn(Answer)>) -> Ticket {
    let lane = if question.is_quick() { QUICK } else { SLOW };
    let message =
        Uint8Array::from(&question.to_message(&super::app().profile.read_untracked())[..]);
    let id = with_lane(lane, |lane| {
        lane.asked += 1;
        let urgent = question.is_urgent();
        let ahead = lane.waiting.iter().take_while(|job| job.urgent || !urgent).count();
        let job = Job { id: lane.asked, urgent, question: message, files, reply: Some(reply) };
        lane.waiting.insert(ahead, job);
        lane.asked
    });
    advance(lane);
    Ticket { lane, id }
}

impl Ticket {
    /// Makes sure that no reply comes.
    pub fn cancel(self) {
        let is_running =
            move |lane: &mut Lane| lane.running.as_ref().is_some_and(|job| job.id == self.id);
        if !with_lane(self.lane, is_running) {
            return with_lane(self.lane, |lane| lane.waiting.retain(|job| job.id != self.id));
        }
        with_lane(self.lane, |lane| lane.running.iter_mut().for_each(|job| job.reply = None));
        Timeout::new(STALE_PATIENCE_MS, move || {
            if with_lane(self.lane, is_running) {
                stop(self.lane);
            }
        })
        .forget();
    }
}

fn spawn(lane: usize) -> Option<(Worker, [EventListener; 2])> {
    let options = WorkerOptions::new();
    options.set_type(WorkerType::Module);
    let worker = Worker::new_with_options("worker.js", &options).ok()?;
    post(
        &worker,
        &[("bindings", BINDINGS.with(JsValue::clone)), ("module", wasm_bindgen::module())],
    );
    let listeners = [
        EventListener::new(&worker, "message", move |event| {
            receive(lane, event.unchecked_ref::<MessageEvent>().data());
        }),
        EventListener::new(&worker, "error", move |_| stop(lane)),
    ];
    Some((worker, listeners))
}

fn post(worker: &Worker, fields: &[(&str, JsValue)]) {
    let message = Object::new();
    for (name, value) in fields {
        let _ = Reflect::set(&message, &JsValue::from_str(name), value);
    }
    let _ = worker.post_message(&message);
}

fn advance(index: usize) {
    let cannot_start = with_lane(index, |lane| {
        if lane.running.is_some() {
            return false;
        }
        lane.running = lane.waiting.pop_front();
        let Some(job) = &lane.running else { return false };
        lane.worker = lane.worker.take().or_else(|| spawn(index));
        let Some((worker, _)) = &lane.worker else { return true };
        post(
            worker,
            &[("question", job.question.clone().into()), ("files", job.files.clone().into())],
        );
        false
    });
    if cannot_start {
        stop(index);
    }
}

/// A worker sends an answer's bytes, or as text the reason why it has none.
fn receive(lane: usize, message: JsValue) {
    let bytes = message.dyn_ref::<Uint8Array>().map(Uint8Array::to_vec);
    let answer = bytes.and_then(|bytes| Answer::from_message(&bytes));
    let answer = answer
        .unwrap_or_else(|| Answer::failure(message.as_string().as_deref().unwrap_or(STOPPED)));
    let reply = with_lane(lane, |lane| match answer {
        Answer::Progress(_) => lane.running.as_ref()?.reply.clone(),
        _ => lane.running.take()?.reply,
    });
    advance(lane);
    if let Some(reply) = reply {
        reply(answer);
    }
}

/// Ends a worker that has failed or is busy with stale work. The next question starts another.
fn stop(lane: usize) {
    let (worker, job) = with_lane(lane, |lane| (lane.worker.take(), lane.running.take()));
    if let Some((worker, _)) = worker {
        worker.terminate();
    }
    advance(lane);
    if let Some(reply) = job.and_then(|job| job.reply) {
        reply(Answer::failure(STOPPED));
    }
}

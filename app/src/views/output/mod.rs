//! Draws what a worker answers.

mod chart;
mod opener;
mod table;

use flopcast_model::InputError;
use flopcast_notebook::Block;

use leptos::prelude::*;

use super::controls::callout;
use crate::engine::{Advice, Answer, Question, Section};
use crate::state::answer::{Live, refusal_text};
use crate::state::app;
use crate::views::html::{ElementRef, all, dynamic, el};

pub use opener::Opener;
pub use table::{Rows, Sorting};

/// Widths are rounded down to this, so that a scroll bar's coming and going redraws nothing.
const WIDTH_STEP: u32 = 20;

/// The answer to a question, drawn for the width that it gets.
#[derive(Clone, Copy)]
pub struct Panel {
    live: Live,
    frame: ElementRef,
    opener: Opener,
}

impl Panel {
    pub fn new(
        question: Box<dyn Fn(u32) -> Option<Question> + Send + Sync>,
        opener: Opener,
    ) -> Self {
        let (frame, width) = (ElementRef::new(), RwSignal::new(None));
        Effect::new(move || {
            app().resized.track();
            let measured =
                frame.get().map(|frame| frame.client_width() as u32 / WIDTH_STEP * WIDTH_STEP);
            width.set(measured);
        });
        let asked = Memo::new(move |_| question(width.get()?));
        let live = Live::new(asked);
        Self { live, frame, opener: opener.of_answer(live) }
    }

    pub fn refusal(self) -> Signal<Option<InputError>> {
        Signal::derive(move || self.live.refusal())
    }

    pub fn view(self) -> AnyView {
        self.framed("panel", true)
    }

    /// Takes no room until it has something to say, and leaves refusals to others.
    pub fn quiet_view(self) -> AnyView {
        self.framed("quiet", false)
    }

    fn framed(self, class: &'static str, refuses: bool) -> AnyView {
        let answer = move || match self.live.answer.get().as_deref() {
            Some(Answer::Sections(all)) => untrack(|| sections(all.clone(), self.opener)),
            Some(Answer::Refused(error)) if refuses => {
                callout("bad", refusal_text(error), Vec::new())
            }
            _ => ().into_any(),
        };
        el("div")
            .attr("class", class)
            .node_ref(self.frame)
            .child(live_region(self.live, "", dynamic(move || [answer()])))
            .view()
    }
}

/// Dims `content` and shows progress while a question is out.
pub fn live_region(live: Live, class: &'static str, content: AnyView) -> AnyView {
    let share =
        move || live.progress.get().filter(|&share| share > 0.0).map(|share| share.to_string());
    let progress = el("progress")
        .attr("aria-label", "Working")
        .flag("hidden", move || !live.is_busy())
        .bind("value", share);
    el("div")
        .attr("class", &format!("live {class}"))
        .flag("data-waiting", move || live.is_busy() && live.answer.read().is_none())
        .state("aria-busy", move || live.is_busy())
        .child(progress)
        .child(content)
        .view()
}

pub fn sections(sections: Vec<Section>, opener: Opener) -> AnyView {
    let section = |Section { title, half, blocks, advice, of_others }| {
        let opener = if of_others { opener.for_others() } else { opener };
        let offers: Vec<_> = advice.into_iter().map(|one| offer(one, opener)).collect();
        el(if half { "div.stack.tight.half" } else { "div.stack.tight" })
            .child(heading(title))
            .children(blocks.into_iter().map(|one| block(one, opener)))
            .children((!offers.is_empty()).then(|| el("ul.offers").children(offers)))
    };
    all((!sections.is_empty())
        .then(|| el("div.blocks").children(sections.into_iter().map(section))))
}

fn heading(title: String) -> AnyView {
    all((!title.is_empty()).then(|| el("h3").text(&title)))
}

fn block(block: Block, opener: Opener) -> AnyView {
    match block {
        Block::Text(text) => el("p").text(&text).view(),
        Block::Problem(error) => callout("bad", refusal_text(&error), Vec::new()),
        Block::List { title, items } => {
            let items = items.into_iter().map(|item| el("li").text(&item));
            all([heading(title), el("ul").children(items).view()])
        }
        Block::Table { title, table, marked, opens } => {
            all([heading(title), Rows { table, opens, marked, published: Vec::new() }.view(opener)])
        }
        Block::Chart { chart, opens } => chart::chart(chart, opens, opener),
    }
}

fn offer(Advice { title, about, gain, request }: Advice, opener: Opener) -> AnyView {
    el("li")
        .child(el("p").text(&title).child(el("br")).child(el("small").text(&about)))
        .child(el("b").text(&gain))
        .child(opener.button("Apply", request))
        .view()
}

//! Answers as signals, which follow their questions.

use std::rc::Rc;
use std::sync::Arc;

use flopcast_model::InputError;
use flopcast_notebook::Block;
use flopcast_report::field_label;
use js_sys::Array;
use leptos::prelude::*;

use super::app;
use super::workers::{self, Ticket};
use crate::engine::{Answer, Question};

#[derive(Clone, Copy, Default)]
pub struct Live {
    /// The latest answer. It stays while the next is worked out.
    pub answer: RwSignal<Option<Arc<Answer>>>,
    /// The share of the work that is done, while a question is out.
    pub progress: RwSignal<Option<f64>>,
}

impl Live {
    /// Asks as soon as there is a question, and again whenever that or the profile changes.
    /// Stale replies never arrive.
    pub fn new(question: Memo<Option<Question>>) -> Self {
        let live = Self { answer: RwSignal::default(), progress: RwSignal::new(Some(0.0)) };
        let out = StoredValue::new(None::<Ticket>);
        let cancel = move || {
            out.try_update_value(Option::take).flatten().into_iter().for_each(Ticket::cancel)
        };
        Effect::new(move || {
            app().profile.track();
            cancel();
            let question = question.get();
            live.progress.set(Some(0.0));
            let reply = Rc::new(move |answer| live.receive(answer));
            out.set_value(question.map(|question| workers::ask(&question, Array::new(), reply)));
        });
        on_cleanup(cancel);
        live
    }

    pub fn receive(self, answer: Answer) {
        if let Answer::Progress(share) = answer {
            self.progress.try_set(Some(share));
        } else {
            self.progress.try_set(None);
            self.answer.try_set(Some(Arc::new(answer)));
        }
    }

    pub fn is_busy(self) -> bool {
        self.progress.read().is_some()
    }

    pub fn refusal(self) -> Option<InputError> {
        match self.answer.get().as_deref() {
            Some(Answer::Refused(error)) => Some(error.clone()),
            Some(Answer::Sections(sections)) => {
                let mut blocks = sections.iter().flat_map(|section| &section.blocks);
                blocks.find_map(|block| match block {
                    Block::Problem(error) => Some(error.clone()),
                    _ => None,
                })
            }
            _ => None,
        }
    }
}

/// Asks once, for something that the user clicked. A refusal is shown as a notice.
pub fn request(question: Question, then: impl Fn(Answer) + 'static) {
    let reply = move |answer| match answer {
        Answer::Progress(_) => {}
        Answer::Refused(error) => app().tell(refusal_text(&error)),
        answer => then(answer),
    };
    workers::ask(&question, Array::new(), Rc::new(reply));
}

/// A refusal as a sentence, under the label that its field has on the page.
pub fn refusal_text(error: &InputError) -> String {
    match error.field.as_str() {
        "" => error.message.clone(),
        field => format!("{}: {}", field_label(field), error.message),
    }
}

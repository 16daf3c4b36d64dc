//! The flopcast page. One module runs twice: it draws the page, and in workers it answers questions.
#![cfg(target_arch = "wasm32")]

mod browser;
mod engine;
mod state;
mod views;

use leptos::prelude::untrack;
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    std::panic::set_hook(Box::new(|panic| leptos::logging::error!("{panic}")));
    if web_sys::window().is_none() {
        return;
    }
    state::workers::warm_up();
    // One task for each step, so that starting never blocks the page for long.
    browser::in_turn(Box::new(|| drop(untrack(|| state::app().basis()))));
    browser::in_turn(Box::new(|| {
        state::app().start();
        browser::listen("popstate", |_| state::app().follow_address());
    }));
    browser::in_turn(Box::new(|| {
        if let Some(loading) = gloo::utils::document().get_element_by_id("loading") {
            loading.remove();
        }
        leptos::mount::mount_to_body(views::shell);
    }));
}

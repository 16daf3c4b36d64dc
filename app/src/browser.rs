//! Small services of the browser.

use std::cell::Cell;

use gloo::events::{EventListener, EventListenerOptions};
use gloo::file::{Blob, ObjectUrl};
use gloo::timers::callback::Timeout;
use gloo::utils::{document, window};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    CanvasRenderingContext2d, Element, Event, HtmlAnchorElement, HtmlCanvasElement, HtmlElement,
    HtmlImageElement, UiEvent,
};

/// Long enough for any browser to have started a download.
const DOWNLOAD_GRACE_MS: u32 = 60_000;
/// Sharp on dense screens.
const IMAGE_SCALE: u32 = 2;

pub fn download(name: &str, bytes: &[u8]) {
    // With a text type, browsers add ".txt" to the name of a script.
    download_blob(name, Blob::new_with_options(bytes, Some("application/octet-stream")));
}

fn download_blob(name: &str, blob: Blob) {
    let address = ObjectUrl::from(blob);
    if let Ok(anchor) = document().create_element("a") {
        let anchor: HtmlAnchorElement = anchor.unchecked_into();
        anchor.set_href(&address);
        anchor.set_download(name);
        anchor.click();
    }
    Timeout::new(DOWNLOAD_GRACE_MS, move || drop(address)).forget();
}

/// Saves a drawing as a PNG, which chat programs show in place.
pub async fn download_image(name: String, svg: &str) -> Result<(), JsValue> {
    let source = ObjectUrl::from(Blob::new_with_options(svg, Some("image/svg+xml")));
    let image = HtmlImageElement::new()?;
    image.set_src(&source);
    JsFuture::from(image.decode()).await?;
    let canvas: HtmlCanvasElement = document().create_element("canvas")?.unchecked_into();
    canvas.set_width(IMAGE_SCALE * image.natural_width());
    canvas.set_height(IMAGE_SCALE * image.natural_height());
    let pen: CanvasRenderingContext2d =
        canvas.get_context("2d")?.ok_or("no canvas")?.unchecked_into();
    pen.scale(IMAGE_SCALE.into(), IMAGE_SCALE.into())?;
    pen.draw_image_with_html_image_element(&image, 0.0, 0.0)?;
    let save = Closure::once_into_js(move |png: web_sys::Blob| download_blob(&name, png.into()));
    canvas.to_blob(save.unchecked_ref())
}

/// A title as the start of a file's name.
pub fn file_stem(title: &str) -> String {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let stem: String = words.collect::<Vec<_>>().join("-").chars().take(60).collect();
    if stem.is_empty() { "flopcast".into() } else { stem.to_ascii_lowercase() }
}

/// Whether the text reached the clipboard, which a page served over plain HTTP does not get.
pub async fn copy(text: &str) -> bool {
    let clipboard = window().navigator().clipboard();
    !clipboard.is_undefined() && JsFuture::from(clipboard.write_text(text)).await.is_ok()
}

/// An id that no other element has.
pub fn unique_id() -> String {
    thread_local!(static COUNT: Cell<u32> = const { Cell::new(0) });
    format!("e{}", COUNT.replace(COUNT.get() + 1))
}

/// Moves the keyboard's focus to an element, once pending changes are drawn.
pub fn focus_soon(selector: String) {
    // A new cell is drawn in a task of its own, which the first timer may precede.
    let focus = move || {
        if let Ok(Some(element)) = document().query_selector(&selector) {
            let _ = element.unchecked_ref::<HtmlElement>().focus();
        }
    };
    in_turn(Box::new(|| in_turn(Box::new(focus))));
}

/// Runs `work` in a task of its own, so that the browser can paint and take input first.
pub fn in_turn(work: Box<dyn FnOnce()>) {
    Timeout::new(0, work).forget();
}

/// Listens on the window for as long as the page lives.
pub fn listen(event: &'static str, handle: impl Fn(&Event) + 'static) {
    let options = EventListenerOptions::enable_prevent_default();
    EventListener::new_with_options(&window(), event, options, handle).forget();
}

/// The first click of a double click may delete or move what is under the pointer. This keeps the
/// second from whatever takes its place.
pub fn keep_double_clicks_on_one_control() {
    let mut first = None;
    let check = move |event: &Event| {
        let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
        let control = target.and_then(|target| target.closest("button, .plot").ok()?);
        if !is_repeated_click(event) {
            first = control;
        } else if control.is_some() && control != first {
            event.stop_propagation();
        }
    };
    let options = EventListenerOptions::run_in_capture_phase();
    EventListener::new_with_options(&window(), "click", options, check).forget();
}

pub fn is_repeated_click(event: &Event) -> bool {
    event.unchecked_ref::<UiEvent>().detail() > 1
}

/// Whether the event belongs to a field that takes text.
pub fn is_in_text(event: &Event) -> bool {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    target.is_some_and(|target| target.matches("input, textarea").unwrap_or(false))
}

pub fn matches_media(query: &str) -> bool {
    window().match_media(query).ok().flatten().is_some_and(|query| query.matches())
}

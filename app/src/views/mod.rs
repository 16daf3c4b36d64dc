//! Everything that is drawn.

mod cells;
mod controls;
mod dialogs;
mod files;
mod form;
mod html;
mod notebook;
mod output;
mod pages;
mod plan;
mod saved;
mod shell;
mod toolbar;

pub use shell::shell;

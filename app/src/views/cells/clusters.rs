//! A search over node types and counts, from a deadline or a budget.

use flopcast_model::{ClusterRequest, LayoutRequest};
use flopcast_notebook::{Cell, ClustersCell, tie_price_to_gpu};
use leptos::prelude::*;

use super::{Handle, current_request};
use crate::state::document::Document;
use crate::views::form::split;

pub fn start(document: &Document) -> Cell {
    let mut request = current_request(document);
    tie_price_to_gpu(&mut request, flopcast_data::catalog());
    let ClusterRequest { usd_per_gpu_hour, priced_gpu, .. } = request.cluster;
    request.cluster = ClusterRequest { usd_per_gpu_hour, priced_gpu, ..ClusterRequest::default() };
    request.layout = LayoutRequest::default();
    request.clear_changes("gpu");
    request.clear_changes("node");
    Cell::Clusters(ClustersCell { title: String::new(), request })
}

pub fn body(handle: Handle) -> AnyView {
    let panel = handle.panel();
    let editor = handle.editor(panel);
    let mut choices = vec![editor.model_picker(), editor.hardware_picker(true)];
    choices.extend(editor.job_choices());
    choices.push(editor.choice("deadline_days", "Days that you have"));
    choices.push(editor.choice("budget_usd", "US dollars, such as 50k"));
    choices.extend(editor.quote_choices());
    split(choices, editor, panel.view())
}

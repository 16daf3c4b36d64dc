//! A table, whose rows may open as plans.

use flopcast_data::source;
use flopcast_model::Request;
use flopcast_report::Table;
use leptos::prelude::*;

use super::Opener;
use crate::views::controls::button;
use crate::views::html::{all, dynamic, el, text};

/// A cell with more letters than this may wrap.
const LONGEST_UNBROKEN: usize = 36;
/// More rows than this are drawn only on request, since drawing them blocks the page.
const ROWS_AT_ONCE: usize = 100;

/// The column that a table is sorted by, and whether it descends.
pub type Sorting = RwSignal<Option<(usize, bool)>>;

pub struct Rows {
    pub table: Table,
    /// The plan that each row opens, or none at all.
    pub opens: Vec<Request>,
    /// The row and column of each cell that stands out.
    pub marked: Vec<(usize, usize)>,
    /// The rows that are published runs among the user's own plans.
    pub published: Vec<usize>,
}

impl Rows {
    /// Plans that are not one for each row are left out.
    pub fn new(table: Table, opens: Vec<Request>) -> Self {
        let opens = if opens.len() == table.rows.len() { opens } else { Vec::new() };
        Self { table, opens, marked: Vec::new(), published: Vec::new() }
    }

    pub fn view(self, opener: Opener) -> AnyView {
        let (count, shown) = (self.table.rows.len(), RwSignal::new(ROWS_AT_ONCE));
        let more = move || {
            button("Show more rows", move || *shown.write() += ROWS_AT_ONCE).class("small").view()
        };
        all([
            dynamic(move || [drawn(&self, shown.get(), opener, None)]),
            dynamic(move || (shown.get() < count).then(|| el("div").child(more()))),
        ])
    }

    pub fn sortable_view(&self, opener: Opener, sorting: Sorting) -> AnyView {
        drawn(self, usize::MAX, opener, Some(sorting))
    }
}

fn drawn(
    Rows { table, opens, marked, published }: &Rows,
    most: usize,
    opener: Opener,
    sorting: Option<Sorting>,
) -> AnyView {
    let columns = table.rows.first().map_or(0, Vec::len);
    let is_list = table.header.is_empty();
    let numeric: Vec<_> = (0..columns).map(|column| !is_list && table.is_numeric(column)).collect();
    let class_of = |column: usize, text: &str| match numeric.get(column) {
        Some(true) => "number",
        _ if is_list || text.chars().count() > LONGEST_UNBROKEN => "long",
        _ => "",
    };
    let heading = |(column, title): (usize, &String)| {
        let class = class_of(column, "");
        let Some(sorting) = sorting else {
            return match title.as_str() {
                "" => el("td").view(),
                _ => el("th").attr("scope", "col").attr("class", class).text(title).view(),
            };
        };
        let descends = sorting.get_untracked().filter(|sort| sort.0 == column).map(|sort| sort.1);
        let order = descends.map(|down| if down { "descending" } else { "ascending" });
        let sort = button(title, move || sorting.set(Some((column, descends == Some(false)))));
        el("th")
            .attr("scope", "col")
            .attr("class", class)
            .attr_if("aria-sort", order)
            .child(sort.view())
            .view()
    };
    let row = |(at, cells): (usize, &Vec<String>)| {
        let cell = |(column, text): (usize, &String)| match column {
            0 if is_list => el("th").attr("scope", "row").text(text).view(),
            _ => el("td")
                .attr("class", class_of(column, text))
                .child(content(text, table.header.get(column), marked.contains(&(at, column))))
                .view(),
        };
        let open = opens.get(at).cloned().map(|request| {
            let opener = if published.contains(&at) { opener.for_others() } else { opener };
            el("td.act").child(opener.button(opener.label(), request))
        });
        el("tr").children(cells.iter().enumerate().map(cell)).children(open)
    };
    let head = (!is_list).then(|| {
        let last = (!opens.is_empty())
            .then(|| el("th").attr("scope", "col").child(el("span.unseen").text("Plan")));
        el("thead")
            .child(el("tr").children(table.header.iter().enumerate().map(heading)).children(last))
    });
    let body = el("tbody").children(table.rows.iter().take(most).enumerate().map(row));
    el("div.scroll").attr("tabindex", "0").child(el("table").children(head).child(body)).view()
}

/// A cell that names a bundled source links to it. No other text ever becomes a link.
fn content(cell: &str, column: Option<&String>, is_marked: bool) -> AnyView {
    let names_source = column.is_some_and(|title| title == "Source" || title == "Published in");
    match names_source.then(|| source(cell)).flatten() {
        Some(source) => el("a")
            .attr("href", &source.url)
            .attr("title", &source.title)
            .attr("target", "_blank")
            .attr("rel", "noreferrer")
            .text(&source.id)
            .view(),
        _ if is_marked => el("mark").text(cell).view(),
        _ => text(cell),
    }
}

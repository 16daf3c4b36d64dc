//! Tables of runs and models, as people save them.

use flopcast_import::table::{add_models, is_runs_table, read_runs, read_setups};
use flopcast_import::{Imported, Reader};
use flopcast_model::{Catalog, RunRow};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const CLEAN: &str = "\
model,version,gpus,node_gbps,seq_len,compile,step_time_s,notes
tiny,24.07,8,3200,2048,true,2.5,\"warm, steady\"
tiny,,16,400,4096,false,1.234,
";

fn runs(text: &str) -> Vec<RunRow> {
    read_runs(text).unwrap().rows.into_iter().map(|row| row.value.unwrap()).collect()
}

#[test]
fn reads_each_cell_into_its_field() {
    let rows = runs(CLEAN);
    assert_eq!(rows.len(), 2);
    assert_eq!(rows[0].request.workload.seq_len, Some(2048));
    assert_eq!(rows[0].measured.notes, "warm, steady");
    assert_eq!(rows[1].request.software.version, None);
    assert_eq!(rows[1].measured.step_time_s, Some(1.234));
    assert!(is_runs_table(CLEAN));
    assert!(!is_runs_table("model: tiny\ngpus: 8\n"));
}

#[test]
fn spreadsheet_forms_read_as_the_clean_table() {
    let separated = |mark: &str| CLEAN.replace(',', mark).replace(&format!("warm{mark}"), "warm,");
    let forms = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n,,,\n  \n"),
        separated(";"),
        separated("\t"),
        separated(", "),
        format!("sep=;\n{}", separated(";").replace('.', ",").replace("3200", "3.200")),
        format!("Runs, \"March\nModel,tiny\n\n{CLEAN}"),
        CLEAN.replace("3200", "\"3,200\"").replace(",,", ",NA,"),
        format!("```csv\n{CLEAN}```\n"),
        CLEAN.replace("step_time_s", "Step Time (s) ").replace("true", "TRUE"),
        CLEAN.replace("2048", "\"2,048\"").replace(",8,", ",8.0,"),
    ];
    for form in forms {
        assert_eq!(runs(&form), runs(CLEAN), "{form}");
    }
}

#[test]
fn a_bad_row_has_its_own_error_and_line() {
    let text = "Title\r\nmodel,gpus,No.\r\na,many,1\r\n\r\nb,8,2\r\nc,8,3,4\r\n";
    let table = read_runs(text).unwrap();
    let outcomes: Vec<_> =
        table.rows.into_iter().map(|row| (row.line, row.value.err().map(|e| e.field))).collect();
    assert_eq!(outcomes, [(3, Some("gpus".into())), (5, None), (6, Some("row".into()))]);
    assert_eq!(table.ignored_columns, ["No."]);
}

#[test]
fn a_comma_that_may_be_a_decimal_or_a_thousand_is_refused() {
    let table = read_runs("model;step_time_s\na;1,234\n").unwrap();
    assert_eq!(table.rows[0].value.as_ref().unwrap_err().field, "step_time_s");
    let table = read_setups("model;usd_per_gpu_hour\na;$2,950\n").unwrap();
    assert!(table.rows[0].value.as_ref().unwrap_err().message.contains("decimals or thousands"));
}

#[test]
fn a_whole_number_settles_what_a_point_means() {
    let rows = runs("model;seq_len;node_gbps\na;2.048;3.200\n");
    assert_eq!(rows, runs("model,seq_len,node_gbps\na,2048,3200\n"));
}

#[test]
fn a_forecast_needs_no_readable_measurement() {
    let text = "model,step_time_s\na,n/a\n";
    assert!(read_runs(text).unwrap().rows[0].value.is_err());
    assert!(read_setups(text).unwrap().rows[0].value.is_ok());
}

#[test]
fn a_table_that_cannot_be_read_says_why() {
    let cases = [
        ("", "no column is named model"),
        ("model,gpus,GPUs\n", "two columns"),
        ("model,notes\na,\"open\nb,\n", "line 2 is never closed"),
    ];
    for (text, cause) in cases {
        assert!(read_runs(text).unwrap_err().message.contains(cause), "{text}");
    }
}

fn catalog() -> Catalog {
    let mut catalog = Catalog::default();
    let text = "id,name,layers,hidden,heads,ffn,vocab,window,mixers\n\
                a,Model A,4,64,4,256,100,16,WA\nb,Model B,4,64,4,256,100,,\n";
    add_models(text, &mut catalog).unwrap();
    catalog
}

#[test]
fn a_model_row_keeps_the_columns_that_its_table_lacks() {
    let mut catalog = catalog();
    add_models("id,layers,vocab\nA,8,\n", &mut catalog).unwrap();
    let model = catalog.model("a").unwrap();
    assert_eq!((model.layers, model.name.as_str(), model.mixers.as_str()), (8, "Model A", "WA"));
    assert_eq!(catalog.models.len(), 2);
}

#[test]
fn a_model_row_that_contradicts_the_catalog_stands_alone() {
    let mut catalog = catalog();
    add_models("id,layers,hidden,heads,ffn,vocab,window\na,2,64,4,256,100,\n", &mut catalog)
        .unwrap();
    assert_eq!(catalog.model("a").unwrap().mixers, "");
}

#[test]
fn a_bad_model_row_removes_only_its_own_model() {
    let mut catalog = catalog();
    let table = add_models("id,layers\na,deep\nb,6\n", &mut catalog).unwrap();
    assert_eq!(table.rows[0].value.as_ref().unwrap_err().field, "layers");
    assert!(catalog.model("a").is_err());
    assert_eq!(catalog.model("b").unwrap().layers, 6);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics(cells in prop::collection::vec(prop::sample::select(
        &[",", ";", "\t", "\"", "\n", "\r", " ", "é", "\u{feff}", "1", ".", "0", "9e99", "model", "id"][..]
    ), 0..60)) {
        let text = format!("id,model,layers,node_gbps\n{}", cells.concat());
        let most_rows = text.matches(['\n', '\r']).count();
        prop_assert!(read_runs(&text).map_or(0, |table| table.rows.len()) <= most_rows);
        prop_assert!(add_models(&text, &mut catalog()).map_or(0, |table| table.rows.len()) <= most_rows);
    }
}

#[test]
fn a_table_larger_than_any_config_is_read_whole() {
    let row = format!("tiny,8,2.5,{}\n", "x".repeat(4000));
    let rows = (17 << 20) / row.len() + 100;
    let text = format!("model,gpus,step_time_s,notes\n{}", row.repeat(rows));
    for piece_bytes in [1 << 18, text.len()] {
        let mut reader = Reader::default();
        text.as_bytes().chunks(piece_bytes).for_each(|piece| reader.feed(piece).unwrap());
        let Imported::Runs(table) = reader.finish(&Catalog::default()).unwrap() else {
            panic!("it is not read as a table");
        };
        assert_eq!(table.rows.len(), rows);
    }
}

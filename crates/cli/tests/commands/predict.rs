//! `flopcast predict`

use std::collections::HashMap;
use std::fs;

use crate::common::{Ran, flopcast, flopcast_in, number, with_files};

type Row = HashMap<String, String>;

fn parsed(ran: Ran) -> Vec<Row> {
    let text = ran.exits(0).stdout;
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

fn predict(runs: impl AsRef<[u8]>, models: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("runs.csv"), runs).unwrap();
    fs::write(folder.path().join("models.csv"), models).unwrap();
    let with_models = if models.is_empty() { "" } else { "--models models.csv" };
    flopcast_in(folder.path(), &format!("predict runs.csv {with_models}"))
}

fn figure(row: &Row, column: &str) -> f64 {
    row[column].parse().unwrap_or_else(|_| panic!("no {column} in {row:?}"))
}

#[test]
fn a_bad_row_gets_an_error_and_the_rest_go_on() {
    let runs = "model,gpu,gpus,tp,memory_kind\n\
                llama3-8b,h100-sxm,8,2,\n\
                llama3-8c,h100-sxm,8,2,\n\
                llama3-8b,h100-sxm,-8,2,\n\
                llama3-70b,h100-sxm,1,1,\n\
                llama3-8b,h100-sxm,8,3,\n\
                llama3-8b,h100-sxm,8,2,allocated\n";
    let rows = parsed(predict(runs, ""));
    let column = |name: &str| rows.iter().map(|row| row[name].as_str()).collect::<Vec<_>>();
    assert_eq!(column("row"), ["0", "1", "2", "3", "4", "5"]);
    assert_eq!(column("fit")[1..5], ["invalid", "invalid", "oom", "invalid"]);
    let is_filled = |name| column(name).iter().map(|cell| !cell.is_empty()).collect::<Vec<_>>();
    assert_eq!(is_filled("error"), [false, true, true, false, true, false]);
    assert_eq!(is_filled("step_time_s"), [true, false, false, true, true, true]);
    assert!(rows[1]["error"].contains("llama3-8b"));
    assert!(figure(&rows[5], "peak_memory_gib") < figure(&rows[0], "peak_memory_gib"));
}

#[test]
fn every_published_run_gets_a_time_that_ignores_its_measurement() {
    let listed = flopcast("list runs --csv").exits(0).stdout;
    let rows = parsed(predict(&listed, ""));
    assert_eq!(rows.len(), flopcast_data::runs().len());
    for (index, row) in rows.iter().enumerate() {
        assert_eq!(row["row"], index.to_string());
        assert!(figure(row, "step_time_low_s") <= figure(row, "step_time_s"), "{row:?}");
        assert!(figure(row, "step_time_s") < figure(row, "step_time_high_s"), "{row:?}");
    }
    let unmeasured = listed.replacen("step_time_s", "ignored", 1).replacen("source", "other", 1);
    assert_eq!(parsed(predict(unmeasured, "")), rows);
}

#[test]
fn a_row_gets_the_forecast_of_the_same_plan() {
    let plan = &flopcast("plan --model qwen3-8b --gpu b200 --nodes 2 --json").json()["plans"][0];
    let setup = plan["setup"].as_object().unwrap();
    let header: Vec<_> = setup.keys().cloned().collect();
    let cells: Vec<_> = setup.values().map(ToString::to_string).collect();
    let rows = parsed(predict(format!("{}\n{}\n", header.join(","), cells.join(",")), ""));
    assert_eq!(figure(&rows[0], "step_time_s"), number(&plan["step_time_s"]));
    assert_eq!(figure(&rows[0], "peak_memory_gib"), number(&plan["peak_memory_gib"]));
}

#[test]
fn models_add_to_the_catalog_and_win_over_it() {
    let runs = "model,gpu,gpus,seq_len,global_batch\nllama3-8b,h100-sxm,8,2048,64\nmine,h100-sxm,8,2048,64\n";
    let models = "id,layers,hidden,heads,kv_heads,ffn,vocab,gated\n\
                  llama3-8b,8,4096,32,8,14336,128256,true\nmine,8,4096,32,8,14336,128256,true\n";
    let (listed, own) = (parsed(predict(runs, "")), parsed(predict(runs, models)));
    assert!(figure(&own[0], "step_time_s") < 0.5 * figure(&listed[0], "step_time_s"));
    assert!((figure(&own[1], "step_time_s") / figure(&own[0], "step_time_s") - 1.0).abs() < 0.01);
}

#[test]
fn a_spreadsheets_unicode_text_reads_as_plain_csv_does() {
    let runs = "model,gpu,gpus\nllama3-8b,h100-sxm,8\n";
    let saved = format!("\u{feff}{}", runs.replace(',', "\t").replace('\n', "\r\n"));
    let utf16: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(parsed(predict(utf16, "")), parsed(predict(runs, "")));
}

#[test]
fn a_file_that_is_no_table_is_bad_input() {
    predict("", "").refuses("runs.csv");
    predict([0xff, 0, 0x9c, 1], "").refuses("runs.csv");
    flopcast("predict no-such-file.csv").refuses("cannot read no-such-file.csv");
}

#[test]
fn a_row_that_fits_only_with_leaner_settings_says_which() {
    let runs = "model,gpu,gpus,seq_len,global_batch\n\
                llama3-8b,h100-sxm,8,8192,128\nllama3-8b,h100-sxm,8,1024,128\n";
    let rows = parsed(predict(runs, ""));
    assert_eq!(rows[0]["fit"], "tight");
    assert!(rows[0]["note"].contains("that of recompute full"), "{:?}", rows[0]);
    assert_eq!(rows[1]["note"], "");
}

#[test]
fn a_column_that_means_a_field_is_read_or_refused() {
    let under = |names: &str| {
        predict(format!("model,gpu,gpus,{names}\nllama3-8b,h100-sxm,8,2048,64,2\n"), "")
    };
    let expected = parsed(under("seq_len,global_batch,tp"));
    for names in ["sequence_length,global_batch_size,tensor_parallel", "SeqLen,GBS,TP size"] {
        assert_eq!(parsed(under(names)), expected);
    }
    under("sequence_length,batch_size,tensor_parallel").refuses("global_batch or micro_batch");
    under("seq_lne,global_batch,tp").refuses("Name it seq_len");
    let beside_its_own = parsed(under("seq_len,global_batch,batch_size"));
    assert_eq!(beside_its_own, parsed(under("seq_len,global_batch,job_id")));
}

#[test]
fn a_file_of_another_kind_is_not_quoted() {
    let files = [
        "[model]\nname = \"hf_secret\"\n",
        "[id]\nhf_secret\n",
        "train(args, model, optimizer, token=\"hf_secret\")\nhf_secret\n",
        "\"hf_secret\"",
    ];
    for file in files {
        for command in ["predict a", "accuracy a", "notebook a", "predict runs --models a"] {
            let runs = "model,gpu,gpus\nllama3-8b,h100-sxm,8\n";
            let ran = with_files(&[("a", file), ("runs", runs)], command).exits(2);
            assert!(!(ran.stdout + &ran.stderr).contains("secret"), "{command}: {file}");
        }
    }
}

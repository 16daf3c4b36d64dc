//! `flopcast export`

mod common;

use std::fs;

use common::{flopcast, flopcast_in};

const LLAMA: &str = "--model llama2-13b --gpu h100-sxm --nodes 2";

#[test]
fn nothing_is_replaced_without_force() {
    let folder = tempfile::tempdir().unwrap();
    let export = |flags: &str| {
        flopcast_in(folder.path(), &format!("export --target deepspeed {LLAMA} --out . {flags}"))
    };
    let mine = folder.path().join("train.py");
    fs::write(&mine, "mine").unwrap();
    export("").refuses("train.py exists. Give --force");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(&mine).unwrap(), "mine");
    export("--force").exits(0).prints("ds_config.json");
    assert!(fs::read_to_string(&mine).unwrap().contains("Trainer"));
}

#[test]
fn the_headers_command_writes_the_same_file() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let script = |at: usize| fs::read_to_string(folders[at].path().join("train.sbatch")).unwrap();
    let flags = "--launcher slurm --tokens 1T --nsys --name 'a b' --set gpu.memory_gbs=4000";
    let command = format!("export --target megatron {LLAMA} {flags} --out . -- --seed 7");
    flopcast_in(folders[0].path(), &command).exits(0);
    let first = script(0);
    assert!(first.contains("\nargs+=(--seed 7)\n"));
    let made_by = first.lines().find_map(|line| line.strip_prefix("# Made by: flopcast "));
    flopcast_in(folders[1].path(), made_by.unwrap()).exits(0);
    assert_eq!(first, script(1));
}

#[test]
fn the_memory_shown_is_what_the_plan_needs() {
    let plan = flopcast(&format!("plan --target megatron {LLAMA} --json")).json();
    let needed = common::number(&plan["plans"][0]["needed_memory_gib"]);
    let folder = tempfile::tempdir().unwrap();
    flopcast_in(folder.path(), &format!("export --target megatron {LLAMA} --out ."))
        .prints(&format!("needs {needed:.1} GiB"));
}

#[test]
fn a_job_that_does_not_fit_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let command = "export --target megatron --model llama3-70b --gpu l4 --gpus 1 --out job";
    flopcast_in(folder.path(), command).exits(1).prints("ways to make it fit");
    assert!(!folder.path().join("job").exists());
}

#[test]
fn bad_input_names_its_fix() {
    let export = |flags: &str| flopcast(&format!("export {LLAMA} --out unused {flags}"));
    export("--target megatorn").refuses("The nearest are: megatron");
    export("--target megatron --launcher pbs").refuses("torchrun, slurm, kubernetes");
    export("--target nemo-launcher --launcher kubernetes").refuses("Give slurm");
    export("--target megatron --tp 3").refuses("tp");
}

/// A limit on file size fails a write part-way, as a full disk does.
#[cfg(unix)]
#[test]
fn a_failed_write_keeps_the_old_files_whole() {
    let folder = tempfile::tempdir().unwrap();
    let command = format!("export --target megatron {LLAMA} --out . --force");
    flopcast_in(folder.path(), &command).exits(0);
    let contents = || -> Vec<_> {
        let entries = fs::read_dir(folder.path()).unwrap();
        entries.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect()
    };
    let before = contents();
    let limited = format!("trap '' XFSZ; ulimit -f 1; exec \"$0\" {command} --name other");
    let output = std::process::Command::new("sh")
        .args(["-c", &limited, env!("CARGO_BIN_EXE_flopcast")])
        .current_dir(folder.path())
        .output()
        .unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("cannot write"));
    assert_eq!(output.status.code(), Some(2));
    assert_eq!(contents(), before);
}

//! Models, GPUs and settings under the names that people have for them.

use std::fs;

use crate::common::{command, flopcast, flopcast_in};

#[test]
fn other_names_give_the_same_plan() {
    let plan = |flags: &str| flopcast(&format!("plan --gpus 8 --top 1 --json {flags}")).exits(0);
    let known = plan("--model qwen3-8b --gpu h100-sxm --task sft --recompute full").json();
    for recompute in ["--gradient-checkpointing", "--recompute 'gradient checkpointing'"] {
        let named = plan(&format!("--model Qwen/Qwen3-8B --gpu h100 {recompute} --task full"));
        assert!(named.stderr.contains("\"h100\" is taken as h100-sxm"), "{}", named.stderr);
        assert_eq!(named.json()["plans"], known["plans"]);
    }
    let off = plan("--model qwen3-0.6b --gpu h100-sxm --gradient-checkpointing false").json();
    assert_eq!(off["plans"][0]["setup"]["recompute"], "none");
}

#[test]
fn an_export_starts_from_the_checkpoint_that_was_named() {
    let (folder, id) = (tempfile::tempdir().unwrap(), "meta-llama/Llama-3.2-1B-Instruct");
    let job = format!("--model {id} --task lora --gpu 4090 --gpus 1");
    flopcast_in(folder.path(), &format!("export --target accelerate --out job {job}")).exits(0);
    let script = fs::read_to_string(folder.path().join("job/train.sh")).unwrap();
    assert!(script.lines().any(|line| line.contains("MODEL") && line.contains(id)), "{script}");
}

#[test]
fn a_model_that_the_catalog_lacks_is_read_from_the_hugging_face_cache() {
    let home = tempfile::tempdir().unwrap();
    let repository = home.path().join("huggingface/hub/models--acme--Tiny-1");
    for (commit, layers) in [("0ld", 2), ("1ate", 3)] {
        let snapshot = repository.join("snapshots").join(commit);
        fs::create_dir_all(&snapshot).unwrap();
        let config = format!(r#"{{"model_type": "llama", "num_hidden_layers": {layers}}}"#);
        fs::write(snapshot.join("config.json"), config).unwrap();
    }
    fs::create_dir(repository.join("refs")).unwrap();
    fs::write(repository.join("refs/main"), "1ate").unwrap();
    let variables = [
        ("XDG_CACHE_HOME", ""),
        ("HF_HOME", "huggingface"),
        ("HUGGINGFACE_HUB_CACHE", "huggingface/hub"),
        ("HF_HUB_CACHE", "huggingface/hub"),
    ];
    for (variable, folder) in variables {
        let mut plan = command("plan --model acme/Tiny-1 --task lora --gpu l40s --gpus 1 --json");
        let output = plan.env_clear().env(variable, home.path().join(folder)).output().unwrap();
        let answer: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let setup = &answer["plans"][0]["setup"];
        assert_eq!([&setup["model.layers"], &setup["model.hf_id"]], ["3", "acme/Tiny-1"]);
    }
    flopcast("plan --model acme/Tiny-2 --gpu l40s --gpus 1").refuses("hf download");
}

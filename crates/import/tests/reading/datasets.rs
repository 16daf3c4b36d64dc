//! Training data, in each form and file format.

use flopcast_data::catalog;
use flopcast_import::dataset::{Dataset, Form, Limited};
use flopcast_import::{Imported, Reader};
use serde_json::{Value, json};

const QUESTION: &str = "Which of the \"two\" roads, if either,\nleads to the harbour?";
const ANSWER: &str = "Take the left one past the mill, and you will see the boats below you.";

fn in_pieces(text: &str, piece_bytes: usize) -> Result<Dataset, String> {
    let mut reader = Reader::default();
    let fed = text.as_bytes().chunks(piece_bytes).try_for_each(|piece| reader.feed(piece));
    match fed.and_then(|()| reader.finish(catalog())).map_err(|error| error.message)? {
        Imported::Dataset(dataset) => Ok(dataset),
        other => panic!("read as {}", other.kind()),
    }
}

fn read(text: &str) -> Dataset {
    in_pieces(text, usize::MAX).unwrap()
}

fn sample(row: Value) -> (Form, f64) {
    let dataset = read(&row.to_string());
    (dataset.form, dataset.lengths.longest)
}

/// Each count is that of the tokenizer of Llama 3, Qwen and Mistral NeMo, in that order.
#[test]
fn the_estimate_is_near_the_counts_of_real_tokenizers() {
    let passages: [(&str, [f64; 3]); 4] = [
        (
            "The ferry left an hour late, and by the time it reached the island the shops had closed. We walked up the hill with our bags, asking at each house whether anybody had a room for the night.",
            [42.0, 42.0, 42.0],
        ),
        (
            "def median(values):\n    ordered = sorted(values)\n    middle = len(ordered) // 2\n    if len(ordered) % 2 == 1:\n        return ordered[middle]\n    return (ordered[middle - 1] + ordered[middle]) / 2\n",
            [59.0, 59.0, 59.0],
        ),
        (
            "Let $f(x) = 3x^2 - 12x + 7$. Then $f'(x) = 6x - 12$ is zero at $x = 2$, so the least value is $f(2) = 12 - 24 + 7 = \\boxed{-5}$.",
            [68.0, 72.0, 72.0],
        ),
        (
            "渡轮晚了一个小时才出发，到达小岛的时候商店都已经关门了。我们提着行李走上山坡，一家一家地问有没有可以过夜的房间。",
            [46.0, 35.0, 48.0],
        ),
    ];
    for (text, counts) in passages {
        let (_, with_end) = sample(json!({ "text": text }));
        let ratio = (with_end - 1.0) / (counts.iter().sum::<f64>() / 3.0);
        assert!((0.85..1.15).contains(&ratio), "{ratio} for {text}");
    }
}

#[test]
fn one_exchange_is_as_long_in_every_form() {
    let user = json!({ "role": "user", "content": QUESTION });
    let assistant = |text| json!({ "role": "assistant", "content": text });
    let (chat, shorter) = (json!([user, assistant(ANSWER)]), json!([user, assistant("No.")]));
    let (_, tokens) = sample(json!({ "messages": chat }));
    let turns = json!([{ "from": "human", "value": QUESTION }, { "from": "gpt", "value": ANSWER }]);
    let image =
        json!({ "type": "image_url", "image_url": { "url": "data:image/png;base64,AAAA" } });
    let parts = json!({ "role": "user", "content": [{ "type": "text", "text": QUESTION }, image] });
    for (form, row) in [
        (Form::Chats, json!({ "id": "row seven", "conversations": turns })),
        (Form::Chats, json!({ "prompt": QUESTION, "messages": [parts, assistant(ANSWER)] })),
        (Form::Completions, json!({ "prompt": QUESTION, "completion": ANSWER })),
        (
            Form::Completions,
            json!({ "instruction": QUESTION, "input": "", "output": ANSWER, "text": ANSWER }),
        ),
        (Form::Preferences, json!({ "prompt": QUESTION, "chosen": "No.", "rejected": ANSWER })),
        (
            Form::Preferences,
            json!({ "prompt": [user], "chosen": [assistant(ANSWER)], "rejected": [assistant("No.")] }),
        ),
        (
            Form::Preferences,
            json!({ "prompt": QUESTION, "chosen": chat, "rejected": shorter, "messages": chat }),
        ),
    ] {
        assert_eq!(sample(row.clone()), (form, tokens), "{row}");
    }
}

#[test]
fn every_file_format_gives_the_same_in_pieces_of_any_size() {
    let row = json!({ "score": -1.5e-7, "prompt": QUESTION, "completion": format!("港 {ANSWER}") });
    let cells = format!("-1;\"{}\";港 {ANSWER}\r\n", QUESTION.replace('"', "\"\""));
    // Each is longer than the start by which a file is told.
    let rows = 10_000;
    let files = [
        format!("\u{feff}{}", format!("{row}\r\n\n").repeat(rows)),
        serde_json::to_string_pretty(&vec![&row; rows]).unwrap(),
        format!("score;Prompt;Completion\r\n{};;", cells.repeat(rows)),
    ];
    let (_, mean_tokens) = sample(row);
    for file in files {
        for piece_bytes in [7, 4096, usize::MAX] {
            let read = in_pieces(&file, piece_bytes).unwrap().limited_to(None);
            assert_eq!((read.samples, read.too_long), (rows as f64, 0.0));
            assert!(
                (read.mean_tokens - mean_tokens).abs() <= 1.0,
                "{read:?} against {mean_tokens}"
            );
        }
    }
}

#[test]
fn a_limit_cuts_samples_and_splits_text() {
    let rows = [1000, 4096, 4097, 10_000]
        .map(|length| json!({ "input_ids": vec![7; length] }).to_string());
    let ids = read(&rows.join("\n"));
    let cut = Limited { samples: 4.0, mean_tokens: (1000.0 + 3.0 * 4096.0) / 4.0, too_long: 2.0 };
    assert_eq!(ids.limited_to(Some(4096)), cut);
    let split = Limited { samples: 1.0 + 1.0 + 2.0 + 3.0, mean_tokens: 2742.0, too_long: 2.0 };
    assert_eq!(Dataset { form: Form::Text, ..ids }.limited_to(Some(4096)), split);
}

#[test]
fn a_bad_row_is_named_and_never_quoted() {
    let good = "{\"text\": \"fine\"}\n";
    for (file, fault) in [
        (format!("{good}{{\"text\": \"secret\n{good}"), "line 2 is not a JSON object"),
        (format!("{good}\"secret\"\n{good}"), "line 2 is not a JSON object"),
        (format!("{good}{good}{{\"text\": \"secret"), "line 3 is cut short"),
        ("prompt,response\na,b\nsecret,c,d\n".into(), "row 3 has other columns"),
        ("prompt,response\na,\"secret\nc,d\n".into(), "row 2 opens a quote"),
        ("text\n".into(), "no text"),
    ] {
        let message = in_pieces(&file, usize::MAX).unwrap_err();
        assert!(message.contains(fault) && !message.contains("secret"), "{message}");
    }
    let partly = read(&format!("{{\"text\": null}}\n{good}{{\"body\": \"other\"}}"));
    assert_eq!((partly.lengths.samples(), partly.skipped_rows), (1.0, 2.0));
}

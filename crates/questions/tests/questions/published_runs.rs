//! A published run opens as a plan with the forecast that `predict` gives it.

use flopcast_import::table::read_setups;
use flopcast_model::Fit;
use flopcast_questions::list::runs::RunsQuery;
use flopcast_questions::plan::Planned;
use flopcast_questions::predict::PredictQuestion;
use flopcast_questions::{Context, Question};

#[test]
fn every_row_opens_with_the_forecast_that_predict_gives() {
    let (context, all) = (&Context::published(), RunsQuery::default());
    let table = read_setups(&all.listing(context).to_csv()).unwrap();
    let predicted = PredictQuestion { table }.answer(context, &mut ()).unwrap().0;
    let opens = all.page(0, usize::MAX, context).opens;
    assert_eq!([opens.len(), predicted.len()], [context.runs().len(); 2]);

    let mut wrong = Vec::new();
    for ((request, predicted), run) in opens.into_iter().zip(predicted).zip(context.runs()) {
        let may_be_leaner = request != run.to_request(flopcast_data::catalog());
        let opened =
            Planned::search(request, 1, None, context).map(|one| one.best().forecast.clone());
        let agrees = match &opened {
            Err(_) => predicted.fit == Fit::Invalid,
            // As stated it would not fit, and `predict` too takes it to have been leaner.
            Ok(forecast) if may_be_leaner => forecast.fit.runs() == predicted.fit.runs(),
            // It ran out of memory, so it opens as stated, though leaner settings might have run.
            Ok(forecast) if !run.ran() && forecast.fit == Fit::Oom => {
                Some(forecast.step_time_s) == predicted.step_time_s && predicted.fit != Fit::Fits
            }
            Ok(forecast) => {
                (Some(forecast.step_time_s), forecast.fit) == (predicted.step_time_s, predicted.fit)
            }
        };
        if !agrees {
            let opened = opened.map(|forecast| (forecast.step_time_s, forecast.fit));
            wrong.push(format!("{}: {opened:?}, {predicted:?}", run.measured().source));
        }
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn rows_are_filtered_by_every_word_and_sorted_with_blanks_last() {
    let context = &Context::published();
    let page = |filter: &str, sorting| {
        RunsQuery { filter: filter.into(), sorting }.page(0, usize::MAX, context)
    };
    let (lora, on_h100) = (page("lora", None), page("LoRA h100-sxm", None));
    assert!((1..lora.matches).contains(&on_h100.matches));
    assert!(on_h100.table.rows.iter().all(|row| row[1] == "h100-sxm"));

    let memory = lora.table.header.iter().position(|title| title == "Memory").unwrap();
    for descends in [false, true] {
        let rows = page("lora", Some((memory, descends))).table.rows;
        let gib = |row: &Vec<String>| row[memory].trim_end_matches(" GiB").parse::<f64>().ok();
        let figures: Vec<_> = rows.iter().map_while(gib).collect();
        assert_eq!(figures.len(), rows.iter().filter_map(gib).count());
        assert!(figures.len() > 1 && figures.is_sorted_by(|a, b| a == b || (a > b) == descends));
    }
}

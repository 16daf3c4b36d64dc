//! A seeded sweep of plans, over every catalog model, every task, and small and large clusters.
//!
//! It plans each model once. `FLOPCAST_SWEEP_JOBS=3000` plans that many jobs.

mod job;
mod offers;
mod pins;

use flopcast_data::{catalog, constants};
use flopcast_export::Target;
use flopcast_model::planning::Planner;
use flopcast_model::{ModelKind, Plan, Request, SearchOptions, Task};

/// What went wrong, in words.
type Checked = Result<(), String>;

fn planner() -> Planner<'static> {
    Planner::new(catalog(), constants())
}

fn require(holds: bool, fault: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(fault()) }
}

#[test]
fn plans_keep_their_promises() {
    let count = std::env::var("FLOPCAST_SWEEP_JOBS")
        .map_or(catalog().models.len(), |jobs| jobs.parse().expect("a number of jobs"));
    let fault = |index| {
        let (request, mut random) = job::seeded(index);
        let checked =
            planner().best(&request).map_err(|error| error.to_string()).and_then(|plan| {
                has_its_export(&request, &plan)?;
                keeps_its_framework(&request, &plan)?;
                let offers = offers::of(&request, &plan)?;
                offers.iter().try_for_each(|offer| offers::holds(offer, &request, &plan))?;
                pins::none_wins(&request, &plan, &offers, &mut random)
            });
        checked.err().map(|fault| format!("{}\n    {fault}", job::flags(&request)))
    };
    let faults: Vec<_> = (0..count).filter_map(fault).collect();
    assert!(faults.is_empty(), "{} of {count} jobs:\n{}", faults.len(), faults.join("\n"));
}

/// No target trains DPO or a vision transformer other than DINO's, and their plans must say so.
fn has_its_export(request: &Request, plan: &Plan) -> Checked {
    let setup = &plan.setup;
    let has_none = setup.workload.task == Task::Dpo
        || (setup.model.kind == ModelKind::Vit && !setup.runs_dino());
    if let Some(warning) = Target::missing_for(setup) {
        return require(has_none, || warning);
    }
    let target = Target::for_request(request, catalog()).ok_or("no target, and no warning")?;
    let found = target.search(request, catalog(), constants(), &SearchOptions::top(1));
    let found = found.map_err(|error| error.to_string())?;
    require(found.best() == plan, || format!("{target} writes another plan"))
}

fn keeps_its_framework(request: &Request, plan: &Plan) -> Checked {
    [1, 2, 512].into_iter().try_for_each(|nodes| {
        let resized = request.on_nodes(nodes).scenario(catalog()).map_err(|e| e.to_string())?;
        require(resized.software == plan.setup.software, || format!("{nodes} nodes change it"))
    })
}

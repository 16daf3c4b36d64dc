//! The fields of a request that its model or its framework would ignore.

use flopcast_model::{Dispatcher, Engine, Framework, Request, Routing, Scenario};

use crate::limits::{Check, refuse};

const NO_EXPERTS: &str = "has no use for it in a model without experts. Leave it out";
const NO_IMAGES: &str = "trains only on text. Leave it out";

pub(crate) fn check(request: &Request, scenario: &Scenario) -> Check {
    let (model, workload, software) = (&scenario.model, &scenario.workload, &scenario.software);
    let dispatches = request.layout.moe_dispatcher.is_some_and(|kind| kind != Dispatcher::AllToAll);
    let changes_rotation = request.changes_to("model").any(|(field, _)| field == "rope_base");
    let saves_in_background = matches!(
        software.framework,
        Framework::MegatronLm | Framework::MegatronBridge | Framework::Torchtitan
    );
    refuse([
        (dispatches && !model.is_moe(), "moe_dispatcher", NO_EXPERTS),
        (workload.moe_routing != Routing::Real && !model.is_moe(), "moe_routing", NO_EXPERTS),
        (workload.image_tokens > 0, "image_tokens", NO_IMAGES),
        (workload.train_tower, "train_tower", NO_IMAGES),
        (
            changes_rotation && model.positions > 0,
            "model.rope_base",
            "has no use for it with learned positions. Leave it out",
        ),
        (
            software.engine == Engine::Fsdp && software.stack().is_megatron(),
            "engine",
            "has no choice of engine. Leave it out, and give sharding",
        ),
        (
            software.framework == Framework::Torchtitan
                && request.software.fp32_gradients.is_some(),
            "fp32_gradients",
            "has no setting for it. Leave it out",
        ),
        (
            request.job.async_checkpoint == Some(true) && !saves_in_background,
            "async_checkpoint",
            "cannot save in the background. Leave it out",
        ),
    ])
}

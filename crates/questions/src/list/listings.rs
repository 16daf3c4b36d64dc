//! What `list` shows of each kind of entry.

use flopcast_export::Target;
use flopcast_model::fields::{Field, Record, Value};
use flopcast_model::{Architecture, Catalog, Gpu, Node, Source, format};

use super::{Entry, Listing};

/// An entry whose fields are its cells, under the names of `header`.
fn text_entry(header: &[&str], cells: impl Into<Vec<String>>) -> Entry {
    let cells = cells.into();
    let fields = header
        .iter()
        .zip(&cells)
        .map(|(name, cell)| (name.to_lowercase(), Value::Text(cell.clone())));
    Entry { fields: fields.collect(), cells }
}

/// The catalog holds zero for a figure that is not known.
fn known(value: impl Into<f64>, show: fn(f64) -> String) -> String {
    Some(value.into()).filter(|&value| value > 0.0).map(show).unwrap_or_default()
}

pub(super) fn models(catalog: &Catalog, all: bool) -> Listing {
    let models = if all { catalog.models.iter().collect() } else { catalog.listed_models() };
    let row = |model: &Architecture| {
        let parameters = model.parameters();
        let mut entry = Entry::new(
            model,
            [
                model.id.clone(),
                model.name.clone(),
                model.kind.to_string(),
                format::amount(parameters.total),
                if model.is_moe() { format::amount(parameters.active) } else { String::new() },
                model.layers.to_string(),
                format::whole(model.hidden),
                known(model.seq_len, format::whole),
                known(model.global_batch, format::whole),
            ],
        );
        entry.fields.push(("parameters".into(), Value::Number(parameters.total)));
        entry
    };
    Listing {
        header: vec![
            "Id",
            "Name",
            "Kind",
            "Parameters",
            "Active",
            "Layers",
            "Hidden",
            "Sequence",
            "Batch",
        ],
        entries: models.into_iter().map(|model| row(model)).collect(),
    }
}

pub(super) fn gpus(catalog: &Catalog) -> Listing {
    let row = |gpu: &Gpu| {
        let priced = catalog.usual_price(&gpu.id, false);
        Entry::new(
            gpu,
            [
                gpu.id.clone(),
                gpu.name.clone(),
                format::gib(gpu.cuda_total_gib),
                format::whole(gpu.memory_gbs),
                format::whole(gpu.bf16_tflops.max(gpu.fp16_tflops)),
                known(gpu.fp8_tflops, format::whole),
                gpu.link.to_string(),
                gpu.default_node.clone(),
                priced.as_ref().map(|it| format::usd(it.usd_per_gpu_hour)).unwrap_or_default(),
                priced.as_ref().map(|price| price.date().to_owned()).unwrap_or_default(),
            ],
        )
    };
    Listing {
        header: vec![
            "Id",
            "Name",
            "Memory",
            "GB/s",
            "16-bit TFLOP/s",
            "FP8",
            "Link",
            "Default node",
            "$/GPU-h",
            "Priced",
        ],
        entries: catalog.gpus.iter().map(|gpu| row(gpu)).collect(),
    }
}

pub(super) fn nodes(catalog: &Catalog) -> Listing {
    let row = |node: &Node| {
        Entry::new(
            node,
            [
                node.id.clone(),
                node.gpu.clone(),
                node.gpus_per_node.to_string(),
                known(node.node_gbps, format::whole),
                node.fabric.map(|fabric| fabric.to_string()).unwrap_or_default(),
                known(node.vcpus, format::whole),
                known(node.ram_gb, format::whole),
                node.usd_per_gpu_hour(false).map(format::usd).unwrap_or_default(),
                node.price_date.clone(),
                node.usd_per_gpu_hour(true).map(format::usd).unwrap_or_default(),
            ],
        )
    };
    Listing {
        header: vec![
            "Id", "GPU", "GPUs", "Gbit/s", "Fabric", "vCPUs", "RAM GB", "$/GPU-h", "Priced", "Spot",
        ],
        entries: catalog.nodes.iter().map(|node| row(node)).collect(),
    }
}

pub(super) fn sources() -> Listing {
    let row = |source: &Source| {
        Entry::new(source, [source.id.clone(), source.publisher.clone(), source.url.clone()])
    };
    Listing {
        header: vec!["Id", "Publisher", "Address"],
        entries: flopcast_data::sources().iter().map(row).collect(),
    }
}

pub(super) fn targets() -> Listing {
    let header = ["Id", "Writes", "Launchers", "Release"];
    let row = |target: &Target| {
        let launchers: Vec<_> = target.launchers().iter().map(|launcher| launcher.name()).collect();
        text_entry(
            &header,
            [target.name(), target.description(), &launchers.join(", "), target.release()]
                .map(String::from),
        )
    };
    Listing { header: header.into(), entries: Target::ALL.iter().map(row).collect() }
}

pub(super) fn fields() -> Listing {
    let header = ["Name", "Meaning"];
    let records = [("model", Architecture::FIELDS), ("gpu", Gpu::FIELDS), ("node", Node::FIELDS)];
    let rows = records.into_iter().flat_map(|(record, fields)| {
        let row = move |field: &Field| {
            text_entry(&header, [format!("{record}.{}", field.name), field.help().into()])
        };
        fields.iter().map(row)
    });
    Listing { header: header.into(), entries: rows.collect() }
}

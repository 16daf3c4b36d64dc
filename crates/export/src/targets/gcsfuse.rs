//! A Cloud Storage FUSE mount for a dataset, on a VM and on GKE.

use askama::Template;
use flopcast_model::fields::Record;
use flopcast_model::format;
use flopcast_model::{InputError, Storage};

use super::dino;
use crate::launch::{Mount, Setting};
use crate::target::Definition;
use crate::{Draft, File, Launcher};

pub(super) static TARGET: Definition = Definition {
    description: "A gcsfuse mount config and GKE volume, with the DINO command for that job",
    release: "Cloud Storage FUSE 3.4",
    options: &["bucket", "data", "output_dir"],
    launchers: &[Launcher::Torchrun, Launcher::Slurm, Launcher::Kubernetes],
    limits: dino::limits,
    trains: dino::is_dino,
    fixes: &["norm_eps", "vocab"],
    ..Definition::new(write)
};

const OPTIONS_OF_A_MOUNT: [&str; 4] = ["launcher", "top", "name", "bucket"];

#[derive(Template)]
#[template(path = "gcsfuse.yaml.jinja", escape = "none")]
struct Config<'a> {
    draft: &'a Draft<'a>,
    mount: Mount,
}

#[derive(Template)]
#[template(path = "mount.sh.jinja", escape = "none")]
struct Script {
    settings: [Setting; 2],
}

fn write(draft: &mut Draft) -> Result<Vec<File>, InputError> {
    if matches!(draft.request.job.storage, Some(Storage::Nvme | Storage::Shared)) {
        return Err(InputError::new(
            "storage",
            "the gcsfuse target mounts a bucket. Give bucket or bucket-cached",
        ));
    }
    let is_dino = dino::is_dino(draft);
    let mut given = draft.options.values().into_iter().map(|(option, _)| option);
    if let Some(unused) = given.find(|option| !is_dino && !OPTIONS_OF_A_MOUNT.contains(option)) {
        return Err(draft.refusal(unused, "writes only a mount for this model. Leave it out"));
    }
    let mount = Mount::new(draft, is_dino.then_some(dino::IMAGENET_IMAGES));
    draft.note(match mount.dataset_bytes {
        Some(bytes) => format!("It is sized for {} of data.", format::bytes(bytes)),
        None => "The caches have no limit. Give --samples or --tokens to size them.".into(),
    });
    draft.note("On a VM, run ./mount.sh. On GKE, apply volume.yaml.");
    let mut files = if is_dino { dino::files(draft, &mount)? } else { Vec::new() };
    if files.is_empty() || draft.launcher != Some(Launcher::Kubernetes) {
        files.push(mount.volume());
    }
    let settings = [
        Setting::new("BUCKET", &mount.bucket, "The bucket, which should be in the GPUs' region."),
        Setting::new("MOUNT_DIR", "./bucket", "Where it appears."),
    ];
    files.splice(
        0..0,
        [
            File::new("gcsfuse.yaml", Config { draft, mount }),
            File::new("mount.sh", Script { settings }),
        ],
    );
    Ok(files)
}

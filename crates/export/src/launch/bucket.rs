//! A Cloud Storage bucket, mounted with caches that are sized for the dataset.

use askama::Template;
use flopcast_model::{GIB, ModelKind, Storage};

use crate::draft::or;
use crate::{Draft, File};

const MIB: f64 = 1_048_576.0;
/// A cache that is any smaller than the data evicts each file before its next use.
const CACHE_HEADROOM: f64 = 1.1;
/// What the stat cache keeps for each file.
const STAT_BYTES: f64 = 1720.0;

/// The sizes that both gcsfuse's config and a volume state. −1 is no limit.
#[derive(Clone, Template)]
#[template(path = "bucket_volume.yaml.jinja", escape = "none")]
pub(crate) struct Mount {
    label: String,
    pub bucket: String,
    pub dataset_bytes: Option<f64>,
    pub stat_cache_mib: i64,
    /// `None` without the file cache.
    pub file_cache_mib: Option<i64>,
}

impl Mount {
    /// `usual_samples` sizes it where the job does not.
    pub fn new(draft: &Draft, usual_samples: Option<f64>) -> Self {
        let job = &draft.request.job;
        let in_tokens = job.tokens.map(|tokens| tokens / f64::from(draft.workload.seq_len));
        let samples = job.samples.or(in_tokens).or(usual_samples);
        let bytes = samples.map(|samples| samples * draft.calendar.input.sample_bytes);
        let one_each = samples.filter(|_| draft.model.kind == ModelKind::Vit);
        let files = bytes.zip(job.file_bytes).map(|(bytes, size)| bytes / size).or(one_each);
        let mib = |bytes: Option<f64>| {
            bytes.map_or(-1, |bytes| (bytes * CACHE_HEADROOM / MIB).ceil() as i64)
        };
        Self {
            label: draft.label(),
            bucket: or(draft.options.bucket_name(), "your-bucket").into(),
            dataset_bytes: bytes,
            stat_cache_mib: mib(files.map(|files| files * STAT_BYTES)),
            file_cache_mib: (job.storage != Some(Storage::Bucket)).then(|| mib(bytes)),
        }
    }

    /// The mount of a job that names a bucket, or plans for one.
    pub fn if_wanted(draft: &Draft) -> Option<Self> {
        let planned =
            matches!(draft.request.job.storage, Some(Storage::Bucket | Storage::CachedBucket));
        (planned || !draft.options.bucket.is_empty()).then(|| Self::new(draft, None))
    }

    pub fn volume(&self) -> File {
        File::new("volume.yaml", self)
    }

    fn dataset_gib(&self) -> u64 {
        (self.dataset_bytes.unwrap_or(0.0) / GIB).ceil().max(1.0) as u64
    }
}

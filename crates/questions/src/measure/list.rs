//! The file that says what each short run is, so that its log needs no flags.

use flopcast_export::File;
use flopcast_model::Request;
use flopcast_model::stored::Format;
use serde::{Deserialize, Serialize};

use crate::Result;

const FORMAT: Format = Format {
    name: "flopcast-runs",
    version: 1,
    field: "",
    description: "the list of runs that `flopcast measure` wrote",
};

/// Every field is pinned, as defaults change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunList {
    pub job: Request,
    /// Numbered from 1.
    pub runs: Vec<Request>,
}

impl RunList {
    pub const FILE: &str = "runs.json";

    pub fn from_json(text: &str) -> Result<Self> {
        FORMAT.read(text)
    }

    pub(super) fn to_file(&self) -> File {
        File { path: Self::FILE.into(), text: FORMAT.write(self), executable: false }
    }
}

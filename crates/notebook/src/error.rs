//! Why a file or a link does not open.

use flopcast_model::InputError;

use crate::{LARGEST_FILE_BYTES, VERSION};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum OpenError {
    #[error(
        "this was saved by a newer flopcast, in format {0}, and this release reads format \
         {VERSION}. Update flopcast to open it"
    )]
    Newer(u64),
    #[error("this is not a flopcast notebook: {0}. Open a file that flopcast saved")]
    NotANotebook(String),
    #[error("the notebook cannot be read: {0}")]
    Malformed(String),
    #[error("the notebook ends too soon. Copy or download the whole file again")]
    CutShort,
    #[error("the notebook is over {} MiB. Split it into smaller ones", LARGEST_FILE_BYTES >> 20)]
    TooLarge,
    #[error("the link is damaged or cut short. Ask for it again, or for the notebook's file")]
    DamagedLink,
    #[error("the link cannot be used. {0}")]
    Field(#[from] InputError),
}

//! Gives up on work that hangs. Any CUDA or NCCL call can block for good, even one that frees
//! memory, and none can be interrupted.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::Failure;

/// Does `work` on a thread of its own, which is left behind if it has not ended in time.
pub fn within<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(work()));
    receiver.recv_timeout(patience).map_err(|error| {
        Failure::Broken(match error {
            RecvTimeoutError::Timeout => format!("it had not ended after {} s", patience.as_secs()),
            RecvTimeoutError::Disconnected => "the probe itself failed".into(),
        })
    })?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_hangs_is_left_behind() {
        let (_never_sent, blocked) = mpsc::channel::<()>();
        let hung = within(Duration::ZERO, move || Ok(blocked.recv()));
        assert_eq!(hung, Err(Failure::Broken("it had not ended after 0 s".into())));
        assert_eq!(within(Duration::MAX, || Ok(7)), Ok(7));
    }
}

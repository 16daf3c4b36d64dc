//! Collectives through NCCL, with one thread for each GPU.

use std::ffi::{c_char, c_int};

use flopcast_model::Collective;

use super::binding::{Handle, Status, bindings, call, failed, output};
use super::driver::DevicePointer;
use crate::Failure;

#[allow(non_upper_case_globals)]
mod api {
    use super::*;

    bindings! {
        pub struct Nccl in "nccl.h";
        constants {
            ncclSum = 0,
            ncclFloat32 = 7,
        }
        functions {
            ncclGetVersion(version: *mut c_int) -> Status;
            ncclGetErrorString(status: Status) -> *const c_char;
            ncclCommInitAll(communicators: *mut Handle, gpus: c_int, devices: *const c_int) -> Status;
            ncclGroupStart() -> Status;
            ncclGroupEnd() -> Status;
            ncclAllReduce(from: Handle, to: Handle, count: usize, element: c_int, reduction: c_int,
                communicator: Handle, stream: Handle) -> Status;
            ncclReduceScatter(from: Handle, to: Handle, received: usize, element: c_int, reduction: c_int,
                communicator: Handle, stream: Handle) -> Status;
            ncclAllGather(from: Handle, to: Handle, sent: usize, element: c_int,
                communicator: Handle, stream: Handle) -> Status;
            ncclSend(from: Handle, count: usize, element: c_int, peer: c_int,
                communicator: Handle, stream: Handle) -> Status;
            ncclRecv(to: Handle, count: usize, element: c_int, peer: c_int,
                communicator: Handle, stream: Handle) -> Status;
        }
    }
}

pub use api::Nccl;
use api::{ncclFloat32, ncclSum};

/// One GPU's end of a collective over FP32 values.
#[derive(Clone, Copy)]
pub struct Member {
    pub communicator: Handle,
    pub stream: Handle,
    pub gpus: usize,
    /// One GPU's share of the whole buffer.
    pub share: usize,
    pub from: DevicePointer,
    pub to: DevicePointer,
}

impl Nccl {
    /// After an error the ranks may be out of step, so no later collective can be trusted.
    fn failure(&self, function: &str, status: Status) -> Failure {
        // SAFETY: the result is a static string.
        let message = unsafe { failed(function, (self.ncclGetErrorString)(status)) };
        Failure::Broken(message)
    }

    pub fn version(&self) -> Result<String, Failure> {
        output(|version| call!(self, ncclGetVersion(version)))
            .map(|version| super::dotted(version as usize))
    }

    /// A communicator for each of the first `gpus` GPUs, which a null list of devices means.
    pub fn connect(&self, gpus: usize) -> Result<Vec<Handle>, Failure> {
        let mut communicators = vec![Handle::NULL; gpus];
        call!(self, ncclCommInitAll(communicators.as_mut_ptr(), gpus as c_int, std::ptr::null()))?;
        Ok(communicators)
    }

    pub fn run(&self, pattern: Collective, member: Member) -> Result<(), Failure> {
        let Member { communicator, stream, gpus, share, from, to } = member;
        match pattern {
            Collective::AllReduce => {
                call!(
                    self,
                    ncclAllReduce(
                        from,
                        to,
                        share * gpus,
                        ncclFloat32,
                        ncclSum,
                        communicator,
                        stream
                    )
                )
            }
            Collective::ReduceScatter => {
                call!(
                    self,
                    ncclReduceScatter(from, to, share, ncclFloat32, ncclSum, communicator, stream)
                )
            }
            Collective::AllGather => {
                call!(self, ncclAllGather(from, to, share, ncclFloat32, communicator, stream))
            }
            // NCCL has its own all-to-all only from 2.28.
            Collective::AllToAll => {
                call!(self, ncclGroupStart())?;
                let queued = (0..gpus).try_for_each(|peer| {
                    let (offset, peer) = (4 * share * peer, peer as c_int);
                    call!(
                        self,
                        ncclSend(
                            from.offset(offset),
                            share,
                            ncclFloat32,
                            peer,
                            communicator,
                            stream
                        )
                    )?;
                    call!(
                        self,
                        ncclRecv(to.offset(offset), share, ncclFloat32, peer, communicator, stream)
                    )
                });
                queued.and(call!(self, ncclGroupEnd()))
            }
        }
    }
}

//! What a frozen matrix costs for being held in 4 or 8 bits.

use super::Pricer;
use crate::BaseWeights;
use crate::operators::{Matmul, Operator};
use crate::units::{Bytes, PassTimes, Seconds};

// These follow `MatMul8bitLt` in bitsandbytes. No measured run has it.
/// The input is cast, searched for outliers and quantised.
const INT8_INPUT: Bytes = Bytes(16.0);
/// The 32-bit output is scaled to 16 bits, and the outliers' product is added.
const INT8_OUTPUT: Bytes = Bytes(12.0);
/// The backward pass copies the weights to 16 bits, and scales them.
const INT8_WEIGHT: Bytes = Bytes(7.0);
const INT8_LAUNCHES: f64 = 14.0;
/// The host waits for the list of outliers, so the GPU then idles through this many launches.
const INT8_IDLE_LAUNCHES: f64 = 4.0;

impl Pricer<'_> {
    fn packed_format(&self, operator: &Operator) -> Option<BaseWeights> {
        let workload = &self.scenario.workload;
        workload
            .base_weights()
            .filter(|_| operator.weights.quantisable && workload.has_packed_base())
    }

    /// The launches of one of its matrices, with their unpacking.
    pub(super) fn launches_per_matrix(&self, operator: &Operator) -> f64 {
        match self.packed_format(operator) {
            None => 1.0,
            Some(BaseWeights::Int8) => INT8_LAUNCHES,
            Some(_) => self.constants.launches_dequantising,
        }
    }

    pub(super) fn unpacking_times(&self, matmul: &Matmul, operator: &Operator) -> PassTimes {
        let Matmul { groups, rows, inputs, outputs, .. } = *matmul;
        let time = |bytes: Bytes| self.device.memory_time(groups * bytes);
        let (forward, input_gradient) = match self.packed_format(operator) {
            None => (Seconds::ZERO, Seconds::ZERO),
            Some(BaseWeights::Int8) => (
                time(rows * (inputs * INT8_INPUT + outputs * INT8_OUTPUT))
                    + operator.launches * INT8_IDLE_LAUNCHES * self.factors.launch,
                time(inputs * outputs * INT8_WEIGHT),
            ),
            // Four-bit weights are written out in 16 before each use.
            Some(_) => {
                let each = time(inputs * outputs * Bytes(self.constants.dequantise_bytes));
                (each, each)
            }
        };
        PassTimes { forward, input_gradient, weight_gradient: Seconds::ZERO }
    }
}

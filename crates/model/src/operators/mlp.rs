//! The dense MLP.

use super::builder::{Builder, Linear, Pointwise};
use super::{Operator, eager};
use crate::units::Bytes;
use crate::{Bias, LoraModules};

impl Builder<'_> {
    pub fn mlp(&mut self, width: u32) {
        let (width, matrices) = (f64::from(width), self.mlp_input_matrices());
        let bias = self.model.bias() == Bias::All;
        self.linear(Linear {
            bias,
            matrices,
            modules: if self.model.gated { LoraModules::GATE_UP } else { LoraModules::UP },
            ..self.column("MLP up", self.hidden, width * matrices)
        });
        self.emit(self.activation("activation", self.tokens * width / self.tp));
        self.linear(Linear {
            bias,
            modules: LoraModules::DOWN,
            ..self.row("MLP down", width, self.hidden)
        });
        self.tensor_collectives();
    }

    pub fn mlp_input_matrices(&self) -> f64 {
        if self.model.gated { 2.0 } else { 1.0 }
    }

    /// The activation that gives `elements` outputs.
    pub fn activation(&self, name: &'static str, elements: f64) -> Operator {
        let inputs = self.mlp_input_matrices();
        let mut activation = self.pointwise_operator(Pointwise {
            name,
            elements,
            forward_passes: inputs + 1.0,
            backward_passes: 2.0 * inputs + 1.0,
            saved: inputs,
            eager: match self.model.gated {
                true => eager::GATED_ACTIVATION,
                false if self.implementation.spelled_gelu => eager::SPELLED_GELU,
                false => eager::FUSED,
            },
        });
        if self.implementation.has_packed_base() {
            // bitsandbytes answers in the format of its input.
            activation.autocast_bytes = activation.saved_bytes;
        } else {
            // Autocast's matmuls answer in 16 bits.
            activation.upcast_bytes = Bytes::ZERO;
        }
        activation
    }
}

//! GPUs and the hosts that hold them.

use crate::fields::{choice, record};
use crate::{Fabric, Precision};

choice! {
    #[derive(Default)]
    pub enum Generation {
        Volta = "volta",
        Turing = "turing",
        Ampere = "ampere",
        Ada = "ada",
        #[default]
        Hopper = "hopper",
        Blackwell = "blackwell",
        Cdna2 = "cdna2",
        Cdna3 = "cdna3",
        Cdna4 = "cdna4",
    }
}

impl Generation {
    pub fn is_amd(self) -> bool {
        self >= Self::Cdna2
    }
}

choice! {
    /// GPUs that sustain the same share of their peak, which silicon and power limit decide.
    #[derive(Default)]
    pub enum PowerClass {
        V100 = "v100",
        A100 = "a100",
        /// The 300 W PCIe card.
        A100Capped = "a100-capped",
        #[default]
        H100 = "h100",
        /// Hopper held to 500 W or less.
        H100Capped = "h100-capped",
        /// Hopper that shares its power with a Grace CPU. On a board of four, each pair has about 680 W.
        Gh200 = "gh200",
        B200 = "b200",
        Gb200 = "gb200",
        B300 = "b300",
        Gb300 = "gb300",
        L40s = "l40s",
        /// Cards of about 70 W.
        LowPower = "low-power",
        Workstation = "workstation",
        /// Cards whose tensor cores are slowed by design, and never meet the power limit.
        Unthrottled = "unthrottled",
        Mi300 = "mi300",
        Mi325 = "mi325",
        Mi355 = "mi355",
    }
}

choice! {
    #[derive(Default)]
    pub enum Link {
        #[default]
        Nvlink = "nvlink",
        Pcie = "pcie",
        /// A mesh without a switch, so a small group gets only the links between its members.
        Xgmi = "xgmi",
    }
}

record! {
    /// A GPU's data sheet. Rates are dense, with FP32 accumulation; a missing one is zero.
    pub struct Gpu {
        /// The name in flags and links.
        id: String,
        /// The name to show.
        name: String,
        /// Who makes it.
        vendor: String,
        /// Its generation, which decides the kernels that it runs.
        architecture: Generation,
        /// The GPUs that sustain the same share of their peak.
        class: PowerClass,
        /// The year that it shipped.
        year: u32 => [2000, 2100],
        /// Memory as sold, in GB.
        memory_gb: f64 => [1, 16_384],
        /// Memory that CUDA reports, in GiB. Fit is judged against this.
        cuda_total_gib: f64 => [1, 16_384],
        /// Memory bandwidth in GB/s.
        memory_gbs: f64 => [1, 1e6],
        /// Peak TFLOP/s in FP32, without tensor cores.
        fp32_tflops: f64 => [0.1, 1e6],
        /// Peak TFLOP/s in TF32.
        tf32_tflops: f64 => [0.1, 1e6],
        /// Peak TFLOP/s in FP16.
        fp16_tflops: f64 => [0.1, 1e6],
        /// Peak TFLOP/s in BF16.
        bf16_tflops: f64 => [0.1, 1e6],
        /// Peak TFLOP/s in FP8.
        fp8_tflops: f64 => [0.1, 1e6],
        /// Peak TFLOP/s in FP4.
        fp4_tflops: f64 => [0.1, 1e6],
        /// Streaming multiprocessors or compute units.
        sms: u32 => [1, 4096],
        /// What joins it to its neighbours.
        link: Link,
        /// That link's GB/s in one direction.
        link_gbs: f64 => [0.1, 1e6],
        /// GPUs that the link can join.
        link_domain: u32 => [1, 4096],
        /// GB/s of a copy to or from host memory.
        host_gbs: f64 => [0.1, 1e6],
        /// Power limit in watts.
        tdp_w: f64 => [1, 100_000],
        /// The node that stands for it when only the GPU is named.
        default_node: String,
        /// The main source of these figures.
        url: String,
        /// Caveats, and the figures that are unverified.
        notes: String,
    }
}

impl Gpu {
    /// Peak FLOP/s of matmuls in `precision`, or `None` where the GPU lacks it.
    pub fn peak_flops(&self, precision: Precision) -> Option<f64> {
        let has_block_scaling =
            matches!(self.architecture, Generation::Blackwell | Generation::Cdna4);
        let tflops = match precision {
            Precision::Fp32 => self.fp32_tflops,
            Precision::Tf32 => self.tf32_tflops,
            Precision::Fp16 => self.fp16_tflops,
            Precision::Bf16 => self.bf16_tflops,
            Precision::Fp8 => self.fp8_tflops,
            Precision::Mxfp8 if has_block_scaling => self.fp8_tflops,
            Precision::Mxfp8 => 0.0,
            Precision::Nvfp4 => self.fp4_tflops,
        };
        (tflops > 0.0).then_some(tflops * 1e12)
    }

    /// BF16, or FP16 where it lacks that.
    pub fn half_precision(&self) -> Precision {
        if self.bf16_tflops > 0.0 { Precision::Bf16 } else { Precision::Fp16 }
    }

    /// The peak in `precision`, or in the nearest wider format that the GPU has.
    pub fn nearest_peak_flops(&self, precision: Precision) -> f64 {
        let mut wider = Precision::ALL[..=precision as usize].iter().rev();
        wider.find_map(|&other| self.peak_flops(other)).unwrap_or(1e12)
    }

    /// Whether its link spans hosts, as in an NVL72 rack.
    pub fn is_rack_scale(&self) -> bool {
        self.link_domain > 16
    }
}

choice! {
    /// Terms that differ from a cloud's.
    pub enum Rental {
        /// Third parties' machines, whose quality, stock and price vary.
        Marketplace = "marketplace",
        /// A session that may end at any time. Its price stands for no GPU, and search leaves it out.
        Notebook = "notebook",
    }
}

record! {
    /// A host as a cloud or a vendor sells it. A figure that is not known is zero.
    pub struct Node {
        /// The name in flags and links.
        id: String,
        /// Who sells it.
        provider: String,
        /// The seller's name for it.
        name: String,
        /// The id of its GPU.
        gpu: String,
        /// GPUs in one host.
        gpus_per_node: u32 => [1, 128],
        /// Gbit/s of the adapters that carry GPU traffic, together.
        node_gbps: f64 => [0.1, 1e6],
        /// The number of those adapters.
        nics: u32 => [1, 256],
        /// The kind of network.
        fabric: Option<Fabric>,
        /// Virtual CPUs.
        vcpus: u32 => [1, 16_384],
        /// Host memory in GB.
        ram_gb: f64 => [1, 1e6],
        /// On-demand list price of the whole node.
        usd_per_hour: f64 => [0.001, 1e6],
        /// Its price where the provider may take it back.
        spot_usd_per_hour: f64 => [0.001, 1e6],
        /// When those prices were listed.
        price_date: String,
        /// Its terms, where they are not a cloud's.
        rental: Option<Rental>,
        /// Its cloud, as the infra of a SkyPilot task.
        skypilot_infra: String,
        /// Its GPUs in such a task, as NAME:count.
        skypilot_accelerators: String,
        /// Its instance type there, where the GPUs do not settle it.
        skypilot_instance_type: String,
        /// The main source of these figures.
        url: String,
        /// Caveats, and the figures that are unverified.
        notes: String,
    }
}

//! How far a forecast can be trusted.

use serde::{Deserialize, Serialize};

use crate::coverage::{Covered, FRAMEWORK, INTERCONNECT};
use crate::format::counted;
use crate::frameworks::Code;
use crate::operators::Part;
use crate::{Constants, Scenario, Setup, StepTime};

/// One publisher's runs cannot tell a feature's cost from that team's habits.
const FEWEST_PUBLISHERS: u32 = 2;
const FEWEST_RUNS: u32 = 5;

/// A feature of a setup that few measured runs share. Each widens the range.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Doubt {
    pub feature: String,
    pub runs: u32,
    pub publishers: u32,
    bears_on_traffic: bool,
}

/// One sentence that names each of `doubts`, with no full stop.
pub fn few_runs_cover(doubts: &[Doubt]) -> Option<String> {
    let each = doubts.iter().map(|Doubt { feature, runs, publishers, .. }| match publishers {
        0 => format!("{feature} (none)"),
        _ => format!("{feature} ({runs} from {})", counted(*publishers, "publisher")),
    });
    Some(format!("Few measured runs cover {}", each.reduce(|all, one| all + ", or " + &one)?))
}

impl Scenario {
    /// Whether the team puts the job together itself, so that its speed varies from team to team.
    pub fn is_team_built(&self) -> bool {
        self.profile().code.is_team_built(&self.software)
    }
}

impl Setup {
    pub(crate) fn doubts(&self, parts: &[(Part, u32)], constants: &Constants) -> Vec<Doubt> {
        let Some(coverage) = &constants.coverage else { return Vec::new() };
        let is_unknown = self.profile().code == Code::Unknown;
        let doubt = |(kind, name)| {
            // The runs of other unknown frameworks say nothing of this one.
            let (feature, Covered { runs, publishers }) = match kind {
                FRAMEWORK if is_unknown => (("an unknown", "framework"), Covered::default()),
                _ => ((kind, name), coverage.get(&(kind, name)).copied().unwrap_or_default()),
            };
            (publishers < FEWEST_PUBLISHERS || runs < FEWEST_RUNS).then(|| Doubt {
                feature: format!("{} {}", feature.0, feature.1),
                runs,
                publishers,
                bears_on_traffic: kind == INTERCONNECT,
            })
        };
        self.features(parts).into_iter().filter_map(doubt).collect()
    }

    /// The scale of the forecast's error, in log time. Its causes are taken as independent.
    pub fn range_width(&self, time: &StepTime, doubts: &[Doubt], c: &Constants) -> f64 {
        let total_s = time.total_s();
        // Matmuls run alike for everyone, and the rest depends on a team's code and cluster.
        let overhead_share = 1.0 - (time.matmul_s + time.recompute_s) / total_s;
        let traffic_share = time.exposed_traffic_s() / total_s;
        let fine_tuning = !self.workload.pre_trains() && !self.software.tuned;
        let measured = [
            c.doubt_base,
            c.doubt_overheads * overhead_share,
            c.doubt_traffic * traffic_share,
            c.doubt_experts * f64::from(self.model.is_moe()),
            c.doubt_team_built * f64::from(self.is_team_built()),
            c.doubt_fine_tuning * f64::from(fine_tuning),
        ];
        let uncovered = doubts.iter().map(|doubt| {
            let width = match doubt.bears_on_traffic {
                true => c.doubt_uncovered_traffic * traffic_share,
                false => c.doubt_uncovered,
            };
            width / f64::from(1 + doubt.publishers).sqrt()
        });
        uncovered.chain(measured).map(|width| width * width).sum::<f64>().sqrt()
    }
}

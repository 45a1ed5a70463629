//! The kinds of object in ARA's API.

use strum::{Display, IntoStaticStr, VariantArray, VariantNames};

#[derive(Clone, Copy, PartialEq, Display, IntoStaticStr, VariantArray, VariantNames)]
#[strum(serialize_all = "lowercase")]
pub enum Collection {
    Labels,
    Playbooks,
    Plays,
    Tasks,
    Hosts,
    LatestHosts,
    Results,
    Files,
    Records,
}

//! Sequence training on lattices, as far as building, saving and loading such a model.
#![allow(non_snake_case, reason = "the parameters have CNTK's names")]

use cinetik_core::Dictionary;

use crate::primitives::Foreign;
use crate::table::ops;
use crate::{Function, Variable};

ops! {
    in "losses";

    /// The sequence loss of a speech model on HTK lattices. A model that holds it can be saved, but not run.
    pub fn lattice_sequence_with_softmax(
        label: Variable, prediction: Variable, loglikelihood: Variable, lattice: Variable, symListPath: String,
        phonePath: String, stateListPath: String, transProbPath: String;
        latticeConfigPath: String = "LatticeNode.config", hSmoothingWeight: f64 = 0.95, frameDropThresh: f64 = 1e-10,
        doReferenceAlign: bool, seqGammarUsesMBR: bool, seqGammarAMF: f64 = 14.0, seqGammarLMF: f64 = 14.0,
        seqGammarBMMIFactor: f64, seqGammarWordPen: f64, name: String
    ) {
        let attributes = Dictionary::new()
            .with("SymListPath", symListPath)
            .with("PhonePath", phonePath)
            .with("StateListPath", stateListPath)
            .with("TransProbPath", transProbPath)
            .with("LatticeConfigPath", latticeConfigPath)
            .with("HSmoothingWeight", hSmoothingWeight as f32)
            .with("FrameDropThresh", frameDropThresh as f32)
            .with("DoReferenceAlign", doReferenceAlign)
            .with("SeqGammarUsesMBR", seqGammarUsesMBR)
            .with("SeqGammarAMF", seqGammarAMF as f32)
            .with("SeqGammarLMF", seqGammarLMF as f32)
            .with("SeqGammarBMMIFactor", seqGammarBMMIFactor as f32)
            .with("SeqGammarWordPen", seqGammarWordPen as f32);
        Function::primitive(Foreign::Lattice(attributes), [label, prediction, loglikelihood, lattice], &name)
    }
}

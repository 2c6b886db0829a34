//! How well scores order the samples of each group, by normalised discounted cumulative gain (NDCG).

use std::ops::RangeInclusive;

use cinetik_core::{Dictionary, Result, Shape, ensure};
use cinetik_cpu::map_in_parallel;
use cinetik_ir::{self as ir, Id};

use super::host::{in_space, on_host};
use super::{Family, OpCode};
use crate::lower::Lowering;
use crate::{DynamicAxes, Type};

/// Takes scores, gains and group numbers. A group's samples follow one another, in order of falling gain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// 100 for each sample, times one minus the groups' mean NDCG. Its gradient is that of LambdaRank.
    LambdaRank,
    /// 100 for each sample, times the groups' mean NDCG of their first place.
    NdcgAtOne,
}

impl Family for Ranking {
    fn code(&self) -> OpCode {
        if *self == Self::LambdaRank { OpCode::LambdaRank } else { OpCode::NDCG }
    }

    fn read(code: OpCode, _: &Dictionary) -> Result<Option<Self>> {
        Ok([Self::LambdaRank, Self::NdcgAtOne].into_iter().find(|op| op.code() == code))
    }

    fn arity(&self) -> RangeInclusive<usize> {
        3..=3
    }

    fn shapes(&self, inputs: &mut [Shape]) -> Result<Vec<Shape>> {
        let is_number = |shape: &Shape| shape.iter().all(|&dim| dim == 1 || !Shape::is_size(dim));
        ensure!(inputs.iter().all(is_number), "a sample's score, gain and group must each be one number");
        Ok(vec![Shape::scalar()])
    }

    fn dynamic_axes(&self, _: &[Type]) -> Result<DynamicAxes> {
        Ok(DynamicAxes::None)
    }

    fn lower(&self, b: &Lowering, inputs: &[Id], _: &[ir::Type]) -> Result<Vec<Id>> {
        let (op, space) = (*self, b.common_type(inputs).space);
        let args: Vec<_> = inputs.iter().map(|&input| in_space(b, input, space)).collect();
        let results = [ir::Type::single([]), b.ty(args[0])];
        let [value, slopes] = on_host(b, self.code().name(), &args, results, move |args, _| Ok(op.run(args)));
        Ok(vec![b.with_gradient_of(value, b.sum_all(b.mul(args[0], slopes)))])
    }
}

impl Ranking {
    fn run(self, args: &[Vec<f64>]) -> [Vec<f64>; 2] {
        let mut end = 0;
        let groups = args[2].chunk_by(|a, b| a == b).map(|group| {
            end += group.len();
            end - group.len()..end
        });
        let groups: Vec<_> = groups.collect();
        let measure = |i: usize| self.measure(&args[0][groups[i].clone()], &args[1][groups[i].clone()]);
        let (measures, slopes): (Vec<f64>, Vec<_>) = map_in_parallel(groups.len(), measure).into_iter().unzip();
        let mean = measures.iter().sum::<f64>() / measures.len().max(1) as f64;
        let share = if self == Self::LambdaRank { 1.0 - mean } else { mean };
        [vec![100.0 * share * end as f64], slopes.concat()]
    }

    /// One group's NDCG, and the gradient of each score.
    fn measure(self, scores: &[f64], gains: &[f64]) -> (f64, Vec<f64>) {
        let mut order: Vec<usize> = (0..scores.len()).collect();
        // Equal scores count as the worst order.
        order.sort_by(|&i, &j| scores[j].total_cmp(&scores[i]).then(gains[i].total_cmp(&gains[j])));
        let weight = |rank: usize| match self {
            Self::LambdaRank => (rank as f64 + 2.0).ln().recip(),
            Self::NdcgAtOne => f64::from(rank == 0),
        };
        let (mut weights, mut slopes) = (vec![0.0; order.len()], vec![0.0; order.len()]);
        order.iter().enumerate().for_each(|(rank, &sample)| weights[sample] = weight(rank));
        let ideal: f64 = gains.iter().enumerate().map(|(rank, gain)| gain * weight(rank)).sum();
        if ideal == 0.0 {
            return (0.0, slopes);
        }
        if self == Self::LambdaRank {
            for (i, j) in (0..order.len()).flat_map(|j| (0..j).map(move |i| (i, j))) {
                let stake = ((gains[i] - gains[j]) * (weights[i] - weights[j]) / ideal).abs();
                let pull = stake / (1.0 + (scores[i] - scores[j]).exp());
                slopes[i] -= pull;
                slopes[j] += pull;
            }
        }
        (gains.iter().zip(weights).map(|(gain, weight)| gain * weight).sum::<f64>() / ideal, slopes)
    }
}

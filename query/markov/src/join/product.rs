//! A joint step as a layer of one chain, whose states are the cells.

use markhive_automata::Lettering;
use markhive_types::chain::StateId;
use markhive_types::{Context, Result};

use super::JointStep;
use crate::{Edge, Layer};

#[derive(Default)]
pub struct JointLayers {
    letters: Vec<StateId>,
    marginal: Vec<f64>,
    edges: Vec<Edge>,
    spare: Vec<Edge>,
}

impl JointLayers {
    pub fn layer(&mut self, step: JointStep, lettering: &Lettering, context: &Context) -> Result<Layer<'_>> {
        let edges = step.layers().map(|layer| layer.edges.len()).fold(2 * size_of::<Edge>(), usize::saturating_mul);
        let cells = step.cells();
        context.afford(edges.saturating_add(cells.saturating_mul(16)), "a step of so many joined states")?;
        step.spell(lettering, &mut self.letters);
        self.marginal.clear();
        self.marginal.extend((0..cells).map(|cell| step.marginal(cell)));
        self.edges.clear();
        self.edges.push(Edge { from: 0, to: 0, p: 1.0 });
        for (strip, layer) in step.strips.iter().zip(step.layers()) {
            let before = strip.layer(step.number.saturating_sub(1)).letters.len() as u32;
            let now = layer.letters.len() as u32;
            self.spare.clear();
            for earlier in self.edges.chunk_by(|a, b| a.from == b.from) {
                for own in layer.edges.chunk_by(|a, b| a.from == b.from) {
                    for a in earlier {
                        let both =
                            |b: &Edge| Edge { from: a.from * before + b.from, to: a.to * now + b.to, p: a.p * b.p };
                        self.spare.extend(own.iter().map(both));
                    }
                }
            }
            std::mem::swap(&mut self.edges, &mut self.spare);
        }
        let JointStep { starts_run, ends_run, .. } = step;
        Ok(Layer { letters: &self.letters, marginal: &self.marginal, edges: &self.edges, starts_run, ends_run })
    }
}

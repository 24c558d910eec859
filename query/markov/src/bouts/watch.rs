//! Shows a chain to a watcher for each set of states. A watcher sleeps while its set is impossible.

use markhive_types::chain::StateId;

use super::bridges::{Bridges, Mark};
use super::{INSIDE, OUTSIDE};
use crate::{Edge, Layer};

/// A watcher stays awake for this many idle steps, and one more for each possible state, since waking has its cost.
const PATIENCE: usize = 8;

/// When a step is, and how long it lasts.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub time: i64,
    pub duration: i64,
}

/// A step as one watcher sees it. Several steps at which its set is impossible may come as one.
#[derive(Clone, Copy)]
pub struct Sight<'a> {
    /// Its letters say which states are in the set. Only the first layer starts a run.
    pub(super) layer: Layer<'a>,
    pub(super) letters_before: &'a [StateId],
    /// Only needed, and only right, where the set is possible.
    pub(super) marginal_before: &'a [f64],
    /// The mass in each state whose clock starts at this step. Empty if there is none.
    pub(super) started: &'a [f64],
    pub(super) moment: Moment,
}

impl Sight<'_> {
    /// The states that are in the set, with their masses.
    pub(super) fn inside(&self) -> impl Iterator<Item = (usize, f64)> {
        self.layer.marginal.iter().copied().enumerate().filter(|&(state, _)| self.layer.letters[state] == INSIDE)
    }

    /// The edges that lead into the set from outside it.
    pub(super) fn entrances(&self) -> impl Iterator<Item = Edge> {
        self.layer.edges.iter().copied().filter(|edge| {
            self.layer.letters[edge.to as usize] == INSIDE && self.letters_before[edge.from as usize] == OUTSIDE
        })
    }

    /// The masses that begin a bout, each with its state. A state may come more than once.
    pub(super) fn entering(&self) -> impl Iterator<Item = (usize, f64)> {
        let moved = self.entrances().map(|edge| (edge.to as usize, self.marginal_before[edge.from as usize] * edge.p));
        self.layer.starts_run.then(|| self.inside()).into_iter().flatten().chain(moved)
    }
}

/// Works something out about one set of states. Its default is the answer for a set that is never possible.
pub trait Watcher: Default {
    fn push(&mut self, sight: Sight);

    fn bytes(&self) -> usize;
}

struct Post<'a, W> {
    members: &'a [StateId],
    watcher: W,
    /// Those of the last layer that the watcher saw.
    letters: Vec<StateId>,
    /// For how many more idle steps it stays awake.
    patience: usize,
    asleep_since: Option<Mark>,
}

/// A watcher for each of some sets of states.
pub struct Watch<'a, W> {
    posts: Vec<Post<'a, W>>,
    /// Each state with each post whose set holds it, in order.
    posts_by_state: Vec<(StateId, usize)>,
    awake: Vec<usize>,
    bridges: Bridges,
    marginal_before: Vec<f64>,
    letters: Vec<StateId>,
    edges: Vec<Edge>,
}

impl<'a, W: Watcher> Watch<'a, W> {
    /// Each set's states must be in order.
    pub fn new(sets: impl IntoIterator<Item = &'a [StateId]>) -> Self {
        let post = |members| Post { members, watcher: W::default(), letters: vec![], patience: 0, asleep_since: None };
        let posts: Vec<Post<W>> = sets.into_iter().map(post).collect();
        let mut posts_by_state = Vec::new();
        for (number, post) in posts.iter().enumerate() {
            posts_by_state.extend(post.members.iter().map(|&state| (state, number)));
        }
        posts_by_state.sort_unstable();
        Self {
            awake: (0..posts.len()).collect(),
            posts,
            posts_by_state,
            bridges: Bridges::default(),
            marginal_before: Vec::new(),
            letters: Vec::new(),
            edges: Vec::new(),
        }
    }

    /// Takes the next layer of a [`Stopwatch`](super::Stopwatch).
    pub(super) fn push(&mut self, layer: Layer, started: &[f64], moment: Moment) {
        if !started.is_empty() || self.bridges.is_full() {
            (0..self.posts.len()).for_each(|post| self.wake(post));
        } else if self.awake.len() < self.posts.len() {
            self.wake_possible(layer);
        }
        if self.awake.len() < self.posts.len() {
            self.bridges.advance(layer);
        } else {
            self.bridges.clear();
        }
        self.awake.retain(|&post| {
            let post = &mut self.posts[post];
            let letter = |(state, &p): (&StateId, &f64)| match p > 0.0 && post.members.binary_search(state).is_ok() {
                true => INSIDE,
                false => OUTSIDE,
            };
            self.letters.clear();
            self.letters.extend(layer.letters.iter().zip(layer.marginal).map(letter));
            post.watcher.push(Sight {
                layer: Layer { letters: &self.letters, ..layer },
                letters_before: &post.letters,
                marginal_before: &self.marginal_before,
                started,
                moment,
            });
            std::mem::swap(&mut post.letters, &mut self.letters);
            let is_possible = post.letters.contains(&INSIDE);
            post.patience = if is_possible { PATIENCE + post.letters.len() } else { post.patience.saturating_sub(1) };
            post.asleep_since = (post.patience == 0).then(|| self.bridges.mark());
            post.asleep_since.is_none()
        });
        layer.marginal.clone_into(&mut self.marginal_before);
    }

    fn wake_possible(&mut self, layer: Layer) {
        for (&state, _) in layer.letters.iter().zip(layer.marginal).filter(|&(_, &p)| p > 0.0) {
            let mut next = self.posts_by_state.partition_point(|&(member, _)| member < state);
            while let Some(&(_, post)) = self.posts_by_state.get(next).filter(|&&(member, _)| member == state) {
                self.wake(post);
                next += 1;
            }
        }
    }

    /// Brings a sleeper up to the last layer.
    fn wake(&mut self, number: usize) {
        let post = &mut self.posts[number];
        let Some(mark) = post.asleep_since.take() else { return };
        self.awake.push(number);
        let Some(edges) = self.bridges.cross(mark) else { return };
        self.edges.clear();
        self.edges.extend(edges);
        self.letters.clear();
        self.letters.resize(self.marginal_before.len(), OUTSIDE);
        let (letters, marginal, edges) = (&self.letters, &self.marginal_before, &self.edges);
        post.watcher.push(Sight {
            layer: Layer { letters, marginal, edges, starts_run: false, ends_run: false },
            letters_before: &post.letters,
            marginal_before: &[],
            started: &[],
            moment: Moment::default(),
        });
        std::mem::swap(&mut post.letters, &mut self.letters);
    }

    pub fn bytes(&self) -> usize {
        self.bridges.bytes() + self.posts.iter().map(|post| size_of_val(post) + post.watcher.bytes()).sum::<usize>()
    }

    /// The watchers, in the order of their sets.
    pub fn finish(self) -> impl Iterator<Item = W> {
        self.posts.into_iter().map(|post| post.watcher)
    }
}

//! Shows a chain to a watcher for each set of states. A watcher sleeps while its set is impossible.

use markhive_types::chain::StateId;

use super::bridges::{Bridges, Mark};
use super::members::Members;
use super::{Audience, INSIDE, OUTSIDE};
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

    /// Whether it needs to see nothing until some clock starts.
    fn is_done(&self) -> bool {
        false
    }
}

#[derive(Default)]
struct Post<W> {
    watcher: W,
    /// Those of the last layer that the watcher saw.
    letters: Vec<StateId>,
    next_letters: Vec<StateId>,
    /// For how many more idle steps it stays awake.
    patience: usize,
    asleep_since: Option<Mark>,
}

/// A watcher for each of some sets of states.
pub struct Watch<W> {
    posts: Vec<Post<W>>,
    members: Members,
    awake: Vec<usize>,
    done: Vec<usize>,
    bridges: Bridges,
    marginal_before: Vec<f64>,
    letters: Vec<StateId>,
    edges: Vec<Edge>,
}

impl<W: Watcher> Audience for Watch<W> {
    type Found = W;

    const SETS_AT_ONCE: usize = 1;

    fn new(sets: &[&[StateId]], _: u64) -> Self {
        Self {
            posts: sets.iter().map(|_| Post::default()).collect(),
            members: Members::new(sets),
            awake: (0..sets.len()).collect(),
            done: Vec::new(),
            bridges: Bridges::default(),
            marginal_before: Vec::new(),
            letters: Vec::new(),
            edges: Vec::new(),
        }
    }

    fn push(&mut self, layer: Layer, started: &[f64], moment: Moment) {
        if !started.is_empty() {
            self.awake.append(&mut self.done);
        } else if self.done.len() == self.posts.len() {
            return;
        }
        self.members.list(layer);
        if !started.is_empty() || self.bridges.is_full() {
            (0..self.posts.len()).for_each(|post| self.wake(post));
        } else if self.has_sleepers() {
            (0..self.members.listed().len()).for_each(|number| self.wake(self.members.listed()[number].set));
        }
        if self.has_sleepers() {
            self.bridges.advance(layer);
        } else {
            self.bridges.clear();
        }
        self.spell(layer);
        self.awake.retain(|&number| {
            let post = &mut self.posts[number];
            post.watcher.push(Sight {
                layer: Layer { letters: &post.next_letters, ..layer },
                letters_before: &post.letters,
                marginal_before: &self.marginal_before,
                started,
                moment,
            });
            std::mem::swap(&mut post.letters, &mut post.next_letters);
            if post.watcher.is_done() {
                self.done.push(number);
                return false;
            }
            post.patience = post.patience.saturating_sub(1);
            post.asleep_since = (post.patience == 0).then(|| self.bridges.mark());
            post.asleep_since.is_none()
        });
        layer.marginal.clone_into(&mut self.marginal_before);
    }

    fn bytes(&self) -> usize {
        self.bridges.bytes() + self.posts.iter().map(|post| size_of_val(post) + post.watcher.bytes()).sum::<usize>()
    }

    fn finish(self) -> impl Iterator<Item = W> {
        self.posts.into_iter().map(|post| post.watcher)
    }
}

impl<W: Watcher> Watch<W> {
    fn has_sleepers(&self) -> bool {
        self.awake.len() + self.done.len() < self.posts.len()
    }

    /// Works out the letters that each watcher is about to see.
    fn spell(&mut self, layer: Layer) {
        for &post in &self.awake {
            self.posts[post].next_letters.clear();
            self.posts[post].next_letters.resize(layer.letters.len(), OUTSIDE);
        }
        for member in self.members.listed() {
            let post = &mut self.posts[member.set];
            // A post that is done has no use for them, and may have too few.
            if let Some(letter) = post.next_letters.get_mut(member.position) {
                *letter = INSIDE;
                post.patience = PATIENCE + layer.letters.len() + 1;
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
}

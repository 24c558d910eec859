//! Badges in a building: one corridor with a room on either side of each stretch, and antennas in the corridor only.
//!
//! Invariant: the truth is drawn from the very model that is handed out, so exact probabilities are calibrated.
//! A badge that falls silent may be in any room nearby. The best path must pick one, and so misses short visits.

use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

/// The rooms that face each other along the corridor, each with the mean length of a visit in seconds.
const ROOMS: [[(&str, f64); 2]; 8] = [
    [("office_ada", 300.0), ("office_ben", 150.0)],
    [("office_cleo", 300.0), ("printer", 8.0)],
    [("meeting_room", 400.0), ("office_dev", 300.0)],
    [("office_eva", 300.0), ("kitchen", 15.0)],
    [("office_finn", 300.0), ("lounge", 120.0)],
    [("lab", 200.0), ("office_gus", 300.0)],
    [("office_hana", 300.0), ("storeroom", 12.0)],
    [("library", 200.0), ("office_ivo", 300.0)],
];
const HALLS: usize = ROOMS.len();
const STATES: usize = 3 * HALLS;
const BADGES: [&str; 9] = ["ada", "ben", "cleo", "dev", "eva", "finn", "gus", "hana", "ivo"];

/// Each second in the corridor: the chance of walking on in each direction, and of entering each room.
const WALK: f64 = 0.08;
const ENTER: f64 = 0.02;
/// The chance that a badge in the corridor is heard by its stretch's antenna, and by each neighbouring one.
const HEARD: f64 = 0.2;
const OVERHEARD: f64 = 0.02;
/// The chance that a second's reading is lost, wherever the badge is.
const LOST: f64 = 0.01;

/// One badge's day, at one step a second.
#[derive(Clone, Debug, PartialEq)]
pub struct Badge {
    pub name: String,
    /// Where it truly was, as positions in [`Building::states`].
    pub states: Vec<usize>,
    /// What was read, as positions in [`Building::symbols`]. `None` is a lost reading.
    pub readings: Vec<Option<usize>>,
}

/// The building, as a hidden Markov model.
#[derive(Clone, Debug)]
pub struct Building {
    states: Vec<String>,
    symbols: Vec<String>,
    initial: Vec<f64>,
    transition: Vec<Vec<f64>>,
    emission: Vec<Vec<f64>>,
}

impl Default for Building {
    fn default() -> Self {
        let mut transition = vec![vec![0.0; STATES]; STATES];
        let mut emission = vec![vec![0.0; HALLS + 1]; STATES];
        for (hall, rooms) in ROOMS.iter().enumerate() {
            emission[hall][hall] = HEARD;
            for neighbour in (0..HALLS).filter(|other| other.abs_diff(hall) == 1) {
                transition[hall][neighbour] = WALK;
                emission[hall][neighbour] = OVERHEARD;
            }
            for (room, (_, visit)) in (HALLS + 2 * hall..).zip(rooms) {
                transition[hall][room] = ENTER;
                transition[room][hall] = visit.recip();
            }
        }
        // What is left of each row is the chance of staying, or of silence.
        for state in 0..STATES {
            transition[state][state] = 1.0 - transition[state].iter().sum::<f64>();
            emission[state][HALLS] = 1.0 - emission[state].iter().sum::<f64>();
        }
        let numbered = |name: &'static str| (1..=HALLS).map(move |number| format!("{name}{number}"));
        Self {
            states: numbered("hall").chain(ROOMS.as_flattened().iter().map(|&(name, _)| name.to_owned())).collect(),
            symbols: numbered("antenna").chain(["silent".to_owned()]).collect(),
            // Everyone comes in at the corridor's first stretch.
            initial: (0..STATES).map(|state| f64::from(state == 0)).collect(),
            transition,
            emission,
        }
    }
}

impl Building {
    /// The column of readings that the model explains.
    pub const COLUMN: &str = "antenna";

    /// The corridor's stretches, `hall1` to `hall8`, and then the rooms.
    pub fn states(&self) -> &[String] {
        &self.states
    }

    /// The antennas, `antenna1` to `antenna8`, and then `silent` for a second in which none heard the badge.
    pub fn symbols(&self) -> &[String] {
        &self.symbols
    }

    /// The model, as `markhive infer` reads it.
    pub fn model_json(&self) -> String {
        let emission =
            json!({"type": "categorical", "column": Self::COLUMN, "symbols": self.symbols, "p": self.emission});
        json!({"states": self.states, "initial": self.initial, "transition": self.transition, "emissions": [emission]})
            .to_string()
    }

    /// Follows `badges` badges for `seconds` seconds each.
    pub fn simulate(&self, seed: u64, badges: usize, seconds: usize) -> Vec<Badge> {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let name = |number: usize| BADGES.get(number).map_or_else(|| format!("visitor{number}"), |&name| name.into());
        (0..badges).map(|number| self.walk(name(number), seconds, &mut rng)).collect()
    }

    fn walk(&self, name: String, seconds: usize, rng: &mut Xoshiro256PlusPlus) -> Badge {
        let mut badge = Badge { name, states: Vec::with_capacity(seconds), readings: Vec::with_capacity(seconds) };
        let mut chances = &self.initial;
        for _ in 0..seconds {
            let state = draw(chances, rng);
            badge.states.push(state);
            badge.readings.push((!rng.random_bool(LOST)).then(|| draw(&self.emission[state], rng)));
            chances = &self.transition[state];
        }
        badge
    }
}

fn draw(chances: &[f64], rng: &mut Xoshiro256PlusPlus) -> usize {
    let mut left: f64 = rng.random();
    let mut drawn = 0;
    for (outcome, &p) in chances.iter().enumerate().filter(|&(_, &p)| p > 0.0) {
        (drawn, left) = (outcome, left - p);
        if left < 0.0 {
            break;
        }
    }
    drawn
}

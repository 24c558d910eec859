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
    /// The chance that a reading is lost.
    lost: f64,
}

/// The outcomes that are possible, with their chances.
type Chances = Vec<(usize, f64)>;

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
        let numbered = |name: &'static str| (1..=HALLS).map(move |number| format!("{name}{number}"));
        let states = numbered("hall").chain(ROOMS.as_flattened().iter().map(|&(name, _)| name.to_owned())).collect();
        // Everyone comes in at the corridor's first stretch.
        let initial = (0..STATES).map(|state| f64::from(state == 0)).collect();
        Self::new(states, numbered("antenna").collect(), initial, transition, emission, LOST)
    }
}

impl Building {
    /// The column of readings that the model explains.
    pub const COLUMN: &str = "antenna";

    /// What is left of each row becomes the chance of staying, or of silence.
    pub(crate) fn new(
        states: Vec<String>,
        antennas: Vec<String>,
        initial: Vec<f64>,
        mut transition: Vec<Vec<f64>>,
        mut emission: Vec<Vec<f64>>,
        lost: f64,
    ) -> Self {
        for state in 0..states.len() {
            transition[state][state] = 1.0 - transition[state].iter().sum::<f64>();
            emission[state][antennas.len()] = 1.0 - emission[state].iter().sum::<f64>();
        }
        let symbols = antennas.into_iter().chain(["silent".to_owned()]).collect();
        Self { states, symbols, initial, transition, emission, lost }
    }

    /// The corridor's stretches, and then the rooms.
    pub fn states(&self) -> &[String] {
        &self.states
    }

    /// The antennas, and then `silent` for a second in which none heard the badge.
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
        let possible = |row: &Vec<f64>| row.iter().copied().enumerate().filter(|&(_, p)| p > 0.0).collect::<Chances>();
        let [moves, shows] =
            [&self.transition, &self.emission].map(|rows| rows.iter().map(possible).collect::<Vec<_>>());
        let initial = possible(&self.initial);
        let walk = |number| {
            let (mut badge, mut chances) = (Badge { name: name(number), states: vec![], readings: vec![] }, &initial);
            for _ in 0..seconds {
                let state = draw(chances, &mut rng);
                badge.states.push(state);
                badge.readings.push((!rng.random_bool(self.lost)).then(|| draw(&shows[state], &mut rng)));
                chances = &moves[state];
            }
            badge
        };
        (0..badges).map(walk).collect()
    }
}

fn draw(chances: &Chances, rng: &mut Xoshiro256PlusPlus) -> usize {
    let mut left: f64 = rng.random();
    let mut drawn = 0;
    for &(outcome, p) in chances {
        (drawn, left) = (outcome, left - p);
        if left < 0.0 {
            break;
        }
    }
    drawn
}

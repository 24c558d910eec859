//! The states and groups that a job reports on.

use arrow::array::StringArray;
use markhive_automata::Groups;
use markhive_types::chain::StateId;
use markhive_types::{Error, Names, Result, suggestion};

pub struct Sets {
    /// A group's has its `@`.
    pub names: StringArray,
    /// Each in order.
    pub members: Vec<Vec<StateId>>,
}

impl Sets {
    /// Those that are `wanted`, or every state and then every group if none is.
    pub fn new(states: &Names, groups: &Groups, wanted: &[String]) -> Result<Self> {
        let all = || states.list().iter().cloned().chain(groups.keys().map(|name| format!("@{name}")));
        if wanted.is_empty() {
            let alone = (0..=StateId::MAX).take(states.list().len()).map(|state| vec![state]);
            let members = alone.chain(groups.values().cloned()).collect();
            return Ok(Self { names: StringArray::from_iter_values(all().collect::<Vec<_>>()), members });
        }
        let members_of = |name: &String| {
            let state = states.number(name).map(|state| vec![state as StateId]);
            state.or_else(|| groups.get(name.strip_prefix('@')?).cloned()).ok_or_else(|| {
                Error::invalid(format!("there is no state or group `{name:.60}`")).fix(suggestion(name, all()))
            })
        };
        let names: Names = wanted.iter().map(|name| states.number(name).map_or(name.trim(), |_| name)).collect();
        let members = names.list().iter().map(members_of).collect::<Result<_>>()?;
        Ok(Self { names: StringArray::from_iter_values(names.list()), members })
    }
}

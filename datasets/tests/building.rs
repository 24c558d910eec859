use markhive_datasets::Building;

#[test]
fn a_seed_fixes_the_data() {
    let building = Building::default();
    assert_eq!(building.simulate(1, 2, 500), building.simulate(1, 2, 500));
    assert_ne!(building.simulate(1, 2, 500), building.simulate(2, 2, 500));
}

#[test]
fn badges_go_everywhere_and_are_heard_only_in_the_corridor() {
    let building = Building::default();
    let badges = building.simulate(1, 4, 20_000);
    let steps: Vec<_> = badges.iter().flat_map(|badge| badge.states.iter().zip(&badge.readings)).collect();
    assert!((0..24).all(|state| steps.iter().any(|step| *step.0 == state)));
    let heard = steps.iter().filter(|step| step.1.is_some_and(|symbol| building.symbols()[symbol] != "silent"));
    assert!(heard.clone().count() > 1_000);
    assert!(heard.map(|step| &building.states()[*step.0]).all(|state| state.starts_with("hall")));
    assert!((700..900).contains(&steps.iter().filter(|step| step.1.is_none()).count()));
}

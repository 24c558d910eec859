//! Key tables against a plain map, as keys come, go and are saved.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, StringArray};
use markhive_live::{KeyTable, NO_KEY, saved};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

type Key = (Option<i64>, Option<String>);

#[test]
fn ids_name_and_order_keys_as_a_map_does() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    for (has_number, has_text) in [(false, false), (true, false), (false, true), (true, true)] {
        let columns = |keys: &[Key]| -> Vec<ArrayRef> {
            let numbers: ArrayRef = Arc::new(keys.iter().map(|key| key.0).collect::<Int64Array>());
            let texts: ArrayRef = Arc::new(keys.iter().map(|key| key.1.clone()).collect::<StringArray>());
            [has_number.then_some(numbers), has_text.then_some(texts)].into_iter().flatten().collect()
        };
        let types: Vec<_> = columns(&[]).iter().map(|column| column.data_type().clone()).collect();
        let (mut table, mut plain) = (KeyTable::new(&types).unwrap(), BTreeMap::new());
        for _ in 0..100 {
            let key = |_| {
                let number = [None, Some(0), Some(-1), Some(256), Some(i64::MIN)][random.random_range(0..5)];
                // Around the length at which a key stops being short.
                let text = "a".repeat([0, 7, 13, 14][random.random_range(0..4)])
                    + ["", "\0", "é", "b"][random.random_range(0..4)];
                (number.filter(|_| has_number), Some(text).filter(|_| has_text && random.random_ratio(9, 10)))
            };
            let keys: Vec<Key> = (0..12).map(key).collect();
            let known: Vec<_> = keys.iter().map(|key| plain.get(key).copied().unwrap_or(NO_KEY)).collect();
            assert_eq!(table.find(&columns(&keys), keys.len()).unwrap(), known);
            let ids = table.ids(&columns(&keys), keys.len()).unwrap();
            assert_eq!(table.columns(&ids).unwrap(), columns(&keys));
            for (key, id) in keys.into_iter().zip(ids) {
                assert_eq!(*plain.entry(key).or_insert(id), id);
            }
            assert_eq!(table.len(), plain.len());
            assert!(plain.values().is_sorted_by(|&&a, &&b| table.compare(a, b).is_lt()));
            plain.extract_if(.., |_, _| random.random_ratio(1, 3)).for_each(|(_, id)| table.free(id));
            table = saved::decode(&saved::encode(&table).unwrap()).unwrap();
        }
        assert!(table.slots() < 60, "freed ids are used again");
    }
}

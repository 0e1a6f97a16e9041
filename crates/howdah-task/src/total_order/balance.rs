//! Chooses the cuts that share a sample of keys most evenly among the parts.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// At most `parts - 1` strictly increasing cuts for the sorted keys of a sample.
pub(super) fn choose_cuts(sorted: &[&[u8]], parts: usize) -> Vec<Vec<u8>> {
    let mut starts = vec![0];
    for equal in sorted.chunk_by(|a, b| a == b) {
        starts.push(starts[starts.len() - 1] + equal.len());
    }
    let weights = Weights { starts };
    let key = |index: usize| sorted[weights.starts[index]];

    // Setting a heavy key apart costs a part on either side of it, which does not always pay.
    let heavy = weights.heavy_keys(parts);
    let counts = (0..heavy.len()).filter(|&count| count == 0 || count.is_power_of_two());
    let plans =
        counts.chain([heavy.len()]).filter_map(|count| weights.plan(&heavy[..count], parts));
    let best = plans.min_by_key(|plan| weights.loads_from_heaviest(plan)).unwrap_or_default();

    let cut = |pair: &[Range<usize>]| match pair[0].len() {
        // The least key after a lone one keeps the keys that the sample missed out of its part.
        1 => [key(pair[0].start), &[0]].concat(),
        _ => key(pair[1].start).to_vec(),
    };
    best.windows(2).map(cut).collect()
}

/// How often each distinct key of the sample occurs. Keys are known by their rank.
struct Weights {
    /// Where each key starts in the sorted sample, and then the sample's length.
    starts: Vec<usize>,
}

impl Weights {
    fn keys(&self) -> usize {
        self.starts.len() - 1
    }

    fn of(&self, keys: &Range<usize>) -> usize {
        self.starts[keys.end] - self.starts[keys.start]
    }

    /// The keys that fill a part by themselves, heaviest first.
    fn heavy_keys(&self, parts: usize) -> Vec<usize> {
        let weight = |key: usize| self.of(&(key..key + 1));
        let mut keys: Vec<usize> = (0..self.keys()).collect();
        keys.sort_by_key(|&key| Reverse(weight(key)));
        let mut rest = self.of(&(0..self.keys()));
        let mut heavy = Vec::new();
        for (key, parts_left) in keys.into_iter().zip((1..=parts).rev()) {
            if weight(key) * parts_left < rest {
                break;
            }
            rest -= weight(key);
            heavy.push(key);
        }
        heavy
    }

    /// The keys of each part, with each of `lone` by itself, if there are parts enough for that.
    fn plan(&self, lone: &[usize], parts: usize) -> Option<Vec<Range<usize>>> {
        let mut bounds: Vec<usize> = lone.iter().flat_map(|&key| [key, key + 1]).collect();
        bounds.extend([0, self.keys()]);
        bounds.sort_unstable();
        bounds.dedup();
        let stretches: Vec<_> = bounds.windows(2).map(|pair| pair[0]..pair[1]).collect();

        // Each spare part goes to the stretch whose parts are the fullest, if it has keys for it.
        let mut spare = parts.checked_sub(stretches.len())?;
        let mut shares = vec![1; stretches.len()];
        let mut fullest: BinaryHeap<_> = stretches.iter().map(|s| self.of(s)).zip(0..).collect();
        while spare > 0
            && let Some((_, index)) = fullest.pop()
        {
            if shares[index] < stretches[index].len() {
                shares[index] += 1;
                spare -= 1;
                fullest.push((self.of(&stretches[index]) / shares[index], index));
            }
        }
        let divided = stretches.into_iter().zip(shares);
        Some(divided.flat_map(|(stretch, share)| self.divide(stretch, share)).collect())
    }

    /// Cuts `keys` into `parts` ranges, none empty, of about equal weight.
    fn divide(&self, mut keys: Range<usize>, parts: usize) -> impl Iterator<Item = Range<usize>> {
        (1..=parts).rev().map(move |parts_left| {
            let ideal = self.starts[keys.start] + self.of(&keys) / parts_left;
            let above = self.starts.partition_point(|&start| start < ideal);
            let below_is_nearer = ideal - self.starts[above - 1] < self.starts[above] - ideal;
            let nearest = above - usize::from(below_is_nearer);
            let part = keys.start..nearest.clamp(keys.start + 1, keys.end - (parts_left - 1));
            keys.start = part.end;
            part
        })
    }

    fn loads_from_heaviest(&self, plan: &[Range<usize>]) -> Vec<usize> {
        let mut loads: Vec<usize> = plan.iter().map(|keys| self.of(keys)).collect();
        loads.sort_unstable_by_key(|&load| Reverse(load));
        loads
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The records in each part, for keys 0, 1, 2 and so on that occur as often as `weights` say.
    fn loads(weights: &[usize], parts: usize) -> Vec<usize> {
        let keys = (0u16..).zip(weights).flat_map(|(key, &n)| vec![key.to_be_bytes(); n]);
        let keys: Vec<[u8; 2]> = keys.collect();
        let sorted: Vec<&[u8]> = keys.iter().map(|key| &key[..]).collect();
        let cuts = choose_cuts(&sorted, parts);
        assert!(cuts.is_sorted_by(|a, b| a < b));
        let mut loads = vec![0; parts];
        for key in sorted {
            loads[cuts.partition_point(|cut| &cut[..] <= key)] += 1;
        }
        loads
    }

    #[test]
    fn even_keys_are_shared_evenly() {
        assert_eq!(loads(&[1; 1000], 4), [250; 4]);
    }

    #[test]
    fn a_dominant_key_gets_a_part_and_the_others_share_the_rest() {
        let mut weights = [1; 901];
        weights[300] = 5000;
        assert_eq!(loads(&weights, 4), [300, 5000, 300, 300]);
    }

    #[test]
    fn a_barely_heavy_key_wastes_no_part_on_its_neighbour() {
        let mut weights = [1; 67];
        weights[1] = 34;
        assert_eq!(loads(&weights, 3), [35, 32, 33]);
    }

    #[test]
    fn few_keys_get_a_part_each() {
        assert_eq!(loads(&[5, 1, 90], 5), [5, 1, 90, 0, 0]);
        assert_eq!(loads(&[], 3), [0, 0, 0]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn no_part_is_idle_or_far_over_its_share(
            weights in prop::collection::vec(prop_oneof![9 => 1..4usize, 1 => 1..300usize], 1..80),
            parts in 1..20usize,
        ) {
            let loads = loads(&weights, parts);
            let used = loads.iter().filter(|&&load| load > 0).count();
            prop_assert_eq!(used, parts.min(weights.len()));
            let share = weights.iter().sum::<usize>().div_ceil(parts);
            prop_assert!(*loads.iter().max().unwrap() <= 2 * share + weights.iter().max().unwrap());
        }
    }
}

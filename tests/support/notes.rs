//! Invented notes with a manner of their own, so that there is something to learn.

use rand::prelude::*;

const BEDS: [&str; 6] =
    ["north terrace", "pond bed", "long border", "cold frame", "orchard strip", "wall bed"];
const CROPS: [&str; 8] = ["skirret", "salsify", "sea kale", "lovage", "cardoon", "sorrel", "oca", "medlar"];
const STATES: [&str; 5] = ["sulking", "romping away", "slug-bitten", "holding steady", "bolting"];
const JOBS: [&str; 5] = ["mulched", "netted", "thinned", "earthed up", "staked"];
const SKIES: [&str; 4] = ["mizzle", "hard frost", "thin sun", "a sou'westerly"];

/// A page of a gardener's log, of about 110 bytes an entry.
pub fn garden_log(seed: u64, entries: usize) -> String {
    let mut random = StdRng::seed_from_u64(seed);
    let entry = |_| {
        let [bed, crop, state, job, sky] =
            [&BEDS[..], &CROPS, &STATES, &JOBS, &SKIES].map(|words| *words.choose(&mut random).unwrap());
        let rows = random.random_range(2..40);
        format!(
            "Walked the {bed} under {sky}. The {crop} is {state}, so I {job} {rows} rows of it. So it goes.\n\n"
        )
    };
    (0..entries).map(entry).collect()
}

impl super::Sandbox {
    /// Writes pages of the log into a folder.
    pub fn write_garden(&self, folder: &str, seeds: std::ops::Range<u64>) {
        for seed in seeds {
            self.write(&format!("{folder}/log-{seed}.md"), garden_log(seed, 12));
        }
    }
}
